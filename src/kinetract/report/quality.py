"""The figure and report section of sensor quality control."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ..measure.sensor_quality import SensorQuality
from .page import Block, CaptionedFigure, Report, Section
from .style import (
    CONTRAST_COLOR,
    MUTED_COLOR,
    PALETTE,
    REFERENCE_COLOR,
    apply_figure_style,
    create_figure,
)

_MAX_SESSION_COUNT, _MAX_SENSOR_COUNT, _MAX_FAULT_COUNT = 8, 16, 50
_AXIS_COLORS = (PALETTE[0], PALETTE[2], PALETTE[3])
_FAULT_COLORS = {
    "detached": CONTRAST_COLOR,
    "reglued": PALETTE[4],
    "swapped": PALETTE[5],
    "excluded": MUTED_COLOR,
}


@apply_figure_style
def add_quality_section(report: Report, quality: Sequence[SensorQuality]) -> Report:
    """Add the sensor faults and drift of each session to a report, on a time axis.

    Parameters
    ----------
    report : Report
        A report. The new section comes last, but before a section named "Log".
    quality : sequence of SensorQuality
        Results of `measure.check_sensors`. The first 8 that have a time series are plotted.

    Returns
    -------
    Report
        A new report, or `report` itself if there is nothing to plot.
    """
    sessions = [session for session in quality if len(session.times) > 1]
    blocks: list[Block] = []
    for index, session in enumerate(sessions[:_MAX_SESSION_COUNT]):
        blocks.append(_create_figure(session, f"quality-{index}" if index else "quality"))
        if len(faults := session.faults.iloc[:_MAX_FAULT_COUNT, :5]):
            faults = faults.assign(
                start=faults["start"].map("{:.1f}".format), end=faults["end"].map("{:.1f}".format)
            )
            blocks.append(faults.rename(columns={"start": "start (s)", "end": "end (s)"}))
        elif session.is_checked:
            blocks.append("No sensor was found to be detached, reglued or swapped.")
        if len(session.drift):
            columns = {"range": "drift range (mm)", "rms": "drift RMS (mm)"}
            blocks.append(session.drift.round(1).rename(columns=columns))
    if not blocks:
        return report
    sections = [*report.sections, Section("Sensor quality", blocks)]
    return replace(report, sections=sorted(sections, key=lambda section: section.heading == "Log"))


def _create_figure(quality: SensorQuality, name: str) -> CaptionedFigure:
    """Plot each sensor's position against session time, with its faults shaded."""
    names = quality.names[:_MAX_SENSOR_COUNT]
    figure = create_figure(width=8, height=1.1 + 0.75 * len(names))
    axes = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    handles: dict[str, Artist] = {}
    for sensor_index, ax in enumerate(axes):
        _draw_sensor(ax, quality, sensor_index)
        artists, labels = ax.get_legend_handles_labels()
        handles |= dict(zip(labels, artists, strict=True))
    axes[-1].set(xlabel="session time (s)", xlim=quality.times[[0, -1]])
    figure.supylabel("offset from the usual position (mm)", size="medium")
    figure.legend(handles=list(handles.values()), loc="outside upper center", ncols=8)
    caption = f"Sensor positions over the session that starts with {quality.source}."
    if len(quality.faults):
        caption += " Shaded intervals have a problem."
    if len(quality.trend):
        caption += (
            " A trend that all sensors share suggests a change in the head correction. In a "
            "blocked experiment, a trend can be the effect under study."
        )
    return CaptionedFigure(name, figure, caption)


def _draw_sensor(ax: Axes, quality: SensorQuality, sensor_index: int) -> None:
    """Draw one sensor's coordinates, trend and faults."""
    name, positions = quality.names[sensor_index], quality.positions[:, sensor_index]
    faults = quality.faults[quality.faults["sensor"] == name]
    is_intact, has_trend = np.isfinite(positions).all(axis=1), np.ones(len(quality.trend), bool)
    for problem, start, end in faults[["problem", "start", "end"]].to_numpy():
        ax.axvspan(start, end, color=_FAULT_COLORS[problem], alpha=0.3, lw=0.5, label=problem)
        is_intact &= (quality.times < start) | (quality.times > end)
        has_trend &= (quality.trend_times < start) | (quality.trend_times > end)
    center = positions[is_intact].mean(axis=0) if is_intact.any() else np.nanmean(positions, axis=0)
    for label, color, offsets in zip("xyz", _AXIS_COLORS, (positions - center).T, strict=False):
        ax.plot(quality.times, offsets, color=color, lw=0.7, label=label)
    if has_trend.any():
        trend = np.where(has_trend[:, None], quality.trend[:, sensor_index], np.nan)
        ax.plot(quality.trend_times, trend, color=REFERENCE_COLOR, lw=0.9)[0].set_label("trend")
    limit = max(5, *np.abs(ax.get_ylim()))
    ax.set_ylim(-limit, limit)
    ax.set_ylabel(name, rotation=0, ha="right", va="center", weight="bold")
