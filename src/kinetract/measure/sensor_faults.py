"""Detection of sensors that detached, were reglued or were swapped during a session.

The input is a session subsampled to about 25 Hz. Each sensor's position and speed, relative to the
other sensors, are segmented into constant parts, which are compared with its usual state.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.arrays import Array, find_runs
from .anatomy import compute_median

DETACHED, REGLUED, SWAPPED = "detached", "reglued", "swapped"
MIN_SHIFT_MM = 4.0
_MIN_SECONDS = {DETACHED: 2.0, REGLUED: 10.0, SWAPPED: 0.5}
# Variation between 1 s blocks of intact speech, in position and in log relative speed.
_POSITION_STD_MM, _LOG_SPEED_STD = 2.0, 0.3
_SEGMENT_PENALTY, _MAX_SEGMENT_BLOCKS = 30.0, 120
# Displacements over two samples: the noise level, and the least RMS value of a moving sensor.
_NOISE_MM, _MIN_MOVEMENT_MM = 0.1, 0.4
# A more isolated sensor is a head reference, which may be stored in other coordinates.
_MAX_NEIGHBOR_DISTANCE_MM = 80.0


class Fault(NamedTuple):
    """A fault of one sensor, over the samples from `start` up to but excluding `stop`."""

    sensor_index: int
    kind: str
    start: int
    stop: int


class _State(NamedTuple):
    """Median position (n_sensors, n_dimensions) and mean squared displacement (n_sensors,)."""

    positions: Array
    energies: Array


def compute_block_means(values: Array, block_size: int) -> Array:
    """Average consecutive blocks of rows, ignoring NaN.

    Parameters
    ----------
    values : ndarray of shape (n_samples, ...)
        The values.
    block_size : int
        Rows per block; the last block may have fewer.

    Returns
    -------
    ndarray of shape (n_blocks, ...)
        The means; NaN for a block without values.
    """
    starts, is_observed = np.arange(0, len(values), block_size), np.isfinite(values)
    counts = np.add.reduceat(is_observed, starts, dtype=np.int64)
    sums = np.add.reduceat(np.where(is_observed, values, 0), starts)
    return sums / np.where(counts, counts, np.nan)


def compute_energies(points: Array) -> Array:
    """Compute each sensor's squared displacement over two samples.

    Parameters
    ----------
    points : ndarray of shape (n_samples, n_sensors, n_dimensions)
        Positions in mm.

    Returns
    -------
    ndarray of shape (n_samples, n_sensors)
        Squared displacements in mm²; NaN in the first two samples.
    """
    energies = np.full(points.shape[:2], np.nan)
    displacements = points[2:] - points[:-2]
    np.einsum("nsd,nsd->ns", displacements, displacements, out=energies[2:])
    return energies


def detect_faults(
    points: Array, rate: float, expected_directions: Mapping[tuple[int, int], Array]
) -> list[Fault]:
    """Detect swapped, detached and reglued sensors.

    Parameters
    ----------
    points : ndarray of shape (n_samples, n_sensors, n_dimensions)
        Positions in mm. Every sensor has at least one position.
    rate : float
        Sample rate in Hz.
    expected_directions : mapping of (int, int) to ndarray of shape (n_dimensions,)
        For sensor pairs whose anatomical order is known, the direction from the second sensor to
        the first. It determines which side of a swap is correct.

    Returns
    -------
    list of Fault
        The faults, in order of their start.
    """
    if points.shape[1] < 2:
        return []
    faults = list(_detect_swaps(points, rate, expected_directions))
    if faults:
        points = points.copy()
    for fault in faults:
        points[fault.start : fault.stop, fault.sensor_index] = np.nan
    energies = compute_energies(points)
    # A jump would otherwise dominate the mean squared displacement of its segment.
    energies = np.minimum(energies, pd.DataFrame(energies).quantile(0.99).to_numpy())
    for sensor_index in range(points.shape[1]):
        faults += _SensorHistory(points, energies, rate, sensor_index).detect_faults()
    return sorted(faults, key=lambda fault: fault.start)


def _detect_swaps(
    points: Array, rate: float, expected_directions: Mapping[tuple[int, int], Array]
) -> Iterator[Fault]:
    """Yield the intervals in which each of two sensors is at the other's usual position."""
    min_count = max(round(_MIN_SECONDS[SWAPPED] * rate), 2)
    for first, second in combinations(range(points.shape[1]), 2):
        differences = points[:, first] - points[:, second]
        rows = np.flatnonzero(np.isfinite(differences).all(axis=1))
        if len(rows) < 4 * min_count:
            continue
        differences = differences[rows]
        axis = np.linalg.eigh(differences.T @ differences)[1][:, -1]
        projections = differences @ axis
        separation = np.median(np.abs(projections))
        is_reversed = projections < 0
        if separation < MIN_SHIFT_MM or min(is_reversed.sum(), (~is_reversed).sum()) < min_count:
            continue
        if (direction := expected_directions.get((first, second))) is not None:
            is_reversed ^= bool(direction @ axis < 0)
        # Otherwise the initial order is correct, unless it lasts under a quarter of the session.
        elif is_reversed.mean() > (0.25 if is_reversed[0] else 0.75):
            is_reversed = ~is_reversed
        usual_positions = compute_median(points[rows[~is_reversed]][:, [second, first]])
        for start, stop in find_runs(is_reversed):
            if stop - start < min_count:
                continue
            offsets = compute_median(points[rows[start:stop]][:, [first, second]])
            offsets -= usual_positions
            if np.linalg.norm(offsets, axis=1).max() < 0.6 * separation:
                for sensor_index in (first, second):
                    yield Fault(sensor_index, SWAPPED, rows[start], rows[stop - 1] + 1)


def _find_segment_bounds(features: Array) -> list[int]:
    """Partition rows to minimize the squared error plus a penalty for each segment.

    The segment length is limited, which makes the dynamic program linear in the row count.
    """
    sums = np.vstack([np.zeros(features.shape[1]), np.cumsum(features, axis=0)])
    costs, previous_bounds = np.zeros(len(sums)), np.zeros(len(sums), dtype=int)
    lengths = np.arange(_MAX_SEGMENT_BLOCKS, 0, -1)
    for stop in range(1, len(sums)):
        start = max(stop - _MAX_SEGMENT_BLOCKS, 0)
        totals = sums[stop] - sums[start:stop]
        candidates = costs[start:stop] - np.vecdot(totals, totals) / lengths[start - stop :]
        best_index = candidates.argmin()
        costs[stop] = candidates[best_index] + _SEGMENT_PENALTY
        previous_bounds[stop] = start + best_index
    bounds = [len(features)]
    while bounds[-1]:
        bounds.append(int(previous_bounds[bounds[-1]]))
    return bounds[::-1]


class _SensorHistory:
    """The segments of one sensor, over the samples in which it has a position."""

    def __init__(self, points: Array, energies: Array, rate: float, sensor_index: int) -> None:
        self.rows = np.flatnonzero(np.isfinite(points[:, sensor_index]).all(axis=1))
        rows = slice(None) if len(self.rows) == len(points) else self.rows
        self.points, self.energies = points[rows], energies[rows]
        self.rate, self.sensor_index = rate, sensor_index
        self.other_indices = np.delete(np.arange(points.shape[1]), sensor_index)

    def detect_faults(self) -> list[Fault]:
        """Segment the session, and classify each segment against the sensor's usual state."""
        if len(self.rows) < 3 * _MIN_SECONDS[DETACHED] * self.rate:
            return []
        overall = self._summarize(slice(None))
        distances = np.linalg.norm(overall.positions - overall.positions[self.sensor_index], axis=1)
        if np.fmin.reduce(distances[self.other_indices]) > _MAX_NEIGHBOR_DISTANCE_MM:
            return []
        # The neighbors are the two nearest sensors that move; reference sensors come last.
        distances += 1e3 * ~(overall.energies > _MIN_MOVEMENT_MM**2)
        self.neighbor_indices = self.other_indices[distances[self.other_indices].argsort()[:2]]
        segments = self._split_segments(overall)
        if len(segments) < 2:
            return []
        states = [self._summarize(segment) for segment in segments]
        reference_rows = self._select_reference_rows(segments, states)
        reference = self._summarize(reference_rows)
        kinds = np.full(len(self.rows), "", dtype=object)
        is_detached = False
        for segment, state in zip(segments, states, strict=True):
            # A sensor stays detached until it moves again, including during pauses.
            is_detached = self._is_detached(state, reference, segment) or (
                is_detached and self._compare(state, reference)[1] < 0.55
            )
            if is_detached:
                kinds[segment] = DETACHED
            elif self._compare(state, reference)[0] > 0.75 * MIN_SHIFT_MM:
                kinds[segment] = REGLUED
        faults = []
        for kind in (DETACHED, REGLUED):
            for start, stop in find_runs(kinds == kind):
                if stop - start >= _MIN_SECONDS[kind] * self.rate and (
                    kind == DETACHED or self._is_reglued(start, stop, reference, reference_rows)
                ):
                    start, stop = self._refine_bound(start, -1), self._refine_bound(stop, 1)
                    faults.append(
                        Fault(self.sensor_index, kind, self.rows[start], self.rows[stop - 1] + 1)
                    )
        return faults

    def _summarize(self, rows: slice | np.ndarray) -> _State:
        points, energies = self.points[rows], self.energies[rows]
        return _State(
            compute_median(points[:: 1 + len(points) // 1000]),
            compute_block_means(energies, len(energies))[0],
        )

    def _split_segments(self, overall: _State) -> list[slice]:
        block_size = max(round(self.rate), 1)
        offsets = compute_block_means(self.points, block_size) - overall.positions
        common_offsets = np.nan_to_num(compute_median(offsets.swapaxes(0, 1)[self.other_indices]))
        energies = compute_block_means(self.energies, block_size) + _NOISE_MM**2
        neighbor_energies = np.nansum(energies[:, self.neighbor_indices], axis=1) + _NOISE_MM**2
        log_speeds = pd.Series(np.log(energies[:, self.sensor_index] / neighbor_energies) / 2)
        features = np.column_stack(
            [
                (offsets[:, self.sensor_index] - common_offsets) / _POSITION_STD_MM,
                log_speeds.fillna(log_speeds.median()).fillna(0) / _LOG_SPEED_STD,
            ]
        )
        bounds = np.minimum(np.multiply(_find_segment_bounds(features), block_size), len(self.rows))
        return [slice(start, stop) for start, stop in pairwise(bounds)]

    def _select_reference_rows(self, segments: list[slice], states: list[_State]) -> np.ndarray:
        """Select the most common state in which the sensor is attached."""
        lengths = np.array([segment.stop - segment.start for segment in segments])
        initial_state = states[int(np.argmax(lengths >= min(5 * self.rate, lengths.max())))]
        # A sensor can be detached for most of the session, so duration alone is not sufficient.
        is_attached = np.array(
            [
                not self._is_detached(state, initial_state, segment)
                for state, segment in zip(states, segments, strict=True)
            ]
        )
        positions = np.array([state.positions[self.sensor_index] for state in states])
        energies = np.nan_to_num([np.nansum(state.energies) for state in states])
        weights = is_attached * lengths * np.minimum(energies / (energies.max() + 1e-9) + 1e-3, 0.3)
        candidates = positions[np.argsort(-weights)[:50]]
        is_near = np.linalg.norm(candidates[:, None] - positions, axis=2) < 0.75 * MIN_SHIFT_MM
        is_reference = is_near[(is_near @ weights).argmax()] & is_attached
        return np.flatnonzero(np.repeat(is_reference, lengths))

    def _compare(self, state: _State, reference: _State) -> tuple[float, float, float]:
        """Return the unshared shift in mm, and the speed ratios of the sensor and its neighbors.

        The unshared shift is the least difference from the shift of another sensor, so it is small
        if the head or a whole articulator moved.
        """
        shifts = state.positions - reference.positions
        differences = np.linalg.norm(shifts[self.other_indices] - shifts[self.sensor_index], axis=1)
        ratios = np.sqrt((state.energies + _NOISE_MM**2) / (reference.energies + _NOISE_MM**2))
        return (
            np.fmin.reduce(differences),
            ratios[self.sensor_index],
            np.fmax.reduce(ratios[self.neighbor_indices]),
        )

    def _is_detached(self, state: _State, reference: _State, segment: slice) -> bool:
        """Test whether the sensor stopped moving with neighbors that still move."""
        shift, speed_ratio, neighbor_ratio = self._compare(state, reference)
        if not (reference.energies[self.sensor_index] > _MIN_MOVEMENT_MM**2):
            return False
        if not (neighbor_ratio > 0.5 and speed_ratio < 0.55 * min(neighbor_ratio, 1)):
            return False
        seconds = (segment.stop - segment.start) / self.rate
        is_mobile = reference.energies[self.sensor_index] > 0.3 * np.nanmax(reference.energies)
        if shift > MIN_SHIFT_MM and speed_ratio < 0.45 * neighbor_ratio:
            # A sensor that moves little, such as the upper lip's, can rest for seconds in speech.
            is_slow = reference.energies[self.sensor_index] < 0.15 * np.nanmax(reference.energies)
            return bool(seconds >= _MIN_SECONDS[REGLUED] or not is_slow)
        # A sensor can also settle near its mean position. A change of the speech material can
        # immobilize one too, but it also changes the relative speeds of the others.
        is_moving = reference.energies[self.other_indices] > _MIN_MOVEMENT_MM**2
        ratios = np.sqrt(state.energies / (reference.energies + 1e-12))[self.other_indices]
        ratios = ratios[is_moving & np.isfinite(ratios)]
        return bool(
            seconds >= 5
            and is_mobile
            and len(ratios) > 1
            and ratios.max() < 1.8 * ratios.min()
            and speed_ratio < 0.38 * np.median(ratios)
        )

    def _is_reglued(
        self, start: int, stop: int, reference: _State, reference_rows: np.ndarray
    ) -> bool:
        """Test for an abrupt shift that the positions of the other sensors do not explain."""
        shift, _, neighbor_ratio = self._compare(self._summarize(slice(start, stop)), reference)
        if not (shift > MIN_SHIFT_MM and neighbor_ratio > 0.5):
            return False
        width = round(_MIN_SECONDS[REGLUED] * self.rate)
        steps = [
            self._compare(
                self._summarize(slice(max(bound - width, 0), bound)),
                self._summarize(slice(bound, bound + width)),
            )[0]
            for bound in (start, stop)
            if 0 < bound < len(self.rows)
        ]
        if not any(step > 0.5 * shift for step in steps):
            return False
        offsets = np.nan_to_num(self.points - reference.positions)
        X = offsets[:, self.other_indices].reshape(len(offsets), -1)
        X, Y = np.column_stack([X, np.ones(len(X))]), offsets[:, self.sensor_index]
        residuals = Y - X @ np.linalg.lstsq(X[reference_rows], Y[reference_rows], rcond=1e-4)[0]
        covariance = residuals[reference_rows].T @ residuals[reference_rows] / len(reference_rows)
        residual = np.median(residuals[start:stop], axis=0)
        covariance += 0.25 * np.eye(len(covariance))
        return bool(residual @ np.linalg.solve(covariance, residual) > 2.0**2)

    def _refine_bound(self, bound: int, outward: int) -> int:
        """Move a block boundary to the best change point within 1.5 s, plus 0.2 s `outward`."""
        if not 0 < bound < len(self.rows):
            return bound
        radius = max(round(1.5 * self.rate), 1)
        start = max(bound - radius, 0)
        trajectory = self.points[:, self.sensor_index]
        window = trajectory[start : bound + radius]
        log_likelihoods = []
        for side in (
            trajectory[max(bound - 3 * radius, 0) : bound],
            trajectory[bound:][: 3 * radius],
        ):
            center = np.median(side, axis=0)
            variances = (1.5 * np.median(np.abs(side - center), axis=0)) ** 2 + 0.25
            log_likelihoods.append(
                -np.sum(2.5 * np.log1p((window - center) ** 2 / variances / 4), axis=1)
                - np.log(variances).sum() / 2
            )
        change = start + 1 + int(np.cumsum(log_likelihoods[0] - log_likelihoods[1]).argmax())
        # The refined bounds must not cross, even for the shortest fault.
        inward_limit = round(0.9 * self.rate)
        change = bound + outward * max(outward * (change - bound), -inward_limit)
        return int(np.clip(change + outward * round(0.2 * self.rate), 0, len(self.rows)))
