"""Conversion of measured gestures to scores that `simulate` runs on the speaker's learned map."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..control.score import FRAME_PERIOD, Gesture, Score
from ..data.atomic import defer_writes
from ..data.errors import InputError
from ..data.names import normalize_name
from ..data.speakers import get_speaker_key
from ..io.score_writer import write_score
from ..measure.articulation import measure_sensors
from ..measure.cleaning import CleaningOptions
from ..measure.gesture_analysis import GestureAnalysis, RecordingSignals
from ..measure.gesture_dynamics import fit_gesture_dynamics
from ..measure.measurement import Session
from ..measure.signal_selection import LIP_APERTURE, Signal
from ..measure.tongue_tasks import BODY_SENSOR_NAMES


def build_gesture_scores(analysis: GestureAnalysis) -> dict[str, Score]:
    """Convert measured gestures to one gestural score per recording.

    The tasks are the columns `LA`, `TTCD` and `TBCD` of `measure_recordings`, so a score runs on a
    map that was learned from that table. Each token gives a closing gesture, from GONS to NOFFS,
    and a release gesture, from NOFFS to GOFFS. The frequency and target of each are fitted to the
    task's trajectory with the model that `simulate` runs: linear, critically damped, from rest.

    Parameters
    ----------
    analysis : GestureAnalysis
        The result of `analyze_gestures`. Tokens whose signal is not lip aperture or a tongue sensor
        are omitted, as are movements that cannot be fitted.

    Returns
    -------
    dict of str to Score
        Scores by recording name, on the recording's time axis. Recordings without a fitted gesture
        are omitted.
    """
    speakers: dict[Hashable, dict[str, RecordingSignals]] = defaultdict(dict)
    for name, recording in analysis.recordings.items():
        # The subsets of `by` share one palate estimate, as they do in `measure_recordings`.
        speakers[get_speaker_key(recording.sensors)][name] = recording
    tokens: Any = dict(iter(analysis.table.dropna(subset="MAXC").groupby("recording")))
    scores = {}
    for recordings in speakers.values():
        session = Session(next(iter(recordings)))
        frames = measure_sensors(
            [recording.sensors for recording in recordings.values()],
            [recording.grid.times for recording in recordings.values()],
            session,
            tongue=analysis.settings["tongue"],
            lips=analysis.settings["lips"],
            cleaning=CleaningOptions(quality_control=False),  # The analysis has cleaned them.
        )
        offset = 0
        for name, recording in recordings.items():
            tasks = frames.iloc[offset : (offset := offset + len(recording.grid.times))]
            if name in tokens and (
                gestures := _fit_gestures(name, tokens[name], recording, tasks, session.tongue)
            ):
                scores[name] = Score(gestures, name=name)
    if not scores:
        raise InputError(
            "no gesture of LA, TTCD or TBCD could be fitted, so there is no score to write; check "
            "`only`, `signal` and `palate`",
            parameter="analysis",
        )
    return scores


def write_gesture_scores(scores: Mapping[str, Score], directory: str | Path) -> None:
    """Write each score as `TV<recording>.G`; if one fails, none is written.

    Parameters
    ----------
    scores : mapping of str to Score
        The result of `build_gesture_scores`.
    directory : str or Path
        The output directory.
    """
    file_names = {name: "TV" + re.sub(r"[^\w.-]", "_", name) + ".G" for name in scores}
    if len({file_name.casefold() for file_name in file_names.values()}) < len(scores):
        raise InputError(
            f"{directory}: two recording names differ only in letter case or punctuation, so "
            "their scores would have one file name; rename a recording"
        )
    with defer_writes():
        for name, score in scores.items():
            write_score(score, Path(directory) / file_names[name])


def _get_task_name(signal: Signal, tongue: Sequence[str]) -> str | None:
    """Return the task variable that `signal` constricts, or None."""
    if signal.name == LIP_APERTURE:
        return LIP_APERTURE
    if signal.name not in tongue:
        return None
    is_tip = signal.name == tongue[0] and normalize_name(signal.name) not in BODY_SENSOR_NAMES
    return "TTCD" if is_tip else "TBCD"


def _fit_gestures(
    name: str,
    tokens: pd.DataFrame,
    recording: RecordingSignals,
    tasks: pd.DataFrame,
    tongue: Sequence[str],
) -> list[Gesture]:
    """Return the fitted closing and release gestures of the recording `name`."""
    task_names = {key: _get_task_name(signal, tongue) for key, signal in recording.signals.items()}
    gestures = []
    for task, rows in tokens.groupby(tokens["signal"].map(task_names)):
        if task not in tasks:
            continue
        # Tokens that share a gesture have the same intervals.
        intervals = rows[["GONS", "NOFFS", "NOFFS", "GOFFS"]].to_numpy().reshape(-1, 2)
        intervals = np.unique(intervals[(intervals >= 0).all(axis=1)], axis=0)
        intervals = np.rint(intervals / FRAME_PERIOD) * FRAME_PERIOD
        fits = fit_gesture_dynamics(
            tasks[task],
            recording.grid.to_grid_times(intervals),
            rate=recording.grid.rate,
            from_rest=True,
        )
        # Equal blending parameters average the targets of overlapping gestures.
        gestures += [
            Gesture(
                str(task), start, end, target, frequency=frequency, source=name, alpha=1.0, beta=1.0
            )
            for (start, end), (target, frequency) in zip(
                intervals.round(3).tolist(),
                fits[["target", "frequency"]].to_numpy().round(3).tolist(),
                strict=True,
            )
            if np.isfinite(target) and end > start
        ]
    return sorted(gestures, key=lambda gesture: gesture.start)
