"""Selection of a table's rows by value, and of its columns by name."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.estimates import (
    mask_filled_values,
)
from ..data.grouping import find_recording_columns
from ..data.names import find_column_index
from .files import File
from .parquet import is_parquet
from .text.numbers import parse_numbers
from .text.reading import read_text_table


def filter_table(table: pd.DataFrame, where: Mapping[str, Any] | None) -> pd.DataFrame:
    """Keep the rows that match in every column of `where`.

    Parameters
    ----------
    table : DataFrame
        A table with its name in ``attrs["source"]``.
    where : mapping or None
        As in `read_table`.

    Returns
    -------
    DataFrame
        The matching rows, with their original index.
    """
    for name, values in (where or {}).items():
        table = _filter_rows(table, name, values if pd.api.types.is_list_like(values) else [values])
    return table


def _filter_rows(table: pd.DataFrame, name: str, values: Iterable[object]) -> pd.DataFrame:
    """Keep the rows whose column `name` has one of `values`, compared as numbers or as text."""
    column = table[find_columns(table, [name])[0]]
    requested = [str(value) for value in values]
    if column.dtype.kind == "b":
        requested = [value.capitalize() for value in requested]
    if column.dtype.kind in "iuf":
        keys = pd.Index(pd.to_numeric(requested, errors="coerce"))
    else:
        keys, column = pd.Index(requested), column.astype("str")
    for value, is_present in zip(requested, keys.isin(column.dropna()), strict=True):
        if not is_present:
            choices = ", ".join(map(str, column.unique()[:12]))
            raise InputError(
                f"{table.attrs['source']}: no row has {column.name}={value}; "
                f"`where` takes one of {choices}",
                parameter="where",
                value={name: value},
            )
    return table[column.isin(keys)]


def find_columns(table: pd.DataFrame, requested_names: Iterable[str]) -> list[str]:
    """Look up columns by name, ignoring letter case, spacing and punctuation.

    Parameters
    ----------
    table : DataFrame
        The table.
    requested_names : str or iterable of str
        Names to look up. An unknown name raises `InputError` with a suggestion.

    Returns
    -------
    list of str
        The names as the table spells them.
    """
    names, source = list(table.columns), table.attrs.get("source", "the table")
    requested_names = [requested_names] if isinstance(requested_names, str) else requested_names
    return [names[find_column_index(names, name, source)] for name in requested_names]


def find_group_columns(table: pd.DataFrame, groups: Iterable[str] | None = None) -> list[str]:
    """Find the columns whose rows are not independent.

    Parameters
    ----------
    table : DataFrame
        A table of tokens or frames.
    groups : iterable of str, optional
        The requested column names; by default `recording`, if there is one.

    Returns
    -------
    list of str
        The names as the table spells them.
    """
    return find_recording_columns(table) if groups is None else find_columns(table, groups)


def select_map_inputs(table: pd.DataFrame, input_names: Sequence[str]) -> pd.DataFrame:
    """Select a map's input columns as floats, under the map's spelling of their names.

    Parameters
    ----------
    table : DataFrame
        A table whose column names may differ from `input_names` in letter case or spacing.
    input_names : sequence of str
        The map's `input_names`.

    Returns
    -------
    DataFrame of shape (n_rows, n_inputs)
        The columns, in the order of `input_names`.
    """
    return get_numeric_columns(table, input_names).set_axis(list(input_names), axis=1)


def get_numeric_columns(table: pd.DataFrame, requested_names: Iterable[str]) -> pd.DataFrame:
    """Select columns as floats.

    Parameters
    ----------
    table : DataFrame
        The table.
    requested_names : str or iterable of str
        Column names, matched as in `find_columns`.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        The columns under the table's spelling of their names; NaN where missing, and where
        `measure` marked a value as filled.

    Raises
    ------
    InputError
        If a cell is not a finite number. The message names its line.
    """
    columns = {
        name: mask_filled_values(table, str(name), _convert_to_floats(table, name))
        for name in find_columns(table, requested_names)
    }
    return pd.DataFrame(columns, index=table.index)


def format_row_location(table: pd.DataFrame, position: int) -> str:
    """Format the origin of a row for an error message.

    Parameters
    ----------
    table : DataFrame
        A result of `read_table`, or a subset of its rows.
    position : int
        Positional row index in `table`.

    Returns
    -------
    str
        The file and its line or row number.
    """
    row = table.index[position]
    for name, row_count in (
        table.attrs.get("files", ()) if isinstance(row, int | np.integer) else ()
    ):
        if row < row_count:
            file = File(name)
            if is_parquet(file):
                return f"{name}: row {row}"
            return f"{name}: line {read_text_table(file).line_numbers[row]}"
        row -= row_count
    return f"{table.attrs.get('source', 'the table')}: row {table.index[position]}"


def _convert_to_floats(table: pd.DataFrame, name: str) -> Array:
    """Convert one column to finite floats or NaN, parsing it if it is text."""
    column = table[name]
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_complex_dtype(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
        if not np.isinf(values).any():
            return values
    cells = pa.chunked_array([column.astype("str").fillna("").tolist()], pa.string())
    return parse_numbers(cells, lambda row: f"{format_row_location(table, row)}, column {name!r}")
