"""The usual measures of single tongue contours."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.contours import Contours, Tip
from ...data.errors import InputError
from ...geometry.filtering import filter_low_pass
from ...geometry.polylines import project_onto_polyline
from ...geometry.resampling import compute_arc_length
from ..core.inputs import check_choice
from .inputs import (
    NORMALIZED_COLUMN,
    diagnose_by_speaker,
    flag_detached_points,
    get_speakers,
    prepare_contours,
)
from .normals import get_up_direction, intersect_lines

# The defaults of GetContours: samples per contour, the curvature filter's order and cutoff (in
# cycles per sample), and the largest radius that counts as a bend (as a fraction of the contour's
# length).
_SAMPLE_COUNT, _FILTER_ORDER, _FILTER_CUTOFF, _MAX_RADIUS_FRACTION = 100, 5, 0.125, 0.3
_MIN_POINT_COUNT, _MAX_GAP_FRACTION = 4, 1 / 3
# A contour is straight if its total curvature is below this, in radians.
_MIN_TOTAL_CURVATURE = 0.05
# Inflections are counted after a local cubic fit over this many samples. Without it, the jitter
# of a tracker's points counts as a dozen bends.
_SMOOTHING_WINDOW = 25
_BLOCK_SIZE = 5000


def measure_contours(
    contours: Any,
    *,
    palate: Any = None,
    tip: Tip | None = None,
    y_axis: Literal["up", "down"] | None = None,
    estimates: bool = False,
) -> pd.DataFrame:
    """Measure the position and shape of each contour.

    Each contour is interpolated by a cubic spline through its observed points, and sampled at 100
    equal steps.

    Parameters
    ----------
    contours : Contours, DataFrame or array-like of shape (n_contours, n_points, 2)
        Flesh points, fans or traces; NaN marks a missing point.
    palate : Contours or array-like of shape (n_vertices, 2), optional
        One trace in the frame and unit of `contours`, which must be one speaker's.
    tip : {"first", "last"}, optional
        The end that is the tongue tip. Required unless `contours` states it.
    y_axis : {"up", "down"}, optional
        The direction in which y increases. Required unless `contours` states it.
    estimates : bool, default False
        Also use filled and predicted points; the column `estimated` then marks their contours.

    Returns
    -------
    DataFrame
        One row per contour, with its labels and, in the unit and axes of `contours`: `length`;
        `highest_x`, `highest_y`; the most posterior point `root_x`, `root_y`, and `root_at_end`;
        `dorsum_excursion`, the height above the chord's midpoint over the chord's length; `mci`,
        the integral of absolute curvature over arc length (radians); `ninfl`, one plus the number
        of changes of sign of the curvature; with a palate, the signed `palate_distance` at
        `constriction_x`, `constriction_y`; and `problem`, the reason for missing measures.

    Examples
    --------
    >>> angles = np.linspace(0, np.pi, 30)
    >>> semicircle = 30 * np.column_stack([np.cos(angles), np.sin(angles)])
    >>> table = measure_contours([semicircle], tip="first", y_axis="up")
    >>> table[["highest_y", "root_x", "dorsum_excursion", "mci"]].round(1).values.tolist()
    [[30.0, -30.0, 0.5, 3.1]]
    """
    check_choice("y_axis", y_axis, ("up", "down", None))
    data = prepare_contours(contours, estimates=estimates, tip=tip)
    data = replace(data, y_up=y_axis == "up") if y_axis else data
    if data.tip is None:
        raise InputError(
            f'{data.source}: does not state which end is the tip; set `tip="first"` or '
            '`tip="last"`',
            parameter="tip",
        )
    if data.y_up is None and not data.is_row_column:
        raise InputError(
            f'{data.source}: does not state which way is up; set `y_axis="up"` or `y_axis="down"`',
            parameter="y_axis",
        )
    palate_points = None if palate is None else _prepare_palate(palate, data)
    problems = diagnose_by_speaker(data)
    points = data.points[:, ::-1] if data.tip == "first" else data.points
    curves = _sample_splines(points, problems)
    (rows,) = np.nonzero(problems == "")
    if not len(rows):
        raise InputError(
            f"{data.source}: no contour can be measured ({', '.join(sorted(set(problems)))})",
            parameter="contours",
        )
    up = get_up_direction(data)
    # The direction of the tip is decided per speaker, because probes may face either way.
    horizontal = np.abs(up[::-1])
    advances = pd.Series((curves[:, -1] - curves[:, 0]) @ horizontal)
    signs = np.sign(advances.groupby(get_speakers(data)).transform("median").to_numpy())
    blocks = []
    for block in np.array_split(rows, 1 + len(rows) // _BLOCK_SIZE):
        columns = _measure_positions(curves[block], up, signs[block, None] * horizontal)
        columns |= _measure_curvature(curves[block])
        if palate_points is not None:
            columns |= _measure_palate_distance(curves[block], palate_points, up)
        blocks.append(pd.DataFrame(columns, index=block))
    measures = pd.concat(blocks).astype({"ninfl": "Int64", "root_at_end": "boolean"})
    measures = measures.reindex(range(len(data))).assign(
        point_count=data.present.sum(axis=1), unit=data.unit, problem=pd.array(problems, "str")
    )
    labels = data.labels.rename(columns=lambda name: f"{name}_label" if name in measures else name)
    return pd.DataFrame({"contour": np.arange(len(data)), **labels, **measures})


def _sample_splines(points: Array, problems: np.ndarray) -> Array:
    """Sample a not-a-knot spline through each valid contour, and add new `problems` in place."""
    from scipy.interpolate import CubicSpline

    curves = np.full((len(points), _SAMPLE_COUNT, 2), np.nan)
    arc_lengths, fractions = compute_arc_length(points), np.linspace(0, 1, _SAMPLE_COUNT)
    is_used = np.isfinite(arc_lengths)
    is_used &= ~flag_detached_points(is_used)
    for row in np.flatnonzero(problems == ""):
        indices = np.flatnonzero(is_used[row])
        steps = np.diff(arc_lengths[row, indices])
        knots, length = indices[np.r_[True, steps > 0]], steps.sum()
        if len(knots) < _MIN_POINT_COUNT:
            problems[row] = f"fewer than {_MIN_POINT_COUNT} points"
        elif (steps[np.diff(indices) > 1] > _MAX_GAP_FRACTION * length).any():
            problems[row] = "a gap of over a third of the contour"
        else:
            spline = CubicSpline(arc_lengths[row, knots], points[row, knots])
            curves[row] = spline(spline.x[0] + fractions * length)
    return curves


def _measure_positions(curves: Array, up: Array, front: Array) -> dict[str, Any]:
    """Measure the extreme points and the dorsum excursion of curves that start at the root."""
    rows = np.arange(len(curves))
    highest = curves[rows, (curves @ up).argmax(axis=1)]
    root_indices = (curves * front[:, None]).sum(axis=2).argmin(axis=1)
    chords = curves[:, -1] - curves[:, 0]
    chord_lengths = np.linalg.norm(chords, axis=1)
    normals = chords[:, ::-1] * [-1, 1] / chord_lengths[:, None]
    normals *= np.where(normals @ up < 0, -1, 1)[:, None]
    heights = intersect_lines(curves, (curves[:, 0] + chords / 2)[:, None], normals[:, None])
    return {
        "length": compute_arc_length(curves)[:, -1],
        "highest_x": highest[:, 0],
        "highest_y": highest[:, 1],
        "root_x": curves[rows, root_indices, 0],
        "root_y": curves[rows, root_indices, 1],
        "root_at_end": root_indices == 0,
        "dorsum_excursion": heights[:, 0] / chord_lengths,
    }


def _measure_curvature(curves: Array) -> dict[str, Any]:
    """Compute the modified curvature index and the number of inflections."""
    from scipy.integrate import simpson
    from scipy.signal import savgol_filter

    curvature = _compute_curvature(curves)
    arc_lengths = compute_arc_length(curves)
    filtered = filter_low_pass(
        curvature.T, _FILTER_CUTOFF, order=_FILTER_ORDER, padding=_SAMPLE_COUNT, reflection="even"
    ).T
    total_curvature = simpson(np.abs(filtered), x=arc_lengths)
    curvature = _compute_curvature(savgol_filter(curves, _SMOOTHING_WINDOW, 3, axis=1))
    is_bend = np.abs(curvature) * _MAX_RADIUS_FRACTION * arc_lengths[:, -1:] >= 1
    last_bends = np.maximum.accumulate(is_bend * np.arange(_SAMPLE_COUNT), axis=1)
    signs = np.take_along_axis(np.sign(curvature) * is_bend, last_bends, axis=1)
    change_counts = (signs[:, 1:] * signs[:, :-1] < 0).sum(axis=1)
    is_curved = total_curvature >= _MIN_TOTAL_CURVATURE
    return {"mci": total_curvature, "ninfl": change_counts + is_curved}


def _compute_curvature(curves: Array) -> Array:
    """Compute the signed curvature at each sample, by central differences."""
    velocity = np.gradient(curves @ np.array([1, 1j]), axis=1)
    turn = (velocity.conj() * np.gradient(velocity, axis=1)).imag
    return np.asarray(turn / np.abs(velocity) ** 3)


def _measure_palate_distance(curves: Array, palate: Array, up: Array) -> dict[str, Any]:
    """Find the smallest distance to the palate, which is negative where a curve is beyond it."""
    projection = project_onto_polyline(curves, palate)
    chord = palate[-1] - palate[0]
    is_up_left = chord[0] * up[1] - chord[1] * up[0] > 0
    signed = -projection.distance if is_up_left else projection.distance
    distances = np.where(projection.endpoint_side == 0, signed, np.abs(signed))
    nearest = curves[np.arange(len(curves)), distances.argmin(axis=1)]
    return {
        "palate_distance": distances.min(axis=1),
        "constriction_x": nearest[:, 0],
        "constriction_y": nearest[:, 1],
    }


def _prepare_palate(palate: Any, contours: Contours) -> Array:
    """Return the palate's observed points, after checking that it can be in the contours' frame."""
    trace = prepare_contours(palate, estimates=False)
    speakers = {*get_speakers(contours), *get_speakers(trace)} - {""}
    if len(speakers) > 1 or NORMALIZED_COLUMN in contours.labels:
        raise InputError(
            f"{contours.source}: `palate` must belong to the only speaker of contours that are "
            f"not normalized, got the speakers {sorted(speakers)}; measure each separately",
            parameter="palate",
        )
    if trace.unit and contours.unit and trace.unit != contours.unit:
        raise InputError(
            f"{trace.source}: `palate` is in {trace.unit}, and the contours are in "
            f"{contours.unit}; set `scale`",
            parameter="palate",
            value=trace.unit,
        )
    (rows,) = np.nonzero(trace.present.sum(axis=1) >= 2)
    if len(rows) != 1:
        raise InputError(
            f"{trace.source}: `palate` must hold one trace, got {len(rows)}; export only one",
            parameter="palate",
            value=len(rows),
        )
    return np.asarray(trace.points[rows[0], trace.present[rows[0]]])
