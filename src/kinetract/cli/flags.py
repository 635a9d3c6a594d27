"""Rendering the Python parameters that a library message names as flags of the running command.

`InputError` documents the notation.
"""

import ast
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ..data.errors import InputError

# Python parameters whose flag has another name. These apply to each command that has the flag.
_SHARED_FLAGS = {"cutoff": "--low-pass", "n_points": "--points"}
_COMMAND_FLAGS = {
    "measure": {"n_samples": "--samples", "tongue": "--sensors"},
    "gestures": {"tongue": "--sensors"},
    "view": {"tongue": "--sensors"},
    "invert": {"groups": "--group"},
    "learn": {"X": "--inputs", "Y": "--outputs", "groups": "--group"},
    "ucm": {
        "conditions": "--condition",
        "groups": "--group",
        "walls": "--palate",
        "distances": "--distance",
        "sums": "--sum",
        "weights": "--sum",
    },
    "simulate": {"forward": "--map", "perturb": "--hold"},
    "tongue adapt": {"n_contours": "--contours"},
    "tongue compare": {"conditions": "--condition", "groups": "--group"},
}
_QUOTED_TEXT = r"""(?<!\w)(?:'[^'\n]*'|"[^"\n]*")(?!\w)"""
# A separate word only, because X-SAMPA labels contain backticks.
_REFERENCE = r"(?<![^\s(])`(?P<name>\w+)(?:=(?P<value>[^`\n]+))?`(?=[.,;:)]*(?:\s|$))"

# The flags and the command-line arguments of the running command.
_active_command: ContextVar[tuple[Mapping[str, str], Sequence[str]]] = ContextVar("active_command")


def build_flag_table(command_name: str, parameters: Iterable[Any]) -> dict[str, str]:
    """Map Python parameter names to the flags of one command.

    Parameters
    ----------
    command_name : str
        The command, such as "tongue fit".
    parameters : iterable of Typer parameters
        Its arguments and options.

    Returns
    -------
    dict of str to str
        The long flag for each name, such as ``{"cutoff": "--low-pass"}``.
    """
    options = (parameter for parameter in parameters if parameter.param_type_name == "option")
    long_flags = [max(option.opts, key=len) for option in options]
    flags = {flag.removeprefix("--").replace("-", "_"): flag for flag in long_flags}
    renamed_flags = _SHARED_FLAGS | _COMMAND_FLAGS.get(command_name, {})
    return flags | {name: flag for name, flag in renamed_flags.items() if flag in long_flags}


@contextmanager
def use_flags(flags: Mapping[str, str], arguments: Sequence[str]) -> Iterator[None]:
    """Apply `flags` to `render_flags` in the block, and to an `InputError` that leaves it.

    Parameters
    ----------
    flags : mapping of str to str
        The result of `build_flag_table`.
    arguments : sequence of str
        The command line, whose text is never rewritten.
    """
    token = _active_command.set((flags, arguments))
    try:
        yield
    except InputError as error:
        error.args = (render_flags(str(error)),)
        raise
    finally:
        _active_command.reset(token)


def render_flags(message: str) -> str:
    """Replace each parameter reference in `message` by the running command's flag.

    Parameters
    ----------
    message : str
        An error, a warning or a note.

    Returns
    -------
    str
        The message, with quoted text, file names and unknown parameters unchanged.
    """
    flags, arguments = _active_command.get(({}, ()))
    if not flags or not re.search(_REFERENCE, message):
        return message
    protected_patterns = map(re.escape, sorted(_find_user_text(arguments), key=len, reverse=True))
    pattern = "|".join([*protected_patterns, _QUOTED_TEXT, _REFERENCE])
    return re.sub(pattern, lambda match: _render_reference(match, flags), message)


def _find_user_text(arguments: Sequence[str]) -> set[str]:
    """Return the arguments, and the file names in their directories, that contain a backtick."""
    directories = [Path(argument) for argument in arguments if Path(argument).is_dir()]
    names = {path.stem for directory in directories for path in directory.rglob("*`*`*")}
    return names | {argument for argument in arguments if argument.count("`") > 1}


def _render_reference(match: re.Match[str], flags: Mapping[str, str]) -> str:
    name, source = match["name"], match["value"]
    if name is None:
        return match[0]
    flag, negated_flag = flags.get(name), flags.get(f"no_{name}")
    if source is None or source == "...":
        return flag or negated_flag or match[0]
    if source == "True":
        return flag or (f"the default (omit {negated_flag})" if negated_flag else match[0])
    if source == "False" and negated_flag:
        return negated_flag
    if flag is None:
        return match[0]
    if source in ("False", "None"):
        return f"the default (omit {flag})"
    return f"{flag} {_format_value(source)}"


def _format_value(source: str) -> str:
    """Convert a Python literal to command-line syntax. A placeholder is returned unchanged."""
    try:
        value = ast.literal_eval(source)
    except ValueError, SyntaxError:
        return source
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    items = value if isinstance(value, list | tuple) else [value]
    return shlex.quote(",".join("..." if item is ... else str(item) for item in items))
