"""Bayes factors for the causes of the difference between the mean curves of two recordings.

The difference is modeled as probe movement, plus a local effect, plus noise. The noise has the
covariance of the shapes times an unknown factor, which is larger for other sounds than for
repetitions. A smooth effect resembles a rotation, so the absence of a detected effect does not show
that there is none: these factors measure whether the data rule it out.
"""

from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from .matching import MatchState, compute_point_jacobian, estimate_robust_means
from .representations import CurveRepresentation

# In curve lengths (about 80 mm): the sizes of plausible effects, the smallest mean displacement by
# which an effect must bias the transform to count, and the prior standard deviation of probe
# movement per degree of freedom.
_EFFECT_SIZES, _MIN_BIAS, _MOVEMENT_STD = (0.03, 0.04, 0.055), 0.009, 0.03
# The log-uniform prior of the noise, in standard deviations of the shapes.
_NOISE_SCALES = np.geomspace(0.03, 1.5, 16)
_DIRECTION_COUNT = 8


class Evidence(NamedTuple):
    """Natural logarithms of two Bayes factors.

    Attributes
    ----------
    no_effect : float
        For no local effect, against one that would bias the transform.
    no_movement : float
        For the current transform being exact, against probe movement. Both hypotheses allow for a
        local effect.
    """

    no_effect: float
    no_movement: float


def compute_evidence(match: MatchState) -> Evidence:
    """Weigh probe movement and local effects as causes of the remaining mean difference.

    Parameters
    ----------
    match : MatchState
        Two sets of curves, without free offsets.

    Returns
    -------
    Evidence
        The log Bayes factors; 0 if there are too few shapes to estimate their covariance.
    """
    representation = match.representation
    assert isinstance(representation, CurveRepresentation)
    if len(match.moved) + len(match.fixed) < match.fixed[0].size:
        return Evidence(0.0, 0.0)
    normals = np.linalg.svd(representation.tangents[:, None])[2][:, 1:]

    def project_onto_normals(vectors: Array) -> Array:
        return np.einsum("nsd,skd->nsk", vectors, normals).reshape(len(vectors), -1)

    means, whitener = estimate_robust_means(*map(project_onto_normals, (match.moved, match.fixed)))
    shape = match.fixed.mean(axis=0)
    # Parameters are scaled so that each moves the points by an RMS distance of 1.
    motions = compute_point_jacobian(shape, match.kind)
    motions = np.linalg.svd(motions.reshape(len(motions), -1), full_matrices=False)[2]
    motions = motions.reshape(-1, *shape.shape) * np.sqrt(len(shape))
    jacobian = project_onto_normals(representation.project_motion(shape, motions)) @ whitener
    effects = representation.project_motion(shape, _generate_effects(shape) * representation.length)
    effects = project_onto_normals(effects) @ whitener
    biases = np.linalg.norm(effects @ np.linalg.pinv(jacobian), axis=1)
    is_biasing = biases >= min(_MIN_BIAS * representation.length, biases.max())

    # Row 0 is the hypothesis of no effect. The covariances are diagonal in the axes of `jacobian`.
    _, gains, axes = np.linalg.svd(jacobian)
    residuals = ((means[0] - means[1]) @ whitener - np.pad(effects, [(1, 0), (0, 0)])) @ axes.T
    movement_std = (
        np.pad(gains, (0, len(axes) - len(gains))) * _MOVEMENT_STD * representation.length
    )
    unmoved, moved = (
        _compute_log_likelihoods(residuals, std) for std in (0 * movement_std, movement_std)
    )
    unmoved_total, moved_total = (
        np.logaddexp(values[0], _compute_log_mean(values[1:])) for values in (unmoved, moved)
    )
    return Evidence(
        float(moved[0] - _compute_log_mean(moved[1:][is_biasing])),
        float(unmoved_total - moved_total),
    )


def _generate_effects(shape: Array) -> Array:
    """Return plausible displacements (n_effects, n_stations, n_dimensions), in curve lengths.

    They are Gaussian bumps anywhere and tapered shifts of either end, in the plane of `shape`.
    """
    positions = np.linspace(0, 1, len(shape))
    bumps = [
        np.exp(-0.5 * ((positions - center) / width) ** 2)
        for center in np.linspace(0, 1, 11)
        for width in (0.1, 0.16)
    ]
    tapers = [
        np.interp(distances, [edge - width, edge + width], [1, 0])
        for distances in (positions, 1 - positions)
        for edge in (0.25, 0.35)
        for width in (0.05, 0.12, 0.2)
    ]
    angles = np.arange(_DIRECTION_COUNT) * 2 * np.pi / _DIRECTION_COUNT
    plane = np.linalg.svd(shape - shape.mean(axis=0))[2][:2]
    directions = np.column_stack([np.cos(angles), np.sin(angles)]) @ plane
    effects = np.einsum("a,ps,ud->apusd", _EFFECT_SIZES, bumps + tapers, directions)
    return effects.reshape(-1, *shape.shape)


def _compute_log_likelihoods(residuals: Array, movement_std: Array) -> Array:
    """Return the Gaussian log density of each row, with the noise scale marginalized."""
    variances = _NOISE_SCALES[:, None] ** 2 + movement_std**2
    return _compute_log_mean(
        -0.5 * ((1 / variances) @ residuals.T**2 + np.log(variances).sum(axis=1, keepdims=True))
    )


def _compute_log_mean(log_values: Array) -> Array:
    """Return the logarithm of the mean over axis 0 of ``exp(log_values)``."""
    largest = log_values.max(axis=0)
    return largest + np.log(np.exp(log_values - largest).mean(axis=0))
