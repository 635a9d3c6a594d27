"""Reading files whose kind (contours, sensors or traces) is not known in advance."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..data.contours import Contours
from ..data.errors import InputError
from ..data.sensors import Sensors, join_sensors
from ..data.unused_options import reject_unused_options
from ..io.contours import read_contour_files
from ..io.contours.derived import exclude_derived_contours
from ..io.contours.joining import join_contours
from ..io.files import File, Paths
from ..io.kinds import FilesByKind, group_files_by_kind, read_traces
from ..io.pairing import is_sidecar
from ..io.sensors import read_trace
from .session import read_session

_COMMON_OPTIONS = {"format", "scale", "rate"}
_CONTOUR_OPTIONS = _COMMON_OPTIONS | {"image_size", "tip", "y_axis", "part", "min_confidence"}
_SENSOR_OPTIONS = _COMMON_OPTIONS | {"names", "axes", "reference", "bite_plate", "bite_sensors"}
_SENSOR_OPTIONS |= {"low_pass", "palate", "palate_sensor", "pharynx"}


@dataclass(frozen=True)
class FileContents:
    """The result of `read_files`.

    Attributes
    ----------
    contours : list of Contours
        The contours of each contour file.
    traces : list of Contours
        The single contour of each palate or pharynx trace. Beside sensor files, only the traces
        that were named and that no recording uses.
    sensors : list of Sensors
        The frames of each sensor file.
    contour_files : list of path
        The files from which `contours` were read.
    """

    contours: list[Contours]
    traces: list[Contours]
    sensors: list[Sensors]
    contour_files: list[File]

    @property
    def datasets(self) -> list[Contours | Sensors]:
        """The contours, traces and sensors in one list, as `report.info_report` takes them."""
        return [*self.contours, *self.traces, *self.sensors]

    def concatenate(self) -> Contours | Sensors:
        """Concatenate files of one kind, as `kinetract convert` does.

        Returns
        -------
        Contours or Sensors
            All contours or frames. Traces are included only if there is no other file.
        """
        if self.contours and self.sensors:
            raise InputError(
                f"{self.contours[0].source} holds contours and {self.sensors[0].source} sensors; "
                "convert each kind to its own table"
            )
        if self.sensors:
            _reject_unused_traces([trace.source for trace in self.traces])
            return join_sensors(self.sensors)
        contours = exclude_derived_contours(self.contours, self.contour_files, allow_named=True)
        return join_contours(contours or self.traces)


def read_files(paths: Paths, **options: Any) -> FileContents:
    """Read contour, sensor and trace files, as `kinetract info` and `kinetract convert` do.

    Parameters
    ----------
    paths : path or list of paths
        Files or directories.
    **options
        Keyword arguments of `read_contours` and `read_session`. Each is passed to the reader that
        takes it, and raises `InputError` if there is no file of that kind.

    Returns
    -------
    FileContents
        The points of each file. Sensors keep their stored axes unless an option requests the
        midsagittal plane.

    Examples
    --------
    >>> _ = Path("tip.csv").write_text("time,Ch1_x,Ch1_y\\n0,14,3\\n0.01,15,4\\n")
    >>> read_files("tip.csv", names=["TT"]).concatenate().names
    ('TT',)
    """
    files = group_files_by_kind(paths, format=options.get("format"))
    contour_options, sensor_options = _split_options(files, options)
    rejected_options: set[str] = set()

    def read_kind[Data](
        read: Callable[..., list[Data]], kind_files: list[File], kind_options: dict[str, Any]
    ) -> list[Data]:
        """Read one kind of file, without the common options that only the other kind needs."""
        try:
            return read(kind_files, **kind_options) if kind_files else []
        except InputError as error:
            name = error.parameter or ""
            is_shared = bool(files.contours and files.sensors) and name in ("rate", "scale")
            if not is_shared or kind_options.get(name) is None or name in rejected_options:
                raise
            rejected_options.add(name)
            return read_kind(read, kind_files, kind_options | {name: None})

    contours = read_kind(read_contour_files, files.contours, contour_options)
    sensors = read_kind(read_session, files.sensors, sensor_options | {"stored": True})
    trace_files = _list_unused_traces(files, sensors, options) if sensors else files.traces
    traces = [read_traces([file]) for file in trace_files]
    return FileContents(contours, traces, sensors, files.contours)


def read_measurement_inputs(paths: Paths, **options: Any) -> list[Sensors] | Contours:
    """Read sensor recordings or MRI outlines, as `kinetract measure` does.

    Parameters
    ----------
    paths : path or list of paths
        Files or directories. Label and audio files are skipped: pass the same `paths` to
        `measure_recordings` as `companions`.
    **options
        Keyword arguments of `read_session` for sensors, or of `read_contours` for outlines.
        `low_pass` belongs to `measure_recordings`, which removes tracking failures first.

    Returns
    -------
    list of Sensors, or Contours
        The recordings in the midsagittal plane, or all outlines.
    """
    if options.get("low_pass") is not None:
        raise InputError(
            f"pass `low_pass={options['low_pass']}` to measure_recordings instead",
            parameter="low_pass",
            value=options["low_pass"],
        )
    arguments = [paths] if isinstance(paths, str | os.PathLike) else paths
    data_paths = [path for path in map(Path, arguments) if not is_sidecar(path)]
    if not data_paths:
        raise InputError(
            "only label and audio files were given; name the recordings too",
            parameter="paths",
            value=paths,
        )
    files = group_files_by_kind(data_paths, format=options.get("format"))
    if files.contours and files.sensors:
        raise InputError(
            f"{files.contours[0]}: holds contours, {files.sensors[0]} sensors; measure each alone"
        )
    if not files.contours and not files.sensors:
        raise InputError(f"{files.traces[0]}: is a trace; pass it as `palate` or `pharynx`")
    contour_options, sensor_options = _split_options(files, options)
    if files.contours:
        _reject_unused_traces(_list_unused_traces(files, [], options))
        outlines = read_contour_files(files.contours, **contour_options)
        return join_contours(exclude_derived_contours(outlines, files.contours, allow_named=True))
    recordings = read_session(files.sensors, **sensor_options)
    _reject_unused_traces(_list_unused_traces(files, recordings, options))
    if all(recording.palate is None for recording in recordings):
        reject_unused_options({"pharynx": options.get("pharynx")}, "without `palate`")
    return recordings


def _list_unused_traces(
    files: FilesByKind, recordings: Sequence[Sensors], options: Mapping[str, Any]
) -> list[File]:
    """List the explicitly named trace files that are neither an option nor a recording's trace."""
    option_paths = [options[name] for name in ("palate", "pharynx") if options.get(name)]
    attached_traces = [
        trace
        for recording in recordings
        for trace in (recording.palate, recording.pharynx)
        if trace is not None
    ]
    unused_files = []
    for file in files.traces:
        if file.is_explicit and not any(map(file.path.samefile, option_paths)):
            points = read_trace(file)
            if not any(np.array_equal(points, trace) for trace in attached_traces):
                unused_files.append(file)
    return unused_files


def _reject_unused_traces(sources: Sequence[object]) -> None:
    """Raise `InputError` for the first trace file in `sources`, if any."""
    if sources:
        raise InputError(
            f"{sources[0]}: is a palate or pharynx trace that no recording uses; omit it, or pass "
            "it as `palate` or `pharynx`"
        )


def _split_options(
    files: FilesByKind, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the options of the contour and the sensor reader; reject those that no file uses."""
    if unknown := options.keys() - _CONTOUR_OPTIONS - _SENSOR_OPTIONS:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    used = {"format"}
    used |= _CONTOUR_OPTIONS if files.contours else set()
    used |= _SENSOR_OPTIONS if files.sensors else set()
    kind = "sensor" if files.sensors else "contour" if files.contours else "trace"
    unused = {name: value for name, value in options.items() if name not in used}
    reject_unused_options(unused, f"on {kind} files")
    return (
        {name: value for name, value in options.items() if name in _CONTOUR_OPTIONS},
        {name: value for name, value in options.items() if name in _SENSOR_OPTIONS},
    )
