"""The kernel hyperparameters of one output, and their numerical limits."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Array

JITTER = 1e-12
MIN_PENALTY, MIN_TREND_PENALTY = 1e-10, 1e-8


@dataclass(frozen=True)
class Metric:
    """The kernel hyperparameters of an output, for standardized inputs Z.

    Attributes
    ----------
    projection : ndarray of shape (n_inputs, rank)
        ``Z @ projection`` is in length scales. It has no columns if the output is linear.
    trend : ndarray of bool, shape (n_inputs,)
        The inputs of the linear trend.
    tail : float
        Tail parameter of the rational quadratic kernel.
    penalty, trend_penalty : float
        Noise variance divided by the prior variance of the bases, and of the trend coefficients.
    noise_variance : float
        Unexplained variance of the standardized output.
    """

    projection: Array
    trend: np.ndarray
    tail: float = 0.3
    penalty: float = 0.03
    trend_penalty: float = 0.1
    noise_variance: float = 1.0

    @property
    def rank(self) -> int:
        """Number of nonlinear directions."""
        return self.projection.shape[1]

    @property
    def parameter_count(self) -> int:
        """Number of free kernel parameters, excluding the redundant rotations of the axes."""
        entries, rank = np.count_nonzero(self.projection), self.rank
        rotation_count = rank * (rank - 1) // 2 if entries > rank else 0
        return int(entries - rotation_count + 2) if rank else 0

    def build_penalties(self, basis_count: int) -> Array:
        """Build the L2 penalty of each whitened basis, each trend coefficient and the intercept.

        Parameters
        ----------
        basis_count : int
            Number of basis functions.

        Returns
        -------
        ndarray of shape (basis_count + n_trend_inputs + 1,)
            The penalties.
        """
        counts = [basis_count, self.trend.sum(), 1]
        return np.repeat([self.penalty, self.trend_penalty, 1e-9], counts)
