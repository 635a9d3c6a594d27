"""Constrictions between the tongue and the fixed wall of the vocal tract."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from ..geometry.polylines import project_onto_polyline

# Next to an untraced section of the wall, only a distance below this is certain to be the minimum.
_MAX_UNAMBIGUOUS_DISTANCE_MM = 8.0
# Tolerance for trace error. A point further beyond the wall is mistracked.
MAX_PENETRATION_MM = 4.0
# Locations are measured on the wall after Gaussian smoothing, sampled at this spacing.
_SMOOTHING_STD_MM, _SAMPLE_SPACING_MM = 3.0, 0.5
_MAX_SAMPLE_COUNT = 2000


def tract_wall(palate: ArrayLike, pharynx: ArrayLike | None = None) -> Array:
    """Join the palate and pharynx traces into one polyline.

    Parameters
    ----------
    palate : array-like of shape (n_palate_points, 2)
        Palate trace in either direction, with x to the front and y up.
    pharynx : array-like of shape (n_pharynx_points, 2), optional
        Pharynx wall trace in either direction, in the same axes.

    Returns
    -------
    ndarray of shape (n_points, 2)
        The palate from front to back, followed by the pharynx wall from top to bottom.

    Examples
    --------
    >>> tract_wall([[-50, 20], [0, 10]], [[-75, -15], [-72, 15]]).tolist()
    [[0.0, 10.0], [-50.0, 20.0], [-72.0, 15.0], [-75.0, -15.0]]
    """
    parts = []
    for axis, (name, trace) in enumerate((("palate", palate), ("pharynx", pharynx))):
        if trace is None and name == "pharynx":
            continue
        points = np.asarray(trace, dtype=np.float64)
        if points.ndim != 2 or points.shape[1] != 2:
            raise InputError(
                f"`{name}` must have shape (n_points, 2), got {points.shape}",
                parameter=name,
                value=points.shape,
            )
        points = points[np.isfinite(points).all(axis=1)]
        if len(np.unique(points, axis=0)) < 2:
            raise InputError(
                f"`{name}` must have at least 2 distinct points; check the trace",
                parameter=name,
                value=trace,
            )
        extent = np.linalg.norm(np.ptp(points, axis=0))
        if np.linalg.norm(np.diff(points, axis=0), axis=1).sum() > 2.5 * extent:
            raise InputError(
                f"`{name}` reverses direction; pass a single trace with its points in order",
                parameter=name,
                value=trace,
            )
        parts.append(points if points[0, axis] >= points[-1, axis] else points[::-1])
    return np.concatenate(parts)


def wall_distances(points: ArrayLike, palate: ArrayLike, pharynx: ArrayLike | None = None) -> Array:
    """Compute the signed distance from points to the vocal tract wall.

    Parameters
    ----------
    points : array-like of shape (..., 2)
        Positions, with x to the front and y up.
    palate, pharynx : array-like of shape (n_points, 2)
        Traces, as in `tract_wall`. `pharynx` is optional.

    Returns
    -------
    ndarray of shape (...)
        Distances in the unit of `points`: negative beyond the wall, and NaN where the nearest wall
        point is an endpoint.

    Examples
    --------
    >>> wall_distances([[-20, 7], [-20, 11], [9, 0]], palate=[[0, 10], [-50, 10]])
    array([ 3., -1., nan])
    """
    array = np.asarray(points, dtype=np.float64)
    if array.shape[-1:] != (2,):
        raise InputError(
            f"`points` must have shape (..., 2), got {array.shape}",
            parameter="points",
            value=array.shape,
        )
    projection = project_onto_polyline(array.reshape(-1, 1, 2), tract_wall(palate, pharynx))
    return np.where(projection.endpoint_side == 0, projection.distance, np.nan).reshape(
        array.shape[:-1]
    )


def constrictions(
    tongue: ArrayLike, palate: ArrayLike, pharynx: ArrayLike | None = None, *, tip_points: int = 1
) -> pd.DataFrame:
    """Measure the degree and location of the tongue tip and tongue body constrictions.

    Parameters
    ----------
    tongue : array-like of shape (n_samples, n_points, 2)
        Sensors or contour points in mm, tip first, with x to the front and y up.
    palate, pharynx : array-like of shape (n_trace_points, 2)
        Traces, as in `tract_wall`. Without `pharynx`, a tongue that extends behind the palate may
        have its constriction there, so only degrees under 8 mm are reported for it.
    tip_points : int, default 1
        Number of leading points that form the tip. The others form the body.

    Returns
    -------
    DataFrame
        `TTCD` and `TBCD`, the minimum signed distance of the tip and body from the wall, and `TTCL`
        and `TBCL`, the arc length along the wall from the front of the palate, all in mm. NaN where
        a point is missing or the nearest wall point is an endpoint. Locations refer to the wall
        smoothed over 3 mm, because a corner of a trace is the nearest point for a whole sector.

    Examples
    --------
    >>> constrictions([[[-10, 4], [-30, 7], [-45, 2]]], palate=[[0, 10], [-50, 10]])
       TTCD  TTCL  TBCD  TBCL
    0   6.0  10.0   3.0  30.0
    """
    points = np.asarray(tongue, dtype=np.float64)
    if points.ndim != 3 or points.shape[2] != 2 or not points.shape[1]:
        raise InputError(
            f"`tongue` must have shape (n_samples, n_points, 2), got {points.shape}",
            parameter="tongue",
            value=points.shape,
        )
    if not 0 <= tip_points <= points.shape[1]:
        raise InputError(
            f"`tip_points` must be between 0 and {points.shape[1]}, got {tip_points}",
            parameter="tip_points",
            value=tip_points,
        )
    wall = tract_wall(palate, pharynx)
    projection = project_onto_polyline(points, wall)
    _validate_orientation(points, projection.distance[projection.endpoint_side == 0])
    # Beyond an endpoint of the wall, the sign of the distance is undefined.
    distances = np.where(
        projection.endpoint_side == 0, projection.distance, np.abs(projection.distance)
    )
    rows, columns = np.arange(len(points)), {}
    for name, region in (("TT", slice(tip_points)), ("TB", slice(tip_points, None))):
        region_distances = distances[:, region]
        endpoint_codes = projection.endpoint_side[:, region]
        if not region_distances.size and len(points):
            continue
        nearest_indices = region_distances.argmin(axis=1) if region_distances.size else rows
        degree = region_distances[rows, nearest_indices]
        location = _locate_on_smooth_wall(points[:, region][rows, nearest_indices], wall)
        is_defined = np.isfinite(degree + location) & (endpoint_codes[rows, nearest_indices] == 0)
        if pharynx is None:
            is_defined &= (degree < _MAX_UNAMBIGUOUS_DISTANCE_MM) | ~(endpoint_codes == 1).any(
                axis=1
            )
        columns[f"{name}CD"] = np.where(is_defined, degree, np.nan)
        columns[f"{name}CL"] = np.where(is_defined, location, np.nan)
    return pd.DataFrame(columns)


def _locate_on_smooth_wall(points: Array, wall: Array) -> Array:
    """Return the arc length along `wall` of the smoothed wall's nearest point; NaN at its ends."""
    from scipy.ndimage import gaussian_filter1d

    arc_lengths = np.r_[0, np.cumsum(np.linalg.norm(np.diff(wall, axis=0), axis=1))]
    interval_count = int(np.clip(arc_lengths[-1] / _SAMPLE_SPACING_MM, 8, _MAX_SAMPLE_COUNT))
    grid, spacing = np.linspace(0, arc_lengths[-1], interval_count + 1, retstep=True)
    samples = np.column_stack([np.interp(grid, arc_lengths, values) for values in wall.T])
    std = min(_SMOOTHING_STD_MM / spacing, interval_count / 8)
    padding = int(4 * std) + 2
    # Odd reflection keeps the endpoints in position. One extra sample remains beyond each.
    samples = np.pad(samples - wall[0], [(padding, padding), (0, 0)], "reflect", reflect_type="odd")
    samples = gaussian_filter1d(samples, std, axis=0)[padding - 1 : 1 - padding]
    squared_norms, locations = np.vecdot(samples, samples), np.empty(len(points))
    for start in range(0, len(points), 500):
        # Squared distances, up to a constant for each point.
        costs = squared_norms - 2 * (points[start : start + 500] - wall[0]) @ samples.T
        nearest_indices = costs.argmin(axis=1)
        indices = nearest_indices.clip(1, len(samples) - 2)
        before, center, after = (costs[np.arange(len(costs)), indices + k] for k in (-1, 0, 1))
        offsets = (before - after) / np.maximum(2 * (before - 2 * center + after), 1e-12)
        locations[start : start + 500] = np.where(
            indices == nearest_indices, (indices - 1 + offsets) * spacing, np.nan
        )
    locations = locations.round(9)
    return np.where((locations >= 0) & (locations <= arc_lengths[-1] + 1e-9), locations, np.nan)


def _validate_orientation(points: Array, distances: Array) -> None:
    """Reject a reversed or inverted tongue, which would give plausible but wrong values."""
    tip_offsets = points[:, 0, 0] - points[:, -1, 0]
    if np.count_nonzero(tip_offsets < 0) > np.count_nonzero(tip_offsets >= 0):
        raise InputError(
            "the first point of `tongue` is behind the last; order the points tip first, with x "
            "to the front",
            parameter="tongue",
        )
    if np.count_nonzero(distances < -MAX_PENETRATION_MM) > np.count_nonzero(
        distances >= -MAX_PENETRATION_MM
    ):
        raise InputError(
            "most tongue points are beyond `palate`; use the same axes for both, with y up",
            parameter="palate",
        )


def lip_tasks(upper: ArrayLike, lower: ArrayLike) -> pd.DataFrame:
    """Compute lip aperture and lip protrusion.

    Parameters
    ----------
    upper, lower : array-like of shape (n_samples, 2)
        Positions of the lip sensors, with x to the front.

    Returns
    -------
    DataFrame
        `LA`, the distance between the sensors, and `PRO`, their mean x, in the input unit. The
        sensors are outside the lips, so `LA` is positive at a closure.

    Examples
    --------
    >>> lip_tasks([[15, 12]], [[12, 8]])
        LA   PRO
    0  5.0  13.5
    """
    upper_points = np.asarray(upper, dtype=np.float64)
    lower_points = np.asarray(lower, dtype=np.float64)
    if (
        upper_points.ndim != 2
        or upper_points.shape[1] != 2
        or upper_points.shape != lower_points.shape
    ):
        raise InputError(
            f"`upper` and `lower` must both have shape (n_samples, 2), got {upper_points.shape} "
            f"and {lower_points.shape}",
            parameter="upper",
            value=upper_points.shape,
        )
    return pd.DataFrame(
        {
            "LA": np.hypot(*(upper_points - lower_points).T),
            "PRO": (upper_points + lower_points)[:, 0] / 2,
        }
    )
