"""Every learner fits any finite table, whatever its size, noise level and conditioning."""

import numpy as np
import pytest

import kinetract as kt
from kinetract.maps import Blend

LEARNERS = [kt.Linear, kt.RadialBasis, Blend, kt.LocalRegression, kt.NeuralNetwork]
ROW_COUNTS = [5, 6, 9, 14, 30, 60, 130, 260]
NOISE_STDS = [0, 1e-12, 1e-6, 1e-4, 0.006, 0.1, 10]
CONDITIONS = {
    "regular": lambda X, y: (X, y),
    "constant-input": lambda X, y: (np.column_stack([X, np.full(len(X), 0.1)]), y),
    "duplicate-input": lambda X, y: (np.column_stack([X, X[:, 0]]), y),
    "collinear-input": lambda X, y: (np.column_stack([X, X.sum(axis=1) + 1e-7 * y**3]), y),
    "single-nonzero": lambda X, y: (np.column_stack([X, np.arange(len(X)) == 2]), y),
    "duplicate-rows": lambda X, y: (X[np.arange(len(X)) % 3], y[np.arange(len(X)) % 3]),
    "ties": lambda X, y: (np.column_stack([X[:, 1:] > 0, np.arange(len(X)) % 2]), y.round()),
    "constant-output": lambda X, y: (X, np.full_like(y, 0.1)),
    "duplicate-output": lambda X, y: (X, np.column_stack([y, y])),
    "outlier": lambda X, y: (X * np.where(np.arange(len(X)) == 1, 1e9, 1)[:, None], y),
    "offset": lambda X, y: (X + 1e9, y - 1e9),
    "large-scale": lambda X, y: (X * 1e40, y * 1e40),
    "small-scale": lambda X, y: (X * 1e-40, y * 1e-40),
    "mixed-scale": lambda X, y: (X * np.logspace(-20, 20, X.shape[1]), y),
}


def simulate_table(condition, seed):
    rng = np.random.default_rng([seed, *condition.encode()])
    row_count = rng.choice(ROW_COUNTS)
    X = rng.normal(size=(row_count, rng.integers(1, min(row_count - 2, 8))))
    y = X[:, 0] - 0.5 * X[:, -1] + rng.choice([0, 1e-3, 1]) * np.sin(2 * X[:, 0])
    return CONDITIONS[condition](X, y + rng.choice(NOISE_STDS) * rng.normal(size=row_count))


def assert_finite_fit(learner, X, Y):
    model = learner().fit(X, Y)
    values, std = model.predict(X[:5], return_std=True)
    jacobian, jacobian_std = model.jacobian(X[:5], return_std=True)
    assert np.isfinite([values, std]).all()
    assert np.isfinite(jacobian).all()
    assert not np.isnan(jacobian_std).any()
    assert np.isfinite(model.held_out_.rmse).all()


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("learner", LEARNERS)
def test_finite_table_gives_finite_results(learner, condition):
    assert_finite_fit(learner, *simulate_table(condition, LEARNERS.index(learner)))


@pytest.mark.filterwarnings("error")
def test_local_weights_stay_finite_when_an_outlier_compresses_the_distances():
    assert_finite_fit(kt.LocalRegression, *simulate_table("outlier", 9))


@pytest.mark.parametrize(("seed", "row_count"), [(13, 200), (1, 300), (3, 400)])
def test_nearly_linear_output_recovers_its_coefficients(seed, row_count):
    rng = np.random.default_rng(seed)
    X, coefficients = rng.normal(size=(row_count, 7)), np.array([0, 0, 1, 0, -0.5, 0, 0])
    model = kt.learn(X, X @ coefficients + 0.006 * rng.normal(size=row_count))
    assert np.abs(model.jacobian(X) - coefficients).max() < 0.005
    assert model.held_out_.rmse[0] < 0.007


@pytest.mark.parametrize("noise_std", [0.002, 0.006, 0.02])
@pytest.mark.parametrize("row_count", [100, 250, 700])
def test_low_noise_levels_give_finite_results(row_count, noise_std):
    rng = np.random.default_rng(row_count)
    X = rng.normal(size=(row_count, 4))
    assert_finite_fit(Blend, X, X[:, 0] + noise_std * rng.normal(size=row_count))


@pytest.mark.parametrize("scale", [1e-140, 1e140])
def test_output_scale_does_not_change_the_summary(scale):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = X[:, 0] + rng.normal(size=200)
    expected, model = kt.Linear().fit(X, y), kt.Linear().fit(X, y * scale)
    assert model.explains_.all()
    assert model.held_out_.r2 == pytest.approx(expected.held_out_.r2)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("role", ["input", "output"])
def test_unrepresentable_variance_is_rejected(role, scale, raises_input_error):
    X = np.random.default_rng(0).normal(size=(20, 2))
    with raises_input_error("X" if role == "input" else "Y", match=f"{role} 0:"):
        kt.learn(*((X * scale, X) if role == "input" else (X, X * scale)))
