"""Quality control of a sensor session: faults, exclusions and drift, on the session's time axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..data.arrays import Array, find_runs
from ..data.errors import InputError
from ..data.names import normalize_name
from ..data.sensors import Sensors
from ..data.speakers import get_speaker_key, split_by_speaker
from .anatomy import TIP_NAMES, find_lip_sensors, tongue_sensors
from .drift import MIN_DRIFT_SECONDS, SAMPLE_RATE_HZ, estimate_trend, summarize_trend
from .exclusions import Exclusion, assign_exclusions, get_recording_name
from .sensor_faults import REGLUED, compute_block_means, detect_faults
from .session_frames import get_frame_rate

EXCLUDED = "excluded"
# Rows at a lower rate are tokens rather than frames.
_MIN_RATE_HZ = 20.0
_MIN_REPORTED_DRIFT_MM = 2.0
_MAX_DESCRIBED_FAULTS, _MAX_PLOTTED_SAMPLES = 12, 600
_FAULT_COLUMNS = ["sensor", "problem", "start", "end", "recording", "start_frame", "stop_frame"]


@dataclass(eq=False)
class SensorQuality:
    """The result of `check_sensors`.

    Session time is the time of the recordings placed end to end, in input order. Session frames are
    counted in the same way.

    Attributes
    ----------
    source : str
        Name of the first recording.
    names : list of str
        The sensors that have data.
    faults : DataFrame
        One row per interval: the `sensor`; the `problem` ("detached", "reglued", "swapped" or
        "excluded"); `start` and `end` in seconds of session time; the `recording` in which it
        starts; and the session frames from `start_frame` up to but excluding `stop_frame`.
    drift : DataFrame
        For each `sensor`, the `range` and `rms` of its slow trend in mm. Empty under 60 s.
    is_checked : bool
        False if detection was disabled, or the rows are not frames in mm at 20 Hz or more.
    times : ndarray of shape (n_times,)
        Session times of `positions`, in seconds.
    positions : ndarray of shape (n_times, n_sensors, 2 or 3)
        Mean positions around `times`, in mm.
    trend_frames, trend_times : ndarray of shape (n_blocks,)
        Fractional session frames, and session times, of `trend`.
    trend : ndarray of shape (n_blocks, n_sensors, 2 or 3)
        Slow trend in mm, relative to the sensor's mean position.
    """

    source: str
    names: list[str]
    faults: pd.DataFrame
    drift: pd.DataFrame = field(default_factory=pd.DataFrame)
    is_checked: bool = False
    times: Array = field(default_factory=lambda: np.empty(0))
    positions: Array = field(default_factory=lambda: np.empty((0, 0, 2)))
    trend_frames: Array = field(default_factory=lambda: np.empty(0))
    trend_times: Array = field(default_factory=lambda: np.empty(0))
    trend: Array = field(default_factory=lambda: np.empty((0, 0, 2)))

    def flag_frames(self, frames: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
        """Find the frames that each kind of fault affects.

        Parameters
        ----------
        frames : ndarray of int
            Session frame indices, in any shape.

        Yields
        ------
        sensor, problem : str
            Each combination in `faults`.
        is_affected : ndarray of bool
            In the shape of `frames`.
        """
        for (sensor, problem), rows in self.faults.groupby(["sensor", "problem"], sort=False):
            is_affected = np.zeros(frames.shape, dtype=bool)
            for start, stop in zip(rows["start_frame"], rows["stop_frame"], strict=True):
                is_affected |= (start <= frames) & (frames < stop)
            yield str(sensor), str(problem), is_affected

    def describe(self) -> list[str]:
        """Describe the faults, and any drift of 2 mm or more.

        Returns
        -------
        list of str
            One sentence per finding.
        """
        lines = [
            f"{fault.sensor} {fault.problem} from {fault.start:.1f} s (in {fault.recording}) to "
            f"{fault.end:.1f} s of the session"
            + ": it lies elsewhere than in the other frames"
            * (fault.problem == REGLUED)
            for fault in self.faults.head(_MAX_DESCRIBED_FAULTS).itertuples()
        ]
        if len(self.faults) > len(lines):
            lines.append(f"{len(self.faults) - len(lines):,} more intervals have a sensor fault")
        if self.is_checked and (self.faults["problem"] == EXCLUDED).all():
            lines.append("Found no detached, reglued or swapped sensor")
        if len(self.drift) and len(
            rows := self.drift[self.drift["range"] >= _MIN_REPORTED_DRIFT_MM]
        ):
            sizes = ", ".join(f"{row.sensor} {row.range:.1f}" for row in rows.itertuples())
            lines.append(f"Slow drift over the session, in mm: {sizes}")
        return lines


def check_sensors(
    recordings: Sensors | Sequence[Sensors], *, exclude: str | Sequence[str] = ()
) -> SensorQuality:
    """Detect detached, reglued and swapped sensors, and measure slow drift, in one session.

    Parameters
    ----------
    recordings : Sensors or sequence of Sensors
        One speaker's recordings in recording order, in mm.
    exclude : str or sequence of str, optional
        Sensors to disregard: "TT" throughout, "TT:12.5-30" or "TT:600-" in seconds of session time,
        and "TT@name" or "TT:1-2@name" in the recording of that name and its own time.

    Returns
    -------
    SensorQuality
        The `faults` and the `drift`.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(1000, 2, 2)) + [[-10, 0], [-30, 8]]
    >>> points[800:] = points[800:, ::-1]
    >>> check_sensors(Sensors(points, ("TT", "TB"), rate=100)).faults.iloc[:, :3].round()
      sensor  problem  start
    0     TT  swapped    8.0
    1     TB  swapped    8.0
    """
    recordings = [recordings] if isinstance(recordings, Sensors) else recordings
    return assess_session(recordings, assign_exclusions(exclude, [recordings])[0])


def check_sessions(recordings: Sequence[Sensors]) -> list[SensorQuality]:
    """Apply `check_sensors` to each session, as `kinetract info` does.

    Parameters
    ----------
    recordings : sequence of Sensors
        Recordings of any number of speakers. A session is the recordings with the same axes and
        speaker label that share a palate trace or, without one, a directory.

    Returns
    -------
    list of SensorQuality
        The findings for each session.
    """
    return [assess_session(session, ()) for session in group_sessions(recordings)]


def group_sessions(recordings: Sequence[Sensors]) -> list[list[Sensors]]:
    """Group recordings that have the same speaker (see `get_speaker_key`) and axes.

    Parameters
    ----------
    recordings : sequence of Sensors
        Recordings of any number of speakers.

    Returns
    -------
    list of list of Sensors
        The recordings of each session, in input order.
    """
    groups: dict[object, list[Sensors]] = {}
    for recording in recordings:
        layout = recording.axes, recording.points.shape[2]
        for part in split_by_speaker(recording) if len(recording) else ():
            groups.setdefault((layout, get_speaker_key(part)), []).append(part)
    return list(groups.values())


def assess_session(
    recordings: Sequence[Sensors], exclusions: Sequence[Exclusion], *, detect: bool = True
) -> SensorQuality:
    """Find the faults and drift of one session, as `check_sensors` does.

    Parameters
    ----------
    recordings : sequence of Sensors
        One speaker's recordings, in recording order.
    exclusions : sequence of Exclusion
        Sensors and time ranges to disregard.
    detect : bool, default True
        Whether to detect detached, reglued and swapped sensors.

    Returns
    -------
    SensorQuality
        The findings.
    """
    parts = [part for recording in recordings for part in recording.recordings()]
    if not parts:
        raise InputError("`recordings` must contain at least one frame", parameter="recordings")
    rate = get_frame_rate(parts[0]) or 0.0
    has_times = all("time" in part.labels for part in parts)
    is_series = has_times and rate >= _MIN_RATE_HZ and parts[0].unit == "mm"
    step = max(round(rate / SAMPLE_RATE_HZ), 1)
    names, samples = _subsample_session(parts, step)
    timeline = _Timeline(parts, rate) if is_series or exclusions else None
    quality = SensorQuality(
        get_recording_name(parts[0]), names, pd.DataFrame(columns=_FAULT_COLUMNS)
    )
    if timeline is None:
        return quality
    keys = list(map(normalize_name, names))
    intervals = [
        (keys.index(key), EXCLUDED, start, stop)
        for exclusion in exclusions
        if (key := normalize_name(exclusion.sensor)) in keys
        for start, stop in timeline.find_intervals(exclusion)
    ]
    if is_series and names:
        block_size = 1 + len(samples) // _MAX_PLOTTED_SAMPLES
        quality.positions = compute_block_means(samples, block_size)
        quality.times = compute_block_means(timeline.times[::step], block_size)
        _mask_intervals(samples, intervals, step)
        if detect:
            quality.is_checked = True
            intervals += _detect_intervals(samples, names, parts[0], rate, step)
            _mask_intervals(samples, intervals, step)
        if len(timeline.times) >= MIN_DRIFT_SECONDS * rate:
            sample_indices, quality.trend = estimate_trend(samples, rate / step)
            quality.trend_frames = sample_indices * step
            quality.trend_times = np.interp(
                sample_indices, np.arange(len(samples)), timeline.times[::step]
            )
            quality.drift = summarize_trend(quality.trend, names)
    records = [
        (names[index], kind, *timeline.describe_interval(start, stop))
        for index, kind, start, stop in sorted(intervals, key=lambda interval: interval[2])
    ]
    quality.faults = pd.DataFrame(records, columns=_FAULT_COLUMNS)
    return quality


type _Interval = tuple[int, str, int, int]


def _mask_intervals(samples: Array, intervals: Sequence[_Interval], step: int) -> None:
    for sensor_index, _, start, stop in intervals:
        samples[-(-start // step) : -(-stop // step), sensor_index] = np.nan


def _detect_intervals(
    samples: Array, names: list[str], recording: Sensors, rate: float, step: int
) -> list[_Interval]:
    """Detect faults among the sensors that still have data, as intervals of session frames."""
    indices = np.flatnonzero(np.isfinite(samples).all(axis=2).any(axis=0))
    directions = _list_expected_directions(recording, [names[index] for index in indices])
    # The frames between the last intact sample and the first faulty one count as faulty.
    return [
        (indices[index], kind, max((start - 1) * step + 1, 0), stop * step)
        for index, kind, start, stop in detect_faults(
            _select_sensors(samples, indices), rate / step, directions
        )
    ]


def _list_expected_directions(recording: Sensors, names: list[str]) -> dict[tuple[int, int], Array]:
    """List the known orders: the tip is in front of the tongue body, and the upper lip on top."""
    if recording.axes is None:
        return {}
    tongue, lips = tongue_sensors(recording), find_lip_sensors(recording)
    tips = [name for name in tongue if normalize_name(name) in {*TIP_NAMES, "t1"}]
    orders = [(tip, name, "front", "back") for tip in tips for name in tongue if name not in tips]
    orders += [(lips[0], lips[1], "up", "down")] if lips else []
    directions = {}
    for first, second, positive, negative in orders:
        if first in names and second in names:
            vector = np.array([(axis == positive) - (axis == negative) for axis in recording.axes])
            directions[names.index(first), names.index(second)] = vector
            directions[names.index(second), names.index(first)] = -vector
    return directions


def _subsample_session(parts: Sequence[Sensors], step: int) -> tuple[list[str], Array]:
    """Return the names of the sensors with data, and every `step`-th frame of the session."""
    names: dict[str, str] = {}
    for name in dict.fromkeys(name for part in parts for name in part.names):
        names.setdefault(normalize_name(name), name)
    keys, frame_offset = list(names), 0
    sample_count = -(-sum(map(len, parts)) // step)
    samples = np.full((sample_count, len(keys), parts[0].points.shape[2]), np.nan)
    for part in parts:
        points, start = part.points[-frame_offset % step :: step], -(-frame_offset // step)
        indices = np.array([keys.index(normalize_name(name)) for name in part.names], dtype=int)
        samples[start : start + len(points), indices] = points
        frame_offset += len(part)
    indices = np.flatnonzero(np.isfinite(samples).all(axis=2).any(axis=0))
    return [names[keys[index]] for index in indices], _select_sensors(samples, indices)


def _select_sensors(samples: Array, indices: np.ndarray) -> Array:
    """Select sensors by increasing `indices`, without a copy if that keeps all of them."""
    return samples if len(indices) == samples.shape[1] else samples[:, indices]


class _Timeline:
    """The session time of every frame."""

    def __init__(self, parts: Sequence[Sensors], rate: float) -> None:
        self.parts, self.bounds = parts, np.cumsum([0, *map(len, parts)])
        self.times, time_offset = np.empty(self.bounds[-1]), 0.0
        for part, start in zip(parts, self.bounds, strict=False):
            times = part.times
            # The first recording keeps its own time, so one recording needs no conversion.
            times = times - times[0] + time_offset if start else times
            self.times[start : start + len(part)] = times
            time_offset = times[-1] + (1 / rate if rate else 0)

    def find_intervals(self, exclusion: Exclusion) -> list[list[int]]:
        """Return the (start, stop) session frames of an exclusion."""
        times = self.times
        if exclusion.recording is not None:
            times = np.full(len(times), np.nan)
            for part, start in zip(self.parts, self.bounds, strict=False):
                if get_recording_name(part) == exclusion.recording:
                    times[start : start + len(part)] = part.times
        intervals = find_runs((times >= exclusion.start - 1e-9) & (times <= exclusion.end + 1e-9))
        if not intervals:
            raise InputError(
                f"`exclude` {exclusion.text!r} contains no frame; the times run from "
                f"{np.nanmin(times):g} to {np.nanmax(times):g} s",
                parameter="exclude",
                value=exclusion.text,
            )
        return intervals

    def describe_interval(self, start: int, stop: int) -> tuple[float, float, str, int, int]:
        """Return the start and end times, first recording name and frame bounds of an interval."""
        stop = min(stop, len(self.times))
        part = self.parts[int(np.searchsorted(self.bounds, start, side="right")) - 1]
        return self.times[start], self.times[stop - 1], get_recording_name(part), start, stop
