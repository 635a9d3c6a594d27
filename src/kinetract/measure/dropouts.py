"""Imputation of sensor dropouts with a vector autoregression of the session."""

from typing import Literal, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.arrays import Array, find_runs
from ..data.errors import InputError
from ..data.sensors import Sensors
from .autoregression import compute_scatter, fit_precisions, solve_missing
from .dropout_validation import fit_validated_precisions
from .session_frames import validate_frames
from .tracking import tracking_failures

_HISTORY_SECONDS, _MIN_ORDER, _MAX_ORDER = 0.16, 2, 16
_MIN_ROWS_PER_COEFFICIENT, _MAX_TRAINING_ROWS = 6, 150_000
_MIN_OBSERVED_FRAMES, _MAX_FAILED_FRACTION = 20, 0.1


@overload
def fill_dropouts(
    points: ArrayLike | Sensors,
    *,
    rate: float | None = None,
    groups: ArrayLike | None = None,
    max_gap: float | None = None,
    return_std: Literal[False] = False,
) -> Array: ...
@overload
def fill_dropouts(
    points: ArrayLike | Sensors,
    *,
    rate: float | None = None,
    groups: ArrayLike | None = None,
    max_gap: float | None = None,
    return_std: Literal[True],
) -> tuple[Array, Array]: ...
def fill_dropouts(
    points: ArrayLike | Sensors,
    *,
    rate: float | None = None,
    groups: ArrayLike | None = None,
    max_gap: float | None = None,
    return_std: bool = False,
) -> Array | tuple[Array, Array]:
    """Estimate missing positions from the other sensors and from the adjacent frames.

    The model ``x[t] = A_1 x[t-1] + ... + A_p x[t-p] + e[t]``, where `x` holds all coordinates and
    `e` is Gaussian, is fitted to the observed frames. The order `p` spans 0.16 s, up to 16 frames,
    or less in a short recording. Each missing value is replaced by its mean given all observed
    values of its run. The standard deviations are calibrated by cross-validation on copies of the
    gaps, which also selects the regularization for less than 60 s of data.

    Parameters
    ----------
    points : array-like of shape (n_frames, n_sensors, 2 or 3), or Sensors
        One speaker's session, in mm; NaN where missing.
    rate : float, optional
        Frame rate in Hz. Required for an array.
    groups : array-like of shape (n_frames,), optional
        Labels of the runs of consecutive frames. `Sensors` are also split at each new recording
        and at skipped frames.
    max_gap : float, optional
        Gaps longer than this, in seconds, stay NaN. By default there is no limit.
    return_std : bool, default False
        Whether to return the standard deviations too.

    Returns
    -------
    filled : ndarray of shape (n_frames, n_sensors, 2 or 3)
        Observed values are unchanged, including `tracking_failures`, which inform no estimate. A
        sensor with fewer than 20 positions is not filled.
    std : ndarray of the same shape
        Only with `return_std`. In mm: 0 where observed, and NaN where `filled` is NaN.

    Examples
    --------
    >>> angles = np.arange(500) / 10
    >>> circle = np.column_stack([np.cos(angles), np.sin(angles)])[:, None]
    >>> gapped = circle.copy()
    >>> gapped[200:220] = np.nan
    >>> bool(np.abs(fill_dropouts(gapped, rate=100) - circle).max() < 0.01)
    True
    """
    positions, rate, breaks = validate_frames(points, rate, groups)
    if max_gap is not None and not max_gap > 0:
        raise InputError(
            f"`max_gap` must be positive, got {max_gap:g}", parameter="max_gap", value=max_gap
        )
    coordinates = positions.reshape(len(positions), -1)
    is_missing = np.isnan(coordinates)
    std = np.where(is_missing, np.nan, 0.0)
    columns = np.flatnonzero((~is_missing).sum(axis=0) >= _MIN_OBSERVED_FRAMES)
    if is_missing[:, columns].any():
        frame_indices = np.arange(len(breaks))
        history_counts = frame_indices - np.maximum.accumulate(np.where(breaks, frame_indices, 0))
        tracked = _mask_tracking_failures(positions, rate, breaks).reshape(coordinates.shape)
        estimates, estimate_std = _impute_values(
            np.ascontiguousarray(tracked[:, columns]), history_counts, rate
        )
        is_estimated = is_missing[:, columns]
        coordinates[:, columns] = np.where(is_estimated, estimates, coordinates[:, columns])
        std[:, columns] = estimate_std * is_estimated
    if max_gap is not None:
        for column in columns:
            for start, stop in find_runs(is_missing[:, column]):
                if stop - start > max_gap * rate + 1e-6:
                    coordinates[start:stop, column] = std[start:stop, column] = np.nan
    filled = coordinates.reshape(positions.shape)
    return (filled, std.reshape(filled.shape)) if return_std else filled


def _mask_tracking_failures(positions: Array, rate: float, breaks: np.ndarray) -> Array:
    """Return `positions` with NaN at tracking failures, which often precede a dropout."""
    names = tuple(map(str, range(positions.shape[1])))
    labels = pd.DataFrame({"recording": np.cumsum(breaks), "time": np.arange(len(breaks)) / rate})
    is_failed = tracking_failures(Sensors(positions, names, labels, rate=rate))
    # The limits do not suit a sensor that often exceeds them, as in a unit other than mm.
    observed_counts = np.isfinite(positions[..., 0]).sum(axis=0)
    is_failed &= is_failed.sum(axis=0) < _MAX_FAILED_FRACTION * observed_counts
    return np.where(is_failed[..., None], np.nan, positions) if is_failed.any() else positions


def _impute_values(values: Array, history_counts: np.ndarray, rate: float) -> tuple[Array, Array]:
    """Return the conditional mean and std of `values`, shape (n_frames, n_columns)."""
    is_missing, means = np.isnan(values), np.nanmean(values, axis=0)
    centered = values - means
    scale = float(np.sqrt(np.nanmean(centered**2))) or 1.0
    centered /= scale
    order = int(np.clip(round(_HISTORY_SECONDS * rate), _MIN_ORDER, _MAX_ORDER))
    min_rows_per_lag = _MIN_ROWS_PER_COEFFICIENT * values.shape[1]
    while order > _MIN_ORDER and np.sum(history_counts >= order) < order * min_rows_per_lag:
        order -= 1
    order = min(order, int(history_counts.max()))
    rows = np.flatnonzero(history_counts >= order)
    incomplete_counts = np.r_[0, np.cumsum(is_missing.any(axis=1))]
    complete_rows = rows[incomplete_counts[rows + 1] == incomplete_counts[rows - order]]
    training_values = centered
    if len(complete_rows) >= max(min(order * min_rows_per_lag, len(rows) / 2), 1):
        rows = complete_rows[:: 1 + len(complete_rows) // _MAX_TRAINING_ROWS]
    else:
        # Too few windows are complete, so the model is fitted to a preliminary imputation.
        rows = rows[:: 1 + len(rows) // _MAX_TRAINING_ROWS]
        training_values = pd.DataFrame(centered).interpolate(limit_direction="both").to_numpy()
        scatter = compute_scatter(training_values, rows, order)
        precisions = fit_precisions(scatter, len(rows), values.shape[1], 0.0)
        training_values = solve_missing(centered, history_counts, precisions)[0]
    precisions, variance_factors = fit_validated_precisions(
        centered, training_values, rows, history_counts, order=order, rate=rate
    )
    estimates, variances = solve_missing(centered, history_counts, precisions)
    variances[is_missing] *= variance_factors
    return np.where(is_missing, estimates * scale + means, values), scale * np.sqrt(variances)
