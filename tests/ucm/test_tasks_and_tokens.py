"""Formula tasks, custom maps, context removal and outlier detection."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

import kinetract as kt
from benchmarks.ucm_simulations import KnownTask, sample_anisotropic_tokens, sample_synergy_tokens
from kinetract.ucm.context import regress_out
from kinetract.ucm.outliers import detect_outliers


@pytest.mark.parametrize("axes", ["y", "xy", "xyz"])
@pytest.mark.parametrize("form", ["{}{}", "{}_{} (mm)", "{1}.{0}"])
def test_distance_jacobian_matches_finite_differences(axes, form):
    names = [form.format(sensor, axis) for sensor in ("UL", "JAW", "LL") for axis in axes]
    task = kt.control.SensorDistance("ul", "LL", inputs=names)
    points = np.random.default_rng(0).normal(0, 10, (3, len(axes)))
    assert task.predict(points.ravel()).item() == pytest.approx(
        np.linalg.norm(points[0] - points[2])
    )
    numeric = approx_fprime(points.ravel(), lambda pose: task.predict(pose).item())
    np.testing.assert_allclose(task.jacobian(points.ravel())[0, 0], numeric, atol=1e-5)


def test_weighted_sum_parses_terms():
    task = kt.control.WeightedSum(["-b", "0.5 * A", "+2e1*2nd"], inputs=["a", "b", "c", "2nd"])
    np.testing.assert_array_equal(task.jacobian(np.ones((1, 4))), [[[0.5, -1, 0, 20]]])
    assert kt.control.WeightedSum({"a": 2, "b": -1}).predict({"b": [1], "a": [3]}).item() == 5


def test_distance_rejects_unequal_axes(raises_input_error):
    with raises_input_error("inputs", ["ULx", "ULy", "LLy"]):
        kt.control.SensorDistance("UL", "LL", inputs=["ULx", "ULy", "LLy"])


def test_custom_map_must_declare_its_uncertainty(raises_input_error):
    rng = np.random.default_rng(0)
    task = KnownTask(rng.normal(size=(1, 8)))
    X = sample_synergy_tokens(rng, task.matrix)
    custom = SimpleNamespace(predict=task.predict, jacobian=task.jacobian)
    with raises_input_error("forward", custom):
        kt.uncontrolled_manifold(custom, X)
    custom.sample_jacobians = lambda X, *, draws, seed: rng.normal(
        task.matrix, 0.3, (draws, 1, 1, 8)
    )
    exact, uncertain = (
        kt.uncontrolled_manifold(forward, X).squeeze() for forward in (task, custom)
    )
    assert uncertain["index"] == exact["index"] and uncertain["index_low"] < exact["index_low"]


@given(seed=st.integers(0, 10_000))
def test_context_removal_matches_dense_least_squares(seed):
    rng = np.random.default_rng(seed)
    words = rng.integers(0, 15, 60)
    context = pd.DataFrame(
        {
            "word": words.astype(str),
            "nested": (words // 3).astype(str),
            "crossed": rng.choice([*"abcdef"], 60),
            "length": 0.1 * words,
            "rate": rng.normal(size=60),
            "constant": 0.1,
        }
    )
    X = rng.normal(size=(60, 3))
    design = pd.get_dummies(context).to_numpy(float)
    effects, _, expected_rank, _ = np.linalg.lstsq(design, X, rcond=1e-10)
    residuals, rank = regress_out(context, X - X.mean(axis=0))
    assert rank == expected_rank - 1
    np.testing.assert_allclose(residuals, X - design @ effects, atol=1e-9)


def test_context_memory_is_proportional_to_token_count():
    rng = np.random.default_rng(0)
    context = pd.DataFrame(rng.integers(0, [2000, 40], (20_000, 2)).astype(str))
    tracemalloc.start()
    regress_out(context, rng.normal(size=(20_000, 4)))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 30e6


def test_clustered_outliers_are_detected_and_clean_tokens_are_kept():
    rng = np.random.default_rng(0)
    for _ in range(30):
        X = sample_anisotropic_tokens(rng, n=100)
        assert not detect_outliers(X - X.mean(axis=0), 99, max_count=10).any()
    X[:5] += 3
    is_outlier = detect_outliers(X - X.mean(axis=0), 99, max_count=10)
    assert np.flatnonzero(is_outlier).tolist() == [0, 1, 2, 3, 4]
