"""The methods paragraph of an uncontrolled manifold analysis."""

from ..ucm.manifold import ManifoldStudy
from ..ucm.outliers import FALSE_DETECTION_RATE
from ..ucm.row_space import JACOBIAN_SAMPLE_COUNT


def describe_methods(study: ManifoldStudy) -> str:
    """Compose the methods paragraph.

    Parameters
    ----------
    study : ManifoldStudy
        The analysis.

    Returns
    -------
    str
        The steps that this analysis used, with their settings.
    """
    tokens = study.tokens
    has_learned_map = any(hasattr(forward, "sample_jacobians") for forward in study.maps.values())
    outlier_count = sum(len(condition.outlier_indices) for condition in study.conditions)
    test_sentences = (
        _describe_contrast(study)
        if study.settings.has_baseline
        else _describe_rotation_test(study, has_learned_map)
    )
    sentences = [
        f"Within each condition{' and instant' * (not tokens.time.empty)}, the tokens' deviations "
        "from the mean pose were split between the null space of the task's Jacobian at that mean "
        "and its complement (Scholz and Schöner 1999; Lammert et al. 2010). The index is the "
        "difference of the two variances per dimension, divided by the total variance per "
        "dimension, in the inputs' own units.",
        f"The additive effects of {', '.join(map(str, tokens.within.columns))} were first removed "
        "by least squares, and the degrees of freedom reduced to match."
        * (not tokens.within.empty),
        f"Outliers ({outlier_count} in all) were excluded by a forward search on the Mahalanobis "
        f"distance, at a Bonferroni-corrected level of {FALSE_DETECTION_RATE:g} per condition."
        * study.robust,
        f"Intervals are from a jackknife over {'tokens' if tokens.groups.empty else 'recordings'}.",
        "A condition with one recording was divided into runs of consecutive tokens instead."
        * any(condition.recording_count == 1 for condition in study.conditions),
        f"For learned maps, they include the variance over {JACOBIAN_SAMPLE_COUNT} sampled "
        f"Jacobians (seed {study.settings.seed})." * has_learned_map,
        *test_sentences,
    ]
    return " ".join(filter(None, sentences))


def _describe_contrast(study: ManifoldStudy) -> list[str]:
    return [
        "The contrast is the ratio of the two variances, divided by its geometric mean over the "
        f"baseline conditions ({', '.join(map(str, study.baseline_labels))}), weighted by degrees "
        "of freedom. Its logarithm was tested by a one-sided t test, once with each baseline's own "
        "Jacobian and once with that of the tested condition.",
        "The larger p-value was corrected by Holm's method and tested at the significance level "
        f"{study.settings.level:g}; a verdict also required a contrast of at least "
        f"{study.min_effect:g}.",
        "Task sets were compared by a two-sided paired test of their log contrasts."
        * (len(study.maps) > 1),
    ]


def _describe_rotation_test(study: ManifoldStudy, has_learned_map: bool) -> list[str]:
    settings = study.settings
    return [
        f"The index was compared with those of up to {settings.rotation_count:,} randomly rotated "
        f"null spaces (seed {settings.seed}).",
        "The estimation noise of each learned Jacobian was added to them." * has_learned_map,
        "The covariation test (Müller and Sternad 2003) compared the task's linearised variance "
        "with its expectation when each input is shuffled across tokens, and with randomly "
        "rotated null spaces in standardised units.",
        "Each task also had to have a lower variance than the least variable anatomical decoys."
        * bool(settings.decoys),
        "Where the tests disagreed, no verdict was given. The larger of their one-sided p-values "
        f"was corrected by Holm's method and tested at the significance level {settings.level:g}.",
        "Task sets were compared by the likelihood of a model with independent inputs and one "
        "factor that reduces the variance orthogonal to the null space." * (len(study.maps) > 1),
    ]
