"""Accuracy and error correlation of a map, estimated from its cross-validated predictions."""

from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from ..data.archive import Stored
from ..data.arrays import Array
from ..data.numerics import compute_matrix_sqrt
from .domain import compute_mean_and_scale
from .training import sample_indices

_MAX_PLOTTED_ROWS, _LARGEST_ERROR_COUNT = 2000, 8


class HeldOutScores(Stored):
    """Cross-validated accuracy of a map.

    `row_indices`, `observed`, `predicted`, `linear_predicted` and `is_outlier` retain up to 2,000
    scored rows. They and `largest_errors` hold participant data, and are None after saving and
    loading.

    Parameters
    ----------
    row_indices : ndarray of int, shape (n_samples,)
        Indices of the scored rows in the table passed to `fit`.
    observed : ndarray of shape (n_samples, n_outputs)
        Measured outputs.
    predicted : ndarray of shape (n_samples, n_outputs)
        Cross-validated predictions of the map.
    linear_predicted : ndarray of shape (n_samples, n_outputs)
        Cross-validated predictions of the linear baseline.
    cluster_labels : ndarray of int, shape (n_samples,)
        Cluster of each row, from 0. Different clusters are assumed independent.
    is_outlier : ndarray of bool, shape (n_samples, n_outputs)
        The values that the fit excluded.

    Attributes
    ----------
    rmse, r2, linear_rmse, linear_r2 : ndarray of shape (n_outputs,)
        RMS error, in output units, and R² of the map and the baseline, including outliers.
    inlier_rmse : ndarray of shape (n_outputs,)
        RMS error of the map without the outliers.
    explains : ndarray of bool, shape (n_outputs,)
        Whether R² is positive and the predictions covary significantly with the observations,
        both without the outliers.
    sample_count : int
        Number of scored rows.
    largest_errors : tuple of ndarray
        Row, output, observed and predicted value of the largest errors relative to `rmse`.
    """

    def __init__(
        self,
        row_indices: np.ndarray,
        observed: Array,
        predicted: Array,
        linear_predicted: Array,
        cluster_labels: np.ndarray,
        is_outlier: np.ndarray,
    ) -> None:
        _, scale, is_varying = compute_mean_and_scale(observed)
        self.sample_count = len(row_indices)
        self.rmse = np.sqrt(np.mean((observed - predicted) ** 2, axis=0))
        self.linear_rmse = np.sqrt(np.mean((observed - linear_predicted) ** 2, axis=0))
        self.r2 = np.where(is_varying, 1 - (self.rmse / scale) ** 2, 0.0)
        self.linear_r2 = np.where(is_varying, 1 - (self.linear_rmse / scale) ** 2, 0.0)
        self.inlier_rmse, self.explains = self.rmse.copy(), np.zeros(len(scale), dtype=bool)
        for output in np.flatnonzero(is_varying):
            rows = ~is_outlier[:, output]
            values, estimates = observed[rows][:, [output]], predicted[rows][:, [output]]
            self.inlier_rmse[output] = np.sqrt(np.mean((values - estimates) ** 2))
            self.explains[output] = (
                self.inlier_rmse[output] < values.std()
                and _test_positive_covariance(values, estimates, cluster_labels[rows])[0]
            )
        normalized_errors = np.abs(observed - predicted) / np.maximum(self.rmse, 1e-300)
        largest_rows = np.argsort(-normalized_errors.max(axis=1), kind="stable")[
            :_LARGEST_ERROR_COUNT
        ]
        cells = largest_rows, normalized_errors[largest_rows].argmax(axis=1)
        self.largest_errors = row_indices[largest_rows], cells[1], observed[cells], predicted[cells]
        plotted_rows = sample_indices(len(row_indices), _MAX_PLOTTED_ROWS)
        self.row_indices, self.observed = row_indices[plotted_rows], observed[plotted_rows]
        self.predicted = predicted[plotted_rows]
        self.linear_predicted = linear_predicted[plotted_rows]
        self.is_outlier = is_outlier[plotted_rows]

    @cached_property
    def inlier_rmse(self) -> Array:
        """For a file that lacks this field, `rmse`: its fit excluded no outliers."""
        return self.rmse

    def compute_error_correlation_sqrt(self) -> Array:
        """Compute a matrix square root of `error_correlation`.

        Returns
        -------
        ndarray of shape (n_outputs, n_outputs)
            Transforms independent standard normal draws into correlated ones.
        """
        return compute_matrix_sqrt(self.error_correlation)

    @cached_property
    def output_range(self) -> Array:
        """The 0.5th and 99.5th percentiles of the predictions, `(2, outputs)`."""
        return np.quantile(self.predicted, [0.005, 0.995], axis=0)

    @cached_property
    def error_correlation(self) -> Array:
        """The correlation between the outputs' errors, `(outputs, outputs)`."""
        errors = self.observed - self.predicted
        if self.is_outlier is not None:
            errors[self.is_outlier] = 0
        norms = np.linalg.norm(errors, axis=0)
        normalized_errors = errors / np.where(norms > 0, norms, 1)
        correlation: Array = normalized_errors.T @ normalized_errors
        np.fill_diagonal(correlation, 1)
        return correlation


def estimate_jacobian_inflation(
    whitened: Array, errors: Array, cluster_labels: np.ndarray
) -> Array:
    """Estimate how within-cluster error correlation inflates the Jacobian covariance.

    Parameters
    ----------
    whitened : ndarray of shape (n_samples, rank)
        Whitened inputs.
    errors : ndarray of shape (n_samples, n_outputs)
        Cross-validated residuals.
    cluster_labels : ndarray of int, shape (n_samples,)
        Cluster of each row, from 0. Different clusters are assumed independent.

    Returns
    -------
    ndarray of shape (n_outputs, rank, rank)
        The cluster-robust sandwich estimate relative to its value for independent rows, in whitened
        coordinates; the identity unless clustering is significant.
    """
    rank = whitened.shape[1]
    inflation = np.tile(np.eye(rank), (errors.shape[1], 1, 1))
    for output, error in enumerate(errors.T):
        scores = whitened * error[:, None]
        independent_variance = np.sum(scores**2)
        if independent_variance == 0:
            continue
        cluster_sums = sum_by_cluster(scores, cluster_labels)
        sandwich = cluster_sums.T @ cluster_sums * rank / independent_variance
        factor = np.trace(sandwich) / rank
        if factor > 1 + 2 * np.sqrt(2 / (len(cluster_sums) * rank)):
            # Few clusters determine the scale of the estimate but not its shape, so it is shrunk.
            sandwich_weight = len(cluster_sums) / (len(cluster_sums) + rank)
            inflation[output] = sandwich_weight * sandwich + (
                1 - sandwich_weight
            ) * factor * np.eye(rank)
    return inflation


def _test_positive_covariance(
    observed: Array, predicted: Array, cluster_labels: np.ndarray
) -> np.ndarray:
    """Test, with a cluster-robust t test, that predictions increase with the observations."""
    products = (observed - observed.mean(axis=0)) * (predicted - predicted.mean(axis=0))
    # The products are squared below, which would overflow or underflow in extreme units.
    products /= compute_mean_and_scale(observed)[1] ** 2
    mean = products.mean(axis=0)
    cluster_sums = sum_by_cluster(products - mean, cluster_labels)
    degrees_of_freedom = max(len(cluster_sums) - 1, 1)
    standard_error = np.sqrt(
        (cluster_sums**2).sum(axis=0) * len(cluster_sums) / degrees_of_freedom
    ) / len(products)
    is_significant = mean > stdtrit(degrees_of_freedom, 0.975) * standard_error
    # One extreme row can dominate the standard error and fail the test for a nearly exact map.
    return is_significant | (
        np.mean((observed - predicted) ** 2, axis=0) < 0.05 * observed.var(axis=0)
    )


def sum_by_cluster(values: Array, cluster_labels: np.ndarray) -> Array:
    """Sum the rows of each cluster.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_columns)
        Values to sum.
    cluster_labels : ndarray of int, shape (n_samples,)
        Cluster of each row, from 0. Different clusters are assumed independent.

    Returns
    -------
    ndarray of shape (n_clusters, n_columns)
        Sums of the non-empty clusters.
    """
    sums: np.ndarray = np.column_stack([np.bincount(cluster_labels, column) for column in values.T])
    return sums[np.bincount(cluster_labels) > 0]
