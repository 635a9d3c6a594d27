"""Iterative pairing of similar shapes across two recordings, and the transform that fits them.

Pairs are first chosen by a transform-invariant distance, so that different shape distributions do
not bias the transform. Distances are Mahalanobis distances under the covariance of the pair
differences, which downweights the directions in which the tongue varies most.
"""

import itertools
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...geometry.transform import Transform, TransformKind
from ...maps.bases import compute_squared_distances
from .representations import Representation

_NEIGHBOR_COUNT = 3
_KEPT_FRACTION = 0.5
# Added to the covariance of the differences, as a fraction of its mean variance.
_RIDGE = 0.08
# The ridge grows by this number divided by the pair count, since few pairs estimate a covariance
# poorly.
_PRIOR_PAIR_COUNT = 10.0
# Bounds the weight of close pairs; a fraction of the largest squared distance kept.
_WEIGHT_OFFSET = 0.03
# For matching means: the ridge, and the degrees of freedom of the Student t weights.
_MEANS_RIDGE, _T_DEGREES_OF_FREEDOM = 0.01, 4.0
# The Hessian varies little between pairs, and affects only the rate of convergence.
_HESSIAN_PAIR_COUNT = 100


class ShapePairs(NamedTuple):
    """Weighted pairs of similar shapes.

    Attributes
    ----------
    moved, fixed : ndarray of int, shape (n_pairs,)
        Row of each pair's shape in the moved and in the fixed set.
    weights : ndarray of shape (n_pairs,)
        Weight of each pair.
    """

    moved: np.ndarray
    fixed: np.ndarray
    weights: Array


@dataclass(frozen=True, eq=False)
class MatchState:
    """State of the iterative registration of two sets of complete, standardized shapes.

    Attributes
    ----------
    moved, fixed : ndarray of shape (n_shapes, n_stations, n_dimensions)
        The two sets, whose sizes may differ. `transform` is already applied to `moved`.
    representation : Representation
        The representation that produced the shapes.
    kind : {"rigid", "similarity", "affine"}
        The family of transforms.
    transform : Transform
        The current estimate.
    whitener : ndarray of shape (n_coordinates, n_coordinates)
        Right factor that whitens the differences between paired shapes, up to scale.
    free_stations : tuple of int
        Stations at which the sets may differ by a constant offset, which is estimated with the
        transform and is also applied to `moved`. They do not constrain the transform.
    offsets : ndarray of shape (n_stations, n_dimensions), or 0
        The offsets that have been applied.
    """

    moved: Array
    fixed: Array
    representation: Representation
    kind: TransformKind
    transform: Transform
    whitener: Array
    free_stations: tuple[int, ...] = ()
    offsets: Array | float = 0.0

    def refine(self, *, invariant_iterations: int, iterations: int) -> MatchState:
        """Alternate between pairing shapes and updating the transform.

        Parameters
        ----------
        invariant_iterations : int
            Number of initial iterations that pair by the transform-invariant distance.
        iterations : int
            Number of subsequent iterations that pair by the full distance.

        Returns
        -------
        MatchState
            The updated state.
        """
        match = self
        for iteration in range(invariant_iterations + iterations):
            match = match._solve_step(match.find_pairs(invariant=iteration < invariant_iterations))
        return match

    def update_whitener(self) -> MatchState:
        """Estimate the covariance of the pair differences, without changing the transform.

        Returns
        -------
        MatchState
            The updated state.
        """
        pairs = self.find_pairs()
        differences = _flatten_shapes(self.fixed[pairs.fixed] - self.moved[pairs.moved])
        return replace(self, whitener=_estimate_whitener(differences))

    def match_means(self) -> MatchState:
        """Update the transform so that the robust means of the two sets coincide.

        This is unbiased only if both sets have the same distribution of shapes.

        Returns
        -------
        MatchState
            The updated state.
        """
        means, whitener = estimate_robust_means(*map(_flatten_shapes, (self.moved, self.fixed)))
        jacobian = self._compute_full_jacobian(means.mean(axis=0).reshape(self.fixed.shape[1:]))
        return self._apply_step(
            np.linalg.lstsq((jacobian @ whitener).T, (means[1] - means[0]) @ whitener)[0]
        )

    def find_pairs(self, *, invariant: bool = False) -> ShapePairs:
        """Pair each shape with its three nearest neighbors in the other set; keep the closer half.

        Parameters
        ----------
        invariant : bool, default=False
            Ignore differences that a small transform could explain.

        Returns
        -------
        ShapePairs
            The retained pairs, with larger weights for closer pairs.
        """
        whitener = self.whitener
        if invariant:
            jacobian = self._compute_full_jacobian(self.fixed.mean(axis=0)) @ whitener
            whitener = whitener - whitener @ np.linalg.pinv(jacobian) @ jacobian
        moved, fixed = self.whiten_shapes(whitener)
        forward, backward = (
            find_nearest_neighbors(moved, fixed, _NEIGHBOR_COUNT),
            find_nearest_neighbors(fixed, moved, _NEIGHBOR_COUNT),
        )
        moved_rows = np.append(np.arange(len(moved)).repeat(forward.shape[1]), backward)
        fixed_rows = np.append(forward, np.arange(len(fixed)).repeat(backward.shape[1]))
        differences = moved[moved_rows] - fixed[fixed_rows]
        squared_distances = np.einsum("ij,ij->i", differences, differences)
        # Most shapes of a much larger set have no counterpart, so the smaller set determines the
        # number of pairs.
        fraction = _KEPT_FRACTION * 2 * min(len(moved), len(fixed)) / (len(moved) + len(fixed))
        threshold = np.sort(squared_distances)[int(fraction * (len(squared_distances) - 1))]
        is_kept = squared_distances <= threshold
        return ShapePairs(
            moved_rows[is_kept],
            fixed_rows[is_kept],
            (squared_distances[is_kept] / (threshold or 1.0) + _WEIGHT_OFFSET) ** -2,
        )

    def whiten_shapes(self, whitener: Array) -> tuple[Array, Array]:
        """Center both sets at a common shape, and whiten them.

        Parameters
        ----------
        whitener : ndarray of shape (n_coordinates, n_coordinates)
            The right factor.

        Returns
        -------
        moved, fixed : ndarray of shape (n_shapes, n_coordinates)
            The whitened shapes.
        """
        moved, fixed = (_flatten_shapes(shapes) @ whitener for shapes in (self.moved, self.fixed))
        center = fixed.mean(axis=0)
        return moved - center, fixed - center

    def compute_mismatch(self) -> float:
        """Compute the RMS point distance within the median pair.

        Returns
        -------
        float
            The distance, in the unit of the shapes.
        """
        pairs = self.find_pairs()
        differences = _flatten_shapes(self.fixed[pairs.fixed] - self.moved[pairs.moved])
        return float(np.sqrt(np.median(np.vecdot(differences, differences)) / self.fixed.shape[1]))

    def select_rows(self, moved: np.ndarray, fixed: np.ndarray) -> MatchState:
        """Restrict the state to some of the shapes.

        Parameters
        ----------
        moved, fixed : ndarray
            Indices or a boolean mask for each set.

        Returns
        -------
        MatchState
            The restricted state.
        """
        return replace(self, moved=self.moved[moved], fixed=self.fixed[fixed])

    def compute_sensitivity(self, points: Array) -> float:
        """Compute how weakly the shapes constrain the transform.

        Parameters
        ----------
        points : ndarray of shape (n_points, n_dimensions)
            Points to which the transform applies.

        Returns
        -------
        float
            The largest ratio, over small transforms, of the RMS displacement of `points` to the RMS
            change in the shapes.
        """
        jacobian = self.compute_jacobian(self.fixed.mean(axis=0)).T
        jacobian[self._offset_jacobian.any(axis=0)] = 0.0
        point_jacobian = _flatten_shapes(compute_point_jacobian(points, self.kind)).T
        _, singular_values, singular_vectors = np.linalg.svd(jacobian, full_matrices=False)
        gain = np.linalg.norm(
            point_jacobian
            @ singular_vectors.T
            / np.maximum(singular_values, 1e-12 * singular_values[0]),
            2,
        )
        return float(gain * np.sqrt(self.fixed.shape[1] / len(points)))

    def compute_jacobian(self, shapes: Array) -> Array:
        """Compute the Jacobian of shapes by the parameters of a small transform.

        Parameters
        ----------
        shapes : ndarray of shape (..., n_stations, n_dimensions)
            One or more shapes.

        Returns
        -------
        ndarray of shape (n_parameters, ..., n_coordinates)
            The Jacobian at the identity.
        """
        jacobian = self.representation.project_motion(
            shapes, compute_point_jacobian(shapes, self.kind)
        )
        return jacobian.reshape(*jacobian.shape[:-2], -1)

    def _solve_step(self, pairs: ShapePairs) -> MatchState:
        """Re-estimate the covariance, and take one weighted Gauss-Newton step."""
        moved, fixed = self.moved[pairs.moved], self.fixed[pairs.fixed]
        differences = _flatten_shapes(fixed - moved)
        whitener = _estimate_whitener(differences)
        weights = pairs.weights / pairs.weights.sum()
        # The Jacobian at each pair's midpoint treats both sets symmetrically, so that noise does
        # not bias the scale toward zero.
        jacobian = self.compute_jacobian((moved + fixed) / 2)
        residuals = (differences * weights[:, None]) @ (whitener @ whitener.T)
        offset_jacobian = self._offset_jacobian
        gradient = np.append(
            _flatten_shapes(jacobian) @ residuals.ravel(), offset_jacobian @ residuals.sum(axis=0)
        )
        # The offsets have the same Jacobian in every pair, so they add only to the mean's term.
        mean_jacobian = weights @ jacobian
        whitened = np.concatenate([mean_jacobian, offset_jacobian]) @ whitener
        hessian = whitened @ whitened.T
        sample = np.searchsorted(
            weights.cumsum(), (np.arange(_HESSIAN_PAIR_COUNT) + 0.5) / _HESSIAN_PAIR_COUNT
        )
        deviations = _flatten_shapes((jacobian[:, sample] - mean_jacobian[:, None]) @ whitener)
        hessian[: len(jacobian), : len(jacobian)] += deviations @ deviations.T / len(sample)
        return replace(self, whitener=whitener)._apply_step(np.linalg.lstsq(hessian, gradient)[0])

    def _apply_step(self, parameters: Array) -> MatchState:
        """Apply the parameters of a small transform, then those of the offsets, to `moved`."""
        dimension_count = self.moved.shape[2]
        generators = _build_generators(dimension_count, self.kind)
        transform_parameters, offsets = parameters[: len(generators)], parameters[len(generators) :]
        increment = generators.T @ transform_parameters
        matrix = np.eye(dimension_count) + increment[:, :-1]
        if self.kind != "affine":
            # Project the linearized step onto `kind`, so that a rotation stays orthogonal.
            left, scales, right = np.linalg.svd(matrix)
            matrix = left @ right * (scales.mean() if self.kind == "similarity" else 1.0)
        step = Transform(matrix, increment[:, -1])
        change = self.representation.project_motion(self.moved, step(self.moved) - self.moved)
        offsets = (offsets @ self._offset_jacobian).reshape(self.moved.shape[1:])
        return replace(
            self,
            moved=self.moved + change + offsets,
            transform=step @ self.transform,
            offsets=self.offsets + offsets,
        )

    @property
    def _offset_jacobian(self) -> Array:
        """The Jacobian of a shape by the offsets, of shape (n_free_coordinates, n_coordinates)."""
        size = self.fixed[0].size
        identity = np.eye(size).reshape(*self.fixed.shape[1:], size)
        return identity[list(self.free_stations)].reshape(-1, size)

    def _compute_full_jacobian(self, shape: Array) -> Array:
        """Return the Jacobian of one shape by the transform's parameters and the offsets."""
        return np.concatenate([self.compute_jacobian(shape), self._offset_jacobian])


def estimate_robust_means(moved: Array, fixed: Array) -> tuple[Array, Array]:
    """Fit a Student t distribution with one mean per set and a common covariance.

    Parameters
    ----------
    moved, fixed : ndarray of shape (n_shapes, n_coordinates)
        The two sets, whose sizes may differ.

    Returns
    -------
    means : ndarray of shape (2, n_coordinates)
        The mean of each set.
    whitener : ndarray of shape (n_coordinates, n_coordinates)
        Right factor that whitens the deviations from the means.
    """
    shapes = np.concatenate([moved, fixed])
    membership = np.eye(2).repeat([len(moved), len(fixed)], axis=0)
    weights = np.ones((len(shapes), 1))
    for _ in range(4):
        means = (weights * membership).T @ shapes / (membership.T @ weights)
        residuals = shapes - membership @ means
        covariance = (weights * residuals).T @ residuals / weights.sum()
        whitener = _compute_whitener(covariance, _MEANS_RIDGE)
        whitened = residuals @ whitener
        weights = 1 / (_T_DEGREES_OF_FREEDOM + np.vecdot(whitened, whitened)[:, None])
    return means, whitener


def find_nearest_neighbors(points: Array, candidates: Array, count: int) -> np.ndarray:
    """Find nearest neighbors by Euclidean distance.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_features)
        Query points.
    candidates : ndarray of shape (n_candidates, n_features)
        Points to search.
    count : int
        Maximum number of neighbors per query.

    Returns
    -------
    ndarray of int, shape (n_points, min(count, n_candidates))
        Rows of `candidates`, nearest first.
    """
    squared_distances = compute_squared_distances(points, candidates, np.float32)
    indices = np.empty((len(points), min(count, len(candidates))), dtype=np.intp)
    for column in indices.T:
        column[:] = squared_distances.argmin(axis=1)
        squared_distances[np.arange(len(points)), column] = np.inf
    return indices


def compute_point_jacobian(points: Array, kind: TransformKind) -> Array:
    """Compute the Jacobian of points by the parameters of a small transform.

    Parameters
    ----------
    points : ndarray of shape (..., n_dimensions)
        The points.
    kind : {"rigid", "similarity", "affine"}
        The family of transforms.

    Returns
    -------
    ndarray of shape (n_parameters, ..., n_dimensions)
        The Jacobian at the identity.
    """
    dimension_count = points.shape[-1]
    homogeneous = np.ones((points.size // dimension_count, dimension_count + 1))
    homogeneous.T[:-1] = points.reshape(-1, dimension_count).T
    return (homogeneous @ _build_generators(dimension_count, kind)).reshape(-1, *points.shape)


@cache
def _build_generators(dimension_count: int, kind: TransformKind) -> Array:
    """Return each parameter's right factor (n_dimensions + 1, n_dimensions) of points (x, 1)."""
    shape = (dimension_count + 1, dimension_count)
    units = np.eye(shape[0] * shape[1]).reshape(*shape, *shape)
    if kind == "affine":
        return units.reshape(-1, *shape)
    axis_pairs = itertools.combinations(range(dimension_count), 2)
    rotations = [units[j, i] - units[i, j] for i, j in axis_pairs]
    return np.array([*units[-1], *rotations, *[np.eye(*shape)] * (kind == "similarity")])


def _estimate_whitener(differences: Array) -> Array:
    """Return the whitener of `differences`, with their covariance scaled to unit mean variance."""
    centered = differences - differences.mean(axis=0)
    scatter = centered.T @ centered
    variance = np.trace(scatter) / len(scatter)
    if variance == 0:
        return np.eye(len(scatter))
    return _compute_whitener(scatter / variance, _RIDGE + _PRIOR_PAIR_COUNT / len(centered))


def _compute_whitener(covariance: Array, ridge: float) -> Array:
    """Return the whitener of `covariance` plus `ridge` times its mean variance."""
    added_variance = ridge * np.trace(covariance) / len(covariance) + 1e-18
    return np.linalg.inv(
        np.linalg.cholesky(covariance + added_variance * np.eye(len(covariance)))
    ).T


def _flatten_shapes(shapes: Array) -> Array:
    """Flatten each shape to one row of coordinates."""
    return shapes.reshape(len(shapes), -1)
