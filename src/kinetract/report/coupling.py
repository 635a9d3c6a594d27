"""Plot of a coupling graph on the time axis of its score."""

import re
from typing import Literal

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..control.coupling import CouplingGraph
from .style import (
    ACCENT_COLOR,
    CONTRAST_COLOR,
    PRIMARY_COLOR,
    REFERENCE_COLOR,
    apply_figure_style,
    ensure_axes,
)
from .trajectories import assign_interval_rows

# From top to bottom. An oscillator belongs to the first tier whose pattern matches its name.
_TIERS = {
    "onset glottis, velum": r"ons\d+_[hn]\d+",
    "onset release": r"ons\d+_rel\d+",
    "onset constriction": r"ons\d+_\w+",
    "rounding": r"v_rnd\d+",
    "vowel": r"v\d+",
    "coda constriction": r"cod\d+_(clo|crt|nar|voc)\d+",
    "coda release": r"cod\d+_rel\d+",
    "coda glottis, velum": r"cod\d+_\w+",
    "other": r".*",
}
_EDGE_STYLES: dict[str, tuple[str, Literal["-", "--"]]] = {
    "in phase (0°)": (ACCENT_COLOR, "-"),
    "anti-phase (180°)": (CONTRAST_COLOR, "--"),
    "other phase": (REFERENCE_COLOR, "-"),
}
_NODE_WIDTH = 0.045  # as a fraction of the time range


@apply_figure_style
def plot_coupling_graph(
    graph: CouplingGraph, *, interval: tuple[float, float] | None = None, ax: Axes | None = None
) -> Axes:
    """Plot each oscillator at its start time, with an arrow for each coupling.

    Parameters
    ----------
    graph : CouplingGraph
        The graph, such as the `graph` of a planned score.
    interval : pair of float, optional
        The time range in seconds; by default, that of the whole graph.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with time in seconds on the x axis.

    Examples
    --------
    >>> import kinetract as kt
    >>> ax = kt.report.plot_coupling_graph(kt.control.plan_score("spin").graph)
    """
    times = graph.solve_start_times()
    start, end = interval or (0.0, max(0.1, *times.values()))
    node_width = _NODE_WIDTH * (end - start)
    visible = {name for name, time in times.items() if start <= time <= end}
    edges = [edge for edge in graph.couplings if visible & {edge.first, edge.second}]
    names = visible.union(*((edge.first, edge.second) for edge in edges))
    rows, ticks = _assign_rows({name: times[name] for name in names}, node_width)
    row_count = max(rows.values(), default=0) + 1
    ax = ensure_axes(ax, height=1 + 0.4 * row_count)

    for edge in edges:
        style_name = list(_EDGE_STYLES)[{0.0: 0, 180.0: 1}.get(edge.phase % 360, 2)]
        color, linestyle = _EDGE_STYLES[style_name]
        tail, head = ((times[name], rows[name]) for name in (edge.first, edge.second))
        arrow = {"arrowstyle": "-|>", "color": color, "linestyle": linestyle, "linewidth": 1}
        annotation = ax.annotate(
            "", head, tail, arrowprops=arrow | {"shrinkA": 6, "shrinkB": 7}, annotation_clip=False
        )
        annotation.set_in_layout(False)
        if annotation.arrow_patch is not None:
            annotation.arrow_patch.set_clip_box(ax.bbox)
        if style_name == "other phase":
            x, y = (tail[0] + head[0]) / 2, (tail[1] + head[1]) / 2
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}
            ax.text(
                x, y, f"{edge.phase:g}°", size=6.5, ha="center", va="center", bbox=box, clip_on=True
            )
    box = {"boxstyle": "round,pad=0.2", "facecolor": "#CFE5F3", "edgecolor": PRIMARY_COLOR}
    for node in graph.oscillators:
        if node.name in names:
            label = node.segment or re.sub(r"^(ons|cod)\d+_", "", node.name)
            position = times[node.name], rows[node.name]
            ax.text(*position, label, size=8, ha="center", va="center", bbox=box, clip_on=True)
    handles = [Line2D([], [], color=color, linestyle=line) for color, line in _EDGE_STYLES.values()]
    ax.legend(handles, list(_EDGE_STYLES), ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    ax.set_yticks(list(ticks.values()), list(ticks))
    ax.set(xlim=(start - node_width, end + node_width), ylim=(row_count - 0.5, -0.5))
    ax.set_xlabel("time (s)")
    return ax


def _assign_rows(
    times: dict[str, float], node_width: float
) -> tuple[dict[str, int], dict[str, float]]:
    """Return each oscillator's row and each tier's center. Colliding nodes get separate rows."""
    members: dict[str, list[str]] = {tier: [] for tier in _TIERS}
    for name in sorted(times, key=lambda name: (times[name], name)):
        tier = next(
            key for key, pattern in _TIERS.items() if re.fullmatch(pattern, name, re.DOTALL)
        )
        members[tier].append(name)
    rows: dict[str, int] = {}
    ticks, first_row = {}, 0
    for tier, names in members.items():
        offsets = assign_interval_rows([(times[name], times[name] + node_width) for name in names])
        rows |= {name: first_row + offset for name, offset in zip(names, offsets, strict=True)}
        if names:
            ticks[tier] = first_row + max(offsets) / 2
            first_row += max(offsets) + 1
    return rows, ticks
