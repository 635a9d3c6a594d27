"""Detection of tracking failures, and interpolation between frames without crossing gaps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.sensors import Sensors
from .anatomy import compute_median_positions

# Physiological limits on distance from the median position and on speed, and a noise allowance.
MAX_MEDIAN_DISTANCE_MM, MAX_SPEED_MM_PER_S, _NOISE_MM = 50.0, 800.0, 2.0
# Two jumps within this interval delimit a single tracking failure.
_EXCURSION_SECONDS = 0.1
_TIME_TOLERANCE_SECONDS = 1e-7
MISTRACKED = "mistracked"


def tracking_failures(sensors: Sensors) -> np.ndarray:
    """Flag physiologically impossible sensor positions.

    These are the frames on both sides of a jump faster than 800 mm/s (plus 2 mm of noise), the
    frames between a jump and another jump or a dropout within 0.1 s, and positions over 50 mm from
    the sensor's median.

    Parameters
    ----------
    sensors : Sensors
        A recording in mm, with frame times.

    Returns
    -------
    ndarray of bool, shape (n_frames, n_sensors)
        True for tracking failures. Missing positions are False.

    Examples
    --------
    >>> points = np.zeros((6, 1, 2))
    >>> points[3] = 20
    >>> tracking_failures(Sensors(points, ("TT",), rate=100))[:, 0].astype(int)
    array([0, 0, 1, 1, 1, 0])
    """
    points, times = sensors.points, sensors.times
    is_failed = np.zeros(points.shape[:2], dtype=bool)
    time_steps = np.diff(times)
    max_displacements = MAX_SPEED_MM_PER_S * time_steps + _NOISE_MM
    for name, median in compute_median_positions(sensors).items():
        sensor_index = sensors.names.index(name)
        trajectory = points[:, sensor_index]
        is_failed[:, sensor_index] = _compute_norms(trajectory - median) > MAX_MEDIAN_DISTANCE_MM
        is_jump = _compute_norms(trajectory[1:] - trajectory[:-1]) > max_displacements
        if not is_jump.any():
            continue
        jump_indices = np.flatnonzero(is_jump & ~sensors.breaks[1:]).tolist()
        for index, next_index in zip(
            jump_indices, jump_indices[1:] + jump_indices[-1:], strict=True
        ):
            # Time restarts in each recording, so jumps in two recordings can have close times.
            is_excursion = (
                times[next_index] - times[index] <= _EXCURSION_SECONDS
                and (time_steps[index:next_index] > 0).all()
            )
            is_failed[index : (next_index if is_excursion else index) + 2, sensor_index] = True
            # A failure can also end in a dropout, or begin in one.
            for first, step in ((index + 1, 1), (index, -1)):
                last = _find_dropout_frame(trajectory, times, first, step)
                is_failed[min(first, last) : max(first, last) + 1, sensor_index] = True
    return is_failed & ~np.isnan(points).any(axis=2) if is_failed.any() else is_failed


def _find_dropout_frame(trajectory: Array, times: Array, start: int, step: int) -> int:
    """Search from `start` in direction `step` for a missing frame within 0.1 s; else `start`."""
    index = start + step
    while (
        0 <= index < len(times) and 0 < step * (times[index] - times[start]) <= _EXCURSION_SECONDS
    ):
        if np.isnan(trajectory[index, 0]):
            return index
        index += step
    return start


def _compute_norms(vectors: Array) -> Array:
    """Return the length of each row, without the temporary arrays of `np.linalg.norm`."""
    squares = np.einsum("nd,nd->n", vectors, vectors)
    return np.sqrt(squares, out=squares)


def remove_tracking_failures(sensors: Sensors) -> tuple[Sensors, np.ndarray]:
    """Replace the positions that `tracking_failures` flags with NaN.

    Parameters
    ----------
    sensors : Sensors
        A recording in mm, with frame times.

    Returns
    -------
    tracked : Sensors
        A copy without those positions; `sensors` itself if there are none.
    is_failed : ndarray of bool, shape (n_frames, n_sensors)
        The result of `tracking_failures`.
    """
    is_failed = tracking_failures(sensors)
    if is_failed.any():
        sensors = replace(sensors, points=np.where(is_failed[..., None], np.nan, sensors.points))
    return sensors, is_failed


def has_data(sensors: Sensors, names: Sequence[str]) -> np.ndarray:
    """Test whether sensors have a position in at least one frame.

    Parameters
    ----------
    sensors : Sensors
        The recording.
    names : sequence of str
        The sensors to test.

    Returns
    -------
    ndarray of bool, shape (n_names,)
        True for each sensor with data.
    """
    return sensors.select(names).missing.to_numpy() < len(sensors)


class FrameInterpolator:
    """Linear interpolation between the adjacent frames of one recording.

    Parameters
    ----------
    recording : Sensors
        Provides the frame times and discontinuities.
    times : ndarray of shape (n_times,)
        Query times in seconds.

    Attributes
    ----------
    is_covered : ndarray of bool, shape (n_times,)
        False for times outside the recording or within skipped frames.
    """

    def __init__(self, recording: Sensors, times: Array) -> None:
        frame_times = recording.times
        if not pd.Index(frame_times).is_monotonic_increasing:
            raise InputError(
                f"{recording.source}: frame times are missing or decreasing; store one recording "
                "per file, or identify the recordings in a column named 'recording'"
            )
        indices = np.searchsorted(frame_times, times + _TIME_TOLERANCE_SECONDS) - 1
        self.previous_indices = indices.clip(0)
        time_offsets = times - frame_times[self.previous_indices]
        is_at_frame = np.abs(time_offsets) <= _TIME_TOLERANCE_SECONDS
        self.next_indices = np.where(
            is_at_frame,
            self.previous_indices,
            np.minimum(self.previous_indices + 1, len(frame_times) - 1),
        )
        is_between_frames = (
            (indices >= 0)
            & (self.next_indices > self.previous_indices)
            & ~recording.breaks[self.next_indices]
        )
        self.is_covered = is_at_frame | is_between_frames
        frame_intervals = frame_times[self.next_indices] - frame_times[self.previous_indices]
        self.weights = np.divide(
            time_offsets, frame_intervals, out=np.zeros(len(times)), where=is_between_frames
        )

    def interpolate_points(self, points: Array) -> Array:
        """Interpolate per-frame values at the query times.

        Parameters
        ----------
        points : ndarray of shape (n_frames, n_sensors, n_dimensions)
            Values at each frame.

        Returns
        -------
        ndarray of shape (n_times, n_sensors, n_dimensions)
            NaN where a time is not covered, or either adjacent frame is missing.
        """
        values: Array = points.take(self.previous_indices, axis=0)
        values[~self.is_covered] = np.nan
        rows = np.flatnonzero(self.next_indices != self.previous_indices)
        values[rows] += self.weights[rows, None, None] * (
            points[self.next_indices[rows]] - values[rows]
        )
        return values


def interpolate_session(
    recordings: Sequence[Sensors], times: Sequence[Array], all_frames: Sensors
) -> tuple[Array, np.ndarray, np.ndarray]:
    """Interpolate the positions of several recordings, as `FrameInterpolator` does.

    Parameters
    ----------
    recordings : sequence of Sensors
        One speaker's midsagittal recordings.
    times : sequence of ndarray
        Query times of each recording, in seconds.
    all_frames : Sensors
        The concatenated recordings, which define the order of the sensors and frames.

    Returns
    -------
    points : ndarray of shape (n_times, n_sensors, 2)
        Positions in mm.
    adjacent_frames : ndarray of int, shape (2, n_times)
        The indices into `all_frames` from which each time is interpolated.
    is_covered : ndarray of bool, shape (n_times,)
        False for times outside their recording or within skipped frames.
    """
    points = np.full((sum(map(len, times)), len(all_frames.names), 2), np.nan)
    adjacent_frames, is_covered = np.zeros((2, len(points)), int), np.zeros(len(points), bool)
    row_offset = frame_offset = 0
    for recording, query_times in zip(recordings, times, strict=True):
        interpolator = FrameInterpolator(recording, query_times)
        rows = slice(row_offset, row_offset := row_offset + len(query_times))
        sensor_indices = list(map(all_frames.index, recording.names))
        points[rows, sensor_indices] = interpolator.interpolate_points(recording.points)
        is_covered[rows] = interpolator.is_covered
        adjacent_frames[:, rows] = interpolator.previous_indices, interpolator.next_indices
        adjacent_frames[:, rows] += frame_offset
        frame_offset += len(recording)
    return points, adjacent_frames, is_covered
