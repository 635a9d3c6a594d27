"""Grouping the rows of a long table into contours."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.errors import InputError
from ...data.names import normalize_name
from .. import limits
from .long_keys import (
    MIN_POINT_COUNT,
    UTTERANCE_COLUMNS,
    factorize_columns,
    find_point_column,
    has_repeated_values,
    identify_contours,
    rank_contours,
    reject_inconsistent_label,
)
from .long_table import LongTable

# kinetract's per-point columns, which are not labels even if constant within a contour.
_PER_POINT_COLUMNS = ("std", "stdx", "stdy", "filled", "extrapolated", "landmark")


@dataclass(frozen=True)
class RowGrouping:
    """The assignment of table rows to contours.

    Attributes
    ----------
    contour_indices, point_indices : ndarray of int, shape (n_rows,)
        The contour of each row, and its position in that contour.
    first_rows : ndarray of int, shape (n_contours,)
        The first row of each contour.
    label_columns : list of int
        Columns that are constant within every contour.
    is_grid : bool
        Whether the rows are complete and ordered, so that a reshape suffices.
    """

    contour_indices: np.ndarray
    point_indices: np.ndarray
    first_rows: np.ndarray
    label_columns: list[int]
    is_grid: bool


def group_rows(
    table: LongTable,
    points: Array,
    other_columns: list[int],
    contour_column: int | None,
    point_column: int | None,
) -> RowGrouping:
    """Assign each row of a long table to a contour and a point index.

    Parameters
    ----------
    table : LongTable
        The table.
    points : ndarray of shape (n_rows, 2 or 3)
        The coordinates of each row.
    other_columns : list of int
        Candidate label columns.
    contour_column, point_column : int or None
        The columns that number the contours and the points, if present.

    Returns
    -------
    RowGrouping
        The assignment.
    """
    row_count = len(points)
    other_columns = [
        column
        for column in other_columns
        if normalize_name(table.names[column]) not in _PER_POINT_COLUMNS
    ]
    changes = {
        column: table.find_changes(column)
        for column in [*other_columns, contour_column]
        if column is not None
    }
    has_frequent_changes = any(3 * changes[column].size >= row_count for column in other_columns)
    if point_column is None and has_frequent_changes:
        columns = [column for column in changes if has_repeated_values(table, column)]
        point_column = find_point_column(table, columns, points)
        other_columns = [column for column in other_columns if column != point_column]
    key_columns = other_columns if contour_column is None else [contour_column]
    has_label_changes = any(0 < 3 * changes[column].size < row_count for column in key_columns)
    point_numbers = (
        None
        if point_column is None
        else _read_point_numbers(table, point_column, has_label_changes)
    )
    if point_numbers is None:
        grouping = _group_unnumbered_rows(table, points, other_columns, contour_column, changes)
    else:
        grouping = _group_numbered_rows(
            table, point_numbers, other_columns, contour_column, changes
        )
    for column in other_columns:
        if column not in grouping.label_columns and (
            3 * changes[column].size < row_count or has_repeated_values(table, column)
        ):
            reject_inconsistent_label(table, column, grouping.contour_indices, grouping.first_rows)
    return _sort_contours(table, grouping, contour_column)


def _group_numbered_rows(
    table: LongTable,
    point_numbers: np.ndarray,
    other_columns: list[int],
    contour_column: int | None,
    changes: dict[int, np.ndarray],
) -> RowGrouping:
    """Group rows by their labels or, where labels repeat, at each restart of the point numbers."""
    row_count, steps = len(point_numbers), np.diff(point_numbers)
    is_start = np.r_[True, steps >= 0 if (steps < 0).sum() > 0.6 * row_count else steps <= 0]
    if contour_column is not None:
        is_start[changes[contour_column]] = True
    else:
        is_restart = is_start.copy()
        for column in other_columns:
            # A label column changes mostly where the point numbering restarts.
            if changes[column].size and is_restart[changes[column]].mean() >= 0.5:
                is_start[changes[column]] = True
    runs = _group_runs(is_start, other_columns, changes, point_numbers)
    if runs.is_grid:
        return runs
    required_columns = [] if contour_column is None else [contour_column]
    has_long_runs = 5 * len(runs.first_rows) <= 2 * row_count
    run_columns = required_columns + runs.label_columns
    run_keys = factorize_columns(
        table.take(runs.first_rows, run_columns), run_columns, len(runs.first_rows)
    )
    grouping = runs if has_long_runs else None
    if not has_long_runs or run_keys.max() + 1 < len(run_keys):
        # The last columns to be considered are kept in preference.
        candidates = sorted(
            (column for column in other_columns if has_repeated_values(table, column)),
            key=lambda column: normalize_name(table.names[column]) in UTTERANCE_COLUMNS,
        )
        contour_indices = identify_contours(table, required_columns, candidates, point_numbers)
        if contour_indices is not None:
            grouping = _group_by_indices(table, contour_indices, other_columns, point_numbers)
    if grouping is None:
        raise _make_identification_error(table)
    if contour_column is None:
        _reject_unique_labels(table, grouping)
    return grouping


def _group_unnumbered_rows(
    table: LongTable,
    points: Array,
    other_columns: list[int],
    contour_column: int | None,
    changes: dict[int, np.ndarray],
) -> RowGrouping:
    """Group rows without point numbers, whose order within a contour is that of the table."""
    row_count = len(points)
    if contour_column is None:
        key_columns = [column for column in other_columns if 3 * changes[column].size < row_count]
    else:
        # Contour numbering may restart for each word or speaker.
        key_columns = [contour_column] + [
            column
            for column in other_columns
            if normalize_name(table.names[column]) in UTTERANCE_COLUMNS
        ]
    is_start = np.arange(row_count) == 0
    for column in key_columns:
        is_start[changes[column]] = True
    runs = _group_runs(is_start, other_columns, changes, None)
    has_long_runs = 5 * len(runs.first_rows) <= 2 * row_count
    if contour_column is None:
        # A cyclic column numbers the points or, if the table is sorted by point, the contours.
        cyclic_columns = [
            column
            for column in other_columns
            if column not in runs.label_columns and has_repeated_values(table, column)
        ]
        key_columns = runs.label_columns + cyclic_columns
        if has_long_runs and not (
            cyclic_columns
            and _are_groups_contours(
                points, factorize_columns(table, key_columns, row_count), runs.contour_indices
            )
        ):
            _reject_single_point_contours(table, runs.first_rows, changes)
            _reject_merged_contours(table, runs.first_rows, points)
            return runs
    elif has_long_runs:
        _reject_single_point_contours(
            table, runs.first_rows, {c: changes[c] for c in key_columns[1:]}
        )
        return runs
    contour_indices = factorize_columns(table, key_columns, row_count)
    point_indices = pd.Series(contour_indices).groupby(contour_indices).cumcount().to_numpy()
    return _group_by_indices(table, contour_indices, other_columns, point_indices)


def _group_runs(
    is_start: np.ndarray,
    other_columns: list[int],
    changes: dict[int, np.ndarray],
    point_numbers: np.ndarray | None,
) -> RowGrouping:
    """Make a contour of each run of consecutive rows."""
    first_rows = np.flatnonzero(is_start)
    lengths = np.diff(first_rows, append=len(is_start))
    contour_indices = np.repeat(np.arange(len(first_rows)), lengths)
    label_columns = [column for column in other_columns if is_start[changes[column]].all()]
    point_indices = (
        np.arange(len(is_start)) - np.repeat(first_rows, lengths)
        if point_numbers is None
        else point_numbers
    )
    is_grid = bool(
        (lengths == point_indices.max() + 1).all() and not point_indices[first_rows].any()
    )
    return RowGrouping(contour_indices, point_indices, first_rows, label_columns, is_grid)


def _sort_contours(
    table: LongTable, grouping: RowGrouping, contour_column: int | None
) -> RowGrouping:
    """Order contours by their number, or by their labels if the rows have no order of their own."""
    first_rows, order = grouping.first_rows, None
    if contour_column is not None:
        numbers = pd.Index(table.take(first_rows, [contour_column]).get_values(contour_column))
        if numbers.dtype.kind in "iuf" and numbers.is_unique:
            if numbers.is_monotonic_increasing:
                return grouping
            order = numbers.argsort()
    if order is None:
        if grouping.is_grid:
            return grouping
        rows = np.argsort(grouping.contour_indices, kind="stable")
        is_within_contour = np.diff(grouping.contour_indices[rows]) == 0
        steps = np.diff(grouping.point_indices[rows])[is_within_contour]
        if (steps > 0).all() or (steps < 0).all():
            return grouping
        columns = grouping.label_columns + ([] if contour_column is None else [contour_column])
        order = rank_contours(table, columns, first_rows)
    return replace(
        grouping,
        contour_indices=np.argsort(order)[grouping.contour_indices],
        first_rows=first_rows[order],
        is_grid=False,
    )


def _read_point_numbers(
    table: LongTable, column: int, has_label_changes: bool
) -> np.ndarray | None:
    """Return zero-based point indices; None if the column only numbers the table's rows."""
    point_numbers = table.get_numbers([column])[:, 0]
    if (is_invalid := (point_numbers != np.round(point_numbers)) | (point_numbers < 0)).any():
        raise InputError(
            f"{table.format_location(int(is_invalid.argmax()))}: {table.names[column]!r} "
            "must be a non-negative integer; number the points, or rename the column"
        )
    if (
        has_label_changes
        and (np.diff(point_numbers) > 0).all()
        and "corresponding" not in table.names
    ):
        return None
    # R counts from 1. kinetract's tables count from 0, even if empty rows were dropped. Leading
    # points that the whole table lacks keep their indices, so that files still correspond.
    first_number = point_numbers.min()
    if "corresponding" not in table.names:
        point_numbers = point_numbers - (
            min(first_number, 1) if first_number < 100 else first_number
        )
    limits.check_limit(
        table.source, point_numbers.max() + 1, limits.MAX_POINTS, "points in a contour"
    )
    return point_numbers.astype(np.int64)


def _are_groups_contours(points: Array, groups: np.ndarray, runs: np.ndarray) -> bool:
    """Test whether `groups`, rather than the consecutive `runs`, are the contours.

    The extent of a tongue exceeds that of the trajectory of one of its points.
    """

    def compute_median_extent(group_indices: np.ndarray) -> float:
        """Return the median bounding-box diagonal of the groups."""
        grouped = pd.DataFrame(points).groupby(group_indices)
        return float(((grouped.max() - grouped.min()) ** 2).sum(axis=1).median() ** 0.5)

    return compute_median_extent(groups) > (1.5 if runs[-1] else 0.5) * compute_median_extent(runs)


def _group_by_indices(
    table: LongTable,
    contour_indices: np.ndarray,
    other_columns: list[int],
    point_indices: np.ndarray,
) -> RowGrouping:
    """Complete the grouping of a table in which a contour's rows need not be consecutive."""
    first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(contour_indices), prepend=-1))
    if 2 * len(first_rows) > len(contour_indices):
        raise _make_identification_error(table)
    reference_rows = first_rows[contour_indices]
    label_columns = [
        column
        for column in other_columns
        if ((codes := table.get_codes(column)) == codes[reference_rows]).all()
    ]
    return RowGrouping(contour_indices, point_indices, first_rows, label_columns, False)


def _make_identification_error(table: LongTable) -> InputError:
    """Build the error for a table whose rows cannot be assigned to contours."""
    return InputError(
        f"{table.format_location(0)}: the columns do not identify the contours; "
        "add the columns 'contour' and 'point', which number the contours and their points"
    )


def _reject_unique_labels(table: LongTable, grouping: RowGrouping) -> None:
    """Reject a one-point contour with a label that no other row has, which is mistyped."""
    lengths = np.bincount(grouping.contour_indices)
    isolated_rows = grouping.first_rows[lengths == 1]
    for column in grouping.label_columns if isolated_rows.size else ():
        codes = table.get_codes(column)
        rows = isolated_rows[np.bincount(codes)[codes[isolated_rows]] == 1]
        if rows.size and table.get_values(column).dtype.kind in "iuf":
            # A frame with one point has its own time too, but does not continue its neighbor.
            is_step = np.abs(np.diff(grouping.point_indices)) == 1
            rows = rows[np.r_[False, is_step][rows] | np.r_[is_step, False][rows]]
        if rows.size:
            raise _make_single_point_error(table, int(rows[0]), column)


def _reject_single_point_contours(
    table: LongTable, first_rows: np.ndarray, changes: dict[int, np.ndarray]
) -> None:
    """Reject a one-row contour, which indicates that a mistyped label has split a contour."""
    isolated_rows = first_rows[np.diff(first_rows, append=len(table.columns[0])) == 1]
    for row in isolated_rows[:1].tolist() if len(first_rows) > 1 else ():
        for column, rows in changes.items():
            if max(row, 1) in rows:
                raise _make_single_point_error(table, row, column)


def _make_single_point_error(table: LongTable, row: int, column: int) -> InputError:
    """Build the error for a label that splits one row from its contour."""
    return InputError(
        f"{table.format_location(row)}: {table.names[column]!r} is {table.get_text(column)[row]!r} "
        "in this row only, which gives a one-point contour; correct or delete the row"
    )


def _reject_merged_contours(table: LongTable, first_rows: np.ndarray, points: Array) -> None:
    """Reject consecutive contours with equal labels, detected by a jump back to the start."""
    bounds = np.append(first_rows, len(points))
    positions = np.ascontiguousarray(points[:, :2]).view(np.complex128)[:, 0]
    steps = np.fmax(np.abs(np.diff(positions, append=np.nan)), 0)
    steps[bounds[1:] - 1] = 0
    max_steps = np.maximum.reduceat(steps, first_rows)
    if not (max_steps * np.diff(bounds) > 2.5 * np.add.reduceat(steps, first_rows)).any():
        return
    extents = np.hypot(
        *(np.fmax.reduceat(points, first_rows) - np.fmin.reduceat(points, first_rows)).T[:2]
    )
    for contour in np.flatnonzero(max_steps > 0.6 * extents).tolist():
        start, stop = bounds[contour : contour + 2]
        split_row = start + int(steps[start:stop].argmax()) + 1
        segments = [
            segment[~np.isnan(segment)]
            for segment in (positions[start:split_row], positions[split_row:stop])
        ]
        if all(
            len(segment) >= MIN_POINT_COUNT
            and np.abs(segment - segment[0]).max() > 0.6 * extents[contour]
            for segment in segments
        ):
            raise InputError(
                f"{table.format_location(split_row)}: a new contour seems to start here, "
                "with the same labels; "
                "add a column 'contour' that numbers them"
            )
