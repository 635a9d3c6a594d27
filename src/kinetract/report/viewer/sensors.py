"""The viewer's shapes and trajectories for a sensor recording."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.sensors import Sensors
from ...measure.anatomy import compute_median_positions
from ...measure.frame_grid import FrameGrid
from ...measure.signal_selection import LIP_APERTURE, Signal, parse_signal
from ...measure.trajectories import compute_velocities
from ...tongue.sensors.model import FleshContours
from .clip import Clip, Shape, Trajectory, compute_extent, get_marker_color

_NORMAL_QUANTILE_95 = 1.96
_MAX_DEFAULT_TRAJECTORY_COUNT = 5
# Sensors farther than this from the tongue and lips, as on the ears, do not set the initial view.
_MAX_ARTICULATOR_DISTANCE_MM = 40.0
_GESTURE_LEGEND = "light shading: gesture (GONS to GOFFS); dark: plateau; black dot: MAXC"


def build_sensor_clip(
    name: str,
    sensors: Sensors,
    *,
    tongue: Sequence[str],
    lip_signal: Signal | None,
    contours: FleshContours | None,
    gestures: pd.DataFrame | None,
) -> Clip:
    """Build the clip of one recording, without its audio and labels.

    Parameters
    ----------
    name : str
        The recording's name.
    sensors : Sensors
        Midsagittal frames in mm, with increasing times.
    tongue : sequence of str
        The tongue sensors, tip first.
    lip_signal : Signal or None
        The definition of lip aperture.
    contours : FleshContours or None
        The estimated contour of each frame.
    gestures : DataFrame or None
        The recording's rows of a gesture table.

    Returns
    -------
    Clip
        Sensors without any data are omitted.
    """
    grid, medians = FrameGrid(sensors), compute_median_positions(sensors)
    rows = np.searchsorted(grid.times, sensors.times).clip(max=len(grid.times) - 1)

    def differentiate(values: Array) -> Array:
        return compute_velocities(grid.expand_frames(values), rate=grid.rate)[rows]

    articulators = [*tongue, *(lip_signal.sensors if lip_signal else ())]
    articulators = [sensor for sensor in dict.fromkeys(articulators) if sensor in medians]
    names = list(dict.fromkeys([*articulators, *medians]))
    points = sensors.points[:, [sensors.names.index(sensor) for sensor in names]]
    trajectories = {}
    for index, sensor in enumerate(names):
        speed = np.linalg.norm(differentiate(points[:, index]), axis=1)
        for suffix, values, unit in (
            ("x", points[:, index, 0], "mm"),
            ("y", points[:, index, 1], "mm"),
            ("speed", speed, "mm/s"),
        ):
            key = f"{sensor} {suffix}"
            trajectories[key] = Trajectory(key, values, unit, sensor, get_marker_color(index))

    def add_signal(signal: Signal) -> str:
        """Add the trajectories of a distance, and return the name of the signal's trajectory."""
        if len(signal.sensors) == 1:
            return f"{signal.sensors[0]} {signal.coordinate or 'y'}"
        distance = signal.compute_values(sensors.select(signal.sensors).points)
        for key, values, unit in (
            (signal.name, distance, "mm"),
            (f"{signal.name} velocity", differentiate(distance), "mm/s"),
        ):
            trajectories.setdefault(key, Trajectory(key, values, unit, signal.name, "#222222"))
        return signal.name

    default_names = [f"{sensor} y" for sensor in tongue if sensor in medians]
    if lip_signal is not None:
        default_names = [*default_names[: _MAX_DEFAULT_TRAJECTORY_COUNT - 1], LIP_APERTURE]
        add_signal(lip_signal)
    if not default_names:
        # Without known articulators, show the sensors that move most.
        order = np.argsort(-np.nanstd(points[..., 1], axis=0))
        default_names = [f"{names[index]} y" for index in order]
    visible_names = set(default_names[:_MAX_DEFAULT_TRAJECTORY_COUNT])
    has_gestures = False
    if gestures is not None:
        gestures = gestures.dropna(subset="MAXC")
        keys = {
            text: add_signal(parse_signal(text, sensors, lip_signal))
            for text in gestures["signal"].unique()
        }
        for key, table in gestures.groupby(gestures["signal"].map(keys)):
            if key in trajectories:
                trajectories[str(key)] = replace(trajectories[str(key)], gestures=table)
                visible_names.add(str(key))
                has_gestures = True

    shapes = [] if contours is None else _build_contour_shapes(contours)
    walls = {"palate": sensors.palate, "pharynx wall": sensors.pharynx}
    walls = {wall: trace for wall, trace in walls.items() if trace is not None}
    for index, trace in enumerate(walls.values()):
        shapes.append(Shape("wall", np.asarray(trace), "" if index else ", ".join(walls)))
    point_sets = [shape.points for shape in shapes if shape.kind != "band"]
    for index, sensor in enumerate(names):
        distances = [np.linalg.norm(medians[sensor] - medians[other]) for other in articulators]
        if not tongue or min(distances, default=0) < _MAX_ARTICULATOR_DISTANCE_MM:
            point_sets.append(points[:, index])
    return Clip(
        name,
        sensors.times,
        [*shapes, Shape("markers", points, names=names)],
        [replace(item, is_visible=key in visible_names) for key, item in trajectories.items()],
        compute_extent(point_sets),
        legend=_GESTURE_LEGEND * has_gestures,
    )


def _build_contour_shapes(contours: FleshContours) -> list[Shape]:
    """Build the estimated contour, and its pointwise 95% band along the normals."""
    tangents = np.gradient(contours.points, axis=1)
    normals = tangents[..., ::-1] * [1, -1]
    normals /= np.maximum(np.linalg.norm(normals, axis=2, keepdims=True), 1e-9)
    offsets = _NORMAL_QUANTILE_95 * contours.std_across[..., None] * normals
    band = np.concatenate([contours.points + offsets, (contours.points - offsets)[:, ::-1]], axis=1)
    return [
        Shape("estimate", contours.points, "tongue, estimated from the sensors"),
        Shape("band", band, "95% band"),
    ]
