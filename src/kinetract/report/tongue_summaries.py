"""Text summaries of tongue models and their scores, shared by commands and reports."""

import numpy as np

from ..data.arrays import Array
from ..data.contours import Contours
from ..data.formatting import format_count
from ..tongue.model import TongueModel
from ..tongue.scoring import TongueScore

_MAPPING_DESCRIPTIONS = {
    "linear": "a linear map",
    "rbf": "a linear map with radial basis functions",
}
ADAPTATION_DESCRIPTIONS = {
    "affine": "one affine map",
    "pointwise": "a transform for each point",
    "speaker": "an update toward the speaker's contour shapes",
}


def describe_fit(model: TongueModel) -> list[str]:
    """Describe the mapping, training contours and landmarks of a fitted model.

    Parameters
    ----------
    model : TongueModel
        A fitted model.

    Returns
    -------
    list of str
        One sentence per element.
    """
    return [
        f"Fitted {_MAPPING_DESCRIPTIONS[model.mapping_]} to "
        f"{format_count(model.n_used_, 'contour')}{_describe_exclusions(model)}.",
        *_describe_landmarks(model),
    ]


def describe_adaptation(model: TongueModel) -> list[str]:
    """Describe the adaptation method, transform and landmarks of an adapted model.

    Parameters
    ----------
    model : TongueModel
        The result of `TongueModel.adapt`.

    Returns
    -------
    list of str
        One sentence per element.
    """
    assert model.freedom_ is not None and model.transform_ is not None
    transform = model.transform_
    reflection_text = "mirrored, " * transform.mirrored
    transform_text = (
        f"rotated by {float(transform.angle):.1f}° and scaled by {float(transform.scale):.3g}"
    )
    return [
        f"Adapted to {format_count(model.n_used_, 'contour')} by "
        f"{ADAPTATION_DESCRIPTIONS[model.freedom_]}{_describe_exclusions(model)}.",
        f"To minimise the prediction error, the model was {reflection_text}{transform_text}"
        f"{', and its points were reversed' * model.reversed_}.",
        *_describe_landmarks(model),
    ]


def describe_scarce_landmarks(model: TongueModel, contours: Contours) -> list[str]:
    """Warn about landmarks that are missing from more than half of the contours.

    This can occur when another speaker's tongue covers different lines of the ultrasound fan.

    Parameters
    ----------
    model : TongueModel
        A fitted model.
    contours : Contours
        Contours to check. They are skipped unless their points correspond to the model's.

    Returns
    -------
    list of str
        One warning, or an empty list.
    """
    is_observed = contours.measured().present
    if not contours.corresponding or is_observed.shape[1] != model.n_points:
        return []
    observed_fractions = is_observed[is_observed.any(axis=1)][:, model.landmarks_].mean(axis=0)
    if not len(scarce_landmarks := model.landmarks_[observed_fractions < 0.5]):
        return []
    return [
        f"Most of these contours lack landmark{'s' * (len(scarce_landmarks) > 1)} "
        f"{', '.join(map(str, scarce_landmarks))}; set `landmarks={len(observed_fractions)}` to "
        "select landmarks that are observed."
    ]


def describe_filling(contours: Contours, filled: Contours, std: Array) -> list[str]:
    """Describe the number of imputed points and their expected error.

    Parameters
    ----------
    contours, filled : Contours
        The contours before and after `TongueModel.fill`.
    std : ndarray of shape (n_contours, n_points, n_dims)
        Standard deviation of each coordinate of `filled`, in the unit of `contours`.

    Returns
    -------
    list of str
        One sentence per element.
    """
    is_imputed = filled.present & ~contours.present
    is_unfilled = ~filled.present & contours.present.any(axis=1)[:, None] & contours.corresponding
    if not is_imputed.any():
        scope = " within the tongue" * bool(is_unfilled.any())
        lines = [f"No point was filled in: the contours have no gaps{scope}."]
    else:
        median_error = np.median(np.linalg.norm(std[is_imputed], axis=1))
        contour_count_text = format_count(is_imputed.any(axis=1).sum(), "contour")
        lines = [
            f"Filled in {is_imputed.sum():,} points of {contour_count_text}, with a "
            f"median expected error of {_format_length(median_error, contours.unit)}."
        ]
    unobserved_indices = np.flatnonzero(is_imputed.any(axis=0) & ~contours.present.any(axis=0))
    if len(unobserved_indices) and contours.corresponding:
        lines.append(
            f"No contour has point{'s' * (len(unobserved_indices) > 1)} "
            f"{', '.join(map(str, unobserved_indices))}, so the imputed positions cannot be "
            "validated and may lie beyond the tongue."
        )
    if unfilled_count := int(is_unfilled.sum()):
        lines.append(
            f"Left missing: {format_count(unfilled_count, 'point')} beyond the ends of the tongue, "
            "or in contours off the rays of the fan."
        )
    if not contours.corresponding:
        lines.append("These are freehand traces, so only interior gaps are filled, not the ends.")
    if empty_count := int((~contours.present.any(axis=1)).sum()):
        lines.append(f"Left empty: {format_count(empty_count, 'contour')} with no observed points.")
    return lines


def describe_problems(problems: np.ndarray) -> list[str]:
    """Count the mistracked contours by reason.

    Parameters
    ----------
    problems : ndarray of str objects, shape (n_contours,)
        The result of `diagnose_contours`.

    Returns
    -------
    list of str
        One sentence, or an empty list.
    """
    reasons, counts = np.unique(problems[problems != ""], return_counts=True)
    if not len(reasons):
        return []
    details = "; ".join(
        f"{reason}: {count:,}" for reason, count in zip(reasons, counts, strict=True)
    )
    return [f"Marked as mistracked: {format_count(int(counts.sum()), 'contour')} ({details})."]


def describe_score(score: TongueScore | None, unit: str | None) -> str:
    """Describe the held-out RMS error of a model and of its baselines.

    Parameters
    ----------
    score : TongueScore or None
        The held-out score; None if there were too few contours.
    unit : str or None
        Unit of the contours.

    Returns
    -------
    str
        One sentence.
    """
    if score is None:
        return (
            "The error cannot be measured: there are too few complete contours for a held-out set."
        )
    baseline_errors = {
        "before adapting": score.before_error,
        "with a cubic spline": score.spline_error,
    }
    baseline_text = ", ".join(
        f"{_format_length(error, unit)} {baseline_name}"
        for baseline_name, error in baseline_errors.items()
        if error is not None and np.isfinite(error)
    )
    return (
        f"Error on {score.held_out}: {_format_length(score.error, unit)} RMS"
        f"{f' ({baseline_text})' if baseline_text else ''}."
    )


def summarize_score(score: TongueScore | None) -> dict[str, object]:
    """Summarize a held-out score as a table row.

    Parameters
    ----------
    score : TongueScore or None
        The held-out score; None if there were too few contours.

    Returns
    -------
    dict
        The contour count `scored`, and the RMS errors `error` and `spline_error` (NaN without a
        score).
    """
    if score is None:
        return {"scored": 0, "error": np.nan, "spline_error": np.nan}
    return {"scored": len(score.rows), "error": score.error, "spline_error": score.spline_error}


def summarize_model(model: TongueModel, score: TongueScore | None) -> dict[str, object]:
    """Summarize a fitted or adapted model and its score as a table row.

    Parameters
    ----------
    model : TongueModel
        The model.
    score : TongueScore or None
        Its held-out score.

    Returns
    -------
    dict
        `contours_used`, `set_aside`, `landmarks`, `mapping` and the keys of `summarize_score`.
    """
    return {
        "contours_used": model.n_used_,
        "set_aside": len(model.set_aside_),
        "landmarks": " ".join(map(str, model.landmarks_)),
        "mapping": model.mapping_,
    } | summarize_score(score)


def _describe_landmarks(model: TongueModel) -> list[str]:
    """List the landmark indices, and state which end is the tip."""
    tip_text = (
        f"the tip is the {model.tip_} point" if model.tip_ else "the tip end is unknown (set `tip`)"
    )
    spacing_text = " equally spaced along each trace" * model.resampled_
    return [
        f"Landmarks: {', '.join(map(str, model.landmarks_))}, of {model.n_points} "
        f"points{spacing_text}, indexed from 0; {tip_text}."
    ]


def _describe_exclusions(model: TongueModel) -> str:
    """Count the outlier and empty contours, as a clause to append to a sentence."""
    empty_text = f" and {len(model.empty_):,} as empty" if len(model.empty_) else ""
    return f"; excluded {len(model.set_aside_):,} as outliers{empty_text}"


def _format_length(value: float, unit: str | None) -> str:
    """Format a length with its unit: 2 decimals, or 2 significant digits below 0.1."""
    return f"{value:{'.2f' if value >= 0.1 else '.2g'}} {unit if unit in ('mm', 'px') else 'units'}"
