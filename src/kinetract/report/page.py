"""The report data model, and its rendering as a self-contained HTML page."""

import base64
import io
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from .. import __version__
from ..data.atomic import check_output_file, write_atomically
from .style import apply_figure_style


@dataclass(frozen=True)
class CaptionedFigure:
    """A figure in a report.

    Parameters
    ----------
    name : str
        File name without extension, used by `Report.write_figures`.
    figure : matplotlib.figure.Figure
        The figure.
    caption : str
        Caption, also used as the image's alternative text.
    """

    name: str
    figure: Figure
    caption: str


@dataclass(frozen=True)
class Widget:
    """An interactive element in a report.

    Parameters
    ----------
    template : str
        File name of a template in ``kinetract/report/templates``.
    data : dict
        Values that the template renders.
    """

    template: str
    data: dict[str, object]


type Block = str | pd.DataFrame | CaptionedFigure | Widget


@dataclass(frozen=True)
class Section:
    """A section of a report.

    Parameters
    ----------
    heading : str
        Section heading.
    blocks : sequence of str, DataFrame, CaptionedFigure or Widget
        Paragraphs, tables, figures and widgets, in page order. Text is always HTML-escaped.
    """

    heading: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    """A report with text, tables and figures, which can be saved as one HTML page.

    Parameters
    ----------
    title : str
        Page title.
    sections : sequence of Section
        Sections, in page order.
    methods : str, default ""
        The closing methods paragraph.
    references : sequence of str, default ()
        Works that `methods` cites.
    """

    title: str
    sections: Sequence[Section]
    methods: str = ""
    references: Sequence[str] = ()

    @property
    def pictures(self) -> list[CaptionedFigure]:
        """All figures in page order, each with the attributes `name`, `figure` and `caption`."""
        blocks = (block for section in self.sections for block in section.blocks)
        return [block for block in blocks if isinstance(block, CaptionedFigure)]

    def map_paragraphs(self, function: Callable[[str], str]) -> Report:
        """Apply a function to the text of every paragraph.

        Parameters
        ----------
        function : callable
            Takes a paragraph and returns its replacement.

        Returns
        -------
        Report
            A new report with the same figures and tables.
        """
        sections = [
            replace(
                section,
                blocks=[
                    function(block) if isinstance(block, str) else block for block in section.blocks
                ],
            )
            for section in self.sections
        ]
        return replace(self, sections=sections)

    def write(self, path: str | Path) -> None:
        """Write the page as one HTML file that needs no other file and no network.

        Parameters
        ----------
        path : str or Path
            The output file. An existing file is replaced only if it is an HTML page.
        """
        write_page(path, "page.html", report=self)

    def write_figures(self, folder: str | Path, *, format: str = "svg") -> None:
        """Write each figure to a file with the figure's name; if one fails, none is written.

        Parameters
        ----------
        folder : str or Path
            The output directory. An existing file in it is replaced only if it is a figure.
        format : {"svg", "pdf", "png"}, default "svg"
            The file format.
        """
        with ExitStack() as stack:
            for captioned_figure in self.pictures:
                path = Path(folder) / f"{captioned_figure.name}.{format}"
                temporary_path = stack.enter_context(write_atomically(path, kind="figure"))
                temporary_path.write_bytes(_render_figure(captioned_figure.figure, format))


def write_page(path: str | Path, template: str, **values: object) -> None:
    """Render a template, with all text escaped, and write it atomically.

    Parameters
    ----------
    path : str or Path
        The output file. An existing file is replaced only if it is an HTML page.
    template : str
        File name of a template in ``kinetract/report/templates``.
    **values
        The template's variables.
    """
    check_output_file(path, "report")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kinetract.report"), autoescape=True, trim_blocks=True
    )
    environment.filters |= {"encode_svg_uri": _encode_svg_uri, "format_cell": _format_cell}
    environment.tests |= {
        "captioned_figure": lambda block: isinstance(block, CaptionedFigure),
        "widget": lambda block: isinstance(block, Widget),
        "numeric": pd.api.types.is_numeric_dtype,
    }
    html = environment.get_template(template).render(**values, version=__version__)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(html, encoding="utf-8")


@apply_figure_style
def _render_figure(figure: Figure, format: str) -> bytes:
    """Render `figure` in `format`, without a timestamp so that the output is reproducible."""
    buffer = io.BytesIO()
    metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
    figure.savefig(buffer, format=format, metadata=metadata)
    return buffer.getvalue()


def _encode_svg_uri(figure: Figure) -> str:
    """Encode `figure` as an SVG data URI."""
    return "data:image/svg+xml;base64," + base64.b64encode(_render_figure(figure, "svg")).decode()


def _format_cell(value: object) -> str:
    """Format a table cell: 3 significant digits for floats, and a dash for a missing value."""
    if pd.isna(value):
        return "–"
    if isinstance(value, float):
        return f"{value:.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
    return str(value)
