"""Saving and loading any model as one `.ktm` file."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .. import __version__
from ..data.archive import Stored, read_archive, write_archive
from ..data.errors import InputError


def save(model: Any, path: str | Path, *, inputs: Iterable[str | Path] = ()) -> None:
    """Save a model as a `.ktm` file.

    The file contains no measured samples unless `model.contains_training_data` is True.

    Parameters
    ----------
    model : object
        A kinetract model. A learner must be fitted.
    path : str or Path
        The output file, which is written atomically.
    inputs : iterable of str or Path, optional
        Files or directories that the model was fitted on. Only their SHA-256 hashes are stored.

    Examples
    --------
    >>> import kinetract as kt
    >>> kt.save(kt.VocalTract(), "tract.ktm")
    >>> kt.load("tract.ktm").output_names[:2]
    ('PRO', 'LA')
    """
    if not isinstance(model, Stored):
        raise InputError(
            f"{path}: cannot save a {type(model).__name__}; `model` must be a kinetract model",
            parameter="model",
            value=type(model),
        )
    if hasattr(model, "fit") and not any(name.endswith("_") for name in vars(model)):
        raise InputError(
            f"{path}: this {type(model).__name__} is not fitted yet; call fit first",
            parameter="model",
            value=type(model),
        )
    files = [
        file
        for source in map(Path, inputs)
        for file in (sorted(source.rglob("*")) if source.is_dir() else [source])
        if file.is_file()
    ]
    metadata = {
        "kinetract_version": __version__,
        "inputs": [{"sha256": _hash_file(file)} for file in files],
    }
    write_archive(path, model, metadata)


def load(path: str | Path) -> Any:
    """Load a model from a `.ktm` file. Loading never runs code from the file.

    Parameters
    ----------
    path : str or Path
        A file written by `save`, in this or an earlier version.

    Returns
    -------
    object
        The model.
    """
    return read_archive(path)


def _hash_file(path: Path) -> str:
    """Return the hexadecimal SHA-256 hash of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
