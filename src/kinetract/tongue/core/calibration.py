"""Calibration of the prediction regions on shapes that the model has not seen.

Recordings repeat a few prompts, so a held-out recording usually has near duplicates among the
others, and its error is lower than that of a new prompt. Similar recordings are therefore held out
together.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...maps.bases import compute_squared_distances
from .cross_validation import cross_validate_predictors
from .estimation import estimate_effective_sample_size, select_evenly_spaced_indices
from .gaussian import CHI_SQUARE_95, Gaussian
from .predictor import Predictor
from .screening import compute_cluster_centers

# Number of shape clusters, each of which is one fold, and the number of points that describe them.
_N_CLUSTERS, _MAX_CLUSTERING_POINTS = 5, 50
# Strength, in contours, of the model's current `std_scale` in the quantile over all points, and of
# that quantile in each point's own.
_POOLED_PRIOR_WEIGHT, _POINT_PRIOR_WEIGHT = 3.0, 30.0


def calibrate_regions(
    model: Predictor,
    fit_model: Callable[[Array], Predictor],
    points: Array,
    groups: np.ndarray | None,
) -> Predictor:
    """Scale the 95% regions to cover 95% of the points in held-out clusters of shapes.

    Parameters
    ----------
    model : Predictor
        The model, fitted to all contours.
    fit_model : callable
        Fits a model with the same settings to the contours of a training fold.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    groups : ndarray of shape (n_contours,) or None
        Recording label of each contour. Without several recordings, single contours are clustered.

    Returns
    -------
    Predictor
        A copy with calibrated `std_scale` and `outside_threshold`.
    """
    codes = None if groups is None else pd.factorize(groups, sort=True, use_na_sentinel=False)[0]
    if codes is not None and codes.any():
        n_independent = float(codes.max() + 1)
    else:
        codes, n_independent = np.arange(len(points)), estimate_effective_sample_size(points)
    landmark_points, distribution = points[:, model.landmarks], model.predictive_distribution
    posterior = distribution.compute_posterior(landmark_points, model.landmarks)
    distances = posterior.squared_mahalanobis / np.maximum(posterior.n_observed_coordinates, 1)
    threshold = max(Predictor.outside_threshold, float(np.quantile(distances, 0.995)))
    (held_out,) = cross_validate_predictors(
        lambda train_points: [fit_model(train_points)],
        points,
        _cluster_recordings(model.gaussian, points, codes),
    )
    _, std = replace(model, std_scale=1.0, residuals=()).predict_contours(landmark_points)
    squared_radii = np.sum(((held_out - points) / std) ** 2, axis=2)
    squared_radii /= CHI_SQUARE_95[points.shape[2]]
    squared_radii[:, model.landmarks] = np.nan
    counts = np.isfinite(squared_radii).sum(axis=0)
    if not counts.any():
        return replace(model, outside_threshold=threshold)
    n_contours = float(np.isfinite(squared_radii).any(axis=1).sum())
    pooled_quantile = np.average(
        [np.nanquantile(squared_radii, 0.95), np.median(model.std_scale) ** 2],
        weights=[n_contours, _POOLED_PRIOR_WEIGHT],
    )
    point_quantiles = np.zeros(len(counts))
    point_quantiles[counts > 0] = np.nanquantile(squared_radii[:, counts > 0], 0.95, axis=0)
    variance_scale = (counts * point_quantiles + _POINT_PRIOR_WEIGHT * pooled_quantile) / (
        counts + _POINT_PRIOR_WEIGHT
    )
    # A small number of recordings underrepresents rare large errors.
    variance_scale *= 1 + 3 / (n_independent + 1)
    return replace(model, std_scale=np.sqrt(variance_scale), outside_threshold=threshold)


def _cluster_recordings(gaussian: Gaussian, points: Array, codes: np.ndarray) -> np.ndarray:
    """Label each contour with the k-means cluster of its recording's mean contour."""
    indices = select_evenly_spaced_indices(points.shape[1], _MAX_CLUSTERING_POINTS)
    imputed = gaussian.marginalize(indices).compute_posterior(points[:, indices]).mean
    shapes = np.zeros((codes.max() + 1, imputed[0].size))
    np.add.at(shapes, codes, imputed.reshape(len(points), -1))
    shapes /= np.bincount(codes)[:, None]
    shapes -= shapes.mean(axis=0)
    centers = compute_cluster_centers(shapes, min(_N_CLUSTERS, len(shapes)))
    return np.asarray(compute_squared_distances(shapes, centers).argmin(axis=1)[codes])
