"""Coarse-to-fine search for the transform between two sets of contours."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...data.arrays import Array
from ...geometry.transform import Transform, TransformKind
from ..core.estimation import compute_mean_contour, get_observed_mask
from .matching import MatchState
from .representations import (
    CurveRepresentation,
    Initialization,
    compute_median_contour,
    initialize_from_curves,
    initialize_from_points,
)
from .traces import register_traces

# The start and end of a part of the tongue, as fractions of the compared stations.
Region = tuple[float, float]

# Contours sampled per set: to evaluate every initialization, and to rank the best ones.
_COARSE_SAMPLE_SIZE, _FINE_SAMPLE_SIZE = 60, 300
_FINE_CANDIDATE_COUNT = 4
# A station is used if this fraction of each set has it; a contour is used if it has this fraction
# of those stations.
_MIN_STATION_COVERAGE, _MIN_CONTOUR_COVERAGE = 0.5, 0.6
# Mismatch differences below this fraction of the contour length are negligible.
_MISMATCH_TOLERANCE = 5e-4


@dataclass(frozen=True, eq=False)
class SearchResult:
    """A refined transform and the contours that determined it.

    Attributes
    ----------
    initialization : Initialization
        The transform, its representation and the point order.
    match : MatchState
        The final state of the iteration.
    moved_rows, fixed_rows : ndarray of int
        Indices of the contours in `match`.
    posterior_samples : tuple of Transform
        Equally weighted samples of the true transform, if the search provides them.
    """

    initialization: Initialization
    match: MatchState
    moved_rows: np.ndarray
    fixed_rows: np.ndarray
    posterior_samples: tuple[Transform, ...] = ()

    @cached_property
    def mismatch(self) -> float:
        """RMS distance within the median pair of shapes, in contour lengths."""
        return self.match.compute_mismatch()

    def compute_cost(self) -> float:
        """Compute the cost by which candidates are ranked.

        Returns
        -------
        float
            The mismatch, penalized for few stations and for a reflection: both can fit by chance.
        """
        shape_count = min(len(self.moved_rows), len(self.fixed_rows))
        reflection_penalty = 1 + self.match.transform.mirrored * shape_count**-0.4
        return (
            (self.mismatch + _MISMATCH_TOLERANCE)
            * reflection_penalty
            / self.match.fixed.shape[1] ** 1.5
        )


def search_transform(
    moved: Array, fixed: Array, kind: TransformKind, *, by_points: bool
) -> SearchResult | None:
    """Find the transform that best registers two sets of contours.

    Parameters
    ----------
    moved, fixed : ndarray of shape (n_contours, n_points, n_dimensions)
        Contours centered at the origin, with about unit length. Their counts may differ.
    kind : {"rigid", "similarity", "affine"}
        The family of transforms.
    by_points : bool
        Match points by index; otherwise compare the contours as curves.

    Returns
    -------
    SearchResult or None
        None if no candidate overlaps enough.
    """
    coarse, fine = (
        (moved[draw_row_indices(len(moved), size)], fixed[draw_row_indices(len(fixed), size)])
        for size in (_COARSE_SAMPLE_SIZE, _FINE_SAMPLE_SIZE)
    )
    initialize = initialize_from_points if by_points else initialize_from_curves
    ranked = _rank_results(
        refine_transform(candidate, *coarse, kind, [(1, 0)] * 2)
        for candidate in initialize(*fine, kind)
    )
    ranked = _rank_results(
        refine_transform(result.initialization, *fine, kind, [(2, 0), (1, 2)])
        for result in ranked[:_FINE_CANDIDATE_COUNT]
    )
    if not ranked:
        return None
    # Curves converge more slowly, because tangential motion is weakly constrained.
    schedule = [(3, 0), (0, 8)] if by_points else [(3, 0), (0, 8), (0, 6), (0, 2)]
    return refine_transform(ranked[0].initialization, moved, fixed, kind, schedule)


def search_trace_transform(moved: Array, fixed: Array) -> SearchResult | None:
    """Find the rigid transform between a few tracings of one curve.

    Parameters
    ----------
    moved, fixed : ndarray of shape (n_traces, n_points, n_dimensions)
        Traces, standardized as for `search_transform`.

    Returns
    -------
    SearchResult or None
        The result with posterior samples, or None if the traces do not overlap enough.
    """
    transform, posterior_samples = register_traces(moved, fixed)
    result = refine_transform(
        Initialization(transform, CurveRepresentation.from_contour(compute_median_contour(fixed))),
        moved,
        fixed,
        "rigid",
        [(0, 0)],
    )
    return result and replace(result, posterior_samples=posterior_samples)


def select_region_stations(region: Region, station_count: int) -> tuple[int, ...]:
    """Select the stations within a region.

    Parameters
    ----------
    region : tuple of two floats
        Start and end, from 0 (the first station) to 1 (the last).
    station_count : int
        Number of stations.

    Returns
    -------
    tuple of int
        Station indices.
    """
    positions = np.linspace(0, 1, station_count).round(9)
    return tuple(np.flatnonzero((region[0] <= positions) & (positions <= region[1])).tolist())


def draw_row_indices(n: int, count: int) -> np.ndarray:
    """Sample row indices without replacement, with a fixed seed.

    Parameters
    ----------
    n : int
        Number of rows.
    count : int
        Maximum sample size.

    Returns
    -------
    ndarray of int, shape (min(n, count),)
        Sorted indices.
    """
    return np.sort(np.random.default_rng(0).permutation(n)[:count])


def _rank_results(results: Iterable[SearchResult | None]) -> list[SearchResult]:
    """Sort the successful results by increasing cost."""
    return sorted(filter(None, results), key=SearchResult.compute_cost)


def refine_transform(
    initialization: Initialization,
    moved: Array,
    fixed: Array,
    kind: TransformKind,
    schedule: list[tuple[int, int]],
    free_region: Region | None = None,
) -> SearchResult | None:
    """Refine a transform, extracting the shapes anew for each stage of `schedule`.

    Parameters
    ----------
    initialization : Initialization
        The approximate transform.
    moved, fixed : ndarray of shape (n_contours, n_points, n_dimensions)
        Contours, standardized as for `search_transform`.
    kind : {"rigid", "similarity", "affine"}
        The family of transforms.
    schedule : list of tuple of two ints
        The two iteration counts of `MatchState.refine`, for each stage.
    free_region : tuple of two floats, optional
        A region with a free offset, which does not affect the transform.

    Returns
    -------
    SearchResult or None
        None if too few stations or contours are usable.
    """
    moved = moved[:, ::-1] if initialization.reverse else moved
    representation = initialization.representation
    target, result = representation.extract_shapes(fixed), None
    for invariant_iterations, iterations in schedule:
        shape_sets = representation.extract_shapes(initialization.transform(moved)), target
        stations = (
            np.min([get_observed_mask(shapes).mean(axis=0) for shapes in shape_sets], axis=0)
            >= _MIN_STATION_COVERAGE
        )
        if stations.sum() < representation.min_stations:
            return None
        (moved_shapes, moved_rows), (fixed_shapes, fixed_rows) = (
            _select_usable_shapes(shapes[:, stations]) for shapes in shape_sets
        )
        if not (len(moved_shapes) and len(fixed_shapes)):
            return None
        whitener = np.eye(moved_shapes[0].size)
        if result is not None and result.match.whitener.shape == whitener.shape:
            whitener = result.match.whitener
        moved_shapes, fixed_shapes = np.split(
            _impute_shapes(np.r_[moved_shapes, fixed_shapes]), [len(moved_shapes)]
        )
        match = MatchState(
            moved_shapes,
            fixed_shapes,
            representation.select_stations(stations),
            kind,
            initialization.transform,
            whitener,
            select_region_stations(free_region, len(moved_shapes[0])) if free_region else (),
        )
        match = match.refine(invariant_iterations=invariant_iterations, iterations=iterations)
        initialization = replace(initialization, transform=match.transform)
        result = SearchResult(initialization, match, moved_rows, fixed_rows)
    return result


def _select_usable_shapes(shapes: Array) -> tuple[Array, np.ndarray]:
    """Return the sufficiently complete shapes and their rows."""
    rows = np.flatnonzero(get_observed_mask(shapes).mean(axis=1) >= _MIN_CONTOUR_COVERAGE)
    return shapes[rows], rows


def _impute_shapes(shapes: Array) -> Array:
    """Impute missing stations as the mean shape plus the deviation of nearby observed ones."""
    is_observed = get_observed_mask(shapes)
    if is_observed.all():
        return shapes
    mean, indices = compute_mean_contour(shapes), np.arange(shapes.shape[1])
    weights = (np.abs(indices[:, None] - indices) + 0.01) ** -4
    deviations = np.where(is_observed[..., None], shapes - mean, 0.0)
    imputed = mean + weights @ deviations / (is_observed @ weights)[..., None]
    return np.where(is_observed[..., None], shapes, imputed)
