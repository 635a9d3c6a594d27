"""Bayesian rigid registration of two tracings of one curve, such as the palate.

A shallow curve barely constrains the shift along itself, and the least-squares fit of two noisy
tracings can be wrong by centimeters. Every arc-length shift is therefore evaluated, and weighted by
its likelihood and by a prior on the difference in the traced extents.
"""

import itertools

import numpy as np

from ...data.arrays import Array
from ...geometry.resampling import compute_arc_length, resample_contours
from ...geometry.transform import Transform, fit_transform
from ..core.estimation import get_observed_mask
from .representations import build_reflection, compute_median_contour, extract_longest_segments

_SAMPLE_COUNT, _SHIFT_STEP = 120, 0.0025
# In contour lengths: the smoothing width, the typical shift between the midpoints of two tracings,
# that shift when their ends coincide, and a negligible residual.
_SMOOTHING, _SHIFT_SCALE, _SAME_EXTENT_SHIFT_STD, _RESIDUAL_TOLERANCE = 0.02, 0.06, 0.004, 1e-4
_MIN_OVERLAP = 0.5
# Tracing errors are correlated along a curve, so the effective sample size is small.
_INDEPENDENT_ERRORS = 5
_REFLECTION_ODDS = 0.02
_POSTERIOR_SAMPLE_COUNT = 100


def register_traces(moved: Array, fixed: Array) -> tuple[Transform, tuple[Transform, ...]]:
    """Estimate the rigid transform between two sets of tracings.

    Parameters
    ----------
    moved, fixed : ndarray of shape (n_traces, n_points, n_dimensions)
        Tracings of the same curve. Their counts and extents may differ.

    Returns
    -------
    transform : Transform
        The posterior mean, within the most probable direction and handedness.
    posterior_samples : tuple of Transform
        100 equally weighted samples.
    """
    source, target = (
        compute_median_contour(_smooth_contours(traces), _SAMPLE_COUNT) for traces in (moved, fixed)
    )
    source_arc, target_arc = compute_arc_length(source), compute_arc_length(target)
    shorter_length, length_difference = (
        min(source_arc[-1], target_arc[-1]),
        abs(source_arc[-1] - target_arc[-1]),
    )
    step_count = round(
        (length_difference / 2 + (1 - _MIN_OVERLAP) * shorter_length)
        / (_SHIFT_STEP * target_arc[-1])
    )
    shifts = np.arange(-step_count, step_count + 1) * _SHIFT_STEP * target_arc[-1]
    handednesses = Transform.identity(source.shape[1]), build_reflection(source.shape[1])

    transforms, likelihoods = [], []
    for order, mirrored in itertools.product((1, -1), (False, True)):
        positions = order * (source_arc - source_arc[-1] / 2) + target_arc[-1] / 2 + shifts[:, None]
        corresponding_points = np.stack(
            [
                np.interp(positions, target_arc, coordinate, np.nan, np.nan)
                for coordinate in target.T
            ],
            axis=2,
        )
        handedness = handednesses[mirrored]
        transforms.append(fit_transform(handedness(source), corresponding_points) @ handedness)
        squared_errors = np.nansum(
            (transforms[-1](source) - corresponding_points) ** 2, axis=(1, 2)
        )
        pair_counts = get_observed_mask(corresponding_points).sum(axis=1).clip(1)
        # A shorter overlap fits better by chance.
        residual = (
            np.sqrt(squared_errors / pair_counts) + _RESIDUAL_TOLERANCE * target_arc[-1]
        ) * (pair_counts.max() / pair_counts) ** 1.5
        likelihood = (
            residual / target_arc[-1]
        ) ** -_INDEPENDENT_ERRORS * _REFLECTION_ODDS**mirrored
        likelihoods.append(np.where(np.isfinite(transforms[-1].scale), likelihood, 0.0))
    weights = np.array(likelihoods) * _compute_shift_prior(
        shifts / target_arc[-1], length_difference / target_arc[-1]
    )
    weights /= weights.sum()

    orientation = weights.sum(axis=1).argmax()
    posterior_mean = np.average(
        np.nan_to_num(transforms[orientation](source)), axis=0, weights=weights[orientation]
    )
    sample_indices = np.searchsorted(
        weights.cumsum(), (np.arange(_POSTERIOR_SAMPLE_COUNT) + 0.5) / _POSTERIOR_SAMPLE_COUNT
    )
    posterior_samples = [
        Transform(transforms[i].matrix[j], transforms[i].offset[j])
        for i, j in zip(*np.unravel_index(sample_indices, weights.shape), strict=True)
    ]
    handedness = handednesses[orientation % 2]
    return fit_transform(handedness(source), posterior_mean) @ handedness, tuple(posterior_samples)


def _compute_shift_prior(shifts: Array, length_difference: float) -> Array:
    """Return the unnormalized prior density of arc-length shifts, in contour lengths.

    It mixes a Student t (similar extents) with a narrow Gaussian (equal lengths, same extent).
    """
    scale = _SHIFT_SCALE + length_difference / 3
    similar_extent = (1 + (shifts / scale) ** 2 / 5) ** -3 / scale
    same_extent = np.exp(
        -0.5 * (shifts / _SAME_EXTENT_SHIFT_STD) ** 2 - 0.5 * (length_difference / _SMOOTHING) ** 2
    )
    return similar_extent + same_extent / _SAME_EXTENT_SHIFT_STD


def _smooth_contours(contours: Array) -> Array:
    """Resample and smooth contours, because point noise inflates their arc length."""
    resampled = resample_contours(extract_longest_segments(contours), _SAMPLE_COUNT)
    positions = np.linspace(0, 1, _SAMPLE_COUNT)
    weights = np.exp(-0.5 * ((positions[:, None] - positions) / _SMOOTHING) ** 2)
    return weights / weights.sum(axis=1, keepdims=True) @ resampled
