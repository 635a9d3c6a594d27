"""Detection of outlying tokens by a forward search. It uses neither the task nor the units."""

import numpy as np
from scipy.special import fdtri

from ..data.arrays import Array

MAX_OUTLIER_FRACTION = 0.1
# The probability that a Gaussian condition of any size loses a token.
FALSE_DETECTION_RATE = 0.001
_TRIMMING_STEP_COUNT = 5
# Degrees of freedom that must remain beyond the number of inputs.
_MIN_SPARE_DEGREES_OF_FREEDOM = 3


def detect_outliers(deviations: Array, degrees_of_freedom: int, *, max_count: int) -> np.ndarray:
    """Flag the tokens that lie outside the prediction ellipsoid of the others.

    The most distant tokens are trimmed in steps, so that outliers cannot mask each other.
    They are then readmitted for as long as any lies within the ellipsoid, whose radius is a
    Bonferroni-corrected quantile of Hotelling's T² distribution.

    Parameters
    ----------
    deviations : ndarray of shape (n_tokens, n_inputs)
        Residuals of one condition.
    degrees_of_freedom : int
        Their degrees of freedom.
    max_count : int
        Maximum number of outliers.

    Returns
    -------
    ndarray of bool, shape (n_tokens,)
        True for outliers.
    """
    token_count = len(deviations)
    is_outlier = np.zeros(token_count, dtype=bool)
    if not deviations.any():
        return is_outlier
    norms = np.linalg.norm(deviations, axis=0)
    scores, singular_values, _ = np.linalg.svd(
        deviations[:, norms > 0] / norms[norms > 0], full_matrices=False
    )
    scores = scores[:, singular_values > 1e-7 * singular_values[0]]
    rank = scores.shape[1]
    max_count = min(max_count, degrees_of_freedom - rank - _MIN_SPARE_DEGREES_OF_FREEDOM)
    if max_count < 1:
        return is_outlier
    for count in np.unique(np.ceil(np.linspace(0, max_count, _TRIMMING_STEP_COUNT + 1)[1:])):
        distances = _compute_squared_distances(scores, is_outlier)
        # A threshold rather than a rank keeps tied tokens together, whatever their order.
        is_outlier = distances > np.sort(distances)[-int(count) - 1] * (1 + 1e-9)
    while count := int(is_outlier.sum()):
        denominator = degrees_of_freedom - count - rank + 1
        quantile = fdtri(rank, denominator, 1 - FALSE_DETECTION_RATE / token_count)
        threshold = (1 + 1 / (token_count - count)) * rank / denominator * quantile
        is_outlier &= _compute_squared_distances(scores, is_outlier) > threshold
        if is_outlier.sum() == count:
            break
    return is_outlier


def _compute_squared_distances(scores: Array, is_excluded: np.ndarray) -> Array:
    """Return Mahalanobis distances under the scatter matrix of the tokens that are not excluded."""
    centered = scores - scores[~is_excluded].mean(axis=0)
    scatter = centered[~is_excluded].T @ centered[~is_excluded]
    precision = np.linalg.inv(scatter + 1e-12 * np.eye(len(scatter)))
    return np.einsum("nd,nd->n", centered @ precision, centered)
