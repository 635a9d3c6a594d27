"""Loading of MATLAB files, with validation of every declared size and type."""

import io
import math
import mmap
import struct
import warnings
import zlib
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..data.errors import InputError
from ..data.optional import import_optional
from . import limits
from .files import File, report_corruption
from .hdf5 import open_hdf5

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PRIMITIVE_TYPES = frozenset([1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18])
_CELL, _STRUCT, _CHAR = 1, 2, 4
_COMPLEX = 0x800
_MAX_DEPTH = 32
# Header lengths that cover all tags of an unnamed numeric matrix, and of a struct.
_NUMERIC_KEY_BYTES, _STRUCT_KEY_BYTES = 56, 64
_variable_cache: WeakKeyDictionary[File, dict[str, Any]] = WeakKeyDictionary()


def is_matlab(file: File) -> bool:
    """Test whether a file is a MATLAB file of version 5 or later.

    Parameters
    ----------
    file : File
        The file.

    Returns
    -------
    bool
        True if it is binary and has MATLAB's signature.
    """
    return file.leading_bytes.startswith(b"MATLAB ") and not file.is_text


def read_matlab(file: File) -> dict[str, Any]:
    """Load the variables of a MATLAB file (versions 5 to 7.3).

    Parameters
    ----------
    file : File
        The file. The result is cached for the lifetime of this object.

    Returns
    -------
    dict
        Variables by name, with arrays squeezed; see `get_struct_records` for structs. Objects,
        functions and sparse matrices are omitted.
    """
    if not is_matlab(file):
        raise InputError(f"{file}: is not a MATLAB file; save it in MATLAB with -v7")
    if file not in _variable_cache:
        with report_corruption(file, "MATLAB"), warnings.catch_warnings(action="ignore"):
            load = _load_hdf5 if file.leading_bytes.startswith(b"MATLAB 7.3") else _load_version_5
            variables = load(file)
        _variable_cache[file] = {
            name: value for name, value in variables.items() if name[:2] != "__"
        }
    return _variable_cache[file]


def get_struct_records(value: Any) -> list[dict[str, Any]]:
    """Convert a MATLAB struct, struct array or cell array of structs to dicts.

    Parameters
    ----------
    value : object
        A variable from `read_matlab`, or one of its fields.

    Returns
    -------
    list of dict
        One dict per struct element; empty for any other value.
    """
    if isinstance(value, dict):  # Version 7.3 holds a struct array as a list for each field.
        fields = list(value.values())
        if fields and all(isinstance(f, list) and len(f) == len(fields[0]) for f in fields):
            return [dict(zip(value, row, strict=True)) for row in zip(*fields, strict=True)]
        return [value]
    if isinstance(value, np.ndarray) and (names := value.dtype.names):
        return [dict(zip(names, row, strict=True)) for row in value.ravel().tolist()]
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.ravel().tolist()
    return (
        [record for item in value for record in get_struct_records(item)]
        if isinstance(value, list)
        else []
    )


def _load_version_5(file: File) -> dict[str, Any]:
    """Validate a version 5 to 7 file, and load its supported variables with SciPy."""
    import scipy.io

    # Validation reads only the headers of an uncompressed file, so the file is mapped, not loaded.
    with file.path.open("rb") as raw_stream:
        file_bytes = mmap.mmap(raw_stream.fileno(), 0, access=mmap.ACCESS_READ)
    data = memoryview(file_bytes)
    tag = struct.Struct("<II" if data[126:128] == b"IM" else ">II")
    elements, offset, total_bytes = [data[:_HEADER_BYTES]], _HEADER_BYTES, 0
    while offset < len(data):
        data_type, size = tag.unpack_from(data, offset)
        element = data[offset : offset + 8 + size]
        if len(element) < 8 + size:
            raise ValueError(f"the variable at byte {offset} extends past the end of the file")
        payload = element[8:]
        if data_type == _COMPRESSED:
            size = tag.unpack(zlib.decompressobj().decompress(payload[:4096], 8))[1]
        total_bytes += size
        limits.check_limit(file, total_bytes, limits.MAX_FILE_BYTES, "uncompressed bytes")
        offset += len(element)
        if data_type == _COMPRESSED:
            stream = zlib.decompressobj()
            element = memoryview(stream.decompress(payload, size + 16))
            if not stream.eof:
                raise ValueError(f"the variable that ends at byte {offset} is incomplete")
        try:
            elements.append(element[: _check_matrix(element, 0, tag, 0, {})])
        except NotImplementedError:
            continue
    is_unmodified = sum(len(element) for element in elements if element.obj is file_bytes) == len(
        file_bytes
    )
    with file.path.open("rb") if is_unmodified else io.BytesIO(b"".join(elements)) as source:
        return scipy.io.loadmat(source, squeeze_me=True)


def _check_matrix(
    data: memoryview,
    start: int,
    tag: struct.Struct,
    depth: int,
    header_cache: dict[bytes, tuple[int, int, int]],
) -> int:
    """Validate the matrix at offset `start` recursively, and return its end offset.

    SciPy can crash on invalid sizes and types. Per-frame structs repeat the same headers, so each
    validated header is stored in `header_cache`.
    """
    key = data[start : start + _STRUCT_KEY_BYTES].tobytes()
    header = header_cache.get(key[:_NUMERIC_KEY_BYTES]) or header_cache.get(key)
    if header is None:
        size, child_offset, child_count, header_bytes = _check_header(data, start, tag)
        header = size, child_offset, child_count
        if header_bytes <= _STRUCT_KEY_BYTES:
            header_cache[
                key[:_NUMERIC_KEY_BYTES] if header_bytes <= _NUMERIC_KEY_BYTES else key
            ] = header
    size, child_offset, child_count = header
    offset, end = start + child_offset, start + size
    if end > len(data) or depth > _MAX_DEPTH:
        raise ValueError("invalid array offset")
    for _ in range(child_count):
        offset = _check_matrix(data, offset, tag, depth + 1, header_cache)
    if depth and offset != end:
        raise ValueError("array size differs from its declared size")
    return offset if depth else min(max(offset, end), len(data))


def _check_header(data: memoryview, start: int, tag: struct.Struct) -> tuple[int, int, int, int]:
    """Validate a matrix header; return its size, child offset, child count and header length."""
    data_type, size = tag.unpack_from(data, start)
    if data_type != _MATRIX:
        raise ValueError("invalid array offset")
    if not size:
        return 8, 8, 0, 8
    byte_order, flags = tag.format[0], tag.unpack_from(data, start + 16)[0]
    array_class = flags & 0xFF
    if array_class not in (_CELL, _STRUCT, _CHAR) and not 6 <= array_class <= 15:
        raise NotImplementedError
    data_offset, length, last_tag_offset = _parse_data_element(data, start + 24, tag)
    shape = struct.unpack_from(f"{byte_order}{length // 4}I", data, data_offset)
    count = math.prod(shape)
    if count > size or max(shape) > limits.MAX_VALUES:
        raise ValueError(f"invalid array shape {shape}")
    offset = _parse_data_element(data, last_tag_offset, tag)[2]
    if array_class == _STRUCT:
        data_offset, _, last_tag_offset = _parse_data_element(data, offset, tag)
        _, length, offset = _parse_data_element(data, last_tag_offset, tag)
        count *= length // struct.unpack_from(byte_order + "I", data, data_offset)[0]
    elif array_class != _CELL:
        count = 0
        for _ in range(2 if flags & _COMPLEX and array_class != _CHAR else 1):
            last_tag_offset, offset = offset, _parse_data_element(data, offset, tag)[2]
    return 8 + size, offset - start, count, last_tag_offset + 8 - start


def _parse_data_element(data: memoryview, offset: int, tag: struct.Struct) -> tuple[int, int, int]:
    """Return the data offset and byte count of the element at `offset`, and the next offset."""
    data_type, size = tag.unpack_from(data, offset)
    if data_type >> 16:  # Small data element: up to four bytes are stored in the tag.
        data_type, bounds = data_type & 0xFFFF, (offset + 4, data_type >> 16, offset + 8)
    else:
        bounds = offset + 8, size, offset + 8 + (size + 7 & ~7)
    if data_type not in _PRIMITIVE_TYPES or bounds[0] + bounds[1] > len(data):
        raise ValueError("an array has an unknown type or size")
    return bounds


def _load_hdf5(file: File) -> dict[str, Any]:
    """Validate and load a version 7.3 file."""
    pymatreader = import_optional("pymatreader", f"{file}: reading MATLAB 7.3")
    with open_hdf5(file):
        return dict(pymatreader.read_mat(file.path))
