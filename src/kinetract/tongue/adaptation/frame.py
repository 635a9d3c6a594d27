"""Maximum-likelihood estimation of the affine transform between a model and new contours.

With g(p) = A p + b from the new frame to the model's, the log likelihood is minus half a
quadratic form in A and b, plus log |det A| for each point. The determinant term prevents g from
shrinking the tongue, which the least-squares objective of the 2009 paper rewards.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...geometry.resampling import group_rows_by_mask
from ...geometry.transform import Transform, TransformKind
from ..core.estimation import (
    compute_mean_contour,
    estimate_effective_sample_size,
    get_observed_mask,
    select_evenly_spaced_indices,
)
from ..core.gaussian import add_jitter, get_coordinate_indices
from ..core.predictor import Predictor

# Student t weights reduce the influence of atypical contours.
_DEGREES_OF_FREEDOM = 20.0
# Log likelihood gain required to accept anisotropic scaling and shear.
_MIN_AFFINE_GAIN = 5.0
_N_ITERATIONS = 3
_MIN_REALIGNMENT_CONTOURS = 5


class AffineFit(NamedTuple):
    """A fitted transform, with squared Mahalanobis distances per coordinate.

    Attributes
    ----------
    transform : Transform
        From the model's frame to that of the contours.
    median_distance : float
        Median distance of the contours from the transformed model.
    mean_distance : float
        Distance of their mean, under the covariance of a single contour.
    """

    transform: Transform
    median_distance: float
    mean_distance: float


def fit_affine_transform(
    predictor: Predictor, points: Array, *, effective_sample_size: float, allow_shear: bool = True
) -> AffineFit:
    """Find the maximum-likelihood transform from a model to new contours.

    Parameters
    ----------
    predictor : Predictor
        Parameters of a tongue model.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    effective_sample_size : float
        Number of independent contours to which `points` is equivalent.
    allow_shear : bool, default=True
        Allow a general affine transform if it is clearly more likely than a rigid or similarity
        transform.

    Returns
    -------
    AffineFit
        The transform and its goodness of fit.
    """
    gaussian = predictor.predictive_distribution
    n_contours, n_points, n_dims = points.shape
    is_observed = get_observed_mask(points)
    mean_contour, is_ever_observed = compute_mean_contour(points), is_observed.any(axis=0)
    center, model_center = (
        mean_contour[is_ever_observed].mean(axis=0),
        gaussian.mean[is_ever_observed].mean(axis=0),
    )
    # Each contour's deviation from the mean is `design @ (A, b, 1)`, row by row.
    design = np.zeros((n_contours, n_points, n_dims, n_dims * (n_dims + 1) + 1))
    for axis in range(n_dims):
        design[:, :, axis, axis * n_dims : (axis + 1) * n_dims] = points - center
        design[:, :, axis, n_dims**2 + axis] = 1.0
    design[..., -1] = model_center - gaussian.mean
    design = design.reshape(n_contours, n_points * n_dims, -1)
    covariance, whitened_design = add_jitter(gaussian.covariance), np.zeros_like(design)
    whiteners = []
    for pattern, rows in group_rows_by_mask(is_observed):
        observed_indices = get_coordinate_indices(pattern.nonzero()[0], n_dims)
        whitener = np.linalg.inv(
            np.linalg.cholesky(covariance[observed_indices[:, None], observed_indices])
        )
        whitened_design[rows[:, None], observed_indices] = (
            whitener @ design[rows[:, None], observed_indices]
        )
        whiteners.append((rows[:, None], observed_indices, whitener))
    counts = n_dims * is_observed.sum(axis=1)

    initial_matrix = _initialize_matrix(
        mean_contour[is_ever_observed] - center, gaussian.mean[is_ever_observed] - model_center
    )
    solution, weights = (
        np.concatenate([initial_matrix.ravel(), np.zeros(n_dims), [1.0]]),
        np.ones(n_contours),
    )
    n_observed = counts.sum() / n_dims
    contour_forms = whitened_design.transpose(0, 2, 1) @ whitened_design
    for iteration in range(_N_ITERATIONS):
        if iteration == 1 and predictor.residuals:
            # Near the optimum, the nonlinear correction can be subtracted from each contour.
            transformed = (design @ solution).reshape(points.shape) + gaussian.mean
            corrections = predictor.predict_corrections(
                transformed[:, predictor.landmarks]
            ).reshape(n_contours, -1)
            for rows, observed_indices, whitener in whiteners:
                whitened_design[rows, observed_indices, -1] -= (
                    corrections[rows, observed_indices] @ whitener.T
                )
            contour_forms = whitened_design.transpose(0, 2, 1) @ whitened_design
        quadratic_form = contour_forms.T @ weights
        solution = _take_newton_step(quadratic_form, n_observed, solution, n_dims)
        distances = contour_forms @ solution @ solution
        # Normalize by the median, so that weights stay uniform when the model fits no contour.
        median_distance = max(float(np.sort(distances / counts)[n_contours // 2]), 1e-12)
        weights = (_DEGREES_OF_FREEDOM + counts) / (
            _DEGREES_OF_FREEDOM + distances / max(median_distance, 1.0)
        )
    # A probe displacement is rigid, and a change of unit is an isotropic scaling.
    scale = abs(np.linalg.det(_get_matrix(solution, n_dims))) ** (1 / n_dims)
    constrained_solution = _take_newton_step(
        quadratic_form, n_observed, solution, n_dims, "rigid" if 0.9 < scale < 1.1 else "similarity"
    )
    gain = _compute_log_likelihood(
        quadratic_form, n_observed, solution, n_dims
    ) - _compute_log_likelihood(quadratic_form, n_observed, constrained_solution, n_dims)
    if not allow_shear or gain * effective_sample_size / n_contours < _MIN_AFFINE_GAIN:
        solution = constrained_solution
    matrix: np.ndarray = np.linalg.inv(_get_matrix(solution, n_dims))
    transform = Transform(matrix, center - matrix @ (model_center + solution[n_dims**2 : -1]))
    mean_residual = (
        weights
        @ (whitened_design @ solution)
        / (weights @ np.repeat(is_observed, n_dims, 1) + 1e-12)
    )
    return AffineFit(
        transform,
        median_distance,
        float(mean_residual @ mean_residual) / (n_dims * is_ever_observed.sum()),
    )


def realign_predictor(predictor: Predictor, points: Array) -> Predictor:
    """Register a model to contours of its speaker if their mean differs clearly from its own.

    A displacement of a few mm is undetectable in one contour, but biases all imputed points.

    Parameters
    ----------
    predictor : Predictor
        Parameters of a tongue model.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    Predictor
        The transformed model, or `predictor` itself.
    """
    points = points[get_observed_mask(points).sum(axis=1) > 2]
    if len(points) < _MIN_REALIGNMENT_CONTOURS:
        return predictor
    points = points[select_evenly_spaced_indices(len(points), 200)]
    posterior, effective_sample_size = (
        predictor.predictive_distribution.compute_posterior(points),
        estimate_effective_sample_size(points),
    )
    mean_distance = predictor.predictive_distribution.compute_posterior(
        posterior.mean.mean(axis=0)[None]
    ).squared_mahalanobis[0]
    if mean_distance / posterior.n_observed_coordinates.mean() < 0.08 + 3 / effective_sample_size:
        return predictor
    return predictor.apply_transform(
        fit_affine_transform(
            predictor, points, effective_sample_size=effective_sample_size, allow_shear=False
        ).transform
    )


def _initialize_matrix(source: Array, target: Array) -> Array:
    """Return the least-squares matrix, regularized toward a similarity in unspanned directions."""
    left, _, right = np.linalg.svd(target.T @ source)
    similarity = left @ right * np.sqrt(np.vdot(target, target) / np.vdot(source, source))
    ridge_penalty = 1e-4 * np.vdot(source, source)
    gram = source.T @ source + ridge_penalty * np.eye(len(similarity))
    return (target.T @ source + ridge_penalty * similarity) @ np.linalg.inv(gram)


def _get_matrix(solution: Array, n_dims: int) -> Array:
    """Return a view of the matrix A in the parameter vector (A, b, 1)."""
    return solution[: n_dims**2].reshape(n_dims, n_dims)


def _compute_log_likelihood(
    quadratic_form: Array, n_observed: float, solution: Array, n_dims: int
) -> float:
    """Evaluate the log likelihood of `solution`, up to a constant."""
    log_determinant = np.linalg.slogdet(_get_matrix(solution, n_dims))[1]
    return float(n_observed * log_determinant - solution @ quadratic_form @ solution / 2)


def _take_newton_step(
    quadratic_form: Array,
    n_observed: float,
    solution: Array,
    n_dims: int,
    kind: TransformKind = "affine",
) -> Array:
    """Take one Newton step, constrained to transforms of type `kind`."""
    n_entries, solution = n_dims**2, solution.copy()
    matrix = _get_matrix(solution, n_dims)
    if kind != "affine":
        matrix[:] = _project_matrix(matrix, kind)
    inverse = np.linalg.inv(matrix)
    # A change dA is the strain dA A⁻¹; only its symmetric part adds curvature to log |det A|.
    symmetric_strain = inverse.ravel() @ _get_strain_basis(n_dims)
    hessian, gradient = quadratic_form[:-1, :-1].copy(), -quadratic_form[:-1] @ solution
    hessian[:n_entries, :n_entries] += n_observed * symmetric_strain @ symmetric_strain.T
    if kind != "affine":
        isotropic_strain = np.eye(n_dims).ravel() * (kind == "similarity")
        forbidden_strain = (
            symmetric_strain
            - np.outer(symmetric_strain @ isotropic_strain, isotropic_strain) / n_dims
        )
        hessian[:n_entries, :n_entries] += (
            1e4 * np.trace(hessian) * forbidden_strain @ forbidden_strain.T
        )
    gradient[:n_entries] += n_observed * inverse.T.ravel()
    hessian.flat[:: len(hessian) + 1] += 1e-12 * (hessian.diagonal() + 1)
    solution[:-1] += np.linalg.solve(hessian, gradient)
    if kind != "affine":
        matrix[:] = _project_matrix(matrix, kind)
    return solution


@cache
def _get_strain_basis(n_dims: int) -> Array:
    """Return the flattened symmetric part of E F, for each pair of unit matrices E and F."""
    units = np.eye(n_dims**2).reshape(-1, n_dims, n_dims)
    products = units[:, None] @ units
    return (products + products.mT).reshape((n_dims**2,) * 3) / 2


def _project_matrix(matrix: Array, kind: TransformKind) -> Array:
    """Return the nearest orthogonal matrix, scaled if `kind` is "similarity"."""
    left, scales, right = np.linalg.svd(matrix)
    return left @ right * (scales.mean() if kind == "similarity" else 1.0)
