"""The result of a gesture analysis: the table, and the signals in which it was measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.formatting import format_count
from ..data.sensors import Sensors
from .frame_grid import FrameGrid
from .gesture_signals import LANDMARKS
from .signal_selection import Signal
from .trajectories import build_time_fractions, compute_velocities, normalize_time

_DECIMALS, _TIME_DECIMALS = 3, 6
_TIME_SUFFIXES = ("start", "end", "duration", "lag", "c_center", "ramp", *LANDMARKS)


@dataclass(frozen=True, eq=False)
class RecordingSignals:
    """The signals of one recording.

    Attributes
    ----------
    sensors : Sensors
        The midsagittal recording.
    speaker : str
        Name of the speaker's first recording.
    grid : FrameGrid
        The frames of `values`.
    signals : dict of str to Signal
        Definitions by name.
    values : dict of str to ndarray of shape (n_grid_frames,)
        Each signal's distance, coordinate or height in mm, by name.
    """

    sensors: Sensors
    speaker: str
    grid: FrameGrid
    signals: dict[str, Signal] = field(default_factory=dict)
    values: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class GestureAnalysis:
    """The result of `workflows.analyze_gestures`.

    Attributes
    ----------
    table : DataFrame
        One row per token. `problem` gives the reason for missing landmarks or fits.
    recordings : mapping of str to RecordingSignals
        The signals by recording name.
    tokens : DataFrame
        `recording`, `label`, `start` and `end` of every token, including those without a row.
    settings : mapping of str to object
        The options of the analysis.
    notes : sequence of str
        Assumptions and omissions.
    """

    table: pd.DataFrame
    recordings: Mapping[str, RecordingSignals]
    tokens: pd.DataFrame
    settings: Mapping[str, Any]
    notes: Sequence[str] = ()

    def round_table(self) -> pd.DataFrame:
        """Round `table` as `kinetract gestures` writes it.

        Returns
        -------
        DataFrame
            A copy with times to 6 decimals, and all other numbers to 3.
        """
        return self.table.round(
            {
                name: _TIME_DECIMALS if name.endswith(_TIME_SUFFIXES) else _DECIMALS
                for name in self.table
            }
        )

    def sample_trajectories(self, n_samples: int = 21) -> pd.DataFrame:
        """Sample each complete gesture's signal at equal fractions from GONS to GOFFS.

        Parameters
        ----------
        n_samples : int, default 21
            Number of samples per gesture.

        Returns
        -------
        DataFrame
            One row per gesture and sample: the token's identifiers and `signal`, `at` (the
            fraction), `time` (s), `value` (mm) and `velocity` (mm/s).
        """
        fractions = build_time_fractions(n_samples)
        gestures = self.table.dropna(subset=["GONS", "GOFFS"])
        bounds = gestures[["GONS", "GOFFS"]].to_numpy()
        samples = np.empty((len(gestures), len(fractions), 2))
        groups: Any = gestures.groupby(["recording", "signal"]).indices
        for (name, signal), rows in groups.items():
            grid, values = self.recordings[name].grid, self.recordings[name].values[signal]
            samples[rows] = normalize_time(
                np.c_[values, compute_velocities(values, rate=grid.rate)],
                grid.to_grid_times(bounds[rows]),
                rate=grid.rate,
                n_samples=n_samples,
            )
        identifiers = gestures.loc[:, :"signal"].drop(columns=["start", "end", "duration"])
        table = identifiers.iloc[np.arange(len(gestures)).repeat(len(fractions))]
        return table.reset_index(drop=True).assign(
            at=np.tile(fractions, len(gestures)),
            time=(bounds[:, :1] + fractions * np.diff(bounds)).ravel(),
            value=samples[..., 0].ravel(),
            velocity=samples[..., 1].ravel(),
        )

    def count_problems(self) -> pd.Series:
        """Count the rows with each problem.

        Returns
        -------
        Series
            Row counts indexed by problem, in descending order.
        """
        problems = self.table["problem"]
        return problems[problems != ""].str.split("; ").explode().value_counts().rename("rows")

    def summary(self) -> dict[str, object]:
        """Summarize the analysis for a batch table.

        Returns
        -------
        dict
            Counts of recordings, tokens, gestures found and rows with problems.
        """
        return {
            "recordings": len(self.recordings),
            "tokens": len(self.table),
            "gestures": int(self.table["MAXC"].count()),
            "rows_with_problems": int((self.table["problem"] != "").sum()),
        }

    def describe(self) -> list[str]:
        """Describe the choice of signals, the assumptions and the failures.

        Returns
        -------
        list of str
            The lines that `kinetract gestures` prints.
        """
        labels = self.table[self.table["signal"] != ""].groupby("signal")["label"].unique()
        lines = [f"Signal {name}: {' '.join(sorted(items))}" for name, items in labels.items()]
        counts = ", ".join(f"{name} {count:,}" for name, count in self.count_problems().items())
        return [
            *lines,
            *self.notes,
            f"Found a gesture for {self.table['MAXC'].count():,} of "
            f"{format_count(len(self.table), 'token')}"
            + (f". Problems: {counts}" if counts else ""),
        ]
