"""Outlier detection and selection of representative contours."""

import numpy as np

from ...data.arrays import Array
from ...maps.bases import compute_squared_distances
from .estimation import (
    MAX_SPARSE_POINTS,
    build_smooth_prior,
    estimate_gaussian,
    get_observed_mask,
    select_evenly_spaced_indices,
)
from .fan import detect_fan

# A contour is an outlier if its squared distance exceeds this multiple of the typical one.
_MAX_DISTANCE_RATIO = 40.0
# It is also an outlier if a segment length deviates by both this fraction of the tongue length and
# this many median absolute deviations.
_MAX_STEP_FRACTION, _MAX_STEP_DEVIATIONS = 0.1, 8.0
_MIN_CONTOURS = 5
# The covariance is estimated from this many contours, or 10 per coordinate if that is more.
_SAMPLE_COUNT = 4000
# Representative contours: the power of its variance by which each principal component is divided
# (0.5 would whiten fully), and a relative variance that is added to avoid amplifying noise.
_WHITENING_EXPONENT, _MIN_RELATIVE_VARIANCE = 0.35, 1e-3
_OFF_RAYS = "off the rays of the fan"
_DISTANT = "far from the other contours"
_DISCONTINUITY = "abnormal distance between adjacent points"
_ATYPICAL_SHAPE = "shape unlike the other contours"


def flag_empty_contours(points: Array) -> np.ndarray:
    """Flag contours with fewer than two distinct points.

    Trackers repeat a single point, often (0, 0), in frames where tracking failed.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    ndarray of bool, shape (n_contours,)
        True for empty contours.
    """
    points = np.where(get_observed_mask(points)[..., None], points, np.nan)
    extent = np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1)
    return np.asarray(~(extent > 0).any(axis=1))


def detect_outliers(points: Array) -> np.ndarray:
    """Detect mistracked contours, whose shapes are far from those of the others.

    With three or four contours, only segment lengths are tested. Fewer are not screened.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    ndarray of bool, shape (n_contours,)
        True for outliers.
    """
    return np.asarray(diagnose_outliers(points) != "")


def diagnose_outliers(points: Array) -> np.ndarray:
    """Give the reason for which `detect_outliers` flags each contour.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    ndarray of str objects, shape (n_contours,)
        The reason, or "" for a valid contour.
    """
    n_contours, n_points, n_dims = points.shape
    reasons = np.full(n_contours, "", dtype=object)
    if n_contours < 3:
        return reasons
    segment_lengths = np.linalg.norm(np.diff(points, axis=1), axis=2)
    median_lengths = _compute_nanmedian(segment_lengths)
    length_deviations = np.abs(segment_lengths - median_lengths)
    # Fan rays can be nearly tangent to the root, where valid contours have long segments.
    max_deviation = (
        _MAX_STEP_FRACTION * np.nansum(median_lengths) * (2 if n_points > MAX_SPARSE_POINTS else 1)
    )
    has_discontinuity = (
        length_deviations
        > np.maximum(max_deviation, _MAX_STEP_DEVIATIONS * _compute_nanmedian(length_deviations))
    ).any(axis=1)
    if n_contours < _MIN_CONTOURS:
        reasons[has_discontinuity & (has_discontinuity.sum() == 1)] = _DISCONTINUITY
        return reasons
    # Remove gross outliers first, because they would inflate the covariance estimate.
    is_distant = _flag_outliers(
        np.nanmean((points - _compute_nanmedian(points)) ** 2, axis=(1, 2)), _MAX_DISTANCE_RATIO
    )
    is_outlier = has_discontinuity | is_distant
    if (~is_outlier).sum() >= 3 * n_points * n_dims:
        rows = np.flatnonzero(~is_outlier)
        sample_count = max(_SAMPLE_COUNT, 10 * n_points * n_dims)
        sample = points[rows[select_evenly_spaced_indices(len(rows), sample_count)]]
        posterior = estimate_gaussian(sample, degrees_of_freedom=4.0).compute_posterior(points)
        is_outlier |= _flag_outliers(
            posterior.squared_mahalanobis / posterior.n_observed_coordinates, _MAX_DISTANCE_RATIO
        )
    if is_outlier.mean() < 0.5:
        reasons[is_outlier] = _ATYPICAL_SHAPE
        reasons[has_discontinuity] = _DISCONTINUITY
    reasons[is_distant] = _DISTANT
    if fan := detect_fan(points):
        reasons[fan.flag_off_rays(points)] = _OFF_RAYS
    return reasons


def select_representative_contours(points: Array, n_contours: int, *, whiten: bool) -> np.ndarray:
    """Select nearly complete contours that represent the range of shapes.

    Each is the contour nearest to the center of one k-means cluster.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    n_contours : int
        Maximum number of contours to select.
    whiten : bool
        Partially whiten the shapes, so that the selected ones are also typical in fine detail.

    Returns
    -------
    ndarray of int
        Ascending row indices.
    """
    if len(points) <= n_contours:
        return np.arange(len(points))
    n_observed = get_observed_mask(points).sum(axis=1)
    (rows,) = np.nonzero(
        n_observed >= min(0.9 * np.quantile(n_observed, 0.75), np.sort(n_observed)[-n_contours])
    )
    shapes = (
        build_smooth_prior(points[rows]).compute_posterior(points[rows]).mean.reshape(len(rows), -1)
    )
    shapes -= shapes.mean(axis=0)
    if whiten:
        variances, axes = np.linalg.eigh(shapes.T @ shapes)
        variances += _MIN_RELATIVE_VARIANCE * variances[-1] or 1.0
        shapes = shapes @ axes / variances**_WHITENING_EXPONENT
    centers = compute_cluster_centers(shapes, n_contours)
    selected_indices: list[int] = []
    for distances in compute_squared_distances(centers, shapes):
        distances[selected_indices] = np.inf
        selected_indices.append(int(distances.argmin()))
    return np.sort(rows[selected_indices])


def compute_cluster_centers(shapes: Array, n_clusters: int) -> Array:
    """Run k-means, starting from the quantiles of the first principal component.

    Parameters
    ----------
    shapes : ndarray of shape (n_contours, n_coordinates)
        Flattened contours, minus their mean.
    n_clusters : int
        Number of clusters, at most `n_contours`.

    Returns
    -------
    ndarray of shape (n_clusters, n_coordinates)
        The cluster centers.
    """
    main_axis = np.linalg.eigh(shapes.T @ shapes)[1][:, -1]
    main_axis *= np.sign(np.sum((shapes @ main_axis) ** 3)) or 1.0
    clusters = np.array_split(np.argsort(shapes @ main_axis), n_clusters)
    centers = np.array([shapes[rows].mean(axis=0) for rows in clusters])
    for _ in range(20):
        labels = compute_squared_distances(shapes, centers).argmin(axis=1)
        for cluster in np.unique(labels):
            centers[cluster] = shapes[labels == cluster].mean(axis=0)
    return centers


def _flag_outliers(squared_distances: Array, max_ratio: float) -> np.ndarray:
    """Flag distances above `max_ratio` times a robust scale estimate."""
    # The median is near zero when most frames are at rest, so the quartile bounds the scale.
    median, upper_quartile = np.sort(squared_distances)[
        [len(squared_distances) // 2, 3 * (len(squared_distances) - 1) // 4]
    ]
    return squared_distances > max_ratio * max(median, upper_quartile / 2)


def _compute_nanmedian(values: Array) -> Array:
    """Return the upper median along axis 0, ignoring NaN; all-NaN columns give NaN silently."""
    columns = np.sort(values.reshape(len(values), -1), axis=0)
    medians = columns[np.isfinite(columns).sum(axis=0) // 2, np.arange(columns.shape[1])]
    return np.asarray(medians.reshape(values.shape[1:]))
