"""Gesture analysis of labelled recordings: from sensors and labels to a table of tokens."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.formatting import format_list
from ..data.sensors import MIDSAGITTAL, Sensors, join_sensors
from ..data.speakers import get_recording_label, get_speaker_key
from ..data.unused_options import reject_unused_options
from ..io.files import PathLike
from ..measure.cleaning import CleaningOptions, clean_session
from ..measure.exclusions import assign_exclusions
from ..measure.frame_grid import FrameGrid
from ..measure.gesture_analysis import GestureAnalysis, RecordingSignals
from ..measure.gesture_lags import compute_gesture_lags
from ..measure.gesture_landmarks import MEASURE_COLUMNS, Method, measure_gesture_arrays
from ..measure.gesture_signals import LANDMARKS
from ..measure.phone_articulators import LIPS, classify_phones
from ..measure.sagittal import midsagittal
from ..measure.session_tokens import build_session_token_rows
from ..measure.signal_selection import Signal, parse_signal, select_default_signals
from ..measure.smoothing import smooth
from ..measure.tokens import match_requested_labels
from ..measure.tracking import remove_tracking_failures
from .recordings import AnnotatedRecording, collect_recordings

_MAX_LAYOUT_RECORDINGS = 20


def analyze_gestures(
    recordings: Sensors | Sequence[Sensors],
    *,
    companions: Iterable[PathLike] = (),
    labels: PathLike | None = None,
    tier: str | None = None,
    only: Sequence[str] = (),
    signal: str | Mapping[str, str] | None = None,
    tongue: Sequence[str] = (),
    lips: Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    quality_control: bool = True,
    method: Method = "signed",
    threshold: float = 0.2,
    low_pass: float | None = None,
    min_amplitude: float | None = None,
    dynamics: Literal["linear", "ramped", "cubic"] | None = None,
    free_damping: bool = False,
    by: str | Sequence[str] = (),
) -> GestureAnalysis:
    """Find the gesture of each labelled consonant, with its kinematics and lags.

    Parameters
    ----------
    recordings : Sensors or sequence of Sensors
        Recordings from `read_session`. Those still in their stored axes are projected with
        `measure.midsagittal`; ``method="mview"`` then uses their lateral coordinate too.
    companions, labels, tier, tongue, lips, exclude, quality_control
        As in `measure_recordings`. With ``method="mview"``, no position is removed.
    only : sequence of str, optional
        The labels to keep; ``*`` matches any text. By default, all labels that have a signal.
    signal : str or mapping of str to str, optional
        The signal of all kept labels, or signals by label pattern. By default it follows from the
        phone. A signal is "LA", a sensor ("TT"), a distance ("UL-LL"), or a coordinate at its
        maximum ("TTx") or minimum ("-TTx").
    method, threshold, min_amplitude
        As in `measure.find_gestures`.
    low_pass : float, optional
        Cutoff in Hz. For "signed" it is the `cutoff` of the landmarks, by default 10. For "mview"
        it filters the positions, which by default are unfiltered.
    dynamics : {"linear", "ramped", "cubic"}, optional
        Also fit this model to both movements, with `measure.fit_gesture_dynamics`.
    free_damping : bool, default False
        Fit the damping ratio too, instead of assuming critical damping.
    by : str or sequence of str, optional
        Labels of the recordings, such as "speaker", whose values are analyzed separately and become
        the first columns. Without a speaker label, "speaker" is the name of the directory.

    Returns
    -------
    GestureAnalysis
        The values are in its `table`, in mm, seconds and Hz.

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("ata.lab").write_text("0.5 0.7 a\\n0.7 0.8 t\\n0.8 1.0 a\\n")
    >>> tip = [[[-10, -5 * np.cos(4 * np.pi * frame / 100)]] for frame in range(150)]
    >>> ata = Sensors(tip, ("TT",), rate=100, axes=("front", "up"), source="ata")
    >>> analyze_gestures(ata, companions=["ata.lab"]).round_table()[["label", "signal", "MAXC"]]
      label signal  MAXC
    0     t     TT  0.75
    """
    only, tongue, lips, by = (
        [value] if isinstance(value, str) else list(value) for value in (only, tongue, lips, by)
    )
    if method == "mview":
        cleaning_options = {
            "exclude": exclude,
            "quality_control": None if quality_control else False,
        }
        reject_unused_options(cleaning_options, 'with `method="mview"`')
    if dynamics is None:
        reject_unused_options({"free_damping": free_damping or None}, "without `dynamics`")
    patterns = dict.fromkeys(only or ["*"], signal) if isinstance(signal, str) else signal or {}
    settings: dict[str, Any] = {"method": method, "threshold": threshold}
    settings |= {"low_pass": low_pass, "dynamics": dynamics, "free_damping": free_damping}
    settings |= {"min_amplitude": min_amplitude, "tongue": tongue, "lips": lips}
    annotated_recordings, _ = collect_recordings(
        recordings, companions, labels, None, tier=tier, channel=None
    )
    speakers = defaultdict(list)
    for recording in annotated_recordings:
        subset = tuple((name, get_recording_label(recording.sensors, name)) for name in by)
        speakers[get_speaker_key(recording.sensors), subset].append(recording)
    unlabelled_names = [item.name for item in annotated_recordings if item.tier is None]
    if len(unlabelled_names) == len(annotated_recordings):
        raise InputError(
            f"{annotated_recordings[0].sensors.source}: has no labels; put a TextGrid of the same "
            "name in its directory, or pass the directory of label files as `labels`",
            parameter="labels",
            value=labels,
        )
    signals: dict[str, RecordingSignals] = {}
    notes = [f"No labels, so left out: {format_list(unlabelled_names)}"] * bool(unlabelled_names)
    speaker_sensors = [[recording.sensors for recording in group] for group in speakers.values()]
    tables = []
    for ((_, subset), group), sensors, exclusions in zip(
        speakers.items(), speaker_sensors, assign_exclusions(exclude, speaker_sensors), strict=True
    ):
        if any(recording.tier is not None for recording in group):
            cleaning = CleaningOptions(exclusions, quality_control)
            prepared = _prepare_recordings(sensors, cleaning, settings, notes)
            table = _analyze_speaker(group, prepared, patterns, settings, signals)
            table["is_selected"] = (
                match_requested_labels(table["label"], only)
                if only
                else table["is_consonant"] | (table["signal"] != "")
            )
            tables.append(table.assign(session=group[0].name, **dict(subset)))
    tokens = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
    is_selected = tokens.pop("is_selected")
    all_labels = tokens["label"].drop_duplicates()
    if not (tokens["signal"][is_selected] != "").any():
        raise InputError(
            f"{annotated_recordings[0].sensors.source}: no selected label has a signal; check "
            f"`only` and `tier` against the labels {format_list(map(repr, all_labels))}, and name "
            "the sensors in `tongue` and `lips`, or the signal in `signal`",
            parameter="signal",
            value=signal,
        )
    identifiers = ["session"] * (len(speakers) > 1) + ["recording", "token", "label", "previous"]
    identifiers += ["next", *["word"] * ("word" in tokens), "start", "end", "duration", "signal"]
    identifiers = list(dict.fromkeys([*by, *identifiers]))
    excluded = {*identifiers, "session", "word_index", "is_consonant", "is_vowel", "problem"}
    columns = [*identifiers, *(name for name in tokens if name not in excluded), "problem"]

    notes += [
        f"No label matches {pattern!r}"
        for pattern in dict.fromkeys([*only, *patterns])
        if not match_requested_labels(all_labels, [pattern]).any()
    ]
    if not only and len(omitted_labels := tokens["label"][~is_selected].unique()):
        notes.append(f"Labels without a `signal`, left out: {format_list(sorted(omitted_labels))}")
    notes += [note for item in annotated_recordings if (note := item.check_durations())]
    table = tokens.loc[is_selected, columns].reset_index(drop=True)
    return GestureAnalysis(
        table, signals, tokens[["recording", "label", "start", "end"]], settings, notes
    )


def _analyze_speaker(
    recordings: Sequence[AnnotatedRecording],
    prepared: Sequence[tuple[Sensors, Array]],
    patterns: Mapping[str, str],
    settings: Mapping[str, Any],
    signals: dict[str, RecordingSignals],
) -> pd.DataFrame:
    """Return a row for every token of one speaker, and add the recordings to `signals`."""
    for recording, (sensors, _) in zip(recordings, prepared, strict=True):
        signals[recording.name] = RecordingSignals(sensors, recordings[0].name, FrameGrid(sensors))
    labelled = {item.name: (item.tiers, item.tier) for item in recordings if item.tier is not None}
    tokens = build_session_token_rows(labelled, word_indices=True)
    sample = recordings[:: 1 + len(recordings) // _MAX_LAYOUT_RECORDINGS]
    layout = join_sensors([signals[recording.name].sensors for recording in sample])

    articulators = tokens["label"].map(classify_phones(tokens["label"].unique()))
    default_signals = select_default_signals(layout, settings["tongue"], settings["lips"])
    token_signals = np.array([default_signals.get(name) for name in articulators], dtype=object)
    for pattern, name in patterns.items():
        is_match = match_requested_labels(tokens["label"], [pattern])
        token_signals[is_match] = parse_signal(name, layout, default_signals.get(LIPS))
    problems = np.array(
        [f"no {name} sensor" if isinstance(name, str) else "no signal" for name in articulators],
        dtype=object,
    )
    rows_by_recording: dict[str, dict[Signal, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (name, signal) in enumerate(zip(tokens["recording"], token_signals, strict=True)):
        if signal:
            rows_by_recording[name][signal].append(row)

    intervals = tokens[["start", "end"]].to_numpy()
    values = np.full((len(tokens), len(MEASURE_COLUMNS)), np.nan)
    for recording, (_, points) in zip(recordings, prepared, strict=True):
        target = signals[recording.name]
        for signal, rows in rows_by_recording[recording.name].items():
            positions = _extract_signal(signal, target, points, settings)
            values[rows], problems[rows] = measure_gesture_arrays(
                positions,
                target.grid.to_grid_times(intervals[rows]),
                rate=target.grid.rate,
                method=settings["method"],
                threshold=settings["threshold"],
                cutoff=None if settings["method"] == "mview" else settings["low_pass"],
                min_amplitude=settings["min_amplitude"],
            )
            landmarks = values[rows, : len(LANDMARKS)]
            values[rows, : len(LANDMARKS)] = target.grid.to_recording_times(landmarks)
    tokens = tokens.assign(
        signal=pd.array([item.name if item else "" for item in token_signals], dtype="str"),
        is_consonant=articulators.notna(),
        is_vowel=match_requested_labels(tokens["label"], ["vowels"]) & articulators.isna(),
        **dict(zip(MEASURE_COLUMNS, values.T, strict=True)),
    )
    tokens = tokens.join(compute_gesture_lags(tokens))
    if settings["dynamics"]:
        from ..measure.token_dynamics import fit_token_dynamics  # Imports Numba.

        damping = None if settings["free_damping"] else 1.0
        tokens = tokens.join(
            fit_token_dynamics(
                tokens, signals, problems, model=settings["dynamics"], damping=damping
            )
        )
    return tokens.assign(problem=pd.array(problems, dtype="str"))


def _prepare_recordings(
    originals: Sequence[Sensors],
    cleaning: CleaningOptions,
    settings: Mapping[str, Any],
    notes: list[str],
) -> list[tuple[Sensors, Array]]:
    """Return each cleaned midsagittal recording, and its positions for distances and speed."""
    projected = [
        sensors
        if (sensors.axes, sensors.unit) == (MIDSAGITTAL, "mm")
        else midsagittal([sensors])[0]
        for sensors in originals
    ]
    if settings["method"] != "mview":
        tracked = [remove_tracking_failures(sensors)[0] for sensors in projected]
        cleaned = clean_session(tracked, cleaning)
        notes += cleaned.quality.describe()
        return [(sensors, sensors.points) for sensors in cleaned.recordings]
    results = []
    for original, sensors in zip(originals, projected, strict=True):
        # A new step is a head correction, which the original positions lack.
        is_equivalent = (original.steps, original.names) == (sensors.steps, sensors.names)
        pair = [sensors, original if is_equivalent else sensors]
        if settings["low_pass"] is not None:
            pair = [smooth(item, settings["low_pass"]) for item in pair]
        results.append((pair[0], pair[1].points))
    return results


def _extract_signal(
    signal: Signal,
    recording: RecordingSignals,
    points: Array,
    settings: Mapping[str, Any],
) -> Array:
    """Store the values of `signal` in `recording`, and return the input of the landmark search."""
    is_distance = len(signal.sensors) == 2
    names = recording.sensors.names
    recording.signals[signal.name] = signal
    if not set(signal.sensors) <= set(names):
        recording.values[signal.name] = np.full(len(recording.grid.times), np.nan)
        return recording.values[signal.name][:, None]
    indices = [names.index(name) for name in signal.sensors]
    values = signal.compute_values(
        (points if is_distance else recording.sensors.points)[:, indices]
    )
    recording.values[signal.name] = values = recording.grid.expand_frames(values)
    if settings["method"] == "mview" and not is_distance and signal.coordinate is None:
        return recording.grid.expand_frames(points[:, indices[0]])
    return values[:, None] * (1 if signal.has_minimum else -1)
