"""`kinetract tongue place`: where to glue sensors."""

from pathlib import Path
from typing import Annotated

import typer

from ...data.errors import InputError
from ..console import print_message, print_table
from ..contour_options import ContourOptions
from ..options import ReportOptions, Summary, parse_numbers
from ..tongue_options import ModelArgument, TipOffset, load_tongue_model


def run_command(
    model: ModelArgument,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Held-out contours to evaluate the placement on."),
    ] = None,
    sensors: Annotated[int, typer.Option(metavar="N", help="The number of sensors.")] = 3,
    reach: Annotated[
        str,
        typer.Option(
            metavar="MM,MM", help="The minimum and maximum distance of a sensor from the tip."
        ),
    ] = "10,60",
    spacing: Annotated[
        float, typer.Option(metavar="MM", help="The minimum distance between sensors.")
    ] = 10.0,
    noise: Annotated[
        float,
        typer.Option(metavar="MM", help="The standard deviation of sensor noise, per coordinate."),
    ] = 0.5,
    misplacement: Annotated[
        float,
        typer.Option(
            metavar="MM", help="Report the error after a sensor is misplaced by this distance."
        ),
    ] = 3.0,
    tip_offset: TipOffset = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Also write the positions as a table."),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help="The seed of the trial's sensor noise; 0 by default."
        ),
    ] = None,
    *,
    contour_options: ContourOptions,
    report_options: ReportOptions,
) -> Summary:
    """Find where to glue sensors, in mm from the tip, so that they predict the tongue best."""
    import kinetract as kt

    if output:
        kt.io.check_table_name(output)
    _reject_unused_options(bool(files), seed, contour_options, report_options)
    seed = seed or 0
    tongue = load_tongue_model(model)
    contours = contour_options.read_contours(files) if files else None
    placement = kt.tongue.place_sensors(
        tongue,
        sensors=sensors,
        reach=parse_numbers(reach, "--reach"),
        spacing=spacing,
        noise=noise,
        misplacement=misplacement,
        # If the model stores its tip, --tip describes only the files.
        tip=None if files and tongue.tip_ else contour_options.tip,
        tip_offset=tip_offset,
    )
    trial = kt.tongue.try_placement(placement, contours, seed=seed) if files else None
    for line in placement.describe():
        print_message(line)
    print_message("\nError against the number of sensors, and with even spacing:")
    print_table(placement.by_count.round(2))
    print_message(
        "\nError after a misplacement toward the root, if it is measured and if it is not:"
    )
    print_table(placement.misplacement.round(2))
    print_message(
        "A misplacement beyond --reach can lower the error, because more of the tongue is observed."
    )
    summary: dict[str, object] = {"sensors": sensors, "error_mm": placement.error}
    summary |= {
        f"sensor_{index}_mm": distance for index, distance in enumerate(placement.distances)
    }
    if trial:
        print_message("\n" + trial.describe())
        summary |= {f"{name}_mm": error for name, error in trial.summary().items()}
    if output:
        kt.write_table(placement.to_frame(), output)
        print_message(f"Wrote {output}")
    report_options.write_report(
        lambda: kt.report.placement_report(
            placement, trial or kt.tongue.try_placement(placement, seed=seed), source=str(model)
        )
    )
    return summary


def _reject_unused_options(
    has_files: bool,
    seed: int | None,
    contour_options: ContourOptions,
    report_options: ReportOptions,
) -> None:
    for name, value in vars(contour_options).items():
        if value is None or name == "tip":
            continue
        flag = f"--{name.replace('_', '-')}"
        if name in ("rate", "y_axis"):
            raise InputError(f"sensor placement does not depend on {flag}; omit it")
        if not has_files:
            raise InputError(f"{flag} applies to contour files, and none is given; omit it")
    if seed is not None and not (has_files or report_options.report or report_options.figures):
        raise InputError(
            "--seed applies only to a trial; omit it, or add contour files or --report"
        )
