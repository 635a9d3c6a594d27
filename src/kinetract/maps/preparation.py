"""The steps between a validated table and a learner: ordering, deduplication and screening."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.arrays import Array
from .domain import Domain
from .duplicates import cluster_near_duplicates, detect_shared_noise, has_chance_duplicates
from .input_noise import calibrate_inputs
from .ordering import order_rows, rank_groups, rank_rows
from .pilot import Pilot, fit_pilot
from .training import FOLD_COUNT, ValidatedData, assign_held_out_folds


@dataclass(frozen=True)
class PreparedData:
    """Training rows in canonical order.

    Attributes
    ----------
    X : ndarray of shape (n_samples, n_inputs)
        Inputs, calibrated if their noise is known.
    Y : ndarray of shape (n_samples, n_outputs)
        Outputs.
    groups : ndarray of int, shape (n_samples,), or None
        Group of each row.
    row_indices : ndarray of int, shape (n_samples,)
        Index of each row in the table passed to `fit`.
    times : ndarray of int, shape (n_samples,), or None
        Frame index of each row; None unless the rows are frames in time.
    folds : ndarray of int, shape (n_samples,)
        Cross-validation fold of each row.
    domain : Domain
        Domain of `X`.
    pilot : Pilot or None
        The robust fit, for a self-tuning learner.
    """

    X: Array
    Y: Array
    groups: np.ndarray | None
    row_indices: np.ndarray
    times: np.ndarray | None
    folds: np.ndarray
    domain: Domain
    pilot: Pilot | None = None


def prepare_data(data: ValidatedData, input_noise: Array, max_bases: int | None) -> PreparedData:
    """Order the rows and calibrate the inputs; optionally drop duplicates and fit a pilot.

    Parameters
    ----------
    data : ValidatedData
        The complete rows of a table.
    input_noise : ndarray of shape (n_inputs,)
        Measurement standard deviation of each input.
    max_bases : int or None
        Maximum number of basis functions of the pilot. With None, every row is kept and no pilot
        is fitted.

    Returns
    -------
    PreparedData
        The rows to fit.
    """
    row_ranks = rank_rows(np.hstack([data.X, data.Y]))
    group_ranks = rank_groups(data.groups, row_ranks)

    def prepare_rows(rows: np.ndarray, groups: np.ndarray | None) -> PreparedData:
        order, times = order_rows(data.X[rows], data.Y[rows], group_ranks[rows], row_ranks[rows])
        rows = rows[order]
        X, Y, groups = data.X[rows], data.Y[rows], None if groups is None else groups[rows]
        domain = Domain(X, groups)
        if input_noise.any():
            measured, X = X, calibrate_inputs(X, domain, input_noise)
            domain = Domain(X, groups, extent=measured)
        folds = assign_held_out_folds(len(X), groups)
        prepared = PreparedData(X, Y, groups, data.row_indices[rows], times, folds, domain)
        if max_bases is None:
            return prepared
        # Differencing frames would amplify the noise of their inputs, and undo the calibration.
        noise_times = None if input_noise.any() else times
        return replace(prepared, pilot=fit_pilot(X, Y, folds, noise_times, domain, max_bases))

    rows, groups = np.arange(len(row_ranks)), None if data.groups is None else group_ranks
    min_row_count = max(FOLD_COUNT, data.X.shape[1] + 2)
    if max_bases is None:
        return prepare_rows(rows, groups)
    if min_row_count <= row_ranks.max() + 1 < len(rows) and not has_chance_duplicates(
        data.X, data.Y, row_ranks
    ):
        rows = np.sort(_select_first_rows(row_ranks, group_ranks))

    ranked_rows = rows[np.argsort(row_ranks[rows], kind="stable")]
    clusters = cluster_near_duplicates(data.X[ranked_rows])
    if clusters is None or clusters.max() + 1 < 2 * min_row_count:
        return prepare_rows(rows, groups)
    representatives = ranked_rows[_select_first_rows(clusters, group_ranks[ranked_rows])]
    prepared = prepare_rows(np.sort(representatives), groups)
    assert prepared.pilot is not None
    pairs = np.column_stack([ranked_rows, representatives[clusters]])
    expansion = prepared.pilot.expansion
    noise_variance = np.concatenate([process.noise_variance for process in expansion.processes])
    noise_std = np.sqrt(noise_variance) * expansion.output_scale
    if detect_shared_noise(data.X, data.Y, pairs, expansion.predict, noise_std):
        return prepared
    # These are replicates, which add information but must be held out together.
    if groups is None:
        groups = np.zeros(len(row_ranks), dtype=np.intp)
        groups[ranked_rows] = clusters
    return prepare_rows(rows, groups)


def _select_first_rows(labels: np.ndarray, group_ranks: np.ndarray) -> np.ndarray:
    """Return the index of one row for each label: the first row of its first group."""
    order = np.argsort(group_ranks, kind="stable")
    return np.asarray(order[np.unique(labels[order], return_index=True)[1]])
