"""Reading of a large wide sensor table in blocks, so that its text is never in memory at once."""

import copy
import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ...data.arrays import Array
from ...data.errors import InputError
from .. import limits
from ..files import File
from ..tables import convert_text_table, get_column_names, record_origin
from ..text.decoding import convert_to_utf8
from ..text.reading import read_text_table
from ..text.table import TextTable
from .columns import find_axis_columns, find_sensor_columns

_MIN_FILE_BYTES, _BLOCK_BYTES = 32 << 20, 1 << 20


def read_large_table(file: File) -> tuple[pd.DataFrame, Array] | None:
    """Read a large text table with one column per coordinate.

    Parameters
    ----------
    file : File
        A sensor table.

    Returns
    -------
    table : DataFrame
        As from `read_frame`. Its coordinate columns are views of `points`.
    points : ndarray of shape (n_rows, n_sensors, n_axes)
        The stored coordinates. The result is None for a small, irregular or invalid file, which
        `read_frame` then reads or rejects with the correct line number.
    """
    if file.size < _MIN_FILE_BYTES or file.signature_bytes is not file.leading_bytes:
        return None
    header = file.layout.header
    if not header or find_axis_columns(header):
        return None
    try:
        return _read_blocks(file)
    except InputError:
        return None
    finally:
        pa.default_memory_pool().release_unused()


def _read_blocks(file: File) -> tuple[pd.DataFrame, Array]:
    """Read the coordinates into one array, and infer the label types from whole columns."""
    tables = _generate_block_tables(file)
    first = next(tables)
    names = get_column_names(first)
    sensors = find_sensor_columns(names)
    if len({len(axes) for axes in sensors.values()}) != 1 or len(set(names)) < len(names):
        raise InputError(f"{file}: the column names do not define a wide table")
    coordinate_columns = [column for axes in sensors.values() for column, _ in axes.values()]
    label_chunks: dict[int, list[pa.Array]] = {
        column: [] for column in range(len(names)) if column not in coordinate_columns
    }
    max_row_count, row_count = _count_lines(file), 0
    limits.check_limit(file, max_row_count * len(names), limits.MAX_VALUES, "cells")
    points = np.empty((max_row_count, len(sensors), len(coordinate_columns) // len(sensors)))
    for table in itertools.chain([first], tables):
        if (
            table.header != first.header
            or row_count + len(table) > max_row_count
            or any(table.columns[index].type != first.columns[index].type for index in label_chunks)
        ):
            raise InputError(f"{file}: the layout changes after {row_count} rows")
        values = table.get_numbers(coordinate_columns)
        points[row_count : row_count + len(table)] = values.reshape(-1, *points.shape[1:])
        row_count += len(table)
        for column, chunks in label_chunks.items():
            chunks += table.columns[column].chunks
    points.resize((row_count, *points.shape[1:]), refcheck=False)
    labels = replace(
        first,
        header=[names[column] for column in label_chunks],
        columns=[pa.chunked_array(chunks) for chunks in label_chunks.values()],
        line_numbers=np.broadcast_to(0, row_count),
        load_raw_column=lambda i: read_text_table(file).load_raw_column(list(label_chunks)[i]),
    )
    columns = dict(convert_text_table(labels).items())
    for column, view in zip(coordinate_columns, points.reshape(row_count, -1).T, strict=True):
        columns[names[column]] = pd.Series(view, copy=False)
    frame = pd.DataFrame({name: columns[name] for name in names}, copy=False)
    return record_origin(frame, file), points


def _count_lines(file: File) -> int:
    """Return the number of lines, counting a final line without a line feed."""
    with file.path.open("rb") as stream:
        return 1 + sum(data.count(b"\n") for data in iter(lambda: stream.read(_BLOCK_BYTES), b""))


def _generate_block_tables(file: File) -> Iterator[TextTable]:
    """Parse blocks of whole lines, each with the file's header and layout."""
    layout = file.layout
    if not layout.data_rows:
        raise InputError(f"{file}: contains no data")
    with file.path.open("rb") as stream:
        header_line_count = layout.line_numbers[layout.first_data_index] - 1
        header, data = b"".join(itertools.islice(stream, header_line_count)), b""
        while stream.tell() < file.size:
            # The last block is not short, since the check for truncation compares many lines.
            is_last = file.size - stream.tell() < 2 * _BLOCK_BYTES
            data = header + stream.read(-1 if is_last else _BLOCK_BYTES) + stream.readline()
            if b"\0" in data or data.count(b'"') % 2 or convert_to_utf8(data, file) is not data:
                raise InputError(f"{file}: has a multiline field, or is not UTF-8 text")
            block = copy.copy(file)
            block.clear_text_cache()
            block.raw_bytes = data
            yield read_text_table(block)
            if is_last:
                break
    if not data:
        raise InputError(f"{file}: has no line feeds")
