"""The canonical order of training rows, which makes a fit independent of the table's order."""

import numpy as np

from ..data.arrays import Array
from .domain import compute_mean_and_scale

_COMPARISON_LAG = 3
# Exchangeable rows give a fraction of 0.5, and short runs of tokens with one label about 0.6.
_MIN_CLOSER_FRACTION, _MIN_Z_SCORE = 2 / 3, 3.5
# The noise of frames this far apart is uncorrelated at any autocorrelation in use.
_RECORDING_GAP = 100_000


def rank_rows(values: Array) -> np.ndarray:
    """Rank rows lexicographically. The ranks do not depend on the columns' units or offsets.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_columns)
        Finite values.

    Returns
    -------
    ndarray of int, shape (n_samples,)
        Consecutive ranks from 0. Equal rows have equal ranks.
    """
    ranks = np.zeros(len(values), dtype=np.intp)
    for column in values.T:
        column_ranks = np.unique(column, return_inverse=True)[1]
        ranks = np.unique(ranks * len(values) + column_ranks, return_inverse=True)[1]
        if ranks.max() == len(values) - 1:
            break
    return ranks


def rank_groups(groups: np.ndarray | None, row_ranks: np.ndarray) -> np.ndarray:
    """Number the groups by their content, whatever their labels and order.

    Parameters
    ----------
    groups : ndarray of int, shape (n_samples,), or None
        Group of each row, consecutive from 0. None is one group.
    row_ranks : ndarray of int, shape (n_samples,)
        The result of `rank_rows`.

    Returns
    -------
    ndarray of int, shape (n_samples,)
        The new number of each row's group, from 0.
    """
    if groups is None:
        return np.zeros(len(row_ranks), dtype=np.intp)
    # The sum of pseudorandom keys identifies a set of rows.
    keys = np.bincount(groups, _draw_keys(row_ranks))
    return np.argsort(np.argsort(keys % 1, kind="stable"))[groups]


def order_rows(
    X: Array, Y: Array, group_ranks: np.ndarray, row_ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """Order rows by group, and then by time if they are frames, or else pseudorandomly.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_inputs)
        Inputs, in the table's order.
    Y : ndarray of shape (n_samples, n_outputs)
        Outputs.
    group_ranks, row_ranks : ndarray of int, shape (n_samples,)
        The results of `rank_groups` and `rank_rows`.

    Returns
    -------
    order : ndarray of int, shape (n_samples,)
        Row indices in canonical order.
    times : ndarray of int, shape (n_samples,), or None
        Frame index of each ordered row, with a large gap between groups. None unless the rows
        are frames in time.
    """
    order = np.argsort(group_ranks, kind="stable")
    if _detect_frames(X[order], Y[order], group_ranks[order]):
        return order, np.arange(len(order)) + _RECORDING_GAP * group_ranks[order]
    consecutive_ranks = np.unique(row_ranks, return_inverse=True)[1]
    return np.lexsort([_draw_keys(consecutive_ranks), group_ranks]), None


def _draw_keys(ranks: np.ndarray) -> Array:
    """Return a seeded uniform number for each rank."""
    return np.random.default_rng(0).random(ranks.max() + 1)[ranks]


def _detect_frames(X: Array, Y: Array, groups: np.ndarray) -> bool:
    """Test whether a row's inputs are closer to the next row's than to a later row's.

    Sorting a table by a column, or into long runs of a label, has no such effect.
    """
    starts = np.flatnonzero(groups[_COMPARISON_LAG:] == groups[:-_COMPARISON_LAG])
    if not len(starts) or (_is_sorted(Y) & (np.ptp(Y, axis=0) > 0)).any():
        return False
    mean, scale, _ = compute_mean_and_scale(X)
    Z = ((X - mean) / scale)[:, ~_is_sorted(X)]
    near, far = (((Z[starts + lag] - Z[starts]) ** 2).sum(axis=1) for lag in (1, _COMPARISON_LAG))
    closer_fraction = (1 + np.sign(far - near).mean()) / 2
    return bool(
        closer_fraction > max(_MIN_CLOSER_FRACTION, 0.5 + _MIN_Z_SCORE * 0.5 / np.sqrt(len(starts)))
    )


def _is_sorted(values: Array) -> np.ndarray:
    """Flag the columns that never decrease or never increase."""
    steps = np.diff(values, axis=0)
    return np.asarray((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0))
