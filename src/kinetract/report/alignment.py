"""Plots and report for the registration of one recording to another."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from ..data.contours import Contours
from ..geometry.ordering import order_trace_points
from ..geometry.transform import Transform
from ..tongue.registration.inputs import diagnose_recording, select_usable_rows
from ..tongue.registration.representations import compute_median_contour, compute_median_length
from ..tongue.registration.result import Alignment
from ..tongue.registration.scoring import AlignmentScore, score_alignment
from .page import Block, CaptionedFigure, Report, Section
from .references import QIN_2009
from .style import (
    CONTRAST_COLOR,
    MUTED_COLOR,
    PRIMARY_COLOR,
    REFERENCE_COLOR,
    apply_figure_style,
    create_figure,
    ensure_axes,
)
from .tongue import (
    add_figure_legend,
    configure_tongue_axes,
    create_tongue_panels,
    draw_contours,
    format_contour_title,
    format_unit_label,
)
from .tongue_summaries import describe_problems

_WORST_CONTOUR_COUNT = 3
_METHOD_STYLES = {
    "as recorded": ("as recorded", MUTED_COLOR),
    "means": ("typical contours matched", CONTRAST_COLOR),
    "aligned": ("aligned", PRIMARY_COLOR),
}


@apply_figure_style
def plot_alignment(
    contours: Contours, to: Contours, move: Transform | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the contours of a moving recording over those of the fixed recording.

    Parameters
    ----------
    contours : Contours
        The moving recording, before alignment.
    to : Contours
        The fixed recording, drawn in gray.
    move : Transform, optional
        Transform to apply to `contours`, such as the result of `align`. By default, they are drawn
        as recorded.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, in the unit of `to` and with equal aspect ratio.
    """
    ax = ensure_axes(ax)
    transformed_points = contours.points if move is None else move(contours.points)
    draw_contours(ax, to.points, color=MUTED_COLOR, label="fixed")
    draw_contours(
        ax,
        transformed_points,
        color=CONTRAST_COLOR if move is None else PRIMARY_COLOR,
        label="moving",
    )
    return configure_tongue_axes(ax, to)


@apply_figure_style
def plot_alignment_distances(
    score: AlignmentScore, *, unit: str | None = "mm", ax: Axes | None = None
) -> Axes:
    """Plot the cumulative distribution of distances from moving to nearest fixed contours.

    Parameters
    ----------
    score : AlignmentScore
        Distances as recorded, after matching the typical contours, and after alignment.
    unit : str or None, default "mm"
        Unit of the contours, for the axis label.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one curve per method.
    """
    ax = ensure_axes(ax, height=2.8)
    distances = score.distances[np.isfinite(score.distances["aligned"])]
    axis_limit = 3 * distances["aligned"].quantile(0.9) + 1e-3
    for column, (label, color) in _METHOD_STYLES.items():
        ax.ecdf(distances[column].clip(upper=2 * axis_limit), color=color, label=label)
    ax.set(xlim=(0, axis_limit), ylim=(0, 1.02), ylabel="fraction of moving contours")
    ax.set_xlabel(format_unit_label("distance to the nearest fixed contour", unit))
    ax.legend(loc="lower right")
    return ax


@apply_figure_style
def alignment_report(
    alignment: Alignment,
    contours: Contours,
    to: Contours,
    *,
    palates: tuple[Contours, Contours] | None = None,
) -> Report:
    """Create the report for an alignment of two recordings.

    Parameters
    ----------
    alignment : Alignment
        The result of ``align(contours, to=to, palates=palates)``.
    contours : Contours
        The moving recording, before alignment.
    to : Contours
        The fixed recording.
    palates : tuple of (Contours, Contours), optional
        Palate traces of the moving and of the fixed recording.

    Returns
    -------
    Report
        The report; save it with `Report.write`.
    """
    contours, to = order_trace_points(contours), order_trace_points(to)
    score = score_alignment(alignment, contours, to)
    blocks: list[Block] = [" ".join(alignment.describe())]
    if palates is not None:
        blocks.append(
            _create_before_after_figure(
                "palates", "The palates of each", alignment, *map(order_trace_points, palates)
            )
        )
    elif alignment.basis == "controls":
        control_contours = contours[alignment.used[0]], to[alignment.used[1]]
        blocks.append(
            _create_before_after_figure(
                "controls", "The control items of each", alignment, *control_contours
            )
        )
    sections = [
        Section("Aligned recordings", [_create_main_figure(alignment, score, contours, to)]),
        Section("Transform", blocks),
        Section("Comparison with baselines", _compare_with_baselines(alignment, score)),
        Section(
            "Contours with the largest distances",
            _create_largest_distance_blocks(alignment, score, contours, to),
        ),
        Section("Input data", _describe_inputs(alignment, contours, to)),
    ]
    return Report("Alignment of two recordings", sections, _describe_methods(alignment), [QIN_2009])


def _create_main_figure(
    alignment: Alignment, score: AlignmentScore, contours: Contours, to: Contours
) -> CaptionedFigure:
    """Plot all aligned contours over the fixed ones, and beside them the most similar pairs."""
    all_rows = [
        select_usable_rows(recording, diagnose_recording(recording) == "")
        for recording in (contours, to)
    ]
    panels = {"All contours": all_rows}
    caption = (
        "Up to 150 contours of each recording after alignment, without the mistracked ones. The "
        "thick lines are medians, which differ if the recordings contain different sounds."
    )
    distances = score.distances["aligned"].to_numpy()
    is_close = np.isfinite(distances) & (distances <= np.quantile(distances, 0.25, method="lower"))
    if is_close.any():
        panels["Most similar shapes"] = [score.rows[is_close], score.nearest[is_close]]
        caption += (
            " The right panel shows the closest quarter of the moving contours and their nearest "
            "fixed contours. Their medians should coincide, except at a real difference."
        )
    figure, axes = create_tongue_panels(len(panels), height=4.2)
    outline = [withStroke(linewidth=4, foreground="white")]
    for ax, (title, (moved_rows, fixed_rows)) in zip(axes, panels.items(), strict=True):
        moved, fixed = contours.points[moved_rows], to.points[fixed_rows]
        draw_contours(ax, fixed, color=MUTED_COLOR)
        draw_contours(ax, alignment(moved), color=PRIMARY_COLOR)
        moved_median, fixed_median = compute_median_contour(moved), compute_median_contour(fixed)
        ax.plot(
            *fixed_median.T[:2], color=REFERENCE_COLOR, lw=2.6, label="fixed", path_effects=outline
        )
        ax.plot(*alignment(moved_median).T[:2], color=PRIMARY_COLOR, lw=2, label="moving, aligned")
        # A distant frame would shrink the tongues to a corner of the axes.
        if alignment.displacement < compute_median_length(fixed) / 2:
            ax.plot(*moved_median.T[:2], "--", color=CONTRAST_COLOR, label="moving, as recorded")
        ax.set_title(title)
        configure_tongue_axes(ax, to).label_outer()
    add_figure_legend(axes[0])
    return CaptionedFigure("alignment", figure, caption)


def _describe_inputs(alignment: Alignment, contours: Contours, to: Contours) -> list[Block]:
    """Tabulate the source and size of both recordings, and count their mistracked contours."""
    problems = [diagnose_recording(recording) for recording in (contours, to)]
    table = pd.DataFrame(
        {
            "role": ["moving", "fixed"],
            "source": [contours.source, to.source],
            "contours": [len(contours), len(to)],
            "points": [recording.points.shape[1] for recording in (contours, to)],
            "mistracked": [np.count_nonzero(reasons != "") for reasons in problems],
            "palate traces used" if alignment.basis == "palates" else "contours used": [
                len(rows) for rows in alignment.used
            ],
        }
    )
    return [table, *describe_problems(np.concatenate(problems))]


def _create_before_after_figure(
    name: str, caption_subject: str, alignment: Alignment, contours: Contours, to: Contours
) -> CaptionedFigure:
    """Plot `contours` over `to`, as recorded and after `alignment`."""
    figure, (before_ax, after_ax) = create_tongue_panels(2, shared=False)
    plot_alignment(contours, to, ax=before_ax).set_title("As recorded")
    plot_alignment(contours, to, alignment, ax=after_ax).set_title("Aligned")
    return CaptionedFigure(
        name,
        figure,
        f"{caption_subject} recording: the fixed recording is grey, and the moving recording is "
        "in colour.",
    )


def _compare_with_baselines(alignment: Alignment, score: AlignmentScore) -> list[Block]:
    """Tabulate and plot the nearest-contour distances of the alignment and its baselines."""
    distances = score.distances[np.isfinite(score.distances["aligned"])]
    if distances.empty:
        return ["The tongues of the two recordings overlap too little to be compared."]
    table = pd.DataFrame({"method": [label for label, _ in _METHOD_STYLES.values()]})
    for name, quantile in (("lower quartile", 0.25), ("median", 0.5)):
        values = np.quantile(distances[list(_METHOD_STYLES)], quantile, axis=0, method="lower")
        table[format_unit_label(name, alignment.unit)] = np.where(
            np.isfinite(values), values, np.nan
        )
    evaluation_text = {
        "shapes": "For this evaluation, the transform was re-estimated from half "
        "of the moving recording, and the other half was scored.",
        "controls": "These are the experimental items, which "
        "were not used to estimate the transform.",
        "palates": "No tongue contour was used to estimate the transform.",
        "rays": "The transform was computed from the rays, and the contours only confirmed it.",
    }[alignment.basis]
    if not score.held_out:
        evaluation_text = (
            "No contours could be held out, so these are the contours from which the transform "
            "was estimated."
        )
    figure = create_figure(height=2.8)
    plot_alignment_distances(score, unit=alignment.unit, ax=figure.subplots())
    caption = (
        "Shapes that occur in both recordings should have small distances, at the left. Real "
        "differences between the recordings should remain, so a transform with smaller distances "
        "overall is not necessarily better."
    )
    return [
        f"Each of {len(distances):,} moving contours was compared with the nearest fixed contour. "
        + evaluation_text,
        table,
        CaptionedFigure("distances", figure, caption),
    ]


def _create_largest_distance_blocks(
    alignment: Alignment, score: AlignmentScore, contours: Contours, to: Contours
) -> list[Block]:
    """Plot the aligned contours that are farthest from their nearest fixed contour."""
    distances = score.distances["aligned"]
    distances = distances[np.isfinite(distances)].sort_values(ascending=False)
    if contours.groups is not None:  # Adjacent frames of one recording look alike.
        distances = distances.groupby(contours.groups[score.rows[distances.index]]).head(1)
    largest_distances = distances.head(_WORST_CONTOUR_COUNT)
    if largest_distances.empty:
        return ["No contour overlaps the fixed recording."]
    figure, axes = create_tongue_panels(len(largest_distances))
    for ax, index, distance in zip(axes, largest_distances.index, largest_distances, strict=True):
        row = int(score.rows[index])
        draw_contours(
            ax, to.points[[score.nearest[index]]], color=REFERENCE_COLOR, label="nearest fixed"
        )
        draw_contours(ax, alignment(contours.points[[row]]), color=PRIMARY_COLOR, label="aligned")
        ax.set_title(
            f"{distance:.1f} {alignment.unit or ''}, {format_contour_title(contours, row)}"
        )
        configure_tongue_axes(ax, to).label_outer()
    add_figure_legend(axes[0])
    caption = "Each is a tracking error, or a shape that occurs only in the moving recording."
    return [CaptionedFigure("least-alike", figure, caption)]


def _describe_methods(alignment: Alignment) -> str:
    """Compose the methods paragraph."""
    error_text = (
        "The standard error of the tongue's position was "
        f"{alignment.uncertainty:.2f} {alignment.unit or 'units'}."
    )
    if alignment.basis == "rays":
        return (
            "One recording was registered to the other in kinetract by the rigid transform that "
            "matches the origins and directions of their fan lines. A comparison of the tongue "
            f"curves showed no movement of the probe relative to the head. {error_text}"
        )
    basis_text = {
        "palates": "traces of the palate",
        "controls": f"the control items ({', '.join(alignment.controls)})",
        "shapes": "the tongue shapes common to both",
    }[alignment.basis]
    comparison_text = {
        "points": "point by point",
        "curves": "as curves, where they cross the normals of the fixed recording's median outline",
    }[alignment.compare]
    mean_matching_text = (
        " Because both recordings had the same distribution of shapes, a final step matched their "
        "robust means."
    ) * alignment.by_means
    local_effect_text = (
        " One part of the tongue differed between the recordings; a constant offset was fitted "
        "there, so that only the rest determined the transform."
    ) * (alignment.local_region is not None)
    return (
        f"One recording was registered to the other by one {alignment.kind} transform of all its "
        "points (compare Qin and Carreira-Perpiñán, 2009), estimated in kinetract from "
        f"{basis_text}. Contours were compared {comparison_text}. Each was paired with its three "
        "nearest in the other recording, first by shape alone and then by Mahalanobis distance "
        "under the covariance of the pairs' differences; the closer half of the pairs gave the "
        "transform by weighted generalised least squares, and the two steps were "
        f"repeated.{mean_matching_text}{local_effect_text} {error_text}"
    )
