"""`kinetract view`: an interactive page that plays sensors, contours or a simulation."""

from pathlib import Path
from typing import Annotated

import typer

import kinetract as kt

from ...data.formatting import format_count
from ..console import print_message, show_progress
from ..contour_options import ContourOptions
from ..flags import render_flags
from ..options import PageOutput, Summary, parse_numbers, split_names
from ..sensor_options import SensorOptions, parse_reading_options
from ..session_options import (
    AudioChannel,
    AudioDirectory,
    LabelDirectory,
    LipSensors,
    TongueSensors,
)
from ..tongue_options import load_tongue_model


def run_command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE",
            help="Sensor files, contour files or tables of simulate; or directories.",
        ),
    ],
    *,
    output: PageOutput,
    labels: LabelDirectory = None,
    audio: AudioDirectory = None,
    tier: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The tier of the gestures; the phone tier by default."),
    ] = None,
    channel: AudioChannel = None,
    sensors: TongueSensors = None,
    lips: LipSensors = None,
    gestures: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Show the landmarks of this table of gestures."),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(
            "--model", metavar="MODEL", help="Estimate the contour with this tongue model (.ktm)."
        ),
    ] = None,
    distances: Annotated[
        str | None,
        typer.Option(metavar="MM,...", help="Each tongue sensor's distance from the tip."),
    ] = None,
    no_contour: Annotated[
        bool, typer.Option("--no-contour", help="Do not estimate a contour from the sensors.")
    ] = False,
    contour_options: ContourOptions,
    sensor_options: SensorOptions,
) -> Summary:
    """Write a page that plays sensors, contours or a simulation with their audio and labels."""
    with show_progress("Building the page"):
        viewer = kt.workflows.build_viewer(
            files,
            labels=labels,
            audio=audio,
            tier=tier,
            channel=channel,
            tongue=split_names(sensors),
            lips=split_names(lips),
            gestures=gestures,
            model=None if model is None else load_tongue_model(model),
            distances=None if distances is None else parse_numbers(distances, "--distances"),
            contour=not no_contour,
            **parse_reading_options(contour_options, sensor_options),
        )
    for note in viewer.notes:
        print_message(note)
    viewer.map_notes(render_flags).write(output)
    print_message(f"Wrote {output}, with {format_count(len(viewer.names), 'recording')}")
    return {"recordings": len(viewer.names)}
