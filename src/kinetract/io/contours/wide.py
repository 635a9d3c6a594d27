"""Wide tables: pairs of x, y columns, one per contour or per point."""

import io
import re
from itertools import islice

import numpy as np

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ..files import File
from ..format_detection import Format
from ..text.numbers import parse_sample_rows
from ..text.reading import read_text_table
from ..text.table import TextTable
from .common import (
    GETCONTOURS_COLUMNS,
    TEXT_SUFFIXES,
    build_label_table,
    find_unit,
    is_sensor_file,
    make_batch_reader,
    make_unique_name,
    mask_placeholders,
)

_COORDINATE_PATTERN = re.compile(
    r"(?:(?:mm)?([xyz])[ ._]?(\d{1,6})|(?:(?:p|pt|point|knot)[ ._]?)?(\d{1,6})[ ._]?([xyz]))"
    r"(?:[ ._(\[]+([mc]m|px|pixels)\W*)?",
    re.I,
)
_CONFIDENCE_PATTERN = re.compile(r"(?:conf|confidence|likelihood)[ ._]?(\d{1,6})", re.I)
_FRAME_PATTERN = re.compile(r"FRAME(\d{1,9})", re.I)
_GENERATED_NAME_PATTERN = re.compile(r"(V|\.{3})?\d*|X\d+")


def _matches_format(file: File) -> bool:
    """Test for named x, y pairs, or for an even number of unnamed numeric columns."""
    layout = file.layout
    if not layout.data_rows:
        return False
    if layout.header and (named_columns := _find_named_columns(layout.header)):
        # A few points named like `p1_x` are sensors.
        return layout.header[named_columns[0][0]][0] not in "pPkK" or not is_sensor_file(file)
    if has_repeated_axis_names(layout.header):
        return True
    if layout.header and not all(map(_GENERATED_NAME_PATTERN.fullmatch, layout.header)):
        return False
    nonempty_columns = layout.nonempty_columns
    is_numeric = len(layout.numeric_columns) >= max(
        2, len(nonempty_columns) - len(nonempty_columns) // 2 * (len(nonempty_columns) > 4)
    )
    if not is_numeric or len(nonempty_columns) % 2 or is_sensor_file(file):
        return False
    _reject_other_column_orders(file)
    return True


def _reject_other_column_orders(file: File) -> None:
    """Reject unnamed columns that start with labels, or repeat with another period than two."""
    values = parse_sample_rows(
        [list(islice(filter(None, row), 126)) for row in file.layout.data_rows[:8]]
    )
    if not len(values) or values.shape[1] < 6:
        return
    steps = {lag: np.abs(values[:, lag:] - values[:, :-lag]) for lag in (1, 2, 3, 7)}
    if _is_label_column(values[:, 0]) and not _is_label_column(values[:, 2]):
        order = "a number or time followed by coordinates"
    elif values.shape[1] >= 56 and np.median(steps[7]) < 0.6 * np.median(steps[2]):
        order = "seven values per channel of a Carstens recording (format carstens-txt)"
    elif values.shape[1] % 3 == 0 and steps[3].mean() < 0.6 * steps[2].mean():
        order = "x, y and z of 3D markers"
    elif values.shape[1] >= 12 and np.median(steps[1]) < 0.6 * np.median(steps[2]):
        order = "all x followed by all y"
    else:
        return
    raise InputError(
        f"{file}: the {file.layout.column_count} unnamed columns seem to be {order}, not pairs of "
        "x and y; add a header (x1, y1, ... for contour points; TT_x, TT_y, TT_z, ... for "
        "sensors), or set `format` to wide",
        parameter="format",
    )


def _is_label_column(values: Array) -> bool:
    """Test for integers or equal steps, unlike a measured coordinate or a placeholder."""
    if len(values) < 4 or (values[0] in (0, -1) and not np.ptp(values)):
        return False
    steps = np.diff(values)
    return bool((values == np.round(values)).all() or np.ptp(steps) < 0.02 * abs(steps[0]) < 0.002)


def has_repeated_axis_names(header: list[str] | None) -> bool:
    """Test for the header X, Y, X, Y, ..., which has one pair of columns per contour.

    Parameters
    ----------
    header : list of str or None
        Column names.

    Returns
    -------
    bool
        True for two or more such pairs and no other column.
    """
    axes = ",".join(header or ()).casefold().strip(",") + ","
    return len(axes) >= 8 and axes == "x,y," * (len(axes) // 4)


def _find_named_columns(header: list[str] | None) -> list[list[int]]:
    """Return the column indices of each point (x1, y1, maybe z1); empty unless all are complete."""
    columns = {}
    for column, name in enumerate(header or ()):
        if match := _COORDINATE_PATTERN.fullmatch(name):
            columns[int(match[2] or match[3]), (match[1] or match[4]).lower()] = column
    numbers = sorted({number for number, _ in columns})
    axes = "xyz" if any(axis == "z" for _, axis in columns) else "xy"
    if len(numbers) < 2 or len(columns) != len(numbers) * len(axes):
        return []
    return [[columns[number, axis] for axis in axes] for number in numbers]


def read_coordinate_columns(table: TextTable) -> tuple[Array, list[int]]:
    """Read the columns named x1, y1, ..., or else all columns as pairs of x and y.

    Parameters
    ----------
    table : TextTable
        A wide table.

    Returns
    -------
    points : ndarray of shape (n_rows, n_points, 2 or 3)
        The points of each row.
    columns : list of int
        The columns that were read.
    """
    named_columns = _find_named_columns(table.header)
    if not named_columns and table.column_count % 2:
        raise InputError(
            f"{table.source}: line {table.line_numbers[0]}: expected pairs of x and y, got "
            f"{table.column_count} fields; export the file again, or check `format`",
            parameter="format",
        )
    columns = [column for point in named_columns for column in point] or list(
        range(table.column_count)
    )
    axis_count = len(named_columns[0]) if named_columns else 2
    return table.get_numbers(columns).reshape(len(table), -1, axis_count), columns


def load_plain_pairs(file: File) -> Array | None:
    """Load a table that has only numbers. The table parser is slow on thousands of columns.

    Parameters
    ----------
    file : File
        A table with pairs of x, y columns.

    Returns
    -------
    ndarray of shape (n_rows, n_pairs, 2), or None
        None if the file has a header, a missing value or a fault, which the table parser handles.
    """
    if not file.starts_with_numbers or (data := file.raw_bytes).isspace():
        return None
    if not data.endswith(b"\n") or b"\t\t" in data:  # Maybe truncated, or with empty cells.
        return None
    delimiter = "," if b"," in file.leading_bytes else None
    try:
        values = np.loadtxt(io.BytesIO(data), delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return None
    is_valid = values.shape[1] % 2 == 0 and np.isfinite(values).all()
    return values.reshape(len(values), -1, 2) if is_valid else None


def _read_file(file: File) -> Contours:
    """Read a table, inferring whether a row is a contour or a point."""
    if (pairs := load_plain_pairs(file)) is not None:
        has_contour_per_row = _has_contour_per_row(pairs)
        points = arrange_contours(file, pairs, has_contour_per_row=has_contour_per_row)
        label_table = build_label_table(len(points), {"recording": file.name})
        return Contours(
            points, label_table, None, corresponding=has_contour_per_row, source=str(file)
        )
    table = read_text_table(file)
    header = table.header or []
    pairs, columns = read_coordinate_columns(table)
    frame_numbers = [
        int(match[1])
        for row in table.preamble_rows
        for name in row
        if (match := _FRAME_PATTERN.fullmatch(name))
    ]
    has_frame_titles = len(frame_numbers) == pairs.shape[1]
    is_getcontours = has_frame_titles or set(map(str.upper, header)) >= GETCONTOURS_COLUMNS
    labels: dict[str, object] = {"frame": frame_numbers} if has_frame_titles else {}
    has_contour_per_row = not labels and (is_getcontours or _has_contour_per_row(pairs))
    points = arrange_contours(file, pairs, has_contour_per_row=has_contour_per_row)
    confidence_columns = _find_confidence_columns(header, pairs.shape[1])
    confidence = table.get_numbers(confidence_columns) if confidence_columns else None
    other_columns = set(range(table.column_count)) - {*columns, *confidence_columns}
    for column in sorted(other_columns) if has_contour_per_row else ():
        name = header[column] or f"column_{column}"
        name = name.lower() if name.lower() in ("recording", "label", "time") else name
        name = (
            {"FRAME": "frame", "NOTE": "label"}.get(name.upper(), name) if is_getcontours else name
        )
        is_text = name in ("recording", "label")
        labels[make_unique_name(name, labels)] = (
            table.get_text if is_text else table.get_typed_values
        )(column)
    is_in_mm = (bool(header) and header[columns[0]].lower().startswith("mm")) or (
        has_frame_titles and file.path.stem.endswith("_mm")
    )
    unit, scale = find_unit([header[column] for column in columns] if header else [], file)
    return Contours(
        points if scale == 1 else mask_placeholders(points) * scale,
        build_label_table(len(points), {"recording": file.name} | labels),
        unit="mm" if is_in_mm else "px" if is_getcontours else unit,
        confidence=confidence if confidence is None or has_contour_per_row else confidence.T,
        y_up=is_in_mm if is_getcontours else None,
        corresponding=has_contour_per_row and not is_getcontours,
        source=str(file),
        format="getcontours" if is_getcontours else None,
    )


def _find_confidence_columns(header: list[str], pair_count: int) -> list[int]:
    """Return the columns conf1, conf2, ... in numerical order, if there is one for each pair."""
    matches = sorted(
        (int(match[1]), column)
        for column, name in enumerate(header)
        if (match := _CONFIDENCE_PATTERN.fullmatch(name))
    )
    return [column for _, column in matches] if len(matches) == pair_count else []


def arrange_contours(file: File, pairs: Array, *, has_contour_per_row: bool) -> Array:
    """Put the contours of a wide table on the first axis.

    Parameters
    ----------
    file : File
        The table, for the error message.
    pairs : ndarray of shape (n_rows, n_pairs, 2 or 3)
        Its coordinates.
    has_contour_per_row : bool
        False if each pair of columns is a contour.

    Returns
    -------
    ndarray of shape (n_contours, n_points, 2 or 3)
        The contours.
    """
    points = pairs if has_contour_per_row else np.ascontiguousarray(pairs.swapaxes(0, 1))
    if points.shape[1] < 2:
        raise InputError(f"{file}: has only one point per contour; export it again")
    return points


def _has_contour_per_row(pairs: Array) -> bool:
    """Test whether rows span more than columns, as a contour does than one point's trajectory."""
    return _compute_median_extent(pairs) > _compute_median_extent(pairs.swapaxes(0, 1))


def _compute_median_extent(outlines: Array) -> float:
    """Return the median bounding-box diagonal."""
    sample = outlines[:: len(outlines) // 20 + 1]
    extents = np.hypot(*(np.fmax.reduce(sample, axis=1) - np.fmin.reduce(sample, axis=1)).T[:2])
    extents = extents[~np.isnan(extents)]
    return float(np.median(extents)) if extents.size else 0.0


FORMAT = Format(
    "wide",
    "wide table of x, y pairs",
    TEXT_SUFFIXES,
    _matches_format,
    make_batch_reader(_read_file),
)
