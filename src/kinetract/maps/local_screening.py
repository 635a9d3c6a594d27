"""Detection of duplicates and outliers among the rows that are added to a local regression."""

from collections.abc import Callable

import numpy as np

from ..data.arrays import Array
from .domain import compute_mean_and_scale
from .duplicates import cluster_near_duplicates, detect_shared_noise, has_chance_duplicates
from .local_learned import LearnedKernel
from .local_training_set import TrainingSet
from .ordering import rank_rows
from .outliers import detect_outliers, estimate_robust_std, flag_large_errors
from .training import FOLD_COUNT, sample_indices

# Suspects must be rare among the compared rows, or they would mask each other.
_REFERENCE_ROW_COUNT, _REFERENCES_PER_SUSPECT = 300, 20
_MAX_ROUNDS = 3
_MIN_COMPARED_ROWS, _MAX_NOISE_RATIO, _ROUNDING_ERROR = 20, 3.0, 1e-6


def find_distinct_rows(
    X: Array, Y: Array, old_count: int, predict: Callable[[Array], Array], noise_std: Array
) -> np.ndarray:
    """Find the rows to keep: the old ones, and the new ones that repeat no other.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_inputs)
        Inputs of the old rows, then of the new ones.
    Y : ndarray of shape (n_samples, n_outputs)
        Their outputs.
    old_count : int
        Number of old rows.
    predict : callable
        The map that was fitted to the old rows.
    noise_std : ndarray of shape (n_outputs,)
        Its held-out RMS error.

    Returns
    -------
    ndarray of int, shape (n_distinct,)
        Row indices, ascending.
    """
    ranks = rank_rows(np.hstack([X, Y]))
    # The first row of a cluster is kept. New rows are sorted by value, so order is irrelevant.
    rows = np.append(np.arange(old_count), old_count + np.argsort(ranks[old_count:], kind="stable"))
    if ranks.max() + 1 < len(X) and not has_chance_duplicates(X, Y, ranks):
        rows = rows[(rows < old_count) | (rows == _find_representatives(rows, ranks[rows]))]
    clusters = cluster_near_duplicates(X[rows])
    if clusters is not None:
        pairs = np.column_stack([rows, _find_representatives(rows, clusters)])
        is_copy = (rows >= old_count) & (pairs[:, 0] != pairs[:, 1])
        if is_copy.any() and detect_shared_noise(X, Y, pairs[is_copy], predict, noise_std):
            rows = rows[~is_copy]
    return np.sort(rows)


def has_noise_increased(errors: Array, noise_std: Array, output_std: Array) -> bool:
    """Test whether new rows are much noisier than those on which the kernels were tuned.

    Parameters
    ----------
    errors : ndarray of shape (n_new, n_outputs)
        The old map's errors at the new rows within its domain.
    noise_std, output_std : ndarray of shape (n_outputs,)
        The old map's held-out RMS error, and the standard deviation of each output.

    Returns
    -------
    bool
        True if any output's robust error exceeds three times `noise_std`, in at least 20 rows.
    """
    limits = np.maximum(_MAX_NOISE_RATIO * noise_std, _ROUNDING_ERROR * output_std)
    return len(errors) >= _MIN_COMPARED_ROWS and any(
        estimate_robust_std(values) > limit for values, limit in zip(errors.T, limits, strict=True)
    )


def replace_outliers(
    samples: TrainingSet, predicted: Array, is_outside: np.ndarray, noise_std: Array
) -> tuple[Array, np.ndarray]:
    """Replace the outliers among the last rows by their held-out predictions.

    The old map is wrong where it had no data, so a value that contradicts it is only a suspect.
    It is then tested against the other rows, old and new.

    Parameters
    ----------
    samples : TrainingSet
        The old rows, then the new ones, with one learned kernel per output.
    predicted : ndarray of shape (n_new, n_outputs)
        The old map's predictions of the new rows.
    is_outside : ndarray of bool, shape (n_new,)
        Whether each new row is outside the old map's domain.
    noise_std : ndarray of shape (n_outputs,)
        The old map's held-out RMS error.

    Returns
    -------
    cleaned : ndarray of shape (n_samples, n_outputs)
        The outputs of all rows.
    is_outlier : ndarray of bool, shape (n_new, n_outputs)
        The values that were replaced.
    """
    X, Y, old_count = samples.X, samples.Y, len(samples.X) - len(predicted)
    cleaned, is_outlier = Y.copy(), np.zeros(predicted.shape, dtype=bool)
    scale = compute_mean_and_scale(Y[:old_count])[1]
    is_suspect = flag_large_errors(Y[old_count:] - predicted, noise_std, scale)
    folds = rank_rows(X) % FOLD_COUNT
    for output in np.flatnonzero(is_suspect.any(axis=0)):
        kernel, y, suspects = samples.kernels[output], Y[:, [output]], is_suspect[:, output]
        assert isinstance(kernel, LearnedKernel)
        points, suspect_rows = X @ kernel.projection, old_count + np.flatnonzero(suspects)
        references = np.argsort(rank_rows(X), kind="stable")[
            sample_indices(
                len(X), max(_REFERENCE_ROW_COUNT, _REFERENCES_PER_SUSPECT * len(suspect_rows))
            )
        ]
        rows = np.union1d(references, suspect_rows)
        # The first round omits the suspects, unless the old map fails at most rows like them.
        extrapolates = 2 * np.sum(suspects & is_outside) < is_outside.sum()
        is_flagged = suspects & (~is_outside | extrapolates)
        values = np.vstack(
            [y[:old_count], np.where(is_flagged[:, None], predicted[:, [output]], y[old_count:])]
        )
        for _ in range(_MAX_ROUNDS):
            held_out = TrainingSet(X, values, folds, [kernel], samples.domain).cross_validate(rows)
            errors = (y - held_out)[rows, 0] / scale[output]
            is_detected = detect_outliers(points[rows], errors, np.ones(len(rows)), folds[rows])
            outlier_rows = np.intersect1d(rows[is_detected], suspect_rows)
            values = y.copy()
            values[outlier_rows] = held_out[outlier_rows]
            was_flagged, is_flagged = (
                is_flagged,
                np.isin(np.arange(old_count, len(X)), outlier_rows),
            )
            if (is_flagged == was_flagged).all():
                break
        cleaned[:, output], is_outlier[:, output] = values[:, 0], is_flagged
    return cleaned, is_outlier


def _find_representatives(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return, for each of `rows`, the first of them that has the same label."""
    _, first_indices, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.asarray(rows[first_indices][inverse])
