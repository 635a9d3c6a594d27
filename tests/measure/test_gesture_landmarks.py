import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kinetract as kt
from kinetract.measure import find_gestures
from kinetract.measure.gesture_signals import LANDMARKS

COLUMNS = list(LANDMARKS)
# A 2 Hz cosine reaches 20% of its peak velocity this long after an extremum.
DELAY = np.arcsin(0.2) / (4 * np.pi)
EXPECTED = [0.5 + DELAY, 0.625, 0.75 - DELAY, 0.75, 0.75 + DELAY, 0.875, 1 - DELAY]


def make_aperture(rate=100):
    return 10 + 5 * np.cos(4 * np.pi * np.arange(int(1.5 * rate)) / rate)


def make_movements(knot_times, knot_values):
    times = np.arange(200) / 100
    steps = zip(knot_times, np.diff(knot_times), np.diff(knot_values), strict=False)
    return knot_values[0] + sum(
        change * (1 - np.cos(np.pi * np.clip((times - start) / duration, 0, 1))) / 2
        for start, duration, change in steps
    )


@pytest.mark.parametrize("rate", [23.18, 60, 100, 145.645, 400, 1250])
def test_signed_landmarks_match_analytic_times_at_any_rate(rate):
    table = find_gestures(make_aperture(rate), [[0.7, 0.8]], rate=rate)
    np.testing.assert_allclose(table.loc[0, COLUMNS].astype(float), EXPECTED, atol=0.002)


def test_kinematics_match_analytic_values():
    row = find_gestures(make_aperture(400), [[0.7, 0.8]], rate=400).iloc[0]
    displacement = 5 + 5 * np.sqrt(1 - 0.2**2)
    for phase in ("closing", "opening"):
        assert row[f"{phase}_peak_velocity"] == pytest.approx(20 * np.pi, rel=1e-3)
        assert row[f"{phase}_displacement"] == pytest.approx(displacement, rel=1e-3)
        assert row[f"{phase}_stiffness"] == pytest.approx(20 * np.pi / displacement, rel=1e-3)
    assert row["closing_duration"] == pytest.approx(0.25 - 2 * DELAY, abs=1e-3)


@pytest.mark.parametrize("dimension_count", [2, 3])
def test_positions_constrict_at_greatest_height(dimension_count):
    positions = np.random.default_rng(0).normal(size=(150, dimension_count))
    positions[:, -1] = -make_aperture()
    table = find_gestures(positions, [[0.7, 0.8]], rate=100)
    pd.testing.assert_frame_equal(table, find_gestures(make_aperture(), [[0.7, 0.8]], rate=100))


def test_label_offset_does_not_move_short_gesture():
    table = find_gestures(make_aperture(), [[0.68, 0.82], [0.71, 0.85]], rate=100)
    np.testing.assert_allclose(table[COLUMNS], [EXPECTED, EXPECTED], atol=0.002)


def test_plateau_excludes_second_stage_of_closing():
    signal = make_movements([0.2, 0.3, 0.6, 0.85, 0.95, 1.1], [20, 14, 14, 8, 8, 20])
    row = find_gestures(signal, [[0.85, 0.95]], rate=100).iloc[0]
    assert row["PVEL"] == pytest.approx(0.725, abs=0.005)


def test_failures_are_rows_with_reasons():
    signal = make_movements([0.2, 0.35, 0.4, 0.55], [15, 5, 5, 15])
    signal[150:160] = np.nan
    intervals = [[0.33, 0.42], [1.0, 1.1], [1.5, 1.6], [5, 5.1], [np.nan, np.nan]]
    table = find_gestures(signal, intervals, rate=100)
    expected = ["", "no constriction", "missing data", "outside the recording", "no interval"]
    assert table["problem"].tolist() == expected
    assert table.drop(columns="problem")[1:].isna().all(axis=None)


def test_truncated_movement_keeps_other_landmarks():
    row = find_gestures(make_aperture()[:88], [[0.7, 0.8]], rate=100).iloc[0]
    assert row["problem"] == "opening movement truncated"
    np.testing.assert_allclose(row[COLUMNS].astype(float), EXPECTED[:4] + [np.nan] * 3, atol=0.002)


@pytest.mark.parametrize("gap_length", [1, 5, 20])
def test_gap_never_selects_other_gesture(gap_length):
    signal = make_movements([0.2, 0.35, 0.45, 0.52, 0.62, 0.8, 0.95], [15, 5, 5, 11, 4, 3, 15])
    expected = find_gestures(signal, [[0.58, 0.66]], rate=100)[COLUMNS].to_numpy()[0]
    for start in range(30, 100):
        gapped = signal.copy()
        gapped[start : start + gap_length] = np.nan
        row = find_gestures(gapped, [[0.58, 0.66]], rate=100).iloc[0]
        assert row["problem"] != "no constriction"
        assert not (np.abs(row[COLUMNS].to_numpy(float) - expected) > 0.015).any()


def test_constriction_at_end_of_recording_keeps_its_movement():
    signal = make_movements([0.3, 0.5, 1.5, 1.7], [5, 15, 15, 5])
    table = find_gestures(signal, [[0.2, 0.33], [1.68, 1.8]], rate=100)
    assert table["problem"].tolist() == ["closing movement truncated", "opening movement truncated"]
    assert [table["PVEL2"][0], table["PVEL"][1]] == pytest.approx([0.4, 1.6], abs=0.002)


@pytest.mark.parametrize("rate", [50, 100, 1250])
def test_peak_velocity_is_independent_of_rate(rate):
    aperture = 10 + 5 * np.cos(2 * np.pi * 6 * (np.arange(2 * rate) / rate - 0.004))
    row = find_gestures(aperture, [[0.88, 0.96]], rate=rate).iloc[0]
    assert row["closing_peak_velocity"] == pytest.approx(60 * np.pi, rel=0.005)


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 10_000), st.integers(0, 120), st.sampled_from([20, 100]))
def test_landmarks_are_ordered_or_explained(seed, frame_count, rate):
    rng = np.random.default_rng(seed)
    signal = rng.normal(0, 3, frame_count).round()
    signal[rng.random(frame_count) < 0.03] = np.nan
    intervals = np.sort(rng.uniform(-2, frame_count + 2, (8, 2))) / rate
    for method in ("signed", "mview"):
        table = find_gestures(signal, intervals, rate=rate, method=method)
        assert not (np.diff(table[COLUMNS]) < 0).any()
        assert (table[COLUMNS].isna().any(axis=1) == (table["problem"] != "")).all()


def test_mview_method_matches_reference(shared):
    reference = pd.read_csv(shared / "gestures/landmarks.csv")
    for (file, name), tokens in reference.groupby(["file", "signal"]):
        sensors = kt.read_sensors(shared / "data/articulatory/formats/mview-mat" / file)
        points = sensors.select(name.split("-")).points
        signal = (
            np.linalg.norm(points[:, 0] - points[:, 1], axis=1) if "-" in name else points[:, 0]
        )
        table = find_gestures(signal, tokens, rate=sensors.rate, method="mview")
        np.testing.assert_allclose(table[COLUMNS], tokens[COLUMNS], atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"rate": 0},
        {"method": "other"},
        {"threshold": 20},
        {"cutoff": 0},
        {"cutoff": 20, "method": "mview"},
        {"signal": np.zeros((150, 2, 2))},
        {"intervals": [[0.7, 0.1]]},
        {"intervals": [0.1, 0.2, 0.3]},
    ],
)
def test_invalid_argument_is_named(options, raises_input_error):
    with raises_input_error(next(iter(options))):
        find_gestures(
            **{"signal": make_aperture(), "intervals": [[0.7, 0.8]], "rate": 100} | options
        )
