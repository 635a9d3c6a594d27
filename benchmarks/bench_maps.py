"""Accuracy, speed, scaling and interval coverage of the learned maps, against scikit-learn."""

import time
import tracemalloc
from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt
from kinetract.papers.lammert2010.experiment import compute_row_angles

from .common import Result, measure_wall_time
from .maps_peers import GaussianProcess, SmallNetwork
from .maps_problems import (
    Problem,
    build_tract_problem,
)

TITLE = "Learned maps on the model tract"
TASKS = kt.VocalTract().output_names
TRACT_SEEDS = (0, 1, 2)
NOISE_LEVELS = {"clean": 0.0, "2% noise": 0.02}
LEARN, LOCAL, PROCESS, NETWORK = "`learn`", "`LocalRegression()`", "Gaussian process", "network"
FIT_FUNCTIONS = {
    LEARN: lambda X, Y: kt.learn(X, Y),
    LOCAL: lambda X, Y: kt.LocalRegression().fit(X, Y),
    PROCESS: lambda X, Y: GaussianProcess().fit(X, Y),
    NETWORK: lambda X, Y: SmallNetwork().fit(X, Y),
}
PEER_DESCRIPTION = (
    "The peers are scikit-learn's, on standardized data: a Gaussian process for each output, with "
    "a length scale for each input from 400 rows, and a network of 25 x 25 tanh units trained by "
    "3,000 steps of L-BFGS. Both are differentiated by central differences."
)


def run_trial(method: str, problem: Problem) -> dict:
    start = time.perf_counter()
    model = FIT_FUNCTIONS[method](problem.X, problem.Y)
    record = {"method": method, "fit": time.perf_counter() - start}
    queries = problem.queries
    record["angles"] = problem.compute_angles(model.jacobian(queries))
    record["batch"] = measure_wall_time(lambda: model.jacobian(queries), repeats=2) / len(queries)
    record["single"] = (
        measure_wall_time(lambda: [model.jacobian(x[None]) for x in queries[:30]]) / 30
    )
    if method in (LEARN, LOCAL) and problem.span is None:
        jacobian, std = model.jacobian(queries, return_std=True)
        covered = np.abs(jacobian - problem.jacobians) <= 1.96 * std
        record["all"] = covered.mean()
        record["non-zero"] = covered[np.abs(problem.jacobians) > 1e-9].mean()
    return record


def tabulate_tract_angles(trials: pd.DataFrame) -> Result:
    rows = []
    for (data, data_trials), ratio, local_target in zip(
        trials.groupby("data", sort=False), (0.25, 0.5), (0.1, 0.6), strict=True
    ):
        runs = data_trials.groupby("method", sort=False)["angles"]
        means = {name: np.stack(values.tolist()).mean(axis=0) for name, values in runs}
        best = min(means[PROCESS].mean(), means[NETWORK].mean())
        targets = {LEARN: f"ratio {ratio}", LOCAL: f"mean {local_target}°"}
        for method, mean in means.items():
            row = {"data": data, "method": method} | dict(zip(TASKS, mean.round(3), strict=True))
            row |= {"mean": mean.mean(), "ratio to best peer": mean.mean() / best}
            rows.append(row | {"target, at most": targets.get(method)})
    return Result(
        "Jacobians learned on the tract",
        "The mean angle in degrees between true and learned rows at 300 poses, from 2,000 "
        f"simulated poses in decimetres and radians, over {len(TRACT_SEEDS)} seeds. "
        f"{PEER_DESCRIPTION}",
        pd.DataFrame(rows),
    )


def tabulate_tract_speed(trials: pd.DataFrame) -> Result:
    operations = {
        "fit": ("fit, s", 1, 2),
        "batch": ("batch Jacobian, µs per row", 1e6, 20),
        "single": ("single Jacobian, µs", 1e6, 20),
    }
    rows = []
    for key, (operation, factor, target) in operations.items():
        for data, data_trials in trials.groupby("data", sort=False):
            times = data_trials.groupby("method")[key].median() * factor
            row = {"operation": operation, "data": data, **times[[LEARN, LOCAL, PROCESS]]}
            speedup = times[PROCESS] / times[LEARN]
            rows.append(
                row | {"speedup over Gaussian process": speedup, "target, at least": target}
            )
    method = "The same runs; medians over the seeds."
    return Result("Speed of learned maps", method, pd.DataFrame(rows))


def tabulate_coverage(trials: pd.DataFrame) -> Result:
    noisy = trials[trials["data"] != "clean"].dropna(subset="all")
    percentages = (
        noisy.groupby(["function", "method"], sort=False)[["all", "non-zero"]].mean() * 100
    )
    return Result(
        "Interval coverage of Jacobian entries",
        "The percentage of true entries within 1.96 `std` of the learned ones, in the runs above "
        "with 2% noise. The target is 90 to 99.",
        percentages.add_suffix(" entries").reset_index(),
    )


def measure_scaling() -> Result:
    rows = []
    for n in (2000, 20_000, 200_000):
        problem = build_tract_problem(0, 0.02, n)
        tracemalloc.start()
        record = run_trial(LEARN, problem)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row = {"samples": n, "fit, s": record["fit"], "query, µs": record["batch"] * 1e6}
        rows.append(
            row | {"angle, °": record["angles"].mean(), "peak MB (target 2,000)": peak / 1e6}
        )
    table = pd.DataFrame(rows)
    table["fit time ratio (target 10)"] = table["fit, s"] / table["fit, s"].shift()
    table["query time ratio (target 2)"] = table["query, µs"] / table["query, µs"].shift()
    method = "`learn` on the tract with 2% noise. Tracing the memory slows each run a little."
    return Result("Scaling of learned maps with sample count", method, table)


def measure_unit_invariance() -> Result:
    rows, factors = [], np.logspace(-3, 3, 8)
    for data, noise in NOISE_LEVELS.items():
        problem = build_tract_problem(0, noise)
        changes = {"shifted by 1,000": (1.0, 1000.0), "scaled by 0.001 to 1,000": (factors, 0.0)}
        jacobian = kt.learn(problem.X, problem.Y).jacobian(problem.queries)
        for change, (factor, shift) in changes.items():
            model = kt.learn(problem.X * factor + shift, problem.Y)
            rescaled_jacobian = model.jacobian(problem.queries * factor + shift) * factor
            angle_changes = compute_row_angles(rescaled_jacobian, jacobian).mean(axis=0)
            rows.append(
                {"data": data, "inputs": change, "change, ° (target 0.1)": angle_changes.max()}
            )
    method = "The mean change in `learn`'s Jacobian rows on the tract, for the worst task."
    return Result("Invariance of learned maps to input units", method, pd.DataFrame(rows))


def run_benchmarks() -> Iterator[Result]:
    tract_trials = pd.DataFrame(
        {"function": "tract", "data": data, **run_trial(method, build_tract_problem(seed, noise))}
        for data, noise in NOISE_LEVELS.items()
        for seed in TRACT_SEEDS
        for method in FIT_FUNCTIONS
    )
    yield tabulate_tract_angles(tract_trials)
    yield tabulate_tract_speed(tract_trials)
    yield tabulate_coverage(tract_trials)
    yield measure_scaling()
    yield measure_unit_invariance()
