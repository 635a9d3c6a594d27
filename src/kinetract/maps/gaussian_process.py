"""A sparse Gaussian process with a linear trend, fitted to all rows with known hyperparameters."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.archive import Stored
from ..data.arrays import Array
from .bases import (
    RadialBasisFunctions,
    compute_squared_distances,
    evaluate_kernel,
    iterate_row_blocks,
    select_centers,
)
from .cholesky import (
    compute_cholesky,
    compute_inverse_cholesky,
    multiply_triangular,
    solve_cholesky,
)
from .hyperparameters import JITTER, MIN_PENALTY, Metric
from .neighborhoods import average_neighborhoods
from .row_noise import RowNoise
from .training import sample_indices

_MAX_CANDIDATES = 4000
_BLOCK_ROWS = 2048
# At its lower bound the penalty exceeds its optimum, and the posterior is about half as wide.
_MIN_PENALTY_INFLATION = 4
# Above this noise fraction, further bases only add detail that the data cannot resolve.
_HIGH_NOISE_VARIANCE, _HIGH_NOISE_MAX_BASES = 0.05, 350
_MAX_INTERPOLATION_NOISE, _NOISE_FREE_VARIANCE = 0.005, 1e-5


class GaussianProcess(Stored):
    """The posterior ``bases.predict(Z) + Z @ linear_coef + intercept``, with its covariance.

    The features are the bases times ``whitening.T``, the inputs and a constant. With ``F =
    covariance_factor``, their weights have covariance ``noise_variance * F.T @ F``. The bases have
    prior variance ``noise_variance / penalty``.
    """

    bases: RadialBasisFunctions
    linear_coef: Array
    intercept: Array
    whitening: Array
    covariance_factor: Array
    noise_variance: Array
    penalty: float

    def compute_features(self, Z: Array) -> Array:
        """Compute the whitened bases, the inputs and a constant.

        Parameters
        ----------
        Z : ndarray of shape (n_samples, n_inputs)
            Standardized inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_bases + n_inputs + 1)
            The feature matrix.
        """
        basis_count = len(self.whitening)
        features = np.ones((len(Z), basis_count + Z.shape[1] + 1))
        design = np.empty((len(Z), basis_count))
        for rows in iterate_row_blocks(len(Z), basis_count):
            design[rows] = self.bases.build_design_matrix(Z[rows])
        features[:, :basis_count] = multiply_triangular(self.whitening, design.T).T
        features[:, basis_count:-1] = Z
        return features

    def predict(self, Z: Array) -> Array:
        """Compute the posterior mean.

        Parameters
        ----------
        Z : ndarray of shape (n_samples, n_inputs)
            Standardized inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
            Standardized outputs.
        """
        return self.bases.predict(Z) + Z @ self.linear_coef + self.intercept

    def compute_jacobian(self, Z: Array) -> Array:
        """Compute the derivative of the posterior mean.

        Parameters
        ----------
        Z : ndarray of shape (n_samples, n_inputs)
            Standardized inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs, n_inputs)
            The Jacobians, in standardized units.
        """
        projected = self.bases.compute_gradients(Z) @ self.bases.weights
        return (self.bases.projection @ projected + self.linear_coef).mT

    def compute_variance(self, Z: Array) -> Array:
        """Compute the predictive variance, including noise.

        Parameters
        ----------
        Z : ndarray of shape (n_samples, n_inputs)
            Standardized inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
            Variances of the standardized outputs.
        """
        return np.outer(1 + self.compute_variance_ratio(Z), self.noise_variance)

    def compute_variance_ratio(self, Z: Array) -> Array:
        """Compute the variance of the posterior mean, relative to the noise variance.

        Parameters
        ----------
        Z : ndarray of shape (n_samples, n_inputs)
            Standardized inputs.

        Returns
        -------
        ndarray of shape (n_samples,)
            The ratios.
        """
        features = self.compute_features(Z)
        unspanned = _compute_unspanned_ratio(self, features)
        return unspanned + (multiply_triangular(self.covariance_factor, features.T) ** 2).sum(
            axis=0
        )

    def compute_jacobian_covariance(self, Z: Array) -> Array:
        """Compute the posterior covariance of each output's gradient.

        Parameters
        ----------
        Z : ndarray of shape (n_samples, n_inputs)
            Standardized inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs, n_inputs, n_inputs)
            Covariances, in standardized units.
        """
        projection = self.bases.projection
        (inputs, rank), basis_count = projection.shape, len(self.whitening)
        gradients = self.bases.compute_gradients(Z).reshape(len(Z) * rank, basis_count)
        whitened = multiply_triangular(self.whitening, gradients.T).T
        factor = (whitened @ self.covariance_factor[:, :basis_count].T).reshape(
            len(Z), rank, len(self.covariance_factor)
        )
        factor = (
            projection @ factor + self.covariance_factor[:, basis_count : basis_count + inputs].T
        )
        whitened = whitened.reshape(len(Z), rank, basis_count)
        unspanned = (
            projection @ (np.eye(rank) - whitened @ whitened.mT) @ projection.T / self.penalty
        )
        return (factor @ factor.mT + unspanned)[:, None] * self.noise_variance[:, None, None]


@dataclass(frozen=True)
class HeldOutPredictions:
    """Cross-validated predictions `(n, outputs)`, and their variance `(n,)` over the noise's."""

    predicted: Array
    variance_ratio: Array


def fit_process(
    Z: Array,
    Y: Array,
    folds: np.ndarray,
    scored_rows: np.ndarray,
    metric: Metric,
    max_bases: int,
    noise: RowNoise | None = None,
) -> tuple[GaussianProcess, HeldOutPredictions]:
    """Fit a process, choosing its penalty by cross-validation.

    The noise model of the marginal likelihood is approximate, so its penalty is only the start.

    Parameters
    ----------
    Z : ndarray of shape (n_samples, n_inputs)
        Standardized inputs.
    Y : ndarray of shape (n_samples, n_outputs)
        Standardized outputs.
    folds : ndarray of int, shape (n_samples,)
        Cross-validation fold of each row.
    scored_rows : ndarray of int, shape (n_scored,)
        Rows on which to cross-validate.
    metric : Metric
        Kernel hyperparameters.
    max_bases : int
        Maximum number of basis functions.
    noise : RowNoise, optional
        Noise covariance of the rows; white by default.

    Returns
    -------
    process : GaussianProcess
        The fit to all rows.
    held_out : HeldOutPredictions
        Cross-validated predictions of the scored rows.
    """
    noise = noise or RowNoise.create_white(len(Z))
    process = _initialize_process(Z, metric, max_bases)
    basis_count = len(process.whitening)
    grams, moments, features = _accumulate_fold_moments(process, Z, Y, noise, folds, scored_rows)
    gram, moment = grams.sum(axis=0), moments.sum(axis=0)
    active_features = np.flatnonzero(np.concatenate([np.ones(basis_count), metric.trend, [1]]))
    test_rows = [np.flatnonzero(folds[scored_rows] == fold) for fold in range(len(grams))]
    scored_noise = noise.select_rows(scored_rows)
    # Rounding error in the sums grows with the rows.
    min_penalty = MIN_PENALTY * max(1, len(Z) / 2000)

    active_block = np.ix_(active_features, active_features)
    training_grams = [(gram - fold_gram)[active_block] for fold_gram in grams]
    del grams

    def factorize_system(active_gram: Array, penalty: float) -> Array:
        system = active_gram.copy()
        penalties = replace(metric, penalty=penalty).build_penalties(basis_count)
        system[np.diag_indices_from(system)] += np.maximum(penalties, min_penalty)
        return compute_cholesky(system)

    def solve_weights(lower: Array, moment: Array) -> Array:
        weights = np.zeros_like(moment)
        weights[active_features] = solve_cholesky(lower, moment[active_features])
        return weights

    def cross_validate(penalty: float) -> tuple[float, float, Array, list[Array]]:
        """Return the mean squared error, the penalty, the predictions and each fold's factor."""
        predicted = np.empty((len(scored_rows), Y.shape[1]))
        factors = [factorize_system(training_gram, penalty) for training_gram in training_grams]
        for rows, lower, fold_moment in zip(test_rows, factors, moments, strict=True):
            predicted[rows] = features[rows] @ solve_weights(lower, moment - fold_moment)
        errors = (predicted - Y[scored_rows]) / scored_noise.std[:, None]
        return float(np.mean(errors**2)), penalty, predicted, factors

    best = initial = cross_validate(max(metric.penalty, min_penalty))
    for factor in (0.1, 10) if basis_count else ():
        while min_penalty <= best[1] * factor <= 1e6:
            trial = cross_validate(best[1] * factor)
            if trial[0] > 0.99 * best[0]:
                break
            best = trial
        if best is not initial:
            break
    _, process.penalty, predicted, factors = best
    variance_ratio = _compute_unspanned_ratio(process, features)
    for rows, lower in zip(test_rows, factors, strict=True):
        test_features = features[rows][:, active_features].T
        solved = multiply_triangular(lower, test_features, inverse=True)
        variance_ratio[rows] += (solved**2).sum(axis=0)

    weights = solve_weights(factorize_system(gram[active_block], process.penalty), moment)
    process.bases.weights = process.whitening.T @ weights[:basis_count]
    process.linear_coef, process.intercept = weights[basis_count:-1], weights[-1]
    # Every coefficient is uncertain, including one that was shrunk or set to zero.
    prior_precisions = np.repeat(
        [process.penalty, 1e-9 * len(Z)], [basis_count, len(gram) - basis_count]
    )
    process.covariance_factor = compute_inverse_cholesky(gram + np.diag(prior_precisions))
    degrees_of_freedom = len(gram) - prior_precisions @ (process.covariance_factor**2).sum(axis=0)
    mse = np.mean(scored_noise.whiten(Y[scored_rows] - features @ weights) ** 2, axis=0)
    process.noise_variance = (
        mse / (1 - degrees_of_freedom / len(Z)) if degrees_of_freedom < 0.9 * len(Z) else mse * 10
    )
    if basis_count and metric.noise_variance < _NOISE_FREE_VARIANCE:
        # The residuals of an interpolant do not measure the scale of its posterior.
        errors = (predicted - Y[scored_rows]) ** 2 / (1 + variance_ratio[:, None])
        process.noise_variance = np.maximum(process.noise_variance, errors.mean(axis=0))
        process.noise_variance *= _MIN_PENALTY_INFLATION if process.penalty < 2 * min_penalty else 1
    return process, HeldOutPredictions(predicted, variance_ratio)


def _compute_unspanned_ratio(process: GaussianProcess, features: Array) -> Array:
    """Return the prior variance that the bases do not span at each row, over the noise's."""
    bases = features[:, : len(process.whitening)]
    unspanned = bool(len(process.whitening)) - np.einsum("ij,ij->i", bases, bases)
    return np.maximum(unspanned, 0) / process.penalty


def _initialize_process(Z: Array, metric: Metric, max_bases: int) -> GaussianProcess:
    """Create a process with centers and whitening, but no weights yet."""
    if metric.noise_variance > _HIGH_NOISE_VARIANCE:
        max_bases = min(max_bases, max(_HIGH_NOISE_MAX_BASES, len(Z) // 10))
    candidates = Z[sample_indices(len(Z), _MAX_CANDIDATES)]
    points = candidates @ metric.projection
    tolerance = max(1e-3 * metric.penalty * len(points) / len(Z), JITTER)
    seed_indices = select_centers(
        points, max_bases * bool(metric.rank), tail=metric.tail, tolerance=tolerance
    )
    process = GaussianProcess()
    # With a basis on every row of nearly noise-free data, moving the centers loses accuracy.
    use_samples = (
        len(seed_indices) == len(points) and metric.noise_variance < _MAX_INTERPOLATION_NOISE
    )
    centers = points[seed_indices] if use_samples else average_neighborhoods(points, seed_indices)
    process.bases = RadialBasisFunctions(
        metric.projection, centers, np.empty(0), tail=metric.tail, centers_are_samples=use_samples
    )
    center_kernel = evaluate_kernel(compute_squared_distances(centers, centers), metric.tail)
    process.whitening = compute_inverse_cholesky(center_kernel + JITTER * np.eye(len(seed_indices)))
    return process


def _accumulate_fold_moments(
    process: GaussianProcess,
    Z: Array,
    Y: Array,
    noise: RowNoise,
    folds: np.ndarray,
    scored_rows: np.ndarray,
) -> tuple[Array, Array, Array]:
    """Return each fold's Gram matrix and moments, and the features of the scored rows."""
    width = len(process.whitening) + Z.shape[1] + 1
    grams = np.zeros((folds.max() + 1, width, width))
    moments = np.zeros((len(grams), width, Y.shape[1]))
    scored_features = np.empty((len(scored_rows), width))
    for fold in range(len(grams)):
        members = np.flatnonzero(folds == fold)
        for start in range(0, len(members), _BLOCK_ROWS):
            rows = members[start : start + _BLOCK_ROWS]
            features = process.compute_features(Z[rows])
            block_noise = noise.select_rows(rows)
            whitened = block_noise.whiten(features)
            grams[fold] += whitened.T @ whitened
            moments[fold] += whitened.T @ block_noise.whiten(Y[rows])
            _, block_indices, scored_indices = np.intersect1d(
                rows, scored_rows, assume_unique=True, return_indices=True
            )
            scored_features[scored_indices] = features[block_indices]
    return grams, moments, scored_features
