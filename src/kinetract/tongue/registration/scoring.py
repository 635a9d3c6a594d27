"""Held-out evaluation of a registration against baseline transforms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ...geometry.ordering import order_trace_points
from ...geometry.transform import Transform, fit_transform
from ..core.estimation import get_observed_mask
from .alignment import align
from .checks import assign_blocks
from .inputs import diagnose_recording, select_usable_rows
from .representations import CurveRepresentation, compute_median_contour
from .result import Alignment


@dataclass(frozen=True, eq=False)
class AlignmentScore:
    """Distances from transformed contours to their nearest fixed contour.

    Attributes
    ----------
    rows : ndarray of int, shape (n_scored,)
        Indices of the scored contours.
    distances : DataFrame
        RMS distance per scored contour, with one column per transform.
    nearest : ndarray of int, shape (n_scored,)
        Index of the nearest fixed contour after registration.
    held_out : bool
        True if the transforms were estimated without the scored contours.
    """

    rows: np.ndarray
    distances: pd.DataFrame
    nearest: np.ndarray
    held_out: bool


def score_alignment(alignment: Alignment, contours: Contours, to: Contours) -> AlignmentScore:
    """Score a registration, the identity, and the fit of the two median contours.

    Parameters
    ----------
    alignment : Alignment
        The result of `align`.
    contours, to : Contours
        The moved and the fixed recording.

    Returns
    -------
    AlignmentScore
        Distances in the columns "aligned", "as recorded" and "means".
    """
    contours, to = order_trace_points(contours.measured()), order_trace_points(to.measured())
    rows, fixed_rows = (
        select_usable_rows(recording, diagnose_recording(recording) == "")
        for recording in (contours, to)
    )
    transform, training_rows, held_out = _fit_held_out_transform(alignment, contours, to, rows)
    baseline = fit_baseline_transform(
        contours.points[training_rows], to.points[fixed_rows], alignment
    )
    if held_out and alignment.basis in ("shapes", "controls"):
        rows = np.setdiff1d(rows, training_rows)
    representation = CurveRepresentation.from_contour(compute_median_contour(to.points[fixed_rows]))
    transforms = {
        "as recorded": Transform.identity(len(transform.offset)),
        "means": baseline,
        "aligned": transform,
    }
    target = representation.extract_shapes(to.points[fixed_rows])
    distance_matrices = {
        name: _compute_shape_distances(
            representation.extract_shapes(candidate(contours.points[rows])), target
        )
        for name, candidate in transforms.items()
    }
    distances = pd.DataFrame(
        {name: matrix.min(axis=1) for name, matrix in distance_matrices.items()}
    )
    return AlignmentScore(
        rows, distances, fixed_rows[distance_matrices["aligned"].argmin(axis=1)], held_out
    )


def fit_baseline_transform(moved: Array, fixed: Array, alignment: Alignment) -> Transform:
    """Fit the baseline transform between the two median contours.

    Parameters
    ----------
    moved, fixed : ndarray of shape (n_contours, n_points, n_dimensions)
        The two sets.
    alignment : Alignment
        Supplies the family, reflection and point order.

    Returns
    -------
    Transform
        The least-squares transform.
    """
    source, target = compute_median_contour(moved), compute_median_contour(fixed)
    endpoints = alignment(source[[0, -1]])
    if (endpoints[1] - endpoints[0]) @ (target[-1] - target[0]) < 0:
        source = source[::-1]
    return fit_transform(source, target, kind=alignment.kind, reflect=alignment.mirrored)


def _fit_held_out_transform(
    alignment: Alignment, contours: Contours, to: Contours, rows: np.ndarray
) -> tuple[Transform, np.ndarray, bool]:
    """Return a transform, the baseline's training rows, and whether other rows are held out."""
    if alignment.basis in ("palates", "rays"):
        return alignment, rows, True
    if alignment.basis == "controls":
        return alignment, alignment.used[0], not np.isin(rows, alignment.used[0]).all()
    training_rows = rows[assign_blocks(len(rows), contours[rows].groups) % 2 == 0]
    try:
        transform = align(
            contours[training_rows], to=to, kind=alignment.kind, compare=alignment.compare
        )
    except InputError:  # Half of a small recording may not determine the transform.
        return alignment, rows, False
    return transform, training_rows, len(training_rows) < len(rows)


def _compute_shape_distances(shapes: Array, references: Array) -> Array:
    """Return pairwise RMS distances over shared stations; infinite where too few are shared."""
    masks = [get_observed_mask(shape_set).astype(float) for shape_set in (shapes, references)]
    first, second = np.nan_to_num(shapes), np.nan_to_num(references)
    squared_distances = (first**2).sum(axis=2) @ masks[1].T + masks[0] @ (second**2).sum(axis=2).T
    squared_distances -= 2 * first.reshape(len(first), -1) @ second.reshape(len(second), -1).T
    shared_counts = masks[0] @ masks[1].T
    is_comparable = shared_counts >= np.maximum(
        CurveRepresentation.min_stations, 0.7 * masks[0].sum(axis=1)[:, None]
    )
    return np.where(
        is_comparable, np.sqrt(squared_distances.clip(0) / shared_counts.clip(1)), np.inf
    )
