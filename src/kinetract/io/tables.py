"""Reading and concatenation of text, Excel, R and Parquet tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..data.errors import InputError
from ..data.estimates import (
    has_analysis_results,
    has_predicted_contours,
    has_simulated_frames,
    list_predicted_outputs,
)
from ..data.names import normalize_name
from .files import File, Paths, exclude_implicit_files, list_files
from .parquet import is_parquet, read_parquet, read_parquet_names
from .table_selection import filter_table, find_columns
from .text.conversion import CONVERTED_SUFFIXES, TableCountError
from .text.reading import read_text_table
from .text.table import TextTable

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *CONVERTED_SUFFIXES)
_BOOLEAN_TEXTS = ("TRUE", "FALSE", "NA")


def read_table(paths: Paths, *, where: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """Read a table with a header: CSV, TSV, Parquet, Excel, or R's `.rds` and `.rda`.

    A column of numbers becomes numeric, with NaN for empty cells and NA. A column of TRUE and FALSE
    becomes boolean. Any other column stays text, in which "NA" and "001" are ordinary labels.
    So does a column in which two spellings of one number are identifiers, as "1.1" and "1.10".

    Parameters
    ----------
    paths : path-like or iterable of path-like
        Files and directories. Several files are concatenated, with their names in the column
        `file`.
    where : mapping, optional
        A value or a list of values per column name, such as ``{"speaker": "F01"}``. Only the rows
        that match in every column are kept. A value that no row has raises `InputError`.

    Returns
    -------
    DataFrame
        The table.

    Examples
    --------
    >>> import kinetract as kt, pathlib
    >>> _ = pathlib.Path("vowels.csv").write_text("Vowels\\n\\nvowel;F1\\ni;280,5\\na;NA\\n")
    >>> kt.read_table("vowels.csv").to_dict("list")
    {'vowel': ['i', 'a'], 'F1': [280.5, nan]}
    """
    files = exclude_unreadable_workbooks(list_files(paths, TABLE_SUFFIXES))
    output_files = set(filter(is_model_output, files)) if len(files) > 1 else set()
    files = exclude_implicit_files(files, lambda file: file in output_files)
    outputs = [file for file in files if file in output_files]
    if 0 < len(outputs) < len(files):
        raise InputError(
            f"{outputs[0]}: is the output of a model, whose rows would count as further "
            "measurements; pass it alone, or omit it"
        )
    return filter_table(_concatenate_files(_exclude_unrelated_workbooks(files)), where)


def _concatenate_files(files: list[File]) -> pd.DataFrame:
    """Read and concatenate tables, matching columns to those of the first by name."""
    frames = [read_frame(file) for file in files]
    if len(frames) == 1:
        return frames[0]
    names = list(frames[0].columns)
    for index, frame in enumerate(frames):
        frames[index] = frame.rename(
            columns=dict(zip(find_columns(frame, names), names, strict=True))
        )
    table = stack_frames(frames)
    row_counts = [len(frame) for frame in frames]
    if "file" not in table:
        table["file"] = np.repeat([file.name for file in files], row_counts)
    table.attrs = {"source": f"{files[0]} and {len(files) - 1} more"}
    table.attrs["files"] = tuple(zip(map(str, files), row_counts, strict=True))
    return table


def read_column_names(file: File) -> list[str]:
    """Read the header of a table without its rows.

    Parameters
    ----------
    file : File
        A table file.

    Returns
    -------
    list of str
        The column names; empty if there is no header.
    """
    if file.starts_with_numbers:  # Skips layout detection for thousands of small traces.
        return []
    return read_parquet_names(file) if is_parquet(file) else list(file.layout.header or ())


def _exclude_unrelated_workbooks(files: list[File]) -> list[File]:
    """Drop a directory's Excel and R files that lack a column of its first other table."""
    first = next((file for file in files if not file.is_converted), None)
    if first is None or not any(file.is_converted for file in files):
        return files
    keys = set(map(normalize_name, read_column_names(first))) - {""}
    return [
        file
        for file in files
        if file.is_explicit
        or not file.is_converted
        or keys <= set(map(normalize_name, read_column_names(file)))
    ]


def exclude_unreadable_workbooks(files: list[File]) -> list[File]:
    """Drop a directory's Excel and R files that do not hold exactly one table.

    Parameters
    ----------
    files : list of File
        Input files.

    Returns
    -------
    list of File
        The remaining files, without a saved R model, for example; all if none would remain.
    """

    def lacks_single_table(file: File) -> bool:
        try:
            return file.is_converted and not file.raw_bytes
        except TableCountError:
            return True

    return exclude_implicit_files(files, lacks_single_table)


def is_model_output(file: File) -> bool:
    """Test whether a file was written by `predict`, `simulate`, `ucm` or `tongue predict`.

    Parameters
    ----------
    file : File
        The file.

    Returns
    -------
    bool
        True if it is a table with the columns of one of these commands.
    """
    if file.suffix not in TABLE_SUFFIXES:
        return False
    header = read_column_names(file)
    return bool(header) and (
        has_predicted_contours(header)
        or has_simulated_frames(header)
        or bool(list_predicted_outputs(header))
        or {"v_ucm", "v_ort", "verdict"} <= set(header)
    )


def is_analysis_result(file: File) -> bool:
    """Test whether a file was written by `measure`, `gestures`, `tongue measure` or `compare`.

    Parameters
    ----------
    file : File
        The file.

    Returns
    -------
    bool
        True if it is a table with the columns of one of these commands.
    """
    return file.suffix in TABLE_SUFFIXES and has_analysis_results(read_column_names(file))


def stack_frames(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate tables row-wise.

    Parameters
    ----------
    frames : list of DataFrame
        Tables without duplicate column names.

    Returns
    -------
    DataFrame
        All rows. A column that is text in any table is text in the result.
    """
    for frame in frames:
        if frame.columns.has_duplicates:
            name = frame.columns[frame.columns.duplicated()][0]
            source = frame.attrs.get("source", "the table")
            raise InputError(f"{source}: two columns are named {name!r}; rename one")
    table = pd.concat(frames, ignore_index=True)
    return table.astype(
        {
            name: "boolean" if pd.api.types.infer_dtype(table[name]) == "boolean" else "str"
            for name, dtype in table.dtypes.items()
            if dtype == np.object_
        }
    )


def read_frame(file: File) -> pd.DataFrame:
    """Read one table file.

    Parameters
    ----------
    file : File
        A text table with a header, or a Parquet file.

    Returns
    -------
    DataFrame
        The table. ``attrs["source"]`` and ``attrs["files"]`` record its origin for error messages.
    """
    if is_parquet(file):
        frame = read_parquet(file).to_pandas()
    else:
        frame = convert_text_table(read_text_table(file))
    return record_origin(frame, file)


def convert_text_table(table: TextTable) -> pd.DataFrame:
    """Convert a text table with a header to typed columns.

    Parameters
    ----------
    table : TextTable
        The cells.

    Returns
    -------
    DataFrame
        Numeric, boolean and text columns.
    """
    frame = table.build_frame(range(table.column_count), get_column_names(table))
    _convert_booleans(frame)
    return frame


def record_origin(frame: pd.DataFrame, file: File) -> pd.DataFrame:
    """Set the ``attrs`` from which error messages locate a row.

    Parameters
    ----------
    frame : DataFrame
        All rows of `file`.
    file : File
        The table file.

    Returns
    -------
    DataFrame
        `frame` itself.
    """
    frame.attrs = {"source": str(file), "files": ((str(file), len(frame)),)}
    return frame


def _convert_booleans(frame: pd.DataFrame) -> None:
    """Convert, in place, each text column that contains only TRUE, FALSE and missing values."""
    for index in np.flatnonzero([isinstance(dtype, pd.StringDtype) for dtype in frame.dtypes]):
        column = frame.iloc[:, index]
        if all(pd.isna(text) or text in _BOOLEAN_TEXTS for text in column.array[:5]):
            is_present = column.isin(_BOOLEAN_TEXTS[:2])
            if is_present.any() and column.dropna().isin(_BOOLEAN_TEXTS).all():
                values = (column == "TRUE").astype("boolean").where(is_present)
                frame.isetitem(index, values.astype(bool) if is_present.all() else values)


def get_column_names(table: TextTable) -> list[str]:
    """Return the column names of a text table, raising `InputError` if it has no header.

    Parameters
    ----------
    table : TextTable
        The table.

    Returns
    -------
    list of str
        One name per column; ``column_<index>`` for an unnamed column.
    """
    if table.header is not None:
        return [name or f"column_{index}" for index, name in enumerate(table.header)]
    name_count = max((sum(map(bool, row)) for row in table.preamble_rows), default=0)
    cause = (
        f"the header has {name_count} names for {table.column_count} fields"
        if name_count > 1
        else "no header"
    )
    raise InputError(
        f"{table.source}: line {table.line_numbers[0]}: {cause}; start the table with a name for "
        "each column, and do not mix decimal commas with comma separators"
    )
