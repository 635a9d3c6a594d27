"""Inversion of a map for each row of a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.errors import InputError
from ..data.estimates import has_simulated_frames
from ..data.names import find_column_index
from ..io.predictions import append_columns
from ..io.table_selection import find_group_columns, get_numeric_columns
from ..maps.inverse import InverseSolution, select_output_names, solve_inverse


def invert_table(
    forward: Any,
    table: pd.DataFrame,
    *,
    outputs: Sequence[str] | None = None,
    initial: Mapping[str, float] | None = None,
    trajectory: bool | None = None,
    groups: Sequence[str] | None = None,
    null_space: bool = False,
) -> pd.DataFrame:
    """Append to each row of a table the inputs at which a map gives that row's outputs.

    Parameters
    ----------
    forward : ForwardMap
        A map with named inputs and outputs.
    table : DataFrame
        One row per target.
    outputs : sequence of str, optional
        The outputs to match. By default, all for which `table` has a column.
    initial : dict of str to float, optional
        Preferred values of some inputs; the others keep their neutral or mean value.
    trajectory : bool, optional
        As in `solve_inverse`.
    groups : sequence of str, optional
        Columns that identify a recording. By default, ``recording`` if the table has it, or
        ``score`` in a table of several simulations.
    null_space : bool, default False
        Add an orthonormal basis of the null space at each solution.

    Returns
    -------
    DataFrame
        `table` with new columns. An input ``JA`` and an output ``F1`` give ``JA_estimated``,
        ``F1_residual`` (predicted minus target) and, with `null_space`, ``null0_JA``, ``null1_JA``
        and so on. ``converged`` and ``unreachable`` are as in `InverseSolution`, and
        ``attrs["is_trajectory"]`` tells whether the rows were smoothed.
    """
    if not (getattr(forward, "input_names", None) and getattr(forward, "output_names", None)):
        raise InputError("the map has no column names; learn it from a table", parameter="forward")
    names = _select_outputs(forward, table, outputs)
    is_stacked_simulation = "score" in table and has_simulated_frames(list(map(str, table)))
    if groups is None and trajectory is not False and is_stacked_simulation:
        groups = ["score"]
    group_columns = [] if trajectory is False and not groups else find_group_columns(table, groups)
    solution = solve_inverse(
        forward,
        get_numeric_columns(table, names),
        initial=None if initial is None else _complete_initial(forward, initial),
        trajectory=trajectory,
        groups=table.groupby(group_columns, dropna=False).ngroup() if group_columns else None,
        return_solution=True,
    )
    residuals = dict(zip(forward.output_names, solution.residuals.T, strict=True))
    has_no_target = np.isnan(solution.targets).all(axis=1)
    columns: list[tuple[str, Any]] = [
        *zip((f"{name}_estimated" for name in forward.input_names), solution.inputs.T, strict=True),
        *((f"{name}_residual", residuals[name]) for name in names),
        ("converged", pd.arrays.BooleanArray(solution.converged, has_no_target)),
        ("unreachable", pd.arrays.BooleanArray(solution.unreachable, has_no_target)),
    ]
    result = append_columns(
        table, columns + (_tabulate_null_spaces(solution) if null_space else [])
    )
    result.attrs = {**table.attrs, "outputs": tuple(names), "is_trajectory": solution.is_trajectory}
    return result


def _select_outputs(forward: Any, table: pd.DataFrame, outputs: Sequence[str] | None) -> list[str]:
    """Return the map's spelling of the outputs to match."""
    if outputs is None:
        return select_output_names(table, forward.output_names)
    return list(dict.fromkeys(_match_names(outputs, forward.output_names, "outputs")))


def _complete_initial(forward: Any, initial: Mapping[str, float]) -> pd.DataFrame:
    """Return the default pose, with the values of `initial` substituted by name."""
    default = forward.domain_.mean if hasattr(forward, "domain_") else forward.neutral
    pose = pd.DataFrame([default], columns=forward.input_names)
    pose[_match_names(list(initial), forward.input_names, "initial")] = [list(initial.values())]
    return pose


def _match_names(names: Sequence[str], known_names: Sequence[str], parameter: str) -> list[str]:
    """Return the map's spelling of each name."""
    return [known_names[find_column_index(known_names, name, f"`{parameter}`")] for name in names]


def _tabulate_null_spaces(solution: InverseSolution) -> list[tuple[str, Any]]:
    """Return one column per basis vector and input, padded with NaN."""
    bases = solution.compute_null_spaces()
    values = np.full((*solution.inputs.shape, max(basis.shape[1] for basis in bases)), np.nan)
    for row, basis in enumerate(bases):
        values[row, :, : basis.shape[1]] = basis
    return [
        (f"null{vector}_{name}", values[:, index, vector])
        for vector in range(values.shape[2])
        for index, name in enumerate(solution.forward.input_names)
    ]
