"""Rejecting options that would have no effect on the result."""

from collections.abc import Mapping, Sized

from .errors import InputError


def reject_unused_options(options: Mapping[str, object], reason: str) -> None:
    """Raise an error for the first option that has a value.

    Parameters
    ----------
    options : mapping of str to object
        Values by parameter name. None and empty collections count as not given.
    reason : str
        Why the options have no effect, as a clause that follows "has no effect".

    Raises
    ------
    InputError
        If any option has a value.
    """
    for name, value in options.items():
        if value is not None and not (isinstance(value, Sized) and len(value) == 0):
            raise InputError(
                f"`{name}` has no effect {reason}; omit it", parameter=name, value=value
            )
