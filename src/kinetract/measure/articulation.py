"""Sensor positions, lip tasks and tongue constrictions of one speaker at specified times."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.estimates import DRIFT_CORRECTED_COLUMN, FILLED_SUFFIX, VELOCITY_FILLED_SUFFIX
from ..data.formatting import format_list
from ..data.sensors import MIDSAGITTAL, Sensors, join_sensors
from .anatomy import find_lip_sensors, tongue_sensors
from .cleaning import CleanedSession, CleaningOptions, clean_session
from .measurement import OUTSIDE_RECORDING, Session, add_problem
from .palate import estimate_palate
from .sensor_faults import REGLUED
from .tongue_tasks import UNCERTAINTY_COLUMNS, compute_tongue_tasks
from .tracking import MISTRACKED, has_data, interpolate_session, remove_tracking_failures
from .velocities import measure_velocities
from .walls import MAX_PENETRATION_MM, lip_tasks, wall_distances

if TYPE_CHECKING:
    from ..tongue import FleshModel

# A trace that the tongue crosses this often, or never approaches this closely, belongs to another
# speaker or coordinate system.
_MAX_PENETRATION_FRACTION, _MAX_CLOSEST_DISTANCE_MM = 0.1, 30.0
_MAX_VALIDATION_FRAMES = 20_000


def measure_sensors(
    recordings: Sequence[Sensors],
    times: Sequence[Array],
    session: Session,
    *,
    tongue: Sequence[str] = (),
    lips: Sequence[str] = (),
    contour: FleshModel | None = None,
    cleaning: CleaningOptions,
    velocities: bool = False,
) -> pd.DataFrame:
    """Measure positions and task variables in one speaker's recordings.

    Parameters
    ----------
    recordings : sequence of Sensors
        Midsagittal recordings, in mm.
    times : sequence of ndarray
        Measurement times of each recording, in seconds.
    session : Session
        Updated in place with the column names, tracking statistics and notes.
    cleaning : CleaningOptions
        Quality control, corrections and filtering.
    tongue, lips, contour, velocities
        As in `workflows.measure_recordings`.

    Returns
    -------
    DataFrame
        One row per time: sensor coordinates and task variables in mm, the columns that mark
        estimates, and `problem`.
    """
    for recording in recordings:
        if recording.axes != MIDSAGITTAL or recording.unit != "mm":
            raise InputError(
                f"{recording.source}: expected mm with x to the front and y up, got unit "
                f"{recording.unit!r} and axes {recording.axes}; apply measure.midsagittal first",
                parameter="recordings",
                value=recording.axes,
            )
    # Failures are removed before filtering, which would spread them to adjacent frames.
    tracked_recordings, failure_masks = zip(*map(remove_tracking_failures, recordings), strict=True)
    cleaned = clean_session(tracked_recordings, cleaning)
    all_frames = join_sensors(cleaned.recordings)
    points, adjacent_frames, is_covered = interpolate_session(cleaned.recordings, times, all_frames)
    is_failed_frame = np.zeros(all_frames.points.shape[:2], dtype=bool)
    observed_counts, frame_offset = np.zeros(len(all_frames.names), dtype=int), 0
    for recording, failure_mask in zip(recordings, failure_masks, strict=True):
        sensor_indices = list(map(all_frames.index, recording.names))
        frames = slice(frame_offset, frame_offset := frame_offset + len(recording))
        is_failed_frame[frames, sensor_indices] = failure_mask
        observed_counts[sensor_indices] += len(recording) - recording.missing.to_numpy()
    is_failed = is_failed_frame[adjacent_frames].any(axis=0) & is_covered[:, None]
    is_failed &= np.isnan(points).any(axis=2)  # A failure may have been filled.

    session.steps, session.quality = list(all_frames.steps), cleaned.quality
    session.palate, session.pharynx = recordings[0].palate, recordings[0].pharynx
    try:
        session.tongue = tongue_sensors(all_frames, tongue)
    except InputError as error:
        raise InputError(f"{error} (see `tongue`)", parameter="tongue", value=tongue) from error
    tongue_indices = [all_frames.index(name) for name in session.tongue]
    if tongue_indices and session.palate is not None:
        is_penetrating = _detect_wall_penetration(
            all_frames, points[:, tongue_indices], session.palate, session
        )
        is_failed[:, tongue_indices] |= is_penetrating
    points[is_failed] = np.nan

    session.tracking = pd.DataFrame(
        {
            "sensor": all_frames.names,
            "frames": len(all_frames),
            "missing": len(all_frames) - observed_counts,
            "failed": is_failed_frame.sum(axis=0),
        }
    )
    session.notes += _format_tracking_notes(session.tracking) + cleaned.quality.describe()
    if tongue_indices and session.palate is None:
        _assign_estimated_palate(all_frames, cleaned, session)
    problems = np.where(is_covered, "", OUTSIDE_RECORDING).astype(object)
    is_explained = is_failed | ~is_covered[:, None]
    for name, problem, is_affected in cleaned.quality.flag_frames(adjacent_frames):
        is_affected = is_affected.any(axis=0) & is_covered
        add_problem(problems, is_affected, f"{name} {problem}")
        is_explained[:, all_frames.index(name)] |= is_affected & (problem != REGLUED)
    positions: dict[str, Array] = {}
    fill_std = {}
    for sensor_index in np.flatnonzero(observed_counts):
        name, is_missing = all_frames.names[sensor_index], np.isnan(points[:, sensor_index, 0])
        add_problem(problems, is_missing & ~is_explained[:, sensor_index], f"{name} missing")
        add_problem(problems, is_failed[:, sensor_index], f"{name} {MISTRACKED}")
        positions |= {
            f"{name}x": points[:, sensor_index, 0],
            f"{name}y": points[:, sensor_index, 1],
        }
        if cleaning.fill_dropouts:
            fill_std[name] = cleaned.fill_std[name][adjacent_frames].max(axis=0) * ~is_missing
            add_problem(problems, fill_std[name] > 0, f"{name} filled")

    def compute_tasks(points: Array, session: Session, problems: np.ndarray) -> pd.DataFrame:
        lip_table = _compute_lip_tasks(all_frames, points, lips, session)
        tongue_table = compute_tongue_tasks(all_frames, points, contour, session, problems)
        return pd.concat([lip_table, tongue_table], axis=1)

    tasks = compute_tasks(points, session, problems)
    session.articulators = list(positions)
    session.tasks = list(tasks.columns.drop(UNCERTAINTY_COLUMNS, errors="ignore"))
    table = pd.concat([pd.DataFrame(positions), tasks], axis=1)
    sources: dict[str, Sequence[str]] = {}
    if cleaning.fill_dropouts:
        lip_names = find_lip_sensors(all_frames, lips)
        sources = _find_task_sensors(list(fill_std), lip_names, session)
        table = table.assign(**_build_fill_columns(table, fill_std, sources))
    if session.is_palate_estimated:
        table["palate_estimated"] = True
    if cleaning.correct_drift:
        table[DRIFT_CORRECTED_COLUMN] = True
    session.marker_columns = list(table.columns.drop([*positions, *tasks.columns]))
    if velocities:
        # The notes and problems of the adjacent times are discarded.
        compute_adjacent_tasks = partial(
            compute_tasks, session=replace(session, notes=[]), problems=problems.copy()
        )
        velocity_table, velocity_frames = measure_velocities(
            cleaned.recordings, times, all_frames, table, compute_adjacent_tasks
        )
        is_undefined = velocity_table.isna().to_numpy().any(axis=1)
        add_problem(problems, is_undefined & (problems == ""), "velocity undefined")
        table = table.join(velocity_table)
        if cleaning.fill_dropouts:
            sources |= {name: [name] for name in fill_std}
            frames_used = np.r_[adjacent_frames, velocity_frames]
            markers = _mark_filled_velocities(table, cleaned, frames_used, sources)
            for name, std in fill_std.items():
                is_filled = markers[name + VELOCITY_FILLED_SUFFIX] & (std == 0)
                add_problem(problems, is_filled, f"{name} velocity filled")
            session.marker_columns += list(markers)
            table = table.assign(**markers)
    return table.assign(problem=problems)


def _assign_estimated_palate(
    all_frames: Sensors, cleaned: CleanedSession, session: Session
) -> None:
    """Estimate `session.palate` from the measured tongue positions, or note why that failed."""
    tongue_frames = all_frames.select(session.tongue)
    points = tongue_frames.points.copy()
    for index, name in enumerate(tongue_frames.names):
        if name in cleaned.fill_std:
            points[cleaned.fill_std[name] > 0, index] = np.nan
    try:
        session.palate, session.is_palate_estimated = estimate_palate(points).points, True
    except InputError as error:
        session.notes.append(f"No palate estimate: {error}")
    else:
        session.notes.append(
            "Estimated the palate from the highest tongue positions, so the constrictions are "
            "estimates. They require speech with lingual consonants; give `palate` if there is a "
            "trace"
        )


def _find_task_sensors(
    names: Sequence[str], lips: Sequence[str], session: Session
) -> dict[str, Sequence[str]]:
    """Return the sensors among `names` on which each task variable depends."""
    tongue = [name for name in session.tongue if name in names]
    sources = {"TT": tongue, "TB": tongue}
    if not session.from_contour:
        sources = {"TT": tongue[:1], "TB": tongue[int("TTCD" in session.tasks) :]}
    return {task: sources.get(task[:2], lips) for task in session.tasks}


def _build_fill_columns(
    table: pd.DataFrame, fill_std: dict[str, Array], task_sensors: dict[str, Sequence[str]]
) -> dict[str, np.ndarray]:
    """Build the columns that mark filled sensors, and the task variables that depend on them."""
    columns: dict[str, np.ndarray] = {}
    for name, std in fill_std.items():
        columns |= {name + FILLED_SUFFIX: std > 0, f"{name}_std": np.where(std > 0, std, np.nan)}
    for task, names in task_sensors.items():
        is_filled = np.any([fill_std[name] > 0 for name in names], axis=0)
        columns[task + FILLED_SUFFIX] = is_filled & table[task].notna().to_numpy()
    return columns


def _mark_filled_velocities(
    table: pd.DataFrame,
    cleaned: CleanedSession,
    frames: np.ndarray,
    sources: dict[str, Sequence[str]],
) -> dict[str, np.ndarray]:
    """Mark the velocities of each sensor or task in `sources` if any of `frames` is filled."""
    columns = {}
    for key, names in sources.items():
        column = f"{key}_speed" if key in names else f"{key}_velocity"
        if column in table:
            stds = [cleaned.fill_std[name][frames] for name in names]
            is_filled = np.any(stds, axis=(0, 1))
            columns[key + VELOCITY_FILLED_SUFFIX] = is_filled & table[column].notna().to_numpy()
    return columns


def _format_tracking_notes(tracking: pd.DataFrame) -> list[str]:
    """Summarize empty sensors, dropouts and tracking failures, one note for each kind."""
    is_empty = tracking["missing"] == tracking["frames"]
    notes = (
        [f"Excluded {format_list(tracking['sensor'][is_empty])}: no data"] if is_empty.any() else []
    )
    for column, title in (("missing", "Dropouts"), ("failed", "Tracking failures removed")):
        if len(rows := tracking[~is_empty & (tracking[column] > 0)]):
            counts = ", ".join(
                f"{sensor} {count:,}" for sensor, count in rows[["sensor", column]].to_numpy()
            )
            notes.append(f"{title} in {rows['frames'].iloc[0]:,} frames: {counts}")
    return notes


def _detect_wall_penetration(
    all_frames: Sensors, points: Array, palate: Array, session: Session
) -> np.ndarray:
    """Flag tongue `points` that are too far beyond the wall; the shape is (n_rows, n_sensors).

    Raises `InputError` if the traces are inconsistent with the recordings as a whole.
    """
    sample = (
        all_frames[:: 1 + len(all_frames) // _MAX_VALIDATION_FRAMES].select(session.tongue).points
    )
    min_distances = np.fmin.reduce(wall_distances(sample, palate, session.pharynx), axis=1)
    min_distances = min_distances[np.isfinite(sample).any(axis=(1, 2))]
    fraction = np.sum(min_distances < -MAX_PENETRATION_MM) / max(len(min_distances), 1)
    reason = None
    if fraction > _MAX_PENETRATION_FRACTION:
        reason = f"is over {MAX_PENETRATION_MM:g} mm beyond the wall in {fraction:.0%} of frames"
    elif len(min_distances) and not (min_distances < _MAX_CLOSEST_DISTANCE_MM).any():
        reason = f"never comes within {_MAX_CLOSEST_DISTANCE_MM:g} mm of the palate's underside"
    if reason:
        raise InputError(
            f"{all_frames.source}: the tongue {reason}; check that `palate` and `pharynx` belong "
            "to this speaker and use the recording's axes",
            parameter="palate",
        )
    return wall_distances(points, palate, session.pharynx) < -MAX_PENETRATION_MM


def _compute_lip_tasks(
    all_frames: Sensors, points: Array, lips: Sequence[str], session: Session
) -> pd.DataFrame:
    """Return `LA` and `PRO`, or an empty table if a lip sensor is unknown or has no data."""
    if not (lips := find_lip_sensors(all_frames, lips)):
        session.notes.append("No lip aperture: name the lip sensors in `lips`")
        return pd.DataFrame()
    if not all(has_data(all_frames, lips)):
        return pd.DataFrame()
    return lip_tasks(*(points[:, all_frames.index(name)] for name in lips))
