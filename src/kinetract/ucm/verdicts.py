"""Verdicts and result tables of the uncontrolled-manifold analysis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Array
from .comparison import compare_task_sets
from .condition_tests import ConditionResult, Settings, get_min_token_count
from .power import POWER, PowerModel, build_rotation_power_model

CONTROLLED, NOT_SHOWN, NO_VERDICT = "controlled", "not shown", "no verdict"
CANNOT_TELL, NEITHER = "cannot tell", "neither"
POWER_NOTE_PREFIX = f"at {POWER:.0%} power, "

# Every result has these columns, in this order, with the value that stands for "not measured".
COMMON_COLUMNS: dict[str, Any] = {
    "condition": "",
    "tokens": 0,
    **dict.fromkeys(("v_ucm", "v_ort", "index", "index_low", "index_high"), np.nan),
    **dict.fromkeys(("p_value", "p_adjusted"), np.nan),
    "verdict": NO_VERDICT,
    "note": "",
    **dict.fromkeys(("dim_ucm", "dim_ort", "recordings", "freedom", "context_share"), np.nan),
    **dict.fromkeys(("outliers", "detectable_effect", "tokens_needed"), np.nan),
}
_ROTATION_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("p_index", "covariation", "p_covariation"), np.nan),
    "decoys": "",
    **dict.fromkeys(("v_decoy", "p_decoy"), np.nan),
}


def adjust_p_values(p_values: Array) -> Array:
    """Control the family-wise error rate by Holm's method.

    Parameters
    ----------
    p_values : ndarray of shape (n_tests,)
        Unadjusted p-values. NaN does not count as a test.

    Returns
    -------
    ndarray of shape (n_tests,)
        Adjusted p-values, with NaN preserved.
    """
    test_count = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:test_count]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(test_count, 0, -1))
    return np.minimum(adjusted, 1)


def build_verdict_table(results: Sequence[ConditionResult], settings: Settings) -> pd.DataFrame:
    """Combine the tests of each result into a verdict, correcting for multiple comparisons.

    Parameters
    ----------
    results : sequence of ConditionResult
        One result per condition and task set.
    settings : Settings
        Options of the study.

    Returns
    -------
    DataFrame
        One row per result.
    """
    level, common_columns = settings.level, list(COMMON_COLUMNS.items())
    split_index = list(COMMON_COLUMNS).index("dim_ucm")
    columns = dict(common_columns[:split_index]) | _ROTATION_COLUMNS | COMMON_COLUMNS
    rows = [columns | get_result_columns(result) for result in results]
    adjusted = adjust_p_values(
        np.array([np.maximum(row["p_index"], row["p_covariation"]) for row in rows])
    )
    for row, result, p_adjusted in zip(rows, results, adjusted, strict=True):
        reason = result.failure_reason or _find_verdict_conflict(row, level)
        if not reason:
            verdict = CONTROLLED if p_adjusted <= level else NOT_SHOWN
            row |= {"p_value": row["p_index"], "p_adjusted": p_adjusted, "verdict": verdict}
            if row["p_index"] <= level < p_adjusted:
                reason = "significant alone, but not after correction for the number of tests"
        notes = [reason, *result.notes]
        if row["verdict"] == NOT_SHOWN and result.jackknife and result.row_space:
            model = build_rotation_power_model(
                result.jackknife,
                result.row_space,
                level=level / np.count_nonzero(~np.isnan(adjusted)),
                seed=settings.seed,
            )
            power_columns, power_note = get_power_columns(model, result, settings, "variance ratio")
            row |= power_columns
            notes.append(power_note)
        row["note"] = "; ".join(filter(None, notes))
    return pd.DataFrame(rows)


def get_result_columns(result: ConditionResult) -> dict[str, Any]:
    """Describe a condition's tokens and statistics.

    Parameters
    ----------
    result : ConditionResult
        One task set in one condition.

    Returns
    -------
    dict
        Values by column name of the result table.
    """
    condition = result.condition
    return {
        "condition": condition.label,
        "tokens": len(condition.token_indices),
        "recordings": condition.recording_count,
        "freedom": condition.degrees_of_freedom,
        "context_share": condition.context_variance_fraction,
        "outliers": len(condition.outlier_indices),
    } | result.statistics


def get_power_columns(
    model: PowerModel, result: ConditionResult, settings: Settings, effect_name: str
) -> tuple[dict[str, float], str]:
    """State what a test that was not passed could have detected.

    Parameters
    ----------
    model : PowerModel
        The test.
    result : ConditionResult
        The tested condition.
    settings : Settings
        Options of the study.
    effect_name : str
        The name of the effect size, for the note.

    Returns
    -------
    columns : dict of str to float
        `detectable_effect` and `tokens_needed`.
    note : str
        The same values as text.
    """
    token_count, input_count = result.condition.deviations.shape
    effect = float(model.compute_detectable_effect())
    required_count = model.compute_required_tokens(
        settings.target_effect, token_count, get_min_token_count(input_count)
    )
    detected = f"a {effect_name} of {effect:.3g}" if np.isfinite(effect) else f"no {effect_name}"
    required = (
        f"needs {required_count:.0f} tokens"
        if np.isfinite(required_count)
        else "is undetectable with any number"
    )
    return {"detectable_effect": effect, "tokens_needed": required_count}, (
        f"{POWER_NOTE_PREFIX}these tokens detect {detected}, and {settings.target_effect:g} "
        f"{required}"
    )


def _find_verdict_conflict(row: dict[str, Any], level: float) -> str:
    """Return why the three tests permit no verdict, or an empty string."""
    index_passes, covariation_passes = row["p_index"] <= level, row["p_covariation"] <= level
    if (index_passes or covariation_passes) and row["p_decoy"] > level:
        return f"no steadier than the anatomical decoys {row['decoys']}"
    if index_passes and not covariation_passes:
        return "the tests disagree: the index is high, but the unit-free test finds no compensation"
    if covariation_passes and not index_passes:
        return (
            "the tests disagree: the inputs compensate, but the index, which depends on their "
            "units, is no higher than chance"
        )
    return ""


def build_comparison_table(
    conditions: Sequence[Sequence[ConditionResult]],
    candidate_scales: Sequence[Array],
    level: float,
) -> pd.DataFrame:
    """Compare the task sets in each condition.

    Parameters
    ----------
    conditions : sequence of sequence of ConditionResult
        The results of each condition.
    candidate_scales : sequence of ndarray of shape (n_inputs,)
        From `get_candidate_scales`.
    level : float
        Significance level.

    Returns
    -------
    DataFrame
        The columns `fit`, `p_comparison` and `preferred`, with one row per condition and task set.
    """
    comparisons = [_compare_condition(results, candidate_scales, level) for results in conditions]
    adjusted = adjust_p_values(np.array([p_value for _, _, p_value in comparisons]))
    return pd.DataFrame(
        {
            "fit": fit,
            "p_comparison": p_value,
            "preferred": CANNOT_TELL if p_value > level and best_task != NEITHER else best_task,
        }
        for (fits, best_task, _), p_value in zip(comparisons, adjusted, strict=True)
        for fit in fits
    )


def _compare_condition(
    results: Sequence[ConditionResult],
    candidate_scales: Sequence[Array],
    level: float,
) -> tuple[list[float], str, float]:
    """Return the fits, the name of the preferred set and the unadjusted p-value."""
    jackknife = results[0].jackknife
    task_sets = [
        result.standardized_row_space
        for result in results
        if result.standardized_row_space is not None
    ]
    if jackknife is None or len(task_sets) < len(results):
        return [np.nan] * len(results), CANNOT_TELL, np.nan
    is_varying = jackknife.std > 0
    fits, best_index, p_value = compare_task_sets(
        jackknife.standardize(),
        task_sets,
        candidate_scales=[
            scales[is_varying] / jackknife.std[is_varying] for scales in candidate_scales
        ],
        degrees_of_freedom=results[0].condition.degrees_of_freedom,
    )
    # The best-fitting set is named only if it also passes the covariation and decoy tests.
    is_synergy = [
        not result.failure_reason
        and max(result.statistics["p_covariation"], result.statistics.get("p_decoy", 0)) <= level
        for result in results
    ]
    if is_synergy[best_index]:
        return fits, results[best_index].task, p_value
    return fits, CANNOT_TELL if any(is_synergy) else NEITHER, p_value
