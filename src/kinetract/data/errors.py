"""The exception that invalid input raises."""


class InputError(ValueError):
    """Invalid input: a file, a table or an argument that cannot be used.

    Parameters
    ----------
    message : str
        One line that names the file, the location, the cause and the remedy.
    parameter : str, optional
        Name of the Python parameter at fault; the first one, if the message names several.
    value : object, optional
        The rejected value of `parameter`. For a large array, the offending property, such as its
        shape.

    Attributes
    ----------
    parameter : str or None
        As passed.
    value : object
        As passed.

    Notes
    -----
    Library messages (errors, warnings and notes) name Python parameters, never command-line flags.
    Enclose each reference in backticks, as a separate word, with an optional literal value. The
    command line replaces it with the flag of the running command::

        `cutoff` must be positive       --low-pass must be positive
        set `formants=False`            set --no-formants
        set `std=True`                  set --std
        set `per="frame"`               set --per frame
        pass `axes=["front", "up"]`     pass --axes front,up
        pass `axes=...`                 pass --axes

    To ask for the default, write "omit" and the bare parameter. A parameter for which the command
    has no flag is printed unchanged. Flags are derived from the command's options; list a
    parameter whose option has another name in ``cli/flags.py``.

    Use backticks for parameters only. Quote labels and column names with ``!r``: quoted text and
    file names are never rewritten. When wrapping an error, pass on its `parameter` and `value`.

    Examples
    --------
    >>> error = InputError("`cutoff` must be positive, got -5", parameter="cutoff", value=-5)
    >>> error.parameter, error.value
    ('cutoff', -5)
    """

    def __init__(self, message: str, *, parameter: str | None = None, value: object = None) -> None:
        super().__init__(message)
        self.parameter = parameter
        self.value = value
