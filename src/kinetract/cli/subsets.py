"""The ``--by`` option, and the names of the files that it writes for each subset."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from .options import ReportOptions

if TYPE_CHECKING:
    from ..report.page import Report
    from ..workflows.studies import SubsetKey

ByColumns = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN,...",
        help="Repeat the analysis for each value, such as each speaker, and stack the tables.",
    ),
]


def get_subset_path(path: Path, key: SubsetKey) -> Path:
    """Insert the values of a subset into a file name.

    Parameters
    ----------
    path : Path
        A file or directory, such as ``map.ktm``.
    key : tuple of (str, str)
        A key of `workflows.apply_by`.

    Returns
    -------
    Path
        For example ``map-F01.ktm``; `path` itself for the empty key. Characters that are unsafe
        in a file name are percent-encoded.
    """
    suffix = "".join(f"-{quote(value, safe=' ')}" for _, value in key)
    return path.with_stem(path.stem + suffix)


def write_subset_report(
    report_options: ReportOptions, key: SubsetKey, build_report: Callable[[], Report]
) -> None:
    """Write the requested report and figures of one subset, under that subset's names.

    Parameters
    ----------
    report_options : ReportOptions
        The command's report options.
    key : tuple of (str, str)
        A key of `workflows.apply_by`.
    build_report : callable
        Returns the report. It is called only if an output is requested.
    """
    report, figures = (
        path and get_subset_path(path, key)
        for path in (report_options.report, report_options.figures)
    )
    replace(report_options, report=report, figures=figures).write_report(build_report)
