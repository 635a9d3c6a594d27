import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.control import fit_phone_gestures, plan_timed_score

GESTURES = pd.DataFrame(
    {"phone": ["a", "i", "u"], "task": "LA", "target": [12.0, 7.0, 4.0], "frequency": 5.0}
).assign(alpha=1.0, start_offset=-0.13, end_offset=-0.05)


def test_gestures_are_offset_from_their_phones():
    score = plan_timed_score(["i", "a"], [[0.1, 0.2], [0.2, 0.4]], GESTURES)
    assert [(g.start, g.end, g.target) for g in score.gestures] == [(0, 0.15, 7), (0.07, 0.35, 12)]
    assert score.duration == 0.4


def test_fit_recovers_simulated_targets_and_lead():
    rng = np.random.default_rng(0)
    phones = rng.choice(GESTURES["phone"], 80)
    boundaries = 0.2 + np.cumsum(rng.integers(15, 35, 81)) / 100
    intervals = np.column_stack([boundaries[:-1], boundaries[1:]])
    tasks = kt.simulate(plan_timed_score(phones, intervals, GESTURES))[["LA"]][::2].copy()
    tasks.iloc[300:320] = np.nan
    fitted = fit_phone_gestures(tasks, phones, intervals, rate=100)
    assert fitted["target"].tolist() == pytest.approx([12, 7, 4], abs=0.3)
    assert fitted["start_offset"][0] == pytest.approx(-0.13, abs=0.011)
    predicted = kt.simulate(plan_timed_score(phones, intervals, fitted))["LA"]
    assert predicted.corr(tasks["LA"]) > 0.98


def test_invalid_input_is_rejected(raises_input_error):
    with raises_input_error("phones", "o"):
        plan_timed_score(["o"], [[0, 1]], GESTURES)
    with raises_input_error("intervals", [2, 1]):
        plan_timed_score(["a"], [[2, 1]], GESTURES)
    with raises_input_error("intervals", 50, match="seconds"):
        fit_phone_gestures(np.arange(100.0), ["a"], [[0, 50]], rate=100)
    with raises_input_error("tasks", "y0"):
        fit_phone_gestures(np.ones(100), ["a"], [[0, 1]], rate=100)
