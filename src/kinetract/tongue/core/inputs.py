"""Validation, conversion and screening of the inputs of a tongue model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...data.arrays import Array
from ...data.contours import Contours, Tip
from ...data.errors import InputError
from ...data.estimates import require_measured
from ...data.formatting import format_count
from ...data.long_table import convert_long_table, is_long_table
from ...geometry.ordering import detect_reversed_traces, order_trace_points
from ...geometry.resampling import resample_contours
from .estimation import get_observed_mask
from .screening import detect_outliers, flag_empty_contours

MAX_POINTS = 1000
OPPOSITE_END: dict[Tip | None, Tip | None] = {"first": "last", "last": "first", None: None}
# Freehand traces are resampled to their median number of points, within these bounds.
_RESAMPLED_POINT_BOUNDS = (10, 100)
_NO_LABELS = pd.DataFrame()


class ScreenedContours(NamedTuple):
    """The contours that remain after screening, and the excluded rows.

    Attributes
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Retained contours.
    groups : ndarray of shape (n_contours,) or None
        Their recording labels.
    rows : ndarray of int, shape (n_contours,)
        Their row indices in the input.
    outlier_rows : ndarray of int
        Input rows excluded as outliers.
    empty_rows : ndarray of int
        Input rows with fewer than two distinct points.
    """

    points: Array
    groups: np.ndarray | None
    rows: np.ndarray
    outlier_rows: np.ndarray
    empty_rows: np.ndarray

    def select_rows(self, indices: np.ndarray) -> ScreenedContours:
        """Select a subset of the retained contours.

        Parameters
        ----------
        indices : ndarray of int
            Indices into `points`.

        Returns
        -------
        ScreenedContours
            The subset.
        """
        groups = None if self.groups is None else self.groups[indices]
        return self._replace(points=self.points[indices], groups=groups, rows=self.rows[indices])


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Raise InputError unless a parameter has one of its allowed values.

    Parameters
    ----------
    name : str
        Parameter name.
    value : object
        Actual value.
    choices : sequence
        Allowed values.
    """
    if value not in choices:
        formatted_choices = ", ".join(repr(choice) for choice in choices if choice is not None)
        raise InputError(
            f"`{name}` must be one of {formatted_choices}, got {value!r}",
            parameter=name,
            value=value,
        )


def convert_to_contours(
    contours: Any, tip: Tip | None = None, *, keep_stored_order: bool = False
) -> Contours:
    """Convert any supported input to `Contours`.

    Imputed points are not measurements, so they are reset to missing.

    Parameters
    ----------
    contours : Contours, DataFrame or array-like
        Contours, a long table, an array, a single contour, or a list of traces of unequal length.
    tip : {"first", "last"}, optional
        The end of the contours that is the tongue tip.
    keep_stored_order : bool, default=False
        Keep the stored point order of freehand traces instead of ordering them along the tongue.

    Returns
    -------
    Contours
        The measured points.
    """
    converted = _convert_contours(contours, tip)
    return converted if keep_stored_order else order_trace_points(converted)


def _convert_contours(contours: Any, tip: Tip | None) -> Contours:
    """Convert the input to `Contours` in stored point order, padding ragged traces with NaN."""
    check_choice("tip", tip, ("first", "last", None))
    contours = convert_long_table(contours) if is_long_table(contours) else contours
    if isinstance(contours, Contours):
        return require_measured(replace(contours, tip=tip) if tip else contours)
    try:
        ragged = isinstance(contours, list | tuple) and len(set(map(len, contours))) > 1
        if ragged:
            shape = len(contours), max(map(len, contours)), np.shape(max(contours, key=len))[1]
            points = np.full(shape, np.nan)
            for padded, trace in zip(points, contours, strict=True):
                padded[: len(trace)] = np.reshape(trace, (len(trace), shape[2]))
        else:
            points = np.asarray(contours, dtype=np.float64)
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"`contours` must be numeric, of shape (n_contours, n_points, 2 or 3): {error}",
            parameter="contours",
        ) from (error)
    points = points[None] if points.ndim == 2 and points.shape[1] <= 3 else points
    return Contours(points, _NO_LABELS, unit=None, tip=tip, corresponding=not ragged)


def is_plain_array(contours: Any) -> bool:
    """Test whether the input lacks metadata, and so is assumed to be in the model's point order.

    Parameters
    ----------
    contours : Contours, DataFrame or array-like of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point. A DataFrame is a long table with one row per point.

    Returns
    -------
    bool
        False for `Contours` and long tables.
    """
    return not (isinstance(contours, Contours) or is_long_table(contours))


def check_unit(contours: Contours, unit: str | None) -> None:
    """Raise InputError if the contours and the model have different known units.

    Parameters
    ----------
    contours : Contours
        Contours to check.
    unit : str or None
        Unit of the model.
    """
    if unit and contours.unit and unit != contours.unit:
        raise InputError(
            f"{contours.source}: is in {contours.unit}, and the model is in {unit}; "
            "specify the scale of the contours, "
            "or adapt the model to them (kinetract tongue adapt)",
            parameter="contours",
            value=contours.unit,
        )


def check_dimensions(contours: Contours, n_dims: int) -> None:
    """Raise InputError unless the contours have the model's number of dimensions.

    Parameters
    ----------
    contours : Contours
        Contours to check.
    n_dims : int
        Number of spatial dimensions, 2 or 3.
    """
    if contours.points.shape[2] != n_dims:
        raise InputError(
            f"{contours.source}: has {contours.points.shape[2]}D points, and the model is "
            f"{n_dims}D; pass {n_dims}D points, or fit a model to these contours",
            parameter="contours",
            value=contours.points.shape,
        )


def check_learnable(points: Array, landmarks: int | np.ndarray, source: str) -> None:
    """Raise InputError if a landmark is never observed, or if no other point is.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    landmarks : int or ndarray of int
        Number of landmarks, or their indices.
    source : str
        Name of the input, for error messages.
    """
    is_observed = get_observed_mask(points).sum(axis=0) > 0
    if isinstance(landmarks, np.ndarray) and not is_observed[landmarks].all():
        raise InputError(
            f"{source}: no contour has point {landmarks[is_observed[landmarks].argmin()]}; "
            "set `landmarks` to other indices, or to a count to select them automatically",
            parameter="landmarks",
            value=landmarks.tolist(),
        )
    if is_observed.sum() <= (landmarks if isinstance(landmarks, int) else len(landmarks)):
        raise InputError(
            f"{source}: the contours have only {is_observed.sum()} observed points, "
            "so none remains to "
            "predict from `landmarks`; adapt the reference model to them instead",
            parameter="landmarks",
            value=landmarks,
        )


def expand_landmarks(
    contours: Contours, landmarks: ArrayLike, n_points: int, is_reversed: bool, *, require_tip: bool
) -> tuple[Contours, np.ndarray]:
    """Expand landmark-only data to full-length contours.

    Parameters
    ----------
    contours : Contours
        Data of shape (n_contours, n_landmarks, n_dims).
    landmarks : ndarray of int, shape (n_landmarks,)
        Point indices of the landmarks.
    n_points : int
        Number of points per contour.
    is_reversed : bool
        Whether the point order is the reverse of the model's.
    require_tip : bool
        Raise InputError if the tip end is unknown.

    Returns
    -------
    expanded : Contours
        Contours that are NaN except at the landmarks.
    indices : ndarray of int, shape (n_landmarks,)
        Landmark indices in `expanded`.
    """
    n_landmarks = contours.points.shape[1]
    if require_tip and not contours.tip:
        raise InputError(
            f"{contours.source}: contains only {n_landmarks} landmarks, "
            "too few to distinguish the tip from "
            'the root; set `tip="first"` or `tip="last"`',
            parameter="tip",
        )
    indices = np.asarray(validate_landmarks(landmarks, n_points))
    indices = n_points - 1 - indices[::-1] if is_reversed else indices
    points = embed_landmarks(contours.points, indices, n_points)
    return replace(contours, points=points, corresponding=True, confidence=None), indices


def embed_landmarks(landmark_points: Array, indices: np.ndarray, n_points: int) -> Array:
    """Insert landmark coordinates into contours that are otherwise NaN.

    Parameters
    ----------
    landmark_points : ndarray of shape (n_contours, n_landmarks, n_dims)
        Landmark coordinates; NaN marks a missing landmark.
    indices : ndarray of int, shape (n_landmarks,)
        Point indices of the landmarks.
    n_points : int
        Number of points per contour.

    Returns
    -------
    ndarray of shape (n_contours, n_points, n_dims)
        Contours with only the landmarks observed.
    """
    contours = np.full((len(landmark_points), n_points, landmark_points.shape[2]), np.nan)
    contours[:, indices] = landmark_points
    return contours


def resample_to_common_points(contours: Contours, n_points: int | None = None) -> Contours:
    """Resample freehand traces at equal arc-length steps, in the majority direction.

    Parameters
    ----------
    contours : Contours
        Returned unchanged if they already have point correspondence.
    n_points : int, optional
        Defaults to the median trace length, clipped to between 10 and 100.

    Returns
    -------
    Contours
        Contours with point correspondence.
    """
    if contours.corresponding:
        return contours
    if n_points is None:
        counts = get_observed_mask(contours.points).sum(axis=1)
        n_points = int(
            np.clip(np.median(counts[counts > 0]) if counts.any() else 0, *_RESAMPLED_POINT_BOUNDS)
        )
    points, _ = resample_traces(contours.points, n_points)
    return replace(contours, points=points, corresponding=True, confidence=None)


def resample_traces(traces: Array, n_points: int) -> tuple[Array, np.ndarray]:
    """Resample traces at equal arc-length steps and give them a common direction.

    Parameters
    ----------
    traces : ndarray of shape (n_contours, max_length, n_dims)
        NaN-padded traces.
    n_points : int
        Number of points per contour.

    Returns
    -------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Resampled traces; gaps stay NaN.
    is_reversed : ndarray of bool, shape (n_contours,)
        True for traces that were reversed.
    """
    points = resample_contours(traces, n_points, interpolate_gaps=False)
    is_reversed = detect_reversed_traces(points)
    points[is_reversed] = points[is_reversed, ::-1]
    return points, is_reversed


def screen_contours(
    contours: Contours, groups: ArrayLike | None, *, min_count: int, operation: str
) -> ScreenedContours:
    """Exclude outliers and contours with fewer than two distinct points.

    Parameters
    ----------
    contours : Contours
        Contours with point correspondence.
    groups : array-like of shape (n_contours,) or None
        Recording label of each contour, for grouped cross-validation. None uses the labels of
        `Contours`, or else contiguous blocks of rows.
    min_count : int
        Minimum number of nonempty contours.
    operation : str
        Name of the operation, such as "fitting", for error messages.

    Returns
    -------
    ScreenedContours
        Retained contours and excluded rows.
    """
    n_contours, n_points, _ = contours.points.shape
    if not 3 <= n_points <= MAX_POINTS:
        raise InputError(
            f"{contours.source}: contours must have 3 to {MAX_POINTS} points, got {n_points}; "
            "pass whole tongue contours, with NaN for missing points",
            parameter="contours",
            value=contours.points.shape,
        )
    groups = contours.groups if groups is None else np.asarray(groups)
    if groups is not None and groups.shape != (n_contours,):
        raise InputError(
            f"`groups` must have one label for each of {n_contours} contours, "
            f"got shape {groups.shape}",
            parameter="groups",
            value=groups.shape,
        )
    is_observed = get_observed_mask(contours.points)
    points = np.where(is_observed[..., None], contours.points, np.nan)
    is_empty = flag_empty_contours(points)
    (rows,) = np.nonzero(~is_empty)
    if len(rows) < min_count:
        remedy = ", or adapt the reference model to these" if len(rows) else ""
        raise InputError(
            f"{contours.source}: "
            f"{operation} needs at least {format_count(min_count, 'contour')} with "
            f"two or more points, got {len(rows)}; add contours{remedy}",
            parameter="contours",
            value=len(rows),
        )
    is_outlier = detect_outliers(points[rows])
    retained_rows = rows[~is_outlier]
    groups = None if groups is None else groups[retained_rows]
    return ScreenedContours(
        points[retained_rows], groups, retained_rows, rows[is_outlier], np.flatnonzero(is_empty)
    )


def validate_landmarks(landmarks: int | ArrayLike, n_points: int) -> int | np.ndarray:
    """Validate a landmark count or a list of landmark indices.

    Parameters
    ----------
    landmarks : int or array-like of int
        Number of landmarks, or their indices.
    n_points : int
        Number of points per contour.

    Returns
    -------
    int or ndarray of int, shape (n_landmarks,)
        The count, or the indices in ascending order.
    """
    values = np.asarray(landmarks)
    if values.dtype.kind not in "iuf" or values.ndim > 1 or (values % 1 != 0).any():
        raise InputError(
            f"`landmarks` must be a count or a list of point indices, got {landmarks!r}",
            parameter="landmarks",
            value=landmarks,
        )
    n_landmarks = len(values) if values.ndim else int(values)
    if not 1 <= n_landmarks < n_points:
        raise InputError(
            f"`landmarks` must select 1 to {n_points - 1} landmarks of {n_points} points, "
            f"got {n_landmarks}",
            parameter="landmarks",
            value=landmarks,
        )
    if not values.ndim:
        return n_landmarks
    indices = np.unique(values).astype(np.int64)
    if len(indices) < n_landmarks or indices[0] < 0 or indices[-1] >= n_points:
        raise InputError(
            f"`landmarks` must be distinct indices from 0 to {n_points - 1}, got {values.tolist()}",
            parameter="landmarks",
            value=landmarks,
        )
    return indices


def hash_contours(points: Array) -> np.ndarray:
    """Hash each contour, so that a model can recognize its training contours.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    ndarray of uint64, shape (n_contours,)
        Hash of the coordinates at float32 precision.
    """
    coordinates = np.where(get_observed_mask(points)[..., None], points, 0.0).reshape(
        len(points), -1
    )
    bits = coordinates.astype(np.float32).view(np.uint32).astype(np.uint64)
    return bits @ np.cumprod(np.full(bits.shape[1], 0x9E3779B97F4A7C15, dtype=np.uint64))
