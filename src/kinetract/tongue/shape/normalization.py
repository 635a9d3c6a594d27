"""Speaker normalization by generalized Procrustes analysis of the mean contours."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ...geometry.resampling import resample_contours
from ..core.fan import detect_fan
from .inputs import (
    NORMALIZED_COLUMN,
    diagnose_by_speaker,
    exclude_detached_points,
    get_speakers,
    prepare_contours,
)
from .normals import compute_mean, match_points

_MIN_COVERAGE = 0.5
_CURVE_POINT_COUNT, _ITERATION_COUNT = 30, 5


def normalize_speakers(
    contours: Any, speakers: ArrayLike | str | None = None, *, estimates: bool = False
) -> Contours:
    """Move all speakers into one frame and to one tongue size, so that they can be pooled.

    One similarity transform per speaker (translation, rotation, reflection and uniform scale)
    aligns that speaker's mean contour with the consensus, and gives it the average size. Flesh
    points are matched by index. The means of fans and traces are matched by arc length, over the
    points that half of the speaker's contours have.

    Parameters
    ----------
    contours : Contours, DataFrame or array-like of shape (n_contours, n_points, 2)
        Contours of two or more speakers who said the same material, with the tip at the same end.
    speakers : array-like of shape (n_contours,) or str, optional
        The speaker of each contour, or the name of a label column; by default `speaker`.
    estimates : bool, default False
        Also use filled and predicted points; the label `estimated` then marks their contours.

    Returns
    -------
    Contours
        The usable points, with the label `normalized`. The consensus has the position and
        orientation of the first speaker in sorted order. Fans become traces, because their rays
        no longer coincide. Other outlines (`parts`) are dropped.

    Examples
    --------
    >>> import kinetract as kt
    >>> small = kt.TongueModel.reference().sample(20)
    >>> pooled = normalize_speakers(np.r_[small, 2 * small + 30], ["a"] * 20 + ["b"] * 20)
    >>> np.allclose(pooled.points[:20], pooled.points[20:])
    True
    """
    data = prepare_contours(contours, estimates=estimates, speakers=speakers)
    data = replace(
        exclude_detached_points(data), labels=data.labels.assign(**{NORMALIZED_COLUMN: True})
    )
    names = get_speakers(data)
    if names.nunique() < 2 or (names == "").any():
        raise InputError(
            f"{data.source}: normalization needs two or more speakers, and one for every contour; "
            "add a label column 'speaker'",
            parameter="speakers",
        )
    is_valid = diagnose_by_speaker(data) == ""
    speaker_rows = dict(sorted(names.groupby(names).indices.items()))
    means, has_flesh_points = [], data.corresponding
    for name, rows in speaker_rows.items():
        valid = data[rows[is_valid[rows]]]
        points = match_points(valid) if len(valid) else valid.points
        counts = np.isfinite(points[..., 0]).sum(axis=0)
        is_covered = counts >= max(1, _MIN_COVERAGE * len(points))
        if is_covered.sum() < 3:
            raise InputError(
                f"{data.source}: speaker {name!r} has fewer than 3 points in half of the "
                "contours; exclude that speaker",
                parameter="speakers",
                value=name,
            )
        has_flesh_points = has_flesh_points and detect_fan(points) is None
        means.append(np.where(is_covered[:, None], compute_mean(points), np.nan))
    if has_flesh_points:
        shapes = np.array(means)[:, np.isfinite(means).all(axis=(0, 2))]
    else:
        shapes = np.array([resample_contours(mean, _CURVE_POINT_COUNT) for mean in means])
    if shapes.shape[1] < 3:
        raise InputError(
            f"{data.source}: the speakers share {shapes.shape[1]} regularly observed points, and "
            "normalization needs 3; exclude the speakers with the most missing points",
            parameter="contours",
            value=shapes.shape[1],
        )
    centers, matrices = _align_shapes(shapes)
    points = np.empty_like(data.points)
    for rows, center, matrix in zip(speaker_rows.values(), centers, matrices, strict=True):
        points[rows] = (data.points[rows] - center) @ matrix + centers[0]
    return replace(data, points=points, corresponding=has_flesh_points, parts={})


def _align_shapes(shapes: Array) -> tuple[Array, Array]:
    """Return each shape's centroid, and the matrix that maps its centered points to consensus."""
    centers = shapes.mean(axis=1)
    centered = shapes - centers[:, None]
    sizes = np.linalg.norm(centered, axis=(1, 2), keepdims=True)
    consensus = centered[0]
    for _ in range(_ITERATION_COUNT):
        left, _, right = np.linalg.svd(centered.mT @ consensus)
        rotations = left @ right
        consensus = (centered / sizes @ rotations).mean(axis=0)
    return centers, rotations @ rotations[0].T * sizes.mean() / sizes
