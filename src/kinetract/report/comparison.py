"""Figures and the report of a comparison of contours between conditions."""

from collections.abc import Sequence
from math import ceil
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ..data.contours import Contours
from ..tongue.shape.summary import find_run_endpoints, split_contrasts, summarize_comparison
from .drawing import draw_isolated_points
from .page import CaptionedFigure, Report, Section
from .style import PALETTE, REFERENCE_COLOR, apply_figure_style, create_figure, ensure_axes
from .tongue import configure_tongue_axes, format_unit_label

_HIGHLIGHT_COLOR = "#F7E9A0"
_MAX_PANEL_COUNT = 12
# A mean is not drawn where fewer than this fraction of its groups have the point: it would
# describe other tokens than the rest of the curve.
_MIN_COVERAGE = 0.25


@apply_figure_style
def plot_contour_comparison(table: pd.DataFrame) -> Figure:
    """Plot the mean contours of each contrast, and shade the region where they differ.

    Parameters
    ----------
    table : DataFrame
        The result of `tongue.compare_contours`, or the stacked table of `tongue compare`.

    Returns
    -------
    matplotlib.figure.Figure
        For one contrast, the contours above their difference. Otherwise one panel per contrast.
    """
    contrasts = list(split_contrasts(table))
    colors = _assign_colors(table)
    if len(contrasts) > 1:
        figure, axes = _create_grid(len(contrasts))
    else:
        figure = create_figure(width=6.5, height=6.4)
        *axes, difference_ax = figure.subplots(2, 1, height_ratios=[2.1, 1])
        plot_contour_difference(table, ax=difference_ax)
    for ax, (subset, rows) in zip(axes, contrasts, strict=True):
        _draw_means(ax, rows, colors)
        ax.set_title(_format_title(subset, rows, len(colors) > 2))
    lines = {str(line.get_label()): line for ax in axes for line in ax.lines if line.get_gid()}
    handles: list[Artist] = [*lines.values(), Patch(color=_HIGHLIGHT_COLOR)]
    threshold = f"differ (adjusted p \N{LESS-THAN OR EQUAL TO} {table['alpha'].iloc[0]:g})"
    prefix = f"{table['condition'].iloc[0]}: " if "condition" in table else ""
    labels = [prefix + name for name in lines]
    figure.legend(handles, [*labels, threshold], loc="outside upper center", ncols=3)
    return figure


@apply_figure_style
def plot_contour_difference(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot one contrast's difference and its simultaneous band along the tongue.

    Parameters
    ----------
    table : DataFrame
        The result of `tongue.compare_contours` for two conditions.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. The points run in the same direction as in `plot_contour_comparison`.
    """
    ax = ensure_axes(ax, height=2.6)
    first_row, is_drawn = table.iloc[0], _get_drawn_mask(table, "first", "second")
    points = table["point"].to_numpy()
    difference, low, high = (
        table[["difference", "low", "high"]].where(is_drawn, axis=0).to_numpy(float).T
    )
    for first, last in find_run_endpoints(table["significant"].to_numpy(bool)):
        ax.axvspan(points[first] - 0.5, points[last] + 0.5, color=_HIGHLIGHT_COLOR, lw=0)
    ax.axhline(0, color=REFERENCE_COLOR, lw=0.6)
    ax.fill_between(points, low, high, color=REFERENCE_COLOR, alpha=0.18, lw=0)
    ax.plot(points, difference, ".-", color=REFERENCE_COLOR, lw=1.2, ms=4)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    positions = table["mean_x"].dropna().to_numpy()
    ax.xaxis.set_inverted(bool(positions[-1] < positions[0]))
    origin = {"first": " (0 is the tip)", "last": " (0 is the root)"}.get(first_row["tip"], "")
    contrast = fill(f"{first_row['second']} \N{MINUS SIGN} {first_row['first']}", 26)
    ax.set_xlabel(f"point{origin}")
    ax.set_ylabel(f"{contrast}\n{format_unit_label('outward', _get_unit(table))}")
    return ax


@apply_figure_style
def comparison_report(table: pd.DataFrame, *, notes: Sequence[str] = ()) -> Report:
    """Build the report of `kinetract tongue compare`.

    Parameters
    ----------
    table : DataFrame
        The result of `tongue.compare_contours`, or `workflows.compare_conditions(...).table`.
    notes : sequence of str, optional
        Lines for the log.

    Returns
    -------
    Report
        The figures, one summary row per contrast, and the log.
    """
    level = f"{100 * (1 - table['alpha'].iloc[0]):g}%"
    grouping = " or ".join(table["grouping"].unique())
    means_caption = (
        f"Mean contours, with pointwise {level} confidence bands. Shading marks the points whose "
        "difference is significant after correction for all points."
    )
    difference_caption = (
        f"The difference along the outward normal, with its simultaneous {level} band. A positive "
        "value is a retracted root or a raised body."
    )
    if "estimated" in table:
        means_caption += " The contours include a model's estimates."
    contrasts = list(split_contrasts(table))
    figures = []
    for start in range(0, len(contrasts), _MAX_PANEL_COUNT):
        page = contrasts[start : start + _MAX_PANEL_COUNT]
        suffix = f"-{1 + start // _MAX_PANEL_COUNT}" if len(contrasts) > _MAX_PANEL_COUNT else ""
        figure = plot_contour_comparison(pd.concat([rows for _, rows in page]))
        caption = means_caption if len(page) > 1 else f"{means_caption} Below: {difference_caption}"
        figures.append(CaptionedFigure(f"contours{suffix}", figure, caption))
        if len(page) > 1:
            figure, axes = _create_grid(len(page))
            for ax, (subset, rows) in zip(axes, page, strict=True):
                plot_contour_difference(rows, ax=ax).set_title(_format_title(subset, rows, False))
            limit = max(abs(value) for ax in axes for value in ax.get_ylim())
            for ax in axes:
                ax.set_ylim(-limit, limit)
            figures.append(CaptionedFigure(f"differences{suffix}", figure, difference_caption))
    explanation = (
        "p tests for no difference anywhere. The columns outward and inward list the significant "
        "points of the second condition; the last four give the clearest difference."
    )
    tests = {
        "permutation": f"a permutation test of whole {grouping}s on the largest studentized "
        "difference over all points",
        "t": f"t-tests with Bonferroni's correction, where {grouping}s were too few to permute",
    }
    methods = (
        "Speakers were normalized by Procrustes alignment of their mean contours. "
        * ("normalized" in table)
        + "Low-confidence points and mistracked contours were excluded. Contours were averaged "
        f"within each {grouping} and condition, and compared along the outward normals of the mean "
        f"contour. Simultaneous {level} bands and adjusted p-values come from "
        f"{', or from '.join(tests[name] for name in sorted(set(table['test'])))}."
    )
    sections = [
        Section("Contours", figures),
        Section("Contrasts", [summarize_comparison(table), explanation]),
    ]
    if log := list(notes or table.attrs.get("notes", ())):
        sections.append(Section("Log", log))
    return Report("Tongue contours by condition", sections, methods)


def _create_grid(panel_count: int) -> tuple[Figure, list[Axes]]:
    """Create a page-wide figure with `panel_count` panels."""
    column_count = 2 if panel_count <= 6 else 3
    row_count = ceil(panel_count / column_count)
    figure = create_figure(height=0.4 + row_count * 5.2 / column_count)
    indices = range(1, panel_count + 1)
    return figure, [figure.add_subplot(row_count, column_count, index) for index in indices]


def _assign_colors(table: pd.DataFrame) -> dict[str, str]:
    """Give each condition one color in all panels."""
    names = dict.fromkeys(map(str, table[["first", "second"]].to_numpy().ravel()))
    return {name: PALETTE[index % len(PALETTE)] for index, name in enumerate(names)}


def _get_unit(table: pd.DataFrame) -> str | None:
    unit = table["unit"].iloc[0]
    return None if pd.isna(unit) else f"normalized {unit}" if "normalized" in table else str(unit)


def _get_drawn_mask(rows: pd.DataFrame, *prefixes: str) -> pd.Series:
    """Flag the runs of points that enough groups of the conditions have, and significant points."""
    counts = rows[[f"{prefix}_count" for prefix in prefixes]]
    is_covered = (counts >= (_MIN_COVERAGE * counts.max()).clip(lower=2)).all(axis=1)
    has_neighbor = is_covered.shift(1, fill_value=False) | is_covered.shift(-1, fill_value=False)
    return is_covered & has_neighbor | rows["significant"]


def _format_title(subset: dict[str, object], rows: pd.DataFrame, names_pair: bool) -> str:
    parts = [f"{name} {value}" for name, value in subset.items()]
    parts += [f"{rows['first'].iloc[0]} and {rows['second'].iloc[0]}"] * names_pair
    return fill(", ".join(parts), 40)


def _draw_means(ax: Axes, rows: pd.DataFrame, colors: dict[str, str]) -> None:
    """Draw both conditions' means and bands over the shaded regions of significant points."""
    normals = rows[["normal_x", "normal_y"]].to_numpy(float)
    curves, bands = [], []
    for prefix in ("first", "second"):
        is_drawn = _get_drawn_mask(rows, prefix)
        curves.append(rows[[f"{prefix}_x", f"{prefix}_y"]].where(is_drawn, axis=0).to_numpy(float))
        margins = rows[[f"{prefix}_margin"]].to_numpy(float) * normals
        bands.append(np.array([curves[-1] - margins, curves[-1] + margins]))
    center = (curves[0] + curves[1]) / 2
    padding = 0.035 * np.nanmax(np.fmax.reduce(curves[0]) - np.fmin.reduce(curves[0]))
    extents = ((np.concatenate(bands) - center) * normals).sum(axis=2, keepdims=True)
    edges = (
        center + np.array([extents.min(axis=0) - padding, extents.max(axis=0) + padding]) * normals
    )
    # Each point owns the strip that reaches halfway to its neighbors.
    midpoints = (edges + np.pad(edges, [(0, 0), (1, 0), (0, 0)], mode="edge")[:, :-1]) / 2
    polygons = []
    for first, last in find_run_endpoints(rows["significant"].to_numpy(bool)):
        parts = [midpoints[:, first : first + 1], edges[:, first : last + 1]]
        strip = np.concatenate([*parts, midpoints[:, last + 1 : last + 2]], axis=1)
        polygons.append(_close_strip(strip))
    ax.add_collection(PolyCollection(polygons, fc=_HIGHLIGHT_COLOR, lw=0))
    for prefix, curve, band, style in zip(
        ("first", "second"), curves, bands, ("-", "--"), strict=True
    ):
        name = str(rows[prefix].iloc[0])
        runs = find_run_endpoints(np.isfinite(band).all(axis=(0, 2)))
        strips = [_close_strip(band[:, first : last + 1]) for first, last in runs]
        ax.add_collection(PolyCollection(strips, fc=colors[name], alpha=0.3, lw=0))
        style = style if len(colors) == 2 else "-"
        ax.plot(*curve.T, style, color=colors[name], lw=1.6, gid=prefix)[0].set_label(name)
        draw_isolated_points(ax, curve[None], color=colors[name])
    if (tip := rows["tip"].iloc[0]) in ("first", "last"):
        ends = center[
            max(find_run_endpoints(np.isfinite(center[:, 0])), key=np.ptp, default=[0, -1])
        ]
        label_offset = np.array([0, 5 * padding])
        ax.update_datalim(np.concatenate([ends - label_offset, ends + label_offset]))
        for text, end in zip(("tip", "root")[:: 1 if tip == "first" else -1], ends, strict=True):
            ax.annotate(text, end, (0, -10), textcoords="offset points", ha="center", va="top")
    y_up = {"up": True, "down": False}.get(rows["y_axis"].iloc[0])
    ax.margins(0.04)
    configure_tongue_axes(ax, Contours(center[None], unit=_get_unit(rows), y_up=y_up))
    ax.set_adjustable("datalim")


def _close_strip(strip: np.ndarray) -> np.ndarray:
    """Join the two edges of a strip, of shape (2, n_points, 2), into one polygon."""
    strip = strip[:, np.isfinite(strip).all(axis=(0, 2))]
    return np.concatenate([strip[0], strip[1, ::-1]])
