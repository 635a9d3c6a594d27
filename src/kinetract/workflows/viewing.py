"""From files or data of any kind to the interactive viewer."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from .. import tongue as tongue_package
from ..data.arrays import Array
from ..data.contours import Contours
from ..data.errors import InputError
from ..data.estimates import has_simulated_frames
from ..data.sensors import Sensors
from ..data.unused_options import reject_unused_options
from ..io.contours import read_contours
from ..io.files import File, PathLike
from ..io.kinds import group_files_by_kind, read_traces
from ..io.pairing import is_sidecar
from ..io.tables import TABLE_SUFFIXES, read_column_names, read_table
from ..report.viewer.clip import Clip
from ..report.viewer.contours import build_contour_clips
from ..report.viewer.page import Viewer, check_page_size
from .clip_companions import attach_companions, find_companions
from .input_files import read_measurement_inputs
from .sensor_clips import generate_sensor_clips

_WALL_NAMES = ("palate", "pharynx")
_BYTES_PER_COORDINATE = 16 / 3  # float32 in base64


def build_viewer(
    data: Any,
    *,
    labels: PathLike | None = None,
    audio: PathLike | None = None,
    tier: str | None = None,
    channel: int | None = None,
    tongue: Sequence[str] = (),
    lips: Sequence[str] = (),
    contour: bool = True,
    model: tongue_package.TongueModel | None = None,
    distances: Sequence[float] | None = None,
    gestures: pd.DataFrame | PathLike | None = None,
    **options: Any,
) -> Viewer:
    """Build the interactive page that `kinetract view` writes.

    Parameters
    ----------
    data : path, list of paths, Sensors, list of Sensors, Contours or DataFrame
        Sensor files, contour files or tables of `simulate`, or their contents. The page may hold
        up to 200 MB.
    labels, audio, tier, channel
        As in `measure_recordings`. By default, label and audio files are paired by name.
    tongue, lips : sequence of str, optional
        The tongue sensors, tip first, and the upper and lower lip, if not conventionally named.
    contour : bool, default True
        Estimate the tongue contour from two or more tongue sensors.
    model : TongueModel, optional
        The model for that estimate; by default the built-in reference.
    distances : sequence of float, optional
        Each tongue sensor's distance from the tip, in mm.
    gestures : DataFrame or path, optional
        A table of `analyze_gestures`. By default, it is computed for labelled sensor recordings.
    **options
        For files, keyword arguments of `read_session` or `read_contours`. `low_pass` also applies
        to `Sensors`, and the files `palate` and `pharynx` also to contours.

    Returns
    -------
    Viewer
        The page; save it with its method `write`.

    Examples
    --------
    >>> import kinetract as kt
    >>> kt.workflows.build_viewer(kt.simulate("b aa b")).write("bob.html")
    """
    pairing = {"labels": labels, "audio": audio, "tier": tier, "channel": channel}
    sensor_options: dict[str, Any] = {"tongue": tongue, "lips": lips, "model": model}
    sensor_options["distances"] = distances
    sensor_options |= {"gestures": gestures, "low_pass": options.pop("low_pass", None)}
    items = list(data) if isinstance(data, list | tuple) else [data]
    if not items:
        raise InputError("`data` must not be empty", parameter="data", value=data)
    is_file_input = all(isinstance(item, str | os.PathLike) for item in items)
    paths = [Path(item) for item in items] if is_file_input else []
    unused_options = sensor_options | {"contour": None if contour else False}

    if isinstance(data, pd.DataFrame) or (paths and all(map(_is_simulation, paths))):
        reject_unused_options(options | pairing | unused_options, "on simulations")
        tables = [(path.stem, read_table(path)) for path in paths] or [("simulation", data)]
        return Viewer(_generate_simulation_clips(tables))
    data_paths = [path for path in paths if not is_sidecar(path)]
    has_contours = isinstance(data, Contours) or bool(
        data_paths and group_files_by_kind(data_paths, format=options.get("format")).contours
    )
    wall_paths = {name: options.pop(name, None) for name in _WALL_NAMES} if has_contours else {}
    if paths:
        data = read_measurement_inputs(paths, **options)
        items = [data] if isinstance(data, Contours) else data
    elif has_contours or all(isinstance(item, Sensors) for item in items):
        reject_unused_options(options, "on data that were already read")
    else:
        raise InputError(
            "`data` must be paths, Sensors, Contours or a table of `simulate`, "
            f"got {type(items[0]).__name__}",
            parameter="data",
        )
    if not sum(map(len, items)):
        raise InputError("`data` must contain at least one frame, got none", parameter="data")
    check_page_size(
        sum(item.points.size for item in items) * _BYTES_PER_COORDINATE, items[0].source
    )
    if isinstance(data, Contours):
        reject_unused_options(unused_options, "on contours")
        walls = {name: _read_wall(path, data, options) for name, path in wall_paths.items() if path}
        return Viewer(_generate_contour_clips(data, walls, paths, pairing))
    return Viewer(generate_sensor_clips(items, paths, pairing, contour=contour, **sensor_options))


def _is_simulation(path: Path) -> bool:
    """Test whether `path` is a table that `simulate` wrote."""
    if not path.is_file() or path.suffix.lower() not in TABLE_SUFFIXES:
        return False
    return has_simulated_frames(read_column_names(File(path)))


def _generate_simulation_clips(tables: Iterable[tuple[str, pd.DataFrame]]) -> Iterator[Clip]:
    """Generate one clip per score of each named table."""
    from ..report.viewer.simulations import build_simulation_clip  # Imports Numba.

    for name, table in tables:
        if table.empty or not has_simulated_frames([str(column) for column in table]):
            raise InputError(
                f"{name}: `data` must be a table of `simulate` with at least one row; read other "
                "tables with `read_sensors` or `read_contours`",
                parameter="data",
            )
        runs = table.groupby("score", sort=False) if "score" in table else [(name, table)]
        for run_name, run in runs:
            yield build_simulation_clip(run.drop(columns="score", errors="ignore"), str(run_name))


def _read_wall(path: PathLike, contours: Contours, options: Mapping[str, Any]) -> Array:
    """Read the first contour of a palate or pharynx file, in the unit of `contours`."""
    traces = group_files_by_kind(path).traces
    wall = read_traces(traces) if traces else read_contours(path)
    scaling = {name: options[name] for name in ("scale", "image_size") if options.get(name)}
    if scaling and wall.unit != "mm":
        wall = read_contours(path, **scaling)
    if wall.unit and contours.unit and wall.unit != contours.unit:
        raise InputError(
            f"{path}: is in {wall.unit}, but {contours.source} is in {contours.unit}; "
            "set `scale` to convert both to mm",
            parameter="scale",
        )
    return wall.points[wall.present.any(axis=1).argmax()]


def _generate_contour_clips(
    contours: Contours,
    walls: Mapping[str, Array],
    paths: Sequence[Path],
    pairing: Mapping[str, Any],
) -> Iterator[Clip]:
    """Generate the clips, with the audio and label files of those that have times."""
    clips = list(build_contour_clips(contours, walls))
    timed_names = [clip.name for clip in clips if clip.has_times]
    if not timed_names:
        reject_unused_options(pairing, "on contours without times")
        note = "The timeline shows contour indices; `rate` adds times to consecutive frames"
        yield from (replace(clip, notes=[*clip.notes, note]) for clip in clips)
        return
    # Pairing needs only the name of each recording.
    placeholders = replace(
        contours[[0] * len(timed_names)], labels=pd.DataFrame({"recording": timed_names})
    )
    recordings = find_companions(placeholders, paths, pairing)
    recordings_by_name = {recording.name: recording for recording in recordings}
    for clip in clips:
        yield attach_companions(clip, recordings_by_name[clip.name]) if clip.has_times else clip
