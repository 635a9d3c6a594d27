import copy
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

import kinetract as kt
from kinetract.papers.lammert2010.experiment import compute_row_angles, sample_benchmark_tract


def solve_weighted_least_squares(X, Y, query, precision, degree=1, intercept=True):
    """Return the value and Jacobian of weighted least squares, from the definition."""
    sqrt_weights = np.exp(-0.25 * precision * ((X - query) ** 2).sum(axis=1))[:, None]
    design = PolynomialFeatures(degree).fit_transform(X - query) if intercept else X
    coefficients = np.linalg.lstsq(design * sqrt_weights, Y * sqrt_weights)[0]
    return (
        (coefficients[0], coefficients[1 : 1 + len(query)].T)
        if intercept
        else (query @ coefficients, coefficients.T)
    )


def simulate_waves(n, seed=0, noise=0.0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 3))
    phase = 2 * X[:, 0] + X[:, 1]
    Y = np.column_stack([np.sin(phase) + 3 * X[:, 0], X[:, 1] * X[:, 2] + 2 * X[:, 2]])
    J = np.zeros((n, 2, 3))
    J[:, 0, 0], J[:, 0, 1] = 2 * np.cos(phase) + 3, np.cos(phase)
    J[:, 1, 1], J[:, 1, 2] = X[:, 2], X[:, 1] + 2
    return X, Y + noise * rng.normal(size=Y.shape), J


@pytest.mark.parametrize(("degree", "intercept"), [(1, True), (2, True), (1, False)])
def test_fixed_kernel_matches_weighted_least_squares(degree, intercept):
    X, Y, _ = sample_benchmark_tract(2000, seed=0)
    queries = sample_benchmark_tract(600 if degree == 1 and intercept else 20, seed=1)[0]
    model = kt.LocalRegression(precision=300, degree=degree, intercept=intercept).fit(X, Y)
    values, jacobian = zip(
        *(solve_weighted_least_squares(X, Y, query, 300, degree, intercept) for query in queries),
        strict=True,
    )
    assert compute_row_angles(model.jacobian(queries), np.array(jacobian)).max() < 0.01
    np.testing.assert_allclose(model.predict(queries), values, atol=1e-5)


@given(st.integers(0, 1000), st.floats(0.1, 40), st.floats(-1000, 1000))
def test_batch_and_single_queries_are_exact_for_any_precision_and_offset(seed, precision, offset):
    X, Y, _ = simulate_waves(300, seed, noise=0.05)
    X, queries = X + offset, simulate_waves(8, seed + 1)[0] + offset
    model = kt.LocalRegression(precision=precision, degree=1).fit(X, Y)
    exact = np.array([solve_weighted_least_squares(X, Y, query, precision)[1] for query in queries])
    single_results = np.vstack([model.jacobian(query[None]) for query in queries])
    assert compute_row_angles(model.jacobian(queries), exact).max() < 0.01
    assert compute_row_angles(single_results, exact).max() < 0.01


@pytest.mark.parametrize("options", [{"precision": 300, "degree": 1}, {"precision": 30}, {}])
@pytest.mark.parametrize("distance", [3, 100, 1e8])
def test_distant_queries_have_bounded_jacobians_and_are_outside(options, distance):
    X, Y, J = simulate_waves(400, noise=0.01)
    model = kt.LocalRegression(**options).fit(X, Y)
    distant_queries = distance * np.array([[1.0, 1, 1], [-1, 0, 0]])
    assert np.abs(model.jacobian(distant_queries)).max() < 2 * np.abs(J).max()
    assert np.abs(model.predict(distant_queries)).max() < 4 * np.abs(J).max() * distance
    assert model.outside(distant_queries).all()


@pytest.mark.parametrize("options", [{"precision": 10, "degree": 1}, {}])
def test_collinear_and_constant_inputs_get_minimum_norm_jacobian_and_infinite_std(options):
    x = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    X = np.column_stack([x[:, 0], x[:, 0], np.full(200, 5.0), x[:, 1]])
    model = kt.LocalRegression(**options).fit(X, 2 * x[:, 0] - x[:, 1])
    jacobian, std = model.jacobian(X[:3], return_std=True)
    np.testing.assert_allclose(jacobian[:, 0], [[1, 1, 0, -1]] * 3, atol=1e-4)
    assert np.isinf(std[:, 0]).tolist() == [[True, True, True, False]] * 3


def test_memory_does_not_grow_with_samples_times_queries():
    X, Y, _ = simulate_waves(10_000)
    model = kt.LocalRegression(precision=50, degree=1).fit(X, Y)
    tracemalloc.start()
    model.jacobian(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2 / 2


def test_learned_kernel_recovers_the_jacobian_in_any_units():
    X, Y, _ = simulate_waves(600)
    queries, _, J = simulate_waves(50, seed=1)
    jacobian = kt.LocalRegression().fit(X, Y).jacobian(queries)
    assert compute_row_angles(jacobian, J).mean() < 0.05
    scale = np.array([1e-3, 1, 1e3])
    rescale = kt.LocalRegression().fit(X * scale + 7, Y).jacobian(queries * scale + 7)
    assert compute_row_angles(rescale * scale, jacobian).mean() < 0.01


def test_anchor_polynomial_matches_weighted_least_squares():
    X = np.random.default_rng(0).uniform(-2, 2, (300, 2))
    y = np.sin(X[:, 0]) * np.cos(X[:, 1])
    model = kt.LocalRegression(degree=2).fit(X, y)
    smoother = model.training_set_._smoothers[0]
    kernel, center = smoother.kernel, smoother.anchors.positions[7]
    offsets = smoother.coordinates.T - center
    squared_distances = (offsets**2).sum(axis=1)
    squared_radius = np.sort(squared_distances)[smoother.neighbor_count - 1] * (1 + 1e-6)
    sqrt_weights = np.maximum(1 - squared_distances / squared_radius, 0) ** 2
    nonlinear_terms = [offsets[:, list(term)].prod(axis=1) for term in kernel.monomials]
    design = np.column_stack([np.ones(len(X)), offsets, *nonlinear_terms]) * sqrt_weights[:, None]
    penalties = np.diag(np.r_[np.zeros(1 + len(center)), kernel.penalties])
    expected = np.linalg.solve(
        design.T @ design + penalties, design.T @ (smoother.values * sqrt_weights)
    )
    np.testing.assert_allclose(
        smoother.fit_polynomials(center[None])[0], expected, rtol=1e-5, atol=1e-8
    )


def test_blended_jacobian_matches_exact_fits_and_is_independent_of_batch():
    X = np.random.default_rng(0).uniform(-2, 2, (600, 2))
    model = kt.LocalRegression().fit(X, np.sin(X[:, 0]) * np.cos(X[:, 1]))
    queries = 0.9 * X[:50]
    blended = model.jacobian(queries)
    np.testing.assert_allclose(model.jacobian(queries[3:4]), blended[3:4], atol=1e-12)
    model.training_set_.kernels[0].uses_anchors = False
    np.testing.assert_allclose(blended, model.jacobian(queries), atol=2e-3)


def test_intervals_cover_the_true_jacobian():
    X, Y, _ = simulate_waves(1500, noise=0.05)
    queries, _, J = simulate_waves(200, seed=1)
    jacobian, std = kt.LocalRegression().fit(X, Y).jacobian(queries, return_std=True)
    assert 0.88 < (np.abs(jacobian - J) < 1.96 * std)[J != 0].mean() < 0.999


def test_partial_fit_equals_one_fit_on_all_samples():
    X, Y, _ = simulate_waves(300)
    batch_model = kt.LocalRegression(precision=20, degree=1).fit(X, Y)
    incremental_model = kt.LocalRegression(precision=20, degree=1)
    for rows in np.split(np.arange(300), [10, 11, 200]):
        incremental_model.partial_fit(X[rows], Y[rows])
    # `fit` sorts the rows, so the single-precision sums are accumulated in another order.
    np.testing.assert_allclose(
        incremental_model.jacobian(X[:20]), batch_model.jacobian(X[:20]), atol=1e-4
    )
    assert incremental_model.n_samples_ == 300


def test_partial_fit_extends_the_domain_matches_names_and_is_saved(tmp_path):
    X, Y, J = simulate_waves(900)
    inputs, outputs = pd.DataFrame(X, columns=list("abc")), pd.DataFrame(Y, columns=list("uv"))
    is_initial = X[:, 0] < 0
    model = kt.LocalRegression().fit(inputs[is_initial], outputs[is_initial])
    initial_angle = compute_row_angles(model.jacobian(X[~is_initial]), J[~is_initial]).mean()
    model.partial_fit(inputs[~is_initial][list("cab")], outputs[~is_initial][list("vu")])
    assert (
        compute_row_angles(model.jacobian(X[~is_initial]), J[~is_initial]).mean()
        < initial_angle / 20
    )
    assert not model.outside(X[~is_initial]).any()
    kt.save(model, tmp_path / "local.ktm")
    np.testing.assert_array_equal(kt.load(tmp_path / "local.ktm").predict(X), model.predict(X))


@pytest.mark.parametrize("noise", [0.0, 0.05])
def test_partial_fit_ignores_outliers_and_repeated_rows(noise):
    X, Y, J = simulate_waves(800)
    Y = Y + noise * Y.std(axis=0) * np.random.default_rng(1).normal(size=Y.shape)
    clean_model = kt.LocalRegression().fit(X[:400], Y[:400])
    faulty_model = copy.deepcopy(clean_model)
    clean_model.partial_fit(X[400:], Y[400:])
    outlier_rows, rows = np.arange(405, 800, 20), np.tile(np.arange(400, 800), 3)
    Y[outlier_rows, 0] += 3 * Y[:, 0].std()
    faulty_model.partial_fit(X[rows], Y[rows])
    clean_angle, angle = (
        compute_row_angles(model.jacobian(X), J).mean() for model in (clean_model, faulty_model)
    )
    assert angle < 1.2 * clean_angle
    assert faulty_model.diagnostics_.outlier_cells.tolist() == [[row, 0] for row in outlier_rows]
    assert faulty_model.summary()["duplicates"].tolist() == [800, 800]
    assert faulty_model.n_samples_ == 1600


def test_partial_fit_retunes_for_noisier_rows():
    X, Y, J = simulate_waves(800)
    Y[300:] += 0.05 * Y.std(axis=0) * np.random.default_rng(1).normal(size=Y[300:].shape)
    model = kt.LocalRegression().fit(X[:300], Y[:300]).partial_fit(X[300:], Y[300:])
    jacobian, std = model.jacobian(X[:100], return_std=True)
    assert np.mean(np.abs(jacobian - J[:100]) <= 1.96 * std) > 0.88


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"precision": -1}, "precision"),
        ({"degree": 0}, "degree"),
        ({"degree": 2, "intercept": False}, "degree"),
    ],
)
def test_invalid_hyperparameter_is_rejected(options, parameter, raises_input_error):
    with raises_input_error(parameter, options[parameter]):
        kt.LocalRegression(**options).fit(*simulate_waves(50)[:2])


@parametrize_with_checks([kt.LocalRegression()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
