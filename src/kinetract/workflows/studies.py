"""Repetition of one analysis for each speaker, or any other subset, with one stacked table."""

from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from ..data.errors import InputError
from ..io.table_selection import find_columns
from ..io.tables import stack_frames

type SubsetKey = tuple[tuple[str, str], ...]


def apply_by[T](
    function: Callable[[pd.DataFrame], T], table: pd.DataFrame, by: str | Sequence[str]
) -> dict[SubsetKey, T]:
    """Run an analysis separately on the rows of each speaker, as ``--by`` does.

    Parameters
    ----------
    function : callable
        Takes the rows of one subset, with their original index.
    table : DataFrame
        One row per token, frame or contour.
    by : str or sequence of str
        The columns whose values define the subsets. If empty, the table is one subset.

    Returns
    -------
    dict
        The result for each subset, in sorted order. A key is a tuple of (column, value) pairs,
        with the values as text.

    Examples
    --------
    >>> table = pd.DataFrame({"speaker": ["b", "a", "b"], "F1": [500, 400, 700]})
    >>> means = apply_by(lambda rows: rows[["F1"]].mean().to_frame().T, table, "speaker")
    >>> stack_results(means).values.tolist()
    [['a', 400.0], ['b', 600.0]]
    """
    columns = find_columns(table, by)
    if not columns:
        return {(): function(table)}
    source = table.attrs.get("source", "the table")
    if missing_count := int(table[columns].isna().any(axis=1).sum()):
        raise InputError(
            f"{source}: `by` ({', '.join(columns)}) is empty in {missing_count:,} rows; fill it in",
            parameter="by",
            value=by,
        )
    results = {}
    for values, rows in table.groupby(columns, observed=True):
        key = tuple(zip(columns, map(str, values), strict=True))
        try:
            results[key] = function(rows)
        except InputError as error:
            raise InputError(
                f"{describe_subset(key)}: {error}", parameter=error.parameter, value=error.value
            ) from error
    return results


def stack_results(tables: dict[SubsetKey, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the result tables of `apply_by`, with the subset's columns first.

    Parameters
    ----------
    tables : dict
        A DataFrame for each key of `apply_by`.

    Returns
    -------
    DataFrame
        All rows. A subset column that a table already has is moved to the front. If a result column
        with other values has its name, the subset column gets the suffix ``_label``.
    """
    names = {name: name for name, _ in next(iter(tables))}
    for key, table in tables.items():
        for name, value in key:
            if name in table and (table[name].astype("str") != value).any():
                names[name] = f"{name}_label"
    frames = [
        table.assign(**{names[name]: value for name, value in key}) for key, table in tables.items()
    ]
    stacked = stack_frames(frames) if len(frames) > 1 else frames[0]
    return stacked[[*names.values(), *stacked.columns.drop(list(names.values()))]]


def describe_subset(key: Iterable[tuple[str, str]]) -> str:
    """Format a key of `apply_by` for a message.

    Parameters
    ----------
    key : iterable of (str, str)
        Column names and values.

    Returns
    -------
    str
        For example "speaker=F01".
    """
    return ", ".join(f"{name}={value}" for name, value in key)
