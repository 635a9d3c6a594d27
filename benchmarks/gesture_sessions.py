"""Whole EMA sessions with phone labels, for the gesture benchmarks."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .common import SETS

RATE = 100
PHONES = {"lips": ["p", "b", "m"], "TT": ["t", "d", "n"], "TD": ["k", "g"]}
_MISSING_VALUE = -32768


@dataclass(frozen=True)
class Session:
    """Sensor positions in mm, in runs of consecutive frames that `run_bounds` delimits."""

    points: np.ndarray
    names: list[str]
    run_bounds: np.ndarray
    phones: np.ndarray
    phone_rows: np.ndarray
    contacts: np.ndarray | None

    def iterate_runs(self, articulator):
        """Yield the phone indices, signal and intervals (s) of each run with such phones."""
        sensors = dict(zip(self.names, self.points.swapaxes(0, 1), strict=True))
        signal = (sensors | {"lips": np.linalg.norm(sensors["UL"] - sensors["LL"], axis=1)})[
            articulator
        ]
        indices = np.flatnonzero(np.isin(self.phones, PHONES[articulator]))
        for start, stop in pairwise(self.run_bounds):
            first_rows = self.phone_rows[indices, 0]
            if len(selected := indices[(first_rows >= start) & (first_rows < stop)]):
                yield selected, signal[start:stop], (self.phone_rows[selected] - start) / RATE

    def write_files(self, directory):
        """Write each run as a CSV file of positions, with a label file."""
        header = ",".join(["time", *(f"{name}_{axis}" for name in self.names for axis in "xy")])
        for index, (start, stop) in enumerate(pairwise(self.run_bounds)):
            rows = np.c_[
                np.arange(stop - start) / RATE, self.points[start:stop].reshape(stop - start, -1)
            ]
            np.savetxt(
                directory / f"s{index:03}.csv", rows, "%.2f", ",", header=header, comments=""
            )
            is_inside = (self.phone_rows[:, 0] >= start) & (self.phone_rows[:, 0] < stop)
            intervals = (self.phone_rows[is_inside] - start) / RATE
            lines = [
                f"{a} {b} {phone}\n"
                for (a, b), phone in zip(intervals, self.phones[is_inside], strict=True)
            ]
            (directory / f"s{index:03}.lab").write_text("".join(lines))


def load_session(speaker):
    """Load fsew0 of MOCHA-TIMIT, or F5 or M1 of USC-TIMIT."""
    arrays = np.load(
        SETS / ("mocha-timit" if speaker == "fsew0" else "usc-timit-ema") / f"{speaker}.npz"
    )
    positions, recordings = arrays["sensors"], arrays["recording"]
    is_break = (np.diff(arrays["frame"]) != 1) | (recordings[1:] != recordings[:-1])
    return Session(
        np.where(positions == _MISSING_VALUE, np.nan, positions / 100),
        arrays["names"].tolist(),
        np.r_[0, np.flatnonzero(is_break) + 1, len(positions)],
        arrays["phone"],
        arrays["phone_rows"],
        arrays.get("epg"),
    )
