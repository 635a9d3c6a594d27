"""The tables and maps that `learn`, `predict`, `ucm` and `simulate` read."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import kinetract as kt

from .console import print_message
from .options import split_names

if TYPE_CHECKING:
    import pandas as pd

_BUILT_IN_MAPS = {"tract": "VocalTract", "formants": "Formants"}

MapArgument = Annotated[
    Path, typer.Argument(metavar="MAP", help='A .ktm map, or the word "tract" or "formants".')
]
TableFiles = Annotated[
    list[Path],
    typer.Argument(metavar="TABLE", help="CSV, TSV, Excel, R or Parquet files, or a directory."),
]
GroupColumns = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN,...",
        help="The columns that group correlated rows; by default, recording.",
    ),
]


@dataclass(frozen=True)
class TableOptions:
    """The option that filters the rows of a table."""

    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=VALUE,...", help="Use only these rows, as in speaker=F01. Repeatable."
        ),
    ] = None

    def parse_where(self) -> dict[str, list[str]]:
        """Parse the row filter.

        Returns
        -------
        dict of str to list of str
            The accepted values of each column.
        """
        where = {}
        for condition in self.where or ():
            name, _, values = (part.strip() for part in condition.partition("="))
            if name in where:
                raise kt.InputError(f"--where names {name} twice; list its values as {name}=A,B")
            where[name] = split_names(values) or [""]
        return where

    def read_table(self, files: list[Path]) -> pd.DataFrame:
        """Read tables, apply the row filter, and print the row counts.

        Parameters
        ----------
        files : list of Path
            Table files or directories.

        Returns
        -------
        DataFrame
            The rows that match every ``--where`` condition.
        """
        table = kt.read_table(files, where=self.parse_where())
        total_count = sum(row_count for _, row_count in table.attrs["files"])
        filter_note = (
            f", {len(table):,} of them where {' and '.join(self.where)}" if self.where else ""
        )
        print_message(f"Read {table.attrs['source']}: {total_count:,} rows{filter_note}")
        return table


def is_map_argument(path: Path) -> bool:
    """Check whether a positional argument names a map rather than a table.

    Parameters
    ----------
    path : Path
        The argument.

    Returns
    -------
    bool
        True for a ``.ktm`` file or the name of a built-in map.
    """
    return path.suffix.lower() == ".ktm" or str(path).lower() in _BUILT_IN_MAPS


def load_map(path: Path) -> Any:
    """Load the map that an argument names.

    Parameters
    ----------
    path : Path
        A ``.ktm`` file, or "tract" or "formants" for a built-in map.

    Returns
    -------
    ForwardMap
        The map.
    """
    class_name = _BUILT_IN_MAPS.get(str(path).lower())
    forward = getattr(kt, class_name)() if class_name else kt.load(path)
    if not isinstance(forward, kt.ForwardMap):
        raise kt.InputError(
            f"{path}: expected a map, got a {type(forward).__name__}; "
            "create one with `kinetract learn`"
        )
    return forward
