"""Containers of flesh-point recordings (electromagnetic sensors, microbeam pellets) and audio."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.internals import create_dataframe_from_blocks

from .arrays import Array
from .errors import InputError
from .names import normalize_name

MIDSAGITTAL = ("front", "up")
# A time step of at least this many frame periods indicates a dropped frame.
_MAX_STEP_RATIO = 1.5
_TIME_COLUMN, _RECORDING_COLUMNS = pd.Index(["time"]), pd.Index(["recording", "time"])


@dataclass(frozen=True, eq=False)
class Audio:
    """One channel of audio that starts at time 0.

    Attributes
    ----------
    samples : ndarray of shape (n_samples,)
        The waveform.
    rate : float
        Sample rate in Hz.
    channels : ndarray of shape (n_samples, n_channels) or None
        All channels of embedded audio that has several; `samples` is then the first.
    """

    samples: np.ndarray
    rate: float
    channels: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Sensors:
    """Sensor positions, in their stored axes.

    Attributes
    ----------
    points : ndarray of shape (n_frames, n_sensors, 2 or 3)
        Coordinates in `unit`; NaN where missing.
    names : tuple of str
        A unique name for each sensor.
    labels : DataFrame
        One row per frame, with `recording`, and `time` (s) if the rate is known.
    rate : float or None
        Frame rate in Hz; None if the file does not state it.
    unit : str or None
        "mm"; None if the file does not state it.
    palate : ndarray of shape (n_points, 2 or 3) or None
        The palate trace.
    pharynx : ndarray of shape (n_points, 2 or 3) or None
        The trace of the pharynx wall.
    source : str
        Origin of the recording, for messages.
    format : str or None
        Name of the detected file format.
    axes : tuple of str or None
        Direction of each coordinate, such as ``("front", "left", "up")``; None if the file does not
        state it.
    head : ndarray of shape (n_frames, 4) or None
        Quaternion (scalar first) of the sensor `head_index`, if that is a head reference with six
        degrees of freedom.
    audio : Audio or None
        Audio stored in the file itself.
    tiers : dict of str to DataFrame
        Annotations stored in the file, by tier name, each with `start`, `end` (s) and `label`.
    steps : tuple of str
        Descriptions of the processing applied to `points` since reading.
    head_index : int
        Index of the sensor that `head` describes.

    Examples
    --------
    >>> lips = Sensors(np.zeros((5, 2, 2)), ("UL", "LL"), rate=100)
    >>> lips.select(["ll"]).points.shape
    (5, 1, 2)
    >>> list(lips.to_frame())
    ['time', 'frame', 'sensor', 'x', 'y']
    """

    points: Array
    names: tuple[str, ...]
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    rate: float | None = None
    unit: str | None = "mm"
    palate: Array | None = None
    pharynx: Array | None = None
    source: str = "sensors"
    format: str | None = None
    axes: tuple[str, ...] | None = None
    head: Array | None = None
    audio: Audio | None = None
    tiers: dict[str, pd.DataFrame] = field(default_factory=dict)
    steps: tuple[str, ...] = ()
    head_index: int = 0

    def __post_init__(self) -> None:
        points = np.asarray(self.points, dtype=np.float64)
        if points.shape[1:] not in ((len(self.names), 2), (len(self.names), 3)):
            raise InputError(
                f"{self.source}: expected shape (frames, {len(self.names)}, 2 or 3), "
                f"got {points.shape}",
                parameter="points",
                value=points.shape,
            )
        first_indices: dict[str, int] = {}
        for sensor_index, name in enumerate(self.names):
            if first_indices.setdefault(normalize_name(name), sensor_index) != sensor_index:
                raise InputError(
                    f"{self.source}: two sensors are named {name}; names must be unique",
                    parameter="names",
                    value=name,
                )
        if self.rate is not None and not 0 < self.rate < np.inf:
            raise InputError(
                f"{self.source}: `rate` must be positive and finite, got {self.rate:g} Hz",
                parameter="rate",
                value=self.rate,
            )
        labels = self.labels
        if labels.shape[1] and len(labels) != len(points):
            raise InputError(
                f"{self.source}: got {len(labels)} labels for {len(points)} frames",
                parameter="labels",
                value=len(labels),
            )
        object.__setattr__(self, "points", points)
        object.__setattr__(self, "names", tuple(self.names))
        if self.rate is not None and "time" not in labels:
            times = self._get_frame_numbers() / self.rate
            labels = labels.assign(time=times) if labels.shape[1] else make_time_labels(times)
        rows = pd.RangeIndex(len(points))
        if isinstance(labels.index, pd.RangeIndex) and labels.index.identical(rows):
            labels = labels.copy(deep=False)
        else:
            labels = labels.set_axis(rows) if labels.shape[1] else pd.DataFrame(index=rows)
        object.__setattr__(self, "labels", labels)

    def __len__(self) -> int:
        return len(self.points)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> Array:
        return np.array(self.points, dtype=dtype, copy=copy)

    def __getitem__(self, rows: ArrayLike | slice) -> Sensors:
        """Select frames by an index, indices, a slice or a boolean mask."""
        indices = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        head = None if self.head is None else self.head[indices]
        return replace(
            self, points=self.points[indices], labels=self.labels.iloc[indices], head=head
        )

    @property
    def groups(self) -> np.ndarray | None:
        """The recording of each frame, shape (n_frames,); None without that label."""
        return self.labels["recording"].to_numpy() if "recording" in self.labels else None

    @property
    def frames(self) -> np.ndarray:
        """The zero-based index of each frame within its recording, shape (n_frames,)."""
        bounds, rows = self._find_recording_bounds(), np.arange(len(self))
        return rows - np.repeat(bounds[:-1], np.diff(bounds)) if len(bounds) > 2 else rows

    @property
    def times(self) -> Array:
        """The time of each frame in seconds, shape (n_frames,). Raises `InputError` if unknown."""
        if "time" not in self.labels:
            raise InputError(
                f"{self.source}: the file has no frame rate; set `rate` in Hz", parameter="rate"
            )
        times = self.labels["time"].to_numpy(dtype=np.float64)
        if np.isnan(times).any():
            raise InputError(
                f"{self.source}: frame {np.isnan(times).argmax()} has no time; fill it in, or "
                "set `rate` in Hz if its file contains no times",
                parameter="rate",
            )
        return times

    @property
    def missing(self) -> pd.Series:
        """The number of frames without a position, for each sensor."""
        is_nan = np.isnan(self.points)
        is_missing = is_nan[..., 0] | is_nan[..., 1] | is_nan[..., -1]
        return pd.Series(np.count_nonzero(is_missing, axis=0), index=list(self.names))

    @property
    def breaks(self) -> np.ndarray:
        """Whether each frame starts a recording or follows a gap in time, shape (n_frames,)."""
        is_break = np.zeros(len(self), dtype=bool)
        if "time" in self.labels and len(self) > 1:
            time_steps = np.diff(self.labels["time"].to_numpy(dtype=np.float64))
            frame_period = 1 / self.rate if self.rate else pd.Series(time_steps).median()
            is_break[1:] = ~((time_steps > 0) & (time_steps < _MAX_STEP_RATIO * frame_period))
        is_break[self._find_recording_bounds()[:-1]] = True
        return is_break

    def index(self, name: str) -> int:
        """Find a sensor by name, ignoring letter case, spacing and punctuation.

        Parameters
        ----------
        name : str
            The sensor name. An unknown name raises `InputError`.

        Returns
        -------
        int
            Index into `names`.
        """
        keys = [normalize_name(sensor_name) for sensor_name in self.names]
        if normalize_name(name) not in keys:
            raise InputError(
                f"{self.source}: has no sensor named {name}; choose from {', '.join(self.names)}",
                parameter="name",
                value=name,
            )
        return keys.index(normalize_name(name))

    def select(self, names: Sequence[str]) -> Sensors:
        """Select sensors by name.

        Parameters
        ----------
        names : str or sequence of str
            Sensor names, matched as in `index`.

        Returns
        -------
        Sensors
            Those sensors, in the order of `names`. If that changes nothing, `points` is shared.
        """
        indices = [self.index(name) for name in ([names] if isinstance(names, str) else names)]
        is_identity = indices == list(range(len(self.names)))
        has_head = self.head is not None and self.head_index in indices
        return replace(
            self,
            points=self.points if is_identity else self.points[:, indices],
            names=tuple(self.names[sensor_index] for sensor_index in indices),
            head=self.head if has_head else None,
            head_index=indices.index(self.head_index) if has_head else 0,
        )

    def rename(self, names: Mapping[str, str] | Sequence[str]) -> Sensors:
        """Rename sensors.

        Parameters
        ----------
        names : mapping of str to str, or sequence of str
            New names by stored name, or in order from the first sensor. Other sensors keep their
            names.

        Returns
        -------
        Sensors
            The same data with the new names.
        """
        if not isinstance(names, Mapping):
            if len(names) > len(self.names):
                raise InputError(
                    f"{self.source}: {len(names)} names for {len(self.names)} sensors; "
                    "expected at most one name per sensor",
                    parameter="names",
                    value=names,
                )
            names = dict(zip(self.names, names, strict=False))
        new_names = {self.index(old_name): name for old_name, name in names.items()}
        return replace(
            self,
            names=tuple(
                new_names.get(index, old_name) for index, old_name in enumerate(self.names)
            ),
        )

    def recordings(self) -> Iterator[Sensors]:
        """Iterate over the recordings.

        Returns
        -------
        iterator of Sensors
            Each run of frames with the same `recording` label, in order.
        """
        labels = self.labels.get("recording")
        if len(self) and (labels is None or len(labels.array.unique()) == 1):
            return iter([replace(self)])  # Slicing the labels is slow for many short files.
        return (self[start:stop] for start, stop in pairwise(self._find_recording_bounds()))

    def to_frame(self) -> pd.DataFrame:
        """Convert to a long table, with one row per sensor in each frame.

        Returns
        -------
        DataFrame
            ``n_frames * n_sensors`` rows, with the labels, `frame`, `sensor` and the coordinates.
        """
        frame_count, sensor_count, dimension_count = self.points.shape
        rows = np.repeat(np.arange(frame_count), sensor_count)
        data_columns = {} if "frame" in self.labels else {"frame": self.frames[rows]}
        data_columns["sensor"] = pd.Categorical.from_codes(
            np.tile(np.arange(sensor_count), frame_count), self.names
        )
        data_columns |= dict(zip("xyz", self.points.reshape(-1, dimension_count).T, strict=False))
        renamed_labels = {name: f"{name}_label" for name in self.labels if name in data_columns}
        labels = self.labels.rename(columns=renamed_labels).take(rows).reset_index(drop=True)
        return pd.DataFrame({**labels, **data_columns}, copy=False)

    def describe(self) -> str:
        """Summarize the recording in one line.

        Returns
        -------
        str
            The frame count, rate, sensors, missing data and available traces.
        """
        missing_counts, dimension_count = self.missing, self.points.shape[2]
        empty_sensors = missing_counts.index[missing_counts == len(self)]
        rate = f" at {self.rate:g} Hz" if self.rate else ""
        sensor_list = ", ".join(missing_counts.index.drop(empty_sensors)) or "no sensor"
        phrases = [f"{len(self):,} frames{rate} of {sensor_list} in {dimension_count}D"]
        if gaps := [
            f"{name} {count:,}"
            for name, count in missing_counts.drop(empty_sensors).items()
            if count
        ]:
            phrases.append(f"missing frames: {', '.join(gaps)}")
        if len(empty_sensors):
            phrases.append(f"no data: {', '.join(empty_sensors)}")
        if self.rate and (
            skip_count := self.breaks.sum() - (len(self._find_recording_bounds()) - 1)
        ):
            phrases.append(f"skips in time: {skip_count:,}")
        if traces := [name for name in ("palate", "pharynx") if getattr(self, name) is not None]:
            phrases.append(f"with {' and '.join(traces)}")
        return "; ".join(phrases)

    def _get_frame_numbers(self) -> np.ndarray:
        """Return the zero-based `frame` label, which may have gaps; without one, `frames`."""
        frame_labels = self.labels.get("frame")
        if (
            frame_labels is None
            or not len(frame_labels)
            or not pd.api.types.is_numeric_dtype(frame_labels)
        ):
            return self.frames
        numbers, bounds = frame_labels.to_numpy(dtype=np.float64), self._find_recording_bounds()
        # R and MATLAB number frames from 1.
        return numbers - (np.minimum.reduceat(numbers, bounds[:-1]) == 1).all()

    def _find_recording_bounds(self) -> np.ndarray:
        """Return the first frame index of each recording, followed by the total frame count."""
        if not len(self) or "recording" not in self.labels:
            return np.unique([0, len(self)])
        codes = self.labels["recording"].factorize()[0]
        return np.r_[0, np.flatnonzero(np.diff(codes)) + 1, len(self)]


def make_time_labels(times: Array) -> pd.DataFrame:
    """Build a label table that contains only frame times.

    Parameters
    ----------
    times : ndarray of shape (n_frames,)
        Times in seconds.

    Returns
    -------
    DataFrame
        The single column `time`.
    """
    blocks = [(np.array(times, ndmin=2), np.array([0]))]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(len(times)), _TIME_COLUMN.view())


def add_recording_label(labels: pd.DataFrame, name: str) -> pd.DataFrame:
    """Prepend the column `recording` to a label table.

    Parameters
    ----------
    labels : DataFrame
        One row per frame, without that column.
    name : str
        The recording of every frame.

    Returns
    -------
    DataFrame
        A new table.
    """
    recording = pd.Categorical.from_codes(np.zeros(len(labels), np.int8), [name], validate=False)
    if labels.shape[1] != 1 or labels.columns[0] != "time":
        labels = labels.copy(deep=False)
        labels.insert(0, "recording", recording)
        return labels
    # For a binary file, `insert` would take longer than reading the positions.
    blocks = [(recording, np.array([0])), (labels.to_numpy(copy=True).T, np.array([1]))]
    return create_dataframe_from_blocks(blocks, labels.index, _RECORDING_COLUMNS.view())


def join_sensors(recordings: Sequence[Sensors]) -> Sensors:
    """Concatenate recordings in time, matching sensors by name.

    Parameters
    ----------
    recordings : sequence of Sensors
        One or more recordings with the same axes.

    Returns
    -------
    Sensors
        All frames; NaN where a recording lacks a sensor. The rate, unit and traces are kept only if
        equal in all recordings. Audio and tiers are dropped when there are several.
    """
    first = recordings[0]
    if len(recordings) == 1:
        return first
    for recording in recordings:
        if (recording.points.shape[2], recording.axes) != (first.points.shape[2], first.axes):
            raise InputError(
                f"{recording.source}: its axes differ from those of {first.source}; "
                "read them separately, or project both onto the midsagittal plane"
            )
    names = {
        normalize_name(name): name for recording in reversed(recordings) for name in recording.names
    }
    keys = list(
        dict.fromkeys(normalize_name(name) for recording in recordings for name in recording.names)
    )
    bounds = np.cumsum([0, *map(len, recordings)])
    points = np.full((bounds[-1], len(keys), first.points.shape[2]), np.nan)
    for recording, (start, stop) in zip(recordings, pairwise(bounds), strict=True):
        points[start:stop, [keys.index(normalize_name(name)) for name in recording.names]] = (
            recording.points
        )
    common_attributes: dict[str, Any] = {
        name: getattr(first, name)
        if all(
            np.array_equal(getattr(recording, name), getattr(first, name))
            for recording in recordings
        )
        else None
        for name in ("rate", "unit", "palate", "pharynx", "format")
    }
    heads = [recording.head for recording in recordings if recording.head is not None]
    return Sensors(
        points,
        tuple(names[key] for key in keys),
        pd.concat([recording.labels for recording in recordings], ignore_index=True),
        source=f"{first.source} and {len(recordings) - 1} more",
        axes=first.axes,
        head=np.concatenate(heads) if len(heads) == len(recordings) else None,
        head_index=first.head_index,
        steps=tuple(dict.fromkeys(step for recording in recordings for step in recording.steps)),
        **common_attributes,
    )
