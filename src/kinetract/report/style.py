"""Colors, Matplotlib settings and figure creation shared by all figures."""

import functools
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# The Okabe-Ito palette, which is distinguishable with color vision deficiency.
PRIMARY_COLOR, CONTRAST_COLOR, ACCENT_COLOR, REFERENCE_COLOR, MUTED_COLOR = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#222222",
    "#999999",
)
PALETTE = (
    PRIMARY_COLOR,
    CONTRAST_COLOR,
    ACCENT_COLOR,
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    REFERENCE_COLOR,
    MUTED_COLOR,
)

_RC_PARAMS: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "font.family": "DejaVu Sans",  # Bundled with Matplotlib; includes the IPA glyphs.
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.bbox": "tight",  # Prevents clipping of the titles of equal-aspect axes.
    "savefig.dpi": 150,
    "svg.hashsalt": "kinetract",
    "text.parse_math": False,  # Dollar signs in labels are not parsed as mathtext.
}


def apply_figure_style[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Decorate a function so that it runs with kinetract's Matplotlib settings.

    Parameters
    ----------
    function : callable
        A function that creates or renders figures.

    Returns
    -------
    callable
        The wrapped function. It restores the caller's ``rcParams`` on return.
    """

    @functools.wraps(function)
    def call_with_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with mpl.rc_context(_RC_PARAMS):
            return function(*args, **kwargs)

    return call_with_style


def create_figure(*, width: float = 7.0, height: float = 3.6) -> Figure:
    """Create an empty figure with constrained layout, without pyplot or a display.

    Parameters
    ----------
    width, height : float, default 7.0 and 3.6
        Figure size in inches.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure.
    """
    return Figure(figsize=(width, height), layout="constrained")


def ensure_axes(ax: Axes | None, *, width: float = 7.0, height: float = 3.6) -> Axes:
    """Return `ax`, or the axes of a new figure if `ax` is None.

    Parameters
    ----------
    ax : matplotlib.axes.Axes or None
        The caller's axes.
    width, height : float, default 7.0 and 3.6
        Size of the new figure in inches.

    Returns
    -------
    matplotlib.axes.Axes
        Axes to draw on.
    """
    return ax if ax is not None else create_figure(width=width, height=height).subplots()


def format_log_axis(axis: mpl.axis.Axis) -> None:
    """Label a logarithmic axis with plain numbers, because the default labels need mathtext.

    Parameters
    ----------
    axis : matplotlib.axis.Axis
        The x or y axis, modified in place.
    """
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")
