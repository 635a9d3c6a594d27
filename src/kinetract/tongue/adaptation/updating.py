"""Bayesian updating of a Gaussian contour model with a speaker's contours."""

from dataclasses import replace

import numpy as np

from ...data.arrays import Array
from ...data.numerics import compute_matrix_sqrt
from ..core.estimation import compute_mean_contour, get_observed_mask
from ..core.gaussian import Gaussian, add_jitter
from ..core.predictor import Predictor

_N_ITERATIONS = 4


def update_predictor(prior: Predictor, points: Array, *, sample_weight: float) -> Predictor:
    """Compute the posterior mean and covariance of a speaker's contours.

    The mean has the prior covariance `prior.between_covariance`. The covariance has an
    inverse-Wishart prior of strength `prior.effective_sample_size`. Nonlinear corrections are
    translated with the mean of the landmarks.

    Parameters
    ----------
    prior : Predictor
        Model before the update.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    sample_weight : float
        Weight of each contour, from 0 to 1, relative to an independent contour.

    Returns
    -------
    Predictor
        The updated model.
    """
    n_contours, prior_gaussian = len(points), prior.gaussian
    mean, between_covariance = _update_mean(
        prior_gaussian, prior.between_covariance, points, sample_weight
    )
    gaussian = Gaussian(mean, prior_gaussian.covariance)
    is_complete = get_observed_mask(points).all()
    for _ in range(1 if is_complete else _N_ITERATIONS):
        posterior = gaussian.compute_posterior(points)
        deviations = (posterior.mean - mean).reshape(n_contours, -1)
        scatter = deviations.T @ deviations + posterior.scatter
        covariance = (
            prior.effective_sample_size * prior_gaussian.covariance + sample_weight * scatter
        )
        gaussian = Gaussian(
            mean, covariance / (prior.effective_sample_size + sample_weight * n_contours)
        )
    if n_contours > 1:
        # Re-estimate the mean with this speaker's updated covariance.
        mean, between_covariance = _update_mean(
            Gaussian(prior_gaussian.mean, gaussian.covariance),
            prior.between_covariance,
            points,
            sample_weight,
        )
    shift = (mean - prior_gaussian.mean)[prior.landmarks].ravel()
    reparameterization = np.eye(len(shift)), shift, np.eye(mean.size)
    return replace(
        prior,
        gaussian=Gaussian(mean, gaussian.covariance),
        between_covariance=between_covariance,
        components=(),
        temporal_coef=None,
        effective_sample_size=prior.effective_sample_size + sample_weight * n_contours,
        residuals=tuple(
            residual.reparameterize(*reparameterization) for residual in prior.residuals
        ),
    )


def _update_mean(
    gaussian: Gaussian, between_covariance: Array, points: Array, sample_weight: float
) -> tuple[Array, Array]:
    """Return the posterior mean contour and its covariance."""
    within = add_jitter(gaussian.covariance)
    posterior = Gaussian(gaussian.mean, within).compute_posterior(points)
    precision = np.linalg.inv(within)
    # The information in the observed points follows from the covariance reduction they cause.
    information = sample_weight * precision @ (len(points) * within - posterior.scatter) @ precision
    gradient = sample_weight * precision @ (posterior.mean - gaussian.mean).sum(axis=0).ravel()
    cholesky_factor = np.linalg.cholesky(add_jitter(between_covariance))
    eigenvalues, eigenvectors = np.linalg.eigh(cholesky_factor.T @ information @ cholesky_factor)
    factor = cholesky_factor @ eigenvectors / np.sqrt(1 + np.maximum(eigenvalues, 0))
    posterior_covariance = factor @ factor.T
    return gaussian.mean + (posterior_covariance @ gradient).reshape(
        gaussian.mean.shape
    ), posterior_covariance


def transform_pointwise(gaussian: Gaussian, points: Array, *, prior_weight: float) -> Gaussian:
    """Transform each point's variation to match its observed covariance.

    Each point gets the least-distorting matrix that maps its covariance to the observed one,
    shrunk toward the identity. For example, a fan ray confines a point to one line.

    Parameters
    ----------
    gaussian : Gaussian
        Distribution of the contours.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    prior_weight : float
        Strength of the prior, as an equivalent number of contours.

    Returns
    -------
    Gaussian
        The distribution with the same mean and a transformed covariance.
    """
    n_points, n_dims = gaussian.mean.shape
    index = np.arange(n_points)
    blocks = add_jitter(gaussian.covariance).reshape(n_points, n_dims, n_points, n_dims)
    expected = blocks[index, :, index]
    deviations = np.nan_to_num(points - compute_mean_contour(points)).transpose(1, 0, 2)
    degrees_of_freedom = np.maximum(get_observed_mask(points).sum(axis=0) - 1, 0)[:, None, None]
    observed = deviations.transpose(0, 2, 1) @ deviations
    # A few contours determine the directions of variation, but not its magnitude.
    traces = [
        np.einsum("pii->p", matrices_by_point)[:, None, None]
        for matrices_by_point in (expected, observed)
    ]
    total_variance = (6 * traces[0] + traces[1]) / (6 + degrees_of_freedom)
    prior_weights = prior_weight + 3 * (degrees_of_freedom < 2)
    covariance_shape = prior_weights * expected / traces[0] + degrees_of_freedom * observed / (
        traces[1] + 1e-300
    )
    target_covariance = (
        total_variance * covariance_shape / np.einsum("pii->p", covariance_shape)[:, None, None]
    )
    matrix_sqrt = compute_matrix_sqrt(expected)
    inverse = np.linalg.inv(matrix_sqrt)
    matrices = (
        inverse @ compute_matrix_sqrt(matrix_sqrt @ target_covariance @ matrix_sqrt) @ inverse
    )
    return Gaussian(gaussian.mean, gaussian.apply_transform(matrices).covariance)
