"""Selection of the imputation settings by cross-validation on masked quarters of contours."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...maps.cross_validation import assign_folds
from .estimation import get_observed_mask, select_evenly_spaced_indices
from .fan import detect_fan
from .gaussian import CHI_SQUARE_95, Gaussian
from .imputation import Imputer, compute_spline_offset, mask_quarters
from .mixture import fit_components
from .predictor import Predictor

# Nonzero candidate values of `smooth_variance_ratio`, and the number of contours that test them.
_SMOOTH_VARIANCE_RATIOS, _MAX_CONTOURS_PER_FOLD = (0.1, 1.0, 5.0), 60
# Strength of the default `std_scale`, as an equivalent number of contours.
_STD_SCALE_PRIOR_WEIGHT = 10
# From this count, tuning has a negligible influence on the cross-validated error.
_MIN_UNBIASED_CONTOURS = 100


class ImputationTrials(NamedTuple):
    """Cross-validated imputations of the first, middle and last quarter of some contours.

    Attributes
    ----------
    rows : ndarray of int, shape (n_rows,)
        Row indices of the contours.
    observed, filled : ndarray of shape (n_rows, 3, n_points, n_dims)
        Each contour with each of the three quarters masked, before and after imputation.
    """

    rows: np.ndarray
    observed: Array
    filled: Array


def tune_imputer(
    model: Predictor,
    fit_gaussian: Callable[[Array], Gaussian],
    points: Array,
    groups: np.ndarray | None,
) -> tuple[Predictor, ImputationTrials | None]:
    """Select the imputation settings with the lowest held-out error.

    Parameters
    ----------
    model : Predictor
        The model, fitted to all contours.
    fit_gaussian : callable
        Estimates the predictive distribution from the contours of a training fold.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    groups : ndarray of shape (n_contours,) or None
        Recording label of each contour. None holds out contiguous blocks of rows.

    Returns
    -------
    model : Predictor
        A copy with its `imputer` and `components` set.
    trials : ImputationTrials or None
        The held-out imputations, if there are enough contours for them to be an unbiased score.
    """
    fan, folds = detect_fan(points), assign_folds(len(points), groups, fold_count=3)
    is_testable = get_observed_mask(points).sum(axis=1) >= 6
    fold_rows, masked, mixtures = [], [], []
    for fold in np.unique(folds):
        rows, train_points = np.flatnonzero((folds == fold) & is_testable), points[folds != fold]
        if len(rows) and len(train_points) > 1:
            fold_rows.append(rows[select_evenly_spaced_indices(len(rows), _MAX_CONTOURS_PER_FOLD)])
            masked.append(mask_quarters(np.repeat(points[fold_rows[-1]], 3, axis=0)))
            gaussian = fit_gaussian(train_points)
            mixtures.append((gaussian, *fit_components(gaussian, train_points)))
    if not fold_rows:
        return replace(model, imputer=Imputer(), components=()), None
    rows, observed = np.concatenate(fold_rows), np.concatenate(masked)
    true_points = np.repeat(points[rows], 3, axis=0)

    def cross_validate(smooth_variance_ratio: float, n_components: int | None) -> Array:
        imputer = Imputer(smooth_variance_ratio, 0.0, 1.0)
        results = [
            imputer.impute_points(mixture[:n_components], fold_points, fan)
            for mixture, fold_points in zip(mixtures, masked, strict=True)
        ]
        return np.concatenate(results, axis=1)

    def compute_loss(result: Array) -> float:
        # Sum log errors per quarter, so that the large errors at the ends do not dominate.
        squared_errors = np.nansum((result[0] - true_points) ** 2, axis=(1, 2))
        return float(np.log(squared_errors.reshape(-1, 3).sum(axis=0) + 1e-300).sum())

    ratio, result = 0.0, cross_validate(0.0, 1)
    # The loss has one minimum, and each trial inverts a covariance, so stop when it increases.
    for next_ratio in _SMOOTH_VARIANCE_RATIOS:
        if compute_loss(next_result := cross_validate(next_ratio, 1)) >= compute_loss(result):
            break
        ratio, result = next_ratio, next_result
    components = fit_components(model.predictive_distribution, points)
    if components and compute_loss(local := cross_validate(ratio, None)) < compute_loss(result):
        result = local
    else:
        components = ()
    filled, std = result
    is_masked = get_observed_mask(true_points) & ~get_observed_mask(observed)
    if fan is None:
        offset = compute_spline_offset(observed, filled)
    else:
        offset = fan.directions * compute_spline_offset(*map(fan.compute_radii, (observed, filled)))
    spline_weight = np.clip(
        np.sum(((true_points - filled) * offset)[is_masked])
        / (np.sum(offset[is_masked] ** 2) + 1e-300),
        0,
        1,
    )
    filled = filled + spline_weight * offset
    squared_radii = np.sum(((true_points - filled)[is_masked] / std[is_masked]) ** 2, axis=1)
    variance_scale = (
        len(rows) * np.quantile(squared_radii, 0.95) / CHI_SQUARE_95[points.shape[2]]
        + _STD_SCALE_PRIOR_WEIGHT * Imputer.std_scale**2
    ) / (len(rows) + _STD_SCALE_PRIOR_WEIGHT)
    imputer = Imputer(ratio, float(spline_weight), float(np.sqrt(variance_scale)))
    shape = len(rows), 3, *points.shape[1:]
    trials = ImputationTrials(rows, observed.reshape(shape), filled.reshape(shape))
    return (
        replace(model, imputer=imputer, components=components),
        trials if len(points) >= _MIN_UNBIASED_CONTOURS else None,
    )
