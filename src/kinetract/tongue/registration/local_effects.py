"""Detection of a displacement of one part of the tongue, which a transform would partly absorb.

For each of several regions, the registration is repeated with a free, constant offset at the
region's stations (a mean-shift outlier model). A region whose offset brings the two sets clearly
closer than the transform alone has a local effect.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...geometry.transform import Transform
from ...maps.bases import compute_squared_distances
from .matching import MatchState
from .representations import CurveRepresentation, PointRepresentation
from .search import (
    Region,
    SearchResult,
    draw_row_indices,
    refine_transform,
    select_region_stations,
)
from .uncertainty import compute_mean_displacement

_NARROW_REGIONS = ((0.0, 0.45), (0.1, 0.5), (0.3, 0.7), (0.5, 0.9), (0.55, 1.0))
# Less than half of a curve is nearly a circular arc, which does not determine a transform.
_REGIONS = {
    PointRepresentation: (*_NARROW_REGIONS, (0.0, 0.6), (0.2, 0.8), (0.4, 1.0)),
    CurveRepresentation: _NARROW_REGIONS,
}
# Divided by the square root of the shape count, these bound the gain that arises by chance.
_CHANCE_GAIN_SCALES = {PointRepresentation: 0.5, CurveRepresentation: 0.65}
# From this score to 1, an effect is neither established nor ruled out.
_MIN_SUSPECT_SCORE = 0.8
# A region of curves is widened by this margin if that lowers the mean log distance by this much.
_REGION_MARGIN, _MIN_MARGIN_GAIN = 0.1, 0.02
_MIN_SHAPE_COUNT, _MAX_SHAPE_COUNT, _MIN_STATION_COUNT = 20, 400, 7
# Added to each distance (in contour lengths), so that duplicates do not have an infinite gain.
_DISTANCE_FLOOR = 1e-3


class RegionFit(NamedTuple):
    """A registration with a free offset in one region.

    Attributes
    ----------
    region : tuple of two floats
        Start and end, as fractions of the compared stations.
    transform : Transform
        The transform that the other stations determine.
    score : float
        The decrease in the mean log distance between nearest shapes, divided by the largest
        decrease that arises by chance. Above 1, the region has a local effect.
    """

    region: Region
    transform: Transform
    score: float


class LocalEffectResult(NamedTuple):
    """A registration that is robust to a local effect.

    Attributes
    ----------
    result : SearchResult
        The registration; unchanged if there is no local effect.
    region : tuple of two floats, or None
        The region of the effect.
    ambiguity : float
        The largest mean distance, in contour lengths, to a transform that explains the data as well
        with an effect elsewhere.
    score : float
        The `RegionFit.score` of the best region; 0 if there are too few shapes for the test.
    """

    result: SearchResult
    region: Region | None = None
    ambiguity: float = 0.0
    score: float = 0.0


def separate_local_effect(result: SearchResult, moved: Array, fixed: Array) -> LocalEffectResult:
    """Test for a local effect, and estimate the transform without its region.

    Parameters
    ----------
    result : SearchResult
        The registration on the whole tongue.
    moved, fixed : ndarray of shape (n_contours, n_points, n_dimensions)
        The standardized contours from which it was estimated.

    Returns
    -------
    LocalEffectResult
        The registration, the region and the ambiguity.
    """
    match = result.match
    fits = _fit_regions(match)
    if not fits:
        return LocalEffectResult(result)
    best_fit = fits[0]
    if best_fit.score < _MIN_SUSPECT_SCORE:
        return LocalEffectResult(result, score=best_fit.score)

    def compute_distance(transform: Transform) -> float:
        return compute_mean_displacement(transform @ best_fit.transform.inverse(), match.fixed)

    initialization = replace(result.initialization, transform=best_fit.transform)
    if best_fit.score > 1 and (
        refined := refine_transform(
            initialization, moved, fixed, match.kind, [(2, 3), (2, 6)], best_fit.region
        )
    ):
        distances = [compute_distance(fit.transform) for fit in _select_competing_fits(fits)]
        ambiguity = max(distances, default=0.0)
        return _widen_region(
            LocalEffectResult(refined, best_fit.region, ambiguity, best_fit.score), best_fit.region
        )
    return LocalEffectResult(result, None, compute_distance(match.transform), best_fit.score)


def _widen_region(local: LocalEffectResult, region: Region) -> LocalEffectResult:
    """Widen the region of curves if the effect extends beyond it, where it biases the transform."""
    match = local.result.match
    if not isinstance(match.representation, CurveRepresentation):
        return local
    region = (
        max(round(region[0] - _REGION_MARGIN, 2), 0.0),
        min(round(region[1] + _REGION_MARGIN, 2), 1.0),
    )
    widened = replace(match, free_stations=select_region_stations(region, match.fixed.shape[1]))
    widened = widened.refine(invariant_iterations=1, iterations=3)
    gain = _compute_cost(match, match.whitener) - _compute_cost(widened, match.whitener)
    if gain < _MIN_MARGIN_GAIN:
        return local
    # The bias that remains is about as large as the change; ambiguity counts as 2 standard errors.
    change = compute_mean_displacement(widened.transform @ match.transform.inverse(), match.fixed)
    ambiguity = max(local.ambiguity, 2 * change)
    return LocalEffectResult(replace(local.result, match=widened), region, ambiguity, local.score)


def _fit_regions(match: MatchState) -> list[RegionFit]:
    """Refit with a free offset in each region, best first; empty for too few shapes or stations."""
    match = match.select_rows(
        *(draw_row_indices(len(shapes), _MAX_SHAPE_COUNT) for shapes in (match.moved, match.fixed))
    )
    shape_count, station_count = min(len(match.moved), len(match.fixed)), match.fixed.shape[1]
    if shape_count < _MIN_SHAPE_COUNT or station_count < _MIN_STATION_COUNT:
        return []
    representation_type, whitener = type(match.representation), match.whitener
    chance_gain = _CHANCE_GAIN_SCALES[representation_type] / np.sqrt(shape_count)
    baseline_cost = _compute_cost(match.refine(invariant_iterations=0, iterations=2), whitener)
    fits = []
    for region in _REGIONS[representation_type]:
        fit = replace(match, free_stations=select_region_stations(region, station_count))
        fit = fit.refine(invariant_iterations=3, iterations=3)
        gain = baseline_cost - _compute_cost(fit, whitener)
        fits.append(RegionFit(region, fit.transform, gain / chance_gain))
    # A wider region always fits slightly better, but determines the transform less precisely.
    return sorted(fits, key=lambda fit: 2 * (fit.region[1] - fit.region[0]) - fit.score)


def _select_competing_fits(fits: list[RegionFit]) -> list[RegionFit]:
    """Select the fits as good as the first, up to chance, in regions that do not contain it."""
    (start, end), _, best_score = fits[0]
    close_fits = [fit for fit in fits if fit.score > best_score - 1]
    # Any effect resembles the opposite one in the rest of the tongue; assume the smaller part.
    close_fits = [fit for fit in close_fits if fit.region in _NARROW_REGIONS] or close_fits
    return [fit for fit in close_fits if not (fit.region[0] <= start and end <= fit.region[1])]


def _compute_cost(match: MatchState, whitener: Array) -> float:
    """Return the mean log distance to the nearest shape of the other set, over the closer half."""
    moved, fixed = match.whiten_shapes(whitener)
    squared_distances = compute_squared_distances(moved, fixed, np.float32)
    nearest = np.sort(np.r_[squared_distances.min(axis=0), squared_distances.min(axis=1)])
    nearest = nearest.clip(0) / match.fixed.shape[1]
    return float(np.log(nearest[: min(len(moved), len(fixed))] + _DISTANCE_FLOOR**2).mean() / 2)
