"""Drawing primitives that several figures share."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..tongue.core.gaussian import CHI_SQUARE_95
from .style import PRIMARY_COLOR


def draw_isolated_points(ax: Axes, points: Array, *, color: str, alpha: float = 1.0) -> None:
    """Mark the observed points that have no observed neighbor, which a polyline omits.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        Axes to draw on.
    points : ndarray of shape (n_contours, n_points, 2)
        Contours in data coordinates; NaN marks a missing point.
    color : str
        Marker color.
    alpha : float, default 1.0
        Marker opacity.
    """
    is_observed = np.pad(~np.isnan(points).any(axis=2), [(0, 0), (1, 1)])
    is_isolated = is_observed[:, 1:-1] & ~is_observed[:, :-2] & ~is_observed[:, 2:]
    ax.plot(*points[is_isolated].T, ".", color=color, ms=2, alpha=alpha)


def draw_prediction_regions(ax: Axes, points: Array, std: ArrayLike) -> None:
    """Draw the 95% prediction region of each point as an axis-aligned ellipse.

    The semi-axes are ``sqrt(q) * std``, where ``q`` is the 95% quantile of the chi-squared
    distribution with ``n_dims`` degrees of freedom. 3D regions are projected onto x and y.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        Axes to draw on.
    points : ndarray of shape (n_points, n_dims)
        Predicted points in data coordinates.
    std : array-like of shape (n_points, n_dims)
        Standard deviation of each coordinate, in the unit of `points`.
    """
    centers = points[:, :2]
    semi_axes = np.sqrt(CHI_SQUARE_95[points.shape[1]]) * np.nan_to_num(np.asarray(std)[:, :2])
    widths, heights = 2 * semi_axes.T
    regions = EllipseCollection(
        widths, heights, 0, units="xy", offsets=centers, offset_transform=ax.transData
    )
    regions.set(facecolor=PRIMARY_COLOR, alpha=0.12)
    ax.add_collection(regions, autolim=False)
    ax.update_datalim(np.concatenate([centers - semi_axes, centers + semi_axes]))
