"""A model of how the noise variance of an output changes over the inputs."""

import numpy as np

from ..data.archive import Stored
from ..data.arrays import Array

_MAX_FEATURE = 2.5
_PENALTY = 10.0
# Squared errors are clipped at this multiple of their variance, to limit the effect of outliers.
_MAX_SQUARE = 9.0
_MIN_STD_RATIO = 1.6
_MIN_VARIANCE_FRACTION = 0.02


class NoiseProfile(Stored):
    """The noise variance relative to its mean: ``exp(a + b @ u + c @ u**2)``, within bounds.

    The vector u holds the standardized inputs and the standardized predicted output.

    Parameters
    ----------
    coefficients : ndarray of shape (2 * n_inputs + 3,)
        a, b and c.
    bounds : ndarray of shape (2,)
        Least and greatest value of the exponent.
    output_mean, output_scale : float
        Standardization of the predicted output.
    """

    def __init__(
        self, coefficients: Array, bounds: Array, output_mean: float, output_scale: float
    ) -> None:
        self.output_mean, self.output_scale = output_mean, output_scale
        self.coefficients, self.bounds = coefficients, bounds

    def compute_variance_ratio(self, Z: Array, predicted: Array) -> Array:
        """Compute the noise variance at each row, divided by its mean over the training rows.

        Parameters
        ----------
        Z : ndarray of shape (n_samples, n_inputs)
            Standardized inputs.
        predicted : ndarray of shape (n_samples,)
            Predicted output, in its original unit.

        Returns
        -------
        ndarray of shape (n_samples,)
            The ratios.
        """
        design = _build_design(Z, (predicted - self.output_mean) / self.output_scale)
        return np.exp(np.clip(design @ self.coefficients, *self.bounds))


def fit_noise_profile(
    Z: Array, predicted: Array, errors: Array, autocorrelation: float
) -> NoiseProfile | None:
    """Fit a penalized gamma regression to squared errors.

    Parameters
    ----------
    Z : ndarray of shape (n_samples, n_inputs)
        Standardized inputs.
    predicted : ndarray of shape (n_samples,)
        Predicted output, in its original unit.
    errors : ndarray of shape (n_samples,)
        Held-out errors.
    autocorrelation : float
        Correlation between the errors of consecutive rows.

    Returns
    -------
    NoiseProfile or None
        None unless the variance changes significantly and substantially.
    """
    typical_square = np.quantile(errors**2, 0.68)
    if not typical_square:
        return None
    mean, scale = float(predicted.mean()), float(predicted.std()) or 1.0
    squares, design = errors**2 / typical_square, _build_design(Z, (predicted - mean) / scale)
    redundancy = (1 + autocorrelation**2) / (1 - autocorrelation**2)
    penalties = np.append(0, np.full(design.shape[1] - 1, _PENALTY * redundancy))
    gram = design.T @ design
    inverse = np.linalg.inv(gram + np.diag(penalties))
    coefficients = np.zeros(len(gram))
    # A studentized score test, which holds for errors of any kurtosis.
    deviations = np.minimum(squares, _MAX_SQUARE)
    deviations -= deviations.mean()
    score = deviations @ design
    statistic = score @ inverse @ score / (deviations.var() * redundancy + 1e-300)
    degrees_of_freedom = np.trace(inverse @ gram) - 1
    if statistic < degrees_of_freedom + 5 * np.sqrt(2 * degrees_of_freedom) + 3:
        return None
    for _ in range(20):
        ratios = np.minimum(squares * np.exp(-np.clip(design @ coefficients, -30, 30)), _MAX_SQUARE)
        coefficients += 0.7 * inverse @ ((ratios - 1) @ design - penalties * coefficients)
    exponents = design @ coefficients
    lowest, low, high, highest = np.quantile(exponents, [0.01, 0.05, 0.95, 0.99])
    if high - low < 2 * np.log(_MIN_STD_RATIO):
        return None
    log_mean = np.log(np.exp(np.clip(exponents, lowest, highest)).mean())
    coefficients[0] -= log_mean
    lower_bound = max(lowest - log_mean, np.log(_MIN_VARIANCE_FRACTION))
    return NoiseProfile(coefficients, np.array([lower_bound, highest - log_mean]), mean, scale)


def _build_design(Z: Array, predicted: Array) -> Array:
    """Return a constant, the clipped inputs and prediction, and their centered squares."""
    values = np.column_stack([Z, predicted]).clip(-_MAX_FEATURE, _MAX_FEATURE)
    return np.column_stack([np.ones(len(values)), values, (values**2 - 1) / 2])
