"""Held-out error of `learn` on real tables, against scikit-learn."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt

from .bench_maps import LEARN, NETWORK
from .common import Result
from .maps_peers import Boosting, WideNetwork
from .maps_problems import load_real_tables

TITLE = "Learned maps on real tables"


def run_benchmarks() -> Iterator[Result]:
    yield measure_real_tables()


def measure_real_tables() -> Result:
    rows = []
    for table in load_real_tables():
        X, Y, errors = table.X, table.Y.to_numpy(), {}
        for is_test in table.test_masks:
            train = X[~is_test], Y[~is_test]
            models = {
                "linear": kt.Linear().fit(*train),
                NETWORK: WideNetwork().fit(*train),
                "boosting": Boosting().fit(*train),
                LEARN: kt.learn(*train, None if table.groups is None else table.groups[~is_test]),
            }
            for name, model in models.items():
                errors.setdefault(name, []).append(model.predict(X[is_test]) - Y[is_test])
        output_std = Y[np.any(table.test_masks, axis=0)].std(axis=0)
        rms = {
            name: np.sqrt((np.vstack(values) ** 2).mean(axis=0)) for name, values in errors.items()
        }
        output_ratios = rms[LEARN] / np.minimum(rms[NETWORK], rms["boosting"])
        overall_errors = {
            name: np.sqrt(np.mean((value / output_std) ** 2)) for name, value in rms.items()
        }
        ratio = overall_errors[LEARN] / min(overall_errors[NETWORK], overall_errors["boosting"])
        ratios_text = ", ".join(
            f"{name} {value:.3f}" for name, value in zip(table.Y, output_ratios, strict=True)
        )
        rows.append(
            {
                "table": table.name,
                **overall_errors,
                "ratio (target 1)": ratio,
                "by output": ratios_text,
            }
        )
    return Result(
        "Maps learned from real tables",
        "RMS error on rows that were held out, in standard deviations of each output, and the "
        "ratio of `learn`'s to the best peer's. The peers are scikit-learn's 128 x 128 network and "
        "histogram gradient boosting, both stopped early. Haskins: 4 factors to formants, a random "
        "quarter held out. JW12: 14 pellet coordinates to formants, four folds of whole "
        "recordings. MRI: 16 principal components to constrictions, every fifth recording.",
        pd.DataFrame(rows),
    )
