"""Error rates of the manifold test, on simulated tokens and on real pellets."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import kinetract as kt
from benchmarks.ucm_simulations import (
    KnownTask,
    add_noise,
    sample_anisotropic_tokens,
    sample_open_poses,
    sample_synergy_tokens,
    sample_tract_tokens,
)
from kinetract.ucm.decoys import find_named_points

TONGUE = [f"T{number}{axis}" for number in range(1, 5) for axis in "xy"]
PELLETS = [*TONGUE, "ULx", "ULy", "LLx", "LLy", "MNIx", "MNIy"]


def simulate_p_values(make_tokens, r2, run_count, *, learner=kt.Linear):
    rng, p_values = np.random.default_rng(0), []
    for run_index in range(run_count):
        forward = KnownTask(rng.normal(size=(1 + run_index % 3, 8)))
        X = make_tokens(rng, forward.matrix)
        if r2 is not None:
            Y = forward.predict(X)
            forward = learner().fit(X, add_noise(rng, Y, r2) if r2 else rng.normal(size=Y.shape))
        p_values.append(kt.uncontrolled_manifold(forward, X)["p_value"].item())
    return np.array(p_values)


@pytest.mark.parametrize("r2", [None, 0.5, 0])
def test_false_positive_rate_is_bounded(r2):
    p_values = simulate_p_values(lambda rng, _: sample_anisotropic_tokens(rng), r2, 100)
    assert np.mean(p_values < 0.05) < 0.09
    assert np.isnan(p_values).mean() < 0.1 if r2 != 0 else np.isnan(p_values).mean() > 0.8


@pytest.mark.parametrize("r2", [None, 0.5])
def test_power_is_at_least_90_percent(r2):
    assert np.mean(simulate_p_values(sample_synergy_tokens, r2, 90) < 0.05) >= 0.9


def test_mixed_units_do_not_inflate_false_positive_rate():
    rng, input_scales = np.random.default_rng(0), np.geomspace(1, 30, 8)
    tables = pd.concat(
        kt.uncontrolled_manifold(
            KnownTask(matrix / input_scales), sample_anisotropic_tokens(rng) * input_scales
        )
        for matrix in rng.normal(size=(200, 2, 8))
    )
    assert (tables["p_index"] < 0.05).mean() > 0.5
    assert (tables["p_value"] < 0.05).mean() < 0.09


@pytest.mark.parametrize("case", ["recordings", "context", "learned"])
def test_confidence_interval_covers_true_index(case):
    rng, covered = np.random.default_rng(0), []
    true_index = (1 - 0.16) / ((6 + 2 * 0.16) / 8)
    for matrix in rng.normal(size=(150, 2, 8)):
        forward, X, options = KnownTask(matrix), sample_synergy_tokens(rng, matrix), {}
        if case == "recordings":
            X = 0.5 * X + sample_synergy_tokens(rng, matrix, n=12).repeat(5, axis=0)
            options = {"groups": np.arange(60) // 5}
        elif case == "context":
            options = {"within": [str(token % 30) for token in rng.permutation(60)]}
        else:
            forward = kt.Linear().fit(X, add_noise(rng, forward.predict(X), 0.5))
        row = kt.uncontrolled_manifold(forward, X, **options).iloc[0]
        covered.append(row["index_low"] < true_index < row["index_high"])
    assert np.mean(covered) >= 0.9


def test_comparison_prefers_controlled_task_set():
    maps = {"constrictions": kt.VocalTract(), "formants": kt.Formants()}
    rng, preferred_counts = (
        np.random.default_rng(0),
        {name: Counter() for name in [*maps, "nothing"]},
    )
    for pose in sample_open_poses(10):
        tokens = {
            name: sample_tract_tokens(rng, forward, pose, 0.5) for name, forward in maps.items()
        }
        for name, X in (tokens | {"nothing": pose + rng.normal(0, 0.5, (60, 8))}).items():
            preferred_counts[name][kt.uncontrolled_manifold(maps, X)["preferred"][0]] += 1
    assert all(preferred_counts[name][name] >= 9 for name in maps)
    assert preferred_counts["nothing"]["neither"] + preferred_counts["nothing"]["cannot tell"] >= 9


def test_comparison_is_robust_to_unequal_input_variances():
    tract, rng = kt.VocalTract(), np.random.default_rng(1)
    maps = {"constrictions": tract, "formants": kt.Formants()}
    speech_stds, preferred_counts = 0.2 * tract.sample(1000, seed=1).std(axis=0), Counter()
    for pose in sample_open_poses(20, seed=3):
        X = sample_tract_tokens(rng, tract, pose, speech_stds * 2 ** rng.uniform(-1, 1, 8))
        preferred_counts[kt.uncontrolled_manifold(maps, X)["preferred"][0]] += 1
    assert preferred_counts["constrictions"] >= 16 and not preferred_counts["formants"]


@pytest.mark.parametrize("first_count", [1, 2])
def test_equally_controlled_task_sets_are_rarely_ranked(first_count):
    rng, preferred = np.random.default_rng(0), []
    for matrix in rng.normal(size=(20, 4, 8)):
        maps = {"a": KnownTask(matrix[:first_count]), "b": KnownTask(matrix[first_count:])}
        table = kt.uncontrolled_manifold(maps, sample_synergy_tokens(rng, matrix))
        preferred.append(table["preferred"][0] in maps)
    assert sum(preferred) <= 1


def test_comparison_distinguishes_nested_task_sets():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(4, 8))
    maps = {"whole": KnownTask(matrix), "part": KnownTask(matrix[:2])}
    for name, forward in maps.items():
        input_scales = 10 ** rng.uniform(-1, 1, 8)
        X = sample_synergy_tokens(rng, forward.matrix * input_scales, n=200) * input_scales
        assert kt.uncontrolled_manifold(maps, X)["preferred"][0] == name


@pytest.fixture(scope="module")
def jw12(shared):
    return pd.read_csv(shared / "data/articulatory/sets/xrmb-jw12-vowels/tokens.csv")


@pytest.mark.parametrize("columns", [TONGUE, PELLETS, TONGUE[::2] + TONGUE[1::2]])
@pytest.mark.parametrize("pellets", [slice(8), slice(2, 6), slice(2, 8)])
@pytest.mark.parametrize("learned", [False, True])
def test_distances_between_pellets_are_not_controlled(jw12, columns, pellets, learned):
    X = jw12[columns].to_numpy()
    forward = find_named_points(X, [name if name in TONGUE[pellets] else "" for name in columns])
    if learned:
        forward = kt.Linear().fit(X, forward.predict(X))
    for tokens in (X, jw12[columns]):
        table = kt.uncontrolled_manifold(forward, tokens, jw12["Label"])
        assert not (table["p_value"] < 0.05).any()
        assert table["note"].str.contains("decoys").sum() >= 5
    table_without_decoys = kt.uncontrolled_manifold(forward, X, jw12["Label"], decoys=False)
    assert (table_without_decoys["p_value"] < 0.05).any()


def test_lip_aperture_is_excluded_from_decoys():
    names, mean = ["ULx", "ULy", "LLx", "LLy", "JAWx", "JAWy"], np.array([9, 9, 9, -9, -5, -15.0])
    aperture = KnownTask(np.array([[0, 1.0, 0, -1, 0, 0]]))
    X = mean + sample_synergy_tokens(
        np.random.default_rng(0), aperture.matrix, orthogonal_scale=0.2
    )
    row = kt.uncontrolled_manifold(aperture, pd.DataFrame(X, columns=names)).iloc[0]
    assert (row["verdict"], row["decoys"]) == ("controlled", "LL-JAW")
    self_decoy_row = kt.uncontrolled_manifold(aperture, X, decoys=aperture).iloc[0]
    assert self_decoy_row["verdict"] == "no verdict"


@pytest.mark.parametrize("form", ["{}{}", "{}_{}", "{}.{} (mm)", "{1}_{0}"])
def test_decoy_jacobian_matches_finite_differences(form):
    X = np.random.default_rng(0).normal(0, 10, (3, 9))
    distances = find_named_points(X, [form.format(p, a) for p in ("TT", "TB", "TD") for a in "XYZ"])
    numeric = approx_fprime(X[0], lambda pose: distances.predict(pose[None])[0])
    np.testing.assert_allclose(distances.jacobian(X)[0], numeric, atol=1e-5)


def test_null_space_matches_published_haskins_values(shared):
    from benchmarks.bench_ucm_maps import compute_angle, compute_score, load_haskins_split

    (X, Y, _), (test_X, test_Y, _) = (
        load_haskins_split("F01", "train"),
        load_haskins_split("F01", "test"),
    )
    linear = kt.Linear().fit(np.vstack([X, -X]), np.vstack([Y, -Y]))
    null_vector = kt.control.ManifoldStudy(linear, X).directions().iloc[0, -4:]
    assert compute_score(linear, test_X, test_Y) == pytest.approx(0.5846, abs=5e-5)
    assert compute_angle(null_vector, [-0.186185, 0.472758, -0.017017, 0.861131]) < 1e-3
