"""Frames with only landmarks, given together with whole contours.

They say nothing about the shape between the landmarks, but would outweigh the whole contours in a
joint fit. They therefore update only p(landmarks), and leave p(contour | landmarks) unchanged.
"""

from dataclasses import replace

import numpy as np

from ...data.arrays import Array
from ...data.contours import Contours
from ..core.estimation import estimate_effective_sample_size, get_observed_mask
from ..core.gaussian import Gaussian, add_jitter
from ..core.predictor import Predictor
from ..core.screening import detect_outliers

# Strength of the model's own distribution of the landmarks, as an equivalent number of frames.
_PRIOR_WEIGHT = 10.0


def mask_landmark_frames(contours: Contours, n_landmarks: int) -> tuple[Contours, np.ndarray]:
    """Empty the frames that have only landmarks, if there are also more complete contours.

    Parameters
    ----------
    contours : Contours
        Contours with point correspondence.
    n_landmarks : int
        Number of landmarks.

    Returns
    -------
    masked : Contours
        The contours, with NaN throughout those frames.
    rows : ndarray of int
        Row indices of those frames.
    """
    counts = get_observed_mask(contours.points).sum(axis=1)
    has_contours = counts.max(initial=0) > max(n_landmarks, contours.points.shape[1] / 3)
    is_masked = (counts > 0) & (counts <= n_landmarks) & has_contours
    if is_masked.any():
        contours = replace(contours, points=np.where(is_masked[:, None, None], np.nan, contours))
    return contours, np.flatnonzero(is_masked)


def update_landmark_distribution(model: Predictor, points: Array) -> Predictor:
    """Move and widen the distribution of the landmarks to include more frames.

    This improves `outside`, and predictions with a missing landmark.

    Parameters
    ----------
    model : Predictor
        Model adapted to the whole contours.
    points : ndarray of shape (n_frames, n_points, n_dims)
        Frames in which only the landmarks are observed.

    Returns
    -------
    Predictor
        A model with the same predictions from complete landmarks.
    """
    sample = points[:, model.landmarks]
    sample = sample[get_observed_mask(sample).all(axis=1)]
    if len(sample) < 3:
        return model
    if len(model.landmarks) > 1:
        sample = sample[~detect_outliers(sample)]
    weight = 1 / (1 + _PRIOR_WEIGHT / estimate_effective_sample_size(sample))
    marginal = model.predictive_distribution.marginalize(model.landmarks)
    cholesky_factor = np.linalg.cholesky(add_jitter(marginal.covariance))
    whitened = np.linalg.solve(cholesky_factor, (sample - marginal.mean).reshape(len(sample), -1).T)
    variances, axes = np.linalg.eigh(np.cov(whitened))
    # A change along the columns of the regression matrix leaves that matrix unchanged.
    gain = model.predictive_distribution.compute_regression(model.landmarks)[0] @ cholesky_factor
    factor = gain @ axes * np.sqrt(weight * np.maximum(variances - 1, 0))
    shift = weight * (gain @ whitened.mean(axis=1)).reshape(model.gaussian.mean.shape)
    gaussian = Gaussian(model.gaussian.mean + shift, model.gaussian.covariance + factor @ factor.T)
    return replace(model, gaussian=gaussian)
