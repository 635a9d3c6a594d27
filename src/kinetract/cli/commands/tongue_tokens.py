"""`kinetract tongue tokens`: one contour per labelled token, from contour or sensor files."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import kinetract as kt

from ...data.unused_options import reject_unused_options
from ..console import print_message, print_table_written, show_progress
from ..contour_options import ContourOptions, DataFiles
from ..options import Summary, TableOutput, parse_numbers, split_names
from ..sensor_options import QualityOptions, SensorOptions
from ..session_options import LabelDirectory, MidlineSensors, SensorDistances, Tier
from ..tongue_options import load_tongue_model


def run_command(
    files: DataFiles,
    *,
    output: TableOutput,
    at: Annotated[
        str,
        typer.Option(
            metavar="TIME,...", help="Fractions of each interval, or landmarks such as MAXC."
        ),
    ] = "0.5",
    labels: LabelDirectory = None,
    tier: Tier = None,
    only: Annotated[
        str | None, typer.Option(metavar="LABEL,...", help="Keep these labels, or: vowels.")
    ] = None,
    point: Annotated[
        int | None,
        typer.Option(metavar="INDEX", help="For landmarks in contours: the constricting point."),
    ] = None,
    sensors: MidlineSensors = None,
    distances: SensorDistances = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For sensors: a tongue model instead of the reference."),
    ] = None,
    signal: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For landmarks in sensors: the signal, as in gestures."),
    ] = None,
    extrapolate: Annotated[
        bool, typer.Option("--extrapolate", help="Keep the points behind the last sensor.")
    ] = False,
    contour_options: ContourOptions,
    sensor_options: SensorOptions,
    quality_options: QualityOptions,
) -> Summary:
    """Extract a contour per labelled token, at a fraction or a gesture landmark."""
    kt.io.check_table_name(output)
    options: dict[str, Any] = {"at": split_names(at), "only": split_names(only)}
    options |= {"companions": files, "labels": labels, "tier": tier}
    contour_values, sensor_values = asdict(contour_options), asdict(sensor_options)
    if sensors is None:
        unused = {name: sensor_values[name] for name in sensor_values if name not in contour_values}
        unused |= {"distances": distances, "model": model, "signal": signal}
        flags = asdict(quality_options) | {"extrapolate": extrapolate}
        unused |= {name: value or None for name, value in flags.items()}
        reject_unused_options(unused, "without `sensors`")
        contours = contour_options.read_contours(files)
        tokens = kt.workflows.extract_token_contours(contours, point=point, **options)
    else:
        unused = {
            name: contour_values[name] for name in contour_values if name not in sensor_values
        }
        reject_unused_options(unused | {"point": point, "tip": None}, "with `sensors`")
        recordings = sensor_options.read_recordings(files)
        with show_progress("Predicting"):
            tokens = kt.workflows.predict_token_contours(
                recordings,
                None if model is None else load_tongue_model(model),
                names=split_names(sensors),
                distances=None if distances is None else parse_numbers(distances, "--distances"),
                tip=contour_options.tip,
                signal=signal,
                extrapolate=extrapolate,
                **options,
                **quality_options.parse_options(),
            )
    problems = tokens.labels["problem"]
    print_message(f"Tokens of {tokens.describe()}")
    for problem, count in problems[problems != ""].value_counts().items():
        print_message(f"{count:,} of them: {problem}")
    print_table_written(kt.write_table(tokens.to_frame(), output), output)
    return {"contours": len(tokens), "with_problems": int((problems != "").sum())}
