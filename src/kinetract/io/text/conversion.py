"""Conversion of Excel workbooks and R data files to tab-separated text.

Every table reader then accepts these files, with the same header detection and column types.
"""

import bz2
import csv
import gzip
import io
import lzma
import re
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...data.errors import InputError
from .. import limits

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
R_SUFFIXES = (".rds", ".rda", ".rdata")
CONVERTED_SUFFIXES = WORKBOOK_SUFFIXES + R_SUFFIXES

_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_CHUNK_BYTES = 1 << 24


class TableCountError(InputError):
    """An intact Excel or R file holds no table, or several."""


def convert_workbook(path: Path) -> bytes:
    """Convert the data sheet of a workbook to text.

    Parameters
    ----------
    path : Path
        An Excel file in which one visible sheet holds a table of numbers.

    Returns
    -------
    bytes
        Tab-separated UTF-8 text, whose line numbers are the sheet's row numbers.
    """
    import python_calamine

    if zipfile.is_zipfile(path):
        _check_workbook_size(path)
    with python_calamine.CalamineWorkbook.from_path(path) as workbook:
        sheets = {
            sheet.name: workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for sheet in workbook.sheets_metadata
            if sheet.visible == python_calamine.SheetVisibleEnum.Visible
            and sheet.typ == python_calamine.SheetTypeEnum.WorkSheet
        }
    sheets = {name: rows for name, rows in sheets.items() if rows}
    tables = {name: rows for name, rows in sheets.items() if _has_numbers(rows)} or sheets
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        map(_convert_cells, _get_single_table(tables, path, "sheet"))
    )
    return text.getvalue().encode()


def convert_r_data(path: Path) -> bytes:
    """Convert the data frame of an R data file to text. No R code is evaluated.

    Parameters
    ----------
    path : Path
        A file from `saveRDS` or `save` that holds one data frame.

    Returns
    -------
    bytes
        Tab-separated UTF-8 text with a header. Row names and list columns are omitted.
    """
    import rdata

    constructors = dict(rdata.parser.DEFAULT_ALTREP_MAP)
    for key in (b"compact_intseq", b"compact_realseq"):
        constructors[key] = _limit_sequence_length(constructors[key], path)
    # The library warns about each R class that it converts to a base type, such as a tibble.
    with warnings.catch_warnings(action="ignore"):
        contents = rdata.read_rds(_decompress_file(path), altrep_constructor_dict=constructors)
    objects = contents if isinstance(contents, dict) else {"": contents}
    frames = {name: item for name, item in objects.items() if isinstance(item, pd.DataFrame)}
    columns = {
        str(name): pa.array(column, from_pandas=True)
        for name, column in _get_single_table(frames, path, "data frame").items()
        if column.dtype != object or pd.api.types.infer_dtype(column) in ("string", "empty")
    }
    for name, cells in columns.items():
        if pa.types.is_boolean(cells.type):
            columns[name] = pc.if_else(cells, "TRUE", "FALSE")
    text = io.BytesIO()
    pa.csv.write_csv(pa.table(columns), text, pa.csv.WriteOptions(delimiter="\t"))
    return text.getvalue()


def _get_single_table[Table](tables: dict[str, Table], path: Path, noun: str) -> Table:
    """Return the only value of `tables`, or raise an `InputError` that lists their names."""
    if len(tables) == 1:
        return next(iter(tables.values()))
    names = f" ({', '.join(list(tables)[:10])})" if tables else ""
    raise TableCountError(
        f"{path}: expected one {noun} with data, got {len(tables)}{names}; "
        f"save each {noun} in a file of its own"
    )


def _has_numbers(rows: list[list[Any]]) -> bool:
    """Test whether two of the first rows contain a number, unlike those of a sheet of notes."""
    return sum(any(type(cell) in (float, int) for cell in row) for row in rows[:100]) > 1


def _convert_cells(row: list[Any]) -> list[Any]:
    """Write integers and booleans as Excel displays them; it stores every number as a float."""
    return [
        (int(cell) if cell.is_integer() else cell)
        if type(cell) is float
        else (str(cell).upper() if type(cell) is bool else cell)
        for cell in row
    ]


def _check_workbook_size(path: Path) -> None:
    """Check the uncompressed size, and the cell range of each sheet, which is loaded densely."""
    with zipfile.ZipFile(path) as archive:
        total_bytes = sum(member.file_size for member in archive.infolist())
        limits.check_limit(path, total_bytes, limits.MAX_FILE_BYTES, "uncompressed bytes")
        for member in archive.infolist():
            # Reading fails if a member is longer than it declares.
            with archive.open(member) as stream:
                xml = stream.read(member.file_size + 1)
            if last_row := re.match(rb'<row r="(\d+)', xml[xml.rfind(b"<row ") :][:30]):
                # Columns up to Z cannot exceed the limit.
                names = set(re.findall(rb'<c r="([A-Z]{2,3})', xml))
                column_count = max(map(_parse_column_number, names), default=1)
                limits.check_limit(
                    path, int(last_row[1]) * column_count, limits.MAX_VALUES, "cells"
                )


def _parse_column_number(letters: bytes) -> int:
    """Convert a column name such as ``AB`` to its one-based number."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1]))


def _decompress_file(path: Path) -> io.BytesIO:
    """Decompress an R file up to the size limit, which its header does not declare."""
    contents = io.BytesIO()
    with path.open("rb") as raw_stream:
        open_stream = _DECOMPRESSORS.get(raw_stream.peek(2)[:2])
        stream = open_stream(raw_stream) if open_stream else raw_stream
        while contents.write(stream.read(_CHUNK_BYTES)):
            limits.check_limit(path, contents.tell(), limits.MAX_FILE_BYTES, "uncompressed bytes")
    contents.seek(0)
    if contents.read(2) in _DECOMPRESSORS:  # The library would decompress it without a limit.
        raise InputError(f"{path}: is compressed twice; decompress it once")
    contents.seek(0)
    return contents


def _limit_sequence_length(expand_sequence: Callable[[Any], Any], path: Path) -> Any:
    """Add a size check to the expansion of R's ``1:n``, which is stored as three numbers."""
    total_length = 0

    def expand_within_limit(state: Any) -> Any:
        nonlocal total_length
        total_length += abs(state.value[0])
        limits.check_limit(path, total_length, limits.MAX_VALUES, "cells")
        return expand_sequence(state)

    return expand_within_limit
