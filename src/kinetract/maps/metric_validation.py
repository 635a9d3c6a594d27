"""The held-out error and the Jacobian uncertainty that tuning a metric on few rows conceals."""

from dataclasses import replace

import numpy as np

from ..data.arrays import Array
from .domain import Domain
from .gaussian_process import fit_process
from .hyperparameters import Metric
from .metric import INITIAL_ROW_COUNT, MIN_ROWS_PER_PARAMETER, retune_metric
from .model_uncertainty import (
    MAX_DISCREPANCY_ROWS,
    compute_excess_covariance,
    compute_mean_outer_product,
    estimate_discrepancy_covariance,
)
from .ridge import cross_validate_linear
from .robust_fit import MAX_SCORED_ROWS, RegressionProblem, RobustFit
from .training import assign_held_out_folds, sample_indices

_PROBE_COUNT = 200
_WEAK_SIGNAL_NOISE = 0.85
# An interpolant of few noisy rows also estimates no noise, but its held-out error is large.
_NOISE_FREE_VARIANCE, _NOISE_FREE_ERROR = 1e-5, 1e-3
# Factors on the variance between folds. A metric that is learned anew from fewer rows overstates
# it, and one that is only re-optimized stays close to its start. Both are calibrated by simulation.
_RELEARNED_FACTOR, _REOPTIMIZED_FACTOR = 0.6, 2.5
# The fraction of the posterior covariance that the variance between folds repeats.
_POSTERIOR_OVERLAP = 0.4
# The largest discrepancy of a nonlinear fit, relative to its other covariance.
_MAX_DISCREPANCY_RATIO = 0.6
# The length of a restored axis of the metric, relative to the longest one.
_RESTORED_AXIS_RATIO = 0.2
# The loss of held-out log likelihood at which the restored metric has half its weight.
_PLAUSIBLE_LOSS = 15.0


def validate_metric(
    problem: RegressionProblem, fit: RobustFit, domain: Domain
) -> tuple[RobustFit, Array]:
    """Score a small table with retuned metrics, and fall back on the trend if that is better.

    Parameters
    ----------
    problem : RegressionProblem
        The training rows.
    fit : RobustFit
        Their fit.
    domain : Domain
        Domain of the inputs.

    Returns
    -------
    fit : RobustFit
        The fit to use.
    covariance : ndarray of shape (n_outputs, n_inputs, n_inputs)
        Covariance that the choice of model adds to each Jacobian row, in standardized units.
    """
    rows = np.flatnonzero(~fit.is_outlier)
    whitening = domain.axes / domain.axis_std
    whitened, targets = problem.Z[rows] @ whitening, fit.standardize(problem.Y[rows])
    covariance = np.zeros((targets.shape[1], len(whitening), len(whitening)))
    # With few rows per parameter, tuning on all rows leaks into the held-out error. A small leak
    # suffices to make pure noise seem explained.
    min_row_count = MIN_ROWS_PER_PARAMETER * fit.metric.parameter_count
    if fit.metric.noise_variance > _WEAK_SIGNAL_NOISE:
        min_row_count *= 3
    if len(rows) < min(min_row_count, MAX_SCORED_ROWS):
        pruning_covariance = _estimate_pruning_covariance(problem, fit, whitening)
        fit, covariance = _cross_validate_retuned(problem, fit, rows, whitening)
        covariance += compute_excess_covariance(pruning_covariance, covariance, whitening)
    if fit.metric.rank:
        linear_predicted = cross_validate_linear(whitened, targets, problem.folds[rows])
        linear_error = float(np.mean((targets - linear_predicted) ** 2))
        error = np.mean(problem.compute_errors(fit)[rows] ** 2)
        if linear_error < error:
            no_axes = fit.metric.projection[:, :0]
            metric = Metric(no_axes, domain.is_varying, trend_penalty=linear_error)
            fit = problem.fit_rows(fit.is_outlier, fit.noise, metric, fit.profile)
            covariance[:] = 0
        elif len(rows) > MAX_DISCREPANCY_ROWS or (
            fit.metric.noise_variance < _NOISE_FREE_VARIANCE and error < _NOISE_FREE_ERROR
        ):
            return fit, covariance
    discrepancy = estimate_discrepancy_covariance(
        fit.process, problem.Z[rows], targets, fit.noise.select_rows(rows), fit.metric.trend
    )
    if fit.metric.rank:
        # The data cannot bound a discrepancy that resembles the bases, so it is limited here.
        probes = problem.Z[sample_indices(len(problem.Z), _PROBE_COUNT)]
        present = covariance + fit.process.compute_jacobian_covariance(probes).mean(axis=0)
        coloring = domain.axes * domain.axis_std
        added, limit = (
            np.sum(values @ coloring * coloring, axis=(1, 2)) for values in (discrepancy, present)
        )
        discrepancy *= np.minimum(_MAX_DISCREPANCY_RATIO * limit / np.maximum(added, 1e-300), 1)[
            :, None, None
        ]
    return fit, covariance + compute_excess_covariance(discrepancy, covariance, whitening)


def _estimate_pruning_covariance(
    problem: RegressionProblem, fit: RobustFit, whitening: Array
) -> Array:
    """Return the error of the fit under a metric whose pruned axes are restored, if plausible."""
    projection = fit.metric.projection
    is_active = projection.any(axis=1)
    axes, lengths, _ = np.linalg.svd(projection[is_active])
    lengths = np.pad(lengths, (0, len(axes) - len(lengths)))
    restored = np.zeros((len(projection), len(axes)))
    restored[is_active] = axes * np.maximum(lengths, _RESTORED_AXIS_RATIO * lengths[0])
    metric = replace(fit.metric, projection=restored)
    alternative = problem.fit_rows(fit.is_outlier, fit.noise, metric)
    process = alternative.process
    log_likelihood_loss = (
        len(problem.Z) / 2 * np.log(max(problem.compare_errors(alternative, fit), 1))
    )
    weight = 1 / (1 + (log_likelihood_loss / _PLAUSIBLE_LOSS) ** 2)
    probes = problem.Z[sample_indices(len(problem.Z), _PROBE_COUNT)]
    required = compute_mean_outer_product(
        process.compute_jacobian(probes) - fit.process.compute_jacobian(probes)
    )
    required += process.compute_jacobian_covariance(probes).mean(axis=0)
    present = fit.process.compute_jacobian_covariance(probes).mean(axis=0)
    return weight * compute_excess_covariance(required, present, whitening)


def _cross_validate_retuned(
    problem: RegressionProblem, fit: RobustFit, rows: np.ndarray, whitening: Array
) -> tuple[RobustFit, Array]:
    """Retune the metric in each fold. Return the rescored fit and the Jacobians' covariance."""
    Z, Y, folds = problem.Z[rows], fit.standardize(problem.Y[rows]), problem.folds[rows]
    predicted, variance = np.empty_like(Y), np.empty_like(Y)
    probes = Z[sample_indices(len(Z), _PROBE_COUNT)]
    jacobian, deviations = fit.process.compute_jacobian(probes), []
    for fold in np.unique(folds):
        is_test, training = folds == fold, np.flatnonzero(folds != fold)
        noise = fit.noise.select_rows(rows[training])
        inner_folds = assign_held_out_folds(len(training), folds[training])
        metric = retune_metric(Z[training], Y[training], noise, fit.metric)
        all_rows = np.arange(len(training))
        process = fit_process(
            Z[training], Y[training], inner_folds, all_rows, metric, problem.max_bases, noise
        )[0]
        predicted[is_test] = process.predict(Z[is_test])
        variance[is_test] = process.compute_variance(Z[is_test])
        deviations.append(process.compute_jacobian(probes) - jacobian)
    variance_ratio = np.sum((predicted - Y) ** 2) / max(variance.sum(), 1e-300)
    fit.process.noise_variance *= max(variance_ratio, 1.0)
    all_predicted = fit.predicted.copy()
    all_predicted[rows] = fit.mean + fit.scale * predicted
    covariances = np.array([compute_mean_outer_product(values) for values in deviations])
    # One fold's metric can fail badly, and would dominate the mean.
    typical_folds = np.argsort(np.einsum("foii->f", covariances))[: max(len(covariances) - 1, 2)]
    factor = _RELEARNED_FACTOR if len(training) <= INITIAL_ROW_COUNT else _REOPTIMIZED_FACTOR
    overlap = _POSTERIOR_OVERLAP * fit.process.compute_jacobian_covariance(probes).mean(axis=0)
    covariance = compute_excess_covariance(
        factor * covariances[typical_folds].mean(axis=0), overlap, whitening
    )
    return replace(fit, predicted=all_predicted), covariance
