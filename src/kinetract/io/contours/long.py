"""Long tables: one point per row, Cartesian or polar, including kinetract's own output."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.contours import DEFAULT_MIN_CONFIDENCE, Contours
from ...data.errors import InputError
from ...data.estimates import TRUE_TEXTS, has_predicted_contours
from ...data.names import normalize_name
from ...geometry.polar import convert_fan_to_cartesian, convert_polar_to_cartesian
from ..files import File
from ..format_detection import Format
from ..parquet import is_parquet, read_parquet_names
from ..tables import TABLE_SUFFIXES
from ..text.layout import Layout
from .body_parts import NON_TONGUE_PATTERN
from .common import (
    GETCONTOURS_COLUMNS,
    build_label_table,
    check_size,
    find_unit,
    is_sensor_file,
    join_text_columns,
    make_batch_reader,
    make_unique_name,
    mask_placeholders,
)
from .long_rows import RowGrouping, group_rows
from .long_table import MAX_UNNAMED_COLUMNS, LongTable, open_long_table
from .wide import has_repeated_axis_names

_ROLE_ALIASES = {
    **{
        axis: tuple(axis + suffix for suffix in ("", "mm", "cm", "px", "pixels", "coord"))
        for axis in "xyz"
    },
    "angle": ("angle", "theta", "phi", "t"),
    "radius": ("radius", "r", "rho", "radiusmm", "rmm"),
    "contour": ("contour",),
    "point": (
        "point",
        "fanline",
        "knot",
        "pointid",
        "pointindex",
        "pointnumber",
        "pointnum",
        "pointno",
        "pt",
        "ptnum",
        "ptno",
        "index",
    ),
    "confidence": ("confidence", "likelihood", "conf"),
    "filled": ("filled",),
    **{name: (normalize_name(name),) for name in ("origin_x", "origin_y")},
    **{
        name: (normalize_name(name),)
        for name in ("unit", "tip", "y_axis", "corresponding", "min_confidence")
    },
}
_LABEL_ALIASES = {
    "recording": ("recording",),
    "label": ("label", "word", "prompt"),
    "time": ("time", "times", "seconds"),
}
# Columns that identify an utterance, then columns that only describe it.
_UTTERANCE_COLUMNS = (
    ("speaker", "subject", "recdate", "date", "filename", "file", "utterance", "trial"),
    ("speaker", "subject", "task", "word", "label", "token", "toknum", "rep", "repetition"),
)
_SENSOR_COLUMNS = frozenset(["sensor", "pellet", "coil", "channel", "chn"])
_OUTLINE_COLUMNS = frozenset(["spline", "bodypart", "bodyparts", "node", "keypoint", "articulator"])
_METADATA_VALUES: dict[str, dict[str, Any]] = {
    "unit": {"mm": "mm", "px": "px", "image": "image"},
    "tip": {"first": "first", "last": "last"},
    "y_axis": {"up": True, "down": False},
    "corresponding": {"true": True, "false": False},
}


def _find_roles(names: list[str], role_aliases: dict[str, tuple[str, ...]]) -> dict[str, int]:
    """Map each role to the index of the column that has its highest-priority alias."""
    keys = [normalize_name(name) for name in names]
    matches = {
        role: [keys.index(alias) for alias in aliases if alias in keys]
        for role, aliases in role_aliases.items()
    }
    return {role: columns[0] for role, columns in matches.items() if columns}


def _matches_format(file: File) -> bool:
    """Test for x and y, or angle and radius, in a table that is not a sensor recording."""
    layout = file.layout
    header = read_parquet_names(file) if is_parquet(file) else layout.header
    if header is None:
        return _has_long_layout(layout)
    roles = _find_roles(header, _ROLE_ALIASES).keys()
    has_points = roles >= {"x", "y"} or roles >= {"angle", "radius"}
    if has_repeated_axis_names(header):
        return False
    keys = set(map(normalize_name, header))
    has_point_numbers = "point" in roles and not keys & {"index", *_SENSOR_COLUMNS}
    return has_points and (
        roles >= {"contour", "point"} or has_point_numbers or not is_sensor_file(file)
    )


def _has_long_layout(layout: Layout) -> bool:
    """Test for x and y after at most a few labels. A numeric first label must repeat."""
    nonempty_columns = layout.nonempty_columns
    if (
        not 2 <= len(nonempty_columns) <= MAX_UNNAMED_COLUMNS
        or layout.numeric_columns[-2:] != nonempty_columns[-2:]
    ):
        return False
    if len(nonempty_columns) == 2:
        return True
    cells = [
        cell
        for row in layout.data_rows
        for cell in row[nonempty_columns[0] : nonempty_columns[0] + 1]
    ]
    is_integer_label = 4 * len(set(cells)) <= len(cells) and all(map(str.isdecimal, cells))
    return nonempty_columns[0] not in layout.numeric_columns or is_integer_label


def _read_file(file: File) -> Contours:
    """Group the rows of one table into contours."""
    table = open_long_table(file)
    is_getcontours = {*GETCONTOURS_COLUMNS, "POINT"} <= set(map(str.upper, table.names))
    if is_getcontours:
        table = _rename_getcontours_columns(table)
    roles = _find_roles(table.names, _ROLE_ALIASES)
    if "x" in roles and "y" in roles and "origin_x" not in roles:
        roles = {role: column for role, column in roles.items() if role not in ("angle", "radius")}
    keys = [normalize_name(name) for name in table.names]
    for column in roles.values():
        if keys.count(keys[column]) > 1:
            raise InputError(f"{file}: two columns are named {table.names[column]!r}; rename one")
    _reject_mixed_outlines(table, keys)
    metadata = _read_metadata(table, roles)
    coordinates, is_fan = _read_coordinates(table, roles)
    axes = "xyz" if "x" in roles else ["radius"]
    unit, scale = find_unit([table.names[roles[axis]] for axis in axes if axis in roles], file)
    if is_getcontours:
        metadata |= {"y_axis": unit == "mm", "corresponding": False}
    other_columns = [column for column in range(len(keys)) if column not in roles.values()]
    grouping = group_rows(
        table, coordinates, other_columns, roles.get("contour"), roles.get("point")
    )
    if (
        table.text_table
        and table.text_table.header is None
        and other_columns
        and not grouping.label_columns
    ):
        raise InputError(
            f"{table.format_location(0)}: no column labels the contours; check `format`",
            parameter="format",
        )
    shape = len(grouping.first_rows), int(grouping.point_indices.max()) + 1
    check_size(file, *shape)

    def arrange_by_contour(values: Array) -> Array:
        """Reshape per-row values to (n_contours, n_points, ...), with NaN for absent rows."""
        if grouping.is_grid:
            return values.reshape(*shape, *values.shape[1:])
        grid = np.full((*shape, *values.shape[1:]), np.nan)
        grid[grouping.contour_indices, grouping.point_indices] = values
        return grid

    confidence = (
        arrange_by_contour(table.get_numbers([roles["confidence"]])[:, 0])
        if "confidence" in roles
        else None
    )
    points = arrange_by_contour(coordinates)
    points = points if scale == 1 else mask_placeholders(points) * scale
    if "corresponding" not in metadata:
        metadata["corresponding"] = "point" in roles and (
            keys[roles["point"]] in ("fanline", "knot")
            or _has_point_correspondence(grouping, points)
        )
    filled = (
        arrange_by_contour(_read_boolean_column(table, roles["filled"])) == 1
        if "filled" in roles
        else None
    )
    if has_predicted_contours(table.names):
        filled = ~np.isnan(points).any(axis=2)
    return Contours(
        points,
        _read_labels(
            table.take(grouping.first_rows, grouping.label_columns),
            grouping.label_columns,
            len(grouping.first_rows),
            file,
        ),
        unit=metadata.get("unit", unit),
        tip=metadata.get("tip"),
        y_up=metadata.get("y_axis", True if is_fan else None),
        corresponding=metadata["corresponding"],
        confidence=confidence,
        source=str(file),
        format="getcontours" if is_getcontours else "long" if "x" in roles else "long-polar",
        filled=filled,
        min_confidence=float(table.get_numbers([roles["min_confidence"]]).max())
        if "min_confidence" in roles
        else DEFAULT_MIN_CONFIDENCE,
    )


def _rename_getcontours_columns(table: LongTable) -> LongTable:
    """Use the millimetres of a GetContours export if it has them, and otherwise its pixels."""
    names = {
        "FRAME": "frame",
        "NOTE": "label",
        "X": "x_px",
        "Y": "y_px",
        "MMX": "x_mm",
        "MMY": "y_mm",
    }
    return replace(
        table, names=[names.get(normalize_name(name).upper(), name) for name in table.names]
    )


def _reject_mixed_outlines(table: LongTable, keys: list[str]) -> None:
    """Reject a table whose rows belong to the tongue and to other splines or body parts."""
    for column, key in enumerate(keys):
        if key in _OUTLINE_COLUMNS:
            names = table.list_unique_values(column)
            is_tongue = {
                "tongue" in name.casefold()
                or (key != "spline" and not NON_TONGUE_PATTERN.search(name))
                for name in names
            }
            if len(is_tongue) > 1:
                raise InputError(
                    f"{table.source}: mixes the {key.removesuffix('s')}s {', '.join(names[:20])}; "
                    "keep the tongue's rows"
                )


def _has_point_correspondence(grouping: RowGrouping, points: Array) -> bool:
    """Distinguish a grid from which rows were dropped from freehand traces of unequal length."""
    n_contours, n_points, _ = points.shape
    if len(grouping.point_indices) == n_contours * n_points:
        return True
    last_indices = np.zeros(n_contours, np.int64)
    np.maximum.at(last_indices, grouping.contour_indices, grouping.point_indices)
    has_gaps = (last_indices + 1).sum() > len(grouping.point_indices)
    is_short = last_indices < n_points - 1
    is_mostly_complete = is_short.mean() <= 0.5
    if has_gaps == is_mostly_complete:
        return bool(has_gaps)
    # A short freehand trace ends where the long ones end, and a truncated one at its own index.
    mean_contour = pd.DataFrame(points[~is_short].reshape(-1, points[0].size)).mean().to_numpy()
    mean_contour = mean_contour.reshape(n_points, -1)
    ends = points[is_short, last_indices[is_short]]
    index_distances = np.linalg.norm(ends - mean_contour[last_indices[is_short]], axis=1)
    end_distances = np.linalg.norm(ends - mean_contour[-1], axis=1)
    return bool(np.nansum(index_distances - end_distances) < 0)


def _read_boolean_column(table: LongTable, column: int) -> Array:
    """Return 1.0 where a cell is true in the notation of Python, R or a spreadsheet, else 0.0."""
    codes, texts = pd.factorize(table.get_text(column), use_na_sentinel=False)
    return np.array([str(text).strip().casefold() in TRUE_TEXTS for text in texts], float)[codes]


def _read_coordinates(table: LongTable, roles: dict[str, int]) -> tuple[Array, bool]:
    """Return the Cartesian point of each row, and whether it was stored as a fan angle."""

    def read_roles(*names: str) -> Array:
        """Read the columns of those roles that the table has."""
        return table.get_numbers([roles[name] for name in names if name in roles])

    if roles.keys() >= {"x", "y"}:
        return read_roles("x", "y", "z"), False
    if not roles.keys() >= {"angle", "radius"}:
        raise InputError(
            f"{table.source}: has neither the columns x and y nor angle and radius; "
            "rename the coordinate columns"
        )
    angle, radius = read_roles("angle", "radius").T
    if roles.keys() >= {"origin_x", "origin_y"}:
        return convert_polar_to_cartesian(angle, radius, read_roles("origin_x", "origin_y")), False
    radius = np.where(radius < 0, np.nan, radius)  # A negative radius marks a missing point.
    in_degrees = (np.abs(angle) > 2 * np.pi).any()
    return convert_fan_to_cartesian(radius, np.radians(angle) if in_degrees else angle), True


def _read_metadata(table: LongTable, roles: dict[str, int]) -> dict[str, Any]:
    """Read the unit, tip, y direction and correspondence from kinetract's metadata columns.

    A column with such a name but no known value is removed from `roles`, and becomes a label.
    """
    metadata = {}
    for role, known_values in _METADATA_VALUES.items():
        if role not in roles:
            continue
        column_values = {text.strip().casefold() for text in table.list_unique_values(roles[role])}
        if not column_values & known_values.keys():
            del roles[role]
        elif len(column_values) > 1:
            value_list = " and ".join(map(repr, sorted(column_values)[:10]))
            raise InputError(
                f"{table.source}: the column {role!r} mixes {value_list}; "
                "split the table, or convert its contours to one convention"
            )
        else:
            metadata[role] = known_values[column_values.pop()]
    return metadata


def _read_labels(table: LongTable, columns: list[int], n_contours: int, file: File) -> Any:
    """Build the labels from a table with one row per contour, deriving `recording` if absent."""
    names = [table.names[column] for column in columns]
    roles = {role: columns[index] for role, index in _find_roles(names, _LABEL_ALIASES).items()}
    labels: dict[str, Any] = {
        role: table.get_numbers([column])[:, 0] if role == "time" else table.get_text(column)
        for role, column in roles.items()
    }
    for column, name in zip(columns, names, strict=True):
        if column not in roles.values():
            labels[make_unique_name(name, labels)] = table.get_values(column)
    if "recording" not in labels:
        keys = dict(zip(columns, map(normalize_name, names), strict=True))
        identifier_columns, description_columns = (
            [column for column in columns if keys[column] in group] for group in _UTTERANCE_COLUMNS
        )
        has_identifier = any(
            keys[column] not in ("speaker", "subject") for column in identifier_columns
        )
        key_columns = [
            table.get_text(column)
            for column in (identifier_columns if has_identifier else description_columns)
        ]
        labels["recording"] = (
            join_text_columns([file.name, *key_columns], "/") if key_columns else file.name
        )
    return build_label_table(n_contours, labels)


FORMAT = Format(
    "long",
    "long table, a point a row",
    TABLE_SUFFIXES,
    _matches_format,
    make_batch_reader(_read_file),
    ("long-polar",),
)
