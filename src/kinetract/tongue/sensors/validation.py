"""Leave-one-sensor-out validation of contours predicted from sensors."""

import copy
from typing import NamedTuple

import numpy as np
import shapely

from ...data.arrays import Array
from ...data.errors import InputError
from ...data.sensors import Sensors
from ...geometry.resampling import compute_arc_length, compute_spline_weights
from .model import MAX_FIT_FRAMES, FleshModel

_MAX_SCORED_FRAMES = 300
_SPLINE_POINTS, _EXTENSION_MM = 30, 80.0


class HeldOutSensorScore(NamedTuple):
    """Errors for one held-out sensor, in mm.

    Attributes
    ----------
    name : str
        The held-out sensor.
    frames : ndarray of int, shape (n_frames,)
        Indices of the scored frames.
    contours : ndarray of shape (n_frames, n_points, 2)
        Contours predicted from the other sensors.
    error : ndarray of shape (n_frames,)
        Distance of the sensor from the predicted contour.
    spline_error : ndarray of shape (n_frames,)
        Its distance from a spline through the other sensors.
    covered : ndarray of bool, shape (n_frames,)
        True where the sensor is within the 95% prediction band.
    """

    name: str
    frames: np.ndarray
    contours: Array
    error: Array
    spline_error: Array
    covered: np.ndarray


def leave_out_sensors(flesh: FleshModel, sensors: Sensors) -> list[HeldOutSensorScore]:
    """Refit the model without each sensor in turn, and score it on up to 300 complete frames.

    When the anterior sensor is held out, the fitted distances of the others are retained, because
    the customary placement does not determine them.

    Parameters
    ----------
    flesh : FleshModel
        A fitted model.
    sensors : Sensors
        The recording that it was fitted to.

    Returns
    -------
    list of HeldOutSensorScore
        One item per sensor that could be held out. Empty with fewer than three sensors.
    """
    step = 1 + len(sensors) // MAX_FIT_FRAMES
    sensors = sensors[::step]
    points = flesh.sensor_positions(sensors)
    complete_frames = np.flatnonzero(np.isfinite(points).all(axis=(1, 2)))
    if len(flesh.names_) < 3 or not len(complete_frames):
        return []
    frames = complete_frames[:: 1 + (len(complete_frames) - 1) // _MAX_SCORED_FRAMES]
    sensors, results = sensors.select(flesh.names_), []
    for index, name in enumerate(flesh.names_):
        reduced_model = copy.copy(flesh)
        reduced_model.names = [other_name for other_name in flesh.names_ if other_name != name]
        if index == 0 or flesh.distances is not None:
            reduced_model.distances = np.delete(flesh.from_tip_[flesh.sensor_points_], index)
        try:
            prediction = reduced_model.fit(sensors).details(sensors[frames])
        except InputError:
            continue  # The remaining sensors fail the layout checks.
        held_out = points[frames, index : index + 1]
        error = compute_outline_distances(prediction.points, held_out)[:, 0]
        splines = interpolate_spline_outlines(np.delete(points[frames], index, axis=1))
        nearest_indices = np.linalg.norm(prediction.points - held_out, axis=2).argmin(axis=1)
        covered = error <= 1.96 * prediction.std_across[np.arange(len(frames)), nearest_indices]
        spline_error = compute_outline_distances(splines, held_out)[:, 0]
        results.append(
            HeldOutSensorScore(name, step * frames, prediction.points, error, spline_error, covered)
        )
    return results


def compute_outline_distances(outlines: Array, points: Array) -> Array:
    """Compute the distance from points to the polyline of the same frame.

    Parameters
    ----------
    outlines : ndarray of shape (n_frames, n_vertices, 2)
        One polyline per frame.
    points : ndarray of shape (n_frames, n_points, 2)
        Query points, in the same unit.

    Returns
    -------
    ndarray of shape (n_frames, n_points)
        Distances; NaN for missing points.
    """
    is_missing = np.isnan(points).any(axis=2)
    geometries = shapely.points(np.nan_to_num(points))
    return np.where(
        is_missing,
        np.nan,
        shapely.distance(shapely.linestrings(outlines)[:, None], geometries),
    )


def interpolate_spline_outlines(sensors: Array) -> Array:
    """Interpolate each frame's sensors with a natural cubic spline.

    Parameters
    ----------
    sensors : ndarray of shape (n_frames, n_sensors, 2)
        Ordered positions in mm.

    Returns
    -------
    ndarray of shape (n_frames, 32, 2)
        The splines, extended linearly by 80 mm at both ends.
    """
    arc_length = compute_arc_length(sensors)
    positions = arc_length[:, -1:] * np.r_[0, np.linspace(0, 1, _SPLINE_POINTS), 1]
    positions[:, [0, -1]] += [-_EXTENSION_MM, _EXTENSION_MM]
    return compute_spline_weights(arc_length, positions) @ sensors


def extend_outlines(contours: Array) -> Array:
    """Extend contours linearly, as the spline is, so that errors in length are not scored.

    Parameters
    ----------
    contours : ndarray of shape (n_frames, n_points, 2)
        Contours in mm.

    Returns
    -------
    ndarray of shape (n_frames, n_points + 2, 2)
        The contours with an extra point 80 mm beyond each end.
    """
    ends = contours[:, [0, -1]]
    directions = ends - contours[:, [1, -2]]
    extensions = ends + _EXTENSION_MM * directions / np.linalg.norm(
        directions, axis=2, keepdims=True
    )
    return np.concatenate([extensions[:, :1], contours, extensions[:, 1:]], axis=1)
