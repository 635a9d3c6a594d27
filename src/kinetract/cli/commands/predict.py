"""`kinetract predict`: apply a map to a table."""

from typing import Annotated

import typer

import kinetract as kt

from ..console import print_message, print_table, print_table_written, show_progress
from ..options import Summary, TableOutput, split_names
from ..table_options import MapArgument, TableFiles, TableOptions, load_map


def run_command(
    model: MapArgument,
    files: TableFiles,
    *,
    output: TableOutput,
    jacobian: Annotated[
        bool, typer.Option("--jacobian", help="Add the derivative of each output by each input.")
    ] = False,
    std: Annotated[bool, typer.Option("--std", help="Add standard deviations.")] = False,
    inputs: Annotated[
        str | None,
        typer.Option(metavar="COLUMN,...", help="The input columns, if not the map's own names."),
    ] = None,
    table_options: TableOptions,
) -> Summary:
    """Predict a map's outputs, and its Jacobian, for each row of a table."""
    kt.io.check_table_name(output)
    forward = load_map(model)
    table = table_options.read_table(files)
    with show_progress("Predicting"):
        result = kt.io.build_prediction_table(
            forward, table, inputs=split_names(inputs) or None, jacobian=jacobian, std=std
        )
    errors = kt.io.compute_prediction_errors(result)
    if len(errors):
        print_message(
            "Error against the table's own columns (held out only if the map never saw these rows):"
        )
        print_table(errors.rename(columns={"r2": "R²"}))
    incomplete_count, outside_count = (
        int(result["outside"].isna().sum()),
        int(result["outside"].sum()),
    )
    if incomplete_count:
        print_message(f"Rows with a missing input, and so no prediction: {incomplete_count:,}")
    if outside_count:
        print_message(
            f"Rows outside the training data, marked in the column `outside`: {outside_count:,}"
        )
    if result.attrs["unknown"]:
        print_message(
            f"The derivatives by {', '.join(result.attrs['unknown'])} are unknown, "
            "since these inputs did not vary independently in training: their std is infinite."
        )
    print_table_written(kt.write_table(result, output), output)
    counts: dict[str, object] = {"rows": len(result), "rows_outside": outside_count}
    return [{**row, **counts} for row in errors.to_dict("records")] or counts
