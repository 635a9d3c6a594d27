"""Ridge regression, with cross-validation at the cost of one fit."""

import numpy as np

from ..data.arrays import Array


def solve_ridge(gram: Array, moments: Array, penalty: float | Array) -> Array:
    """Solve ``(D.T @ D + diag(penalty)) @ W = D.T @ Y`` for a design matrix D.

    Parameters
    ----------
    gram : ndarray of shape (n_features, n_features)
        ``D.T @ D``.
    moments : ndarray of shape (n_features, n_outputs)
        ``D.T @ Y``.
    penalty : float or ndarray of shape (n_features,)
        L2 penalty on each coefficient.

    Returns
    -------
    ndarray of shape (n_features, n_outputs)
        The coefficients W.
    """
    system = gram.copy()
    system[np.diag_indices_from(system)] += penalty
    return np.asarray(np.linalg.solve(system, moments))


def cross_validate_ridge(
    design: Array, Y: Array, folds: np.ndarray, penalty: float | Array
) -> Array:
    """Predict each row by ridge regression on the other folds.

    Parameters
    ----------
    design : ndarray of shape (n_samples, n_features)
        Design matrix.
    Y : ndarray of shape (n_samples, n_outputs)
        Outputs.
    folds : ndarray of int, shape (n_samples,)
        Cross-validation fold of each row.
    penalty : float or ndarray of shape (n_features,)
        L2 penalty on each coefficient.

    Returns
    -------
    ndarray of shape (n_samples, n_outputs)
        Cross-validated predictions.
    """
    fold_rows = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    blocks = [design[rows] for rows in fold_rows]
    grams = np.array([block.T @ block for block in blocks])
    moments = np.array([block.T @ Y[rows] for block, rows in zip(blocks, fold_rows, strict=True)])
    predicted = np.empty_like(Y)
    for fold, rows in enumerate(fold_rows):
        is_training_fold = np.arange(len(fold_rows)) != fold
        weights = solve_ridge(
            grams[is_training_fold].sum(axis=0), moments[is_training_fold].sum(axis=0), penalty
        )
        predicted[rows] = blocks[fold] @ weights
    return predicted


def cross_validate_linear(whitened: Array, Y: Array, folds: np.ndarray) -> Array:
    """Predict each row by least squares, with an intercept, on the other folds.

    Parameters
    ----------
    whitened : ndarray of shape (n_samples, rank)
        Whitened inputs.
    Y : ndarray of shape (n_samples, n_outputs)
        Outputs.
    folds : ndarray of int, shape (n_samples,)
        Cross-validation fold of each row.

    Returns
    -------
    ndarray of shape (n_samples, n_outputs)
        Cross-validated predictions.
    """
    mean = Y.mean(axis=0)
    design = np.column_stack([np.ones(len(whitened)), whitened])
    # The penalty prevents a singular system when one fold contains all of an input's variation.
    return mean + cross_validate_ridge(design, Y - mean, folds, 1e-10 * len(whitened))
