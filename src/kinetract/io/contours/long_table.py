"""A common interface to long tables in text and Parquet files."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrays import Array
from ..files import File
from ..parquet import is_parquet, read_parquet
from ..tables import get_column_names
from ..text.numbers import is_text, parse_numbers
from ..text.reading import read_text_table
from ..text.table import TextTable

MAX_UNNAMED_COLUMNS = 8


@dataclass(frozen=True)
class LongTable:
    """A text or Parquet table whose cells are converted on demand.

    Attributes
    ----------
    source : str
        File name for error messages.
    names : list of str
        Column names.
    columns : list of pyarrow.ChunkedArray
        Unconverted columns.
    text_table : TextTable or None
        The parsed text file; None for Parquet.
    """

    source: str
    names: list[str]
    columns: list[pa.ChunkedArray]
    text_table: TextTable | None

    def format_location(self, row: int) -> str:
        """Format the location of a row for an error message.

        Parameters
        ----------
        row : int
            Row index.

        Returns
        -------
        str
            The file name, with the line number or Parquet row index.
        """
        return f"{self.source}: " + (
            f"line {self.text_table.line_numbers[row]}" if self.text_table else f"row {row}"
        )

    def get_numbers(self, columns: list[int]) -> Array:
        """Convert columns to floating point.

        Parameters
        ----------
        columns : list of int
            Column indices.

        Returns
        -------
        ndarray of shape (n_rows, len(columns))
            NaN where missing.
        """
        if self.text_table:
            return self.text_table.get_numbers(columns)
        return np.column_stack([self._convert_parquet_column(column) for column in columns])

    def get_text(self, column: int) -> Any:
        """Convert a column to text.

        Parameters
        ----------
        column : int
            Column index.

        Returns
        -------
        ExtensionArray of str, shape (n_rows,)
            Empty where missing.
        """
        if self.text_table:
            return self.text_table.get_text(column)
        return pd.array(self.columns[column].cast(pa.large_string()).fill_null(""), dtype="str")

    def get_values(self, column: int) -> Any:
        """Convert a column to its inferred type.

        Parameters
        ----------
        column : int
            Column index.

        Returns
        -------
        array-like of shape (n_rows,)
            Numbers if the column is numeric, and otherwise text.
        """
        return (
            self.text_table.get_typed_values(column)
            if self.text_table
            else self.columns[column].to_pandas().array
        )

    def get_codes(self, column: int) -> np.ndarray:
        """Number the distinct values of a column.

        Parameters
        ----------
        column : int
            Column index.

        Returns
        -------
        ndarray of int, shape (n_rows,)
            Codes in order of first occurrence. Missing is a value, and padding is ignored.
        """
        cells = self.columns[column]
        values = self.get_text(column) if is_text(cells) else cells.to_pandas()
        return pd.factorize(values, use_na_sentinel=False)[0]

    def list_unique_values(self, column: int) -> list[str]:
        """List the first 100 unique values of a column.

        Parameters
        ----------
        column : int
            Column index.

        Returns
        -------
        list of str
            In order of first occurrence.
        """
        return [str(value) for value in self.columns[column].unique()[:100].to_pylist()]

    def find_changes(self, column: int) -> np.ndarray:
        """Find the rows whose value differs from that of the previous row.

        Parameters
        ----------
        column : int
            Column index.

        Returns
        -------
        ndarray of int
            Row indices. Two missing values count as equal. In a column that is filled only in
            isolated rows, as merged spreadsheet cells are, an empty cell repeats the value above.
        """
        cells = self.columns[column]
        if (
            self.text_table
            and is_text(cells)
            and cells[1:3].to_pylist() == ["", ""]
            and cells[0].as_py()
        ):
            rows = np.flatnonzero(pc.not_equal(cells, "").to_numpy())
            if (np.diff(rows) > 1).all():
                return rows[1:]
        differs = pc.not_equal(cells[1:], cells[:-1])
        if cells.null_count or pa.types.is_floating(cells.type):
            is_missing = pc.is_null(cells, nan_is_null=True)
            is_either_missing = pc.or_(is_missing[1:], is_missing[:-1])
            differs = pc.if_else(
                is_either_missing, pc.xor(is_missing[1:], is_missing[:-1]), differs
            )
        rows = np.flatnonzero(differs.to_numpy()) + 1
        # A difference in surrounding whitespace must not start a new contour.
        if self.text_table and is_text(cells) and 0 < 3 * len(rows) < len(cells):
            return rows[self.text_table.flag_text_differences(column, rows, rows - 1)]
        return rows

    def take(self, rows: np.ndarray, columns: Iterable[int]) -> LongTable:
        """Select rows.

        Parameters
        ----------
        rows : ndarray of int
            Row indices.
        columns : iterable of int
            The columns that will be read from the result.

        Returns
        -------
        LongTable
            The selected rows, with unchanged column indices.
        """
        if self.text_table:
            cells = self.text_table.take(rows, columns)
            return replace(self, columns=cells.columns, text_table=cells)
        return replace(self, columns=[column.take(rows) for column in self.columns])

    def _convert_parquet_column(self, column: int) -> Array:
        """Convert a Parquet column to float64, reporting the row of an invalid value."""
        cells = self.columns[column]
        if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
            values = cells.to_numpy().astype(np.float64, copy=False)
            if not np.isinf(values).any():
                return values
        texts = cells.cast(pa.string()).fill_null("")
        return parse_numbers(
            texts, lambda row: f"{self.format_location(row)}, column {self.names[column]!r}"
        )


def open_long_table(file: File) -> LongTable:
    """Open a long table.

    Parameters
    ----------
    file : File
        A text or Parquet file.

    Returns
    -------
    LongTable
        Without a header, the last two columns are named x and y.
    """
    if is_parquet(file):
        parquet_table = read_parquet(file)
        return LongTable(str(file), parquet_table.column_names, parquet_table.columns, None)
    table = read_text_table(file)
    if table.header is None and 2 <= table.column_count <= MAX_UNNAMED_COLUMNS:
        labels = ["word", "token"][: table.column_count - 2]
        labels += [f"column_{column}" for column in range(2, table.column_count - 2)]
        return LongTable(str(file), [*labels, "x", "y"], table.columns, table)
    return LongTable(str(file), get_column_names(table), table.columns, table)
