"""`kinetract tongue measure`: the position and shape of each contour."""

from pathlib import Path
from typing import Annotated

import typer

import kinetract as kt

from ..console import print_message, print_table_written, show_progress
from ..contour_options import ContourOptions
from ..options import Summary, TableOutput
from ..selection_options import SelectionOptions
from ..tongue_options import ContourFiles


def run_command(
    files: ContourFiles,
    *,
    output: TableOutput,
    palate: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A palate trace in the frame of the contours."),
    ] = None,
    selection_options: SelectionOptions,
    contour_options: ContourOptions,
) -> Summary:
    """Measure each contour's highest point, root, curvature and palate distance."""
    kt.io.check_table_name(output)
    trace = None
    if palate is None:
        contours = contour_options.read_contours(files)
    elif trace_files := kt.io.group_files_by_kind(palate).traces:
        contours, trace = contour_options.read_contours(files), kt.io.read_traces(trace_files)
    else:
        contours, trace = contour_options.read_groups([files, palate])
    contours, estimates = selection_options.select_contours(contours), selection_options.estimates
    with show_progress("Measuring"):
        if selection_options.normalize:
            contours, estimates = kt.tongue.normalize_speakers(contours, estimates=estimates), False
        table = kt.tongue.measure_contours(contours, palate=trace, estimates=estimates)
    for problem, count in table["problem"][table["problem"] != ""].value_counts().items():
        print_message(f"No measures for {count:,} of them: {problem}")
    print_table_written(kt.write_table(table.round(6), output), output)
    return {"contours": len(table), "measured": int((table["problem"] == "").sum())}
