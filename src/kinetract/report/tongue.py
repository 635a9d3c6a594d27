"""Plots of tongue contours, tongue models and their prediction errors."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.contours import Contours
from ..geometry.resampling import interpolate_missing_points
from ..tongue.core.estimation import get_observed_mask, select_evenly_spaced_indices
from ..tongue.model import TongueModel
from ..tongue.scoring import TongueScore
from .drawing import draw_isolated_points, draw_prediction_regions
from .page import CaptionedFigure
from .style import (
    CONTRAST_COLOR,
    MUTED_COLOR,
    PRIMARY_COLOR,
    REFERENCE_COLOR,
    apply_figure_style,
    create_figure,
    ensure_axes,
)

_MAX_DRAWN_COUNT = 150
_MAX_LABEL_LENGTH = 26


def format_unit_label(quantity: str, unit: str | None) -> str:
    """Format the label of an axis or a table column.

    Parameters
    ----------
    quantity : str
        Name of the quantity.
    unit : str or None
        Its unit, if known.

    Returns
    -------
    str
        A label such as "x (mm)", or `quantity` if there is no unit.
    """
    return f"{quantity} ({unit})" if unit else quantity


def configure_tongue_axes(ax: Axes, contours: Contours) -> Axes:
    """Set equal aspect ratio, axis labels and the y direction for plotting contours.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        Axes to modify.
    contours : Contours
        Contours that supply the unit and the y direction.

    Returns
    -------
    matplotlib.axes.Axes
        `ax`.
    """
    ax.set(
        aspect="equal",
        xlabel=format_unit_label("x", contours.unit),
        ylabel=format_unit_label("y", contours.unit),
    )
    ax.autoscale_view()
    ax.yaxis.set_inverted(contours.y_up is False)
    return ax


def draw_contours(ax: Axes, points: Array, *, color: str, label: str | None = None) -> None:
    """Draw up to 150 evenly spaced contours, with an opacity that decreases with their number.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        Axes to draw on.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours, with NaN for missing points. Only x and y are drawn.
    color : str
        Line color.
    label : str, optional
        Legend entry.
    """
    points = points[get_observed_mask(points).any(axis=1)]
    points = points[select_evenly_spaced_indices(len(points), _MAX_DRAWN_COUNT), :, :2]
    alpha = float(np.clip(12 / max(len(points), 1), 0.2, 1.0))
    line_width = 1.3 if len(points) == 1 else 0.7
    ax.add_collection(LineCollection(list(points), color=color, lw=line_width, alpha=alpha))
    draw_isolated_points(ax, points, color=color, alpha=max(alpha, 0.5))
    ax.plot([], [], color=color, label=label)


def create_tongue_panels(
    panel_count: int, *, height: float = 3.3, shared: bool = True
) -> tuple[Figure, Any]:
    """Create a figure with one row of panels, laid out for equal-aspect plots.

    Parameters
    ----------
    panel_count : int
        Number of panels.
    height : float, default 3.3
        Figure height in inches.
    shared : bool, default True
        Whether the panels share their x and y limits.

    Returns
    -------
    figure : matplotlib.figure.Figure
        The new figure.
    axes : ndarray of Axes, shape (panel_count,)
        The panels, from left to right.
    """
    figure = create_figure(height=height)
    figure.set_layout_engine("compressed")
    return figure, figure.subplots(1, panel_count, squeeze=False, sharex=shared, sharey=shared)[0]


def add_figure_legend(ax: Axes) -> None:
    """Add a legend below the figure that contains `ax`.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        Axes that supply the legend entries.
    """
    handles, labels = ax.get_legend_handles_labels()
    ax.figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 5))


def format_contour_title(contours: Contours, row: int) -> str:
    """Format a panel title that identifies one contour.

    Parameters
    ----------
    contours : Contours
        The contours.
    row : int
        Index of the contour.

    Returns
    -------
    str
        The index and, on a second line, the label truncated to 26 characters.
    """
    label = " ".join(str(contours.labels.iloc[row].fillna("").get("label", "")).split())
    truncated_label = (
        label if len(label) <= _MAX_LABEL_LENGTH else label[: _MAX_LABEL_LENGTH - 1] + "…"
    )
    return f"contour {row}" + f"\n{truncated_label}" * bool(truncated_label)


@apply_figure_style
def plot_tongue_model(model: TongueModel, contours: Contours, *, ax: Axes | None = None) -> Axes:
    """Plot a model's mean contour and its numbered landmarks over a sample of contours.

    Parameters
    ----------
    model : TongueModel
        A fitted model.
    contours : Contours
        Contours to draw in the background; at most 150 are drawn.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, in the unit of `contours` and with equal aspect ratio.

    Examples
    --------
    >>> import kinetract as kt
    >>> model = kt.TongueModel.reference()
    >>> plot_tongue_model(model, kt.Contours(model.sample(30))).get_aspect()
    1.0
    """
    ax, mean = ensure_axes(ax, width=6, height=4), model.gaussian_.mean[:, :2]
    draw_contours(ax, contours.points, color=MUTED_COLOR, label="contours")
    ax.plot(*mean.T, color=PRIMARY_COLOR, label="model mean")
    ax.plot(*mean[model.landmarks_].T, "o", color=REFERENCE_COLOR, ms=5, label="landmarks")
    for index in model.landmarks_:
        ax.annotate(str(index), tuple(mean[index]), xytext=(4, 5), textcoords="offset points")
    return configure_tongue_axes(ax, contours)


@apply_figure_style
def plot_prediction(
    predicted: ArrayLike,
    *,
    true: ArrayLike | None = None,
    given: ArrayLike | None = None,
    std: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot one predicted contour. For 3D contours, only x and y are drawn.

    Parameters
    ----------
    predicted : array-like of shape (n_points, n_dims)
        The predicted contour.
    true : array-like of shape (n_points, n_dims), optional
        The measured contour, in the same unit.
    given : array-like of shape (n_observed, n_dims), optional
        The observed points from which the contour was predicted. NaN rows are ignored.
    std : array-like of shape (n_points, n_dims), optional
        Standard deviation of each predicted coordinate, drawn as 95% prediction regions.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with equal aspect ratio.

    Examples
    --------
    >>> import kinetract as kt
    >>> model = kt.TongueModel.reference()
    >>> observed = model.sample(1)[:, model.landmarks_]
    >>> predicted, std = model.predict(observed, return_std=True)
    >>> plot_prediction(predicted[0], given=observed[0], std=std[0]).get_aspect()
    1.0
    """
    ax, points = ensure_axes(ax, width=5, height=3.6), np.asarray(predicted)
    if true is not None:
        ax.plot(*np.asarray(true)[:, :2].T, color=MUTED_COLOR, lw=2.5, label="measured")
    ax.plot(*points[:, :2].T, color=PRIMARY_COLOR, lw=1.3, label="predicted")
    if std is not None:
        draw_prediction_regions(ax, points, std)
        ax.fill([], [], color=PRIMARY_COLOR, alpha=0.2, lw=0, label="95% regions")
    if given is not None:
        observed = np.asarray(given)[:, :2]
        marker_size = 4.5 if get_observed_mask(observed).sum() < 8 else 2.5
        ax.plot(*observed.T, "o", color=REFERENCE_COLOR, ms=marker_size, label="input points")
    ax.set_aspect("equal")
    return ax


@apply_figure_style
def plot_tongue_errors(
    score: TongueScore, *, unit: str | None = "mm", ax: Axes | None = None
) -> Axes:
    """Plot the held-out RMS error at each contour point, for the model and a cubic spline.

    Parameters
    ----------
    score : TongueScore
        The result of `score_fit`, `score_adaptation` or `score_filling`.
    unit : str or None, default "mm"
        Unit of the contours, for the axis label.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with the point index on the x axis.

    Examples
    --------
    >>> import kinetract as kt
    >>> contours = kt.TongueModel.reference().sample(100)
    >>> score = kt.tongue.score_fit(kt.TongueModel(3).fit(contours), contours)
    >>> plot_tongue_errors(score).get_ylabel()
    'RMS error (mm)'
    """
    ax = ensure_axes(ax, height=2.8)
    spline_score = TongueScore(
        score.rows, score.true, score.given, interpolate_missing_points(score.given), ""
    )
    ax.plot(spline_score.by_point, ".-", color=CONTRAST_COLOR, lw=1, label="cubic spline")
    ax.plot(score.by_point, ".-", color=PRIMARY_COLOR, lw=1, label="model")
    # Limit the axis, because the spline's extrapolation error would dominate its range.
    ax.set_ylim(0, min(ax.get_ylim()[1], 4 * np.nanmax(score.by_point) + 1e-9))
    ax.set(xlabel="point", ylabel=format_unit_label("RMS error", unit))
    ax.locator_params(axis="x", integer=True)
    ax.legend()
    return ax


@apply_figure_style
def create_cases_figure(
    name: str, score: TongueScore, contours: Contours, *, worst: bool
) -> CaptionedFigure:
    """Create a figure of up to three held-out contours, selected by their error.

    Parameters
    ----------
    name : str
        File name of the figure, without extension.
    score : TongueScore
        The held-out predictions.
    contours : Contours
        The contours that ``score.rows`` indexes.
    worst : bool
        If True, select the largest errors; otherwise, the three quartiles.

    Returns
    -------
    CaptionedFigure
        The figure and its caption.
    """
    errors = score.by_contour
    order = np.argsort(errors)
    selected_indices = (
        order[::-1][:3] if worst else order[np.unique(len(order) * np.arange(1, 4) // 4)]
    )
    figure, axes = create_tongue_panels(len(selected_indices))
    for ax, index in zip(axes, selected_indices, strict=True):
        plot_prediction(
            score.predicted[index], true=score.true[index], given=score.given[index], ax=ax
        )
        error = f"{errors[index]:.2f} {contours.unit or ''}".strip()
        ax.set_title(f"{error}, {format_contour_title(contours, score.rows[index])}")
        configure_tongue_axes(ax, contours).label_outer()
    add_figure_legend(axes[0])
    caption = (
        "The held-out contours with the largest errors. These are usually tracking errors or rare "
        "shapes."
        if worst
        else "Typical held-out contours, at the three quartiles of the error."
    )
    return CaptionedFigure(name, figure, caption)
