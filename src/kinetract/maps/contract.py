"""The interface of learned and analytic forward maps, and validation of their queries."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.names import find_column_index


@runtime_checkable
class ForwardMap(Protocol):
    """A map from inputs to outputs. Any object with `predict` and `jacobian` satisfies it.

    The maps of kinetract also have `input_names` and `output_names` (None when fitted on plain
    arrays) and `outside(X)`, which flags the rows outside the map's domain.
    """

    def predict(self, X: ArrayLike) -> Any:
        """Compute the outputs.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_inputs)
            Query rows.

        Returns
        -------
        ndarray of shape (n_queries, n_outputs)
            The outputs.
        """

    def jacobian(self, X: ArrayLike) -> Any:
        """Compute the derivative of each output with respect to each input.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_inputs)
            Query rows.

        Returns
        -------
        ndarray of shape (n_queries, n_outputs, n_inputs)
            Jacobians, in output units per input unit.
        """


def validate_inputs(X: Any, names: tuple[str, ...] | None, count: int) -> Array:
    """Convert queries to a C-contiguous float64 matrix.

    Parameters
    ----------
    X : array-like, DataFrame or dict
        Query rows. A vector is a single row.
    names : tuple of str or None
        Input names, which select and order the columns of a table.
    count : int
        Expected number of inputs.

    Returns
    -------
    ndarray of shape (n_queries, count)
        The queries.
    """
    if names is not None and hasattr(X, "keys") and any(isinstance(k, str) for k in X.keys()):  # noqa: SIM118
        X = np.column_stack([X[column] for column in _match_columns(X, names)])
    try:
        values = np.atleast_2d(np.ascontiguousarray(X, dtype=np.float64))
    except ValueError as error:
        raise InputError(f"`X` must be numeric: {error}", parameter="X") from error
    if values.ndim != 2 or values.shape[1] != count:
        raise InputError(
            f"`X` must have {count} columns, got shape {np.shape(X)}",
            parameter="X",
            value=np.shape(X),
        )
    return values


def _match_columns(table: Any, input_names: tuple[str, ...]) -> Sequence[str]:
    """Return the table's spelling of each input name. No two inputs may share a column."""
    if all(name in table for name in input_names):
        return input_names
    column_names = list(table.keys())
    source = getattr(table, "attrs", {}).get("source", "the table")
    name_by_index: dict[int, str] = {}
    for name in input_names:
        index = find_column_index(column_names, name, source)
        if name_by_index.setdefault(index, name) != name:
            raise InputError(
                f"{source}: column {column_names[index]!r} matches both {name_by_index[index]!r} "
                f"and {name!r}; provide one column for each"
            )
    return [column_names[index] for index in name_by_index]
