"""Listing of input files, and cached access to their contents."""

import codecs
import io
import itertools
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from ..data.errors import InputError
from . import limits
from .text.conversion import CONVERTED_SUFFIXES, R_SUFFIXES, convert_r_data, convert_workbook
from .text.decoding import convert_to_utf8
from .text.layout import Layout, find_layout

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

_START_BYTES = 4096
_HEAD_BYTES, _HEAD_LINES = 32_768, 16


class File:
    """A validated input file: it exists, is not empty and is within the size limit.

    Parameters
    ----------
    path : path-like
        The file. `str` and `os.fspath` return it.
    is_explicit : bool, default True
        True if the user specified the file itself; False if it was found in a directory.

    Attributes
    ----------
    suffix : str
        The file extension, in lower case.
    name : str
        The stem. `list_files` extends it if another listed file has the same stem.
    size : int
        Size in bytes.
    identity : tuple
        Device and inode, which are equal for all paths to one file.
    leading_bytes : bytes
        The first 4096 bytes.
    is_converted : bool
        Whether it is an Excel or R file, whose `text` is its table with tabs as separators.
    """

    def __init__(self, path: PathLike, *, is_explicit: bool = True) -> None:
        self.path = path if isinstance(path, Path) else Path(path)
        self.suffix = self.path.suffix.lower()
        self.name = self.path.stem
        self.is_explicit = is_explicit
        self.is_converted = self.suffix in CONVERTED_SUFFIXES
        try:
            status = self.path.stat()
        except FileNotFoundError, NotADirectoryError:
            raise InputError(f"{path}: no such file; check the path") from None
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: is not a file; check the path")
        self.size = status.st_size
        self.identity = (status.st_dev, status.st_ino or str(path))
        limits.check_limit(self.path, self.size, limits.MAX_FILE_BYTES, "bytes")
        with self.path.open("rb", buffering=0) as stream:
            self.leading_bytes = stream.read(_START_BYTES)
        if not self.leading_bytes:
            raise InputError(f"{path}: the file is empty; export or copy it again")

    def __str__(self) -> str:
        return str(self.path)

    def __fspath__(self) -> str:
        return str(self.path)

    def clear_text_cache(self) -> None:
        """Release the cached contents, so that a directory's data is not in memory twice."""
        vars(self).pop("text", None)
        vars(self).pop("raw_bytes", None)

    @property
    def is_text(self) -> bool:
        """Whether the file has a `text`: UTF-16, a converted table, or bytes without a null."""
        return b"\0" not in self.leading_bytes or self._needs_conversion

    @property
    def starts_with_numbers(self) -> bool:
        """Whether `leading_bytes` has only numbers, commas and whitespace, and so no header."""
        return not self.leading_bytes.translate(None, b"-+.,0123456789eE \t\r\n")

    @property
    def _needs_conversion(self) -> bool:
        """Whether not even the ASCII characters of `text` are stored as such."""
        return self.is_converted or (
            self.leading_bytes.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            and b"\0" in self.leading_bytes
            and self.suffix != ".pos"  # Raw floats can start with any bytes.
        )

    @property
    def signature_bytes(self) -> bytes:
        """The first bytes, in which format signatures are ASCII for any text encoding."""
        return self.raw_bytes[:_START_BYTES] if self._needs_conversion else self.leading_bytes

    @cached_property
    def raw_bytes(self) -> bytes:
        """The text in UTF-8, with its line endings and any byte order mark."""
        if self.is_converted:
            is_r_data = self.suffix in R_SUFFIXES
            with report_corruption(self, "R data" if is_r_data else "Excel"):
                return (convert_r_data if is_r_data else convert_workbook)(self.path)
        is_short = self.size == len(self.leading_bytes)
        data = convert_to_utf8(self.leading_bytes if is_short else self.path.read_bytes(), self)
        if b"\0" in data:
            line = data.count(b"\n", 0, data.index(b"\0")) + 1
            raise InputError(
                f"{self}: line {line} contains null bytes, so the file is corrupted or not "
                "text; re-export it as UTF-8"
            )
        return data

    @cached_property
    def text(self) -> str:
        """The decoded text, with all line endings converted to line feeds."""
        return _normalize_text(self.raw_bytes)

    @cached_property
    def layout(self) -> Layout:
        """The table layout of the first lines; without rows for a binary file."""
        return find_layout(self.read_head(), str(self)) if self.is_text else Layout()

    def read_head(self, skip_lines: int = 0) -> str:
        """Read enough of the text to detect the table layout.

        Parameters
        ----------
        skip_lines : int, default 0
            Number of lines that precede the table.

        Returns
        -------
        str
            The first lines, decoded.
        """
        with (
            io.BytesIO(self.raw_bytes) if self._needs_conversion else self.path.open("rb") as stream
        ):
            head = stream.read(_HEAD_BYTES)
            head += b"".join(itertools.islice(stream, skip_lines + _HEAD_LINES))
        return _normalize_text(convert_to_utf8(head, self))


def _normalize_text(utf8_bytes: bytes) -> str:
    """Return the text without a byte order mark, and with line feeds as line endings."""
    return io.TextIOWrapper(io.BytesIO(utf8_bytes), encoding="utf-8-sig").read()


def list_files(paths: Paths, suffixes: Iterable[str]) -> list[File]:
    """List input files, searching directories recursively.

    Parameters
    ----------
    paths : path-like or iterable of path-like
        Files and directories.
    suffixes : iterable of str
        Lower-case extensions to search directories for. Hidden files, empty ``.txt`` files, and
        Excel or R files that share their stem with another match are skipped.

    Returns
    -------
    list of File
        Each file once, with a unique `name`. A directory's files are in natural order (2 before
        10).
    """
    suffix_tuple = tuple(suffixes)
    input_paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not input_paths:
        raise InputError(
            "no input path; specify a file or a directory", parameter="paths", value=[]
        )
    files: list[File] = []
    for path in input_paths:
        if isinstance(path, File) or not Path(path).is_dir():
            files.append(path if isinstance(path, File) else File(path))
            continue
        matches = _find_files(Path(path), suffix_tuple)
        if not matches:
            raise InputError(
                f"{path}: the directory contains no file that ends in {', '.join(suffix_tuple)}; "
                "check the path, or name the files"
            )
        files += [File(file, is_explicit=False) for file in matches]
    # Deduplicate files that are listed twice, directly or through a directory.
    files = list({file.identity: file for file in files}.values())
    for file, name in zip(files, make_distinct_names([file.path for file in files]), strict=True):
        file.name = name
    return files


def exclude_implicit_files(files: list[File], is_excluded: Callable[[File], bool]) -> list[File]:
    """Drop the files that were found by searching a directory and meet a condition.

    Parameters
    ----------
    files : list of File
        Input files.
    is_excluded : callable
        The condition. It is not called for a file that was named explicitly.

    Returns
    -------
    list of File
        The remaining files; all `files` if none would remain.
    """
    return [file for file in files if file.is_explicit or not is_excluded(file)] or files


def make_distinct_names(paths: list[Path]) -> list[str]:
    """Make a short, unique name for each file.

    Parameters
    ----------
    paths : list of Path
        The files.

    Returns
    -------
    list of str
        The stems; if those repeat, relative paths, with the extension only where needed.
    """
    names = [path.stem for path in paths]
    if len(set(names)) == len(names):
        return names
    relative_paths = strip_common_parent(
        [Path(os.path.normpath(path.absolute())) for path in paths]
    )
    names = [path.with_suffix("").as_posix() for path in relative_paths]
    return names if len(set(names)) == len(names) else [path.as_posix() for path in relative_paths]


def strip_common_parent(paths: list[Path]) -> list[Path]:
    """Make paths relative to their common parent.

    Parameters
    ----------
    paths : list of Path
        Absolute paths.

    Returns
    -------
    list of Path
        Relative paths. Paths on different drives start with a directory per drive.
    """
    if len({path.drive.casefold() for path in paths}) > 1:
        return [Path(re.sub(r"\W", "", path.drive), *path.parts[1:]) for path in paths]
    common_parent = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(common_parent) for path in paths]


def make_natural_sort_key(name: str) -> list[str | int]:
    """Make a case-insensitive sort key that compares runs of digits as numbers.

    Parameters
    ----------
    name : str
        The text to sort by.

    Returns
    -------
    list of str or int
        Alternating text and integer tokens.
    """
    tokens = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)]


def _find_files(directory: Path, suffix_tuple: tuple[str, ...]) -> list[Path]:
    """List the visible files under `directory` that have one of the suffixes, in natural order."""
    matches: list[Path] = []
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = sorted(filter(_is_visible, subdirectories), key=make_natural_sort_key)
        parent_path = Path(parent)
        matching_names = _exclude_converted_copies(
            [
                name
                for name in names
                if name.lower().endswith(suffix_tuple)
                and _is_visible(name)
                and not _is_empty_note(parent_path, name)
            ]
        )
        matches += [
            parent_path / name for name in sorted(matching_names, key=make_natural_sort_key)
        ]
        limits.check_limit(directory, len(matches), limits.MAX_FILES, "files")
    return matches


def _is_empty_note(directory: Path, name: str) -> bool:
    """Return whether a file is a ``.txt`` file without any bytes."""
    try:
        return name.lower().endswith(".txt") and not (directory / name).stat().st_size
    except OSError:
        return False


def _exclude_converted_copies(names: list[str]) -> list[str]:
    """Drop each Excel or R file whose table was also saved in another format under its stem."""
    converted_names = sorted(name for name in names if name.lower().endswith(CONVERTED_SUFFIXES))
    if not converted_names:
        return names
    remaining = [name for name in names if not name.lower().endswith(CONVERTED_SUFFIXES)]
    stems = {name.rpartition(".")[0] for name in remaining}
    for name in converted_names:
        if (stem := name.rpartition(".")[0]) not in stems:
            stems.add(stem)
            remaining.append(name)
    return remaining


def _is_visible(name: str) -> bool:
    """Return False for hidden files, Office lock files and macOS archive metadata."""
    return not name.startswith((".", "~$", "__MACOSX"))


@contextmanager
def report_corruption(file: File, format_name: str) -> Iterator[None]:
    """Convert any exception in the block to an `InputError` that reports a corrupted file.

    Third-party parsers raise arbitrary exception types on corrupted data.

    Parameters
    ----------
    file : File
        The file that the block reads.
    format_name : str
        Name of its format, such as "HDF5".
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{file}: the {format_name} file is corrupted or truncated ({str(error)[:80]}); "
            "save or copy it again"
        ) from None
