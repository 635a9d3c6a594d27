"""Importing libraries that are not installed on every Python version."""

import sys
from importlib import import_module
from types import ModuleType

from .errors import InputError


def describe_missing_library(distribution: str, purpose: str) -> str:
    """Return one line that says how to install a missing library.

    Parameters
    ----------
    distribution : str
        The library's name for pip.
    purpose : str
        The operation that requires it; the subject of the message.

    Returns
    -------
    str
        The message.
    """
    # The same condition as the environment markers in pyproject.toml.
    if sys.version_info[:2] > (3, 14):
        return (
            f"{purpose} requires {distribution}, which is installed only under Python 3.14; "
            f"install kinetract and {distribution} there"
        )
    return f"{purpose} requires {distribution}; run: pip install {distribution}"


def import_optional(module: str, purpose: str, *, distribution: str | None = None) -> ModuleType:
    """Import a library, or raise an `InputError` that says how to install it.

    Parameters
    ----------
    module : str
        The name to import.
    purpose : str
        The operation that requires it; the subject of the error message.
    distribution : str, optional
        The library's name for pip, if it differs from `module`.

    Returns
    -------
    module
        The imported module.
    """
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise InputError(describe_missing_library(distribution or module, purpose)) from None
