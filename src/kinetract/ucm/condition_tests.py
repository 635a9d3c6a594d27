"""Statistics and hypothesis tests for one task set in one condition."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data.arrays import Array
from .decoys import compare_with_decoys
from .jackknife import JackknifeCovariance
from .row_space import (
    JacobianRowSpace,
    UntestableConditionError,
    compute_row_space,
    evaluate_jacobian,
)
from .tokens import Condition
from .variance import (
    compute_index,
    compute_log_covariation,
    compute_log_ratio,
    compute_rotation_p_value,
    partition_variance,
)


@dataclass(frozen=True)
class Settings:
    """Options that apply to every test of a study.

    Attributes
    ----------
    input_names : tuple of str or None
        Names of the token columns.
    decoys : sequence of ForwardMap
        Maps to uncontrolled reference tasks.
    level : float
        Significance level.
    rotation_count : int
        Maximum number of random rotations per test.
    seed : int
        Random seed.
    target_effect : float
        The variance ratio for which the required number of tokens is computed.
    has_baseline : bool
        Whether the baseline contrast replaces the index, covariation and decoy tests.
    """

    input_names: tuple[str, ...] | None
    decoys: Sequence[Any]
    level: float
    rotation_count: int
    seed: int
    target_effect: float
    has_baseline: bool


@dataclass
class ConditionResult:
    """The result for one task set in one condition; incomplete if `failure_reason` is set.

    Attributes
    ----------
    task : str
        Name of the task set.
    condition : Condition
        The tested tokens.
    jackknife : JackknifeCovariance or None
        Their covariance; None if they are too few or constant.
    statistics : dict
        Values by column name of the result table.
    notes : list of str
        Qualifications for the `note` column.
    failure_reason : str
        Why the condition is untestable; empty if all tests ran.
    row_space, standardized_row_space : JacobianRowSpace or None
        Row space of the Jacobian, for the original and for the standardized inputs.
    """

    task: str
    condition: Condition
    jackknife: JackknifeCovariance | None
    statistics: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failure_reason: str = ""
    row_space: JacobianRowSpace | None = None
    standardized_row_space: JacobianRowSpace | None = None

    def compute_null_space_components(self) -> tuple[Array, Array]:
        """Compute the principal components of the tokens within the null space.

        Returns
        -------
        stds : ndarray of shape (n_directions,)
            Standard deviations, in descending order. Empty if there is no row space.
        axes : ndarray of shape (n_directions, n_inputs)
            Unit vectors, each with its largest element positive.
        """
        deviations = self.condition.deviations
        if self.row_space is None:
            return np.empty(0), np.empty((0, deviations.shape[1]))
        null_basis = np.linalg.svd(self.row_space.rows)[2][len(self.row_space.rows) :]
        projections = deviations @ null_basis.T
        variances, eigenvectors = np.linalg.eigh(
            projections.T @ projections / self.condition.degrees_of_freedom
        )
        axes = eigenvectors.T[::-1] @ null_basis
        largest_elements = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
        return np.sqrt(np.maximum(variances[::-1], 0)), axes * np.sign(largest_elements)


def get_min_token_count(input_count: int) -> int:
    """Return the minimum number of tokens for a verdict.

    Parameters
    ----------
    input_count : int
        Number of inputs.

    Returns
    -------
    int
        The minimum, excluding the degrees of freedom used to remove the context.
    """
    return max(10, input_count + 4)


def evaluate_condition(
    task: str,
    forward: Any,
    condition: Condition,
    jackknife: JackknifeCovariance | None,
    settings: Settings,
) -> ConditionResult:
    """Partition the variance of one condition and, without a baseline, test it.

    Parameters
    ----------
    task : str
        Name of the task set.
    forward : ForwardMap
        Map from the inputs to the tasks.
    condition : Condition
        The tokens.
    jackknife : JackknifeCovariance or None
        Their covariance; None if they are too few or constant.
    settings : Settings
        Options of the study.

    Returns
    -------
    ConditionResult
        All statistics that could be computed.
    """
    result = ConditionResult(task, condition, jackknife)
    if condition.incomplete_count:
        result.notes.append(f"{condition.incomplete_count} tokens with missing values left out")
    try:
        if jackknife is None:
            _check_token_count(condition)
            raise UntestableConditionError("the tokens do not vary")
        result.row_space, notes = compute_row_space(
            forward,
            condition.mean,
            settings.input_names,
            is_varying=jackknife.std > 0,
            seed=settings.seed,
        )
        result.notes += notes
        _add_variance_statistics(result, result.row_space, jackknife, settings)
        _add_standardized_row_space(result, result.row_space, jackknife)
        if not settings.has_baseline:
            _add_significance_tests(result, result.row_space, jackknife, settings)
            _add_decoy_test(result, result.row_space, jackknife, settings)
    except UntestableConditionError as reason:
        result.failure_reason = str(reason)
    return result


def _check_token_count(condition: Condition) -> None:
    """Raise `UntestableConditionError` if the condition has too few tokens."""
    token_count, input_count = condition.deviations.shape
    min_count, effective_count = get_min_token_count(input_count), condition.degrees_of_freedom + 1
    if effective_count < min_count:
        context_text = (
            f", of which the context uses up {token_count - effective_count}"
            if token_count > effective_count
            else ""
        )
        raise UntestableConditionError(
            f"too few tokens: {token_count}{context_text}; {input_count} inputs need {min_count}"
        )


def _add_variance_statistics(
    result: ConditionResult,
    row_space: JacobianRowSpace,
    jackknife: JackknifeCovariance,
    settings: Settings,
) -> None:
    """Add the variance partition, the index and its confidence interval to `result`."""
    task_count, input_count = row_space.rows.shape
    v_ucm, v_ort = partition_variance(jackknife.covariance, row_space.rows)
    log_ratio = jackknife.estimate_statistic(compute_log_ratio, row_space)
    result.statistics |= {
        "dim_ucm": input_count - task_count,
        "dim_ort": task_count,
        "v_ucm": float(v_ucm),
        "v_ort": float(v_ort),
        "index": float(compute_index(log_ratio.value, task_count, input_count)),
    }
    _check_token_count(result.condition)
    low, high = compute_index(log_ratio.compute_interval(settings.level), task_count, input_count)
    result.statistics |= {"index_low": low, "index_high": high}
    if result.condition.recording_count == 1:
        result.notes.append("one recording, so runs of consecutive tokens were resampled")


def _add_standardized_row_space(
    result: ConditionResult, row_space: JacobianRowSpace, jackknife: JackknifeCovariance
) -> None:
    """Add the row space of the standardized inputs, if both subspaces contain moving inputs."""
    standardized_space = row_space.rescale_inputs(jackknife.std)
    task_count, varying_count = standardized_space.rows.shape
    if varying_count < len(jackknife.covariance):
        constant_count = len(jackknife.covariance) - varying_count
        result.notes.append(f"{constant_count} of the inputs never move, yet count as dimensions")
    if task_count == 0:
        raise UntestableConditionError("the task depends only on inputs that never move")
    if task_count == varying_count:
        raise UntestableConditionError("no null space among the inputs that move")
    result.standardized_row_space = standardized_space


def _add_significance_tests(
    result: ConditionResult,
    row_space: JacobianRowSpace,
    jackknife: JackknifeCovariance,
    settings: Settings,
) -> None:
    """Add the rotation test of the index and the covariation test to `result`."""
    standardized, standardized_space = jackknife.standardize(), result.standardized_row_space
    assert standardized_space is not None
    covariation = standardized.estimate_statistic(compute_log_covariation, standardized_space)
    rotation_options = {"rotation_count": settings.rotation_count, "seed": settings.seed}
    result.statistics |= {
        "p_index": compute_rotation_p_value(jackknife.covariance, row_space, **rotation_options),
        "covariation": float(np.exp(covariation.value)),
        # Correlated inputs give a ratio above 1 for half of all unrelated tasks.
        "p_covariation": max(
            covariation.one_sided_p_value,
            compute_rotation_p_value(
                standardized.covariance, standardized_space, **rotation_options
            ),
        ),
    }


def _add_decoy_test(
    result: ConditionResult,
    row_space: JacobianRowSpace,
    jackknife: JackknifeCovariance,
    settings: Settings,
) -> None:
    """Add the comparison with the decoys to `result`, if there are any."""
    decoys: dict[str, Array] = {}
    for decoy_map in settings.decoys:
        rows = evaluate_jacobian(decoy_map, result.condition.mean, settings.input_names)
        names = getattr(decoy_map, "output_names", None) or [f"decoy {i}" for i in range(len(rows))]
        decoys |= dict(zip(names, rows, strict=True))
    if not decoys:
        return
    valid_names = [name for name, row in decoys.items() if row.any() and np.isfinite(row).all()]
    if not valid_names:
        raise UntestableConditionError("the decoys have no slope at the mean pose")
    decoy_indices, variance, p_value = compare_with_decoys(
        jackknife, row_space, np.array([*map(decoys.get, valid_names)])
    )
    result.statistics |= {
        "decoys": ", ".join(valid_names[index] for index in decoy_indices),
        "v_decoy": variance,
        "p_decoy": p_value,
    }
