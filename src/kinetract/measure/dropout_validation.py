"""Cross-validation of `fill_dropouts` on copies of a session's own gaps.

A model of a few seconds of speech overfits: its own standard deviations are then several times too
small. The gaps are therefore copied to observed frames, and filled by a model of the other frames.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array, find_runs
from .autoregression import compute_scatter, fit_precisions, solve_missing

_MIN_FOLD_COUNT, _MAX_FOLD_COUNT = 4, 12
# Gaps whose lengths differ by less than this factor share a calibration.
_LENGTH_CLASS_RATIO = 4
_MAX_TRIAL_SECONDS = 0.5
# Limits for each fold and length class.
_MIN_TRIAL_COUNT, _MAX_TRIAL_COUNT, _TRIAL_FRAME_BUDGET = 2, 12, 400
# A longer session determines all covariances, so no shrinkage is tried.
_SHRINKAGES, _MAX_SHRINKAGE_SECONDS = (0.0, 0.003, 0.03, 0.3, 1.0), 60.0


class _Trials(NamedTuple):
    """Concatenated excerpts, each with one copied gap; `classes` is -1 for unscored values."""

    values: Array
    expected: Array
    history_counts: np.ndarray
    classes: np.ndarray


def fit_validated_precisions(
    values: Array,
    training_values: Array,
    rows: np.ndarray,
    history_counts: np.ndarray,
    *,
    order: int,
    rate: float,
) -> tuple[Array, Array]:
    """Fit the autoregression with the best shrinkage, and calibrate its variances.

    Parameters
    ----------
    values, training_values : ndarray of shape (n_frames, n_columns)
        Standardized coordinates with NaN where missing, and those to fit the model to.
    rows : ndarray of int, shape (n_windows,)
        The last frame of each training window.
    history_counts : ndarray of int, shape (n_frames,)
        Number of preceding frames in the same run.
    order : int
        Number of lags.
    rate : float
        Frame rate in Hz.

    Returns
    -------
    precisions : ndarray of shape (order + 1, size, size)
        See `fit_precisions`.
    variance_factors : ndarray of shape (n_missing,)
        For each missing value in row-major order, the held-out ratio of squared error to variance
        in gaps of a similar length; at least 1.
    """
    frame_count, column_count = values.shape
    is_missing = np.isnan(values)
    gaps = np.array(
        [(column, *run) for column, mask in enumerate(is_missing.T) for run in find_runs(mask)]
    )
    lengths = np.minimum(gaps[:, 2] - gaps[:, 1], max(round(_MAX_TRIAL_SECONDS * rate), 1))
    gap_classes = np.unique(np.log(lengths) // np.log(_LENGTH_CLASS_RATIO), return_inverse=True)[1]
    by_time = np.lexsort((gaps[:, 2], gaps[:, 1]))  # The draws must not depend on sensor order.
    fold_count = int(np.clip(frame_count // lengths.max(), _MIN_FOLD_COUNT, _MAX_FOLD_COUNT))
    bounds = np.arange(fold_count + 1) * frame_count // fold_count
    total = compute_scatter(training_values, rows, order)
    shrinkages = _SHRINKAGES if len(rows) < _MAX_SHRINKAGE_SECONDS * rate else _SHRINKAGES[:1]
    errors, rng = np.zeros(len(shrinkages)), np.random.default_rng(0)
    ratio_sums = np.zeros((len(shrinkages), gap_classes.max() + 1))
    counts = np.zeros(gap_classes.max() + 1)
    for start, stop in pairwise(bounds):
        held_out = rows[(rows >= start) & (rows < stop + order)]
        if stop == start or len(held_out) == len(rows):
            continue
        selected = [
            (gap_class, gaps[index, 0], gaps[index, 1], min(lengths[index], stop - start))
            for gap_class in range(len(counts))
            for index in _sample_gaps(by_time[gap_classes[by_time] == gap_class], lengths, rng)
        ]
        trials = _copy_gaps(values, history_counts, selected, (start, stop), order, rng)
        if not (is_scored := trials.classes >= 0).any():
            continue
        classes = trials.classes[is_scored]
        counts += np.bincount(classes, minlength=len(counts))
        scatter = total - compute_scatter(training_values, held_out, order)
        for index, shrinkage in enumerate(shrinkages):
            precisions = fit_precisions(scatter, len(rows) - len(held_out), column_count, shrinkage)
            estimates, variances = solve_missing(trials.values, trials.history_counts, precisions)
            squares = (estimates - trials.expected)[is_scored] ** 2
            errors[index] += squares.sum()
            ratio_sums[index] += np.bincount(classes, squares / variances[is_scored], len(counts))
    best = int(errors.argmin())
    ratios = ratio_sums[best] / np.maximum(counts, 1)
    # Few copies of a long gap fit in a short session, so the ratio is itself uncertain, and the
    # errors have the variance of a t distribution.
    degrees_of_freedom = np.maximum(frame_count / lengths, _MIN_FOLD_COUNT)
    factors = np.maximum(ratios[gap_classes] * degrees_of_freedom / (degrees_of_freedom - 2), 1)
    # The gaps are listed column by column.
    value_factors = np.empty(values.shape)
    value_factors.T[is_missing.T] = factors.repeat(gaps[:, 2] - gaps[:, 1])
    precisions = fit_precisions(total, len(rows), column_count, shrinkages[best])
    return precisions, value_factors[is_missing]


def _sample_gaps(indices: np.ndarray, lengths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw from the gap `indices`, with more draws if their `lengths` are short."""
    count = _TRIAL_FRAME_BUDGET // lengths[indices].max()
    return rng.choice(indices, np.clip(count, _MIN_TRIAL_COUNT, _MAX_TRIAL_COUNT))


def _copy_gaps(
    values: Array,
    history_counts: np.ndarray,
    gaps: list[tuple[int, int, int, int]],
    bounds: tuple[int, int],
    order: int,
    rng: np.random.Generator,
) -> _Trials:
    """Copy each gap (class, column, start, length) to random frames within `bounds`."""
    excerpts = []
    for gap_class, column, gap_start, length in gaps:
        start = int(rng.integers(bounds[0], bounds[1] - length + 1))
        frames = slice(first := max(start - order, 0), start + length + order)
        expected = values[frames]
        is_hidden = np.zeros(expected.shape, dtype=bool)
        # The copy includes every other sensor that is missing at the same time.
        is_hidden[start - first :][:length] = np.isnan(values[gap_start:][:length])
        is_scored = is_hidden & np.isfinite(expected) & (is_hidden == is_hidden[:, [column]]).all(0)
        history = np.minimum(history_counts[frames], np.arange(len(expected)))
        classes = np.where(is_scored, gap_class, -1)
        excerpts.append((np.where(is_hidden, np.nan, expected), expected, history, classes))
    return _Trials(*map(np.concatenate, zip(*excerpts, strict=True)))
