"""Estimation of a Gaussian from contours with missing points and outliers."""

from functools import reduce
from operator import and_

import numpy as np

from ...data.arrays import Array
from ...geometry.resampling import compute_arc_length, compute_spline_weights
from .gaussian import Gaussian, add_white_noise, compute_smooth_covariance

# Strength of the smooth prior, as an equivalent number of contours.
_PRIOR_WEIGHT = 1.0
_N_ITERATIONS = 10
# Contours with more points are dense: adjacent points differ mostly by noise.
MAX_SPARSE_POINTS = 16
# A point observed in fewer contours, and in under half of them, is poorly estimated.
_MIN_OBSERVED_COUNT = 30


def get_observed_mask(points: Array) -> np.ndarray:
    """Find the points whose coordinates are all finite.

    Parameters
    ----------
    points : ndarray of shape (..., n_dims)
        Point coordinates.

    Returns
    -------
    ndarray of bool, shape (...)
        True for observed points.
    """
    is_finite = np.isfinite(points)
    # A reduction over a short last axis is several times slower than these element-wise operations.
    return np.asarray(reduce(and_, [is_finite[..., axis] for axis in range(is_finite.shape[-1])]))


def has_non_landmark(points: Array, landmarks: np.ndarray) -> np.ndarray:
    """Flag the contours that have an observed point other than the landmarks.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    landmarks : ndarray of int, shape (n_landmarks,)
        Point indices of the landmarks.

    Returns
    -------
    ndarray of bool, shape (n_contours,)
        False for contours with only landmarks.
    """
    is_observed = get_observed_mask(points)
    is_observed[:, landmarks] = False
    return np.asarray(is_observed.any(axis=1))


def compute_mean_contour(points: Array) -> Array:
    """Compute the mean position of each point, ignoring missing values.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    ndarray of shape (n_points, n_dims)
        The mean contour. Points that are never observed are interpolated or extrapolated with a
        spline.
    """
    is_observed = get_observed_mask(points)
    observed_counts = is_observed.sum(axis=0)
    mean = (
        np.where(is_observed[..., None], points, 0.0).sum(axis=0)
        / np.maximum(observed_counts, 1)[:, None]
    )
    if not observed_counts.all():
        (frequent_indices,) = np.nonzero(observed_counts >= np.sort(observed_counts)[-2] / 4)
        knots = frequent_indices[select_evenly_spaced_indices(len(frequent_indices), 7)]
        mean[observed_counts == 0] = (
            compute_spline_weights(knots, np.flatnonzero(observed_counts == 0)) @ mean[knots]
        )
    return mean


def estimate_point_noise_variance(deviations: Array) -> float:
    """Estimate the white noise variance from fourth differences along the contours.

    The fourth difference of white noise has 70 times its variance.

    Parameters
    ----------
    deviations : ndarray of shape (n_contours, n_points, n_dims)
        Contours minus their mean; NaN marks a missing point.

    Returns
    -------
    float
        Variance per coordinate, in squared contour units; 0 if no difference is defined.
    """
    differences = np.diff(deviations, 4, axis=1)
    differences = differences[np.isfinite(differences)]
    return float(np.mean(differences**2) / 70) if differences.size else 0.0


def build_smooth_prior(points: Array) -> Gaussian:
    """Build a prior from the mean, the overall variance and a smoothness assumption.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    Gaussian
        A Matérn 3/2 covariance plus white noise, centered on the mean contour.
    """
    mean = compute_mean_contour(points)
    n_points, n_dims = mean.shape
    variance = np.nanmean((points - mean) ** 2) + (1e-3 * compute_arc_length(mean)[-1]) ** 2
    covariance = variance * compute_smooth_covariance(np.linspace(0, 1, n_points), n_dims)
    return Gaussian(mean, add_white_noise(covariance, estimate_point_noise_variance(points - mean)))


def estimate_gaussian(points: Array, *, degrees_of_freedom: float | None = None) -> Gaussian:
    """Estimate the mean and covariance by expectation-maximization.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    degrees_of_freedom : float, optional
        If set, use the weights of a Student t distribution, which reduce the influence of outliers.

    Returns
    -------
    Gaussian
        The estimate, regularized by `build_smooth_prior`.
    """
    gaussian = prior = build_smooth_prior(points)
    n_contours, weights = len(points), np.ones(len(points))
    for _ in range(
        _N_ITERATIONS if degrees_of_freedom or not get_observed_mask(points).all() else 1
    ):
        posterior = gaussian.compute_posterior(points)
        if degrees_of_freedom:
            weights = (degrees_of_freedom + posterior.n_observed_coordinates) / (
                degrees_of_freedom + posterior.squared_mahalanobis
            )
            weights /= weights.mean()
        mean = np.tensordot(weights, posterior.mean, 1) / n_contours
        deviations = (posterior.mean - mean).reshape(n_contours, -1)
        scatter = deviations.T * weights @ deviations + posterior.scatter
        gaussian = Gaussian(mean, (scatter + _PRIOR_WEIGHT * prior.covariance) / n_contours)
    return gaussian


def compute_scarcity(observed_counts: np.ndarray, n_contours: int) -> Array:
    """Quantify how rarely each point is observed.

    Parameters
    ----------
    observed_counts : ndarray of int, shape (n_points,)
        Number of contours in which each point is observed.
    n_contours : int
        Number of contours.

    Returns
    -------
    ndarray of shape (n_points,)
        From 0 for a point observed in 30 contours or in half of them, to 1 for a point that is
        never observed.
    """
    return np.maximum(1 - observed_counts / min(_MIN_OBSERVED_COUNT, n_contours / 2), 0.0)


def inflate_variance(gaussian: Gaussian, observed_counts: np.ndarray, n_contours: int) -> Gaussian:
    """Increase the variance of rarely observed points.

    The increase grows with the distance to the nearest frequently observed point.

    Parameters
    ----------
    gaussian : Gaussian
        Distribution of the contours.
    observed_counts : ndarray of int, shape (n_points,)
        Number of contours in which each point is observed.
    n_contours : int
        Number of contours.

    Returns
    -------
    Gaussian
        The distribution with increased variances.
    """
    scarcity = compute_scarcity(observed_counts, n_contours)
    if not scarcity.any():
        return gaussian
    reliable_points = gaussian.mean[scarcity <= max(scarcity.min(), 0.5)]
    distances = np.linalg.norm(gaussian.mean[:, None] - reliable_points, axis=2).min(axis=1)
    variance = scarcity**2 * (np.median(gaussian.variance) + (distances / 2) ** 2)
    added_covariance = np.diag(np.repeat(variance, gaussian.mean.shape[1]))
    return gaussian.add_covariance(added_covariance)


def estimate_effective_sample_size(points: Array) -> float:
    """Estimate the equivalent number of independent contours.

        n_effective = n (1 - r) / (1 + r)

    where n is the number of contours and r the lag-1 autocorrelation between rows.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    float
        The effective sample size, at least 1.
    """
    n_contours = len(points)
    mean = compute_mean_contour(points)
    deviations = np.where(np.isnan(points), 0.0, points - mean)
    sum_of_squares = np.vdot(deviations, deviations)
    if sum_of_squares <= 1e-18 * n_contours * np.vdot(mean, mean):
        return 1.0
    # Subtract the autocorrelation that a small sample shows by chance.
    autocorrelation = max(
        np.vdot(deviations[1:], deviations[:-1]) / sum_of_squares - 0.7 / np.sqrt(n_contours), 0.0
    )
    return max(n_contours * (1 - autocorrelation) / (1 + autocorrelation), 1.0)


def select_evenly_spaced_indices(length: int, max_count: int) -> np.ndarray:
    """Select evenly spaced indices, including the first and the last.

    Parameters
    ----------
    length : int
        Length of the sequence.
    max_count : int
        Maximum number of indices.

    Returns
    -------
    ndarray of int, shape (min(length, max_count),)
        Ascending indices.
    """
    if length <= max_count:
        return np.arange(length)
    return (np.arange(max_count) * ((length - 1) / max(max_count - 1, 1))).round().astype(int)
