"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..data.errors import InputError
from ..data.unused_options import reject_unused_options
from .console import print_message
from .flags import render_flags

if TYPE_CHECKING:
    from ..report.page import Report

# The main results of a command, as one or more rows of the summary table of `batch`.
Summary = dict[str, object] | list[dict[str, object]]

TableOutput = Annotated[
    Path,
    typer.Option(
        "--output", "-o", metavar="FILE", help="The table to write: .csv, .tsv or .parquet."
    ),
]
ModelOutput = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="The .ktm model to write.")
]
PageOutput = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="The .html page to write.")
]
DirectoryOutput = Annotated[
    Path, typer.Option("--output", "-o", metavar="DIRECTORY", help="The output directory.")
]
Seed = Annotated[int, typer.Option("--seed", min=0, metavar="N", help="The random seed.")]
# Shared by the contour and the sensor options, so that a command with both lists them once.
Format = Annotated[
    str | None, typer.Option(metavar="NAME", help="The file format, if it is not detected.")
]
Scale = Annotated[
    float | None, typer.Option(metavar="MM", help="Millimetres per stored unit, such as a pixel.")
]
Rate = Annotated[
    float | None,
    typer.Option(metavar="HZ", help="Frames per second, if the files do not store it."),
]


def split_names(text: str | None) -> list[str]:
    """Split a comma-separated option.

    Parameters
    ----------
    text : str or None
        The value of the option.

    Returns
    -------
    list of str
        The non-empty items, stripped of whitespace.
    """
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def parse_numbers(text: str, option: str) -> list[float]:
    """Parse a comma-separated option of numbers.

    Parameters
    ----------
    text : str
        The value of the option.
    option : str
        Its flag, for the error message.

    Returns
    -------
    list of float
        The numbers, in order.
    """
    try:
        return [float(item) for item in split_names(text)]
    except ValueError:
        raise InputError(f"{option} must be comma-separated numbers, got {text!r}") from None


def split_pairs(text: str | None, option: str) -> dict[str, str]:
    """Split an option of the form ``A=B,C=D``.

    Parameters
    ----------
    text : str or None
        The value of the option.
    option : str
        Its flag, for the error message.

    Returns
    -------
    dict of str to str
        The pairs, in order.
    """
    pairs = [[word.strip() for word in item.split("=")] for item in split_names(text)]
    if not all(len(pair) == 2 and all(pair) for pair in pairs) or len(dict(pairs)) < len(pairs):
        raise InputError(f"{option} must be pairs with unique names, such as A=B,C=D, got {text!r}")
    return dict(pairs)


@dataclass(frozen=True)
class ReportOptions:
    """The options that request an HTML report and figure files."""

    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")
    ] = None
    figures: Annotated[
        Path | None, typer.Option(metavar="DIRECTORY", help="Also write figures to this directory.")
    ] = None
    figure_format: Annotated[
        Literal["svg", "pdf", "png"] | None,
        typer.Option(help="The format of --figures; svg by default."),
    ] = None

    def __post_init__(self) -> None:
        if self.figures is None:
            reject_unused_options({"figure_format": self.figure_format}, "without --figures")

    def write_report(self, build_report: Callable[[], Report]) -> None:
        """Write the requested report and figures.

        Parameters
        ----------
        build_report : callable
            Returns the report. It is called only if an output is requested.
        """
        if self.report is None and self.figures is None:
            return
        report = build_report().map_paragraphs(render_flags)
        if self.report is not None:
            report.write(self.report)
            print_message(f"Wrote {self.report}")
        if self.figures is not None:
            report.write_figures(self.figures, format=self.figure_format or "svg")
            print_message(f"Wrote {len(report.pictures)} figures to {self.figures}")
