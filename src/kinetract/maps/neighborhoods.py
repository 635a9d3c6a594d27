"""Means of neighboring samples, which a model stores instead of the samples themselves."""

import numpy as np

from ..data.arrays import Array

NEIGHBORHOOD_SIZE = 3
_BLOCK_ROWS = 32


def find_neighborhoods(points: Array, seed_indices: np.ndarray) -> np.ndarray:
    """Find the `NEIGHBORHOOD_SIZE` points nearest to each seed, which include the seed.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_dimensions)
        Coordinates in which distance is Euclidean.
    seed_indices : ndarray of int, shape (n_seeds,)
        Rows of `points`.

    Returns
    -------
    ndarray of int, shape (n_seeds, min(NEIGHBORHOOD_SIZE, n_points))
        Rows of `points`, nearest first.
    """
    size = min(NEIGHBORHOOD_SIZE, len(points))
    neighborhoods = np.empty((len(seed_indices), size), dtype=np.intp)
    centered = points - points.mean(axis=0)
    # The index term breaks ties, so that rounding error does not choose between equidistant points.
    offsets = (centered**2).sum(axis=1) / 2
    offsets += 1e-12 * offsets.mean() * np.arange(len(points))
    queries = np.column_stack([centered[seed_indices], np.ones(len(seed_indices))])
    targets = np.vstack([-centered.T, offsets])
    for start in range(0, len(queries), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        distances = queries[block] @ targets
        rows, nearest = np.arange(len(distances)), seed_indices[block]
        neighborhoods[block, 0] = nearest
        for rank in range(1, size):
            distances[rows, nearest] = np.inf
            neighborhoods[block, rank] = nearest = distances.argmin(axis=1)
    return neighborhoods


def average_neighborhoods(points: Array, seed_indices: np.ndarray) -> Array:
    """Replace each seed by a weighted mean of its neighborhood.

    The seed has half the weight, so that seeds which share a neighborhood get distinct means.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_dimensions)
        Coordinates in which distance is Euclidean.
    seed_indices : ndarray of int, shape (n_seeds,)
        Rows of `points`.

    Returns
    -------
    ndarray of shape (n_seeds, n_dimensions)
        The means.
    """
    neighborhoods = find_neighborhoods(points, seed_indices)
    means: Array = (3 * points[neighborhoods].mean(axis=1) + points[seed_indices]) / 4
    return means
