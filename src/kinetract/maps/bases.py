"""Radial basis functions. Depends on NumPy only, so that models built on them load quickly."""

import numpy as np

from ..data.archive import Stored
from ..data.arrays import Array

_BLOCK_ELEMENTS = 2**16


def compute_squared_distances(points: Array, centers: Array, dtype: type = np.float64) -> Array:
    """Compute pairwise squared Euclidean distances with one matrix product.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_dimensions)
        Coordinates in which distance is Euclidean.
    centers : ndarray of shape (n_centers, n_dimensions)
        Centers, in the same coordinates.
    dtype : type, default numpy.float64
        Precision of the product. Single precision suffices to rank points near the origin.

    Returns
    -------
    ndarray of shape (n_points, n_centers)
        Squared distances.
    """
    left = np.column_stack([points, (points**2).sum(axis=1), np.ones(len(points))])
    right = np.column_stack([-2 * centers, np.ones(len(centers)), (centers**2).sum(axis=1)])
    distances: Array = left.astype(dtype, copy=False) @ right.astype(dtype, copy=False).T
    return distances


def evaluate_kernel(squared_distances: Array, tail: float) -> Array:
    """Evaluate the rational quadratic kernel ``(1 + t r²) ** (-1 / (2 t))``.

    Parameters
    ----------
    squared_distances : ndarray
        Squared distances r², in length scales.
    tail : float
        Tail parameter t of the kernel; 0 is the Gaussian kernel.

    Returns
    -------
    ndarray
        Kernel values, of the same shape.
    """
    if not tail:
        return np.exp(-0.5 * squared_distances)
    values = compute_scaled_log1p(squared_distances, tail)
    values *= -0.5 / tail
    return np.exp(values, out=values)


def compute_scaled_log1p(squared_distances: Array, tail: float) -> Array:
    """Compute ``log(1 + t r²)`` in half the time of `numpy.log1p`.

    Parameters
    ----------
    squared_distances : ndarray
        Squared distances r², in length scales.
    tail : float
        Tail parameter t of the kernel; 0 is the Gaussian kernel.

    Returns
    -------
    ndarray
        Logarithms, of the same shape.
    """
    values = tail * squared_distances
    if tail > 0.02:
        values += 1
        return np.log(values, out=values)
    # Dividing by a small tail amplifies the rounding error of the sum, so compensate for it.
    sums = values + 1
    sums -= 1
    values -= sums
    sums += 1
    values += np.log(sums, out=sums)
    return values


def select_centers(
    points: Array, count: int, *, tail: float = 0.0, tolerance: float = 1e-10
) -> np.ndarray:
    """Select the points whose basis functions best span those of all points.

    Uses randomly pivoted Cholesky factorization, with a fixed seed: each point is drawn in
    proportion to the variance that the earlier ones leave unexplained.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_dimensions)
        Coordinates in which distance is Euclidean.
    count : int
        Maximum number of centers.
    tail : float
        Tail parameter t of the kernel; 0 is the Gaussian kernel.
    tolerance : float
        Stop when no residual variance exceeds this tolerance.

    Returns
    -------
    ndarray of int, shape (n_centers,)
        Rows of `points`.
    """
    count = min(count, len(points))
    factor = np.empty((count, len(points)))
    residual_variance = np.ones(len(points))
    norms = (points**2).sum(axis=1)
    selected: list[int] = []
    for step, draw in enumerate(np.random.default_rng(0).random(count)):
        residual_variance[residual_variance < tolerance] = 0
        cumulative_variance = residual_variance.cumsum()
        if cumulative_variance[-1] == 0:
            break
        row = int(cumulative_variance.searchsorted(draw * cumulative_variance[-1], side="right"))
        column = evaluate_kernel(norms + norms[row] - points @ (2 * points[row]), tail)
        column -= factor[:step, row] @ factor[:step]
        factor[step] = column / np.sqrt(residual_variance[row])
        residual_variance -= factor[step] ** 2
        residual_variance[row] = 0
        selected.append(row)
    return np.array(selected, dtype=np.intp)


def iterate_row_blocks(n: int, width: int) -> list[slice]:
    """Split rows into blocks that fit in the CPU cache.

    Parameters
    ----------
    n : int
        Number of rows.
    width : int
        Number of columns of the matrix that is computed for each block.

    Returns
    -------
    list of slice
        Consecutive row ranges.
    """
    step = max(_BLOCK_ELEMENTS // max(width, 1), 8)
    return [slice(start, start + step) for start in range(0, n, step)]


class RadialBasisFunctions(Stored):
    """A weighted sum of radial basis functions of ``X @ projection``.

    Parameters
    ----------
    projection : ndarray of shape (n_inputs, rank)
        Maps inputs to coordinates in length scales.
    centers : ndarray of shape (n_centers, rank)
        Centers, in projected coordinates.
    weights : ndarray of shape (n_centers, n_outputs)
        Weight of each basis function.
    tail : float
        Tail parameter t of the kernel; 0 is the Gaussian kernel.
    centers_are_samples : bool
        True if the centers are projected training rows, and not means of several.
    """

    def __init__(
        self,
        projection: Array,
        centers: Array,
        weights: Array,
        *,
        tail: float = 0.0,
        centers_are_samples: bool = False,
    ) -> None:
        self.projection, self.centers, self.weights, self.tail = projection, centers, weights, tail
        self.centers_are_samples = centers_are_samples

    @property
    def contains_training_data(self) -> bool:
        """Whether the centers are training rows."""
        return self.centers_are_samples

    def build_design_matrix(self, X: Array) -> Array:
        """Evaluate each basis function.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_centers)
            The design matrix.
        """
        return evaluate_kernel(
            compute_squared_distances(X @ self.projection, self.centers), self.tail
        )

    def compute_gradients(self, X: Array) -> Array:
        """Compute the gradient of each basis function in the projected coordinates.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs.

        Returns
        -------
        ndarray of shape (n_samples, rank, n_centers)
            The gradients.
        """
        points = X @ self.projection
        squared_distances = compute_squared_distances(points, self.centers)
        derivative = evaluate_kernel(squared_distances, self.tail) / (
            1 + self.tail * squared_distances
        )
        return (self.centers.T - points[:, :, None]) * derivative[:, None, :]

    def predict(self, X: Array) -> Array:
        """Compute the weighted sums.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
            The outputs.
        """
        result = np.empty((len(X), self.weights.shape[1]))
        for rows in iterate_row_blocks(len(X), len(self.centers)):
            result[rows] = self.build_design_matrix(X[rows]) @ self.weights
        return result
