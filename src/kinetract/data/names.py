"""Matching of column and sensor names, ignoring letter case, spacing and punctuation."""

import difflib
import functools
import re
from collections.abc import Sequence

from .errors import InputError

_IGNORED_CHARACTERS = re.compile(r"[\s_.()\[\]（）-]+")
_MAX_LISTED_COLUMNS = 40


@functools.lru_cache(maxsize=1024, typed=True)
def normalize_name(name: object) -> str:
    """Remove the letter case, spacing and punctuation that spreadsheets and R alter.

    Parameters
    ----------
    name : object
        Column or sensor name; converted with `str`.

    Returns
    -------
    str
        Comparison key. Two names match if their keys are equal.

    Examples
    --------
    >>> normalize_name("Time (ms)"), normalize_name("time..ms.")
    ('timems', 'timems')
    """
    return _IGNORED_CHARACTERS.sub("", str(name)).casefold()


def find_column_index(column_names: Sequence[object], requested_name: str, source: object) -> int:
    """Find a column by name.

    An exact match takes precedence over a case-insensitive match, which takes precedence over a
    match under `normalize_name`.

    Parameters
    ----------
    column_names : sequence
        Column names of the table.
    requested_name : str
        Name to look up.
    source : str or path-like
        Name of the table, for error messages.

    Returns
    -------
    int
        Index into `column_names`.

    Raises
    ------
    InputError
        If no column matches, or several match equally well.
    """
    for get_key in (str, lambda name: str(name).casefold(), normalize_name):
        requested_key = get_key(requested_name)
        matches = [i for i, name in enumerate(column_names) if get_key(name) == requested_key]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(
                f"{source}: {len(matches)} columns are named {requested_name!r}; rename one"
            )
    name_by_key = {normalize_name(name): name for name in column_names}
    similar_keys = difflib.get_close_matches(normalize_name(requested_name), name_by_key, n=1)
    suggestion = f"did you mean {name_by_key[similar_keys[0]]!r}? " if similar_keys else ""
    listing = ", ".join(map(str, column_names[:_MAX_LISTED_COLUMNS]))
    if len(column_names) > _MAX_LISTED_COLUMNS:
        listing += ", ..."
    raise InputError(
        f"{source}: no column {requested_name!r}; {suggestion}The columns are {listing}"
    )
