"""A Gaussian distribution over contours, and conditioning on observed points."""

import numpy as np
from numpy.typing import ArrayLike

from ...data.archive import Stored
from ...data.arrays import Array
from .posterior import Posterior, invert_covariance

# Fraction of the mean variance. Each fan point moves along one line, so covariances can be
# singular.
_JITTER = 1e-8
# 95% chi-squared quantiles: the squared radius of a region in standard deviations, by n_dims.
CHI_SQUARE_95 = {2: 5.991, 3: 7.815}


class Gaussian(Stored):
    """A multivariate normal distribution over contours.

    An observation is either a point, selected by its index, or a weighted sum of points,
    selected by a row of weights.

    Parameters
    ----------
    mean : array-like of shape (n_points, n_dims)
        Mean contour.
    covariance : array-like of shape (n_points * n_dims, n_points * n_dims)
        Covariance of the coordinates, in the order x0, y0, x1, y1, ...

    Examples
    --------
    >>> pair = Gaussian(np.zeros((2, 1)), [[1, 0.5], [0.5, 1]])
    >>> pair.compute_posterior([[[2.0]]], [0]).mean.round(3).ravel().tolist()
    [2.0, 1.0]
    """

    def __init__(self, mean: ArrayLike, covariance: ArrayLike) -> None:
        self.mean: Array = np.asarray(mean, dtype=np.float64)
        self.covariance: Array = np.asarray(covariance, dtype=np.float64)

    def check_state(self) -> None:
        """Raise ValueError if the shapes of a loaded mean and covariance are inconsistent."""
        if self.mean.ndim != 2 or self.covariance.shape != (self.mean.size,) * 2:
            raise ValueError(
                f"mean {self.mean.shape} and covariance {self.covariance.shape} differ"
            )

    @property
    def variance(self) -> Array:
        """The variance of each coordinate, of shape (n_points, n_dims)."""
        return np.diag(self.covariance).reshape(self.mean.shape)

    def marginalize(self, selector: ArrayLike) -> Gaussian:
        """Compute the marginal distribution of points or of weighted sums of points.

        Parameters
        ----------
        selector : ndarray of shape (n_observations,) or (n_observations, n_points)
            Point indices, or one row of point weights per observation.

        Returns
        -------
        Gaussian
            Distribution of the selected points.
        """
        selector = np.asarray(selector)
        if selector.ndim == 2:
            return Gaussian(
                selector @ self.mean,
                self._select_rows(self._select_rows(self.covariance, selector).T, selector),
            )
        columns = get_coordinate_indices(selector, self.mean.shape[1])
        return Gaussian(self.mean[selector], self.covariance[columns[:, None], columns])

    def apply_transform(self, matrix: Array, offset: ArrayLike = 0.0) -> Gaussian:
        """Compute the distribution of ``matrix @ point + offset``.

        Parameters
        ----------
        matrix : ndarray of shape (n_dims, n_dims) or (n_points, n_dims, n_dims)
            One matrix for all points, or one per point.
        offset : float or array-like of shape (n_dims,), default=0
            Translation.

        Returns
        -------
        Gaussian
            The transformed distribution.
        """
        n_points, n_dims = self.mean.shape
        left_product = matrix @ self.covariance.reshape(n_points, n_dims, -1)
        left_product = left_product.reshape(-1, self.mean.size).T.reshape(n_points, n_dims, -1)
        mean = (matrix @ self.mean[..., None])[..., 0] + np.asarray(offset)
        return Gaussian(mean, (matrix @ left_product).reshape(mean.size, mean.size))

    def add_covariance(self, added_covariance: Array) -> Gaussian:
        """Add a matrix to the covariance.

        Parameters
        ----------
        added_covariance : ndarray of shape (n_points * n_dims, n_points * n_dims)
            Positive semidefinite matrix.

        Returns
        -------
        Gaussian
            A new distribution with the same mean.
        """
        return Gaussian(self.mean, self.covariance + added_covariance)

    def add_smooth_covariance(self, smooth_variance_ratio: float) -> Gaussian:
        """Add variation that is smooth along the contour.

        Parameters
        ----------
        smooth_variance_ratio : float
            Added variance, as a multiple of the median coordinate variance.

        Returns
        -------
        Gaussian
            A new distribution with the same mean.
        """
        if not smooth_variance_ratio:
            return self
        n_points, n_dims = self.mean.shape
        smooth_covariance = compute_smooth_covariance(
            np.linspace(0, 1, n_points), n_dims, length_scale=0.4
        )
        return self.add_covariance(
            smooth_variance_ratio * np.median(self.variance) * smooth_covariance
        )

    def sample(self, n_contours: int, rng: np.random.Generator) -> Array:
        """Draw random contours.

        Parameters
        ----------
        n_contours : int
            Number of contours.
        rng : numpy.random.Generator
            Random number generator.

        Returns
        -------
        ndarray of shape (n_contours, n_points, n_dims)
            Simulated contours.
        """
        cholesky_factor = np.linalg.cholesky(add_jitter(self.covariance))
        draws = rng.standard_normal((n_contours, self.mean.size)) @ cholesky_factor.T
        return self.mean + draws.reshape(n_contours, *self.mean.shape)

    def compute_regression(
        self, selector: ArrayLike, *, noise_std: ArrayLike = 0.0
    ) -> tuple[Array, Array]:
        """Compute the linear regression of the contour on a set of observations.

            E[y | x] = m_y + gain @ (x - m_x)

        where y is the flattened contour, x the flattened observations, and m their means.

        Parameters
        ----------
        selector : ndarray of shape (n_observations,) or (n_observations, n_points)
            Point indices, or one row of point weights per observation.
        noise_std : float or array-like of shape (n_observations,), default=0
            Standard deviation of each observed coordinate.

        Returns
        -------
        gain : ndarray of shape (n_points * n_dims, n_observations * n_dims)
            Regression coefficients.
        covariance : ndarray of shape (n_points * n_dims, n_points * n_dims)
            Posterior covariance.
        """
        cross_covariance, observation_covariance = self._compute_observation_moments(
            np.asarray(selector), noise_std
        )
        gain = cross_covariance.T @ invert_covariance(observation_covariance)
        return gain, self.covariance - gain @ cross_covariance

    def compute_posterior(
        self,
        observations: ArrayLike,
        selector: ArrayLike | None = None,
        *,
        noise_std: ArrayLike = 0.0,
    ) -> Posterior:
        """Compute the posterior of each contour, conditional on its observations.

        Parameters
        ----------
        observations : array-like of shape (n_contours, n_observations, n_dims)
            Observed coordinates; NaN marks a missing observation.
        selector : ndarray of shape (n_observations,) or (n_observations, n_points), optional
            Point indices, or one row of point weights per observation. All points by default.
        noise_std : float or array-like of shape (n_observations,), default=0
            Standard deviation of each observed coordinate.

        Returns
        -------
        Posterior
            Means, variances and Mahalanobis distances.
        """
        observations = np.asarray(observations, dtype=np.float64)
        n_contours, (n_points, n_dims) = len(observations), self.mean.shape
        selector = np.arange(n_points) if selector is None else np.asarray(selector)
        is_observed = np.isfinite(observations).all(axis=2)
        is_ever_observed = is_observed.any(axis=0)
        selector = selector[is_ever_observed]
        noise_std = np.broadcast_to(noise_std, is_ever_observed.shape)[is_ever_observed]
        cross_covariance, observation_covariance = self._compute_observation_moments(
            selector, noise_std
        )
        expected = selector @ self.mean if selector.ndim == 2 else self.mean[selector]
        deviations = observations[:, is_ever_observed] - expected
        deviations[~is_observed[:, is_ever_observed]] = np.nan
        is_exact = selector.ndim == 1 and not noise_std.any()
        return Posterior(
            self.mean,
            self.covariance,
            deviations.reshape(n_contours, len(cross_covariance)),
            observation_covariance=observation_covariance,
            cross_covariance=cross_covariance,
            exact_indices=get_coordinate_indices(selector, n_dims) if is_exact else np.arange(0),
            min_variance=self._min_variance,
        )

    @property
    def _min_variance(self) -> float:
        return _JITTER * float(np.trace(self.covariance)) / self.mean.size

    def _compute_observation_moments(
        self, selector: np.ndarray, noise: ArrayLike
    ) -> tuple[Array, Array]:
        """Return the observations' cross-covariance with the contour, and their covariance."""
        if selector.ndim == 1 and np.array_equal(selector, np.arange(len(self.mean))):
            cross_covariance, covariance = self.covariance, self.covariance.copy()
        else:
            cross_covariance = self._select_rows(self.covariance, selector)
            covariance = self._select_rows(cross_covariance.T, selector)
        noise_variance = np.repeat(
            np.broadcast_to(np.square(noise), len(selector)), self.mean.shape[1]
        )
        covariance[np.diag_indices_from(covariance)] += noise_variance + self._min_variance
        return cross_covariance, covariance

    def _select_rows(self, matrix: Array, selector: np.ndarray) -> Array:
        """Apply `selector` to `matrix`, which has one row per coordinate."""
        by_point = matrix.reshape(len(self.mean), -1)
        selected = selector @ by_point if selector.ndim == 2 else by_point[selector]
        return selected.reshape(len(selector) * self.mean.shape[1], matrix.shape[1])


def get_coordinate_indices(point_indices: np.ndarray, n_dims: int) -> np.ndarray:
    """Convert point indices to indices into a flattened contour.

    Parameters
    ----------
    point_indices : ndarray of int, shape (..., n_selected)
        Point indices.
    n_dims : int
        Number of spatial dimensions, 2 or 3.

    Returns
    -------
    ndarray of int, shape (..., n_selected * n_dims)
        The corresponding rows of a covariance matrix.
    """
    rows = point_indices[..., None] * n_dims + np.arange(n_dims)
    return rows.reshape(*point_indices.shape[:-1], point_indices.shape[-1] * n_dims)


def add_jitter(covariance: Array) -> Array:
    """Regularize a covariance matrix for Cholesky factorization.

    Parameters
    ----------
    covariance : ndarray of shape (n, n)
        Positive semidefinite matrix.

    Returns
    -------
    ndarray of shape (n, n)
        A copy with 1e-8 times the mean variance added to the diagonal.
    """
    return add_white_noise(covariance, _JITTER * np.trace(covariance) / len(covariance))


def add_white_noise(covariance: Array, variance: float) -> Array:
    """Add independent noise to each coordinate.

    Parameters
    ----------
    covariance : ndarray of shape (n, n)
        Covariance matrix.
    variance : float
        Variance of the noise.

    Returns
    -------
    ndarray of shape (n, n)
        A copy with `variance` added to the diagonal.
    """
    result = covariance.copy()
    result.flat[:: len(result) + 1] += variance
    return result


def compute_smooth_covariance(positions: Array, n_dims: int, *, length_scale: float = 0.5) -> Array:
    """Compute a unit-variance Matérn 3/2 covariance, which resembles a cubic spline prior.

        k(d) = (1 + s) exp(-s),  s = sqrt(3) d / l

    where d is the distance between two positions and l the length scale.

    Parameters
    ----------
    positions : ndarray of shape (n_points,)
        Positions along the contour.
    n_dims : int
        Number of spatial dimensions, 2 or 3.
    length_scale : float, default=0.5
        Length scale, in the unit of `positions`.

    Returns
    -------
    ndarray of shape (n_points * n_dims, n_points * n_dims)
        Covariance with independent axes.
    """
    scaled_distances = np.sqrt(3) * np.abs(positions[:, None] - positions) / length_scale
    return expand_to_coordinates((1 + scaled_distances) * np.exp(-scaled_distances), n_dims)


def expand_to_coordinates(matrix: Array, n_dims: int) -> Array:
    """Expand a matrix over points to one over coordinates: ``kron(matrix, eye(n_dims))``.

    Parameters
    ----------
    matrix : ndarray of shape (n_rows, n_columns)
        One entry per pair of points.
    n_dims : int
        Number of spatial dimensions, 2 or 3.

    Returns
    -------
    ndarray of shape (n_rows * n_dims, n_columns * n_dims)
        The matrix, applied to each axis independently.
    """
    expanded = np.zeros((len(matrix) * n_dims, matrix.shape[1] * n_dims))
    for axis in range(n_dims):
        expanded[axis::n_dims, axis::n_dims] = matrix
    return expanded
