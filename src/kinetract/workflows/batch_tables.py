"""Concatenation of the tables that the speakers of a batch wrote under the same name."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from ..data.atomic import write_atomically
from ..data.column_names import make_names_unique
from ..data.errors import InputError
from ..io.tables import read_table, stack_frames
from ..io.write import write_table
from .batch_job import SpeakerJob

_RECORD_NAME = ".stacked.json"
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")


def write_stacked_tables(jobs: Sequence[SpeakerJob], root: Path, reserved_name: str) -> list[Path]:
    """Write one table in `root` for each table name among the outputs of completed jobs.

    Parameters
    ----------
    jobs : sequence of SpeakerJob
        The jobs, in row order. A failed job contributes no rows.
    root : Path
        The output directory of the batch.
    reserved_name : str
        The name of the summary. A table with this name, or with that of a file that no batch
        wrote, gets the prefix ``all-``.

    Returns
    -------
    list of Path
        The tables written. Those of an earlier batch that have no rows any more are deleted.
    """
    record_path = root / _RECORD_NAME
    previous_names = set(json.loads(record_path.read_bytes())) if record_path.is_file() else set()
    paths_by_name: dict[str, dict[str, Path]] = {}
    for job in jobs:
        for path in job.list_outputs():
            if path.suffix.lower() in _TABLE_SUFFIXES and path.parent == job.output_directory:
                paths_by_name.setdefault(path.name, {})[job.output_directory.name] = path
    names = []
    for name, paths in paths_by_name.items():
        while name == reserved_name or ((root / name).exists() and name not in previous_names):
            name = f"all-{name}"
        try:
            template = _build_template(paths)
        except InputError:  # A Python job may write a file that is not a table with a header.
            continue
        write_table(_iterate_chunks(paths, template), root / name)
        names.append(name)
    for name in previous_names.difference(names):
        (root / Path(name).name).unlink(missing_ok=True)
    if names or previous_names:
        with write_atomically(record_path) as temporary_path:
            temporary_path.write_text(json.dumps(names), encoding="utf-8")
    return [root / name for name in names]


def _read_speaker_table(speaker: str, path: Path) -> pd.DataFrame:
    """Read a table, and prepend the column `speaker`."""
    # With nullable types, missing values turn neither TRUE into "True" nor 1 into 1.0.
    table = read_table(path).convert_dtypes()
    names = ["job_speaker" if name == "speaker" else name for name in table.columns]
    table = table.set_axis(make_names_unique(names), axis=1)
    table.insert(0, "speaker", speaker)
    return table


def _build_template(paths: dict[str, Path]) -> pd.DataFrame:
    """Return a few rows with all columns and their types, reading one speaker at a time."""
    column_names, first_rows = [], []
    for speaker, path in paths.items():
        table = _read_speaker_table(speaker, path)
        column_names += list(table.columns)
        # The type of an empty column is arbitrary, so it must not affect the common type.
        first_rows.append(table.dropna(axis=1, how="all").head(1).copy())
    return stack_frames(first_rows).reindex(columns=list(dict.fromkeys(column_names)))


def _iterate_chunks(paths: dict[str, Path], template: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield each speaker's table with the columns and types of `template`."""
    for speaker, path in paths.items():
        table = _read_speaker_table(speaker, path).dropna(axis=1, how="all")
        yield stack_frames([template, table]).iloc[len(template) :]
