import numpy as np
import pytest

import kinetract as kt
from kinetract.maps.bases import compute_scaled_log1p


def test_method_is_selected_per_output():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (700, 6))
    directions = rng.normal(size=(6, 5))
    Y = np.column_stack([X[:, 0] - X[:, 1], np.sin(2 * X[:, 0]), np.tanh(X @ directions).sum(1)])
    forward = kt.learn(X, Y)
    assert forward.summary()["method"].tolist() == ["linear", "radial bases", "networks"]
    queries = rng.uniform(-0.9, 0.9, (100, 6))
    expected = np.cosh(queries @ directions) ** -2 @ directions.T
    assert np.abs(forward.jacobian(queries)[:, 2] - expected).mean() < 0.02


def test_nonlinearity_distributed_over_many_inputs_is_detected():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 30))
    y = np.tanh(X.sum(axis=1) / 4) + X[:, 2] ** 2 / 3 + 0.05 * rng.normal(size=len(X))
    assert kt.learn(X, y).held_out_.rmse[0] < 0.1


def test_intervals_cover_the_true_jacobian_under_noise():
    tract = kt.VocalTract()
    X, queries = np.split(tract.sample(1200, seed=5, domain="benchmark"), [1000])
    Y = tract.predict(X)[:, 2:]
    noise = 0.02 * Y.std(axis=0) * np.random.default_rng(0).normal(size=Y.shape)
    jacobian, std = kt.learn(X, Y + noise).jacobian(queries, return_std=True)
    assert 0.9 < np.mean(np.abs(jacobian - tract.jacobian(queries)[:, 2:]) < 1.96 * std) < 0.99


def test_fine_detail_is_not_classified_as_noise():
    tract = kt.VocalTract()
    queries, X = np.split(tract.sample(2300, seed=1, domain="benchmark"), [300])
    jacobian = kt.learn(X, tract.predict(X)[:, 2]).jacobian(queries)[:, 0]
    expected = tract.jacobian(queries)[:, 2]
    assert (
        np.median(np.linalg.norm(jacobian - expected, axis=1) / np.linalg.norm(expected, axis=1))
        < 3e-4
    )


@pytest.mark.parametrize("n", [30, 300])
def test_pure_noise_is_not_explained(n):
    rng = np.random.default_rng(n)
    forward = kt.learn(rng.normal(size=(n, 4)), rng.normal(size=(n, 10)))
    assert forward.explains_.sum() <= 1 and forward.held_out_.r2.mean() < 0.01


def test_grouped_cross_validation_prevents_leakage():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(60).repeat(6))
    X = rng.normal(size=(60, 3))[groups] + 0.01 * rng.normal(size=(360, 3))
    y = rng.normal(size=60)[groups]
    assert kt.learn(X, y).held_out_.r2[0] < 0.1
    assert kt.learn(X, y, groups).held_out_.r2[0] < 0.1


def test_held_out_error_matches_test_error_under_heavy_tailed_noise():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(5500, 10))
    y = np.tanh(X[:, 0] + X[:, 1]) + X[:, 2] * X[:, 3] / 3 + 0.2 * rng.standard_t(4, len(X))
    forward = kt.learn(X[:500], y[:500])
    actual = np.sqrt(np.mean((forward.predict(X[500:]) - y[500:]) ** 2))
    assert forward.held_out_.rmse[0] == pytest.approx(actual, rel=0.15)


@pytest.mark.parametrize("tail", [0.003, 0.3])
def test_scaled_log1p_matches_numpy(tail):
    squared_distances = np.logspace(-12, 1, 500)
    np.testing.assert_allclose(
        compute_scaled_log1p(squared_distances, tail) / tail,
        np.log1p(tail * squared_distances) / tail,
        rtol=0,
        atol=5e-15,
    )
