"""The `.ktm` archive: a zip file of one JSON description and its arrays, without any code."""

import hashlib
import json
import math
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from .atomic import write_atomically
from .errors import InputError
from .migration import convert_format_1
from .model_schema import TYPE_ID_BY_CLASS_PATH, TYPES

FORMAT_VERSION = 2
MAX_BYTES = 2**31
_DESCRIPTION_MEMBER = "model.json"
_DIGEST_MEMBER = "sha256.txt"
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    RuntimeError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    OSError,
)


class Stored:
    """An object that `save` can write.

    `model_schema` declares its type identifier and every public attribute. Attributes that start
    with an underscore are caches: they are not saved, and must be rebuilt on demand. Fields may
    hold numbers, text, None, arrays, lists, tuples, dicts with text keys, and `Stored` objects.
    """

    @property
    def contains_training_data(self) -> bool:
        """Whether a saved file would hold measured samples, because prediction needs them."""
        return any(
            part.contains_training_data
            for value in vars(self).values()
            for part in (value if isinstance(value, list | tuple) else [value])
            if isinstance(part, Stored)
        )

    def check_state(self) -> None:
        """Raise ValueError if the loaded state is inconsistent; kernels do not check bounds."""


def hash_arrays(*arrays: np.ndarray) -> str:
    """Compute a platform-independent hash of numeric arrays.

    Parameters
    ----------
    *arrays : ndarray
        Arrays of any shape, hashed in order as little-endian float64.

    Returns
    -------
    str
        The hexadecimal SHA-256 digest.
    """
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array, dtype="<f8").tobytes())
    return digest.hexdigest()


def write_archive(path: str | Path, model: Stored, metadata: dict[str, Any]) -> None:
    """Write a model archive atomically.

    Parameters
    ----------
    path : str or Path
        The output file.
    model : Stored
        The model.
    metadata : dict
        JSON-serializable provenance, added to the top level of the description.
    """
    arrays: dict[str, bytes] = {}
    description = {
        "format_version": FORMAT_VERSION,
        **metadata,
        "model": _encode_value(model, arrays),
    }
    members = {_DESCRIPTION_MEMBER: json.dumps(description, indent=1).encode(), **arrays}
    _check_size(path, sum(map(len, members.values())))
    members[_DIGEST_MEMBER] = _compute_digest(members)
    with (
        write_atomically(path, kind="model") as temporary_path,
        zipfile.ZipFile(temporary_path, "w") as archive,
    ):
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_archive(path: str | Path) -> Stored:
    """Read a model archive, converting an older format to the current one.

    Parameters
    ----------
    path : str or Path
        A `.ktm` file.

    Returns
    -------
    Stored
        The model.

    Raises
    ------
    InputError
        If the file is corrupted, exceeds `MAX_BYTES` uncompressed, or has a newer format.
    """
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check_size(path, sum(member.file_size for member in archive.infolist()))
                members = {name: archive.read(name) for name in archive.namelist()}
            description = json.loads(members[_DESCRIPTION_MEMBER])
            if description["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path}: was saved in model format {description['format_version']}, "
                    f"and this kinetract reads up to {FORMAT_VERSION}; upgrade kinetract"
                )
            if members.pop(_DIGEST_MEMBER) != _compute_digest(members):
                raise ValueError("checksum mismatch: the file has changed since it was saved")
            return _decode_node(description["model"], members, description["format_version"])
        except InputError:
            raise
        except _CORRUPTION_ERRORS as error:
            raise InputError(
                f"{path}: is not a kinetract model, or is corrupted ({error}); "
                "use an unmodified .ktm file, or fit the model again"
            ) from error


def _check_size(path: str | Path, size: int) -> None:
    """Reject an archive whose uncompressed `size` in bytes exceeds `MAX_BYTES`."""
    if size > MAX_BYTES:
        raise InputError(
            f"{path}: the uncompressed model is {size / 2**30:.1f} GiB, over the limit of "
            f"{MAX_BYTES // 2**30} GiB; fit it on fewer samples"
        )


def _compute_digest(members: dict[str, bytes]) -> bytes:
    """Return the hexadecimal SHA-256 digest of the archive members, in name order."""
    digest = hashlib.sha256()
    for name in sorted(members):
        digest.update(members[name])
    return digest.hexdigest().encode()


def _encode_value(value: Any, arrays: dict[str, bytes]) -> Any:
    """Convert `value` to JSON-serializable form, adding the bytes of numeric arrays to `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_encode_value(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode_value(list(value), arrays)}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _encode_value(item, arrays) for key, item in value.items()}}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return {"objects": _encode_value(value.tolist(), arrays)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        name = f"arrays/{len(arrays)}"
        arrays[name] = value.tobytes()
        return {"array": name, "dtype": value.dtype.str, "shape": value.shape}
    cls = type(value)
    type_id = TYPE_ID_BY_CLASS_PATH.get(f"{cls.__module__}:{cls.__qualname__}")
    if type_id is None:
        raise InputError(f"cannot save a {cls.__name__}; only kinetract's own models are saved")
    try:
        fields = TYPES[type_id].get_fields(value)
    except ValueError as error:
        raise InputError(f"cannot save this {cls.__name__}: {error}") from error
    return {
        "type": type_id,
        "fields": {key: _encode_value(item, arrays) for key, item in fields.items()},
    }


def _build_object(type_id: str, fields: dict[str, Any]) -> Stored:
    """Instantiate a registered type from its stored fields, and validate its state."""
    if type_id not in TYPES:
        raise ValueError(f"unknown model type {type_id!r}")
    model: Stored = TYPES[type_id].build_instance(fields)
    model.check_state()
    return model


def _decode_node(node: Any, members: dict[str, bytes], format_version: int) -> Any:
    """Invert `_encode_value`, removing each decoded array from `members`."""

    def decode_child(child: Any) -> Any:
        return _decode_node(child, members, format_version)

    match node:
        case list():
            return [decode_child(item) for item in node]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(decode_child(items))
        case {"dict": items}:
            return {key: decode_child(item) for key, item in items.items()}
        case {"objects": items}:
            return np.array(decode_child(items), dtype=object)
        case {"array": name, "dtype": dtype, "shape": shape} if np.dtype(dtype).kind in "biuf":
            # Each array is used once, so repeated references cannot exhaust memory.
            return np.frombuffer(members.pop(name), dtype).reshape(shape).copy()
        case {"type": type_id, "fields": fields} if format_version > 1:
            return _build_object(type_id, decode_child({"dict": fields}))
        case {"class": type_id, "state": fields} if format_version == 1:
            return _build_object(*convert_format_1(type_id, decode_child({"dict": fields})))
        case dict():
            raise ValueError(f"unknown entry {sorted(node)}")
    return node
