"""`kinetract tongue compare`: where the tongue differs between conditions."""

from typing import Annotated

import typer

import kinetract as kt

from ..console import print_message, print_table, print_table_written, show_progress
from ..contour_options import ContourOptions
from ..options import ReportOptions, Seed, Summary, TableOutput, split_names
from ..selection_options import SelectionOptions
from ..subsets import ByColumns
from ..table_options import GroupColumns
from ..tongue_options import ContourFiles


def run_command(
    files: ContourFiles,
    *,
    condition: Annotated[
        str, typer.Option(metavar="COLUMN", help="The label column that holds the conditions.")
    ],
    output: TableOutput,
    by: ByColumns = None,
    group: GroupColumns = None,
    alpha: Annotated[
        float, typer.Option(metavar="LEVEL", help="The probability of any false positive.")
    ] = 0.05,
    seed: Seed = 0,
    selection_options: SelectionOptions,
    contour_options: ContourOptions,
    report_options: ReportOptions,
) -> Summary:
    """Compare mean contours between conditions, and test where they differ."""
    kt.io.check_table_name(output)
    contours = selection_options.select_contours(contour_options.read_contours(files))
    with show_progress("Comparing"):
        comparison = kt.workflows.compare_conditions(
            contours,
            condition,
            groups=split_names(group),
            by=split_names(by),
            normalize=selection_options.normalize,
            alpha=alpha,
            estimates=selection_options.estimates,
            seed=seed,
        )
    for note in comparison.notes:
        print_message(note)
    print_table(summary := comparison.summary())
    print_table_written(kt.write_table(comparison.table, output), output)
    notes = [f"Read {contours.describe()}", *comparison.notes]
    report_options.write_report(lambda: kt.report.comparison_report(comparison.table, notes=notes))
    return summary.to_dict("records")
