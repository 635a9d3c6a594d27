"""Selection of the landmarks that best predict the rest of a contour."""

import numpy as np

from ...data.arrays import Array
from .gaussian import Gaussian, add_jitter, get_coordinate_indices

# Minimum observed count of a landmark, relative to the most frequently observed point.
_MIN_OBSERVED_FRACTION = 0.9
_N_RANDOM_STARTS = 6


def search_landmarks(
    gaussian: Gaussian, n_landmarks: int, observed_counts: np.ndarray | None = None
) -> np.ndarray:
    """Find the landmarks that minimize the conditional variance of the other points.

    The search is coordinate descent from several initial sets.

    Parameters
    ----------
    gaussian : Gaussian
        Distribution of the contours.
    n_landmarks : int
        Number of landmarks.
    observed_counts : ndarray of int, shape (n_points,), optional
        Number of contours in which each point is observed. Frequently missing points are not
        selected, and have less weight.

    Returns
    -------
    ndarray of int, shape (n_landmarks,)
        Ascending point indices.
    """
    n_points, n_dims = gaussian.mean.shape
    observed_fraction = (
        np.ones(n_points) if observed_counts is None else observed_counts / observed_counts.max()
    )
    (eligible_indices,) = np.nonzero(
        observed_fraction
        >= min(_MIN_OBSERVED_FRACTION, np.sort(observed_fraction)[-min(2 * n_landmarks, n_points)])
    )
    covariance = add_jitter(gaussian.covariance)
    weighted_square = covariance * np.repeat(observed_fraction, n_dims) @ covariance

    def compute_explained_variance(candidates: np.ndarray) -> Array:
        rows = get_coordinate_indices(candidates, n_dims)
        blocks = rows[:, :, None], rows[:, None, :]
        return np.einsum("nii->n", np.linalg.solve(covariance[blocks], weighted_square[blocks]))

    def optimize_landmarks(landmarks: np.ndarray) -> np.ndarray:
        for _ in range(20):
            previous_landmarks = landmarks
            for position in range(n_landmarks):
                available_indices = np.setdiff1d(eligible_indices, np.delete(landmarks, position))
                candidates = np.tile(landmarks, (len(available_indices), 1))
                candidates[:, position] = available_indices
                landmarks = candidates[compute_explained_variance(candidates).argmax()]
            if np.array_equal(previous_landmarks, landmarks):
                break
        return np.sort(landmarks)

    rng = np.random.default_rng(0)
    starts = [
        eligible_indices[
            ((np.arange(n_landmarks) + 0.5) * len(eligible_indices) / n_landmarks).astype(int)
        ]
    ]
    starts += [
        rng.choice(eligible_indices, n_landmarks, replace=False) for _ in range(_N_RANDOM_STARTS)
    ]
    local_optima = np.array([optimize_landmarks(start) for start in starts])
    return local_optima[compute_explained_variance(local_optima).argmax()]
