"""Likelihood comparison of task sets as models of the articulators' covariance.

Indices of task sets of different dimensions are not comparable, because a subset of a controlled
task is as stable as the whole. Each set therefore gets the same model: the inputs vary
independently, and the variance orthogonal to the null space is shrunk by one factor. The number of
parameters does not depend on the number of tasks.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import Array
from ..tract.kinematics import ARTICULATOR_FACTORS, ARTICULATORS
from ..tract.vocal_tract import VocalTract
from .jackknife import JackknifeCovariance
from .row_space import JacobianRowSpace
from .variance import RELATIVE_VARIANCE_FLOOR, partition_variance

_LOG_VARIANCE_LIMIT = 8.0
# Prior standard deviations of the inputs' log scales, from fixed to nearly unconstrained.
_PRIOR_STDS = (0.0, 0.3, 1.0, 3.0)
_SHARED_DIRECTION_SINE = np.sin(np.radians(10))


class _CovarianceModel(NamedTuple):
    """The fitted model of one task set.

    Attributes
    ----------
    scales : ndarray of shape (n_inputs,)
        Standard deviation of each input if the task were not controlled.
    penalty : float
        Negative log prior of `scales` relative to the prior mode, per token.
    """

    scales: Array
    penalty: float

    def score(self, covariance: Array, rows: Array) -> Array:
        """Return the penalized log-likelihood gain per token; broadcasts over stacks."""
        return _compute_likelihood_gain(covariance, rows, self.scales) - self.penalty


def compare_task_sets(
    jackknife: JackknifeCovariance,
    task_sets: Sequence[JacobianRowSpace],
    *,
    candidate_scales: Sequence[Array],
    degrees_of_freedom: int,
) -> tuple[list[float], int, float]:
    """Find the task set that best explains the covariance of one condition.

    Unconstrained input scales can mimic part of a synergy, so they have a log-normal prior. Its
    mode and width are selected by approximate marginal likelihood.

    Parameters
    ----------
    jackknife : JackknifeCovariance
        Covariance of the standardized inputs.
    task_sets : sequence of JacobianRowSpace
        Row space of each set, for standardized inputs.
    candidate_scales : sequence of ndarray of shape (n_inputs,)
        Candidates for the prior mode, in standardized units.
    degrees_of_freedom : int
        Degrees of freedom of the covariance.

    Returns
    -------
    fits : list of float
        Log-likelihood gain per token over independent inputs, minus the prior's penalty.
    best_index : int
        Index of the highest fit.
    p_value : float
        Two-sided p-value for that set fitting better than every other; 1 if its union with another
        set fits better still.
    """
    covariance, candidates = jackknife.covariance, []
    for prior_scales in candidate_scales:
        for prior_std in _PRIOR_STDS:
            prior_variance = prior_std**2 * degrees_of_freedom
            models = [
                _fit_model(covariance, row_space.rows, prior_scales, prior_variance)
                for row_space in task_sets
            ]
            pairs = zip(models, task_sets, strict=True)
            fits = [float(model.score(covariance, row_space.rows)) for model, row_space in pairs]
            # Laplace approximation: the Fisher information per token about each log scale is 2.
            complexity_penalty = (
                (len(covariance) - 1) / 2 * np.log1p(2 * prior_variance) / degrees_of_freedom
            )
            candidates.append(
                (max(fits) - complexity_penalty, models, fits, prior_scales, prior_variance)
            )
    _, models, fits, prior_scales, prior_variance = max(
        candidates, key=lambda candidate: candidate[0]
    )
    best_index = int(np.argmax(fits))

    best_set, best_model = task_sets[best_index], models[best_index]

    def compute_p_value(other_set: JacobianRowSpace, other_model: _CovarianceModel) -> float:
        """Return the one-sided p-value for the best set fitting better than `other_set`."""

        def compute_fit_difference(covariance: Array, best_rows: Array, other_rows: Array) -> Array:
            return best_model.score(covariance, best_rows) - other_model.score(
                covariance, other_rows
            )

        return jackknife.estimate_statistic(
            compute_fit_difference, best_set, other_set
        ).one_sided_p_value

    p_values = []
    for other_set, other_model in zip(task_sets, models, strict=True):
        if other_model is best_model:
            continue
        # Two-sided, because the data selected the best set.
        p_values.append(2 * compute_p_value(other_set, other_model))
        # Of two equally controlled sets, one can fit better, but their union then fits best.
        union = _build_union(best_set, other_set)
        if len(best_set.rows) < len(union.rows) < len(covariance):
            union_model = _fit_model(covariance, union.rows, prior_scales, prior_variance)
            if union_model.score(covariance, union.rows) > fits[best_index]:
                p_values.append(1.0)
    return fits, best_index, min(max(p_values), 1.0)


def _build_union(first: JacobianRowSpace, second: JacobianRowSpace) -> JacobianRowSpace:
    """Extend `first` by the directions of `second` that lie more than 10° outside it."""
    _, sines, directions = np.linalg.svd(
        second.rows - second.rows @ first.rows.T @ first.rows, full_matrices=False
    )
    return JacobianRowSpace(np.vstack([first.rows, directions[sines > _SHARED_DIRECTION_SINE]]))


def get_candidate_scales(forward: Any, input_count: int) -> list[Array]:
    """Return candidates for the relative variability of uncontrolled inputs.

    Parameters
    ----------
    forward : ForwardMap
        One of the compared maps.
    input_count : int
        Number of inputs.

    Returns
    -------
    list of ndarray of shape (input_count,)
        Ones, then the standard deviations of the training inputs or, for the model tract, its
        published units and its standard deviations in speech.
    """
    candidate_scales = [np.ones(input_count)]
    if hasattr(forward, "domain_"):
        candidate_scales.append(forward.domain_.scale)
    elif getattr(forward, "input_names", None) == ARTICULATORS:
        candidate_scales += [1 / ARTICULATOR_FACTORS, VocalTract().sample(500).std(axis=0)]
    return candidate_scales


def _constrain_variances(
    v_ucm: Any, v_ort: Any, task_count: int, input_count: int
) -> tuple[Any, Any, Any]:
    """Return the model's v_ucm, v_ort and log determinant, pooling them if v_ort is larger."""
    pooled = ((input_count - task_count) * v_ucm + task_count * v_ort) / input_count
    v_ucm, v_ort = np.maximum(v_ucm, pooled), np.minimum(v_ort, pooled)
    return v_ucm, v_ort, (input_count - task_count) * np.log(v_ucm) + task_count * np.log(v_ort)


def _compute_likelihood_gain(covariance: Array, rows: Array, scales: Array) -> Array:
    """Return the log-likelihood gain per token over independent standardized inputs."""
    variances = partition_variance(covariance / np.outer(scales, scales), rows * scales)
    return -np.log(scales).sum() - _constrain_variances(*variances, *rows.shape[-2:])[2] / 2


def _fit_model(
    correlation: Array, rows: Array, prior_scales: Array, prior_variance: float
) -> _CovarianceModel:
    """Fit the input scales by maximum a posteriori estimation.

    `prior_variance` is the prior variance of the log scales times the degrees of freedom.
    """
    from scipy.optimize import minimize

    if not prior_variance:
        return _CovarianceModel(prior_scales, 0.0)
    (task_count, input_count), output_covariance, log_prior_scales = (
        rows.shape,
        rows @ correlation @ rows.T,
        np.log(prior_scales),
    )

    def compute_log_deviation(log_variances: Array) -> Array:
        """Return log scales relative to the prior, centered as a common factor is neutral."""
        log_ratios = log_variances / 2 - log_prior_scales
        return log_ratios - log_ratios.mean()

    def compute_loss(log_variances: Array) -> tuple[float, Array]:
        """Return minus twice the model's score, and its gradient."""
        variances, log_deviation = np.exp(log_variances), compute_log_deviation(log_variances)
        solved_rows = np.linalg.solve((rows * variances) @ rows.T, rows)
        task_variances = variances * (solved_rows * (output_covariance @ solved_rows)).sum(axis=0)
        total_variance = (1 / variances).sum()
        task_variance = max(task_variances.sum(), RELATIVE_VARIANCE_FLOOR * total_variance)
        v_ucm, v_ort, log_determinant = _constrain_variances(
            (total_variance - task_variance) / (input_count - task_count),
            task_variance / task_count,
            task_count,
            input_count,
        )
        gradient = 1 - 1 / (variances * v_ucm) - task_variances * (1 / v_ort - 1 / v_ucm)
        value = (
            log_variances.sum() + log_determinant + log_deviation @ log_deviation / prior_variance
        )
        return value, gradient + log_deviation / prior_variance

    bounds = [(-_LOG_VARIANCE_LIMIT, _LOG_VARIANCE_LIMIT)] * input_count
    solution = minimize(
        compute_loss, np.zeros(input_count), jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-6
    ).x
    return _CovarianceModel(
        np.exp(solution / 2),
        float((compute_log_deviation(solution) ** 2).sum() / (2 * prior_variance)),
    )
