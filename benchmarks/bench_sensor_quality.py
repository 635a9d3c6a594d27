"""Detection of simulated sensor faults in real sessions, and the effect of drift correction."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import kinetract as kt

from .common import Result
from .ema_sessions import RATE, SESSIONS, TONGUE, load_session, simulate_detachment

TITLE = "Sensor quality control"
TRIAL_COUNT = 12


def run_benchmarks() -> Iterator[Result]:
    yield measure_detection()
    yield measure_unmodified_sessions()
    yield measure_drift_correction()


def flag_frames(sensors: kt.Sensors, kind: str | None = None) -> np.ndarray:
    is_flagged = np.zeros(len(sensors), dtype=bool)
    quality = kt.measure.check_sensors(sensors)
    for _, problem, is_affected in quality.flag_frames(np.arange(len(sensors))):
        is_flagged |= is_affected & (kind in (None, problem))
    return is_flagged


def measure_detection() -> Result:
    rng, rows = np.random.default_rng(1), []
    for kind, seconds in (("detached", 20), ("detached", 240), ("reglued", 240), ("swapped", 240)):
        before, after, frame_count = [], [], seconds * RATE
        for session in map(load_session, SESSIONS):
            for trial in range(TRIAL_COUNT):
                offset = rng.integers(10_000, len(session) - frame_count)
                sensors = session[offset : offset + frame_count]
                start = int(frame_count * rng.uniform(0.55 if kind == "reglued" else 0.3, 0.8))
                pair = [sensors.index(TONGUE[index % 3]) for index in (trial, trial + 1)]
                points = sensors.points.copy()
                if kind == "detached":
                    points = simulate_detachment(sensors, TONGUE[trial % 3], start, rng)
                elif kind == "reglued":
                    points[start:, pair[0], 0] += rng.choice([-6, 6])
                else:
                    points[start:, pair] = points[start:, pair[::-1]]
                is_flagged = flag_frames(replace(sensors, points=points), kind)
                before.append(is_flagged[:start].mean())
                after.append(is_flagged[start:].mean())
        rows.append(
            {
                "fault": kind,
                "excerpt, s": seconds,
                "flagged after, %": 100 * np.mean(after),
                "target, %": "over 90" if kind == "detached" else "",
                "flagged before, %": 100 * np.mean(before),
                "trials over 90%": f"{np.sum(np.array(after) > 0.9)} of {len(after)}",
            }
        )
    return Result(
        "Simulated faults",
        "One fault is simulated in random excerpts of the sessions of F5, M1 (USC-TIMIT) and fsew0 "
        "(MOCHA-TIMIT). A detached tongue sensor settles 9 mm lower within 0.2 s, then follows "
        "half of the jaw's movement, with 0.15 mm of noise. A reglued one lies 6 mm further to the "
        "front or back. A swap exchanges two tongue sensors. Frames count only if they are flagged "
        "with the correct kind of fault.",
        pd.DataFrame(rows),
    )


def measure_unmodified_sessions() -> Result:
    rows = []
    for speaker in SESSIONS:
        session = load_session(speaker)
        faults = kt.measure.check_sensors(session).faults
        starts = range(0, len(session) - 20 * RATE, 20 * RATE)
        excerpts = [flag_frames(session[start : start + 20 * RATE]).mean() for start in starts]
        rows.append(
            {
                "speaker": speaker,
                "flagged in the session, %": 100 * flag_frames(session).mean(),
                "in excerpts of 20 s, %": 100 * np.mean(excerpts),
                "target if intact, %": "under 2",
                "faults": "; ".join(f"{row.sensor} {row.problem}" for row in faults.itertuples()),
            }
        )
    return Result(
        "Unmodified sessions",
        "The sessions as they are distributed. M1's is not intact: in its first 70 s, TD lies "
        "about 8 mm further back than afterwards, while the other sensors do not.",
        pd.DataFrame(rows),
    )


def measure_drift_correction() -> Result:
    rows = []
    for speaker in SESSIONS:
        session = load_session(speaker)
        f2 = session.labels["F2"].to_numpy()
        is_used = np.isfinite(f2 + session.points.sum(axis=(1, 2)))
        folds = (session.labels["run"].to_numpy() % 5)[is_used]
        errors = []
        for points in (session.points, kt.measure.correct_drift(session).points):
            X = points[is_used].reshape(len(folds), -1)
            X, y = np.column_stack([X, np.ones(len(X))]), f2[is_used]
            residuals = [
                X[is_test] @ np.linalg.lstsq(X[~is_test], y[~is_test])[0] - y[is_test]
                for is_test in (folds == fold for fold in range(5))
            ]
            errors.append(np.sqrt(np.mean(np.concatenate(residuals) ** 2)))
        rows.append({"speaker": speaker, "as recorded, Hz": errors[0], "corrected, Hz": errors[1]})
    return Result(
        "Drift correction",
        "Held-out RMS error of a linear map from all sensors to the F2 of vowel frames, "
        "in five folds of whole "
        "utterances, before and after `correct_drift`.",
        pd.DataFrame(rows),
    )
