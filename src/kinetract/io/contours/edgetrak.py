"""EdgeTrak and SLURP `.con` files: one point per row, and a pair of x, y columns per frame."""

import numpy as np

from ...data.contours import Contours
from ...data.errors import InputError
from ..files import File
from ..format_detection import Format
from ..text.layout import Layout
from ..text.numbers import MISSING_MARKERS, parse_sample_rows
from ..text.reading import read_text_table
from .common import build_label_table, make_batch_reader
from .wide import arrange_contours, load_plain_pairs, read_coordinate_columns

_SAMPLE_FIELD_COUNT = 120


def _matches_format(file: File) -> bool:
    """Test for a `.con` table, and reject one in which y seems to precede x."""
    if file.suffix != ".con" or not file.is_text:
        return False
    if file.starts_with_numbers and b"," not in file.leading_bytes:
        if len(file.leading_bytes.strip().partition(b"\n")[0].split()) in (0, 1, 3):
            return False  # Three columns are AutoTrace's.
    elif not _has_only_coordinates(file.layout):
        return False
    lines = file.raw_bytes.strip().splitlines()
    file.clear_text_cache()
    ends = parse_sample_rows(
        [
            line.decode("utf-8-sig")
            .replace(";", " ")
            .split(None, _SAMPLE_FIELD_COUNT)[:_SAMPLE_FIELD_COUNT]
            for line in lines[:1] + lines[-1:]
        ]
    )
    if len(lines) > 4 and len(ends) == 2 and ends.shape[1] % 2 == 0:
        width, height = np.median(np.abs(ends[1] - ends[0]).reshape(-1, 2), axis=0)
        # In an ultrasound image, the ends of a tongue are further apart in x than in y.
        if height > 3 * width:
            raise InputError(
                f"{file}: the contours run from top to bottom, so each y seems to precede its x; "
                "restore the column order, or set `format` to edgetrak if the image is rotated",
                parameter="format",
            )
    return True


def _has_only_coordinates(layout: Layout) -> bool:
    """Test for a table without label columns, such as a `.con` file that a spreadsheet saved."""
    numeric_columns = set(layout.numeric_columns)
    return (
        len(numeric_columns) > 1
        and all(name[:1].casefold() in "xy" for name in layout.header or ())
        and all(
            column in numeric_columns or cell in MISSING_MARKERS
            for row in layout.data_rows
            for column, cell in enumerate(row)
        )
    )


def _read_file(file: File) -> Contours:
    """Read the frames of one video."""
    pairs = load_plain_pairs(file)
    if pairs is None:
        pairs = read_coordinate_columns(read_text_table(file))[0]
    points = arrange_contours(file, pairs, has_contour_per_row=False)
    x, y = points[..., 0], points[..., 1]
    points[(x == y) & ((x == 0) | (x == -1))] = np.nan
    labels = build_label_table(
        len(points), {"recording": file.name, "frame": np.arange(len(points))}
    )
    return Contours(points, labels, None, y_up=False, corresponding=False, source=str(file))


FORMAT = Format(
    "edgetrak", "EdgeTrak contours", (".con",), _matches_format, make_batch_reader(_read_file)
)
