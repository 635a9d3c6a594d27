"""Formatting of counts and lists for messages."""

from collections.abc import Iterable

_MAX_NAME_LENGTH = 60


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun.

    Parameters
    ----------
    count : int
        The count.
    noun : str
        A singular noun with a regular plural.

    Returns
    -------
    str
        For example "1 row" or "1,200 rows".
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: Iterable[object], max_count: int = 6) -> str:
    """Format names as a comma-separated list on one line.

    Parameters
    ----------
    names : iterable
        The names. Each is truncated to 60 characters.
    max_count : int, default 6
        Maximum number of names to show.

    Returns
    -------
    str
        For example "a, b and 3 more".
    """
    items = list(names)
    text = ", ".join(" ".join(str(name).split())[:_MAX_NAME_LENGTH] for name in items[:max_count])
    return text + (f" and {len(items) - max_count:,} more" if len(items) > max_count else "")
