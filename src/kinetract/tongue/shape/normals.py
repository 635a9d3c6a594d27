"""The mean contour, its outward normals, and point correspondence along them."""

import numpy as np

from ...data.arrays import Array
from ...data.contours import Contours
from ..core.inputs import resample_to_common_points

# A mean contour is straight if the area between it and its chord is below this fraction of the
# squared chord length.
_MIN_AREA_FRACTION = 0.01
# A chord that is steeper than this (the sine of 60 degrees) has no clear upper side.
_MAX_CHORD_SINE = 0.87
_MIN_COVERAGE = 0.1
_BLOCK_ELEMENT_COUNT = 200_000


def compute_mean(values: Array) -> Array:
    """Average along the first axis, ignoring NaN.

    Parameters
    ----------
    values : ndarray of shape (n, ...)
        Values; NaN marks a missing one.

    Returns
    -------
    ndarray of shape (...)
        The mean; NaN, without a warning, where all values are missing.
    """
    counts = np.isfinite(values).sum(axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(counts, counts, np.nan))


def get_up_direction(contours: Contours) -> Array:
    """Return the upward unit vector in the stored axes, which is +y unless stated otherwise.

    Parameters
    ----------
    contours : Contours
        2D contours.

    Returns
    -------
    ndarray of shape (2,)
        The vector.
    """
    if contours.is_row_column:
        return np.array([-1.0, 0.0])
    return np.array([0.0, -1.0 if contours.y_up is False else 1.0])


def compute_outward_normals(points: Array, contours: Contours) -> Array:
    """Compute the unit normals of the mean contour that point out of the tongue.

    Outward is the upper side, even of a concave surface. If the contours do not state which way is
    up, or run nearly vertically, it is the convex side.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, 2)
        Contours with corresponding points; NaN marks a missing point.
    contours : Contours
        The source of `points`, which states the direction of the axes.

    Returns
    -------
    ndarray of shape (n_points, 2)
        The normals; NaN for points that no contour has.
    """
    coverage = np.isfinite(points[..., 0]).mean(axis=0)
    # The mean of a rarely observed point is off the curve, so it takes its neighbor's normal.
    (indices,) = np.nonzero(coverage >= _MIN_COVERAGE * coverage.max())
    curve = compute_mean(points)[indices] @ np.array([1, 1j])
    step, positions = max(1, len(curve) // 20), np.arange(len(curve))
    tangents = (
        curve[np.minimum(positions + step, len(curve) - 1)] - curve[np.maximum(positions - step, 0)]
    )
    offsets = curve - curve[0]
    area = (offsets[:-1].conj() * offsets[1:]).imag.sum() / 2
    # The real part is the chord's rise; the imaginary part is positive if up is to its left.
    chord = offsets[-1].conj() * (get_up_direction(contours) @ np.array([1, 1j]))
    is_up_known = contours.y_up is not None or contours.is_row_column
    has_upper_side = is_up_known and abs(chord.real) < _MAX_CHORD_SINE * abs(chord)
    is_straight = abs(area) <= _MIN_AREA_FRACTION * abs(chord) ** 2
    is_left = chord.imag >= 0 if has_upper_side or is_straight else area < 0
    all_tangents = np.interp(np.arange(len(coverage)), indices, tangents)
    normals = np.exp(1j * np.angle(all_tangents)) * (1j if is_left else -1j)
    return np.where(coverage[:, None] > 0, np.column_stack([normals.real, normals.imag]), np.nan)


def match_points(contours: Contours) -> Array:
    """Give contours corresponding points.

    Traces are cut by the normals of their mean. Unlike resampling by arc length, this does not
    turn a difference in how much of the tongue was traced into a difference in position.

    Parameters
    ----------
    contours : Contours
        Ordered, nonempty contours. Flesh points and fans are returned unchanged.

    Returns
    -------
    ndarray of shape (n_contours, n_points, 2)
        The points; NaN where a trace does not reach a normal.
    """
    points = resample_to_common_points(contours).points
    for _ in range(0 if contours.corresponding else 2):
        mean = compute_mean(points)
        normals = compute_outward_normals(points, contours)
        points = mean + intersect_lines(contours.points, mean, normals)[..., None] * normals
    return points


def intersect_lines(polylines: Array, origins: Array, directions: Array) -> Array:
    """Find where straight lines cross polylines, nearest to the lines' origins.

    Parameters
    ----------
    polylines : ndarray of shape (n_contours, n_vertices, 2)
        Polylines; a segment with a NaN vertex is a gap.
    origins, directions : ndarray of shape (n_lines, 2) or (n_contours, n_lines, 2)
        A point and the unit vector of each line.

    Returns
    -------
    ndarray of shape (n_contours, n_lines)
        The signed distance along each line; NaN if it does not cross the polyline.
    """
    shape = (len(polylines), origins.shape[-2])
    vertices = polylines @ np.array([1, 1j])
    starts = np.broadcast_to(origins @ np.array([1, 1j]), shape)
    rotations = np.broadcast_to(directions @ np.array([1, -1j]), shape)
    distances = np.full(shape, np.nan)
    block_size = 1 + _BLOCK_ELEMENT_COUNT // (shape[1] * vertices.shape[1])
    for start in range(0, len(polylines), block_size):
        rows = slice(start, start + block_size)
        local = (vertices[rows, None] - starts[rows, :, None]) * rotations[rows, :, None]
        before, after = local[..., :-1], local[..., 1:]
        with np.errstate(divide="ignore", invalid="ignore"):
            fractions = before.imag / (before.imag - after.imag)
            crossings = before.real + fractions * (after.real - before.real)
        crossings[~(np.abs(fractions - 0.5) <= 0.5 + 1e-9)] = np.inf
        nearest = np.abs(crossings).argmin(axis=2, keepdims=True)
        distances[rows] = np.take_along_axis(crossings, nearest, axis=2)[..., 0]
    return np.where(np.isfinite(distances), distances, np.nan)
