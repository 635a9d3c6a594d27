"""`kinetract tongue adapt`: adapt a model to a new session or speaker."""

from typing import Annotated, Literal

import typer

import kinetract as kt

from ..console import print_message, show_progress
from ..contour_options import ContourOptions
from ..options import ModelOutput, ReportOptions, Summary
from ..saving import save_model
from ..tongue_options import ContourFiles, ModelArgument, load_tongue_model, parse_landmarks


def run_command(
    model: ModelArgument,
    files: ContourFiles,
    *,
    output: ModelOutput,
    contours: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Adapt to this many representative contours, and test on the rest.",
        ),
    ] = None,
    landmarks: Annotated[
        str | None,
        typer.Option(
            metavar="K|INDEX,...", help="Replace the model's landmarks: a count, or point indices."
        ),
    ] = None,
    freedom: Annotated[
        Literal["auto", "affine", "pointwise", "speaker"],
        typer.Option(
            help="Fit one affine transform, one per point, or the speaker's mean and covariance."
        ),
    ] = "auto",
    contour_options: ContourOptions,
    report_options: ReportOptions,
) -> Summary:
    """Adapt a model to a new session or speaker, from a few contours or from landmarks alone."""
    from ...report import tongue_summaries

    contour_options.reject_non_model_options(report_options)
    new_landmarks = None if landmarks is None else parse_landmarks(landmarks)
    base_model, input_contours = load_tongue_model(model), contour_options.read_contours(files)
    with show_progress("Adapting"):
        adapted_model = base_model.adapt(
            input_contours, n_contours=contours, landmarks=new_landmarks, freedom=freedom
        )
        score = kt.tongue.score_adaptation(base_model, adapted_model, input_contours)
    for line in (
        *tongue_summaries.describe_adaptation(adapted_model),
        *tongue_summaries.describe_scarce_landmarks(adapted_model, input_contours),
        tongue_summaries.describe_score(score, input_contours.unit),
    ):
        print_message(line)
    save_model(adapted_model, output, [model, *files])
    report_options.write_report(
        lambda: kt.report.adaptation_report(base_model, adapted_model, input_contours, score)
    )
    error_before = None if score is None else score.before_error
    return tongue_summaries.summarize_model(adapted_model, score) | {
        "error_before": error_before,
        "freedom": adapted_model.freedom_,
    }
