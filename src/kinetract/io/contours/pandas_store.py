"""Reading a pandas HDF5 table without executing pickled code."""

import io
import pickle
import pickletools
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.errors import InputError
from ..files import File
from ..hdf5 import open_hdf5

# The levels of each column name, the index levels, and the blocks of values.
type _StoredTable = tuple[list[tuple[str, ...]], list[Any], list[Array]]


def read_pandas_store(file: File) -> tuple[list[tuple[str, ...]], list[Any], Array]:
    """Read the first table of a pandas HDF5 file.

    Parameters
    ----------
    file : File
        A file in pandas' "fixed" or "table" format.

    Returns
    -------
    names : list of tuple of str
        The levels of each column name.
    index : list of array-like of shape (n_rows,)
        The levels of the row index.
    values : ndarray of shape (n_rows, n_columns)
        NaN where missing or infinite.
    """
    with open_hdf5(file) as store:
        groups = [item for item in store.values() if "pandas_type" in item.attrs]
        if not groups:
            raise InputError(
                f"{file}: this HDF5 file holds no DeepLabCut table; pass the CSV export"
            )
        names, index, blocks = (_read_table_format if "table" in groups[0] else _read_fixed_format)(
            groups[0]
        )
        values = np.concatenate(blocks, axis=1, dtype=np.float64)
        has_consistent_shape = values.shape[1] == len(names) and all(
            len(level) == len(values) for level in index
        )
        if not (has_consistent_shape and values.size and all(len(name) >= 2 for name in names)):
            raise InputError(
                f"{file}: its table has no rows of named body parts; pass the CSV export"
            )
        values[np.isinf(values)] = np.nan
        return names, [_convert_index_level(level) for level in index], values


def _read_fixed_format(group: Any) -> _StoredTable:
    """Read an HDF5 group in pandas' "fixed" format."""

    def read_levels(axis: str) -> list[np.ndarray]:
        """Return the values of each level of an index."""
        if axis in group:
            return [group[axis][()]]
        count = int(group.attrs[f"{axis}_nlevels"])
        return [group[f"{axis}_level{i}"][()][group[f"{axis}_label{i}"][()]] for i in range(count)]

    def read_names(axis: str) -> list[tuple[str, ...]]:
        """Return the entries of a column index as tuples."""
        return list(zip(*map(_decode_strings, read_levels(axis)), strict=True))

    count = int(group.attrs["nblocks"])
    blocks = [group[f"block{i}_values"][()] for i in range(count)]
    if count == 1:
        return read_names("block0_items"), read_levels("axis1"), blocks
    block_names = [name for i in range(count) for name in read_names(f"block{i}_items")]
    return _restore_column_order(block_names, read_names("axis0"), read_levels("axis1"), blocks)


def _read_table_format(group: Any) -> _StoredTable:
    """Read an HDF5 group in pandas' "table" format."""
    table = group["table"]
    rows = table[()]
    fields = [field for field in rows.dtype.names if field.startswith("values_block_")]
    block_names = [
        name for field in fields for name in _load_column_names(table.attrs[f"{field}_kind"])
    ]
    blocks = [rows[field].reshape(len(rows), -1) for field in fields]
    index = [rows[field] for field in rows.dtype.names if field not in fields]
    if len(fields) == 1:
        return [tuple(map(str, name)) for name in block_names], index, blocks
    return _restore_column_order(
        block_names, _load_column_names(group.attrs["non_index_axes"])[0][1], index, blocks
    )


def _restore_column_order(
    block_names: list[Any], ordered_names: list[Any], index: list[Any], blocks: list[Array]
) -> _StoredTable:
    """Merge the blocks, one per data type, in the table's original column order."""
    values = np.concatenate(blocks, axis=1)[:, [block_names.index(name) for name in ordered_names]]
    return [tuple(map(str, name)) for name in ordered_names], index, [values]


def _decode_strings(values: np.ndarray) -> list[str]:
    """Convert an array of bytes or numbers to strings."""
    return [item.decode() if isinstance(item, bytes) else str(item) for item in values.tolist()]


def _convert_index_level(values: np.ndarray) -> Any:
    """Keep an integer index level, and convert any other to strings."""
    return values if values.dtype.kind in "iu" else pd.array(_decode_strings(values), dtype="str")


class _DataUnpickler(pickle.Unpickler):
    """An unpickler that resolves no class or function, so that a file cannot execute code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        """Reject the global `module`.`name`."""
        raise pickle.UnpicklingError("its column names contain a pickled object")


def _load_column_names(attribute: bytes) -> Any:
    """Decode an attribute in which pandas pickled lists and tuples of column names."""
    pickled = bytes(attribute)
    # The unpickler allocates its memo up to the largest index, which a corrupt file can inflate.
    for opcode, index, _ in pickletools.genops(pickled):
        if opcode.name.endswith("PUT") and isinstance(index, int) and index > len(pickled):
            raise pickle.UnpicklingError(f"its pickled column names have the memo index {index}")
    return _DataUnpickler(io.BytesIO(pickled), encoding="latin-1").load()
