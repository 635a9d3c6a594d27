"""Local regression of one output on its nearest neighbors in a learned metric."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from ..data.archive import Stored
from ..data.arrays import Array
from .bases import iterate_row_blocks
from .domain import Domain
from .hyperparameters import Metric
from .local_moments import average_neighbors
from .local_polynomials import (
    LocalFit,
    Monomial,
    build_weighted_design,
    clip_to_range,
    concatenate_fits,
    solve_normal_equations,
)

if TYPE_CHECKING:
    from .local_anchors import AnchorGrid

MAX_NEIGHBORS = 2048
_NEIGHBOR_COUNTS = (16, 32, 64, 128, 256, 512, 1024, 1536, MAX_NEIGHBORS)
# The neighborhood sizes that remain after each of three batches of probes.
_FINALIST_COUNTS = (3, 2, 1)
_POOLED_SAMPLE_COUNT = 2048
_MIN_ANCHOR_COUNT = 128
_MAX_NONLINEAR_TERMS = 130
# Kernel weights below 1 reduce the effective sample size, so the penalty is scaled to match.
_PENALTY_SCALE = 0.1
# One standard deviation, in length scales, along an axis on which the output is linear.
_LINEAR_AXIS_SCALE = 0.003


class LearnedKernel(Stored):
    """The metric, polynomial and neighborhood size of one output.

    Parameters
    ----------
    metric : Metric
        Kernel hyperparameters.
    domain : Domain
        Domain of the training inputs.
    degree : int
        Highest polynomial degree.

    Attributes
    ----------
    projection : ndarray of shape (n_inputs, n_axes)
        ``X @ projection`` is in length scales.
    monomials, penalties : list of tuple, ndarray
        The nonlinear terms, each penalized by its inverse prior variance under the metric.
    neighbor_count : int
        Neighborhood size for `n_tuning_samples` samples.
    is_pooled : bool
        Whether nearby samples are averaged first, which bounds the cost of the wide neighborhoods
        that noisy data need.
    uses_anchors : bool
        Whether queries blend the fits at anchor points. A model of format 1 fits at each query.
    """

    def __init__(self, metric: Metric, domain: Domain, degree: int) -> None:
        standardization = domain.standardization
        coloring = domain.axes * domain.axis_std
        nonlinear_axes = metric.projection[:, :0]
        if metric.rank:
            _, axis_stds, rotation = np.linalg.svd(
                coloring.T @ metric.projection, full_matrices=False
            )
            axis_stds = axis_stds[axis_stds > 1e-6 * axis_stds[0]]
            nonlinear_axes = metric.projection @ rotation[: len(axis_stds)].T
        # The remaining relevant directions, uncorrelated with the nonlinear axes and each other.
        nonlinear_basis = np.linalg.qr(coloring.T @ nonlinear_axes)[0]
        other_axes = coloring.T[:, metric.trend]
        other_axes, singular_values, _ = np.linalg.svd(
            other_axes - nonlinear_basis @ (nonlinear_basis.T @ other_axes), full_matrices=False
        )
        linear_axes = domain.whitening @ other_axes[:, singular_values > 1e-6] * _LINEAR_AXIS_SCALE
        self.projection = np.hstack([standardization @ nonlinear_axes, linear_axes])
        if not self.projection.size:  # No input matters, and the fit is a mean.
            self.projection = np.zeros((len(standardization), 1))
        self.monomials = _select_monomials(axis_stds, metric.tail, degree) if metric.rank else []
        self.penalties = np.array(
            [
                _PENALTY_SCALE * metric.penalty / _compute_prior_variance(term, metric.tail)
                for term in self.monomials
            ]
        )
        self.neighbor_count, self.n_tuning_samples, self.is_pooled = MAX_NEIGHBORS, 1, False
        self.uses_anchors = True

    @property
    def degree(self) -> int:
        """The highest degree of any term."""
        return max(map(len, self.monomials), default=1)

    def count_terms(self, degree: int) -> int:
        """Count the polynomial terms, including the constant.

        Parameters
        ----------
        degree : int
            Highest polynomial degree.

        Returns
        -------
        int
            Number of terms up to `degree`.
        """
        return 1 + self.projection.shape[1] + bisect_right(self.monomials, degree, key=len)

    def tune(
        self,
        X: Array,
        Y: Array,
        domain: Domain,
        probes: Array,
        target_gradients: Array,
        degrees: list[int],
    ) -> None:
        """Select the degree and neighborhood size whose gradients best match a target.

        Cross-validation cannot make this choice: noise masks its differences, and it scores values,
        not gradients.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs, in their original units.
        Y : ndarray of shape (n_samples, n_outputs)
            Outputs, in their original units.
        domain : Domain
            Domain of the training inputs.
        probes : ndarray of shape (n_probes, n_inputs)
            Inputs at which gradients are compared.
        target_gradients : ndarray of shape (n_probes, n_inputs)
            Gradients of a pilot fit.
        degrees : list of int
            Candidate degrees, ascending.
        """
        trials = []
        scale = domain.scale / (Y.std() or 1)
        for self.is_pooled in (False, True)[: 1 + (len(X) >= 2 * _POOLED_SAMPLE_COUNT)]:
            smoother = self.build_smoother(X, Y, domain)
            n = len(smoother.values)
            min_count = min(2 * self.count_terms(1), n)
            counts = [count for count in _NEIGHBOR_COUNTS if min_count <= count <= 2 * n] or [2 * n]
            errors = np.zeros((len(counts), len(degrees)))
            batches = np.array_split(np.arange(len(probes)), len(_FINALIST_COUNTS))
            for rows, finalist_count in zip(batches, _FINALIST_COUNTS, strict=True):
                gradients = smoother.fit_gradients(probes[rows], counts, degrees)
                errors += np.linalg.norm((gradients - target_gradients[rows]) * scale, axis=3).sum(
                    axis=2
                ) / len(probes)
                # Rounding makes near ties exact, so that the cheapest candidate is selected.
                ranking = np.argsort(errors.min(axis=1).round(6), kind="stable")
                finalists = np.sort(ranking[:finalist_count])
                errors, counts = errors[finalists], [counts[index] for index in finalists]
            trials += [
                (error, degree, counts[0], n, self.is_pooled)
                for error, degree in zip(errors[0].round(6), degrees, strict=True)
            ]
        _, degree, self.neighbor_count, self.n_tuning_samples, self.is_pooled = min(trials)
        self.monomials = [term for term in self.monomials if len(term) <= degree]
        self.penalties = self.penalties[: len(self.monomials)]

    def describe_method(self) -> str:
        """Describe the kernel for `Learner.summary`.

        Returns
        -------
        str
            The degree and neighborhood size.
        """
        pooled_note = "pooled " if self.is_pooled else ""
        count = min(self.neighbor_count, self.n_tuning_samples)
        return f"local, degree {self.degree}, {count} {pooled_note}neighbours"

    def build_smoother(self, X: Array, Y: Array, domain: Domain) -> LearnedSmoother:
        """Bind the kernel to training samples.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs, in their original units.
        Y : ndarray of shape (n_samples, n_outputs)
            Outputs, in their original units.
        domain : Domain
            Domain of the training inputs.

        Returns
        -------
        LearnedSmoother
            The object that answers queries.
        """
        return LearnedSmoother(self, X, Y, domain)


class LearnedSmoother:
    """A learned kernel with its samples. `Y` has one column.

    Parameters
    ----------
    kernel : LearnedKernel
        The tuned kernel.
    X : ndarray of shape (n_samples, n_inputs)
        Inputs, in their original units.
    Y : ndarray of shape (n_samples, n_outputs)
        Outputs, in their original units.
    domain : Domain
        Domain of the training inputs.

    Attributes
    ----------
    min_anchor_count : int
        Least number of anchors, which may be changed before the first query.
    """

    def __init__(self, kernel: LearnedKernel, X: Array, Y: Array, domain: Domain) -> None:
        self.kernel, self.domain = kernel, domain
        self.output_mean, self.min_anchor_count = Y.mean(), _MIN_ANCHOR_COUNT
        rows = np.column_stack([self._project(X), Y - self.output_mean])
        self.pool_size = max(len(X) // _POOLED_SAMPLE_COUNT, 1) if kernel.is_pooled else 1
        rows = average_neighbors(rows, rows[:, :-1], self.pool_size)
        self.coordinates, self.values = rows[:, :-1].T.copy(), rows[:, -1].copy()
        count = round(kernel.neighbor_count * (len(rows) / kernel.n_tuning_samples) ** 0.75)
        self.neighbor_count = min(max(count, 2), MAX_NEIGHBORS)

    @cached_property
    def anchors(self) -> AnchorGrid:
        """The fits that queries share."""
        from .local_anchors import AnchorGrid  # Numba is slow to import.

        return AnchorGrid(self, self.min_anchor_count)

    @cached_property
    def tree(self) -> KDTree:
        """Spatial index of the projected samples."""
        return KDTree(self.coordinates.T, leafsize=32)

    def fit(self, queries: Array, *, return_covariance: bool = False) -> LocalFit:
        """Fit a local polynomial at each query.

        Parameters
        ----------
        queries : ndarray of shape (n_queries, n_inputs)
            Query rows, in their original units.
        return_covariance : bool
            Whether to compute the covariance of the coefficients too.

        Returns
        -------
        LocalFit
            Values and gradients.
        """
        kernel, count = self.kernel, self.neighbor_count
        if kernel.uses_anchors and not return_covariance:
            centers = self._project(clip_to_range(queries, self.domain))
            fit = LocalFit(self.anchors.evaluate(centers)[:, :, None])
            return self._convert_fit(fit, self._project(queries) - centers)
        blocks = iterate_row_blocks(len(queries), count * kernel.count_terms(kernel.degree) // 4)
        fits = (
            next(self.iterate_fits(queries[rows], [count], [kernel.degree], return_covariance))
            for rows in blocks
        )
        return concatenate_fits(fits)

    def fit_polynomials(self, centers: Array) -> Array:
        """Fit the kernel's polynomial around each center by weighted least squares.

        Parameters
        ----------
        centers : ndarray of shape (n_centers, n_axes)
            Positions, in length scales.

        Returns
        -------
        ndarray of shape (n_centers, n_terms)
            All coefficients, in offsets from the center, for the outputs minus their mean.
        """
        term_count = self.kernel.count_terms(self.kernel.degree)
        fits = (
            solve_normal_equations(*system, output_term_count=term_count, return_covariance=False)
            for rows in iterate_row_blocks(len(centers), self.neighbor_count * term_count // 4)
            for system in self._iterate_systems(centers[rows], [self.neighbor_count])
        )
        return concatenate_fits(fits).coefficients[:, :, 0]

    def fit_gradients(self, queries: Array, counts: list[int], degrees: list[int]) -> Array:
        """Compute the gradient of the exact fit for several neighborhood sizes and degrees.

        Parameters
        ----------
        queries : ndarray of shape (n_queries, n_inputs)
            Query rows, in their original units.
        counts : list of int
            Neighborhood sizes, ascending.
        degrees : list of int
            Candidate degrees, ascending.

        Returns
        -------
        ndarray of shape (n_counts, n_degrees, n_queries, n_inputs)
            The gradients, in the original units.
        """
        width = min(counts[-1], len(self.values)) * self.kernel.count_terms(degrees[-1])
        gradients = np.empty((len(counts) * len(degrees), *queries.shape))
        for rows in iterate_row_blocks(len(queries), width):
            for index, fit in enumerate(self.iterate_fits(queries[rows], counts, degrees)):
                gradients[index, rows] = fit.coefficients[:, 1:, 0]
        return gradients.reshape(len(counts), len(degrees), *queries.shape)

    def iterate_fits(
        self, queries: Array, counts: list[int], degrees: list[int], return_covariance: bool = False
    ) -> Iterator[LocalFit]:
        """Fit several neighborhood sizes and degrees from one neighbor search.

        Parameters
        ----------
        queries : ndarray of shape (n_queries, n_inputs)
            Query rows, in their original units.
        counts : list of int
            Neighborhood sizes.
        degrees : list of int
            Candidate degrees, ascending.
        return_covariance : bool
            Whether to compute the covariance of the coefficients too.

        Yields
        ------
        LocalFit
            The fit for each count and, within it, each degree.
        """
        centers = self._project(clip_to_range(queries, self.domain))
        for gram, moments, penalties in self._iterate_systems(centers, counts):
            for term_count in map(self.kernel.count_terms, degrees):
                fit = solve_normal_equations(
                    gram[:, :term_count, :term_count],
                    moments[:, :term_count],
                    penalties[:term_count],
                    output_term_count=1 + len(self.coordinates),
                    return_covariance=return_covariance,
                )
                yield self._convert_fit(fit, self._project(queries) - centers)

    def _convert_fit(self, fit: LocalFit, offsets: Array) -> LocalFit:
        """Extrapolate fits by `offsets`, and express them in the original inputs and outputs."""
        fit.coefficients[:, 0] += self.output_mean
        return fit.extrapolate(offsets).convert_to_inputs(self.kernel.projection)

    def _iterate_systems(
        self, centers: Array, counts: list[int]
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Yield the Gram matrices, moments and penalties for each neighborhood size."""
        kernel, n = self.kernel, len(self.values)
        max_count = min(max(counts), n)
        if max_count * 8 < n:
            nearest = self.tree.query(centers, range(1, max_count + 1))[1]
        else:
            squared_distances = (self.coordinates**2).sum(axis=0) - 2 * centers @ self.coordinates
            nearest = np.argsort(squared_distances, axis=1)[:, :max_count]
        offsets = self.coordinates[:, nearest] - centers.T[:, :, None]
        squared_distances = np.einsum("aqn,aqn->qn", offsets, offsets)
        penalties = np.concatenate([np.zeros(1 + len(self.coordinates)), kernel.penalties])
        for count in counts:
            used_count = min(count, n)
            # Rounding can misorder near ties, so the last neighbor need not be the farthest.
            farthest = squared_distances[:, :used_count].max(axis=1, keepdims=True)
            squared_radius = farthest * (count / used_count) ** 2 * (1 + 1e-6) + 1e-300
            sqrt_weights = (1 - squared_distances[:, :used_count] / squared_radius) ** 2
            design = build_weighted_design(
                offsets[:, :, :used_count], sqrt_weights, kernel.monomials
            )
            gram = design @ design.mT * self.pool_size
            moments = (
                design
                @ (self.values[nearest[:, :used_count]] * sqrt_weights * self.pool_size)[:, :, None]
            )
            yield gram, moments, penalties

    def _project(self, X: Array) -> Array:
        """Transform inputs to coordinates in length scales."""
        return (X - self.domain.mean) @ self.kernel.projection


def _compute_prior_variance(monomial: Monomial, tail: float) -> float:
    """Return the prior variance of a monomial's Taylor coefficient under the kernel."""
    variance = math.prod(1 + 2 * tail * order for order in range(len(monomial)))
    for power in Counter(monomial).values():
        variance *= math.prod(range(1, 2 * power, 2)) / math.factorial(power) ** 2
    return variance


def _select_monomials(axis_stds: Array, tail: float, degree: int) -> list[Monomial]:
    """Return the nonlinear terms with the largest prior contribution, by ascending degree."""

    typical_offsets = np.minimum(0.4 * axis_stds, 0.3)

    def estimate_contribution(monomial: Monomial) -> float:
        return (
            _compute_prior_variance(monomial, tail)
            * math.prod(typical_offsets[list(monomial)]) ** 2
        )

    selected: list[Monomial] = []
    pairs = combinations_with_replacement(range(len(axis_stds)), 2)
    candidates: dict[Monomial, float] = {pair: estimate_contribution(pair) for pair in pairs}
    while candidates and degree > 1 and len(selected) < _MAX_NONLINEAR_TERMS:
        best = max(candidates, key=candidates.__getitem__)
        del candidates[best]
        selected.append(best)
        if len(best) < degree:
            children = [(*best, axis) for axis in range(best[-1], len(axis_stds))]
            candidates |= {child: estimate_contribution(child) for child in children}
    return sorted(selected, key=len)
