"""The result of a measurement: the table, its provenance and the reasons for missing values."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.formatting import format_list
from .sensor_quality import SensorQuality

OUTSIDE_RECORDING = "outside the recording"
# No measurement is more precise than 0.001 mm or one microsecond.
_DECIMALS, _TIME_DECIMALS = 3, 6


@dataclass(eq=False)
class Session:
    """Measurement metadata for one speaker.

    Attributes
    ----------
    name : str
        Name of the speaker's first recording.
    articulators, tasks : list of str
        Table columns of positions or factors, and of constrictions.
    marker_columns : list of str
        Table columns that mark estimates, or give their standard deviation.
    unit : str
        Unit of length.
    tongue : list of str
        Tongue sensors, tip first.
    from_contour : bool
        Whether constrictions were measured on reconstructed contours.
    palate, pharynx : ndarray of shape (n_points, 2) or None
        Wall traces, in mm.
    is_palate_estimated : bool
        Whether `palate` comes from `estimate_palate` rather than from a trace.
    quality : SensorQuality or None
        Sensor faults and drift; None for MRI.
    tracking : DataFrame
        For each `sensor`, the number of `frames`, and of `missing` and `failed` frames.
    outlines : dict of str to ndarray of shape (n_points, 2)
        Mean outline of each part, for MRI.
    ceiling : float or None
        Formant ceiling in Hz.
    ceiling_costs : Series
        Cost of each candidate ceiling; empty if the ceiling was specified.
    steps, notes : list of str
        Preprocessing steps, and assumptions and omissions to report to the user.
    """

    name: str
    articulators: list[str] = field(default_factory=list)
    tasks: list[str] = field(default_factory=list)
    marker_columns: list[str] = field(default_factory=list)
    unit: str = "mm"
    tongue: list[str] = field(default_factory=list)
    from_contour: bool = False
    palate: Array | None = None
    pharynx: Array | None = None
    is_palate_estimated: bool = False
    quality: SensorQuality | None = None
    tracking: pd.DataFrame = field(default_factory=pd.DataFrame)
    outlines: dict[str, Array] = field(default_factory=dict)
    ceiling: float | None = None
    ceiling_costs: pd.Series = field(default_factory=lambda: pd.Series(dtype=np.float64))
    steps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Measurement:
    """The result of `workflows.measure_recordings`.

    Attributes
    ----------
    table : DataFrame
        One row per token or frame. `problem` names any missing, filled or suspect values.
    per : {"token", "frame"}
        What each row represents.
    recordings : DataFrame
        One row per recording: its `labels`, `tier` and `sound`, and its number of `rows`.
    sessions : sequence of Session
        The speakers, distinguished by palate trace or directory.
    unpaired : sequence of str
        Label and audio files that match no recording.
    warnings : sequence of str
        Warnings about unmatched labels and mismatched durations.
    """

    table: pd.DataFrame
    per: str
    recordings: pd.DataFrame
    sessions: Sequence[Session]
    unpaired: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def round_table(self) -> pd.DataFrame:
        """Round `table` as `kinetract measure` writes it.

        Returns
        -------
        DataFrame
            A copy with times to 6 decimals, and all other numbers to 3.
        """
        time_decimals = dict.fromkeys(("start", "end", "duration", "time"), _TIME_DECIMALS)
        return self.table.round(dict.fromkeys(self.table, _DECIMALS) | time_decimals)

    def problems(self) -> pd.Series:
        """Count the rows with each problem.

        Returns
        -------
        Series
            Row counts indexed by problem, in descending order.
        """
        counts = self.table["problem"].value_counts().drop("", errors="ignore").reset_index()
        counts["problem"] = counts["problem"].str.split("; ")
        totals = counts.explode("problem").groupby("problem")["count"].sum()
        return totals.sort_values(ascending=False, kind="stable").rename("rows")

    def rows_of(self, session: Session) -> pd.DataFrame:
        """Select the rows of one speaker.

        Parameters
        ----------
        session : Session
            An element of `sessions`.

        Returns
        -------
        DataFrame
            The corresponding rows of `table`.
        """
        table = self.table
        return table[table["session"] == session.name] if "session" in table else table

    def summary(self) -> dict[str, object]:
        """Summarize the measurement for a batch table.

        Returns
        -------
        dict
            Counts of recordings, rows, problems and unpaired files, and the formant ceiling in Hz
            (None for several speakers).
        """
        return {
            "recordings": len(self.recordings),
            "rows": len(self.table),
            "rows_with_problems": int((self.table["problem"] != "").sum()),
            "without_labels": int(self.recordings["labels"].isna().sum()),
            "without_sound": int(self.recordings["sound"].isna().sum()),
            "unpaired_files": len(self.unpaired),
            "ceiling": self.sessions[0].ceiling if len(self.sessions) == 1 else None,
        }

    def describe(self) -> list[str]:
        """Describe the file pairing, the assumptions and the missing values.

        Returns
        -------
        list of str
            The lines that `kinetract measure` prints.
        """
        recordings, lines = self.recordings, []
        if tiers := list(recordings["tier"].dropna().unique()):
            lines.append(f"Read labels from the tier {format_list(tiers)}")
        for kind in ("labels", "sound"):
            if len(unpaired_names := recordings["recording"][recordings[kind].isna()]):
                consequence = ", so left out" if (kind, self.per) == ("labels", "token") else ""
                lines.append(
                    f"No {kind} for {len(unpaired_names):,} of {len(recordings):,} recordings"
                    f"{consequence}: " + format_list(unpaired_names)
                )
        if self.unpaired:
            lines.append(
                f"No recording for {len(self.unpaired):,} files: {format_list(self.unpaired)}"
            )
        lines += self.warnings
        for session in self.sessions:
            prefix = f"{session.name}: " if len(self.sessions) > 1 else ""
            lines += [prefix + note for note in session.notes]
        problem_count = (self.table["problem"] != "").sum()
        counts = ", ".join(f"{name} {count:,}" for name, count in self.problems().items())
        lines.append(
            f"Measured {len(self.table):,} rows, by {self.per}; "
            + (
                f"{problem_count:,} have a problem: {counts}"
                if problem_count
                else "none has a problem"
            )
        )
        return lines


def add_problem(problems: np.ndarray, rows: np.ndarray, text: str | np.ndarray) -> None:
    """Append a problem description to selected rows, in place.

    Parameters
    ----------
    problems : ndarray of object, shape (n_rows,)
        Descriptions, separated by "; ".
    rows : ndarray of bool, shape (n_rows,)
        Mask of the rows to update.
    text : str or ndarray of str
        One description for all selected rows, or one for each.
    """
    existing_problems = problems[rows]
    problems[rows] = np.where(existing_problems == "", "", existing_problems + "; ") + np.asarray(
        text, dtype=object
    )
