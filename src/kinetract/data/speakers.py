"""Grouping of sensor recordings and contours by speaker."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from .contours import Contours
from .errors import InputError
from .names import find_column_index, normalize_name
from .sensors import Sensors

SPEAKER_COLUMN_NAMES = ("speaker", "subject", "subj", "participant")


def find_speaker_column(column_names: Iterable[object]) -> int | None:
    """Find the column that identifies the speaker.

    Parameters
    ----------
    column_names : iterable
        Column names of a table.

    Returns
    -------
    int or None
        Index of the first column that matches one of `SPEAKER_COLUMN_NAMES`, or None.
    """
    keys = map(normalize_name, column_names)
    return next((index for index, key in enumerate(keys) if key in SPEAKER_COLUMN_NAMES), None)


def split_by_speaker(sensors: Sensors) -> Iterator[Sensors]:
    """Split frames by the value of their speaker label.

    Parameters
    ----------
    sensors : Sensors
        Frames of one or more speakers.

    Yields
    ------
    Sensors
        Each speaker's frames, in order of first appearance, with the speaker appended to
        `source`. Without a speaker label, `sensors` itself.
    """
    column = find_speaker_column(sensors.labels)
    if column is None:
        yield sensors
        return
    codes, speakers = pd.factorize(sensors.labels.iloc[:, column], use_na_sentinel=False)
    for code, speaker in enumerate(speakers):
        yield replace(sensors[codes == code], source=f"{sensors.source} ({speaker})")


def split_contours_by_speaker(contours: Contours) -> list[tuple[np.ndarray, Contours]]:
    """Split contours by the value of their speaker label.

    Parameters
    ----------
    contours : Contours
        Contours of one or more speakers.

    Returns
    -------
    list of (ndarray of int, Contours)
        Each speaker's row indices and contours, in order of first appearance. With several
        speakers, the speaker is appended to `source`; otherwise the contours are `contours` itself.
    """
    column = find_speaker_column(contours.labels)
    if column is None or contours.labels.iloc[:, column].nunique(dropna=False) < 2:
        return [(np.arange(len(contours)), contours)]
    codes, speakers = pd.factorize(contours.labels.iloc[:, column], use_na_sentinel=False)
    return [
        (np.flatnonzero(codes == code), replace(contours[codes == code], source=source))
        for code, source in enumerate(f"{contours.source} ({name})" for name in speakers)
    ]


def get_recording_label(recording: Sensors, name: str) -> str:
    """Return the value of a label that is constant within a recording.

    Parameters
    ----------
    recording : Sensors
        The frames of one recording.
    name : str
        A label column. A name for the speaker matches any of `SPEAKER_COLUMN_NAMES` and, if the
        recording has no such label, stands for the name of its directory.

    Returns
    -------
    str
        The value.
    """
    if find_speaker_column([name]) is None:
        column = find_column_index(list(recording.labels), name, recording.source)
    elif (speaker_column := find_speaker_column(recording.labels)) is not None:
        column = speaker_column
    else:
        return Path(recording.source).absolute().parent.name
    values = recording.labels.iloc[:, column]
    if values.isna().any() or values.nunique() != 1:
        raise InputError(
            f"{recording.source}: `by` needs one value of {name!r} per recording, got "
            f"{values.nunique(dropna=False)}; fill in the column, or choose another",
            parameter="by",
            value=name,
        )
    return str(values.iloc[0])


def get_speaker_key(recording: Sensors) -> Hashable:
    """Return a key that is equal for all recordings of one speaker.

    Recordings belong to one speaker if they have the same speaker label and the same palate and
    pharynx traces. Recordings without a palate trace must also be in the same directory.

    Parameters
    ----------
    recording : Sensors
        One or more frames of a single speaker; see `split_by_speaker`.

    Returns
    -------
    hashable
        Opaque grouping key.
    """
    column = find_speaker_column(recording.labels)
    speaker = None if column is None else str(recording.labels.iloc[0, column])
    palate, pharynx = (
        None if trace is None else np.asarray(trace, dtype=np.float64).tobytes()
        for trace in (recording.palate, recording.pharynx)
    )
    directory = Path(recording.source).parent.resolve() if palate is None else None
    return speaker, palate, pharynx, directory
