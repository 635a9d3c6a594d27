"""The radial basis function learner."""

import numpy as np

from ..data.arrays import Array
from .base import Learner
from .expansion import RadialExpansion
from .preparation import PreparedData

# A quadratic term does not change the gradient at the mean, and a cubic one has half its variance.
_CENTRAL_CURVATURE_FRACTION = 0.15


class RadialBasis(Learner):
    """A linear trend plus radial basis functions: a sparse Gaussian process for each output.

    The model is ``y = a + b @ x + sum(w * (1 + t * r**2) ** (-1 / (2 * t)))``, where r is the
    distance to a center in a learned metric, and w its weight. The metric, the tail t and the
    penalty are tuned, and centers are added until more would have no effect.

    Parameters
    ----------
    max_bases : int
        Maximum number of basis functions for each output.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-2, 2, (200, 2))
    >>> RadialBasis().fit(X, np.sin(X[:, 0] + X[:, 1])).jacobian([[0.5, -0.5]]).round(3)
    array([[[1., 1.]]])
    """

    expansion_: RadialExpansion

    def __init__(self, *, max_bases: int = 800) -> None:
        self.max_bases = max_bases

    def _get_pilot_size(self) -> int:
        return self.max_bases

    def _fit_prepared(self, data: PreparedData) -> Array:
        assert data.pilot is not None
        self.expansion_ = data.pilot.expansion
        return data.pilot.predicted

    def _estimate_model_covariance(self, data: PreparedData) -> Array:
        assert data.pilot is not None
        return data.pilot.model_covariance

    def _compute_model_covariance(self, X: Array) -> Array:
        covariance = super()._compute_model_covariance(X)
        if self.diagnostics_ is None or self.diagnostics_.input_noise.any():
            return covariance
        # A linear output's covariance is that of undetected curvature, whose effect on the
        # gradient grows with the distance from the mean. The factors average 1 over the data.
        squared_radii = np.mean(self.domain_.whiten(X) ** 2, axis=1, keepdims=True)
        factors = _CENTRAL_CURVATURE_FRACTION + (1 - _CENTRAL_CURVATURE_FRACTION) * squared_radii
        is_linear = [not len(process.whitening) for process in self.expansion_.processes]
        return np.asarray(np.where(is_linear, factors, 1.0)[:, :, None, None] * covariance)

    def _predict(self, X: Array) -> Array:
        return self.expansion_.predict(X)

    def _compute_jacobian(self, X: Array) -> Array:
        return self.expansion_.compute_jacobian(X)

    def _compute_variance(self, X: Array) -> Array:
        return self.expansion_.compute_variance(X)

    def _compute_jacobian_covariance(self, X: Array) -> Array:
        return self.expansion_.compute_jacobian_covariance(X)

    def _describe_methods(self) -> list[str]:
        return [
            "radial bases" if len(process.whitening) else "linear"
            for process in self.expansion_.processes
            for _ in process.noise_variance
        ]
