"""Removal of context effects by least squares, in memory proportional to the number of tokens."""

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.arrays import Array
from ..data.errors import InputError

# Applies to all covariates except the categorical one that has the most levels.
MAX_COEFFICIENT_COUNT = 5000
_RANK_TOLERANCE = 1e-10


def is_continuous(column: pd.Series) -> bool:
    """Test whether a covariate is continuous rather than categorical.

    Parameters
    ----------
    column : pandas.Series
        The covariate.

    Returns
    -------
    bool
        True for a numeric column.
    """
    return pd.api.types.is_numeric_dtype(column)


def regress_out(context: pd.DataFrame, centered: Array) -> tuple[Array, int]:
    """Remove the additive effects of covariates.

    The categorical covariate with the most levels is absorbed by subtracting its level means
    (the Frisch-Waugh-Lovell theorem). The others are fitted through their normal equations.

    Parameters
    ----------
    context : DataFrame of shape (n_tokens, n_covariates)
        Categorical and continuous covariates.
    centered : ndarray of shape (n_tokens, n_inputs)
        Deviations from the mean pose.

    Returns
    -------
    residuals : ndarray of shape (n_tokens, n_inputs)
        Least-squares residuals.
    rank : int
        Degrees of freedom that the covariates use, excluding the intercept.
    """
    factors, blocks = [_encode_levels(np.zeros(len(centered), dtype=int))], []
    for _, column in context.items():
        if is_continuous(column):
            values = column.to_numpy(float) - float(column.iloc[0])
            values -= values.mean()
            blocks.append(sparse.csr_array(values[:, None] / (np.linalg.norm(values) or 1.0)))
        else:
            factors.append(_encode_levels(pd.factorize(column, use_na_sentinel=False)[0]))
    *other_factors, absorbed = sorted(factors, key=lambda factor: factor.shape[1])
    residuals, rank = centered - absorbed @ (absorbed.T @ centered), absorbed.shape[1] - 1
    if blocks := blocks + other_factors:
        design = sparse.hstack(blocks, format="csr")
        if design.shape[1] > MAX_COEFFICIENT_COUNT:
            raise InputError(
                f"`within` needs {design.shape[1]:,} coefficients besides those of its largest "
                f"column, above the limit of {MAX_COEFFICIENT_COUNT:,}; use broader categories",
                parameter="within",
                value=design.shape[1],
            )
        overlap = absorbed.T @ design
        eigenvalues, eigenvectors = np.linalg.eigh(
            (design.T @ design - overlap.T @ overlap).toarray()
        )
        is_kept = eigenvalues > _RANK_TOLERANCE
        basis = eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])
        fitted = design @ (basis @ (basis.T @ (design.T @ residuals)))
        residuals -= fitted - absorbed @ (absorbed.T @ fitted)
        rank += int(is_kept.sum())
    return np.where(residuals.std(axis=0) > 1e-9 * centered.std(axis=0), residuals, 0.0), rank


def _encode_levels(codes: np.ndarray) -> sparse.csr_array:
    """Return one indicator column per level, scaled so that the columns are orthonormal."""
    return sparse.csr_array((np.bincount(codes)[codes] ** -0.5, (np.arange(len(codes)), codes)))
