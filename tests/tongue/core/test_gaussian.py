import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

import kinetract as kt
from kinetract.geometry.ordering import order_trace_points
from kinetract.geometry.resampling import (
    compute_arc_length,
    compute_spline_weights,
    resample_contours,
)
from kinetract.tongue.core.gaussian import Gaussian

seeds = st.integers(0, 10_000)


@given(seeds, st.sampled_from([2, 3]))
def test_conditioning_matches_direct_inversion(seed, n_dims):
    rng, size = np.random.default_rng(seed), 6 * n_dims
    factor = rng.normal(size=(size, 2 * size))
    gaussian = Gaussian(rng.normal(size=(6, n_dims)), covariance := factor @ factor.T)
    observations = gaussian.sample(8, rng)
    observations[rng.random((8, 6)) < 0.4] = np.nan
    posterior = gaussian.compute_posterior(observations)
    for row, contour in enumerate(observations.reshape(8, -1)):
        is_observed = np.isfinite(contour)
        gain = covariance[:, is_observed] @ np.linalg.inv(
            covariance[np.ix_(is_observed, is_observed)]
        )
        mean = gaussian.mean.ravel() + gain @ (contour - gaussian.mean.ravel())[is_observed]
        variance = np.diag(covariance - gain @ covariance[is_observed])
        assert np.allclose(posterior.mean[row].ravel(), mean, atol=1e-4)
        assert np.allclose(posterior.variance[row].ravel(), variance, atol=1e-4)


@given(seeds)
def test_spline_matches_scipy_and_extrapolates_linearly(seed):
    rng = np.random.default_rng(seed)
    knots, values = np.cumsum(rng.uniform(0.2, 2, 6)), rng.normal(size=6)
    inside, exact = np.linspace(knots[0], knots[-1], 20), CubicSpline(knots, values, 0, "natural")
    assert np.allclose(compute_spline_weights(knots, inside) @ values, exact(inside))
    extrapolated = compute_spline_weights(knots, [knots[-1] + 3]) @ values
    assert np.allclose(extrapolated, values[-1] + 3 * exact(knots[-1], 1))


def test_resampling_is_uniform_and_can_preserve_gaps():
    angles = np.linspace(0, 1, 400) ** 2 * np.pi
    arc = np.c_[np.cos(angles), np.sin(angles)]
    assert np.allclose(
        np.diff(compute_arc_length(resample_contours(arc, 9))), 2 * np.sin(np.pi / 16), atol=1e-3
    )
    arc[(angles > 1.4) & (angles < 1.8)] = np.nan
    assert np.isnan(resample_contours(arc, 9, interpolate_gaps=False)[:, 0]).nonzero()[
        0
    ].tolist() == [4]


def test_unordered_and_reversed_traces_are_ordered():
    angles = np.linspace(0.3, 2.8, 12)
    arc = np.c_[np.cos(angles), np.sin(angles)]
    unordered = arc[[0, 1, 2, 4, 5, 6, 8, 9, 10, 11, 3, 7]]
    ordered = order_trace_points(kt.Contours([arc, unordered, arc[::-1]], corresponding=False))
    assert np.array_equal(ordered.points, [arc] * 3)


@pytest.mark.parametrize("count", [2, 3, 7])
def test_batched_splines_match_individual_splines(count):
    rng = np.random.default_rng(count)
    knots = rng.uniform(0.2, 2, (4, count)).cumsum(axis=1)
    positions = rng.uniform(-2, 12, (4, 9))
    expected = [compute_spline_weights(*pair) for pair in zip(knots, positions, strict=True)]
    np.testing.assert_allclose(compute_spline_weights(knots, positions), expected, atol=1e-12)
