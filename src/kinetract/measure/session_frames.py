"""Conversion of arrays and `Sensors` to the frames that gap filling and drift correction use."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.sensors import Sensors
from .gesture_signals import convert_numbers, validate_rate


def get_frame_rate(sensors: Sensors) -> float | None:
    """Return the stated frame rate, or else the inverse of the median time step.

    Parameters
    ----------
    sensors : Sensors
        One or more recordings.

    Returns
    -------
    float or None
        Frame rate in Hz; None without increasing frame times.
    """
    if sensors.rate is not None or "time" not in sensors.labels:
        return sensors.rate
    time_step = sensors.labels["time"].diff().median()
    return 1 / time_step if time_step > 0 else None


def validate_frames(
    points: ArrayLike | Sensors, rate: float | None, groups: ArrayLike | None = None
) -> tuple[Array, float, np.ndarray]:
    """Validate a time series of sensor positions.

    Parameters
    ----------
    points : array-like of shape (n_frames, n_sensors, 2 or 3), or Sensors
        Positions; NaN where missing.
    rate : float or None
        Frame rate in Hz; by default that of `Sensors`.
    groups : array-like of shape (n_frames,), optional
        Labels of the runs of consecutive frames.

    Returns
    -------
    positions : ndarray of shape (n_frames, n_sensors, 2 or 3)
        A float64 copy.
    rate : float
        Frame rate in Hz.
    breaks : ndarray of bool, shape (n_frames,)
        True for the first frame of each run.
    """
    positions = convert_numbers(points, "points").copy()
    if positions.ndim != 3 or positions.shape[2] not in (2, 3) or not positions.size:
        raise InputError(
            f"`points` must have shape (n_frames, n_sensors, 2 or 3), got {positions.shape}",
            parameter="points",
            value=positions.shape,
        )
    positions[np.isinf(positions)] = np.nan
    breaks = np.arange(len(positions)) == 0
    if isinstance(points, Sensors):
        breaks, rate = points.breaks, get_frame_rate(points) if rate is None else rate
    rate = validate_rate(rate)
    if groups is not None:
        labels = np.asarray(groups)
        if labels.shape != breaks.shape:
            raise InputError(
                f"`groups` must have one label for each of the {len(breaks)} frames, got shape "
                f"{labels.shape}",
                parameter="groups",
                value=labels.shape,
            )
        breaks[1:] |= np.diff(pd.factorize(labels)[0]) != 0
    return positions, rate, breaks
