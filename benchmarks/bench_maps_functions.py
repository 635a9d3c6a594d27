"""Accuracy and interval coverage of `learn` on smooth functions of 4 to 16 inputs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .bench_maps import (
    LEARN,
    NETWORK,
    NOISE_LEVELS,
    PEER_DESCRIPTION,
    PROCESS,
    run_trial,
    tabulate_coverage,
)
from .common import Result
from .maps_problems import FUNCTIONS, build_function_problem

TITLE = "Learned maps on other functions"
SEEDS = (0, 1)


def run_benchmarks() -> Iterator[Result]:
    function_trials = pd.DataFrame(
        {
            "function": name,
            "data": data,
            **run_trial(method, build_function_problem(name, seed, noise)),
        }
        for name in FUNCTIONS
        for data, noise in NOISE_LEVELS.items()
        for seed in SEEDS
        for method in (LEARN, PROCESS, NETWORK)
    )
    yield tabulate_function_angles(function_trials)
    yield tabulate_coverage(function_trials)


def tabulate_function_angles(trials: pd.DataFrame) -> Result:
    means = trials.assign(angle=trials["angles"].map(np.mean)).pivot_table(
        "angle", ["function", "data"], "method", sort=False
    )
    means["ratio to best peer (target 1)"] = means[LEARN] / means[[PROCESS, NETWORK]].min(axis=1)
    return Result(
        "Jacobians learned on other functions",
        "The mean angle in degrees between true and learned rows, from 2,000 simulated samples, "
        f"over {len(SEEDS)} seeds. {PEER_DESCRIPTION} "
        "With collinear inputs, angles are taken within their span.",
        means.reset_index(),
    )
