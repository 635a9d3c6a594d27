"""`kinetract reproduce qin2009`: the adaptation experiments of the 2009 paper."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ...data.errors import InputError
from ...data.unused_options import reject_unused_options
from ..console import print_message, print_table, show_progress
from ..contour_options import ContourOptions
from ..options import DirectoryOutput, Seed, Summary


def run_command(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            help="One or two sessions of a speaker, each a contour file or a directory. "
            "Without them, simulated contours are used.",
        ),
    ] = None,
    *,
    output: DirectoryOutput,
    draws: Annotated[
        int,
        typer.Option(
            min=1, max=100, metavar="N", help="The number of random draws of the new contours."
        ),
    ] = 10,
    seed: Seed = 0,
    contour_options: ContourOptions,
) -> Summary:
    """Run both tasks of Qin and Carreira-Perpiñán (2009), beside kinetract's own adapt."""
    import kinetract as kt

    from ...papers.qin2009.results import DEFAULT_CONTOUR_COUNT, TASKS

    if len(files or ()) > 2:
        raise InputError(
            f"expected at most two sessions, got {len(files or ())}; use one directory for each"
        )
    if not files:
        reject_unused_options(asdict(contour_options), "without contour files")
    sessions = contour_options.read_groups([[file] for file in files]) if files else []
    with show_progress("Adapting"):
        result = kt.workflows.reproduce_qin2009(*sessions, draws=draws, seed=seed)
    print_message(result.origin)
    for task, name in TASKS.items():
        print_message(f"Task {task}, {name}: mean error ({result.first.unit or 'stored units'})")
        print_table(result.table(task).round(2))

    kt.write_table(result.draws, output / "draws.csv")
    kt.write_table(result.timings, output / "timings.csv")
    kt.write_table(result.recovered_transforms, output / "recovered-transform.csv")
    for x_variable in ("contours", "landmarks"):
        kt.write_table(result.summarize_errors(x_variable), output / f"error-by-{x_variable}.csv")
    report = kt.report.qin2009_report(result)
    report.write(output / "index.html")
    report.write_figures(output / "figures")
    print_message(f"Wrote {output / 'index.html'}, with its tables and figures")
    errors = result.summarize_errors("contours")
    return errors[errors["contours"] == DEFAULT_CONTOUR_COUNT].to_dict("records")
