"""Plots of a gestural score and of its simulated trajectories."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..control.score import Score
from ..control.variables import TASK_ARTICULATORS, get_variable_unit
from .style import (
    MUTED_COLOR,
    PALETTE,
    PRIMARY_COLOR,
    REFERENCE_COLOR,
    apply_figure_style,
    ensure_axes,
)

_MAX_LABELED_GESTURE_COUNT = 120


@apply_figure_style
def plot_score(
    score: Score, *, interval: tuple[float, float] | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a gestural score, with one tier per task and one bar per gesture.

    Parameters
    ----------
    score : Score
        The gestural score. If at most 120 gestures are shown, each is labeled with its target.
    interval : pair of float, optional
        The time range in seconds; by default, the whole score.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with time in seconds on the x axis.

    Examples
    --------
    >>> import kinetract as kt
    >>> ax = kt.report.plot_score(kt.control.score_from_phones("b aa b"))
    """
    first, last = interval or (0.0, score.duration)
    visible = [item for item in score.gestures if item.end > first and item.start < last]
    tasks = dict.fromkeys(gesture.task for gesture in visible)
    tiers = [
        *(task for task in TASK_ARTICULATORS if task in tasks),
        *(task for task in tasks if task not in TASK_ARTICULATORS),
    ]
    ax = ensure_axes(ax, height=0.8 + 0.38 * len(tiers))
    for tier, task in enumerate(tiers):
        gestures = sorted(
            (gesture for gesture in visible if gesture.task == task),
            key=lambda gesture: gesture.start,
        )
        # Gestures that overlap in time occupy separate rows of their tier.
        row_indices = assign_interval_rows([(gesture.start, gesture.end) for gesture in gestures])
        height = 0.84 / (max(row_indices) + 1)
        bar_centers = tier - 0.42 + height * (np.array(row_indices) + 0.5)
        starts, stops = np.array(
            [
                (max(gesture.start, first), min(gesture.end, last, score.duration))
                for gesture in gestures
            ]
        ).T
        widths = (stops - starts).clip(0)
        ax.barh(
            bar_centers,
            widths,
            height,
            starts,
            color="#CFE5F3",
            edgecolor=PRIMARY_COLOR,
            linewidth=0.6,
        )
        font_size = min(8, 20 * height + 1)
        if len(visible) <= _MAX_LABELED_GESTURE_COUNT:
            for gesture, x, y in zip(gestures, starts + widths / 2, bar_centers, strict=True):
                label = f"{gesture.target:.4g}"
                ax.text(
                    x, y, label, ha="center", va="center_baseline", size=font_size, clip_on=True
                )
    ax.set_yticks(range(len(tiers)), [format_variable_label(task) for task in tiers])
    ax.set(xlim=(first, last), ylim=(len(tiers) - 0.5, -0.5), xlabel="time (s)")
    return ax


def assign_interval_rows(intervals: Sequence[tuple[float, float]]) -> list[int]:
    """Assign each interval to the first row in which it overlaps no other.

    Parameters
    ----------
    intervals : sequence of (float, float)
        Start and end of each interval, sorted by start.

    Returns
    -------
    list of int
        The row index of each interval.
    """
    row_indices, row_ends = [], list[float]()
    for start, end in intervals:
        row = next((index for index, value in enumerate(row_ends) if value <= start), len(row_ends))
        row_ends[row : row + 1] = [end]
        row_indices.append(row)
    return row_indices


@apply_figure_style
def plot_trajectories(
    run: pd.DataFrame,
    columns: str | Sequence[str],
    *,
    baseline: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot simulated variables against time.

    Gray shading marks closures, and a pink strip marks the frames flagged in the `outside` column.
    For a task that a learned map predicts, the true value is a dotted line.

    Parameters
    ----------
    run : pandas.DataFrame
        The result of `simulate`.
    columns : str or sequence of str
        Columns of `run` to plot.
    baseline : pandas.DataFrame, optional
        Another result of `simulate`, drawn with dashed lines.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with time in seconds on the x axis.

    Examples
    --------
    >>> import kinetract as kt
    >>> ax = kt.report.plot_trajectories(kt.simulate("b aa b"), ["F1", "F2"])
    """
    ax = ensure_axes(ax, height=2.4)
    names = [columns] if isinstance(columns, str) else list(columns)
    time = run["time"]
    for index, name in enumerate(names):
        if baseline is not None and name in baseline:
            ax.plot(baseline["time"], baseline[name], "--", color=MUTED_COLOR, linewidth=1.1)
        ax.plot(time, run[name], color=PALETTE[index % len(PALETTE)], label=name)
        if f"true_{name}" in run:
            ax.plot(time, run[f"true_{name}"], ":", color=REFERENCE_COLOR, linewidth=1.1)
    for flag_column, top, color in (("closed", 1, "#EEEEEE"), ("outside", 0.04, PALETTE[3])):
        if flag_column in run and run[flag_column].any():
            axis_transform = ax.get_xaxis_transform()
            ax.fill_between(
                time,
                0,
                top,
                where=run[flag_column],
                color=color,
                zorder=0,
                transform=axis_transform,
            )
    if len(names) > 1:
        ax.legend(ncols=len(names))
    units = {get_variable_unit(name) for name in names} - {""}
    label = format_variable_label(names[0]) if len(names) == 1 else ", ".join(sorted(units))
    ax.set(xlabel="time (s)", ylabel=label)
    ax.margins(x=0)
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax


def format_variable_label(name: str) -> str:
    """Append a simulation variable's unit to its name.

    Parameters
    ----------
    name : str
        Name of a task, an articulator or a formant.

    Returns
    -------
    str
        A label such as "LA (mm)", or `name` if the unit is unknown.
    """
    return f"{name} ({unit})" if (unit := get_variable_unit(name)) else name
