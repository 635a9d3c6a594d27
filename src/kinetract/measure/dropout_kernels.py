"""Compiled loops of `fill_dropouts`. A band holds element (i + k, i) of a matrix at [i, k]."""

import numpy as np

from ..data.arrays import Array
from ..data.kernels import compile_kernel


@compile_kernel
def build_banded_system(
    values: Array, unknowns: np.ndarray, history_counts: np.ndarray, precisions: Array
) -> tuple[Array, Array]:
    """Accumulate the normal equations of the missing values.

    Parameters
    ----------
    values : ndarray of shape (n_frames * n_columns,)
        Centered values, with 0 at `unknowns`.
    unknowns : ndarray of int, shape (n_unknowns,)
        Increasing indices into `values`.
    history_counts : ndarray of int, shape (n_frames,)
        Number of preceding frames in the same run.
    precisions : ndarray of shape (order + 1, size, size)
        Quadratic form of the innovation of each order.

    Returns
    -------
    band : ndarray of shape (n_unknowns, bandwidth)
        The precision matrix of the unknowns.
    right_side : ndarray of shape (n_unknowns,)
        Its product with their conditional mean.
    """
    order, size, count = len(precisions) - 1, precisions.shape[1], len(unknowns)
    column_count = size // (order + 1)
    bandwidth, stop = 1, 0
    for index in range(count):
        while stop < count and unknowns[stop] < unknowns[index] + size:
            stop += 1
        bandwidth = max(bandwidth, stop - index)
    band, right_side = np.zeros((count, bandwidth)), np.zeros(count)
    for index in range(count):
        frame = unknowns[index] // column_count
        for last_frame in range(frame, min(frame + order + 1, len(history_counts))):
            lag_count = min(history_counts[last_frame], order)
            if last_frame - lag_count > frame:
                break
            start, stop = (last_frame - lag_count) * column_count, (last_frame + 1) * column_count
            row = precisions[lag_count, unknowns[index] - start]
            for offset in range(stop - start):
                right_side[index] -= row[offset] * values[start + offset]
            other_index = index
            while other_index < count and unknowns[other_index] < stop:
                band[index, other_index - index] += row[unknowns[other_index] - start]
                other_index += 1
    return band, right_side


@compile_kernel
def compute_inverse_diagonal(factor: Array) -> Array:
    """Compute the diagonal of a banded matrix's inverse, by Takahashi's recurrence.

    Parameters
    ----------
    factor : ndarray of shape (n, bandwidth)
        The band of the lower Cholesky factor.

    Returns
    -------
    ndarray of shape (n,)
        The diagonal.
    """
    count, bandwidth = factor.shape
    inverse = np.zeros((count, bandwidth))
    for index in range(count - 1, -1, -1):
        width = min(bandwidth, count - index)
        for offset in range(width - 1, -1, -1):
            total = 1 / factor[index, 0] if offset == 0 else 0.0
            for term in range(1, width):
                total -= (
                    factor[index, term] * inverse[index + min(term, offset), abs(term - offset)]
                )
            inverse[index, offset] = total / factor[index, 0]
    return inverse[:, 0].copy()
