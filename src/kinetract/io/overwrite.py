"""The check that an output table never replaces a recording or other source data."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ..data.atomic import check_output_file
from ..data.errors import InputError

# `write_table` quotes every column name, which trackers, devices and spreadsheets do not.
_QUOTED_HEADER = re.compile(rb'"(?:[^"]|"")*"(?:[,\t]"(?:[^"]|"")*")*')
# Index columns of the long tables that commands both read and write.
_LONG_TABLE_COLUMNS = ({"contour", "point"}, {"frame", "sensor"})
_MAX_HEADER_BYTES, _COMPARED_BYTES = 1 << 20, 4096


def check_table_target(
    path: str | Path, *, columns: Collection[str] = (), inputs: Iterable[Path] = ()
) -> None:
    """Check that writing a table to `path` would not replace source data.

    Parameters
    ----------
    path : str or Path
        The output file.
    columns : collection of str, optional
        Columns of the new table. A table whose columns are all among them may be updated.
    inputs : iterable of Path, optional
        Files that the table is computed from. A file with the same header as one of them is source
        data too, as when ``-o *.csv`` takes the first input for the output.

    Raises
    ------
    InputError
        If `path` is not writable, or is a file of another kind, a recording or source data.
    """
    check_output_file(path, "table")
    target = Path(path)
    if not target.is_file() or not target.stat().st_size:
        return
    header = _read_header(target)
    names = {name.strip('"') for name in re.split("[,;\t]", header.decode(errors="replace"))}
    is_quoted = _QUOTED_HEADER.fullmatch(header) is not None
    candidates = (file for file in inputs if _is_parquet(file) == _is_parquet(target))
    matches = [file for file in candidates if _read_header(file) == header]
    is_long_table = is_quoted and any(keys <= names for keys in _LONG_TABLE_COLUMNS)
    if matches and not (is_long_table and _is_earlier_output(target, matches)):
        cause = f"has the same header as the input {matches[0]}"
    elif names <= set(columns):
        return
    elif not is_quoted and not _is_parquet(target) and _is_recording(target):
        cause = "contains contours or sensor data"
    elif not is_quoted and target.suffix.lower() == ".txt":
        cause = "is not a result table"
    else:
        return
    raise InputError(
        f"{path}: the existing file {cause} and would be overwritten; "
        "write to a new file, or delete this one first",
        parameter="path",
        value=path,
    )


def _is_earlier_output(target: Path, inputs: list[Path]) -> bool:
    """Test whether `target` is newer than all `inputs`, or starts with the same rows as one."""
    if all(target.stat().st_mtime > file.stat().st_mtime for file in inputs):
        return True
    return _read_start(target) in map(_read_start, inputs)


def _read_start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_COMPARED_BYTES)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _read_header(path: Path) -> bytes:
    """Return a file's first line without its line ending, or a Parquet file's quoted columns."""
    if _is_parquet(path):
        import pyarrow.parquet as pq

        # The readers report an invalid input, and an invalid output may be replaced.
        with suppress(ValueError, OSError):
            return ",".join(f'"{name}"' for name in pq.read_schema(path).names).encode()
    with path.open("rb") as stream:
        return stream.readline(_MAX_HEADER_BYTES).rstrip(b"\r\n")


def _is_recording(path: Path) -> bool:
    """Return whether a contour or sensor reader recognizes the file."""
    # The readers import the writer, and are only needed for a file that another program wrote.
    from .kinds import group_files_by_kind

    try:
        group_files_by_kind([path])
    except InputError:
        return False
    return True
