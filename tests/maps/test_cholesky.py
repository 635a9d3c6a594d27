"""The LAPACK and BLAS wrappers, against NumPy."""

import numpy as np
import pytest

from kinetract.maps.cholesky import (
    compute_cholesky,
    compute_inverse_cholesky,
    compute_triangular_gram,
    multiply_triangular,
    solve_cholesky,
)

RANDOM_MATRIX = np.random.default_rng(0).normal(size=(7, 12))
COVARIANCE = RANDOM_MATRIX @ RANDOM_MATRIX.T


@pytest.mark.parametrize("order", ["C", "F"])
def test_factorization_solves_and_inverts(order):
    lower = compute_cholesky(COVARIANCE.copy(order))
    np.testing.assert_allclose(np.tril(lower), np.linalg.cholesky(COVARIANCE))
    for right_side in (RANDOM_MATRIX.copy(order), RANDOM_MATRIX[:, 0].astype(np.float32)):
        np.testing.assert_allclose(COVARIANCE @ solve_cholesky(lower, right_side), right_side)
    inverse = compute_triangular_gram(compute_inverse_cholesky(COVARIANCE.copy(order)))
    np.testing.assert_allclose(inverse, np.linalg.inv(COVARIANCE))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("columns", [slice(None), slice(0), slice(1), slice(None, None, 2)])
def test_triangular_products_match_numpy_in_any_layout(order, columns):
    lower, matrix = np.linalg.cholesky(COVARIANCE), RANDOM_MATRIX[:, columns]
    product = multiply_triangular(lower.copy(order), RANDOM_MATRIX.copy(order)[:, columns])
    np.testing.assert_allclose(product, lower @ matrix)
    np.testing.assert_allclose(multiply_triangular(lower, product, inverse=True), matrix)


def test_indefinite_matrix_is_rejected():
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        compute_cholesky(-COVARIANCE)
