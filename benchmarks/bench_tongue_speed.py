"""CPU time of fitting and filling, on inputs that are costly for them."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt

from .common import SHARED, Result

TITLE = "Speed of fitting and filling"


def run_benchmarks() -> Iterator[Result]:
    yield benchmark_costly_inputs()


def benchmark_costly_inputs() -> Result:
    reference, rows = kt.TongueModel.reference(), []
    gaps = kt.read_contours(SHARED / "cases/models/fill-slow-on-varied-gaps/gaps.csv", tip="last")
    start = time.process_time()
    model = reference.suited_to(gaps)
    model.fill(gaps, return_std=True, adapt=False)
    kt.tongue.score_filling(reference, gaps, adapted_model=model)
    rows.append(
        ("fill and score 200 fan contours with varied gaps", time.process_time() - start, "under 5")
    )
    for n_points, target in ((100, ""), (1000, "under 20")):
        points = kt.TongueModel.reference(n_points=n_points).sample(300)
        points += np.random.default_rng(0).normal(0, 0.02, points.shape)
        start = time.process_time()
        kt.tongue.score_fit(kt.TongueModel(4).fit(points), points)
        rows.append(
            (
                f"fit and score 300 simulated contours of {n_points:,} points",
                time.process_time() - start,
                target,
            )
        )
    return Result(
        "Costly inputs",
        "The library calls of `tongue fill reference` and `tongue fit`, without start-up.",
        pd.DataFrame(rows, columns=["task", "CPU time (s)", "target"]),
    )
