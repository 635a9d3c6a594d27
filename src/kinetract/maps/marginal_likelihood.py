"""The marginal likelihood of a linear trend plus radial bases, with its gradient and curvature.

`ExactLikelihood` has a basis on every row: a Gaussian process, affordable for a few hundred rows.
`SparseLikelihood` fits many rows with few bases, which is equally accurate when noise masks the
detail that those bases miss.

The parameters are selected entries of the projection, then the logarithms of the tail and the two
penalties. The noise variance is profiled out. The curvature is the average information matrix,
which needs no second derivatives.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..data.arrays import Array
from .bases import compute_scaled_log1p, compute_squared_distances, evaluate_kernel, select_centers
from .cholesky import compute_inverse_cholesky, compute_triangular_gram, multiply_triangular
from .hyperparameters import JITTER, Metric
from .row_noise import RowNoise

# Prior on the projection: length scales far below one standard deviation are improbable.
_PRIOR_PRECISION = 0.5
_LOG_TAIL_STD = 2.0
_ALL_ROWS = slice(None)


class MarginalLikelihood:
    """The fit of one metric to data.

    Parameters
    ----------
    Z : ndarray of shape (n_samples, n_inputs)
        Standardized inputs.
    Y : ndarray of shape (n_samples, n_outputs)
        Standardized outputs.
    noise : RowNoise
        Noise covariance of the rows.
    metric : Metric
        Kernel hyperparameters.
    center_indices : ndarray of int, or slice
        Rows that are the centers of the bases.

    Attributes
    ----------
    cost : float
        Negative log posterior density of the metric.
    residuals : ndarray of shape (n_samples, n_outputs)
        Residuals of the posterior mean, weighted by the noise covariance.
    noise_variance : ndarray of shape (n_outputs,)
        Maximum likelihood estimate.
    """

    residuals: Array
    noise_variance: Array
    cost: float

    def __init__(
        self,
        Z: Array,
        Y: Array,
        noise: RowNoise,
        metric: Metric,
        center_indices: np.ndarray | slice,
    ) -> None:
        self.noise = noise
        self.Z, self.Y, self.metric, self.center_indices = Z, Y, metric, center_indices
        points = Z @ metric.projection
        self.squared_distances = compute_squared_distances(points[center_indices], points)
        self.kernel_values = evaluate_kernel(self.squared_distances, metric.tail)
        sum_of_squares, half_log_determinant = self._solve()
        self.noise_variance = sum_of_squares / len(Z) + 1e-15
        tail_z_score = _compute_tail_z_score(metric)
        prior = (_PRIOR_PRECISION * (metric.projection**2).sum() + tail_z_score**2) / 2
        self.cost = (
            len(Z) / 2 * np.log(self.noise_variance).sum()
            + Y.shape[1] * half_log_determinant
            + prior
        )

    def refit(self, metric: Metric) -> MarginalLikelihood:
        """Fit another metric to the same rows.

        Parameters
        ----------
        metric : Metric
            Kernel hyperparameters.

        Returns
        -------
        MarginalLikelihood
            The new fit, or this one if the new covariance is not positive definite.
        """
        try:
            if not metric.rank:
                return SparseLikelihood.from_data(self.Z, self.Y, self.noise, metric, 0)
            return type(self)(self.Z, self.Y, self.noise, metric, self.center_indices)
        except np.linalg.LinAlgError:
            return self

    def get_metric(self) -> Metric:
        """Return the metric with its estimated noise variance.

        Returns
        -------
        Metric
            The hyperparameters.
        """
        return replace(self.metric, noise_variance=float(self.noise_variance.mean()))

    def compute_derivatives(
        self, input_indices: np.ndarray, axis_indices: np.ndarray
    ) -> tuple[Array, Array]:
        """Compute the gradient and approximate Hessian of `cost`.

        Parameters
        ----------
        input_indices : ndarray of int, shape (n_entries,)
            Row of each free entry of the projection.
        axis_indices : ndarray of int, shape (n_entries,)
            Column of each free entry.

        Returns
        -------
        gradient : ndarray of shape (n_entries + 3,)
            With respect to those entries, then the log tail and the two log penalties.
        curvature : ndarray of shape (n_entries + 3, n_entries + 3)
            The average information matrix.
        """
        Z, center_indices, metric = self.Z, self.center_indices, self.metric
        tail_derivative = compute_scaled_log1p(self.squared_distances, metric.tail)
        distance_derivative = metric.tail * self.squared_distances
        distance_derivative += 1
        np.divide(self.kernel_values, distance_derivative, out=distance_derivative)
        tail_derivative *= self.kernel_values
        tail_derivative += distance_derivative
        tail_derivative -= self.kernel_values
        tail_derivative /= 2 * metric.tail
        kernel_gradient, penalty_gradient = self._compute_cost_gradients()

        tail_gradient = np.vdot(kernel_gradient, tail_derivative)
        kernel_gradient *= distance_derivative
        cross = Z[center_indices].T @ (kernel_gradient @ Z)
        row_totals = kernel_gradient.sum(axis=0)
        row_totals[center_indices] += kernel_gradient.sum(axis=1)
        metric_gradient = (
            cross + cross.T - (Z.T * row_totals) @ Z + _PRIOR_PRECISION * np.eye(len(cross))
        )
        projection_gradient = metric_gradient @ metric.projection
        gradient = np.concatenate(
            [projection_gradient[input_indices, axis_indices], [tail_gradient], penalty_gradient]
        )

        # The metric is quadratic in the projection. Without this term, an irrelevant axis
        # overshoots zero.
        rows, row_positions = np.unique(input_indices, return_inverse=True)
        convex_part = metric_gradient[np.ix_(rows, rows)]
        eigenvalues, eigenvectors = np.linalg.eigh(convex_part)
        convex_part = (
            (eigenvectors * np.maximum(eigenvalues, 0)) @ eigenvectors.T
            if len(input_indices) > len(rows)
            else convex_part.clip(0)
        )
        curvature = np.pad(
            convex_part[np.ix_(row_positions, row_positions)]
            * (axis_indices[:, None] == axis_indices),
            (0, 3),
        )

        axes = metric.projection[:, axis_indices]
        z, u = Z[:, input_indices], Z @ axes
        monomials = np.column_stack([np.ones(len(Z)), Z, z * u])

        def differentiate_fit(w: Array, at_centers: bool = False) -> Array:
            distance_terms, tail_terms, source, target = (
                (distance_derivative, tail_derivative, _ALL_ROWS, center_indices)
                if at_centers
                else (distance_derivative.T, tail_derivative.T, center_indices, _ALL_ROWS)
            )
            moments = distance_terms @ (w[:, None] * monomials[source])
            first_moments = moments[:, 1 : 1 + Z.shape[1]]
            cross = z[target] * ((first_moments @ axes) - moments[:, :1] * u[target])
            cross += u[target] * first_moments[:, input_indices]
            cross -= moments[:, 1 + Z.shape[1] :]
            return np.column_stack([cross, tail_terms @ w])

        for output, noise_variance in enumerate(self.noise_variance):
            sensitivities, information = self._compute_sensitivities(differentiate_fit, output)
            scores = self.residuals[:, output] @ sensitivities
            information -= np.outer(scores, scores) / (len(Z) * noise_variance)
            curvature += information / (2 * noise_variance)
        gradient[-3] += _compute_tail_z_score(metric) / _LOG_TAIL_STD
        curvature[-3, -3] += 1 / _LOG_TAIL_STD**2
        return gradient, curvature

    def _solve(self) -> tuple[Array, float]:
        """Return each output's penalized sum of squares, and half the log determinant."""
        raise NotImplementedError

    def _compute_cost_gradients(self) -> tuple[Array, Array]:
        """Return the cost's derivatives by each kernel value and by the log penalties."""
        raise NotImplementedError

    def _compute_sensitivities(
        self, differentiate_fit: Callable[..., Array], output: int
    ) -> tuple[Array, Array]:
        """Return the fit's derivative by each parameter, and their Gram matrix after refitting.

        ``differentiate_fit(w)`` is the derivative of the sum of bases with weights w, at all rows
        or `at_centers`.
        """
        raise NotImplementedError


class ExactLikelihood(MarginalLikelihood):
    """The likelihood with a basis function on every row."""

    @classmethod
    def from_data(cls, Z: Array, Y: Array, noise: RowNoise, metric: Metric) -> ExactLikelihood:
        """Fit a metric with every row as a center.

        Parameters
        ----------
        Z : ndarray of shape (n_samples, n_inputs)
            Standardized inputs.
        Y : ndarray of shape (n_samples, n_outputs)
            Standardized outputs.
        noise : RowNoise
            Noise covariance of the rows.
        metric : Metric
            Kernel hyperparameters.

        Returns
        -------
        ExactLikelihood
            The fit.
        """
        return cls(Z, Y, noise, metric, _ALL_ROWS)

    def compute_loo_residuals(self) -> Array:
        """Compute the leave-one-out residuals in closed form.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
            The error of predicting each row from the others.
        """
        return self.residuals / (self.inverse_factor**2).sum(axis=0)[:, None]

    def compute_loo_mse(self) -> float:
        """Compute the leave-one-out mean squared error.

        Returns
        -------
        float
            Mean over rows and outputs.
        """
        return float(np.mean(self.compute_loo_residuals() ** 2))

    def _solve(self) -> tuple[Array, float]:
        metric = self.metric
        trend_design = np.column_stack([self.Z[:, metric.trend], np.ones(len(self.Z))])
        covariance = (trend_design / metric.build_penalties(0)) @ trend_design.T
        covariance += self.kernel_values / metric.penalty
        if self.noise.is_white:
            covariance.flat[:: len(trend_design) + 1] += 1
        else:
            covariance += self.noise.covariance
        self.inverse_factor = compute_inverse_cholesky(covariance)
        whitened = self.inverse_factor @ self.Y
        self.residuals = self.inverse_factor.T @ whitened
        return (whitened**2).sum(axis=0), -np.log(self.inverse_factor.diagonal()).sum()

    def _compute_cost_gradients(self) -> tuple[Array, Array]:
        metric, trend = self.metric, self.Z[:, self.metric.trend]
        kernel_gradient = compute_triangular_gram(self.inverse_factor)
        kernel_gradient *= self.Y.shape[1] / (2 * metric.penalty)
        kernel_gradient -= np.dot(
            self.residuals / (2 * metric.penalty * self.noise_variance), self.residuals.T
        )
        trend_gradient = (
            np.vdot(trend, kernel_gradient @ trend) * metric.penalty / metric.trend_penalty
        )
        return kernel_gradient, -np.array(
            [np.vdot(kernel_gradient, self.kernel_values), trend_gradient]
        )

    def _compute_sensitivities(
        self, differentiate_fit: Callable[..., Array], output: int
    ) -> tuple[Array, Array]:
        metric, residuals = self.metric, self.residuals[:, output]
        weights, trend = residuals / metric.penalty, self.Z[:, metric.trend]
        trend_coef = residuals @ trend / metric.trend_penalty
        sensitivities = np.column_stack(
            [differentiate_fit(weights), -self.kernel_values @ weights, -trend @ trend_coef]
        )
        whitened = self.inverse_factor @ sensitivities
        return sensitivities, whitened.T @ whitened


class SparseLikelihood(MarginalLikelihood):
    """The subset-of-regressors approximation, with bases on a few of the rows."""

    @classmethod
    def from_data(
        cls, Z: Array, Y: Array, noise: RowNoise, metric: Metric, max_bases: int
    ) -> SparseLikelihood:
        """Fit a metric with centers selected in that metric.

        Parameters
        ----------
        Z : ndarray of shape (n_samples, n_inputs)
            Standardized inputs.
        Y : ndarray of shape (n_samples, n_outputs)
            Standardized outputs.
        noise : RowNoise
            Noise covariance of the rows.
        metric : Metric
            Kernel hyperparameters.
        max_bases : int
            Maximum number of basis functions.

        Returns
        -------
        SparseLikelihood
            The fit.
        """
        tolerance = max(1e-4 * metric.penalty, 10 * JITTER)
        count = max_bases if metric.rank else 0
        center_indices = select_centers(
            Z @ metric.projection, count, tail=metric.tail, tolerance=tolerance
        )
        return cls(Z, Y, noise, metric, center_indices)

    def compute_unspanned_ratio(self) -> float:
        """Compute the prior variance that the bases do not span.

        Returns
        -------
        float
            Its mean over rows, divided by the noise variance.
        """
        return (1 - np.sum(self.basis_features**2) / len(self.Z)) / self.metric.penalty

    def _solve(self) -> tuple[Array, float]:
        count = len(self.kernel_values)
        self.whitening = compute_inverse_cholesky(
            self.kernel_values[:, self.center_indices] + JITTER * np.eye(count)
        )
        self.penalties = self.metric.build_penalties(count)
        self.features = np.empty((len(self.penalties), len(self.Z)))
        self.features[-1] = 1
        self.features[:count] = self.kernel_values
        self.basis_features = multiply_triangular(self.whitening, self.features[:count])
        self.features[count:-1] = self.Z.T[self.metric.trend]
        self.features, Y = self.noise.whiten(self.features.T).T, self.noise.whiten(self.Y)
        self.inverse_factor = compute_inverse_cholesky(
            self.features @ self.features.T + np.diag(self.penalties)
        )
        self.weights = self.inverse_factor.T @ (self.inverse_factor @ (self.features @ Y))
        self.residuals = Y - self.features.T @ self.weights
        sum_of_squares = (self.residuals**2).sum(axis=0) + self.penalties @ self.weights**2
        half_log_determinant = (
            self.noise.half_log_determinant - np.log(self.inverse_factor.diagonal()).sum()
        )
        return sum_of_squares, half_log_determinant - np.log(self.penalties).sum() / 2

    def _compute_cost_gradients(self) -> tuple[Array, Array]:
        count, outputs, penalty = len(self.kernel_values), self.Y.shape[1], self.metric.penalty
        covariance, whitening = self.inverse_factor.T @ self.inverse_factor, self.whitening
        basis_weights = whitening.T @ self.weights[:count]
        kernel_gradient = (outputs * whitening.T @ covariance[:count]) @ self.features
        kernel_gradient -= np.dot(basis_weights / self.noise_variance, self.residuals.T)
        kernel_gradient = self.noise.whiten(kernel_gradient.T, transpose=True).T
        shrinkage = outputs * (penalty * covariance[:count, :count] - np.eye(count))
        center_gradient = (
            whitening.T @ shrinkage @ whitening
            + penalty * (basis_weights / self.noise_variance) @ basis_weights.T
        )
        kernel_gradient[:, self.center_indices] += center_gradient / 2
        penalty_terms = self.penalties * (self.weights**2 @ (1 / self.noise_variance))
        excess = (penalty_terms - outputs * (1 - self.penalties * covariance.diagonal())) / 2
        return kernel_gradient, np.array([excess[:count].sum(), excess[count:-1].sum()])

    def _compute_sensitivities(
        self, differentiate_fit: Callable[..., Array], output: int
    ) -> tuple[Array, Array]:
        count, weights = len(self.kernel_values), self.weights[:, output]
        bases, trend = self.features[:count].T, self.features[count:-1].T
        direct = differentiate_fit(self.whitening.T @ weights[:count])
        center_change = differentiate_fit(
            self.noise.whiten(self.residuals[:, output], transpose=True) / self.metric.penalty,
            at_centers=True,
        )
        direct = self.noise.whiten(direct) + bases @ (
            self.whitening @ (center_change - direct[self.center_indices])
        )
        sensitivities = np.column_stack(
            [direct, -bases @ weights[:count], -trend @ weights[count:-1]]
        )
        explained = self.inverse_factor @ (self.features @ sensitivities)
        return sensitivities, sensitivities.T @ sensitivities - explained.T @ explained


def _compute_tail_z_score(metric: Metric) -> float:
    """Return the z-score of the log tail under its prior."""
    return np.log(metric.tail / Metric.tail) / _LOG_TAIL_STD if metric.rank else 0.0
