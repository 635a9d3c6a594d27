"""Estimation and validation of the sensors' positions along the tongue."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...data.arrays import Array
from ...data.errors import InputError
from ...data.names import normalize_name
from ...geometry.resampling import compute_arc_length, compute_spline_weights
from .prior import FleshPrior, rotate_90_degrees

MAX_SENSORS = 12
# Mean and standard deviation of the anterior sensor's distance from the tip, in mm.
_DEFAULT_PLACEMENT, MEASURED_DISTANCE_STD_MM = (10.0, 4.0), 1.5
_DEFAULT_PLACEMENT_BY_NAME = {"t2": (25.0, 5.0), "t3": (40.0, 6.0)}
_DEFAULT_PLACEMENT_BY_NAME |= dict.fromkeys(
    ("tb", "tm", "td", "tonguebody", "tonguemid"), (27.0, 8.0)
)
_OUTLIER_DISTANCE_RATIO = 5.0
_SPACING_RANGE_MM = (3.0, 60.0)
_MAX_BEND_DEGREES, _MAX_CONCAVITY_DEGREES = 100.0, 35.0
# Recorded spacing divided by measured spacing. Distances are measured on a protruded tongue, which
# is longer than the tongue during speech.
_SPACING_RATIO_RANGE = (0.5, 1.6)


@dataclass(frozen=True, eq=False)
class SensorLayout:
    """The sensors that contain data, ordered from the tip.

    Attributes
    ----------
    sensor_indices : ndarray of int, shape (n_sensors,)
        Indices of the sensors in the recording.
    mean : ndarray of shape (n_sensors, 2)
        Mean positions, in mm.
    model_distances : ndarray of shape (n_sensors,)
        Distances from the tip during speech, in mm, derived from the recorded spacing.
    from_tip : ndarray of shape (n_sensors,)
        The measured distances in mm, or `model_distances` if there are none.
    distance_std : float
        Standard deviation of an error common to all distances, in mm.
    anterior_sign : float
        Sign of x toward the lips.
    """

    sensor_indices: np.ndarray
    mean: Array
    model_distances: Array
    from_tip: Array
    distance_std: float
    anterior_sign: float


def estimate_layout(
    points: Array,
    names: Sequence[str],
    distances: ArrayLike | None,
    prior: FleshPrior,
    *,
    x_is_anterior: bool,
    source: str,
) -> SensorLayout:
    """Order the sensors from the tip, and locate them on the model's arc.

    Parameters
    ----------
    points : ndarray of shape (n_frames, n_sensors, 2)
        Positions in mm. Missing positions are NaN.
    names : sequence of str
        Sensor names.
    distances : array-like of shape (n_sensors,) or None
        Measured distances from the tip, in mm.
    prior : FleshPrior
        The tongue prior.
    x_is_anterior : bool
        True if x is known to increase toward the lips.
    source : str
        Name of the recording, for error messages.

    Returns
    -------
    SensorLayout
        The layout of the sensors that contain data.
    """
    measured_distances = _validate_distances(distances, len(names), prior.length)
    sensor_indices = np.flatnonzero(np.isfinite(points).all(axis=2).any(axis=0))
    if len(sensor_indices) < 2:
        raise InputError(
            f"{source}: at least 2 of the sensors {', '.join(names)} must contain data, got "
            f"{len(sensor_indices)}; check `sensors`",
            parameter="sensors",
            value=len(sensor_indices),
        )
    centers = np.array(
        [_compute_robust_mean(points[:, sensor_index]) for sensor_index in sensor_indices]
    )
    default_order = (
        _order_by_nearest_neighbor(centers, centers[:, 0].argmax())
        if x_is_anterior
        else np.arange(len(sensor_indices))
    )
    expected_order = (
        default_order
        if measured_distances is None
        else np.argsort(measured_distances[sensor_indices])
    )
    order = (
        default_order if x_is_anterior else _order_by_nearest_neighbor(centers, expected_order[0])
    )
    if (order != expected_order).any():
        raise InputError(
            f"{source}: along the tongue the sensors lie in the order "
            f"{', '.join(names[index] for index in sensor_indices[order])}; check `sensors`, and "
            "list `distances` in the same order as the sensors",
            parameter="sensors",
            value=[names[index] for index in sensor_indices[order]],
        )
    sensor_indices, centers = sensor_indices[order], centers[order]
    names = [names[index] for index in sensor_indices.tolist()]
    anterior_sign = 1.0 if centers[0, 0] >= centers[-1, 0] else -1.0
    if anterior_sign < 0 and measured_distances is None:
        raise InputError(
            f"{source}: {names[0]} is posterior to {names[-1]}; pass the sensors tip first with x "
            "toward the lips, or set `distances`",
            parameter="sensors",
            value=names,
        )
    mean, spacing = _estimate_mean_positions(points[:, sensor_indices], centers)
    _check_sensor_geometry(mean * [anterior_sign, 1], names, source)
    if measured_distances is None:
        first_distance, distance_std = _DEFAULT_PLACEMENT_BY_NAME.get(
            normalize_name(names[0]), _DEFAULT_PLACEMENT
        )
    else:
        measured_distances = measured_distances[sensor_indices]
        ratio = spacing.sum() / np.ptp(measured_distances)
        if not _SPACING_RATIO_RANGE[0] < ratio < _SPACING_RATIO_RANGE[1]:
            raise InputError(
                f"{source}: {names[0]} to {names[-1]} spans {spacing.sum():.0f} mm, but "
                f"`distances` spans {np.ptp(measured_distances):g} mm; pass each sensor's "
                "distance from the tip in mm",
                parameter="distances",
                value=distances,
            )
        first_distance, distance_std = measured_distances[0] * ratio, MEASURED_DISTANCE_STD_MM
    model_distances = _convert_chords_to_distances(prior, first_distance, spacing)
    if model_distances[-1] > 1.15 * prior.length:
        raise InputError(
            f"{source}: {names[-1]} is an estimated {model_distances[-1]:.0f} mm from the tip, "
            f"beyond the model's length of {prior.length:.0f} mm; check `sensors` and `tip_offset`",
            parameter="sensors",
            value=names,
        )
    return SensorLayout(
        sensor_indices,
        mean,
        model_distances,
        model_distances if measured_distances is None else measured_distances,
        distance_std,
        anterior_sign,
    )


def build_contour_grid(
    layout: SensorLayout, length: float, n_points: int
) -> tuple[Array, Array, np.ndarray]:
    """Build a nearly uniform grid from tip to root that includes every sensor.

    Parameters
    ----------
    layout : SensorLayout
        The sensor layout.
    length : float
        Length of the model's contour, in mm.
    n_points : int
        Number of grid points.

    Returns
    -------
    model_distances : ndarray of shape (n_points,)
        Distances from the tip on the model, in mm.
    from_tip : ndarray of shape (n_points,)
        The same distances on the scale of `layout.from_tip`.
    sensor_points : ndarray of int, shape (n_sensors,)
        Grid index of each sensor.
    """
    posterior_length = max(length - layout.model_distances[-1], 0.0)
    knots, measured_knots = (
        np.unique(np.r_[0.0, distances, distances[-1] + posterior_length])
        for distances in (layout.model_distances, layout.from_tip)
    )
    if not len(knots) <= n_points <= 500:
        raise InputError(
            f"`n_points` must be between {len(knots)} and 500, got {n_points}",
            parameter="n_points",
            value=n_points,
        )
    segment_counts = np.ones(len(knots) - 1, dtype=int)
    for _ in range(n_points - len(knots)):
        segment_counts[np.argmax(np.diff(knots) / segment_counts)] += 1
    knot_indices = np.r_[0, np.cumsum(segment_counts)]
    model_distances, from_tip = (
        np.interp(np.arange(n_points), knot_indices, distances)
        for distances in (knots, measured_knots)
    )
    return model_distances, from_tip, knot_indices[np.searchsorted(knots, layout.model_distances)]


def _validate_distances(
    distances: ArrayLike | None, sensor_count: int, length: float
) -> Array | None:
    """Check the sensor count, and return `distances` as an array, or None if omitted."""
    if not 2 <= sensor_count <= MAX_SENSORS:
        raise InputError(
            f"`sensors` must contain 2 to {MAX_SENSORS} tongue sensors, got {sensor_count}",
            parameter="sensors",
            value=sensor_count,
        )
    if distances is None:
        return None
    values = np.asarray(distances, dtype=np.float64)
    if values.shape != (sensor_count,):
        raise InputError(
            f"`distances` has {values.size} values for {sensor_count} sensors; pass one per sensor",
            parameter="distances",
            value=distances,
        )
    if not ((values >= 0) & (values < 1.5 * length)).all() or len(set(values)) < sensor_count:
        raise InputError(
            f"`distances` must be distinct and between 0 and {1.5 * length:.0f} mm, got "
            f"{values.tolist()}",
            parameter="distances",
            value=distances,
        )
    return values


def _order_by_nearest_neighbor(positions: Array, start: int | np.integer) -> np.ndarray:
    """Return the order of a greedy nearest-neighbor path through `positions` from `start`."""
    order, unvisited = [int(start)], [index for index in range(len(positions)) if index != start]
    while unvisited:
        distances = np.linalg.norm(positions[unvisited] - positions[order[-1]], axis=1)
        order.append(unvisited.pop(distances.argmin()))
    return np.array(order)


def _compute_robust_mean(points: Array) -> Array:
    """Return the mean of (n_frames, 2) points, excluding missing points and outliers."""
    points = points[np.isfinite(points).all(axis=1)]
    distances = np.hypot(*(points - np.median(points, axis=0)).T)
    return points[distances <= _OUTLIER_DISTANCE_RATIO * np.median(distances)].mean(axis=0)


def _estimate_mean_positions(points: Array, centers: Array) -> tuple[Array, Array]:
    """Return the mean sensor positions and the median distances between adjacent sensors.

    Dropout depends on posture, which biases a sensor's mean much more than its offset from the
    adjacent sensor. The means are therefore accumulated from the offsets.
    """
    offsets, spacing = np.diff(centers, axis=0), np.diff(compute_arc_length(centers))
    for index, frame_offsets in enumerate(np.diff(points, axis=1).swapaxes(0, 1)):
        lengths = np.hypot(*frame_offsets.T)
        if np.isfinite(lengths).any():
            offsets[index], spacing[index] = (
                _compute_robust_mean(frame_offsets),
                np.nanmedian(lengths),
            )
    positions = np.r_[[[0.0, 0.0]], np.cumsum(offsets, axis=0)]
    anchor_index = np.isfinite(points[..., 0]).sum(axis=0).argmax()
    return positions - positions[anchor_index] + centers[anchor_index], spacing


def _check_sensor_geometry(mean: Array, names: Sequence[str], source: str) -> None:
    """Reject mean positions whose spacing or curvature is implausible for a tongue."""
    offsets = np.diff(mean, axis=0)
    for index, length in enumerate(np.hypot(*offsets.T)):
        if not _SPACING_RANGE_MM[0] <= length <= _SPACING_RANGE_MM[1]:
            raise InputError(
                f"{source}: {names[index]} and {names[index + 1]} are {length:.3g} mm apart; "
                "`sensors` must be on the tongue's midline, and the unit must be mm",
                parameter="sensors",
                value=names[index : index + 2],
            )
    sine = np.sum(rotate_90_degrees(offsets[:-1]) * offsets[1:], axis=1)
    bend_angles = np.degrees(np.arctan2(sine, np.sum(offsets[:-1] * offsets[1:], axis=1)))
    if (
        np.abs(bend_angles) > _MAX_BEND_DEGREES
    ).any() or bend_angles.sum() < -_MAX_CONCAVITY_DEGREES:
        raise InputError(
            f"{source}: {', '.join(names)} do not form a tongue-shaped arch; `sensors` must be on "
            "the tongue's midline; check that y points up (`axes`)",
            parameter="sensors",
            value=names,
        )


def _convert_chords_to_distances(prior: FleshPrior, first_distance: float, spacing: Array) -> Array:
    """Return distances from the tip at which the model's chord lengths equal `spacing`."""
    arc_lengths = spacing
    for _ in range(3):
        distances = first_distance + np.r_[0, np.cumsum(arc_lengths)]
        chords = np.diff(
            compute_arc_length(compute_spline_weights(prior.from_tip, distances) @ prior.shape.mean)
        )
        arc_lengths = arc_lengths * spacing / chords
    return first_distance + np.r_[0, np.cumsum(arc_lengths)]
