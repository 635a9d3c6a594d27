"""The error of a Jacobian that comes from choosing the model, which its posterior omits."""

import numpy as np
from scipy.special import softmax

from ..data.arrays import Array
from .bases import RadialBasisFunctions, select_centers
from .cholesky import compute_inverse_cholesky
from .gaussian_process import GaussianProcess
from .hyperparameters import Metric
from .row_noise import RowNoise
from .training import sample_indices

MAX_DISCREPANCY_ROWS = 1000
_PROBE_COUNT, _BASIS_COUNT = 100, 60
# Inverse length scales of each discrepancy kernel: over all inputs, and along the mean gradient,
# along which a saturating output bends.
_KERNEL_SCALES = ((1.0, 0.0), (0.4, 1.0))
# Candidate prior variances of the discrepancy's best determined component, over its noise variance.
_SIGNAL_TO_NOISE_RATIOS = np.geomspace(1e-2, 1e5, 29)


def compute_mean_outer_product(deviations: Array) -> Array:
    """Average the outer products of Jacobian rows over probes.

    Parameters
    ----------
    deviations : ndarray of shape (n_probes, n_outputs, n_inputs)
        Differences between two estimates of the Jacobian.

    Returns
    -------
    ndarray of shape (n_outputs, n_inputs, n_inputs)
        Their second moments.
    """
    return np.asarray(np.einsum("poi,poj->oij", deviations, deviations) / len(deviations))


def compute_excess_covariance(required: Array, present: Array, whitening: Array) -> Array:
    """Compute the least covariance to add to `present`, so that it is no less than `required`.

    Parameters
    ----------
    required, present : ndarray of shape (n_outputs, n_inputs, n_inputs)
        Covariances of Jacobian rows.
    whitening : ndarray of shape (n_inputs, rank)
        Matrix that whitens the inputs, which makes the result independent of their units.

    Returns
    -------
    ndarray of shape (n_outputs, n_inputs, n_inputs)
        The positive semidefinite part of the difference.
    """
    scales = np.linalg.norm(whitening, axis=1, keepdims=True)
    scales[scales == 0] = 1
    inverse = np.linalg.pinv(whitening / scales) / scales.T
    eigenvalues, eigenvectors = np.linalg.eigh(inverse @ (required - present) @ inverse.T)
    factors = whitening @ eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))[:, None]
    return np.asarray(factors @ factors.mT)


def estimate_discrepancy_covariance(
    process: GaussianProcess, Z: Array, Y: Array, noise: RowNoise, is_relevant: np.ndarray
) -> Array:
    """Estimate the error that structure hidden in the residuals adds to a process's gradient.

    A second Gaussian process, the discrepancy, is added to the model. Its kernel and variance are
    averaged over their posterior under Jeffreys' prior, so it is as large as the residuals allow.

    Parameters
    ----------
    process : GaussianProcess
        The fit to these rows.
    Z : ndarray of shape (n_samples, n_inputs)
        Standardized inputs.
    Y : ndarray of shape (n_samples, n_outputs)
        Standardized outputs.
    noise : RowNoise
        Noise covariance of the rows.
    is_relevant : ndarray of bool, shape (n_inputs,)
        The inputs on which the discrepancy may depend.

    Returns
    -------
    ndarray of shape (n_outputs, n_inputs, n_inputs)
        The mean over the inputs of the added second moment of each gradient's error.
    """
    rows = sample_indices(len(Z), MAX_DISCREPANCY_ROWS)
    row_fraction, noise = len(rows) / len(Z), noise.select_rows(rows)
    Z, Y, probes = Z[rows], noise.whiten(Y[rows]), Z[sample_indices(len(Z), _PROBE_COUNT)]
    covariance = np.zeros((Y.shape[1], Z.shape[1], Z.shape[1]))
    degrees_of_freedom = len(Z) - int(np.linalg.matrix_rank(Z)) - 1
    slopes = process.compute_jacobian(probes).mean(axis=0)
    if degrees_of_freedom < 2 or not slopes.any():
        return covariance
    slope = np.linalg.svd(slopes, full_matrices=False)[2][0]
    slope /= (Z @ slope).std() or 1
    isotropic = np.eye(len(slope))[:, is_relevant] / np.sqrt(is_relevant.sum())

    basis_count, features = len(process.whitening), noise.whiten(process.compute_features(Z))
    penalties = np.full(features.shape[1], 1e-9 * len(Z))
    penalties[:basis_count] = process.penalty * row_fraction
    inverse_factor = compute_inverse_cholesky(features.T @ features + np.diag(penalties))
    features = features @ inverse_factor.T
    residuals = Y - features @ (features.T @ Y)
    sums_of_squares = np.maximum(np.sum(Y * residuals, axis=0), 1e-30)
    basis_gradients = process.bases.compute_gradients(probes)

    candidates, log_posteriors = [], []
    for isotropic_scale, slope_scale in _KERNEL_SCALES:
        projection = np.column_stack([isotropic_scale * isotropic, slope_scale * slope])
        design, gradients = _evaluate_discrepancy_bases(Z, probes, projection)
        design = noise.whiten(design)
        # Only the part of the discrepancy that the process cannot absorb changes the posterior.
        overlap = features.T @ design
        absorbed = inverse_factor.T @ overlap
        absorbed_weights = process.whitening.T @ absorbed[:basis_count]
        gradients -= process.bases.projection @ (basis_gradients @ absorbed_weights)
        gradients -= absorbed[basis_count:-1]
        information, axes = np.linalg.eigh(design.T @ design - overlap.T @ overlap)
        information = np.maximum(information, 1e-12 * len(Z))
        scores = residuals.T @ design @ axes
        # The first axis is the candidate prior variance.
        variances = 1 / (information.max() / _SIGNAL_TO_NOISE_RATIOS[:, None] + information)
        shrinkage_factors = variances * information
        unexplained = np.maximum(sums_of_squares - variances @ scores.T**2, 1e-9 * sums_of_squares)
        noise_variances = unexplained / degrees_of_freedom
        fisher_information = (shrinkage_factors**2).sum(axis=1) - shrinkage_factors.sum(
            axis=1
        ) ** 2 / degrees_of_freedom
        log_weights = np.log(np.maximum(fisher_information, 1e-30)) + np.log1p(
            -shrinkage_factors
        ).sum(axis=1)
        log_posteriors.append(log_weights[:, None] - degrees_of_freedom * np.log(noise_variances))
        candidates.append((gradients @ axes, variances, scores, noise_variances))

    posteriors = softmax(np.array(log_posteriors) / 2, axis=(0, 1))
    for posterior, candidate in zip(posteriors, candidates, strict=True):
        gradients, variances, scores, noise_variances = candidate
        for output, probabilities in enumerate(posterior.T):
            means = variances * scores[output]
            moments = (means.T * probabilities) @ means
            moments += np.diag(probabilities * noise_variances[:, output] @ variances)
            covariance[output] += np.tensordot(gradients @ moments, gradients, ([0, 2], [0, 2]))
    # The structure that escapes detection in all rows is less than in this sample of them.
    return covariance * (row_fraction / len(probes))


def _evaluate_discrepancy_bases(Z: Array, probes: Array, projection: Array) -> tuple[Array, Array]:
    """Return whitened basis functions at `Z`, and their gradients at `probes`."""
    points = Z @ projection
    indices = select_centers(points, _BASIS_COUNT, tail=Metric.tail, tolerance=1e-6)
    bases = RadialBasisFunctions(projection, points[indices], np.empty(0), tail=Metric.tail)
    design = bases.build_design_matrix(Z)
    whitening = compute_inverse_cholesky(design[indices] + 1e-10 * np.eye(len(indices))).T
    return design @ whitening, projection @ (bases.compute_gradients(probes) @ whitening)
