"""The data that the viewer shows for one recording."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.sensors import Audio
from ..style import PALETTE, PRIMARY_COLOR

MIDSAGITTAL_AXIS_LABELS = ("back to front (mm)", "height (mm)")
# Percentiles that keep a few mistracked frames from setting the axis limits.
_LIMIT_PERCENTILES = (0.2, 99.8)
_MARGIN_FRACTION = 0.07
_MAX_SAMPLED_FRAMES = 2000

type Extent = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Shape:
    """A line, an area or a set of markers in the frame.

    Attributes
    ----------
    kind : str
        Selects the style: "markers", "contour", "estimate", "wall", "outline", "band" or "airway".
    points : ndarray of shape (n_frames, n_points, 2) or (n_points, 2)
        Coordinates; two-dimensional if the shape does not move. NaN where missing.
    label : str
        Legend entry; empty for none.
    names : sequence of str
        The name of each marker.
    """

    kind: Literal["markers", "contour", "estimate", "wall", "outline", "band", "airway"]
    points: Array
    label: str = ""
    names: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A signal that can be shown as a row of the timeline.

    Attributes
    ----------
    name : str
        Unique name, which starts with `group`.
    values : ndarray of shape (n_frames,)
        Values in `unit`.
    unit, group, color : str
        The unit, the heading of its button, and the line color.
    is_visible, is_inverted : bool
        Whether it is shown initially, and whether values increase downward.
    gestures : DataFrame or None
        `label` and the seven landmarks (s) of its gestures.
    targets : sequence of (float, float, float, str)
        Start (s), end (s), target and segment of each gesture of a score.
    """

    name: str
    values: Array
    unit: str
    group: str = ""
    color: str = PRIMARY_COLOR
    is_visible: bool = False
    is_inverted: bool = False
    gestures: pd.DataFrame | None = None
    targets: Sequence[tuple[float, float, float, str]] = ()


@dataclass(frozen=True, eq=False)
class Clip:
    """One recording or simulation in the viewer.

    Attributes
    ----------
    name : str
        Name in the list of recordings.
    times : ndarray of shape (n_frames,)
        Increasing times in seconds; contour indices unless `has_times`.
    shapes : sequence of Shape
        The frame's content, in drawing order.
    trajectories : sequence of Trajectory
        The signals.
    extent : tuple of 4 floats
        The initial least and greatest x, and least and greatest y, of the frame.
    axis_labels : tuple of 2 str
        Labels of the frame's horizontal and vertical axis.
    is_y_down, has_times : bool
        Whether y increases downward, and whether `times` is in seconds.
    audio : Audio or None
        The sound, which starts at time 0.
    formants : sequence of ndarray of shape (n_frames,)
        Tracks in Hz, drawn over the spectrogram.
    tiers : mapping of str to DataFrame
        `start`, `end` and `label` by tier name.
    tier : str or None
        The tier that the keyboard steps through initially.
    legend : str
        Explains the marks in the timeline.
    notes : sequence of str
        Processing steps, assumptions and omissions.
    """

    name: str
    times: Array
    shapes: Sequence[Shape]
    trajectories: Sequence[Trajectory]
    extent: Extent
    axis_labels: tuple[str, str] = MIDSAGITTAL_AXIS_LABELS
    is_y_down: bool = False
    has_times: bool = True
    audio: Audio | None = None
    formants: Sequence[Array] = ()
    tiers: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    tier: str | None = None
    legend: str = ""
    notes: Sequence[str] = ()


def get_marker_color(index: int) -> str:
    """Return the color of the marker at `index`, and of its trajectories."""
    return PALETTE[index % len(PALETTE)]


def compute_limits(values: Array) -> tuple[float, float]:
    """Compute axis limits that contain nearly all finite `values`, with a margin."""
    finite_values = values[np.isfinite(values)]
    if not finite_values.size:
        return -1.0, 1.0
    low, high = np.percentile(finite_values, _LIMIT_PERCENTILES)
    margin = _MARGIN_FRACTION * (high - low) if high - low > 1e-6 else 1.0
    return float(low - margin), float(high + margin)


def compute_extent(point_sets: Iterable[Array]) -> Extent:
    """Compute the limits of x and y that contain each array, of shape (..., 2)."""
    samples = [points[:: 1 + len(points) // _MAX_SAMPLED_FRAMES] for points in point_sets]
    corners = [
        np.percentile(points, _LIMIT_PERCENTILES, axis=0)
        for sample in samples
        if len(points := sample[np.isfinite(sample).all(axis=-1)])
    ]
    x, y = np.concatenate(corners or [np.zeros((1, 2))]).T
    return (*compute_limits(x), *compute_limits(y))
