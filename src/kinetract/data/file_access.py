"""Recording the files that a block of code opens and the directories that it lists.

The record comes from Python's audit events. A C library that opens a file raises none, so a reader
must first open the file in Python, as `io.files.File` does.
"""

import os
import re
import stat
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

type Fingerprint = list[int] | None

_VISIBLE_NAMES = r"[^.].*"
_WRITE_FLAGS = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "os.rename", "os.mkdir"})
# These packages access code and compiled kernels, not data.
_IGNORED_CALLERS = ("importlib", "_frozen_importlib", "zipimport", "numba")


def get_fingerprint(path: str | Path) -> Fingerprint:
    """Get the values that change when a file is modified.

    Parameters
    ----------
    path : str or Path
        The file.

    Returns
    -------
    list of int or None
        Size, mtime and ctime (ns); None if `path` is not a regular file.
    """
    try:
        status = Path(path).stat()
    except OSError, ValueError:
        return None
    # ctime detects a replacement that preserves the size and mtime, as `cp -p` may.
    fingerprint = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return fingerprint if stat.S_ISREG(status.st_mode) else None


def list_matching_names(directory: str | Path, pattern: str) -> list[str]:
    """List the entries of a directory that match a pattern, without recording the access.

    Parameters
    ----------
    directory : str or Path
        The directory.
    pattern : str
        Case-insensitive regular expression for the whole name.

    Returns
    -------
    list of str
        Sorted names; empty if `directory` cannot be listed.
    """
    matcher = re.compile(pattern, re.IGNORECASE)
    try:
        with filter_listings(None):
            return sorted(filter(matcher.fullmatch, os.listdir(directory)))  # noqa: PTH208
    except OSError, ValueError:
        return []


@dataclass(eq=False)
class AccessLog:
    """The file system state that a block of code observed.

    Attributes
    ----------
    reads : dict
        Fingerprint of each path when it was first read. A write discards earlier reads.
    listings : dict
        Matching entry names for each (directory, regex), when it was first listed.
    writes : set of Path
        Paths that were written, renamed or created.
    """

    reads: dict[Path, Fingerprint] = field(default_factory=dict)
    listings: dict[tuple[Path, str], list[str]] = field(default_factory=dict)
    writes: set[Path] = field(default_factory=set)

    def add_read(self, path: Path) -> None:
        """Record the current fingerprint of a file, unless one is already recorded.

        Parameters
        ----------
        path : Path
            The file that is read.
        """
        if path not in self.reads:
            self.reads[path] = get_fingerprint(path)

    def add_write(self, path: Path) -> None:
        """Record an output, discarding any earlier read of it.

        Parameters
        ----------
        path : Path
            The path that is written.
        """
        self.writes.add(path)
        self.reads.pop(path, None)

    def add_listing(self, directory: Path, pattern: str = _VISIBLE_NAMES) -> list[str]:
        """Record a directory listing, unless it is already recorded.

        Parameters
        ----------
        directory : Path
            The directory.
        pattern : str, optional
            Regular expression for the relevant names; by default, all that are not hidden.

        Returns
        -------
        list of str
            The recorded names.
        """
        if (directory, pattern) not in self.listings:
            self.listings[directory, pattern] = list_matching_names(directory, pattern)
        return self.listings[directory, pattern]

    def add_tree(self, path: Path) -> None:
        """Record a path, and every visible file and directory under it.

        Parameters
        ----------
        path : Path
            A file or directory, which need not exist.
        """
        self.add_read(path)
        self.add_listing(path)
        for directory, subdirectories, names in path.walk():
            subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
            self.add_listing(directory)
            for name in names:
                if not name.startswith("."):
                    self.add_read(directory / name)


_current_log: ContextVar[AccessLog | None] = ContextVar("current_log", default=None)
_listing_pattern: ContextVar[str | None] = ContextVar("listing_pattern", default=_VISIBLE_NAMES)
_active_logs: list[AccessLog] = []


@contextmanager
def record_access(log: AccessLog) -> Iterator[None]:
    """Record the file accesses of the block, and of the threads that it starts.

    Parameters
    ----------
    log : AccessLog
        The log to add them to.
    """
    _install_audit_hook()
    token = _current_log.set(log)
    _active_logs.append(log)
    try:
        yield
    finally:
        _active_logs.remove(log)
        _current_log.reset(token)


@contextmanager
def filter_listings(pattern: str | None) -> Iterator[None]:
    """Declare that the block uses only some entries of the directories that it lists.

    Other entries may then appear without invalidating its result.

    Parameters
    ----------
    pattern : str or None
        Regular expression for the names that are used. None matches no entry.
    """
    token = _listing_pattern.set(pattern)
    try:
        yield
    finally:
        _listing_pattern.reset(token)


def declare_output(path: Path) -> None:
    """Record that earlier reads only inspected an output, and are not inputs.

    Parameters
    ----------
    path : Path
        The output file or directory.
    """
    if log := _current_log.get():
        for read_path in list(log.reads):
            if read_path.resolve().is_relative_to(path.resolve()):
                log.add_write(read_path)


@cache
def _install_audit_hook() -> None:
    """Install, once per process, the audit hook that forwards file events to the active logs."""
    libraries = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    system_directories = [*libraries, Path(__file__).parents[1], "/proc", "/sys", "/dev"]
    ignored_prefixes = tuple(f"{directory}{os.sep}" for directory in system_directories)

    def handle_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or not _active_logs or isinstance(arguments[0], int):
            return
        caller = sys._getframe().f_back
        if caller and str(caller.f_globals.get("__name__")).startswith(_IGNORED_CALLERS):
            return
        path = Path(os.fsdecode(arguments[0] or ".")).absolute()
        if f"{path}{os.sep}".startswith(ignored_prefixes):
            return
        # Threads do not inherit the context, so their accesses count for every active log.
        current_log = _current_log.get()
        for log in [current_log] if current_log else list(_active_logs):
            _record_event(log, event, path, arguments)

    sys.addaudithook(handle_event)


def _record_event(log: AccessLog, event: str, path: Path, arguments: tuple[Any, ...]) -> None:
    """Add one audit event to `log` as a read, a write or a listing."""
    match event:
        case "open" if arguments[2] & _WRITE_FLAGS:
            log.add_write(path)
        case "open":
            log.add_read(path)
        case "os.rename":
            log.add_write(path)
            log.add_write(Path(os.fsdecode(arguments[1])).absolute())
        case "os.mkdir" if not path.exists():
            log.add_write(path)
        case "os.listdir" | "os.scandir" if pattern := _listing_pattern.get():
            log.add_listing(path, pattern)
