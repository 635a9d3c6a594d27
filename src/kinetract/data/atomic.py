"""Atomic file output: a file is written completely or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from .errors import InputError
from .file_kinds import OutputKind, check_file_kind

# The (temporary path, target path) pairs of the enclosing transaction.
_pending_writes: ContextVar[list[tuple[Path, Path]] | None] = ContextVar(
    "pending_writes", default=None
)


@contextmanager
def defer_writes() -> Iterator[None]:
    """Defer every `write_atomically` in the block, and commit the files together if it succeeds.

    A nested block is an independent transaction, which commits at its own end.
    """
    pending_writes: list[tuple[Path, Path]] = []
    token = _pending_writes.set(pending_writes)
    try:
        yield
        for temporary_path, target in pending_writes:
            target.parent.mkdir(parents=True, exist_ok=True)
            temporary_path.replace(target)
    finally:
        _pending_writes.reset(token)
        for temporary_path, _ in pending_writes:
            temporary_path.unlink(missing_ok=True)


@contextmanager
def write_atomically(path: str | Path, *, kind: OutputKind | None = None) -> Iterator[Path]:
    """Write to a temporary file that is renamed to `path` only if the block succeeds.

    Parameters
    ----------
    path : str or Path
        The output file. Missing parent directories are created on success.
    kind : {"model", "report", "figure", "table", "score", "audio"}, optional
        The kind of the output. An existing file of another kind is then an error.

    Yields
    ------
    Path
        The temporary file to write.
    """
    pending_writes = _pending_writes.get()
    if pending_writes is None:
        with defer_writes(), write_atomically(path, kind=kind) as temporary_path:
            yield temporary_path
        return
    check_output_file(path, kind)
    target = Path(path).resolve()
    temporary_path = _find_existing_directory(target) / f".{os.urandom(6).hex()}.part"
    pending_writes.append((temporary_path, target))
    try:
        yield temporary_path
    except BaseException:
        pending_writes.remove((temporary_path, target))
        temporary_path.unlink(missing_ok=True)
        raise


def check_output_file(path: str | Path, kind: OutputKind | None = None) -> None:
    """Check that an output can be written to `path`, without writing it.

    Parameters
    ----------
    path : str or Path
        The output file.
    kind : {"model", "report", "figure", "table", "score", "audio"}, optional
        The kind of the output.

    Raises
    ------
    InputError
        If `path` is a directory, is not writable, or is an existing file of another `kind`.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(
            f"{path}: is not a regular file; specify a file name", parameter="path", value=path
        )
    check_output_directory(Path(path).parent if not Path(path).is_symlink() else target.parent)
    if kind is not None:
        check_file_kind(path, kind)


def check_output_directory(path: str | Path) -> None:
    """Check that `path` is a writable directory, or can be created as one.

    Parameters
    ----------
    path : str or Path
        The output directory.

    Raises
    ------
    InputError
        If `path`, or its nearest existing parent, is a file or is not writable.
    """
    directory = Path(path).resolve()
    if not directory.exists():
        directory = _find_existing_directory(directory)
    if not directory.is_dir() or not os.access(directory, os.W_OK):
        raise InputError(
            f"{path}: cannot write in {directory}, which is not a writable directory; "
            "choose another directory",
            parameter="path",
            value=path,
        )


def _find_existing_directory(path: Path) -> Path:
    """Return the nearest existing parent of an absolute path; on a missing drive, its root."""
    return next((parent for parent in path.parents if parent.exists()), Path(path.anchor))
