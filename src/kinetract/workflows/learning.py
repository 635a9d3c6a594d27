"""Learning a forward map from the named columns of a table."""

from collections.abc import Sequence

import pandas as pd

from ..data.errors import InputError
from ..io.table_selection import find_columns, find_group_columns, get_numeric_columns
from ..maps import Learner, learn


def learn_from_table(
    table: pd.DataFrame,
    *,
    inputs: Sequence[str],
    outputs: Sequence[str],
    groups: Sequence[str] | None = None,
    learner: Learner | None = None,
    input_noise: float | Sequence[float] | None = None,
) -> Learner:
    """Fit a forward map to columns of a table, as `kinetract learn` does.

    Parameters
    ----------
    table : DataFrame
        A row per token or frame. Column names match in any letter case.
    inputs, outputs : str or sequence of str
        The articulator columns and the task columns.
    groups : str or sequence of str, optional
        Columns whose rows are held out together; by default `recording`, if there is one. With
        an empty list or no such column, frames in time are held out in blocks.
    learner : Learner, optional
        The estimator to fit; by default `learn` selects one by held-out error.
    input_noise : float or sequence of float, optional
        Standard deviation of the inputs' measurement noise: one value, or one per input.

    Returns
    -------
    Learner
        The fitted map.
    """
    source = table.attrs.get("source", "the table")
    input_names, output_names = find_columns(table, inputs), find_columns(table, outputs)
    names = input_names + output_names
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                f"{source}: {name} is named twice; list each column once",
                parameter="inputs" if name in input_names else "outputs",
                value=name,
            )
    if not input_names or not output_names:
        raise InputError(
            "`inputs` and `outputs` each need at least one column name",
            parameter="outputs" if input_names else "inputs",
        )
    X, Y = get_numeric_columns(table, input_names), get_numeric_columns(table, output_names)
    group_ids = None
    if group_columns := find_group_columns(table, groups):
        group_ids = table.groupby(group_columns, dropna=False, sort=False).ngroup()
        if groups is not None and group_ids.nunique() < 2:
            raise InputError(
                f"{source}: `groups` ({', '.join(group_columns)}) has a single value, so no "
                "group can be held out; omit it",
                parameter="groups",
                value=groups,
            )
    try:
        return (learn if learner is None else learner.fit)(X, Y, group_ids, input_noise=input_noise)
    except InputError as error:
        raise InputError(
            f"{source}: {error}", parameter=error.parameter, value=error.value
        ) from error
