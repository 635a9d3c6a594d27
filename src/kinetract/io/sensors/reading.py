"""Reading sensor recordings in any supported format."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ...data.errors import InputError
from ...data.sensors import Sensors, add_recording_label, join_sensors
from ...measure.anatomy import is_plausible_in_mm
from ..files import File, PathLike, Paths, make_distinct_names
from ..format_detection import Format, detect_file_formats
from . import carstens, est, mview, ndi, table, wavefront, xrmb
from .derived import exclude_derived_tables
from .traces import find_sidecar_trace, is_trace

FORMATS: tuple[Format[Sensors], ...] = (
    est.TRACK_FORMAT,
    mview.FORMAT,
    carstens.BINARY_FORMAT,
    ndi.FORMAT,
    wavefront.FORMAT,
    xrmb.FORMAT,
    est.MOCHA_FORMAT,
    carstens.TEXT_FORMAT,
    table.FORMAT,
)


def read_sensors(
    path: Paths, *, rate: float | None = None, format: str | None = None, scale: float | None = None
) -> Sensors:
    """Read all frames and sensors of EMA or X-ray Microbeam files, in their stored axes.

    Parameters
    ----------
    path : path or list of paths
        A file, several files or a directory. Their frames are concatenated, and
        `labels["recording"]` identifies each frame's recording.
    rate : float, optional
        Frame rate in Hz, for files that store neither a rate nor times.
    format : str, optional
        Name of the file format. By default it is detected from the contents.
    scale : float, optional
        Millimetres per stored unit, for a file that does not determine its unit.

    Returns
    -------
    Sensors
        Positions of shape (n_frames, n_sensors, 2 or 3), NaN where missing, in mm if the unit is
        known.

    Examples
    --------
    >>> import kinetract as kt, pathlib
    >>> _ = pathlib.Path("lips.csv").write_text("ULx,ULy,LLx,LLy\\n15,12,9,-15\\n15,11,,\\n")
    >>> lips = kt.read_sensors("lips.csv", rate=100)
    >>> lips.names, lips.times, lips.missing.to_dict()
    (('UL', 'LL'), array([0.  , 0.01]), {'UL': 0, 'LL': 1})
    """
    return join_sensors(read_recordings(path, rate=rate, format=format, scale=scale))


def read_recordings(
    paths: Paths,
    *,
    rate: float | None = None,
    format: str | None = None,
    scale: float | None = None,
    excluded_paths: Iterable[PathLike] = (),
) -> list[Sensors]:
    """Read sensor files without concatenating them.

    Parameters
    ----------
    paths : path or list of paths
        A file, several files or a directory.
    rate, format, scale
        As for `read_sensors`.
    excluded_paths : iterable of paths
        Files to skip when found in a directory, such as a bite plate recording.

    Returns
    -------
    list of Sensors
        One item per file, with its own traces, audio and annotations.
    """
    if rate is not None and not 0 < rate < np.inf:
        raise InputError(
            f"`rate` must be a positive frame rate in Hz, got {rate:g}",
            parameter="rate",
            value=rate,
        )
    matches = detect_file_formats(
        paths,
        FORMATS,
        expected_contents="sensor recording",
        format=format,
        describe_file=_describe_trace_file,
    )
    resolved_exclusions = [File(path).path for path in excluded_paths]
    matches = [
        (file, file_format)
        for file, file_format in matches
        if file.is_explicit or not any(file.path.samefile(path) for path in resolved_exclusions)
    ]
    if not matches:
        raise InputError(
            f"{resolved_exclusions[0]}: is the only recording; pass the speech recordings too"
        )
    recordings: dict[File, Sensors] = {}
    find_trace = cache(find_sidecar_trace)
    for file, file_format in matches:
        sensors = file_format.read(file)
        file.clear_text_cache()
        changes = _resolve_options(sensors, file_format, rate, scale)
        if file_format is xrmb.FORMAT:
            speaker = re.split("[_-]", file.path.stem)[0]
            changes["palate"] = find_trace(file.path.parent, speaker, "pal")
            changes["pharynx"] = find_trace(file.path.parent, speaker, "pha")
        recordings[file] = replace(sensors, **changes)
    return _label_recordings(exclude_derived_tables(recordings))


def _label_recordings(recordings: dict[File, Sensors]) -> list[Sensors]:
    """Label frames with their file's name, which prefixes stored labels if two files share one."""
    names = make_distinct_names([file.path for file in recordings])
    labeled_recordings, recording_names = [], []
    for sensors, name in zip(recordings.values(), names, strict=True):
        if "recording" in sensors.labels:
            recording_names += list(sensors.labels["recording"].unique())
            labeled_recordings.append(sensors)
        else:
            recording_names.append(name)
            labeled_recordings.append(
                replace(sensors, labels=add_recording_label(sensors.labels, name))
            )
    if len(set(recording_names)) < len(recording_names):
        for sensors, name in zip(labeled_recordings, names, strict=True):
            labels = sensors.labels["recording"].astype("str")
            sensors.labels["recording"] = labels.where(labels == name, f"{name}/" + labels)
    return labeled_recordings


def _describe_trace_file(file: File) -> str | None:
    """Describe `file` for an error message if it is a palate or pharynx trace."""
    if is_trace(file):
        return "a trace of the palate or pharynx; pass it as `palate` or `pharynx`"
    return None


def _resolve_options(
    sensors: Sensors, format: Format[Sensors], rate: float | None, scale: float | None
) -> dict[str, Any]:
    """Return the attributes that `rate` and `scale` change, unless they contradict the file."""
    changes: dict[str, Any] = {"rate": sensors.rate or rate, "format": format.name}
    if rate is not None and sensors.rate is not None and abs(rate / sensors.rate - 1) > 0.01:
        raise InputError(
            f"{sensors.source}: the stored rate is {sensors.rate:g} Hz, not {rate:g}; omit `rate`",
            parameter="rate",
            value=rate,
        )
    if scale is not None:
        if not 0 < scale < np.inf:
            raise InputError(
                f"`scale` must be a positive length in mm, got {scale:g}",
                parameter="scale",
                value=scale,
            )
        if sensors.unit:
            raise InputError(
                f"{sensors.source}: specifies its own unit; omit `scale`",
                parameter="scale",
                value=scale,
            )
        changes["unit"] = "mm"
        for name in ("points", "palate", "pharynx"):
            if (coordinates := getattr(sensors, name)) is not None:
                changes[name] = coordinates * scale
    elif not sensors.unit and format is table.FORMAT:
        changes["unit"] = "mm" if is_plausible_in_mm(sensors.points, sensors.names) else None
    return changes
