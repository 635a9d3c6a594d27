"""Projection of points onto polylines, with signed distances."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import Array

# Point-segment pairs per block, chosen so that the intermediate arrays fit in the CPU cache.
_BLOCK_PAIR_COUNT = 40_000


class PolylineProjection(NamedTuple):
    """The projections of points onto a polyline.

    Attributes
    ----------
    distance : ndarray of shape (n_rows, n_points)
        Signed distance to the polyline, positive to the left of its direction.
    arc_length : ndarray of shape (n_rows, n_points)
        Arc length from the first vertex to the projection.
    endpoint_side : ndarray of int8, shape (n_rows, n_points)
        -1 for a point beyond the first vertex, 1 for one beyond the last, and otherwise 0.
    """

    distance: Array
    arc_length: Array
    endpoint_side: np.ndarray


def project_onto_polyline(points: Array, line: Array) -> PolylineProjection:
    """Project each point onto the nearest position on a polyline.

    Parameters
    ----------
    points : ndarray of shape (n_rows, n_points, 2)
        Points to project.
    line : ndarray of shape (n_vertices, 2) or (n_rows, n_vertices, 2)
        One polyline for all rows, or one per row.

    Returns
    -------
    PolylineProjection
        Signed distances and arc lengths, in the unit of `points`.
    """
    complex_points = points[..., 0] + 1j * points[..., 1]
    vertices = np.atleast_2d(line[..., 0] + 1j * line[..., 1])
    result = PolylineProjection(
        np.empty(complex_points.shape),
        np.empty(complex_points.shape),
        np.empty(complex_points.shape, "i1"),
    )
    block_row_count = 1 + _BLOCK_PAIR_COUNT // (complex_points.shape[1] * vertices.shape[1])
    for start in range(0, len(complex_points), block_row_count):
        rows = slice(start, start + block_row_count)
        block = _project_block(complex_points[rows], vertices if line.ndim == 2 else vertices[rows])
        for output, block_output in zip(result, block, strict=True):
            output[rows] = block_output
    return result


def _project_block(complex_points: np.ndarray, vertices: np.ndarray) -> PolylineProjection:
    """Project complex-valued points; one product rotates them into each segment's frame."""
    segments = np.diff(vertices, axis=1)
    lengths = np.abs(segments)
    directions = np.divide(segments, lengths, out=np.ones_like(segments), where=lengths > 0)
    local_points = (complex_points[:, :, None] - vertices[:, None, :-1]) * directions.conj()[
        :, None
    ]
    clipped_positions = np.minimum(np.maximum(local_points.real, 0), lengths[:, None])
    squared_distances = (local_points.real - clipped_positions) ** 2 + local_points.imag**2
    squared_distances += np.where(lengths > 0, 0, np.inf)[:, None]
    # Beyond a vertex, both segments are equidistant. The one with the larger perpendicular offset
    # gives the correct sign, even at an acute vertex.
    nearest_segment = (squared_distances - 1e-9 * np.abs(local_points.imag)).argmin(axis=2)

    def select_nearest(values: np.ndarray) -> np.ndarray:
        """Select each point's value at its nearest segment."""
        return np.take_along_axis(values, nearest_segment[..., None], axis=2)[..., 0]

    cumulative_lengths = np.cumsum(lengths, axis=1)
    start_length = select_nearest((cumulative_lengths - lengths)[:, None])
    nearest_points = select_nearest(local_points)
    unclipped_arc_length = start_length + nearest_points.real
    arc_length = start_length + select_nearest(clipped_positions)
    endpoint = (
        (arc_length >= cumulative_lengths[:, -1:] - 1e-9)
        & (unclipped_arc_length > arc_length + 1e-9)
    ).astype("i1")
    endpoint -= (arc_length <= 0) & (unclipped_arc_length < -1e-9)
    return PolylineProjection(
        np.copysign(np.sqrt(select_nearest(squared_distances)), nearest_points.imag),
        arc_length,
        endpoint,
    )
