"""Sensor faults, exclusions, drift, dropouts and the palate estimate, on simulated sessions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d

import kinetract as kt
from kinetract.measure.autoregression import compute_scatter, fit_precisions, solve_missing

RATE, NAMES = 100, ("TT", "TB", "TD", "JAW", "UL", "LL")
CENTERS = np.array([[-14, 0], [-30, 8], [-46, 7], [-2, -12], [12, 8], [11, -16.0]])


def simulate_session(seconds=80):
    """Simulate sensors that share the jaw's movement and, on the tongue, a body movement."""
    noise = np.random.default_rng(0).normal(size=(seconds * RATE, 8, 2))
    sources = gaussian_filter1d(noise, 5, axis=0) * 4.2
    points = CENTERS + sources[:, :6] * np.c_[[1.5, 1, 1, 0.2, 0.7, 1]]
    points += sources[:, 6:7] * np.c_[[1.5, 1, 0.7, 1.5, 0, 2]]
    points += sources[:, 7:8] * np.c_[[2, 2.5, 2.5, 0, 0, 0]]
    return kt.Sensors(points, NAMES, rate=RATE, axes=("front", "up"), source="session")


def detach_tip(session, start):
    session.points[start:, 0] = CENTERS[0] + [0, -9] + (session.points[start:, 3] - CENTERS[3]) / 2
    return session


def assert_faults(session, expected):
    faults = kt.measure.check_sensors(session).faults
    assert faults[["sensor", "problem"]].to_numpy().tolist() == [row[:2] for row in expected]
    for actual, row in zip(faults[["start", "end"]].to_numpy(), expected, strict=True):
        np.testing.assert_allclose(actual, row[2:], atol=1.5)


@pytest.mark.parametrize("start", [15, 60])
def test_detached_sensor_is_found_even_if_it_is_the_majority(start):
    assert_faults(detach_tip(simulate_session(), start * RATE), [["TT", "detached", start, 80]])


def test_reglued_sensor_is_flagged_in_its_shorter_placement():
    session = simulate_session()
    session.points[:2000, 2, 0] -= 7
    assert_faults(session, [["TD", "reglued", 0, 20]])


def test_anatomy_determines_the_swapped_interval():
    session = simulate_session()
    session.points[:6000, :2] = session.points[:6000, 1::-1].copy()
    assert_faults(session, [["TT", "swapped", 0, 60], ["TB", "swapped", 0, 60]])


def test_head_shift_pause_and_slow_drift_are_not_faults():
    shifted, paused, drifting = (simulate_session() for _ in range(3))
    shifted.points[5000:] += [6, -4]
    paused.points[2000:7000] = paused.points[2000]
    drifting.points[:, 1, 0] += np.linspace(0, 5, 8000)
    for session in (shifted, paused, drifting):
        assert_faults(session, [])
    drift = kt.measure.check_sensors(drifting).drift.set_index("sensor")["range"]
    assert drift["TB"] == pytest.approx(5, abs=1.2)
    assert drift.drop("TB").max() < 2


def test_faults_span_recordings():
    session = detach_tip(simulate_session(), 5000)
    recordings = [
        kt.Sensors(points, NAMES, rate=RATE, source=f"r{index}.pos")
        for index, points in enumerate(np.split(session.points, [1501, 3003, 4502, 6001]))
    ]
    (fault,) = kt.measure.check_sensors(recordings).faults.itertuples()
    assert (fault.recording, fault.stop_frame) == ("r3", 8000)
    assert 4950 <= fault.start_frame <= 5000
    excluded = kt.measure.check_sensors(recordings, exclude=["ul:1-2@r1", "TT:49-"]).faults
    assert excluded[["start_frame", "stop_frame"]].to_numpy().tolist() == [
        [1601, 1702],
        [4900, 8000],
    ]


@pytest.mark.parametrize("text", ["TT:5-2", "TT:5", "XX:1-2", "TT@other", "TT:900-"])
def test_invalid_exclusion_is_rejected(raises_input_error, text):
    with raises_input_error("exclude"):
        kt.measure.check_sensors(simulate_session(10), exclude=text)


def test_correct_drift_removes_a_ramp_and_keeps_the_mean(raises_input_error):
    points = simulate_session(200).points
    drifting = points + np.linspace(-3, 3, len(points))[:, None, None]
    drifting[5000:5100, 0] = np.nan
    result = kt.measure.correct_drift(drifting, rate=RATE)
    assert np.sqrt(np.nanmean((np.asarray(result) - points) ** 2)) < 0.3
    np.testing.assert_allclose(result.points + result.drift, drifting)
    with raises_input_error("points"):
        kt.measure.correct_drift(points[:500], rate=RATE)


def test_faults_and_tracking_failures_are_not_drift():
    session = detach_tip(simulate_session(), 60 * RATE)
    session.points[3000:3060, 2] = 999
    assert kt.measure.correct_drift(session.points, rate=RATE).table["range"].max() < 2
    assert kt.measure.check_sensors(session).drift["range"].max() < 2


def test_tracking_failure_before_gap_does_not_bias_estimates():
    points = simulate_session(20).points
    gapped = points.copy()
    gapped[1000:1010, 1], gapped[998:1000, 1] = np.nan, points[998:1000, 1] + 30
    filled = kt.measure.fill_dropouts(gapped, rate=RATE)
    assert np.abs(filled - points)[1000:1010].max() < 1.5
    np.testing.assert_array_equal(filled[:1000], gapped[:1000])


def test_relative_and_absolute_paths_are_one_session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = ["speaker/a.csv", str(tmp_path / "speaker/b.csv")]
    recordings = [replace(simulate_session(2), source=source) for source in sources]
    assert len(kt.measure.check_sessions(recordings)) == 1


def test_banded_solution_equals_dense_gaussian_conditioning():
    rng = np.random.default_rng(0)
    scatter = compute_scatter(rng.normal(size=(200, 2)).cumsum(axis=0), np.arange(2, 200), 2)
    precisions = fit_precisions(scatter, 198, 2, 0.0)
    history_counts, values = np.r_[:7, :5], rng.normal(size=(12, 2))
    values[[0, 1, 5, 6, 7, 11], [0, 1, 0, 0, 1, 0]] = np.nan
    precision = np.zeros((24, 24))
    for frame, order in enumerate(np.minimum(history_counts, 2)):
        window, size = slice(2 * (frame - order), 2 * frame + 2), 2 * order + 2
        precision[window, window] += precisions[order, :size, :size]
    is_missing = np.isnan(values).ravel()
    covariance = np.linalg.inv(precision[np.ix_(is_missing, is_missing)])
    mean = -covariance @ precision[is_missing] @ np.nan_to_num(values).ravel()
    estimates, variances = solve_missing(values, history_counts, precisions)
    np.testing.assert_allclose(estimates.ravel()[is_missing], mean)
    np.testing.assert_allclose(variances.ravel()[is_missing], np.diag(covariance))


@pytest.mark.parametrize("scattered_fraction", [0, 0.2])
def test_fill_dropouts_is_accurate_and_calibrated(scattered_fraction):
    points = simulate_session().points
    gapped, is_gap = points.copy(), np.arange(len(points)) % 200 >= 160
    gapped[is_gap, 1] = gapped[:, 4] = np.nan
    gapped[np.random.default_rng(1).random(points.shape[:2]) < scattered_fraction] = np.nan
    filled, std = kt.measure.fill_dropouts(gapped, rate=RATE, return_std=True)
    errors = (filled - points)[is_gap, 1]
    assert errors.std() < 0.5 * points[:, 1].std(axis=0).mean()
    assert 0.85 < np.mean(np.abs(errors) < 1.96 * std[is_gap, 1]) < 0.995
    is_observed = np.isfinite(gapped)
    np.testing.assert_array_equal(filled[is_observed], points[is_observed])
    assert not std[is_observed].any()
    assert np.isnan(filled[:, 4]).all()
    assert np.isnan(kt.measure.fill_dropouts(gapped, rate=RATE, max_gap=0.3)[is_gap, 1]).all()


def test_fill_dropouts_is_calibrated_in_one_sentence():
    z_scores = []
    for points in np.split(simulate_session(30).points, 15):
        gapped = points.copy()
        gapped[90:110, 1] = np.nan
        filled, std = kt.measure.fill_dropouts(gapped, rate=RATE, return_std=True)
        z_scores.append((filled - points)[90:110, 1] / std[90:110, 1])
    assert 0.88 < np.mean(np.abs(z_scores) < 1.96) < 0.995


def test_fill_dropouts_is_independent_of_sensor_order():
    gapped = simulate_session(4).points
    gapped[50:70, 0] = gapped[200:225, 2] = gapped[300:302, 3:5] = np.nan
    expected = kt.measure.fill_dropouts(gapped, rate=RATE, return_std=True)
    actual = kt.measure.fill_dropouts(gapped[:, ::-1], rate=RATE, return_std=True)
    np.testing.assert_allclose(np.array(actual)[:, :, ::-1], expected, atol=1e-5)


@pytest.mark.parametrize("frame_count", [21, 30, 60])
@pytest.mark.parametrize("run_length", [1, 3, 100])
def test_fill_dropouts_accepts_short_runs(frame_count, run_length):
    gapped = simulate_session(1).points[:frame_count]
    gapped[0, 0] = gapped[-1, 1] = np.nan
    groups = np.arange(frame_count) // run_length
    result = kt.measure.fill_dropouts(gapped, rate=RATE, groups=groups, return_std=True)
    assert np.isfinite(result).all()


def test_estimated_palate_matches_the_trace_for_any_origin(shared):
    (recording,) = kt.workflows.read_session(
        shared / "data/articulatory/formats/mview-mat/JW14_TP007.mat"
    )
    estimate = np.asarray(kt.measure.estimate_palate(recording))
    assert np.abs(kt.measure.wall_distances(recording.palate[1:-1], estimate)).mean() < 1
    shifted = kt.measure.estimate_palate(
        replace(recording, points=recording.points + np.r_[70, -30])
    )
    np.testing.assert_allclose(shifted.points - [70, -30], estimate, atol=0.1)


def test_location_does_not_stick_to_a_corner():
    x = np.linspace(-28, -12, 161)
    tips = np.column_stack([x, np.zeros_like(x)])[:, None]
    palate = [[10, 10], [-20, 10], [-50, 25]]
    assert np.diff(kt.measure.constrictions(tips, palate)["TTCL"]).max() < -0.04


def test_measure_command_marks_faults_and_estimates(cli):
    session = detach_tip(simulate_session(), 6000)
    session.points[1000:1030, 1] = np.nan
    columns = [f"{name}_{axis}" for name in NAMES for axis in "xy"]
    table = pd.DataFrame(session.points.reshape(-1, 12), columns=columns)
    table.assign(time=session.times).to_csv("session.csv", index=False)
    options = "--axes", "front,up", "--fill-dropouts", "--exclude", "UL:20-30"
    cli("measure", "session.csv", *options, "-o", "out.csv", "--report", "out.html")
    table = pd.read_csv("out.csv", keep_default_na=False, na_values={"TTx": "", "ULx": ""})
    assert table["problem"][6000:].str.contains("TT detached").all()
    assert table["TTx"][6003:].isna().all()
    assert table.index[table["ULx"].isna()].tolist() == list(range(2000, 3001))
    assert table.index[table["TB_filled"]].tolist() == list(range(1000, 1030))
    assert table["palate_estimated"].all()
    recordings = kt.workflows.read_session("session.csv", axes=["front", "up"])
    expected = kt.workflows.measure_recordings(recordings, fill_dropouts=True, exclude="UL:20-30")
    np.testing.assert_allclose(table["TBx"], expected.table["TBx"], atol=1e-3)
    assert "quality" in [figure.name for figure in kt.report.measure_report(expected).pictures]

    assert kt.read_sensors("out.csv").missing["TB"] == 30
    values = kt.io.get_numeric_columns(kt.read_table("out.csv"), ["TBy", "TBCD", "TDy"])
    assert values[1000:1030].isna().all().tolist() == [True, True, False]

    cli("measure", "session.csv", "--axes", "front,up", "--correct-drift", "-o", "corrected.csv")
    with pytest.raises(kt.InputError):
        kt.read_sensors("corrected.csv")


def test_contours_are_predicted_without_the_detached_sensor():
    session = detach_tip(simulate_session(20), 1200)
    prediction = kt.workflows.predict_sensor_contours(session, names=NAMES[:3], n_points=9)
    table = pd.concat(prediction.generate_tables())
    assert (table["problem"][table["time"] >= 12] == "TT detached").all()
    assert (table["problem"][table["time"] < 11] == "").all()
    assert set(table["at_sensor"][table["time"] >= 12].dropna()) == {"TB", "TD"}
    disabled = kt.workflows.predict_sensor_contours(session, names=NAMES[:3], quality_control=False)
    assert set(disabled.problems) == {"", "TT mistracked"}  # The simulated detachment is a jump.


def test_velocities_next_to_a_filled_gap_are_marked_and_read_as_missing():
    session = simulate_session(20)
    session.points[1000:1030, 4] = np.nan
    table = kt.workflows.measure_recordings(session, fill_dropouts=True, velocities=True).table
    expected_rows = list(range(999, 1031))
    assert table["problem"][[999, 1030]].tolist() == ["UL velocity filled"] * 2
    columns = ["ULy_velocity", "UL_speed", "LA_velocity"]
    values = kt.io.get_numeric_columns(table, [*columns, "LLy_velocity", "ULy"])[1:-1]
    assert table[columns][1:-1].notna().all(axis=None)
    for column in columns:
        assert values.index[values[column].isna()].tolist() == expected_rows
    assert values[["LLy_velocity", "ULy"]].isna().sum().tolist() == [0, 30]


@pytest.mark.parametrize("rows", [{"per": "frame"}, {"n_samples": 11}])
def test_filled_values_do_not_change_unmarked_values_through_the_filter(shared, rows):
    path = shared / "data/articulatory/formats/mview-mat/JW11_TP007.mat"
    options = {"exclude": "T3:2-2.3", "low_pass": 10, "velocities": True, "formants": False} | rows
    expected, table = (
        kt.workflows.measure_recordings(
            kt.workflows.read_session(path), fill_dropouts=fill_dropouts, **options
        ).table
        for fill_dropouts in (False, True)
    )
    assert table["T3y"][table["T3_filled"]].count() > 10
    expected = expected.select_dtypes(float)
    np.testing.assert_array_equal(kt.io.get_numeric_columns(table, list(expected)), expected)


@pytest.mark.parametrize("fill_dropouts", [False, True])
def test_filter_does_not_spread_a_jump_or_its_estimate_into_contours(fill_dropouts, cli):
    session = simulate_session(20)
    session.points[500, 1, 1] -= 20
    kt.write_table(session.to_frame(), "session.csv")
    options = ["--axes", "front,up", "--sensors", "TT,TB,TD", "--low-pass", "10", "-o", "out.csv"]
    options += ["--fill-dropouts"] * fill_dropouts
    cli("tongue", "predict", "reference", "session.csv", *options)
    table = pd.read_csv("out.csv", low_memory=False)
    assert set(table["frame"][table["problem"].notna()]) == {499, 500, 501}
    session.points[499:502, 1] = np.nan
    expected = np.delete(kt.measure.smooth(session, 10).points[:, 1], [499, 500, 501], axis=0)
    np.testing.assert_allclose(table[table["at_sensor"] == "TB"][["x", "y"]], expected, atol=0.02)


@pytest.mark.parametrize(
    ("palate", "expected_count"), [(None, 2), (np.array([[10.0, 30], [-90, 30]]), 1)]
)
def test_all_commands_group_directories_by_the_same_rule(palate, expected_count):
    session = replace(simulate_session(20), palate=palate)
    recordings = [replace(session, source=source) for source in ("a/1", "b/2", "a/3")]
    results = (
        kt.workflows.measure_recordings(recordings).sessions,
        kt.workflows.predict_sensor_contours(recordings, names=NAMES[:3]).sessions,
        kt.tongue.fit_sessions(recordings, names=NAMES[:3]),
        kt.measure.check_sessions(recordings),
    )
    assert list(map(len, results)) == [expected_count] * 4


def test_jumps_in_different_recordings_do_not_delimit_one_failure():
    points = np.zeros((200, 1, 2))
    points[50:100], points[155:] = 15, 15
    labels = pd.DataFrame({"recording": np.repeat(["a", "b"], 100)})
    is_failed = kt.measure.tracking_failures(kt.Sensors(points, ("TT",), labels, rate=RATE))
    assert np.flatnonzero(is_failed).tolist() == [49, 50, 154, 155]


def test_contours_from_tracking_jumps_are_marked_or_filled():
    session = simulate_session(20)
    true_position = session.points[500, 1].copy()
    session.points[500, 1, 1] -= 20
    session.points[700, 4] += 20  # The lip sensor does not affect the contour.
    for fill_dropouts, expected in ((False, "TB mistracked"), (True, "TB filled")):
        result = kt.workflows.predict_sensor_contours(
            session, names=NAMES[:3], fill_dropouts=fill_dropouts
        )
        assert np.flatnonzero(result.problems != "").tolist() == [499, 500, 501]
        assert result.problems[500] == expected
    np.testing.assert_allclose(result.sessions[0].sensors.points[500, 1], true_position, atol=0.5)
