"""Self-tuned local regression beside GPyTorch."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt

from .common import Result, measure_wall_time
from .maps_gpytorch import TorchProcess
from .maps_problems import build_tract_problem

TITLE = "Self-tuned local regression"
SEEDS = (1, 2, 3)


def run_benchmarks() -> Iterator[Result]:
    local, peer = (
        np.mean([score_model(model_class(), seed) for seed in SEEDS], axis=0)
        for model_class in (kt.LocalRegression, TorchProcess)
    )
    yield Result(
        "`LocalRegression()` against GPyTorch",
        "The simulated tract with 2% noise: 2,000 training poses and the Jacobians of 300 others, "
        f"averaged over {len(SEEDS)} seeds. The peer is an exact Gaussian process per output.",
        pd.DataFrame(
            {
                "measure": ["angle (°)", "fit (s)", "query (µs)"],
                "`LocalRegression()`": local,
                "GPyTorch": peer,
                "ratio": local / peer,
                "target, at most": [0.5, np.nan, 0.5],
            }
        ),
    )


def score_model(model, seed: int) -> tuple[float, float, float]:
    problem = build_tract_problem(seed, noise=0.02)
    start = time.perf_counter()
    model.fit(problem.X, problem.Y)
    fit_time = time.perf_counter() - start
    query_time = measure_wall_time(lambda: model.jacobian(problem.queries))
    angle = problem.compute_angles(model.jacobian(problem.queries)).mean()
    return angle, fit_time, 1e6 * query_time / len(problem.queries)
