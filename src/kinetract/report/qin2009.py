"""Plots and report for the reproduction of Qin and Carreira-Perpiñán (2009)."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from ..papers.qin2009.results import DEFAULT_CONTOUR_COUNT, DEFAULT_LANDMARK_COUNT, TASKS, Qin2009
from .alignment import plot_alignment
from .page import Block, CaptionedFigure, Report, Section
from .references import CORETTA_DATA, QIN_2009
from .style import (
    ACCENT_COLOR,
    CONTRAST_COLOR,
    PALETTE,
    PRIMARY_COLOR,
    REFERENCE_COLOR,
    apply_figure_style,
    create_figure,
    ensure_axes,
    format_log_axis,
)
from .tongue import create_tongue_panels

# The unadapted model's error would exceed the axis range, so it is only tabulated.
_LINE_STYLES = {
    "kinetract adapt": (PRIMARY_COLOR, "o-"),
    "paper's adaptation, RBF": (CONTRAST_COLOR, "s-"),
    "paper's adaptation, linear": (PALETTE[4], "s--"),
    "retraining": (ACCENT_COLOR, "^-"),
    "PCA alignment": (PALETTE[3], "v-"),
    "ground truth": (REFERENCE_COLOR, ":"),
}


@apply_figure_style
def plot_qin2009(
    result: Qin2009, *, task: int = 1, against: str = "contours", ax: Axes | None = None
) -> Axes:
    """Plot each method's mean error, with its standard deviation over random draws.

    Parameters
    ----------
    result : Qin2009
        The result of `reproduce_qin2009`.
    task : {1, 2}, default 1
        The paper's task: recovering a known transform (1), or adapting to a second session (2).
    against : {"contours", "landmarks"}, default "contours"
        Whether the x axis is the number of adaptation contours or the number of landmarks.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with the error in the unit of the contours on a logarithmic y axis.
    """
    ax = ensure_axes(ax)
    errors = result.summarize_errors(against)
    errors = errors[errors["task"] == task]
    for method, (color, line_format) in _LINE_STYLES.items():
        rows = errors[errors["method"] == method]
        std = rows["sd"].fillna(0)
        ax.errorbar(
            rows[against],
            rows["error"],
            # Clip the lower bar, because a logarithmic axis cannot show zero.
            [std.clip(upper=rows["error"] / 2), std],
            fmt=line_format,
            color=color,
            label=method,
            markersize=3,
            linewidth=1.2,
            elinewidth=0.6,
            zorder=3 if color == PRIMARY_COLOR else 2,
        )
    ax.set(yscale="log", ylabel=f"error ({result.first.unit or 'stored units'})")
    if against == "contours":
        ax.set(xscale="log", xlabel=f"adaptation contours N, with K = {DEFAULT_LANDMARK_COUNT}")
    else:
        ax.set(xlabel=f"landmarks K, with N = {DEFAULT_CONTOUR_COUNT}")
    ax.set_xticks(errors[against].unique())
    ax.xaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    for axis in (ax.xaxis, ax.yaxis):
        format_log_axis(axis)
    return ax


@apply_figure_style
def qin2009_report(result: Qin2009) -> Report:
    """Create the report for the reproduction of Qin and Carreira-Perpiñán (2009).

    Parameters
    ----------
    result : Qin2009
        The result of `reproduce_qin2009`.

    Returns
    -------
    Report
        The report; save it with `Report.write`.
    """
    sessions = result.first, result.second
    input_table = pd.DataFrame(
        {
            "session": [1, 2],
            "contours used": [len(session) for session in sessions],
            "points": [session.points.shape[1] for session in sessions],
        }
    )
    landmark_text = "; ".join(
        f"K = {landmark_count}: {', '.join(map(str, indices))}"
        for landmark_count, indices in result.landmarks.items()
    )
    timing_text = (
        "The median wall time of one adaptation in milliseconds, with K = "
        f"{DEFAULT_LANDMARK_COUNT}. The paper reports, for N = 10, 4 ms for the linear map and "
        "under 1 s for the RBF model. Times depend on the computer and vary between runs."
    )
    transform_text = (
        "The transform p ↦ A p + b of task 1, and its estimates by the paper's adaptation of the "
        "RBF model from the N contours of the first draw. A has no unit, and b is in "
        f"{result.first.unit or 'stored units'}. The paper minimises F, which favours shrinking "
        "the new contours and so overestimates A; E is the prediction error in the new frame."
    )
    sections = [
        *(
            Section(f"Task {task}: {name}", _create_task_blocks(result, task))
            for task, name in TASKS.items()
        ),
        Section("Comparison with the published results", _compare_with_paper(result)),
        Section("Recovered transform", [transform_text, result.recovered_transforms]),
        Section("Adaptation time", [timing_text, result.tabulate_timings()]),
        Section("Largest errors", _tabulate_largest_errors(result)),
        Section("Joint data set", [_create_joint_figure(result)]),
        Section(
            "Input data",
            [result.origin, input_table, f"The landmarks, by index, are {landmark_text}."],
        ),
    ]
    title = "Adapting a model of tongue shapes (Qin and Carreira-Perpiñán, 2009)"
    references = [QIN_2009, *[CORETTA_DATA] * result.simulated]
    return Report(
        title + ", on simulated contours" * result.simulated,
        sections,
        _describe_methods(result),
        references,
    )


def _compare_with_paper(result: Qin2009) -> list[Block]:
    """Tabulate the errors and ratios that correspond to the paper's headline results."""
    rows = []
    for task in TASKS:
        errors = result.table(task).set_index("method")
        for method in ("paper's adaptation, RBF", "kinetract adapt"):
            ratios = errors.loc[method] / errors.loc["ground truth"]
            rows.append(
                {"task": task, "method": method, "error, N = 1": errors.loc[method, "N = 1"]}
                | {
                    f"ratio to ground truth, {column}": ratios[column]
                    for column in ("N = 10", "N = 20")
                    if column in ratios
                }
            )
    return [
        "On its two sessions, which are not public, the paper reports an error below 1 mm with "
        "one adaptation contour, and 1.05 to 1.10 times the ground-truth error with 10 to 20 "
        "contours. The attainable error depends on the speaker and the tracing, so compare the "
        "ratios. A ratio can be below 1 if the ground-truth model has few training contours.",
        pd.DataFrame(rows),
    ]


def _create_task_blocks(result: Qin2009, task: int) -> list[Block]:
    """Create the description, figure and tables of one task."""
    figure = create_figure(height=3.7)
    for ax, against in zip(figure.subplots(1, 2), ("contours", "landmarks"), strict=True):
        plot_qin2009(result, task=task, against=against, ax=ax)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    description = {
        1: "Held-out contours of session 1 were sheared, stretched and shifted "
        "by the paper's transform. Errors are measured in the transformed coordinates.",
        2: "The model of session 1 was adapted with contours of "
        "session 2, and tested on other contours of session 2.",
    }[task]
    caption = (
        "The mean error over draws of the adaptation contours; bars are one standard deviation."
    )
    tables = [result.table(task, against) for against in ("contours", "landmarks")]
    return [
        CaptionedFigure(f"task{task}", figure, caption),
        f"{description} The tables give the mean error ({result.first.unit or 'stored units'}).",
        *tables,
    ]


def _tabulate_largest_errors(result: Qin2009) -> list[Block]:
    """Tabulate each method's maximum error over the draws."""
    draws = result.draws
    draws = draws[
        (draws["landmarks"] == DEFAULT_LANDMARK_COUNT)
        & draws["contours"].isin([1, DEFAULT_CONTOUR_COUNT])
    ]
    max_errors = draws.pivot_table("error", "method", ["task", "contours"], "max", observed=True)
    max_errors.columns = pd.Index(
        [f"task {task}, N = {contour_count}" for task, contour_count in max_errors.columns]
    )
    return [
        f"The largest error of any draw, with K = {DEFAULT_LANDMARK_COUNT}.",
        max_errors.reset_index(),
    ]


def _create_joint_figure(result: Qin2009) -> CaptionedFigure:
    """Plot both sessions before and after the paper's affine transform."""
    figure, (before_ax, after_ax) = create_tongue_panels(2, shared=False)
    plot_alignment(result.second, result.first, ax=before_ax).set_title("As recorded")
    plot_alignment(result.second, result.first, result.session_transform, ax=after_ax).set_title(
        "Corrected"
    )
    caption = (
        "Session 1 (grey) and session 2, before and after the affine transform that the paper's "
        "method estimates from all of session 2. This transform minimises prediction error, and "
        "may shrink or shift the contours. To compare sessions, use kinetract tongue align."
    )
    return CaptionedFigure("joint", figure, caption)


def _describe_methods(result: Qin2009) -> str:
    """Compose the methods paragraph."""
    return (
        "Following Qin and Carreira-Perpiñán (2009), a linear map and a network of up to 500 "
        "Gaussian radial basis functions predicted contours from K landmarks. They were fitted to "
        "half of session 1, with width and penalty chosen on held-out data. Adaptation minimised "
        "the paper's objective F over one affine map, in closed form for the linear map and by "
        "BFGS from that solution for the network. Retraining and the ground truth are the better "
        "of the two maps, trained on the N contours and on all new contours outside the test set. "
        "PCA alignment matched the centre, axes and variances of the points. The kinetract model "
        "had the same training contours, landmarks and adaptation contours. The error is the root "
        "mean squared distance over the points that are not landmarks, on held-out recordings (or "
        "blocks of consecutive contours, if there were no recording labels), over "
        f"{result.draws['draw'].nunique()} random draws."
    )
