"""Estimation of the directions and length scales of an output's nonlinearity."""

from dataclasses import replace
from typing import cast

import numpy as np

from ..data.arrays import Array
from .domain import compute_mean_and_scale, quantize
from .hyperparameters import MIN_TREND_PENALTY, Metric
from .marginal_likelihood import ExactLikelihood, MarginalLikelihood, SparseLikelihood
from .newton import maximize_likelihood
from .row_noise import RowNoise
from .training import sample_indices

INITIAL_ROW_COUNT, _MAX_EXACT_ROWS = 250, 480
_NOISE_FREE_VARIANCE = 5e-5
_MAX_UNSPANNED_RATIO = 1.0
# Under noise, the medians of two sets of residuals differ by several percent by chance.
_INTERPOLATION_ERROR_RATIO = 0.85
_MAX_ROWS, _BASIS_COUNT = 2000, 110
_MIN_SUBSAMPLE_ROWS, _SUBSAMPLE_ROWS_PER_ENTRY = 500, 12
# After an input whose removal raises the cost this much, no stronger input is tested.
_DECISIVE_COST = 100
# An input with this fraction of the largest inverse length scale is probably irrelevant.
_NEGLIGIBLE_NORM_RATIO = 0.08
_COST_TOLERANCE_PER_ROW = 0.0015
# Above this unexplained fraction, the linear slope is a poor guess of the nonlinear axis.
_MAX_SINGLE_AXIS_NOISE = 0.2
_MAX_TARGET_COUNT = 4
_MAX_FULL_MATRIX_INPUTS = 20
# Below this noise fraction, an input without a detectable effect is removed from the trend.
_MAX_PRUNING_NOISE = 0.05
# Above this noise fraction, a metric with too few rows per parameter overfits outliers.
_HIGH_NOISE_VARIANCE = 0.02
_MIN_INITIAL_LENGTH_RATIO = 0.5
MIN_ROWS_PER_PARAMETER = 60


def learn_metric(Z: Array, Y: Array, noise: RowNoise | None = None) -> Metric:
    """Estimate the kernel hyperparameters of one output, or of several that share them.

    First each input gets a length scale, and irrelevant inputs are pruned. Then the projection may
    rotate and lose rank. A stage is kept only if it lowers the penalized cost.

    Parameters
    ----------
    Z : ndarray of shape (n_samples, n_inputs)
        Standardized inputs.
    Y : ndarray of shape (n_samples, n_outputs) or (n_samples,)
        Outputs, in any units.
    noise : RowNoise, optional
        Noise covariance of the rows; white by default.

    Returns
    -------
    Metric
        The hyperparameters.
    """
    rows = sample_indices(len(Z), _MAX_ROWS)
    Z, Y = Z[rows], _prepare_targets(Z[rows], Y[rows].reshape(len(rows), -1))
    noise = RowNoise.create_white(len(rows)) if noise is None else noise.select_rows(rows)
    is_varying = Z.any(axis=0)
    linear_fit = _fit_linear(Z, Y, noise, is_varying)
    if linear_fit.noise_variance.max() < 1e-10 or len(Z) < 10 + 2 * is_varying.sum():
        return _prune_trend(linear_fit).get_metric()

    scales = np.diag(is_varying / np.sqrt(is_varying.sum()))[:, is_varying]
    initial_metric = replace(linear_fit.metric, projection=scales, penalty=0.01)
    fit = maximize_likelihood(
        _fit_exact(Z, Y, noise, initial_metric, INITIAL_ROW_COUNT),
        max_steps=12,
        full_matrix=False,
        tolerance=1,
    )
    if len(Z) > INITIAL_ROW_COUNT:
        is_noisy = (
            len(Z) > _MAX_EXACT_ROWS
            and cast(ExactLikelihood, fit).compute_loo_mse() > _NOISE_FREE_VARIANCE
        )
        # With few rows, noise can be mistaken for fine detail.
        initial_metric = replace(
            fit.metric, penalty=max(fit.metric.penalty, _NOISE_FREE_VARIANCE**1.5 * is_noisy)
        )
        if fit.noise_variance.max() > _MAX_PRUNING_NOISE:
            # Few noisy rows miss weak inputs, and multiplicative steps cannot leave zero.
            lengths = np.linalg.norm(fit.metric.projection, axis=0)
            min_length = _MIN_INITIAL_LENGTH_RATIO * np.sqrt(np.mean(lengths**2))
            projection = (scales != 0) * np.maximum(lengths, min_length)
            initial_metric = replace(initial_metric, projection=projection)
        fit = (
            SparseLikelihood.from_data(Z, Y, noise, initial_metric, _BASIS_COUNT)
            if is_noisy
            else _fit_exact(Z, Y, noise, initial_metric, _MAX_EXACT_ROWS)
        )
        fit = maximize_likelihood(fit, max_steps=3, full_matrix=False, tolerance=2)
    diagonal = _prune_inputs(fit)
    if (
        not diagonal.metric.rank
        or diagonal.cost > _fit_linear(fit.Z, fit.Y, fit.noise, is_varying).cost
    ):
        return _prune_trend(_try_single_axis(linear_fit)).get_metric()

    input_count = diagonal.metric.rank
    full_matrix = 1 < input_count <= _MAX_FULL_MATRIX_INPUTS and input_count**2 < len(Z)
    error = (
        diagonal.compute_loo_mse()
        if isinstance(diagonal, ExactLikelihood)
        else diagonal.noise_variance.max()
    )
    full_matrix &= bool(
        error < _HIGH_NOISE_VARIANCE
        or len(Z) > MIN_ROWS_PER_PARAMETER * input_count * (input_count + 1) / 2
    )
    fit = _rotate_on_subsample(diagonal) if full_matrix else diagonal
    if fit is diagonal:
        fit = maximize_likelihood(
            fit, max_steps=7, full_matrix=full_matrix, tolerance=_compute_tolerance(fit)
        )
    if (
        full_matrix
        and _compute_penalized_cost(fit) > _compute_penalized_cost(diagonal) + input_count
    ):
        fit, full_matrix = diagonal, False
    for _ in range(2):
        previous = fit
        fit = _prune_inputs(fit)
        fit = _reselect_centers(_prune_axes(fit) if full_matrix else fit)
        if fit.metric.rank:
            fit = maximize_likelihood(
                fit, max_steps=6, full_matrix=full_matrix, tolerance=_compute_tolerance(fit)
            )
        is_unchanged = (
            fit.Z is previous.Z and fit.metric.parameter_count == previous.metric.parameter_count
        )
        if is_unchanged and abs(fit.cost - previous.cost) < _compute_tolerance(fit) ** 2:
            break
    candidates = [
        _fit_linear(fit.Z, fit.Y, fit.noise, is_varying),
        fit,
        *([diagonal] * (diagonal.Z is fit.Z)),
    ]
    best = min(candidates, key=_compute_penalized_cost)
    return _prune_trend(best if best.metric.rank else _try_single_axis(linear_fit)).get_metric()


def retune_metric(Z: Array, Y: Array, noise: RowNoise, metric: Metric) -> Metric:
    """Re-optimize a metric on these rows alone, removing the influence of held-out rows.

    Parameters
    ----------
    Z : ndarray of shape (n_samples, n_inputs)
        Standardized inputs.
    Y : ndarray of shape (n_samples, n_outputs) or (n_samples,)
        Outputs, in any units.
    noise : RowNoise
        Noise covariance of the rows.
    metric : Metric
        Kernel hyperparameters.

    Returns
    -------
    Metric
        The new hyperparameters.
    """
    if len(Z) <= INITIAL_ROW_COUNT:
        return learn_metric(Z, Y, noise)
    rows = sample_indices(len(Z), _MAX_ROWS)
    Z, Y, noise = Z[rows], _prepare_targets(Z[rows], Y[rows]), noise.select_rows(rows)
    full_matrix = int(np.count_nonzero(metric.projection)) > metric.rank
    return maximize_likelihood(
        _reselect_centers(SparseLikelihood.from_data(Z, Y, noise, metric, _BASIS_COUNT)),
        max_steps=5,
        full_matrix=full_matrix,
    ).get_metric()


def _fit_exact(Z: Array, Y: Array, noise: RowNoise, metric: Metric, limit: int) -> ExactLikelihood:
    """Fit the exact likelihood to at most `limit` rows."""
    rows = sample_indices(len(Z), limit)
    return ExactLikelihood.from_data(Z[rows], Y[rows], noise.select_rows(rows), metric)


def _try_single_axis(linear_fit: MarginalLikelihood) -> MarginalLikelihood:
    """Return a fit that bends along the linear slope, if it is better than `linear_fit`.

    Few rows can reveal one oblique axis where they cannot support a length scale for each input.
    """
    Z, Y, noise = linear_fit.Z, linear_fit.Y, linear_fit.noise
    if len(Z) > INITIAL_ROW_COUNT or linear_fit.noise_variance.max() > _MAX_SINGLE_AXIS_NOISE:
        return linear_fit
    slope = np.linalg.lstsq(Z, Y[:, :1], rcond=1e-3)[0] * linear_fit.metric.trend[:, None]
    metric = replace(linear_fit.metric, projection=slope / 2, penalty=0.01)
    fit = maximize_likelihood(
        ExactLikelihood.from_data(Z, Y, noise, metric), max_steps=10, full_matrix=True, tolerance=1
    )
    return min(linear_fit, fit, key=_compute_penalized_cost)


def _rotate_on_subsample(fit: MarginalLikelihood) -> MarginalLikelihood:
    """Take the first, long steps of a rotation on a fraction of the rows, if that suffices."""
    row_count = max(_MIN_SUBSAMPLE_ROWS, _SUBSAMPLE_ROWS_PER_ENTRY * fit.metric.rank**2)
    if 2 * row_count > len(fit.Z) or fit.noise_variance.max() > _HIGH_NOISE_VARIANCE:
        return fit
    rows = sample_indices(len(fit.Z), row_count)
    subsample_fit = SparseLikelihood.from_data(
        fit.Z[rows], fit.Y[rows], fit.noise.select_rows(rows), fit.metric, _BASIS_COUNT
    )
    metric = maximize_likelihood(subsample_fit, max_steps=10, full_matrix=True, tolerance=1).metric
    trial = SparseLikelihood.from_data(fit.Z, fit.Y, fit.noise, metric, _BASIS_COUNT)
    if trial.cost > fit.cost:
        return fit
    return maximize_likelihood(trial, max_steps=3, full_matrix=True, tolerance=10)


def _reselect_centers(fit: MarginalLikelihood) -> MarginalLikelihood:
    """Refit on new centers, or exactly if a sparse basis misses more than the noise."""
    if isinstance(fit, ExactLikelihood) or not fit.metric.rank:
        return fit
    sparse = SparseLikelihood.from_data(fit.Z, fit.Y, fit.noise, fit.metric, _BASIS_COUNT)
    is_saturated = len(sparse.kernel_values) == _BASIS_COUNT
    if is_saturated and fit.noise.is_white and sparse.noise_variance.max() < _HIGH_NOISE_VARIANCE:
        # Detail that few bases cannot represent resembles noise, but interpolation predicts it.
        interpolating_metric = replace(fit.metric, tail=max(fit.metric.tail, 0.15), penalty=1e-8)
        exact = _fit_exact(fit.Z, fit.Y, fit.noise, interpolating_metric, _MAX_EXACT_ROWS)
        loo_error = np.median(np.abs(exact.compute_loo_residuals()))
        if loo_error < _INTERPOLATION_ERROR_RATIO * np.median(np.abs(sparse.residuals)):
            # Noise with detail also passes this test, and would be interpolated from that start.
            return min(exact, exact.refit(fit.metric), key=lambda candidate: candidate.cost)
    if (
        sparse.noise_variance.min() > _NOISE_FREE_VARIANCE
        and sparse.compute_unspanned_ratio() < _MAX_UNSPANNED_RATIO
    ):
        return sparse
    return _fit_exact(fit.Z, fit.Y, fit.noise, fit.metric, _MAX_EXACT_ROWS)


def _fit_linear(Z: Array, Y: Array, noise: RowNoise, is_varying: np.ndarray) -> MarginalLikelihood:
    """Fit the linear trend alone, with a penalty matched to its noise variance."""
    linear_fit = SparseLikelihood.from_data(
        Z, Y, noise, Metric(np.empty((len(is_varying), 0)), is_varying, trend_penalty=1e-8), 0
    )
    penalty = max(float(linear_fit.noise_variance.mean() * is_varying.sum()), MIN_TREND_PENALTY)
    return linear_fit.refit(replace(linear_fit.metric, trend_penalty=penalty))


def _compute_tolerance(fit: MarginalLikelihood) -> float:
    """Return the gain below which optimization stops, which is larger for many precise rows."""
    is_noisy = fit.noise_variance.max() > _HIGH_NOISE_VARIANCE
    return 1 if is_noisy else max(_COST_TOLERANCE_PER_ROW * len(fit.Z), 1)


def _compute_penalized_cost(fit: MarginalLikelihood) -> float:
    """Return the small-sample Akaike criterion, plus a fixed penalty for any nonlinearity."""
    parameter_count, n = fit.metric.parameter_count, len(fit.Z)
    return (
        fit.cost
        + parameter_count * n / max(n - parameter_count - fit.metric.trend.sum(), 1)
        + 3 * bool(parameter_count)
    )


def _prepare_targets(Z: Array, Y: Array) -> Array:
    """Standardize the outputs; reduce many to their least linear combinations."""
    mean, scale, _ = compute_mean_and_scale(Y)
    Y = quantize((Y - mean) / scale)
    if Y.shape[1] <= _MAX_TARGET_COUNT:
        return Y
    design = np.column_stack([Z, np.ones(len(Z))])
    residuals = Y - design @ np.linalg.lstsq(design, Y, rcond=1e-6)[0]
    return _prepare_targets(
        Z, Y @ np.linalg.eigh(residuals.T @ residuals)[1][:, -_MAX_TARGET_COUNT:]
    )


def _prune_inputs(fit: MarginalLikelihood) -> MarginalLikelihood:
    """Remove inputs without a nonlinear effect from the projection, weakest first."""
    row_norms = np.linalg.norm(fit.metric.projection, axis=1)
    is_negligible = (row_norms > 0) & (row_norms < _NEGLIGIBLE_NORM_RATIO * row_norms.max())
    if is_negligible.sum() > 1 and (trial := _remove_inputs(fit, is_negligible)).cost < fit.cost:
        fit, row_norms = trial, row_norms * ~is_negligible
    retained_count = 0
    for index in np.argsort(row_norms, kind="stable")[np.count_nonzero(row_norms == 0) :]:
        removed_count = np.count_nonzero(fit.metric.projection[index])
        trial = _remove_inputs(fit, index)
        # Under high noise, a weak effect costs less to keep than to lose.
        is_noisy = fit.noise_variance.max() > _MAX_PRUNING_NOISE
        if trial.cost < fit.cost + (removed_count / 4 if is_noisy else removed_count + 2):
            fit = trial
        elif (retained_count := retained_count + 1) == 2 or trial.cost > fit.cost + _DECISIVE_COST:
            break
    return fit


def _remove_inputs(fit: MarginalLikelihood, inputs: np.ndarray) -> MarginalLikelihood:
    """Refit without some inputs in the projection, given by index or mask."""
    projection = fit.metric.projection.copy()
    projection[inputs] = 0
    return fit.refit(replace(fit.metric, projection=projection[:, projection.any(axis=0)]))


def _prune_axes(fit: MarginalLikelihood) -> MarginalLikelihood:
    """Remove the projection's shortest axes while the likelihood allows."""
    while fit.metric.rank > 1:
        projection = fit.metric.projection
        input_count = int(np.count_nonzero(projection.any(axis=1)))
        axes = np.linalg.svd(projection, full_matrices=False)[2][:-1]
        trial = fit.refit(replace(fit.metric, projection=projection @ axes.T))
        if trial is fit or trial.cost > fit.cost + max(input_count - len(axes), 1):
            break
        fit = trial
    return fit


def _prune_trend(fit: MarginalLikelihood) -> MarginalLikelihood:
    """Remove inputs without any effect from the linear trend."""
    if fit.noise_variance.max() > _MAX_PRUNING_NOISE:
        return fit
    for index in np.flatnonzero(fit.metric.trend & ~fit.metric.projection.any(axis=1)):
        trend = fit.metric.trend.copy()
        trend[index] = False
        trial = fit.refit(replace(fit.metric, trend=trend))
        if trial.cost < fit.cost + 1:
            fit = trial
    return fit
