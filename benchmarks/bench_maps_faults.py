"""Accuracy of `learn` on tables with outliers, repeated rows or another row order."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt
from kinetract.papers.lammert2010.experiment import compute_row_angles

from .common import SHARED, Result
from .maps_faults import FUNCTIONS, add_outliers, build_problem, compute_mean_angle, repeat_rows

TITLE = "Learned maps: faulty rows"
SEEDS = (1, 2)


def measure_faulty_rows() -> Result:
    cases = {
        800: {"5% outliers (target 1.3)": add_outliers},
        250: {
            "every row three times (target 1.15)": repeat_rows,
            "the same, jittered by 1%": lambda problem, seed: repeat_rows(problem, seed, 0.01),
        },
    }
    rows = []
    for name in FUNCTIONS:
        row = {"function": name}
        for row_count, faults in cases.items():
            problems = [build_problem(name, seed, row_count) for seed in SEEDS]
            clean_angle = _compute_total_angle(problems)
            for fault, corrupt in faults.items():
                row[fault] = (
                    _compute_total_angle(map(corrupt, problems, SEEDS, strict=True)) / clean_angle
                )
        rows.append(row)
    return Result(
        "Outliers and repeated rows",
        "The mean angle between true and learned Jacobian rows, over that without the fault, on "
        f"simulated functions with 5% noise and {len(SEEDS)} seeds. Outliers: 800 rows, of which "
        "5% are raised by 2 to 4 standard deviations. Repeats: 250 rows, tripled and shuffled.",
        pd.DataFrame(rows),
    )


def measure_row_order() -> Result:
    directory, inputs = SHARED / "cases" / "models" / "learn-row-order", ["a", "b", "c"]
    tables = [pd.read_csv(directory / name) for name in ("a.csv", "shuffled.csv")]
    jacobians = [
        kt.learn(table[inputs], table["y"], table["recording"]).jacobian(tables[0])
        for table in tables
    ]
    change = np.max(compute_row_angles(*jacobians))
    return Result(
        "Row order",
        "The largest angle between the Jacobians learned from one table of 120 rows in two orders.",
        pd.DataFrame([{"change, ° (target 0.1)": round(float(change), 4)}]),
    )


def _compute_total_angle(problems) -> float:
    return sum(compute_mean_angle(kt.learn(problem.X, problem.Y), problem) for problem in problems)


def run_benchmarks() -> Iterator[Result]:
    yield measure_faulty_rows()
    if SHARED.exists():
        yield measure_row_order()
