"""`kinetract measure`: from recordings to a table of tokens or frames."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import kinetract as kt

from ..console import print_message, print_table_written, show_progress
from ..options import ReportOptions, Summary, TableOutput, parse_numbers, split_names
from ..sensor_options import QualityOptions, SensorOptions, print_recordings
from ..session_options import (
    AudioChannel,
    AudioDirectory,
    LabelDirectory,
    LipSensors,
    Tier,
    TongueSensors,
)
from ..tongue_options import load_tongue_model


def run_command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE",
            help="Sensor recordings or MRI outlines with their labels and audio, or directories.",
        ),
    ],
    *,
    output: TableOutput,
    labels: LabelDirectory = None,
    audio: AudioDirectory = None,
    per: Annotated[
        Literal["token", "frame"] | None,
        typer.Option(
            help="One row per token or per frame; per token by default, if there are labels."
        ),
    ] = None,
    tier: Tier = None,
    only: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL,...", help="Keep these labels: AA1,IY1 or '*1' or the word vowels."
        ),
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="FRACTION,...",
            help="Measure tokens at these fractions of their duration; 0.5 by default.",
        ),
    ] = None,
    samples: Annotated[
        int | None,
        typer.Option(metavar="N", help="Measure each token at N equal steps of normalized time."),
    ] = None,
    velocities: Annotated[
        bool,
        typer.Option("--velocities", help="Add the velocities of positions and constrictions."),
    ] = False,
    sensors: TongueSensors = None,
    lips: LipSensors = None,
    contour: Annotated[
        Path | None,
        typer.Option(
            metavar="MODEL",
            help="Take constrictions from whole contours, by a .ktm model or the word reference.",
        ),
    ] = None,
    distances: Annotated[
        str | None,
        typer.Option(
            metavar="MM,...", help="For --contour: each sensor's distance from the tip, in mm."
        ),
    ] = None,
    ceiling: Annotated[
        float | None,
        typer.Option(metavar="HZ", help="The formant ceiling in Hz, instead of a fitted one."),
    ] = None,
    channel: AudioChannel = None,
    no_formants: Annotated[
        bool, typer.Option("--no-formants", help="Skip the formant analysis.")
    ] = False,
    sensor_options: SensorOptions,
    quality_options: QualityOptions,
    report_options: ReportOptions,
) -> Summary:
    """Measure positions, constrictions and formants, for each token or frame."""
    kt.io.check_table_name(output)
    if distances and not contour:
        raise kt.InputError("--distances requires --contour; add --contour, or omit --distances")
    options = sensor_options.parse_options()
    low_pass = options.pop("low_pass")
    recordings = kt.workflows.read_measurement_inputs(files, **options)
    if isinstance(recordings, kt.Contours):
        print_message(f"Read {recordings.describe()}")
    else:
        print_recordings(recordings)
    with show_progress("Measuring"):
        measurement = kt.workflows.measure_recordings(
            recordings,
            companions=files,
            labels=labels,
            audio=audio,
            per=per,
            tier=tier,
            only=split_names(only),
            at=None if at is None else parse_numbers(at, "--at"),
            n_samples=samples,
            velocities=velocities,
            tongue=split_names(sensors),
            lips=split_names(lips),
            contour=_create_flesh_model(contour, distances) if contour else None,
            low_pass=low_pass,
            **quality_options.parse_options(),
            formants=not no_formants,
            ceiling=ceiling,
            channel=channel,
        )
    for line in measurement.describe():
        print_message(line)
    print_table_written(kt.write_table(measurement.round_table(), output), output)
    report_options.write_report(lambda: kt.report.measure_report(measurement))
    return measurement.summary()


def _create_flesh_model(model: Path, distances: str | None) -> kt.tongue.FleshModel:
    return kt.tongue.FleshModel(
        load_tongue_model(model),
        distances=parse_numbers(distances, "--distances") if distances else None,
        n_points=41,
    )
