"""Low-pass filtering of sensor trajectories, without crossing gaps."""

from dataclasses import replace

import numpy as np

from ..data.errors import InputError
from ..data.sensors import Sensors
from ..geometry.filtering import filter_low_pass

_FILTER_ORDER = 4


def smooth(sensors: Sensors, cutoff: float) -> Sensors:
    """Apply a fourth-order Butterworth low-pass filter, forward and backward (zero phase).

    Each contiguous segment of a sensor is filtered separately, so no value crosses a dropout, a
    skipped frame or the end of a recording. Missing frames stay missing.

    Parameters
    ----------
    sensors : Sensors
        A recording with a known frame rate.
    cutoff : float
        Cutoff frequency in Hz, below the Nyquist frequency.

    Returns
    -------
    Sensors
        A filtered copy.

    Examples
    --------
    >>> noisy = np.resize([1.0, -1.0], 200)[:, None, None] * np.ones(2)
    >>> filtered = smooth(Sensors(noisy, ("TT",), rate=100), 20)
    >>> bool(np.abs(filtered.points[50:150]).max() < 0.01)
    True
    """
    if sensors.rate is None:
        raise InputError(
            f"{sensors.source}: filtering requires the frame rate; pass `rate` in Hz",
            parameter="rate",
        )
    if not 0 < cutoff < sensors.rate / 2:
        raise InputError(
            f"{sensors.source}: `cutoff` must be between 0 and the Nyquist frequency "
            f"({sensors.rate / 2:g} Hz), got {cutoff:g}",
            parameter="cutoff",
            value=cutoff,
        )
    settling_frames = round(3 * sensors.rate / cutoff)
    points, breaks = sensors.points.copy(), sensors.breaks
    observed_mask = np.isfinite(points @ np.ones(points.shape[2]))
    unfiltered_count = 0
    for sensor_index, is_observed in enumerate(observed_mask.T):
        is_contiguous = is_observed[1:] & is_observed[:-1] & ~breaks[1:]
        starts = np.flatnonzero(is_observed & np.r_[True, ~is_contiguous])
        stops = np.flatnonzero(is_observed & np.r_[~is_contiguous, True]) + 1
        for start, stop in zip(starts, stops, strict=True):
            # In less than one period of the cutoff, the filter transient would distort the segment.
            if stop - start <= settling_frames // 3:
                unfiltered_count += int(stop - start)
                continue
            segment = points[start:stop, sensor_index]
            segment[:] = filter_low_pass(
                segment, cutoff / sensors.rate, order=_FILTER_ORDER, padding=settling_frames
            )
    steps = [f"low-pass filtered at {cutoff:g} Hz, never across a gap"]
    if unfiltered_count:
        steps.append(
            f"left {unfiltered_count:,} positions of {sensors.source} unfiltered, in segments "
            "shorter than one period of the cutoff"
        )
    return replace(sensors, points=points, steps=(*sensors.steps, *steps))
