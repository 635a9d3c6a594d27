"""Splitting of a text table's data rows into columns, with checks for malformed rows.

Arrow parses the text. The C engine of `pandas.read_csv` is slower here and pads short rows without
an error; its Arrow engine is slow on wide tables.
"""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...data.errors import InputError
from .. import limits
from ..files import File
from .layout import Layout, find_line_offset, split_rows
from .numbers import MISSING_MARKERS, Cells, is_number, is_text

_BLOCK_BYTES = 1 << 20
_MIN_ROWS_PER_BLOCK = 1000
_TOTAL_LABELS = ("total", "totals", "sum")


def split_cells(
    file: File, layout: Layout, float_columns: Collection[int] = ()
) -> tuple[list[Cells], np.ndarray]:
    """Split the data rows of a text table into columns, skipping blank rows.

    Parameters
    ----------
    file : File
        The text file.
    layout : Layout
        Its layout.
    float_columns : collection of int, optional
        Columns to convert to float while splitting. They stay text if the file is irregular.

    Returns
    -------
    columns : list of ChunkedArray
        `layout.width` columns of text or float64.
    lines : ndarray of int, shape (n_rows,)
        One-based line number of each row.

    Raises
    ------
    InputError
        If a row has the wrong number of fields, or the last row is truncated or contains totals.
    """
    first_line, data = layout.line_numbers[layout.first_data_index], file.raw_bytes
    newline_count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
    limits.check_limit(file, (newline_count + 1) * layout.column_count, limits.MAX_VALUES, "cells")
    columns = _split_typed(data, newline_count, layout, float_columns) if float_columns else None
    if columns is None:
        columns, lines = _split_text(
            file.text[find_line_offset(file.text, first_line) :], layout, file
        )
    else:
        lines = first_line + np.arange(len(columns[0]))
    if not len(lines):
        raise InputError(f"{file}: contains no data; re-export the file")
    if not data.endswith((b"\n", b"\r")):
        _check_truncation(data, layout, len(lines), f"{file}: line {lines[-1]}")
    _check_totals_row(columns, layout, f"{file}: line {lines[-1]}")
    return columns, lines


def _split_typed(
    data: bytes, newline_count: int, layout: Layout, float_columns: Collection[int]
) -> list[Cells] | None:
    """Split the file's bytes and convert `float_columns`; None if the file is irregular."""
    data = _collapse_whitespace(data) if layout.separator == " " else data
    start, header_line_count = 0, layout.line_numbers[layout.first_data_index] - 1
    for _ in range(header_line_count):
        start = data.find(b"\n", start) + 1
    stop = len(data) - len(data[-100:]) + len(data[-100:].rstrip(b"\r\n"))
    if data.count(b"\r", 0, start) != data.count(b"\r\n", 0, start):
        return None
    row_count = newline_count - header_line_count - data.count(b"\n", stop) + 1
    columns = _split_regular(data, start, stop, row_count, layout, float_columns)
    # In a float column, "NA" cannot be distinguished from an empty field.
    if columns is None or _find_blank_rows(columns).size or _has_total_label(columns):
        return None
    return columns


def _split_text(body: str, layout: Layout, file: File) -> tuple[list[Cells], np.ndarray]:
    """Split the decoded data rows into text columns, and return their line numbers too."""
    data = body.encode().rstrip(b"\n")
    if layout.separator == " ":
        body, data = body.replace("\t", " "), _collapse_whitespace(data)
    columns = _split_regular(data, 0, len(data), data.count(b"\n") + 1, layout, ())
    if columns is None:
        return _split_irregular(body, layout, str(file))
    lines = layout.line_numbers[layout.first_data_index] + np.arange(len(columns[0]))
    if (blank_rows := _find_blank_rows(columns)).size:
        row_indices = np.delete(np.arange(len(lines)), blank_rows)
        return [cells.take(row_indices) for cells in columns], lines[row_indices]
    return columns, lines


def _collapse_whitespace(data: bytes) -> bytes:
    """Collapse runs of spaces and tabs, and trim each line. Data with quotes is unchanged."""
    if b'"' in data:
        return data
    codes = np.frombuffer(data.replace(b"\t", b" ").strip(b" "), np.uint8)
    is_redundant = (codes[:-1] == ord(" ")) & (codes[1:] <= ord(" "))
    collapsed = (codes[np.append(~is_redundant, True)] if is_redundant.any() else codes).tobytes()
    return collapsed.replace(b"\n ", b"\n")


def _split_regular(
    data: bytes,
    start: int,
    stop: int,
    row_count: int,
    layout: Layout,
    float_columns: Collection[int],
) -> list[Cells] | None:
    """Parse ``data[start:stop]``; None unless each of its `row_count` lines is one complete row."""
    if data.count(b'"', data.rfind(b"\n", 0, stop) + 1) % 2:
        return None
    column_types = {
        str(i): pa.float64() if i in float_columns else pa.string()
        for i in range(layout.column_count)
    }
    block_size = min(
        max(_BLOCK_BYTES, _MIN_ROWS_PER_BLOCK * (stop - start) // max(row_count, 1)), 2**30
    )
    try:
        table = pa.csv.read_csv(
            pa.py_buffer(data)[start:stop],
            pa.csv.ReadOptions(
                column_names=list(column_types),
                block_size=block_size,
                use_threads=len(data) > 4 * block_size,
            ),
            pa.csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types=column_types, null_values=list(MISSING_MARKERS)),
        )
    except pa.ArrowInvalid:
        return None
    # Arrow does not recognize an opening quote that follows a space.
    padded_separator = f"{layout.separator} ".encode()
    has_padded_quote = (
        padded_separator in data[start : start + 20_000] and padded_separator + b'"' in data
    )
    return table.columns if len(table) == row_count and not has_padded_quote else None


def _split_irregular(body: str, layout: Layout, source: str) -> tuple[list[Cells], np.ndarray]:
    """Split row by row, to handle multiline fields, comments and extra separators."""
    width, rows, lines = layout.column_count, [], []
    min_field_count = width
    while min_field_count > 1 and not any(any(row[min_field_count - 1 :]) for row in layout.rows):
        min_field_count -= 1
    for line, row in split_rows(
        body, layout.separator, source, layout.line_numbers[layout.first_data_index]
    ):
        if len(row) < min_field_count or any(row[width:]):
            if row[0].startswith("#"):
                continue
            raise InputError(
                f"{source}: line {line}: expected {width} fields, got {len(row)}; "
                "correct the line, or re-export the file if it is truncated"
            )
        rows.append(row[:width] + [""] * (width - len(row)))
        lines.append(line)
    columns = [pa.chunked_array([cells], pa.string()) for cells in zip(*rows, strict=True)]
    return columns, np.array(lines)


def _find_blank_rows(columns: list[Cells]) -> np.ndarray:
    """Return the indices of the rows in which every field is empty."""
    if any(not is_text(cells) and not cells.null_count for cells in columns):
        return np.arange(0)

    def flag_blank_cells(cells: Cells) -> np.ndarray:
        if not is_text(cells):
            return cells.is_null().to_numpy()
        return pc.binary_length(pc.ascii_trim_whitespace(cells)).to_numpy() == 0

    rows = np.flatnonzero(flag_blank_cells(columns[0]))
    for cells in columns[1:]:
        if not rows.size:
            break
        rows = rows[flag_blank_cells(cells.take(rows))]
    return rows


def _check_truncation(data: bytes, layout: Layout, row_count: int, location: str) -> None:
    """Reject an unterminated last field that is empty, or has fewer decimals than all others."""
    separator = layout.separator
    lines = [line.decode("latin-1").rstrip(" ") for line in data[-(10**6) :].splitlines()]
    lines = lines[-min(row_count, 200) :]
    if all(line.endswith(separator) for line in lines[:-1]):
        lines = [line.removesuffix(separator) for line in lines]
    *previous_fields, last_field = (line.rpartition(separator)[2].strip() for line in lines)
    if (
        len(previous_fields) < 2
        or "" in previous_fields
        or (last_field and not is_number(last_field))
    ):
        return
    decimal_counts = [
        len("".join(re.split("[.,]", cell)[1:])) for cell in previous_fields if is_number(cell)
    ]
    has_fixed_precision = len(set(decimal_counts)) == 1 and (
        len(decimal_counts) > 30 or any(cell.endswith("0") for cell in previous_fields)
    )
    if not last_field or (
        has_fixed_precision and len("".join(re.split("[.,]", last_field)[1:])) < decimal_counts[0]
    ):
        raise InputError(
            f"{location} appears truncated at {last_field!r}; re-export the file, "
            "or add a final line break if the line is complete"
        )


def _has_total_label(columns: list[Cells]) -> bool:
    """Return whether the last row starts with one of `_TOTAL_LABELS`."""
    return str(columns[0][-1]).strip().casefold() in _TOTAL_LABELS


def _check_totals_row(columns: list[Cells], layout: Layout, location: str) -> None:
    """Reject a spreadsheet's final row of sums, which would be read as an observation."""
    if not _has_total_label(columns):
        return
    if len(columns[0]) > 2 and pc.sum(pc.equal(columns[0], columns[0][-1])).as_py() == 1:
        for column in layout.numeric_columns:
            cells = [cell.strip().replace(",", ".") for cell in columns[column].to_pylist()]
            values = [float(cell.replace("−", "-")) if is_number(cell) else 0.0 for cell in cells]
            if values[-1] and np.isclose(sum(values[:-1]), values[-1]):
                raise InputError(f"{location} is a row of totals, not data; delete it")
