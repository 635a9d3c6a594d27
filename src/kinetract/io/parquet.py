"""Reading of Parquet files, within the size limits."""

import pyarrow as pa

from ..data.errors import InputError
from . import limits
from .files import File


def is_parquet(file: File) -> bool:
    """Test whether a file is a Parquet file.

    Parameters
    ----------
    file : File
        The file.

    Returns
    -------
    bool
        True if it is binary and has the Parquet signature.
    """
    return file.leading_bytes.startswith(b"PAR1") and not file.is_text


def read_parquet_names(file: File) -> list[str]:
    """Read the column names of a Parquet file without its rows.

    Parameters
    ----------
    file : File
        A Parquet file.

    Returns
    -------
    list of str
        Names of the columns that `read_parquet` returns.
    """
    return list(read_parquet(file, include_rows=False).column_names)


def read_parquet(file: File, *, include_rows: bool = True) -> pa.Table:
    """Read a Parquet file, after checking its declared size against the limits.

    Parameters
    ----------
    file : File
        A Parquet file.
    include_rows : bool, default True
        If False, return an empty table with the file's columns.

    Returns
    -------
    pyarrow.Table
        The columns, with dictionaries decoded. Nested columns and an unnamed index are omitted.
    """
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file.path) as parquet_file:
            metadata = parquet_file.metadata
            groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
            declared_row_count = max(metadata.num_rows, sum(group.num_rows for group in groups))
            limits.check_limit(
                file, declared_row_count * metadata.num_columns, limits.MAX_VALUES, "cells"
            )
            uncompressed_bytes = sum(group.total_byte_size for group in groups)
            limits.check_limit(
                file, uncompressed_bytes, 2 * limits.MAX_FILE_BYTES, "uncompressed bytes"
            )
            table = parquet_file.read() if include_rows else parquet_file.schema_arrow.empty_table()
            table.validate(full=True)
        if include_rows and not len(table):
            raise InputError(f"{file}: contains a header but no data; re-export the file")
        columns = [
            (
                name,
                cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells,
            )
            for name, cells in zip(table.column_names, table.columns, strict=True)
            if name != "__index_level_0__" and not pa.types.is_nested(cells.type)
        ]
        return pa.table([cells for _, cells in columns], names=[name for name, _ in columns])
    except InputError:
        raise
    except pa.ArrowException, OSError, ValueError:
        raise InputError(
            f"{file}: the Parquet file is corrupted or truncated; write or copy it again"
        ) from None
