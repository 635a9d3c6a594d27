"""Self-tuning learners on tables with the faults of real recordings."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import kinetract as kt
from kinetract.maps import Blend
from kinetract.maps.cross_validation import assign_folds
from kinetract.maps.hyperparameters import Metric
from kinetract.maps.marginal_likelihood import ExactLikelihood, SparseLikelihood
from kinetract.maps.row_noise import RowNoise

QUERIES = np.random.default_rng(9).uniform(-0.9, 0.9, (100, 3))
SELF_TUNING = [kt.RadialBasis, Blend, kt.LocalRegression, lambda: kt.NeuralNetwork(passes=100)]


def evaluate_function(X):
    return np.sin(2 * X[:, 0] + X[:, 1]) + X[:, 2]


def differentiate_function(X):
    cosine = np.cos(2 * X[:, 0] + X[:, 1])
    return np.column_stack([2 * cosine, cosine, np.ones(len(X))])[:, None]


def simulate_table(row_count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (row_count, 3))
    return X, evaluate_function(X) + 0.05 * rng.normal(size=row_count)


def simulate_frames():
    rng = np.random.default_rng(0)
    X = lfilter([0.18], [1, -0.95], rng.normal(size=(8, 100, 3)), axis=1)[:, 40:].reshape(-1, 3)
    noise = lfilter([0.044], [1, -0.9], rng.normal(size=(8, 100)))[:, 40:].ravel()
    return X, evaluate_function(X) + noise, np.arange(8).repeat(60)


def compute_error(model):
    return np.abs(model.jacobian(QUERIES) - differentiate_function(QUERIES)).mean()


@pytest.mark.parametrize("learner", SELF_TUNING)
@pytest.mark.parametrize("count", [1, 12])
def test_missing_value_code_in_an_input_is_dropped(learner, count):
    X, y = simulate_table(200)
    X[:count, 1] = 9999
    model, expected = learner().fit(X, y), learner().fit(X[count:], y[count:])
    np.testing.assert_allclose(model.jacobian(QUERIES), expected.jacobian(QUERIES))
    assert set(model.diagnostics_.outlier_cells[:, 0]) >= set(range(count))
    assert model.outside(X[:1]).all()


def test_partial_fit_drops_a_missing_value_code():
    X, y = simulate_table(300)
    X[250, 1] = 9999
    model = kt.LocalRegression().fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    assert 250 in model.diagnostics_.outlier_cells[:, 0]
    assert (model.n_samples_, model.diagnostics_.duplicate_count) == (299, 0)
    model.partial_fit(X[250:251], y[250:251])
    assert model.n_samples_ == 299


def test_rare_condition_is_not_an_extreme_input():
    X, y = simulate_table(200)
    is_rare = np.arange(200) % 20 == 0
    assert kt.learn(np.column_stack([X, is_rare]), y + is_rare).n_dropped_ == 0


def test_brief_movement_from_rest_is_not_an_extreme_input():
    X, y = simulate_table(400)
    X[:, 2] *= 0.02
    X[:30, 2] += 15 * np.sin(np.linspace(0, np.pi, 30)) ** 4
    assert kt.RadialBasis().fit(X, y).n_dropped_ == 0


def compute_coverage(model):
    jacobian, std = model.jacobian(QUERIES, return_std=True)
    return np.mean(np.abs(jacobian - differentiate_function(QUERIES)) <= 1.96 * std)


@pytest.mark.parametrize("is_grouped", [False, True])
def test_row_order_does_not_change_the_map(is_grouped):
    X, y = simulate_table(80)
    groups = np.arange(80) // 4
    jacobians = [
        kt.learn(X[rows], y[rows], groups[rows] if is_grouped else None).jacobian(QUERIES)
        for rows in (np.arange(80), np.random.default_rng(0).permutation(80), y.argsort())
    ]
    np.testing.assert_array_equal(jacobians[1:], jacobians[:1] * 2)


def test_recording_order_and_labels_do_not_change_a_map_of_frames():
    X, y, groups = simulate_frames()
    rows = np.argsort(-groups, kind="stable")
    first, second = (
        kt.RadialBasis().fit(X, y, groups),
        kt.RadialBasis().fit(X[rows], y[rows], groups),
    )
    np.testing.assert_array_equal(first.jacobian(QUERIES), second.jacobian(QUERIES))


def test_folds_depend_on_labels_and_not_on_their_order():
    labels = np.array(list("abcdefgh"))
    np.testing.assert_array_equal(assign_folds(8, labels[::-1])[::-1], assign_folds(8, labels))


def test_repeated_rows_count_once():
    X, y = simulate_table(100)
    rng = np.random.default_rng(1)
    rows = rng.permutation(np.arange(100).repeat(3))
    expected, model = kt.learn(X, y), kt.learn(X[rows], y[rows])
    np.testing.assert_array_equal(model.jacobian(QUERIES, True), expected.jacobian(QUERIES, True))
    assert model.summary().loc[0, ["duplicates", "effective_rows"]].tolist() == [200, 100]
    near = kt.learn(X[rows] + 0.003 * rng.normal(size=(300, 3)), y[rows])
    assert near.summary().loc[0, "duplicates"] == 200
    assert compute_error(near) < 1.3 * compute_error(expected)


def test_replicates_and_discrete_ties_are_kept():
    rng = np.random.default_rng(0)
    X = simulate_table(60)[0].repeat(3, axis=0)
    replicated = kt.RadialBasis().fit(X, evaluate_function(X) + 0.05 * rng.normal(size=180))
    assert replicated.diagnostics_.duplicate_count == 0
    X = rng.integers(0, 3, (200, 2))
    discrete = kt.RadialBasis().fit(X, X[:, 0] + rng.integers(0, 2, 200))
    assert discrete.diagnostics_.duplicate_count == 0


@pytest.mark.parametrize("learner", SELF_TUNING)
def test_outliers_are_found_and_do_not_change_the_jacobian(learner):
    X, y = simulate_table(300)
    corrupted = y.copy()
    corrupted[::20] += np.append(np.linspace(2, 4, 14), 1e6)
    model = learner().fit(X, corrupted)
    assert model.diagnostics_.outlier_cells[:, 0].tolist() == list(range(0, 300, 20))
    assert compute_error(model) < 1.5 * compute_error(learner().fit(X, y))
    assert model.explains_.all()
    assert model.predict(QUERIES, return_std=True)[1].mean() < 0.12


def test_narrow_peak_is_not_trimmed():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    model = kt.RadialBasis().fit(X, np.exp(-20 * (X**2).sum(axis=1)))
    assert model.summary().loc[0, "outliers"] == 0


def test_autocorrelated_noise_is_measured_and_not_fitted():
    X, y, groups = simulate_frames()
    model = kt.learn(X, y, groups)
    summary = model.summary().iloc[0]
    assert summary["autocorrelation"] == pytest.approx(0.9, abs=0.06)
    assert 10 < summary["effective_rows"] < 45
    assert np.abs(model.jacobian(X) - differentiate_function(X)).mean() < 0.03


def test_prediction_intervals_follow_the_noise_and_survive_saving(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (600, 3))
    model = kt.RadialBasis().fit(
        X, evaluate_function(X) + 0.05 * np.exp(X[:, 2]) * rng.normal(size=600)
    )
    kt.save(model, tmp_path / "map.ktm")
    queries = np.array([[0, 0, -0.7], [0, 0, 0.7]])
    std = kt.load(tmp_path / "map.ktm").predict(queries, return_std=True)[1]
    np.testing.assert_allclose(std, 0.05 * np.exp(queries[:, 2]), rtol=0.2)


@pytest.mark.parametrize("learner", [kt.Linear, Blend])
def test_input_noise_correction_recovers_the_true_slopes(learner):
    rng = np.random.default_rng(0)
    true_inputs = rng.normal(size=(1500, 2)) @ [[4, 4], [0, 1]]
    X, y = true_inputs + 0.5 * rng.normal(size=(1500, 2)), true_inputs @ [1, -0.5]
    plain, corrected = learner().fit(X, y), learner().fit(X, y, input_noise=0.5)
    bias = np.linalg.norm(plain.jacobian(X).mean(axis=0) - [1, -0.5])
    assert plain.summary().loc[0, "input_noise_bias"] == pytest.approx(bias / 0.78, rel=0.25)
    assert "`input_noise`" in kt.io.list_map_warnings(plain)[0]
    np.testing.assert_allclose(corrected.jacobian(X).mean(axis=0), [[1, -0.5]], atol=0.06)
    assert not kt.io.list_map_warnings(corrected)
    assert corrected.outside(true_inputs).mean() < 0.02


def test_input_noise_is_matched_by_name():
    X, y = simulate_table(50)
    table = pd.DataFrame(X, columns=list("abc"))
    model = kt.Linear().fit(table, y, input_noise={"c": 0.3, "a": 0.1, "b": 0})
    assert model.diagnostics_.input_noise.tolist() == [0.1, 0, 0.3]


@pytest.mark.parametrize("input_noise", [-1, [0.1, 0.1], "high", 5.0])
def test_invalid_input_noise_is_rejected(input_noise, raises_input_error):
    with raises_input_error("input_noise", input_noise):
        kt.learn(*simulate_table(30), input_noise=input_noise)


def test_corrected_local_regression_rejects_uncorrected_rows(raises_input_error):
    model = kt.LocalRegression(precision=5).fit(*simulate_table(50), input_noise=0.1)
    with raises_input_error("input_noise"):
        model.partial_fit(*simulate_table(10, seed=1))


def test_intervals_of_small_tables_cover_the_true_jacobian():
    models = [kt.learn(*simulate_table(40, seed)) for seed in range(6)]
    assert min(map(compute_coverage, models)) > 0.88
    mean_std = np.mean([model.jacobian(QUERIES, return_std=True)[1] for model in models])
    assert mean_std < 5 * np.mean([compute_error(model) for model in models])


def evaluate_distance(X):
    return np.sqrt(((X - [1.2, 0.9, -1.4]) ** 2).sum(axis=1))


def evaluate_arm_height(X):
    return np.sin(np.cumsum(X, axis=1)).sum(axis=1)


@pytest.mark.parametrize(
    ("function", "input_count", "row_count"),
    [(evaluate_distance, 3, 300), (evaluate_arm_height, 5, 40)],
)
def test_intervals_cover_the_bias_of_smoothing(function, input_count, row_count):
    queries, coverages = np.random.default_rng(9).uniform(-1, 1, (100, input_count)), []
    steps = 1e-20j * np.eye(input_count)
    expected = np.column_stack([function(queries + step).imag * 1e20 for step in steps])
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-1, 1, (row_count, input_count))
        y = function(X) + 0.05 * function(X).std() * rng.normal(size=row_count)
        jacobian, std = kt.learn(X, y).jacobian(queries, return_std=True)
        coverages.append(np.mean(np.abs(jacobian[:, 0] - expected) <= 1.96 * std[:, 0]))
    assert 0.88 < np.mean(coverages) < 0.995


@pytest.mark.parametrize("likelihood", [ExactLikelihood, SparseLikelihood])
def test_likelihood_gradient_matches_finite_differences_under_correlated_noise(likelihood):
    Z, y = simulate_table(60)
    noise = RowNoise(np.exp(Z[:, 0] / 2), np.arange(60) * 3 // 2, 0.8)
    np.testing.assert_allclose(
        noise.whiten(noise.whiten(noise.covariance).T), np.eye(60), atol=1e-9
    )
    projection, arguments = np.eye(3) + 0.1, [20] * (likelihood is SparseLikelihood)
    fit = likelihood.from_data(
        Z, y[:, None], noise, Metric(projection, np.ones(3, bool)), *arguments
    )
    costs = [
        fit.refit(Metric(projection + step * np.outer([1, 0, 0], [0, 1, 0]), fit.metric.trend)).cost
        for step in (2e-3, -2e-3)
    ]
    gradient = fit.compute_derivatives(np.array([0]), np.array([1]))[0]
    assert gradient[0] == pytest.approx((costs[0] - costs[1]) / 4e-3, rel=1e-3)
