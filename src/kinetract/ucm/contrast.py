"""The contrast of a condition's ratio v_ucm / v_ort with that of baseline conditions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.arrays import Array
from .condition_tests import ConditionResult, Settings
from .jackknife import Estimate, JackknifeCovariance
from .power import PowerModel
from .row_space import JacobianRowSpace
from .variance import compute_log_ratio
from .verdicts import (
    CANNOT_TELL,
    COMMON_COLUMNS,
    CONTROLLED,
    NEITHER,
    NOT_SHOWN,
    adjust_p_values,
    get_power_columns,
    get_result_columns,
)

# Between the contrasts of real lip closures and those among their control phones.
DEFAULT_MIN_EFFECT = 1.6

_CONTRAST_COLUMNS = dict.fromkeys(
    ("contrast", "contrast_low", "contrast_high", "baseline_tokens"), np.nan
) | dict.fromkeys(("baseline_v_ucm", "baseline_v_ort"), np.nan)


@dataclass(frozen=True)
class _Term:
    """One weighted log(v_ucm / v_ort) of a linear combination."""

    weight: float
    task: str
    jackknife: JackknifeCovariance
    row_space: JacobianRowSpace


def build_contrast_table(
    results: Sequence[ConditionResult],
    baseline_results: Sequence[ConditionResult],
    settings: Settings,
    *,
    min_effect: float,
    task_count: int,
) -> pd.DataFrame:
    """Test each condition against the baseline conditions of the same task set and instant.

    Parameters
    ----------
    results : sequence of ConditionResult
        The tested conditions; the task sets of one condition are consecutive.
    baseline_results : sequence of ConditionResult
        The baseline conditions.
    settings : Settings
        Options of the study.
    min_effect : float
        The least contrast that is called controlled.
    task_count : int
        Number of task sets. With several, the columns of their comparison are added.

    Returns
    -------
    DataFrame
        One row per item of `results`.
    """
    baselines = defaultdict(list)
    for result in baseline_results:
        baselines[result.task, result.condition.time].append(result)
    rows = [COMMON_COLUMNS | _CONTRAST_COLUMNS | get_result_columns(result) for result in results]
    contrast_terms, estimates = [], {}
    for index, (row, result) in enumerate(zip(rows, results, strict=True)):
        usable = _select_baselines(result, baselines[result.task, result.condition.time])
        contrast_terms.append(_build_terms(result, usable) if usable else [])
        if usable:
            estimates[index] = _add_contrast(row, contrast_terms[-1], usable, settings.level)
    adjusted = adjust_p_values(np.array([row["p_value"] for row in rows]))
    for index, (row, result) in enumerate(zip(rows, results, strict=True)):
        notes = [result.failure_reason, *result.notes]
        if index in estimates:
            is_controlled = adjusted[index] <= settings.level and row["contrast"] >= min_effect
            row |= {
                "p_adjusted": adjusted[index],
                "verdict": CONTROLLED if is_controlled else NOT_SHOWN,
            }
            notes[0] = _explain_verdict(
                row, estimates[index], settings.level, min_effect, len(estimates)
            )
            if not is_controlled:
                model = PowerModel(
                    estimates[index], settings.level / len(estimates), np.log(min_effect)
                )
                power_columns, power_note = get_power_columns(model, result, settings, "contrast")
                row |= power_columns
                notes.append(power_note)
        row["note"] = "; ".join(filter(None, notes))
    leading_columns = ["condition", "tokens", "contrast", "contrast_low", "contrast_high"]
    table = pd.DataFrame(rows, columns=[*dict.fromkeys([*leading_columns, *rows[0]])])
    if task_count == 1:
        return table
    return table.join(_compare_contrasts(table, results, contrast_terms, task_count, settings))


def _select_baselines(
    result: ConditionResult, baselines: Sequence[ConditionResult]
) -> list[ConditionResult]:
    """Return the testable baselines, and record the others in `result`."""
    if result.failure_reason:
        return []
    usable = [baseline for baseline in baselines if not baseline.failure_reason]
    result.notes += [
        f"baseline {baseline.condition.label} left out ({baseline.failure_reason})"
        for baseline in baselines
        if baseline.failure_reason
    ]
    if not usable:
        result.failure_reason = "no baseline condition can be tested"
    return usable


def _build_terms(result: ConditionResult, baselines: Sequence[ConditionResult]) -> list[_Term]:
    """Express the log contrast, with each baseline weighted by its degrees of freedom."""
    counts = np.array([baseline.condition.degrees_of_freedom for baseline in baselines])
    return [
        _Term(weight, item.task, item.jackknife, item.row_space)
        for weight, item in zip([1.0, *(-counts / counts.sum())], [result, *baselines], strict=True)
        if item.jackknife and item.row_space
    ]


def _add_contrast(
    row: dict, terms: Sequence[_Term], baselines: Sequence[ConditionResult], level: float
) -> Estimate:
    """Add the contrast, its interval and its p-value to `row`, and return the log contrast."""
    estimate = _estimate_combination(terms)
    # A nonlinear task points in another direction at the baseline's pose. That alone gives a
    # contrast between equal covariances, so the condition's own direction is tested as well.
    same_direction_estimate = _estimate_combination(
        [_Term(term.weight, term.task, term.jackknife, terms[0].row_space) for term in terms]
    )
    with np.errstate(over="ignore"):
        low, high = np.exp(estimate.compute_interval(level))
    weights = np.array([-term.weight for term in terms[1:]])
    row |= {
        "contrast": np.exp(estimate.value),
        "contrast_low": low,
        "contrast_high": high,
        "p_value": max(estimate.one_sided_p_value, same_direction_estimate.one_sided_p_value),
        "baseline_tokens": sum(len(baseline.condition.token_indices) for baseline in baselines),
    }
    for name in ("v_ucm", "v_ort"):
        variances = [baseline.statistics[name] for baseline in baselines]
        row[f"baseline_{name}"] = np.exp(weights @ np.log(variances))
    return estimate


def _estimate_combination(terms: Sequence[_Term]) -> Estimate:
    """Estimate a weighted sum of log ratios, omitting each recording from all terms at once."""
    value = 0.0
    block_errors: dict[tuple[int, int], float] = defaultdict(float)
    jacobian_errors: dict[str, Array] = {}
    variances = []
    for term in terms:
        jackknife, rows, samples = term.jackknife, term.row_space.rows, term.row_space.samples
        log_ratio = float(compute_log_ratio(jackknife.covariance, rows))
        value += term.weight * log_ratio
        errors = term.weight * jackknife.compute_block_errors(compute_log_ratio, rows)
        variances.append(errors @ errors)
        for key, error in zip(jackknife.block_keys, errors.tolist(), strict=True):
            block_errors[key] += error
        if samples is not None:
            # The samples of one map use the same random numbers at every pose.
            errors = term.weight * (compute_log_ratio(jackknife.covariance, samples) - log_ratio)
            jacobian_errors[term.task] = jacobian_errors.get(term.task, 0.0) + errors
    variance = sum(error**2 for error in block_errors.values())
    variance += sum(float(np.mean(errors**2)) for errors in jacobian_errors.values())
    # Welch-Satterthwaite degrees of freedom, limited by the number of distinct blocks.
    fractions = np.maximum(variances, 1e-30) / np.maximum(variances, 1e-30).sum()
    welch = 1 / (fractions**2 / [term.jackknife.degrees_of_freedom for term in terms]).sum()
    return Estimate(value, float(np.sqrt(variance)), min(welch, len(block_errors) - 1))


def _explain_verdict(
    row: dict, estimate: Estimate, level: float, min_effect: float, test_count: int
) -> str:
    """Return the qualification of a verdict, or an empty string."""
    if row["verdict"] == CONTROLLED:
        is_less_variable = row["v_ort"] < row["baseline_v_ort"]
        return "" if is_less_variable else "more null-space variance, but no less task variance"
    if row["p_adjusted"] <= level:
        return f"significant, but the contrast is below {min_effect:g}"
    if estimate.one_sided_p_value <= (level / test_count if row["p_value"] <= level else level):
        return "not significant when the baseline is measured along this condition's Jacobian"
    if row["p_value"] <= level:
        return "significant alone, but not after correction for the number of tests"
    return ""


def _compare_contrasts(
    table: pd.DataFrame,
    results: Sequence[ConditionResult],
    contrast_terms: Sequence[Sequence[_Term]],
    task_count: int,
    settings: Settings,
) -> pd.DataFrame:
    """Prefer a controlled task set whose contrast is significantly the largest."""
    fits = np.log(table["contrast"].to_numpy(float))
    is_controlled = (table["verdict"] == CONTROLLED).to_numpy()
    p_values, names = [], []
    for indices in np.arange(len(table)).reshape(-1, task_count):
        if np.isnan(fits[indices]).any():
            p_values.append(np.nan)
            names.append(CANNOT_TELL)
            continue
        best_index = indices[fits[indices].argmax()]
        one_sided_p_values = [
            _estimate_combination(
                [*contrast_terms[best_index], *map(_negate_term, contrast_terms[index])]
            ).one_sided_p_value
            for index in indices[indices != best_index]
        ]
        # Two-sided, because the data selected the best set.
        p_values.append(min(2 * max(one_sided_p_values), 1))
        fallback = CANNOT_TELL if is_controlled[indices].any() else NEITHER
        names.append(results[best_index].task if is_controlled[best_index] else fallback)
    adjusted = adjust_p_values(np.array(p_values))
    preferred = [
        CANNOT_TELL if p_value > settings.level and name != NEITHER else name
        for name, p_value in zip(names, adjusted, strict=True)
    ]
    return pd.DataFrame(
        {
            "fit": fits,
            "p_comparison": adjusted.repeat(task_count),
            "preferred": np.repeat(preferred, task_count),
        }
    )


def _negate_term(term: _Term) -> _Term:
    """Return `term` with the opposite weight."""
    return _Term(-term.weight, term.task, term.jackknife, term.row_space)
