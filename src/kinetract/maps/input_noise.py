"""Regression calibration, which corrects a map for measurement noise in its inputs."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.errors import InputError
from .contract import validate_inputs
from .domain import Domain, quantize
from .model_uncertainty import compute_mean_outer_product
from .training import sample_indices

# The usual error of an articulograph's or a microbeam's coordinate, in mm.
TYPICAL_SENSOR_NOISE = 0.5
# Inputs of a smaller median standard deviation, such as factor scores, are not in mm.
_MIN_SENSOR_STD = 1.25
# Sampling error can put a direction's variance below the noise variance.
_MIN_RELIABILITY = 0.05
_CORRECTION_ERROR_RATIO = 0.1
_COMPONENT_COUNTS, _MAX_MIXTURE_ROWS, _MIN_ROWS_PER_DIMENSION = (1, 2, 3, 4, 6, 8), 5000, 15


def validate_input_noise(input_noise: Any, X: Array, names: tuple[str, ...] | None) -> Array:
    """Convert `input_noise` to one standard deviation per input.

    Parameters
    ----------
    input_noise : float, array-like of shape (n_inputs,), mapping or None
        Measurement standard deviations. A mapping or Series is matched to `names`.
    X : ndarray of shape (n_samples, n_inputs)
        Measured inputs.
    names : tuple of str or None
        Input names.

    Returns
    -------
    ndarray of shape (n_inputs,)
        The standard deviations; zeros for None.
    """
    count = X.shape[1]
    if input_noise is None:
        return np.zeros(count)
    try:
        values = input_noise
        if names and (isinstance(values, Mapping) or hasattr(values, "keys")):
            values = validate_inputs(values, names, count)[0]
        std = np.broadcast_to(np.asarray(values, dtype=np.float64), count).copy()
    except TypeError, ValueError:
        std = np.full(count, np.nan)
    if not ((std >= 0) & (std < np.inf)).all():
        raise InputError(
            f"`input_noise` must be one non-negative standard deviation, or one for each of the "
            f"{count} inputs, got {input_noise!r}",
            parameter="input_noise",
            value=input_noise,
        )
    # A nearly static sensor may vary by less than its nominal noise, but most inputs may not.
    is_exceeded = (std > 0) & (std >= X.std(axis=0))
    if 2 * is_exceeded.sum() > count:
        index = int(is_exceeded.argmax())
        raise InputError(
            f"`input_noise` must be below the standard deviation of the inputs, got {std[index]:g} "
            f"for input {names[index] if names else index}, whose standard deviation is "
            f"{X[:, index].std():.3g}; give it in the unit of the inputs",
            parameter="input_noise",
            value=input_noise,
        )
    return std


def compute_calibration(
    domain: Domain, noise_std: Array, min_reliability: float = _MIN_RELIABILITY
) -> Array:
    """Compute the regression of the true inputs on the measured ones.

    With measured covariance S and noise covariance N, it is ``inv(S) @ (S - N)``.

    Parameters
    ----------
    domain : Domain
        Domain of the measured inputs.
    noise_std : ndarray of shape (n_inputs,)
        Standard deviation of each input's independent noise.
    min_reliability : float
        Least fraction of the measured variance in any direction that is taken as true variance.

    Returns
    -------
    ndarray of shape (n_inputs, n_inputs)
        C such that ``mean + (X - mean) @ C`` is the expected true input.
    """
    whitening = domain.whitening
    shrinkage = _clip_noise_fraction((whitening.T * noise_std**2) @ whitening, min_reliability)
    return np.eye(len(noise_std)) - whitening @ shrinkage @ domain.coloring.T


def estimate_calibration_covariance(jacobians: Array, domain: Domain, noise_std: Array) -> Array:
    """Estimate the error that the approximations of regression calibration leave in a Jacobian.

    Parameters
    ----------
    jacobians : ndarray of shape (n_probes, n_outputs, n_inputs)
        Corrected Jacobians at typical inputs.
    domain : Domain
        Domain of the measured inputs.
    noise_std : ndarray of shape (n_inputs,)
        Standard deviation of each input's independent noise.

    Returns
    -------
    ndarray of shape (n_outputs, n_inputs, n_inputs)
        The covariance of a tenth of the correction.
    """
    corrections = jacobians - jacobians @ compute_calibration(domain, noise_std).T
    return compute_mean_outer_product(_CORRECTION_ERROR_RATIO * corrections)


def calibrate_inputs(X: Array, domain: Domain, noise_std: Array) -> Array:
    """Compute the expected true inputs, modeling the measured ones as a Gaussian mixture.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_inputs)
        Measured inputs.
    domain : Domain
        Their domain.
    noise_std : ndarray of shape (n_inputs,)
        Standard deviation of each input's independent noise.

    Returns
    -------
    ndarray of shape (n_samples, n_inputs)
        Each component's linear calibration, weighted by the row's probability of belonging to it.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    whitened = quantize(domain.whiten(X))
    sample = whitened[sample_indices(len(X), _MAX_MIXTURE_ROWS)]
    max_count = max(len(sample) // (_MIN_ROWS_PER_DIMENSION * domain.rank), 1)
    best, best_criterion = None, np.inf
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for count in (count for count in _COMPONENT_COUNTS if count <= max_count):
            mixture = GaussianMixture(count, random_state=0).fit(sample)
            if (criterion := mixture.bic(sample)) >= best_criterion:
                break
            best, best_criterion = mixture, criterion
    assert best is not None
    noise_covariance = (domain.whitening.T * noise_std**2) @ domain.whitening
    expected_noise = np.zeros_like(whitened)
    for probabilities, mean, factor in zip(
        best.predict_proba(whitened).T, best.means_, best.precisions_cholesky_, strict=True
    ):
        shrinkage = _clip_noise_fraction(factor.T @ noise_covariance @ factor, _MIN_RELIABILITY)
        regression = factor @ shrinkage @ np.linalg.inv(factor)
        expected_noise += probabilities[:, None] * ((whitened - mean) @ regression)
    return np.asarray(X - expected_noise @ domain.coloring.T)


def has_sensor_scale(domain: Domain) -> bool:
    """Test whether the inputs vary enough to be positions in mm.

    Parameters
    ----------
    domain : Domain
        Domain of the measured inputs.

    Returns
    -------
    bool
        True if their median standard deviation is at least 1.25.
    """
    return bool(np.median(domain.scale[domain.is_varying]) >= _MIN_SENSOR_STD)


def estimate_noise_sensitivity(jacobians: Array, domain: Domain) -> Array:
    """Estimate how much a correction for 0.5 mm of sensor noise would change a Jacobian.

    Parameters
    ----------
    jacobians : ndarray of shape (n_probes, n_outputs, n_inputs)
        Uncorrected Jacobians at typical inputs.
    domain : Domain
        Domain of the measured inputs.

    Returns
    -------
    ndarray of shape (n_outputs,)
        Mean norm of the change in each row, over the mean norm of the row.
    """
    # The noise is only assumed, so it may not explain most of any direction's variance.
    calibration = compute_calibration(domain, np.full(len(domain.mean), TYPICAL_SENSOR_NOISE), 0.5)
    change = jacobians @ np.linalg.inv(calibration).T - jacobians
    change_norm, norm = (np.linalg.norm(rows, axis=2).mean(axis=0) for rows in (change, jacobians))
    return np.asarray(change_norm / np.maximum(norm, 1e-300))


def _clip_noise_fraction(whitened_noise: Array, min_reliability: float) -> Array:
    """Limit the eigenvalues of a noise covariance, in coordinates where the total is white."""
    fractions, axes = np.linalg.eigh(whitened_noise)
    return np.asarray((axes * np.minimum(fractions, 1 - min_reliability)) @ axes.T)
