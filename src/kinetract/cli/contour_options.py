"""The options of every command that reads contours."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..data.errors import InputError
from .console import print_message
from .options import Format, Rate, ReportOptions, Scale, parse_numbers

if TYPE_CHECKING:
    from ..data.contours import Contours
    from ..io.contours.selection import ContourGroup
    from ..io.files import Paths

DataFiles = Annotated[
    list[Path], typer.Argument(metavar="FILE", help="Contour or sensor files, or directories.")
]


@dataclass(frozen=True)
class ContourOptions:
    """Metadata that a contour file may lack. The fields are arguments of `read_contours`."""

    format: Format = None
    scale: Scale = None
    image_size: Annotated[
        str | None,
        typer.Option(metavar="WIDTH,HEIGHT", help="For UltraTrace: the image's size in mm."),
    ] = None
    rate: Rate = None
    tip: Annotated[
        Literal["first", "last"] | None, typer.Option(help="Which point of a contour is the tip.")
    ] = None
    y_axis: Annotated[
        Literal["up", "down"] | None, typer.Option(help="The direction in which y increases.")
    ] = None
    part: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The named outline to read instead of the tongue."),
    ] = None
    min_confidence: Annotated[
        float | None,
        typer.Option(metavar="NUMBER", help="Exclude points with a lower tracking confidence."),
    ] = None

    def read_contours(self, files: Paths) -> Contours:
        """Read contours, and print a description of them.

        Parameters
        ----------
        files : path-like or sequence of path-like
            Contour files or directories.

        Returns
        -------
        Contours
            The contours of all files, without the palate files of a directory.
        """
        return self.read_groups([files])[0]

    def read_groups(self, path_groups: Sequence[Paths]) -> list[Contours]:
        """Read several groups of files, and print a description of each.

        Parameters
        ----------
        path_groups : sequence
            The files or directories of each group. An option must apply to at least one group.

        Returns
        -------
        list of Contours
            The contours of each group.
        """
        from ..io.contours import read_contour_groups

        groups = read_contour_groups(path_groups, include_palates=False, **self.parse_options())
        return [_join_and_describe(group) for group in groups]

    def parse_options(self) -> dict[str, Any]:
        """Convert the options to keyword arguments.

        Returns
        -------
        dict
            Keyword arguments of `read_contours`.
        """
        size = None if self.image_size is None else parse_numbers(self.image_size, "--image-size")
        return asdict(self) | {"image_size": size}

    def reject_non_model_options(self, report_options: ReportOptions) -> None:
        """Reject the options that affect neither a saved model nor its figures.

        Parameters
        ----------
        report_options : ReportOptions
            The report options of the same command.
        """
        if self.rate is not None:
            raise InputError(f"a tongue model does not use frame times; omit --rate {self.rate:g}")
        if self.y_axis and report_options.report is None and report_options.figures is None:
            raise InputError("--y-axis only orients figures here; omit it, or add --report")


def _join_and_describe(group: ContourGroup) -> Contours:
    from ..geometry.ordering import count_unordered_traces

    if group.skipped_palates:
        print_message(f"Skipped the palate in {', '.join(map(str, group.skipped_palates))}")
    if superseded_files := group.superseded_files:
        skipped_file, selected_file = next(iter(superseded_files.items()))
        others = (
            f", and likewise for {len(superseded_files) - 1:,} more"
            if len(superseded_files) > 1
            else ""
        )
        print_message(f"Took {selected_file} instead of {skipped_file}{others}")
    contours = group.join_pieces()
    print_message(f"Read {contours.describe()}")
    if unordered_count := count_unordered_traces(contours):
        print_message(
            f"Sorted the points of {unordered_count:,} of them along the tongue for the analysis"
        )
    return contours
