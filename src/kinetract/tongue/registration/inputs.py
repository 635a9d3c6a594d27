"""Validation and selection of the contours that a registration uses."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...data.contours import Contours
from ...data.errors import InputError
from ...data.long_table import convert_long_table, is_long_table
from ...geometry.ordering import order_trace_points
from ...geometry.resampling import compute_arc_length
from ..core.estimation import get_observed_mask
from ..core.inputs import convert_to_contours
from ..diagnosis import diagnose_contours
from .search import draw_row_indices

# More contours increase the run time without a measurable gain in accuracy.
MAX_CONTOURS = 1200
# The registration, the joint table and the report each need the diagnoses of the same recordings.
_MAX_DIAGNOSIS_COUNT = 4
_diagnoses: dict[tuple[bytes, tuple[int, ...], bool], np.ndarray] = {}


def convert_to_recording(contours: Any, name: str, *, filled: bool = False) -> Contours:
    """Convert the input of `align` to `Contours`.

    Parameters
    ----------
    contours : Contours, DataFrame or array-like
        Anything that `convert_to_contours` accepts.
    name : str
        The source name for input that has none.
    filled : bool, default=False
        Keep the stored point order and the estimated points. By default, estimated points are
        removed and freehand traces are ordered.

    Returns
    -------
    Contours
        The converted contours.
    """
    if is_long_table(contours):
        contours = replace(convert_long_table(contours), source=name)
    if isinstance(contours, Contours):
        return contours if filled else order_trace_points(contours.measured())
    try:
        converted = convert_to_contours(contours, keep_stored_order=filled)
    except InputError as error:
        raise InputError(
            f"{name}: expected numeric contours of shape (n_contours, n_points, 2 or 3)"
        ) from error
    points = np.where(np.isinf(converted.points), np.nan, converted.points)
    return replace(converted, points=points, source=name)


def check_comparable(recordings: Sequence[Contours]) -> None:
    """Check that recordings have the same unit and number of dimensions.

    Parameters
    ----------
    recordings : sequence of Contours
        The recordings to compare.

    Raises
    ------
    InputError
        If they differ, or if one is in image fractions.
    """
    first = next((recording for recording in recordings if recording.unit), recordings[0])
    for recording in recordings:
        if recording.unit == "image":
            raise InputError(
                f"{recording.source}: coordinates are fractions of the image, whose axes have "
                "different scales; set `image_size` when reading",
                parameter="image_size",
            )
        if recording.unit not in (None, first.unit):
            raise InputError(
                f"{first.source} is in {first.unit} and {recording.source} in {recording.unit}; "
                "set `scale` to read both in one unit",
                parameter="scale",
            )
        if recording.points.shape[2] != first.points.shape[2]:
            raise InputError(
                f"{first.source} is {first.points.shape[2]}D and {recording.source} is "
                f"{recording.points.shape[2]}D; project both onto the midsagittal plane"
            )


def get_control_mask(contours: Contours, controls: Sequence[str], column: str) -> np.ndarray:
    """Select the contours of the control items.

    Parameters
    ----------
    contours : Contours
        A labeled recording.
    controls : sequence of str
        Each item matches a whole label or, if there is none, one word of a label. "*" matches
        all contours.
    column : str
        The label column.

    Returns
    -------
    ndarray of bool, shape (n_contours,)
        True for control contours.
    """
    if "*" in controls:
        return np.full(len(contours), True)
    if column not in contours.labels:
        raise InputError(
            f"{contours.source}: has no column {column!r} for control items; set `control_column` "
            f"to one of its columns ({', '.join(map(str, contours.labels)) or 'it has none'}), or "
            "pass the control contours alone and set `controls` to '*'",
            parameter="control_column",
            value=column,
        )
    labels = contours.labels[column].astype(str).fillna("").str.strip()
    names, selected_labels = list(labels.unique()), []
    for item in controls:
        matches = [item] if item in names else [name for name in names if item in name.split()]
        if not matches:
            raise InputError(
                f"{contours.source}: has no control item {item!r} in column {column!r}; "
                "`controls` must occur in both recordings (it has "
                f"{', '.join(names[:12])}{', ...' * (len(names) > 12)})",
                parameter="controls",
                value=item,
            )
        selected_labels += matches
    return labels.isin(selected_labels).to_numpy()


def diagnose_recording(contours: Contours) -> np.ndarray:
    """Give the reason for which each mistracked contour is excluded from a registration.

    Parameters
    ----------
    contours : Contours
        A recording. Its estimated points are ignored.

    Returns
    -------
    ndarray of str objects, shape (n_contours,)
        The result of `diagnose_contours`; all "" if no contour has three measured points.
    """
    measured = contours.measured()
    if not (measured.present.sum(axis=1) >= 3).any():
        return np.full(len(contours), "", dtype=object)
    digest = hashlib.sha256(np.ascontiguousarray(measured.points)).digest()
    key = digest, measured.points.shape, measured.corresponding
    reasons = _diagnoses.get(key)
    if reasons is None:
        reasons = _diagnoses[key] = diagnose_contours(measured)
        for stale_key in list(_diagnoses)[:-_MAX_DIAGNOSIS_COUNT]:
            _diagnoses.pop(stale_key, None)
    return reasons.copy()


def select_usable_rows(contours: Contours, mask: np.ndarray | None = None) -> np.ndarray:
    """Sample up to `MAX_CONTOURS` distinct contours with three or more points and nonzero length.

    Parameters
    ----------
    contours : Contours
        A recording.
    mask : ndarray of bool, shape (n_contours,), optional
        The contours to which the sample is restricted.

    Returns
    -------
    ndarray of int
        Sorted row indices.
    """
    has_enough_points = get_observed_mask(contours.points).sum(axis=1) >= 3
    rows = np.flatnonzero(has_enough_points if mask is None else has_enough_points & mask)
    rows = rows[draw_row_indices(len(rows), MAX_CONTOURS)]
    if len(rows):
        rows = rows[np.nanmax(compute_arc_length(contours.points[rows]), axis=1) > 0]
    if not len(rows):
        raise InputError(
            f"{contours.source}: has no contour of three or more points to align on, apart from "
            "any that are mistracked or not among `controls`; give traced contours"
        )
    rows_by_content = {contours.points[row].tobytes(): row for row in rows[::-1]}
    return np.sort(list(rows_by_content.values()))
