"""The `kinetract` command: subcommand dispatch and error reporting."""

import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import typer

from .. import __version__
from ..data.errors import InputError
from .console import configure_streams, print_error, print_message
from .flags import build_flag_table, use_flags
from .option_groups import expand_option_groups
from .parsing import Command
from .paths import guard_paths

# Each names a module of `commands`: "tongue fit" is commands/tongue_fit.py.
COMMANDS = (
    "demo",
    "info",
    "convert",
    "measure",
    "gestures",
    "view",
    "learn",
    "predict",
    "invert",
    "ucm",
    "simulate",
    "batch",
    "tongue fit",
    "tongue adapt",
    "tongue predict",
    "tongue place",
    "tongue align",
    "tongue fill",
    "tongue tokens",
    "tongue compare",
    "tongue measure",
    "reproduce lammert2010",
    "reproduce qin2009",
)
_GROUP_HELP = {
    "": "Forward maps of the vocal tract, and whole tongue contours from a few flesh points.",
    "tongue": "Fit, adapt and use a model of the whole tongue.",
    "reproduce": "Reproduce the experiments of a paper.",
}


def run_command_line(arguments: Sequence[str], *, output_root: Path | None = None) -> Any:
    """Run one command line. Errors are raised, with their parameters rendered as flags.

    Parameters
    ----------
    arguments : sequence of str
        The command line, without the program name.
    output_root : Path, optional
        The directory that must contain every output.

    Returns
    -------
    dict, list of dict or int
        The command's summary, or an exit status after ``--help`` or an interrupt.
    """
    tokens = list(arguments)
    if " ".join(tokens) in _GROUP_HELP:
        tokens.append("--help")
    command_name = find_command(tokens) or ""
    app = _build_app([command_name] if command_name else COMMANDS, output_root)
    root = typer.main.get_command(app)
    command: Any = root
    for name in command_name.split():
        command = command.commands[name]
    with (
        use_flags(build_flag_table(command_name, command.params), tokens),
        warnings.catch_warnings(),
    ):
        warnings.showwarning = lambda message, *_, **__: print_error(f"warning: {message}")
        return root.main(tokens, prog_name="kinetract", standalone_mode=False)


def find_command(tokens: list[str]) -> str | None:
    """Find the command that a command line starts with.

    Parameters
    ----------
    tokens : list of str
        The command line, without the program name.

    Returns
    -------
    str or None
        An item of `COMMANDS`, or None if there is no match.
    """
    return next((name for name in COMMANDS if name.split() == tokens[: len(name.split())]), None)


def describe_error(error: Exception) -> str | None:
    """Format an error that the user can correct.

    Parameters
    ----------
    error : Exception
        An exception raised by `run_command_line`.

    Returns
    -------
    str or None
        The message, or None for an internal error.
    """
    if isinstance(error, typer.TyperException):
        return f"{error.format_message()} (--help lists the options)"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}; check the path"
    if isinstance(error, InputError | OSError):
        return str(error)
    return None


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and print any input error on one line.

    Parameters
    ----------
    arguments : sequence of str, optional
        The command line, without the program name. By default, that of the process.

    Returns
    -------
    int
        The exit status.
    """
    configure_streams()
    arguments = sys.argv[1:] if arguments is None else arguments
    if list(arguments) == ["--version"]:
        print_message(f"kinetract {__version__}")
        return 0
    # Job schedulers send SIGTERM; as after Ctrl-C, temporary files are then removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        result = run_command_line(arguments)
    except Exception as error:
        message = describe_error(error)
        if message is None:
            raise
        print_error(message)
        return getattr(error, "exit_code", 1)
    return result if isinstance(result, int) else 0


def _build_app(commands: Sequence[str], output_root: Path | None) -> typer.Typer:
    groups = {
        name: typer.Typer(
            help=summary,
            add_completion=False,
            rich_markup_mode=None,
            pretty_exceptions_enable=False,
            context_settings={"help_option_names": ["-h", "--help"]},
        )
        for name, summary in _GROUP_HELP.items()
    }
    for command in commands:
        group, _, name = command.rpartition(" ")
        module = import_module(f".commands.{command.replace(' ', '_')}", __package__)
        function = guard_paths(expand_option_groups(module.run_command), output_root)
        # By default, the command list truncates each summary at the end of the line.
        summary = module.run_command.__doc__.partition("\n")[0]
        groups[group].command(name, cls=Command, short_help=summary)(function)
    root = groups.pop("")
    for name, app in groups.items():
        root.add_typer(app, name=name)
    return root
