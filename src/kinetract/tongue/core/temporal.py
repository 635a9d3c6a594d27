"""A correction of predicted contours from the landmarks of neighboring frames.

The tongue's parts move with different delays, so the landmarks' recent and coming displacements
carry information about the points between them.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.contours import Contours
from ...maps.bases import iterate_row_blocks
from ...maps.cross_validation import assign_folds
from .predictor import Predictor

# Time offsets of the neighboring landmarks, in seconds.
_LAGS = (-0.1, -0.05, -0.02, 0.02, 0.05, 0.1)
# Frames that are farther apart, in seconds, are not consecutive.
_MAX_FRAME_STEP = 0.045
# Ridge penalties, as equivalent numbers of frames.
_PENALTIES = (3.0, 30.0, 300.0)
_MIN_FRAMES = 100
# The cross-validated squared error must fall to this fraction.
_MAX_ERROR_RATIO = 0.99


def fit_temporal_correction(
    model: Predictor, contours: Contours, rows: np.ndarray, groups: np.ndarray | None
) -> Predictor:
    """Learn the correction, if the contours are a time series and it lowers the held-out error.

    Parameters
    ----------
    model : Predictor
        Model in the frame and point order of `contours`.
    contours : Contours
        All frames, on the model's points. Those with only landmarks serve as neighbors.
    rows : ndarray of int, shape (n_rows,)
        The training contours.
    groups : ndarray of shape (n_rows,) or None
        Their recording labels. None holds out contiguous blocks of rows.

    Returns
    -------
    Predictor
        A copy with `temporal_coef` set, or `model` itself.
    """
    if len(rows) < _MIN_FRAMES:
        return model
    landmark_points = contours.points[:, model.landmarks]
    if (displacements := _compute_displacements(contours, landmark_points)) is None:
        return model
    errors = contours.points[rows] - model.predict_contours(landmark_points[rows])[0]
    if (coef := _fit_ridge(displacements[rows], errors, groups)) is None:
        return model
    return replace(model, temporal_coef=coef.reshape(len(_LAGS), -1, coef.shape[1]))


def add_temporal_correction(
    model: Predictor, contours: Contours, landmark_points: Array, predicted: Array
) -> None:
    """Correct predicted contours in place, if they are a time series and the model has learned to.

    Parameters
    ----------
    model : Predictor
        Model in the frame and point order of `landmark_points`.
    contours : Contours
        Supplies the labels of the frames.
    landmark_points : ndarray of shape (n_frames, n_landmarks, n_dims)
        Landmark coordinates; NaN marks a missing landmark.
    predicted : ndarray of shape (n_frames, n_points, n_dims)
        The contours, as predicted from each frame alone.
    """
    if model.temporal_coef is None or not len(predicted):
        return
    if (displacements := _compute_displacements(contours, landmark_points)) is not None:
        coef = model.temporal_coef.reshape(displacements.shape[1], -1)
        for rows in iterate_row_blocks(len(predicted), coef.shape[1]):
            predicted[rows] += (displacements[rows] @ coef).reshape(predicted[rows].shape)


def _compute_displacements(contours: Contours, landmark_points: Array) -> Array | None:
    """Compute the displacement of the landmarks from each frame to each of `_LAGS`.

    Neighbors are found by the labels `time`, `recording` and `file`, whatever the row order.

    Parameters
    ----------
    contours : Contours
        Supplies the labels of the frames.
    landmark_points : ndarray of shape (n_frames, n_landmarks, n_dims)
        Landmark coordinates; NaN marks a missing landmark.

    Returns
    -------
    ndarray of shape (n_frames, n_lags * n_landmarks * n_dims) or None
        Displacements, interpolated linearly in time. They end at a gap or at the end of the
        recording. None if no frames are consecutive.
    """
    labels = contours.labels
    if "time" not in labels or not pd.api.types.is_numeric_dtype(labels["time"]):
        return None
    times = labels["time"].to_numpy(dtype=np.float64, na_value=np.nan)
    keys = [
        pd.factorize(labels[name], use_na_sentinel=False)[0]
        for name in ("recording", "file")
        if name in labels
    ]
    values = landmark_points.reshape(len(times), landmark_points[:1].size)
    order = np.lexsort([times, *keys])
    order = order[(np.isfinite(times) & np.isfinite(values).all(axis=1))[order]]
    steps = np.diff(times[order])
    is_same_recording = np.all([np.diff(key[order]) == 0 for key in keys], axis=0)
    is_consecutive = is_same_recording & (steps <= _MAX_FRAME_STEP)
    # Many repeated times mean that the labels do not separate the recordings.
    if np.sum(is_consecutive & (steps > 0)) <= 10 * np.sum(is_consecutive & (steps == 0)):
        return None
    clock = np.r_[0.0, np.cumsum(np.where(is_consecutive, steps, 1.0))]
    runs = np.r_[0, np.cumsum(~is_consecutive)]
    start, end = clock[runs.searchsorted(runs)], clock[runs.searchsorted(runs, "right") - 1]
    displacements = np.zeros((len(times), len(_LAGS), values.shape[1]))
    for lag_index, lag in enumerate(_LAGS):
        neighbor_times = np.clip(clock + lag, start, end)
        for column, series in enumerate(values[order].T):
            displacements[order, lag_index, column] = (
                np.interp(neighbor_times, clock, series) - series
            )
    return displacements.reshape(len(times), -1)


def _fit_ridge(displacements: Array, errors: Array, groups: np.ndarray | None) -> Array | None:
    """Fit a ridge regression of the prediction errors on the landmarks' displacements.

    Parameters
    ----------
    displacements : ndarray of shape (n_frames, n_features)
        The result of `_compute_displacements`.
    errors : ndarray of shape (n_frames, n_points, n_dims)
        Measured minus predicted contours; NaN where a point is missing.
    groups : ndarray of shape (n_frames,) or None
        Recording label of each frame. None holds out contiguous blocks of rows.

    Returns
    -------
    ndarray of shape (n_features, n_points * n_dims) or None
        Coefficients, or None unless they lower the cross-validated error.
    """
    is_used = displacements.any(axis=1)
    if is_used.sum() < _MIN_FRAMES:
        return None
    X, Y = displacements[is_used], np.nan_to_num(errors[is_used]).reshape(is_used.sum(), -1)
    folds = assign_folds(len(X), None if groups is None else groups[is_used])
    gram, moments, ridge = X.T @ X, X.T @ Y, np.mean(X**2) * np.eye(X.shape[1])
    losses = np.zeros(len(_PENALTIES))
    for fold in np.unique(folds):
        X_test, Y_test = X[folds == fold], Y[folds == fold]
        train_gram, train_moments = gram - X_test.T @ X_test, moments - X_test.T @ Y_test
        for index, penalty in enumerate(_PENALTIES):
            coef = np.linalg.solve(train_gram + penalty * ridge, train_moments)
            losses[index] += np.sum((Y_test - X_test @ coef) ** 2)
    if losses.min() >= _MAX_ERROR_RATIO * np.sum(Y**2):
        return None
    return np.linalg.solve(gram + _PENALTIES[losses.argmin()] * ridge, moments)
