"""`kinetract invert`: find the inputs that produce each row's outputs."""

from typing import Annotated

import typer

import kinetract as kt

from ..console import print_message, print_table, print_table_written, show_progress
from ..options import Summary, TableOutput, parse_numbers, split_names, split_pairs
from ..table_options import GroupColumns, MapArgument, TableFiles, TableOptions, load_map


def run_command(
    model: MapArgument,
    files: TableFiles,
    *,
    output: TableOutput,
    outputs: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN,...", help="The outputs to match; all in the table by default."
        ),
    ] = None,
    initial: Annotated[
        str | None,
        typer.Option(metavar="INPUT=VALUE,...", help="Prefer solutions near these input values."),
    ] = None,
    trajectory: Annotated[
        bool | None,
        typer.Option(help="Whether rows are frames in time, to be smoothed. Detected by default."),
    ] = None,
    group: GroupColumns = None,
    null_space: Annotated[
        bool, typer.Option("--null-space", help="Add a basis of the null space at each solution.")
    ] = False,
    table_options: TableOptions,
) -> Summary:
    """Find articulators that produce the formants or constrictions in each row of a table."""
    kt.io.check_table_name(output)
    pairs = split_pairs(initial, "--initial")
    values = parse_numbers(",".join(pairs.values()), "--initial")
    forward, table = load_map(model), table_options.read_table(files)
    with show_progress("Inverting"):
        result = kt.workflows.invert_table(
            forward,
            table,
            outputs=split_names(outputs) or None,
            initial=dict(zip(pairs, values, strict=True)) or None,
            trajectory=trajectory,
            groups=None if group is None else split_names(group),
            null_space=null_space,
        )
    summary: dict[str, object] = {"rows": len(result)}
    summary |= {name: int(result[name].sum()) for name in ("converged", "unreachable")}
    treatment = "as a trajectory" if result.attrs["is_trajectory"] else "for each row separately"
    target_count = int(result["converged"].count())
    print_message(
        f"Matched {', '.join(result.attrs['outputs'])} {treatment}: {summary['converged']:,} of "
        f"{target_count:,} rows converged, and {summary['unreachable']:,} are unreachable."
    )
    if target_count < len(result):
        print_message(f"Rows without a target, left empty: {len(result) - target_count:,}")
    residuals = result[[f"{name}_residual" for name in result.attrs["outputs"]]].abs()
    print_table(residuals.agg(["median", "max"]).reset_index(names="absolute"))
    print_table_written(kt.write_table(result, output), output)
    return summary
