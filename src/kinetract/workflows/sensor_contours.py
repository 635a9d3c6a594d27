"""Prediction of tongue contours from sensor sessions, with quality control."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.estimates import DRIFT_CORRECTED_COLUMN
from ..data.names import normalize_name
from ..data.sensors import Sensors
from ..measure.cleaning import CleanedSession, CleaningOptions, clean_session
from ..measure.exclusions import assign_exclusions
from ..measure.measurement import add_problem
from ..measure.sensor_faults import REGLUED
from ..measure.sensor_quality import SensorQuality, group_sessions
from ..measure.tracking import MISTRACKED, remove_tracking_failures, tracking_failures
from ..tongue.model import TongueModel
from ..tongue.sensors.model import FleshModel
from ..tongue.sensors.table import Session, contour_tables

_STD_COLUMNS = ["std_x", "std_y", "std_across"]
_BLOCK_FRAME_COUNT = 50_000


@dataclass(frozen=True, eq=False)
class SensorContours:
    """The result of `predict_sensor_contours`.

    Attributes
    ----------
    sessions : list
        The result of `tongue.fit_sessions` for the cleaned recordings.
    quality : list of SensorQuality
        The findings for each session.
    problems : Categorical of shape (n_frames,)
        The faults, tracking failures and filled sensors of each frame, over all sessions.
    fill_std : DataFrame or None
        For each frame and sensor, the standard deviation in mm if it was filled, and otherwise 0.
        None without `fill_dropouts`.
    is_drift_corrected : bool
        Whether drift was removed.
    """

    sessions: list[Session]
    quality: list[SensorQuality]
    problems: pd.Categorical
    fill_std: pd.DataFrame | None
    is_drift_corrected: bool

    def describe(self) -> list[str]:
        """Describe the findings, assumptions and results.

        Returns
        -------
        list of str
            The lines that `kinetract tongue predict` prints.
        """
        return [
            line
            for quality, session in zip(self.quality, self.sessions, strict=True)
            for line in (*quality.describe(), *session.describe())
        ]

    def generate_tables(self) -> Iterator[pd.DataFrame]:
        """Generate the contours as consecutive chunks of one long table, for `write_table`.

        Yields
        ------
        DataFrame
            The columns of `tongue.contour_tables`, `problem`, and `drift_corrected` if requested.
            The standard deviations include that of any filled sensor, which has no `at_sensor`.
        """
        for table in contour_tables(self.sessions):
            frames = table["contour"].to_numpy()
            if self.fill_std is not None:
                std = self.fill_std.iloc[frames]
                for column in _STD_COLUMNS:
                    table[column] = np.hypot(table[column], std.to_numpy().max(axis=1)).round(3)
                for name in table["at_sensor"].cat.categories:
                    is_filled = std[normalize_name(name)].to_numpy() > 0
                    table.loc[is_filled & (table["at_sensor"] == name), "at_sensor"] = np.nan
            if self.is_drift_corrected:
                table[DRIFT_CORRECTED_COLUMN] = True
            table["problem"] = self.problems[frames]
            yield table


def predict_sensor_contours(
    recordings: Sensors | Sequence[Sensors],
    model: TongueModel | None = None,
    *,
    names: Sequence[str],
    exclude: str | Sequence[str] = (),
    quality_control: bool = True,
    fill_dropouts: bool = False,
    correct_drift: bool = False,
    low_pass: float | None = None,
    **options: Any,
) -> SensorContours:
    """Check and clean each session and fit its model, as `kinetract tongue predict` does.

    Parameters
    ----------
    recordings : Sensors or sequence of Sensors
        Midsagittal recordings in mm, with all their sensors.
    model : TongueModel, optional
        By default the built-in reference.
    names : sequence of str
        The sensors on the tongue's midline, tip first.
    exclude, quality_control, fill_dropouts, correct_drift, low_pass
        As in `measure_recordings`. Where a sensor is detached, swapped or excluded, the contour is
        predicted from the others.
    **options
        See `tongue.FleshModel`.

    Returns
    -------
    SensorContours
        The fitted sessions, whose contours are given by `generate_tables`.
    """
    groups = group_sessions([recordings] if isinstance(recordings, Sensors) else recordings)
    sessions, findings, problems, fill_stds = [], [], [], []
    for group, exclusions in zip(groups, assign_exclusions(exclude, groups), strict=True):
        is_failed = np.concatenate([_flag_failures(recording, names) for recording in group])
        # Removal copies the session, so it is done only for the steps that would spread a failure.
        is_removed = fill_dropouts or low_pass is not None
        cleaned = clean_session(
            [remove_tracking_failures(item)[0] for item in group] if is_removed else group,
            CleaningOptions(exclusions, quality_control, fill_dropouts, correct_drift, low_pass),
            names,
        )
        (sensors,) = cleaned.recordings
        sessions.append(Session(sensors, FleshModel(model, **options).fit(sensors)))
        findings.append(cleaned.quality)
        problems.append(_describe_problems(cleaned, is_failed))
        fill_stds.append(pd.DataFrame(cleaned.fill_std).rename(columns=normalize_name))
    return SensorContours(
        sessions,
        findings,
        pd.api.types.union_categoricals(problems),
        pd.concat(fill_stds, ignore_index=True) if fill_dropouts else None,
        correct_drift,
    )


def _flag_failures(recording: Sensors, names: Sequence[str]) -> np.ndarray:
    """Flag the tracking failures, in shape (n_frames, n_names); none without times."""
    if "time" not in recording.labels:
        return np.zeros((len(recording), len(names)), dtype=bool)
    return tracking_failures(recording)[:, list(map(recording.index, names))]


def _describe_problems(cleaned: CleanedSession, is_failed: np.ndarray) -> pd.Categorical:
    """Describe each frame's faults, tracking failures and filled values, for the used sensors."""
    names = cleaned.recordings[0].names
    keys, blocks = list(map(normalize_name, names)), []
    for start in range(0, len(is_failed), _BLOCK_FRAME_COUNT):
        frames = np.arange(start, min(start + _BLOCK_FRAME_COUNT, len(is_failed)))
        texts, is_mistracked = np.full(len(frames), "", dtype=object), is_failed[frames]
        for sensor, problem, is_affected in cleaned.quality.flag_frames(frames):
            if (key := normalize_name(sensor)) in keys:
                add_problem(texts, is_affected, f"{sensor} {problem}")
                is_mistracked[:, keys.index(key)] &= ~is_affected | (problem == REGLUED)
        for index, (sensor, std) in enumerate(cleaned.fill_std.items()):
            add_problem(texts, std[frames] > 0, f"{sensor} filled")
            is_mistracked[:, index] &= std[frames] == 0
        for name, is_affected in zip(names, is_mistracked.T, strict=True):
            add_problem(texts, is_affected, f"{name} {MISTRACKED}")
        blocks.append(pd.Categorical(texts))
    return pd.api.types.union_categoricals(blocks)
