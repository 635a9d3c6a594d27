"""A vector autoregression of sensor coordinates, and its estimates of missing values.

The conditional mean of the missing values minimizes the sum of squared, whitened innovations. This
is the Kalman smoother's result, computed as one banded system in the missing values only.
"""

import numpy as np

from ..data.arrays import Array

# Assumed measurement noise, relative to the sensors' standard deviation. It keeps the regression
# well conditioned on low-pass filtered data.
_RELATIVE_NOISE = 2e-3
_UNKNOWNS_PER_BATCH, _WINDOWS_PER_BATCH = 20_000, 4000


def compute_scatter(values: Array, rows: np.ndarray, order: int) -> Array:
    """Sum the outer products of the flattened windows of frames t - `order` to t.

    Parameters
    ----------
    values : ndarray of shape (n_frames, n_columns)
        Standardized coordinates.
    rows : ndarray of int, shape (n_windows,)
        The last frame t of each window.
    order : int
        Number of lags.

    Returns
    -------
    ndarray of shape (size, size)
        Here size = (order + 1) * n_columns.
    """
    size = (order + 1) * values.shape[1]
    scatter = np.zeros((size, size))
    for batch in np.array_split(rows, 1 + len(rows) // _WINDOWS_PER_BATCH):
        windows = values[batch[:, None] + np.arange(-order, 1)].reshape(len(batch), size)
        scatter += windows.T @ windows
    return scatter


def fit_precisions(scatter: Array, window_count: int, column_count: int, shrinkage: float) -> Array:
    """Fit autoregressions of all orders up to that of `scatter`.

    Parameters
    ----------
    scatter : ndarray of shape (size, size)
        The result of `compute_scatter`.
    window_count, column_count : int
        Number of windows in `scatter`, and of coordinates in a frame.
    shrinkage : float
        The fraction by which covariances between different coordinates are reduced.

    Returns
    -------
    ndarray of shape (order + 1, size, size)
        Element k is the quadratic form of the whitened innovation of order k, over the flattened
        frames t - k to t. The lower orders apply to the first frames of a run.
    """
    size = len(scatter)
    columns = np.arange(size) % column_count
    covariance = scatter / window_count * (1 - shrinkage * (columns[:, None] != columns))
    covariance += (_RELATIVE_NOISE**2 + 0.1 * size / window_count**2) * np.eye(size)
    # Block row k of the inverse Cholesky factor whitens frame k given the frames before it.
    filters = np.linalg.inv(np.linalg.cholesky(covariance)).reshape(-1, column_count, size)
    # Akaike's final prediction error corrects the in-sample innovation variance.
    inflation = (window_count + size) / max(window_count - size, window_count / 4)
    return filters.swapaxes(1, 2) @ filters / inflation


def solve_missing(
    values: Array, history_counts: np.ndarray, precisions: Array
) -> tuple[Array, Array]:
    """Return the conditional mean and variance of each value, in batches of independent gaps.

    Parameters
    ----------
    values : ndarray of shape (n_frames, n_columns)
        Standardized coordinates; NaN where missing.
    history_counts : ndarray of int, shape (n_frames,)
        Number of preceding frames in the same run.
    precisions : ndarray of shape (order + 1, size, size)
        The result of `fit_precisions`.

    Returns
    -------
    estimates, variances : ndarray of shape (n_frames, n_columns)
        The variance is 0 where a value is observed.
    """
    from scipy.linalg import cho_solve_banded, cholesky_banded

    from .dropout_kernels import build_banded_system, compute_inverse_diagonal

    order, column_count = len(precisions) - 1, values.shape[1]
    unknowns = np.flatnonzero(np.isnan(values))
    estimates, variances = np.nan_to_num(values).ravel(), np.zeros(values.size)
    frames = unknowns // column_count
    starts = 1 + np.flatnonzero(np.diff(frames) > np.minimum(history_counts[frames[1:]], order))
    starts = starts[np.unique(starts // _UNKNOWNS_PER_BATCH, return_index=True)[1]]
    for batch in np.split(unknowns, starts):
        band, right_side = build_banded_system(estimates, batch, history_counts, precisions)
        factor = cholesky_banded(band.T, lower=True, overwrite_ab=True, check_finite=False)
        estimates[batch] = cho_solve_banded((factor, True), right_side, check_finite=False)
        variances[batch] = compute_inverse_diagonal(np.ascontiguousarray(factor.T))
    return estimates.reshape(values.shape), variances.reshape(values.shape)
