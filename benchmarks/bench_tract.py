"""The model tract: agreement with TADA, learned control, the acoustic Jacobian and speed."""

import json
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely
from sklearn.decomposition import PCA

import kinetract as kt
from kinetract.control import Gesture, Score, SimulationWarning
from kinetract.control.variables import get_variable_unit
from kinetract.papers.lammert2010 import experiment

from . import tract_peer
from .common import SETS, SHARED, Result, measure_wall_time

TITLE = "The model tract and its control"
REFERENCE = SHARED / "vocal-tract" / "reference"
MRI = SETS / "usc-timit-rtmri"
WORDS = ("bob", "ten", "cog", "moose", "speed", "options")
CONSTRICTION_DEGREES = ["LA", "TBCD", "TTCD"]
TRACT, FORMANTS = kt.VocalTract(), kt.Formants()


def run_benchmarks() -> Iterator[Result]:
    scores = {word: kt.read_score(REFERENCE / "scores" / f"TV{word}.G") for word in WORDS}
    poses = TRACT.sample(4000)
    learned = kt.learn(poses, TRACT.predict(poses))
    with warnings.catch_warnings(action="ignore", category=SimulationWarning):
        yield benchmark_tada_agreement(scores)
        yield benchmark_learned_control(scores, poses, learned)
        yield benchmark_acoustic_jacobian(poses)
        yield benchmark_mri_closures()
        yield benchmark_speed(scores, learned)


def benchmark_tada_agreement(scores):
    cases = [json.loads(line) for line in (REFERENCE / "acoustics.jsonl").read_text().splitlines()]
    formants = kt.Formants(count=5).predict([case["q"] for case in cases] / TRACT.input_factors)
    runs = {word: kt.simulate(score) for word, score in scores.items()}
    runs["ten_ramp8"] = kt.simulate(scores["ten"], ramp=0.04)
    max_differences = []
    for name, actual in runs.items():
        expected = pd.read_csv(REFERENCE / "trajectories" / f"{name}.csv").loc[:, :"GLO"]
        expected *= [
            {"mm": 100, "°": 180 / np.pi, "": 1}[get_variable_unit(column)] for column in expected
        ]
        max_differences.append(np.abs(actual[expected.columns] - expected).to_numpy().max())
    rows = [
        ("formants (Hz)", np.abs(formants - [case["formants_hz"] for case in cases]).max(), 0.01),
        ("trajectories (mm or degrees)", max(max_differences), 1e-5),
    ]
    return Result(
        "Agreement with TADA",
        f"F1 to F5 of {len(cases)} poses, and every articulator and task of {len(runs)} runs.",
        pd.DataFrame(rows, columns=["quantity", "largest difference", "target"]),
    )


class UnitConvertingMap:
    """A learner fitted in decimeters and radians, with an interface in millimeters and degrees."""

    def __init__(self, learner, poses):
        tasks = TRACT.predict(poses) * TRACT.output_factors
        self.learner = learner.fit(poses * TRACT.input_factors, tasks)

    def predict(self, X):
        return self.learner.predict(X * TRACT.input_factors) / TRACT.output_factors

    def jacobian(self, X):
        jacobians = self.learner.jacobian(X * TRACT.input_factors)
        return jacobians * TRACT.input_factors / TRACT.output_factors[:, None]


def benchmark_learned_control(scores, poses, learned):
    maps = {
        "`learn`": learned,
        "paper's local regression": UnitConvertingMap(experiment.paper_regression(), poses),
        "paper's network": UnitConvertingMap(experiment.paper_network(), poses),
    }

    def compute_control_error(score, forward):
        try:
            true_degrees = TRACT.predict(kt.simulate(score, forward))[:, 1::2]
        except kt.InputError:
            return "diverges"
        return float(
            np.sqrt(((true_degrees - kt.simulate(score)[CONSTRICTION_DEGREES]) ** 2).mean()).max()
        )

    rows = [
        {
            "score": word,
            **{name: compute_control_error(score, forward) for name, forward in maps.items()},
        }
        for word, score in scores.items()
    ]
    return Result(
        "Control by a learned map",
        "Each map is learned from `VocalTract().sample(4000)` and controls each reference score. "
        "The value is the RMS distance in mm of the true constriction degree from that of the "
        "analytic run, for the worst of LA, TBCD and TTCD.",
        pd.DataFrame(rows).assign(target=0.1),
    )


def benchmark_acoustic_jacobian(training_poses):
    poses = TRACT.sample(2000, seed=1)
    poses = poses[(TRACT.predict(poses)[:, 1::2].min(axis=1) > 2) & ~FORMANTS.closed(poses)]
    displacements = np.random.default_rng(1).normal(size=(10, *poses.shape))
    displacements /= np.linalg.norm(displacements, axis=-1, keepdims=True)
    changes = np.stack(
        [FORMANTS.predict(poses + displacement) for displacement in displacements]
    ) - FORMANTS.predict(poses)
    default_jacobians = FORMANTS.jacobian(poses)

    jacobians = {"`Formants.jacobian`": default_jacobians}
    predict_formants = kt.Formants(through_closure=True).predict
    for step in (0.0001, 0.01, 0.1, 0.5, 1, 2):
        differences = [
            predict_formants(poses + displacement) - predict_formants(poses - displacement)
            for displacement in np.eye(8) * step
        ]
        jacobians[f"central difference, step {step:g}"] = np.stack(differences, axis=-1) / (
            2 * step
        )
    formants = FORMANTS.predict(training_poses)
    jacobians["`learn`, from articulators"] = kt.learn(training_poses, formants).jacobian(poses)
    task_jacobians = kt.learn(TRACT.predict(training_poses), formants).jacobian(
        TRACT.predict(poses)
    )
    jacobians["`learn`, from constrictions"] = task_jacobians @ TRACT.jacobian(poses)

    rows = []
    for name, jacobian in jacobians.items():
        errors = np.abs(np.einsum("noi,kni->kno", jacobian, displacements) - changes)
        errors = errors[np.isfinite(errors)]
        error_statistics = (
            np.sqrt(np.mean(errors**2)),
            errors.mean(),
            np.median(errors),
            errors.max(),
        )
        angle = (
            np.median(experiment.compute_row_angles(jacobian, default_jacobians))
            if jacobian is not default_jacobians
            else None
        )
        rows.append((name, *error_statistics, angle))
    columns = [
        "Jacobian",
        "RMS",
        "mean",
        "median",
        "largest",
        "median angle to `Formants.jacobian` (°)",
    ]
    return Result(
        "The acoustic Jacobian",
        f"Error in Hz of the predicted change of F1 to F3, for 10 random displacements of "
        f"1 mm or degree from each of {len(poses)} open poses. The change itself is "
        f"{np.sqrt(np.nanmean(changes**2)):.0f} Hz RMS. The target is an error no larger than the "
        "best finite difference's. A very small step has the lowest median, which ignores the "
        "displacements that cross a discontinuity. The maps are learned from the open ones of "
        "4,000 poses; that from constrictions is chained with the tract's Jacobian.",
        pd.DataFrame(rows, columns=columns),
    )


def benchmark_mri_closures():
    frames = pd.read_csv(MRI / "F5_constrictions.csv")
    files = [MRI / "F5" / f"{name}.npz" for name in frames["recording"].unique()]
    outlines = np.concatenate([np.load(file)["points"] for file in files])[::5] * (20 / 272)
    frames = frames[::5]
    shapes = PCA(16, svd_solver="full").set_output(transform="pandas")
    poses = shapes.fit_transform(outlines.reshape(len(frames), -1))
    walls = {"lips": (range(40, 50), range(170, 180)), "alveolar": (range(22, 29), range(125, 129))}
    speaker = kt.learn(poses, frames[list(walls)], groups=frames["recording"])
    rows = []
    for task, (lower, upper) in walls.items():
        closure = kt.simulate(Score([Gesture(task, 0, 0.15, -2)]), speaker, data=poses)
        reconstructed_outlines = shapes.inverse_transform(
            closure[poses.columns].to_numpy()
        ).reshape(-1, 180, 2)
        gap = shapely.distance(
            *(shapely.linestrings(reconstructed_outlines[:, wall]) for wall in (lower, upper))
        )
        final_values = closure.attrs["targets"][0], closure[task].iloc[-1], gap[-1]
        rows.append((task, gap[0], *final_values, int(closure["outside"].sum())))
    columns = ["constriction", "at rest", "target", "predicted", "in the outline", "frames outside"]
    return Result(
        "Closures by a real speaker's map",
        "A map from 16 principal components of the outlines of USC-TIMIT speaker F5 (every fifth "
        "frame) to constriction degrees controls a closure of 150 ms. Distances in mm at its end: "
        "the reachable target, the map's prediction, and the gap in the outline redrawn from the "
        "components. An MRI pixel is 2.9 mm.",
        pd.DataFrame(rows, columns=columns),
    )


def benchmark_speed(scores, learned):
    total_duration = sum(score.duration for score in scores.values())
    poses = TRACT.sample(20_000, seed=2)

    def time_simulation(forward):
        return measure_wall_time(lambda: [kt.simulate(score, forward) for score in scores.values()])

    formant_seconds = measure_wall_time(lambda: FORMANTS.predict(poses)) / len(poses)
    peer_seconds = (
        measure_wall_time(lambda: [tract_peer.compute_formants(pose) for pose in poses[:300]]) / 300
    )
    jobs = [
        (
            "analytic simulation with formants",
            time_simulation(None),
            "real time",
            total_duration,
            20,
        ),
        ("simulation with a learned map", time_simulation(learned), "real time", total_duration, 1),
        ("formants of a pose", formant_seconds, "NumPy, one pose at a time", peer_seconds, 20),
    ]
    rows = [
        (
            job,
            1e3 * job_seconds,
            peer,
            1e3 * baseline_seconds,
            baseline_seconds / job_seconds,
            target,
        )
        for job, job_seconds, peer, baseline_seconds, target in jobs
    ]
    return Result(
        "Speed of the tract",
        "The six reference scores, and 20,000 poses; the best of three runs.",
        pd.DataFrame(
            rows, columns=["job", "kinetract (ms)", "peer", "peer (ms)", "ratio", "target"]
        ),
    )
