"""Frequency, damping and target of movements, from second-order dynamical models."""

from math import ceil, floor
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from . import dynamics_kernels as kernels
from .gesture_signals import MISSING_DATA, validate_intervals, validate_signal
from .measurement import OUTSIDE_RECORDING

type Model = Literal["linear", "ramped", "cubic"]

MOVEMENTS = {"closing": ("GONS", "NONS"), "opening": ("NOFFS", "GOFFS")}
RESULT_COLUMNS = ("frequency", "damping", "target", "ramp", "cubic_ratio", "rms_error", "at_bound")
_FREQUENCY_BOUNDS_HZ, _DAMPING_BOUNDS = (1.0, 20.0), (0.0, 2.0)
_TARGET_BOUNDS = (0.3, 2.0)  # in amplitudes from the first position
_MIN_RAMP_SECONDS, _MAX_CUBIC_RATIO = 0.002, 0.999
_MIN_AMPLITUDE_MM, _MIN_RESIDUAL_DEGREES_OF_FREEDOM = 0.5, 2
_FRAME_TOLERANCE = 1e-6
# Rest is a speed below this fraction of the movement's mean. At GONS, the fraction exceeds 0.3.
_REST_SPEED_FRACTION, _MIN_TRIMMED_FRAME_COUNT = 0.2, 7
# Periods per movement, each with a ramp (as a fraction of the movement) or a cubic ratio.
_INITIAL_GUESSES = ((0.6, 0.15), (1.0, 0.5), (1.8, 0.9))


def fit_gesture_dynamics(
    signal: ArrayLike,
    intervals: ArrayLike,
    *,
    rate: float,
    model: Model = "linear",
    damping: float | None = 1.0,
    from_rest: bool = False,
) -> pd.DataFrame:
    """Fit a damped spring to each movement, by least squares on the integrated trajectory.

    The model is x″ = r(t) (−k e − b x′ + d e³), where e = x − target, k = (2π frequency)² and
    b = 2 damping √k. Frequencies from different models are not comparable.

    Parameters
    ----------
    signal : array-like of shape (n_frames,) or (n_frames, 2 or 3)
        A distance, or positions whose last coordinate (height) is fitted. In mm, unfiltered.
    intervals : array-like of shape (n_movements, 2), or DataFrame
        Start and end of each movement in seconds, or the result of `find_gestures`. Each gesture
        has two movements: closing (GONS to NONS) and opening (NOFFS to GOFFS). For the linear model
        with a free initial velocity, these start after any initial frames at rest.
    rate : float
        Frame rate in Hz.
    model : {"linear", "ramped", "cubic"}, default "linear"
        "linear" has r = 1 and d = 0. "ramped" fits r(t) = min(1, t / ramp). "cubic" fits d.
    damping : float or None, default 1.0
        The fixed damping ratio, from 0 to 2; 1 is critical damping. None fits it.
    from_rest : bool, default False
        Fix the initial velocity at zero, instead of fitting it.

    Returns
    -------
    DataFrame
        One row per movement, with `start` and `end` (s), `frequency` (Hz), `damping`, `target`
        (mm), `ramp` (s), `cubic_ratio` (d e(0)² / k), `rms_error` (mm), `at_bound` and `problem`.
        `at_bound` is True if the data do not determine the fit: the frequency is 1 or 20 Hz, or the
        target is 0.3 or 2 amplitudes from the start. For a table of gestures, `gesture` (its index)
        and `movement` come first. A failure has NaN values.

    Examples
    --------
    >>> omega_t = 2 * np.pi * 6 * np.arange(20) / 100
    >>> aperture = 2 + 10 * (1 + omega_t) * np.exp(-omega_t)
    >>> fit_gesture_dynamics(aperture, [[0, 0.19]], rate=100)[["frequency", "target"]].round(2)
       frequency  target
    0        6.0     2.0
    """
    values = np.ascontiguousarray(validate_signal(signal, rate)[:, -1])
    identifiers: dict[str, object] = {}
    landmark_names = [name for bounds in MOVEMENTS.values() for name in bounds]
    if isinstance(intervals, pd.DataFrame) and set(landmark_names) <= set(intervals):
        identifiers = {
            "gesture": intervals.index.repeat(len(MOVEMENTS)),
            "movement": pd.array([*MOVEMENTS] * len(intervals), dtype="str"),
        }
        intervals = intervals[landmark_names].to_numpy().reshape(-1, 2)
    bounds = validate_intervals(intervals)
    if identifiers and model == "linear" and not from_rest:
        bounds = trim_initial_rest(values, bounds, rate)
    results, problems = fit_movement_arrays(
        values, bounds, rate=rate, model=model, damping=damping, from_rest=from_rest
    )
    columns = dict(zip(("start", "end", *RESULT_COLUMNS), np.c_[bounds, results].T, strict=True))
    table = pd.DataFrame(identifiers | columns | {"problem": pd.array(problems, dtype="str")})
    return table.astype({"at_bound": "boolean"})


def trim_initial_rest(values: Array, bounds: Array, rate: float) -> Array:
    """Advance each movement's start past any frames in which the signal is still at rest.

    The filter of the landmarks moves an abrupt onset earlier, by about 20 ms. The linear model
    cannot stay at rest, so those frames would lower its frequency by up to 15%.

    Parameters
    ----------
    values : ndarray of shape (n_frames,)
        The unfiltered signal in mm.
    bounds : ndarray of shape (n_movements, 2)
        Start and end in seconds, from gesture landmarks.
    rate : float
        Frame rate in Hz.

    Returns
    -------
    ndarray of shape (n_movements, 2)
        The bounds; unchanged for a movement with a gradual onset.
    """
    trimmed = bounds.copy()
    for row in np.flatnonzero(np.isfinite(bounds).all(axis=1) & (bounds[:, 0] >= 0)):
        first, last = _find_frame_range(bounds[row, 0], bounds[row, 1], rate)
        observed = values[first : last + 1]
        max_count = min(len(observed) // 3, len(observed) - _MIN_TRIMMED_FRAME_COUNT)
        if max_count > 0 and abs(amplitude := observed[-1] - observed[0]) >= _MIN_AMPLITUDE_MM:
            limits = _REST_SPEED_FRACTION * np.arange(max_count + 1) / (len(observed) - 1)
            is_at_rest = (observed[: max_count + 1] - observed[0]) / amplitude <= limits
            if count := np.flatnonzero(is_at_rest)[-1]:
                trimmed[row, 0] = (first + count) / rate
    return trimmed


def _find_frame_range(start: float, end: float, rate: float) -> tuple[int, int]:
    """Return the first and last frame from `start` to `end` (s)."""
    return ceil(start * rate - _FRAME_TOLERANCE), floor(end * rate + _FRAME_TOLERANCE)


def fit_movement_arrays(
    values: Array,
    bounds: Array,
    *,
    rate: float,
    model: Model,
    damping: float | None,
    from_rest: bool,
) -> tuple[Array, list[str]]:
    """Compute the result of `fit_gesture_dynamics` as arrays, which avoids a table per recording.

    Parameters
    ----------
    values : ndarray of shape (n_frames,)
        The signal in mm.
    bounds : ndarray of shape (n_movements, 2)
        Start and end in seconds.
    rate, model, damping, from_rest
        As in `fit_gesture_dynamics`.

    Returns
    -------
    results : ndarray of shape (n_movements, n_columns)
        The `RESULT_COLUMNS`.
    problems : list of str
        The reason for each failure, or "".
    """
    lower, upper = _build_parameter_bounds(model, damping, from_rest)
    results = np.full((len(bounds), len(RESULT_COLUMNS)), np.nan)
    problems = [""] * len(bounds)
    for row, (start, end) in enumerate(bounds.tolist()):
        results[row], problems[row] = _fit_movement(values, start, end, rate, lower, upper)
    return results, problems


def _build_parameter_bounds(model: str, damping: float | None, from_rest: bool) -> Array:
    """Return the lower and upper bounds of the kernel's parameters, of shape (2, 7)."""
    if model not in ("linear", "ramped", "cubic"):
        raise InputError(
            f"`model` must be 'linear', 'ramped' or 'cubic', got {model!r}",
            parameter="model",
            value=model,
        )
    if damping is not None and not _DAMPING_BOUNDS[0] <= damping <= _DAMPING_BOUNDS[1]:
        raise InputError(
            f"`damping` must be a ratio from 0 to 2, got {damping:g}",
            parameter="damping",
            value=damping,
        )
    bounds = np.zeros((2, 7))
    bounds[:, kernels.POSITION] = -np.inf, np.inf
    bounds[:, kernels.VELOCITY] = 0 if from_rest else (-np.inf, np.inf)
    bounds[:, kernels.TARGET] = _TARGET_BOUNDS
    bounds[:, kernels.LOG_FREQUENCY] = np.log(_FREQUENCY_BOUNDS_HZ)
    bounds[:, kernels.DAMPING] = _DAMPING_BOUNDS if damping is None else damping
    if model == "ramped":
        bounds[:, kernels.RAMP] = _MIN_RAMP_SECONDS, np.inf
    elif model == "cubic":
        bounds[1, kernels.CUBIC] = _MAX_CUBIC_RATIO
    return bounds


def _fit_movement(
    values: Array, start: float, end: float, rate: float, lower: Array, upper: Array
) -> tuple[tuple[float, ...] | float, str]:
    """Return the `RESULT_COLUMNS` and the problem of the movement from `start` to `end` (s)."""
    if not np.isfinite(start + end):
        return np.nan, "no interval"
    first, last = _find_frame_range(start, end, rate)
    if first < 0 or last > len(values):
        return np.nan, OUTSIDE_RECORDING
    observed = values[first : last + 1]
    if len(observed) < np.count_nonzero(lower < upper) + _MIN_RESIDUAL_DEGREES_OF_FREEDOM:
        return np.nan, "too few frames"
    if np.isnan(observed).any():
        return np.nan, MISSING_DATA
    amplitude, duration = observed[-1] - observed[0], end - start
    if abs(amplitude) < _MIN_AMPLITUDE_MM:
        return np.nan, "no movement"
    positions, delay = (observed - observed[0]) / amplitude, max(first / rate - start, 0.0)
    # A ramp that outlasts the movement cannot be distinguished from a lower frequency.
    upper = upper.copy()
    upper[kernels.RAMP] = min(upper[kernels.RAMP], duration)
    guesses = np.array(
        [
            [0, 0, 1.05, np.log(period_count / duration), 1, shape * duration, shape]
            for period_count, shape in _INITIAL_GUESSES
        ]
    ).clip(lower, upper)
    costs = [
        kernels.refine_parameters(guess, lower, upper, positions, delay, 1 / rate)
        for guess in guesses
    ]
    best = guesses[np.argmin(costs)]
    is_at_bound = (best <= lower) | (best >= upper)
    return (
        np.exp(best[kernels.LOG_FREQUENCY]),
        best[kernels.DAMPING],
        observed[0] + amplitude * best[kernels.TARGET],
        best[kernels.RAMP],
        best[kernels.CUBIC],
        abs(amplitude) * np.sqrt(min(costs) / len(observed)),
        is_at_bound[kernels.LOG_FREQUENCY] or is_at_bound[kernels.TARGET],
    ), ""
