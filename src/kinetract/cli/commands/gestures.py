"""`kinetract gestures`: from labelled recordings to a table of gesture landmarks."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import kinetract as kt

from ...data.formatting import format_count
from ..console import print_message, print_table_written, show_progress
from ..options import ReportOptions, Summary, TableOutput, split_names, split_pairs
from ..sensor_options import SensorOptions, print_recordings
from ..session_options import LabelDirectory, LipSensors, Tier, TongueSensors
from ..subsets import ByColumns, write_subset_report


def run_command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="Sensor recordings with their labels, or directories."),
    ],
    *,
    output: TableOutput,
    labels: LabelDirectory = None,
    tier: Tier = None,
    only: Annotated[
        str | None,
        typer.Option(metavar="LABEL,...", help="Keep these labels; all consonants by default."),
    ] = None,
    signal: Annotated[
        str | None,
        typer.Option(
            metavar="[LABEL=]NAME,...",
            help="The signal instead of the phone's own: TT, TTx, -TTx, UL-LL, LA or w=TD,l=TTx.",
        ),
    ] = None,
    sensors: TongueSensors = None,
    lips: LipSensors = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SENSOR:START-END", help="Disregard a sensor, as measure does. Repeatable."
        ),
    ] = None,
    no_quality_control: Annotated[
        bool,
        typer.Option("--no-quality-control", help="Do not detect detached or swapped sensors."),
    ] = False,
    method: Annotated[
        Literal["signed", "mview"],
        typer.Option(help="Landmarks from signed velocity, or by MVIEW's algorithm."),
    ] = "signed",
    threshold: Annotated[
        float,
        typer.Option(
            metavar="FRACTION", help="The fraction of peak velocity that ends a movement."
        ),
    ] = 0.2,
    min_amplitude: Annotated[
        float | None,
        typer.Option(metavar="MM", help="The smallest movement; 0.5 mm by default."),
    ] = None,
    dynamics: Annotated[
        Literal["linear", "ramped", "cubic"] | None,
        typer.Option(help="Also fit the frequency and target of each movement with this model."),
    ] = None,
    free_damping: Annotated[
        bool, typer.Option("--free-damping", help="For --dynamics: fit the damping ratio too.")
    ] = False,
    scores: Annotated[
        Path | None,
        typer.Option(
            metavar="DIRECTORY", help="Also write a fitted score per recording, for simulate."
        ),
    ] = None,
    by: ByColumns = None,
    sensor_options: SensorOptions,
    report_options: ReportOptions,
) -> Summary:
    """Find the landmarks, kinematics and lags of each consonant's gesture."""
    kt.io.check_table_name(output)
    options = sensor_options.parse_options()
    low_pass = options.pop("low_pass")
    recordings = kt.workflows.read_session(files, stored=method == "mview", **options)
    print_recordings(recordings)
    with show_progress("Finding gestures"):
        analysis = kt.workflows.analyze_gestures(
            recordings,
            companions=files,
            labels=labels,
            tier=tier,
            only=split_names(only),
            signal=split_pairs(signal, "--signal") if "=" in (signal or "") else signal,
            tongue=split_names(sensors),
            lips=split_names(lips),
            exclude=exclude or (),
            quality_control=not no_quality_control,
            method=method,
            threshold=threshold,
            low_pass=low_pass,
            min_amplitude=min_amplitude,
            dynamics=dynamics,
            free_damping=free_damping,
            by=split_names(by),
        )
    for line in analysis.describe():
        print_message(line)
    print_table_written(kt.write_table(analysis.round_table(), output), output)
    fitted_scores = kt.workflows.build_gesture_scores(analysis) if scores else {}
    subsets = kt.workflows.apply_by(
        lambda rows: replace(analysis, table=rows.reset_index(drop=True)),
        analysis.table,
        split_names(by),
    )
    for key, subset in subsets.items():
        write_subset_report(report_options, key, partial(_build_report, subset))
    if scores is not None:
        kt.workflows.write_gesture_scores(fitted_scores, scores)
        print_message(f"Wrote {format_count(len(fitted_scores), 'score')} to {scores}")
    return analysis.summary()


def _build_report(analysis: Any) -> Any:
    return kt.report.gesture_report(analysis)
