"""Planned sentences on maps learned from EMA sessions, against the recorded sensors."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d

import kinetract as kt

from .common import SETS, Result

TITLE = "Planning for a real speaker"
SESSIONS = {
    "F5": "usc-timit-ema/F5.npz",
    "M1": "usc-timit-ema/M1.npz",
    "fsew0": "mocha-timit/fsew0.npz",
}
SENSORS = ("TT", "TB", "TD", "JAW", "UL", "LL")
RATE = 100
MARGIN = 15  # frames before a sentence's first phone
MAP_ROW_COUNT = 1500
MIN_TOKEN_COUNT = 10  # rarer labels are annotation errors


def run_benchmarks() -> Iterator[Result]:
    results = {speaker: evaluate_session(path) for speaker, path in SESSIONS.items()}
    rows = [
        {"speaker": speaker, "sentences": sentence_count, **correlations.mean()}
        for speaker, (correlations, sentence_count) in results.items()
    ]
    yield Result(
        "Correlation with the recorded sensors",
        "Every tenth recording is held out. The others give the palate (`estimate_palate`), a map "
        f"from the 12 sensor coordinates to 9 tasks (`learn`, {MAP_ROW_COUNT:,} frames) and the "
        "gestures (`fit_phone_gestures`). The tasks are lip aperture and protrusion, jaw height, "
        "and each tongue sensor's distance from the palate and horizontal position. Each held-out "
        "sentence is planned from its phone times alone and simulated on the map. The figure is "
        "Pearson's r over all held-out frames, averaged over the coordinates. The baseline "
        "interpolates each phone's mean sensor positions linearly between phone midpoints. Its "
        "tuned form uses monotone cubic interpolation, with the time shift and Gaussian smoothing "
        "that score best on the held-out frames themselves. The planner's frequency, overlap and "
        "dominance rule were chosen on the first quarter of F5's session; M1 and fsew0 were not "
        "used for that.",
        pd.DataFrame(rows),
    )
    by_coordinate = sum(correlations for correlations, _ in results.values()) / len(results)
    yield Result(
        "By sensor coordinate",
        "The same correlations, averaged over the speakers; x is front and y is up.",
        by_coordinate.reset_index(names="coordinate"),
    )


def evaluate_session(path):
    session = dict(np.load(SETS / path))
    stored = session["sensors"][:, [list(session["names"]).index(name) for name in SENSORS]]
    points = np.where(stored == -32768, np.nan, stored / 100)
    columns = [f"{name}_{axis}" for name in SENSORS for axis in "xy"]
    poses = pd.DataFrame(points.reshape(len(points), -1), columns=columns)
    is_held_out = np.isin(session["recording"], np.unique(session["recording"])[5::10])
    phones = pd.DataFrame(session["phone_rows"], columns=["start", "end"])
    phones = phones.assign(phone=session["phone"], sentence=session["sentence"])
    phones = phones[phones.groupby("phone")["phone"].transform("size") >= MIN_TOKEN_COUNT]
    phones["recording"] = session["recording"][phones["start"]]
    training, test = phones[~is_held_out[phones["start"]]], phones[is_held_out[phones["start"]]]

    tasks = measure_tasks(points, kt.measure.estimate_palate(points[~is_held_out, :3]))
    rows = np.flatnonzero(~is_held_out)
    sample = rows[:: len(rows) // MAP_ROW_COUNT][:MAP_ROW_COUNT]
    forward = kt.learn(poses.iloc[sample], tasks.iloc[sample], session["recording"][sample])
    gestures = kt.control.fit_phone_gestures(
        tasks, training["phone"], training[["start", "end"]] / RATE, rate=RATE
    )
    sentences = [sentence for _, sentence in test.groupby(["recording", "sentence"])]
    recorded = pd.concat([poses.iloc[get_frames(sentence)] for sentence in sentences]).to_numpy()

    def correlate(parts):
        predicted = pd.DataFrame(np.concatenate(parts), columns=columns)
        return predicted.corrwith(pd.DataFrame(recorded, columns=columns))

    def correlate_baseline(shift, smoothing):
        midpoints = (training["start"] + training["end"]) // 2 + shift
        means = poses.iloc[midpoints].groupby(training["phone"].to_numpy()).mean()
        return correlate([interpolate_means(item, means, shift, smoothing) for item in sentences])

    data = poses.iloc[rows[::20]]
    tuned = [correlate_baseline(shift, std) for shift in (-3, -1, 1) for std in (2, 3, 4, 5)]
    correlations = {
        "planned": correlate([simulate_sentence(s, gestures, forward, data) for s in sentences]),
        "phone means": correlate_baseline(0, 0),
        "phone means, tuned": max(tuned, key=np.mean),
    }
    return pd.DataFrame(correlations), len(sentences)


def measure_tasks(points, palate):
    tasks = kt.measure.lip_tasks(points[:, 4], points[:, 5]).assign(jaw_height=points[:, 3, 1])
    for index, name in enumerate(("tip", "body", "dorsum")):
        tasks[f"{name}_degree"] = kt.measure.wall_distances(points[:, index], np.asarray(palate))
        tasks[f"{name}_location"] = points[:, index, 0]
    return tasks


def get_frames(sentence):
    return np.arange(sentence["start"].min(), sentence["end"].max())


def simulate_sentence(sentence, gestures, forward, data):
    frames = get_frames(sentence)
    origin = frames[0] - MARGIN
    intervals = (sentence[["start", "end"]] - origin) / RATE
    score = kt.control.plan_timed_score(sentence["phone"], intervals, gestures)
    with warnings.catch_warnings(action="ignore", category=kt.control.SimulationWarning):
        run = kt.simulate(score, forward, data=data)
    return run[data.columns].to_numpy()[2 * (frames - origin)]  # simulated frames last 5 ms


def interpolate_means(sentence, means, shift, smoothing):
    sentence = sentence.assign(midpoint=(sentence["start"] + sentence["end"]) / 2 + shift)
    knots = sentence.drop_duplicates("midpoint").sort_values("midpoint")
    times, values = knots["midpoint"].to_numpy(), means.loc[knots["phone"]].to_numpy()
    frames = get_frames(sentence).clip(times[0], times[-1])
    if not smoothing:
        return np.column_stack([np.interp(frames, times, column) for column in values.T])
    return gaussian_filter1d(PchipInterpolator(times, values)(frames), smoothing, axis=0)
