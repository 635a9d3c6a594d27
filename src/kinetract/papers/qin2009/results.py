"""Results of the experiments of Qin and Carreira-Perpiñán (2009)."""

from dataclasses import dataclass

import pandas as pd

from ...data.contours import Contours
from ...geometry.transform import Transform

TASKS = {1: "a known affine change", 2: "a second session"}
# The value of N while K varies, and of K while N varies.
DEFAULT_CONTOUR_COUNT, DEFAULT_LANDMARK_COUNT = 10, 3


@dataclass(frozen=True, eq=False)
class Qin2009:
    """Results of both tasks.

    Attributes
    ----------
    draws : DataFrame
        The `error` for each `task`, number of `landmarks` and `contours`, `method` and `draw`.
    first, second : Contours
        The two sessions, after preprocessing.
    session_transform : Transform
        The paper's transform from the second session to the first, fitted to all its contours.
    landmarks : dict of int to list of int
        The selected point indices for each number of landmarks.
    origin : str
        A description of the source of the contours.
    simulated : bool
        True if the contours were sampled from the reference model.
    timings : DataFrame
        The wall time in `seconds` of each adaptation in `draws`.
    recovered_transforms : DataFrame
        The true matrix A and offset b of task 1, and the paper's estimates from N contours.
    """

    draws: pd.DataFrame
    first: Contours
    second: Contours
    session_transform: Transform
    landmarks: dict[int, list[int]]
    origin: str
    simulated: bool
    timings: pd.DataFrame
    recovered_transforms: pd.DataFrame

    def tabulate_timings(self) -> pd.DataFrame:
        """Tabulate the median time of one adaptation, over both tasks and all draws.

        Returns
        -------
        DataFrame
            Milliseconds, with one row per method and one column per number of contours N.
        """
        rows = self.timings[self.timings["landmarks"] == DEFAULT_LANDMARK_COUNT]
        medians = 1000 * rows.pivot_table("seconds", "method", "contours", "median", observed=True)
        return medians.add_prefix("N = ").rename_axis(columns=None).reset_index()

    def summarize_errors(self, against: str) -> pd.DataFrame:
        """Summarize the errors over draws.

        Parameters
        ----------
        against : {"contours", "landmarks"}
            The count that varies; the other has its default value.

        Returns
        -------
        DataFrame
            Mean `error` and standard deviation `sd` per task, counts and method, in the contours'
            unit.
        """
        fixed_settings = {
            "contours": ("landmarks", DEFAULT_LANDMARK_COUNT),
            "landmarks": ("contours", DEFAULT_CONTOUR_COUNT),
        }
        column, value = fixed_settings[against]
        rows = self.draws[self.draws[column] == value]
        grouped = rows.groupby(["task", "landmarks", "contours", "method"], observed=True)
        return grouped["error"].agg(error="mean", sd="std").reset_index()

    def table(self, task: int, against: str = "contours") -> pd.DataFrame:
        """Tabulate the mean errors of one task.

        Parameters
        ----------
        task : {1, 2}
            The task number.
        against : {"contours", "landmarks"}, default="contours"
            The count that varies.

        Returns
        -------
        DataFrame
            One row per method, and one column per value of N or K.
        """
        errors = self.summarize_errors(against)
        pivoted = errors[errors["task"] == task].pivot(
            index="method", columns=against, values="error"
        )
        symbol = "N" if against == "contours" else "K"
        return pivoted.add_prefix(f"{symbol} = ").rename_axis(columns=None).reset_index()
