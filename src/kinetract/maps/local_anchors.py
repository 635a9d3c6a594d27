"""Fast queries of a local regression, by blending exact fits at a few anchor points.

A fit at an anchor is valid throughout its neighborhood, so queries share it. As in LOESS's
interpolated surface, the weighted least-squares problem is then solved once per anchor instead of
once per query.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from ..data.arrays import Array
from ..data.kernels import compile_kernel
from .local_moments import average_neighbors

if TYPE_CHECKING:
    from .local_learned import LearnedSmoother

_ANCHORS_PER_NEIGHBORHOOD = 16
_BLENDED_ANCHOR_COUNT = 10


class AnchorGrid:
    """Anchors that cover a smoother's samples, each with its polynomial fitted on first use.

    Parameters
    ----------
    smoother : LearnedSmoother
        The samples and kernel of one output.
    min_count : int
        Least number of anchors, if there are as many samples.

    Attributes
    ----------
    positions : ndarray of shape (n_anchors, n_axes)
        Means of small groups of neighboring samples, in length scales.
    """

    def __init__(self, smoother: LearnedSmoother, min_count: int) -> None:
        self._smoother = smoother
        points = smoother.coordinates.T
        group_size = min(
            smoother.neighbor_count // _ANCHORS_PER_NEIGHBORHOOD, len(points) // min_count
        )
        self.positions = average_neighbors(points, points, max(group_size, 1))
        self._tree = KDTree(self.positions)
        # Each term is an earlier term times one axis.
        terms = [(), *((axis,) for axis in range(points.shape[1])), *smoother.kernel.monomials]
        index_by_term = {term: index for index, term in enumerate(terms)}
        self._parents = np.array([index_by_term[term[:-1]] for term in terms])
        self._axes = np.array([term[-1] if term else 0 for term in terms])
        self._coefficients = np.empty((len(self.positions), len(terms)))
        self._is_fitted = np.zeros(len(self.positions), dtype=bool)

    def fit_anchors(self, indices: np.ndarray) -> None:
        """Fit the polynomials of those anchors that have none yet.

        Parameters
        ----------
        indices : ndarray of int
            Indices into `positions`.
        """
        missing = np.unique(indices[~self._is_fitted[indices]])
        if len(missing):
            self._coefficients[missing] = self._smoother.fit_polynomials(self.positions[missing])
            self._is_fitted[missing] = True

    def evaluate(self, points: Array) -> Array:
        """Blend the nearest anchors' polynomials, with weights that vanish at the next anchor.

        Parameters
        ----------
        points : ndarray of shape (n_queries, n_axes)
            Queries, in length scales.

        Returns
        -------
        ndarray of shape (n_queries, 1 + n_axes)
            The value, then the derivative along each axis.
        """
        count = min(_BLENDED_ANCHOR_COUNT + 1, len(self.positions))
        distances, indices = self._tree.query(points, range(1, count + 1))
        # The offset keeps the weights positive where all these anchors are equally distant.
        weights = (1 - distances / (distances[:, -1:] + 1e-300) + 1e-9) ** 2
        if count > 1:
            weights, indices = weights[:, :-1], np.ascontiguousarray(indices[:, :-1])
        self.fit_anchors(indices)
        return _blend_polynomials(
            np.ascontiguousarray(points),
            indices,
            weights / weights.sum(axis=1, keepdims=True),
            self.positions,
            self._coefficients,
            self._parents,
            self._axes,
        )


@compile_kernel(nogil=True)
def _blend_polynomials(
    points: Array,
    indices: np.ndarray,
    weights: Array,
    positions: Array,
    coefficients: Array,
    parents: np.ndarray,
    axes: np.ndarray,
) -> Array:
    """Sum weighted values and gradients of polynomials, by reverse-mode differentiation."""
    result = np.zeros((len(points), 1 + points.shape[1]))
    terms, adjoints = np.ones(len(parents)), np.empty(len(parents))
    offsets = np.empty(points.shape[1])
    for row in range(len(points)):
        for rank in range(indices.shape[1]):
            anchor = indices[row, rank]
            for axis in range(len(offsets)):
                offsets[axis] = points[row, axis] - positions[anchor, axis]
            for term in range(len(terms)):
                adjoints[term] = weights[row, rank] * coefficients[anchor, term]
            for term in range(1, len(terms)):
                terms[term] = terms[parents[term]] * offsets[axes[term]]
            for term in range(len(terms) - 1, 0, -1):
                result[row, 1 + axes[term]] += adjoints[term] * terms[parents[term]]
                adjoints[parents[term]] += adjoints[term] * offsets[axes[term]]
            result[row, 0] += adjoints[0]
    return result
