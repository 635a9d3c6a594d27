"""Variance within and orthogonal to a null space, and its distribution for random tasks."""

import functools

import numpy as np

from ..data.arrays import Array
from .row_space import JacobianRowSpace, orthonormalize_rows

# The fraction of the total variance below which a variance is rounding error.
RELATIVE_VARIANCE_FLOOR = 1e-13
MIN_ROTATION_COUNT, MAX_ROTATION_COUNT = 1999, 49_999
_MIN_EXCEEDANCE_COUNT = 10


def partition_variance(covariance: Array, rows: Array) -> tuple[Array, Array]:
    """Partition the variance between the null space of a Jacobian and its complement.

    With an orthonormal basis B of the k rows, covariance C and d inputs, v_ort = tr(B C Bᵀ) / k and
    v_ucm = (tr C - k v_ort) / (d - k). Leading axes are broadcast.

    Parameters
    ----------
    covariance : ndarray of shape (..., d, d)
        Covariance of the inputs.
    rows : ndarray of shape (..., k, d)
        Linearly independent rows of the Jacobian.

    Returns
    -------
    v_ucm, v_ort : ndarray of shape (...)
        Variance per dimension within and orthogonal to the null space.
    """
    task_count, input_count = rows.shape[-2:]
    basis = orthonormalize_rows(rows)
    total_variance = np.trace(covariance, axis1=-2, axis2=-1)
    v_ort = np.einsum("...kd,...kd->...", basis @ covariance, basis)
    floor = np.maximum(RELATIVE_VARIANCE_FLOOR * total_variance, np.finfo(float).tiny ** 0.5)
    v_ucm = np.maximum(total_variance - v_ort, floor) / max(input_count - task_count, 1)
    return v_ucm, np.maximum(v_ort, floor) / task_count


def compute_log_ratio(covariance: Array, rows: Array) -> Array:
    """Compute log(v_ucm / v_ort), whose sampling error is approximately normal.

    Parameters
    ----------
    covariance, rows : ndarray
        As for `partition_variance`.

    Returns
    -------
    ndarray of shape (...)
        The log ratio.
    """
    v_ucm, v_ort = partition_variance(covariance, rows)
    return np.log(v_ucm / v_ort)


def compute_index(log_ratio: Array | float, task_count: int, input_count: int) -> Array:
    """Compute the index (v_ucm - v_ort) / v_total, where v_total is the variance per input.

    Parameters
    ----------
    log_ratio : float or ndarray
        log(v_ucm / v_ort).
    task_count, input_count : int
        Rank of the Jacobian, and number of inputs.

    Returns
    -------
    ndarray
        The index, with the shape of `log_ratio`.
    """
    ucm_fraction = 1 / (1 + np.exp(-np.clip(log_ratio, -100, 100)))
    ort_fraction = 1 - ucm_fraction
    return (
        input_count
        * (ucm_fraction - ort_fraction)
        / ((input_count - task_count) * ucm_fraction + task_count * ort_fraction)
    )


def compute_log_covariation(covariance: Array, rows: Array) -> Array:
    """Compute the log ratio of the task variance with shuffled inputs to the observed variance.

    In expectation, shuffling each input keeps only the diagonal of the covariance. The tasks are
    first whitened with respect to that diagonal.

    Parameters
    ----------
    covariance, rows : ndarray
        As for `partition_variance`.

    Returns
    -------
    ndarray of shape (...)
        The log ratio; positive if the inputs compensate for each other.
    """
    std = np.sqrt(np.maximum(np.diagonal(covariance, axis1=-2, axis2=-1), RELATIVE_VARIANCE_FLOOR))
    correlation = covariance / (std[..., :, None] * std[..., None, :])
    return -np.log(partition_variance(correlation, rows * std[..., None, :])[1])


def compute_rotation_p_value(
    covariance: Array, row_space: JacobianRowSpace, *, rotation_count: int, seed: int
) -> float:
    """Compare v_ort with that of randomly oriented tasks that have the same estimation noise.

    Parameters
    ----------
    covariance : ndarray of shape (n_inputs, n_inputs)
        Covariance of the inputs.
    row_space : JacobianRowSpace
        Row space of the task's Jacobian.
    rotation_count : int
        Number of random tasks, if `MIN_ROTATION_COUNT` are too few to resolve the p-value.
    seed : int
        Random seed.

    Returns
    -------
    float
        One-sided p-value: the fraction of random tasks whose v_ort is at most the observed one.
    """
    observed_variance = partition_variance(covariance, row_space.rows)[1]
    for count in sorted({MIN_ROTATION_COUNT, rotation_count}):
        random_rows = sample_reference_rows(covariance, row_space, count, seed)
        exceedance_count = np.count_nonzero(
            partition_variance(covariance, random_rows)[1] <= observed_variance * (1 + 1e-9)
        )
        if exceedance_count >= _MIN_EXCEEDANCE_COUNT:
            break
    return (1 + exceedance_count) / (1 + count)


def sample_reference_rows(
    covariance: Array, row_space: JacobianRowSpace, count: int, seed: int
) -> Array:
    """Draw the Jacobians of randomly oriented tasks that have the task's estimation noise.

    Parameters
    ----------
    covariance : ndarray of shape (n_inputs, n_inputs)
        Covariance of the inputs.
    row_space : JacobianRowSpace
        Row space of the task's Jacobian.
    count : int
        Number of random tasks.
    seed : int
        Random seed.

    Returns
    -------
    ndarray of shape (count, rank, n_inputs)
        The Jacobians.
    """
    random_rows = _sample_random_rows(count, *row_space.rows.shape, seed)
    if row_space.samples is None:
        return random_rows
    return _add_estimation_noise(random_rows, covariance, row_space.rows, row_space.samples)


@functools.lru_cache(maxsize=4)
def _sample_random_rows(rotation_count: int, task_count: int, input_count: int, seed: int) -> Array:
    """Draw isotropic Jacobians of shape (rotation_count, task_count, input_count)."""
    # A separate stream, so that a user's simulation with the same seed does not draw the same rows.
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(task_count, input_count)))
    return rng.standard_normal((rotation_count, task_count, input_count))


def _add_estimation_noise(
    random_rows: Array, covariance: Array, rows: Array, basis_samples: Array
) -> Array:
    """Give random Jacobians the signal strength and estimation noise of the learned one.

    Strength is the covariance of the outputs over these tokens. The norm of the learned rows is
    unsuitable, because it is mostly noise wherever an input has little variance.
    """
    noise = basis_samples - rows
    signal = _project_covariance(rows, covariance) - _project_covariance(noise, covariance).mean(
        axis=0
    )
    whitened = (
        _compute_matrix_power(_project_covariance(random_rows, covariance), -0.5) @ random_rows
    )
    return (
        _compute_matrix_power(signal, 0.5) @ whitened
        + noise[np.arange(len(random_rows)) % len(noise)]
    )


def _project_covariance(rows: Array, covariance: Array) -> Array:
    """Return the output covariance J C Jᵀ."""
    return rows @ covariance @ rows.mT


def _compute_matrix_power(symmetric: Array, exponent: float) -> Array:
    """Raise symmetric matrices to `exponent`, with a floor on their eigenvalues."""
    eigenvalues, eigenvectors = np.linalg.eigh(symmetric)
    floor = (
        RELATIVE_VARIANCE_FLOOR * np.abs(eigenvalues).max(axis=-1, keepdims=True)
        + np.finfo(float).tiny
    )
    return (
        eigenvectors * np.maximum(eigenvalues, floor)[..., None, :] ** exponent
    ) @ eigenvectors.mT
