"""Console output of the commands."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ..data.formatting import format_count
from .flags import render_flags

if TYPE_CHECKING:
    import pandas as pd


_log: ContextVar[list[str] | None] = ContextVar("log", default=None)
# A closed pipe (EINVAL on Windows), or a closed terminal.
_CLOSED_STREAM_ERRORS = (errno.EPIPE, errno.EINVAL, errno.EIO)


def configure_streams() -> None:
    """Print characters that the console cannot encode, such as IPA, as backslash escapes."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


@contextmanager
def capture_messages(log: list[str]) -> Iterator[None]:
    """Redirect messages in the block, so that the output of parallel jobs is not interleaved.

    Parameters
    ----------
    log : list of str
        Receives each message and warning.
    """
    token = _log.set(log)
    try:
        yield
    finally:
        _log.reset(token)


def print_message(text: str) -> None:
    """Print a message on standard output.

    Parameters
    ----------
    text : str
        The message. Parameter references are rendered as flags.
    """
    _print_line(render_flags(text))


def print_table_written(row_count: int, output: Path) -> None:
    """Report a table that has been written.

    Parameters
    ----------
    row_count : int
        Its number of rows.
    output : Path
        Its file.
    """
    _print_line(f"Wrote {format_count(row_count, 'row')} to {output}")


def print_table(table: pd.DataFrame) -> None:
    """Print a small table on standard output.

    Parameters
    ----------
    table : DataFrame
        Printed verbatim, without its index, to four significant digits.
    """
    _print_line(table.to_string(index=False, na_rep="-", float_format="{:.4g}".format))


def print_error(message: str) -> None:
    """Print an error or a warning on one line of standard error.

    Parameters
    ----------
    message : str
        The message. Parameter references are rendered as flags.
    """
    _print_line("kinetract: " + " ".join(render_flags(message).split()), use_stderr=True)


def _print_line(text: str, *, use_stderr: bool = False) -> None:
    if (log := _log.get()) is not None:
        log.append(text)
        return
    try:
        typer.echo(text, err=use_stderr)
    except OSError as error:
        if error.errno not in _CLOSED_STREAM_ERRORS:
            raise
        # The command continues, and neither later messages nor the flush at exit may fail.
        with Path(os.devnull).open("wb") as null_device:
            os.dup2(null_device.fileno(), (sys.stderr if use_stderr else sys.stdout).fileno())


@contextmanager
def show_progress(description: str) -> Iterator[None]:
    """Show a spinner and the elapsed time during the block, if standard error is a terminal.

    Parameters
    ----------
    description : str
        The text beside the spinner.
    """
    if _log.get() is not None or sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        progress.add_task(description)
        yield
