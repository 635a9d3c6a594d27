"""Run time and memory of the uncontrolled-manifold test."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import kinetract as kt

from .common import Result, measure_process, measure_wall_time
from .ucm_simulations import (
    INPUT_COUNT,
    KnownTask,
    add_noise,
    run_bootstrap_test,
    sample_synergy_tokens,
)

TITLE = "Speed of the manifold test"


def run_benchmarks() -> Iterator[Result]:
    yield benchmark_speed()
    yield benchmark_many_labels()


def benchmark_speed() -> Result:
    rng, rows = np.random.default_rng(0), []
    for n in (60, 600, 6000):
        task = KnownTask(rng.normal(size=(3, INPUT_COUNT)))
        X = sample_synergy_tokens(rng, task.matrix, n=n)
        linear = kt.Linear().fit(X, add_noise(rng, task.predict(X), 0.5))
        jobs = {
            "known map, ms": lambda f=task, X=X: kt.uncontrolled_manifold(f, X),
            "learned map, ms": lambda f=linear, X=X: kt.uncontrolled_manifold(f, X),
            "baseline contrast, ms": lambda f=task, X=X: kt.uncontrolled_manifold(
                f, X, np.arange(len(X)) % 2, baseline=[0]
            ),
            "bootstrap test, ms": lambda f=task, X=X: run_bootstrap_test(
                f, X, rng, resample_count=1999
            ),
        }
        rows.append(
            {"tokens": n} | {name: 1e3 * measure_wall_time(job) for name, job in jobs.items()}
        )
    return Result(
        "Manifold test: run time",
        "One condition with 8 inputs and 3 tasks. The bootstrap test uses 1,999 "
        "resamples; kinetract runs both tests with 1,999 rotations each, the interval "
        "and the table. The baseline contrast tests one half of the tokens against the other.",
        pd.DataFrame(rows),
    )


def benchmark_many_labels() -> Result:
    rng, rows = np.random.default_rng(0), []
    for token_count in (20_000, 200_000):
        words = rng.integers(0, token_count // 10, token_count)
        tokens = pd.DataFrame(rng.normal(size=(token_count, 4)).round(3), columns=[*"abcd"])
        with TemporaryDirectory() as directory:
            kt.write_table(tokens.assign(word=[f"w{i}" for i in words]), Path(directory, "t.csv"))
            seconds, megabytes = measure_process(
                "kinetract ucm t.csv --sum a,b,c,d --within word -o out.csv", Path(directory)
            )
        rows.append({"tokens": token_count, "time, s": seconds, "peak memory, MB": megabytes})
    return Result(
        "Manifold test: a context with many labels",
        "The whole command on simulated tokens, with `--within` on a column that has one label "
        "per ten tokens. The targets at 20,000 tokens are 3 s and 350 MB.",
        pd.DataFrame(rows),
    )
