"""Gesture landmarks from tangential speed, by the algorithm of Tiede's MVIEW (`lp_findgest`)."""

import numpy as np

from ..data.arrays import Array, find_runs
from ..geometry.filtering import filter_low_pass
from .gesture_signals import LANDMARKS, MISSING_DATA

_CUTOFF_RATE_FRACTION, _FILTER_ORDER, _PADDING_FRAMES = 0.1, 3, 9
# The speed between two minima must vary by these fractions of its maximum to count as a movement.
_CLOSING_RANGE_FRACTION, _OPENING_RANGE_FRACTION = 0.2, 0.15


def compute_speed(positions: Array) -> Array:
    """Compute tangential speed by central differences, with the end frames repeated.

    Parameters
    ----------
    positions : ndarray of shape (n_frames, n_dimensions)
        Positions in mm.

    Returns
    -------
    ndarray of shape (n_frames,)
        Speed in mm per frame.
    """
    padded = np.concatenate([positions[:1], positions, positions[-1:]])
    return np.linalg.norm(padded[2:] - padded[:-2], axis=1) / 2


def find_mview_landmarks(speed: Array, seeds: Array, threshold: float) -> tuple[Array, list[str]]:
    """Delimit the gesture around the speed minimum that is nearest to each seed.

    Parameters
    ----------
    speed : ndarray of shape (n_frames,)
        The result of `compute_speed`.
    seeds : ndarray of shape (n_gestures,)
        Frame indices, within the signal.
    threshold : float
        Fraction of the peak speed that delimits a movement.

    Returns
    -------
    landmarks : ndarray of shape (n_gestures, 7)
        Frame indices; NaN on failure.
    problems : list of str
        The reason for each failure, or "".
    """
    landmarks = np.full((len(seeds), len(LANDMARKS)), np.nan)
    if np.isfinite(speed).sum() <= _PADDING_FRAMES:
        return landmarks, [MISSING_DATA] * len(seeds)
    speed = speed - np.nanmin(speed)
    filtered = _filter_speed(speed)
    is_rising = np.diff(filtered) > 0
    minima = np.flatnonzero(is_rising & np.r_[True, ~is_rising[:-1]])
    max_speed = filtered.max()
    problems = [""] * len(seeds)
    for row, seed in enumerate(seeds):
        rank = int(np.abs(minima - seed).argmin()) if len(minima) else 0
        if not 0 < rank < len(minima) - 1:
            is_missing = np.isnan(speed[int(seed)])
            problems[row] = MISSING_DATA if is_missing else "at the first or last speed minimum"
            continue
        center = minima[rank]
        first = _find_bound(filtered, minima[rank::-1], _CLOSING_RANGE_FRACTION * max_speed, 0)
        last = _find_bound(
            filtered, minima[rank:], _OPENING_RANGE_FRACTION * max_speed, len(speed) - 1
        )
        window = speed[first : last + 1]
        if (indices := _delimit_gesture(window, center - first, threshold)) is None:
            problems[row] = MISSING_DATA if np.isnan(window).any() else "no movement"
        else:
            landmarks[row] = first + indices
    return landmarks, problems


def _filter_speed(speed: Array) -> Array:
    """Fill gaps as MVIEW does, then apply its zero-phase low-pass filter."""
    filled = speed.copy()
    for start, stop in find_runs(np.isnan(speed)):
        left = speed[start - 1] if start else speed[stop]
        right = speed[stop] if stop < len(speed) else left
        filled[start:stop] = np.linspace(left, right, stop - start) if stop - start > 1 else right
    return filter_low_pass(
        filled, _CUTOFF_RATE_FRACTION, order=_FILTER_ORDER, padding=_PADDING_FRAMES
    )


def _find_bound(filtered: Array, minima: np.ndarray, min_range: float, default: int) -> int:
    """Return the first of `minima` that is separated from ``minima[0]`` by a movement."""
    for index in minima[1:]:
        start, end = sorted((index, minima[0]))
        if np.ptp(filtered[start : end + 1]) > min_range:
            return int(index)
    return default


def _delimit_gesture(speed: Array, center: int, threshold: float) -> np.ndarray | None:
    """Return the seven landmark indices in a window of `speed`, or None if one does not exist."""
    is_missing = np.isnan(speed)
    peak_values = np.where(is_missing, -np.inf, speed)
    closing_peak = int(peak_values[: center + 1].argmax())
    opening_peak = center + int(peak_values[center:].argmax())
    valley = closing_peak + int(
        np.where(is_missing, np.inf, speed)[closing_peak : opening_peak + 1].argmin()
    )
    crossings = []
    for base, peak, selected in (
        (0, closing_peak, 0),
        (valley, closing_peak, -1),
        (valley, opening_peak, 0),
        (len(speed) - 1, opening_peak, -1),
    ):
        start, end = sorted((base, peak))
        is_moving = speed[start : end + 1] - speed[base] > threshold * (speed[peak] - speed[base])
        if not is_moving.any():
            return None
        crossings.append(start + np.flatnonzero(is_moving)[selected])
    onset, plateau_onset, plateau_offset, offset = crossings
    return np.array(
        [onset, closing_peak, plateau_onset, valley, plateau_offset, opening_peak, offset]
    )
