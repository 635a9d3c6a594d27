"""The line syntax that TADA's score and planner files share."""

import math
import re
from collections.abc import Sequence

from ..control.score import Gesture
from ..control.variables import ALL_ARTICULATORS, FORMANTS, TASK_ARTICULATORS, find_variable_index
from ..data.errors import InputError
from .text.numbers import has_decimal_comma, is_number

_UNSUPPORTED_TASKS = ("TTCR", "F0", "PI", "SPI", "TR")
_ASCII_PUNCTUATION = str.maketrans('‘’‚`´“”„"−–', "'''''''''--")
_FIELD = re.compile(r"'[^']*'|\S+")
_COMMENT_OR_LABEL = re.compile(r"%.*|^\s*/[^/]*/?")


def split_fields(line: str) -> list[str]:
    """Split a line into fields, removing comments and labels such as ``/b/``.

    Parameters
    ----------
    line : str
        One line of a file.

    Returns
    -------
    list of str
        The fields, with their quotes.
    """
    line = _COMMENT_OR_LABEL.sub("", line.translate(_ASCII_PUNCTUATION))
    # Spaces may have been typed around the signs in a list of weights.
    line = "=".join(part.strip() for part in line.split("="))
    return _FIELD.findall(re.sub(r"(?<!\s)\s*[,;]\s*(?=[^\s,;=]+=)", ",", line))


def parse_number(text: str, location: str, field: str) -> float:
    """Parse a finite number with a decimal point or an unambiguous decimal comma.

    Parameters
    ----------
    text : str
        The field's text.
    location, field : str
        The file and line, and the field's name, for errors.

    Returns
    -------
    float
        The number.
    """
    if not is_number(text) or ("," in text and not has_decimal_comma(text)):
        raise InputError(
            f"{location}, field '{field}': {text[:40]!r} is not a number such as 8 or 0.5"
        )
    value = float(text.replace(",", "."))
    if not math.isfinite(value):
        raise InputError(f"{location}, field '{field}': {text} is too large; correct it")
    return value


def parse_weights(text: str, location: str) -> dict[str, float] | None:
    """Parse articulator weights.

    Parameters
    ----------
    text : str
        Such as ``JA=8,UH=5``, or ``*`` for the defaults.
    location : str
        The file and line, for errors.

    Returns
    -------
    dict of str to float, or None
        The weights; None for ``*``.
    """
    if text == "*":
        return None
    weights: dict[str, float] = {}
    # A comma starts a new weight only before a name, so decimal commas are left alone.
    for item in re.split(r",(?=[^,=]+=)", text.strip("',")):
        name, equals, value = item.partition("=")
        if not (name and equals) or name in weights:
            raise InputError(
                f"{location}, field 'weights': cannot read {item[:40]!r}; "
                "name each articulator once, as in JA=8,UH=5,LH=1"
            )
        weights[name] = parse_number(value, location, "weights")
    return weights


def check_task(task: str, gesture: Gesture, extra_tasks: Sequence[str]) -> None:
    """Reject an unsupported or misspelled task, and incomplete weights for a tract task.

    Parameters
    ----------
    task : str
        The task as written in the file.
    gesture : Gesture
        The parsed gesture, whose `source` is the file and line.
    extra_tasks : sequence of str
        Additional task names, which are always accepted.
    """
    if find_variable_index(task, extra_tasks) is not None:
        return
    uses_tract_articulators = any(name in ALL_ARTICULATORS for name in gesture.weights or ())
    if uses_tract_articulators and gesture.task in TASK_ARTICULATORS:
        gesture.check_articulators()
    elif uses_tract_articulators and gesture.task not in FORMANTS:
        raise _make_task_error(gesture.source, task, extra_tasks)


def parse_task(text: str, location: str, extra_tasks: Sequence[str]) -> str:
    """Parse the first field of a gesture line.

    Parameters
    ----------
    text : str
        The field's text, with or without quotes.
    location : str
        The file and line, for errors.
    extra_tasks : sequence of str
        Additional task names, which are always accepted.

    Returns
    -------
    str
        The task's name.
    """
    task = text.strip("' ")
    if task.upper() in _UNSUPPORTED_TASKS and find_variable_index(task, extra_tasks) is None:
        raise _make_task_error(location, task, extra_tasks)
    if not task or is_number(task):
        raise InputError(
            f"{location}, field 'task': start the line with a task in quotes, such as 'LA'"
        )
    return task


def _make_task_error(location: str, task: str, extra_tasks: Sequence[str]) -> InputError:
    """Build the error for an unsupported task."""
    supported = ", ".join(dict.fromkeys([*TASK_ARTICULATORS, *FORMANTS, *extra_tasks]))
    return InputError(
        f"{location}, field 'task': the task {task} is not supported; remove the gesture, "
        f"or use one of {supported} (in Python, pass a map's outputs to read_score as `tasks`)"
    )
