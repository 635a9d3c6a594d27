"""AutoTrace: one contour per file, as rows of index, x and y. A row of -1 is a missing point."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ..files import File, make_distinct_names
from ..format_detection import Format
from ..text.reading import read_text_table
from .common import TEXT_SUFFIXES, build_label_table, pad_outlines

_ROWS_PATTERN = re.compile(
    rb"(?:-?\d{1,5}+\t-?\d{1,9}+(?:\.\d++)?+\t-?\d{1,9}+(?:\.\d++)?+\r?\n)++"
)
FRAME_PATTERN = re.compile(r"(.*?)[-_ ]?([0-9]{1,9})((?:\.\w+)*\.traced)?", re.I)


def _has_native_layout(file: File) -> bool:
    """Test for AutoTrace's exact output, which can bypass the general table parser.

    A study has thousands of small files, for which that parser's overhead would dominate.
    """
    return (
        file.size == len(file.leading_bytes)
        and _ROWS_PATTERN.fullmatch(file.leading_bytes) is not None
    )


def _matches_format(file: File) -> bool:
    """Test for three numeric columns, of which the first counts from 0 or 1."""
    if _has_native_layout(file):
        indices = file.leading_bytes.decode().split()[::3]
    else:
        layout = file.layout
        if layout.header or len(layout.numeric_columns) != 3:
            return False
        rows = [[cell for cell in row if cell] for row in layout.data_rows]
        indices = [row[0].partition(".")[0] if len(row) <= 3 else "" for row in rows]
    return any(
        all(
            index in ("-1", str(expected_index))
            for expected_index, index in enumerate(indices, base)
        )
        for base in (1, 0)
    )


def _read_outline(file: File) -> Array:
    """Return the stored points of one file, with shape (n_points, 2)."""
    if _has_native_layout(file):
        return np.array(file.leading_bytes.split(), np.float64).reshape(-1, 3)[:, 1:]
    table = read_text_table(file)
    if table.column_count != 3:
        raise InputError(
            f"{file}: line {table.line_numbers[0]}: expected 3 fields (index, x, y), got "
            f"{table.column_count}; check `format`",
            parameter="format",
            value="autotrace",
        )
    return table.get_numbers([1, 2])


def _read_files(files: list[File]) -> Iterator[Contours]:
    """Yield one set of contours for all `files`, with recordings and frames from their names."""
    source = str(files[0]) + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    points = pad_outlines([_read_outline(file) for file in files], source)
    points[(points == -1).all(axis=2)] = np.nan
    # The file names of one video differ only in the frame number.
    frame_matches = [FRAME_PATTERN.fullmatch(file.path.stem) for file in files]
    videos = [
        (file.path.parts[:-1], match[1] if match else file.path.stem)
        for file, match in zip(files, frame_matches, strict=True)
    ]
    directories = {video: Path(*video[0]).resolve() for video in dict.fromkeys(videos)}
    paths = [
        directory / f"{stem or directory.name}.txt" for (_, stem), directory in directories.items()
    ]
    names = dict(zip(directories, make_distinct_names(paths), strict=True))
    labels = {
        "recording": [names[video] for video in videos],
        "frame": [int(match[2]) if match else np.nan for match in frame_matches],
        "file": [file.name for file in files],
    }
    yield Contours(
        points,
        build_label_table(len(files), labels),
        unit=None,
        y_up=False,
        corresponding=False,
        source=source,
    )


FORMAT: Format[Iterable[Contours]] = Format(
    "autotrace", "AutoTrace traces", TEXT_SUFFIXES, _matches_format, _read_files
)
