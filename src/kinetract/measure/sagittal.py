"""Preprocessing of raw sensor recordings into midsagittal coordinates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.names import normalize_name
from ..data.sensors import MIDSAGITTAL, Sensors
from ..geometry.transform import Transform
from .anatomy import validate_axes, validate_scale
from .head import correct_head_movement
from .planes import build_axis_transform, fit_bite_plate_transform
from .smoothing import smooth
from .sweeps import extract_palate_trace, find_sweep_sensor

_MAX_VALIDATION_FRAMES = 2000
_BLOCK_FRAME_COUNT = 8192


@overload
def midsagittal(sensors: Sensors, **options: Any) -> Sensors: ...
@overload
def midsagittal(sensors: Sequence[Sensors], **options: Any) -> list[Sensors]: ...
def midsagittal(  # type: ignore[misc]
    sensors: Sensors | Sequence[Sensors],
    *,
    names: Mapping[str, str] | Sequence[str] = (),
    axes: Sequence[str] | None = None,
    reference: Sequence[str] = (),
    bite_plate: Sensors | None = None,
    bite_sensors: Mapping[str, str] | None = None,
    low_pass: float | None = None,
    palate: Sensors | ArrayLike | None = None,
    palate_sensor: str | None = None,
    pharynx: ArrayLike | None = None,
    _owns_points: bool = False,
) -> Sensors | list[Sensors]:
    """Rename, head-correct, rotate, project and filter the recordings of one session.

    Parameters
    ----------
    sensors : Sensors or sequence of Sensors
        Recordings in mm. All are corrected to the same head pose.
    names : mapping of str to str, or sequence of str, optional
        New sensor names, by stored name or in order. Other parameters accept either name.
    axes : sequence of str, optional
        Direction of each stored axis, such as ``["left", "back", "up"]``. Required unless the file
        format defines the axes or `bite_plate` is passed.
    reference : sequence of str, optional
        Three or more sensors on the head. An NDI reference with six degrees of freedom is used
        without being named, unless the file is already corrected or this is "none".
    bite_plate : Sensors, optional
        A recording of the bite plate, which determines the axes and the origin.
    bite_sensors : mapping of str to str, optional
        The plate's sensors by role: "front" and "back", optionally with "side"; or "front", "left"
        and "right".
    low_pass : float, optional
        Cutoff frequency in Hz. By default no filter is applied.
    palate : array-like of shape (n_points, 2 or 3) or Sensors, optional
        A trace, or a recording in which a sensor sweeps the palate. A trace is in the recording's
        axes, except that a 2D trace for 3D data is in the axes of the result.
    palate_sensor : str, optional
        The sensor that sweeps the palate; required if several sensors move.
    pharynx : array-like of shape (n_points, 2 or 3), optional
        A trace of the pharynx wall, in the same axes as a palate trace.

    Returns
    -------
    Sensors or list of Sensors
        2D recordings in mm, with x to the front and y up. `steps` lists the operations applied.

    Examples
    --------
    >>> raw = Sensors([[[2.0, 15.0, -6.0]]], ("Ch1",))
    >>> midsagittal(raw, axes=["left", "back", "up"], names=["TT"]).points
    array([[[-15.,  -6.]]])
    """
    recordings = [sensors] if isinstance(sensors, Sensors) else list(sensors)
    reference = [reference] if isinstance(reference, str) else reference
    if not recordings:
        raise InputError(
            "`sensors` must contain at least one recording, got none",
            parameter="sensors",
            value=recordings,
        )
    if bite_plate is None and bite_sensors:
        raise InputError(
            "`bite_sensors` requires a recording of the plate; pass `bite_plate`",
            parameter="bite_sensors",
            value=bite_sensors,
        )
    if bite_plate is not None and axes:
        raise InputError(
            "a bite plate determines the axes; pass `axes` or `bite_plate`, not both",
            parameter="axes",
            value=axes,
        )
    sweep = palate if isinstance(palate, Sensors) else None
    if palate_sensor and sweep is None:
        raise InputError(
            "`palate_sensor` requires a recording of a palate sweep; pass it as `palate`",
            parameter="palate_sensor",
            value=palate_sensor,
        )
    calibration_recordings = [
        recording for recording in (bite_plate, sweep) if recording is not None
    ]
    for recording in recordings + calibration_recordings:
        if recording.points.shape[2] != recordings[0].points.shape[2] and (
            calibration_recordings or reference
        ):
            raise InputError(
                f"{recording.source} and {recordings[0].source}: one is 2D and one 3D; "
                "pass the files of a single session"
            )
        if recording.unit != "mm":
            raise InputError(
                f"{recording.source}: the unit is unknown; pass `scale` in mm per stored unit",
                parameter="scale",
            )
    new_names = recordings[0].rename(names).names
    if not isinstance(names, Mapping):
        names = dict(zip(recordings[0].names, names, strict=False))
    stored_names = dict(zip(map(normalize_name, new_names), recordings[0].names, strict=True))

    def get_stored_name(name: str) -> str:
        return stored_names.get(normalize_name(name), name)

    session, reference_positions = correct_head_movement(
        recordings + calibration_recordings, [get_stored_name(name) for name in reference]
    )
    plate_transform = None
    if bite_plate is not None:
        roles = {role.lower(): get_stored_name(name) for role, name in (bite_sensors or {}).items()}
        plate_transform = fit_bite_plate_transform(
            session[len(recordings)], roles, reference_positions
        )
    results = []
    for recording in session[: len(recordings)]:
        transform = plate_transform or _resolve_axis_transform(recording, axes)
        renamed_recording = recording
        if names:
            keys = set(map(normalize_name, recording.names))
            renamed_recording = recording.rename(
                {old: new for old, new in names.items() if normalize_name(old) in keys}
            )
        sample_points = transform(recording.points[:: 1 + len(recording) // _MAX_VALIDATION_FRAMES])
        sample = Sensors(sample_points, renamed_recording.names, source=recording.source)
        validate_scale(sample)
        validate_axes(sample)
        steps = (
            ["assumed a stationary head, without reference sensors"]
            if calibration_recordings and reference_positions is None
            else []
        )
        steps += [f"rotated to the bite plane of {bite_plate.source}"] if bite_plate else []
        steps += (
            [f"interpreted the stored axes as {', '.join(axes)}, with no bite plate"]
            if axes
            else []
        )
        if sweep is None:
            palate_trace = _project_trace(
                recording.palate if palate is None else palate, transform, recording.source
            )
        else:
            probe = (
                get_stored_name(palate_sensor) if palate_sensor else find_sweep_sensor(session[-1])
            )
            palate_trace = extract_palate_trace(
                _project_points(session[-1].select([probe]).points[:, 0], transform), sweep
            )
            steps.append(f"traced the palate from {probe} of {sweep.source}")
        pharynx_trace = _project_trace(
            recording.pharynx if pharynx is None else pharynx, transform, recording.source
        )
        # Only `read_session` sets `_owns_points`: no view of the arrays that it has read exists.
        project = _project_in_place if _owns_points else _project_points
        projected = replace(
            renamed_recording,
            points=project(renamed_recording.points, transform),
            head=None,
            palate=palate_trace,
            pharynx=pharynx_trace,
            axes=MIDSAGITTAL,
            steps=(*renamed_recording.steps, *steps),
        )
        results.append(projected if low_pass is None else smooth(projected, low_pass))
    return results[0] if isinstance(sensors, Sensors) else results


def _resolve_axis_transform(recording: Sensors, axes: Sequence[str] | None) -> Transform:
    """Return the transform for `axes`, or else for the axes that the file declares."""
    dimension_count = recording.points.shape[2]
    directions = axes or recording.axes
    if not directions:
        example = ["front", "left", "up"] if dimension_count == 3 else ["front", "up"]
        alternative = ", or `bite_plate`" if dimension_count == 3 else ""
        raise InputError(
            f"{recording.source}: the axis directions are unknown; pass `axes`, as in "
            f"`axes={example}`{alternative}",
            parameter="axes",
        )
    return build_axis_transform(directions, dimension_count, recording.source)


def _project_trace(
    trace: Sensors | ArrayLike | None, transform: Transform, source: str
) -> Array | None:
    """Project a trace like the sensors. A 2D trace for 3D data is returned unchanged."""
    if trace is None:
        return None
    points = np.asarray(trace, dtype=np.float64)
    dimension_count = len(transform.offset)
    if points.ndim != 2 or points.shape[1] not in (2, dimension_count):
        raise InputError(
            f"{source}: a trace for {dimension_count}D data cannot have shape {points.shape}; "
            "expected one row per point"
        )
    return _project_points(points, transform) if points.shape[1] == dimension_count else points


def _project_in_place(points: Array, transform: Transform) -> Array:
    """Overwrite `points` with its projection and release the rest, which invalidates any view."""
    if not (points.flags.owndata and points.flags.c_contiguous and points.flags.writeable):
        return _project_points(points, transform)
    frame_count, sensor_count, _ = points.shape
    for start in range(0, frame_count, _BLOCK_FRAME_COUNT):
        block = _project_points(points[start : start + _BLOCK_FRAME_COUNT], transform)
        offset = 2 * sensor_count * start
        points.ravel()[offset : offset + block.size] = block.ravel()
    points.resize((frame_count, sensor_count, 2), refcheck=False)
    return points


def _project_points(points: Array, transform: Transform) -> Array:
    """Apply `transform` and keep the front and up coordinates; the shape is (..., 2)."""
    projected = points.reshape(-1, points.shape[-1]) @ transform.matrix[[0, -1]].T
    for axis in (0, -1):
        projected[:, axis] += transform.offset[axis]
    return projected.reshape(*points.shape[:-1], 2)
