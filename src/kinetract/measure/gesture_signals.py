"""Validation and filtering of the signals and intervals that gesture analysis takes."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.arrays import Array, find_runs
from ..data.errors import InputError
from ..geometry.filtering import filter_low_pass

LANDMARKS = ("GONS", "PVEL", "NONS", "MAXC", "NOFFS", "PVEL2", "GOFFS")
MISSING_DATA = "missing data"
# The conventional bandwidth of articulatory movement.
KINEMATICS_CUTOFF_HZ = 20.0
_FILTER_ORDER = 3
# Closer to the Nyquist frequency, the filter would ring and remove almost no noise.
_MAX_CUTOFF_RATE_FRACTION = 0.4


def validate_rate(rate: float | None) -> float:
    """Raise `InputError` unless `rate` is positive and finite.

    Parameters
    ----------
    rate : float or None
        Frame rate in Hz.

    Returns
    -------
    float
        `rate`.
    """
    if rate is None or not 0 < rate < np.inf:
        raise InputError(
            f"`rate` must be a positive frame rate in Hz, got {rate}", parameter="rate", value=rate
        )
    return float(rate)


def validate_signal(signal: ArrayLike, rate: float) -> Array:
    """Convert a distance or a trajectory to a two-dimensional array.

    Parameters
    ----------
    signal : array-like of shape (n_frames,) or (n_frames, 1, 2 or 3)
        Values in mm.
    rate : float
        Frame rate in Hz, which must be positive.

    Returns
    -------
    ndarray of shape (n_frames, n_dimensions)
        A copy in which every incomplete frame is NaN.
    """
    validate_rate(rate)
    values = convert_numbers(signal, "signal")
    if not (values.ndim == 1 or (values.ndim == 2 and 1 <= values.shape[1] <= 3)):
        raise InputError(
            "`signal` must be a distance of shape (frames,) or one sensor's positions of shape "
            f"(frames, 2 or 3), got {values.shape}",
            parameter="signal",
            value=values.shape,
        )
    values = values[:, None] if values.ndim == 1 else values
    return np.where(np.isfinite(values).all(axis=1, keepdims=True), values, np.nan)


def validate_intervals(intervals: ArrayLike) -> Array:
    """Convert time intervals to an array.

    Parameters
    ----------
    intervals : array-like of shape (n_intervals, 2) or (2,), or DataFrame
        Start and end in seconds. A table's `start` and `end` columns are matched by name.

    Returns
    -------
    ndarray of shape (n_intervals, 2)
        The intervals, which may contain NaN.
    """
    if isinstance(intervals, pd.DataFrame) and {"start", "end"} <= set(intervals):
        intervals = intervals[["start", "end"]]
    values = convert_numbers(intervals, "intervals")
    if values.shape in ((0,), (2,)):
        values = values.reshape(-1, 2)
    if values.ndim != 2 or values.shape[1] != 2:
        raise InputError(
            f"`intervals` must have shape (n, 2), start and end in seconds, got {values.shape}",
            parameter="intervals",
            value=values.shape,
        )
    if len(reversed_rows := np.flatnonzero(values[:, 1] < values[:, 0])):
        start, end = values[reversed_rows[0]]
        raise InputError(
            f"`intervals` row {reversed_rows[0]} ends at {end:g} s, before its start at "
            f"{start:g} s; pass start and end, not start and duration",
            parameter="intervals",
            value=(start, end),
        )
    return values


def filter_segments(values: Array, rate: float, cutoff: float) -> Array:
    """Low-pass filter each segment between gaps: third-order Butterworth, forward and backward.

    Parameters
    ----------
    values : ndarray of shape (n_frames,)
        The signal, with NaN in gaps.
    rate, cutoff : float
        Frame rate and cutoff frequency in Hz. Above 0.4 times `rate`, no filter is applied.

    Returns
    -------
    ndarray of shape (n_frames,)
        The filtered signal.
    """
    if cutoff > _MAX_CUTOFF_RATE_FRACTION * rate:
        return values
    filtered, padding = values.copy(), round(2 * rate / cutoff)
    for start, stop in find_runs(np.isfinite(values)):
        filtered[start:stop] = filter_low_pass(
            values[start:stop], cutoff / rate, order=_FILTER_ORDER, padding=padding
        )
    return filtered


def convert_numbers(values: ArrayLike, parameter: str) -> Array:
    """Convert `values` to float64, or raise an error that names `parameter`.

    Parameters
    ----------
    values : array-like
        Numbers of any shape.
    parameter : str
        The argument's name.

    Returns
    -------
    ndarray
        The values, copied only if necessary.
    """
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"`{parameter}` must be an array of numbers: {error}", parameter=parameter
        ) from error
