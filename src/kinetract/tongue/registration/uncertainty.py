"""Standard error of a registration, estimated from half-samples of the recordings."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...data.numerics import compute_rms
from ...geometry.transform import Transform
from .checks import MIN_RECORDINGS, FoldLabels, compute_neighbor_distance_ratio
from .matching import MatchState
from .representations import CurveRepresentation, PointRepresentation
from .search import SearchResult

_HALF_SAMPLE_COUNT = 6
# Matching means replaces pairing at this overlap, if its standard error is at most this fraction of
# the pairing's and the two transforms agree within this many standard errors.
_MEANS_MIN_OVERLAP, _MEANS_MAX_ERROR_RATIO, _MEANS_MAX_Z_SCORE = 0.9, 0.75, 2.5
# The bias from shapes without a counterpart, in mismatches, at an overlap of 0.5.
_SEPARATION_BIAS = {PointRepresentation: 0.2, CurveRepresentation: 1.0}
# Between these neighbor distance ratios, the closest pairs turn from duplicates to distinct shapes.
_DUPLICATE_RATIO, _DISTINCT_RATIO = 0.6, 0.9
_MIN_OVERLAP = 0.3


class TransformEstimate(NamedTuple):
    """A transform and its standard error.

    Attributes
    ----------
    transform : Transform
        The estimate.
    error : float
        Standard error of the transformed points, as a mean distance in contour lengths.
    by_means : bool
        True if the estimate matches the means of the two sets.
    """

    transform: Transform
    error: float
    by_means: bool = False


def select_estimate(
    result: SearchResult, fold_labels: FoldLabels, points: Array, overlap: float
) -> TransformEstimate:
    """Select the pairing estimate or, if consistent and more precise, the match of the means.

    An estimate from half of the blocks differs from the full estimate by about its standard error.
    With too few blocks, an error of half the mismatch is assumed in the least constrained
    direction.

    Parameters
    ----------
    result : SearchResult
        The pairing estimate.
    fold_labels : FoldLabels
        Block of each moved and each fixed shape.
    points : ndarray of shape (n_points, n_dimensions)
        Standardized tongue points of the moved recording.
    overlap : float
        The result of `compute_overlap`.

    Returns
    -------
    TransformEstimate
        The selected transform and its standard error.
    """
    match = result.match

    def compute_distance(transform: Transform, other: Transform) -> float:
        return float(np.linalg.norm(transform(points) - other(points), axis=1).mean())

    if result.posterior_samples:
        distances = [
            compute_distance(transform, match.transform) for transform in result.posterior_samples
        ]
        return TransformEstimate(
            match.transform, float(np.hypot(np.quantile(distances, 0.68), result.mismatch))
        )
    if min(len(set(labels)) for labels in fold_labels) < MIN_RECORDINGS:
        return TransformEstimate(
            match.transform,
            result.mismatch / 2 * match.compute_sensitivity(match.transform(points)),
        )
    half_samples = list(_generate_half_samples(match, fold_labels))
    error = compute_rms(
        [
            compute_distance(
                sample.refine(invariant_iterations=2, iterations=3).transform, match.transform
            )
            for sample in half_samples
        ]
    )
    if overlap >= _MEANS_MIN_OVERLAP:
        means_transform = match.match_means().transform
        means_error = compute_rms(
            [
                compute_distance(sample.match_means().transform, means_transform)
                for sample in half_samples
            ]
        )
        if (
            means_error < _MEANS_MAX_ERROR_RATIO * error
            and compute_distance(means_transform, match.transform) < _MEANS_MAX_Z_SCORE * error
        ):
            return TransformEstimate(means_transform, means_error, by_means=True)
    # Half-samples share any bias from different shape distributions. Transform-invariant pairing
    # estimates its size.
    bias = compute_distance(
        match.refine(invariant_iterations=2, iterations=0).transform, match.transform
    )
    separation_bias = _estimate_separation_bias(result, fold_labels, overlap)
    return TransformEstimate(match.transform, math.hypot(error, bias, separation_bias))


def compute_mean_displacement(transform: Transform, points: Array) -> float:
    """Compute the mean distance by which a transform moves points.

    Parameters
    ----------
    transform : Transform
        The transform.
    points : ndarray of shape (..., n_dimensions)
        Points; NaN is ignored.

    Returns
    -------
    float
        The distance, in the points' unit.
    """
    return float(np.nanmean(np.linalg.norm(transform(points) - points, axis=-1)))


def _estimate_separation_bias(
    result: SearchResult, fold_labels: FoldLabels, overlap: float
) -> float:
    """Estimate how far pairing pulls two partly separate shape distributions together.

    Every subsample has this bias. It grows with the odds that a shape has no counterpart, and
    vanishes if the sets share frames, whose pairs dominate the fit.
    """
    if np.isnan(overlap):
        return 0.0
    ratio = compute_neighbor_distance_ratio(result.match, fold_labels)
    distinct_weight = np.interp(ratio, [_DUPLICATE_RATIO, _DISTINCT_RATIO], [0, 1])
    odds = 1 / np.clip(overlap, _MIN_OVERLAP, 1) - 1
    scale = _SEPARATION_BIAS[type(result.match.representation)]
    return float(scale * result.mismatch * odds * distinct_weight)


def _generate_half_samples(match: MatchState, fold_labels: FoldLabels) -> Iterator[MatchState]:
    """Yield independent random half-samples of the blocks."""
    rng = np.random.default_rng(0)
    block_indices = [np.unique(labels, return_inverse=True)[1] for labels in fold_labels]
    for _ in range(_HALF_SAMPLE_COUNT):
        moved, fixed = (
            rng.permutation(indices.max() + 1)[indices] % 2 == 0 for indices in block_indices
        )
        yield match.select_rows(moved, fixed)
