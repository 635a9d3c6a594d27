"""Conversion of a long table, as `Contours.to_frame` returns it, to `Contours`."""

from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from .contours import DEFAULT_MIN_CONFIDENCE, Contours
from .errors import InputError
from .estimates import TRUE_TEXTS, has_predicted_contours

_INDEX_COLUMNS = ["contour", "point"]
_DEFAULT_METADATA = {
    "unit": None,
    "tip": None,
    "corresponding": True,
    "min_confidence": DEFAULT_MIN_CONFIDENCE,
}


def is_long_table(contours: Any) -> TypeGuard[pd.DataFrame]:
    """Test whether an input is a long table of contour points.

    Parameters
    ----------
    contours : object
        Any contour input.

    Returns
    -------
    bool
        True for a DataFrame with the columns `x`, `y` and at least one that is not a coordinate.
    """
    names = set(contours) if isinstance(contours, pd.DataFrame) else set()
    return names >= {"x", "y"} and bool(names - {"x", "y", "z"})


def convert_long_table(table: pd.DataFrame) -> Contours:
    """Convert a long table to contours.

    Parameters
    ----------
    table : DataFrame
        One row per point, with the columns `contour`, `point`, `x`, `y` and optionally `z`.

    Returns
    -------
    Contours
        Contours in order of their numbers (or of first appearance, if `contour` is text),
        with the table's labels, unit and tip.
    """
    has_indices = (
        set(_INDEX_COLUMNS) <= set(table)
        and len(table)
        and table[_INDEX_COLUMNS].notna().to_numpy().all()
    )
    if not has_indices or table.duplicated(_INDEX_COLUMNS).any():
        raise InputError(
            "a table of contours needs the columns contour and point, and one row for each pair; "
            "add them, or save the table and use read_contours"
        )
    axes = [axis for axis in "xyz" if axis in table]
    contour_indices, point_indices = (
        pd.factorize(table["contour"], sort=table["contour"].dtype.kind in "iuf")[0],
        pd.factorize(table["point"], sort=True)[0],
    )
    points = np.full((contour_indices.max() + 1, point_indices.max() + 1, len(axes)), np.nan)
    try:
        points[contour_indices, point_indices] = table[axes].astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the columns {', '.join(axes)} must be numeric: {error}") from error
    filled = None
    if "filled" in table:
        filled = np.zeros(points.shape[:2], dtype=bool)
        filled[contour_indices, point_indices] = (
            table["filled"].astype("str").str.strip().str.casefold().isin(TRUE_TEXTS)
        )
    if has_predicted_contours(table.columns):
        filled = ~np.isnan(points).any(axis=2)
    confidence = None
    if "confidence" in table:
        confidence = np.full(points.shape[:2], np.nan)
        confidence[contour_indices, point_indices] = pd.to_numeric(
            table["confidence"], errors="coerce"
        )
    first_rows = table.iloc[np.unique(contour_indices, return_index=True)[1]]
    metadata: dict[str, Any] = _DEFAULT_METADATA.copy()
    for name in metadata.keys() & set(table):
        if len(values := first_rows[name].dropna().unique()) > 1:
            raise InputError(f"the column {name!r} differs between contours; split the table")
        metadata[name] = values[0] if len(values) else metadata[name]
    reserved_names = [*_INDEX_COLUMNS, *axes, *metadata, "y_axis", "filled", "confidence"]
    return Contours(
        points,
        first_rows.drop(columns=reserved_names, errors="ignore"),
        confidence=confidence,
        filled=filled,
        **metadata,
    )
