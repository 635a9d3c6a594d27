"""Validation and screening of the contours whose shapes are measured or compared."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.contours import Contours, Tip
from ...data.errors import InputError
from ...data.long_table import convert_long_table, is_long_table
from ...data.names import find_column_index
from ...data.speakers import find_speaker_column
from ...geometry.ordering import find_point_order, reorder_points
from ..core.fan import detect_fan
from ..core.inputs import convert_to_contours
from ..core.screening import flag_empty_contours
from ..diagnosis import diagnose_contours

EMPTY = "fewer than two points"
ESTIMATED_COLUMN, NORMALIZED_COLUMN = "estimated", "normalized"
_MIN_SCREENED_COUNT = 5
# An outermost run of fewer points than this, beyond a gap of at least as many, is not tongue.
_MIN_RUN_LENGTH = 3


def prepare_contours(
    contours: Any, *, estimates: bool, tip: Tip | None = None, speakers: Any = None
) -> Contours:
    """Convert the input to 2D contours with equal scales, without low-confidence points.

    Parameters
    ----------
    contours : Contours, DataFrame or array-like of shape (n_contours, n_points, 2)
        Contours; NaN marks a missing point.
    estimates : bool
        Keep filled and predicted points. The label `estimated` then marks their contours.
    tip : {"first", "last"}, optional
        The end of the contours that is the tongue tip.
    speakers : str or array-like of shape (n_contours,), optional
        Replaces the speaker label.

    Returns
    -------
    Contours
        The usable points, with each speaker's traces ordered along the tongue.
    """
    contours = convert_long_table(contours) if is_long_table(contours) else contours
    filled = contours.filled if isinstance(contours, Contours) else None
    if filled is None or not filled.any():
        if estimates:
            raise InputError(
                "`estimates` has no effect on contours without estimated points; omit it",
                parameter="estimates",
                value=estimates,
            )
    elif estimates:
        confidence = contours.confidence
        contours = replace(
            contours,
            labels=contours.labels.assign(**{ESTIMATED_COLUMN: filled.any(axis=1)}),
            confidence=None if confidence is None else np.where(filled, np.nan, confidence),
            filled=None,
        )
    elif not (contours.present & ~filled).any():
        raise InputError(
            f"{contours.source}: all points are a model's estimates; set `estimates=True` to "
            "analyze them as such",
            parameter="estimates",
            value=estimates,
        )
    contours = convert_to_contours(contours, tip, keep_stored_order=True)
    if contours.points.shape[2] != 2 or contours.points.shape[1] < 2:
        raise InputError(
            f"{contours.source}: `contours` must have two or more 2D points each, "
            f"got shape {contours.points.shape}",
            parameter="contours",
            value=contours.points.shape,
        )
    if contours.unit == "image":
        raise InputError(
            f"{contours.source}: the points are fractions of the image, whose axes differ in "
            "scale; pass `image_size=WIDTH,HEIGHT`",
            parameter="image_size",
        )
    is_observed = np.isfinite(contours.points).all(axis=2, keepdims=True)
    contours = replace(contours, points=np.where(is_observed, contours.points, np.nan))
    if speakers is not None:
        column = find_speaker_column(contours.labels)
        name = "speaker" if column is None else contours.labels.columns[column]
        labels = contours.labels.assign(**{name: get_labels(contours, speakers, "speakers")})
        contours = replace(contours, labels=labels)
    if contours.corresponding:
        return contours
    # Speakers may face either way, so the majority direction is each speaker's own.
    order, names = np.empty(contours.points.shape[:2], dtype=np.intp), get_speakers(contours)
    for rows in names.groupby(names).indices.values():
        order[rows] = find_point_order(contours[rows])
    return reorder_points(contours, order)


def flag_detached_points(is_observed: np.ndarray) -> np.ndarray:
    """Flag the short runs of points that lie beyond a gap at either end of a contour.

    Parameters
    ----------
    is_observed : ndarray of bool, shape (n_contours, n_points)
        Whether each point is present.

    Returns
    -------
    ndarray of bool, shape (n_contours, n_points)
        True for the detached points.
    """
    is_detached = np.zeros_like(is_observed)
    for row in np.flatnonzero((~is_observed).sum(axis=1) >= _MIN_RUN_LENGTH):
        indices = np.flatnonzero(is_observed[row])
        runs = np.split(indices, np.flatnonzero(np.diff(indices) > _MIN_RUN_LENGTH) + 1)
        if long_runs := [run for run in runs if len(run) >= _MIN_RUN_LENGTH]:
            is_detached[row, indices] = (indices < long_runs[0][0]) | (indices > long_runs[-1][-1])
    return is_detached


def exclude_detached_points(contours: Contours) -> Contours:
    """Remove the detached points of fans and traces, such as the edge of the jaw's shadow.

    Parameters
    ----------
    contours : Contours
        The result of `prepare_contours`.

    Returns
    -------
    Contours
        The remaining points. Flesh points are all kept, because each is on the tongue.
    """
    is_detached, speakers = flag_detached_points(contours.present), get_speakers(contours)
    for rows in speakers.groupby(speakers).indices.values():
        if contours.corresponding and is_detached[rows].any():
            is_detached[rows] &= detect_fan(contours.points[rows]) is not None
    return replace(contours, points=np.where(is_detached[..., None], np.nan, contours.points))


def find_label_column(contours: Contours, name: str, parameter: str) -> str:
    """Look up a label column, ignoring letter case and punctuation.

    Parameters
    ----------
    contours : Contours
        The labelled contours.
    name, parameter : str
        The requested column, and the argument that names it.

    Returns
    -------
    str
        The name as the labels spell it.
    """
    columns = list(contours.labels)
    try:
        return str(columns[find_column_index(columns, name, contours.source)])
    except InputError as error:
        raise InputError(
            f"{contours.source}: `{parameter}` must be one of the label columns {columns}, "
            f"got {name!r}",
            parameter=parameter,
            value=name,
        ) from error


def get_labels(contours: Contours, values: Any, parameter: str) -> pd.Series:
    """Resolve an argument that is either a label column's name or one value per contour.

    Parameters
    ----------
    contours : Contours
        The labelled contours.
    values : str or array-like of shape (n_contours,)
        The argument.
    parameter : str
        Its name, for error messages.

    Returns
    -------
    Series of shape (n_contours,)
        The values by position, with NaN for empty text.
    """
    if isinstance(values, str):
        values = contours.labels[find_label_column(contours, values, parameter)]
    if np.shape(values) != (len(contours),):
        raise InputError(
            f"`{parameter}` must have one label for each of {len(contours)} contours, "
            f"got shape {np.shape(values)}",
            parameter=parameter,
            value=np.shape(values),
        )
    labels = pd.Series(np.asarray(pd.Series(values), dtype=object))
    return labels.mask(labels.isna() | labels.isin([""]))


def get_speakers(contours: Contours) -> pd.Series:
    """Return the speaker of each contour.

    Parameters
    ----------
    contours : Contours
        Contours, with or without a speaker label.

    Returns
    -------
    Series of str, shape (n_contours,)
        The label's values; "" where there is none.
    """
    column = find_speaker_column(contours.labels)
    if column is None:
        return pd.Series([""] * len(contours), dtype="str")
    return contours.labels.iloc[:, column].astype("str").fillna("")


def diagnose_by_speaker(contours: Contours, conditions: np.ndarray | None = None) -> np.ndarray:
    """Give the reason for excluding each contour, judged among those of its speaker.

    Parameters
    ----------
    contours : Contours
        The result of `prepare_contours`.
    conditions : ndarray of int, shape (n_contours,), optional
        A contour that is typical of its condition is kept, however unlike the others it is.

    Returns
    -------
    ndarray of str objects, shape (n_contours,)
        The reason, or "" for a valid contour.
    """
    problems = np.full(len(contours), "", dtype=object)
    speakers = get_speakers(contours)
    for rows in speakers.groupby(speakers).indices.values():
        problems[rows] = diagnose_contours(contours[rows])
        if conditions is None:
            continue
        for condition in np.unique(conditions[rows][problems[rows] != ""]):
            members = rows[conditions[rows] == condition]
            if len(members) >= _MIN_SCREENED_COUNT or (problems[members] != "").mean() > 0.5:
                problems[members[diagnose_contours(contours[members]) == ""]] = ""
    problems[flag_empty_contours(contours.points)] = EMPTY
    return problems
