"""Error rates of the baseline contrast, on simulated tokens."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .common import Result
from .ucm_simulations import simulate_contrast

TITLE = "The manifold test against a baseline"
RUN_COUNT = 300


def run_benchmarks() -> Iterator[Result]:
    yield benchmark_error_rates()


def benchmark_error_rates() -> Result:
    synergy = {"task_scale": 0.4}
    cases = {
        "no synergy": {},
        "no synergy, learned map": {"r2": 0.5},
        "no synergy, t distribution (4 df)": {"tail_df": 4},
        "no synergy, 12 shared recordings": {"recording_count": 12},
        "synergy": synergy,
        "synergy, learned map": synergy | {"r2": 0.5},
        "synergy, one outlier": synergy | {"outlier_size": 6},
        "the same, `robust=False`": synergy | {"outlier_size": 6, "robust": False},
    }
    rows = []
    for seed, (name, options) in enumerate(cases.items()):
        rng, has_synergy = np.random.default_rng(seed), "task_scale" in options
        table = pd.concat(
            simulate_contrast(rng, task_count=1 + index % 3, **options)
            for index in range(RUN_COUNT)
        )
        target = "90 or more" if has_synergy else "at most 8"
        rows.append(
            {
                "case": name,
                "controlled, %": 100 * (table["verdict"] == "controlled").mean(),
                "p < 0.05, %": 100 * (table["p_value"] < 0.05).mean(),
                "target, %": target if options.get("robust", True) else "",
            }
        )
    return Result(
        "Baseline contrast: false positives and power",
        f"Simulated, {RUN_COUNT} runs each: 60 tokens against 200, of 8 articulators whose "
        "standard deviations span 20 to 1, with 1, 2 or 3 random linear tasks. The tested "
        "condition is scaled by a random 0.5 to 2. In a synergy, the task's standard deviation "
        "also shrinks to 0.4. The learned map is `Linear` at R² 0.5, fitted to the same tokens. "
        "The outlier lies 6 baseline standard deviations away in the task.",
        pd.DataFrame(rows),
    )
