"""Report for an uncontrolled manifold analysis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.quiver import Quiver
from numpy.typing import ArrayLike

from ..data.formatting import format_count
from ..ucm.manifold import ManifoldStudy
from ..ucm.power import POWER
from ..ucm.verdicts import NOT_SHOWN
from .manifold_effects import (
    draw_variances,
    plot_manifold_contrast,
    plot_manifold_index,
    plot_manifold_time_course,
)
from .manifold_methods import describe_methods
from .manifold_plots import (
    ARROW_SCALE,
    DISPLACEMENT_STD_COUNT,
    plot_null_space,
)
from .page import Block, CaptionedFigure, Report, Section
from .references import LAMMERT_2010, MULLER_2003, SCHOLZ_1999
from .style import apply_figure_style, create_figure

_MAX_PANEL_COUNT = 12
_OUTLIER_TOKEN_COUNT = 8
_MAX_EXCLUDED_TOKEN_COUNT = 50


@apply_figure_style
def manifold_report(
    study: ManifoldStudy,
    *,
    source: str = "the tokens",
    walls: Sequence[ArrayLike] = (),
    factors: Any = None,
) -> Report:
    """Create the report for an uncontrolled manifold analysis.

    Parameters
    ----------
    study : ManifoldStudy
        The analysis.
    source : str, default "the tokens"
        Name of the input data, as shown in the report.
    walls : sequence of array-like, default ()
        Palate or pharynx traces; see `plot_null_space`.
    factors : ArticulatorFactors, optional
        The transformer that produced the inputs; see `plot_null_space`.

    Returns
    -------
    Report
        The report; save it with `Report.write`.

    Examples
    --------
    >>> import kinetract as kt
    >>> tract = kt.VocalTract()
    >>> kt.report.manifold_report(kt.control.ManifoldStudy(tract, tract.sample(40))).write("u.html")
    """
    table = study.table
    key_columns = ["condition", *["time"] * ("time" in table), *["task"] * (len(study.maps) > 1)]
    input_text = f"Read {source}. {study.describe()} The inputs are {', '.join(study.input_names)}."
    sections = [
        Section("Result", _create_main_figures(study)),
        Section("Verdicts", _create_verdict_blocks(study)),
        Section("Comparison of task sets", _compare_task_sets(study)),
        Section("Null-space directions", _create_null_space_figures(study, walls, factors)),
        Section("Test statistics", _tabulate_test_statistics(study, key_columns)),
        Section("Held-out error of the maps", _tabulate_held_out_errors(study)),
        Section("Excluded outliers", _tabulate_excluded_tokens(study)),
        Section("Tokens farthest from the manifold", _tabulate_outlier_tokens(study)),
        Section("Input data", [input_text]),
    ]
    return Report(
        "Uncontrolled manifold analysis",
        [section for section in sections if section.blocks],
        describe_methods(study),
        [SCHOLZ_1999, *[MULLER_2003] * (not study.settings.has_baseline), LAMMERT_2010],
    )


def _create_main_figures(study: ManifoldStudy) -> list[Block]:
    """Plot the effect sizes: by condition, or over time if there are several instants."""
    table, has_baseline = study.table, study.settings.has_baseline
    interval = f"{1 - study.settings.level:.0%} confidence interval"
    contrast_caption = (
        "The variance along the manifold over the variance across it, divided by the same ratio in "
        f"the baseline ({', '.join(map(str, study.baseline_labels))}), with its {interval}. A "
        f"controlled task has a significant contrast of at least {study.min_effect:g}."
    )
    index_caption = (
        f"The synergy index, with its {interval}. An index above 0 is not sufficient evidence of a "
        "synergy: about half of all unrelated tasks have a positive index."
    )
    figure: Any
    if "time" in table:
        captions = {"contrast": contrast_caption} if has_baseline else {}
        figures: list[Block] = []
        for statistic, caption in (captions | {"index": index_caption}).items():
            figure = plot_manifold_time_course(
                table, statistic=statistic, min_effect=study.min_effect
            ).figure
            figures.append(CaptionedFigure(statistic, figure, f"{caption} Bands are pointwise."))
        return figures
    if not has_baseline:
        figure = plot_manifold_index(table).figure
        return [CaptionedFigure("index", figure, index_caption)]
    if len(study.maps) > 1 or len(study.conditions) > _MAX_PANEL_COUNT:
        figure = plot_manifold_contrast(table, min_effect=study.min_effect).figure
        return [CaptionedFigure("contrast", figure, contrast_caption)]
    figure = create_figure(width=7.2, height=4.2)
    variance_ax, contrast_ax = figure.subplots(
        ncols=2, width_ratios=[len(study.conditions) + 2, len(table) + 2]
    )
    plot_manifold_contrast(table, min_effect=study.min_effect, ax=contrast_ax)
    legend = contrast_ax.get_legend()
    legend.set_loc("upper center")
    legend.set_bbox_to_anchor((0.5, -0.14))
    draw_variances(study, variance_ax)
    for ax, letter in ((variance_ax, "A"), (contrast_ax, "B")):
        ax.set_title(letter, loc="left", fontweight="bold")
    caption = (
        f"Task: {next(iter(study.maps))}. A: The variance that leaves the task unchanged (along "
        f"the manifold) and the variance that changes it. B: {contrast_caption}"
    )
    return [CaptionedFigure("contrast", figure, caption)]


def _create_verdict_blocks(study: ManifoldStudy) -> list[Block]:
    """Create the table, notes and summary of the verdicts."""
    verdicts, settings = study.tabulate_verdicts(), study.settings
    # One table with all columns would be wider than the page.
    power_columns = ["detectable_effect", "tokens_needed"]
    blocks: list[Block] = [
        verdicts.drop(columns=["preferred", *power_columns], errors="ignore"),
        *study.notes(),
    ]
    if "tokens_needed" in verdicts:
        effect = "contrast" if settings.has_baseline else "ratio v_ucm / v_ort"
        blocks.append(
            f"“Not shown” is not evidence of absence. The detectable effect is the smallest true "
            f"{effect} that these tokens would detect with {POWER:.0%} power. Tokens needed is the "
            f"size of the condition for an effect of {settings.target_effect:g}, if the whole "
            "study grows in proportion; inf means that no number suffices."
        )
        not_shown = verdicts[verdicts["verdict"] == NOT_SHOWN]
        blocks.append(not_shown.filter(["condition", "time", "task", "tokens", *power_columns]))
    if not settings.has_baseline:
        blocks.append(
            "This test has little power on speech. With `baseline` conditions in which the task "
            "does not matter, each other condition is tested against them instead."
        )
    return [*blocks, study.summary()]


def _compare_task_sets(study: ManifoldStudy) -> list[Block]:
    """Tabulate the fit of each task set, and the preferred set, by condition."""
    if len(study.maps) == 1:
        return []
    table = study.table
    fits = table["fit"].to_numpy().reshape(-1, len(study.maps)).round(3) + 0.0
    first_rows = table.iloc[:: len(study.maps)]
    comparison = first_rows.filter(["condition", "time"]).assign(
        **{f"fit of {task}": fit for task, fit in zip(study.maps, fits.T, strict=True)}
    )
    return [
        "The fit is the logarithm of the contrast. A task set is preferred if it is controlled and "
        "its contrast is significantly the largest."
        if study.settings.has_baseline
        else "Indices of task sets of different sizes cannot be compared. The fit can be compared: "
        "it measures how well stabilising a task set accounts for the covariance of the inputs. A "
        "task set is preferred if it fits significantly better than each other set, fits at least "
        "as well as their union, and passes the covariation and decoy tests.",
        comparison.join(first_rows[["p_comparison", "preferred"]]),
    ]


def _tabulate_test_statistics(study: ManifoldStudy, key_columns: list[str]) -> list[Block]:
    """Tabulate the variances and p-values from which the verdicts follow."""
    text = (
        "Variances are per dimension. Context is the fraction of the condition's variance that was "
        "removed as context effects."
    )
    if study.settings.has_baseline:
        columns = ["v_ucm", "v_ort", "baseline_v_ucm", "baseline_v_ort", "index"]
    else:
        columns = ["v_ucm", "v_ort", "p_index", "covariation", "p_covariation"]
        columns += ["v_decoy", "p_decoy"]
        text += (
            " Covariation is the task variance after shuffling each input, divided by the observed "
            "task variance. A task is controlled only if all of these p-values are small."
        )
    statistics = study.table[key_columns + columns].assign(context=study.table["context_share"])
    return [text, statistics.dropna(axis=1, how="all")]


def _create_null_space_figures(
    study: ManifoldStudy, walls: Sequence[ArrayLike], factors: Any
) -> list[Block]:
    """Create one figure per task set, with one panel per condition."""
    figures: list[Block] = []
    has_flesh_points = study.flesh_points is not None
    for task_index, task in enumerate(study.maps):
        conditions = [
            result.condition
            for result in study.condition_results
            if result.task == task and result.row_space
        ]
        plotted_conditions = conditions[:_MAX_PANEL_COUNT]
        if not plotted_conditions:
            continue
        column_count = min(len(plotted_conditions), 3)
        row_count = -(-len(plotted_conditions) // column_count)
        panel_scale = 1.0 if column_count == 3 else 1.4
        figure = create_figure(
            width=2.5 * column_count * panel_scale,
            height=(1.65 if has_flesh_points and row_count > 1 else 2.3) * row_count * panel_scale
            + 0.3,
        )
        first_ax = None
        for panel_index, condition in enumerate(plotted_conditions):
            ax = figure.add_subplot(
                row_count, column_count, panel_index + 1, sharex=first_ax, sharey=first_ax
            )
            plot_null_space(
                study,
                condition=condition.label,
                time=condition.time,
                task=task,
                walls=walls,
                factors=factors,
                ax=ax,
            )
            ax.label_outer()
            first_ax = first_ax or ax
        caption = (
            f"{task}: the null-space direction with the largest variance, which leaves the task "
            "unchanged. "
            + (
                "Bars show each input's displacement at"
                if ax.containers
                else "The two colours show the mean pose plus and minus"
            )
            + f" {DISPLACEMENT_STD_COUNT} standard deviations of the tokens."
        )
        if any(isinstance(artist, Quiver) for artist in ax.collections):
            caption += f" Arrows are enlarged {ARROW_SCALE} times."
        if len(plotted_conditions) < len(conditions):
            caption += (
                f" These are the first {len(plotted_conditions)} of {len(conditions)} conditions."
            )
        figures.append(CaptionedFigure(f"null-space-{task_index}", figure, caption))
    return figures


def _tabulate_held_out_errors(study: ManifoldStudy) -> list[Block]:
    """Tabulate the held-out errors of the learned maps, if there are any."""
    summaries = {
        task: forward.summary().loc[:, :"explains"]
        for task, forward in study.maps.items()
        if hasattr(forward, "summary")
    }
    if not summaries:
        return []
    return [
        "Cross-validated error of each learned map and of a linear baseline.",
        pd.concat(summaries, names=["task"]).reset_index(level=0),
    ]


def _tabulate_excluded_tokens(study: ManifoldStudy) -> list[Block]:
    """List the tokens that were excluded as outliers."""
    records = [
        {"row": study.tokens.row_labels[index], "condition": condition.name}
        for condition in study.conditions
        for index in sorted(condition.outlier_indices)
    ]
    if not records:
        return []
    text = (
        f"{format_count(len(records), 'token')} lay far from the others of the same condition. "
        "Row indices start at 0. Check them for errors of tracking or labelling."
    )
    if len(records) > _MAX_EXCLUDED_TOKEN_COUNT:
        text += f" These are the first {_MAX_EXCLUDED_TOKEN_COUNT}."
    table = pd.DataFrame(records[:_MAX_EXCLUDED_TOKEN_COUNT]).astype(str)
    return [text, table.groupby("condition", sort=False).agg(rows=("row", ", ".join)).reset_index()]


def _tabulate_outlier_tokens(study: ManifoldStudy) -> list[Block]:
    """Tabulate the tokens with the largest relative deviation in the Jacobian's row space."""
    records = []
    for result in study.condition_results:
        if result.row_space is not None:
            condition = result.condition
            squared_distances = ((condition.deviations @ result.row_space.rows.T) ** 2).sum(axis=1)
            squared_ratios = squared_distances / (squared_distances.mean() or 1)
            records += [
                {
                    "row": study.tokens.row_labels[condition.token_indices[token]],
                    "condition": condition.name,
                    "task": result.task,
                    "distance / RMS distance": np.sqrt(squared_ratios[token]),
                    "% of v_ort": 100 * squared_ratios[token] / len(squared_ratios),
                }
                for token in np.argsort(squared_ratios)[-_OUTLIER_TOKEN_COUNT:]
            ]
    if not records:
        return []
    return [
        "Of the analysed tokens, these have the largest deviations orthogonal to the manifold. "
        "Row indices start at 0.",
        pd.DataFrame(records).nlargest(_OUTLIER_TOKEN_COUNT, "distance / RMS distance"),
    ]
