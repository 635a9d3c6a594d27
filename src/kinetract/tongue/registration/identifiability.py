"""The decision whether curves without controls identify the transform.

Curves determine a transform less precisely than flesh points, and a smooth local effect can pass
for a rotation. Fan contours also record the probe's position, as the origin and direction of their
rays. If the probe did not move relative to the head, the rays give the transform exactly.
"""

from dataclasses import replace

import numpy as np

from ...data.arrays import Array
from ...geometry.transform import Transform, fit_transform
from ..core.fan import detect_fan
from .checks import FoldLabels, compute_neighbor_distance_ratio
from .evidence import compute_evidence
from .local_effects import LocalEffectResult
from .representations import CurveRepresentation
from .search import SearchResult, refine_transform
from .uncertainty import compute_mean_displacement

# In curve lengths (about 80 mm): a standard error that bounds the error to about 0.7 mm; a
# negligible distance between the transforms of the shapes and of the rays; the largest accepted.
_PRECISE_ERROR, _NEGLIGIBLE_RAY_DISTANCE, _MAX_RAY_DISTANCE = 0.0045, 0.011, 0.025
# A larger standard error (in curve lengths) could alone remove much of an effect.
_MAX_CONFIRMED_ERROR = 0.01
# Log Bayes factors: 10:1 rules out an effect, 20:1 rules out probe movement, and 1:400 shows it.
_MIN_NO_EFFECT, _MIN_NO_MOVEMENT, _MOVEMENT_SHOWN = 2.3, 3.0, -6.0
# In radians; two fans with the same rays differ by rounding only.
_RAY_TOLERANCE = 0.001
# Recordings without an effect rarely exceed this `LocalEffectResult.score`.
_MAX_NULL_SCORE = 0.45
# Different sounds raise the score, so the limit rises to 1 as the overlap falls through this range.
_PARTIAL_OVERLAPS = (0.4, 0.7)
# A neighbor distance ratio below this shows that the recordings share frames.
_MAX_SHARED_FRAME_RATIO = 0.5


def is_precise(result: SearchResult, error: float) -> bool:
    """Test whether a registration of curves is too precise to hide a local effect.

    Parameters
    ----------
    result : SearchResult
        The registration.
    error : float
        Its standard error, in the unit of the shapes.

    Returns
    -------
    bool
        True if twice the standard error is below about 0.7 mm.
    """
    return error <= _PRECISE_ERROR * _get_length(result)


def is_transform_confirmed(local: LocalEffectResult, error: float, fold_labels: FoldLabels) -> bool:
    """Test whether the data rule out that a local effect biases the transform.

    Parameters
    ----------
    local : LocalEffectResult
        The registration.
    error : float
        Its standard error, in the unit of the shapes.
    fold_labels : FoldLabels
        Block of each moved and each fixed shape.

    Returns
    -------
    bool
        True if both the pairs and the mean curves are evidence against an effect, or if the
        transform makes frames of the two recordings coincide.
    """
    match = local.result.match
    if (
        local.score <= _MAX_NULL_SCORE
        and error <= _MAX_CONFIRMED_ERROR * _get_length(local.result)
        and compute_evidence(match).no_effect >= _MIN_NO_EFFECT
    ):
        return True
    return compute_neighbor_distance_ratio(match, fold_labels) <= _MAX_SHARED_FRAME_RATIO


def register_by_rays(
    local: LocalEffectResult,
    error: float,
    overlap: float,
    moved: Array,
    fixed: Array,
    *,
    is_confirmed: bool,
) -> tuple[SearchResult, float] | None:
    """Match the rays of two fans, unless the contours indicate that the probe moved.

    Parameters
    ----------
    local : LocalEffectResult
        The registration of the shapes.
    error : float
        Its standard error, in the unit of the contours.
    overlap : float
        The result of `compute_overlap`.
    moved, fixed : ndarray of shape (n_contours, n_points, n_dimensions)
        The standardized contours.
    is_confirmed : bool
        The result of `is_transform_confirmed`. If true, the contours must favor the rays.

    Returns
    -------
    tuple of (SearchResult, float), or None
        The registration of the rays, and its mean distance from that of the shapes. None unless
        both sets lie on the same fan, and the contours agree with its rigid transform.
    """
    # A local effect can mask a small probe movement, and rays do not determine a scale.
    max_score = np.interp(overlap, _PARTIAL_OVERLAPS, [1.0, _MAX_NULL_SCORE])
    if local.score > max_score or local.result.match.kind != "rigid":
        return None
    match, length = local.result.match, _get_length(local.result)
    distances = {
        transform: compute_mean_displacement(transform @ match.transform.inverse(), match.fixed)
        for transform in _fit_ray_transforms(moved, fixed)
    }
    if not distances:
        return None
    transform, distance = min(distances.items(), key=lambda item: item[1])
    initialization = replace(local.result.initialization, transform=transform)
    result = refine_transform(initialization, moved, fixed, "rigid", [(0, 0)])
    if result is None:
        return None
    no_movement = compute_evidence(result.match).no_movement
    # Different sounds shift the mean curves more than the pairs, so agreement with the pairs
    # outweighs all but strong evidence from the means.
    is_consistent = distance <= min(2 * error, _MAX_RAY_DISTANCE * length) and (
        no_movement > (0.0 if is_confirmed else _MOVEMENT_SHOWN)
        or distance <= _NEGLIGIBLE_RAY_DISTANCE * length
    )
    if not is_consistent and no_movement < _MIN_NO_MOVEMENT:
        return None
    return replace(result, match=result.match.update_whitener()), distance


def _get_length(result: SearchResult) -> float:
    """Return the length of the median fixed curve, without the gaps and islands of fan contours."""
    representation = result.match.representation
    assert isinstance(representation, CurveRepresentation)
    return representation.length


def _fit_ray_transforms(moved: Array, fixed: Array) -> list[Transform]:
    """Return the transforms that map one fan onto the other, in either order of the rays."""
    if moved.shape[1] != fixed.shape[1]:
        return []
    if not ((source := detect_fan(moved)) and (target := detect_fan(fixed))):
        return []
    transforms = []
    for directions in (source.directions, source.directions[::-1]):
        matrix = fit_transform(directions, target.directions, reflect=True).matrix
        residuals = np.linalg.norm(directions @ matrix.T - target.directions, axis=1)
        if np.median(residuals) < _RAY_TOLERANCE:
            transforms.append(Transform(matrix, target.origin - matrix @ source.origin))
    return transforms
