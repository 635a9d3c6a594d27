"""Plots of the null-space directions of an uncontrolled manifold analysis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from ..tract.kinematics import ARTICULATORS
from ..ucm.decoys import FleshPoints, find_named_points
from ..ucm.manifold import ManifoldStudy
from .style import PALETTE, REFERENCE_COLOR, apply_figure_style, ensure_axes
from .tract import plot_tract

# Length of a plotted displacement, in standard deviations of the tokens.
DISPLACEMENT_STD_COUNT = 2
# Tokens of one vowel differ by 1-2 mm, which is not visible at the scale of the vocal tract.
ARROW_SCALE = 3
_MAX_LABELED_POINT_COUNT = 16


@apply_figure_style
def plot_null_space(
    study: ManifoldStudy,
    *,
    condition: Any = None,
    task: str | None = None,
    time: Any = None,
    direction: int = 0,
    walls: Sequence[ArrayLike] = (),
    factors: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a null-space direction, at plus and minus 2 standard deviations from the mean pose.

    A displacement in this direction leaves the task unchanged to first order. Articulators of the
    model tract are drawn as tract outlines, flesh points as arrows (enlarged 3 times), and other
    inputs as bars.

    Parameters
    ----------
    study : ManifoldStudy
        The analysis.
    condition : label, optional
        Condition to plot. The default is the first that has a null space.
    task : str, optional
        Task set to plot. The default is the first that has a null space.
    time : label, optional
        Instant to plot, in a study over time. The default is the first.
    direction : int, default 0
        Index of the direction, in order of decreasing variance.
    walls : sequence of array-like of shape (n_points, n_dims), default ()
        Palate or pharynx traces in mm. They require flesh-point inputs.
    factors : ArticulatorFactors, optional
        The fitted transformer that produced the inputs. If passed, the direction is transformed
        back to flesh points.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import kinetract as kt
    >>> tract = kt.VocalTract()
    >>> ax = kt.report.plot_null_space(kt.control.ManifoldStudy(tract, tract.sample(40)))
    """
    for result in study.condition_results:
        stds, vectors = result.compute_null_space_components()
        is_requested = condition in (None, result.condition.label) and task in (None, result.task)
        if is_requested and time in (None, result.condition.time) and 0 <= direction < len(vectors):
            break
    else:
        raise InputError(
            f"`direction` {direction} does not exist for condition {condition!r} and task "
            f"{task!r}; study.directions() lists the available directions",
            parameter="direction",
            value=direction,
        )
    names, points = study.input_names, study.flesh_points
    displacements = np.outer(
        [0, 1, -1], DISPLACEMENT_STD_COUNT * stds[direction] * vectors[direction]
    )
    poses = result.condition.mean + displacements
    if factors is not None:
        poses = factors.inverse_transform(pd.DataFrame(poses, columns=study.tokens.names))
        names = factors.input_names_ or tuple(f"input {index}" for index in range(poses.shape[1]))
        points = find_named_points(poses, names)
    if len(walls) and (points is None or set(names) == set(ARTICULATORS)):
        raise InputError(
            "`walls` (palate and pharynx traces) can be drawn only if the inputs are flesh-point "
            "coordinates; omit the traces",
            parameter="walls",
        )
    if set(names) == set(ARTICULATORS):
        ax = plot_tract(pd.DataFrame(poses[1:], columns=names), ax=ax)
    elif points is not None:
        ax = _draw_point_displacements(points, poses, walls, ensure_axes(ax, width=5, height=3.4))
    else:
        ax = ensure_axes(ax, width=4, height=3)
        ax.barh(range(len(names)), poses[1] - poses[0], tick_label=names)
        ax.axvline(0, color=REFERENCE_COLOR, linewidth=0.8)
        ax.set(xlabel="displacement", ylim=(len(names) - 0.5, -0.5))
    ax.set_title(result.condition.name)
    return ax


def _draw_point_displacements(
    points: FleshPoints, poses: Array, walls: Sequence[ArrayLike], ax: Axes
) -> Axes:
    """Draw arrows from the flesh points of ``poses[0]`` toward those of the other two poses."""
    positions = poses[:, points.columns]
    # In 3D, omit the axis with the smallest range, which is the lateral axis.
    sagittal_axes = np.sort(np.argsort(np.ptp(positions[0], axis=0))[-2:])
    mean, displaced_positions = positions[0][:, sagittal_axes], positions[1:][..., sagittal_axes]
    for wall in map(np.asarray, walls):
        ax.plot(
            *(wall[:, sagittal_axes] if wall.shape[1] == 3 else wall).T,
            color=REFERENCE_COLOR,
            linewidth=1.1,
        )
    for arrow_tips, color in zip(
        mean + ARROW_SCALE * (displaced_positions - mean), PALETTE, strict=False
    ):
        ax.quiver(
            *mean.T,
            *(arrow_tips - mean).T,
            color=color,
            angles="xy",
            scale_units="xy",
            scale=1,
            width=0.007,
            headwidth=3,
            headlength=3,
            headaxislength=3,
        )
        ax.update_datalim(arrow_tips)
    ax.plot(*mean.T, ".", color=REFERENCE_COLOR, markersize=3)
    if len(mean) <= _MAX_LABELED_POINT_COUNT:
        for name, position in zip(points.names, mean, strict=True):
            ax.annotate(
                name, position, (3, -9), textcoords="offset points", fontsize=6.5, color="#555555"
            )
    ax.margins(0.1)
    ax.set(aspect="equal", xlabel=f"horizontal (mm; arrows ×{ARROW_SCALE})", ylabel="vertical (mm)")
    return ax
