import numpy as np
import pytest
from scipy.linalg import sqrtm

from kinetract.data.numerics import compute_matrix_sqrt, compute_rms


def test_matrix_sqrt_matches_scipy_for_single_and_stacked_matrices():
    factors = np.random.default_rng(0).normal(size=(4, 3, 5))
    matrices = factors @ factors.mT
    expected = np.array([sqrtm(matrix) for matrix in matrices])
    np.testing.assert_allclose(compute_matrix_sqrt(matrices), expected, atol=1e-10)
    np.testing.assert_allclose(compute_matrix_sqrt(matrices[0]), expected[0], atol=1e-10)


def test_matrix_sqrt_clips_negative_eigenvalues():
    np.testing.assert_allclose(compute_matrix_sqrt(np.diag([4, -1e-17])), np.diag([2, 0]))


@pytest.mark.filterwarnings("error")
def test_rms_ignores_nan_without_warning():
    values = [[1, -7, np.nan], [np.nan] * 3]
    assert compute_rms(values) == 5
    np.testing.assert_array_equal(compute_rms(values, axis=0), [1, 7, np.nan])
    np.testing.assert_array_equal(compute_rms(values, axis=1), [5, np.nan])
