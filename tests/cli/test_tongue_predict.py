import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.geometry.resampling import resample_contours
from kinetract.tongue import Transform

NAMES, SENSOR_INDICES = ("TT", "TB", "TD"), [8, 6, 4]
EMA = ("--sensors", "TT,TB,TD", "--axes", "front,up")


@pytest.fixture(scope="module")
def tongues():
    return kt.TongueModel.reference().sample(360, seed=3)


@pytest.fixture(scope="module")
def model(tongues):
    return kt.TongueModel([2, 5, 9], mapping="linear").fit(kt.Contours(tongues[:300], tip="last"))


@pytest.fixture
def predict(cli, model):
    """Predict contours with the fitted model; returns what was printed, and the table."""
    kt.save(model, "model.ktm")

    def run_predict(points, *options, model="model.ktm", **metadata):
        labels = pd.DataFrame({"label": [f"ʃ{index}" for index in range(len(points))]})
        kt.write_table(kt.Contours(points, labels, **metadata).to_frame(), "in.csv")
        stdout = cli("tongue", "predict", model, "in.csv", "-o", "out.csv", *options)
        return stdout, pd.read_csv("out.csv")

    return run_predict


def get_points(table, columns=("x", "y")):
    return table[list(columns)].to_numpy().reshape(table["contour"].nunique(), -1, 2)


def write_ema(path, points, *, rate=100, **labels):
    sensors = kt.Sensors(points, NAMES, pd.DataFrame(labels), rate=rate)
    kt.write_table(sensors.to_frame(), path)


def test_output_matches_model_prediction_and_std(predict, model, tongues):
    new = tongues[300:]
    stdout, table = predict(new, "--report", "page.html")
    expected, std = model.predict(new[:, [2, 5, 9]], return_std=True)
    np.testing.assert_allclose(get_points(table), expected, atol=1e-4)
    np.testing.assert_allclose(get_points(table, ("std_x", "std_y")), std, atol=1e-4)
    np.testing.assert_allclose(get_points(table, ("measured_x", "measured_y")), new)
    assert table["label"][11 * 7] == "ʃ7"
    assert set(table["point"][table["landmark"]]) == {2, 5, 9}
    error = np.sqrt(np.delete(np.sum((expected - new) ** 2, axis=2), [2, 5, 9], axis=1).mean())
    assert f"60 contours that the model did not use: {error:.2f} mm" in stdout
    assert f"{error:.2f} mm" in Path("page.html").read_text()
    assert "do not trust" not in stdout


def test_training_contours_are_not_reported_as_held_out(predict, tongues):
    assert "60 contours that the model did not use" in predict(tongues)[0]
    assert "300 contours that the model was made from" in predict(tongues[:300])[0]


def test_output_preserves_stored_point_order(predict, tongues):
    forward = get_points(predict(tongues[300:])[1])
    backward = get_points(predict(tongues[300:, ::-1], "--tip", "first")[1])
    np.testing.assert_allclose(backward[:, ::-1], forward, atol=2e-4)


def test_missing_landmarks_increase_std(predict, tongues):
    incomplete_points = tongues[300:].copy()
    incomplete_points[0], incomplete_points[1, 2] = np.nan, np.nan
    stdout, table = predict(incomplete_points)
    std = get_points(table, ("std_x", "std_y"))
    assert np.isnan(get_points(table)[0]).all()
    assert np.isfinite(get_points(table)[1:]).all()
    assert std[1, 0].sum() > std[2, 0].sum()
    assert "1 lack some landmarks, 1 lack all" in stdout


def test_landmark_only_input_produces_complete_contours(predict, tongues):
    stdout, table = predict(tongues[300:, [2, 5, 9]], "--report", "page.html")
    assert "cannot be measured" in stdout
    np.testing.assert_array_equal(get_points(table), get_points(predict(tongues[300:])[1]))


def test_translated_contours_are_flagged_outside(predict, tongues):
    stdout, table = predict(tongues[300:] + 40)
    assert "tongue adapt" in stdout
    assert table["outside"].all()


def test_reference_estimates_transform_from_landmarks_only(predict, tongues):
    moved = Transform.rigid(25, [60, -30])(tongues[:100])
    actual = get_points(predict(moved, model="reference", tip="last")[1])
    assert np.sqrt(np.sum((actual - moved) ** 2, axis=2).mean()) < 3
    others = np.setdiff1d(range(11), kt.TongueModel.reference().landmarks_)
    moved[:, others] += 2
    np.testing.assert_array_equal(
        get_points(predict(moved, model="reference", tip="last")[1]), actual
    )


def test_freehand_predictions_use_stored_points(predict, tongues):
    traces = np.full((200, 24, 2), np.nan)
    for index, trace in enumerate(traces):
        size = 18 + index % 7
        trace[:size] = resample_contours(tongues[index], size)[:: -1 if index % 5 == 0 else 1]
    kt.save(kt.TongueModel(4).fit(kt.Contours(traces[:150], corresponding=False)), "free.ktm")
    table = predict(traces[150:], model="free.ktm", corresponding=False)[1]
    actual, measured = get_points(table), get_points(table, ("measured_x", "measured_y"))
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(traces[150:]))
    assert np.nanmean(np.linalg.norm(actual - measured, axis=2), axis=1).max() < 2.5
    assert (table.groupby("contour")["landmark"].sum() == 4).all()


def test_sensors_give_timed_contours_with_flags(cli, tongues):
    points = tongues[:, SENSOR_INDICES].copy()
    points[5, 1] += [0, 30]
    write_ema("ema.csv", points)
    command = ("tongue", "predict", "reference", "ema.csv", *EMA)
    stdout = cli(*command, "-o", "assumed.csv", "--report", "page.html")
    assert "customary placement" in stdout
    assert "sensor left out" in Path("page.html").read_text()
    assert "customary" not in cli(*command, "--distances", "11,27,46", "-o", "measured.parquet")
    assumed, measured = pd.read_csv("assumed.csv"), pd.read_parquet("measured.parquet")
    assert measured["time"].iloc[-1] == 3.59
    assert (measured["extrapolated"] == (measured["from_tip"] > 46)).all()
    assert set(measured["contour"][measured["outside"]]) == {5}
    on_sensor = measured[measured["at_sensor"] == "TB"]
    np.testing.assert_allclose(on_sensor[["x", "y"]], points[:, 1], atol=0.02)
    assert assumed["std_x"].mean() > measured["std_x"].mean()
    reloaded = kt.read_contours("assumed.csv")
    assert (reloaded.points.shape, reloaded.tip, reloaded.y_up) == ((360, 21, 2), "first", True)


def test_speakers_are_grouped_by_directory_or_label(cli, tongues):
    speakers = {
        "a": tongues[:100, SENSOR_INDICES],
        "b": 1.2 * tongues[100:200, SENSOR_INDICES] + 30,
    }
    for name, points in speakers.items():
        write_ema(f"study/{name}/1.csv", points[:50])
        write_ema(f"study/{name}/2.csv", points[50:])
    write_ema(
        "all.csv", np.concatenate(list(speakers.values())), speaker=np.repeat(["a", "b"], 100)
    )
    expected = np.concatenate([kt.tongue.contours_from_sensors(one) for one in speakers.values()])
    for source in ("study", "all.csv"):
        cli("tongue", "predict", "reference", source, *EMA, "-o", "out.csv")
        np.testing.assert_allclose(get_points(pd.read_csv("out.csv")), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("ema.csv",), "with --sensors"),
        (("ema.csv", "--sensors", "TT"), "two or more"),
        (("ema.csv", "--sensors", "TT,TX", "--axes", "front,up"), "no sensor named TX"),
        (("ema.csv", *EMA, "--distances", "10,20"), "2 values for 3"),
        (("ema.csv", *EMA, "--y-axis", "up"), "--y-axis is only for contour files"),
        (("ema.csv", "untimed.csv", *EMA), "untimed.csv: the file has no frame rate"),
        (("dense.csv",), "tongue adapt"),
        (("traces.csv",), "freehand traces"),
        (("ema.csv", *EMA, "--tip", "first"), "--tip first"),
        (("dense.csv", "--distances", "10,20"), "--distances is only for sensor files"),
        (("dense.csv", *EMA), "dense.csv"),
        (("absent.csv",), "no such file"),
    ],
)
def test_invalid_arguments_are_rejected(cli, tongues, arguments, message):
    write_ema("ema.csv", tongues[:40, SENSOR_INDICES])
    write_ema("untimed.csv", tongues[:40, SENSOR_INDICES], rate=None)
    kt.write_table(kt.Contours(resample_contours(tongues[:9], 30)).to_frame(), "dense.csv")
    traces = kt.Contours(resample_contours(tongues[:9], 30), corresponding=False)
    kt.write_table(traces.to_frame(), "traces.csv")
    assert message in cli.get_error("tongue", "predict", "reference", *arguments, "-o", "out.csv")


def test_no_heavy_library_is_imported(predict, tongues):
    predict(tongues[300:])
    write_ema("ema.csv", tongues[:, SENSOR_INDICES])
    script = f"""
import sys
from kinetract.cli.app import main
main(["tongue", "predict", "model.ktm", "in.csv", "-o", "a.csv"])
main(["tongue", "predict", "reference", "ema.csv", *{EMA}, "-o", "b.csv"])
print(sorted({{"sklearn", "numba", "matplotlib", "scipy"}} & set(sys.modules)))
"""
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert process.stdout.splitlines()[-1] == "[]"


def test_ten_contours_adapt_a_model_to_a_moved_export(cli, shared):
    directory = shared / "data/ultrasound/formats/aaa_cartesian"
    vowels = kt.read_contours(directory / "it11-vowel-series.tsv")
    model = kt.TongueModel(4).fit(kt.read_contours(directory / "it11-tongue-cart.tsv"))
    kt.save(model.adapt(vowels, n_contours=10), "new.ktm")
    cli("tongue", "predict", "new.ktm", directory / "it11-vowel-series.tsv", "-o", "out.csv")
    residuals = get_points(pd.read_csv("out.csv")) - vowels.points
    assert np.sqrt(np.nanmean(np.sum(residuals**2, axis=2))) < 1.5


def test_reference_does_not_assume_point_order(cli, predict, tongues):
    forward = get_points(predict(tongues[:60], model="reference")[1])
    backward = get_points(predict(tongues[:60, ::-1], model="reference")[1])
    np.testing.assert_allclose(backward[:, ::-1], forward, atol=1e-3)
    kt.write_table(kt.Contours(tongues[:60, [9, 5, 2]]).to_frame(), "three.csv")
    arguments = ("tongue", "predict", "reference", "three.csv", "-o", "out.csv")
    assert "--tip" in cli.get_error(*arguments)
    cli(*arguments, "--tip", "first")
    np.testing.assert_allclose(get_points(pd.read_csv("out.csv")), backward, atol=1e-3)


def test_reversed_training_contours_are_not_reported_as_held_out(predict, tongues):
    assert "that the model was made from" in predict(tongues[:50, ::-1], "--tip", "first")[0]
