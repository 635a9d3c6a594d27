"""Palatoglossatron tables, which AutoTrace also writes: one image per row, -1 where missing."""

import re
from pathlib import PurePosixPath

import numpy as np

from ...data.contours import Contours
from ...data.errors import InputError
from ..files import File
from ..format_detection import Format
from ..text.reading import read_text_table
from .autotrace import FRAME_PATTERN
from .common import TEXT_SUFFIXES, build_label_table, make_batch_reader

_COLUMN_PATTERN = re.compile(r"Raw\.R(\d{1,4})\.([XY])", re.I)


def _read_file(file: File) -> Contours:
    """Read the point on each radial line. The auxiliary points are not part of the tongue."""
    table = read_text_table(file, assume_numeric=True)
    header = table.header or []
    columns = {
        (int(match[1]), match[2].upper()): column
        for column, name in enumerate(header)
        if (match := _COLUMN_PATTERN.fullmatch(name))
    }
    keys = [(line, axis) for line in sorted({line for line, _ in columns}) for axis in "XY"]
    if not keys or len(keys) != len(columns):
        raise InputError(
            f"{file}: expected the columns Raw.R1.X, Raw.R1.Y and so on, in pairs; check `format`",
            parameter="format",
            value="palatoglossatron",
        )
    points = table.get_numbers([columns[key] for key in keys]).reshape(len(table), -1, 2)
    points[(points == -1).any(axis=2)] = np.nan
    labels: dict[str, object] = {"recording": file.name}
    if "filename" in (names := [name.casefold() for name in header]):
        images = table.get_text(names.index("filename"))
        matches = [FRAME_PATTERN.fullmatch(PurePosixPath(image).stem) for image in images]
        labels = {
            "recording": [f"{file.name}/{match[1]}" if match else file.name for match in matches],
            "frame": [int(match[2]) if match else np.nan for match in matches],
            "image": images,
        }
    return Contours(
        points, build_label_table(len(points), labels), None, y_up=False, source=str(file)
    )


FORMAT = Format(
    "palatoglossatron",
    "Palatoglossatron table",
    TEXT_SUFFIXES,
    lambda file: any(map(_COLUMN_PATTERN.fullmatch, file.layout.header or ())),
    make_batch_reader(_read_file),
)
