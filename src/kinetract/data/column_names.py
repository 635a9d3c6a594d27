"""Unique column names for output tables."""

import itertools
from collections.abc import Iterable


def make_names_unique(names: Iterable[str]) -> list[str]:
    """Append ``_2``, ``_3`` and so on to each repetition of a name.

    Parameters
    ----------
    names : iterable of str
        Column names.

    Returns
    -------
    list of str
        Unique names, in the same order. The first occurrence of each name is unchanged.

    Examples
    --------
    >>> make_names_unique(["x", "x", "x_2"])
    ['x', 'x_3', 'x_2']
    """
    original_names = list(names)
    reserved_names = set(original_names)
    unique_names: dict[str, None] = {}
    for name in original_names:
        unique_name = name
        if name in unique_names:
            candidates = (f"{name}_{number}" for number in itertools.count(2))
            unique_name = next(itertools.filterfalse(reserved_names.__contains__, candidates))
            reserved_names.add(unique_name)
        unique_names[unique_name] = None
    return list(unique_names)
