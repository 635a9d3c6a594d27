"""Plots and report for a sensor placement."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..geometry.resampling import compute_spline_weights
from ..tongue.sensors.placement import Placement
from ..tongue.sensors.placement_trial import PlacementTrial, try_placement
from ..tongue.sensors.prior import FleshPrior, rotate_90_degrees
from .page import CaptionedFigure, Report, Section
from .references import CORETTA_DATA, QIN_2009, SERRURIER_2023
from .style import (
    ACCENT_COLOR,
    CONTRAST_COLOR,
    MUTED_COLOR,
    PRIMARY_COLOR,
    REFERENCE_COLOR,
    apply_figure_style,
    create_figure,
    ensure_axes,
)

_METHOD_LABELS = {
    "placed": "this placement",
    "even": "evenly spaced sensors",
    "spline": "a spline through the placed sensors",
}
_MISPLACEMENT_TEXT = (
    "Sensor indices start at 0 at the front. The spacing between sensors can be measured from a "
    "recording, so only a misplacement of the front sensor can go undetected. A displacement "
    "beyond the reachable range can reduce the error, because a sensor there is more informative."
)


@apply_figure_style
def plot_placement(placement: Placement, *, ax: Axes | None = None) -> Axes:
    """Plot the sensor positions and the reachable range on the model's mean contour.

    Parameters
    ----------
    placement : Placement
        The result of `place_sensors`.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, in mm and with equal aspect ratio.

    Examples
    --------
    >>> from kinetract.tongue import place_sensors
    >>> plot_placement(place_sensors(sensors=3)).get_xlabel()
    'toward the tip (mm)'
    """
    ax = ensure_axes(ax, width=7, height=5)
    prior = FleshPrior.from_tongue_model(
        placement.model, tip=placement.tip, tip_offset=placement.tip_offset
    )
    reachable_points, sensor_points = (
        compute_spline_weights(prior.from_tip, distances) @ prior.shape.mean
        for distances in (np.linspace(*placement.reach, 40), placement.distances)
    )
    ax.plot(
        *reachable_points.T,
        color=ACCENT_COLOR,
        lw=9,
        alpha=0.25,
        solid_capstyle="butt",
        label="reachable range",
    )
    ax.plot(*prior.shape.mean.T, color=REFERENCE_COLOR, label="mean tongue")
    ax.plot(*sensor_points.T, "o", color=PRIMARY_COLOR, ms=8, label="sensors")
    label_offsets = -rotate_90_degrees(
        prior.evaluate_at_distances(placement.distances).tangents
    ) * [26, 14]
    text_properties: dict[str, Any] = {
        "textcoords": "offset points",
        "ha": "center",
        "va": "center",
    }
    for distance, position, offset in zip(
        placement.distances, sensor_points, label_offsets, strict=True
    ):
        ax.annotate(f"{distance:g} mm", position, offset, **text_properties)
    tip_label = f"{placement.tip_offset:g} mm from the tip" if placement.tip_offset else "tip"
    for name, position in ((tip_label, prior.shape.mean[0]), ("root", prior.shape.mean[-1])):
        ax.annotate(name, position, (0, -10), color=MUTED_COLOR, **text_properties)
    ax.set(aspect="equal", xlabel="toward the tip (mm)", ylabel="height (mm)")
    ax.margins(0.15)
    ax.legend(loc="lower right" if prior.is_unseen_speaker else "lower center")
    return ax


@apply_figure_style
def plot_error_by_count(placement: Placement, *, ax: Axes | None = None) -> Axes:
    """Plot the expected error against the sensor count, for optimal and for even spacing.

    Parameters
    ----------
    placement : Placement
        The result of `place_sensors`.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with the error in mm on the y axis.
    """
    ax = ensure_axes(ax, width=6, height=3)
    table = placement.by_count
    ax.plot(
        table["sensors"], table["even_error_mm"], "s--", color=CONTRAST_COLOR, label="evenly spaced"
    )
    ax.plot(
        table["sensors"], table["error_mm"], "o-", color=PRIMARY_COLOR, label="optimal placement"
    )
    ax.set(xlabel="sensors", ylabel="expected error (mm)", xticks=table["sensors"])
    ax.set_ylim(0, 1.1 * table["even_error_mm"].max())
    ax.legend(loc="lower left")
    return ax


@apply_figure_style
def placement_report(
    placement: Placement, trial: PlacementTrial | None = None, *, source: str = "the model"
) -> Report:
    """Create the report for a sensor placement.

    Parameters
    ----------
    placement : Placement
        The result of `place_sensors`.
    trial : PlacementTrial, optional
        The result of `try_placement`. By default, the placement is evaluated on simulated contours.
    source : str, default "the model"
        Name of the model, as shown in the report.

    Returns
    -------
    Report
        The report; save it with `Report.write`.
    """
    trial = trial or try_placement(placement)
    errors = pd.DataFrame(
        [(_METHOD_LABELS[name], error) for name, error in trial.summary().items()],
        columns=["method", "error (mm)"],
    )
    trial_text = (
        "These contours were simulated from the model, so they cannot reveal errors of the model "
        "itself. Use real held-out contours to measure those."
        if trial.simulated
        else "Sensor positions were interpolated on each contour "
        "at these distances, and noise was added."
    )
    placement_figure, error_figure = create_figure(width=8, height=5.5), create_figure(height=3)
    plot_placement(placement, ax=placement_figure.subplots())
    plot_error_by_count(placement, ax=error_figure.subplots())
    uses_reference = placement.model.origin_ == "reference"
    recommendation, *results, search_settings = placement.describe()
    placement_block = CaptionedFigure(
        "placement",
        placement_figure,
        f"{recommendation}. "
        + (
            "The contour is the mean tongue of 41 speakers, from MRI."
            if uses_reference
            else "The contour is rotated so that its two ends are level."
        ),
    )
    error_block = CaptionedFigure(
        "error-by-count",
        error_figure,
        "With many sensors, most of the remaining error is at the tongue root, where no sensor "
        "can be attached.",
    )
    count_headings = ["sensors", "optimal placement (mm)", "error (mm)", "evenly spaced (mm)"]
    misplacement_headings = [
        "displaced",
        "toward the root (mm)",
        "error if measured (mm)",
        "if undetected (mm)",
    ]
    return Report(
        "Tongue sensor placement",
        [
            Section("Placement", [placement_block, f"{'. '.join(results)}."]),
            Section(
                "Number of sensors",
                [error_block, placement.by_count.set_axis(count_headings, axis=1)],
            ),
            Section(
                "Effect of misplacement",
                [
                    _MISPLACEMENT_TEXT,
                    placement.misplacement.set_axis(misplacement_headings, axis=1),
                ],
            ),
            Section(
                "Evaluation on contours",
                [f"{trial.describe()}. {trial_text}", errors, _create_trial_cases_figure(trial)],
            ),
            Section("Log", [f"Model: {source}. {search_settings}."]),
        ],
        methods=(
            "The tongue model's Gaussian over contours was parameterized by arc length from the "
            "tip of its mean contour, with added variance for tissue stretch and for an unknown "
            f"coordinate frame and mean shape. Placements from {placement.reach[0]:g} to "
            f"{placement.reach[1]:g} mm, at least {placement.spacing:g} mm apart, were searched "
            "in 1 mm steps for the minimum expected squared distance between the true and the "
            f"predicted outline, with sensor noise of {placement.noise:g} mm in each coordinate."
        ),
        references=[QIN_2009, *[CORETTA_DATA, SERRURIER_2023] * uses_reference],
    )


def _create_trial_cases_figure(trial: PlacementTrial) -> CaptionedFigure:
    """Plot the trial contours with the median error and the two largest errors."""
    figure = create_figure(width=8, height=3)
    error_order = np.argsort(trial.errors["placed"].to_numpy())
    cases = {
        "median": error_order[len(error_order) // 2],
        "second worst": error_order[-2],
        "worst": error_order[-1],
    }
    axes = figure.subplots(1, 3, sharex=True, sharey=True)
    for ax, (name, row) in zip(axes, cases.items(), strict=True):
        ax.plot(*trial.truth[row].T, ".-", color=MUTED_COLOR, label="true")
        ax.plot(*trial.predicted[row].T, color=PRIMARY_COLOR, label="predicted")
        ax.plot(*trial.sensors[row].T, "o", color=REFERENCE_COLOR, ms=4, label="sensors")
        error = trial.errors["placed"].iloc[row]
        ax.set(aspect="equal", title=f"{name}: contour {trial.rows[row]}, {error:.1f} mm")
        ax.set_xlabel("toward the tip (mm)")
    axes[0].set_ylabel("height (mm)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return CaptionedFigure(
        "placement-cases",
        figure,
        "The contours with the median error and the two largest errors.",
    )
