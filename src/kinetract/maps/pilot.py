"""The robust radial basis fit with which every self-tuning learner screens its training rows."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Array
from .domain import Domain
from .expansion import RadialExpansion
from .metric_validation import validate_metric
from .robust_fit import RegressionProblem, RobustFit
from .threads import map_in_parallel

PILOT_BASIS_COUNT = 300
_MAX_SEPARATE_METRICS = 16


@dataclass(frozen=True)
class Pilot:
    """The robust fits of all outputs.

    Attributes
    ----------
    fits : list of RobustFit
        One per output, or one for all of more than 16 outputs.
    expansion : RadialExpansion
        Their processes, in the original units.
    model_covariance : ndarray of shape (n_outputs, n_inputs, n_inputs)
        Covariance that the choice of model adds to each Jacobian row.
    """

    fits: list[RobustFit]
    expansion: RadialExpansion
    model_covariance: Array

    @property
    def output_fits(self) -> list[RobustFit]:
        """The fit of each output."""
        return [fit for fit in self.fits for _ in fit.mean]

    @property
    def is_outlier(self) -> np.ndarray:
        """The excluded values, `(n_samples, n_outputs)`."""
        return np.column_stack([fit.is_outlier for fit in self.output_fits])

    @property
    def predicted(self) -> Array:
        """The held-out predictions, `(n_samples, n_outputs)`."""
        return np.hstack([fit.predicted for fit in self.fits])

    @property
    def is_autocorrelated(self) -> np.ndarray:
        """For each output, whether it was fitted by generalized least squares."""
        return np.array([fit.noise.autocorrelation > 0 for fit in self.output_fits])

    def clean_outputs(self, X: Array, Y: Array) -> Array:
        """Replace outliers by the fit, and autocorrelated residuals by their innovations.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            The training inputs.
        Y : ndarray of shape (n_samples, n_outputs)
            The training outputs.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
            Outputs for a learner that assumes independent noise without outliers.
        """
        is_outlier = self.is_outlier
        cleaned = np.where(is_outlier, self.predicted, Y)
        if self.is_autocorrelated.any():
            fitted = self.expansion.predict(X)
            for output in np.flatnonzero(self.is_autocorrelated):
                rows = ~is_outlier[:, output]
                noise = self.output_fits[output].noise.select_rows(rows)
                innovations = noise.whiten((Y - fitted)[rows, output]) * noise.std
                scale = np.sqrt(1 - noise.autocorrelation**2)
                cleaned[rows, output] = fitted[rows, output] + scale * innovations
        return cleaned


def fit_pilot(
    X: Array, Y: Array, folds: np.ndarray, times: np.ndarray | None, domain: Domain, max_bases: int
) -> Pilot:
    """Fit a robust Gaussian process to each output.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_inputs)
        Inputs, in their original units.
    Y : ndarray of shape (n_samples, n_outputs)
        Outputs, in their original units.
    folds : ndarray of int, shape (n_samples,)
        Cross-validation fold of each row.
    times : ndarray of int, shape (n_samples,), or None
        Frame index of each row, or None if the noise of the rows is taken as independent.
    domain : Domain
        Domain of `X`.
    max_bases : int
        Maximum number of basis functions for each output.

    Returns
    -------
    Pilot
        The fits.
    """
    Z = domain.standardize(X)

    def fit_outputs(outputs: Array) -> tuple[RobustFit, Array]:
        problem = RegressionProblem(Z, outputs, folds, times, max_bases)
        return validate_metric(problem, problem.solve(), domain)

    set_count = Y.shape[1] if Y.shape[1] <= _MAX_SEPARATE_METRICS else 1
    fits, covariances = zip(
        *map_in_parallel(fit_outputs, np.split(Y, set_count, axis=1)), strict=True
    )
    expansion = RadialExpansion(
        [fit.process for fit in fits],
        domain.mean,
        domain.standardization,
        np.concatenate([fit.mean for fit in fits]),
        np.concatenate([fit.scale for fit in fits]),
    )
    covariance = domain.standardization @ np.concatenate(covariances) @ domain.standardization.T
    return Pilot(list(fits), expansion, covariance * expansion.output_scale[:, None, None] ** 2)
