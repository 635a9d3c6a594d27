"""The linear and radial basis maps of the 2009 paper, tuned by grouped cross-validation."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ...data.arrays import Array
from ...maps.bases import RadialBasisFunctions
from ...maps.contract import ForwardMap
from ...maps.cross_validation import assign_folds
from ...maps.ridge import cross_validate_ridge, solve_ridge

MAX_BASES = 500
# Widths are relative to the landmarks' std; penalties to the features' sum of squares.
_WIDTHS = (1.0, 2.0, 4.0, 8.0)
_PENALTIES = 10.0 ** np.arange(-10, 1)


@dataclass(frozen=True, eq=False)
class PaperMap:
    """The map f(x) = W φ(x) + w.

    Attributes
    ----------
    bases : BasisExpansion or None
        Gaussian bases φ; None for φ(x) = x.
    weights : ndarray of shape (n_features, n_points * n_dims)
        The transpose of W.
    offset : ndarray of shape (n_points * n_dims,)
        The intercept w.
    """

    bases: RadialBasisFunctions | None
    weights: Array
    offset: Array

    def predict(self, X: ArrayLike) -> Array:
        """Evaluate the map.

        Parameters
        ----------
        X : ndarray of shape (n_contours, n_landmarks * n_dims)
            Flattened landmark coordinates.

        Returns
        -------
        ndarray of shape (n_contours, n_points * n_dims)
            Flattened contours.
        """
        X = np.asarray(X)
        return (
            X if self.bases is None else self.bases.build_design_matrix(X)
        ) @ self.weights + self.offset

    def jacobian(self, X: ArrayLike) -> Array:
        """Compute the Jacobian of `predict`.

        Parameters
        ----------
        X : ndarray of shape (n_contours, n_landmarks * n_dims)
            Flattened landmark coordinates.

        Returns
        -------
        ndarray of shape (n_contours, n_points * n_dims, n_landmarks * n_dims)
            Derivatives of the contour with respect to the landmarks.
        """
        X = np.asarray(X)
        if self.bases is None:
            return np.broadcast_to(self.weights.T, (len(X), *self.weights.T.shape))
        return (self.bases.projection @ (self.bases.compute_gradients(X) @ self.weights)).swapaxes(
            1, 2
        )


def fit_paper_maps(
    X: Array, Y: Array, groups: np.ndarray | None, *, with_bases: bool
) -> dict[str, ForwardMap]:
    """Fit the linear map and, optionally, the radial basis map.

    Parameters
    ----------
    X : ndarray of shape (n_contours, n_landmarks * n_dims)
        Flattened landmark coordinates.
    Y : ndarray of shape (n_contours, n_points * n_dims)
        Flattened contours.
    groups : array-like of shape (n_contours,) or None
        Recording label of each contour, for grouped cross-validation. None uses the labels of
        `Contours`, or else contiguous blocks of rows.
    with_bases : bool
        Whether to fit the radial basis map.

    Returns
    -------
    dict of str to ForwardMap
        The maps "linear" and "rbf", in order of increasing held-out error.
    """
    folds = assign_folds(len(X), groups, fold_count=3)
    fits = {"linear": _fit_ridge(X, Y, folds)}
    if with_bases:
        centers = X[np.random.default_rng(0).permutation(len(X))[:MAX_BASES]]
        input_std = np.sqrt(X.var(axis=0).sum()) or 1.0
        candidates = []
        for width in input_std * np.array(_WIDTHS):
            bases = RadialBasisFunctions(
                np.eye(X.shape[1]) / width, centers / width, np.empty((len(centers), 0))
            )
            error, fitted_map = _fit_ridge(bases.build_design_matrix(X), Y, folds)
            candidates.append((error, replace(fitted_map, bases=bases)))
        fits["rbf"] = min(candidates, key=lambda fit: fit[0])
    return {name: fits[name][1] for name in sorted(fits, key=lambda name: fits[name][0])}


def _fit_ridge(features: Array, Y: Array, folds: np.ndarray) -> tuple[float, PaperMap]:
    """Return the lowest cross-validated error over the penalties, and that ridge regression."""
    mean = features.mean(axis=0)
    centered = features - mean
    # Wide bases have low rank, so truncation reduces the cost of each penalty.
    eigenvalues, axes = np.linalg.eigh(centered.T @ centered)
    axes = axes[:, eigenvalues > 0.1 * _PENALTIES[0] * eigenvalues.sum()]
    design = np.column_stack([np.ones(len(Y)), centered @ axes])
    penalties = np.outer(
        _PENALTIES * eigenvalues.sum(), np.minimum(np.arange(design.shape[1]), 1.0)
    )
    errors = np.zeros(len(penalties))
    if len(Y) > 1:
        errors += [((cross_validate_ridge(design, Y, folds, p) - Y) ** 2).sum() for p in penalties]
    solution = solve_ridge(design.T @ design, design.T @ Y, penalties[errors.argmin()])
    weights = axes @ solution[1:]
    return errors.min(), PaperMap(None, weights, solution[0] - mean @ weights)
