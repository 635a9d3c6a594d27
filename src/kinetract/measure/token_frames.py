"""The tokens that frame annotations define, and the frame at each measurement time."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.errors import InputError
from .gesture_signals import LANDMARKS

# Frames further apart than this, in seconds, are never consecutive.
MAX_FRAME_PERIOD = 0.1
_MAX_SKIPPED_PERIODS = 3.5


def parse_measurement_times(at: float | str | Sequence[float | str]) -> list[float] | list[str]:
    """Validate measurement times.

    Parameters
    ----------
    at : float, str or sequence of these
        Fractions of the labelled interval, or names of gesture landmarks in any letter case.

    Returns
    -------
    list of float, or list of str
        The distinct fractions or landmarks.
    """
    items = [at] if isinstance(at, Real | float | str) else list(at)
    names = list(dict.fromkeys(str(item).upper() for item in items))
    if names and set(names) <= set(LANDMARKS):
        return names
    fractions = pd.Series(pd.to_numeric(names, errors="coerce"), dtype=float)
    if not names or not fractions.between(0, 1).all():
        raise InputError(
            f"`at` must be fractions from 0 to 1, or else landmarks ({', '.join(LANDMARKS)}), "
            f"got {at!r}",
            parameter="at",
            value=at,
        )
    return fractions.drop_duplicates().tolist()


def build_annotation_tier(times: Array, annotations: pd.Series) -> pd.DataFrame:
    """Convert one recording's frame annotations, as AAA exports them, to intervals.

    Parameters
    ----------
    times : ndarray of shape (n_frames,)
        Ascending frame times in seconds.
    annotations : Series of shape (n_frames,)
        Each frame's annotation. Intervals of different annotations may overlap.

    Returns
    -------
    DataFrame
        `start`, `end` and `label` of each run of consecutive frames with one annotation.
    """
    intervals = []
    labels = annotations.astype("str").fillna("").to_numpy()
    for label in dict.fromkeys(labels):
        label_times = np.unique(times[labels == label])
        max_step = min(MAX_FRAME_PERIOD, _MAX_SKIPPED_PERIODS * _estimate_period(label_times))
        runs = np.split(label_times, np.flatnonzero(np.diff(label_times) > max_step) + 1)
        intervals += [(run[0], run[-1], label) for run in runs]
    return pd.DataFrame(intervals, columns=["start", "end", "label"])


def find_nearest_frames(times: Array, targets: Array) -> np.ndarray:
    """Find the frame nearest to each target time.

    Parameters
    ----------
    times : ndarray of shape (n_frames,)
        Ascending frame times of one recording, in seconds.
    targets : ndarray of shape (n_targets,)
        Times in seconds, or NaN.

    Returns
    -------
    ndarray of int, shape (n_targets,)
        Frame indices; -1 where no frame is within one frame period.
    """
    indices = np.searchsorted((times[:-1] + times[1:]) / 2, targets - 1e-9)
    return np.where(np.abs(times[indices] - targets) <= _estimate_period(times), indices, -1)


def _estimate_period(times: Array) -> float:
    """Return the median time step in seconds, up to `MAX_FRAME_PERIOD`."""
    steps = np.diff(np.unique(times))
    return min(MAX_FRAME_PERIOD, float(np.median(steps))) if len(steps) else MAX_FRAME_PERIOD
