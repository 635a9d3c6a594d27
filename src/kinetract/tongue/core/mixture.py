"""A mixture of local Gaussians, which follows the curvature of the space of tongue shapes."""

from collections.abc import Sequence

import numpy as np

from ...data.arrays import Array
from ...maps.bases import compute_squared_distances
from .estimation import get_observed_mask, select_evenly_spaced_indices
from .gaussian import Gaussian
from .screening import compute_cluster_centers

# The components are stored, so their number and size are bounded.
_N_COMPONENTS, _MAX_COORDINATES = 12, 200
_MIN_CONTOURS, _MAX_CONTOURS = 150, 5000
# Each component is fitted to this fraction of the contours, so that neighbors overlap.
_NEIGHBORHOOD_FRACTION = 0.15
# Strength of the global covariance in each component, as an equivalent number of contours.
_PRIOR_WEIGHT = 30.0
# Student t model: an atypical observed part implies a larger variance in the missing part.
_DEGREES_OF_FREEDOM = 6.0
# Log likelihoods are divided by this, because estimated covariances exaggerate their differences.
_TEMPERATURE = 2.0


def fit_components(gaussian: Gaussian, points: Array) -> tuple[Gaussian, ...]:
    """Fit Gaussians to the equally large neighborhoods of k-means centers.

    Parameters
    ----------
    gaussian : Gaussian
        Distribution of all contours, toward which each covariance is shrunk.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    tuple of Gaussian
        The components; none for fewer than 150 contours, or more than 200 coordinates.
    """
    points = points[get_observed_mask(points).mean(axis=1) > 0.5]
    if len(points) < _MIN_CONTOURS or gaussian.mean.size > _MAX_COORDINATES:
        return ()
    points = points[select_evenly_spaced_indices(len(points), _MAX_CONTOURS)]
    posterior = gaussian.compute_posterior(points)
    shapes = (posterior.mean - gaussian.mean).reshape(len(points), -1)
    distances = compute_squared_distances(compute_cluster_centers(shapes, _N_COMPONENTS), shapes)
    size, components = round(_NEIGHBORHOOD_FRACTION * len(points)), []
    prior_scatter = _PRIOR_WEIGHT * gaussian.covariance + size / len(points) * posterior.scatter
    for neighbors in shapes[np.argsort(distances, axis=1)[:, :size]]:
        offset = neighbors.mean(axis=0)
        scatter = (neighbors - offset).T @ (neighbors - offset) + prior_scatter
        mean = gaussian.mean + offset.reshape(gaussian.mean.shape)
        components.append(Gaussian(mean, scatter / (size + _PRIOR_WEIGHT)))
    return tuple(components)


def condition_mixture(components: Sequence[Gaussian], points: Array) -> tuple[Array, Array]:
    """Compute the conditional moments of contours under an equal mixture of Student t components.

    Parameters
    ----------
    components : sequence of Gaussian
        Location and scale of each component.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    mean, variance : ndarray of shape (n_contours, n_points, n_dims)
        Moments of each coordinate, given the observed points of its contour.
    """
    means, variances, log_likelihoods = [], [], []
    for component in components:
        posterior = component.compute_posterior(points)
        degrees_of_freedom = _DEGREES_OF_FREEDOM + posterior.n_observed_coordinates
        scale = (_DEGREES_OF_FREEDOM + posterior.squared_mahalanobis) / degrees_of_freedom
        means.append(posterior.mean)
        variances.append(posterior.variance * scale[:, None, None])
        if len(components) == 1:
            return means[0], variances[0]
        log_likelihoods.append(
            -(posterior.log_determinant + degrees_of_freedom * np.log(scale)) / 2
        )
    weights = np.exp((log_likelihoods - np.max(log_likelihoods, axis=0)) / _TEMPERATURE)
    weights /= weights.sum(axis=0)
    mean = np.einsum("kn,knpd->npd", weights, means)
    return mean, np.einsum("kn,knpd->npd", weights, variances + (means - mean) ** 2)
