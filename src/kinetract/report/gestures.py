"""Figures and the report of a gesture analysis."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..data.errors import InputError
from ..data.formatting import format_count, format_list
from ..measure.anatomy import compute_median_positions
from ..measure.gesture_analysis import GestureAnalysis
from ..measure.gesture_landmarks import DEFAULT_CUTOFF_HZ, DEFAULT_MIN_AMPLITUDE_MM
from .page import Block, CaptionedFigure, Report, Section
from .references import TIEDE_MVIEW
from .style import (
    CONTRAST_COLOR,
    PALETTE,
    PRIMARY_COLOR,
    REFERENCE_COLOR,
    apply_figure_style,
    create_figure,
)

_WINDOW_SECONDS, _MARGIN_SECONDS = 2.0, 0.1
_MAX_LABELS_PER_PANEL, _MAX_PANELS, _MAX_SPEAKERS = 5, 4, 6
_MARKER_STYLES: dict[str, tuple[tuple[str, str], dict[str, Any]]] = {
    "Onset, offset": (
        ("GONS", "GOFFS"),
        {"marker": "o", "ms": 4.5, "mfc": "white", "color": PRIMARY_COLOR},
    ),
    "Peak velocity": (("PVEL", "PVEL2"), {"marker": "D", "ms": 3, "color": PRIMARY_COLOR}),
    "Maximum constriction": (("MAXC", "MAXC"), {"marker": "o", "ms": 4.5, "color": CONTRAST_COLOR}),
}
_SUMMARY_COLUMNS = {
    "gesture_duration": ("duration (ms)", 1000),
    "plateau_duration": ("plateau (ms)", 1000),
    "closing_displacement": ("closing displacement (mm)", 1),
    "closing_peak_velocity": ("closing peak velocity (mm/s)", 1),
    "closing_stiffness": ("closing stiffness (1/s)", 1),
    "closing_frequency": ("closing frequency (Hz)", 1),
}


@apply_figure_style
def plot_gestures(
    analysis: GestureAnalysis,
    recording: str | None = None,
    *,
    start: float | None = None,
    end: float | None = None,
) -> Figure:
    """Plot a recording's signals against time, with the labels and the gesture landmarks.

    Parameters
    ----------
    analysis : GestureAnalysis
        The result of `workflows.analyze_gestures`.
    recording : str, optional
        The recording's name; by default the first that has a gesture.
    start, end : float, optional
        The time range in seconds. By default, 2 s from just before the first gesture.

    Returns
    -------
    matplotlib.figure.Figure
        One panel per signal, on a shared time axis.
    """
    table = analysis.table[analysis.table["signal"] != ""]
    if recording is None:
        recording = table["recording"].iloc[table["MAXC"].notna().argmax()]
    rows = table[table["recording"] == recording]
    if rows.empty:
        raise InputError(
            f"`recording` must be one of {format_list(table['recording'].unique())}, got "
            f"{recording!r}",
            parameter="recording",
            value=recording,
        )
    source = analysis.recordings[recording]
    times = source.grid.times
    if start is None:
        onset = rows["GONS"].min() if rows["GONS"].count() else rows["start"].min()
        start = max(times[0], onset - _MARGIN_SECONDS if end is None else end - _WINDOW_SECONDS)
    if end is None:
        last_time = rows[["end", "GOFFS"]].max().max() + _MARGIN_SECONDS
        end = start + min(_WINDOW_SECONDS, max(last_time - start, 2 * _MARGIN_SECONDS))
    if not start < end:
        raise InputError(
            f"`end` must be after `start` ({start:g} s), got {end:g}", parameter="end", value=end
        )
    is_visible = (times >= start) & (times <= end)
    visible_rows = rows[(rows["end"] > start) & (rows["start"] < end)]
    names = _sort_signals(analysis, visible_rows if len(visible_rows) else rows)
    tokens = analysis.tokens[analysis.tokens["recording"] == recording]
    tokens = tokens[((tokens["start"] + tokens["end"]) / 2).between(start, end)]

    figure = create_figure(height=1.1 + 1.35 * len(names))
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    boundaries = np.unique(tokens[["start", "end"]])
    for ax, name in zip(panels, names, strict=True):
        values = source.values[name]
        ax.vlines(boundaries, 0, 1, transform=ax.get_xaxis_transform(), color="0.88", lw=0.5)
        ax.plot(times[is_visible], values[is_visible], color=REFERENCE_COLOR, lw=1.1)
        _draw_landmarks(ax, rows[rows["signal"] == name], times, values, (start, end))
        ax.set(ylabel=f"{source.signals[name].description}\n(mm)", xlim=(start, end))
        ax.margins(y=0.12)
    panels[-1].set_xlabel("Time (s)")
    label_axis = panels[0].secondary_xaxis("top")
    label_axis.set_xticks((tokens["start"] + tokens["end"]) / 2, tokens["label"], fontsize=7)
    label_axis.tick_params(length=0)
    label_axis.spines["top"].set_visible(False)
    _stagger_labels(label_axis, tokens, end - start)
    handles: list[Any] = [
        Line2D([], [], ls="", label=label, **style) for label, (_, style) in _MARKER_STYLES.items()
    ]
    handles.insert(2, Patch(color=PRIMARY_COLOR, alpha=0.18, lw=0, label="Plateau"))
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    figure.align_ylabels(list(panels))
    return figure


def _stagger_labels(label_axis: Any, tokens: pd.DataFrame, duration: float) -> None:
    """Raise each phone label that would overlap the previous one."""
    # At 7 points, about 95 characters fit across the panel.
    half_widths = tokens["label"].str.len().to_numpy() * duration / 190
    centers = ((tokens["start"] + tokens["end"]) / 2).to_numpy()
    right_edge = -np.inf
    for tick, center, half_width in zip(
        label_axis.xaxis.get_major_ticks(), centers, half_widths, strict=False
    ):
        if center - half_width < right_edge:
            tick.set_pad(12)
        else:
            right_edge = center + half_width


def _draw_landmarks(
    ax: Axes, rows: pd.DataFrame, times: np.ndarray, values: np.ndarray, limits: tuple[float, float]
) -> None:
    """Mark the landmarks and plateaus of `rows` that lie within `limits` (s)."""
    for onset, offset in rows[["NONS", "NOFFS"]].dropna().drop_duplicates().to_numpy():
        if offset > limits[0] and onset < limits[1]:
            ax.axvspan(onset, offset, color=PRIMARY_COLOR, alpha=0.18, lw=0)
    for columns, style in _MARKER_STYLES.values():
        landmarks = np.unique(rows[list(columns)])
        landmarks = landmarks[(landmarks >= limits[0]) & (landmarks <= limits[1])]
        ax.plot(landmarks, np.interp(landmarks, times, values), ls="", **style)


def _sort_signals(analysis: GestureAnalysis, rows: pd.DataFrame) -> list[str]:
    """Return the signals of one speaker's `rows`: distances first, then sensors front to back."""
    keys = {}
    for name, signal in rows.drop_duplicates("signal")[["recording", "signal"]].to_numpy():
        source = analysis.recordings[name]
        sensors = source.signals[signal].sensors
        position = compute_median_positions(source.sensors).get(sensors[0], [-np.inf])[0]
        keys[signal] = (-len(sensors), -position)
    return sorted(keys, key=keys.__getitem__)


@apply_figure_style
def _plot_mean_trajectories(
    analysis: GestureAnalysis, rows: pd.DataFrame, trajectories: pd.DataFrame
) -> Figure:
    """Plot one speaker's mean trajectory of each frequent label over normalized time."""
    frequent_signals = rows["signal"].value_counts().index[:_MAX_PANELS]
    names = _sort_signals(analysis, rows[rows["signal"].isin(frequent_signals)])
    figure = create_figure(height=2.9)
    for ax, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        samples = trajectories[trajectories["signal"] == name]
        counts = samples["label"][samples["at"] == 0].value_counts()[:_MAX_LABELS_PER_PANEL]
        lines = []
        for label, color in zip(counts.index, PALETTE, strict=False):
            values = samples[samples["label"] == label].groupby("at")["value"]
            mean, error = values.mean(), values.sem()
            lines += ax.plot(mean.index, mean, color=color)
            ax.fill_between(mean.index, mean - error, mean + error, color=color, alpha=0.2, lw=0)
        source = analysis.recordings[rows["recording"][rows["signal"] == name].iloc[0]]
        ax.set(ylabel=f"{source.signals[name].description} (mm)", xticks=[0, 0.5, 1])
        ax.legend(
            lines,
            [f"{label} ({count})" for label, count in counts.items()],
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=2,
            fontsize=7,
            handlelength=1,
            columnspacing=0.8,
        )
    figure.supxlabel("Normalized time, from gesture onset to offset", fontsize="medium")
    return figure


def gesture_report(analysis: GestureAnalysis) -> Report:
    """Build the report of `kinetract gestures`.

    Parameters
    ----------
    analysis : GestureAnalysis
        The result of `workflows.analyze_gestures`.

    Returns
    -------
    Report
        Trajectories with landmarks, mean trajectories and median measures for each speaker, then
        the problems and the log.
    """
    table, trajectories = analysis.table, analysis.sample_trajectories()
    table = table[table["signal"] != ""]
    speakers = list(table.groupby("session", sort=False)) if "session" in table else [("", table)]
    sections = []
    for index, (speaker, rows) in enumerate(speakers):
        blocks: list[Block] = []
        suffix = f"-{index}" if speaker else ""
        complete_rows = rows.dropna(subset=["GONS", "GOFFS"])
        if index < _MAX_SPEAKERS:
            recording = rows["recording"].iloc[rows["MAXC"].notna().argmax()]
            caption = f"Gesture landmarks in {recording}. Vertical lines are label boundaries."
            figure = plot_gestures(analysis, recording)
            blocks.append(CaptionedFigure(f"gestures{suffix}", figure, caption))
        if index < _MAX_SPEAKERS and len(complete_rows):
            samples = trajectories[trajectories["recording"].isin(rows["recording"])]
            caption = "Mean ± standard error of the most frequent labels, with their token counts."
            figure = _plot_mean_trajectories(analysis, complete_rows, samples)
            blocks.append(CaptionedFigure(f"mean-trajectories{suffix}", figure, caption))
        blocks += ["Medians by label:", _summarize_labels(rows)]
        sections.append(Section(f"Speaker of {speaker}" if speaker else "Landmarks", blocks))
    if len(problems := analysis.count_problems()):
        sections.append(Section("Problems", [problems.reset_index()]))
    sections.append(Section("Log", analysis.describe()))
    title = f"Gestures in {format_count(len(analysis.recordings), 'recording')}"
    return Report(title, sections, _describe_method(analysis), [TIEDE_MVIEW])


def _summarize_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the token counts and the median measures of each signal and label."""
    groups = rows.groupby(["signal", "label"])
    medians = {
        title: groups[column].median() * factor
        for column, (title, factor) in _SUMMARY_COLUMNS.items()
        if column in rows
    }
    counts = {"tokens": groups.size(), "found": groups["MAXC"].count()}
    return pd.DataFrame(counts | medians).reset_index()


def _describe_method(analysis: GestureAnalysis) -> str:
    """Return the methods paragraph."""
    settings = analysis.settings
    if settings["method"] == "mview":
        text = "Gestures were delimited on tangential speed by the algorithm of MVIEW (Tiede)"
        text += (
            f", after a {settings['low_pass']:g} Hz low-pass. " if settings["low_pass"] else ". "
        )
    else:
        text = (
            "Gestures were delimited on the signed velocity of each signal, low-pass filtered at "
            f"{settings['low_pass'] or DEFAULT_CUTOFF_HZ:g} Hz, ignoring reversals under "
            f"{settings['min_amplitude'] or DEFAULT_MIN_AMPLITUDE_MM:g} mm. The landmarks are "
            "those of MVIEW (Tiede). "
        )
    text += f"Each movement starts and ends at {settings['threshold']:.0%} of its peak velocity."
    if settings["dynamics"]:
        damping = "free" if settings["free_damping"] else "critical"
        text += (
            f" A {settings['dynamics']} second-order model with {damping} damping was fitted to "
            "each movement by least squares on its trajectory."
        )
    return text
