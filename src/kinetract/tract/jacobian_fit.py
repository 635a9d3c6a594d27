"""Robust Jacobian estimation for a discontinuous function, from unit displacements."""

import numpy as np

from ..data.arrays import Array

_ROTATED_AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 8, 8)))[0].reshape(-1, 8)
# Opposite pairs cancel the curvature. Single-articulator displacements have double weight.
DISPLACEMENTS = np.concatenate([np.eye(8), -np.eye(8), _ROTATED_AXES, -_ROTATED_AXES])
_BASE_WEIGHTS = np.where(np.arange(len(DISPLACEMENTS)) < 16, 2.0, 1.0)
_OUTER_PRODUCTS = (DISPLACEMENTS[:, :, None] * DISPLACEMENTS[:, None, :]).reshape(
    len(DISPLACEMENTS), -1
)
_ITERATION_COUNT = 10


def fit_jacobian(changes: Array) -> Array:
    """Fit a gradient by least absolute deviations, using iteratively reweighted least squares.

    The loss is sqrt(1 + r²) for a residual r, and so quadratic for residuals well below 1. Unlike
    least squares, it is insensitive to a discontinuity that only a few displacements cross.

    Parameters
    ----------
    changes : ndarray of shape (..., n_displacements)
        Change in the function for each row of `DISPLACEMENTS`. Non-finite values are ignored.

    Returns
    -------
    ndarray of shape (..., 8)
        Change per unit of each articulator.
    """
    is_finite = np.isfinite(changes)
    changes, base_weights = np.where(is_finite, changes, 0), is_finite * _BASE_WEIGHTS
    weights = base_weights
    for _ in range(_ITERATION_COUNT):
        normal_matrix = (weights @ _OUTER_PRODUCTS).reshape(
            *changes.shape[:-1], 8, 8
        ) + 1e-12 * np.eye(8)
        jacobian = np.linalg.solve(normal_matrix, ((weights * changes) @ DISPLACEMENTS)[..., None])[
            ..., 0
        ]
        weights = base_weights / np.sqrt(1 + (changes - jacobian @ DISPLACEMENTS.T) ** 2)
    return jacobian
