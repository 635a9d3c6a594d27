"""Parsing of column names that denote a coordinate of a point, such as `T1x` or `x_TT (mm)`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from .names import normalize_name

_AXIS = r"(?P<axis>[xyz])"
_UNIT = r"(?:[ _.]*[\[(_. ](?P<unit>[mcuµμ]?m)[\]).]?)?"
AXIS_ONLY = re.compile(rf"{_AXIS}{_UNIT}", re.I)
AXIS_LAST = re.compile(rf"(?P<point>.+?)(?:[ _.-]+(?:p|pos[ _.]?)?)?{_AXIS}{_UNIT}", re.I)
AXIS_FIRST = re.compile(rf"{_AXIS}[ _.-]+(?P<point>.+?){_UNIT}", re.I)
_AXIS_FIRST_COMPACT = re.compile(rf"{_AXIS}[ _.-]*(?P<point>.+?){_UNIT}", re.I)
# EST tracks name the components of an orientation like those of a position.
_ORIENTATION = re.compile(r".*[ _.](o|q|ori)", re.I)
# In `x_cm` and `mmX`, the unit takes the position of a point's name.
_UNIT_NAME = re.compile(r"[\[(]?(?:[mcuµμ]m|px|pix|pixels?)[\])]?", re.I)
_DERIVATIVE = r"(?:[ _.](?:v|a|vel|acc|sd|std|angle|rot)|[ _.]?(?:velocity|acceleration|speed))"
_DERIVATIVE_PREFIX = r"(?:(?:vel|acc|velocity|acceleration|[dv])[ _.]|(?-i:[dv](?=[A-Z]{2})))"
_DERIVED_POINT = re.compile(rf"(.+?){_DERIVATIVE}|{_DERIVATIVE_PREFIX}(.+)", re.I)


class CoordinateColumn(NamedTuple):
    """A table column that holds one coordinate of a point.

    Attributes
    ----------
    column_index : int
        Position of the column in the table.
    axis : {"x", "y", "z"}
        Coordinate axis.
    unit : str or None
        Length unit stated in the column name, in lower case.
    """

    column_index: int
    axis: str
    unit: str | None


def group_coordinate_columns(
    column_names: Iterable[str], *, allow_compact: bool = False
) -> dict[str, list[CoordinateColumn]]:
    """Group the columns that hold coordinates by the point that they name.

    The axis follows the point's name (`T1x`, `TT_Z`, `TT_pos_x`) or precedes it (`x.UL`), and a
    unit may follow both. An ambiguous name, such as `x_body`, is assigned to the point that has
    more axes. Orientation components are ignored, as are a point's derivatives (`TT_vel_x`)
    and columns that have a unit but no point (`x_cm`).

    Parameters
    ----------
    column_names : iterable of str
        Column names of a table.
    allow_compact : bool, default False
        Also accept numbered points (`x1`) and a leading axis without a separator (`xT1`). In an
        arbitrary table these would match contour points, or names such as `xmin`.

    Returns
    -------
    dict of str to list of CoordinateColumn
        Columns of each point that has at least two, in table order. The key is the first spelling
        of the point's name.

    Examples
    --------
    >>> points = group_coordinate_columns(["time", "TT_x", "tt_Z (cm)"])
    >>> [tuple(column) for column in points["TT"]]
    [(1, 'x', None), (2, 'z', 'cm')]
    """
    patterns = AXIS_LAST, _AXIS_FIRST_COMPACT if allow_compact else AXIS_FIRST
    candidates: dict[int, list[re.Match[str]]] = defaultdict(list)
    axes_by_key: dict[str, set[str]] = defaultdict(set)
    for index, name in enumerate(column_names):
        for match in filter(None, (pattern.fullmatch(name) for pattern in patterns)):
            candidates[index].append(match)
            axes_by_key[normalize_name(match["point"])].add(match["axis"].lower())

    spellings: dict[str, str] = {}
    points: dict[str, list[CoordinateColumn]] = defaultdict(list)
    for index, matches in candidates.items():
        match = max(matches, key=lambda match: len(axes_by_key[normalize_name(match["point"])]))
        point, unit = match["point"], match["unit"] and match["unit"].lower()
        derived = _DERIVED_POINT.fullmatch(point)
        is_other_quantity = (
            _ORIENTATION.fullmatch(point)
            or _UNIT_NAME.fullmatch(point)
            or AXIS_ONLY.fullmatch(match.string)
            or (derived and normalize_name(derived[1] or derived[2]) in axes_by_key)
        )
        if (allow_compact or not point.isdigit()) and not is_other_quantity:
            point = spellings.setdefault(normalize_name(point), point)
            points[point].append(CoordinateColumn(index, match["axis"].lower(), unit))
    return {point: columns for point, columns in points.items() if len(columns) > 1}
