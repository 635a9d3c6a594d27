"""`kinetract ucm`: test which task a speaker controls."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import kinetract as kt

from ...data.unused_options import reject_unused_options
from ..console import print_message, print_table, print_table_written, show_progress
from ..options import ReportOptions, Seed, Summary, TableOutput, split_names
from ..subsets import ByColumns, get_subset_path, write_subset_report
from ..table_options import GroupColumns, TableOptions, is_map_argument, load_map

if TYPE_CHECKING:
    import pandas as pd

    from ...workflows.studies import SubsetKey

_COLUMNS_METAVAR = "COLUMN,..."


def run_command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="MAP|TABLE",
            help="A .ktm map for each task set (or the words tract, formants), and the tokens.",
        ),
    ],
    *,
    output: TableOutput,
    distance: Annotated[
        list[str] | None,
        typer.Option(metavar="SENSOR,SENSOR", help="A task without a map, as UL,LL. Repeatable."),
    ] = None,
    sums: Annotated[
        list[str] | None,
        typer.Option(
            "--sum", metavar="TERM,...", help="A task without a map, as a,-b,0.5*c. Repeatable."
        ),
    ] = None,
    inputs: Annotated[
        str | None,
        typer.Option(
            metavar=_COLUMNS_METAVAR,
            help="The articulators, for --distance and --sum. By default, the task's own columns.",
        ),
    ] = None,
    condition: Annotated[
        str | None,
        typer.Option(
            metavar=_COLUMNS_METAVAR, help="Test each value, such as each phone, separately."
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL,...",
            help="The conditions in which the task does not matter, to test the others against.",
        ),
    ] = None,
    group: GroupColumns = None,
    within: Annotated[
        str | None,
        typer.Option(
            metavar=_COLUMNS_METAVAR, help="Context and rate to remove first: labels or numbers."
        ),
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Test each instant of this normalized time; by default, at."
        ),
    ] = None,
    by: ByColumns = None,
    table_options: TableOptions,
    min_effect: Annotated[
        float | None,
        typer.Option(metavar="RATIO", help="The least contrast for a verdict; by default, 1.6."),
    ] = None,
    target_effect: Annotated[
        float, typer.Option(metavar="RATIO", help="The effect for the column tokens_needed.")
    ] = 2.0,
    no_robust: Annotated[bool, typer.Option("--no-robust", help="Keep outlying tokens.")] = False,
    decoys: Annotated[
        Path | None,
        typer.Option(
            metavar="MAP",
            help="Without --baseline: tasks that the speaker does not control. "
            "By default, distances between neighbouring sensors.",
        ),
    ] = None,
    no_decoys: Annotated[bool, typer.Option("--no-decoys", help="Use no decoys at all.")] = False,
    level: Annotated[float, typer.Option(metavar="ALPHA", help="The significance level.")] = 0.05,
    palate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A palate trace to draw in the figures.")
    ] = None,
    pharynx: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A pharynx trace to draw in the figures.")
    ] = None,
    seed: Seed = 0,
    report_options: ReportOptions,
) -> Summary:
    """Test which task a speaker controls, by the uncontrolled manifold."""
    from ...io.files import make_distinct_names
    from ...io.sensors.traces import read_trace
    from ...workflows.studies import describe_subset

    kt.io.check_table_name(output)
    map_files = list(filter(is_map_argument, files))
    tables = [file for file in files if file not in map_files]
    if not tables or not (map_files or distance or sums):
        raise kt.InputError(
            "give a token table and a task: --distance, --sum or a .ktm map from `kinetract learn`"
        )
    if decoys and no_decoys:
        raise kt.InputError("give --decoys or --no-decoys, not both")
    if baseline is not None:
        reject_unused_options({"decoys": decoys, "no_decoys": no_decoys or None}, "with --baseline")
    if report_options.report is None and report_options.figures is None:
        reject_unused_options(
            {"palate": palate, "pharynx": pharynx}, "without --report or --figures"
        )
    traces = {"pal": palate, "pha": pharynx}
    walls = [read_trace(path, part=part) for part, path in traces.items() if path]
    table = table_options.read_table(tables)
    by_columns = kt.io.find_columns(table, split_names(by))
    keys = list(kt.workflows.apply_by(len, table, by_columns))
    paths = {path: _find_map_paths(path, keys) for path in filter(None, [*map_files, decoys])}

    def analyze_subset(rows: pd.DataFrame) -> kt.control.ManifoldStudy:
        key = tuple((name, str(rows[name].iloc[0])) for name in by_columns)
        maps = [load_map(paths[path][key]) for path in map_files]
        return kt.workflows.analyze_manifold(
            rows,
            dict(zip(make_distinct_names(map_files), maps, strict=True)),
            distances=[*map(split_names, distance or ())],
            sums=[*map(split_names, sums or ())],
            inputs=_split_optional(inputs),
            conditions=split_names(condition),
            baseline=_split_optional(baseline),
            groups=_split_optional(group),
            within=split_names(within),
            time=_split_optional(time),
            min_effect=min_effect,
            target_effect=target_effect,
            robust=not no_robust,
            decoys=load_map(paths[decoys][key]) if decoys else not no_decoys,
            level=level,
            seed=seed,
        )

    with show_progress("Testing"):
        studies = kt.workflows.apply_by(analyze_subset, table, by_columns)
    for key, study in studies.items():
        if key:
            used_files = "".join(f", with {path[key]}" for path in paths.values())
            print_message(f"\n{describe_subset(key)}{used_files}")
        _print_results(study)
    result = kt.workflows.stack_results({key: study.table for key, study in studies.items()})
    if baseline is None:
        print_message(
            "This test has little power on speech. Add --baseline, with the conditions in which "
            "the task does not matter, to test each other condition against them."
        )
    print_table_written(kt.write_table(result, output), output)
    for key, study in studies.items():
        source = ", ".join(filter(None, [table.attrs["source"], describe_subset(key)]))
        write_subset_report(
            report_options, key, partial(_build_report, study, source=source, walls=walls)
        )
    summaries = {key: study.summary() for key, study in studies.items()}
    return kt.workflows.stack_results(summaries).to_dict("records")


def _split_optional(text: str | None) -> list[str] | None:
    return None if text is None else split_names(text)


def _find_map_paths(path: Path, keys: list[SubsetKey]) -> dict[SubsetKey, Path]:
    """Return each subset's own map if `learn --by` wrote any, and otherwise the shared one."""
    from ...workflows.studies import describe_subset

    subset_paths = {key: get_subset_path(path, key) for key in keys}
    if (
        keys == [()]
        or path.suffix.lower() != ".ktm"
        or not any(map(Path.exists, subset_paths.values()))
    ):
        return dict.fromkeys(keys, path)
    for key, subset_path in subset_paths.items():
        if not subset_path.exists():
            raise kt.InputError(
                f"{describe_subset(key)}: {subset_path} does not exist, although other subsets "
                "have their own map; create it with `kinetract learn` and --by"
            )
    return subset_paths


def _build_report(study: kt.control.ManifoldStudy, *, source: str, walls: list) -> kt.report.Report:
    return kt.report.manifold_report(study, source=source, walls=walls)


def _print_results(study: kt.control.ManifoldStudy) -> None:
    print_message(study.describe())
    print_table(study.tabulate_verdicts())
    for note in study.notes():
        print_message(note)
    print_table(study.summary())
