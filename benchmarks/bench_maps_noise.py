"""Accuracy and interval coverage of `learn` under correlated, varying and input noise."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt

from .common import SHARED, Result
from .maps_faults import (
    FUNCTIONS,
    build_frame_problem,
    build_problem,
    build_sensor_problem,
    build_varying_noise_problem,
    compute_coverage,
    compute_mean_angle,
)

TITLE = "Learned maps: noise and intervals"
SEEDS, SENSOR_SEEDS = (1, 2), (1, 2, 3)


def measure_frames() -> Result:
    rows = []
    for name in FUNCTIONS:
        for seed in SEEDS:
            problem, groups = build_frame_problem(name, seed)
            model = kt.learn(problem.X, problem.Y, groups)
            angle = compute_mean_angle(model, problem)
            linear_angle = compute_mean_angle(kt.Linear().fit(problem.X, problem.Y), problem)
            rows.append(
                {
                    "function": name,
                    "angle, °": angle,
                    "over a linear map's (target 0.25)": angle / linear_angle,
                    "coverage": compute_coverage(model, problem),
                }
            )
    return Result(
        "Autocorrelated frames",
        "Ten simulated recordings of 80 frames, with AR(1) inputs at 0.95 and 10% of AR(1) noise "
        f"at 0.9, over {len(SEEDS)} seeds. Coverage is the fraction of true Jacobian entries "
        "within 1.96 `std` of the learned ones.",
        pd.DataFrame(rows).groupby("function", sort=False).mean().reset_index(),
    )


def measure_input_noise() -> Result:
    rows = []
    for sensor in range(4):
        trials = []
        for seed in SENSOR_SEEDS:
            problem = build_sensor_problem(sensor, seed)
            plain_angle = compute_mean_angle(kt.learn(problem.X, problem.Y), problem)
            model = kt.learn(problem.X, problem.Y, input_noise=0.5)
            ratio = compute_mean_angle(model, problem) / plain_angle
            trials.append((plain_angle, ratio, compute_coverage(model, problem)))
        plain_angles, ratios, coverages = np.transpose(trials)
        rows.append(
            {
                "pellet": f"T{sensor + 1}",
                "uncorrected angle, °": plain_angles.mean(),
                "corrected over it (target 0.45)": ratios.mean(),
                "the same, worst seed": ratios.max(),
                "coverage (target 0.88)": coverages.mean(),
            }
        )
    return Result(
        "Input noise",
        "The inputs are the four tongue pellets in 1,500 frames of XRMB speaker JW11, plus 0.5 mm "
        "of simulated noise. The output is a pellet's distance from a fixed point, with 2% noise. "
        f"Means over {len(SENSOR_SEEDS)} seeds.",
        pd.DataFrame(rows),
    )


def measure_coverage() -> Result:
    rows = []
    for name in FUNCTIONS:
        cases = {
            f"{count} rows": [build_problem(name, seed, count) for seed in range(10, 10 + repeats)]
            for count, repeats in {40: 8, 100: 4, 300: 2}.items()
        }
        cases["300 rows, no noise"] = [build_problem(name, SEEDS[0], 300, noise=0)]
        cases["800 rows, varying noise"] = [build_varying_noise_problem(name, SEEDS[0])]
        coverages = {
            case: np.mean([compute_coverage(kt.learn(p.X, p.Y), p) for p in problems])
            for case, problems in cases.items()
        }
        rows.append({"function": name, **coverages})
    table = pd.DataFrame(rows)
    table.loc[len(table)] = ["mean", *table.iloc[:, 1:].mean()]
    return Result(
        "Interval coverage",
        "Coverage on simulated functions with 5% noise, over 8, 4 and 2 seeds for 40, 100 and 300 "
        "rows, and one seed otherwise. Varying noise rises from 1.5% to 17% along one input. The "
        "target is 0.88 to 0.995.",
        table,
    )


def run_benchmarks() -> Iterator[Result]:
    yield measure_frames()
    if SHARED.exists():
        yield measure_input_noise()
    yield measure_coverage()
