"""Validation of training tables, and assignment of their rows to folds and clusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ..data.arrays import Array
from ..data.errors import InputError
from .cross_validation import assign_folds

FOLD_COUNT = 5
_BLOCK_COUNT = 20
_ROLES = {"X": "input", "Y": "output"}


@dataclass(frozen=True)
class ValidatedData:
    """The complete rows of a training table, with their `row_indices` in it. `Y` is 2-D."""

    X: Array
    Y: Array
    groups: np.ndarray | None
    row_indices: np.ndarray
    n_dropped: int
    input_names: tuple[str, ...] | None
    output_names: tuple[str, ...] | None
    is_output_1d: bool


def validate_training_data(X: Any, Y: Any, groups: Any = None) -> ValidatedData:
    """Convert a training table to float64 and drop its rows with a missing value.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_inputs)
        Inputs.
    Y : array-like of shape (n_samples, n_outputs) or (n_samples,)
        Outputs.
    groups : array-like of shape (n_samples,), optional
        Group label of each row.

    Returns
    -------
    ValidatedData
        The complete rows, with the group labels encoded as integers.
    """
    if Y is None:
        raise InputError("a map requires y to be passed, but the target y is None", parameter="Y")
    inputs, input_names = _convert_to_float(X, "X")
    outputs, output_names = _convert_to_float(Y, "Y")
    if outputs.shape[:1] != inputs.shape[:1]:
        raise InputError(
            f"`Y` must have the {len(inputs)} rows of `X`, got shape {outputs.shape}",
            parameter="Y",
            value=outputs.shape,
        )
    is_output_1d = outputs.ndim == 1
    outputs = outputs[:, None] if is_output_1d else outputs
    is_incomplete = np.isnan(inputs).any(axis=1) | np.isnan(outputs).any(axis=1)
    row_indices = np.flatnonzero(~is_incomplete)
    _check_variance_range(inputs[row_indices], input_names, "X")
    _check_variance_range(outputs[row_indices], output_names, "Y")
    if groups is not None:
        labels = np.asarray(groups)
        if labels.shape != is_incomplete.shape:
            raise InputError(
                f"`groups` must have one label for each of {len(inputs)} rows, "
                f"got shape {labels.shape}",
                parameter="groups",
                value=labels.shape,
            )
        groups = pd.factorize(labels[row_indices], use_na_sentinel=False)[0]
    return ValidatedData(
        inputs[row_indices],
        outputs[row_indices],
        groups,
        row_indices,
        int(is_incomplete.sum()),
        input_names,
        output_names,
        is_output_1d,
    )


def assign_held_out_folds(n: int, groups: np.ndarray | None) -> np.ndarray:
    """Assign whole groups, or else several separate blocks of rows, to each of five folds.

    With one block per fold, a sorted table would be scored on extrapolation alone.

    Parameters
    ----------
    n : int
        Number of rows.
    groups : ndarray of int, shape (n,), or None
        Group label of each row.

    Returns
    -------
    ndarray of int, shape (n,)
        Fold of each row, from 0.
    """
    if groups is not None and groups.min() < groups.max():
        return assign_folds(n, groups, fold_count=FOLD_COUNT)
    return assign_folds(n, fold_count=_BLOCK_COUNT) % FOLD_COUNT


def assign_clusters(n: int, groups: np.ndarray | None) -> np.ndarray:
    """Label the sets of rows assumed independent: the groups, or blocks if there are under five.

    Parameters
    ----------
    n : int
        Number of rows.
    groups : ndarray of shape (n,), or None
        Group label of each row.

    Returns
    -------
    ndarray of int, shape (n,)
        Cluster of each row, from 0.
    """
    if groups is not None:
        labels, codes = np.unique(groups, return_inverse=True)
        if len(labels) >= FOLD_COUNT:
            return codes
    return assign_folds(n, fold_count=_BLOCK_COUNT)


def sample_indices(n: int, limit: int) -> np.ndarray:
    """Subsample row indices without replacement, with a fixed seed.

    Parameters
    ----------
    n : int
        Number of rows.
    limit : int
        Maximum number of indices.

    Returns
    -------
    ndarray of int, shape (min(n, limit),)
        Indices in ascending order.
    """
    if n <= limit:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, limit, replace=False))


def _check_variance_range(values: Array, names: tuple[str, ...] | None, parameter: str) -> None:
    """Reject a column whose variance is not representable in double precision."""
    if not len(values):
        return
    with np.errstate(over="ignore", invalid="ignore"):
        variance = values.var(axis=0)
    underflows = (variance < np.finfo(np.float64).tiny) & (values != values[0]).any(axis=0)
    for column in np.flatnonzero(underflows | ~np.isfinite(variance)):
        raise InputError(
            f"{_ROLES[parameter]} {names[column] if names else column}: the variance of values of "
            f"magnitude {np.abs(values[:, column]).max():.3g} is outside the range of float64; "
            "rescale the column",
            parameter=parameter,
        )


def _convert_to_float(table: Any, parameter: str) -> tuple[Array, tuple[str, ...] | None]:
    """Return `table` as float64 with NaN for missing values, and its column names if any."""
    # Imported here so that importing `sample_indices` does not load scikit-learn.
    from sklearn.utils.validation import check_array

    if issparse(table):
        raise InputError(
            f"`{parameter}` is sparse; convert it with .toarray()", parameter=parameter
        )
    if isinstance(table, dict):
        table = pd.DataFrame(table)
    labels = [table.name] if isinstance(table, pd.Series) else list(getattr(table, "columns", []))
    names = tuple(labels) if labels and all(isinstance(label, str) for label in labels) else None
    if names and len(set(names)) < len(names):
        duplicate = next(name for name in names if names.count(name) > 1)
        raise InputError(
            f"`{parameter}` contains column {duplicate!r} twice; list each column once",
            parameter=parameter,
            value=duplicate,
        )
    if isinstance(table, pd.DataFrame | pd.Series):
        is_numeric = all(dtype.kind in "biuf" for dtype in pd.DataFrame(table).dtypes)
        table = table.to_numpy(dtype=np.float64 if is_numeric else object, na_value=np.nan)
    try:
        values = check_array(
            table,
            dtype=np.float64,
            ensure_all_finite="allow-nan",
            ensure_2d=parameter == "X",
            ensure_min_samples=0,
        )
    except ValueError as error:
        _check_cells(table, names, parameter)
        # scikit-learn prints the whole array between the cause and the remedy.
        cause, *details = str(error).strip().splitlines()
        remedies = [line for line in details if line.startswith("Reshape")]
        message = " ".join([f"`{parameter}` is invalid:", cause, *remedies])
        raise InputError(message, parameter=parameter) from error
    return values, names


def _check_cells(table: Any, names: tuple[str, ...] | None, parameter: str) -> None:
    """Reject the first non-numeric or infinite cell, naming its row and column."""
    cells = np.atleast_1d(np.asarray(table, dtype=object))
    flat_cells = pd.Series(cells.ravel())
    is_invalid = flat_cells.notna() & ~np.isfinite(pd.to_numeric(flat_cells, errors="coerce"))
    for index in np.flatnonzero(is_invalid):
        row, column = divmod(index, cells.size // len(cells))
        raise InputError(
            f"{_ROLES[parameter]} {names[column] if names else column}, row {row}: "
            f"{flat_cells[index]!r} is not a finite number; correct it or leave the cell empty",
            parameter=parameter,
            value=flat_cells[index],
        )
