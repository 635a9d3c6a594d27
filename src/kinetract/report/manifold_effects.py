"""Plots of the effect sizes of an uncontrolled manifold analysis."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from ..data.errors import InputError
from ..measure.gesture_signals import LANDMARKS
from ..ucm.contrast import DEFAULT_MIN_EFFECT
from ..ucm.manifold import ManifoldStudy
from ..ucm.verdicts import CONTROLLED, NO_VERDICT, NOT_SHOWN
from .style import (
    CONTRAST_COLOR,
    MUTED_COLOR,
    PALETTE,
    REFERENCE_COLOR,
    apply_figure_style,
    ensure_axes,
    format_log_axis,
)

_MARKERS: dict[str, dict[str, Any]] = {
    CONTROLLED: {"marker": "o"},
    NOT_SHOWN: {"marker": "o", "markerfacecolor": "white"},
    NO_VERDICT: {"marker": "x"},
}
_AXIS_LABELS = {
    "index": "synergy index (above 0: less task variance)",
    "contrast": "contrast with the baseline (ratio)",
}
_SHADE_COLOR = "#eeeeee"


@apply_figure_style
def plot_manifold_index(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the index, confidence interval and verdict of each condition.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of `uncontrolled_manifold`.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one color per task set and one marker shape per verdict.

    Examples
    --------
    >>> import kinetract as kt
    >>> tract = kt.VocalTract()
    >>> ax = kt.report.plot_manifold_index(kt.uncontrolled_manifold(tract, tract.sample(40)))
    """
    return _plot_by_condition(table, "index", ax)


@apply_figure_style
def plot_manifold_contrast(
    table: pd.DataFrame, *, min_effect: float = DEFAULT_MIN_EFFECT, ax: Axes | None = None
) -> Axes:
    """Plot each condition's contrast with the baseline, with its interval and verdict.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of `uncontrolled_manifold` with `baseline`, or the stacked results of several
        speakers.
    min_effect : float, default 1.6
        The least contrast for a verdict, which is drawn as a dashed line.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, on a logarithmic scale, with one color per speaker and task set.
    """
    _require_column(table, "contrast", "baseline")
    return _plot_by_condition(table, "contrast", ax, min_effect)


@apply_figure_style
def plot_manifold_time_course(
    table: pd.DataFrame,
    *,
    statistic: str = "index",
    min_effect: float = DEFAULT_MIN_EFFECT,
    ax: Axes | None = None,
) -> Axes:
    """Plot the index or the contrast of each condition over normalized time.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of `uncontrolled_manifold` with `time`.
    statistic : {"index", "contrast"}, default "index"
        The plotted column.
    min_effect : float, default 1.6
        For the contrast: the least value for a verdict, which is drawn as a dashed line.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one line and pointwise confidence band per condition and task set.
    """
    if statistic not in _AXIS_LABELS:
        raise InputError(
            f"`statistic` must be 'index' or 'contrast', got {statistic!r}",
            parameter="statistic",
            value=statistic,
        )
    _require_column(table, "time", "time")
    _require_column(table, statistic, "baseline")
    ax = ensure_axes(ax, width=7, height=4)
    positions = table["time"].to_numpy()
    if not pd.api.types.is_numeric_dtype(table["time"]):
        instants = sorted(set(positions))
        if set(instants) <= set(LANDMARKS):
            instants.sort(key=LANDMARKS.index)
        positions = pd.Index(instants).get_indexer(table["time"])
        ax.set_xticks(range(len(instants)), map(str, instants))
    series_indices, series_names = _label_series(table, ["condition"])
    colors = _get_colors(len(series_names))
    for series_index, color in enumerate(colors):
        indices = np.flatnonzero(series_indices == series_index)
        indices = indices[np.argsort(positions[indices])]
        rows, x = table.iloc[indices], positions[indices]
        low, high = rows[f"{statistic}_low"], rows[f"{statistic}_high"]
        ax.fill_between(x, low, high, color=color, alpha=0.15, linewidth=0)
        ax.plot(x, rows[statistic], color=color, linewidth=1.4)
        _draw_verdicts(ax, x, rows, statistic, color)
    ax.set_xlabel("normalized time")
    _format_axes(ax, table, statistic, dict(zip(series_names, colors, strict=True)), min_effect)
    return ax


def draw_variances(study: ManifoldStudy, ax: Axes) -> None:
    """Draw v_ucm and v_ort of the tested and the baseline conditions of one task set.

    Parameters
    ----------
    study : ManifoldStudy
        An analysis with a baseline, one task set and no time column.
    ax : matplotlib.axes.Axes
        Axes to draw on.
    """
    table = pd.concat([study.table, study.baseline_table], ignore_index=True)
    limits = (len(study.table) - 0.5, len(table) - 0.5)
    ax.axvspan(*limits, color=_SHADE_COLOR, linewidth=0)
    ax.text(np.mean(limits), 1.01, "baseline", transform=ax.get_xaxis_transform(), ha="center")
    ax.vlines(table.index, table["v_ort"], table["v_ucm"], color=MUTED_COLOR, linewidth=1)
    ax.plot(table["v_ucm"], "s", color=REFERENCE_COLOR, label="along the manifold")
    ax.plot(table["v_ort"], "D", color=CONTRAST_COLOR, label="across it (changes the task)")
    unit = "mm²" if study.flesh_points else "input unit²"
    ax.set(xlim=(-0.6, limits[1]), xlabel="condition", ylabel=f"variance per dimension ({unit})")
    _set_condition_ticks(ax, [*map(str, table["condition"])])
    _set_log_scale(ax)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), borderaxespad=0)


def _require_column(table: pd.DataFrame, column: str, parameter: str) -> None:
    if column not in table:
        raise InputError(
            f"`table` has no column {column!r}; pass `{parameter}` to uncontrolled_manifold",
            parameter="table",
            value=column,
        )


def _label_series(table: pd.DataFrame, extra_columns: list[str]) -> tuple[np.ndarray, list[str]]:
    """Return each row's series and the series' names, from the key columns that vary."""
    subset_columns = list(table.columns[: list(table).index("condition")])
    columns = [name for name in [*subset_columns, *extra_columns, "task"] if name in table]
    keys = table[[name for name in columns if table[name].nunique() > 1]].to_numpy(object)
    indices, names = pd.factorize(pd.Series([", ".join(map(str, key)) for key in keys]))
    return indices, list(names)


def _get_colors(count: int) -> list[str]:
    return [PALETTE[index % len(PALETTE)] for index in range(count)]


def _plot_by_condition(
    table: pd.DataFrame, statistic: str, ax: Axes | None, min_effect: float = 1.0
) -> Axes:
    """Plot a statistic and its interval, with the series of one condition side by side."""
    labels = table["condition"].map(str)
    if "time" in table:
        labels = labels + " at " + table["time"].map(str)
    positions, conditions = pd.factorize(labels)
    series_indices, series_names = _label_series(table, [])
    ax = ensure_axes(ax, width=float(np.clip(0.25 * len(table), 7, 14)), height=4)
    colors = _get_colors(len(series_names))
    for series_index, color in enumerate(colors):
        is_selected = series_indices == series_index
        offset = (series_index - (len(colors) - 1) / 2) * 0.5 / len(colors)
        rows, x = table[is_selected], positions[is_selected] + offset
        ax.vlines(x, rows[f"{statistic}_low"], rows[f"{statistic}_high"], color=color, lw=1.4)
        _draw_verdicts(ax, x, rows, statistic, color)
    _set_condition_ticks(ax, list(conditions))
    ax.set(xlim=(-0.6, len(conditions) - 0.4), xlabel="condition")
    _format_axes(ax, table, statistic, dict(zip(series_names, colors, strict=True)), min_effect)
    return ax


def _set_condition_ticks(ax: Axes, labels: list[str]) -> None:
    is_crowded = len(labels) * (max(map(len, labels)) + 1) > 11 * ax.get_position().width * 7
    ax.set_xticks(range(len(labels)), labels, rotation=90 * is_crowded)


def _draw_verdicts(ax: Axes, x: np.ndarray, rows: pd.DataFrame, statistic: str, color: str) -> None:
    for verdict, style in _MARKERS.items():
        has_verdict = (rows["verdict"] == verdict).to_numpy()
        ax.plot(x[has_verdict], rows[statistic][has_verdict], ls="", color=color, **style)


def _format_axes(
    ax: Axes, table: pd.DataFrame, statistic: str, colors: dict[str, str], min_effect: float
) -> None:
    """Add the reference lines, the axis label and a legend of what the axes contain."""
    handles = [
        Line2D([], [], color=REFERENCE_COLOR, ls="", label=verdict, **style)
        for verdict, style in _MARKERS.items()
        if (table["verdict"] == verdict).any()
    ]
    ax.axhline(float(statistic == "contrast"), color=MUTED_COLOR, linewidth=0.8, zorder=0)
    if statistic == "contrast":
        line_style: dict[str, Any] = {"color": MUTED_COLOR, "lw": 0.8, "ls": "--", "zorder": 0}
        handles.append(ax.axhline(min_effect, label="least effect", **line_style))
        _set_log_scale(ax)
    labels = [str(handle.get_label()) for handle in handles]
    if len(colors) > 1:
        handles += [Line2D([], [], color=color) for color in colors.values()]
        labels += list(colors)
    ax.set_ylabel(_AXIS_LABELS[statistic])
    ax.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1))


def _set_log_scale(ax: Axes) -> None:
    """Use a logarithmic y axis with enough labeled ticks for its range."""
    if not ax.dataLim.y1 > 0:
        return
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    subdivisions = (1, 1.5, 2, 3, 5, 7) if high < 12 * low else (1, 2, 5)
    ax.yaxis.set_major_locator(LogLocator(subs=subdivisions if high < 1e3 * low else (1,)))
    format_log_axis(ax.yaxis)
