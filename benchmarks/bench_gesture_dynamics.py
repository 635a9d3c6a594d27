"""Recovery of the frequency and target of simulated gestures, and fits to real lip movements."""

import warnings

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

import kinetract as kt

from .common import SETS, Result
from .gesture_sessions import load_session

TITLE = "Gesture dynamics"
MODELS = ("linear", "ramped", "cubic")
_RATE, _GESTURE_COUNT, _RUN_STEP = 100, 500, 4


def simulate_movement(model, rng):
    """Return a noisy movement from its onset to 98% of its amplitude, and its frequency."""
    frequency, amplitude = rng.uniform(4, 10), rng.uniform(5, 15)
    ramp, cubic_ratio = rng.uniform(0.03, 0.08), rng.uniform(0.5, 0.95) * (model == "cubic")
    omega = 2 * np.pi * frequency

    def compute_derivative(time, state):
        error, velocity = state
        force = omega**2 * error * (cubic_ratio * (error / amplitude) ** 2 - 1)
        activation = min(1, time / ramp) if model == "ramped" else 1
        return velocity, activation * (force - 2 * omega * velocity)

    times = np.arange(60) / _RATE
    positions = solve_ivp(
        compute_derivative, (0, times[-1]), [amplitude, 0], t_eval=times, rtol=1e-6
    ).y[0]
    positions = positions[: np.argmax(positions < 0.02 * amplitude) + 1]
    return positions + rng.normal(0, rng.uniform(0.1, 0.2), len(positions)), frequency


def score_simulated_gestures():
    rows = []
    for model in MODELS:
        rng, errors = np.random.default_rng(0), []
        for _ in range(_GESTURE_COUNT):
            positions, frequency = simulate_movement(model, rng)
            interval = [0, (len(positions) - 1) / _RATE]
            fit = kt.measure.fit_gesture_dynamics(positions, interval, rate=_RATE, model=model)
            stiffness = (
                np.abs(np.gradient(positions)).max() * _RATE / np.abs(np.diff(positions)).sum()
            )
            estimates = np.array([fit["frequency"][0], stiffness / (2 * np.pi)])
            errors.append([*100 * np.abs(estimates / frequency - 1), abs(fit["target"][0])])
        fitted, by_stiffness, target = np.median(np.nan_to_num(errors, nan=np.inf), axis=0)
        rows.append([model, by_stiffness, fitted, 5, target])
    columns = ["model", "stiffness / 2π, %", "fit, %", "target, %", "fitted target's error, mm"]
    return pd.DataFrame(rows, columns=columns)


def score_real_movements():
    rows = []
    for speaker in ("fsew0", "F5"):
        session, fits = load_session(speaker), {model: [] for model in MODELS}
        for _, signal, intervals in list(session.iterate_runs("lips"))[::_RUN_STEP]:
            gestures = kt.measure.find_gestures(signal, intervals, rate=_RATE)
            for model in MODELS:
                fit = kt.measure.fit_gesture_dynamics(signal, gestures, rate=_RATE, model=model)
                fits[model].append(fit[fit["end"] - fit["start"] >= 0.08])
        for model, tables in fits.items():
            fit = pd.concat(tables).dropna()
            medians = fit[["rms_error", "frequency"]].median()
            rows.append([speaker, model, len(fit), *medians, 100 * fit["at_bound"].mean()])
    columns = ["speaker", "model", "movements", "RMS error, mm", "frequency, Hz", "at a bound, %"]
    return pd.DataFrame(rows, columns=columns)


def score_replay():
    rows = []
    for name in ("JW11", "JW12", "JW14"):
        recordings = kt.workflows.read_session(
            SETS.parent / "formats/mview-mat" / f"{name}_TP007.mat"
        )
        frames = kt.workflows.measure_recordings(recordings, per="frame", formants=False).table
        tasks = ["LA", "TTCD", "TBCD"]
        inputs = [
            f"{sensor}{axis}" for sensor in ("UL", "LL", "T1", "T2", "T3", "T4") for axis in "xy"
        ]
        forward = kt.Linear().fit(frames[inputs], frames[tasks])
        (score,) = kt.workflows.build_gesture_scores(
            kt.workflows.analyze_gestures(recordings)
        ).values()
        with warnings.catch_warnings(category=kt.control.SimulationWarning, action="ignore"):
            run = kt.simulate(score, forward)
        errors, deviations = [], []
        for gesture in score.gestures:
            active = run[run["time"].between(gesture.start, gesture.end)]
            observed = np.interp(active["time"], frames["time"], frames[gesture.task])
            errors += [*(active[gesture.task] - observed)]
            deviations += [*(frames[gesture.task].mean() - observed)]
        rms_values = np.sqrt(np.nanmean(np.square([errors, deviations]), axis=1))
        rows.append([name, len(score.gestures), *rms_values])
    return pd.DataFrame(rows, columns=["speaker", "gestures", "simulated, mm", "mean pose, mm"])


def run_benchmarks():
    yield Result(
        "Simulated gestures",
        f"Median absolute error of the frequency, for {_GESTURE_COUNT} simulated movements of each "
        "model, fitted with that model. They are critically damped, 4 to 10 Hz and 5 to 15 mm, "
        "with a ramp of 30 to 80 ms or a cubic ratio of 0.5 to 0.95. SciPy integrates them from "
        "the onset to 98% of the amplitude, at 100 Hz, and 0.1 to 0.2 mm of white noise is added.",
        score_simulated_gestures(),
    )
    yield Result(
        "Real lip movements",
        "Medians over the closing and opening movements of /p b m/ that last at least 80 ms, in "
        "every fourth sentence. The error is in-sample.",
        score_real_movements(),
    )
    yield Result(
        "Replay of fitted scores",
        "Three X-ray Microbeam sentences per speaker are exported as a score, and simulated on a "
        "linear map from six pellets to LA, TTCD and TBCD. RMS difference from the recorded task "
        "while its gesture is active, in-sample. The baseline holds each task at its mean.",
        score_replay(),
    )
