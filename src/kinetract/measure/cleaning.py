"""Application of quality control, drift correction, gap filling and filtering to one session."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.names import normalize_name
from ..data.sensors import Sensors, join_sensors
from .drift import MIN_DRIFT_SECONDS, interpolate_trend
from .dropouts import fill_dropouts
from .exclusions import Exclusion
from .memory import release_free_memory
from .sensor_faults import REGLUED
from .sensor_quality import SensorQuality, assess_session
from .smoothing import smooth

# In a longer gap, only the other sensors are informative.
MAX_FILLED_SECONDS = 1.0


@dataclass(frozen=True)
class CleaningOptions:
    """The cleaning options of `workflows.measure_recordings`, for one session."""

    exclusions: Sequence[Exclusion] = ()
    quality_control: bool = True
    fill_dropouts: bool = False
    correct_drift: bool = False
    low_pass: float | None = None


@dataclass(frozen=True, eq=False)
class CleanedSession:
    """The result of `clean_session`.

    Attributes
    ----------
    recordings : list of Sensors
        The recordings, with NaN where a sensor is detached, swapped or excluded.
    quality : SensorQuality
        The findings.
    fill_std : dict of str to ndarray of shape (n_session_frames,)
        For each sensor, the larger standard deviation of its coordinates in mm where it was filled,
        and otherwise 0. Empty unless filling was requested.
    """

    recordings: list[Sensors]
    quality: SensorQuality
    fill_std: dict[str, Array]


def clean_session(
    recordings: Sequence[Sensors], options: CleaningOptions, names: Sequence[str] | None = None
) -> CleanedSession:
    """Check one session, remove its invalid positions, and apply the requested corrections.

    A reglued sensor keeps its positions, which are valid measurements of another flesh point.

    Parameters
    ----------
    recordings : sequence of Sensors
        One speaker's recordings, in recording order.
    options : CleaningOptions
        The steps to apply.
    names : sequence of str, optional
        Return only these sensors, as one concatenated recording. The others still inform every
        step.

    Returns
    -------
    CleanedSession
        The cleaned recordings and the findings.
    """
    release_free_memory()
    quality = assess_session(recordings, options.exclusions, detect=options.quality_control)
    release_free_memory()
    if options.correct_drift and not len(quality.trend):
        raise InputError(
            f"{recordings[0].source}: `correct_drift` requires at least {MIN_DRIFT_SECONDS:g} s "
            "of frames in mm from one speaker; pass the whole session, or omit it",
            parameter="correct_drift",
            value=True,
        )
    selected_names = None if options.fill_dropouts else names
    frame_offsets = np.cumsum([0, *map(len, recordings)])
    # The steps are lazy, so that `_concatenate_sensors` needs only one recording's copy at a time.
    cleaned: Iterable[Sensors] = (
        _correct_recording(recording, selected_names, frame_offset, quality, options.correct_drift)
        for recording, frame_offset in zip(recordings, frame_offsets, strict=False)
    )
    fill_std: dict[str, Array] = {}
    if options.fill_dropouts:
        cleaned, fill_std = _fill_recordings(list(cleaned), names, options.low_pass)
    elif options.low_pass is not None:
        cleaned = map(partial(smooth, cutoff=options.low_pass), cleaned)
    if names and len(recordings) > 1:
        cleaned = [_concatenate_sensors(cleaned, frame_offsets[-1])]
    return CleanedSession(list(cleaned), quality, fill_std)


def _fill_recordings(
    recordings: Sequence[Sensors], names: Sequence[str] | None, low_pass: float | None
) -> tuple[list[Sensors], dict[str, Array]]:
    """Return the filled and filtered sensors in `names`, and `CleanedSession.fill_std`."""
    all_frames = join_sensors(recordings)
    points, std = fill_dropouts(all_frames, max_gap=MAX_FILLED_SECONDS, return_std=True)
    step = (
        f"filled gaps of up to {MAX_FILLED_SECONDS:g} s with a vector autoregression of all sensors"
    )
    results, frame_offset = [], 0
    for recording in recordings:
        measured = recording.select(names) if names else recording
        frames = slice(frame_offset, frame_offset := frame_offset + len(recording))
        filled = points[frames, list(map(all_frames.index, measured.names))]
        if low_pass is not None:
            # Measured frames are filtered without the filled ones, which would otherwise spread
            # into frames that are not marked.
            filled = smooth(replace(measured, points=filled), low_pass).points
            measured = smooth(measured, low_pass)
            np.copyto(filled, measured.points, where=np.isfinite(measured.points))
        results.append(replace(measured, points=filled, steps=(*measured.steps, step)))
    fill_std = {
        all_frames.names[index]: np.nan_to_num(std[:, index].max(axis=1))
        for index in map(all_frames.index, names or all_frames.names)
    }
    return results, fill_std


def _concatenate_sensors(recordings: Iterable[Sensors], frame_count: int) -> Sensors:
    """Apply `join_sensors` to recordings of the same sensors, without keeping their positions."""
    metadata: list[Sensors] = []
    frame_offset = 0
    for recording in recordings:
        if not metadata:
            names, points = recording.names, np.empty((frame_count, *recording.points.shape[1:]))
        points[frame_offset : (frame_offset := frame_offset + len(recording))] = recording.points
        metadata.append(recording.select([]))
    columns = [item.labels["recording"] for item in metadata if "recording" in item.labels]
    if len(columns) == len(metadata) and all(column.dtype == "category" for column in columns):
        # Columns with different categories would be concatenated as one string per frame.
        categories = dict.fromkeys(name for column in columns for name in column.cat.categories)
        dtype = pd.CategoricalDtype(list(categories))
        for item in metadata:
            item.labels["recording"] = item.labels["recording"].astype(dtype)
    return replace(join_sensors(metadata), points=points, names=names)


def _correct_recording(
    original: Sensors,
    names: Sequence[str] | None,
    frame_offset: int,
    quality: SensorQuality,
    correct_drift: bool,
) -> Sensors:
    """Select `names`, mask invalid positions and subtract drift, copying points at most once."""
    recording = original.select(names) if names else original
    indices = {normalize_name(name): index for index, name in enumerate(recording.names)}
    faults = quality.faults
    if len(faults):
        faults = faults[
            (faults["problem"] != REGLUED)
            & (faults["stop_frame"] > frame_offset)
            & (faults["start_frame"] < frame_offset + len(recording))
        ]
    if not len(faults) and not correct_drift:
        return recording
    points = recording.points.copy() if recording.points is original.points else recording.points
    steps = recording.steps
    for name, start, stop in faults[["sensor", "start_frame", "stop_frame"]].to_numpy():
        if (index := indices.get(normalize_name(name))) is not None:
            points[max(start - frame_offset, 0) : stop - frame_offset, index] = np.nan
    if correct_drift:
        frames = frame_offset + np.arange(len(recording))
        for name, trend in zip(quality.names, quality.trend.swapaxes(0, 1), strict=True):
            if (index := indices.get(normalize_name(name))) is not None:
                points[:, index] -= interpolate_trend(frames, quality.trend_frames, trend)
        steps = (*steps, "subtracted each sensor's slow trend over the session")
    return replace(recording, points=points, steps=steps)
