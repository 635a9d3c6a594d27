"""Estimation and removal of slow sensor drift over a session."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.sensors import Sensors
from .anatomy import compute_median
from .sensor_faults import compute_block_means, compute_energies, detect_faults
from .session_frames import validate_frames
from .tracking import MAX_MEDIAN_DISTANCE_MM

# In a shorter session, the trend reflects the speech material rather than the sensors.
MIN_DRIFT_SECONDS = 60.0
DRIFT_TIMESCALE_SECONDS = 30.0
SAMPLE_RATE_HZ = 25.0
_MAX_MEDIAN_SAMPLES = 2000


@dataclass(frozen=True, eq=False)
class DriftCorrection:
    """The result of `correct_drift`. It converts to the array `points`.

    Attributes
    ----------
    points : ndarray of shape (n_frames, n_sensors, 2 or 3)
        The corrected positions, in mm.
    drift : ndarray of shape (n_frames, n_sensors, 2 or 3)
        The trend that was subtracted, in mm.
    table : DataFrame
        For each `sensor`, the `range` and the `rms` of its trend, in mm.
    """

    points: Array
    drift: Array
    table: pd.DataFrame

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> Array:
        return np.array(self.points, dtype=dtype, copy=copy)


def correct_drift(
    points: ArrayLike | Sensors,
    *,
    rate: float | None = None,
    timescale: float = DRIFT_TIMESCALE_SECONDS,
) -> DriftCorrection:
    """Subtract each sensor's slow trend, keeping its mean position over the session.

    The trend is a local linear regression on time, with Gaussian weights. Pauses have almost no
    weight, because the rest posture differs from the mean posture of speech. The faults that
    `check_sensors` detects and positions over 50 mm from the sensor's median have none. In a
    blocked experiment, the trend can be the effect under study.

    Parameters
    ----------
    points : array-like of shape (n_frames, n_sensors, 2 or 3), or Sensors
        At least 60 s of one session in recording order, in mm; NaN where missing.
    rate : float, optional
        Frame rate in Hz. Required for an array.
    timescale : float, default 30
        Standard deviation of the Gaussian weights, in seconds of recorded data.

    Returns
    -------
    DriftCorrection
        The corrected `points`, the subtracted `drift`, and a `table` of its size.

    Examples
    --------
    >>> ramp = np.linspace(0, 3, 10_000)[:, None, None] * [1, 0]
    >>> correct_drift(ramp, rate=50).table.round(1)
       sensor  range  rms
    0       0    3.0  0.9
    """
    positions, rate, _ = validate_frames(points, rate)
    if not 1 <= timescale < np.inf:
        raise InputError(
            f"`timescale` must be at least 1 s, got {timescale:g}",
            parameter="timescale",
            value=timescale,
        )
    if len(positions) < MIN_DRIFT_SECONDS * rate:
        raise InputError(
            f"`correct_drift` requires at least {MIN_DRIFT_SECONDS:g} s of one session, got "
            f"{len(positions) / rate:.1f} s; pass all its recordings together",
            parameter="points",
            value=positions.shape,
        )
    step = max(round(rate / SAMPLE_RATE_HZ), 1)
    samples = positions[::step].copy()
    indices = np.flatnonzero(np.isfinite(samples).all(axis=2).any(axis=0))
    for fault in detect_faults(samples[:, indices], rate / step, {}):
        samples[fault.start : fault.stop, indices[fault.sensor_index]] = np.nan
    sample_indices, trend = estimate_trend(samples, rate / step, timescale)
    drift = interpolate_trend(np.arange(len(positions)), sample_indices * step, trend)
    positions -= drift
    names = points.names if isinstance(points, Sensors) else range(positions.shape[1])
    return DriftCorrection(positions, drift, summarize_trend(trend, list(names)))


def estimate_trend(
    points: Array, rate: float, timescale: float = DRIFT_TIMESCALE_SECONDS
) -> tuple[Array, Array]:
    """Estimate the slow trend of each sensor, at intervals of 1 s.

    Parameters
    ----------
    points : ndarray of shape (n_samples, n_sensors, n_dimensions)
        Positions in mm, at about 25 Hz.
    rate : float
        Sample rate in Hz.
    timescale : float, default 30
        As in `correct_drift`.

    Returns
    -------
    sample_indices : ndarray of shape (n_blocks,)
        The fractional sample index of each estimate.
    trend : ndarray of shape (n_blocks, n_sensors, n_dimensions)
        Offset from the sensor's mean position, in mm; 0 for a sensor without data.
    """
    offsets = points - compute_median(points[:: 1 + len(points) // _MAX_MEDIAN_SAMPLES])
    is_mistracked = np.vecdot(offsets, offsets) > MAX_MEDIAN_DISTANCE_MM**2
    del offsets
    if is_mistracked.any():
        points = np.where(is_mistracked[..., None], np.nan, points)
    block_size = max(round(rate), 1)
    means = compute_block_means(points, block_size)
    energies = np.nansum(compute_block_means(compute_energies(points), block_size), axis=1)
    activity = np.clip(energies / (0.25 * np.quantile(energies, 0.9) + 1e-12), 0.03, 1) ** 2
    weights = activity[:, None, None] * np.add.reduceat(
        np.isfinite(points), np.arange(0, len(points), block_size), dtype=np.float64
    )
    means = np.nan_to_num(means)
    means -= np.sum(weights * means, axis=0) / np.maximum(weights.sum(axis=0), 1e-12)
    std = timescale * rate / block_size
    radius = min(round(4 * std), len(means))
    lags = np.arange(-radius, radius + 1) / std

    def compute_moment(values: Array, power: int) -> Array:
        kernel = np.exp(-(lags**2) / 2) * lags**power
        return np.apply_along_axis(np.convolve, 0, values, kernel)[radius : radius + len(means)]

    total, first, second = (compute_moment(weights, power) for power in range(3))
    # A slight penalty on the slope limits extrapolation into long gaps.
    second += 1e-3 * total
    numerator = second * compute_moment(weights * means, 0)
    numerator -= first * compute_moment(weights * means, 1)
    determinant = total * second - first**2
    trend = np.divide(numerator, determinant, out=np.zeros_like(means), where=determinant > 0)
    trend = np.where(weights > 0, trend, np.nan).reshape(len(means), -1)
    trend = pd.DataFrame(trend).interpolate(limit_direction="both").fillna(0).to_numpy()
    return (np.arange(len(means)) + 0.5) * block_size - 0.5, trend.reshape(means.shape)


def interpolate_trend(indices: np.ndarray, trend_indices: Array, trend: Array) -> Array:
    """Interpolate a trend linearly between its frames.

    Parameters
    ----------
    indices : ndarray of shape (n_frames,)
        The requested frame indices.
    trend_indices : ndarray of shape (n_trend_frames,)
        Ascending frame indices of `trend`.
    trend : ndarray of shape (n_trend_frames, ...)
        Displacements in mm.

    Returns
    -------
    ndarray of shape (n_frames, ...)
        Displacements in mm; constant beyond the ends of `trend_indices`.
    """
    return np.apply_along_axis(lambda values: np.interp(indices, trend_indices, values), 0, trend)


def summarize_trend(trend: Array, names: list) -> pd.DataFrame:
    """Tabulate the size of each sensor's trend.

    Parameters
    ----------
    trend : ndarray of shape (n_trend_frames, n_sensors, n_dimensions)
        Displacements in mm.
    names : list
        Sensor names or indices.

    Returns
    -------
    DataFrame
        `sensor`, `range` (the diagonal of the bounding box) and `rms`, in mm.
    """
    return pd.DataFrame(
        {
            "sensor": names,
            "range": np.linalg.norm(np.ptp(trend, axis=0), axis=1),
            "rms": np.sqrt(np.mean(np.sum(trend**2, axis=2), axis=0)),
        }
    )
