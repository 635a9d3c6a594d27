"""`kinetract batch`: run commands for each speaker of a study."""

import itertools
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import kinetract as kt

from ...data.atomic import write_atomically
from ...data.errors import InputError
from ...data.file_access import declare_output
from .. import app
from ..console import capture_messages, print_message, print_table
from ..options import DirectoryOutput, Summary
from ..paths import expand_wildcards, list_output_parameters


def run_command(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="SPEAKER", help="A file or directory for each speaker.")
    ],
    *,
    run: Annotated[
        list[str],
        typer.Option(
            metavar="COMMAND",
            help="A kinetract command, in quotes. {input} is the speaker's file or directory, "
            "{name} its name and {output} its output directory. Repeat for more steps.",
        ),
    ],
    output: DirectoryOutput,
    jobs: Annotated[
        int, typer.Option(metavar="N", help="The number of parallel jobs; -1 is one per core.")
    ] = -1,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="The address of a Dask scheduler.")
    ] = None,
) -> Summary:
    """Run commands for each speaker, in parallel, and write one summary table.

    Run it again to resume: speakers that are done are not repeated.
    """
    from ...workflows.batches import assign_output_directories

    directories = assign_output_directories([path.absolute() for path in inputs], output.absolute())
    steps = _Steps([_parse_step(line) for line in run], Path.cwd())
    counter = itertools.count(1)
    table = kt.workflows.batch(
        steps,
        inputs,
        output,
        key=repr(steps),
        depends_on=lambda source: steps.list_local_inputs(source, directories[source]),
        jobs=jobs,
        cluster=cluster,
        progress=lambda name, status: print_message(
            f"[{next(counter)}/{len(inputs)}] {name}: {status}"
        ),
    )
    print_table(table.drop(columns="failure"))
    print_message(f"Wrote {output / 'summary.csv'}")
    for path in table.attrs["stacked_tables"]:
        print_message(f"Wrote {output / path.name}, with the rows of all completed speakers")
    failed_speakers = table.loc[table["status"] == "failed", "speaker"].tolist()
    if failed_speakers:
        raise InputError(
            f"{len(failed_speakers)} of {len(inputs)} failed ({', '.join(failed_speakers)}); "
            f"fix the errors in {output / 'summary.csv'}, and run the same command again"
        )
    return table.to_dict("records")


def _parse_step(line: str) -> list[str]:
    try:
        # Doubled, so that the backslashes of a Windows path survive.
        words = shlex.split(line.replace("\\", "\\\\"))
    except ValueError as error:
        raise InputError(f"--run {line!r}: {error}; close its quotes") from None
    words = words[1:] if words[:1] == ["kinetract"] else words
    if app.find_command(words) is None or {"-h", "--help"} & set(words):
        raise InputError(
            f"--run {line!r}: runs no command; start it with one of {', '.join(app.COMMANDS)}"
        )
    return words


@dataclass(frozen=True)
class _Steps:
    """The command lines of one speaker's job."""

    lines: list[list[str]]
    working_directory: Path

    def __call__(self, source: Path, directory: Path) -> list[dict[str, Any]]:
        # A cluster's worker starts elsewhere, and the lines may contain relative paths.
        os.chdir(self.working_directory)
        summaries = []
        log: list[str] = []
        for number, line in enumerate(self.lines, 1):
            arguments = [_expand_fields(word, source, directory) for word in line]
            try:
                with capture_messages(log):
                    summary = app.run_command_line(arguments, output_root=directory)
            except Exception as error:
                for path in self._list_local_paths(source, directory)[1]:
                    declare_output(path)
                raise InputError(app.describe_error(error) or repr(error)) from error
            step = {"step": number} if len(self.lines) > 1 else {}
            rows = summary if isinstance(summary, list) else [summary or {}]
            summaries += [{**step, **row} for row in rows]
        with write_atomically(directory / "log.txt") as temporary_path:
            temporary_path.write_text("".join(f"{text}\n" for text in log), encoding="utf-8")
        return summaries

    def list_local_inputs(self, source: Path, directory: Path) -> list[Path]:
        """List the paths under {output} that no step writes, which a failure must keep."""
        inputs, outputs = self._list_local_paths(source, directory)
        return [path for path in inputs if not any(map(path.is_relative_to, outputs))]

    def _list_local_paths(self, source: Path, directory: Path) -> tuple[list[Path], list[Path]]:
        """List the input paths and the output paths that start with {output}."""
        inputs: list[Path] = []
        outputs: list[Path] = []
        for line in self.lines:
            output_flags = ("-o", *(f"--{name}" for name in list_output_parameters(line[0])))
            for previous_word, word in itertools.pairwise(line):
                prefix, field, remainder = word.partition("{output}")
                if field:
                    is_output = (prefix.rstrip("=") or previous_word) in output_flags
                    path = Path(_expand_fields(field + remainder, source, directory))
                    if is_output:
                        outputs.append(path)
                    else:
                        inputs += expand_wildcards(path)
        return inputs, outputs


def _expand_fields(word: str, source: Path, directory: Path) -> str:
    name = source.name if source.is_dir() else source.stem
    values = {"input": str(source), "output": str(directory), "name": name}
    return re.sub(r"\{(input|output|name)\}", lambda match: values[match[1]], word)
