"""Held-out evaluation of tongue models."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.contours import Contours
from ..data.formatting import format_count
from ..data.numerics import compute_rms
from ..geometry.resampling import interpolate_missing_points
from ..maps.cross_validation import assign_folds
from .adaptation.frame import realign_predictor
from .adaptation.landmark_frames import mask_landmark_frames
from .core import inputs
from .core.estimation import get_observed_mask, select_evenly_spaced_indices
from .core.fan import detect_fan, find_tongue_rays
from .core.imputation import mask_quarters
from .core.training import Mapping
from .model import TongueModel

# Enough contours for a stable estimate, given that each fold refits the model.
_MAX_REFIT_CONTOURS, _MAX_IMPUTATION_CONTOURS = 1500, 400


@dataclass(frozen=True, eq=False)
class TongueScore:
    """Predictions of held-out contours.

    Errors are RMS distances, in contour units, over the points that the model did not observe.

    Attributes
    ----------
    rows : ndarray of int, shape (n_contours,)
        Input rows that were scored. Outliers are excluded.
    true : ndarray of shape (n_contours, n_points, n_dims)
        Those contours, resampled to the model's points.
    given : ndarray of shape (n_contours, n_points, n_dims)
        The points that the model observed; NaN elsewhere.
    predicted : ndarray of shape (n_contours, n_points, n_dims)
        Predicted contours.
    held_out : str
        Description of how the contours were held out.
    before : ndarray of shape (n_contours, n_points, n_dims) or None
        Predictions before adaptation, if the original model has the same points and unit.
    """

    rows: np.ndarray
    true: Array
    given: Array
    predicted: Array
    held_out: str
    before: Array | None = None

    @property
    def error(self) -> float:
        """The model's error."""
        return compute_rms(self._compute_distances(self.predicted))

    @cached_property
    def spline_error(self) -> float:
        """The error of a natural cubic spline through the observed points; NaN for one point."""
        return compute_rms(self._compute_distances(interpolate_missing_points(self.given)))

    @property
    def before_error(self) -> float | None:
        """The error before adapting."""
        return None if self.before is None else compute_rms(self._compute_distances(self.before))

    @property
    def by_point(self) -> Array:
        """The model's error at each point, of shape (n_points,); NaN at landmarks."""
        return compute_rms(self._compute_distances(self.predicted), axis=0)

    @property
    def by_contour(self) -> Array:
        """The model's error on each contour, of shape (n_contours,)."""
        return compute_rms(self._compute_distances(self.predicted), axis=1)

    def _compute_distances(self, predicted: Array) -> Array:
        distances = np.linalg.norm(predicted - self.true, axis=2)
        return np.where(get_observed_mask(self.given), np.nan, distances)


def score_fit(
    model: TongueModel, contours: Any, groups: ArrayLike | None = None
) -> TongueScore | None:
    """Score a model on contours outside its training data, or else by cross-validation.

    Parameters
    ----------
    model : TongueModel
        Fitted model.
    contours : Contours, DataFrame or array-like of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point. A DataFrame is a long table with one row per point.
    groups : array-like of shape (n_contours,) or None
        Recording label of each contour, for grouped cross-validation. None uses the labels of
        `Contours`, or else contiguous blocks of rows.

    Returns
    -------
    TongueScore or None
        None if no contour has both a landmark and another point.

    Examples
    --------
    >>> contours = TongueModel.reference().sample(200)
    >>> score = score_fit(TongueModel(3).fit(contours), contours)
    >>> score.error < score.spline_error
    True
    """
    return _score_held_out(model, contours, groups, _specify_refit(model), _predict_from_landmarks)


def score_adaptation(
    old: TongueModel, new: TongueModel, contours: Any, groups: ArrayLike | None = None
) -> TongueScore | None:
    """Score an adapted model as `score_fit` does, together with the original model.

    Parameters
    ----------
    old : TongueModel
        Model before adaptation.
    new : TongueModel
        Result of adapting `old` to `contours`.
    contours : Contours, DataFrame or array-like of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point. A DataFrame is a long table with one row per point.
    groups : array-like of shape (n_contours,) or None
        Recording label of each contour, for grouped cross-validation. None uses the labels of
        `Contours`, or else contiguous blocks of rows.

    Returns
    -------
    TongueScore or None
        None for landmark-only contours, which have no point to score.

    Examples
    --------
    >>> old = TongueModel.reference()
    >>> contours = old.sample(100, new_speaker=True)
    >>> score = score_adaptation(old, old.adapt(contours, n_contours=10), contours)
    >>> score.held_out, score.error < score.before_error
    ('90 contours that it did not use', True)
    """
    if inputs.convert_to_contours(contours).points.shape[1] == len(new.landmarks_):
        return None
    score = _score_held_out(
        new, contours, groups, _specify_readaptation(old, new), _predict_from_landmarks
    )
    is_comparable = old.n_points == new.n_points and len({old.unit_, new.unit_} - {None}) < 2
    if score is None or not is_comparable:
        return score
    order = slice(None, None, -1 if new.reversed_ else 1)
    return replace(score, before=_predict_from_landmarks(old, score.true[:, order])[1][:, order])


def score_filling(
    model: TongueModel, contours: Any, *, adapted_model: TongueModel | None = None
) -> TongueScore | None:
    """Score `TongueModel.fill` on a masked quarter of each contour.

    The first, middle and last quarters are masked in turn. For freehand traces it is always the
    middle, because their ends are not imputed. Contours are held out as in `score_fit`,
    including from any adaptation.

    Parameters
    ----------
    model : TongueModel
        Model to evaluate, before any adaptation to `contours`.
    contours : Contours, DataFrame or array-like of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point. A DataFrame is a long table with one row per point.
    adapted_model : TongueModel, optional
        The result of ``model.suited_to(contours)``, if already computed, to avoid adapting twice.

    Returns
    -------
    TongueScore or None
        None if no contour can be held out.

    Examples
    --------
    >>> reference = TongueModel.reference()
    >>> score = score_filling(reference, reference.sample(60))
    >>> score.error < score.spline_error
    True
    """
    matched_model = model.suited_to(contours) if adapted_model is None else adapted_model
    refit_specification = (
        # Imputation does not use the radial bases.
        _specify_refit(model, "linear")
        if matched_model is model
        else _specify_readaptation(model, matched_model, "linear")
    )
    # The cycle continues across folds, because a fold may contain a single contour.
    quarter_indices = cycle([1] if matched_model.resampled_ else [0, 1, 2])

    def mask_and_predict(model: TongueModel, points: Array) -> tuple[Array, Array]:
        observed = mask_quarters(points, np.fromiter(quarter_indices, int, len(points)))
        predictor = realign_predictor(model.predictor_, observed)
        fan = detect_fan(points)
        return observed, predictor.imputer.impute_points(predictor.mixture, observed, fan)[0]

    score = _score_held_out(
        matched_model,
        contours,
        None,
        refit_specification,
        mask_and_predict,
        max_count=_MAX_IMPUTATION_CONTOURS,
    )
    if score is not None and not matched_model.resampled_:
        score = _restrict_to_tongue_rays(score)
    masked_part = "the middle quarter" if matched_model.resampled_ else "a quarter"
    return score and replace(score, held_out=f"{score.held_out}, {masked_part} of each hidden")


def _restrict_to_tongue_rays(score: TongueScore) -> TongueScore:
    """Remove the rays of a fan that lie beyond the tongue, because `fill` leaves them missing."""
    if detect_fan(score.true) is None:
        return score
    is_tongue = find_tongue_rays(get_observed_mask(score.true).mean(axis=0))
    is_kept = (is_tongue & get_observed_mask(score.true) & ~get_observed_mask(score.given)).any(1)
    true, given, predicted = (
        np.where(is_tongue[:, None], points[is_kept], np.nan)
        for points in (score.true, score.given, score.predicted)
    )
    return TongueScore(score.rows[is_kept], true, given, predicted, score.held_out)


class _RefitSpecification(NamedTuple):
    """How to refit a model to a fold: the function, minimum contour count and point order."""

    fit_model: Callable[[Contours, np.ndarray | None], TongueModel]
    min_count: int
    is_reversed: bool = False


def _specify_refit(
    model: TongueModel, mapping: Mapping | None = None
) -> _RefitSpecification | None:
    """Specify how to refit `model` with the same landmarks; None unless it came from `fit`."""
    unfitted_model = TongueModel(model.landmarks_, mapping=mapping or model.mapping)
    return _RefitSpecification(unfitted_model.fit, 2) if model.origin_ == "fitted" else None


def _specify_readaptation(
    old: TongueModel, new: TongueModel, mapping: Mapping | None = None
) -> _RefitSpecification:
    """Specify how to repeat the adaptation of `old` with the settings of `new`."""
    landmarks = new.n_points - 1 - new.landmarks_ if new.reversed_ else new.landmarks_

    def adapt_to_fold(train_contours: Contours, groups: np.ndarray | None) -> TongueModel:
        # Fix the point order, so that a smaller training fold cannot change it.
        train_contours, freedom = replace(train_contours, tip=old.tip_), new.settings_["freedom"]
        return old.adapt(
            train_contours,
            groups,
            landmarks=landmarks,
            freedom=freedom,
            mapping=mapping or new.mapping,
        )

    return _RefitSpecification(adapt_to_fold, 1, new.reversed_)


def _score_held_out(
    model: TongueModel,
    contours: Any,
    groups: ArrayLike | None,
    refit_specification: _RefitSpecification | None,
    mask_and_predict: Callable[[TongueModel, Array], tuple[Array, Array]],
    *,
    max_count: int | None = None,
) -> TongueScore | None:
    """Score unseen contours if there are any, and otherwise cross-validate.

    `mask_and_predict` returns the points that a model observes and its predictions.
    """
    matched = model.match(contours)
    if model.origin_ == "adapted":
        matched, _ = mask_landmark_frames(matched, len(model.landmarks_))
    screened = inputs.screen_contours(matched, groups, min_count=1, operation="scoring")
    is_reversed = model.runs_against(matched.tip)
    order = slice(None, None, -1 if is_reversed else 1)
    is_training_contour = np.isin(
        inputs.hash_contours(screened.points[:, order]), model.contour_hashes_
    )
    uses_blocks = screened.groups is None or len(pd.unique(screened.groups)) < 2
    protocol = f"in {'blocks' if uses_blocks else 'recordings'} held out in turn"
    if not is_training_contour.all():
        recordings = (
            np.arange(len(is_training_contour))
            if uses_blocks
            else pd.factorize(np.asarray(screened.groups))[0]
        )
        is_unseen_recording = ~np.isin(recordings, recordings[is_training_contour])
        protocol = (
            "of recordings " * bool(is_unseen_recording.any() and not uses_blocks)
            + "that it did not use"
        )
        (rows,) = np.nonzero(
            is_unseen_recording if is_unseen_recording.any() else ~is_training_contour
        )
        screened = screened.select_rows(
            rows[select_evenly_spaced_indices(len(rows), max_count or len(rows))]
        )
        observed, predicted = (
            values[:, order] for values in mask_and_predict(model, screened.points[:, order])
        )
    elif mask_and_predict is _predict_from_landmarks and (
        cached := model.cross_validated(screened.points)
    ):
        screened, predicted = screened.select_rows(cached[0]), cached[1]
        observed = _mask_non_landmarks(model, screened.points)
    elif mask_and_predict is not _predict_from_landmarks and (
        trials := model._get_imputation_trials(screened.points)
    ):
        indices = np.argsort(trials.rows)
        cells = indices, 1 if model.resampled_ else np.arange(len(indices)) % 3
        screened = screened.select_rows(trials.rows[indices])
        observed, predicted = trials.observed[cells], trials.filled[cells]
    elif refit_specification is None:
        return None
    else:
        screened = screened.select_rows(
            select_evenly_spaced_indices(len(is_training_contour), max_count or _MAX_REFIT_CONTOURS)
        )
        order = slice(None, None, -1 if refit_specification.is_reversed != is_reversed else 1)
        points, folds = (
            screened.points[:, order],
            assign_folds(len(screened.rows), screened.groups, fold_count=4),
        )
        observed, predicted = np.full((2, *points.shape), np.nan)
        for fold in np.unique(folds):
            is_test, train_data = folds == fold, screened.select_rows(np.flatnonzero(folds != fold))
            if len(train_data.rows) >= refit_specification.min_count:
                fold_model = refit_specification.fit_model(
                    replace(matched[train_data.rows], points=points[~is_test]), train_data.groups
                )
                observed[is_test], predicted[is_test] = mask_and_predict(
                    fold_model, points[is_test]
                )
        observed, predicted = observed[:, order], predicted[:, order]
    n_observed = get_observed_mask(observed).sum(axis=1)
    is_scorable = (n_observed > 0) & (get_observed_mask(screened.points).sum(axis=1) > n_observed)
    if not is_scorable.any():
        return None
    description = f"{format_count(int(is_scorable.sum()), 'contour')} {protocol}"
    return TongueScore(
        screened.rows[is_scorable],
        screened.points[is_scorable],
        observed[is_scorable],
        predicted[is_scorable],
        description,
    )


def _predict_from_landmarks(model: TongueModel, points: Array) -> tuple[Array, Array]:
    """Return the contours masked to their landmarks, and the predictions from these."""
    return _mask_non_landmarks(model, points), model.predict(points[:, model.landmarks_])


def _mask_non_landmarks(model: TongueModel, points: Array) -> Array:
    """Return a copy of `points` that is NaN except at the landmarks."""
    return inputs.embed_landmarks(points[:, model.landmarks_], model.landmarks_, model.n_points)
