"""Accuracy and speed of `learn` against GPyTorch."""

import time
from collections.abc import Iterator
from functools import partial

import pandas as pd

import kinetract as kt

from .common import Result, measure_wall_time
from .maps_gpytorch import TorchProcess
from .maps_problems import build_tract_problem

TITLE = "Learned maps against GPyTorch"
SEEDS = (0, 1, 2)
FIT_FUNCTIONS = {"`learn`": kt.learn, "GPyTorch": lambda X, Y: TorchProcess().fit(X, Y)}


def run_benchmarks() -> Iterator[Result]:
    trials = []
    for method, fit in FIT_FUNCTIONS.items():
        warm_up = build_tract_problem(0, 0.02, 50)
        fit(warm_up.X, warm_up.Y[:, :1])
        for seed in SEEDS:
            problem, start = build_tract_problem(seed, 0.02), time.perf_counter()
            model = fit(problem.X, problem.Y)
            fit_time, query = time.perf_counter() - start, partial(model.jacobian, problem.queries)
            trials.append(
                {
                    "method": method,
                    "angle, °": problem.compute_angles(query()).mean(),
                    "fit, s": fit_time,
                    "query, µs per row": measure_wall_time(query) / len(problem.queries) * 1e6,
                }
            )
    table = pd.DataFrame(trials).groupby("method", sort=False).mean().T
    table["ratio"] = table["`learn`"] / table["GPyTorch"]
    table["target, at most"] = [0.35, 0.25, 0.1]
    yield Result(
        "The tract with 2% noise",
        f"Jacobians at 300 poses from 2,000 simulated ones, over {len(SEEDS)} seeds, on all cores. "
        "GPyTorch fits an exact process per output, with bounded length scales from 400 rows by "
        "L-BFGS. It is differentiated by autograd, with a cached factorization and no variances.",
        table.reset_index(names="measure"),
    )
