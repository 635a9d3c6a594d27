from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.workflows import analyze_gestures

LANDMARKS = ["GONS", "PVEL", "NONS", "MAXC", "NOFFS", "PVEL2", "GOFFS"]
PHONES = [
    (0.2, 0.45, "a"),
    (0.45, 0.55, "p"),
    (0.55, 0.65, "l"),
    (0.65, 0.95, "a"),
    (0.95, 1.05, "k"),
]


def make_recording(source="speaker/plak", names=("UL", "LL", "TT", "TD"), tongue_x=(-10, -45)):
    """Constrict the lips at 0.5 s, the tip at 0.6 s and the dorsum at 1 s."""
    times = np.arange(300) / 200
    points = np.tile([[10.0, 12], [8, -12], [tongue_x[0], -5], [tongue_x[1], 0]], (300, 1, 1))
    for sensor_index, center in ((1, 0.5), (2, 0.6), (3, 1.0)):
        points[:, sensor_index, 1] += 8 * np.exp(-(((times - center) / 0.08) ** 2))
    tiers = {"phones": pd.DataFrame(PHONES, columns=["start", "end", "label"])}
    return kt.Sensors(points, names, rate=200, axes=("front", "up"), source=source, tiers=tiers)


def test_signals_and_lags_match_constructed_timing():
    table = analyze_gestures(make_recording()).table
    assert table["signal"].tolist() == ["LA", "TT", "TD"]
    np.testing.assert_allclose(table["MAXC"], [0.5, 0.6, 1.0], atol=0.002)
    np.testing.assert_allclose(table["maxc_lag"], [0.1, np.nan, np.nan], atol=0.002)
    np.testing.assert_allclose(table["c_center"], [0.55, 0.55, 1.0], atol=0.002)
    assert table["cluster_size"].tolist() == [2, 2, 1]
    first, anchor = table.iloc[0], table["NONS"][2]
    duration = first["gesture_duration"]
    assert first["overlap"] == pytest.approx((duration - 0.1) / (duration + 0.1), abs=0.01)
    assert first["plateau_lag"] == pytest.approx(0.1 - first["plateau_duration"], abs=0.002)
    lags = first[["left_edge_lag", "c_center_lag", "right_edge_lag"]].astype(float)
    np.testing.assert_allclose(lags, anchor - np.array([0.5, 0.55, 0.6]), atol=0.002)


def test_only_selects_rows_without_changing_lags():
    table = analyze_gestures(make_recording(), only="p").table
    pd.testing.assert_frame_equal(table, analyze_gestures(make_recording()).table[:1])


def test_cluster_ends_between_repetitions_of_one_word():
    recording = make_recording()
    words = [(0.2, 0.55, "lap"), (0.55, 1.05, "lap")]
    recording.tiers["words"] = pd.DataFrame(words, columns=["start", "end", "label"])
    table = analyze_gestures(recording).table
    assert table["cluster_size"].tolist() == [1, 1, 1]
    np.testing.assert_allclose(table["c_center"], [0.5, 0.6, 1.0], atol=0.002)


@pytest.mark.parametrize("label", ["breath", "h", "spn"])
def test_anchor_requires_vowel(label):
    recording = make_recording()
    recording.tiers["phones"].loc[3, "label"] = label
    assert analyze_gestures(recording).table["c_center_lag"].isna().all()


@pytest.mark.parametrize(
    "names", [("TT", "TM", "TB"), ("TT", "TD", "TB"), ("TongueTip", "TongueMid", "TongueBack")]
)
def test_excluded_tip_does_not_change_velar_sensor(names):
    recording = make_recording()
    points = recording.points[:, [2, 2, 3]] + [[0, 0], [-18, 5], [0, 0]]
    table = analyze_gestures(replace(recording, points=points, names=names), exclude=names[0]).table
    assert (table["signal"][2], table["MAXC"][2]) == (names[2], pytest.approx(1, abs=0.002))


@pytest.mark.parametrize("per", ["token", "frame"])
def test_vowels_are_inferred_from_all_recordings_of_speaker(per):
    recordings = [make_recording("speaker/first"), make_recording("speaker/second")]
    recordings[0].tiers["phones"]["label"] = ["dh", "@", "k", "a", "t"]
    recordings[1].tiers["phones"]["label"] = ["y", "e", "s", "t", "a"]
    table = kt.workflows.measure_recordings(recordings, per=per, only="vowels").table
    assert set(table["label"]) == {"@", "a", "e"}


def test_frames_after_nested_interval_keep_enclosing_label():
    recording = make_recording()
    recording.tiers["phones"].loc[5] = 0.7, 0.75, "creak"
    table = kt.workflows.measure_recordings(recording, per="frame").table
    assert table["label"][[135, 145, 160, 250]].tolist() == ["a", "creak", "a", "#"]


def test_shared_gesture_has_no_lag():
    table = analyze_gestures(make_recording(), signal={"p": "TT"}).table
    assert table["shared"].tolist() == [True, True, False]
    assert np.isnan(table["onset_lag"][0])


@pytest.mark.parametrize(("signal", "expected"), [("ll", "LL"), ("LLy", "LLy"), ("UL-LL", "UL-LL")])
def test_named_signal_applies_to_selected_labels(signal, expected):
    row = analyze_gestures(make_recording(), only="p", signal=signal).table.iloc[0]
    assert (row["signal"], row["MAXC"]) == (expected, pytest.approx(0.5, abs=0.002))


def test_unknown_signal_is_rejected(raises_input_error):
    with raises_input_error("signal", "JAW", match="UL, LL, TT, TD"):
        analyze_gestures(make_recording(), signal="JAW")


def test_missing_sensor_is_row_with_reason():
    table = analyze_gestures(make_recording().select(["TT", "TD"])).table
    assert table["problem"].tolist() == ["no lips sensor", "", ""]
    assert table["c_center"].isna().tolist() == [True, True, False]


def test_late_start_and_skipped_frames_keep_recording_times():
    recording = make_recording()
    table = analyze_gestures(recording[np.r_[10:160, 165:300]]).table
    expected = analyze_gestures(recording).table
    np.testing.assert_allclose(table[LANDMARKS], expected[LANDMARKS], atol=0.002)


def test_sensors_are_selected_per_speaker():
    recordings = [make_recording("one/a"), make_recording("one/b")]
    recordings.append(make_recording("two/c", ("UL", "LL", "T1", "T2")))
    table = analyze_gestures(recordings).table
    assert table["session"].tolist() == ["a"] * 6 + ["c"] * 3
    assert table["signal"].tolist() == ["LA", "TT", "TD"] * 2 + ["LA", "T1", "T2"]
    assert table["token"].tolist() == [1, 2, 4] * 3
    assert table["next"].tolist() == ["l", "a", "#"] * 3


def test_unlabelled_recording_is_rejected(raises_input_error):
    with raises_input_error("labels"):
        analyze_gestures(replace(make_recording(), tiers={}))


def test_trajectories_peak_at_half_of_normalized_time():
    samples = analyze_gestures(make_recording(), only="l").sample_trajectories(3)
    assert samples["value"][1] == pytest.approx(3, abs=0.02)
    assert samples["velocity"][0] > 10 > abs(samples["velocity"][1])


def test_figure_marks_landmarks_on_time_axis():
    analysis = analyze_gestures(make_recording())
    panels = kt.report.plot_gestures(analysis).axes
    assert [ax.get_ylabel().split("\n")[0] for ax in panels] == [
        "Lip aperture",
        "TT height",
        "TD height",
    ]
    assert panels[-1].get_xlabel() == "Time (s)"
    np.testing.assert_allclose(panels[1].lines[-1].get_xydata(), [[0.6, 3]], atol=0.01)


def test_score_reproduces_lip_closure_on_learned_map():
    recording = make_recording().select(["UL", "LL"])
    frames = kt.workflows.measure_recordings(recording, per="frame").table
    (score,) = kt.workflows.build_gesture_scores(analyze_gestures(recording)).values()
    forward = kt.Linear().fit(frames[["LLy"]], frames[["LA"]])
    with pytest.warns(kt.control.SimulationWarning):
        run = kt.simulate(score, forward)
    assert run["time"][run["LA"].idxmin()] == pytest.approx(0.5, abs=0.04)
    assert run["LA"].min() < 20


def test_scores_use_one_palate_estimate_for_all_subsets():
    recordings = [make_recording(f"speaker/{name}") for name in ("low", "high")]
    for offset, recording in enumerate(recordings):
        recording.points[:, 2:, 0] += np.linspace(-8, 8, 300)[:, None]
        recording.points[:, 2:, 1] += 3 * offset
        recording.labels["block"] = offset
    expected, actual = (
        kt.workflows.build_gesture_scores(analyze_gestures(recordings, by=by))["low"].gestures
        for by in ((), "block")
    )
    assert len(expected) > 2
    assert [item.target for item in actual] == [item.target for item in expected]


@pytest.mark.parametrize("rate", [100, 250, 1250])
@pytest.mark.parametrize("frequency", [6, 8])
def test_linear_gesture_frequency_is_recovered_from_landmarks(rate, frequency):
    phases = 2 * np.pi * frequency * (np.arange(1.5 * rate)[:, None] / rate - [0.353, 0.7]).clip(0)
    aperture = 20 + ((1 + phases) * np.exp(-phases)) @ [12, -12]
    points = np.zeros((len(aperture), 2, 2))
    points[:, 0, 1] = aperture
    tiers = make_recording().tiers
    recording = kt.Sensors(points, ("UL", "LL"), rate=rate, axes=("front", "up"), tiers=tiers)
    table = analyze_gestures(recording, only="p", dynamics="linear").table
    fits = kt.measure.fit_gesture_dynamics(aperture, table, rate=rate)
    for actual in (table.loc[0, ["closing_frequency", "opening_frequency"]], fits["frequency"]):
        np.testing.assert_allclose(actual.astype(float), frequency, rtol=0.03)


def test_cutoff_above_nyquist_frequency_is_rejected(raises_input_error):
    with raises_input_error("cutoff", 120, match="100 Hz"):
        analyze_gestures(make_recording(), low_pass=120)


def test_measure_velocities_match_analytic_derivative():
    options = {"only": "l", "n_samples": 5, "velocities": True}
    table = kt.workflows.measure_recordings(make_recording(), **options).table
    assert table["at"].tolist() == [0, 0.25, 0.5, 0.75, 1]
    offsets = table["time"] - 0.6
    expected = -16 * offsets / 0.08**2 * np.exp(-((offsets / 0.08) ** 2))
    np.testing.assert_allclose(table["TTy_velocity"], expected, rtol=0.01, atol=1e-6)
    np.testing.assert_allclose(table["TT_speed"], expected.abs(), rtol=0.01, atol=1e-6)
    np.testing.assert_allclose(table["LA_velocity"], -table["LLy_velocity"], rtol=0.01)
