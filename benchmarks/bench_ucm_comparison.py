"""The comparison of task sets without a baseline, on simulated tokens."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

import kinetract as kt

from .common import Result
from .ucm_simulations import (
    INPUT_COUNT,
    KnownTask,
    sample_open_poses,
    sample_synergy_tokens,
    sample_tract_tokens,
)

TITLE = "Comparing task sets"
RUN_COUNT = 100


def run_benchmarks() -> Iterator[Result]:
    yield benchmark_task_comparison()
    yield benchmark_equal_task_sets()


def benchmark_task_comparison() -> Result:
    tract, rng = kt.VocalTract(), np.random.default_rng(0)
    maps = {"constrictions": tract, "formants": kt.Formants()}
    speech_stds = 0.2 * tract.sample(1000, seed=1).std(axis=0)
    std_generators = {
        "0.5 mm or degree": lambda: 0.5,
        "0.2 of their SD in speech": lambda: speech_stds,
        "the same, times a random 0.5 to 2": lambda: (
            speech_stds * 2 ** rng.uniform(-1, 1, INPUT_COUNT)
        ),
    }
    cases = [(control, std_name, 60) for control in maps for std_name in std_generators]
    cases += [("formants", "0.5 mm or degree", 15), ("nothing", "0.5 mm or degree", 60)]
    rows, poses = [], sample_open_poses(RUN_COUNT)
    for control, std_name, n in cases:
        preferred_percentages, highest_index_percentages = Counter(), Counter()
        for pose in poses:
            if control in maps:
                X = sample_tract_tokens(rng, maps[control], pose, std_generators[std_name](), n=n)
            else:
                X = pose + std_generators[std_name]() * rng.normal(size=(n, INPUT_COUNT))
            table = kt.uncontrolled_manifold(maps, X)
            preferred_percentages[table["preferred"][0]] += 100 / len(poses)
            highest_index_percentages[table["task"][table["index"].fillna(-np.inf).idxmax()]] += (
                100 / len(poses)
            )
        undecided = preferred_percentages["cannot tell"] + preferred_percentages["neither"]
        rows.append(
            {
                "control of": control,
                "articulator SD": std_name,
                "tokens": n,
                "correct, %": preferred_percentages[control],
                "wrong, %": sum(preferred_percentages[task] for task in maps if task != control),
                "undecided, %": undecided,
                "higher index is wrong, %": sum(
                    highest_index_percentages[t] for t in maps if t != control
                ),
                "target": "90% correct" if control in maps and n == 60 else "rarely wrong",
            }
        )
    return Result(
        "Manifold test: constrictions or formants?",
        f"Simulated: tokens about {len(poses)} random open poses of the model tract, with the "
        "standard deviation orthogonal to the manifold of six constrictions or three formants "
        "scaled by 0.4. The peer selects the task set with the higher index.",
        pd.DataFrame(rows),
    )


def benchmark_equal_task_sets() -> Result:
    rows, run_count = [], RUN_COUNT
    for seed, (sizes, is_disjoint) in enumerate([((2, 2), False), ((1, 3), False), ((2, 2), True)]):
        rng, named_count = np.random.default_rng(seed), 0
        for _ in range(run_count):
            matrix = rng.normal(size=(sum(sizes), INPUT_COUNT))
            if is_disjoint:
                matrix = block_diag(matrix[:2, :4], matrix[2:, 4:])
            maps = {"a": KnownTask(matrix[: sizes[0]]), "b": KnownTask(matrix[sizes[0] :])}
            table = kt.uncontrolled_manifold(maps, sample_synergy_tokens(rng, matrix))
            named_count += table["preferred"][0] in maps
        rows.append(
            {
                "tasks per set": f"{sizes[0]} and {sizes[1]}",
                "articulators": "separate" if is_disjoint else "shared",
                "one is preferred, %": 100 * named_count / run_count,
                "target, %": "at most 5",
            }
        )
    return Result(
        "Two equally controlled task sets",
        f"Simulated, {run_count} runs each, without a baseline: 60 tokens of 8 articulators, with "
        "the standard deviation of both sets scaled by 0.4.",
        pd.DataFrame(rows),
    )
