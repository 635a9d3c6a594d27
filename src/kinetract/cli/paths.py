"""Path handling for every command: wildcards expand, and outputs are checked and atomic."""

import functools
import glob
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from ..data.atomic import check_output_directory, check_output_file, defer_writes
from ..data.errors import InputError
from ..data.file_kinds import OutputKind
from ..io.overwrite import check_table_target
from .options import DirectoryOutput, ModelOutput, PageOutput

# Every other path that a command takes is an input, such as the `audio` of `measure`.
_OUTPUT_PARAMETERS = ("output", "report", "figures")
_COMMAND_OUTPUTS: dict[str, tuple[str, ...]] = {
    "simulate": ("score", "audio"),
    "gestures": ("scores",),
}


def list_output_parameters(command_name: str) -> tuple[str, ...]:
    """List the parameters of a command that are output paths.

    Parameters
    ----------
    command_name : str
        The command, such as "simulate".

    Returns
    -------
    tuple of str
        The parameter names.
    """
    return (*_OUTPUT_PARAMETERS, *_COMMAND_OUTPUTS.get(command_name, ()))


def guard_paths(command: Callable[..., Any], output_root: Path | None = None) -> Callable[..., Any]:
    """Wrap a command so that its paths are checked first and its files are committed last.

    Parameters
    ----------
    command : callable
        A command that takes keyword arguments. The annotation of its `output` parameter says
        whether that is a model, a page, a directory or, by default, a table.
    output_root : Path, optional
        The directory that must contain every output.

    Returns
    -------
    callable
        The command, with the same signature.
    """
    output_annotation = command.__annotations__.get("output")
    output_parameters = list_output_parameters(command.__module__.rpartition(".")[2])

    @functools.wraps(command, assigned=(*functools.WRAPPER_ASSIGNMENTS, "__annotations__"))
    def run_guarded(**arguments: Any) -> Any:
        inputs: list[Path] = []
        outputs: dict[str, Path] = {}
        for name, value in arguments.items():
            if name not in output_parameters:
                arguments[name] = expanded = _expand_argument(value)
                values = expanded if isinstance(expanded, list | tuple) else [expanded]
                inputs.extend(item for item in values if isinstance(item, Path))
            elif value is not None:
                outputs[name] = value
        _check_collisions(list(outputs.values()), inputs)
        for name, path in outputs.items():
            # With --by, a command that saves models may name its stacked table instead.
            is_stacked_table = arguments.get("by") and path.suffix.lower() != ".ktm"
            if output_root and not path.resolve().is_relative_to(output_root.resolve()):
                raise InputError(
                    f"{path}: all speakers would share it; write to {{output}}/{path.name}"
                )
            if name in ("figures", "scores"):
                check_output_directory(path)
            elif name != "output":
                check_output_file(path, cast("OutputKind", name))
            elif output_annotation == DirectoryOutput:
                check_output_directory(path)
                check_output_file(path / "index.html", "report")
            elif output_annotation == PageOutput:
                check_output_file(path, "report")
            elif output_annotation == ModelOutput and not is_stacked_table:
                check_output_file(path, "model")
            else:
                check_table_target(path, inputs=filter(Path.is_file, inputs))
        with defer_writes():
            return command(**arguments)

    return run_guarded


def expand_wildcards(path: Path) -> list[Path]:
    """Expand ``*`` and ``?``, which Windows shells pass on unexpanded.

    Parameters
    ----------
    path : Path
        An input path or pattern. Square brackets are literal.

    Returns
    -------
    list of Path
        The sorted matches, or `path` alone if it exists or matches nothing.
    """
    if os.path.lexists(path):
        return [path]
    matches = glob.glob(str(path).replace("[", "[[]"))  # noqa: PTH207 (skips hidden files)
    return [Path(match) for match in sorted(matches)] or [path]


def _expand_argument(value: Any) -> Any:
    """Expand path arguments only, so that a label pattern such as ``*1`` is left intact."""
    if isinstance(value, list | tuple) and value and isinstance(value[0], Path):
        return [match for path in value for match in expand_wildcards(path)]
    if not isinstance(value, Path):
        return value
    matches = expand_wildcards(value)
    if len(matches) > 1:
        raise InputError(f"{value}: expected one file, but {len(matches)} match; name one of them")
    return matches[0]


def _check_collisions(outputs: list[Path], inputs: list[Path]) -> None:
    for index, output in enumerate(outputs):
        if not output.is_dir() and output.resolve() in map(Path.resolve, outputs[:index]):
            raise InputError(f"{output}: is the path of two outputs; give each a different name")
        if not output.is_file():
            continue
        for source in filter(Path.exists, inputs):
            if output.samefile(source) or source.resolve() in output.resolve().parents:
                raise InputError(f"{output}: is also an input; write to another name or directory")
