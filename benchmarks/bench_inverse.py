"""Accuracy and speed of `solve_inverse`, beside a nearest-neighbor lookup and SciPy."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.spatial import KDTree

import kinetract as kt

from .common import Result

TITLE = "The inverse map"
TRACT = kt.VocalTract()
SEEDS = (11, 12, 13)


def run_benchmarks() -> Iterator[Result]:
    yield Result(
        "Inverse of the tract's formants",
        "Targets are F1 to F3 of 40 simulated open poses per seed. The error is the mean Euclidean "
        "distance in Hz; the peer returns the nearest of 5,000 stored poses.",
        pd.DataFrame(map(score_formant_inverse, SEEDS)),
    )
    yield Result(
        "Inverse of a learned tract",
        "A map is learned from 2,000 noise-free simulated poses and inverted for 200 new targets. "
        "The error is the true tract's mean absolute error in PRO, LA, TBCD and TTCD. The peer is "
        "SciPy's bounded `least_squares` with the same map, Jacobian and output scaling. CPU time.",
        pd.DataFrame(map(score_learned_inverse, SEEDS)),
    )


def score_formant_inverse(seed: int) -> dict[str, object]:
    formants = kt.Formants()
    stored, targets = (formants.predict(TRACT.sample(n, seed=seed + n)) for n in (8000, 100))
    stored, targets = (values[np.isfinite(values).all(axis=1)] for values in (stored, targets))
    stored, targets = stored[:5000], targets[:40]
    start = time.process_time()
    solution = kt.solve_inverse(formants, targets, return_solution=True)
    elapsed = time.process_time() - start
    error = np.linalg.norm(solution.residuals, axis=1).mean()
    peer_error = KDTree(stored).query(targets)[0].mean()
    return {
        "seed": seed,
        "error (Hz)": error,
        "nearest pose (Hz)": peer_error,
        "ratio": error / peer_error,
        "target, at most": 0.1,
        "converged": solution.converged.mean(),
        "CPU ms per target": 1000 * elapsed / len(targets),
    }


def score_learned_inverse(seed: int) -> dict[str, object]:
    poses = TRACT.sample(2000, seed=seed, domain="benchmark")
    tasks = TRACT.predict(poses)
    forward, scale = kt.learn(poses, tasks), tasks.std(axis=0)
    targets = TRACT.predict(TRACT.sample(200, seed=seed + 100, domain="benchmark"))

    def solve_with_scipy(target: np.ndarray) -> np.ndarray:
        return least_squares(
            lambda pose: (forward.predict(pose[None])[0] - target) / scale,
            poses.mean(axis=0),
            lambda pose: forward.jacobian(pose[None])[0] / scale[:, None],
            bounds=(poses.min(axis=0), poses.max(axis=0)),
            x_scale=poses.std(axis=0),
            ftol=1e-4,
            gtol=1e-5,
        ).x

    start = time.process_time()
    inputs = kt.solve_inverse(forward, targets)
    middle = time.process_time()
    peer_inputs = np.array([solve_with_scipy(target) for target in targets])
    end = time.process_time()
    error, peer_error = (
        np.abs(TRACT.predict(values) - targets)[:, [0, 1, 3, 5]].mean()
        for values in (inputs, peer_inputs)
    )
    return {
        "seed": seed,
        "error (mm)": error,
        "target, at most": 0.02,
        "SciPy (mm)": peer_error,
        "CPU ms per target": 1000 * (middle - start) / len(targets),
        "time over SciPy's": (middle - start) / (end - middle),
    }
