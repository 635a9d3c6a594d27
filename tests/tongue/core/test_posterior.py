import numpy as np
import pytest

import kinetract as kt
from kinetract.tongue.core.estimation import estimate_gaussian
from kinetract.tongue.core.mixture import condition_mixture, fit_components

GAUSSIAN = kt.TongueModel.reference().gaussian_


@pytest.mark.parametrize("noise_std", [0.0, 0.5])
def test_batched_posterior_matches_conditioning_each_contour(noise_std):
    rng = np.random.default_rng(0)
    points = GAUSSIAN.sample(400, rng)
    points[:30][rng.random((30, 11)) < 0.3] = points[30:, 6:] = points[:, 0] = np.nan
    posterior, scatter = GAUSSIAN.compute_posterior(points, noise_std=noise_std), 0
    for row, contour in enumerate(points):
        deviation = (contour - GAUSSIAN.mean).ravel()
        is_observed = np.isfinite(deviation)
        cross, deviation = GAUSSIAN.covariance[is_observed], deviation[is_observed]
        block = cross[:, is_observed] + noise_std**2 * np.eye(len(cross))
        gain = np.linalg.solve(block, cross)
        covariance = GAUSSIAN.covariance - cross.T @ gain
        scatter += covariance
        assert np.allclose(
            (posterior.mean[row] - GAUSSIAN.mean).ravel(), deviation @ gain, atol=1e-3
        )
        assert np.allclose(posterior.variance[row].ravel(), np.diag(covariance), atol=1e-3)
        assert np.isclose(
            posterior.squared_mahalanobis[row],
            deviation @ np.linalg.solve(block, deviation),
            rtol=1e-3,
        )
        assert np.isclose(posterior.log_determinant[row], np.linalg.slogdet(block)[1], atol=1e-3)
    assert np.allclose(posterior.scatter, scatter, rtol=1e-3, atol=1e-2)


def test_mixture_imputes_a_nonlinear_dependence():
    points = GAUSSIAN.sample(1200, np.random.default_rng(0))
    points[:, 9:, 1] += 2 * np.abs(points[:, 5, 1] - GAUSSIAN.mean[5, 1])[:, None]
    train, test = points[:1000], points[1000:]
    observed, gaussian = test.copy(), estimate_gaussian(train)
    observed[:, 9:] = np.nan
    linear, local = (
        np.mean((condition_mixture(components, observed)[0] - test) ** 2)
        for components in ([gaussian], fit_components(gaussian, train))
    )
    assert local < 0.7 * linear
