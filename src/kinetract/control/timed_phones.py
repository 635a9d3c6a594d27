"""Scores for a real speaker, from phone times and gestures fitted to that speaker's recordings."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from .score import FRAME_PERIOD, MAX_DURATION, Gesture, Score, to_frame_index

_GESTURE_COLUMNS = ("phone", "task", "target", "frequency", "alpha", "start_offset", "end_offset")
_FREQUENCY = 5.0  # Hz
_OVERLAP = 0.04  # seconds by which an activation exceeds its phone at each end
_MAX_LABEL_OFFSET = 0.1  # seconds
_LEAD_SEARCH_FRAME_COUNT = 8000
_PRIOR_TOKEN_COUNT = 3  # shrinks the variance of a rare phone toward the overall variance
_RIDGE = 1.0  # frames; shrinks the target of a rare phone toward the mean
_TARGET_QUANTILES = (0.01, 0.99)  # inside the range to which `simulate` clips


def fit_phone_gestures(
    tasks: Any, phones: Iterable[str], intervals: ArrayLike, *, rate: float
) -> pd.DataFrame:
    """Fit one gesture for each phone and task to a speaker's recordings.

    Each gesture is critically damped at 5 Hz, and is active for its phone and 40 ms at each end,
    advanced by a fitted lead that all gestures share. Its dominance α is the inverse squared
    variance of the task at the phone's midpoints. The blended target Σ α·x / Σ α, and so the
    trajectory, is linear in the targets x, which are fitted by bounded least squares.

    Parameters
    ----------
    tasks : DataFrame or array-like of shape (n_frames, n_tasks)
        Measured tasks in consecutive frames; recordings may be concatenated. NaN is ignored.
        Columns without names are called y0, y1, ...
    phones : iterable of str
        The label of each interval, in any phone set. Letter case is significant.
    intervals : array-like of shape (n_phones, 2)
        Start and end of each phone in seconds, from the first frame. Frames outside all intervals
        are not fitted, so omit the phones of held-out sentences.
    rate : float
        Frames per second.

    Returns
    -------
    DataFrame
        One row per phone and task: `phone`, `task`, `target` (in the task's unit), `frequency`
        (Hz), `alpha`, and the activation's `start_offset` and `end_offset` from the phone's start
        and end (s).
    """
    table = pd.DataFrame(tasks, dtype=np.float64)
    names = [str(name) if isinstance(name, str) else f"y{name}" for name in table.columns]
    labels, times = _validate_intervals(phones, intervals)
    if not 4 * _FREQUENCY <= rate < np.inf:
        raise InputError(
            f"`rate` must be at least {4 * _FREQUENCY:g} Hz, got {rate:g}",
            parameter="rate",
            value=rate,
        )
    rows = np.rint(times * rate).astype(np.intp)
    if rows.max() > len(table) + 1:
        raise InputError(
            f"`intervals` end at {times.max():g} s, but `tasks` lasts {len(table) / rate:g} s; "
            "pass times in seconds, and check `rate`",
            parameter="intervals",
            value=times.max(),
        )
    symbols, codes = np.unique(labels, return_inverse=True)
    is_labeled = _count_activations(rows, np.zeros_like(codes), len(table))[:, 0] > 0
    values = table.to_numpy()
    values = np.where(np.isfinite(values) & is_labeled[:, None], values, np.nan)
    for name, column in zip(names, values.T, strict=True):
        if not np.fmax.reduce(column) > np.fmin.reduce(column):
            raise InputError(
                f"task {name!r} has no varying values within `intervals`; remove it from `tasks`",
                parameter="tasks",
                value=name,
            )
    mean, std = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    standardized = (values - mean) / std
    midpoints = (rows.sum(axis=1) // 2).clip(max=len(table) - 1)
    alphas = _estimate_dominance(standardized[midpoints], codes)
    overlap = round(_OVERLAP * rate)
    activations = _count_activations(rows + np.array([-overlap, overlap]), codes, len(table))

    # The step response lags by 2/ω on average; labels may be early or late in addition.
    delay = 1 / (np.pi * _FREQUENCY)
    candidates = delay + np.arange(-_MAX_LABEL_OFFSET, _MAX_LABEL_OFFSET, 0.01)
    leads = np.unique(np.rint(candidates * rate).astype(int))
    errors = np.zeros(len(leads))
    for alpha, column in zip(alphas.T, standardized.T, strict=True):
        responses = _compute_responses(activations, alpha, rate)
        stride = 1 + np.isfinite(column).sum() // _LEAD_SEARCH_FRAME_COUNT
        errors += [_fit_targets(responses, column, lead, stride)[1] for lead in leads]
    best = errors.argmin()
    solutions = [
        _fit_targets(_compute_responses(activations, alpha, rate), column, leads[best], 1)[0]
        for alpha, column in zip(alphas.T, standardized.T, strict=True)
    ]
    targets = np.column_stack(solutions) * std + mean
    # A discrete response includes the current frame's target, and so is one frame early.
    lead = (leads[best] + 1) / rate
    return pd.DataFrame(
        {
            "phone": np.repeat(symbols, len(names)),
            "task": np.tile(names, len(symbols)),
            "target": targets.ravel(),
            "frequency": _FREQUENCY,
            "alpha": alphas.ravel(),
            "start_offset": -lead - overlap / rate,
            "end_offset": -lead + overlap / rate,
        }
    )


def plan_timed_score(phones: Iterable[str], intervals: ArrayLike, gestures: pd.DataFrame) -> Score:
    """Plan a score whose timing is given by labeled phones.

    Parameters
    ----------
    phones : iterable of str
        The label of each interval.
    intervals : array-like of shape (n_phones, 2)
        Start and end of each phone in seconds, on the score's time axis. A simulation starts from
        rest at 0 s, so leave about 0.15 s before the first phone.
    gestures : DataFrame
        The gestures of each phone, as from `fit_phone_gestures`. Rows may be edited or removed.

    Returns
    -------
    Score
        The score, which lasts at least until the end of the last phone.
    """
    labels, times = _validate_intervals(phones, intervals)
    if missing := [name for name in _GESTURE_COLUMNS if name not in gestures]:
        raise InputError(
            f"`gestures` has no column {missing[0]!r}; pass the result of fit_phone_gestures",
            parameter="gestures",
            value=missing[0],
        )
    if times.max() > MAX_DURATION:
        raise InputError(
            f"`intervals` must end by {MAX_DURATION:g} s, got {times.max():g}; subtract the "
            "sentence's start time",
            parameter="intervals",
            value=times.max(),
        )
    rows_by_phone: dict[str, list[tuple[Any, ...]]] = {}
    for phone, *row in gestures[list(_GESTURE_COLUMNS)].itertuples(index=False):
        rows_by_phone.setdefault(str(phone), []).append(tuple(row))
    planned = []
    for label, (phone_start, phone_end) in zip(labels, times.tolist(), strict=True):
        if label not in rows_by_phone:
            raise InputError(
                f"`gestures` has no row for the phone {label!r}; omit its interval, or choose from "
                f"{' '.join(rows_by_phone)}",
                parameter="phones",
                value=label,
            )
        for task, target, frequency, alpha, start_offset, end_offset in rows_by_phone[label]:
            start = max(0, to_frame_index(phone_start + start_offset))
            end = max(start + 1, to_frame_index(phone_end + end_offset))
            interval = round(start * FRAME_PERIOD, 3), round(end * FRAME_PERIOD, 3)
            planned.append(Gesture(task, *interval, target, frequency=frequency, alpha=alpha))
    duration = max(round(to_frame_index(times.max()) * FRAME_PERIOD, 3), *(g.end for g in planned))
    return Score(planned, duration=duration)


def _validate_intervals(phones: Iterable[str], intervals: ArrayLike) -> tuple[list[str], Array]:
    """Return the labels, and their times with shape (n_phones, 2)."""
    labels = phones.split() if isinstance(phones, str) else [str(phone) for phone in phones]
    times = np.asarray(intervals, dtype=np.float64)
    if not labels or times.shape != (len(labels), 2):
        raise InputError(
            f"`intervals` must have a start and an end for each of the {len(labels)} `phones`, got "
            f"shape {times.shape}",
            parameter="intervals",
            value=times.shape,
        )
    is_valid = (times[:, 0] >= 0) & (times[:, 0] <= times[:, 1]) & np.isfinite(times[:, 1])
    if not is_valid.all():
        index = int(is_valid.argmin())
        raise InputError(
            f"row {index} of `intervals` must have 0 <= start <= end, got {times[index].tolist()}",
            parameter="intervals",
            value=times[index].tolist(),
        )
    return labels, times


def _count_activations(rows: np.ndarray, codes: np.ndarray, frame_count: int) -> Array:
    """Count the active tokens of each phone in each frame; the shape is (n_frames, n_symbols)."""
    steps = np.zeros((frame_count + 1, codes.max() + 1))
    np.add.at(steps, (rows.clip(0, frame_count), codes[:, None]), [1, -1])
    return steps.cumsum(axis=0)[:-1]


def _estimate_dominance(midpoint_values: Array, codes: np.ndarray) -> Array:
    """Return α of shape (n_symbols, n_tasks) from standardized values at the phones' midpoints."""
    groups = pd.DataFrame(midpoint_values).groupby(codes)
    counts = groups.count().to_numpy()
    squares = groups.var(ddof=0).fillna(0).to_numpy() * counts
    return ((squares + _PRIOR_TOKEN_COUNT) / (counts + _PRIOR_TOKEN_COUNT)) ** -2.0


def _compute_responses(activations: Array, alpha: Array, rate: float) -> Array:
    """Return the trajectory for a unit target of each phone; the shape is that of `activations`."""
    from scipy.signal import lfilter

    weights = activations * alpha
    weights /= (activations @ alpha).clip(np.finfo(float).tiny)[:, None]
    pole = np.exp(-2 * np.pi * _FREQUENCY / rate)
    # The offset stops decaying responses from becoming subnormal numbers, which are slow.
    return lfilter([(1 - pole) ** 2], [1, -2 * pole, pole**2], weights + 1e-30, axis=0)


def _fit_targets(responses: Array, values: Array, lead: int, stride: int) -> tuple[Array, float]:
    """Return each phone's target and the mean squared error; `lead` and `stride` are in frames."""
    from scipy.linalg import cholesky, solve_triangular
    from scipy.optimize import lsq_linear

    rows = np.flatnonzero(np.isfinite(values))[::stride]
    observed = values[rows]
    bounds = np.quantile(observed, _TARGET_QUANTILES) + np.array([0, 1e-9])  # never an empty range
    design = responses[(rows + lead).clip(0, len(responses) - 1)]
    factor = cholesky(design.T @ design + _RIDGE * np.eye(design.shape[1]))
    projection = solve_triangular(factor, design.T @ observed, trans="T")
    targets = lsq_linear(factor, projection, bounds=bounds, method="bvls").x
    return targets, float(np.mean((design @ targets - observed) ** 2))
