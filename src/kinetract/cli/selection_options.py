"""The options with which `tongue compare` and `tongue measure` select and pool contours."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import kinetract as kt

from .console import print_message
from .table_options import TableOptions

if TYPE_CHECKING:
    from ..data.contours import Contours


@dataclass(frozen=True)
class SelectionOptions(TableOptions):
    """The row filter, the study's factors, speaker normalization and the use of estimates."""

    design: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="Factors to add to the labels, such as each prompt's vowel."
        ),
    ] = None
    normalize: Annotated[
        bool, typer.Option("--normalize", help="Pool speakers in one frame and at one size.")
    ] = False
    estimates: Annotated[
        bool, typer.Option("--estimates", help="Also use filled and predicted points.")
    ] = False

    def select_contours(self, contours: Contours) -> Contours:
        """Apply ``--design`` and ``--where``, and print the number of contours that remain.

        Parameters
        ----------
        contours : Contours
            The contours that were read.

        Returns
        -------
        Contours
            The result of `workflows.select_contours`.
        """
        design = None if self.design is None else kt.read_table(self.design)
        selected = kt.workflows.select_contours(contours, design=design, where=self.parse_where())
        if self.where:
            print_message(f"Selected {len(selected):,} of them where {' and '.join(self.where)}")
        return selected
