"""Gaussian conditioning of many contours, each on its own set of observations."""

from functools import cached_property

import numpy as np

from ...data.arrays import Array
from ...geometry.resampling import group_rows_by_mask

# Maximum number of matrix entries in one batch of gap covariances.
_MAX_BATCH_ENTRIES = 2_000_000
# From this size, rows that share a missingness pattern share one matrix inversion.
_MIN_SHARED_ENTRIES = 4_000
# From this matrix size, LAPACK's triangular inverse saves more time than importing SciPy takes.
_MIN_LAPACK_SIZE = 250


def invert_covariance(covariance: Array) -> Array:
    """Invert a matrix through its Cholesky factor, which keeps the inverse positive definite.

    Parameters
    ----------
    covariance : ndarray of shape (n, n)
        Positive definite matrix.

    Returns
    -------
    ndarray of shape (n, n)
        The precision matrix.
    """
    if len(covariance) < _MIN_LAPACK_SIZE:
        whitener = np.linalg.inv(np.linalg.cholesky(covariance))
        return whitener.T @ whitener
    from scipy.linalg import cholesky, lapack

    # The transpose is in Fortran order, which LAPACK needs.
    cholesky_factor = cholesky(covariance.T, check_finite=False)
    upper_triangle, _ = lapack.dpotri(cholesky_factor, overwrite_c=True)
    precision = upper_triangle + upper_triangle.T
    np.fill_diagonal(precision, upper_triangle.diagonal())
    return np.asarray(precision)


class Posterior:
    """The posterior distributions of several contours. Each result is computed on first use.

    Missing observations are first imputed from the others. In precision form, this needs a system
    only as large as the gap, which matters when most rows have a distinct missingness pattern.

    Parameters
    ----------
    prior_mean : ndarray of shape (n_points, n_dims)
        Mean contour.
    prior_covariance : ndarray of shape (n_coordinates, n_coordinates)
        Covariance of the flattened contour.
    deviations : ndarray of shape (n_contours, n_observations)
        Observed coordinates minus their prior means; NaN where missing.
    observation_covariance : ndarray of shape (n_observations, n_observations)
        Prior covariance of the observations, including their noise.
    cross_covariance : ndarray of shape (n_observations, n_coordinates)
        Covariance of the observations with the contour.
    exact_indices : ndarray of int, shape (n_observations,) or (0,)
        The coordinate that each observation equals, if they are noise-free coordinates.
    min_variance : float
        Lower bound of the posterior variances.

    Attributes
    ----------
    n_observed_coordinates : ndarray of int, shape (n_contours,)
        Number of observed coordinates, which is the expected value of `squared_mahalanobis`.
    """

    def __init__(
        self,
        prior_mean: Array,
        prior_covariance: Array,
        deviations: Array,
        *,
        observation_covariance: Array,
        cross_covariance: Array,
        exact_indices: np.ndarray,
        min_variance: float,
    ) -> None:
        self._prior_mean, self._prior_covariance = prior_mean, prior_covariance
        self._observation_covariance, self._min_variance = observation_covariance, min_variance
        self._is_missing = np.isnan(deviations)
        self._deviations = np.where(self._is_missing, 0.0, deviations)
        self.n_observed_coordinates = deviations.shape[1] - self._is_missing.sum(axis=1)
        is_latent = np.ones(prior_mean.size, dtype=bool)
        is_latent[exact_indices] = False
        self._exact_indices, self._latent_indices = exact_indices, np.flatnonzero(is_latent)
        self._cross_covariance = cross_covariance[:, is_latent]

    @cached_property
    def mean(self) -> Array:
        """Posterior means, of shape (n_contours, n_points, n_dims)."""
        offsets = np.empty((len(self._deviations), self._prior_mean.size))
        offsets[:, self._exact_indices] = self._imputed_deviations[:, : len(self._exact_indices)]
        offsets[:, self._latent_indices] = self._imputed_deviations @ self._gain
        return self._prior_mean + offsets.reshape(len(offsets), *self._prior_mean.shape)

    @cached_property
    def variance(self) -> Array:
        """Posterior variance of each coordinate, of shape (n_contours, n_points, n_dims)."""
        variance = np.zeros((len(self._deviations), self._prior_mean.size))
        latent_indices, gain = self._latent_indices, self._gain
        variance[:, latent_indices] = np.diag(self._prior_covariance)[latent_indices] - np.sum(
            gain * self._cross_covariance, axis=0
        )
        for rows, missing_indices, covariances in self._gaps:
            variance[rows[:, None], latent_indices] += np.sum(
                gain[missing_indices] * (covariances @ gain[missing_indices]), axis=1
            )
            if len(self._exact_indices):
                variance[rows[:, None], self._exact_indices[missing_indices]] = np.einsum(
                    "nii->ni", covariances
                )
        variance = np.maximum(variance, self._min_variance)
        return variance.reshape(len(variance), *self._prior_mean.shape)

    @cached_property
    def squared_mahalanobis(self) -> Array:
        """Squared Mahalanobis distance of each contour's observations, of shape (n_contours,)."""
        deviations = self._imputed_deviations
        return np.asarray(np.einsum("ij,ij->i", deviations @ self._precision, deviations))

    @cached_property
    def log_determinant(self) -> Array:
        """Log determinant of the prior covariance of each contour's observations."""
        result = np.full(len(self._deviations), np.linalg.slogdet(self._observation_covariance)[1])
        for rows, _, covariances in self._gaps:
            result[rows] -= np.linalg.slogdet(covariances)[1]
        return result

    @cached_property
    def scatter(self) -> Array:
        """Sum of the posterior covariances, of shape (n_coordinates, n_coordinates)."""
        if not (self._gaps or len(self._latent_indices)):
            return np.zeros(self._prior_covariance.shape)
        n_contours, n_observations = self._deviations.shape
        missing_scatter = np.zeros((n_observations, n_observations))
        for rows, missing_indices, covariances in self._gaps:
            cells = missing_indices[:, :, None] * n_observations + missing_indices[:, None]
            weights = covariances * (len(rows) // len(covariances))
            np.add.at(missing_scatter.reshape(-1), cells.ravel(), weights.ravel())
        exact, latent, gain = self._exact_indices, self._latent_indices, self._gain
        scatter, mixed_scatter = np.empty_like(self._prior_covariance), missing_scatter @ gain
        scatter[latent[:, None], latent] = gain.T @ mixed_scatter + n_contours * (
            self._prior_covariance[latent[:, None], latent] - self._cross_covariance.T @ gain
        )
        if len(exact):
            scatter[exact[:, None], exact] = missing_scatter
            scatter[exact[:, None], latent] = mixed_scatter
            scatter[latent[:, None], exact] = mixed_scatter.T
        return scatter

    @cached_property
    def _precision(self) -> Array:
        return invert_covariance(self._observation_covariance)

    @cached_property
    def _gain(self) -> Array:
        """Regression coefficients of the coordinates that are not observed exactly."""
        if not len(self._latent_indices):
            return self._cross_covariance
        return self._precision @ self._cross_covariance

    @cached_property
    def _gaps(self) -> list[tuple[np.ndarray, np.ndarray, Array]]:
        """Batches of rows, with their missing observations and the covariances of those.

        The last two have one entry per row, or a single entry that all rows share.
        """
        missing_counts, batches = self._is_missing.sum(axis=1), []
        for count in np.unique(missing_counts[missing_counts > 0]):
            rows = np.flatnonzero(missing_counts == count)
            if len(rows) * count**2 >= 4 * _MIN_SHARED_ENTRIES:
                is_shared = np.zeros(len(rows), dtype=bool)
                for pattern, indices in group_rows_by_mask(self._is_missing[rows]):
                    if len(indices) * count**2 >= _MIN_SHARED_ENTRIES:
                        batches.append((rows[indices], np.flatnonzero(pattern)[None]))
                        is_shared[indices] = True
                rows = rows[~is_shared]
            batch_size = max(_MAX_BATCH_ENTRIES // (count * self._prior_mean.size), 1)
            for start in range(0, len(rows), batch_size):
                batch = rows[start : start + batch_size]
                batches.append((batch, self._is_missing[batch].nonzero()[1].reshape(-1, count)))
        return [
            (rows, indices, np.linalg.inv(self._precision[indices[:, :, None], indices[:, None]]))
            for rows, indices in batches
        ]

    @cached_property
    def _imputed_deviations(self) -> Array:
        if not self._is_missing.any():
            return self._deviations
        deviations, weighted = self._deviations.copy(), self._deviations @ self._precision
        for rows, missing_indices, covariances in self._gaps:
            cells = rows[:, None], missing_indices
            by_matrix = weighted[cells].reshape(len(covariances), -1, missing_indices.shape[1])
            deviations[cells] = -(by_matrix @ covariances).reshape(len(rows), -1)
        return deviations
