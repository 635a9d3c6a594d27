"""Measurement of recordings, with their labels and audio, into a table of tokens or frames."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from .. import tongue as tongue_package
from ..data.contours import UNIT_NAMES, Contours
from ..data.errors import InputError
from ..data.formatting import format_list
from ..data.optional import describe_missing_library
from ..data.sensors import Sensors
from ..data.speakers import get_speaker_key
from ..data.unused_options import reject_unused_options
from ..io.files import PathLike
from ..measure import acoustics, outlines
from ..measure.articulation import measure_sensors
from ..measure.cleaning import CleaningOptions
from ..measure.exclusions import assign_exclusions
from ..measure.measurement import OUTSIDE_RECORDING, Measurement, Session, add_problem
from ..measure.tokens import NO_LABEL, match_requested_labels
from ..measure.tongue_tasks import UNCERTAINTY_COLUMNS
from ..measure.tracking import FrameInterpolator
from ..measure.trajectories import build_time_fractions
from ..measure.velocities import VELOCITY_SUFFIXES
from .recordings import AnnotatedRecording, collect_recordings

_MIN_FACTOR_FRAMES = 50
# The ceiling is fitted to at most this many recordings, and this total duration of audio.
_MAX_CEILING_RECORDINGS, _CEILING_SECONDS = 12, 24.0


def measure_recordings(
    recordings: Sensors | Sequence[Sensors] | Contours,
    *,
    companions: Iterable[PathLike] = (),
    labels: PathLike | None = None,
    audio: PathLike | None = None,
    per: Literal["token", "frame"] | None = None,
    tier: str | None = None,
    only: Sequence[str] = (),
    at: Sequence[float] | None = None,
    n_samples: int | None = None,
    velocities: bool = False,
    tongue: Sequence[str] = (),
    lips: Sequence[str] = (),
    contour: tongue_package.FleshModel | None = None,
    low_pass: float | None = None,
    exclude: str | Sequence[str] = (),
    quality_control: bool = True,
    fill_dropouts: bool = False,
    correct_drift: bool = False,
    formants: bool = True,
    ceiling: float | None = None,
    channel: int | None = None,
) -> Measurement:
    """Measure positions, constrictions and formants for each token or frame.

    Parameters
    ----------
    recordings : Sensors, sequence of Sensors, or Contours
        Midsagittal recordings from `read_session`, or MRI outlines. Recordings that share a palate
        trace (or, without one, a directory) belong to one speaker, as do all outlines.
    companions : iterable of path-like, optional
        Label and audio files or directories, in addition to the files next to the recordings.
    labels, audio : path-like, optional
        The only directory to search for label files, and for audio files.
    per : {"token", "frame"}, optional
        What each row represents. The default is "token" if there are labels.
    tier : str, optional
        The tier that defines the tokens; by default the phone tier.
    only : sequence of str, optional
        Labels to keep. ``*`` matches any text, and "vowels" matches ARPAbet, MOCHA-TIMIT, SAMPA
        and IPA vowels.
    at : sequence of float, optional
        Measurement points, as fractions of the token duration; by default 0.5.
    n_samples : int, optional
        Instead of `at`, the number of equally spaced points from each token's start to its end.
    velocities : bool, default False
        Whether to add the velocity of each coordinate and constriction degree, in mm/s.
    tongue, lips : sequence of str, optional
        The tongue sensors, tip first, and the upper and lower lip sensors. Not required if they
        have conventional names.
    contour : FleshModel, optional
        An unfitted model, to measure constrictions on reconstructed contours.
    low_pass : float, optional
        Cutoff frequency in Hz. The filter is applied after tracking failures are removed.
    exclude : str or sequence of str, optional
        Sensors and time ranges to disregard, such as "TT:12.5-30"; see `measure.check_sensors`.
    quality_control : bool, default True
        Whether to detect detached, reglued and swapped sensors. The affected rows get a `problem`.
    fill_dropouts : bool, default False
        Whether to fill gaps of up to 1 s with `measure.fill_dropouts`, and mark them.
    correct_drift : bool, default False
        Whether to subtract each sensor's slow trend, as `measure.correct_drift` does.
    formants : bool, default True
        Whether to measure formants in recordings that have audio.
    ceiling : float, optional
        Praat's formant ceiling in Hz; by default it is fitted to each speaker.
    channel : int, optional
        Index of the audio channel; required if the channels contain different signals.

    Returns
    -------
    Measurement
        The values are in its `table`, in mm, seconds and Hz.

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("ta.lab").write_text("0 0.02 t\\n0.02 0.04 a\\n")
    >>> tip = [[[-10.0, 9.0 - frame]] for frame in range(5)]
    >>> palate = np.array([[0.0, 10.0], [-50.0, 10.0]])
    >>> ta = Sensors(tip, ("TT",), rate=100, axes=("front", "up"), palate=palate, source="ta")
    >>> measure_recordings(ta, companions=["ta.lab"]).table[["label", "time", "TTCD"]]
      label  time  TTCD
    0     t  0.01   2.0
    1     a  0.03   4.0
    """
    only, tongue, lips = (
        [value] if isinstance(value, str) else value for value in (only, tongue, lips)
    )
    fractions = np.atleast_1d(0.5 if at is None else at).tolist()
    if n_samples is not None:
        reject_unused_options({"at": at}, "with `n_samples`")
        fractions = build_time_fractions(n_samples).tolist()
    if not fractions or not all(0 <= fraction <= 1 for fraction in fractions):
        raise InputError(
            "`at` must contain fractions of the token duration, from 0 to 1, got "
            f"{format_list(fractions)}",
            parameter="at",
            value=at,
        )
    formant_options = {"audio": audio, "ceiling": ceiling, "channel": channel}
    if not formants:
        reject_unused_options(formant_options, "with `formants=False`")
    if isinstance(recordings, Contours):
        reject_unused_options(
            {"tongue": tongue, "lips": lips, "contour": contour, "low_pass": low_pass}
            | {"exclude": exclude, "quality_control": None if quality_control else False}
            | {"fill_dropouts": fill_dropouts or None, "correct_drift": correct_drift or None}
            | {"velocities": velocities or None},
            "on MRI outlines",
        )
    if per not in (None, "token", "frame"):
        raise InputError(
            f"`per` must be 'token' or 'frame', got {per!r}", parameter="per", value=per
        )
    annotated_recordings, unpaired_files = collect_recordings(
        recordings, companions, labels, audio, tier=tier, channel=channel
    )
    has_labels = any(recording.tier is not None for recording in annotated_recordings)
    if not has_labels and (per == "token" or only or tier):
        raise InputError(
            f'{annotated_recordings[0].sensors.source}: has no labels, which `per="token"`, '
            "`tier` and `only` require; put a TextGrid of the same name in its directory, or "
            "pass the directory of label files as `labels`",
            parameter="labels",
            value=labels,
        )
    per = per or ("token" if has_labels else "frame")
    if per == "frame":
        reject_unused_options({"at": at, "n_samples": n_samples}, "on a table with a row per frame")
    if not any(recording.audio_source for recording in annotated_recordings):
        reject_unused_options(formant_options, "on recordings without audio")
    elif any(value is not None for value in formant_options.values()):
        # Formants were requested explicitly, so a missing Praat is an error.
        acoustics.import_parselmouth()
    speakers = defaultdict(list)
    for recording in annotated_recordings:
        speaker_key = (
            None if isinstance(recordings, Contours) else get_speaker_key(recording.sensors)
        )
        speakers[speaker_key].append(recording)
    for group in speakers.values():
        inventory = _list_labels(group).tolist() if "vowels" in only else []
        for recording in group:
            recording.select_rows(per, fractions, only, inventory)
    warnings = _check_labels(annotated_recordings, only)

    sessions, tables = [], []
    speaker_sensors = [[recording.sensors for recording in group] for group in speakers.values()]
    speaker_exclusions = assign_exclusions(exclude, speaker_sensors)
    for group, exclusions in zip(speakers.values(), speaker_exclusions, strict=True):
        session = Session(group[0].name)
        rows = _concatenate_tables([recording.rows for recording in group])
        if isinstance(recordings, Contours):
            measurements = _measure_outlines(recordings, group, session)
        else:
            measurements = measure_sensors(
                [recording.sensors for recording in group],
                [recording.rows["time"].to_numpy() for recording in group],
                session,
                tongue=tongue,
                lips=lips,
                contour=contour,
                velocities=velocities,
                cleaning=CleaningOptions(
                    exclusions, quality_control, fill_dropouts, correct_drift, low_pass
                ),
            )
        table = pd.concat([rows, measurements], axis=1)
        if formants and any(recording.audio_source for recording in group):
            table = _add_formant_columns(table, group, session, ceiling)
        sessions.append(session)
        tables.append(table)
    if all(session.palate is None for session in sessions):
        reject_unused_options(
            {"tongue": tongue, "contour": contour}, "without `palate` or a palate estimate"
        )
    if not any(session.from_contour for session in sessions):
        reject_unused_options({"contour": contour}, "without tongue sensors (see `tongue`)")
    if len(tables) > 1:
        for table, session in zip(tables, sessions, strict=True):
            table.insert(0, "session", session.name)
    table = _concatenate_tables(tables)
    # Markers of estimates are false, not missing, for the speakers to which they do not apply.
    markers = list(dict.fromkeys(name for session in sessions for name in session.marker_columns))
    for name in markers:
        if not name.endswith("_std"):
            table[name] = table[name].fillna(False).astype(bool)
    value_columns = [
        name for session in sessions for name in (*session.articulators, *session.tasks)
    ]
    tasks = {name for session in sessions for name in session.tasks}
    value_columns = [
        *sorted(value_columns, key=tasks.__contains__),
        *(name for name in table if name.endswith(VELOCITY_SUFFIXES)),
        *UNCERTAINTY_COLUMNS,
        "F0",
        *acoustics.FORMANTS,
        *markers,
    ]
    value_columns = [name for name in dict.fromkeys([*value_columns, "problem"]) if name in table]
    table = table[[*table.columns.drop(value_columns), *value_columns]].astype({"problem": "str"})
    warnings += [
        warning for recording in annotated_recordings if (warning := recording.check_durations())
    ]
    recording_table = pd.DataFrame([recording.summarize() for recording in annotated_recordings])
    return Measurement(table, per, recording_table, sessions, unpaired_files, warnings)


def _concatenate_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate tables, skipping empty ones, which would convert integer columns to float."""
    return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)


def _list_labels(recordings: Sequence[AnnotatedRecording]) -> pd.Series:
    """Return the distinct labels of the tiers that define the tokens."""
    tier_labels = [
        recording.tiers[recording.tier]["label"]
        for recording in recordings
        if recording.tier is not None
    ]
    return pd.concat(tier_labels).drop_duplicates() if tier_labels else pd.Series()


def _check_labels(recordings: Sequence[AnnotatedRecording], only: Sequence[str]) -> list[str]:
    """Return warnings for unmatched patterns in `only`; raise if no row is selected at all."""
    labels = _list_labels(recordings)
    if not any(len(recording.rows) for recording in recordings):
        condition = f"matches {format_list(map(repr, only))}" if only else "marks speech"
        raise InputError(
            f"{recordings[0].sensors.source}: no label {condition}; check `only` and `tier` "
            f"against the labels {format_list(map(repr, labels))}",
            parameter="only",
            value=only,
        )
    unmatched_patterns = [
        pattern for pattern in only if not match_requested_labels(labels, [pattern]).any()
    ]
    return [f"No label matches {format_list(unmatched_patterns)}"] if unmatched_patterns else []


def _measure_outlines(
    contours: Contours, recordings: Sequence[AnnotatedRecording], session: Session
) -> pd.DataFrame:
    """Return the factors and constrictions of MRI outlines for each row; update `session`."""
    frames = outlines.outline_constrictions(contours)
    session.tasks, session.unit = list(frames), UNIT_NAMES.get(contours.unit, str(contours.unit))
    parts = outlines.get_outline_parts(contours)
    session.outlines = {name: np.nanmean(part, axis=0) for name, part in parts.items()}
    if contours.unit != "mm":
        session.notes.append(f"Lengths are not in mm ({session.unit}); `scale` converts them to mm")
    if len(contours) >= _MIN_FACTOR_FRAMES:
        factors = outlines.compute_outline_factors(contours)
        session.articulators, frames = list(factors), pd.concat([factors, frames], axis=1)
        session.notes.append("The articulator factors are specific to this set of outlines")
    else:
        session.notes.append(f"No articulator factors: they require {_MIN_FACTOR_FRAMES} frames")
    tables, values, frame_offset = [], frames.to_numpy()[..., None], 0
    for recording in recordings:
        recording_values = values[
            frame_offset : (frame_offset := frame_offset + len(recording.sensors))
        ]
        problems = np.full(len(recording.rows), "", dtype=object)
        if "time" in recording.rows:
            interpolator = FrameInterpolator(recording.sensors, recording.rows["time"].to_numpy())
            recording_values = interpolator.interpolate_points(recording_values)
            problems[~interpolator.is_covered] = OUTSIDE_RECORDING
        add_problem(
            problems, np.isnan(recording_values).any(axis=(1, 2)) & (problems == ""), "outline lost"
        )
        tables.append(
            pd.DataFrame(recording_values[..., 0], columns=frames.columns).assign(problem=problems)
        )
    return pd.concat(tables, ignore_index=True)


def _add_formant_columns(
    table: pd.DataFrame,
    recordings: Sequence[AnnotatedRecording],
    session: Session,
    ceiling: float | None,
) -> pd.DataFrame:
    """Append F0 to F3 and their problems to `table`, fitting the ceiling if it is None."""
    if not acoustics.has_praat():
        session.notes.append(
            describe_missing_library("praat-parselmouth", "No formants: their analysis")
        )
        return table
    if ceiling is None:
        audio_recordings = [recording for recording in recordings if recording.audio_source]
        audio_recordings = audio_recordings[:: -(-len(audio_recordings) // _MAX_CEILING_RECORDINGS)]
        session.ceiling_costs = acoustics.ceiling_costs(
            (recording.load_audio() for recording in audio_recordings),
            seconds=_CEILING_SECONDS / len(audio_recordings),
        )
        if session.ceiling_costs.empty:
            session.notes.append("No formants: the audio has no voiced frames; check `channel`")
            return table
        ceiling = float(session.ceiling_costs.idxmin())
        session.notes.append(
            f"Fitted a formant ceiling of {ceiling:g} Hz, assuming a single speaker"
        )
    session.ceiling = ceiling
    formant_table = pd.concat(
        [recording.measure_formants(ceiling) for recording in recordings], ignore_index=True
    )
    formant_problems = formant_table.pop("problem").to_numpy(dtype=object)
    if "label" in table:
        is_outlier = acoustics.detect_formant_outliers(
            formant_table, table["label"].mask(table["label"] == NO_LABEL)
        )
        formant_table[acoustics.FORMANTS] = formant_table[acoustics.FORMANTS].mask(is_outlier)
        formant_problems = np.where(
            is_outlier.any(axis=1), acoustics.format_formant_problems(is_outlier), formant_problems
        )
    problems = table["problem"].to_numpy(dtype=object, copy=True)
    add_problem(problems, formant_problems != "", formant_problems[formant_problems != ""])
    return pd.concat([table.assign(problem=problems), formant_table], axis=1)
