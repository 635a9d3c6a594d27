"""`kinetract learn`: learn a map from a table."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import kinetract as kt

from ..console import print_message, print_table, print_table_written, show_progress
from ..options import ModelOutput, ReportOptions, Summary, parse_numbers, split_names
from ..saving import save_model
from ..subsets import ByColumns, get_subset_path, write_subset_report
from ..table_options import GroupColumns, TableFiles, TableOptions

if TYPE_CHECKING:
    import pandas as pd

_LEARNERS = {
    "linear": "Linear",
    "radial": "RadialBasis",
    "network": "NeuralNetwork",
    "local": "LocalRegression",
}


def run_command(
    files: TableFiles,
    *,
    inputs: Annotated[
        str, typer.Option(metavar="COLUMN,...", help="The input columns: articulators.")
    ],
    outputs: Annotated[str, typer.Option(metavar="COLUMN,...", help="The output columns: tasks.")],
    output: ModelOutput,
    group: GroupColumns = None,
    by: ByColumns = None,
    table_options: TableOptions,
    input_noise: Annotated[
        str | None,
        typer.Option(
            metavar="STD,...",
            help="Correct for noise in the inputs: one standard deviation, or one per input.",
        ),
    ] = None,
    learner: Annotated[
        Literal["linear", "radial", "network", "local"] | None,
        typer.Option(help="Use this learner, instead of the best by held-out error."),
    ] = None,
    precision: Annotated[
        float | None,
        typer.Option(
            metavar="NUMBER", help="For local regression: one fixed kernel of this precision."
        ),
    ] = None,
    degree: Annotated[
        int | None, typer.Option(metavar="N", help="For local regression: the polynomial degree.")
    ] = None,
    report_options: ReportOptions,
) -> Summary:
    """Learn a forward map from input to output columns, with its Jacobian."""
    from ...workflows.studies import describe_subset

    by_columns = split_names(by)
    model_path = table_path = output
    if by_columns and output.suffix.lower() == ".ktm":
        table_path = output.with_name(f"{output.stem}-scores.csv")
    elif by_columns:
        kt.io.check_table_name(output)
        model_path = output.with_suffix(".ktm")
    create_learner = partial(_create_learner, learner, precision, degree)
    noise_std = None if input_noise is None else parse_numbers(input_noise, "--input-noise")
    table = table_options.read_table(files)
    groups = None if group is None else split_names(group)

    def learn_subset(rows: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
        forward = kt.workflows.learn_from_table(
            rows,
            inputs=split_names(inputs),
            outputs=split_names(outputs),
            groups=groups,
            learner=create_learner(),
            input_noise=noise_std,
        )
        return forward, rows

    with show_progress("Learning"):
        results = kt.workflows.apply_by(learn_subset, table, by_columns)
    for key, (forward, rows) in results.items():
        if key:
            print_message(f"\n{describe_subset(key)}")
        notes = [f"Read {table.attrs['source']}. {_print_scores(forward, rows, groups)}"]
        save_model(forward, get_subset_path(model_path, key), files)
        write_subset_report(report_options, key, partial(_build_report, forward, rows, notes))
    scores = kt.workflows.stack_results(
        {key: result[0].summary() for key, result in results.items()}
    )
    if by_columns:
        print_table_written(kt.write_table(scores, table_path), table_path)
    return scores.to_dict("records")


def _print_scores(forward: Any, table: pd.DataFrame, groups: list[str] | None) -> str:
    """Print a map's held-out errors and warnings, and return the description of its folds."""
    group_columns = kt.io.find_group_columns(table, groups)
    group_count = len(table[group_columns].drop_duplicates()) if group_columns else 0
    fold_description = (
        f"whole groups ({group_count:,} by {', '.join(group_columns)})"
        if group_count > 1
        else "blocks of rows"
    )
    count = forward.n_dropped_
    dropped = f" ({count:,} dropped for missing values or extreme inputs)" if count else ""
    description = (
        f"Learned from {forward.n_samples_:,} rows{dropped}, "
        f"holding out {fold_description} in turn."
    )
    print_message(f"{description} Held-out error:")
    summary = forward.summary()
    scores = summary.loc[:, :"linear_r2"].assign(effective_rows=summary["effective_rows"])
    print_table(scores.rename(columns={"r2": "R²", "linear_r2": "linear_R²"}))
    for message in [*kt.io.list_map_findings(forward), *kt.io.list_map_warnings(forward)]:
        print_message(message)
    return description


def _build_report(forward: Any, table: pd.DataFrame, notes: list[str]) -> Any:
    return kt.report.map_report(forward, table, notes=notes)


def _create_learner(learner: str | None, precision: float | None, degree: int | None) -> Any:
    if precision is None and degree is None:
        return None if learner is None else getattr(kt, _LEARNERS[learner])()
    if learner not in (None, "local"):
        raise kt.InputError(f"--precision and --degree require --learner local, got {learner}")
    return kt.LocalRegression(precision=precision, degree=degree)
