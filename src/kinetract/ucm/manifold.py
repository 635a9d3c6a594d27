"""Entry points of the uncontrolled-manifold (UCM) analysis."""

from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Any

import pandas as pd

from ..data.errors import InputError
from ..data.formatting import format_count
from ..data.unused_options import reject_unused_options
from ..maps.contract import ForwardMap
from .arguments import (
    DECOYS_KEY,
    check_options,
    check_uncertainty_is_declared,
    choose_rotation_count,
    get_common_input_names,
    match_labels,
)
from .comparison import get_candidate_scales
from .condition_tests import ConditionResult, Settings, evaluate_condition
from .contrast import DEFAULT_MIN_EFFECT, build_contrast_table
from .decoys import find_named_points, infer_flesh_points
from .jackknife import JackknifeCovariance
from .tokens import Condition, Tokens
from .verdicts import (
    CANNOT_TELL,
    CONTROLLED,
    NEITHER,
    NO_VERDICT,
    NOT_SHOWN,
    POWER_NOTE_PREFIX,
    build_comparison_table,
    build_verdict_table,
    get_result_columns,
)


def uncontrolled_manifold(
    forward: ForwardMap | Mapping[str, ForwardMap],
    X: Any,
    conditions: Any = None,
    groups: Any = None,
    *,
    baseline: Any = None,
    within: Any = None,
    time: Any = None,
    min_effect: float | None = None,
    target_effect: float = 2.0,
    robust: bool = True,
    decoys: ForwardMap | bool = True,
    level: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """Test, in each condition, whether the tokens vary mainly in the null space of a task.

    The index is (v_ucm - v_ort) / v_total, where v_ucm, v_ort and v_total are the variances per
    dimension within the null space of the Jacobian, orthogonal to it, and overall.

    With `baseline`, the effect size is the contrast (v_ucm / v_ort) / (baseline_v_ucm /
    baseline_v_ort), which asks whether the task is more stable where it matters. Without, the task
    is compared with randomly rotated tasks, which has much less power on speech.

    Parameters
    ----------
    forward : ForwardMap or mapping of str to ForwardMap
        Map from the inputs to the task. Several maps are compared as alternative task sets. A
        custom map must have ``exact = True`` or a method ``sample_jacobians(X, draws=, seed=)``.
    X : DataFrame or array-like of shape (n_tokens, n_inputs)
        One pose per token. Several values in a column such as ``speaker`` are an error, unless
        `conditions` or `within` separates them.
    conditions : str, list of str or array-like, optional
        Column names of `X`, or a label per token, such as the vowel. Each condition is tested
        separately.
    groups : str, list of str or array-like, optional
        The recording of each token, in the same forms. Defaults to a column of `X` named
        ``recording``; ``[]`` treats tokens as independent.
    baseline : label or list of labels, optional
        The conditions in which the task does not matter. Each other condition is tested against
        them, and they get no rows of their own.
    within : str, list of str or array-like, optional
        Covariates such as context and rate, whose effects are removed first.
    time : str or array-like, optional
        The normalized time of each row, for tokens measured at several instants. Each instant is
        tested separately. Defaults to a column of `X` named ``at`` that has several values; ``[]``
        pools the instants.
    min_effect : float, optional
        The least contrast that is called controlled; 1.6 by default. Requires `baseline`.
    target_effect : float, default 2.0
        The contrast (or, without `baseline`, the ratio v_ucm / v_ort) for `tokens_needed`.
    robust : bool, default True
        Exclude gross outliers, up to a tenth of each condition, and count them in `outliers`.
    decoys : ForwardMap or bool, default True
        A map to uncontrolled reference tasks. True uses the distances between neighboring flesh
        points, if the inputs are such points. A baseline contrast uses no decoys.
    level : float, default 0.05
        Significance level, from 0.001 to 0.5.
    seed : int, default 0
        Seed of the random rotations and Jacobian samples.

    Returns
    -------
    DataFrame
        One row per condition and task set, with `v_ucm`, `v_ort`, `index` and its interval
        (`index_low`, `index_high`), a one-sided `p_value`, `p_adjusted` for the number of rows, and
        the `verdict`. Without a verdict, both p-values are NaN and `note` states why. With
        `baseline`, there are also `contrast`, `contrast_low` and `contrast_high`. A row that is
        ``not shown`` has its `detectable_effect` and `tokens_needed`.

    Examples
    --------
    >>> import numpy as np, kinetract as kt
    >>> rng = np.random.default_rng(0)
    >>> poses = rng.normal(size=(60, 6))
    >>> poses -= 0.7 * poses.mean(axis=1, keepdims=True)  # Reduces the variance of their sum.
    >>> total = kt.Linear().fit(poses, poses.sum(axis=1, keepdims=True))
    >>> kt.uncontrolled_manifold(total, poses)[["tokens", "verdict"]].values.tolist()
    [[60, 'controlled']]
    """
    return ManifoldStudy(
        forward,
        X,
        conditions,
        groups,
        baseline=baseline,
        within=within,
        time=time,
        min_effect=min_effect,
        target_effect=target_effect,
        robust=robust,
        decoys=decoys,
        level=level,
        seed=seed,
    ).table


class ManifoldStudy:
    """An uncontrolled-manifold analysis, with the data needed to plot and report it.

    Parameters
    ----------
    forward, X, conditions, groups, baseline, within, time
        As for `uncontrolled_manifold`.
    min_effect, target_effect, robust, decoys, level, seed
        Likewise.

    Attributes
    ----------
    table : DataFrame
        The result of `uncontrolled_manifold`.
    maps : dict of str to ForwardMap
        The task sets, by name.
    baseline_table : DataFrame
        The variances and index of each baseline condition; empty without `baseline`.

    Examples
    --------
    >>> import kinetract as kt
    >>> tract = kt.VocalTract()
    >>> study = kt.control.ManifoldStudy(tract, tract.sample(40))
    >>> study.directions()["direction"].tolist()
    [0, 1]
    """

    def __init__(
        self,
        forward: ForwardMap | Mapping[str, ForwardMap],
        X: Any,
        conditions: Any = None,
        groups: Any = None,
        *,
        baseline: Any = None,
        within: Any = None,
        time: Any = None,
        min_effect: float | None = None,
        target_effect: float = 2.0,
        robust: bool = True,
        decoys: ForwardMap | bool = True,
        level: float = 0.05,
        seed: int = 0,
    ) -> None:
        check_options(level, min_effect, target_effect)
        self.min_effect = DEFAULT_MIN_EFFECT if min_effect is None else min_effect
        self.robust = robust
        self.maps = dict(forward) if isinstance(forward, Mapping) else {"task": forward}
        if not self.maps or {CANNOT_TELL, NEITHER} & set(self.maps):
            raise InputError(
                f"`forward` must contain at least one map, and none named {CANNOT_TELL!r} or "
                f"{NEITHER!r}",
                parameter="forward",
                value=list(self.maps),
            )
        custom_decoys = {} if isinstance(decoys, bool | None) else {DECOYS_KEY: decoys}
        if baseline is None:
            reject_unused_options({"min_effect": min_effect}, "without `baseline`")
        else:
            reject_unused_options({"decoys": custom_decoys}, "with `baseline`")
        names = get_common_input_names(self.maps | custom_decoys)
        check_uncertainty_is_declared(self.maps)
        self.tokens = Tokens.from_input(
            X, names, conditions=conditions, groups=groups, within=within, time=time
        )
        if baseline is not None and self.tokens.conditions.empty:
            raise InputError(
                "`baseline` needs `conditions`, the column that holds its labels",
                parameter="baseline",
                value=baseline,
            )
        self.flesh_points = find_named_points(self.tokens.poses, self.tokens.names)
        decoy_maps = list(custom_decoys.values())
        if decoys is True and baseline is None:
            decoy_maps = (
                [self.flesh_points]
                if self.flesh_points is not None
                else [*infer_flesh_points(self.tokens.poses, self.tokens.names)]
            )
        self.conditions = list(self.tokens.iter_conditions(robust=robust))
        self.baseline_labels = [] if baseline is None else match_labels(baseline, self.conditions)
        test_count = len(self.maps) * sum(
            condition.degrees_of_freedom > 1 for condition in self.conditions
        )
        self.settings = Settings(
            self.tokens.names,
            decoy_maps,
            level,
            choose_rotation_count(test_count, level) if baseline is None else 0,
            seed,
            target_effect,
            has_baseline=baseline is not None,
        )
        self.condition_results: list[ConditionResult] = []
        baseline_results: list[ConditionResult] = []
        for condition in self.conditions:
            is_baseline = condition.label in self.baseline_labels
            results = baseline_results if is_baseline else self.condition_results
            results += self._evaluate_task_sets(condition)
        self.table = self._build_table(baseline_results)
        self.baseline_table = pd.DataFrame(map(get_result_columns, baseline_results))
        for table, results in (
            (self.table, self.condition_results),
            (self.baseline_table, baseline_results),
        ):
            if results and isinstance(forward, Mapping):
                table.insert(1, "task", [result.task for result in results])
            if results and not self.tokens.time.empty:
                table.insert(1, "time", [result.condition.time for result in results])

    def _evaluate_task_sets(self, condition: Condition) -> list[ConditionResult]:
        """Return the result of each task set in one condition."""
        jackknife, recordings = None, self.tokens.recordings
        if condition.degrees_of_freedom > 1 and condition.deviations.any():
            recording_count = None
            if self.settings.has_baseline and recordings is not None:
                recording_count = int(recordings.max()) + 1
            jackknife = JackknifeCovariance.from_condition(condition, recording_count)
        return [
            evaluate_condition(task, task_map, condition, jackknife, self.settings)
            for task, task_map in self.maps.items()
        ]

    def _build_table(self, baseline_results: Sequence[ConditionResult]) -> pd.DataFrame:
        """Return the verdicts and, for several task sets, their comparison."""
        results, task_count = self.condition_results, len(self.maps)
        if self.settings.has_baseline:
            return build_contrast_table(
                results,
                baseline_results,
                self.settings,
                min_effect=self.min_effect,
                task_count=task_count,
            )
        table = build_verdict_table(results, self.settings)
        if task_count == 1:
            return table
        scales = get_candidate_scales(next(iter(self.maps.values())), len(self.input_names))
        results_by_condition = list(batched(results, task_count, strict=True))
        return table.join(build_comparison_table(results_by_condition, scales, self.settings.level))

    @property
    def input_names(self) -> tuple[str, ...]:
        """The input names, or "input 0", "input 1" and so on if there are none."""
        return self.tokens.names or tuple(f"input {i}" for i in range(self.tokens.poses.shape[1]))

    def describe(self) -> str:
        """Describe the tested data.

        Returns
        -------
        str
            Counts of tokens, conditions and recordings, and the covariates that were removed.
        """
        tokens, condition_data = self.tokens, self.conditions
        outlier_count = sum(len(condition.outlier_indices) for condition in condition_data)
        label_count = len({condition.label for condition in condition_data})
        instant_count = len({condition.time for condition in condition_data})
        complete_count, incomplete_count = (
            sum(len(condition.token_indices) for condition in condition_data),
            sum(condition.incomplete_count for condition in condition_data),
        )
        unlabeled_count = len(tokens.poses) - complete_count - incomplete_count - outlier_count
        recording_count = len(tokens.groups.drop_duplicates())
        sentences = [
            f"{complete_count} {'tokens' if tokens.time.empty else 'measurements'} of "
            f"{len(self.input_names)} inputs, in "
            f"{format_count(label_count, 'condition')}.",
            f"Each of {format_count(instant_count, 'instant')} is tested separately."
            * (not tokens.time.empty),
            f"The baseline is {', '.join(map(str, self.baseline_labels))}."
            * self.settings.has_baseline,
            f"Left out: {format_count(outlier_count, 'outlier')}." * bool(outlier_count),
            f"Left out: {incomplete_count} with missing values." * bool(incomplete_count),
            f"Left out: {unlabeled_count} without a condition." * bool(unlabeled_count),
            "Tokens are taken to be independent."
            if tokens.groups.empty
            else f"They come from {format_count(recording_count, 'recording')}.",
            "No context was removed."
            if tokens.within.empty
            else f"Removed first: {', '.join(map(str, tokens.within.columns))}.",
            "There are no decoys, so an anatomical constraint may be mistaken for control."
            * (not self.settings.decoys and not self.settings.has_baseline),
        ]
        return " ".join(filter(None, sentences))

    def tabulate_verdicts(self) -> pd.DataFrame:
        """Select the columns of the result table that a reader needs first.

        Returns
        -------
        DataFrame
            The effect size with its interval, the p-values and the verdict of each row and, if any
            is ``not shown``, the statements of power.
        """
        effect = "contrast" if self.settings.has_baseline else "index"
        effect_columns = [effect, f"{effect}_low", f"{effect}_high"]
        columns = ["condition", "time", *["task"] * (len(self.maps) > 1), "tokens", *effect_columns]
        columns += ["p_value", "p_adjusted", "verdict", "preferred"]
        if (self.table["verdict"] == NOT_SHOWN).any():
            columns += ["detectable_effect", "tokens_needed"]
        decimals = dict.fromkeys([*effect_columns, "detectable_effect"], 2)
        return self.table.filter(columns).round(decimals)

    def summary(self) -> pd.DataFrame:
        """Count the verdicts.

        Returns
        -------
        DataFrame
            One row per task set, with the number of conditions that have each verdict and, if there
            are several sets, in which it is preferred.
        """
        rows = []
        for index, task in enumerate(self.maps):
            task_table = self.table.iloc[index :: len(self.maps)]
            row: dict[str, object] = {"task": task, "conditions": len(task_table)}
            for verdict in (CONTROLLED, NOT_SHOWN, NO_VERDICT):
                row[verdict.replace(" ", "_")] = int((task_table["verdict"] == verdict).sum())
            if "preferred" in task_table:
                row["preferred"] = int((task_table["preferred"] == task).sum())
            rows.append(row)
        return pd.DataFrame(rows)

    def notes(self) -> list[str]:
        """Collect the notes of the result table.

        Returns
        -------
        list of str
            Each distinct note once, with its task set and conditions. The statements of power are
            omitted, because `detectable_effect` and `tokens_needed` hold them.
        """
        labels_by_note: dict[tuple[str, str], list[str]] = {}
        for result, note in zip(self.condition_results, self.table["note"], strict=True):
            if note := note.partition(POWER_NOTE_PREFIX)[0].removesuffix("; "):
                labels_by_note.setdefault((result.task, note), []).append(result.condition.name)
        return [
            f"{task} in {', '.join(labels)}: {note}."
            for (task, note), labels in labels_by_note.items()
        ]

    def directions(self) -> pd.DataFrame:
        """List the principal components of the tokens within each null space.

        Returns
        -------
        DataFrame
            One row per unit vector, in descending order of variance within each condition and task
            set. `sd` is the tokens' standard deviation along the vector. Its elements follow, one
            column per input, with the largest made positive.
        """
        rows = [
            [result.condition.label, result.condition.time, result.task, index, std, *vector]
            for result in self.condition_results
            for index, (std, vector) in enumerate(
                zip(*result.compute_null_space_components(), strict=True)
            )
        ]
        columns = ["condition", "time", "task", "direction", "sd", *self.input_names]
        table = pd.DataFrame(rows, columns=columns)
        return table.iloc[:, [0, *range(1 + self.tokens.time.empty, len(columns))]]
