"""Plots and report for the reproduction of Lammert, Goldstein and Iskarous (2010)."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..papers.lammert2010 import results as paper
from ..tract.vocal_tract import VocalTract
from .page import Block, CaptionedFigure, Report, Section
from .references import ISKAROUS_2003, LAMMERT_2010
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
from .tract import plot_tract

_COLORS = {
    paper.NETWORK: CONTRAST_COLOR,
    paper.REGRESSION: ACCENT_COLOR,
    paper.INTERCEPT: PALETTE[3],
    paper.LEARN: PRIMARY_COLOR,
}
_MIN_PLOTTED_ANGLE = 0.001
_HEADINGS = {"angle": "angle (°)", "true_norm": "true norm", "norm": "learned norm"}
_NORM_UNITS = (
    "Norms are those of a Jacobian row, with lengths in decimetres and angles in radians: each "
    "entry is in dm or rad of the task per dm or rad of the articulator. The cosine r has no unit."
)
_EQUATION_NOTE = (
    "The paper's equation 3 prints the constant 0.6 (the radius of the tract wall plus that of the "
    "tongue body), where kinetract and TADA use 0.2 (their difference). The printed equation "
    "makes TBCD 40 mm too large, and does not change the Jacobian."
)
# Indices of the outline vertices that the articulators control.
_TONGUE_TIP, _LOWER_TEETH, _LIP = 37, -4, -2


@apply_figure_style
def plot_lammert2010(result: paper.Lammert2010, *, ax: Axes | None = None) -> Axes:
    """Plot each method's mean angle to the true Jacobian by task, with the published angles.

    Parameters
    ----------
    result : Lammert2010
        The result of `reproduce_lammert2010`.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with the angle in degrees on a logarithmic y axis.
    """
    ax = ensure_axes(ax)
    for method_index, (method, color) in enumerate(_COLORS.items()):
        positions = np.arange(len(paper.TASK_ORDER)) + 0.16 * (method_index - 1.5)
        angles = result.compute_task_means(method)["angle"].clip(lower=_MIN_PLOTTED_ANGLE)
        ax.plot(positions, angles, "o", color=color, label=method, markersize=5)
        if method in paper.TABLES.values():
            published_angles = paper.get_published_table(method)["angle"]
            ax.vlines(positions, angles, published_angles, color, linewidth=0.6)
            ax.plot(positions, published_angles, "x", color=color, label=f"{method}, as printed")
    ax.set(yscale="log", ylabel="angle to the true Jacobian (°)")
    ax.set_xticks(range(len(paper.TASK_ORDER)), paper.TASK_ORDER)
    format_log_axis(ax.yaxis)
    return ax


@apply_figure_style
def lammert2010_report(result: paper.Lammert2010) -> Report:
    """Create the report for the reproduction of Lammert, Goldstein and Iskarous (2010).

    Parameters
    ----------
    result : Lammert2010
        The result of `reproduce_lammert2010`.

    Returns
    -------
    Report
        The report; save it with `Report.write`.
    """
    sections = [
        Section("Results", _create_result_blocks(result)),
        Section(
            "Table 1: the network",
            [_NORM_UNITS, _format_paper_table(result, 1), *_describe_network(result)],
        ),
        Section(
            "Table 2: local regression",
            [_NORM_UNITS, _format_paper_table(result, 2), *_describe_regression(result)],
        ),
        Section("Figure 1: the tract", [_create_neutral_pose_figure(), _EQUATION_NOTE]),
        Section("Figure 2: kernel width and network size", _create_sweep_blocks(result)),
        Section("Largest errors", _tabulate_largest_errors(result)),
    ]
    title = "Learning a vocal tract's Jacobian (Lammert, Goldstein and Iskarous, 2010)"
    return Report(title, sections, _describe_methods(result), [LAMMERT_2010, ISKAROUS_2003])


def _create_result_blocks(result: paper.Lammert2010) -> list[Block]:
    """Create the summary text, table and figure of the mean angles."""
    figure = create_figure(height=4.0)
    ax = plot_lammert2010(result, ax=figure.subplots())
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    regression_ranking, intercept_ranking = (
        "more"
        if _compute_mean_angle(result, method) < _compute_mean_angle(result, paper.NETWORK)
        else "less"
        for method in (paper.REGRESSION, paper.INTERCEPT)
    )
    caption = (
        "The mean angle between learned and true Jacobian rows, in decimetres and radians. "
        "Lower is better. Angles "
        f"below {_MIN_PLOTTED_ANGLE}° are drawn at {_MIN_PLOTTED_ANGLE}°."
    )
    return [
        CaptionedFigure("angles", figure, caption),
        f"Each method learned the constrictions of {result.samples:,} simulated poses from their "
        "articulators. The table gives the mean angle in degrees between the true and the learned "
        "rows of the Jacobian; a random direction has a mean angle of 90°. The tasks are the "
        "location and degree of constriction of the tongue body (TBCL, TBCD) and tip (TTCL, "
        "TTCD), lip aperture (LA) and protrusion (PRO).",
        result.angles().round(3),
        "The paper finds local regression more accurate than the network. Here it is "
        f"{regression_ranking} accurate than the network on standardised data, and "
        f"{intercept_ranking} accurate once it has an intercept.",
    ]


def _format_paper_table(result: paper.Lammert2010, table_number: int) -> pd.DataFrame:
    """Round the reproduction of the paper's Table 1 or 2, and rename its columns for display."""
    table = result.table(table_number).round(2)
    printed_headings = {
        f"printed_{name}": "printed" for name in paper.get_published_table(paper.NETWORK)
    }
    return table.rename(columns=_HEADINGS | printed_headings)


def _compute_mean_angle(result: paper.Lammert2010, method: str) -> float:
    """Average the angle of `method` over tasks, in degrees."""
    return float(result.compute_task_means(method)["angle"].mean())


def _compare_with_paper(result: paper.Lammert2010, method: str) -> str:
    """Describe how the angles of `method` differ from the published ones."""
    differing_tasks = ", ".join(result.find_differing_tasks(method)) or "no task"
    return (
        f"The mean angle is {_compute_mean_angle(result, method):.1f}° here and "
        f"{paper.get_published_table(method)['angle'].mean():.1f}° in the paper. The difference "
        "exceeds the paper's rounding error and the sampling error of its "
        f"{paper.PUBLISHED_POSE_COUNT} test poses for {differing_tasks}."
    )


def _describe_network(result: paper.Lammert2010) -> list[Block]:
    """Explain the differences from the paper's Table 1."""
    unscaled = result.compute_task_means(paper.UNSCALED)
    norm_ratio = (unscaled["norm"] / unscaled["true_norm"]).mean()
    return [
        _compare_with_paper(result, paper.NETWORK),
        "The paper specifies neither the initial weights nor any scaling of the data, and at its "
        "low learning rate these determine the result. The table uses standardised inputs and "
        "outputs. On unscaled decimetres and radians, the same network has a mean angle of "
        f"{_compute_mean_angle(result, paper.UNSCALED):.0f}°, and its Jacobian rows have "
        f"{norm_ratio:.1%} of their true norm. Table 1 therefore cannot be reproduced from the "
        "information in the paper.",
    ]


def _describe_regression(result: paper.Lammert2010) -> list[Block]:
    """Explain the differences from the paper's Table 2."""
    lip_aperture_angles = [
        result.compute_task_means(method).loc["LA", "angle"]
        for method in (paper.REGRESSION, paper.INTERCEPT)
    ]
    true_norms = result.compute_task_means(paper.REGRESSION)["true_norm"]
    return [
        _compare_with_paper(result, paper.REGRESSION)
        + " The paper does not give its range of poses, and "
        "the true Jacobian norms show that it differs from the range used here. The norm for "
        "TBCL, which increases as the tongue body approaches the centre of the tract's arc, is "
        f"{true_norms['TBCL']:.2f} here; the paper prints "
        f"{paper.get_published_table(paper.REGRESSION)['true_norm']['TBCL']:.2f}.",
        "The paper's equation 12 has no intercept, so each local plane must pass through the "
        "origin, which biases its gradient. With an intercept and nothing else changed, the mean "
        f"angle is {_compute_mean_angle(result, paper.INTERCEPT):.1f}°. Lip aperture, which is "
        f"almost linear, improves from {lip_aperture_angles[0]:.0f}° to "
        f"{lip_aperture_angles[1]:.1f}°.",
    ]


def _create_neutral_pose_figure() -> CaptionedFigure:
    """Plot the neutral pose with labeled articulators (the paper's Figure 1)."""
    tract = VocalTract()
    figure = create_figure(width=4.6, height=4.4)
    ax = plot_tract(tract.neutral, ax=figure.subplots())
    outline = tract.outline(tract.neutral)
    annotations = {
        "tongue tip (TL, TA)": (outline.lower[_TONGUE_TIP], (-72, -58)),
        "tongue body (CL, CA)": (outline.tongue[10], (8, -40)),
        "jaw (JA)": (outline.lower[_LOWER_TEETH], (-20, -62)),
        "lower lip (LX, LY)": (outline.lower[_LIP], (-18, -32)),
        "upper lip (LX, UY)": (outline.upper[_LIP], (-20, 40)),
    }
    for name, (point, offset) in annotations.items():
        ax.plot(*point, "+", color=CONTRAST_COLOR, markersize=9)
        arrow_properties = {"arrowstyle": "-", "linewidth": 0.5}
        ax.annotate(
            name, point, offset, textcoords="offset points", arrowprops=arrow_properties, fontsize=8
        )
    caption = "The neutral pose. Crosses mark the parts that the eight articulators move."
    return CaptionedFigure("figure1", figure, caption)


def _create_sweep_blocks(result: paper.Lammert2010) -> list[Block]:
    """Plot and describe r against kernel precision and layer size (the paper's Figure 2)."""
    figure = create_figure(height=3.6)
    regression_ax, network_ax = figure.subplots(1, 2, sharey=True)
    curves = {
        name: rows.set_index("setting")["r"] for name, rows in result.sweeps.groupby("method")
    }
    for ax, method in (
        (regression_ax, paper.REGRESSION),
        (regression_ax, paper.INTERCEPT),
        (network_ax, paper.NETWORK),
    ):
        ax.plot(curves[method], "o-", color=_COLORS[method], label=method, markersize=3)
        ax.set_xticks(curves[method].index)
    for ax, method, setting in (
        (regression_ax, paper.REGRESSION, paper.PRECISION),
        (network_ax, paper.NETWORK, paper.UNIT_COUNT),
    ):
        ax.plot(
            setting,
            paper.get_published_table(method)["r"].mean(),
            "x",
            color=REFERENCE_COLOR,
            label="as printed",
        )
        ax.axhline(
            result.compute_task_means(paper.LEARN)["r"].mean(),
            color=PRIMARY_COLOR,
            ls="--",
            label=paper.LEARN,
        )
        ax.legend(loc="lower right")
    regression_ax.set(xlabel="kernel precision h", ylabel="mean r over tasks (no unit)")
    network_ax.set(xlabel="units in each hidden layer")
    regression_curve, network_curve = curves[paper.REGRESSION], curves[paper.NETWORK]
    better_methods = [
        "local regression"
        if regression_curve.iloc[index] > network_curve.iloc[index]
        else "the network"
        for index in (0, -1)
    ]
    return [
        CaptionedFigure(
            "figure2", figure, "Higher is better. Crosses are the means of the printed tables."
        ),
        "The paper finds that r increases with h and with the number of units, and that local "
        "regression is better at both ends of the range. Here, r for local regression is between "
        f"{regression_curve.min():.2f} and {regression_curve.max():.2f}, with its maximum at h = "
        f"{regression_curve.idxmax()}; r for the network changes from {network_curve.iloc[0]:.2f} "
        f"to {network_curve.iloc[-1]:.2f}. The better method is {better_methods[0]} at the low "
        f"end and {better_methods[1]} at the high end.",
    ]


def _tabulate_largest_errors(result: paper.Lammert2010) -> list[Block]:
    """Tabulate the maximum angle over the test poses, by method and task."""
    max_angles = result.scores.pivot_table("angle", "method", "task", "max")
    table = max_angles.loc[list(paper.METHODS), list(paper.TASK_ORDER)].round(3).reset_index()
    return ["The largest angle in degrees at any test pose (Jacobians in dm and rad).", table]


def _describe_methods(result: paper.Lammert2010) -> str:
    """Compose the methods paragraph."""
    selected_methods = "; ".join(f"{task}: {method}" for task, method in result.learned.items())
    return (
        f"{result.samples:,} training poses and {result.scores['pose'].nunique()} test poses (the "
        f"paper has {paper.SAMPLE_COUNT:,} and {paper.PUBLISHED_POSE_COUNT}) were drawn uniformly, "
        f"with seed {result.seed}, from kinetract's benchmark domain of the CASY tract (Iskarous "
        "et al., 2003). Lengths were in decimetres and angles in radians, the units of the printed "
        "norms. Following Lammert et al. (2010), local regression fitted a plane through the "
        f"origin under a Gaussian kernel with h = {paper.PRECISION}. The network had two layers of "
        f"{paper.UNIT_COUNT} sigmoid units, initialised with scikit-learn's random weights, and "
        f"was trained by backpropagation at a learning rate of {paper.LEARNING_RATE:g} per pose "
        f"for {paper.PASS_COUNT} epochs, summing the updates of up to 200 poses. The paper's "
        "correlation r was taken to be the cosine of the angle, as its printed values are. The "
        "paper's rows TBCLD and TTCLD are TBCD and TTCD. The kinetract learn function used its "
        f"default settings ({selected_methods})."
    )
