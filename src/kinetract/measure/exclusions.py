"""Parsing of the sensors and time ranges that a user excludes."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from ..data.errors import InputError
from ..data.formatting import format_list
from ..data.names import normalize_name
from ..data.sensors import Sensors

_NUMBER = r"\s*(\d+\.?\d*|\.\d+)?\s*"
_PATTERN = re.compile(rf"([^:@]+)(?::{_NUMBER}-{_NUMBER})?(?:@(.+))?")


class Exclusion(NamedTuple):
    """A sensor from `start` to `end` seconds of `recording`, or of the session if that is None."""

    sensor: str
    start: float
    end: float
    recording: str | None
    text: str


def get_recording_name(recording: Sensors) -> str:
    """Return the name by which an exclusion refers to a recording.

    Parameters
    ----------
    recording : Sensors
        The frames of one recording.

    Returns
    -------
    str
        Its `recording` label, or else the stem of its file name.
    """
    if "recording" in recording.labels:
        return str(recording.labels["recording"].iloc[0])
    return PurePath(recording.source).stem


def parse_exclusion(text: str) -> Exclusion:
    """Parse one value of `exclude`.

    Parameters
    ----------
    text : str
        ``SENSOR[:[START]-[END]][@RECORDING]``, with times in seconds.

    Returns
    -------
    Exclusion
        An omitted time is infinite.
    """
    match = _PATTERN.fullmatch(text.strip()) if isinstance(text, str) else None
    if match is None or float(match[2] or 0) >= float(match[3] or np.inf):
        raise InputError(
            "`exclude` must be SENSOR, SENSOR:START-END with START < END in seconds, or either "
            f"followed by @RECORDING, such as TT:12.5-30; got {text!r}",
            parameter="exclude",
            value=text,
        )
    start, end = float(match[2] or -np.inf), float(match[3] or np.inf)
    return Exclusion(match[1].strip(), start, end, match[4], text)


def assign_exclusions(
    exclude: str | Sequence[str], sessions: Sequence[Sequence[Sensors]]
) -> list[list[Exclusion]]:
    """Parse exclusions, and assign each to the sessions that contain its sensor and recording.

    Parameters
    ----------
    exclude : str or sequence of str
        As in `check_sensors`.
    sessions : sequence of sequence of Sensors
        The recordings of each session.

    Returns
    -------
    list of list of Exclusion
        The exclusions of each session.
    """
    assigned: list[list[Exclusion]] = [[] for _ in sessions]
    for exclusion in map(parse_exclusion, [exclude] if isinstance(exclude, str) else exclude):
        candidates = [
            (session_index, name)
            for session_index, recordings in enumerate(sessions)
            for dataset in recordings
            for recording in dataset.recordings()
            if exclusion.recording in (None, get_recording_name(recording))
            for name in recording.names
        ]
        key = normalize_name(exclusion.sensor)
        session_indices = {index for index, name in candidates if normalize_name(name) == key}
        has_range = np.isfinite([exclusion.start, exclusion.end]).any()
        reason = None
        if not candidates:
            reason = "names no input recording; use a value of the recording column"
        elif not session_indices:
            names = dict.fromkeys(name for _, name in candidates)
            reason = f"names no sensor; choose from {format_list(names)}"
        elif len(session_indices) > 1 and has_range:
            reason = "is ambiguous with several sessions; append @RECORDING"
        if reason:
            raise InputError(
                f"`exclude` {exclusion.text!r} {reason}", parameter="exclude", value=exclusion.text
            )
        for session_index in session_indices:
            assigned[session_index].append(exclusion)
    return assigned
