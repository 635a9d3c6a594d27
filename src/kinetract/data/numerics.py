"""Numerical routines that several packages share."""

from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array


def compute_matrix_sqrt(matrices: Array) -> Array:
    """Compute the symmetric square root of positive semidefinite matrices.

    For the eigendecomposition ``A = V diag(w) V.T``, the result is ``V diag(sqrt(w)) V.T``.
    Negative eigenvalues, which arise from rounding, are clipped to zero.

    Parameters
    ----------
    matrices : ndarray of shape (..., n, n)
        Symmetric positive semidefinite matrices.

    Returns
    -------
    ndarray of shape (..., n, n)
        Symmetric matrices ``S`` with ``S @ S = A``.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    return (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))[..., None, :]) @ eigenvectors.mT


@overload
def compute_rms(values: ArrayLike) -> float: ...
@overload
def compute_rms(values: ArrayLike, axis: int) -> Array: ...
def compute_rms(values: ArrayLike, axis: int | None = None) -> float | Array:
    """Compute the root mean square, ``sqrt(mean(values**2))``, ignoring NaN.

    Parameters
    ----------
    values : array-like
        Values in any unit; NaN marks a missing value.
    axis : int, optional
        Axis to reduce. By default, all axes.

    Returns
    -------
    float or ndarray
        Root mean square in the unit of `values`; NaN where all values are missing.

    Examples
    --------
    >>> compute_rms([1, -7, float("nan")])
    5.0
    """
    squares = np.square(np.asarray(values, dtype=np.float64))
    count = np.sum(~np.isnan(squares), axis=axis)
    rms = np.sqrt(np.nansum(squares, axis=axis) / np.where(count > 0, count, np.nan))
    return float(rms) if axis is None else rms
