"""Tongue contours in polar coordinates, and the estimation of their origin."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.contours import Contours
from ..data.errors import InputError
from ..data.speakers import split_contours_by_speaker
from .core.fan import detect_fan

_MAX_SAMPLE_COUNT = 2000


def polar_table(contours: Contours, *, origin: ArrayLike | None = None) -> pd.DataFrame:
    """Convert contours to a long table with polar coordinates about one origin per speaker.

    In the stored axes, ``x = origin_x + radius * cos(angle)`` and ``y = origin_y + radius *
    sin(angle)``. The angle is unwrapped, so it is continuous along the tongue.

    Parameters
    ----------
    contours : Contours
        2D contours with the same scale on both axes.
    origin : array-like of shape (2,), optional
        Origin, in the unit of `contours`. By default, each speaker (a label column `speaker`,
        `subject`, `subj` or `participant`) has their own: the intersection of the ultrasound fan
        lines or, if there is none, the center of the tongue's arc. A minority of corrupt contours
        does not affect it.

    Returns
    -------
    pandas.DataFrame
        One row per point, with the additional columns `angle` (degrees), `radius`, `origin_x` and
        `origin_y`.

    Examples
    --------
    >>> import numpy as np, kinetract as kt
    >>> arc = kt.Contours(np.array([[[30.0, 0.0], [0.0, 30.0], [-30.0, 0.0]]]))
    >>> kt.polar_table(arc, origin=(0, 0))[["angle", "radius"]].values.tolist()
    [[0.0, 30.0], [90.0, 30.0], [180.0, 30.0]]
    """
    if contours.points.shape[2] != 2:
        raise InputError(
            f"{contours.source}: polar coordinates require 2D contours, got 3D",
            parameter="contours",
            value=contours.points.shape,
        )
    if contours.unit == "image":
        raise InputError(
            f"{contours.source}: polar coordinates require the same scale on both axes, but the "
            "points are fractions of the image size; pass `image_size=WIDTH,HEIGHT`",
            parameter="image_size",
        )
    center = None if origin is None else np.asarray(origin, dtype=np.float64)
    if center is not None and (center.shape != (2,) or not np.isfinite(center).all()):
        raise InputError(
            f"`origin` must be two finite numbers X,Y, got {center.tolist()}",
            parameter="origin",
            value=center.tolist(),
        )
    origins = np.full((len(contours), 2), np.nan if center is None else center)
    angle, radius = np.full((2, *contours.points.shape[:2]), np.nan)
    has_points = contours.present.any()
    for rows, speaker in split_contours_by_speaker(contours):
        if has_points and not speaker.present.any():
            continue
        if center is None:
            origins[rows] = estimate_polar_origin(speaker)
        offsets = (speaker.points - origins[rows, None]) @ np.array([1, 1j])
        # Unit vectors limit the influence of distant, corrupt points.
        mean_angle = np.angle(np.nansum(np.sign(offsets)), deg=True)
        wrapped_angle = np.angle(offsets, deg=True)
        angle[rows] = wrapped_angle + 360 * np.round((mean_angle - wrapped_angle) / 360)
        radius[rows] = np.abs(offsets)
    return contours.to_frame(
        angle=angle, radius=radius, origin_x=origins[:, 0], origin_y=origins[:, 1]
    )


def estimate_polar_origin(contours: Contours) -> Array:
    """Estimate the intersection of the fan lines, or else the center of the tongue's arc.

    Parameters
    ----------
    contours : Contours
        One speaker's 2D contours, of which at least one has 3 or more observed points.

    Returns
    -------
    ndarray of shape (2,)
        The origin in the unit of `contours`, rounded to 4 decimals.
    """
    rows = np.flatnonzero(contours.present.sum(axis=1) >= 3)
    if not rows.size:
        raise InputError(
            f"{contours.source}: estimating the origin requires a contour with at least 3 points; "
            "pass `origin`",
            parameter="origin",
        )
    sample = contours[rows[:: len(rows) // _MAX_SAMPLE_COUNT + 1]]
    fan = detect_fan(sample.points) if sample.corresponding else None
    origin = _estimate_arc_center(_select_typical_contours(sample)) if fan is None else fan.origin
    return origin.round(4) + 0.0


def _select_typical_contours(contours: Contours) -> Contours:
    """Drop contours whose position or size is far from the median, as in a corrupt recording."""
    centroids = np.nanmean(contours.points, axis=1)
    sizes = np.sqrt(np.nanvar(contours.points, axis=1).sum(axis=1))
    distances = np.linalg.norm(centroids - np.median(centroids, axis=0), axis=1)
    median_size = np.median(sizes)
    deviations = np.maximum(distances, 2 * np.abs(sizes - median_size))
    return contours[deviations <= max(median_size, 2 * np.median(deviations))]


def _estimate_arc_center(contours: Contours) -> Array:
    """Fit a circle to all points, and clip its center to a plausible depth inside the arc."""
    points = contours.points[contours.present]
    centroid = points.mean(axis=0)
    points = points - centroid
    variances, eigenvectors = np.linalg.eigh(points.T @ points / len(points))
    major_std = np.sqrt(max(variances[1], 0))
    center = np.linalg.lstsq(2 * points, (points**2).sum(axis=1) - variances.sum())[0]
    inward_normal = eigenvectors[:, 0] * np.copysign(1, center @ eigenvectors[:, 0])
    if contours.y_up is not None and abs(inward_normal[1]) > 0.5:
        inward_normal *= np.sign(inward_normal[1]) * (-1 if contours.y_up else 1)
    depth = np.clip(center @ inward_normal, 1.2 * major_std, 3 * major_std)
    return (
        centroid
        + depth * inward_normal
        + np.clip(center @ eigenvectors[:, 1], -major_std, major_std) * eigenvectors[:, 1]
    )
