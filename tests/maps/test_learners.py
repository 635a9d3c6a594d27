"""The contract of every learner."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import kinetract as kt
from kinetract.maps import Blend

LEARNERS = [kt.Linear, kt.RadialBasis, Blend]


def simulate_samples(n=200, seed=0):
    """Simulate a nonlinear, a linear and a constant output; the third input is irrelevant."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 3))
    a, b, _ = X.T
    Y = np.column_stack([np.sin(3 * a) * np.tanh(3 * b) + a, 2 * a - b])
    return X, np.column_stack([Y + 0.02 * rng.normal(size=Y.shape), np.full(n, 7.0)])


@pytest.fixture(scope="module", params=LEARNERS)
def model(request):
    model = request.param().fit(*simulate_samples())
    assert request.param is not Blend or model.ensemble_weights_[0] > 0, (
        "the networks would go untested"
    )
    return model


@pytest.fixture
def queries():
    return 0.8 * simulate_samples(20, seed=1)[0]


def test_jacobian_matches_finite_differences(model, queries):
    steps = 1e-4 * np.eye(3)
    jacobian = [(model.predict(queries + h) - model.predict(queries - h)) / 2e-4 for h in steps]
    np.testing.assert_allclose(model.jacobian(queries), np.stack(jacobian, axis=-1), atol=1e-5)


def test_batch_query_equals_single_queries(model, queries):
    for method in (model.predict, model.jacobian):
        single_results = [method(query[None], return_std=True) for query in queries]
        np.testing.assert_allclose(
            method(queries, True), np.hstack(single_results), rtol=1e-5, atol=1e-8
        )
        assert len(method(queries[:0])) == 0


def test_save_and_load_preserve_results(model, queries, tmp_path):
    kt.save(model, tmp_path / "m.ktm")
    loaded = kt.load(tmp_path / "m.ktm")
    for name in ("predict", "jacobian"):
        before, after = (getattr(estimator, name)(queries, True) for estimator in (model, loaded))
        np.testing.assert_allclose(after, before, rtol=1e-8, atol=1e-10)
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())


def test_jacobian_is_invariant_to_units_and_offsets(model, queries):
    (X, Y), factors = simulate_samples(), np.array([1e-3, 1e3, 1.0])
    rescaled = type(model)().fit(X * factors + 500, 100 * Y - 3)
    jacobian = rescaled.jacobian(queries * factors + 500) * factors / 100
    np.testing.assert_allclose(jacobian, model.jacobian(queries), atol=1e-3)


def test_refit_discards_previous_state(model, queries):
    X, Y = simulate_samples()
    refitted = type(model)().fit(X, Y[:, ::-1])
    refitted.predict(queries)
    np.testing.assert_array_equal(refitted.fit(X, Y).predict(queries), model.predict(queries))


def test_sampled_jacobians_have_the_reported_std(model, queries):
    jacobian, std = model.jacobian(queries[:3], return_std=True)
    draws = model.sample_jacobians(queries[:3], draws=4000)
    np.testing.assert_allclose(draws.std(axis=0), std, rtol=0.1, atol=1e-12)
    assert (np.abs(draws.mean(axis=0) - jacobian) <= 0.1 * std + 1e-12).all()


def test_prediction_intervals_are_calibrated(model):
    X, Y = simulate_samples(1000, seed=2)
    predicted, std = model.predict(X, return_std=True)
    covered = (np.abs(predicted - Y) <= 1.96 * std)[:, :2].mean(axis=0)
    assert ((covered > 0.88) & (covered < 0.998)).all()


def test_constant_output_has_zero_jacobian_and_is_not_explained(model, queries):
    assert (model.predict(queries)[:, 2] == 7).all() and not model.jacobian(queries)[:, 2].any()
    assert model.explains_.tolist() == [True, True, False]


def test_distant_and_missing_queries_are_outside(model):
    rows = np.array([[0, 0, 0], [9, 0, 0], [np.nan, 0, 0]])
    assert model.outside(rows).tolist() == [False, True, True]
    assert np.isnan(model.jacobian(rows)).any(axis=(1, 2)).tolist() == [False, False, True]


@pytest.mark.parametrize("learner", LEARNERS)
def test_constant_and_collinear_inputs_have_infinite_std(learner):
    X, Y = simulate_samples()
    X = np.column_stack([X[:, :2], X[:, 0], np.full(len(X), 4.0)])
    model = learner().fit(X, Y[:, :2])
    jacobian, std = model.jacobian(X[:5], return_std=True)
    np.testing.assert_allclose(jacobian[:, 1], [[1, -1, 1, 0]] * 5, atol=0.03)
    np.testing.assert_allclose(jacobian[..., 0], jacobian[..., 2], atol=1e-3)
    assert (np.isinf(std) == [True, False, True, True]).all()
    assert np.isinf(model.predict([[0.5, 0, -0.5, 4]], return_std=True)[1]).all()


@pytest.mark.parametrize("learner", LEARNERS)
def test_incomplete_rows_are_counted_and_columns_are_matched_by_name(learner):
    X, Y = simulate_samples(60)
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(u=Y[:, 1])
    table.loc[3, "a"] = table.loc[8, "u"] = np.nan
    model = learner().fit(table[["a", "b", "c"]], table[["u"]])
    assert (model.n_samples_, model.n_dropped_) == (58, 2)
    np.testing.assert_allclose(model.predict(table[["u", "c", "b", "a"]])[9:], model.predict(X[9:]))


@pytest.mark.parametrize(
    ("X", "Y", "groups", "parameter", "value", "location"),
    [
        (pd.DataFrame({"jaw": [1, 2, "open", 4, 5, 6]}), range(6), None, "X", "open", "jaw, row 2"),
        (np.eye(3), range(3), None, "X", 3, None),
        (np.eye(6)[:, :2], [np.nan] * 6, None, "X", 0, "6 more have missing values"),
        (np.eye(6)[:, :2], range(5), None, "Y", (5,), None),
        (np.eye(6)[:, :2], [0, 1, np.inf, 3, 4, 5], None, "Y", np.inf, "output 0, row 2"),
        (np.ones((6, 2)), range(6), None, "X", None, "zero variance"),
        (np.arange(6), range(6), None, "X", None, "reshape"),
        (np.eye(6)[:, :2], 1.0, None, "Y", (), None),
        (pd.DataFrame(np.eye(6)[:, :2], columns=["a", "a"]), range(6), None, "X", "a", None),
        (np.eye(6)[:, :2], range(6), [1, 2], "groups", (2,), None),
    ],
)
def test_invalid_table_is_rejected(X, Y, groups, parameter, value, location, raises_input_error):
    with raises_input_error(parameter, value, match=location) as exception_info:
        kt.learn(X, Y, groups)
    assert len(str(exception_info.value).splitlines()) == 1


@pytest.mark.parametrize("dtype", ["Float64", "string", object])
def test_pandas_missing_values_drop_the_row(dtype):
    X = pd.DataFrame({"jaw": [0.5, pd.NA, 2, 3, 4, 5, 7]}, dtype=dtype)
    model = kt.Linear().fit(X, [1, 99, 4, 6, 8, 10, 14])
    assert model.n_dropped_ == 1
    np.testing.assert_allclose(model.coef_, [[2]])


@pytest.mark.parametrize("learner", LEARNERS)
def test_learner_works_in_a_pipeline(learner):
    X, Y = simulate_samples(60)
    assert cross_val_score(make_pipeline(StandardScaler(), learner()), X, Y[:, 1]).min() > 0.99


@parametrize_with_checks([learner() for learner in LEARNERS])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
