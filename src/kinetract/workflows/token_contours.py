"""One tongue contour per labelled token and measurement time, from contour files or sensors."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.contours import Contours
from ..data.errors import InputError
from ..data.formatting import format_list
from ..data.sensors import Sensors
from ..data.speakers import find_speaker_column
from ..data.unused_options import reject_unused_options
from ..io.files import PathLike
from ..measure.anatomy import tongue_sensors
from ..measure.frame_grid import FrameGrid
from ..measure.gesture_landmarks import find_gestures
from ..measure.gesture_signals import LANDMARKS
from ..measure.session_tokens import build_session_token_rows
from ..measure.token_frames import (
    build_annotation_tier,
    find_nearest_frames,
    parse_measurement_times,
)
from ..measure.tokens import match_requested_labels
from ..measure.tracking import MISTRACKED
from ..tongue.model import TongueModel
from ..tongue.shape.inputs import diagnose_by_speaker, get_speakers
from ..tongue.shape.normals import compute_outward_normals
from .gestures import analyze_gestures
from .recordings import AnnotatedRecording, collect_recordings
from .sensor_contours import predict_sensor_contours

type MeasurementTimes = float | str | Sequence[float | str]

_TOKEN_COLUMNS = ["recording", "token", "label", "previous", "next", "word", "start", "end"]


def extract_token_contours(
    contours: Contours,
    *,
    at: MeasurementTimes = 0.5,
    point: int | None = None,
    companions: Iterable[PathLike] = (),
    labels: PathLike | None = None,
    tier: str | None = None,
    only: Sequence[str] = (),
) -> Contours:
    """Select the frame at a fraction, or at a gesture landmark, of each labelled token.

    Parameters
    ----------
    contours : Contours
        Frames with `recording` and `time` labels. The tokens come from label files with the names
        of the recordings or, without any, from the runs of frames with one `annotation`.
    at : float, str or sequence of these, default 0.5
        Fractions of the labelled interval, or landmarks of `measure.find_gestures`, such as "MAXC".
    point : int, optional
        For landmarks, the index of the point or ray whose outward movement is the gesture.
    companions, labels, tier, only
        As in `measure_recordings`.

    Returns
    -------
    Contours
        The nearest frame for each token and time, unchanged. Its labels gain the token's `label`,
        context, `start` and `end`, with `at`, `target_time` and `problem`; the file's own `label`
        becomes `prompt`. A failure is an empty contour with its reason in `problem`.

    Examples
    --------
    >>> frames = pd.DataFrame({"recording": "ai", "time": np.arange(10) / 50})
    >>> frames["annotation"] = ["a"] * 5 + ["i"] * 5
    >>> tokens = extract_token_contours(Contours(TongueModel.reference().sample(10), frames))
    >>> tokens.labels[["label", "time"]].values.tolist()
    [['a', 0.04], ['i', 0.14]]
    """
    times = parse_measurement_times(at)
    if "time" not in contours.labels or contours.labels["time"].isna().any():
        raise InputError(
            f"{contours.source}: tokens need the time of every frame; export the times, or set "
            "`rate` in Hz",
            parameter="rate",
        )
    frames = contours.labels.copy()
    frames["recording"] = frames.get("recording", Path(contours.source).stem)
    frames["recording"] = frames["recording"].astype("str")
    speakers = get_speakers(contours)
    if (speakers.groupby(frames["recording"]).nunique() > 1).any():
        frames["recording"] = speakers + "/" + frames["recording"]
    order = np.lexsort([frames["time"], pd.factorize(frames["recording"])[0]])
    contours = replace(contours, labels=frames)[order]
    recordings, _ = collect_recordings(contours, companions, labels, None, tier=tier, channel=None)
    if "annotation" in frames and all(item.tier is None for item in recordings):
        reject_unused_options({"tier": tier}, "without label files")
        for item in recordings:
            intervals = build_annotation_tier(item.sensors.times, item.sensors.labels["annotation"])
            item.tiers, item.tier = {"annotation": intervals}, "annotation"
    tokens = _list_tokens(recordings, only)
    if isinstance(times[0], str):
        tokens = _add_landmarks(tokens, contours, point)
    else:
        reject_unused_options({"point": point}, "unless `at` is a landmark")
    rows, frame_indices = _match_frames(tokens, times, contours.labels)
    return _clear_failures(replace(contours[frame_indices], labels=rows), frame_indices < 0)


def predict_token_contours(
    recordings: Sensors | Sequence[Sensors],
    model: TongueModel | None = None,
    *,
    names: Sequence[str],
    at: MeasurementTimes = 0.5,
    companions: Iterable[PathLike] = (),
    labels: PathLike | None = None,
    tier: str | None = None,
    only: Sequence[str] = (),
    signal: str | None = None,
    extrapolate: bool = False,
    **options: Any,
) -> Contours:
    """Predict the contour at a fraction, or at a gesture landmark, of each token from sensors.

    Parameters
    ----------
    recordings, model, names, **options
        As in `predict_sensor_contours`.
    at : float, str or sequence of these, default 0.5
        Fractions of the labelled interval, or landmarks of `analyze_gestures`, such as "MAXC".
    companions, labels, tier, only, signal
        As in `analyze_gestures`. With fractions, all labels are kept by default.
    extrapolate : bool, default False
        Keep the points posterior to the last sensor, where a difference is only the model's guess.

    Returns
    -------
    Contours
        In mm, tip first, with the labels of `extract_token_contours`, and all points marked as
        `filled`. Without a speaker label, several sessions are told apart by one.
    """
    times = parse_measurement_times(at)
    recordings = [recordings] if isinstance(recordings, Sensors) else recordings
    if isinstance(times[0], str):
        cleaning = {
            name: options[name] for name in ("exclude", "quality_control") if name in options
        }
        tokens = analyze_gestures(
            recordings,
            companions=companions,
            labels=labels,
            tier=tier,
            only=only,
            signal=signal,
            # Conventional names also identify the sensors that the contour does not use.
            tongue=() if tongue_sensors(recordings[0]) else names,
            **cleaning,
        ).table
    else:
        reject_unused_options({"signal": signal}, "unless `at` is a landmark")
        annotated, _ = collect_recordings(
            recordings, companions, labels, None, tier=tier, channel=None
        )
        tokens = _list_tokens(annotated, only)
    named_recordings = [
        replace(item, labels=item.labels.assign(recording=Path(item.source).stem))
        if item.groups is None
        else item
        for item in recordings
    ]
    prediction = predict_sensor_contours(named_recordings, model, names=names, **options)
    sessions = prediction.sessions
    frames = pd.concat([session.sensors.labels for session in sessions], ignore_index=True)
    offsets = np.cumsum([0, *(len(session.sensors) for session in sessions)])
    if len(sessions) > 1 and find_speaker_column(frames) is None:
        frames["speaker"] = np.repeat([item.sensors.source for item in sessions], np.diff(offsets))
    rows, frame_indices = _match_frames(tokens, times, frames)
    points = np.full((len(rows), sessions[0].flesh.n_points, 2), np.nan)
    is_failure = frame_indices < 0
    rows.loc[~is_failure, "problem"] = np.asarray(prediction.problems[frame_indices[~is_failure]])
    is_failure |= rows["problem"].str.contains(MISTRACKED).to_numpy()
    for session, start, stop in zip(sessions, offsets, offsets[1:], strict=False):
        (indices,) = np.nonzero((frame_indices >= start) & (frame_indices < stop))
        if len(indices):
            details = session.flesh.details(session.sensors[frame_indices[indices] - start])
            is_hidden = details.extrapolated[..., None] & (not extrapolate)
            points[indices] = np.where(is_hidden, np.nan, details.points.round(3))
            for problem, is_affected in (
                ("no sensor", details.n_sensors == 0),
                ("sensors outside the model", details.outside),
            ):
                rows.loc[indices[is_affected & ~is_failure[indices]], "problem"] = problem
                is_failure[indices[is_affected]] = True
    contours = Contours(points, rows, tip="first", y_up=True, source=recordings[0].source)
    return _clear_failures(replace(contours, filled=contours.present), is_failure)


def _list_tokens(recordings: Sequence[AnnotatedRecording], only: Sequence[str]) -> pd.DataFrame:
    """Return a row for each token whose label matches `only`."""
    source = recordings[0].sensors.source
    labelled = {item.name: (item.tiers, item.tier) for item in recordings if item.tier is not None}
    if not labelled:
        raise InputError(
            f"{source}: has no labels; put a TextGrid with the name of each recording, such as "
            f"{recordings[0].name!r}, in its directory, or pass their directory as `labels`",
            parameter="labels",
        )
    if unlabelled_names := [item.name for item in recordings if item.tier is None]:
        warnings.warn(f"no labels, so left out: {format_list(unlabelled_names)}", stacklevel=3)
    tokens = build_session_token_rows(labelled)
    is_selected = match_requested_labels(tokens["label"], [only] if isinstance(only, str) else only)
    if not is_selected.any():
        raise InputError(
            f"{source}: no token is selected; check `only` and `tier` against the labels "
            f"{format_list(map(repr, tokens['label'].unique()))}",
            parameter="only",
            value=only,
        )
    return tokens[is_selected].reset_index(drop=True).assign(problem="")


def _add_landmarks(tokens: pd.DataFrame, contours: Contours, point: int | None) -> pd.DataFrame:
    """Add the landmarks of one point's movement along the normal of its speaker's mean contour."""
    point_count = contours.points.shape[1]
    if not contours.corresponding or contours.unit != "mm" or contours.points.shape[2] != 2:
        raise InputError(
            f"{contours.source}: landmarks need 2D flesh points or fan rays in mm; set `scale`, "
            "or set `at` to a fraction",
            parameter="at",
        )
    if point is None or not 0 <= point < point_count:
        raise InputError(
            f"a landmark needs `point`, the index (0 to {point_count - 1}) of the point that makes "
            f"the constriction, got {point}",
            parameter="point",
            value=point,
        )
    measured, speakers = contours.measured(), get_speakers(contours)
    is_valid = diagnose_by_speaker(measured) == ""
    points = np.where(is_valid[:, None, None], measured.points, np.nan)
    distances = np.empty(len(points))
    for rows in speakers.groupby(speakers).indices.values():
        normal = compute_outward_normals(points[rows], contours)[point]
        distances[rows] = -points[rows, point] @ normal
    frame_rows = contours.labels.groupby("recording").indices
    tables = []
    for name, recording_tokens in tokens.groupby("recording", sort=False):
        frame_times = contours.labels["time"].to_numpy()[frame_rows[name]]
        times, first_indices = np.unique(frame_times, return_index=True)
        grid = FrameGrid(Sensors(np.empty((len(times), 0, 2)), (), pd.DataFrame({"time": times})))
        gestures = find_gestures(
            grid.expand_frames(distances[frame_rows[name][first_indices]]),
            grid.to_grid_times(recording_tokens[["start", "end"]].to_numpy()),
            rate=grid.rate,
        )
        landmarks = grid.to_recording_times(gestures[list(LANDMARKS)].to_numpy())
        columns = dict(zip(LANDMARKS, landmarks.T, strict=True))
        tables.append(recording_tokens.assign(**columns, problem=gestures["problem"].to_numpy()))
    return pd.concat(tables)


def _match_frames(
    tokens: pd.DataFrame, times: list[float] | list[str], frames: pd.DataFrame
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the labels for each token and time, and the index of its frame, or -1."""
    starts, durations = tokens["start"], tokens["end"] - tokens["start"]
    targets = np.column_stack(
        [tokens[at] if isinstance(at, str) else starts + at * durations for at in times]
    ).ravel()
    tokens = tokens.iloc[np.arange(len(tokens)).repeat(len(times))].reset_index(drop=True)
    frame_indices, label_indices = np.full((2, len(tokens)), -1)
    frame_rows = frames.groupby(frames["recording"].astype("str")).indices
    frame_times = frames["time"].to_numpy(dtype=np.float64)
    for name, rows in tokens.groupby("recording").indices.items():
        candidates = frame_rows[name]
        nearest = find_nearest_frames(frame_times[candidates], targets[rows])
        frame_indices[rows] = np.where(nearest < 0, -1, candidates[nearest])
        label_indices[rows] = candidates[nearest]
    is_found = frame_indices >= 0
    token_labels = tokens.filter(_TOKEN_COLUMNS).assign(
        at=np.resize(times, len(tokens)), target_time=targets.round(6)
    )
    frame_labels = frames.iloc[label_indices].reset_index(drop=True)
    frame_labels = frame_labels.drop(columns=["recording", "annotation"], errors="ignore")
    # A token without a frame keeps only the labels of its whole recording.
    if not is_found.all():
        for column in frame_labels:
            if column == "time" or frames.groupby("recording")[column].nunique().max() > 1:
                frame_labels[column] = frame_labels[column].where(is_found)
    renamed = {name: f"{name}_label" for name in [*token_labels, "problem"]} | {"label": "prompt"}
    problems = np.where(np.isnan(targets), tokens["problem"], "no frame at this time")
    labels = token_labels.join(frame_labels.rename(columns=renamed))
    return labels.assign(problem=np.where(is_found, "", problems)), frame_indices


def _clear_failures(contours: Contours, is_failure: np.ndarray) -> Contours:
    """Make all points of the failed tokens missing."""
    mask, confidence, filled = is_failure[:, None], contours.confidence, contours.filled
    return replace(
        contours,
        points=np.where(mask[..., None], np.nan, contours.points),
        confidence=None if confidence is None else np.where(mask, np.nan, confidence),
        filled=None if filled is None else filled & ~mask,
        parts={
            name: np.where(mask[..., None], np.nan, part) for name, part in contours.parts.items()
        },
    )
