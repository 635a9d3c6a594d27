"""Report of a simulation: the score, an animation, trajectories and target errors."""

import dataclasses
import math
import warnings
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..control.score import Score, to_frame_index
from ..control.simulation import SimulationWarning, simulate
from ..control.variables import FORMANTS, TASK_ARTICULATORS, find_variable_index
from ..data.errors import InputError
from ..maps.contract import ForwardMap
from .coupling import plot_coupling_graph
from .page import Block, CaptionedFigure, Report, Section
from .references import ISKAROUS_2003, LAMMERT_2010, NAM_2004, SALTZMAN_1989
from .style import CONTRAST_COLOR, apply_figure_style, create_figure
from .tract import plot_tract
from .trajectories import format_variable_label, plot_score, plot_trajectories
from .viewer.page import Viewer
from .viewer.simulations import build_simulation_clip

_MAX_PANEL_COUNT = 12
_WORST_GESTURE_COUNT = 8
_MAX_GRAPH_SECONDS = 1.3  # per figure, so that labels do not collide
_MAX_GRAPH_FIGURE_COUNT = 4


@apply_figure_style
def simulation_report(
    score: Score, run: pd.DataFrame, *, forward: ForwardMap | None = None, data: Any = None
) -> Report:
    """Create the report for a simulation.

    Parameters
    ----------
    score : Score
        The gestural score that was simulated.
    run : pandas.DataFrame
        The result of ``simulate(score, forward, data=data)``, with its ``attrs``.
    forward : ForwardMap, optional
        The forward map that was passed to `simulate`.
    data : table, optional
        The speaker's data that were passed to `simulate`.

    Returns
    -------
    Report
        The report; save it with `Report.write`.

    Examples
    --------
    >>> import kinetract as kt
    >>> score = kt.control.score_from_phones("b aa b")
    >>> kt.report.simulation_report(score, kt.simulate(score)).write("bob.html")
    """
    metadata = run.attrs
    name = PurePath(score.name).name if score.name.lower().endswith((".g", ".o")) else score.name
    baseline, baseline_name = _simulate_baseline(score, run, forward, data)
    gesture_table = _tabulate_gestures(score, run)
    summary = f"{score.extent}, in {len(run)} frames."
    main_figure, *other_figures = _create_score_figures(score)
    score_blocks: list[Block] = [
        main_figure,
        " ".join([summary, *(f"{text}." for text in metadata["perturbations"])]),
        *(f"Warning: {note}." for note in metadata["notes"]),
        *other_figures,
    ]
    sections = [Section("Gestural score", score_blocks)]
    if metadata["model_tract"]:
        widget = Viewer([build_simulation_clip(run, name, score)]).create_widget()
        sections.append(Section("Vocal tract animation", [widget, _create_outline_figure(run)]))
    sections.append(
        Section(
            "Trajectories", _create_trajectory_figures(run, gesture_table, baseline, baseline_name)
        )
    )
    if baseline is not None:
        sections.append(
            Section(
                f"Comparison with {baseline_name}",
                _compare_with_baseline(run, gesture_table, baseline),
            )
        )
    if metadata["learned"] and forward is not None and hasattr(forward, "summary"):
        errors = forward.summary().loc[:, :"explains"].assign(output=metadata["learned"])
        text = "Held-out error of the learned map and of a linear baseline."
        sections.append(Section("Learned map", [text, errors]))
    text = (
        "These gestures have the largest target errors, as a fraction of their task's range in "
        "this simulation. Undershoot is expected for short gestures, and for overlapping gestures "
        "of the same task."
    )
    sections.append(
        Section("Largest target errors", [text, _select_largest_target_errors(gesture_table, run)])
    )
    references = [SALTZMAN_1989, NAM_2004]
    references += [ISKAROUS_2003] * metadata["model_tract"]
    references += [LAMMERT_2010] * bool(metadata["learned"])
    return Report(
        f"Simulation of {name}", sections, _describe_methods(score, run, forward), references
    )


def simulations_report(reports: Sequence[Report]) -> Report:
    """Combine the reports of several simulations that used the same settings.

    Parameters
    ----------
    reports : sequence of Report
        One or more results of `simulation_report`.

    Returns
    -------
    Report
        All sections in order, with the methods paragraph of the first report.
    """
    if len(reports) == 1:
        return reports[0]
    sections = []
    for index, report in enumerate(reports):
        for section in report.sections:
            blocks = [_prefix_figure_name(block, index) for block in section.blocks]
            sections.append(Section(f"{report.title}: {section.heading}", blocks))
    return dataclasses.replace(reports[0], title=f"{len(reports)} simulations", sections=sections)


def _prefix_figure_name(block: Any, index: int) -> Block:
    """Prefix a figure's name with `index` to make it unique; return other blocks unchanged."""
    if isinstance(block, CaptionedFigure):
        return dataclasses.replace(block, name=f"{index}-{block.name}")
    return block


def _create_score_figures(score: Score) -> list[CaptionedFigure]:
    """Plot the score, below its coupling graph if it has one, in consecutive time intervals."""
    caption = "Each bar is one gesture, labelled with its target where there is room."
    figures, interval_count = [], math.ceil(score.duration / _MAX_GRAPH_SECONDS)
    if score.graph is not None:
        length = score.duration / interval_count
        for index in range(min(interval_count, _MAX_GRAPH_FIGURE_COUNT)):
            interval = (index * length, (index + 1) * length)
            figure = create_figure(width=7.6, height=6.6)
            graph_axes, score_axes = figure.subplots(2, sharex=True)
            plot_coupling_graph(score.graph, interval=interval, ax=graph_axes).set_xlabel("")
            plot_score(score, interval=graph_axes.get_xlim(), ax=score_axes)
            text = (
                f"From {interval[0]:.2f} to {interval[1]:.2f} s. Top: the coupling graph, with "
                "each oscillator at its start time; an arrow's head should follow its tail by the "
                f"phase shown. Bottom: the score. {caption}"
            )
            figures.append(CaptionedFigure(f"score-{index}" if index else "score", figure, text))
    if not figures or interval_count > _MAX_GRAPH_FIGURE_COUNT:
        task_count = len({gesture.task for gesture in score.gestures})
        figure = create_figure(width=7.6, height=max(2.4, 0.8 + 0.5 * task_count))
        plot_score(score, ax=figure.subplots())
        name = "whole-score" if figures else "score"
        figures.append(CaptionedFigure(name, figure, f"The whole score. {caption}"))
    return figures


def _simulate_baseline(
    score: Score, run: pd.DataFrame, forward: ForwardMap | None, data: Any
) -> tuple[pd.DataFrame | None, str]:
    """Return the baseline simulation and its description, or (None, "") if there is none."""
    metadata = run.attrs
    if metadata["perturbations"]:
        baseline_name = "the unperturbed run"
    elif metadata["model_tract"] and metadata["learned"]:
        forward, baseline_name = None, "control by the exact forward map"
    else:
        return None, ""
    ramp, ramp_shape = metadata["ramp"]
    with warnings.catch_warnings(action="ignore", category=SimulationWarning):
        try:
            return simulate(
                score, forward, data=data, ramp=ramp, ramp_shape=ramp_shape
            ), baseline_name
        except InputError:  # The tract lacks one of the tasks, or the baseline diverges.
            return None, ""


def _tabulate_gestures(score: Score, run: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the task, times, target and nearest attained value of each active gesture."""
    columns, rows = list(run.columns), []
    for gesture, target in zip(score.gestures, run.attrs["targets"], strict=True):
        if to_frame_index(gesture.start) < len(run):
            task = columns[find_variable_index(gesture.task, columns) or 0]
            task_values = run[task].to_numpy()[
                to_frame_index(gesture.start) : to_frame_index(gesture.end) + 1
            ]
            nearest_value = task_values[
                np.nan_to_num(np.abs(task_values - target), nan=np.inf).argmin()
            ]
            rows.append(
                (task, gesture.start, min(gesture.end, score.duration), target, nearest_value)
            )
    return pd.DataFrame(rows, columns=["task", "start (s)", "end (s)", "target", "nearest"])


def _select_largest_target_errors(gesture_table: pd.DataFrame, run: pd.DataFrame) -> pd.DataFrame:
    """Select the gestures with the largest target error relative to their task's range."""
    task_ranges = gesture_table["task"].map(lambda task: run[task].max() - run[task].min())
    relative_errors = (gesture_table["nearest"] - gesture_table["target"]).abs() / task_ranges
    worst = gesture_table.loc[
        relative_errors.sort_values(ascending=False).index[:_WORST_GESTURE_COUNT]
    ]
    return worst.assign(task=worst["task"].map(format_variable_label))


def _compare_with_baseline(
    run: pd.DataFrame, gesture_table: pd.DataFrame, baseline: pd.DataFrame
) -> list[Block]:
    """Tabulate the RMS and maximum difference of each variable from `baseline`."""
    rows = []
    for name in [*gesture_table["task"].unique(), *_select_moving_articulators(run, baseline)]:
        values, baseline_values = (
            table.get(f"true_{name}", table[name]) for table in (run, baseline)
        )
        differences = (values - baseline_values).abs().round(6)
        rows.append(
            (format_variable_label(name), (differences**2).mean() ** 0.5, differences.max())
        )
    text = (
        "Differences between the two simulations. For the model tract, "
        "task values are the true values, not the map's predictions."
    )
    return [text, pd.DataFrame(rows, columns=["task or articulator", "RMS", "maximum"])]


def _select_moving_articulators(run: pd.DataFrame, baseline: pd.DataFrame | None) -> list[str]:
    """Select up to `_MAX_PANEL_COUNT` articulators with the largest nonzero ranges."""
    poses = pd.concat([run, baseline])[list(run.attrs["articulators"])]
    ranges = poses.max() - poses.min()
    largest_ranges = ranges[ranges > 1e-9].nlargest(_MAX_PANEL_COUNT)
    return [name for name in poses if name in largest_ranges]


def _create_trajectory_figures(
    run: pd.DataFrame,
    gesture_table: pd.DataFrame,
    baseline: pd.DataFrame | None,
    baseline_name: str,
) -> list[Block]:
    """Create one figure each for the tasks, the articulators and the formants."""
    uses_model_tract = run.attrs["model_tract"]
    legend_text = " Grey shading: the tract is closed." * uses_model_tract
    legend_text += f" Dashed: {baseline_name}." * (baseline is not None)
    legend_text += (
        " Pink strip: frames outside the map's training data or the articulatory range of speech."
        * bool(run["outside"].any())
    )
    controlled_tasks = set(gesture_table["task"])
    output_columns = [
        name for name in run if name not in ("time", "outside", *run.attrs["articulators"])
    ]
    tasks = [
        name
        for name in output_columns
        if name in controlled_tasks
        or not uses_model_tract
        or (name in TASK_ARTICULATORS and name != "JAW")
    ]
    tasks = [name for name in tasks if name in controlled_tasks or np.ptp(run[name]) > 1e-9]
    true_value_text = " Dotted: the true value of a predicted task." * bool(
        uses_model_tract and run.attrs["learned"]
    )
    figure_specs = [
        ("tasks", tasks, f"Tasks. Orange lines are the gestures' targets.{true_value_text}"),
        (
            "articulators",
            _select_moving_articulators(run, baseline),
            "Articulators with the largest ranges of motion.",
        ),
    ]
    if uses_model_tract:
        figure_specs.append(("formants", [name for name in FORMANTS if name in run], "Formants."))
    return [
        CaptionedFigure(
            name,
            _plot_trajectory_grid(run, columns, gesture_table, baseline),
            caption + legend_text,
        )
        for name, columns, caption in figure_specs
        if columns
    ]


def _plot_trajectory_grid(
    run: pd.DataFrame,
    columns: list[str],
    gesture_table: pd.DataFrame,
    baseline: pd.DataFrame | None,
) -> Figure:
    """Plot each of `columns` in its own panel, with the targets of its gestures."""
    column_count = 3 if len(columns) != 4 and len(columns) > 2 else min(len(columns), 2)
    row_count = math.ceil(len(columns) / column_count)
    figure = create_figure(width=7.6, height=0.5 + 1.45 * row_count)
    for index, name in enumerate(columns):
        ax = figure.add_subplot(row_count, column_count, index + 1)
        plot_trajectories(run, name, baseline=baseline, ax=ax)
        task_gestures = gesture_table[gesture_table["task"] == name]
        ax.hlines(
            task_gestures["target"],
            task_gestures["start (s)"],
            task_gestures["end (s)"],
            color=CONTRAST_COLOR,
            linewidth=1.1,
        )
        if index < len(columns) - column_count:
            ax.set_xlabel("")
    return figure


def _create_outline_figure(run: pd.DataFrame) -> CaptionedFigure:
    """Plot the tract outline at 5 evenly spaced times."""
    sampled_frames = run.iloc[np.unique(np.linspace(0, len(run) - 1, 5).round().astype(int))]
    figure = create_figure(width=6.0, height=5.6)
    labels = [f"{time:g} s" for time in sampled_frames["time"]]
    plot_tract(sampled_frames, labels=labels, ax=figure.subplots())
    return CaptionedFigure("tract", figure, "The vocal tract outline at evenly spaced times.")


def _describe_methods(score: Score, run: pd.DataFrame, forward: ForwardMap | None) -> str:
    """Compose the methods paragraph."""
    metadata = run.attrs
    ramp, ramp_shape = metadata["ramp"]
    text = (
        "The score was simulated with task dynamics (Saltzman and Munhall 1989) with the blending, "
        "articulator weights and neutral attractor of TADA (Nam et al. 2004), in frames of 5 ms, "
        f"with {f'{ramp_shape} activation ramps of {ramp:g} s' if ramp else 'step activations'}."
    )
    if score.graph is not None:
        text += (
            " Activation times were computed from the steady state of a graph of coupled planning "
            "oscillators."
        )
    if metadata["model_tract"]:
        text += (
            " The vocal tract was CASY (Iskarous et al. 2003); formants are the resonances of its "
            "area function as lossless tubes, without a nasal branch."
        )
    else:
        text += (
            " The neutral pose was the mean of the speaker's data, articulators were weighted by "
            "the inverse of their covariance, and targets were limited to the central 99% of the "
            "map's predictions for those data."
        )
    if metadata["learned"]:
        text += (
            f" A forward map ({type(forward).__name__}; after Lammert et al. 2010) supplied "
            f"{', '.join(metadata['learned'])}, with the Jacobian and its rate of change."
        )
    if metadata["perturbations"]:
        text += (
            " The following perturbations were applied without informing the controller: "
            f"{'; '.join(metadata['perturbations'])}."
        )
    return text
