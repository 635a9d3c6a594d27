"""Velocities of a signal, and its trajectories over normalized time."""

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from .gesture_signals import convert_numbers, validate_intervals, validate_rate

_FRAME_DECIMALS = 6


def compute_velocities(signal: ArrayLike, *, rate: float) -> Array:
    """Differentiate a signal in time: v[i] = (x[i + 1] − x[i − 1]) × rate / 2.

    Parameters
    ----------
    signal : array-like of shape (n_frames, ...)
        Consecutive frames of one recording, in mm. Filter noisy data first, with `smooth`.
    rate : float
        Frame rate in Hz.

    Returns
    -------
    ndarray of shape (n_frames, ...)
        Velocity in mm/s. NaN in the first and last frame, and in and next to missing frames.

    Examples
    --------
    >>> compute_velocities([0, 1, 3, 6], rate=100)
    array([ nan, 150., 250.,  nan])
    """
    validate_rate(rate)
    values = np.atleast_1d(convert_numbers(signal, "signal"))
    velocities = np.full(values.shape, np.nan)
    velocities[1:-1] = (values[2:] - values[:-2]) * rate / 2
    return np.where(np.isnan(values), np.nan, velocities)


def normalize_time(
    signal: ArrayLike, intervals: ArrayLike, *, rate: float, n_samples: int = 21
) -> Array:
    """Sample a signal at equal fractions of each interval, by linear interpolation.

    Parameters
    ----------
    signal : array-like of shape (n_frames, ...)
        Consecutive frames of one recording. Frame 0 is at time 0.
    intervals : array-like of shape (n_intervals, 2)
        Start and end in seconds, such as ``gestures[["GONS", "GOFFS"]]``.
    rate : float
        Frame rate in Hz.
    n_samples : int, default 21
        Number of samples, from the start to the end inclusive.

    Returns
    -------
    ndarray of shape (n_intervals, n_samples, ...)
        NaN where a time is missing, outside the signal or next to a missing frame.

    Examples
    --------
    >>> normalize_time([0, 1, 3, 6], [[0.0, 0.03]], rate=100, n_samples=3)
    array([[0., 2., 6.]])
    """
    validate_rate(rate)
    values = np.atleast_1d(convert_numbers(signal, "signal"))
    start, end = validate_intervals(intervals).T[..., None] * rate
    frames = (start + build_time_fractions(n_samples) * (end - start)).round(_FRAME_DECIMALS)
    # Times outside the signal index an appended frame of NaN.
    frames = np.where((frames >= 0) & (frames <= len(values) - 1), frames, len(values))
    values = np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])
    lower, upper = values[np.floor(frames).astype(int)], values[np.ceil(frames).astype(int)]
    weights = (frames % 1).reshape(*frames.shape, *[1] * (values.ndim - 1))
    return lower + weights * (upper - lower)


def build_time_fractions(n_samples: int) -> Array:
    """Return equally spaced fractions of an interval.

    Parameters
    ----------
    n_samples : int
        Number of fractions, from 2 to 1000.

    Returns
    -------
    ndarray of shape (n_samples,)
        From 0 to 1 inclusive.
    """
    if n_samples not in range(2, 1001):
        raise InputError(
            f"`n_samples` must be an integer from 2 to 1000, got {n_samples}",
            parameter="n_samples",
            value=n_samples,
        )
    return np.linspace(0, 1, int(n_samples))
