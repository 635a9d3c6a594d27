"""Estimation of the palate from the positions of the tongue sensors."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.sensors import MIDSAGITTAL, Sensors
from .anatomy import tongue_sensors
from .gesture_signals import convert_numbers

MIN_PALATE_FRAMES = 100
_MAX_FRAMES = 200_000
_BIN_WIDTH_MM, _MIN_BIN_COUNT, _ENVELOPE_QUANTILE = 2.0, 5, 0.998
# The center of a sensor stays this far from the palate at contact.
_CLEARANCE_MM = 1.0
_ENVELOPE_STD_MM, _MARGIN_MM = 0.7, 12.0
# Prior on the distance from the upper incisors to the front of the tongue tip sensor's range.
_FRONT_DISTANCE_MM, _FRONT_DISTANCE_STD_MM = 7.0, 4.0
_MAX_EXTENT_MM = 150.0


@dataclass(frozen=True, eq=False)
class PalateEstimate:
    """The result of `estimate_palate`. It converts to the array `points`.

    Attributes
    ----------
    points : ndarray of shape (n_points, 2)
        The estimated trace from front to back, in mm and in the axes of the sensors.
    std : ndarray of shape (n_points,)
        Standard deviation of its height in mm, assuming that the tongue reached the palate.
    """

    points: Array
    std: Array

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> Array:
        return np.array(self.points, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.points)


def estimate_palate(points: ArrayLike | Sensors) -> PalateEstimate:
    """Estimate the midsagittal palate of a session that has no trace.

    The upper envelope of the tongue sensors, plus 1 mm, is fitted by a Gaussian process whose mean
    and covariance come from the palates of 41 speakers. Parts of the envelope that lie far below
    the fit are downweighted, because no sensor touched the palate there. The speech must include
    lingual consonants: with vowels alone, the estimate is too low.

    Parameters
    ----------
    points : array-like of shape (n_frames, n_sensors, 2), or Sensors
        At least 100 frames of the tongue sensors in mm, with x to the front, y up and any origin;
        NaN where missing. From `Sensors`, the tongue sensors are selected by name.

    Returns
    -------
    PalateEstimate
        The trace, which extends 12 mm beyond the range of the sensors at both ends.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-55, -8, (3000, 3))
    >>> y = 20 - (x + 40) ** 2 / 80 - rng.uniform(1, 12, x.shape)
    >>> trace = np.asarray(estimate_palate(np.stack([x, y], axis=2)))
    >>> round(float(trace[:, 1].max()))
    20
    """
    envelope_x, envelope_y = _compute_envelope(_validate_points(points)).T
    front, back = envelope_x.max(), envelope_x.min()
    trace_x = np.arange(front + _MARGIN_MM, back - _MARGIN_MM - 0.5, -1.0)
    x, count = np.r_[envelope_x, trace_x], len(envelope_x)
    heights = envelope_y + _CLEARANCE_MM
    means, variances, log_weights = [], [], []
    # The position of the incisors is unknown, so the fits for all positions are averaged.
    for z_score in np.linspace(-2.5, 2.5, 11):
        incisor_x = front + _FRONT_DISTANCE_MM + z_score * _FRONT_DISTANCE_STD_MM
        mean, covariance = _compute_prior(x - incisor_x)
        mean += np.median(heights - mean[:count])
        offsets, noise = heights - mean[:count], np.full(count, _ENVELOPE_STD_MM**2)
        for _ in range(12):
            precision = np.linalg.inv(covariance[:count, :count] + np.diag(noise))
            residuals = noise * (precision @ offsets)
            noise = _ENVELOPE_STD_MM**2 + 4 * np.minimum(residuals, 0) ** 2
        gain = covariance[count:, :count] @ precision
        means.append(mean[count:] + gain @ offsets)
        variances.append(np.diag(covariance)[count:] - np.vecdot(gain, covariance[count:, :count]))
        log_weights.append(
            (np.linalg.slogdet(precision)[1] - offsets @ precision @ offsets - z_score**2) / 2
        )
    weights = np.exp(np.array(log_weights) - max(log_weights))
    trace_y = np.average(means, axis=0, weights=weights)
    variance = np.average(variances + (means - trace_y) ** 2, axis=0, weights=weights)
    return PalateEstimate(np.column_stack([trace_x, trace_y]), np.sqrt(variance + _CLEARANCE_MM**2))


def _validate_points(points: ArrayLike | Sensors) -> Array:
    """Return the tongue positions as an array of shape (n_frames, n_sensors, 2)."""
    if isinstance(points, Sensors):
        if points.axes not in (None, MIDSAGITTAL) or not (names := tongue_sensors(points)):
            raise InputError(
                f"{points.source}: expected midsagittal sensors with names such as TT, TB and TD; "
                "apply measure.midsagittal, or pass the tongue positions as an array",
                parameter="points",
                value=points.names,
            )
        points = points.select(names)
    positions = convert_numbers(points, "points")
    if positions.ndim != 3 or positions.shape[2] != 2:
        raise InputError(
            f"`points` must have shape (n_frames, n_sensors, 2), got {positions.shape}",
            parameter="points",
            value=positions.shape,
        )
    positions = positions[np.isfinite(positions).all(axis=2).any(axis=1)]
    if len(positions) < MIN_PALATE_FRAMES:
        raise InputError(
            f"a palate estimate requires {MIN_PALATE_FRAMES} frames of tongue positions, got "
            f"{len(positions)}",
            parameter="points",
            value=len(positions),
        )
    return positions[:: 1 + len(positions) // _MAX_FRAMES]


def _compute_envelope(positions: Array) -> Array:
    """Return a point near the top of each vertical strip of `positions`, shape (n_strips, 2)."""
    pooled = positions[np.isfinite(positions).all(axis=2)]
    pooled = pooled[np.abs(pooled - np.median(pooled, axis=0)).max(axis=1) < _MAX_EXTENT_MM / 2]
    envelope = []
    if len(pooled):
        strips = (pooled[:, 0] - np.median(pooled[:, 0])) // _BIN_WIDTH_MM
        for strip in np.unique(strips):
            members = pooled[strips == strip]
            if len(members) >= max(_MIN_BIN_COUNT, 5e-4 * len(pooled)):
                height = np.quantile(members[:, 1], _ENVELOPE_QUANTILE, method="lower")
                envelope.append([members[members[:, 1] >= height, 0].mean(), height])
    if len(envelope) < 8:
        raise InputError(
            "a palate estimate requires tongue positions in mm that cover at least "
            f"{8 * _BIN_WIDTH_MM:g} mm from front to back, got {len(envelope) * _BIN_WIDTH_MM:g}",
            parameter="points",
        )
    return np.array(envelope)


@cache
def _load_palates() -> Array:
    """Load the reference palates: column 0 is x from the incisors, the others are heights."""
    with (files("kinetract.tongue.core") / "reference" / "palates.npy").open("rb") as file:
        return np.load(file).astype(np.float64)


def _compute_prior(x: Array) -> tuple[Array, Array]:
    """Return the prior mean and covariance of the palate's height at `x` mm from the incisors."""
    table = _load_palates()
    heights = np.array([np.interp(x, table[:, 0], column) for column in table[:, 1:].T])
    centered_x = x - x.mean()
    # Added to the anatomical variation: any vertical offset, a tilt of 6 degrees, and local detail.
    covariance = np.cov(heights.T) + 20.0**2 + 0.1**2 * np.outer(centered_x, centered_x)
    return heights.mean(axis=0), covariance + 0.7**2 * np.exp(-((x[:, None] - x) ** 2) / 2 / 6**2)
