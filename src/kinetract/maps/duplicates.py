"""Detection of repeated rows, whose shared noise the marginal likelihood mistakes for signal."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..data.arrays import Array
from .domain import compute_mean_and_scale, quantize
from .ordering import rank_rows
from .training import sample_indices

_MAX_DISCRETE_FRACTION = 0.9
_NEIGHBOR_COUNT, _PROBE_COUNT = 16, 400
# Ratios of successive neighbor distances that separate a cluster from the other rows. The second
# serves inputs of one or two dimensions, where the first is common by chance.
_GAP_RATIOS = (0.35, 0.03)
_MAX_COMPARED_ROWS = 2000
# The residuals of independent replicates differ by a median of 0.95 noise standard deviations.
_MAX_SHARED_NOISE_DIFFERENCE = 0.5


def has_chance_duplicates(X: Array, Y: Array, row_ranks: np.ndarray) -> bool:
    """Test whether inputs and outputs are both so discrete that independent rows can be equal.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_inputs)
        Inputs.
    Y : ndarray of shape (n_samples, n_outputs)
        Outputs.
    row_ranks : ndarray of int, shape (n_samples,)
        `rank_rows` of the inputs and outputs together.

    Returns
    -------
    bool
        True if equal rows are separate observations.
    """
    max_count = _MAX_DISCRETE_FRACTION * (row_ranks.max() + 1)
    return all(rank_rows(values).max() + 1 < max_count for values in (X, Y))


def cluster_near_duplicates(X: Array) -> np.ndarray | None:
    """Label the clusters of rows whose inputs are much closer to each other than to any others.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_inputs)
        Inputs.

    Returns
    -------
    ndarray of int, shape (n_samples,), or None
        Cluster of each row, from 0. None unless clusters are far more common than by chance.
    """
    if len(X) <= 2 * _NEIGHBOR_COUNT:
        return None
    mean, scale, _ = compute_mean_and_scale(X)
    Z = quantize((X - mean) / scale)
    tree, ranks = KDTree(Z, balanced_tree=False), range(2, _NEIGHBOR_COUNT + 2)
    distances = tree.query(Z[sample_indices(len(Z), _PROBE_COUNT)], ranks)[0]
    ratios, counts = _find_largest_gaps(distances)
    # In m dimensions, twice as many neighbors lie within 2^(1/m) times the distance, and the ratio
    # of the two nearest distances is below r with probability r^m.
    growth = np.median(_divide_distances(distances[:, _NEIGHBOR_COUNT // 2 - 1], distances[:, -1]))
    dimension = max(np.log(0.5) / np.log(np.clip(growth, 0.5, 0.99)), 1)
    for max_ratio in _GAP_RATIOS:
        is_clustered = ratios < max_ratio
        if is_clustered.sum() > 4 * max_ratio**dimension * len(ratios) + 8:
            break
    else:
        return None
    # The bound keeps the search fast in many dimensions.
    radii = distances[is_clustered, counts[is_clustered] - 1]
    bound = 2 * np.quantile(radii, 0.95) / max_ratio + 1e-9
    distances, neighbors = tree.query(Z, _NEIGHBOR_COUNT + 1, distance_upper_bound=bound)
    ratios, counts = _find_largest_gaps(np.minimum(distances[:, 1:], bound))
    is_edge = (ratios < max_ratio)[:, None] & (np.arange(_NEIGHBOR_COUNT + 1) <= counts[:, None])
    graph = coo_array(
        (np.ones(is_edge.sum()), (is_edge.nonzero()[0], neighbors[is_edge])), (len(Z), len(Z))
    )
    return np.asarray(connected_components(graph, directed=False)[1])


def detect_shared_noise(
    X: Array, Y: Array, pairs: np.ndarray, predict: Callable[[Array], Array], noise_std: Array
) -> bool:
    """Test whether the two rows of each pair have nearly the same residual in any output.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_inputs)
        Inputs.
    Y : ndarray of shape (n_samples, n_outputs)
        Outputs.
    pairs : ndarray of int, shape (n_pairs, 2)
        Rows with nearly equal inputs. A row that is paired with itself is ignored.
    predict : callable
        A map from inputs to outputs.
    noise_std : ndarray of shape (n_outputs,)
        Standard deviation of the noise, in output units.

    Returns
    -------
    bool
        True if the pairs are copies, and False if they are replicates.
    """
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    pairs = pairs[sample_indices(len(pairs), _MAX_COMPARED_ROWS)]
    first, second = (Y[rows] - predict(X[rows]) for rows in pairs.T)
    differences = np.median(np.abs(first - second), axis=0)
    return bool((differences < _MAX_SHARED_NOISE_DIFFERENCE * noise_std).any())


def _find_largest_gaps(distances: Array) -> tuple[Array, np.ndarray]:
    """Return each row's least ratio of successive distances, and the neighbor count before it."""
    ratios = _divide_distances(distances[:, :-1], distances[:, 1:])
    return ratios.min(axis=1), ratios.argmin(axis=1) + 1


def _divide_distances(near: Array, far: Array) -> Array:
    """Return ``near / far``, and 1 where both are 0."""
    return (near + 1e-300) / (far + 1e-300)
