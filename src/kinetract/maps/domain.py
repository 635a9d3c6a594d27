"""The domain of a map: the scale, span and extent of its training inputs."""

from functools import cached_property

import numpy as np

from ..data.archive import Stored
from ..data.arrays import Array
from .neighborhoods import find_neighborhoods
from .training import assign_clusters, sample_indices

# A direction with a smaller standard deviation, in standardized units, is rounding error.
_MIN_AXIS_STD = 1e-5
_OFF_SPAN_TOLERANCE = 1e-3
_REFERENCE_ROWS = 4000
_PROBE_COUNT = 1000
_QUANTIZATION_STEPS = 2.0**22


def compute_mean_and_scale(values: Array) -> tuple[Array, Array, np.ndarray]:
    """Compute the parameters that standardize each column.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_columns)
        Finite values.

    Returns
    -------
    mean, scale : ndarray of shape (n_columns,)
        Mean and standard deviation; the scale of a constant column is 1.
    is_varying : ndarray of bool, shape (n_columns,)
        False for constant columns.
    """
    mean, std = values.mean(axis=0), values.std(axis=0)
    is_varying = np.ptp(values, axis=0) > 1e-14 * np.abs(mean)
    return np.where(is_varying, mean, values[0]), np.where(is_varying, std, 1.0), is_varying


def quantize(standardized: Array, grid: float = _QUANTIZATION_STEPS) -> Array:
    """Round to a fine grid, so that optimization follows the same path in any units.

    Parameters
    ----------
    standardized : ndarray
        Standardized values.
    grid : float
        Grid steps per unit.

    Returns
    -------
    ndarray
        The rounded values.
    """
    return np.round(standardized * grid) / grid


class Domain(Stored):
    """The region covered by the training inputs of a map.

    `outside` uses summaries only: `lower_bound`, `upper_bound`, `neighborhood_means` and
    `max_distance`. `minimum`, `maximum`, `reference_samples` and `cluster_labels` come from single
    samples, and are None after saving and loading.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_inputs)
        Inputs, in their original units.
    groups : array-like of shape (n_samples,), optional
        Group label of each row. The rows of a group are held out together.
    extent : ndarray of shape (n_samples, n_inputs), optional
        The rows that define `outside`, if they differ from `X`: the inputs before calibration.

    Attributes
    ----------
    mean, scale : ndarray of shape (n_inputs,)
        ``(X - mean) / scale`` are the standardized inputs.
    axes : ndarray of shape (n_inputs, rank)
        Orthonormal directions in which the standardized inputs vary.
    axis_std : ndarray of shape (rank,)
        Standard deviation along each axis.
    """

    # Format 1 measured distances to the samples themselves, and its models still do.
    uses_reference_samples = False

    def __init__(
        self, X: Array, groups: np.ndarray | None = None, *, extent: Array | None = None
    ) -> None:
        self.mean, self.scale, self.is_varying = compute_mean_and_scale(X)
        standardized = (X - self.mean) / self.scale * self.is_varying
        variances, axes = np.linalg.eigh(standardized.T @ standardized / len(X))
        has_variance = variances > _MIN_AXIS_STD**2
        self.axes = axes[:, has_variance] * self.is_varying[:, None]
        self.axis_std = np.sqrt(variances[has_variance])
        self.minimum, self.maximum = X.min(axis=0), X.max(axis=0)
        rows = sample_indices(len(X), _REFERENCE_ROWS)
        extent = X if extent is None else extent
        self.reference_samples = self.whiten(extent[rows]).astype(np.float32)
        self.cluster_labels = assign_clusters(len(X), groups)[rows]
        margin = np.ptp(extent, axis=0) * max(0.05, 5 / len(rows))
        self.lower_bound, self.upper_bound = (
            extent.min(axis=0) - margin,
            extent.max(axis=0) + margin,
        )

    @property
    def rank(self) -> int:
        """Number of independent directions in which the inputs vary."""
        return len(self.axis_std)

    @property
    def whitening(self) -> Array:
        """Matrix (n_inputs, rank) from ``X - mean`` to uncorrelated, unit-variance coordinates."""
        return self.axes / self.axis_std / self.scale[:, None]

    @property
    def coloring(self) -> Array:
        """Matrix (n_inputs, rank) whose transpose maps whitened coordinates to ``X - mean``."""
        return self.axes * self.axis_std * self.scale[:, None]

    @property
    def standardization(self) -> Array:
        """Matrix (n_inputs, n_inputs) that standardizes ``X - mean`` within the span of the data.

        A function of these coordinates has the minimum-norm gradient where inputs are collinear.
        """
        span = np.eye(self.rank) if self.rank == len(self.mean) else self.axes @ self.axes.T
        return span / self.scale[:, None]

    @property
    def is_unidentifiable(self) -> np.ndarray:
        """For each input, whether it is constant or collinear, with no identifiable derivative."""
        return (self.axes**2).sum(axis=1) < 1 - _OFF_SPAN_TOLERANCE**2

    def whiten(self, X: Array) -> Array:
        """Transform inputs to uncorrelated coordinates of unit variance.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs, in their original units.

        Returns
        -------
        ndarray of shape (n_samples, rank)
            Whitened inputs.
        """
        return (X - self.mean) @ self.whitening

    def standardize(self, X: Array) -> Array:
        """Standardize inputs, project them on the span of the data, and quantize them.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs, in their original units.

        Returns
        -------
        ndarray of shape (n_samples, n_inputs)
            Standardized inputs for training.
        """
        return quantize((X - self.mean) @ self.standardization)

    def is_off_span(self, X: Array) -> np.ndarray:
        """Flag rows that deviate in a direction in which the training inputs do not vary.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs, in their original units.

        Returns
        -------
        ndarray of bool, shape (n_samples,)
            True for rows off the span.
        """
        standardized = (X - self.mean) / self.scale * self.is_varying
        residual = standardized - standardized @ self.axes @ self.axes.T
        constant_differs = ~self.is_varying & (
            np.abs(X - self.mean) > 1e-6 * np.abs(self.mean) + 1e-12
        )
        return (np.abs(residual) > _OFF_SPAN_TOLERANCE).any(axis=1) | constant_differs.any(axis=1)

    def outside(self, X: Array) -> np.ndarray:
        """Flag rows that are out of range, off the span, or in a gap between the samples.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs, in their original units.

        Returns
        -------
        ndarray of bool, shape (n_samples,)
            True for rows outside the domain.
        """
        is_out_of_range = self.is_varying & ((self.lower_bound > X) | (self.upper_bound < X))
        is_outside = is_out_of_range.any(axis=1) | self.is_off_span(X)
        if self.uses_reference_samples:
            centers, max_distance = self.reference_samples, self._max_sample_distance
        else:
            centers, max_distance = self.neighborhood_means, self.max_distance
        is_outside[~is_outside] = (
            _compute_min_distances(self.whiten(X[~is_outside]), centers) > max_distance
        )
        return is_outside

    def compute_representative_inputs(self) -> Array:
        """Compute rows that are distributed like the training inputs, from the summaries.

        Returns
        -------
        ndarray of shape (n_rows, n_inputs)
            The neighborhood means, rescaled to the inputs' mean and covariance, in their units.
        """
        if self.uses_reference_samples:
            whitened = self.reference_samples
        elif len(self.neighborhood_means) > 2 * self.rank:
            centered = self.neighborhood_means - self.neighborhood_means.mean(axis=0, dtype=float)
            left, _, right = np.linalg.svd(centered, full_matrices=False)
            whitened = left @ right * np.sqrt(len(centered))
        else:  # Too few means to span the inputs.
            whitened = np.vstack([np.eye(self.rank), -np.eye(self.rank)]) * np.sqrt(self.rank)
        return self.mean + (whitened * self.axis_std) @ self.axes.T * self.scale

    @cached_property
    def neighborhood_means(self) -> np.ndarray:
        """Whitened means of neighboring samples, `(n_means, rank)`, which cover every sample."""
        means: np.ndarray = self.reference_samples[self._neighborhoods].mean(axis=1)
        return means

    @cached_property
    def max_distance(self) -> float:
        """The whitened distance from every neighborhood mean beyond which a row is outside."""
        return self._estimate_max_distance(self.neighborhood_means, self._neighborhoods)

    @cached_property
    def _max_sample_distance(self) -> float:
        return self._estimate_max_distance(
            self.reference_samples, np.arange(len(self.reference_samples))[:, None]
        )

    @cached_property
    def _neighborhoods(self) -> np.ndarray:
        """Neighborhoods that cover the samples. They are too few to be solved for the samples."""
        samples = self.reference_samples.astype(np.float64)
        candidates = find_neighborhoods(samples, np.arange(len(samples)))
        # The most isolated samples come first, so the choice is independent of row order.
        radii = np.linalg.norm(samples[candidates[:, 1:]] - samples[:, None], axis=2).sum(axis=1)
        covered: set[int] = set()
        selected = []
        for members in candidates[np.argsort(-radii, kind="stable")].tolist():
            if members[0] not in covered:
                covered.update(members)
                selected.append(members)
        return np.array(selected)

    def _estimate_max_distance(self, centers: np.ndarray, members: np.ndarray) -> float:
        """Return 1.15 times the 99th percentile of sample distances to other clusters' centers."""
        rows = sample_indices(len(self.reference_samples), _PROBE_COUNT)
        is_excluded = np.zeros((len(rows), len(centers)), dtype=bool)
        for member_clusters in self.cluster_labels[members].T:
            is_excluded |= self.cluster_labels[rows, None] == member_clusters
        is_excluded[is_excluded.all(axis=1)] = False
        distances = _compute_min_distances(self.reference_samples[rows], centers, is_excluded)
        return max(1.15 * float(np.quantile(distances, 0.99)), 0.01)


def _compute_min_distances(
    points: np.ndarray, centers: np.ndarray, is_excluded: np.ndarray | None = None
) -> Array:
    """Return each point's distance to the nearest center not marked in `is_excluded[point]`."""
    centers = centers.astype(np.float64)
    norms = (centers**2).sum(axis=1) / 2
    max_scores = np.empty(len(points))
    for start in range(0, len(points), 32):
        block = slice(start, start + 32)
        scores = points[block] @ centers.T
        scores -= norms
        if is_excluded is not None:
            scores[is_excluded[block]] = -np.inf
        max_scores[block] = scores.max(axis=1)
    return np.sqrt(np.maximum((points**2).sum(axis=1) - 2 * max_scores, 0))
