"""Plots and report for checking that files were read correctly."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ..data.contours import UNIT_NAMES, Contours
from ..data.sensors import Sensors
from ..measure.sensor_quality import SensorQuality, check_sessions
from .drawing import draw_isolated_points
from .page import Block, CaptionedFigure, Report, Section
from .quality import add_quality_section
from .sensors import create_sensors_figure
from .style import (
    ACCENT_COLOR,
    CONTRAST_COLOR,
    MUTED_COLOR,
    PRIMARY_COLOR,
    apply_figure_style,
    create_figure,
    ensure_axes,
)

_MAX_DRAWN_COUNT = 150
_MAX_FILE_COUNT = 24


@apply_figure_style
def plot_contours(contours: Contours, *, ax: Axes | None = None) -> Axes:
    """Plot contours with their first and last points marked, and their other parts in gray.

    If the file format specifies the vertical direction, the axes are oriented accordingly.

    Parameters
    ----------
    contours : Contours
        The contours. At most 150 evenly spaced contours are drawn.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, in the unit of `contours` and with equal aspect ratio.

    Examples
    --------
    >>> import kinetract as kt
    >>> ax = kt.report.plot_contours(kt.Contours([[[0, 0], [20, 15], [45, 5]]]))
    >>> ax.get_xlabel()
    'x (mm)'
    """
    ax = ensure_axes(ax, width=6.4, height=4.4)
    rows = np.flatnonzero(contours.present.any(axis=1))
    sampled = contours[rows[:: len(rows) // _MAX_DRAWN_COUNT + 1]]
    axis_order = [1, 0] if contours.is_row_column else [0, 1]
    alpha = float(np.clip(12 / max(len(sampled), 1), 0.15, 0.9))
    for index, part in enumerate(sampled.parts.values()):
        label = None if index else "other parts"
        if part.shape[1] > 2:
            lines = LineCollection(
                part[..., axis_order].tolist(), color=MUTED_COLOR, lw=0.6, alpha=alpha
            )
            ax.add_collection(lines).set_label(label)
        else:
            ax.plot(
                *part[..., axis_order].reshape(-1, 2).T, ".", color=MUTED_COLOR, ms=3, label=label
            )
    points, is_observed = sampled.points[..., axis_order], sampled.present
    lines = LineCollection(
        points.tolist(), color=PRIMARY_COLOR, lw=0.8, alpha=alpha, label="contours"
    )
    ax.add_collection(lines)
    draw_isolated_points(ax, points, color=PRIMARY_COLOR)
    endpoint_indices = {
        "first": is_observed.argmax(axis=1),
        "last": -1 - is_observed[:, ::-1].argmax(axis=1),
    }
    for (end, indices), color, marker in zip(
        endpoint_indices.items(), (CONTRAST_COLOR, ACCENT_COLOR), "os", strict=True
    ):
        label = f"{end} point" + (" (tip)" if contours.tip == end else "")
        ax.plot(*points[np.arange(len(points)), indices].T, marker, color=color, ms=3, label=label)
    unit = UNIT_NAMES.get(contours.unit, contours.unit)
    ax.set(
        aspect="equal",
        xlabel=f"{'xy'[axis_order[0]]} ({unit})",
        ylabel=f"{'xy'[axis_order[1]]} ({unit})",
    )
    ax.autoscale_view()
    ax.yaxis.set_inverted(contours.y_up is False or contours.is_row_column)
    for handle in ax.legend(loc="upper left", bbox_to_anchor=(1, 1)).legend_handles:
        if handle is not None:
            handle.set_alpha(1)
    return ax


@apply_figure_style
def info_report(
    data: Sequence[Contours | Sensors], *, quality: Sequence[SensorQuality] | None = None
) -> Report:
    """Create a report with a description and a plot of each data set.

    Parameters
    ----------
    data : sequence of Contours or Sensors
        The data sets. The first 24 are plotted, and the others are listed.
    quality : sequence of SensorQuality, optional
        The result of `measure.check_sessions` for the sensors; computed by default.

    Returns
    -------
    Report
        The report; save it with `Report.write`.
    """
    sections = [
        Section(
            dataset.source, _create_dataset_blocks(dataset, f"-{index}" if len(data) > 1 else "")
        )
        for index, dataset in enumerate(data[:_MAX_FILE_COUNT])
    ]
    if remaining_datasets := data[_MAX_FILE_COUNT:]:
        records = [(dataset.source, dataset.format, len(dataset)) for dataset in remaining_datasets]
        sections.append(
            Section(
                "Files not plotted", [pd.DataFrame(records, columns=["file", "format", "frames"])]
            )
        )
    methods = (
        "Points are shown as they are stored. No resampling, masking or imputation was applied."
    )
    steps = [step for dataset in data if isinstance(dataset, Sensors) for step in dataset.steps]
    report = Report("File contents", sections, "; ".join(dict.fromkeys(steps)) or methods)
    if quality is None:
        quality = check_sessions([dataset for dataset in data if isinstance(dataset, Sensors)])
    return add_quality_section(report, quality)


def _create_dataset_blocks(data: Contours | Sensors, suffix: str) -> list[Block]:
    """Create the description and figure of one data set, and for contours its tables."""
    if isinstance(data, Sensors):
        return [
            create_sensors_figure(data, f"sensors{suffix}"),
            f"{data.format}: {data.describe()}.",
        ]
    figure = create_figure(width=8, height=5)
    plot_contours(data, ax=figure.subplots())
    caption = "Check that the tongue surface faces upward"
    if data.y_up is None and not data.is_row_column:
        caption += " (if it does not, set --y-axis down)"
    caption += "." if data.tip else ", and identify the tip end for the --tip option."
    if len(data) >= _MAX_DRAWN_COUNT:
        caption = f"An evenly spaced sample of the {len(data):,} contours. {caption}"
    property_table = pd.DataFrame(data.facts().items(), columns=["property", "value"])
    summary = data.describe().removeprefix(data.source).lstrip(": ")
    summary = summary.replace(f"({data.format})", str(data.format), 1)
    return [
        CaptionedFigure(f"contours{suffix}", figure, caption),
        f"{summary}.",
        property_table,
        data.labels.iloc[:5, :6].astype("str").fillna(""),
    ]
