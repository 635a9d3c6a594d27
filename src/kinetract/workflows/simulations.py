"""Simulating several gestural scores into one table."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..control.score import Score
from ..control.simulation import simulate
from ..data.errors import InputError
from ..maps.contract import ForwardMap


@dataclass(frozen=True, eq=False)
class Simulations:
    """The result of `simulate_scores`.

    Attributes
    ----------
    runs : list of (Score, DataFrame)
        Each score with its table from `simulate`.
    """

    runs: list[tuple[Score, pd.DataFrame]]

    @property
    def table(self) -> pd.DataFrame:
        """All runs concatenated. With several scores, the first column is `score`."""
        if len(self.runs) == 1:
            return self.runs[0][1]
        tables = (run.assign(score=score.name)[["score", *run]] for score, run in self.runs)
        return pd.concat(tables, ignore_index=True)


def simulate_scores(
    scores: Iterable[Score], forward: ForwardMap | None = None, **options: Any
) -> Simulations:
    """Simulate each score with the same settings, as `kinetract simulate` does.

    Parameters
    ----------
    scores : iterable of Score
        The scores, such as those of `io.read_scores`.
    forward : ForwardMap, optional
        The map by which to control; by default the model tract's own.
    **options
        Keyword arguments of `simulate`.

    Returns
    -------
    Simulations
        The runs, and their concatenated `table`.
    """
    runs = [(score, simulate(score, forward, **options)) for score in scores]
    if not runs:
        raise InputError(
            "`scores` must contain at least one Score, got none", parameter="scores", value=[]
        )
    return Simulations(runs)
