"""Grouping of input files by content, for the commands that accept any kind of data."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..data.contours import Contours
from ..data.errors import InputError
from . import contours, sensors
from .contours.joining import join_contours
from .files import File, Paths
from .format_detection import Format, detect_file_formats

_TRACE_SUFFIXES = (".dat",)


@dataclass(frozen=True)
class FilesByKind:
    """Input files, grouped by content.

    Attributes
    ----------
    contours : list of File
        Tongue contour files.
    sensors : list of File
        Sensor recordings.
    traces : list of File
        Palate and pharynx traces.
    """

    contours: list[File] = field(default_factory=list)
    sensors: list[File] = field(default_factory=list)
    traces: list[File] = field(default_factory=list)

    def require_contours(self, **sensor_options: Any) -> list[File]:
        """Return the contour files, and reject files of another kind.

        Parameters
        ----------
        **sensor_options
            Passed to `read_sensors`, to list a sensor file's channels in the error message.

        Returns
        -------
        list of File
            `contours`. Palate and pharynx traces that were found in a directory are skipped.

        Raises
        ------
        InputError
            If there is a sensor file, a trace that was named explicitly, or no contour file.
        """
        if self.sensors:
            recording = sensors.read_sensors(self.sensors[0], **sensor_options)
            raise InputError(
                f"{recording.source}: contains the sensors {', '.join(recording.names)}; "
                "select the tongue sensors with `sensors`",
                parameter="sensors",
            )
        if traces := [file for file in self.traces if file.is_explicit or not self.contours]:
            raise InputError(f"{traces[0]}: is a palate or pharynx trace; expected tongue contours")
        return self.contours


def group_files_by_kind(paths: Paths, *, format: str | None = None) -> FilesByKind:
    """Group input files into contours, sensor recordings and traces.

    Parameters
    ----------
    paths : path-like or iterable of path-like
        Files and directories. A file of unknown format raises `InputError`.
    format : str, optional
        Name of the format of all files; detected by default.

    Returns
    -------
    SortedFiles
        The files of each kind.
    """
    trace_format = Format(
        "trace", "palate or pharynx", _TRACE_SUFFIXES, _is_trace, sensors.read_trace
    )
    formats: tuple[Format[Any], ...] = (trace_format, *contours.FORMATS, *sensors.FORMATS)
    groups = FilesByKind()
    for file, file_format in detect_file_formats(
        paths, formats, expected_contents="contours or sensors", format=format
    ):
        if file_format is trace_format:
            groups.traces.append(file)
        else:
            (groups.contours if file_format in contours.FORMATS else groups.sensors).append(file)
    if groups.sensors:
        # In a directory of sensor recordings, a single polyline is their palate trace.
        trace_files = [
            file for file in groups.contours if not file.is_explicit and sensors.is_trace(file)
        ]
        groups.traces.extend(trace_files)
        groups.contours[:] = [file for file in groups.contours if file not in trace_files]
    return groups


def read_traces(files: Iterable[File]) -> Contours:
    """Read palate or pharynx traces as contours.

    Parameters
    ----------
    files : iterable of File
        Trace files.

    Returns
    -------
    Contours
        One contour per file, with the file's name as its `recording` label.
    """
    traces = []
    for file in files:
        labels = pd.DataFrame({"recording": [file.name]})
        points = sensors.read_trace(file)[None]
        traces.append(
            Contours(points, labels, corresponding=False, source=str(file), format="trace")
        )
    return join_contours(traces)


def _is_trace(file: File) -> bool:
    """Return whether `file` has both the extension and the layout of a trace."""
    return file.suffix in _TRACE_SUFFIXES and sensors.is_trace(file)
