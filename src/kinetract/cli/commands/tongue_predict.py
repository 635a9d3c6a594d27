"""`kinetract tongue predict`: whole contours from landmarks, or from sensors."""

from collections.abc import Iterable
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import kinetract as kt

from ...measure.memory import release_free_memory
from ..console import print_message, print_table_written, show_progress
from ..contour_options import ContourOptions, DataFiles
from ..options import ReportOptions, Summary, TableOutput, parse_numbers, split_names
from ..sensor_options import QualityOptions, SensorOptions
from ..session_options import MidlineSensors, SensorDistances
from ..tongue_options import ModelArgument, TipOffset, load_tongue_model

if TYPE_CHECKING:
    import pandas as pd

_DEFAULT_POINT_COUNT = 21


def run_command(
    model: ModelArgument,
    files: DataFiles,
    *,
    output: TableOutput,
    sensors: MidlineSensors = None,
    distances: SensorDistances = None,
    points: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help=f"Points in a contour from sensors; {_DEFAULT_POINT_COUNT} by default.",
        ),
    ] = None,
    no_walls: Annotated[
        bool, typer.Option("--no-walls", help="Let contours cross the palate and pharynx wall.")
    ] = False,
    tip_offset: TipOffset = None,
    contour_options: ContourOptions,
    sensor_options: SensorOptions,
    quality_options: QualityOptions,
    report_options: ReportOptions,
) -> Summary:
    """Predict whole contours from the landmarks of contour files, or from EMA sensors."""
    kt.io.check_table_name(output)
    tongue = load_tongue_model(model)
    if sensors is None:
        sorted_files = kt.io.group_files_by_kind(files, format=contour_options.format)
        contour_files = sorted_files.require_contours(
            format=contour_options.format, scale=contour_options.scale
        )
        flesh_options = {"distances": distances, "points": points, "tip_offset": tip_offset}
        _reject_options(
            flesh_options
            | {"no_walls": no_walls or None}
            | {name: value or None for name, value in asdict(quality_options).items()}
            | _get_exclusive_options(sensor_options, contour_options),
            "sensor",
        )
        result = kt.tongue.reconstruct(tongue, contour_options.read_contours(contour_files))
        _write_predictions(result.describe(), result.tables(), output)
        report_options.write_report(
            lambda: kt.report.reconstruction_report(result, source=str(model))
        )
        return result.summary()

    # With sensors, --tip refers to the model's point order.
    _reject_options(
        _get_exclusive_options(contour_options, sensor_options) | {"tip": None}, "contour"
    )
    if len(names := split_names(sensors)) < 2:
        raise kt.InputError(
            f"--sensors must be two or more names, such as TT,TB,TD, got {sensors!r}"
        )
    if no_walls and (sensor_options.palate or sensor_options.pharynx):
        raise kt.InputError("--no-walls would ignore --palate and --pharynx; omit one of them")
    recordings = replace(sensor_options, low_pass=None).read_recordings(files)
    _ = [len(recording.times) for recording in recordings]  # Raises without a frame rate.
    prediction = kt.workflows.predict_sensor_contours(
        recordings,
        tongue,
        names=names,
        distances=None if distances is None else parse_numbers(distances, "--distances"),
        n_points=_DEFAULT_POINT_COUNT if points is None else points,
        walls=not no_walls,
        tip=contour_options.tip,
        tip_offset=tip_offset,
        low_pass=sensor_options.low_pass,
        **quality_options.parse_options(),
    )
    del recordings  # Frees the sensors that the prediction does not use.
    release_free_memory()
    sessions = prediction.sessions
    _write_predictions(prediction.describe(), prediction.generate_tables(), output)
    report_options.write_report(
        lambda: kt.report.add_quality_section(kt.report.flesh_report(sessions), prediction.quality)
    )
    return [session.summary() for session in sessions]


def _get_exclusive_options(
    group: ContourOptions | SensorOptions, other: object
) -> dict[str, object]:
    names = (field.name for field in fields(group))
    return {name: getattr(group, name) for name in names if not hasattr(other, name)}


def _reject_options(options: dict[str, object], kind: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise kt.InputError(f"--{name.replace('_', '-')} is only for {kind} files; omit it")


def _write_predictions(lines: list[str], tables: Iterable[pd.DataFrame], output: Path) -> None:
    for line in lines:
        print_message(line)
    with show_progress("Predicting"):
        row_count = kt.write_table(tables, output)
    print_table_written(row_count, output)
