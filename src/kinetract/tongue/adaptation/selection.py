"""Selection of the type of adaptation that a set of new contours supports."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...data.errors import InputError
from ...geometry.transform import Transform
from ..core.calibration import calibrate_regions
from ..core.cross_validation import compute_sse, cross_validate_predictors
from ..core.estimation import (
    estimate_effective_sample_size,
    get_observed_mask,
    has_non_landmark,
    select_evenly_spaced_indices,
)
from ..core.imputer_tuning import ImputationTrials, tune_imputer
from ..core.landmarks import search_landmarks
from ..core.population import Population
from ..core.predictor import Predictor
from .frame import AffineFit, fit_affine_transform
from .matching import (
    MIN_LOG_LIKELIHOOD_RATIO,
    PopulationMatch,
    compute_asymmetry,
    match_both_orders,
)
from .paper import PaperModel
from .priors import (
    SESSION_PRIOR_WEIGHT,
    AdaptationCandidate,
    Freedom,
    build_speaker_prior,
    estimate_between_covariance,
    fit_candidates,
)
from .regions import bound_std, compare_variation, compute_std_bound

# Minimum number of contours for cross-validation, and maximum number used in it.
_MIN_VALIDATION_CONTOURS, _MAX_TUNING_CONTOURS = 5, 600
# From this count, one held-out contour has negligible influence on the frame and the selection.
_MIN_UNBIASED_CONTOURS = 200
# With ten contours, an alternative candidate must reduce the squared error to this fraction.
_MAX_ERROR_RATIO = 0.85
# Below this value of `compute_asymmetry`, contours are symmetric arcs with no detectable tip.
_MIN_ASYMMETRY = 0.002
# The model's speaker is recognized from this many whole contours, or frames of landmarks only.
_MIN_IDENTIFYING_CONTOURS, _MIN_IDENTIFYING_FRAMES = 8, 30
# The latter may vary unlike the model by this `VariationComparison.divergence`.
_MAX_SAME_SPEAKER_DIVERGENCE = 0.12


class AdaptationResult(NamedTuple):
    """An adapted model and the decisions that produced it.

    Attributes
    ----------
    predictor : Predictor
        The model, in the frame and point order of the contours.
    freedom : str
        Selected type of adaptation.
    transform : Transform
        From the original frame to the new frame.
    reverse : bool
        Whether the point order is the reverse of the original model's.
    is_order_certain : bool
        Whether that order was declared or inferred conclusively.
    has_same_points : bool
        Whether the points correspond by index to the original model's.
    held_out : tuple of ndarray or None
        Row indices and their cross-validated predictions, if these are an unbiased score.
    trials : ImputationTrials or None
        Cross-validated imputations, likewise.
    """

    predictor: Predictor
    freedom: Freedom
    transform: Transform
    reverse: bool
    is_order_certain: bool
    has_same_points: bool
    held_out: tuple[np.ndarray, Array] | None
    trials: ImputationTrials | None


@dataclass
class AdaptationSelector:
    """The state of one adaptation of a model to new contours.

    Attributes
    ----------
    model : Predictor
        Model to adapt.
    population : Population or None
        The speakers that the model represents; None for a single-speaker model.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    groups : array-like of shape (n_contours,) or None
        Recording label of each contour, for grouped cross-validation. None uses the labels of
        `Contours`, or else contiguous blocks of rows.
    reverse : bool or None
        Whether the point order is declared to be the reverse of the model's; None if undeclared.
    require_tip : bool
        Raise InputError for an ambiguous order, instead of assuming the model's.
    landmarks : int, ndarray of int or None
        A count, or indices into `points`, to replace the model's landmarks.
    freedom : {"auto", "affine", "pointwise", "speaker"}
        Allowed type of adaptation.
    allow_bases : bool
        Whether radial bases may be fitted.
    source : str
        Name of the input, for error messages.
    """

    model: Predictor
    population: Population | None
    points: Array
    groups: np.ndarray | None
    reverse: bool | None
    require_tip: bool
    landmarks: int | np.ndarray | None
    freedom: Freedom
    allow_bases: bool
    source: str

    def fit_best_candidate(self) -> AdaptationResult:
        """Determine the point order, then select and fit an adaptation candidate.

        Returns
        -------
        AdaptationResult
            The adapted model.
        """
        reverse, is_certain = self._detect_point_order()
        affine_fit = self._get_affine_fit(reverse)
        is_small_update = (
            len(self.points) < self.model.effective_sample_size / 10 and self.landmarks is None
        )
        if (
            affine_fit
            and self._is_explained_by_affine(reverse)
            and is_small_update
            and self.freedom in ("auto", "affine")
        ):
            candidate = AdaptationCandidate(
                "affine", self.model.apply_transform(affine_fit.transform), affine_fit.transform
            )
            # Nothing is held out, so widen the regions by the contours' distance from the model.
            std_scale = candidate.prior.std_scale * max(affine_fit.median_distance, 1.0) ** 0.5
            predictor = replace(candidate.prior, std_scale=std_scale)
            has_same_points, held_out, trials = True, None, None
        else:
            points = self.points[:, ::-1] if reverse else self.points
            candidate, predictor, held_out, trials = self._select_candidate(
                self._build_candidates(points, reverse), points
            )
            has_same_points = self._matches[reverse].weights is None
        predictor = self._bound_regions(predictor, reverse)
        predictor = predictor.reverse_points() if reverse else predictor
        if held_out and reverse:
            held_out = held_out[0], held_out[1][:, ::-1]
        if trials and reverse:
            trials = ImputationTrials(
                trials.rows, trials.observed[:, :, ::-1], trials.filled[:, :, ::-1]
            )
        return AdaptationResult(
            predictor,
            candidate.freedom,
            candidate.transform,
            reverse,
            is_certain,
            has_same_points,
            held_out,
            trials,
        )

    def _bound_regions(self, predictor: Predictor, reverse: bool) -> Predictor:
        """Widen the regions of an adapted model, unless the contours are of the same speaker."""
        points, landmarks = self.points[:, :: -1 if reverse else 1], predictor.landmarks
        has_only_landmarks = not has_non_landmark(points, landmarks).any()
        affine_fit, is_same_speaker = self._get_affine_fit(reverse), False
        if affine_fit and not has_only_landmarks:
            is_same_speaker = (
                self._is_explained_by_affine(reverse) and len(points) >= _MIN_IDENTIFYING_CONTOURS
            )
        elif affine_fit and self._effective_sample_size >= _MIN_IDENTIFYING_FRAMES:
            is_same_speaker = self._has_same_variation(affine_fit, points, landmarks)
        if is_same_speaker:
            return predictor
        prior = build_speaker_prior(self._matches[reverse], points)
        multiple = compute_std_bound(
            compare_variation(prior.gaussian, points, landmarks),
            self._effective_sample_size,
            has_only_landmarks=has_only_landmarks,
            is_single_speaker_prior=self.population is None,
        )
        return bound_std(
            predictor, prior.predictive_distribution, multiple, include_bias=has_only_landmarks
        )

    def _has_same_variation(
        self, affine_fit: AffineFit, points: Array, indices: np.ndarray
    ) -> bool:
        """Test whether the points at `indices` vary as in the transformed model."""
        transformed = self.model.apply_transform(affine_fit.transform).gaussian
        variation = compare_variation(transformed, points, indices)
        return bool(variation and variation.divergence < _MAX_SAME_SPEAKER_DIVERGENCE)

    @cached_property
    def _effective_sample_size(self) -> float:
        return estimate_effective_sample_size(self.points)

    @cached_property
    def _affine_fits(self) -> dict[bool, AffineFit]:
        return {}

    def _get_affine_fit(self, reverse: bool) -> AffineFit | None:
        """Return the cached affine fit; None unless the speaker and points could be the model's."""
        if self.population is not None or self.points.shape[1] != len(self.model.gaussian.mean):
            return None
        if reverse not in self._affine_fits:
            points = self.points[:, :: -1 if reverse else 1]
            subsample = points[select_evenly_spaced_indices(len(points), 200)]
            fit_transform = partial(
                fit_affine_transform,
                self.model,
                subsample,
                effective_sample_size=min(self._effective_sample_size, len(subsample)),
            )
            affine_fit, indices = (
                fit_transform(),
                get_observed_mask(points).any(axis=0).nonzero()[0],
            )
            # Shear maps any speaker's landmarks to the model's, and distorts the other points.
            if (
                len(indices) <= len(self.model.landmarks)
                and self._effective_sample_size >= _MIN_IDENTIFYING_FRAMES
                and not self._has_same_variation(affine_fit, points, indices)
            ):
                affine_fit = fit_transform(allow_shear=False)
            self._affine_fits[reverse] = affine_fit
        return self._affine_fits[reverse]

    def _is_explained_by_affine(self, reverse: bool) -> bool:
        """Test whether the transformed model fits the contours as well as its training data."""
        affine_fit = self._get_affine_fit(reverse)
        return bool(
            affine_fit
            and affine_fit.median_distance < 1.6
            and affine_fit.mean_distance < 0.08 + 1.5 / self._effective_sample_size
        )

    @cached_property
    def _matches(self) -> list[PopulationMatch]:
        """The population matches for the original and the reversed point order."""
        gaussian = self.model.gaussian
        population = self.population or Population(
            gaussian.mean,
            gaussian.covariance,
            self.model.between_covariance + estimate_between_covariance(gaussian),
            0.0,
        )
        matches = match_both_orders(
            population, self.points, effective_sample_size=self._effective_sample_size
        )
        if not all(np.isfinite(match.log_likelihood) for match in matches):
            raise InputError(
                f"{self.source}: the points do not form a curve; pass tongue contours",
                parameter="contours",
                value=self.points.shape,
            )
        return matches

    def _detect_point_order(self) -> tuple[bool, bool]:
        """Return whether the point order is reversed, and whether that is certain."""
        expected = bool(self.reverse)
        is_undeclared = self.reverse is None and self.require_tip
        if self._is_explained_by_affine(expected) and not (
            is_undeclared and self._is_explained_by_affine(not expected)
        ):
            return expected, True
        n_observed = get_observed_mask(self.points).any(axis=0).sum()
        # An affine transform fits any three points exactly, so few points are inconclusive.
        if (
            n_observed > 5
            and self._is_explained_by_affine(not expected)
            and not self._is_explained_by_affine(expected)
        ):
            return not expected, True
        if self.reverse is not None:
            return expected, True
        log_ratio = self._matches[1].log_likelihood - self._matches[0].log_likelihood
        if abs(log_ratio) > MIN_LOG_LIKELIHOOD_RATIO:
            return log_ratio > 0, True
        if not self.require_tip:
            return False, False
        # With several whole contours, the order has little effect on the predictions.
        has_enough_data = len(self.points) >= _MIN_VALIDATION_CONTOURS and n_observed > 5
        if has_enough_data and compute_asymmetry(self.points) > _MIN_ASYMMETRY:
            return log_ratio > 0, False
        raise InputError(
            f"{self.source}: cannot distinguish the tip from the root; "
            'set `tip="first"` or `tip="last"`',
            parameter="tip",
        )

    def _build_candidates(self, points: Array, reverse: bool) -> list[AdaptationCandidate]:
        """List the allowed candidates, the most probable first."""
        match, affine_fit = self._matches[reverse], self._get_affine_fit(reverse)
        prior = build_speaker_prior(match, points)
        landmarks = self._select_landmarks(
            AdaptationCandidate("speaker", prior, match.transform, 10.0), points, reverse
        )
        speaker_candidate = AdaptationCandidate(
            "speaker", replace(prior, landmarks=landmarks), match.transform
        )
        speaker_candidate = speaker_candidate._replace(penalty=0.5 if self.allow_bases else None)
        candidates = [
            speaker_candidate,
            speaker_candidate._replace(pointwise_prior_weight=0.1),
            speaker_candidate._replace(pointwise_prior_weight=10.0),
        ]
        if match.weights is not None:
            candidates.reverse()
        if self.allow_bases and len(points) >= 100:
            candidates += [
                candidate._replace(penalty=p) for candidate in candidates[1:] for p in (0.1, 3.0)
            ]
        if affine_fit is not None and (
            match.weights is None or self._is_explained_by_affine(reverse)
        ):
            same_speaker_candidates = self._build_same_speaker_candidates(
                affine_fit, landmarks, self._is_explained_by_affine(reverse)
            )
            candidates = (
                same_speaker_candidates + candidates
                if affine_fit.median_distance < 2.5
                else candidates + same_speaker_candidates
            )
        if self.freedom == "affine":
            return [self._fit_least_squares_affine(candidates, points)]
        allowed = [
            candidate for candidate in candidates if self.freedom in ("auto", candidate.freedom)
        ]
        strong_prior = replace(speaker_candidate.prior, effective_sample_size=1e6)
        return allowed or [AdaptationCandidate("pointwise", strong_prior, match.transform, 10.0)]

    def _build_same_speaker_candidates(
        self, affine_fit: AffineFit, landmarks: np.ndarray, is_affine: bool
    ) -> list[AdaptationCandidate]:
        """List the candidates that treat the contours as a new session of the same speaker."""
        transformed = self.model.apply_transform(affine_fit.transform)
        if not np.array_equal(landmarks, transformed.landmarks):
            transformed = Predictor(
                transformed.gaussian,
                transformed.between_covariance,
                transformed.effective_sample_size,
                landmarks,
            )
        session_prior = replace(
            transformed,
            between_covariance=transformed.between_covariance
            + estimate_between_covariance(transformed.gaussian) / 4,
            effective_sample_size=min(transformed.effective_sample_size, SESSION_PRIOR_WEIGHT),
        )
        penalty = 3.0 if self.allow_bases else None
        return [
            *[AdaptationCandidate("speaker", transformed, affine_fit.transform, None, penalty)]
            * is_affine,
            AdaptationCandidate("pointwise", session_prior, affine_fit.transform),
            AdaptationCandidate("pointwise", session_prior, affine_fit.transform, 10.0),
            AdaptationCandidate("speaker", session_prior, affine_fit.transform, None, penalty),
            AdaptationCandidate("affine", transformed, affine_fit.transform),
        ]

    def _select_landmarks(
        self, initial_candidate: AdaptationCandidate, points: Array, reverse: bool
    ) -> np.ndarray:
        """Return the landmark indices, in the model's point order."""
        if isinstance(self.landmarks, np.ndarray):
            return points.shape[1] - 1 - self.landmarks[::-1] if reverse else self.landmarks
        if self.landmarks is None and points.shape[1] == len(self.model.gaussian.mean):
            return self.model.landmarks
        observed_counts = get_observed_mask(points).sum(axis=0)
        n_landmarks = self.landmarks or min(len(self.model.landmarks), points.shape[1] - 1)
        gaussian = initial_candidate.fit(points, self._effective_sample_size / len(points)).gaussian
        return search_landmarks(gaussian, n_landmarks, observed_counts)

    def _fit_least_squares_affine(
        self, candidates: list[AdaptationCandidate], points: Array
    ) -> AdaptationCandidate:
        """Refine the affine transform by least squares on the predictions, as in the 2009 paper."""
        initial_candidate = next(
            (candidate for candidate in candidates if candidate.freedom == "affine"), candidates[0]
        )
        model = initial_candidate.prior
        is_usable = get_observed_mask(points[:, model.landmarks]).all(axis=1)
        is_usable &= has_non_landmark(points, model.landmarks)
        if not is_usable.any():
            return AdaptationCandidate("affine", model, initial_candidate.transform)
        linear = replace(model, residuals=()) if model.residuals else model
        paper_model = PaperModel(
            model.landmarks, model, linear, Transform.identity(points.shape[2])
        )
        transform = paper_model.adapt(points[is_usable], finish=True).transform.inverse()
        return AdaptationCandidate(
            "affine", model.apply_transform(transform), transform @ initial_candidate.transform
        )

    def _select_candidate(
        self, candidates: list[AdaptationCandidate], points: Array
    ) -> tuple[
        AdaptationCandidate, Predictor, tuple[np.ndarray, Array] | None, ImputationTrials | None
    ]:
        """Select the first candidate, unless another has a clearly lower cross-validated error.

        Returns the candidate, its fitted model, and `held_out` and `trials` of `AdaptationResult`.
        """
        landmarks, sample_weight = (
            candidates[0].prior.landmarks,
            self._effective_sample_size / len(points),
        )
        rows = select_evenly_spaced_indices(len(points), _MAX_TUNING_CONTOURS)
        tuning_points = points[rows]
        if (
            len(rows) < _MIN_VALIDATION_CONTOURS
            or not has_non_landmark(tuning_points, landmarks).any()
        ):
            return candidates[0], candidates[0].fit(points, sample_weight), None, None
        tuning_weight = min(self._effective_sample_size / len(rows), 1)
        tuning_groups = None if self.groups is None else self.groups[rows]
        held_out = cross_validate_predictors(
            lambda train_points: fit_candidates(candidates, train_points, tuning_weight),
            tuning_points,
            tuning_groups,
        )
        losses = np.array(
            [compute_sse(predictions, tuning_points, landmarks) for predictions in held_out]
        )
        losses[0] *= _MAX_ERROR_RATIO ** np.sqrt(10 / self._effective_sample_size)
        best_index = int(losses.argmin())
        linear_candidate = candidates[best_index]._replace(penalty=None)
        model, trials = tune_imputer(
            candidates[best_index].fit(points, sample_weight),
            lambda train_points: (
                linear_candidate.fit(train_points, tuning_weight).predictive_distribution
            ),
            tuning_points,
            tuning_groups,
        )
        unbiased_held_out = (
            (rows, held_out[best_index])
            if len(rows) >= _MIN_UNBIASED_CONTOURS and self._effective_sample_size > 30
            else None
        )
        return (
            candidates[best_index],
            calibrate_regions(
                model,
                partial(candidates[best_index].fit, sample_weight=tuning_weight),
                tuning_points,
                tuning_groups,
            ),
            unbiased_held_out,
            trials and trials._replace(rows=rows[trials.rows]),
        )
