"""Local linear fits with one Gaussian kernel, for many queries, from weighted moments.

Nearby queries share their samples. For a block of queries, one matrix product gives every weight
and a second gives every entry of the normal equations. Both use single precision, coordinates
relative to the block's center, and only samples of non-negligible weight. Fits for which single
precision is insufficient are flagged.
"""

import numpy as np

from ..data.arrays import Array

QUERY_BLOCK_SIZE = 256
_SAMPLE_BLOCK_SIZE = 2048
# Weights below exp(-_MAX_EXPONENT) are lost in single-precision rounding of the larger ones.
_MAX_EXPONENT = 17.0
_MIN_TOTAL_WEIGHT = 0.05
_MIN_PIVOT_RATIO = 8e-3


def sort_spatially(points: Array, block_size: int) -> np.ndarray:
    """Order points by k-d tree splits, so that each block of them is spatially compact.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_dimensions)
        Coordinates in which distance is Euclidean.
    block_size : int
        Number of consecutive points per block.

    Returns
    -------
    ndarray of int, shape (n_points,)
        A permutation of the rows.
    """
    order = np.arange(len(points))
    spans = [(0, len(points))]
    while spans:
        start, stop = spans.pop()
        block_count = -(-(stop - start) // block_size)
        if block_count > 1:
            rows = order[start:stop]
            split_axis = points[rows[:: len(rows) // 256 + 1]].var(axis=0).argmax()
            split_index = block_count // 2 * block_size
            order[start:stop] = rows[np.argpartition(points[rows, split_axis], split_index)]
            spans += [(start, start + split_index), (start + split_index, stop)]
    return order


def average_neighbors(values: Array, points: Array, group_size: int) -> Array:
    """Average rows over small groups of neighboring points.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_columns)
        The rows to average.
    points : ndarray of shape (n_samples, n_dimensions)
        Their positions.
    group_size : int
        Rows per group; the last group may be smaller.

    Returns
    -------
    ndarray of shape (n_groups, n_columns)
        The mean of each group.
    """
    if group_size == 1:
        return np.ascontiguousarray(values)
    starts = np.arange(0, len(values), group_size)
    sums = np.add.reduceat(values[sort_spatially(points, group_size)], starts)
    return np.ascontiguousarray(sums / np.diff(starts, append=len(values))[:, None])


def fit_local_linear(
    positions: Array, design: Array, values: Array, query_positions: Array, query_design: Array
) -> tuple[Array, np.ndarray]:
    """Fit linear models by least squares with weights ``exp(-|position - query_position|² / 2)``.

    Parameters
    ----------
    positions : ndarray of shape (n_dimensions, n_samples)
        Samples, in kernel coordinates.
    design : ndarray of shape (rank, n_samples)
        Regressors.
    values : ndarray of shape (n_outputs, n_samples)
        Outputs.
    query_positions : ndarray of shape (n_queries, n_dimensions)
        Queries, in kernel coordinates, ordered by `sort_spatially` with `QUERY_BLOCK_SIZE`.
    query_design : ndarray of shape (n_queries, rank)
        Regressors of the queries.

    Returns
    -------
    coefficients : ndarray of shape (n_queries, 1 + rank, n_outputs)
        The value and gradient of each fit at its query.
    is_accurate : ndarray of bool, shape (n_queries,)
        False where the fit must be repeated in double precision.
    """
    term_count = len(design) + 1
    left, right = np.triu_indices(term_count, m=term_count + len(values))
    moments = np.zeros((len(left), len(query_positions)))
    offsets = np.empty_like(query_design)
    for start in range(0, len(query_positions), QUERY_BLOCK_SIZE):
        block = slice(start, start + QUERY_BLOCK_SIZE)
        center = query_design[block].mean(axis=0)
        offsets[block] = query_design[block] - center
        mean_position = query_positions[block].mean(axis=0)
        query_factors = query_positions[block] - mean_position
        gaps = positions - np.clip(positions, *_compute_bounds(query_positions[block]))
        nearby_rows = np.flatnonzero(np.einsum("dn,dn->n", gaps, gaps) < 2 * _MAX_EXPONENT)
        query_factors = np.vstack(
            [query_factors.T, np.ones(len(query_factors)), -0.5 * (query_factors**2).sum(axis=1)]
        )
        for sample_start in range(0, len(nearby_rows), _SAMPLE_BLOCK_SIZE):
            rows = nearby_rows[sample_start : sample_start + _SAMPLE_BLOCK_SIZE]
            ones = np.ones(len(rows))
            sample_factors = positions.take(rows, axis=1) - mean_position[:, None]
            sample_factors = np.vstack(
                [
                    sample_factors,
                    -0.5 * np.einsum("dn,dn->n", sample_factors, sample_factors),
                    ones,
                ],
                dtype="f4",
            )
            weights = sample_factors.T @ query_factors.astype("f4")
            # The floor keeps out subnormal numbers, which are many times slower.
            np.exp(weights.clip(-40, 0, out=weights), out=weights)
            columns = [ones, design.take(rows, axis=1) - center[:, None], values.take(rows, axis=1)]
            moments[:, block] += (
                _compute_pairwise_products(np.vstack(columns, dtype="f4"), term_count) @ weights
            )
    equations = np.zeros((term_count, term_count + len(values), len(query_positions)))
    equations[left, right] = moments
    coefficients, is_accurate = _solve_by_elimination(equations)
    coefficients[:, 0] += np.einsum("qr,qro->qo", offsets, coefficients[:, 1:])
    return coefficients, is_accurate & (moments[0] > _MIN_TOTAL_WEIGHT)


def _compute_bounds(points: Array) -> tuple[Array, Array]:
    """Return the minimum and maximum of each coordinate, as columns."""
    return points.min(axis=0)[:, None], points.max(axis=0)[:, None]


def _compute_pairwise_products(columns: np.ndarray, term_count: int) -> np.ndarray:
    """Multiply each of the first `term_count` rows by itself and by every later row."""
    products = np.empty(
        (term_count * len(columns) - term_count * (term_count - 1) // 2, columns.shape[1]), "f4"
    )
    start = 0
    for row in range(term_count):
        stop = start + len(columns) - row
        np.multiply(columns[row], columns[row:], out=products[start:stop])
        start = stop
    return products


def _solve_by_elimination(equations: Array) -> tuple[Array, np.ndarray]:
    """Solve all queries' upper-triangle-stored systems at once; queries are the last axis."""
    term_count = len(equations)
    diagonal = np.arange(term_count)
    initial_diagonal = equations[diagonal, diagonal]
    with np.errstate(all="ignore"):
        for row in range(term_count - 1):
            factors = equations[row, row + 1 : term_count] / equations[row, row]
            equations[row + 1 :, row + 1 :] -= factors[:, None] * equations[row, row + 1 :]
        coefficients = equations[:, term_count:]
        for row in reversed(range(term_count)):
            coefficients[row] /= equations[row, row]
            coefficients[:row] -= equations[:row, row, None] * coefficients[row]
    is_accurate = (equations[diagonal, diagonal] > _MIN_PIVOT_RATIO * initial_diagonal).all(axis=0)
    return np.where(is_accurate, coefficients, 0.0).transpose(2, 0, 1), np.asarray(is_accurate)
