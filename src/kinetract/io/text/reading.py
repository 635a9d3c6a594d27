"""The reader of delimited text tables, as exported by programs and spreadsheets."""

import functools
import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from ...data.errors import InputError
from ..files import File, PathLike
from ..format_detection import reject_non_text_file
from .cells import split_cells
from .layout import Layout, Row, find_layout
from .numbers import Cells, has_decimal_comma, is_number, is_text
from .table import DOTTED_IDENTIFIER_PATTERN, TextTable, clean_name

_FLOAT_MARKER = re.compile(r"[.*]")
_DOTTED_IDENTIFIER = re.compile(DOTTED_IDENTIFIER_PATTERN)
# In wider tables, only the leading columns are inspected for identifiers.
_MAX_LABEL_COLUMNS = 64


def read_text_table(
    file: File | PathLike,
    *,
    skip_lines: int = 0,
    header_rows: int = 1,
    assume_numeric: bool = False,
    split_on_whitespace: bool = False,
) -> TextTable:
    """Read a delimited text table, detecting its separator, header and decimal mark.

    Titles, blank rows, empty unnamed columns at either edge and R's row numbers are dropped.

    Parameters
    ----------
    file : File or path-like
        A text, Excel or R file.
    skip_lines : int, default 0
        Number of lines that precede the table.
    header_rows : int, default 1
        Number of rows in the header, if there is one.
    assume_numeric : bool, default False
        Whether no numeric column is a code such as "001". Integer columns are then read faster.
    split_on_whitespace : bool, default False
        Whether any run of tabs and spaces separates two fields.

    Returns
    -------
    TextTable
        The cells, column names and line numbers.
    """
    file = file if isinstance(file, File) else File(file)
    reject_non_text_file(file)
    if skip_lines or split_on_whitespace:
        head = file.read_head(skip_lines)
        head = head.replace("\t", " ") if split_on_whitespace else head
        layout = find_layout(head, str(file), skip_lines=skip_lines)
    else:
        layout = file.layout
    layout = replace(layout, first_data_index=layout.first_data_index + header_rows - 1)
    if not layout.data_rows:
        contents = "a header but no data" if layout.rows else "no data"
        raise InputError(f"{file}: contains {contents}; re-export the file")
    cells_with_comma = [
        cell for row in layout.data_rows[:8] if "," in "".join(row) for cell in row if "," in cell
    ]
    decimal_commas = any(
        map(is_number if layout.separator == ";" else has_decimal_comma, cells_with_comma)
    )
    float_columns = set(layout.numeric_columns) if assume_numeric else _find_float_columns(layout)
    columns, lines = split_cells(file, layout, () if decimal_commas else float_columns)
    header = _align_header(layout, columns, file)
    column_indices = list(range(len(columns)))
    for edge_index in (-1, 0):
        while (
            len(columns) > 1
            and not (header and header[edge_index])
            and _is_empty(columns[edge_index])
        ):
            del columns[edge_index], column_indices[edge_index], (header or [""])[edge_index]
    if header and not header[0] and len(columns) > 1 and _has_only_integers(columns[0]):
        del columns[0], column_indices[0], header[0]
    load_text_columns = functools.cache(lambda: split_cells(file, layout)[0])
    preamble_rows = layout.rows[: layout.first_data_index]
    return TextTable(
        str(file),
        header,
        preamble_rows,
        columns,
        lines,
        decimal_commas,
        lambda i: load_text_columns()[column_indices[i]],
    )


def _find_float_columns(layout: Layout) -> set[int]:
    """Return the columns whose sample has decimals or AAA's ``*``, and so no codes or counts."""
    rows = [row for row in layout.data_rows if len(row) == layout.column_count]
    columns = list(zip(*rows, strict=True))
    return {
        column
        for column in (layout.numeric_columns if rows else ())
        if _FLOAT_MARKER.search("".join(columns[column][-5:]))
        and (column >= _MAX_LABEL_COLUMNS or not _may_be_identifiers(columns[column]))
    }


def _may_be_identifiers(cells: tuple[str, ...]) -> bool:
    """Test for short dotted numbers such as 1.9, whose text must be kept to tell 1.1 from 1.10."""
    return all(map(_DOTTED_IDENTIFIER.fullmatch, cells))


def _align_header(layout: Layout, columns: list[Cells], file: File) -> Row | None:
    """Return one name, possibly empty, per column; None if the header has too few names."""
    if layout.header is None:
        return None
    names = [clean_name(name) for name in layout.header]
    while names and not names[-1]:
        names.pop()
    used_column_count = len(columns)
    while used_column_count > len(names) and _is_empty(columns[used_column_count - 1]):
        used_column_count -= 1
    # R omits the header of its row names. With commas, the extra field may be a split number.
    if (
        len(names) == used_column_count - 1
        and len(layout.header) == len(columns) - 1
        and (layout.separator != "," or b'\n"' in file.raw_bytes)
        and len(columns[0].unique()) == len(columns[0])
    ):
        names.insert(0, "")
    if len(names) > len(columns):
        raise InputError(
            f"{file}: line {layout.line_numbers[layout.first_data_index]}: expected {len(names)} "
            f"fields as in the header, got {len(columns)}; correct the line, or re-export the file"
        )
    if len(names) < used_column_count and len(layout.header) < used_column_count:
        return None
    return names + [""] * (len(columns) - len(names))


def _is_empty(cells: Cells) -> bool:
    """Return whether `cells` is a text column that contains only whitespace."""
    if not is_text(cells):
        return False
    return not cells[0].as_py().strip() and not any(
        cell.strip() for cell in cells.unique()[:100].to_pylist()
    )


def _has_only_integers(cells: Cells) -> bool:
    """Return whether every cell is a non-negative integer."""
    is_integer = pc.match_substring_regex(cells.cast(pa.string()), r"^\s*[0-9]+\s*$")
    return bool(pc.all(is_integer, skip_nulls=False).as_py())
