"""Fold assignment that keeps correlated rows on one side of each split."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.errors import InputError


def assign_folds(n: int, groups: ArrayLike | None = None, *, fold_count: int = 5) -> np.ndarray:
    """Assign rows to cross-validation folds, keeping groups whole.

    Rows without groups, or all in one group, are assumed ordered and split into consecutive blocks.
    The fold of a group depends on the sorted labels, and not on the order of the rows.

    Parameters
    ----------
    n : int
        Number of rows.
    groups : array-like of shape (n_samples,), optional
        Group label of each row. The rows of a group are held out together.
    fold_count : int
        Maximum number of folds; there are fewer if there are fewer groups or rows.

    Returns
    -------
    ndarray of int, shape (n,)
        Fold of each row, from 0.
    """
    if groups is not None:
        groups = np.asarray(groups)
        if groups.shape != (n,):
            raise InputError(
                f"`groups` must have one label for each of {n} rows, got shape {groups.shape}",
                parameter="groups",
                value=groups.shape,
            )
        codes, labels = pd.factorize(groups, sort=True, use_na_sentinel=False)
        if len(labels) > 1:
            # A seeded shuffle prevents the folds from aligning with a repeating word list.
            return (np.random.default_rng(0).permutation(len(labels)) % fold_count)[codes]
    return np.arange(n) * min(fold_count, n) // max(n, 1)
