"""Representations that make contours comparable: by point index, or as curves.

A representation converts contours to *shapes* of shape (n_contours, n_stations, n_dimensions). A
*station* is an index that denotes the same location in every shape.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data.arrays import Array
from ...data.contours import Contours
from ...geometry.ordering import detect_reversed_traces
from ...geometry.resampling import compute_arc_length, resample_contours
from ...geometry.transform import Transform, TransformKind, fit_transform
from ..core.estimation import get_observed_mask

_MAX_POINTS = 24
_STATION_COUNT = 18
# In contour lengths: the longest gap that is bridged, and the maximum distance of a crossing from
# its station.
_MAX_GAP, _MAX_STATION_DISTANCE = 0.12, 0.3
# Minimum cosine of the angle between a contour and the tangent at a station.
_MIN_CROSSING_COSINE = 0.4
# A handedness is discarded if its sum of squares exceeds this multiple of the other's, plus this
# constant (in squared contour lengths).
_MAX_RESIDUAL_RATIO, _RESIDUAL_TOLERANCE = 3.0, 0.01
# Pairs of arc-length ranges of the two contours that may cover the same part of the tongue.
_FULL_RANGE, _PARTIAL_RANGES = (0.0, 1.0), ((0.0, 0.75), (0.25, 1.0))
_OVERLAPS = (
    (_FULL_RANGE, _FULL_RANGE),
    *((_FULL_RANGE, part) for part in _PARTIAL_RANGES),
    *((part, _FULL_RANGE) for part in _PARTIAL_RANGES),
)


@dataclass(frozen=True, eq=False)
class PointRepresentation:
    """Representation of tracked flesh points, which correspond by index.

    Attributes
    ----------
    indices : ndarray of int, shape (n_stations,)
        The contour points that are used as stations.
    """

    indices: np.ndarray
    min_stations = 3

    def extract_shapes(self, contours: Array) -> Array:
        """Select the station points.

        Parameters
        ----------
        contours : ndarray of shape (n_contours, n_points, n_dimensions)
            Tracked contours.

        Returns
        -------
        ndarray of shape (n_contours, n_stations, n_dimensions)
            The shapes.
        """
        return contours[:, self.indices]

    def select_stations(self, stations: np.ndarray) -> PointRepresentation:
        """Restrict the representation to some stations.

        Parameters
        ----------
        stations : ndarray
            Indices or a boolean mask.

        Returns
        -------
        PointRepresentation
            The restricted representation.
        """
        return PointRepresentation(self.indices[stations])

    def project_motion(self, shapes: Array, motion: Array) -> Array:
        """Return the motion of the shapes, which equals that of their points.

        Parameters
        ----------
        shapes : ndarray of shape (..., n_stations, n_dimensions)
            Unused.
        motion : ndarray of shape (..., n_stations, n_dimensions)
            Small displacements of the points.

        Returns
        -------
        ndarray
            `motion`, unchanged.
        """
        return motion


@dataclass(frozen=True, eq=False)
class CurveRepresentation:
    """Representation of curves by their intersections with the normals of a reference contour.

    Attributes
    ----------
    stations, tangents : ndarray of shape (n_stations, n_dimensions)
        Points of the reference contour, and its unit tangents there.
    length : float
        Length of the reference contour.
    """

    stations: Array
    tangents: Array
    length: float
    min_stations = 7

    @classmethod
    def from_contour(cls, contour: Array) -> CurveRepresentation:
        """Build the representation from a reference contour.

        Parameters
        ----------
        contour : ndarray of shape (n_points, n_dimensions)
            The reference contour.

        Returns
        -------
        CurveRepresentation
            A representation with 18 equally spaced stations.
        """
        stations = resample_contours(contour, _STATION_COUNT)
        # Smooth twice, so that the normals at a sharp bend do not intersect inside the tongue.
        tangents = np.gradient(stations, axis=0)
        for _ in range(2):
            padded = np.pad(tangents, [(1, 1), (0, 0)], mode="edge")
            tangents = padded[:-2] + padded[1:-1] + padded[2:]
        return cls(stations, _normalize_vectors(tangents), float(compute_arc_length(stations)[-1]))

    def extract_shapes(self, contours: Array) -> Array:
        """Intersect each contour with the normal at each station.

        Parameters
        ----------
        contours : ndarray of shape (n_contours, n_points, n_dimensions)
            Contours; missing points are NaN.

        Returns
        -------
        ndarray of shape (n_contours, n_stations, n_dimensions)
            The valid intersection nearest to each station, or NaN.
        """
        points, is_connected = _compact_points(contours, _MAX_GAP * self.length)
        signed_distances = points @ self.tangents.T - (self.stations * self.tangents).sum(axis=1)
        is_crossing = is_connected[..., None] & (
            (signed_distances[:, :-1] < 0) != (signed_distances[:, 1:] < 0)
        )
        rows, segments, station_indices = np.nonzero(is_crossing)
        before, after = (
            signed_distances[rows, segments, station_indices],
            signed_distances[rows, segments + 1, station_indices],
        )
        directions = points[rows, segments + 1] - points[rows, segments]
        crossings = points[rows, segments] + directions * (before / (before - after))[:, None]
        distances = np.linalg.norm(crossings - self.stations[station_indices], axis=1)
        is_transversal = np.abs(after - before) > _MIN_CROSSING_COSINE * np.linalg.norm(
            directions, axis=1
        )
        (usable,) = np.nonzero(is_transversal & (distances < _MAX_STATION_DISTANCE * self.length))
        usable = usable[np.argsort(distances[usable])]
        _, nearest_indices = np.unique(
            (rows * len(self.stations) + station_indices)[usable], return_index=True
        )
        usable = usable[nearest_indices]
        shapes = np.full((len(contours), *self.stations.shape), np.nan)
        shapes[rows[usable], station_indices[usable]] = crossings[usable]
        return shapes

    def select_stations(self, stations: np.ndarray) -> CurveRepresentation:
        """Restrict the representation to some stations.

        Parameters
        ----------
        stations : ndarray
            Indices or a boolean mask.

        Returns
        -------
        CurveRepresentation
            The restricted representation.
        """
        return CurveRepresentation(self.stations[stations], self.tangents[stations], self.length)

    def project_motion(self, shapes: Array, motion: Array) -> Array:
        """Convert a motion of curve points to that of the intersections.

        Motion along a curve does not change its intersections, so that component is removed.

        Parameters
        ----------
        shapes : ndarray of shape (..., n_stations, n_dimensions)
            The intersections.
        motion : ndarray of shape (..., n_stations, n_dimensions)
            Small displacements of the curve points at the intersections; broadcast with `shapes`.

        Returns
        -------
        ndarray
            Displacements of the intersections, of the same shape as `motion`.
        """
        chord_matrix, tangent_matrix, sum_matrix = self._operators
        chords = shapes.reshape(-1, self.stations.size) @ chord_matrix
        lengths = np.maximum(
            chords @ tangent_matrix, _MIN_CROSSING_COSINE * np.sqrt(chords**2 @ sum_matrix)
        ).clip(np.finfo(float).tiny)
        flat_motion = motion.reshape(-1, *chords.shape)
        slides = (flat_motion @ tangent_matrix / lengths) @ sum_matrix.T
        return (flat_motion - slides * chords).reshape(motion.shape)

    @cached_property
    def _operators(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Right factors of flat shapes: central differences, tangential components, station sums.

        Matrix products are several times faster than reductions over an axis of length 2.
        """
        stations, dimensions = map(np.eye, self.stations.shape)
        sum_matrix = stations.repeat(len(dimensions), axis=0)
        chord_matrix = np.kron(np.gradient(stations, axis=1), dimensions)
        return chord_matrix, sum_matrix * self.tangents.reshape(-1, 1), sum_matrix


Representation = PointRepresentation | CurveRepresentation


@dataclass(frozen=True, eq=False)
class Initialization:
    """A candidate transform.

    Attributes
    ----------
    transform : Transform
        Maps the moved contours to the fixed ones.
    representation : Representation
        The representation in which it is evaluated.
    reverse : bool
        True if the moved contours have the opposite point order.
    """

    transform: Transform
    representation: Representation
    reverse: bool = False


def has_tracked_points(contours: Contours) -> bool:
    """Detect whether point indices follow flesh points.

    Parameters
    ----------
    contours : Contours
        Consecutive contours of one recording.

    Returns
    -------
    bool
        False for fan grids, equally spaced points and padded freehand traces.
    """
    points = contours.points
    if not contours.corresponding or len(points) < 3:
        return False
    is_observed = get_observed_mask(points)
    if (is_observed[:, :-1] >= is_observed[:, 1:]).all() and is_observed[:, -1].mean() < 0.5:
        return False
    segment_lengths = np.linalg.norm(np.diff(points[is_observed.sum(axis=1) > 2], axis=1), axis=2)
    segment_lengths = np.ma.masked_invalid(segment_lengths)
    if np.ma.median(segment_lengths.std(axis=1) / segment_lengths.mean(axis=1)) < 0.04:
        return False
    # Points on a fan grid, or at fixed x, each stay on one line.
    directions = _normalize_vectors(np.diff(points, axis=0))
    cosines = np.abs((directions[1:] * directions[:-1]).sum(axis=2))
    cosines = cosines[cosines > 0]
    return bool(cosines.size and np.median(cosines) < 0.999)


def initialize_from_points(moved: Array, fixed: Array, kind: TransformKind) -> list[Initialization]:
    """Fit candidate transforms to the pointwise medians of tracked contours.

    Parameters
    ----------
    moved, fixed : ndarray of shape (n_contours, n_points, n_dimensions)
        The two sets.
    kind : {"rigid", "similarity", "affine"}
        The family of transforms.

    Returns
    -------
    list of Initialization
        Candidates for both point orders, with and without reflection.
    """
    point_count = fixed.shape[1]
    representation = PointRepresentation(
        np.linspace(0, point_count - 1, min(point_count, _MAX_POINTS)).round().astype(int)
    )
    source, target = _compute_pointwise_median(moved), _compute_pointwise_median(fixed)
    return [
        Initialization(transform, representation, reverse)
        for reverse in (False, True)
        for transform in _fit_with_and_without_reflection(
            source[::-1] if reverse else source, target, kind
        )
    ]


def initialize_from_curves(moved: Array, fixed: Array, kind: TransformKind) -> list[Initialization]:
    """Fit candidate transforms to the median curves.

    Parameters
    ----------
    moved, fixed : ndarray of shape (n_contours, n_points, n_dimensions)
        The two sets, whose point counts may differ.
    kind : {"rigid", "similarity", "affine"}
        The family of transforms.

    Returns
    -------
    list of Initialization
        Candidates for full and partial overlaps, in both directions, with and without reflection.
    """
    source, target = compute_median_contour(moved), compute_median_contour(fixed)
    representation = CurveRepresentation.from_contour(target)
    return [
        Initialization(transform, representation)
        for (source_range, target_range), order in itertools.product(_OVERLAPS, (1, -1))
        for transform in _fit_with_and_without_reflection(
            _extract_segment(source, *source_range)[::order],
            _extract_segment(target, *target_range),
            kind,
        )
    ]


def extract_longest_segments(contours: Array) -> Array:
    """Split each contour at long gaps, and keep the segment with the most points.

    Parameters
    ----------
    contours : ndarray of shape (n_contours, n_points, n_dimensions)
        Contours; missing points are NaN.

    Returns
    -------
    ndarray of shape (n_contours, n_points, n_dimensions)
        The segments, padded with NaN. Point indices are not preserved.
    """
    points, is_connected = _compact_points(contours, _MAX_GAP * compute_median_length(contours))
    segment_labels = np.cumsum(np.pad(~is_connected, [(0, 0), (1, 0)]), axis=1)
    longest_labels = [np.bincount(row).argmax() for row in segment_labels]
    return np.where((segment_labels == np.c_[longest_labels])[..., None], points, np.nan)


def compute_median_contour(contours: Array, n_points: int = 2 * _STATION_COUNT) -> Array:
    """Compute the median of the contours' longest segments, each resampled by arc length.

    Parameters
    ----------
    contours : ndarray of shape (n_contours, n_input_points, n_dimensions)
        Contours in either direction; missing points are NaN.
    n_points : int, default=36
        Number of output points.

    Returns
    -------
    ndarray of shape (n_points, n_dimensions)
        The median contour.
    """
    resampled = resample_contours(extract_longest_segments(contours), n_points)
    resampled = resampled[get_observed_mask(resampled).all(axis=1)]
    # Freehand traces may start at either end.
    is_reversed = detect_reversed_traces(resampled)
    resampled[is_reversed] = resampled[is_reversed, ::-1]
    return np.median(resampled, axis=0)


def compute_median_length(contours: Array) -> float:
    """Compute the median arc length.

    Parameters
    ----------
    contours : ndarray of shape (n_contours, n_points, n_dimensions)
        Contours; missing points are NaN.

    Returns
    -------
    float
        The length, in the contours' unit.
    """
    return float(np.median(np.nanmax(compute_arc_length(contours), axis=1)))


def build_reflection(dimension_count: int) -> Transform:
    """Build the transform that negates x.

    Parameters
    ----------
    dimension_count : {2, 3}
        Number of coordinates per point.

    Returns
    -------
    Transform
        The reflection.
    """
    return Transform(np.diag([-1.0, 1.0, 1.0][:dimension_count]), np.zeros(dimension_count))


def _compact_points(contours: Array, max_gap: float) -> tuple[Array, np.ndarray]:
    """Return the contours with observed points first, and whether each connects to the next."""
    order = np.argsort(~get_observed_mask(contours), axis=1, kind="stable")
    points = np.take_along_axis(contours, order[..., None], axis=1)
    lengths = np.linalg.norm(np.diff(points, axis=1), axis=2)
    return points, np.isfinite(lengths) & ((np.diff(order) == 1) | (lengths < max_gap))


def _fit_with_and_without_reflection(
    source: Array, target: Array, kind: TransformKind
) -> list[Transform]:
    """Return the non-degenerate least-squares transforms of each plausible handedness."""
    if kind == "affine":
        transforms = [fit_transform(source, target, kind=kind)]
    else:
        reflection = build_reflection(source.shape[1])
        transforms = [
            fit_transform(source, target, kind=kind),
            fit_transform(reflection(source), target, kind=kind) @ reflection,
        ]
    residuals = {
        transform: np.nansum((transform(source) - target) ** 2)
        for transform in transforms
        if np.isfinite(transform.matrix).all() and transform.scale > 0
    }
    max_residual = _MAX_RESIDUAL_RATIO * min(residuals.values(), default=0.0) + _RESIDUAL_TOLERANCE
    return [transform for transform, residual in residuals.items() if residual <= max_residual]


def _extract_segment(curve: Array, start: float, end: float) -> Array:
    """Resample the part of `curve` between the fractions `start` and `end`."""
    return resample_contours(
        curve[round(start * len(curve)) : round(end * len(curve))], _STATION_COUNT
    )


def _compute_pointwise_median(contours: Array) -> Array:
    """Return the median over contours, ignoring missing points."""
    return np.ma.median(np.ma.masked_invalid(contours), axis=0).filled(np.nan)


def _normalize_vectors(vectors: Array) -> Array:
    """Scale vectors to unit length; zero vectors are unchanged."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1.0)
