"""Matching a population to new contours: point order, point correspondence and frame."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...data.contours import Tip
from ...geometry.resampling import compute_arc_length, compute_spline_weights
from ...geometry.transform import Transform, TransformKind, fit_transform
from ..core.estimation import (
    MAX_SPARSE_POINTS,
    build_smooth_prior,
    compute_mean_contour,
    get_observed_mask,
    select_evenly_spaced_indices,
)
from ..core.gaussian import Gaussian
from ..core.population import Population, load_reference_population

# Log likelihood ratio at which one point order is accepted as certain.
MIN_LOG_LIKELIHOOD_RATIO = 10.0
# The likelihood uses this many points, because adjacent dense points are redundant.
_N_SUMMARY_POINTS = 11
# Fractions of the model's length that may be unobserved at either end.
_TRIM_FRACTIONS = (0.0, 0.1, 0.2, 0.3)
# Log likelihood penalties: for an affine over a similarity transform, and per 0.1 trimmed.
_AFFINE_COST, _TRIM_COST = 8.0, 1.0
# An affine transform fits fewer points almost exactly, whatever the shape of the tongue.
_MIN_AFFINE_POINTS = 5
# Maximum weight, in contours, of the variation about the mean, which differs by speaker too.
_MAX_VARIATION_WEIGHT = 3.0
# Above this squared distance per coordinate, equal indices are different flesh points.
_MAX_CORRESPONDENCE_DISTANCE = 3.0


class PopulationMatch(NamedTuple):
    """A correspondence between a population's points and those of new contours.

    Attributes
    ----------
    population : Population
        The matched population.
    weights : ndarray of shape (n_points, n_population_points) or None
        Interpolation weights of each contour point; None if the points correspond by index.
    transform : Transform
        From the population's frame to that of the contours.
    log_likelihood : float
        Penalized log likelihood, comparable between point orders.
    mean_distance : float
        Squared Mahalanobis distance of the mean contour, per coordinate.
    """

    population: Population
    weights: Array | None
    transform: Transform
    log_likelihood: float
    mean_distance: float


def match_both_orders(
    population: Population, points: Array, *, effective_sample_size: float
) -> list[PopulationMatch]:
    """Match a population to contours in both point orders.

    Parameters
    ----------
    population : Population
        Distribution of contours across speakers.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    effective_sample_size : float
        Number of independent contours to which `points` is equivalent.

    Returns
    -------
    list of PopulationMatch
        The best match to `points`, then the best match to the reversed points.
    """
    points = points[select_evenly_spaced_indices(len(points), 200)]
    summaries = [
        _ContourSummary(oriented, effective_sample_size) for oriented in (points, points[:, ::-1])
    ]
    index_matches: list[PopulationMatch] = []
    is_sparse = points.shape[1] <= MAX_SPARSE_POINTS
    if points.shape[1] == len(population.mean):
        kinds: tuple[TransformKind, ...] = ("similarity", "affine")
        if len(summaries[0].point_indices) < _MIN_AFFINE_POINTS:
            kinds = ("similarity",)
        index_matches = [
            _select_best_match(oriented.match_population(population, None, kind) for kind in kinds)
            for oriented in summaries
        ]
        is_plausible = (
            min(match.mean_distance for match in index_matches) < _MAX_CORRESPONDENCE_DISTANCE
        )
        # Dense contours of another device can mimic corresponding points, so always compare.
        if len(summaries[0].point_indices) < 6 or (is_plausible and is_sparse):
            return index_matches
    populations = [candidate for candidate in (population, population.fan) if candidate is not None]
    arc_matches = [
        _select_best_match(
            match for candidate in populations for match in oriented.match_along_arc(candidate)
        )
        for oriented in summaries
    ]
    # Sparse contours seldom have the model's point count by chance.
    if (
        index_matches
        and _select_best_match(index_matches).log_likelihood
        + 5 * MIN_LOG_LIKELIHOOD_RATIO * is_sparse
        > _select_best_match(arc_matches).log_likelihood
    ):
        return index_matches
    return arc_matches


def detect_tip(points: Array, effective_sample_size: float) -> Tip | None:
    """Infer which end of the contours is the tip, from the reference population.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    effective_sample_size : float
        Number of independent contours to which `points` is equivalent.

    Returns
    -------
    {"first", "last"} or None
        None if the evidence is inconclusive or the contours are 3D.
    """
    if points.shape[2] != 2:
        return None
    forward, backward = match_both_orders(
        load_reference_population(), points, effective_sample_size=effective_sample_size
    )
    log_ratio = forward.log_likelihood - backward.log_likelihood
    return (
        ("last" if log_ratio > 0 else "first")
        if abs(log_ratio) > MIN_LOG_LIKELIHOOD_RATIO
        else None
    )


def compute_asymmetry(points: Array) -> float:
    """Measure how much the mean contour differs from its mirror image.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    float
        RMS distance after registration, as a fraction of the contour length.
    """
    mean_contour = compute_mean_contour(points)[get_observed_mask(points).any(axis=0)]
    mirrored = fit_transform(mean_contour[::-1], mean_contour, reflect=True)(mean_contour[::-1])
    return float(
        np.sqrt(np.mean(np.sum((mirrored - mean_contour) ** 2, axis=1)))
        / compute_arc_length(mean_contour)[-1]
    )


def _select_best_match(matches: Iterable[PopulationMatch]) -> PopulationMatch:
    return max(matches, key=lambda match: match.log_likelihood)


class _ContourSummary:
    """The mean and deviations of contours at a few frequently observed points."""

    def __init__(self, points: Array, effective_sample_size: float) -> None:
        observed_counts = get_observed_mask(points).sum(axis=0)
        (frequent_indices,) = np.nonzero(observed_counts >= np.sort(observed_counts)[-2] / 2)
        if len(frequent_indices) > 2 * _N_SUMMARY_POINTS:
            # Short runs of points beyond a shadow are usually tracking errors.
            runs = np.split(frequent_indices, np.flatnonzero(np.diff(frequent_indices) > 2) + 1)
            frequent_indices = np.concatenate(
                [run for run in runs if len(run) >= max(map(len, runs)) / 3]
            )
        self.point_indices = frequent_indices[
            select_evenly_spaced_indices(len(frequent_indices), _N_SUMMARY_POINTS)
        ]
        self.mean_contour, self.effective_sample_size = (
            compute_mean_contour(points),
            effective_sample_size,
        )
        arc_length = compute_arc_length(self.mean_contour)
        self.arc_length = arc_length - arc_length[self.point_indices[0]]
        selected_points = points[:, self.point_indices]
        deviations = (
            build_smooth_prior(selected_points).compute_posterior(selected_points).mean
            - self.mean_contour[self.point_indices]
        )
        self.deviations = deviations.reshape(len(points), -1)

    def match_along_arc(self, population: Population) -> Iterator[PopulationMatch]:
        """Yield a match by arc length for each candidate segment of the population's contour."""
        arc_length = compute_arc_length(population.mean)
        for start_trim, end_trim in product(_TRIM_FRACTIONS, _TRIM_FRACTIONS):
            arc_fractions = (
                start_trim
                + (1 - start_trim - end_trim)
                * self.arc_length
                / self.arc_length[self.point_indices[-1]]
            )
            weights = compute_spline_weights(
                arc_length / arc_length[-1], np.clip(arc_fractions, -0.1, 1.1)
            )
            match = self.match_population(population, weights, "similarity")
            yield match._replace(
                log_likelihood=match.log_likelihood - 10 * _TRIM_COST * (start_trim + end_trim)
            )
            if start_trim == end_trim == 0:
                yield self.match_population(population, weights, "affine")

    def match_population(
        self, population: Population, weights: Array | None, kind: TransformKind
    ) -> PopulationMatch:
        """Register the population to the mean contour, and compute the log likelihood."""
        selector = self.point_indices if weights is None else weights[self.point_indices]
        within, between = (
            Gaussian(population.mean, covariance).marginalize(selector)
            for covariance in (population.within_covariance, population.between_covariance)
        )
        mean = self.mean_contour[self.point_indices]
        transform = fit_transform(within.mean, mean, kind=kind, reflect=True)
        if not (np.isfinite(transform.matrix).all() and np.linalg.cond(transform.matrix) < 1e3):
            return PopulationMatch(population, weights, transform, -np.inf, np.inf)
        within = within.apply_transform(transform.matrix, transform.offset)
        noise_covariance = (0.004 * self.arc_length[self.point_indices[-1]]) ** 2 * np.eye(
            mean.size
        )
        mean_covariance = between.apply_transform(transform.matrix).covariance + noise_covariance
        mean_covariance += within.covariance / min(self.effective_sample_size, 10)
        error = (mean - within.mean).ravel()
        distance = error @ np.linalg.solve(mean_covariance, error)
        log_likelihood = -(distance + np.linalg.slogdet(mean_covariance)[1]) / 2
        log_likelihood += self._compute_variation_likelihood(
            within.covariance + noise_covariance
        ) - _AFFINE_COST * (kind == "affine")
        return PopulationMatch(
            population, weights, transform, float(log_likelihood), distance / max(mean.size - 4, 1)
        )

    def _compute_variation_likelihood(self, covariance: Array) -> float:
        """Return the scale-invariant log likelihood of displacements normal to the contour.

        Only the normal component is comparable between fan rays, traces and flesh points.
        """
        n_points, n_dims = self.mean_contour[self.point_indices].shape
        if n_points < 3 or n_dims != 2:
            return 0.0
        # Angles give unit normals even where adjacent points coincide.
        angles = np.arctan2(*np.gradient(self.mean_contour[self.point_indices], axis=0).T)
        normals = np.column_stack([np.cos(angles), -np.sin(angles)])
        normal_projection = (np.eye(n_points)[:, :, None] * normals).reshape(n_points, -1)
        expected_covariance, displacements = (
            normal_projection @ covariance @ normal_projection.T,
            self.deviations @ normal_projection.T,
        )
        squared_distance = (
            np.sum(
                displacements @ np.linalg.pinv(expected_covariance, hermitian=True) * displacements
            )
            + 1e-12
        )
        likelihood = (
            -(n_points * np.log(squared_distance) + np.linalg.slogdet(expected_covariance)[1]) / 2
        )
        return float(min(self.effective_sample_size - 1, _MAX_VARIATION_WEIGHT) * likelihood)
