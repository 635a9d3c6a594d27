"""Gesture landmarks: agreement with MVIEW and with palate contact, and stability."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.signal import resample_poly

import kinetract as kt

from .common import SETS, SHARED, Result
from .gesture_sessions import PHONES, RATE, load_session

TITLE = "Gesture landmarks"
LANDMARKS = ["GONS", "PVEL", "NONS", "MAXC", "NOFFS", "PVEL2", "GOFFS"]
METHODS = ("mview", "signed")
_CENTRAL_COLUMNS = 0b01111110
_MAX_SHORT_CONTACT_SECONDS = 0.03


def find_session_landmarks(session, method="signed", *, label_shift=0.0, rate=RATE, run_step=1):
    """Return each phone's landmarks in session frames, and a mask of the phones analysed."""
    landmarks = np.full((len(session.phones), len(LANDMARKS)), np.nan)
    is_analysed = np.zeros(len(landmarks), dtype=bool)
    for articulator in PHONES:
        for indices, signal, intervals in list(session.iterate_runs(articulator))[::run_step]:
            if rate != RATE:
                mean = signal.mean(axis=0)
                signal = mean + resample_poly(signal - mean, rate, RATE, padtype="edge")
            table = kt.measure.find_gestures(
                signal, intervals + label_shift, rate=rate, method=method
            )
            times = table.to_numpy()[:, : len(LANDMARKS)].astype(float) - intervals[:, :1]
            landmarks[indices] = times * RATE + session.phone_rows[indices, :1]
            is_analysed[indices] = True
    return landmarks, is_analysed


def compare_with_mview():
    reference = pd.read_csv(SHARED / "gestures" / "landmarks.csv")
    identical_count = 0
    for (file, name), tokens in reference.groupby(["file", "signal"]):
        sensors = kt.read_sensors(SETS.parent / "formats" / "mview-mat" / file)
        points = sensors.select(name.split("-")).points
        signal = (
            np.linalg.norm(points[:, 0] - points[:, 1], axis=1) if "-" in name else points[:, 0]
        )
        table = kt.measure.find_gestures(signal, tokens, rate=sensors.rate, method="mview")
        is_equal = np.isclose(table[LANDMARKS], tokens[LANDMARKS], atol=1e-6, equal_nan=True)
        identical_count += is_equal.all(axis=1).sum()
    return pd.DataFrame({"tokens": [len(reference)], "identical": identical_count, "target": "all"})


def score_palate_contact(session, landmarks):
    rows = []
    for articulator, palate_rows, target in (("TT", slice(4), 83), ("TD", slice(5, 8), 90)):
        contacts = np.bitwise_or.reduce(session.contacts[:, palate_rows], axis=1)
        is_closed = contacts & _CENTRAL_COLUMNS == _CENTRAL_COLUMNS
        closures = np.flatnonzero(np.diff(is_closed, prepend=False, append=False)).reshape(-1, 2)
        indices = np.flatnonzero(np.isin(session.phones, PHONES[articulator]))
        start, stop = session.phone_rows[indices].T[..., None]
        overlaps = np.minimum(closures[:, 1], stop) - np.maximum(closures[:, 0], start)
        has_closure = overlaps.max(axis=1) > 0
        indices, bounds = indices[has_closure], closures[overlaps[has_closure].argmax(axis=1)]
        estimates = [(session.phone_rows[indices].sum(axis=1) - 1) // 2]
        estimates += [landmarks[method][indices, LANDMARKS.index("MAXC")] for method in METHODS]
        frames = np.floor(np.array(estimates) + 0.5)
        is_hit = (frames >= bounds[:, 0]) & (frames < bounds[:, 1])
        is_short = bounds[:, 1] - bounds[:, 0] <= _MAX_SHORT_CONTACT_SECONDS * RATE
        for name, mask, row_target in (
            ("all", np.ones_like(is_short), target),
            ("up to 30 ms", is_short, None),
            ("longer", ~is_short, None),
        ):
            hit_rates = 100 * is_hit[:, mask].mean(axis=1)
            rows.append([" ".join(PHONES[articulator]), name, mask.sum(), *hit_rates, row_target])
    columns = ["phones", "contact", "tokens", "phone midpoint, %", "mview, %", "signed, %"]
    columns += ["target, %"]
    return pd.DataFrame(rows, columns=columns)


def score_sensitivity(session, landmarks):
    rows = []
    changes = {f"resampled to {rate} Hz": {"rate": rate} for rate in (50, 250)}
    for name, options in (changes | {"labels 20 ms later": {"label_shift": 0.02}}).items():
        changed, _ = find_session_landmarks(session, run_step=4, **options)
        shifts = np.abs(changed - landmarks) * 1000 / RATE
        rows.append([name, *np.nanmean(shifts, axis=0)])
    return pd.DataFrame(rows, columns=["change", *LANDMARKS])


def run_benchmarks():
    yield Result(
        "Agreement with MVIEW",
        'Tokens of four speakers for which `method="mview"` gives the same seven samples as the '
        "original code under Octave, or fails where it fails.",
        compare_with_mview(),
    )
    sessions = {speaker: load_session(speaker) for speaker in ("fsew0", "F5", "M1")}
    rows, clean_landmarks = [], {}
    for speaker, session in sessions.items():
        noise = np.random.default_rng(0).normal(0, 0.2, session.points.shape)
        for method in METHODS:
            clean, is_analysed = find_session_landmarks(session, method)
            noisy, _ = find_session_landmarks(
                replace(session, points=session.points + noise), method
            )
            clean_landmarks.setdefault(speaker, {})[method] = clean
            is_missing = np.isnan(clean[is_analysed])
            failed, partial = is_missing.all(axis=1).mean(), is_missing.any(axis=1).mean()
            shift = np.nanmean(np.abs(noisy - clean)) * 1000 / RATE
            target = 5 if method == "signed" else None
            rows.append(
                [
                    speaker,
                    method,
                    len(is_missing),
                    100 * failed,
                    100 * (partial - failed),
                    shift,
                    target,
                ]
            )
    yield Result(
        "Maximum constriction within the palate contact",
        "MOCHA-TIMIT speaker fsew0, with simultaneous electropalatography. A closure is contact in "
        "all six central columns of the front four rows (t d n) or the back three (k g). Tokens "
        "without one are excluded, and failures count as misses. The signed method was developed "
        "on this speaker. Many velar contacts last only 10 to 30 ms, which suggests that most of "
        "the closure lies behind the artificial palate.",
        score_palate_contact(sessions["fsew0"], clean_landmarks["fsew0"]),
    )
    yield Result(
        "Stability under noise",
        "All /p b m t d n k g/ of three speakers at 100 Hz. The shift is the mean absolute change "
        "of all landmarks when white noise of 0.2 mm is added to each coordinate. A truncated "
        "gesture lacks one of its two movements, because the data keep 150 ms around speech.",
        pd.DataFrame(
            rows,
            columns=[
                "speaker",
                "method",
                "tokens",
                "failed, %",
                "truncated, %",
                "shift, ms",
                "target, ms",
            ],
        ),
    )
    yield Result(
        "Sensitivity to frame rate and labels",
        "Mean absolute shift of each landmark of the signed method in ms, for every fourth "
        "sentence of fsew0.",
        score_sensitivity(sessions["fsew0"], clean_landmarks["fsew0"]["signed"]),
    )
