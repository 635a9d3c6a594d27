"""`kinetract tongue align`: register one recording to another."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import kinetract as kt

from ..console import print_message, show_progress
from ..contour_options import ContourOptions
from ..options import ReportOptions, Summary, TableOutput, split_names


def run_command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE", help="The recording to transform: contour files, or a directory."
        ),
    ],
    *,
    to: Annotated[
        list[Path],
        typer.Option(metavar="FILE", help="The fixed recording: a file or directory. Repeatable."),
    ],
    output: TableOutput,
    controls: Annotated[
        str | None,
        typer.Option(
            metavar="ITEM,...", help="Align on these items alone, as in pata,poto; '*' for all."
        ),
    ] = None,
    control_column: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="The column that contains --controls; label by default."
        ),
    ] = None,
    palate: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Align on palates: the trace of the recording to transform."
        ),
    ] = None,
    to_palate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The palate trace of the fixed recording.")
    ] = None,
    kind: Annotated[
        Literal["rigid", "similarity", "affine"], typer.Option(help="The kind of transform.")
    ] = "rigid",
    compare: Annotated[
        Literal["points", "curves"] | None,
        typer.Option(help="Compare tracked points, or whole curves. Detected by default."),
    ] = None,
    contour_options: ContourOptions,
    report_options: ReportOptions,
) -> Summary:
    """Register one recording to the coordinate frame of another, and write both as one table."""
    from ...report.tongue_summaries import describe_problems

    kt.io.check_table_name(output)
    if (palate is None) != (to_palate is None):
        raise kt.InputError("give both palate traces, --palate and --to-palate, or neither")
    palate_groups = [[palate], [to_palate]] if palate and to_palate else []
    moved, fixed, *traces = contour_options.read_groups([files, to, *palate_groups])
    palates = (traces[0], traces[1]) if traces else None
    with show_progress("Aligning"):
        alignment = kt.align(
            moved,
            to=fixed,
            kind=kind,
            controls=None if controls is None else split_names(controls),
            control_column=control_column,
            palates=palates,
            compare=compare,
        )
    for line in alignment.describe():
        print_message(line)
    table = alignment.joint_table(moved, fixed)
    for line in describe_problems(table.loc[table["point"] == 0, "problem"].to_numpy()):
        print_message(line)
    kt.write_table(table, output)
    print_message(f"Wrote {len(fixed):,} fixed and {len(moved):,} moved contours to {output}")
    report_options.write_report(
        lambda: kt.report.alignment_report(alignment, moved, fixed, palates=palates)
    )
    return {
        "basis": alignment.basis,
        "angle": float(alignment.angle),
        "scale": float(alignment.scale),
        **{
            f"shift_{axis}": float(shift)
            for axis, shift in zip("xyz", alignment.offset, strict=False)
        },
        "displacement": alignment.displacement,
        "uncertainty": alignment.uncertainty,
        "mismatch": alignment.mismatch,
        "overlap": alignment.overlap,
        "local_effect": alignment.local_effect,
    }
