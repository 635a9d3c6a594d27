"""The uncontrolled-manifold test without a baseline, against the conventional bootstrap."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt
from kinetract.ucm.decoys import find_named_points

from .common import SETS, Result
from .ucm_simulations import (
    INPUT_COUNT,
    KnownTask,
    add_noise,
    run_bootstrap_test,
    sample_anisotropic_tokens,
    sample_synergy_tokens,
)

TITLE = "The manifold test without a baseline"
PELLETS = [name + axis for name in ("T1", "T2", "T3", "T4", "UL", "LL", "MNI") for axis in "xy"]
RUN_COUNT, LEARN_RUN_COUNT = 240, 30


def run_benchmarks() -> Iterator[Result]:
    yield benchmark_error_rates()
    yield benchmark_pellet_distances()


def benchmark_error_rates() -> Result:
    def get_exact_map(rng, X, task):
        return task

    def make_linear_fitter(r2):
        return lambda rng, X, task: kt.Linear().fit(X, add_noise(rng, task.predict(X), r2))

    def fit_learned_map(rng, X, task):
        return kt.learn(X, add_noise(rng, task.predict(X), 0.5))

    def make_noise_fitter(learner):
        return lambda rng, X, task: learner(X, rng.normal(size=task.predict(X).shape))

    def sample_unrelated_tokens(rng, matrix):
        return sample_anisotropic_tokens(rng)

    cases = [
        ("unrelated, known", sample_unrelated_tokens, get_exact_map, RUN_COUNT),
        (
            "unrelated, `Linear` at R² 0.9",
            sample_unrelated_tokens,
            make_linear_fitter(0.9),
            RUN_COUNT,
        ),
        (
            "unrelated, `Linear` at R² 0.5",
            sample_unrelated_tokens,
            make_linear_fitter(0.5),
            RUN_COUNT,
        ),
        ("unrelated, `learn` at R² 0.5", sample_unrelated_tokens, fit_learned_map, LEARN_RUN_COUNT),
        (
            "pure noise, `Linear`",
            sample_unrelated_tokens,
            make_noise_fitter(kt.Linear().fit),
            RUN_COUNT,
        ),
        (
            "pure noise, `learn`",
            sample_unrelated_tokens,
            make_noise_fitter(kt.learn),
            LEARN_RUN_COUNT,
        ),
        ("synergy, known", sample_synergy_tokens, get_exact_map, RUN_COUNT),
        ("synergy, `Linear` at R² 0.5", sample_synergy_tokens, make_linear_fitter(0.5), RUN_COUNT),
        ("synergy, `learn` at R² 0.5", sample_synergy_tokens, fit_learned_map, LEARN_RUN_COUNT),
    ]
    rows = []
    for seed, (name, sample_tokens, make_map, run_count) in enumerate(cases):
        rng, p_values = np.random.default_rng(seed), []
        for run_index in range(run_count):
            task = KnownTask(rng.normal(size=(1 + run_index % 3, INPUT_COUNT)))
            X = sample_tokens(rng, task.matrix)
            forward = make_map(rng, X, task)
            p_value = kt.uncontrolled_manifold(forward, X)["p_value"].item()
            p_values.append([p_value, run_bootstrap_test(forward, X, rng)[1]])
        significant_percentage, bootstrap_percentage = 100 * np.mean(
            np.array(p_values) < 0.05, axis=0
        )
        rows.append(
            {
                "task and map": name,
                "runs": run_count,
                "significant, %": significant_percentage,
                "bootstrap test, %": bootstrap_percentage,
                "ratio": significant_percentage / bootstrap_percentage,
                "target, %": "under 9"
                if sample_tokens is sample_unrelated_tokens
                else "90 or more",
                "no verdict, %": 100 * np.isnan(p_values)[:, 0].mean(),
            }
        )
    return Result(
        "Manifold test: false positives and power",
        "Simulated: 60 tokens of 8 articulators, with 1, 2 or 3 random linear tasks, at the 5% "
        "level. Unrelated tokens have standard deviations that span 20 to 1; in a synergy the "
        "standard deviation orthogonal to the manifold is 0.4 of that within it. Maps are learned "
        "on the same tokens. The bootstrap test resamples the tokens to test v_ucm > v_ort.",
        pd.DataFrame(rows),
    )


def benchmark_pellet_distances() -> Result:
    tokens, rng, rows = load_jw12_tokens(), np.random.default_rng(0), []
    for pellets, columns in (("all seven", PELLETS), ("the tongue's four", PELLETS[:8])):
        X = tokens[columns].to_numpy()
        exact = find_named_points(X, columns[:8])
        for name, forward in (("exact", exact), ("`Linear`", kt.Linear().fit(X, exact.predict(X)))):
            table = kt.uncontrolled_manifold(forward, X, tokens["Label"], tokens["FName"])
            bootstrap_results = [
                run_bootstrap_test(forward, X[tokens["Label"] == vowel], rng)[1]
                for vowel in sorted(set(tokens["Label"]))
            ]
            rows.append(
                {
                    "pellets": pellets,
                    "map": name,
                    "significant": int((table["p_value"] < 0.05).sum()),
                    "without the decoys": int((table["p_index"] < 0.05).sum()),
                    "bootstrap test": int((np.array(bootstrap_results) < 0.05).sum()),
                    "target": 0,
                }
            )
    return Result(
        "Manifold test: uncontrolled distances",
        "JW12's three distances between neighbouring tongue pellets as the task, given as a plain "
        "array with no options. The counts are vowels, of 9.",
        pd.DataFrame(rows),
    )


def load_jw12_tokens() -> pd.DataFrame:
    return pd.read_csv(SETS / "xrmb-jw12-vowels" / "tokens.csv")
