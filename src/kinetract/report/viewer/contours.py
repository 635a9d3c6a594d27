"""The viewer's clips for measured contours."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.contours import UNIT_NAMES, Contours
from ...geometry.ordering import order_trace_points
from .clip import Clip, Shape, Trajectory, compute_extent, get_marker_color

_MAX_MARKER_COUNT, _FAN_MARKER_COUNT, _VISIBLE_POINT_COUNT = 16, 7, 3
_MIN_OBSERVED_FRACTION = 0.5
_TIER_COLUMNS = ("label", "annotation")


def build_contour_clips(contours: Contours, walls: Mapping[str, Array]) -> Iterator[Clip]:
    """Build one clip per recording, or a single clip if most recordings have one contour.

    Parameters
    ----------
    contours : Contours
        The contours, in any unit.
    walls : mapping of str to ndarray of shape (n_points, 2 or 3)
        Fixed traces by name, in the coordinates of `contours`.

    Yields
    ------
    Clip
        Clips with common axis limits, without audio. Where times are missing or repeated, the
        timeline shows the index of each contour in `contours`.
    """
    contours = order_trace_points(contours)
    axis_order = [1, 0] if contours.is_row_column else [0, 1]
    axis_names = ["xy"[axis] for axis in axis_order]
    is_y_down = contours.y_up is False or contours.is_row_column
    measured = contours.measured().points[..., axis_order]
    shapes = [
        Shape("outline", part[..., axis_order], "" if index else "other parts")
        for index, part in enumerate(contours.parts.values())
    ]
    shapes += [Shape("wall", trace[:, axis_order], name) for name, trace in walls.items()]
    if contours.filled is not None and contours.filled.any():
        points = np.where(contours.filled[..., None], contours.points[..., axis_order], measured)
        shapes.append(Shape("estimate", points, "estimated"))
    if np.isfinite(measured).any():
        shapes.append(Shape("contour", measured, "measured contour"))
    extent = compute_extent(shape.points for shape in shapes)
    marker_indices = _select_marker_indices(measured) if contours.corresponding else []
    shapes.append(Shape("markers", measured[:, marker_indices], names=[*map(str, marker_indices)]))
    unit = contours.unit or ""
    trajectories = _build_trajectories(measured, marker_indices, axis_names, unit, is_y_down)
    x_label, y_label = (
        f"{name} ({UNIT_NAMES.get(contours.unit, contours.unit)})" for name in axis_names
    )
    notes = [contours.describe()]
    if contours.y_up is None and not contours.is_row_column:
        notes.append("y is drawn upward; if the tongue is upside down, set `y_axis='down'`")
    if contours.points.shape[2] == 3:
        notes.append("The contours are three-dimensional; z is not shown")

    for name, rows, tier_columns in _group_contours(contours):
        times = _get_frame_times(contours.labels.iloc[rows]) if name is not None else None
        if times is not None:
            rows, times = rows[np.argsort(times)], np.sort(times)
        positions = rows.astype(np.float64) if times is None else times
        labels = contours.labels.iloc[rows]
        yield Clip(
            contours.source if name is None else name,
            positions,
            [
                replace(shape, points=shape.points[rows]) if shape.points.ndim == 3 else shape
                for shape in shapes
            ],
            [replace(item, values=item.values[rows]) for item in trajectories],
            extent,
            (x_label, y_label),
            is_y_down,
            has_times=times is not None,
            tiers={
                column: _build_tier(labels[column], positions)
                for column in tier_columns
                if column in labels and labels[column].notna().any()
            },
            notes=notes,
        )


def _group_contours(contours: Contours) -> list[tuple[str | None, np.ndarray, tuple[str, ...]]]:
    """Return the name, row indices and tier columns of each clip; no name for mixed recordings."""
    if contours.groups is None:
        return [(contours.source, np.arange(len(contours)), _TIER_COLUMNS)]
    groups = contours.labels.groupby("recording", sort=False, observed=True, dropna=False).indices
    if len(groups) > 1 and np.median([len(rows) for rows in groups.values()]) < 2:
        return [(None, np.arange(len(contours)), (*_TIER_COLUMNS, "recording"))]
    ordered_groups = sorted(groups.items(), key=lambda item: item[1][0])
    return [(str(name), np.asarray(rows), _TIER_COLUMNS) for name, rows in ordered_groups]


def _get_frame_times(labels: pd.DataFrame) -> Array | None:
    """Return the times in seconds, or None unless each contour has a distinct one."""
    if "time" not in labels:
        return None
    times = pd.to_numeric(labels["time"], errors="coerce").to_numpy(dtype=np.float64)
    return times if np.isfinite(times).all() and len(np.unique(times)) == len(times) else None


def _build_tier(labels: pd.Series, positions: Array) -> pd.DataFrame:
    """Convert each run of equal labels to an interval that covers its frames."""
    texts = labels.astype("str").fillna("").to_numpy()
    starts = np.flatnonzero(np.r_[True, texts[1:] != texts[:-1]])
    margin = (np.median(np.diff(positions)) if len(positions) > 1 else 1) / 2
    last_positions = positions[np.r_[starts[1:], len(texts)] - 1]
    return pd.DataFrame(
        {
            "start": positions[starts] - margin,
            "end": last_positions + margin,
            "label": texts[starts],
        }
    )


def _select_marker_indices(points: Array) -> list[int]:
    """Select all tracked points, or evenly spaced rays among those that are usually observed."""
    indices = np.flatnonzero(np.isfinite(points[..., 0]).mean(axis=0) >= _MIN_OBSERVED_FRACTION)
    if len(indices) > _MAX_MARKER_COUNT:
        indices = indices[np.linspace(0, len(indices) - 1, _FAN_MARKER_COUNT).round().astype(int)]
    return [int(index) for index in indices]


def _build_trajectories(
    points: Array, marker_indices: list[int], axis_names: list[str], unit: str, is_y_down: bool
) -> list[Trajectory]:
    """Build the coordinates of the highest point and of each marker."""
    heights = np.nan_to_num(points[..., 1] * (-1 if is_y_down else 1), nan=-np.inf)
    tracks = {"highest": (points[np.arange(len(points)), heights.argmax(axis=1)], "#222222")}
    for position, index in enumerate(marker_indices):
        tracks[f"point {index}"] = (points[:, index], get_marker_color(position))
    fractions = np.arange(1, _VISIBLE_POINT_COUNT + 1) / (_VISIBLE_POINT_COUNT + 1)
    visible_positions = 1 + (fractions * len(marker_indices)).astype(int)
    return [
        Trajectory(
            f"{group} {axis_name}",
            track[:, axis],
            unit,
            group,
            color,
            is_visible=position == 0 or (axis == 1 and position in visible_positions),
            is_inverted=axis == 1 and is_y_down,
        )
        for position, (group, (track, color)) in enumerate(tracks.items())
        for axis, axis_name in enumerate(axis_names)
    ]
