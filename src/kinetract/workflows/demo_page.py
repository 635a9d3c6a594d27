"""The demo report: estimates on simulated data, compared with the ground truth."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..report.drawing import draw_prediction_regions
from ..report.page import CaptionedFigure, Report, Section
from ..report.references import CORETTA_DATA, ISKAROUS_2003, LAMMERT_2010, QIN_2009
from ..report.style import (
    CONTRAST_COLOR,
    MUTED_COLOR,
    PRIMARY_COLOR,
    REFERENCE_COLOR,
    apply_figure_style,
    create_figure,
)
from ..report.tract import plot_tract
from ..report.viewer.page import Viewer
from ..report.viewer.simulations import build_simulation_clip
from ..tract import VocalTract
from . import demonstration
from .demonstration import Demo, MapDemo, TongueDemo

_TASK_DESCRIPTIONS = {
    "PRO": "lip protrusion",
    "LA": "lip aperture",
    "TBCL": "tongue body location",
    "TBCD": "tongue body degree",
    "TTCL": "tongue tip location",
    "TTCD": "tongue tip degree",
}


def demo_report(demo: Demo) -> Report:
    """Build the report that `kinetract demo` writes.

    Parameters
    ----------
    demo : Demo
        The result of `demo`.

    Returns
    -------
    Report
        The viewer with the spoken sentence, then figures and error tables for
        the forward map and the tongue model.
    """
    maps, tongues = demo.maps, demo.tongues
    landmark_count = len(tongues.landmarks)
    overview = CaptionedFigure(
        "overview",
        _plot_overview(demo),
        "Left: three poses of the model tract. Middle: the learned and true Jacobians of a task. "
        f"Right: a tongue contour recovered from {landmark_count} points. All data are simulated.",
    )
    jacobian_figure = CaptionedFigure(
        "jacobians",
        _plot_jacobians(maps),
        "Each dot is one articulator at one held-out pose: how far the task moves "
        "when that articulator moves by one standard deviation. The grey line marks zero error.",
    )
    contour_figure = CaptionedFigure(
        "contours",
        _plot_contours(tongues),
        f"The best, median and worst of {len(tongues.true)} held-out contours, "
        "with the tip to the right. The ellipses should hold 95% of the true points.",
    )
    clip = build_simulation_clip(demo.run, "simulated sentence", demo.score)
    return Report(
        "kinetract on simulated data",
        [
            Section(
                "The model tract speaks",
                [
                    Viewer([clip]).create_widget(),
                    f"Press Play to hear “{demonstration.SENTENCE}” The gestures were planned from "
                    "the text, task dynamics moved the articulators, and the sound was computed "
                    "from the airflow through the moving tract. The command kinetract view writes "
                    "this viewer for your own EMA, ultrasound and MRI data.",
                ],
            ),
            Section("Two models learned from data", [overview]),
            Section(
                "A forward map, with its Jacobian",
                [
                    jacobian_figure,
                    f"A map from 8 articulators to 6 constrictions was learned, with no tuning, "
                    f"from {demonstration.TRAINING_POSE_COUNT:,} poses of the model tract, with "
                    f"{demonstration.NOISE_FRACTION:.0%} noise added to the constrictions.",
                    "The mean angle in degrees between each estimated Jacobian and the true one:",
                    maps.errors,
                ],
            ),
            Section(
                f"The whole tongue from {landmark_count} points",
                [
                    contour_figure,
                    f"A simulated speaker was drawn from the reference model, then rotated by "
                    f"{demonstration.ROTATION_DEGREES:g}° and translated, to imitate "
                    "another probe position. The "
                    f"model was adapted with {demonstration.ADAPTATION_CONTOUR_COUNT} of their "
                    "contours. Real "
                    "speakers are harder: the manual's benchmark page gives their errors.",
                    tongues.errors,
                ],
            ),
        ],
        f"Jacobians were compared at {len(maps.poses)} new poses, in the decimetres and radians in "
        "which the tract was published. Contour error is the root mean squared distance over the "
        "points that are not landmarks. The spline is natural and cubic, and is linear beyond "
        "its ends.",
        [LAMMERT_2010, ISKAROUS_2003, QIN_2009, CORETTA_DATA],
    )


@apply_figure_style
def _plot_overview(demo: Demo) -> Figure:
    """Plot the model tract, one task's Jacobian and the median contour prediction."""
    figure = create_figure(width=9.0, height=3.2)
    tract_ax, jacobian_ax, tongue_ax = figure.subplots(1, 3, width_ratios=[1, 1, 1.35])
    plot_tract(demo.maps.poses[:3], ax=tract_ax).set_title("The model tract (ground truth)")
    _draw_jacobian(demo.maps, "TTCD", jacobian_ax)
    jacobian_ax.set_title("Jacobian of tongue tip degree")
    _draw_contour(demo.tongues, _select_example_indices(demo.tongues)[1], tongue_ax)
    tongue_ax.set_title(f"The tongue from {len(demo.tongues.landmarks)} points")
    jacobian_ax.legend(loc="upper left", markerscale=3, handletextpad=0)
    tongue_ax.legend(loc="lower right", fontsize=8)
    return figure


@apply_figure_style
def _plot_jacobians(maps: MapDemo) -> Figure:
    """Plot estimated against true Jacobian elements, with one panel per task."""
    figure = create_figure(width=7.5, height=5.7)
    for task, ax in zip(_TASK_DESCRIPTIONS, figure.subplots(2, 3).flat, strict=True):
        _draw_jacobian(maps, task, ax)
    handles = ax.get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=2, markerscale=3)
    return figure


@apply_figure_style
def _plot_contours(tongues: TongueDemo) -> Figure:
    """Plot the best, median and worst contour predictions."""
    figure = create_figure(width=7.8, height=3.1)
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    for contour_index, rank, ax in zip(
        _select_example_indices(tongues), ("best", "median", "worst"), panels, strict=True
    ):
        _draw_contour(tongues, contour_index, ax)
        ax.set_title(rank)
        ax.label_outer()
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def _draw_jacobian(maps: MapDemo, task: str, ax: Axes) -> None:
    """Draw the Jacobian elements of `task`, scaled by each input's standard deviation."""
    index, unit = VocalTract.output_names.index(task), "°" if task.endswith("CL") else "mm"
    true, linear, learned = (
        (jacobian[:, index] * maps.poses.std(axis=0)).ravel()
        for jacobian in (maps.true, maps.linear, maps.learned)
    )
    ax.axline((0, 0), slope=1, color=MUTED_COLOR, linewidth=0.8)
    for estimate, color, name in (
        (linear, CONTRAST_COLOR, "linear map"),
        (learned, PRIMARY_COLOR, "learned map"),
    ):
        ax.scatter(true, estimate, s=5, color=color, linewidths=0, label=name, rasterized=True)
    ax.set(xlim=(limits := ax.get_xlim()), ylim=limits, aspect="equal")
    ax.set(
        title=f"{task}: {_TASK_DESCRIPTIONS[task]}",
        xlabel=f"true ({unit})",
        ylabel=f"estimated ({unit})",
    )


def _draw_contour(tongues: TongueDemo, contour_index: int, ax: Axes) -> None:
    """Draw one true contour, its predictions and their 95% regions."""
    true, adapted = tongues.true[contour_index], tongues.adapted[contour_index]
    draw_prediction_regions(ax, adapted, tongues.std[contour_index])
    ax.plot(*true.T, color=REFERENCE_COLOR, linewidth=1.2, label="true contour")
    ax.plot(
        *tongues.unadapted[contour_index].T,
        color=CONTRAST_COLOR,
        linestyle="--",
        label="before adaptation",
    )
    ax.plot(*adapted.T, color=PRIMARY_COLOR, label="after adaptation")
    ax.plot(*true[tongues.landmarks].T, "o", color=REFERENCE_COLOR, markersize=5, label="landmarks")
    ax.set(aspect="equal", xlabel="back to front (mm)", ylabel="height (mm)")


def _select_example_indices(tongues: TongueDemo) -> np.ndarray:
    """Return the indices of the best, median and worst predictions."""
    order = np.argsort(((tongues.adapted - tongues.true) ** 2).sum(axis=(1, 2)))
    return order[[0, len(order) // 2, -1]]
