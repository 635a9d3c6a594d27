import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt

from kinetract.geometry.filtering import filter_low_pass


@pytest.mark.parametrize("order", [3, 4, 5])
@pytest.mark.parametrize("cutoff", [0.002, 0.1, 0.45])
@pytest.mark.parametrize("reflection", ["odd", "even"])
@pytest.mark.parametrize("shape", [(1,), (2,), (7, 1), (3000,), (3000, 3)])
def test_filter_matches_scipy(order, cutoff, reflection, shape):
    values = 50 + np.random.default_rng(0).normal(size=shape).cumsum(axis=0)
    original = values.copy()
    sections, padding = butter(order, cutoff, fs=1, output="sos"), min(20, len(values) - 1)
    expected = sosfiltfilt(sections, values, axis=0, padtype=reflection, padlen=padding)
    filtered = filter_low_pass(values, cutoff, order=order, padding=20, reflection=reflection)
    np.testing.assert_allclose(filtered, expected, rtol=0, atol=1e-8)
    np.testing.assert_array_equal(values, original)
