"""Statistics of the uncontrolled-manifold test, and its handling of degenerate input."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import null_space, orth

import kinetract as kt
from benchmarks.ucm_simulations import (
    KnownTask,
    add_noise,
    sample_anisotropic_tokens,
    sample_synergy_tokens,
)
from kinetract.ucm.verdicts import adjust_p_values

NAMES = list("abcdefgh")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def task(rng):
    return KnownTask(rng.normal(size=(3, 8)))


@pytest.fixture
def X(rng, task):
    return sample_synergy_tokens(rng, task.matrix)


def analyze_single_condition(*arguments, **options):
    table = kt.uncontrolled_manifold(*arguments, **options)
    assert len(table) == 1
    return table.iloc[0]


def assert_no_verdict(row, reason):
    assert row["verdict"] == "no verdict"
    assert np.isnan(row["p_value"]) and np.isnan(row["p_adjusted"])
    assert reason in row["note"]


@given(seed=st.integers(0, 10_000), task_count=st.integers(1, 7))
def test_variances_match_direct_projection(seed, task_count):
    rng = np.random.default_rng(seed)
    matrix, X = rng.normal(size=(task_count, 8)), sample_anisotropic_tokens(rng) + 5
    v_ucm = (X @ null_space(matrix)).var(axis=0, ddof=1).mean()
    v_ort = (X @ orth(matrix.T)).var(axis=0, ddof=1).mean()
    index = (v_ucm - v_ort) / X.var(axis=0, ddof=1).mean()
    row = analyze_single_condition(KnownTask(matrix), X, robust=False)
    assert [row["v_ucm"], row["v_ort"], row["index"]] == pytest.approx([v_ucm, v_ort, index])
    assert row["index_low"] < index < row["index_high"]


def test_covariation_matches_permutation_estimate(rng):
    task = KnownTask(rng.normal(size=(1, 8)))
    X = sample_synergy_tokens(rng, task.matrix)
    shuffled = np.mean([task.predict(rng.permuted(X, axis=0)).var() for _ in range(2000)])
    assert analyze_single_condition(task, X)["covariation"] == pytest.approx(
        shuffled / task.predict(X).var(), 0.02
    )


@given(seed=st.integers(0, 10_000))
def test_index_is_invariant_to_output_units_and_covariation_to_input_units(seed):
    rng = np.random.default_rng(seed)
    matrix, X = rng.normal(size=(2, 8)), sample_anisotropic_tokens(rng)
    input_scales, output_scales = 10 ** rng.uniform(-3, 3, 8), 10 ** rng.uniform(-6, 6, (2, 1))
    baseline = analyze_single_condition(KnownTask(matrix), X)
    rescaled = analyze_single_condition(KnownTask(matrix / input_scales), X * input_scales)
    for column in ("covariation", "p_covariation"):
        assert rescaled[column] == pytest.approx(baseline[column], rel=1e-5)
    assert analyze_single_condition(KnownTask(matrix * output_scales), X)["index"] == pytest.approx(
        baseline["index"]
    )


def test_conditions_equal_separate_calls(rng, task):
    tokens_by_condition = {
        "i": sample_synergy_tokens(rng, task.matrix),
        "a": sample_anisotropic_tokens(rng) + 9,
    }
    table = kt.uncontrolled_manifold(
        task, np.vstack([*tokens_by_condition.values()]), np.repeat([*tokens_by_condition], 60)
    )
    assert table["condition"].tolist() == ["a", "i"]
    for _, row in table.iterrows():
        expected = analyze_single_condition(task, tokens_by_condition[row["condition"]])
        columns = ["v_ucm", "v_ort", "index_low", "p_index", "p_covariation"]
        assert row[columns].tolist() == pytest.approx(expected[columns].tolist())
    assert table["p_adjusted"][1] == pytest.approx(2 * table["p_covariation"][1])


def test_holm_adjustment_matches_known_values():
    adjusted = adjust_p_values(np.array([0.04, np.nan, 0.01, 0.03]))
    np.testing.assert_allclose(adjusted, [0.06, np.nan, 0.03, 0.06])


def test_p_value_resolution_suffices_for_many_conditions(rng, task):
    X = sample_synergy_tokens(rng, task.matrix, n=60 * 110)
    table = kt.uncontrolled_manifold(task, X, np.arange(len(X)) % 110)
    assert (table["verdict"] == "controlled").all()


def test_columns_are_matched_by_name(rng, task, X):
    table = pd.DataFrame(X, columns=NAMES).assign(vowel="i", take=np.arange(60) // 3)
    Y = add_noise(rng, task.predict(X), 0.9)
    maps = {
        "one": kt.Linear().fit(table[NAMES], Y),
        "other": kt.Linear().fit(table[NAMES[::-1]], Y),
    }
    result = kt.uncontrolled_manifold(maps, table.iloc[:, ::-1], "vowel", "take")
    assert result["v_ort"].tolist() == pytest.approx(
        [analyze_single_condition(maps["one"], X)["v_ort"]] * 2
    )
    assert result["recordings"].tolist() == [20, 20]
    assert set(result["preferred"]) == {"cannot tell"}


def test_context_removal_reduces_degrees_of_freedom(rng, task, X):
    context = pd.DataFrame({"next": rng.choice(list("ptkbdg"), 60), "rate": rng.normal(size=60)})
    design = pd.get_dummies(context).to_numpy(float)
    shifted = X + 5 * design @ rng.normal(size=(7, 8))
    residuals = X - design @ np.linalg.lstsq(design, X)[0]
    row = analyze_single_condition(task, shifted, within=context)
    assert (row["freedom"], row["verdict"]) == (53, "controlled")
    assert row["v_ort"] == pytest.approx(((residuals @ orth(task.matrix.T)) ** 2).sum() / 53 / 3)
    assert analyze_single_condition(
        task, shifted, within=[context["next"], context["rate"]]
    ).equals(row)
    assert analyze_single_condition(task, shifted)["verdict"] != "controlled"
    assert_no_verdict(
        analyze_single_condition(task, X, within=[str(i % 55) for i in range(60)]), "uses up 54"
    )


def test_duplicates_within_recording_do_not_narrow_interval(task, X):
    baseline = analyze_single_condition(task, X)
    duplicated = analyze_single_condition(task, X.repeat(10, axis=0), groups=np.arange(600) // 10)
    assert duplicated["index_low"] == pytest.approx(baseline["index_low"])


def test_incomplete_tokens_are_counted(task, X):
    incomplete_tokens = X.copy()
    incomplete_tokens[:4, 2] = np.nan
    row = analyze_single_condition(task, incomplete_tokens)
    assert row["v_ort"] == pytest.approx(analyze_single_condition(task, X[4:])["v_ort"])
    assert "4 tokens with missing values" in row["note"]
    assert_no_verdict(analyze_single_condition(task, X * np.nan), "too few tokens: 0")


@pytest.mark.parametrize("n", [1, 2, 3, 11])
def test_insufficient_tokens_give_no_verdict(task, X, n):
    assert_no_verdict(analyze_single_condition(task, X[:n]), f"too few tokens: {n}")


def test_degenerate_maps_give_no_verdict(rng, task, X):
    assert_no_verdict(
        analyze_single_condition(KnownTask(rng.normal(size=(9, 8))), X), "no null space"
    )
    assert_no_verdict(analyze_single_condition(KnownTask(np.zeros((2, 8))), X), "does not change")
    assert_no_verdict(analyze_single_condition(KnownTask(np.full((2, 8), np.nan)), X), "no slope")
    assert_no_verdict(analyze_single_condition(task, np.full((60, 8), 0.1)), "do not vary")
    assert_no_verdict(
        analyze_single_condition(kt.Linear().fit(X, task.predict(X)), X + 50), "outside"
    )
    noise = analyze_single_condition(kt.Linear().fit(X, rng.normal(size=(60, 2))), X)
    assert_no_verdict(noise, "explains nothing")
    assert np.isnan(noise["index"])
    X[:, 7] = X[:, 0] + X[:, 1]
    assert_no_verdict(
        analyze_single_condition(kt.Linear().fit(X, task.predict(X)), X), "input 7 are unknown"
    )


def test_unexplained_output_is_excluded(rng, task, X):
    Y = np.column_stack([task.predict(X), rng.normal(size=60)])
    row = analyze_single_condition(kt.Linear().fit(X, Y), X)
    assert (row["dim_ort"], row["verdict"]) == (3, "controlled")
    assert "without output 3" in row["note"]


def test_linearly_dependent_task_does_not_increase_rank(task, X):
    repeated = KnownTask(np.vstack([task.matrix, 1000 * task.matrix.sum(axis=0)]))
    row = analyze_single_condition(repeated, X)
    assert row["index"] == pytest.approx(analyze_single_condition(task, X)["index"])
    assert "only 3 independent" in row["note"]


def test_constant_input_needs_no_identifiable_derivative(rng, task, X):
    padded = np.column_stack([X, np.full(60, 0.1)])
    row = analyze_single_condition(
        kt.Linear().fit(padded, add_noise(rng, task.predict(X), 0.9)), padded
    )
    assert row["verdict"] == "controlled"
    assert "never move" in row["note"]


def test_perfect_synergy_has_maximum_index(rng, task):
    row = analyze_single_condition(
        task, sample_synergy_tokens(rng, task.matrix, orthogonal_scale=0)
    )
    assert row["verdict"] == "controlled"
    assert [row["index_low"], row["index"]] == pytest.approx([8 / 5, 8 / 5])


def test_low_variance_inputs_without_covariation_give_no_verdict(rng):
    X = rng.normal(size=(60, 8)) * [0.1, 0.1, 1, 1, 1, 1, 1, 1]
    assert_no_verdict(analyze_single_condition(KnownTask(np.eye(8)[:2]), X), "disagree")


def test_directions_span_the_null_space(task, X):
    study = kt.control.ManifoldStudy(task, X)
    directions = study.directions()
    vectors = directions.iloc[:, 4:].to_numpy()
    np.testing.assert_allclose(vectors @ vectors.T, np.eye(5), atol=1e-12)
    np.testing.assert_allclose(vectors @ task.matrix.T, 0, atol=1e-12)
    np.testing.assert_allclose(directions["sd"], (X @ vectors.T).std(axis=0, ddof=1))
    assert directions["sd"].is_monotonic_decreasing


def test_invalid_input_is_rejected(task, X, raises_input_error):
    named_map = kt.Linear().fit(pd.DataFrame(X, columns=NAMES), task.predict(X))
    mismatched_names = sorted([*NAMES, *kt.VocalTract.input_names])
    for arguments, options, parameter, value in [
        ((task, X[:, :7]), {}, "X", 7),
        ((task, X[0]), {}, "X", (8,)),
        ((task, X[:0]), {}, "X", (0, 8)),
        ((task, X, ["a", "b"]), {}, "conditions", "a"),
        ((task, X), {"groups": range(5)}, "groups", 5),
        ((task, X), {"level": 5}, "level", 5),
        ((task, np.zeros((5, 101))), {}, "X", (5, 101)),
        ((task.matrix, X), {}, "forward", task.matrix),
        ((task, X), {"decoys": "tract"}, "decoys", "tract"),
        (({"a": named_map, "b": kt.VocalTract()}, X), {}, "forward", mismatched_names),
    ]:
        with raises_input_error(parameter, value):
            kt.uncontrolled_manifold(*arguments, **options)
