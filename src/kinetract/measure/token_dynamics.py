"""The columns of fitted dynamics in a table of gestures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .gesture_analysis import RecordingSignals
from .gesture_dynamics import (
    MOVEMENTS,
    RESULT_COLUMNS,
    Model,
    fit_movement_arrays,
    trim_initial_rest,
)
from .measurement import add_problem


def fit_token_dynamics(
    tokens: pd.DataFrame,
    signals: Mapping[str, RecordingSignals],
    problems: np.ndarray,
    *,
    model: Model,
    damping: float | None,
) -> pd.DataFrame:
    """Fit the closing and the opening movement of each token.

    Parameters
    ----------
    tokens : DataFrame
        `recording`, `signal` and the landmarks in seconds.
    signals : mapping of str to RecordingSignals
        The signals by recording name.
    problems : ndarray of object, shape (n_tokens,)
        Updated in place where a fit fails.
    model, damping
        As in `fit_gesture_dynamics`.

    Returns
    -------
    DataFrame
        The model's parameters and error, prefixed by `closing_` and `opening_`.
    """
    columns: dict[str, pd.Series] = {}
    unused_columns = {"ramp": model != "ramped", "cubic_ratio": model != "cubic"}
    groups: Any = tokens.groupby(["recording", "signal"]).indices
    for movement, landmarks in MOVEMENTS.items():
        bounds = tokens[list(landmarks)].to_numpy()
        results = np.full((len(tokens), len(RESULT_COLUMNS)), np.nan)
        fit_problems = np.full(len(tokens), "", dtype=object)
        for (name, signal), rows in groups.items():
            if len(rows := rows[np.isfinite(bounds[rows, 0])]):
                recording = signals[name]
                signal_values, rate = recording.values[signal], recording.grid.rate
                intervals = recording.grid.to_grid_times(bounds[rows])
                if model == "linear":
                    intervals = trim_initial_rest(signal_values, intervals, rate)
                results[rows], fit_problems[rows] = fit_movement_arrays(
                    signal_values,
                    intervals,
                    rate=rate,
                    model=model,
                    damping=damping,
                    from_rest=False,
                )
        is_failed = fit_problems != ""
        add_problem(problems, is_failed, f"{movement} fit: " + fit_problems[is_failed])
        columns |= {
            f"{movement}_{name}": pd.Series(values, dtype="boolean" if name == "at_bound" else None)
            for name, values in zip(RESULT_COLUMNS, results.T, strict=True)
            if not unused_columns.get(name)
        }
    return pd.DataFrame(columns)
