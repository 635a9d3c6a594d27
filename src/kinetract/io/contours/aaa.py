"""Articulate Assistant Advanced: a contour a row, Cartesian or polar, with or without a header."""

import re
from collections import defaultdict

import numpy as np

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ...geometry.polar import convert_fan_to_cartesian
from ..files import File
from ..format_detection import Format
from ..text.reading import read_text_table
from ..text.table import TextTable
from .aaa_columns import FAN_LINES, Spline, find_spline
from .aaa_labels import read_labels
from .common import DATE, TEXT_SUFFIXES, each, holds_sensors, split_tongue

# "X0 Tongue" names one column; 'R mm values of spline "Tongue"' names a run of them.
_COLUMN = re.compile(r"(x|y|r|phi|angle|conf|confidence)[ ._]?(\d{1,5})[ ._]+([^\W\d].*)", re.I)
_RUN = re.compile(r"(.*?)[ ._]+(?:values[ ._])?of[ ._]spline[ ._]*\"?([^\"]*)", re.I)
_KINDS = {"phi": "angle", "conf": "confidence"}


def _recognise(file: File) -> bool:
    layout = file.layout
    if layout.header and any(_COLUMN.fullmatch(name) for name in layout.header):
        return sum(bool(_COLUMN.fullmatch(name)) for name in layout.header) >= 6
    if any(_RUN.match(name[:200]) for row in layout.rows[: layout.first] for name in row):
        return True
    if not layout.data or not _is_unnamed(layout.header):
        return False
    row = layout.data[0]
    numeric = set(layout.numeric)
    words = [cell for column, cell in enumerate(row) if cell and column not in numeric]
    if any(re.match(DATE, cell) for cell in words):
        return len(numeric) >= 16
    is_marked = bool(words) or any("*" in row for row in layout.data)
    return is_marked and len(numeric) >= 2 * FAN_LINES and not holds_sensors(file)


def _is_unnamed(header: list[str] | None) -> bool:
    """Whether there is no header, or only the one that R or pandas made up."""
    return header is None or all(re.fullmatch(r"([VX]|\.{3})?\d*", name) for name in header)


def _read(file: File) -> Contours:
    table = read_text_table(file)
    names, splines = _named_runs(table) or _named_columns(table) or _unnamed(table)
    outlines = {name: _points(table, spline, name) for name, spline in splines.items()}
    name, points, parts = split_tongue(outlines)
    spline = splines[name] if name is not None else next(iter(splines.values()))
    is_tracked = name is not None and name.casefold().startswith("dlc")
    has_confidence = name is not None and len(spline.confidence) == points.shape[1]
    return Contours(
        points,
        read_labels(table, names, file.name),
        unit="mm" if spline.in_mm else None,
        tip="last" if is_tracked else None,
        y_up=True,
        confidence=table.numbers(spline.confidence) if has_confidence else None,
        parts=parts,
        source=str(file),
        format="aaa-dlc" if is_tracked else "aaa-polar" if spline.polar else "aaa-cartesian",
    )


def _points(table: TextTable, spline: Spline, name: str) -> Array:
    if len(spline.first) != len(spline.second) or not spline.first:
        raise InputError(
            f"{table.source}: the coordinates of the spline {name!r} do not pair up; "
            "export both of them for every point"
        )
    if spline.polar:
        return convert_fan_to_cartesian(table.numbers(spline.first), table.numbers(spline.second))
    columns = np.column_stack([spline.first, spline.second]).ravel()
    return table.numbers(columns.tolist()).reshape(len(table), -1, 2)


Columns = tuple[dict[int, str | None], dict[str, Spline]]


def _named_columns(table: TextTable) -> Columns | None:
    names: dict[int, str | None] = {}
    found: dict[str, dict[str, dict[int, int]]] = defaultdict(lambda: defaultdict(dict))
    for column, name in enumerate(table.header or ()):
        if not (match := _COLUMN.fullmatch(name)):
            names[column] = name
            continue
        kind = match[1].lower()
        columns = found[match[3]][_KINDS.get(kind, kind)]
        if columns.setdefault(int(match[2]), column) != column:
            raise InputError(f"{table.source}: two columns are named {name!r}; delete one")
    splines = {}
    for name, kinds in found.items():
        polar = "x" not in kinds and "y" not in kinds
        first, second, confidence = (
            [column for _, column in sorted(kinds[kind].items())]
            for kind in (("r", "angle") if polar else ("x", "y")) + ("confidence",)
        )
        splines[name] = Spline(first, second, confidence, polar=polar, in_mm=not polar)
    return (names, splines) if splines else None


def _named_runs(table: TextTable) -> Columns | None:
    header = next((row for row in table.above if any(_RUN.match(n[:200]) for n in row)), None)
    if header is None:
        return None
    header = [name for name in header if name]
    runs = [_RUN.match(name[:200]) for name in header]
    kinds = [run and re.sub(r"[\W_]+", " ", run[1]).lower() for run in runs]
    widths = [0 if not kind or "number" in kind else 1 + kind.startswith("x y") for kind in kinds]
    size, left = divmod(table.width - widths.count(0), max(sum(widths), 1))
    if left or size < 1 or not any(widths):
        raise InputError(
            f"{table.source}: line {table.lines[0]}: its {table.width} cells do not fit the "
            "header; export the coordinates of one spline at a time"
        )
    names: dict[int, str | None] = {}
    splines: dict[str, Spline] = defaultdict(Spline)
    start = 0
    for name, run, kind, width in zip(header, runs, kinds, widths, strict=True):
        columns = list(range(start, start + (width * size or 1)))
        start += len(columns)
        if not (run and kind):
            names[columns[0]] = name
        elif width:
            _assign(splines[run[2].strip(" .")], kind, columns)
        elif (table.numbers(columns) != size).any():
            row = int((table.numbers(columns) != size).argmax())
            raise InputError(
                f"{table.place(row, columns[0])}: the row holds {size} points, not the number "
                "that it states; export the file again"
            )
    return names, dict(splines)


def _assign(spline: Spline, kind: str, columns: list[int]) -> None:
    word = kind.partition(" ")[0]
    if kind.startswith("x y"):
        spline.first, spline.second = columns[::2], columns[1::2]
    elif word in ("x", "r"):
        spline.first, spline.polar = columns, word == "r"
        spline.in_mm = word == "x" or "mm" in kind
    elif word in ("y", "angle", "phi"):
        spline.second = columns
    elif word == "confidence":
        spline.confidence = columns


def _unnamed(table: TextTable) -> Columns:
    spline = find_spline(table)
    used = {*spline.first, *spline.second, *spline.confidence}
    header = None if _is_unnamed(table.header) else table.header
    names = {i: header[i] if header else None for i in range(table.width) if i not in used}
    return names, {"tongue": spline}


FORMAT = Format(
    "aaa",
    "Articulate Assistant Advanced export",
    TEXT_SUFFIXES,
    _recognise,
    each(_read),
    ("aaa-cartesian", "aaa-polar", "aaa-dlc"),
)
