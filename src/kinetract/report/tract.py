"""Plot of the model vocal tract."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..tract.vocal_tract import VocalTract
from .style import (
    MUTED_COLOR,
    PALETTE,
    PRIMARY_COLOR,
    REFERENCE_COLOR,
    apply_figure_style,
    ensure_axes,
)


@apply_figure_style
def plot_tract(
    poses: ArrayLike, *, labels: list[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the midsagittal outline of the model vocal tract, with the lips on the right.

    Up to 8 poses have distinct colors. More poses are drawn translucent, in one color.

    Parameters
    ----------
    poses : array-like of shape (n_articulators,) or (n_poses, n_articulators)
        Articulator values, as for `VocalTract.outline`.
    labels : list of str, optional
        Legend entry for each pose.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, in mm and with equal aspect ratio.

    Examples
    --------
    >>> import kinetract as kt
    >>> ax = kt.report.plot_tract(kt.VocalTract().sample(3), labels=["a", "b", "c"])
    """
    ax = ensure_axes(ax, width=4.2, height=4.2)
    outline = VocalTract().outline(poses)
    upper_outlines, lower_outlines = (np.reshape(wall, (-1, *wall.shape[-2:])) for wall in outline)
    has_distinct_colors = len(upper_outlines) <= len(PALETTE)
    alpha = 1.0 if has_distinct_colors else max(0.05, 4 / len(upper_outlines))
    lines = []
    for index, (upper, lower) in enumerate(zip(upper_outlines, lower_outlines, strict=True)):
        color = PALETTE[index] if has_distinct_colors else PRIMARY_COLOR
        ax.plot(
            *upper.T,
            color=REFERENCE_COLOR if has_distinct_colors else MUTED_COLOR,
            linewidth=1.1,
            alpha=alpha,
        )
        lines += ax.plot(
            *lower.T, color=color, linewidth=1.4 if has_distinct_colors else 0.8, alpha=alpha
        )
    if labels is not None:
        ax.legend(lines, labels, loc="lower right")
    ax.set(aspect="equal", xlabel="back to front (mm)", ylabel="height (mm)")
    return ax
