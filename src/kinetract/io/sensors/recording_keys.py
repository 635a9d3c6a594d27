"""Assigning the rows of a sensor table to recordings, and sorting them in time."""

import numpy as np
import pandas as pd

from ...data.errors import InputError
from ...data.names import normalize_name
from ...data.speakers import find_speaker_column
from ..table_selection import format_row_location
from .columns import estimate_rate

_SESSION_KEYS = ("session", "block")
_TRIAL_KEYS = ("file", "filename", "fname", "sweep", "trial", "item", "repetition", "rep", "token")


def qualify_recordings(table: pd.DataFrame, labels: pd.DataFrame, stored_name: str | None) -> None:
    """Make the label `recording` identify one recording, in place.

    Speakers, sessions and blocks often reuse trial numbers. The label then joins the values of
    the columns that distinguish them, as in "P1/7".

    Parameters
    ----------
    table : DataFrame
        The table as read, for locations in error messages.
    labels : DataFrame
        Its non-coordinate columns, with standard names for known roles.
    stored_name : str or None
        The name of the column `recording` in the file, under which its values are kept.
    """
    key_names = ["recording"] if "recording" in labels else []
    if key_names and (is_missing := labels["recording"].isna().to_numpy()).any():
        raise InputError(
            f"{format_row_location(table, int(is_missing.argmax()))}: {stored_name!r} is "
            "missing; fill it in on every row"
        )

    def count_groups(names: list[str]) -> int:
        return len(labels[names].drop_duplicates()) if names else 1

    speaker_column = find_speaker_column(labels)
    speaker_names = [] if speaker_column is None else [labels.columns[speaker_column]]
    if speaker_names and count_groups(speaker_names + key_names) > count_groups(key_names):
        key_names = speaker_names + key_names
    frame_names = [name for name in ("frame", "time") if name in labels]
    row_names = frame_names + (["sensor"] if "sensor" in labels else [])
    for key in (*_SESSION_KEYS, *_TRIAL_KEYS):
        name = next((name for name in labels if normalize_name(name) == key), None)
        if name is None:
            continue
        if frame_names:
            # One clock may run through several trials, which then remain one recording.
            names = key_names + row_names
            is_needed = count_groups(names) < len(labels) and (
                count_groups([name, *names]) > count_groups(names)
            )
        else:
            is_needed = key in _SESSION_KEYS and (
                count_groups([name, *key_names]) > count_groups(key_names)
            )
        if is_needed:
            is_outer = key in _SESSION_KEYS and "recording" in key_names
            key_names.insert(key_names.index("recording") if is_outer else len(key_names), name)
    if key_names in ([], ["recording"]):
        return
    codes = labels.groupby(key_names, sort=False, dropna=False).ngroup().to_numpy()
    keys = labels[key_names].iloc[np.unique(codes, return_index=True)[1]]
    names = ["/".join(map(str, key)) for key in keys.itertuples(index=False)]
    if stored_name not in (None, "recording"):
        labels[stored_name] = labels["recording"]
    labels["recording"] = pd.array(names, dtype="str").take(codes)


def find_frame_order(labels: pd.DataFrame) -> np.ndarray | None:
    """Find the order that makes each recording of a wide table contiguous and chronological.

    Parameters
    ----------
    labels : DataFrame
        One row per frame.

    Returns
    -------
    ndarray of int, shape (n_frames,), or None
        Row indices; None if the rows are in order, or are not frames at a regular rate. Recordings
        keep their order of appearance.
    """
    codes = labels["recording"].factorize()[0] if "recording" in labels else np.zeros(len(labels))
    clock = labels.get("time", labels.get("frame"))
    if clock is None or clock.dtype.kind not in "fiu":
        return None
    times = clock.to_numpy(dtype=np.float64)
    if ((codes[1:] > codes[:-1]) | (codes[1:] == codes[:-1]) & (times[1:] > times[:-1])).all():
        return None
    time_order = np.lexsort((times, codes))
    steps = np.diff(times[time_order])[np.diff(codes[time_order]) == 0]
    # A clock that restarts marks unlabelled trials, which sorting would interleave.
    is_one_clock = len(steps) and estimate_rate(steps / max(np.median(steps), 1e-9) / 100)
    return time_order if is_one_clock else None
