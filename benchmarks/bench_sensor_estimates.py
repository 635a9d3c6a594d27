"""Accuracy of filled dropouts and of the estimated palate."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.io import loadmat

import kinetract as kt

from .common import SETS, Result
from .ema_sessions import RATE, SESSIONS, TONGUE, load_session

TITLE = "Filled dropouts and the estimated palate"
FORMATS = SETS.parent / "formats"


def run_benchmarks() -> Iterator[Result]:
    yield measure_dropouts()
    yield measure_palate()


def compute_rms(values) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def measure_dropouts() -> Result:
    rng, rows = np.random.default_rng(1), []
    for speaker in SESSIONS:
        session = load_session(speaker)
        points, runs = session.points, session.labels["run"].to_numpy()
        for width, target in ((20, 0.5), (50, 0.36)):
            gapped, interpolations = points.copy(), np.stack([points, points])
            for frames in np.split(np.arange(len(runs)), np.flatnonzero(np.diff(runs)) + 1):
                if len(frames) > width + 60 and np.isfinite(points[frames]).all():
                    gap = frames[rng.integers(20, len(frames) - width - 20) :][:width]
                    index, others = session.index(rng.choice(TONGUE)), np.setdiff1d(frames, gap)
                    gapped[gap, index] = np.nan
                    interpolations[:, gap, index] = [
                        peer(others, points[others, index])(gap)
                        for peer in (CubicSpline, PchipInterpolator)
                    ]
            filled, std = kt.measure.fill_dropouts(gapped, rate=RATE, groups=runs, return_std=True)
            is_hidden = np.isnan(gapped) & np.isfinite(points)
            errors = (filled - points)[is_hidden]
            peer_error = min(compute_rms((peer - points)[is_hidden]) for peer in interpolations)
            rows.append(
                {
                    "speaker": speaker,
                    "gap, ms": 1000 * width // RATE,
                    "error, mm": compute_rms(errors),
                    "interpolation, mm": peer_error,
                    "ratio": compute_rms(errors) / peer_error,
                    "target": target,
                    "95% interval covers, %": 100 * np.mean(np.abs(errors) < 1.96 * std[is_hidden]),
                }
            )
    return Result(
        "Dropouts",
        "One tongue sensor is hidden once in each utterance of a whole session (USC-TIMIT, "
        "MOCHA-TIMIT). Errors are RMS per coordinate. The peer is the better of SciPy's cubic "
        "spline and PCHIP in time.",
        pd.DataFrame(rows),
    )


def measure_palate() -> Result:
    cases = {}
    for speaker in ("JW11", "JW12", "JW14"):
        (recording,) = kt.workflows.read_session(FORMATS / "mview-mat" / f"{speaker}_TP007.mat")
        cases[f"{speaker}, three sentences"] = recording, recording.palate
    frames = loadmat(SETS / "xrmb-jw11-frames" / "jw11.mat")["xrmb"].reshape(-1, 8, 2)[:, 2:6]
    cases["JW11, 43,260 frames"] = frames, kt.io.read_trace(FORMATS / "xrmb-txy" / "jw11_pal.dat")
    vowels = pd.read_csv(SETS / "xrmb-jw12-vowels" / "tokens.csv").loc[:, "T1x":"T4y"]
    palate = kt.io.read_trace(SETS / "xrmb-jw12-vowels" / "palate.csv")
    cases["JW12, vowels only"] = vowels.to_numpy().reshape(-1, 4, 2), palate
    rows = []
    for name, (points, trace) in cases.items():
        trace = trace[trace[:, 0].argsort()]
        x = np.arange(-50, -9)
        x = x[x >= trace[0, 0]]
        estimate = kt.measure.estimate_palate(points).points[::-1]
        errors = np.interp(x, *estimate.T) - np.interp(x, *trace.T)
        rows.append({"data": name, "RMS error, mm": compute_rms(errors), "bias, mm": errors.mean()})
    table = pd.DataFrame(rows)
    table.loc[len(table)] = ["mean", *table.iloc[:, 1:].mean()]
    return Result(
        "Palate",
        "Height of `estimate_palate` relative to the X-ray Microbeam traces, from 50 to 10 mm "
        "behind the incisors, where the trace exists.",
        table.assign(**{"target, mm": [np.nan] * len(rows) + [1.1]}),
    )
