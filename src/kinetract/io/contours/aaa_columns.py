"""Locating the spline columns in an AAA export without a header.

The descriptive columns are chosen at export, and many are numeric. Three properties distinguish a
spline: it usually has 42 points, adjacent points are close, and a missing point lacks both
coordinates.
"""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ...data.arrays import Array
from ...data.errors import InputError
from ..text.numbers import MISSING_MARKERS, is_number, is_text
from ..text.table import TextTable

FAN_LINE_COUNT = 42
_FAN_COLUMN_COUNT = 2 * FAN_LINE_COUNT
_SAMPLE_ROW_COUNT = 48
_MIN_COLUMN_COUNT = 16


@dataclass
class SplineColumns:
    """The column indices of one spline.

    Attributes
    ----------
    x_or_radius, y_or_angle, confidence : list of int
        The column of each point. `confidence` is empty if it was not exported.
    is_polar : bool
        Whether the coordinates are radius and angle.
    is_in_mm : bool
        Whether lengths are known to be in mm.
    """

    x_or_radius: list[int] = field(default_factory=list)
    y_or_angle: list[int] = field(default_factory=list)
    confidence: list[int] = field(default_factory=list)
    is_polar: bool = False
    is_in_mm: bool = True


def find_spline(table: TextTable) -> SplineColumns:
    """Infer which columns hold the single spline of a table.

    Parameters
    ----------
    table : TextTable
        An AAA export without column names.

    Returns
    -------
    SplineColumns
        The coordinate and confidence columns.
    """
    start, stop = _find_longest_run(
        np.array([_is_numeric_column(cells) for cells in table.columns])
    )
    columns = list(range(start, stop))
    rows = np.linspace(0, len(table) - 1, min(len(table), _SAMPLE_ROW_COUNT)).astype(int)
    if len(columns) < _MIN_COLUMN_COUNT:
        raise _make_layout_error(table)
    values = table.get_numbers(columns)[rows]
    if angle_range := _find_angles(values):
        start, stop = angle_range
        n_points = stop - start
        has_confidence = _is_confidence_block(values[:, stop:], n_points)
        return SplineColumns(
            columns[start - n_points : start],
            columns[start:stop],
            columns[stop : stop + n_points] if has_confidence else [],
            is_polar=True,
            is_in_mm=False,
        )
    confidence_columns: list[int] = []
    ends_in_confidence = len(columns) >= 3 * FAN_LINE_COUNT and _is_confidence_block(
        values[:, -FAN_LINE_COUNT:], FAN_LINE_COUNT
    )
    if ends_in_confidence and not _is_confidence_block(
        values[:, -_FAN_COLUMN_COUNT:], _FAN_COLUMN_COUNT
    ):
        confidence_columns, values = columns[-FAN_LINE_COUNT:], values[:, :-FAN_LINE_COUNT]
    start, stop = _find_coordinate_pairs(values, table)
    return SplineColumns(columns[start:stop:2], columns[start + 1 : stop : 2], confidence_columns)


def _is_numeric_column(cells: pa.ChunkedArray) -> bool:
    """Test the first, middle and last cell, so that one corrupt cell cannot hide a column."""
    if not is_text(cells):
        return True
    sample_cells = (cells[row].as_py().strip() for row in (0, -1, len(cells) // 2))
    return any(
        is_number(cell) or (cell in MISSING_MARKERS and not _contains_words(cells))
        for cell in sample_cells
    )


def _contains_words(cells: pa.ChunkedArray) -> bool:
    """Test whether the first 50 cells contain text other than numbers and missing values."""
    return cells[0].as_py() != "*" and any(
        re.search(r"[^\W\deE]", cell) and cell.strip() not in MISSING_MARKERS
        for cell in cells[:50].to_pylist()
    )


def _find_longest_run(mask: np.ndarray) -> tuple[int, int]:
    """Return the start and stop index of the longest run of True in `mask`."""
    edges = np.flatnonzero(np.diff(np.r_[0, mask, 0])).reshape(-1, 2)
    start, stop = max(edges.tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
    return start, stop


def compute_column_medians(values: Array) -> Array:
    """Compute the lower median of each column, ignoring NaN.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_columns)
        The values.

    Returns
    -------
    ndarray of shape (n_columns,)
        NaN for an empty column.
    """
    median_indices = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0) // 2
    return np.sort(values, axis=0)[median_indices, np.arange(values.shape[1])]


def _find_angles(values: Array) -> tuple[int, int] | None:
    """Return the column range of evenly spaced angles that follow as many radii, or None."""
    medians, steps = compute_column_medians(values), compute_column_medians(np.diff(values))
    is_evenly_spaced = (
        (np.abs(np.diff(steps)) < 2e-3) & (np.abs(steps[1:]) < 0.2) & (np.abs(steps[1:]) > 3e-3)
    )
    is_evenly_spaced &= np.abs(medians[1:-1]) < 2 * np.pi
    if is_evenly_spaced.sum() < 5:
        return None
    max_stop = int(np.flatnonzero(is_evenly_spaced)[-1]) + 3
    while max_stop < len(medians) and np.isnan(medians[max_stop]):
        max_stop += 1
    # A missing point lacks both radius and angle, which fixes the size of the fan.
    is_missing = np.isnan(values)
    for n_points in (FAN_LINE_COUNT, *range(8, len(medians) // 2 + 1)):
        for stop in range(
            max_stop, max(2 * n_points, int(np.flatnonzero(is_evenly_spaced)[-1]) + 3) - 1, -1
        ):
            start = stop - n_points
            radii, angles = medians[start - n_points : start], medians[start:stop]
            if (
                not (np.abs(angles) > 2 * np.pi).any()
                and not (radii <= 2 * np.pi).any()
                and (is_missing[:, start - n_points : start] >= is_missing[:, start:stop]).all()
                and start <= np.flatnonzero(is_evenly_spaced)[-1]
                and not (start > 1 and is_evenly_spaced[start - 2])
            ):
                return start, stop
    return None


def _is_confidence_block(values: Array, n_points: int) -> bool:
    """Test whether the first `n_points` columns are non-negative integers or lie in [0, 1]."""
    confidence = values[:, :n_points][~np.isnan(values[:, :n_points])]
    has_confidence_scale = (confidence == np.round(confidence)).all() or (confidence <= 1).all()
    return (
        values.shape[1] >= n_points
        and confidence.size > 0
        and bool(has_confidence_scale and (confidence >= 0).all())
    )


def _find_coordinate_pairs(values: Array, table: TextTable) -> tuple[int, int]:
    """Return the start and stop column of the spline's interleaved x, y pairs."""
    width, is_missing = values.shape[1], np.isnan(values)
    steps = compute_column_medians(np.abs(values[:, 2:] - values[:, :-2]))
    is_unknown = np.isnan(steps)
    typical_step = np.quantile(steps[~is_unknown], 0.6) if not is_unknown.all() else 0.0
    is_adjacent = (is_unknown | (steps <= 5 * typical_step)) & ~(values == 0).all(axis=0)[:-2]
    medians = compute_column_medians(values)
    is_smooth = typical_step > 0 and np.nanmax(medians) - np.nanmin(medians) > 6 * typical_step

    def is_paired(start: int, stop: int) -> bool:
        """Test whether x and y are missing together in the column range."""
        return bool(
            (is_missing[:, start:stop:2] != is_missing[:, start + 1 : stop : 2]).mean() < 0.01
        )

    if width >= _FAN_COLUMN_COUNT:
        candidate_starts = (
            start
            for start in range(width - _FAN_COLUMN_COUNT, -1, -1)
            if is_adjacent[start : start + _FAN_COLUMN_COUNT - 2].all()
            and is_paired(start, start + _FAN_COLUMN_COUNT)
        )
        start = next(candidate_starts, width - _FAN_COLUMN_COUNT)
        extends_left = start >= 2 and _compute_extrapolation_error(values, start - 2) < 0.5
        follows_spline = (
            start >= _FAN_COLUMN_COUNT
            and is_adjacent[start - _FAN_COLUMN_COUNT : start - 2].mean() > 0.9
        )
        if is_smooth and follows_spline and not extends_left:
            raise _make_layout_error(table, "a row may hold more than one spline")
        is_complete = is_adjacent[start : start + _FAN_COLUMN_COUNT - 2].mean() > 0.9 and (
            not _compute_extrapolation_error(values, start) > 1
            or _is_collinear(values[:, start : start + 2])
        )
        if is_paired(start, start + _FAN_COLUMN_COUNT) and (
            not is_smooth or (is_complete and not extends_left)
        ):
            return start, start + _FAN_COLUMN_COUNT
    start = _find_trailing_spline(values[:, width % 2 :]) if is_smooth else None
    if start is None or not is_paired(start + width % 2, width):
        raise _make_layout_error(table)
    return start + width % 2, width


def _find_trailing_spline(values: Array) -> int | None:
    """Return the first column of a spline that ends the row; None if its start is ambiguous."""
    steps = compute_column_medians(np.abs(np.diff(values[:, ::2] + 1j * values[:, 1::2])))
    if np.isnan(steps[-_MIN_COLUMN_COUNT:]).all():
        return None
    typical_step = np.nanmedian(steps[-_MIN_COLUMN_COUNT:])
    first_point = 1 + max(np.flatnonzero(steps > 2.2 * typical_step).tolist(), default=-1)
    # A point that is missing in every row also makes the step from the preceding columns unknown.
    while (
        first_point < len(steps)
        and np.isnan(steps[first_point])
        and not np.isnan(values[:, 2 * first_point]).any()
    ):
        first_point += 1
    is_separated = first_point == 0 or not steps[first_point - 1] <= 3.5 * typical_step
    is_long = values.shape[1] - 2 * first_point >= _MIN_COLUMN_COUNT
    return (
        2 * first_point
        if is_separated
        and is_long
        and not _compute_extrapolation_error(values, 2 * first_point) > 0.8
        else None
    )


def _compute_extrapolation_error(values: Array, column: int) -> float:
    """Return the error of extrapolating the point at `column` linearly from the next two.

    The error is in units of the point spacing, and NaN if a point is always missing.
    """
    first, second, third = (
        values[:, [index, index + 1]] @ [1, 1j] for index in range(column, column + 6, 2)
    )
    prediction_error, step = compute_column_medians(
        np.abs(np.c_[first - 2 * second + third, third - second])
    )
    return float(prediction_error / max(step, 1e-9))


def _is_collinear(points: Array) -> bool:
    """Test whether a point moves along a line, as on a fan. True for fewer than three rows."""
    points = points[~np.isnan(points).any(axis=1)]
    if len(points) < 3:
        return True
    minor_variance, major_variance = np.linalg.eigvalsh(np.cov(points.T))
    return bool(minor_variance <= 1e-3 * major_variance + 1e-6)


def _make_layout_error(
    table: TextTable, cause: str = "no run of columns forms a contour"
) -> InputError:
    """Build the error for a table whose spline columns cannot be identified."""
    return InputError(
        f"{table.source}: line {table.line_numbers[0]}: {cause} ({table.column_count} fields, no "
        "header); export the file again with a header"
    )
