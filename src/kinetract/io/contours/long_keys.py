"""Identifying the contours of a long table by their labels, independently of row order."""

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.errors import InputError
from ...data.names import normalize_name
from .long_table import LongTable

UTTERANCE_COLUMNS = ("speaker", "subject", "recording", "file", "word", "prompt", "token", "rep")
_SEQUENCE_COLUMNS = ("contour", "time", "frame")
MIN_POINT_COUNT = 5


def has_repeated_values(table: LongTable, column: int) -> bool:
    """Test whether each value of a column occurs at least three times on average.

    Parameters
    ----------
    table : LongTable
        The table.
    column : int
        Column index.

    Returns
    -------
    bool
        False for a measurement of each point.
    """
    return 3 * len(table.columns[column].unique()) <= len(table.columns[column])


def factorize_columns(table: LongTable, columns: list[int], row_count: int) -> np.ndarray:
    """Number the value combinations of several columns, in order of first occurrence.

    Parameters
    ----------
    table : LongTable
        The table.
    columns : list of int
        Column indices.
    row_count : int
        Number of rows in `table`.

    Returns
    -------
    ndarray of int, shape (row_count,)
        The number of each row's combination.
    """
    groups = np.zeros(row_count, np.int64)
    for column in columns:
        groups = _combine_codes(groups, table.get_codes(column))
    return groups


def identify_contours(
    table: LongTable, required_columns: list[int], candidates: list[int], point_numbers: np.ndarray
) -> np.ndarray | None:
    """Group rows by the fewest columns that leave each point number once in a contour.

    Parameters
    ----------
    table : LongTable
        The table.
    required_columns : list of int
        Columns that always separate contours.
    candidates : list of int
        Columns that are used only where needed. A per-point flag among them splits no contour.
    point_numbers : ndarray of int, shape (n_rows,)
        Point index of each row.

    Returns
    -------
    ndarray of int, shape (n_rows,), or None
        The contour of each row, in order of first occurrence; None if the columns do not suffice.
    """

    def has_unique_points(groups: np.ndarray) -> bool:
        return pd.Index(groups * (point_numbers.max() + 1) + point_numbers).is_unique

    groups = factorize_columns(table, required_columns, len(point_numbers))
    if has_unique_points(groups):
        return groups
    codes = [table.get_codes(column) for column in candidates]
    remaining_groups = [np.zeros_like(groups)]
    for column_codes in reversed(codes):
        remaining_groups.append(_combine_codes(remaining_groups[-1], column_codes))
    if not has_unique_points(_combine_codes(groups, remaining_groups.pop())):
        return None
    for column_codes in codes:
        if not has_unique_points(_combine_codes(groups, remaining_groups.pop())):
            groups = _combine_codes(groups, column_codes)
    return groups


def find_point_column(table: LongTable, columns: list[int], points: Array) -> int | None:
    """Find a column that numbers the points under an unknown name.

    Parameters
    ----------
    table : LongTable
        The table.
    columns : list of int
        Columns with repeated values.
    points : ndarray of shape (n_rows, 2 or 3)
        The coordinates of each row.

    Returns
    -------
    int or None
        The integer column that explains most of the variance of the positions, if that is more
        than half and `columns` together identify every row.
    """
    if factorize_columns(table, columns, len(points)).max() + 1 < len(points):
        return None
    positions = pd.DataFrame(points)
    residuals = {}
    for column in columns:
        values = np.asarray(table.get_values(column))
        numbers = np.unique(values) if values.dtype.kind in "iuf" else np.empty(0)
        if (
            len(numbers) >= MIN_POINT_COUNT
            and numbers[0] in (0, 1)
            and (np.diff(numbers) == 1).all()
        ):
            residuals[column] = positions.groupby(values).var().mean().sum()
    best = min(residuals, key=residuals.__getitem__, default=None)
    return best if best is not None and residuals[best] < 0.5 * positions.var().sum() else None


def rank_contours(table: LongTable, columns: list[int], first_rows: np.ndarray) -> np.ndarray:
    """Sort contours by their labels: by utterance, then by other labels, then in time.

    Parameters
    ----------
    table : LongTable
        The table.
    columns : list of int
        Columns that are constant within each contour.
    first_rows : ndarray of int, shape (n_contours,)
        A row of each contour.

    Returns
    -------
    ndarray of int, shape (n_contours,)
        Contour indices in sorted order, which does not depend on the order of rows or columns.
    """
    labels = table.take(first_rows, columns)
    values = {column: pd.Series(labels.get_values(column)) for column in columns}
    codes = {column: pd.factorize(values[column], sort=True)[0] for column in columns}

    def get_priority(column: int) -> tuple[int, int, str]:
        key = normalize_name(table.names[column])
        is_unique = codes[column].max() + 1 == len(first_rows)
        if key == "contour" and is_unique:
            return 0, 0, key
        if key in UTTERANCE_COLUMNS[:4]:
            return 1, UTTERANCE_COLUMNS.index(key), key
        if key in _SEQUENCE_COLUMNS:
            return 3, _SEQUENCE_COLUMNS.index(key), key
        # A measurement of each frame, unlike the label of an utterance, must not precede its time.
        is_per_frame = 2 * codes[column].max() >= len(first_rows) or key == "annotation"
        return 4 if is_per_frame else 2, 0, key

    keys = [codes[column] for column in sorted(columns, key=get_priority, reverse=True)]
    return np.lexsort([np.arange(len(first_rows)), *keys])


def reject_inconsistent_label(
    table: LongTable, column: int, contour_indices: np.ndarray, first_rows: np.ndarray
) -> None:
    """Raise `InputError` if a column that varies within contours is a mistyped label.

    Parameters
    ----------
    table : LongTable
        The table.
    column : int
        A column that is not constant within every contour. A per-point column passes.
    contour_indices : ndarray of int, shape (n_rows,)
        The contour of each row.
    first_rows : ndarray of int, shape (n_contours,)
        The first row of each contour.
    """
    codes, key = table.get_codes(column), normalize_name(table.names[column])
    differs = codes != codes[first_rows][contour_indices]
    is_mixed = np.bincount(contour_indices[differs], minlength=len(first_rows)) > 0
    is_rare = is_mixed.sum() <= max(1, len(first_rows) // 10) < len(first_rows)
    # A per-point flag has one usual value, whereas a label differs between contours.
    is_label = key in ("label", *_SEQUENCE_COLUMNS) or len(set(codes[first_rows[~is_mixed]])) > 1
    if differs.any() and (key in UTTERANCE_COLUMNS or (is_rare and is_label)):
        row, texts = int(differs.argmax()), table.get_text(column)
        raise InputError(
            f"{table.format_location(row)}: {table.names[column]!r} is {texts[row]!r}, but "
            f"{texts[first_rows[contour_indices[row]]]!r} in the first row of the same contour; "
            "correct the cell, or delete the column"
        )


def _combine_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the pairs of two non-negative codes, in order of first occurrence."""
    return pd.factorize(first * (int(second.max()) + 1) + second)[0]
