"""Maximization of the marginal likelihood by trust-region Newton steps.

For noise-free data the likelihood is a narrow ridge, on which gradient ascent converges slowly.
"""

import numpy as np

from ..data.arrays import Array
from .hyperparameters import MIN_PENALTY, MIN_TREND_PENALTY, Metric
from .marginal_likelihood import MarginalLikelihood

# Bounds and step scales for the logarithms of the tail and the two penalties.
_LOG_LOWER_BOUNDS = np.log([0.003, MIN_PENALTY, MIN_TREND_PENALTY])
_LOG_UPPER_BOUNDS = np.log([10.0, 1e4, 1e6])
_LOG_STEP_SCALES = np.array([1.5, 4.0, 4.0])
# Above this multiple of the expected gain, a parabola is lower at twice the step.
_EXTRAPOLATION_GAIN_RATIO = 1.5


def maximize_likelihood(
    fit: MarginalLikelihood, *, max_steps: int, full_matrix: bool, tolerance: float = 0.3
) -> MarginalLikelihood:
    """Optimize the projection, the tail and the two penalties.

    Parameters
    ----------
    fit : MarginalLikelihood
        Starting point.
    max_steps : int
        Maximum number of Newton steps.
    full_matrix : bool
        Whether to optimize whole rows of the projection, or only its non-zero entries.
    tolerance : float
        Stop when a step lowers the cost by less than this.

    Returns
    -------
    MarginalLikelihood
        The fit with the lowest cost.
    """
    is_nonzero = fit.metric.projection != 0
    free_indices = np.nonzero(
        is_nonzero | is_nonzero.any(axis=1, keepdims=True) if full_matrix else is_nonzero
    )
    radius = 0.7
    for _ in range(max_steps):
        metric = fit.metric
        entries = metric.projection[free_indices]
        log_parameters = np.log([metric.tail, metric.penalty, metric.trend_penalty])
        gradient, curvature = fit.compute_derivatives(*free_indices)
        is_at_bound = np.where(
            gradient[-3:] > 0,
            log_parameters < _LOG_LOWER_BOUNDS + 1e-6,
            log_parameters > _LOG_UPPER_BOUNDS - 1e-6,
        )
        entry_scales = (
            np.full_like(entries, np.abs(entries).max(initial=0) / 2) if full_matrix else entries
        )
        step_scales = np.append(entry_scales, _LOG_STEP_SCALES * ~is_at_bound)
        gradient, curvature = gradient * step_scales, curvature * np.outer(step_scales, step_scales)
        for _ in range(5):
            step = _compute_bounded_step(gradient, curvature, radius)
            trial = fit.refit(_apply_step(metric, free_indices, step_scales * step, full_matrix))
            expected_gain = -step @ (gradient + curvature @ step / 2)
            gain, step_length = fit.cost - trial.cost, np.abs(step).max()
            if gain > 0.5 * expected_gain:
                radius = min(2 * radius, 1.5)
            elif gain < 0.2 * expected_gain:
                radius = step_length / 2.5
            if gain > 0 or expected_gain < tolerance:
                break
        if full_matrix and gain > max(_EXTRAPOLATION_GAIN_RATIO * expected_gain, tolerance):
            # The curvature was overestimated, and a longer step costs less than new derivatives.
            longer = fit.refit(
                _apply_step(metric, free_indices, 2 * step_scales * step, full_matrix)
            )
            trial = longer if longer.cost < trial.cost else trial
        if gain > 0:
            fit = trial
        if gain <= 0 or max(gain, expected_gain / 2) < tolerance:
            break
    return fit


def _apply_step(
    metric: Metric, free_indices: tuple[np.ndarray, ...], step: Array, full_matrix: bool
) -> Metric:
    """Add `step`, applying its radial part exponentially: the ridge is linear in log scale."""
    entries, change = metric.projection[free_indices], step[:-3]
    growth = change @ entries / (entries @ entries) if full_matrix else change / entries
    projection = np.zeros_like(metric.projection)
    projection[free_indices] = (entries * (1 - growth) + change) * np.exp(growth)
    log_parameters = np.log([metric.tail, metric.penalty, metric.trend_penalty]) + step[-3:]
    parameters = np.exp(np.clip(log_parameters, _LOG_LOWER_BOUNDS, _LOG_UPPER_BOUNDS))
    return Metric(projection, metric.trend, *map(float, parameters))


def _compute_bounded_step(gradient: Array, curvature: Array, radius: float) -> Array:
    """Return the least damped Newton step in which no entry exceeds `radius`."""
    eigenvalues, eigenvectors = np.linalg.eigh(curvature)
    dampings = 0.3 * 1.5 ** np.arange(70)
    steps = (
        -(gradient @ eigenvectors / (np.maximum(eigenvalues, 0) + dampings[:, None]))
        @ eigenvectors.T
    )
    return steps[np.argmax(np.abs(steps).max(axis=1) <= radius)]
