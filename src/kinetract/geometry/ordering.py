"""Ordering of the points of freehand traces along the tongue."""

from dataclasses import replace

import numpy as np

from ..data.arrays import Array
from ..data.contours import Contours

_MAX_MANUAL_POINT_COUNT = 300  # Longer traces are software-generated and already ordered.


def order_trace_points(contours: Contours) -> Contours:
    """Order the points of freehand traces and give all traces the same direction.

    A point that was added later to fill a gap is stored last, so the stored polyline reverses
    direction. Such a trace is reordered into a short path through its points.

    Parameters
    ----------
    contours : Contours
        Contours in their stored order.

    Returns
    -------
    Contours
        The ordered contours. Contours with corresponding points, and traces that are already
        ordered, are unchanged.

    Examples
    --------
    >>> import kinetract as kt
    >>> clicks = kt.Contours([[[0, 0], [2, 1], [3, 0], [1, 1]]], corresponding=False)
    >>> order_trace_points(clicks).points[0, :, 0].tolist()
    [0.0, 1.0, 2.0, 3.0]
    """
    if contours.corresponding:
        return contours
    return reorder_points(contours, find_point_order(contours))


def find_point_order(contours: Contours) -> np.ndarray:
    """Find the permutation of each contour's points that `order_trace_points` applies.

    Parameters
    ----------
    contours : Contours
        Contours in their stored order.

    Returns
    -------
    ndarray of int, shape (n_contours, n_points)
        The stored index of each ordered point. `argsort(axis=1)` gives the inverse permutation.
    """
    points = contours.points
    order = np.tile(np.arange(points.shape[1]), (len(points), 1))
    if contours.corresponding or not points.size:
        return order
    is_observed = np.isfinite(points).all(axis=2)
    points = np.where(is_observed[..., None], points, np.nan)
    steps = np.diff(points, axis=1)
    has_reversal = ((steps[:, 1:] * steps[:, :-1]).sum(axis=2) < 0).any(axis=1)
    for row in np.flatnonzero(has_reversal & (is_observed.sum(axis=1) <= _MAX_MANUAL_POINT_COUNT)):
        indices = np.flatnonzero(is_observed[row])
        order[row, indices] = indices[_find_stable_path(points[row, indices])]
    for row in np.flatnonzero(
        detect_reversed_traces(np.take_along_axis(points, order[..., None], axis=1))
    ):
        # Gaps inside the trace are reversed with its points; the padding stays where it is.
        first, last = np.flatnonzero(is_observed[row])[[0, -1]]
        order[row, first : last + 1] = order[row, first : last + 1][::-1]
    return order


def reorder_points(contours: Contours, order: np.ndarray) -> Contours:
    """Permute each contour's points, with their confidences and `filled` marks.

    Parameters
    ----------
    contours : Contours
        The contours to permute.
    order : ndarray of int, shape (n_contours, n_points)
        The current index of each point of the result.

    Returns
    -------
    Contours
        A permuted copy.
    """
    index = np.arange(len(order))[:, None], order
    return replace(
        contours,
        points=contours.points[index],
        confidence=None if contours.confidence is None else contours.confidence[index],
        filled=None if contours.filled is None else contours.filled[index],
    )


def count_unordered_traces(contours: Contours) -> int:
    """Count the contours that `order_trace_points` changes.

    Parameters
    ----------
    contours : Contours
        Contours in their stored order.

    Returns
    -------
    int
        The number of traces that double back or run against the majority.
    """
    if contours.corresponding:
        return 0
    return int((np.diff(find_point_order(contours), axis=1) < 0).any(axis=1).sum())


def detect_reversed_traces(points: Array) -> np.ndarray:
    """Flag the traces that run in the opposite direction to the majority.

    A trace's direction is the sign of its chord, from its first observed point to its last,
    along the principal axis of all chords. In a tie, forward is the direction in which that
    axis's largest coordinate increases, so that the row order has no effect.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dimensions)
        Traces, with NaN for missing points.

    Returns
    -------
    ndarray of bool, shape (n_contours,)
        True for reversed traces; False for those with fewer than two points.
    """
    is_observed, rows = np.isfinite(points).all(axis=2), np.arange(len(points))
    first, last = is_observed.argmax(axis=1), -1 - is_observed[:, ::-1].argmax(axis=1)
    chords = (
        np.nan_to_num(points[rows, last] - points[rows, first]) * is_observed.any(axis=1)[:, None]
    )
    axis = np.linalg.eigh(chords.T @ chords)[1][:, -1]
    signs = np.sign(chords @ axis)
    return np.asarray(signs * (signs.sum() or axis[abs(axis).argmax()]) < 0)


def _find_stable_path(points: Array) -> np.ndarray:
    """Shorten the path from both ends until it converges, so that ordering is idempotent."""
    indices = np.arange(len(points))
    while True:
        for step in (1, -1):
            path = _find_insertion_path(points[indices[::step]])
            if path != sorted(path):
                indices = indices[::step][path][::step]
                break
        else:
            return indices


def _find_insertion_path(points: Array) -> list[int]:
    """Order points by cheapest insertion; keep the stored order unless the path is 3% shorter."""
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    path = [0, 1]
    for point in range(2, len(points)):
        point_distances = distances[point, path]
        insertion_costs = (
            point_distances[:-1] + point_distances[1:] - distances[path[:-1], path[1:]]
        )
        path.insert(
            len(path)
            - int(np.r_[point_distances[0], insertion_costs, point_distances[-1]][::-1].argmin()),
            point,
        )
    stored_order = list(range(len(points)))
    is_shorter = distances[path[:-1], path[1:]].sum() < 0.97 * np.diag(distances, 1).sum()
    return path if is_shorter else stored_order
