"""Gesture landmarks from the signed velocity of a constriction degree."""

from bisect import bisect_left, bisect_right
from math import ceil, floor, isnan, nan

import numpy as np

from ..data.arrays import Array
from .gesture_signals import LANDMARKS, MISSING_DATA

NO_CONSTRICTION = "no constriction"
# Forced alignment misplaces boundaries by about this much.
_LABEL_TOLERANCE_SECONDS = 0.02
# A plateau farther than this from the interval belongs to another phone.
_MAX_PLATEAU_DISTANCE_SECONDS = 0.08
# Frames within this distance of the minimum count as maximally constricted.
_CONSTRICTION_TOLERANCE_MM = 1.0
# A reversal below this fraction of both adjacent movements is a ripple on a plateau.
_RIPPLE_FRACTION = 0.15
# A movement that stops farther than both of these from the minimum is followed by a second stage.
_MAX_PLATEAU_RANGE_FRACTION, _MIN_STAGE_MM = 0.3, 2.0


def find_signed_landmarks(
    degree: Array, intervals: Array, rate: float, *, threshold: float, min_amplitude: float
) -> tuple[Array, list[str]]:
    """Delimit the closing and opening movement around the constriction of each interval.

    Parameters
    ----------
    degree : ndarray of shape (n_frames,)
        Filtered constriction degree in mm: smaller is more constricted. NaN in gaps.
    intervals : ndarray of shape (n_gestures, 2)
        Start and end, as fractional frame indices.
    rate : float
        Frame rate in Hz.
    threshold : float
        Fraction of the peak velocity that delimits a movement.
    min_amplitude : float
        The smallest reversal that counts as a movement, in mm.

    Returns
    -------
    landmarks : ndarray of shape (n_gestures, 7)
        Fractional frame indices. NaN on failure, and for a movement that a gap or an end of the
        signal truncates.
    problems : list of str
        The reason for each failure, or "".
    """
    landmarks = np.full((len(intervals), len(LANDMARKS)), nan)
    problems = [""] * len(intervals)
    detector = _GestureDetector(degree, rate, threshold, min_amplitude)
    for row, (start, end) in enumerate(intervals.tolist()):
        landmarks[row], problems[row] = detector.find_landmarks(start, end)
    return landmarks, problems


class _GestureDetector:
    """The constrictions of one signal, each a minimum with its two adjacent maxima.

    Gaps are interpolated for the search, so that a gap cannot hide a constriction and select a
    neighbor's instead. Landmarks that depend on an interpolated frame are then discarded.
    """

    def __init__(self, degree: Array, rate: float, threshold: float, min_amplitude: float) -> None:
        self.rate, self.threshold = rate, threshold
        is_observed = np.isfinite(degree)
        self.gap_counts: list[int] = np.r_[0, np.cumsum(~is_observed)].tolist()
        self.constrictions: list[tuple[int, int, int]] = []
        if len(frames := np.flatnonzero(is_observed)) >= 3:
            degree = np.interp(np.arange(len(degree)), frames, degree[frames])
            # The searches read single elements, which is several times faster in a list.
            self.degree: list[float] = degree.tolist()
            self.velocity: list[float] = np.gradient(degree).tolist()
            extrema = _merge_ripples(self.degree, _find_extrema(degree, min_amplitude))
            # A constriction at an end of the signal is its own neighbor on that side.
            extrema = [*extrema[:1], *extrema, *extrema[-1:]]
            self.constrictions = [
                (before, index, after)
                for before, index, after in zip(extrema, extrema[1:], extrema[2:], strict=False)
                if degree[index] < max(degree[before], degree[after])
            ]
        self.last_frame = len(degree) - 1
        self.starts = [before if before < index else 0 for before, index, _ in self.constrictions]
        self.ends = [
            after if after > index else self.last_frame for _, index, after in self.constrictions
        ]

    def find_landmarks(self, start: float, end: float) -> tuple[list[float] | float, str]:
        """Return the landmarks and the problem for the interval from frame `start` to `end`."""
        if self._has_gap(start, end):
            return nan, MISSING_DATA
        tolerance = _LABEL_TOLERANCE_SECONDS * self.rate
        max_distance = _MAX_PLATEAU_DISTANCE_SECONDS * self.rate
        is_near_gap = self._has_gap(start - max_distance, end + max_distance)
        failure = nan, MISSING_DATA if is_near_gap else NO_CONSTRICTION
        first, last = start - tolerance, end + tolerance
        candidates = self.constrictions[
            bisect_left(self.ends, first) : bisect_right(self.starts, last)
        ]
        if not candidates:
            return failure
        before, index, after = min(
            candidates,
            key=lambda item: (max(start - item[1], item[1] - end, 0), self.degree[item[1]]),
        )
        closing = self._find_nearest_movement(index, before)
        opening = self._find_nearest_movement(index, after)
        plateau_onset = 0 if before == index else closing[2]
        plateau_offset = self.last_frame if after == index else opening[0]
        if isnan(plateau_onset + plateau_offset):  # The signal ends before the constriction.
            return nan, MISSING_DATA
        if max(start - plateau_offset, plateau_onset - end) > max_distance:
            return failure
        # Adjacent phones can share a long constriction, so only the labelled part is considered.
        bounds = self._find_constricted_range(before, index, after)
        center = sum(min(max(bound, first), last) for bound in bounds) / 2
        center = min(max(center, plateau_onset), plateau_offset)
        if self._has_gap(min(start, center), max(end, center)):
            return nan, MISSING_DATA
        problems = []
        for name, movement in (("closing", closing), ("opening", opening)):
            # The velocity at a frame depends on the two adjacent frames.
            if isnan(sum(movement)) or self._has_gap(
                min(movement[0], center) - 1, max(movement[2], center) + 1
            ):
                movement[:] = [nan] * 3
                problems.append(f"{name} movement truncated")
        if len(problems) == 2 and is_near_gap:
            return failure
        return [*closing, center, *opening], "; ".join(problems)

    def _has_gap(self, start: float, end: float) -> bool:
        """Test whether a frame from `start` to `end`, rounded outward, is missing."""
        first, last = max(floor(start), 0), min(ceil(end), self.last_frame)
        return first <= last and self.gap_counts[last + 1] > self.gap_counts[first]

    def _find_nearest_movement(self, minimum: int, maximum: int) -> list[float]:
        """Delimit the fastest movement between two extrema that reaches the constriction."""
        if minimum == maximum:
            return [nan] * 3
        degree, is_closing = self.degree, maximum < minimum
        while True:
            first, last = sorted((minimum, maximum))
            movement = self._delimit_movement(first, last, -1.0 if is_closing else 1.0)
            if isnan(crossing := movement[2 if is_closing else 0]):
                return movement
            boundary = ceil(crossing) if is_closing else floor(crossing)
            amplitude = degree[maximum] - degree[minimum]
            tolerance = max(_MAX_PLATEAU_RANGE_FRACTION * amplitude, _MIN_STAGE_MM)
            if not first < boundary < last or degree[boundary] - degree[minimum] <= tolerance:
                return movement
            maximum = boundary

    def _delimit_movement(self, first: int, last: int, sign: float) -> list[float]:
        """Return the onset, velocity peak and offset of the movement between two extrema."""
        velocity = self.velocity
        peak = velocity.index((max if sign > 0 else min)(velocity[first : last + 1]), first)
        if not sign * velocity[peak] > 0:  # Unfiltered noise can alternate from frame to frame.
            return [nan] * 3
        level = self.threshold * velocity[peak]
        onset, offset = (_find_crossing(velocity, peak, step, level, sign) for step in (-1, 1))
        if isnan(onset + offset):
            return [onset, peak, offset]
        previous, current, following = velocity[peak - 1 : peak + 2]
        curvature = previous - 2 * current + following
        vertex = peak + (previous - following) / (2 * curvature) if sign * curvature < 0 else peak
        return [onset, min(max(vertex, onset), offset), offset]

    def _find_constricted_range(self, before: int, index: int, after: int) -> list[float]:
        """Return the two frames around `index` at which the degree leaves its minimum."""
        degree = self.degree
        amplitude = min(degree[side] for side in (before, after) if side != index) - degree[index]
        level = degree[index] + min(_CONSTRICTION_TOLERANCE_MM, amplitude / 2)
        onset, offset = (_find_crossing(degree, index, step, level, -1.0) for step in (-1, 1))
        return [0 if isnan(onset) else onset, self.last_frame if isnan(offset) else offset]


def _find_crossing(values: list[float], index: int, step: int, level: float, sign: float) -> float:
    """Search from `index` for the interpolated frame at which ``sign * values`` falls to `level`.

    Returns NaN if the end of `values` comes first.
    """
    while 0 <= index + step < len(values):
        current, following = values[index], values[index + step]
        if not sign * following > sign * level:
            return index + step * (current - level) / ((current - following) or nan)
        index += step
    return nan


def _find_extrema(values: Array, min_amplitude: float) -> list[int]:
    """Return the indices of alternating extrema that differ by more than `min_amplitude`."""
    is_rising = np.diff(values) > 0
    turning_points = np.flatnonzero(is_rising[1:] != is_rising[:-1]) + 1
    extrema: list[int] = []
    direction = lowest = highest = 0
    for index in [*turning_points.tolist(), len(values) - 1]:
        value = values[index]
        lowest = index if value < values[lowest] else lowest
        highest = index if value > values[highest] else highest
        if direction <= 0 and value > values[lowest] + min_amplitude:
            extrema.append(lowest)
            direction, highest = 1, index
        elif direction >= 0 and value < values[highest] - min_amplitude:
            extrema.append(highest)
            direction, lowest = -1, index
    if direction:
        extrema.append(highest if direction > 0 else lowest)
    return extrema


def _merge_ripples(values: list[float], extrema: list[int]) -> list[int]:
    """Merge two minima that are separated only by a ripple, keeping the lower one."""
    merged: list[int] = []
    for index in extrema:
        merged.append(index)
        if len(merged) >= 5:
            before, left, ripple, right, after = map(values.__getitem__, merged[-5:])
            if 0 < ripple - max(left, right) < _RIPPLE_FRACTION * (min(before, after) - ripple):
                merged[-4:-1] = [merged[-4] if left <= right else merged[-2]]
    return merged
