"""Held-out predictions of tongue models, and their errors."""

from collections.abc import Callable, Iterable

import numpy as np

from ...data.arrays import Array
from ...maps.cross_validation import assign_folds
from .predictor import Predictor


def cross_validate_predictors(
    fit_candidates: Callable[[Array], Iterable[Predictor]], points: Array, groups: np.ndarray | None
) -> Array:
    """Compute the grouped cross-validation predictions of several candidate models.

    Parameters
    ----------
    fit_candidates : callable
        Maps the contours of a training fold to an iterable of fitted predictors.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    groups : array-like of shape (n_contours,) or None
        Recording label of each contour, for grouped cross-validation. None uses the labels of
        `Contours`, or else contiguous blocks of rows.

    Returns
    -------
    ndarray of shape (n_candidates, n_contours, n_points, n_dims)
        Each contour as predicted without its recording.
    """
    folds = assign_folds(len(points), groups)
    predicted = None
    for fold in np.unique(folds):
        is_test = folds == fold
        models = fit_candidates(points[~is_test])
        fold_predictions = np.array(
            [model.predict_contours(points[is_test][:, model.landmarks])[0] for model in models]
        )
        if predicted is None:
            predicted = np.empty((len(fold_predictions), *points.shape))
        predicted[:, is_test] = fold_predictions
    assert predicted is not None
    return predicted


def compute_sse(predicted: Array, points: Array, landmarks: np.ndarray) -> float:
    """Compute the sum of squared errors over observed points other than landmarks.

    Parameters
    ----------
    predicted : ndarray of shape (n_contours, n_points, n_dims)
        Predicted contours.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    landmarks : ndarray of int, shape (n_landmarks,)
        Point indices of the landmarks.

    Returns
    -------
    float
        The sum, in squared contour units.
    """
    return float(np.nansum(compute_squared_errors(predicted, points, landmarks)))


def compute_squared_errors(predicted: Array, points: Array, landmarks: np.ndarray) -> Array:
    """Compute the squared distance between predicted and measured points.

    Parameters
    ----------
    predicted : ndarray of shape (n_contours, n_points, n_dims)
        Predicted contours.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    landmarks : ndarray of int, shape (n_landmarks,)
        Point indices of the landmarks.

    Returns
    -------
    ndarray of shape (n_contours, n_points)
        Squared distances; NaN at landmarks and missing points.
    """
    squared_errors = np.sum((predicted - points) ** 2, axis=2)
    squared_errors[:, landmarks] = np.nan
    return squared_errors
