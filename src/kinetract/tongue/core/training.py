"""Training of a single-speaker model, with settings selected by grouped cross-validation."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Literal

import numpy as np

from ...data.arrays import Array
from .calibration import calibrate_regions
from .cross_validation import compute_sse, cross_validate_predictors
from .estimation import (
    estimate_gaussian,
    get_observed_mask,
    inflate_variance,
    select_evenly_spaced_indices,
)
from .imputer_tuning import ImputationTrials, tune_imputer
from .landmarks import search_landmarks
from .predictor import Predictor
from .residual import MAX_BASES

Mapping = Literal["best", "linear", "rbf"]

_WIDTHS, _PENALTIES = (0.7, 1.4), (0.01, 0.12, 0.7, 3.0)
# Cross-validation uses fewer bases, which halves its time and raises its error by under 2%.
_MAX_FOLD_BASES = 150
# Settings are tuned on at most this many contours.
MAX_TUNING_CONTOURS = 5000
# Smaller samples may not span the tongue's modes of variation.
_SMALL_SAMPLE_SIZE, _SMOOTH_VARIANCE_RATIOS = 150, (0.0, 0.3, 2.0, 10.0)


def train_predictor(
    points: Array, groups: np.ndarray | None, landmarks: int | np.ndarray, mapping: Mapping
) -> tuple[Predictor, np.ndarray, Array, ImputationTrials | None]:
    """Fit, tune and calibrate a predictor.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    groups : array-like of shape (n_contours,) or None
        Recording label of each contour, for grouped cross-validation. None uses the labels of
        `Contours`, or else contiguous blocks of rows.
    landmarks : int or ndarray of int
        Number of landmarks to select, or their indices.
    mapping : {"best", "linear", "rbf"}
        Type of mapping; "best" selects it by cross-validation.

    Returns
    -------
    predictor : Predictor
        The model fitted to all contours.
    rows : ndarray of int, shape (n_rows,)
        Rows used for cross-validation.
    held_out : ndarray of shape (n_rows, n_points, n_dims)
        Their cross-validated predictions.
    trials : ImputationTrials or None
        Cross-validated imputations.
    """

    def fit_regularized(train_points: Array, landmarks: int | np.ndarray) -> Predictor:
        return _add_smooth_covariance(_fit_linear(train_points, landmarks), smooth_variance_ratio)

    def fit_candidates(train_points: Array) -> Iterable[Predictor]:
        linear_model = fit_regularized(train_points, model.landmarks)
        if mapping != "rbf":
            yield linear_model
        if mapping != "linear":
            yield from linear_model.fit_corrections(
                train_points,
                prior_weight=1,
                widths=_WIDTHS,
                penalties=_PENALTIES,
                max_bases=_MAX_FOLD_BASES,
            )

    smooth_variance_ratio = (
        _tune_smooth_variance_ratio(points, groups, landmarks)
        if len(points) < _SMALL_SAMPLE_SIZE
        else 0.0
    )
    model = fit_regularized(points, landmarks)
    settings = [*[None] * (mapping != "rbf"), *product(_WIDTHS, _PENALTIES)]
    rows = select_evenly_spaced_indices(len(points), MAX_TUNING_CONTOURS)
    tuning_groups = None if groups is None else groups[rows]
    held_out = cross_validate_predictors(fit_candidates, points[rows], tuning_groups)
    best_index = int(
        np.argmin(
            [compute_sse(predictions, points[rows], model.landmarks) for predictions in held_out]
        )
    )

    def add_selected_bases(
        linear_model: Predictor, train_points: Array, max_bases: int
    ) -> Predictor:
        if (best_settings := settings[best_index]) is None:
            return linear_model
        (rbf_model,) = linear_model.fit_corrections(
            train_points,
            prior_weight=1,
            widths=best_settings[:1],
            penalties=best_settings[1:],
            max_bases=max_bases,
        )
        return rbf_model

    model, landmark_indices = add_selected_bases(model, points, MAX_BASES), model.landmarks
    model, trials = tune_imputer(
        model,
        lambda train_points: (
            fit_regularized(train_points, landmark_indices).predictive_distribution
        ),
        points[rows],
        tuning_groups,
    )
    model = calibrate_regions(
        model,
        lambda train_points: add_selected_bases(
            fit_regularized(train_points, landmark_indices), train_points, _MAX_FOLD_BASES
        ),
        points[rows],
        tuning_groups,
    )
    return model, rows, held_out[best_index], trials and trials._replace(rows=rows[trials.rows])


def _fit_linear(points: Array, landmarks: int | np.ndarray) -> Predictor:
    """Fit a Gaussian predictor, selecting the landmarks if `landmarks` is a count."""
    observed_counts = get_observed_mask(points).sum(axis=0)
    gaussian = inflate_variance(estimate_gaussian(points), observed_counts, len(points))
    if not isinstance(landmarks, np.ndarray):
        landmarks = search_landmarks(gaussian, landmarks, observed_counts)
    return Predictor(gaussian, gaussian.covariance / len(points), len(points), landmarks)


def _add_smooth_covariance(model: Predictor, smooth_variance_ratio: float) -> Predictor:
    """Return a copy of `model` with smooth variation added to its covariance."""
    return replace(model, gaussian=model.gaussian.add_smooth_covariance(smooth_variance_ratio))


def _tune_smooth_variance_ratio(
    points: Array, groups: np.ndarray | None, landmarks: int | np.ndarray
) -> float:
    """Select the amount of added smooth variance by cross-validation."""
    landmark_indices = _fit_linear(points, landmarks).landmarks

    def fit_candidates(train_points: Array) -> Iterable[Predictor]:
        return map(
            partial(_add_smooth_covariance, _fit_linear(train_points, landmark_indices)),
            _SMOOTH_VARIANCE_RATIOS,
        )

    losses = [
        compute_sse(predictions, points, landmark_indices)
        for predictions in cross_validate_predictors(fit_candidates, points, groups)
    ]
    return _SMOOTH_VARIANCE_RATIOS[int(np.argmin(losses))]
