"""Whole EMA sessions, and simulated faults in them."""

from functools import cache

import numpy as np
import pandas as pd

import kinetract as kt

from .common import SETS

SESSIONS = {"F5": "usc-timit-ema", "M1": "usc-timit-ema", "fsew0": "mocha-timit"}
RATE, TONGUE = 100, ("TT", "TB", "TD")


@cache
def load_session(speaker: str) -> kt.Sensors:
    """Load a session, with a `run` label for each run of consecutive frames."""
    with np.load(SETS / SESSIONS[speaker] / f"{speaker}.npz") as data:
        points = np.where(data["sensors"] == -32768, np.nan, data["sensors"] / 100)
        labels = pd.DataFrame({"recording": data["recording"], "time": data["frame"] / RATE})
        labels["run"] = np.cumsum(np.diff(data["frame"], prepend=-2) != 1)
        is_vowel = np.zeros(len(points), dtype=bool)
        for phone, (start, stop) in zip(data["phone"], data["phone_rows"], strict=True):
            is_vowel[start:stop] = phone.lower().startswith(tuple("aeiou@"))
        f2 = data["formants"][:, 1]
        labels["F2"] = np.where(is_vowel & (f2 > 0), f2, np.nan)
        names = tuple(data["names"].tolist())
    return kt.Sensors(points, names, labels, rate=RATE, axes=("front", "up"), source=speaker)


def simulate_detachment(sensors: kt.Sensors, name: str, start: int, rng) -> np.ndarray:
    """Let a sensor settle 9 mm lower within 0.2 s, and then follow half of the jaw's movement."""
    points, index = sensors.points.copy(), sensors.index(name)
    jaw = points[start:, sensors.index("JAW")]
    descent = np.minimum(np.arange(len(jaw)) / (0.2 * RATE), 1)[:, None] * [0, -9]
    points[start:, index] = np.nanmean(points[start - 2 : start + 1, index], axis=0) + descent
    points[start:, index] += (jaw - jaw[0]) / 2 + rng.normal(0, 0.15, jaw.shape)
    return points
