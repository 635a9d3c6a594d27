"""An uncontrolled-manifold analysis of a token table, with tasks given as maps or as formulas."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ..data.errors import InputError
from ..data.unused_options import reject_unused_options
from ..io.table_selection import find_columns, select_map_inputs
from ..ucm.manifold import ManifoldStudy
from ..ucm.tasks import SensorDistance, WeightedSum, find_sensor_columns


def analyze_manifold(
    table: pd.DataFrame,
    maps: Mapping[str, Any] | None = None,
    *,
    distances: Sequence[Sequence[str]] = (),
    sums: Sequence[Sequence[str]] = (),
    inputs: Sequence[str] | None = None,
    **options: Any,
) -> ManifoldStudy:
    """Test tasks on a table of tokens, as ``kinetract ucm`` does.

    Parameters
    ----------
    table : DataFrame
        One row per token. Columns are matched regardless of letter case and punctuation.
    maps : mapping of str to ForwardMap, optional
        Task sets by name. They must have input names.
    distances : sequence of (str, str), default ()
        Pairs of sensors. The distance of each pair is one task set.
    sums : sequence of sequence of str, default ()
        The terms of each weighted sum, as in `control.WeightedSum`. Each sum is one task set.
    inputs : sequence of str, optional
        The input columns, if there are no `maps`. By default, those that the tasks depend on.
    **options
        `conditions`, `baseline` and the other arguments of `uncontrolled_manifold`.

    Returns
    -------
    ManifoldStudy
        The analysis; its `table` holds the verdicts.

    Examples
    --------
    >>> import numpy as np
    >>> forces = np.random.default_rng(0).normal(size=(120, 3))
    >>> forces[:60] -= 0.7 * forces[:60].mean(axis=1, keepdims=True)
    >>> table = pd.DataFrame(forces, columns=[*"abc"]).assign(phase=["hold"] * 60 + ["rest"] * 60)
    >>> study = analyze_manifold(table, sums=[[*"abc"]], conditions="phase", baseline=["rest"])
    >>> study.table[["condition", "task", "verdict"]].values.tolist()
    [['hold', 'sum(a,b,c)', 'controlled']]
    """
    tasks = dict(maps or {})
    if not (tasks or distances or sums):
        raise InputError("there is no task; pass a map, `distances` or `sums`", parameter="maps")
    for pair in distances:
        if isinstance(pair, str) or len(pair) != 2:
            raise InputError(
                f"`distances` needs two sensor names, such as UL and LL, got {pair!r}",
                parameter="distances",
                value=pair,
            )
    for name, forward in tasks.items():
        if not getattr(forward, "input_names", None):
            raise InputError(
                f"{name}: its inputs have no names; learn the map from a table",
                parameter="maps",
                value=name,
            )
    if tasks:
        reject_unused_options({"inputs": inputs}, "with a map, which names its own inputs")
        input_names = list(next(iter(tasks.values())).input_names)
    else:
        requested_names = inputs or _list_task_columns(table, distances, sums)
        input_names = list(dict.fromkeys(find_columns(table, requested_names)))
    for first, second in distances:
        tasks[f"distance({first},{second})"] = SensorDistance(first, second, inputs=input_names)
    for terms in sums:
        tasks[f"sum({','.join(terms)})"] = WeightedSum(terms, inputs=input_names)
    poses = select_map_inputs(table, input_names)
    return ManifoldStudy(tasks, table.assign(**{name: poses[name] for name in poses}), **options)


def _list_task_columns(
    table: pd.DataFrame, distances: Sequence[Sequence[str]], sums: Sequence[Sequence[str]]
) -> list[str]:
    """Return the columns on which the distances and sums depend."""
    sensors = [sensor for pair in distances for sensor in pair]
    return [
        *(name for sensor in sensors for name in find_sensor_columns(table, sensor).values()),
        *(name for terms in sums for name in WeightedSum(terms).input_names),
    ]
