"""Arc length, resampling and spline interpolation of contours."""

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array


def compute_arc_length(points: ArrayLike) -> Array:
    """Compute the cumulative arc length from the first observed point of each contour.

    Parameters
    ----------
    points : array-like of shape (..., n_points, n_dims)
        Contours, with NaN for missing points. A gap is measured as a straight segment.

    Returns
    -------
    ndarray of shape (..., n_points)
        Arc length in the unit of `points`; NaN at missing points.

    Examples
    --------
    >>> compute_arc_length([[0, 0], [3, 4], [np.nan, np.nan], [3, 6]]).tolist()
    [0.0, 5.0, nan, 7.0]
    """
    points = np.asarray(points, dtype=np.float64)
    is_observed = np.isfinite(points).all(axis=-1)
    last_observed_index = np.maximum.accumulate(
        np.where(is_observed, np.arange(points.shape[-2]), 0), axis=-1
    )
    forward_filled = np.take_along_axis(points, last_observed_index[..., None], axis=-2)
    segment_lengths = np.linalg.norm(
        np.diff(forward_filled, axis=-2, prepend=forward_filled[..., :1, :]), axis=-1
    )
    return np.where(is_observed, np.nancumsum(segment_lengths, axis=-1), np.nan)


def resample_contours(points: ArrayLike, n_points: int, *, interpolate_gaps: bool = True) -> Array:
    """Resample contours at equal arc-length intervals, by linear interpolation.

    Parameters
    ----------
    points : array-like of shape (..., n_input_points, n_dims)
        Contours, with NaN for missing points.
    n_points : int
        Number of output points, from the first observed point to the last.
    interpolate_gaps : bool, default True
        Whether to interpolate across gaps. If False, output points inside a gap are NaN.

    Returns
    -------
    ndarray of shape (..., n_points, n_dims)
        Resampled contours. A contour of zero length is all NaN.

    Examples
    --------
    >>> resample_contours([[0, 0], [1, 0], [4, 0], [np.nan, np.nan]], 3)[:, 0].tolist()
    [0.0, 2.0, 4.0]
    """
    points = np.asarray(points, dtype=np.float64)
    contours = points.reshape(-1, *points.shape[-2:])
    result = np.full((len(contours), n_points, points.shape[-1]), np.nan)
    fractions = np.linspace(0, 1, n_points)
    for contour, arc_length, resampled in zip(
        contours, compute_arc_length(contours), result, strict=True
    ):
        (observed_indices,) = np.isfinite(arc_length).nonzero()
        if len(observed_indices) < 2 or arc_length[observed_indices[-1]] == 0:
            continue
        target_lengths = fractions * arc_length[observed_indices[-1]]
        for axis, values in enumerate(contour[observed_indices].T):
            resampled[:, axis] = np.interp(target_lengths, arc_length[observed_indices], values)
        if not interpolate_gaps:
            for gap in np.flatnonzero(np.diff(observed_indices) > 1):
                resampled[
                    (target_lengths > arc_length[observed_indices[gap]])
                    & (target_lengths < arc_length[observed_indices[gap + 1]])
                ] = np.nan
    return result.reshape(*points.shape[:-2], *result.shape[1:])


def compute_spline_weights(knots: ArrayLike, positions: ArrayLike) -> Array:
    """Compute the weights of natural cubic spline interpolation.

    For values ``y`` at `knots`, the spline at `positions` is ``weights @ y``. It is extrapolated
    linearly beyond the end knots.

    Parameters
    ----------
    knots : array-like of shape (..., n_knots)
        Knot positions in ascending order. Leading axes index separate splines.
    positions : array-like of shape (..., n_positions)
        Positions at which to evaluate each spline.

    Returns
    -------
    ndarray of shape (..., n_positions, n_knots)
        The interpolation weights.

    Examples
    --------
    >>> (compute_spline_weights([0, 1, 2], [0.5, 3]) @ [0, 10, 20]).round(6).tolist()
    [5.0, 30.0]
    """
    knots, positions = np.asarray(knots, np.float64), np.asarray(positions, np.float64)
    knot_count, knot_spacings = knots.shape[-1], np.diff(knots)[..., None]
    identity = np.eye(knot_count)
    secants = np.diff(identity, axis=0) / knot_spacings
    second_derivatives = np.zeros((*knots.shape, knot_count))
    if knot_count > 2:
        left_spacings, right_spacings, interior_count = (
            knot_spacings[..., :-1, :],
            knot_spacings[..., 1:, :],
            knot_count - 2,
        )
        system = left_spacings * np.eye(interior_count, k=-1) + right_spacings * np.eye(
            interior_count, k=1
        )
        system += 2 * (left_spacings + right_spacings) * np.eye(interior_count)
        second_derivatives[..., 1:-1, :] = np.linalg.solve(system, 6 * np.diff(secants, axis=-2))
    clipped_positions = np.clip(positions, knots[..., :1], knots[..., -1:])[..., None]
    interval_index = (clipped_positions > knots[..., None, 1:-1]).sum(axis=-1, keepdims=True)
    spacing, left_knot, secant, left_curvature, right_curvature = (
        np.take_along_axis(rows, interval_index, axis=-2)
        for rows in (
            knot_spacings,
            knots[..., None],
            secants,
            second_derivatives,
            second_derivatives[..., 1:, :],
        )
    )
    offset, third_derivative = (
        clipped_positions - left_knot,
        (right_curvature - left_curvature) / spacing,
    )
    left_derivative = secant - spacing * (left_curvature / 2 + third_derivative * spacing / 6)
    weights = identity[interval_index[..., 0]] + offset * (
        left_derivative + offset * (left_curvature / 2 + offset * third_derivative / 6)
    )
    derivative = left_derivative + offset * (left_curvature + offset * third_derivative / 2)
    return weights + (positions[..., None] - clipped_positions) * derivative


def interpolate_missing_points(points: ArrayLike) -> Array:
    """Impute missing points with a natural cubic spline over the point index.

    This is the model-free baseline.

    Parameters
    ----------
    points : array-like of shape (n_contours, n_points, n_dims)
        Contours, with NaN for missing points.

    Returns
    -------
    ndarray of shape (n_contours, n_points, n_dims)
        An imputed copy. Contours with fewer than two observed points are unchanged.
    """
    result = np.array(points, dtype=np.float64)
    for is_observed, rows in group_rows_by_mask(np.asarray(np.isfinite(result).all(axis=-1))):
        if 2 <= is_observed.sum() < len(is_observed):
            weights = compute_spline_weights(
                np.flatnonzero(is_observed), np.flatnonzero(~is_observed)
            )
            result[np.ix_(rows, ~is_observed)] = weights @ result[np.ix_(rows, is_observed)]
    return result


def group_rows_by_mask(mask: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Group the identical rows of a Boolean mask.

    Parameters
    ----------
    mask : ndarray of bool, shape (n_rows, n_columns)
        The mask, such as that of observed points.

    Returns
    -------
    list of (ndarray, ndarray)
        Each distinct row, with the indices of the rows that equal it.
    """
    if mask.all():
        return [(mask[0], np.arange(len(mask)))] if len(mask) else []
    packed = np.ascontiguousarray(np.packbits(mask, axis=1))
    _, group_indices, counts = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True, return_counts=True
    )
    groups = np.split(np.argsort(group_indices, kind="stable"), np.cumsum(counts)[:-1])
    return [(mask[rows[0]], rows) for rows in groups]
