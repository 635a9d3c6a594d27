"""Lower bounds on the prediction regions, for adaptations that held-out contours cannot validate.

Cross-validation measures the error only on shapes like those of the new contours, and needs several
whole ones. The bounds are multiples of the standard deviation under the prior for a new speaker.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ..core.estimation import get_observed_mask
from ..core.gaussian import Gaussian, add_jitter
from ..core.predictor import Predictor

# Bounds for a single speaker's model, whose covariance lacks the differences between speakers:
# from up to three whole contours, and from landmarks only.
_FEW_CONTOURS_BOUND, _LANDMARKS_ONLY_BOUND = 1.0, 1.35
# Bound for contours of nearly one shape. It decreases to 0 between these variance ratios.
_NARROW_SAMPLE_BOUND, _NARROW_VARIANCE_RATIOS = 0.85, (0.15, 0.45)
# Bound from landmarks only, per square root of their variance ratio.
_VARIABILITY_BOUND = 1.25
# Smaller relative eigenvalues are directions across fan rays, in which points cannot move.
_MIN_RELATIVE_EIGENVALUE = 1e-3


class VariationComparison(NamedTuple):
    """The variation of a sample's landmarks, relative to that of a model.

    Attributes
    ----------
    variance_ratio : float
        Geometric mean of the generalized eigenvalues e of the two covariances.
    divergence : float
        Mean of e - 1 - log e, which is 0 for equal covariances.
    """

    variance_ratio: float
    divergence: float


def compare_variation(
    gaussian: Gaussian, points: Array, landmarks: np.ndarray
) -> VariationComparison | None:
    """Compare the covariance of the landmarks in contours with that in a model.

    Parameters
    ----------
    gaussian : Gaussian
        The model's distribution, in the frame of `points`.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    landmarks : ndarray of int, shape (n_landmarks,)
        Point indices of the landmarks.

    Returns
    -------
    VariationComparison or None
        None if too few contours have all landmarks to estimate a covariance.
    """
    sample = points[get_observed_mask(points[:, landmarks]).all(axis=1)][:, landmarks]
    if len(sample) < len(landmarks) * points.shape[2] + 3:
        return None
    cholesky_factor = np.linalg.cholesky(add_jitter(gaussian.marginalize(landmarks).covariance))
    whitened = np.linalg.solve(cholesky_factor, sample.reshape(len(sample), -1).T)
    eigenvalues = np.linalg.eigvalsh(np.cov(whitened)).clip(min=1e-12)
    eigenvalues = eigenvalues[eigenvalues >= _MIN_RELATIVE_EIGENVALUE * eigenvalues.max()]
    # The bias of a Wishart log determinant per dimension, with digamma(x) ≈ log(x - 1/2).
    bias = np.mean(np.log1p(-np.arange(1, len(eigenvalues) + 1) / (len(sample) - 1)))
    return VariationComparison(
        float(np.exp(np.log(eigenvalues).mean() - bias)),
        float(np.mean(eigenvalues - 1 - np.log(eigenvalues))),
    )


def compute_std_bound(
    variation: VariationComparison | None,
    effective_sample_size: float,
    *,
    has_only_landmarks: bool,
    is_single_speaker_prior: bool,
) -> float:
    """Compute the lower bound of the standard deviations, as a multiple of the prior's.

    Parameters
    ----------
    variation : VariationComparison or None
        Variation of the new contours relative to the prior, if it can be estimated.
    effective_sample_size : float
        Number of independent contours to which they are equivalent.
    has_only_landmarks : bool
        Whether they lack all other points.
    is_single_speaker_prior : bool
        Whether the original model describes one speaker, who may not be the new one.

    Returns
    -------
    float
        The multiple; 0 if there is no bound.
    """
    bounds = [0.0]
    if variation:
        ratio = variation.variance_ratio
        bounds.append(float(np.interp(ratio, _NARROW_VARIANCE_RATIOS, [_NARROW_SAMPLE_BOUND, 0])))
        bounds.append(has_only_landmarks * _VARIABILITY_BOUND * ratio**0.5)
    if is_single_speaker_prior:
        bounds.append(has_only_landmarks * _LANDMARKS_ONLY_BOUND)
        bounds.append(_FEW_CONTOURS_BOUND * min(3 / effective_sample_size, 1) ** 0.5)
    return max(bounds)


def bound_std(
    model: Predictor, prior: Gaussian, multiple: float, *, include_bias: bool
) -> Predictor:
    """Widen the prediction regions to at least a multiple of those under a prior.

    Parameters
    ----------
    model : Predictor
        The adapted model.
    prior : Gaussian
        Predictive distribution of a new speaker's contours, on the same points.
    multiple : float
        Lower bound of each point's standard deviation, relative to that under `prior`.
    include_bias : bool
        Add the squared difference between the two mean contours, given the same landmarks.

    Returns
    -------
    Predictor
        A copy with a larger `std_scale` where necessary. Its predictions are unchanged.
    """
    if not multiple:
        return model
    landmarks = model.landmarks
    prior_variance, variance = (
        gaussian.compute_posterior(gaussian.mean[None, landmarks], landmarks).variance[0].sum(1)
        for gaussian in (prior, model.predictive_distribution)
    )
    min_variance = multiple**2 * prior_variance
    if include_bias:
        mean = model.gaussian.mean
        prior_mean = prior.compute_posterior(mean[None, landmarks], landmarks).mean[0]
        min_variance += np.sum((mean - prior_mean) ** 2, axis=1)
    min_scale = np.sqrt(min_variance / variance)
    min_scale[landmarks] = np.median(np.delete(min_scale, landmarks))
    return replace(model, std_scale=np.maximum(model.std_scale, min_scale))
