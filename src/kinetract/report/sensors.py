"""Plots of sensor trajectories and missing frames, for checking a recording."""

import re
from itertools import combinations

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes

from ..data.arrays import Array
from ..data.sensors import Sensors
from ..measure.anatomy import compute_median_positions
from .page import CaptionedFigure
from .style import (
    MUTED_COLOR,
    PALETTE,
    REFERENCE_COLOR,
    apply_figure_style,
    create_figure,
    ensure_axes,
)

_MAX_DRAWN_COUNT = 4000
_MAX_LABELED_SENSOR_COUNT = 32
_COLORS = [color for color in PALETTE if color not in (REFERENCE_COLOR, MUTED_COLOR)]
_INVERTED_DIRECTIONS = ("back", "down", "right")


@apply_figure_style
def plot_sensors(
    sensors: Sensors, *, view: tuple[int, int] | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the trajectory of each sensor, with the palate and pharynx traces.

    Parameters
    ----------
    sensors : Sensors
        The recording. At most 4,000 evenly spaced frames are drawn.
    view : tuple of (int, int), optional
        Indices of the stored axes to plot horizontally and vertically. The default is the side view
        facing right if the anatomical directions are known, and otherwise the two axes along which
        the sensors are most dispersed.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, in the unit of `sensors` and with equal aspect ratio.

    Examples
    --------
    >>> import kinetract as kt
    >>> tip = kt.Sensors([[[-15, 2]], [[-12, 8]]], ["TT"], axes=("front", "up"))
    >>> kt.report.plot_sensors(tip).get_xlabel()
    'x, toward the front (mm)'
    """
    ax = ensure_axes(ax, width=6.4, height=4.4)
    axis_pair = list(view or _list_views(sensors)[0])
    sampled = sensors[:: len(sensors) // _MAX_DRAWN_COUNT + 1]
    paths = np.insert(
        sampled.points[..., axis_pair], np.flatnonzero(sampled.breaks), np.nan, axis=0
    )
    # Lines between subsampled frames or separate tokens would suggest false trajectories.
    draw_lines = len(sampled) == len(sensors) and sensors.rate is not None
    line_properties = {"lw": 0.5} if draw_lines else {"ls": "", "marker": ".", "ms": 2, "mew": 0}
    text_outline = [patheffects.withStroke(linewidth=2.5, foreground="white")]
    median_positions = compute_median_positions(sensors)
    for sensor_index, (name, median_position) in enumerate(median_positions.items()):
        color = _COLORS[sensor_index % len(_COLORS)]
        ax.plot(*paths[:, sensors.names.index(name)].T, color=color, alpha=0.7, **line_properties)
        ax.plot(*median_position[axis_pair], "o", color=color, mec="white", ms=5, zorder=3)
        if sensor_index < _MAX_LABELED_SENSOR_COUNT:
            short_name = re.sub(r"^(Ch|Sensor )(?=\d+$)", "", name)
            text = ax.annotate(
                short_name,
                tuple(median_position[axis_pair]),
                (4, 4),
                textcoords="offset points",
                size=8,
            )
            text.set_path_effects([*text_outline])
    for name, line_style in (("palate", "-"), ("pharynx", "--")):
        if (trace := _project_trace(getattr(sensors, name), sensors, axis_pair)) is not None:
            ax.plot(*trace.T, line_style, color=REFERENCE_COLOR, lw=1.5, label=name)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    ax.margins(0.1)
    ax.set_aspect("equal", adjustable="datalim")
    for axis, axis_index in zip((ax.xaxis, ax.yaxis), axis_pair, strict=True):
        direction = sensors.axes[axis_index] if sensors.axes else None
        direction_text = {None: "", "up": ", up", "down": ", down"}.get(
            direction, f", toward the {direction}"
        )
        axis.set_label_text(
            f"{'xyz'[axis_index]}{direction_text} ({sensors.unit or 'unit not stated'})"
        )
        axis.set_inverted(direction in _INVERTED_DIRECTIONS)
    return ax


@apply_figure_style
def create_sensors_figure(sensors: Sensors, name: str = "sensors") -> CaptionedFigure:
    """Create a figure with every view of a recording, above a chart of its missing frames.

    Parameters
    ----------
    sensors : Sensors
        The recording.
    name : str, default "sensors"
        File name of the figure, without extension.

    Returns
    -------
    CaptionedFigure
        The figure and its caption.
    """
    views = _list_views(sensors)
    sensor_count = min(len(compute_median_positions(sensors)), _MAX_LABELED_SENSOR_COUNT)
    heights = [4.8 if len(views) < 2 else 3.6, 0.4 + 0.15 * sensor_count]
    figure = create_figure(width=8 if len(views) < 2 else 9, height=sum(heights) + 0.6)
    grid = figure.add_gridspec(2, len(views), height_ratios=heights)
    for column, view in enumerate(views):
        plot_sensors(sensors, view=view, ax=figure.add_subplot(grid[0, column]))
    _draw_missing_frames(sensors, figure.add_subplot(grid[1, :]))
    if sensors.axes is None:
        caption = (
            "Sensor trajectories in the stored coordinates. The file does not specify the "
            "anatomical directions of its axes: identify them in this figure and pass them with "
            "--axes, or use --bite-plate."
        )
    else:
        top_view_text = ", and from above" if len(views) > 1 else ""
        palate_text = "" if sensors.palate is None else ", and the tongue below the palate"
        caption = (
            f"Sensor trajectories, viewed from the side{top_view_text}. "
            f"The lips should be on the right{palate_text}."
        )
    return CaptionedFigure(
        name,
        figure,
        f"{caption} In the bottom panel, black marks the frames with a missing position.",
    )


def _list_views(sensors: Sensors) -> list[tuple[int, int]]:
    """List pairs of stored axis indices, with the side view or most dispersed pair first."""
    if sensors.axes:
        axis_indices = [
            sensors.axes.index(direction)
            for opposites in (("front", "back"), ("up", "down"), ("left", "right"))
            for direction in opposites
            if direction in sensors.axes
        ]
        return [(axis_indices[0], axis_index) for axis_index in axis_indices[1:]]
    pairs = list(combinations(range(sensors.points.shape[2]), 2))
    if median_positions := list(compute_median_positions(sensors).values()):
        median_deviations = np.median(
            np.abs(median_positions - np.median(median_positions, axis=0)), axis=0
        )
        pairs.sort(key=lambda axis_pair: -median_deviations[list(axis_pair)].sum())
    return pairs


def _project_trace(trace: Array | None, sensors: Sensors, axis_pair: list[int]) -> Array | None:
    """Project a wall trace onto `axis_pair`, or return None if it cannot be shown.

    A 2D trace of a 3D recording has (front, up) coordinates, so it applies only to the side view.
    """
    if trace is None or trace.shape[1] == sensors.points.shape[2]:
        return None if trace is None else trace[:, axis_pair]
    if sensors.axes and tuple(axis_pair) == _list_views(sensors)[0] and trace.shape[1] == 2:
        return trace * [
            -1 if sensors.axes[axis] in _INVERTED_DIRECTIONS else 1 for axis in axis_pair
        ]
    return None


def _draw_missing_frames(sensors: Sensors, ax: Axes) -> None:
    """Draw one bar per sensor, with its missing frames in black."""
    names = list(compute_median_positions(sensors))[:_MAX_LABELED_SENSOR_COUNT]
    for sensor_index, name in enumerate(names):
        is_missing = np.isnan(sensors.points[:, sensors.names.index(name), 0])
        ax.barh(
            sensor_index, len(sensors), 0.6, color=_COLORS[sensor_index % len(_COLORS)], alpha=0.35
        )
        # Make each mark about one pixel wide, so that a single missing frame is visible.
        width = max(len(sensors) / 500, 1)
        starts = np.unique(np.flatnonzero(is_missing) // width) * width
        ax.broken_barh(
            [(start, width) for start in starts], (sensor_index - 0.3, 0.6), color=REFERENCE_COLOR
        )
    ax.set_yticks(range(len(names)), names, size=8)
    ax.tick_params(left=False)
    ax.locator_params(axis="x", integer=True)
    ax.spines["left"].set_visible(False)
    ax.set(xlabel="frame", xlim=(0, max(len(sensors), 1)), ylim=(max(len(names), 1) - 0.5, -0.5))
