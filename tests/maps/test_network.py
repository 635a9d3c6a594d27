import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import kinetract as kt
from kinetract.maps.layers import NetworkLayers
from kinetract.maps.network_training import (
    TrainingConfig,
    ignore_convergence_warnings,
    select_penalty,
)

FAST_OPTIONS = {"hidden": (6,), "penalty": 0.05, "passes": 40}


def simulate_problem(n, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.5, 1.5, (n, 3))
    a, b, c = X.T
    Y = np.column_stack([np.sin(a + b), a * c])
    J = np.moveaxis([[np.cos(a + b), np.cos(a + b), 0 * a], [c, 0 * a, a]], -1, 0)
    return X, Y + noise * rng.normal(size=Y.shape), J


@pytest.fixture(scope="module")
def tuned_network():
    return kt.NeuralNetwork().fit(*simulate_problem(400, noise=0.1)[:2])


@pytest.mark.parametrize(
    "settings",
    [
        FAST_OPTIONS,
        {**FAST_OPTIONS, "hidden": (5, 4, 3), "activation": "sigmoid"},
        {"hidden": (5, 5), "rate": 0.001, "passes": 5, "standardise": False},
    ],
)
def test_jacobian_is_the_derivative_of_the_prediction(settings):
    X, Y, _ = simulate_problem(80)
    network = kt.NeuralNetwork(**settings).fit(X * [1, 2, 3] + 1, Y * [3, 1])
    differences = [
        network.predict(X + step) - network.predict(X - step) for step in 1e-6 * np.eye(3)
    ]
    np.testing.assert_allclose(
        network.jacobian(X), np.stack(differences, axis=-1) / 2e-6, atol=1e-7
    )


def test_default_network_recovers_the_jacobian_with_calibrated_intervals(tuned_network):
    X, Y, J = simulate_problem(400, noise=0.1, seed=1)
    jacobian, std = tuned_network.jacobian(X, return_std=True)
    assert np.abs(jacobian - J).mean() < 0.07
    assert 0.88 < np.mean(np.abs(jacobian - J) < 1.96 * std) < 0.998
    predicted, prediction_std = tuned_network.predict(X, return_std=True)
    assert 0.92 < np.mean(np.abs(predicted - Y) < 1.96 * prediction_std) < 0.995
    np.testing.assert_allclose(tuned_network.held_out_.rmse, 0.11, atol=0.02)


def test_sampled_jacobians_have_the_reported_std(tuned_network):
    X = simulate_problem(3, seed=2)[0]
    std = tuned_network.jacobian(X, return_std=True)[1]
    np.testing.assert_allclose(
        tuned_network.sample_jacobians(X, draws=2000).std(axis=0), std, rtol=0.1
    )


def test_save_and_load_preserve_results(tuned_network, tmp_path):
    kt.save(tuned_network, tmp_path / "network.ktm")
    loaded, X = kt.load(tmp_path / "network.ktm"), simulate_problem(5)[0]
    np.testing.assert_array_equal(loaded.jacobian(X, True), tuned_network.jacobian(X, True))
    np.testing.assert_array_equal(loaded.predict(X, True), tuned_network.predict(X, True))


def test_pure_noise_is_not_explained():
    rng = np.random.default_rng(0)
    network = kt.NeuralNetwork().fit(rng.normal(size=(150, 4)), rng.normal(size=(150, 2)))
    assert not network.explains_.any()
    assert network.held_out_.rmse.max() < 1.15


def test_jacobian_is_invariant_to_units_and_offsets():
    X, Y, _ = simulate_problem(100)
    factors = np.array([1e-3, 1, 1e3])
    expected = kt.NeuralNetwork(**FAST_OPTIONS).fit(X, Y).jacobian(X)
    rescaled = kt.NeuralNetwork(**FAST_OPTIONS).fit(X * factors + 5, Y).jacobian(X * factors + 5)
    np.testing.assert_allclose(rescaled * factors, expected, atol=1e-5)


def test_constant_columns_get_zero_jacobian_and_constant_prediction():
    X, Y, _ = simulate_problem(60)
    inputs = pd.DataFrame(X, columns=["a", "b", "c"]).assign(constant=2.0)
    network = kt.NeuralNetwork(**FAST_OPTIONS).fit(
        inputs, np.column_stack([Y[:, 0], np.full(60, 7.0)])
    )
    jacobian, std = network.jacobian(inputs, return_std=True)
    assert (jacobian[..., 3] == 0).all()
    assert np.isinf(std[..., 3]).all()
    assert np.isfinite(std[..., :3]).all()
    np.testing.assert_allclose(network.predict(inputs)[:, 1], 7)


def test_batched_training_matches_per_row_backpropagation():
    X, Y, _ = simulate_problem(400)
    with ignore_convergence_warnings():
        initial = TrainingConfig((4,), "sigmoid", 0.0, 1, 1e-15).train_network(X, Y, 0)
        trained = TrainingConfig((4,), "sigmoid", 0.0, 10, 1e-4).train_network(X, Y, 0)
    first, last = (layer[0].copy() for layer in initial.layers)
    for x, y in list(zip(np.column_stack([X, np.ones(400)]), Y, strict=True)) * 10:
        activations = np.append(1 / (1 + np.exp(-x @ first)), 1)
        error = activations @ last - y
        first -= 1e-4 * np.outer(x, (last @ error * activations * (1 - activations))[:-1])
        last -= 1e-4 * np.outer(activations, error)
    expected = NetworkLayers([first[None], last[None]], "sigmoid").predict(X)
    max_change = np.abs(expected - initial.predict(X)).max()
    assert np.abs(trained.predict(X) - expected).max() < 0.03 * max_change


@pytest.mark.parametrize("optimum", [0.002, 1.0, 80.0])
def test_penalty_search_finds_the_minimum(optimum):
    selected = select_penalty(lambda penalty: 0.1 + 0.02 * np.log(penalty / optimum) ** 2)
    assert 0.4 < selected / optimum < 2.5


@pytest.mark.parametrize(
    "setting",
    [
        {"hidden": ()},
        {"hidden": (3, 0)},
        {"activation": "relu"},
        {"penalty": -1},
        {"rate": 0},
        {"passes": 2.5},
        {"seed": None},
    ],
)
def test_invalid_hyperparameter_is_rejected(setting, raises_input_error):
    with raises_input_error(*next(iter(setting.items()))):
        kt.NeuralNetwork(**setting).fit(*simulate_problem(20)[:2])


@pytest.mark.parametrize("passes", [1, 50])
def test_divergence_is_an_error(passes, raises_input_error):
    with raises_input_error("rate", 5.0):
        kt.NeuralNetwork(rate=5.0, passes=passes).fit(*simulate_problem(40)[:2])


def test_is_a_scikit_learn_regressor():
    check_estimator(kt.NeuralNetwork(hidden=(4,), penalty=0.5, passes=15), on_skip=None)
    X, Y, _ = simulate_problem(100)
    assert (
        make_pipeline(StandardScaler(), kt.NeuralNetwork(**FAST_OPTIONS)).fit(X, Y).score(X, Y)
        > 0.8
    )
