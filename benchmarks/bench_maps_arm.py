"""The worst case of `learn` against its peers on the five-joint arm."""

from collections.abc import Iterator

import pandas as pd

import kinetract as kt

from .common import Result
from .maps_faults import compute_mean_angle
from .maps_gpytorch import TorchProcess
from .maps_peers import SmallNetwork
from .maps_problems import build_function_problem

TITLE = "Learned maps: the five-joint arm"


def run_benchmarks() -> Iterator[Result]:
    rows = []
    for seed in range(10):
        problem = build_function_problem("five-joint arm", seed, 0.02)
        models = {"`learn`": kt.maps.Blend(), "GPyTorch": TorchProcess(), "network": SmallNetwork()}
        angles = {
            name: compute_mean_angle(model.fit(problem.X, problem.Y), problem)
            for name, model in models.items()
        }
        ratio = angles["`learn`"] / min(angles["GPyTorch"], angles["network"])
        rows.append({"seed": seed, **angles, "ratio to best peer (target 1)": ratio})
    yield Result(
        "Ten seeds with 2% noise",
        "The mean angle in degrees between true and learned Jacobian rows, from 2,000 simulated "
        "poses. The network is scikit-learn's, with 25 x 25 tanh units and 3,000 steps of L-BFGS.",
        pd.DataFrame(rows),
    )
