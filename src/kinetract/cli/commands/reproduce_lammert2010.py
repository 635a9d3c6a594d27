"""`kinetract reproduce lammert2010`: the tables and figures of the 2010 paper."""

from typing import Annotated

import typer

from ..console import print_message, print_table, show_progress
from ..options import DirectoryOutput, Seed, Summary


def run_command(
    *,
    output: DirectoryOutput,
    samples: Annotated[
        int,
        typer.Option(
            min=50,
            max=50_000,
            metavar="N",
            help="The number of training poses; the default is the paper's.",
        ),
    ] = 2000,
    seed: Seed = 0,
) -> Summary:
    """Run the experiment of Lammert, Goldstein and Iskarous (2010), beside kinetract's learn."""
    import kinetract as kt

    from ...papers.lammert2010.results import TABLES

    with show_progress("Learning"):
        result = kt.workflows.reproduce_lammert2010(samples=samples, seed=seed)
    for number, method in TABLES.items():
        print_message(f"Table {number}, {method}:")
        print_table(result.table(number).round(2))
        kt.write_table(result.table(number), output / f"table{number}.csv")
    print_message("Mean angle to the true Jacobian (degrees):")
    print_table(result.angles().round(3))

    kt.write_table(result.angles(), output / "angles.csv")
    kt.write_table(result.sweeps, output / "figure2.csv")
    kt.write_table(result.scores, output / "scores.csv")
    report = kt.report.lammert2010_report(result)
    report.write(output / "index.html")
    report.write_figures(output / "figures")
    print_message(
        f"Wrote {output / 'index.html'}, which says where and why these differ from the paper"
    )
    return result.angles().to_dict("records")
