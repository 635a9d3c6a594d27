"""`kinetract tongue fit`: a model of one speaker's tongue."""

from typing import Annotated, Literal

import typer

import kinetract as kt

from ..console import print_message, show_progress
from ..contour_options import ContourOptions
from ..options import ModelOutput, ReportOptions, Summary
from ..saving import save_model
from ..tongue_options import ContourFiles, parse_landmarks

_MIN_RECOMMENDED_CONTOURS = 30


def run_command(
    files: ContourFiles,
    *,
    output: ModelOutput,
    landmarks: Annotated[
        str,
        typer.Option(
            metavar="K|INDEX,...",
            help="The number of landmarks to select, or their indices from 0.",
        ),
    ] = "3",
    mapping: Annotated[
        Literal["best", "linear", "rbf"],
        typer.Option(help="Linear, with radial bases, or the better on held-out recordings."),
    ] = "best",
    contour_options: ContourOptions,
    report_options: ReportOptions,
) -> Summary:
    """Learn to predict a speaker's whole tongue from a few of its points, the landmarks."""
    from ...report.tongue_summaries import describe_fit, describe_score, summarize_model

    contour_options.reject_non_model_options(report_options)
    model = kt.TongueModel(parse_landmarks(landmarks), mapping=mapping)
    contours = contour_options.read_contours(files)
    with show_progress("Fitting"):
        score = kt.tongue.score_fit(model.fit(contours), contours)
    for line in (*describe_fit(model), describe_score(score, contours.unit)):
        print_message(line)
    if model.n_used_ < _MIN_RECOMMENDED_CONTOURS:
        print_message(
            "With this few contours, `kinetract tongue adapt reference` is usually more accurate."
        )
    save_model(model, output, files)
    report_options.write_report(lambda: kt.report.fit_report(model, contours, score))
    return summarize_model(model, score)
