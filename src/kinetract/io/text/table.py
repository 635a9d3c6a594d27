"""A parsed text table, and the conversion of its columns to numbers or labels."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrays import Array
from ...data.errors import InputError
from ..write import FORMULA
from .layout import Row
from .numbers import MISSING_MARKERS, Cells, is_number, is_text, parse_numbers

DOTTED_IDENTIFIER_PATTERN = r"[0-9]{1,3}(\.([0-9]|[1-9][0-9]))?"
_ESCAPED_FORMULA = f"^'({FORMULA})"


@dataclass(frozen=True)
class TextTable:
    """The cells of a text table. Columns are addressed by index.

    Attributes
    ----------
    source : str
        File name, for error messages.
    header : list of str or None
        One name per column, or None if no row names them all.
    preamble_rows : list of list of str
        The rows before the data: titles, and the header as written.
    columns : list of ChunkedArray
        Text, or float64 where a column contains only decimal numbers.
    line_numbers : ndarray of int, shape (n_rows,)
        One-based line number of each data row.
    decimal_commas : bool
        Whether the first rows have decimal commas.
    load_raw_column : callable
        Takes a column index and returns its original text. The first call parses the file again.
    """

    source: str
    header: Row | None
    preamble_rows: list[Row]
    columns: list[Cells]
    line_numbers: np.ndarray
    decimal_commas: bool
    load_raw_column: Callable[[int], Cells]

    def __len__(self) -> int:
        return len(self.line_numbers)

    @property
    def column_count(self) -> int:
        """The number of columns."""
        return len(self.columns)

    def format_location(self, row: int, column: int) -> str:
        """Format the location of a cell for an error message.

        Parameters
        ----------
        row, column : int
            Zero-based indices of the cell.

        Returns
        -------
        str
            The file, line and column.
        """
        name = repr(self.header[column]) if self.header else column + 1
        return f"{self.source}: line {self.line_numbers[row]}, column {name}"

    def get_numbers(self, columns: Iterable[int] | None = None) -> Array:
        """Convert columns to floats. Text or an ambiguous number raises `InputError`.

        Parameters
        ----------
        columns : iterable of int, optional
            Column indices; by default, all.

        Returns
        -------
        ndarray of shape (n_rows, n_columns)
            The values; NaN where missing.
        """
        column_indices = list(range(self.column_count) if columns is None else columns)
        float_columns = [column for column in column_indices if not is_text(self.columns[column])]
        chunks = [chunk for column in float_columns for chunk in self.columns[column].chunks]
        values = (
            pa.chunked_array(chunks, pa.float64()).to_numpy().reshape(len(float_columns), len(self))
        )
        if np.isinf(values).any():
            values = self._parse_columns(float_columns)
        if len(float_columns) < len(column_indices):
            text_columns = [column for column in column_indices if is_text(self.columns[column])]
            positions = {column: row for row, column in enumerate(float_columns + text_columns)}
            values = np.concatenate([values, self._parse_columns(text_columns)])[
                [positions[c] for c in column_indices]
            ]
        return np.array(values.T, order="C")

    def _parse_columns(self, columns: list[int]) -> Array:
        """Parse the text of `columns` into an array of shape (n_columns, n_rows)."""
        chunks = [chunk for column in columns for chunk in self._get_raw_text(column).chunks]
        if len(self) < 1000 and len(self) * len(columns) < 10**7:  # Many short columns.
            chunks = [pa.concat_arrays(chunks)]
        values = parse_numbers(
            pa.chunked_array(chunks, pa.string()),
            lambda index: self.format_location(index % len(self), columns[index // len(self)]),
            decimal_commas=self.decimal_commas,
        )
        return values.reshape(len(columns), len(self))

    def _get_raw_text(self, column: int) -> Cells:
        """Return a column as it was written in the file."""
        return (
            self.columns[column] if is_text(self.columns[column]) else self.load_raw_column(column)
        )

    def flag_text_differences(
        self, column: int, rows: np.ndarray, other_rows: np.ndarray
    ) -> np.ndarray:
        """Compare the cleaned text of pairs of rows.

        Parameters
        ----------
        column : int
            Column index.
        rows, other_rows : ndarray of int, shape (n_pairs,)
            Row indices of each pair.

        Returns
        -------
        ndarray of bool, shape (n_pairs,)
            True where the texts differ.
        """
        texts = _clean_text(self._get_raw_text(column).take(np.r_[rows, other_rows]))
        return pc.not_equal(texts[: len(rows)], texts[len(rows) :]).to_numpy(False)

    def get_text(self, column: int) -> pd.api.extensions.ExtensionArray:
        """Return a column as trimmed, Unicode-normalized text, with formula escapes removed.

        Parameters
        ----------
        column : int
            Column index.

        Returns
        -------
        ExtensionArray of str, shape (n_rows,)
            The labels; an empty string for an empty cell.
        """
        return pd.array(_clean_text(self._get_raw_text(column)), dtype="str")

    def get_typed_values(self, column: int) -> np.ndarray | pd.api.extensions.ExtensionArray:
        """Return a column with an inferred type.

        Parameters
        ----------
        column : int
            Column index.

        Returns
        -------
        ndarray or ExtensionArray of shape (n_rows,)
            Integers or floats if every cell is a number or missing, else text. "001" is text.
        """
        cells = self.columns[column]
        if not is_text(cells):
            return np.array(cells.to_numpy())
        first_cells = [cell.strip() for cell in cells[:8].to_pylist()]
        if all(is_number(cell) or cell in MISSING_MARKERS for cell in first_cells):
            try:
                numbers = self.get_numbers([column])[:, 0]
            except InputError:
                pass
            else:
                if (typed_values := _infer_numeric_type(cells, numbers)) is not None:
                    return typed_values
        return pd.array(_clean_text(cells, empty_value=None), dtype="str")

    def build_frame(self, columns: Iterable[int], names: Sequence[str]) -> pd.DataFrame:
        """Build a DataFrame from columns, inferring the type of each.

        Parameters
        ----------
        columns : iterable of int
            Column indices.
        names : sequence of str
            A name for each of `columns`.

        Returns
        -------
        DataFrame of shape (n_rows, n_columns)
            The columns, with a range index.
        """
        values = dict(enumerate(map(self.get_typed_values, columns)))
        frame = pd.DataFrame(values, index=pd.RangeIndex(len(self)), copy=False)
        frame.columns = pd.Index(names)
        return frame

    def take(self, rows: np.ndarray, columns: Iterable[int]) -> TextTable:
        """Select rows.

        Parameters
        ----------
        rows : ndarray of int
            Row indices.
        columns : iterable of int
            Indices of the columns to copy. The others keep their index but must not be read.

        Returns
        -------
        TextTable
            The selected rows, with their original line numbers.
        """
        selected_columns, indices = set(columns), pa.array(rows)
        subset = [
            cells.take(indices) if column in selected_columns else cells[:0]
            for column, cells in enumerate(self.columns)
        ]
        return replace(
            self,
            columns=subset,
            line_numbers=self.line_numbers[rows],
            load_raw_column=lambda column: self.load_raw_column(column).take(indices),
        )


def clean_name(name: str) -> str:
    """Remove the formula escape from a column name, and normalize its Unicode form.

    Parameters
    ----------
    name : str
        The name as written.

    Returns
    -------
    str
        The name, cleaned in the same way as labels.
    """
    return _normalize_unicode(re.sub(_ESCAPED_FORMULA, r"\1", name))


def _clean_text(cells: Cells, *, empty_value: str | None = "") -> pa.Array:
    """Trim, unescape and normalize labels; `empty_value=None` makes empty cells null."""
    encoded = cells.combine_chunks().dictionary_encode()
    texts = pc.utf8_trim_whitespace(encoded.dictionary)
    if pc.starts_with(texts, "'").true_count:
        texts = pc.replace_substring_regex(texts, _ESCAPED_FORMULA, r"\1")
    if pc.string_is_ascii(texts).false_count:
        texts = pa.array(map(_normalize_unicode, texts.to_pylist()), pa.string())
    if empty_value is None:
        texts = pc.if_else(pc.equal(texts, ""), None, texts)
    return texts.cast(pa.large_string()).take(encoded.indices)


def _normalize_unicode(text: str) -> str:
    """Convert to NFC, since macOS stores combining accents, and replace no-break spaces."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def _has_dotted_identifiers(cells: Cells) -> bool:
    """Test for section-style numbers, among which 1.1 and 1.10 are different items."""
    if not re.fullmatch(DOTTED_IDENTIFIER_PATTERN, cells[0].as_py().strip()):
        return False
    texts = set(pc.utf8_trim_whitespace(cells.unique()).to_pylist()) - MISSING_MARKERS
    # A number format either pads every value with zeros or none, and an item number is not 1.05.
    return any(
        text[:-1] in texts or (text.endswith(".10") and f"{text[:-2]}9" in texts)
        for text in texts
        if re.fullmatch(r"[0-9]+\.[1-9]0", text)
    ) and all(re.fullmatch(DOTTED_IDENTIFIER_PATTERN, text) for text in texts)


def _infer_numeric_type(cells: Cells, numbers: Array) -> np.ndarray | None:
    """Return `numbers`, as integers if written so; None for codes such as "001" or "NA"."""
    is_observed = ~np.isnan(numbers)
    if not is_observed.any():
        return numbers if set(cells.unique().to_pylist()) <= {"", "*"} else None
    if (numbers[is_observed] != np.round(numbers[is_observed])).any():
        return None if _has_dotted_identifiers(cells) else numbers
    unique_texts = pc.utf8_trim_whitespace(cells.unique())
    if pc.any(pc.match_substring_regex(unique_texts, r"^(0[0-9]+|[0-9]{16,})$")).as_py():
        return None
    is_integer = (
        is_observed.all()
        and pc.all(pc.match_substring_regex(unique_texts, r"^-?[0-9]{1,15}$")).as_py()
    )
    return numbers.astype(np.int64) if is_integer else numbers
