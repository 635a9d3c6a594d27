"""Writing result tables as CSV, TSV or Parquet."""

import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..data.atomic import write_atomically
from ..data.column_names import make_names_unique
from ..data.errors import InputError
from .overwrite import check_table_target

# Text that a spreadsheet evaluates as a formula. A lone sign, like SAMPA's schwa "@", is not one.
FORMULA = r"=|[-+@\t\r][\s\S]"
# The long vowels "@@" and "@:" are not valid formulas either, so they are written unchanged.
_ESCAPED_TEXT = r"=|[-+\t\r][\s\S]|@[^@:]|@[@:][\s\S]"
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
_BATCH_ROW_COUNT = 8192


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: str | Path) -> int:
    """Write a table atomically, in the format given by the suffix of `path`.

    A repeated column name gets the suffix ``_2``, ``_3`` and so on. In text formats, booleans are
    written as ``TRUE`` and ``FALSE``, and text that a spreadsheet would run as a formula gets a
    leading apostrophe, which kinetract's readers remove.

    Parameters
    ----------
    table : DataFrame or iterable of DataFrame
        The table, or consecutive chunks of it with the same columns. The index is not written.
    path : str or Path
        The output file: ``.csv``, ``.tsv``, ``.txt`` (tab-separated) or ``.parquet``.

    Returns
    -------
    int
        The number of rows written.

    Raises
    ------
    InputError
        If the suffix is unknown, or `path` is an existing recording or a file of another kind.
    """
    suffix = check_table_name(path)
    frames = [table] if isinstance(table, pd.DataFrame) else table
    chunks = (_convert_frame(frame, escape_formulas=suffix != ".parquet") for frame in frames)
    first_chunk = next(chunks, pa.table({}))
    schema = first_chunk.schema
    check_table_target(path, columns=schema.names)
    all_chunks = (chunk.cast(schema) for chunk in itertools.chain([first_chunk], chunks))
    with write_atomically(path) as temporary_path:
        if suffix == ".parquet":
            return _write_parquet(all_chunks, temporary_path, schema)
        return _write_text(all_chunks, temporary_path, schema, _SEPARATORS[suffix])


def check_table_name(path: str | Path) -> str:
    """Check that the suffix of `path` names a table format.

    Parameters
    ----------
    path : str or Path
        The output file.

    Returns
    -------
    str
        The suffix, in lower case.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (*_SEPARATORS, ".parquet"):
        raise InputError(
            f"{path}: the name of an output table must end in .csv, .tsv or .parquet",
            parameter="path",
            value=path,
        )
    return suffix


def _write_text(chunks: Iterable[pa.Table], path: Path, schema: pa.Schema, separator: str) -> int:
    """Write delimited text, and return the number of rows."""
    has_booleans = pa.bool_() in schema.types
    options = pa.csv.WriteOptions(
        include_header=False, delimiter=separator, batch_size=_BATCH_ROW_COUNT
    )
    row_count = 0
    with path.open("wb") as stream:
        pa.csv.write_csv(schema.empty_table(), stream, pa.csv.WriteOptions(delimiter=separator))
        for chunk in chunks:
            for batch in chunk.to_batches(_BATCH_ROW_COUNT):
                buffer = pa.BufferOutputStream()
                pa.csv.write_csv(batch, buffer, options)
                text = buffer.getvalue()
                stream.write(_capitalize_booleans(text) if has_booleans else text)
            row_count += len(chunk)
    return row_count


def _write_parquet(chunks: Iterable[pa.Table], path: Path, schema: pa.Schema) -> int:
    """Write a Parquet file, and return the number of rows."""
    from pyarrow.parquet import ParquetWriter

    row_count = 0
    with ParquetWriter(path, schema) as writer:
        for chunk in chunks:
            writer.write_table(chunk)
            row_count += len(chunk)
    return row_count


def _capitalize_booleans(text: pa.Buffer) -> memoryview:
    """Replace unquoted true and false by TRUE and FALSE.

    Arrow has no option for their spelling, and would quote them as strings. It quotes all text, and
    no number or date contains "u" or "s", so each such byte outside quotes belongs to a boolean.
    """
    codes = np.frombuffer(text, np.uint8).copy()
    quote_indices = np.flatnonzero(codes == ord('"'))
    for word, letter in ((b"TRUE", b"U"), (b"FALSE", b"S")):
        indices = np.flatnonzero(codes == ord(letter.lower()))
        starts = indices[np.searchsorted(quote_indices, indices) % 2 == 0] - word.index(letter)
        for offset, code in enumerate(word):
            codes[starts + offset] = code
    return codes.data


def _convert_frame(frame: pd.DataFrame, *, escape_formulas: bool) -> pa.Table:
    """Convert a DataFrame to an Arrow table with unique column names."""
    names = pa.array([str(name) for name in frame.columns], pa.string())
    columns = [_convert_column(column) for _, column in frame.items()]
    if escape_formulas:
        names, columns = _escape_formulas(names), [_escape_formulas(column) for column in columns]
    return pa.table(columns, names=make_names_unique(names.to_pylist()))


def _convert_column(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    """Convert a column to Arrow, treating the object dtype as boolean or text."""
    if column.dtype == object:
        # Booleans with missing values have the object dtype after a concatenation or a merge.
        is_boolean = pd.api.types.infer_dtype(column, skipna=True) == "boolean"
        column = column.astype("boolean" if is_boolean else "str")
    return pa.array(column)


def _escape_formulas(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Prefix an apostrophe to text that a spreadsheet would evaluate."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        # Long tables repeat a few labels, so each is checked once.
        column = column.dictionary_encode()
    if not pa.types.is_dictionary(column.type):
        return column
    values = column.dictionary
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        values = pc.replace_substring_regex(values, f"^({_ESCAPED_TEXT})", r"'\1")
    return values.take(column.indices)
