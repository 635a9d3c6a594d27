"""Dividing the fields of an AAA row among splines, when the header names only whole blocks."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...data.errors import InputError
from ..text.table import TextTable
from .aaa_columns import FAN_LINE_COUNT, compute_column_medians

_FIDUCIAL_POINT_COUNT, _TRACKED_POINT_COUNT = 2, 11
_MAX_ENUMERATED_SPLINES = 6
_MAX_STEP_RATIO = 4


class Block(NamedTuple):
    """One name in the header.

    Attributes
    ----------
    spline : str or None
        The spline that it describes; None for a descriptive column.
    quantity : str
        What it holds, such as "x y" or "confidence".
    fields_per_point : int
        0 for a single field.
    """

    spline: str | None
    quantity: str
    fields_per_point: int


def assign_block_columns(table: TextTable, blocks: list[Block]) -> list[list[int]]:
    """Find the columns of each block. Splines may differ in their number of points.

    Parameters
    ----------
    table : TextTable
        The export.
    blocks : list of Block
        The header.

    Returns
    -------
    list of list of int
        The column indices of each block.

    Raises
    ------
    InputError
        Unless exactly one division accounts for every field and gives continuous splines.
    """
    widths: dict[str | None, int] = {}
    for block in blocks:
        if block.fields_per_point:
            widths[block.spline] = widths.get(block.spline, 0) + block.fields_per_point
    field_count = table.column_count - sum(not block.fields_per_point for block in blocks)
    for candidates in _list_point_counts(list(widths.values()), field_count) if widths else ():
        layouts = [
            _list_columns(blocks, dict(zip(widths, counts, strict=True))) for counts in candidates
        ]
        is_default = candidates == {(FAN_LINE_COUNT,) * len(widths)}
        if len(widths) > 1 and not is_default:
            layouts = [layout for layout in layouts if _is_consistent(table, blocks, layout)]
        if len(layouts) == 1:
            return layouts[0]
    raise InputError(
        f"{table.source}: line {table.line_numbers[0]}: {table.column_count} fields do not "
        "match the header; export the coordinates of one spline at a time"
    )


def _list_point_counts(widths: list[int], field_count: int) -> Iterator[set[tuple[int, ...]]]:
    """Yield sets of point counts per spline that fill the row, the most usual set first."""

    def enumerate_counts(choices: tuple[int, ...], repeat: int) -> Iterator[tuple[int, ...]]:
        is_feasible = len(widths) <= _MAX_ENUMERATED_SPLINES
        return itertools.product(choices, repeat=repeat) if is_feasible else iter(())

    def select_exact(candidates: Iterator[tuple[int, ...]]) -> set[tuple[int, ...]]:
        return {c for c in candidates if min(c) > 0 and np.dot(c, widths) == field_count}

    usual_counts = FAN_LINE_COUNT, _FIDUCIAL_POINT_COUNT, _TRACKED_POINT_COUNT
    yield select_exact(enumerate_counts(usual_counts[:2], len(widths)))
    yield select_exact(iter([(field_count // sum(widths),) * len(widths)]))
    yield select_exact(enumerate_counts(usual_counts, len(widths)))
    yield select_exact(
        (*c[:i], int(field_count - np.dot(c, np.delete(widths, i))) // width, *c[i:])
        for i, width in enumerate(widths)
        for c in enumerate_counts(usual_counts, len(widths) - 1)
    )


def _list_columns(blocks: list[Block], point_counts: dict[str | None, int]) -> list[list[int]]:
    """Return the columns of each block, given the number of points of each spline."""
    sizes = [block.fields_per_point * point_counts.get(block.spline, 0) or 1 for block in blocks]
    stops = itertools.accumulate(sizes)
    return [list(range(stop - size, stop)) for size, stop in zip(sizes, stops, strict=True)]


def _is_consistent(table: TextTable, blocks: list[Block], layout: list[list[int]]) -> bool:
    """Test that no spline jumps between adjacent points, as it would into another spline."""
    rows = np.linspace(0, len(table) - 1, min(len(table), 48)).astype(int)
    for block, columns in zip(blocks, layout, strict=True):
        if not block.fields_per_point or block.quantity.startswith("confidence"):
            continue
        try:
            values = table.take(rows, columns).get_numbers(columns)
        except InputError:
            return False
        differences = np.diff(values.reshape(len(rows), -1, block.fields_per_point), axis=1)
        steps = compute_column_medians(np.linalg.norm(differences, axis=2))
        steps = steps[~np.isnan(steps)]
        if len(steps) > 3 and steps.max() > _MAX_STEP_RATIO * np.quantile(steps, 0.75):
            return False
    return True
