"""Detection of rows whose inputs or outputs are inconsistent with the rest of the table."""

from dataclasses import replace

import numpy as np

from ..data.arrays import Array
from .bases import compute_squared_distances, iterate_row_blocks
from .training import FOLD_COUNT, ValidatedData, sample_indices

_MAD_TO_STD = 1.4826
_MIN_Z_SCORE, _MIN_EXTREME_Z_SCORE = 4.0, 8.0
# Real noise has heavy tails, which inform the mean. Unless the rows beyond `_MIN_Z_SCORE` raise
# the mean squared error by this factor, only the extreme ones are outliers.
_MIN_CONTAMINATION_RATIO = 1.5
# A smaller error, in standard deviations of the output, is a limit of the model and not a fault.
_MIN_ERROR = 0.1
_NEIGHBOR_COUNT, _MIN_NEIGHBOR_RATIO, _MAX_REFERENCE_ROWS = 7, 4.0, 4000
_MAX_OUTLIER_FRACTION = 0.25
# A gap in an input, over the range of the values before it; about 25 standard deviations.
_MIN_GAP_RATIO = 5.0


def drop_extreme_inputs(data: ValidatedData, reference: Array) -> tuple[ValidatedData, np.ndarray]:
    """Drop the rows with an input far beyond its usual range, such as a missing-value code.

    Such a row has no neighbors that could reveal its error, and would set the input's scale.

    Parameters
    ----------
    data : ValidatedData
        The complete rows of a table.
    reference : ndarray of shape (n_rows, n_inputs)
        The inputs that define the usual range.

    Returns
    -------
    data : ValidatedData
        The remaining rows.
    outlier_cells : ndarray of int, shape (n_dropped * n_outputs, 2)
        Table row and output index of each dropped value.
    """
    if len(reference) <= 2 * (data.X.shape[1] + FOLD_COUNT):
        return data, np.empty((0, 2), int)
    low, high = -_find_upper_limits(-reference), _find_upper_limits(reference)
    is_kept = ((low <= data.X) & (high >= data.X)).all(axis=1)
    rows, outputs = np.broadcast_to(~is_kept[:, None], data.Y.shape).nonzero()
    remaining = replace(
        data,
        X=data.X[is_kept],
        Y=data.Y[is_kept],
        groups=None if data.groups is None else data.groups[is_kept],
        row_indices=data.row_indices[is_kept],
        n_dropped=data.n_dropped + int((~is_kept).sum()),
    )
    return remaining, np.column_stack([data.row_indices[rows], outputs])


def _find_upper_limits(X: Array) -> Array:
    """Return the last value of each column before a wide gap in its top tenth, or infinity."""
    values, tail_count = np.sort(X, axis=0), len(X) // 10
    tail = values[-tail_count - 1 :]
    ranges = tail[:-1] - values[tail_count]
    # A gap after constant values, up to rounding, indicates a rare condition.
    is_gap = (np.diff(tail, axis=0) > _MIN_GAP_RATIO * ranges) & (ranges > 1e-9 * abs(tail[:-1]))
    return np.asarray(np.where(is_gap, tail[:-1], np.inf).min(axis=0))


def estimate_robust_std(errors: Array) -> float:
    """Estimate the standard deviation of errors of zero mean from their median magnitude.

    Parameters
    ----------
    errors : ndarray
        Errors, of which up to half may be outliers.

    Returns
    -------
    float
        The estimate, which is never 0.
    """
    return max(_MAD_TO_STD * float(np.median(np.abs(errors))), 1e-150)


def flag_large_errors(errors: Array, noise_std: Array, output_std: Array) -> np.ndarray:
    """Flag the errors that are large enough for `detect_outliers` to consider.

    Parameters
    ----------
    errors : ndarray of shape (n_samples, n_outputs)
        Prediction errors, in output units.
    noise_std, output_std : ndarray of shape (n_outputs,)
        Standard deviation of the noise, and of each output.

    Returns
    -------
    ndarray of bool, shape (n_samples, n_outputs)
        True for the possible outliers.
    """
    return np.abs(errors) > np.maximum(_MIN_Z_SCORE * noise_std, _MIN_ERROR * output_std)


def detect_outliers(points: Array, errors: Array, std: Array, folds: np.ndarray) -> np.ndarray:
    """Flag the errors that are large for their predicted size, and for their neighborhood.

    Where the map fits poorly, the neighbors' errors are large too, and no row is flagged.

    Parameters
    ----------
    points : ndarray of shape (n_samples, n_dimensions)
        Inputs, in coordinates in which distance is Euclidean.
    errors : ndarray of shape (n_samples,)
        Held-out errors, in standard deviations of the output.
    std : ndarray of shape (n_samples,)
        Predicted standard deviation of each error, up to a common factor.
    folds : ndarray of int, shape (n_samples,)
        Cross-validation fold of each row. Neighbors come from the other folds, so that a run of
        faulty frames does not mask itself.

    Returns
    -------
    ndarray of bool, shape (n_samples,)
        True for outliers, which are at most a quarter of the rows.
    """
    magnitudes = np.abs(errors)
    z_scores = magnitudes / std / estimate_robust_std(errors / std)
    # The scale of few errors is uncertain.
    min_z_score = max(
        _MIN_Z_SCORE * (1 + 10 / len(errors)), np.quantile(z_scores, 1 - _MAX_OUTLIER_FRACTION)
    )
    is_outlier: np.ndarray = (z_scores > min_z_score) & (magnitudes > _MIN_ERROR)
    candidates = np.flatnonzero(is_outlier)
    references = sample_indices(len(points), _MAX_REFERENCE_ROWS)
    neighbor_count = min(_NEIGHBOR_COUNT, len(references) // 2)
    for block in iterate_row_blocks(len(candidates), len(references) // 8):
        rows = candidates[block]
        distances = compute_squared_distances(points[rows], points[references])
        distances[folds[rows, None] == folds[references]] = np.inf
        neighbors = references[np.argpartition(distances, neighbor_count)[:, :neighbor_count]]
        local_error = np.median(magnitudes[neighbors], axis=1)
        is_outlier[rows] = magnitudes[rows] > _MIN_NEIGHBOR_RATIO * local_error
    if np.mean(errors**2) < _MIN_CONTAMINATION_RATIO * np.mean(errors[~is_outlier] ** 2):
        is_outlier &= z_scores > _MIN_EXTREME_Z_SCORE
    return is_outlier
