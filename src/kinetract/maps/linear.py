"""The linear forward map."""

import numpy as np

from ..data.arrays import Array
from .base import Learner
from .domain import compute_mean_and_scale
from .preparation import PreparedData
from .ridge import cross_validate_linear, solve_ridge


class Linear(Learner):
    """Ordinary least squares with an intercept: ``y = intercept_ + coef_ @ x``.

    Attributes
    ----------
    coef_ : ndarray of shape (n_outputs, n_inputs)
        The constant Jacobian.
    intercept_ : ndarray of shape (n_outputs,)
        The outputs at zero input.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(50, 2))
    >>> Linear().fit(X, X @ [2.0, -1.0]).jacobian(X[:1]).round(6)
    array([[[ 2., -1.]]])
    """

    def _get_pilot_size(self) -> None:
        return None

    def _fit(self, data: PreparedData) -> Array:
        X, Y, folds = data.X, data.Y, data.folds
        whitened = self.domain_.whiten(X)
        mean = compute_mean_and_scale(Y)[0]
        weights = solve_ridge(whitened.T @ whitened, whitened.T @ (Y - mean), 0.0)
        self.coef_ = (self.domain_.whitening @ weights).T.copy()
        self.intercept_ = mean - self.coef_ @ self.domain_.mean
        degrees_of_freedom = len(X) - self.domain_.rank - 1
        cv_predicted = cross_validate_linear(whitened, Y, folds)
        if degrees_of_freedom:
            self.noise_variance_ = ((Y - mean - whitened @ weights) ** 2).sum(
                axis=0
            ) / degrees_of_freedom
        else:  # The fit interpolates every row, so its residuals are zero at any noise level.
            self.noise_variance_ = ((Y - cv_predicted) ** 2).mean(axis=0)
        return cv_predicted

    def _predict(self, X: Array) -> Array:
        return X @ self.coef_.T + self.intercept_

    def _compute_jacobian(self, X: Array) -> Array:
        return self.coef_[None].repeat(len(X), axis=0)

    def _compute_variance(self, X: Array) -> Array:
        leverage = (1 + (self.domain_.whiten(X) ** 2).sum(axis=1)) / self.n_samples_
        return np.outer(1 + leverage, self.noise_variance_)

    def _compute_jacobian_covariance(self, X: Array) -> Array:
        whitening = self.domain_.whitening
        covariance = (
            self.noise_variance_[:, None, None] * (whitening @ whitening.T) / self.n_samples_
        )
        return np.broadcast_to(covariance, (len(X), *covariance.shape))

    def _describe_methods(self) -> list[str]:
        return ["linear"] * self.n_outputs_
