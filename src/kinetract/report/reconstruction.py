"""Report for contours that were reconstructed from their own landmarks."""

import numpy as np

from ..tongue.core.estimation import get_observed_mask, select_evenly_spaced_indices
from ..tongue.reconstruction import Reconstruction
from .page import Block, CaptionedFigure, Report, Section
from .references import CORETTA_DATA, QIN_2009
from .style import apply_figure_style, create_figure
from .tongue import (
    add_figure_legend,
    configure_tongue_axes,
    create_cases_figure,
    format_contour_title,
    plot_prediction,
    plot_tongue_errors,
)


@apply_figure_style
def reconstruction_report(result: Reconstruction, *, source: str = "the model") -> Report:
    """Create the report for contours that were predicted from their landmarks.

    Parameters
    ----------
    result : Reconstruction
        The result of `reconstruct`.
    source : str, default "the model"
        Name of the model, as shown in the report.

    Returns
    -------
    Report
        The report; save it with `Report.write`.

    Examples
    --------
    >>> import kinetract as kt
    >>> model = kt.TongueModel.reference()
    >>> page = reconstruction_report(kt.tongue.reconstruct(model, model.sample(40)))
    >>> [picture.name for picture in page.pictures]
    ['contours', 'error-by-point', 'worst']
    """
    sections = [Section("Predicted contours", [_create_examples_figure(result)])]
    log = [f"{result.input_contours.describe()}. Model: {source}"]
    description, *findings = result.describe()
    blocks: list[Block] = [". ".join(findings) + "."]
    if score := result.score:
        error_figure = create_figure(height=2.8)
        plot_tongue_errors(score, unit=result.input_contours.unit, ax=error_figure.subplots())
        blocks += [
            CaptionedFigure(
                "error-by-point",
                error_figure,
                "RMS error at each point of the contour. Landmarks are inputs, so they have no "
                "error.",
            ),
            create_cases_figure("worst", score, result.input_contours, worst=True),
        ]
    uses_reference = result.model.origin_ == "reference"
    return Report(
        "Tongue contours from landmarks",
        [
            *sections,
            Section("Results", blocks),
            Section("Log", [". ".join([*log, description]) + "."]),
        ],
        methods=(
            f"Contours of {result.model.n_points} points were predicted from "
            f"{len(result.landmarks)} of them (points {', '.join(map(str, result.landmarks))}, "
            "indexed from 0) by conditioning a Gaussian model of the tongue"
            + ", corrected by radial basis functions"
            * (result.model.mapping_ == "rbf")
            + ". The error is the root mean squared distance between measured and predicted "
            "points other than the landmarks. The baseline is a natural cubic spline through the "
            "landmarks, extrapolated linearly."
        ),
        references=[QIN_2009, *[CORETTA_DATA] * uses_reference],
    )


def _create_examples_figure(result: Reconstruction) -> CaptionedFigure:
    """Plot four evenly spaced contours among those that were predicted and not mistracked."""
    is_predicted = get_observed_mask(result.predicted).all(axis=1)
    is_valid = is_predicted & (result.problems == "")
    rows = np.flatnonzero(is_valid if is_valid.any() else is_predicted)
    rows = rows[select_evenly_spaced_indices(len(rows), 4)]
    grid_shape = (2, 2) if len(rows) == 4 else (1, len(rows))
    figure = create_figure(height=6 if len(rows) == 4 else 4)
    figure.set_layout_engine("compressed")
    axes = figure.subplots(*grid_shape, squeeze=False, sharex=True, sharey=True).ravel()
    for ax, row in zip(axes, rows, strict=True):
        measured = result.measured[row]
        landmark_points, std = measured[result.landmarks], result.std[row]
        plot_prediction(result.predicted[row], true=measured, given=landmark_points, std=std, ax=ax)
        ax.set_title(format_contour_title(result.input_contours, row))
        configure_tongue_axes(ax, result.input_contours).label_outer()
    add_figure_legend(axes[0])
    return CaptionedFigure(
        "contours", figure, "Evenly spaced contours, in the coordinates of the input file."
    )
