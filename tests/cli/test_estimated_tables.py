"""Estimated values are never read back as measurements, from a file or from a directory."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt

CONTOUR_COUNT = 40


@pytest.fixture
def contours(cli):
    """Simulated contours with gaps in `in/c.csv`, and their model in `t.ktm`."""
    points = np.array(kt.TongueModel.reference().sample(CONTOUR_COUNT)).round(3)
    points[::3, 1] = np.nan
    labels = pd.DataFrame({"recording": [f"r{index // 4}" for index in range(CONTOUR_COUNT)]})
    Path("in").mkdir()
    kt.write_table(kt.Contours(points, labels, tip="last", y_up=True).to_frame(), "in/c.csv")
    cli("tongue", "fit", "in", "-o", "t.ktm")
    return kt.read_contours("in")


@pytest.fixture
def sensors(cli):
    """A simulated recording in `ema/s.csv`."""
    points = np.array(kt.TongueModel.reference().sample(50))[:, [8, 6, 5]].reshape(50, -1)
    columns = [f"{name}_{axis}" for name in ("TT", "TB", "TD") for axis in "xy"]
    table = pd.DataFrame(points, columns=columns).assign(time=np.arange(50) / 100)
    Path("ema").mkdir()
    kt.write_table(table.assign(F1=500 + 10 * table["TT_y"]), "ema/s.csv")
    return kt.read_sensors("ema")


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("command", ["predict", "fill"])
@pytest.mark.parametrize("step", [None, "convert", "polar"])
def test_directory_counts_each_measured_contour_once(cli, contours, command, suffix, step):
    cli("tongue", command, "t.ktm", "in", "-o", f"in/a{suffix}")
    if step:
        cli("convert", f"in/a{suffix}", "-o", f"in/b{suffix}", *["--polar"] * (step == "polar"))
    np.testing.assert_array_equal(kt.read_contours("in").points, contours.points)
    cli("tongue", "fit", "in", "-o", "second.ktm")
    assert kt.load("second.ktm").n_used_ == kt.load("t.ktm").n_used_


@pytest.mark.parametrize("is_filled", [False, True])
def test_directory_excludes_its_aligned_table(cli, contours, is_filled):
    kt.write_table(kt.Contours(contours.points + 2, tip="last", y_up=True).to_frame(), "in/d.csv")
    if is_filled:
        cli("tongue", "fill", "t.ktm", "in/d.csv", "-o", "in/filled.csv")
    moved = "in/filled.csv" if is_filled else "in/d.csv"
    cli("tongue", "align", moved, "--to", "in/c.csv", "-o", "in/aligned.csv")
    assert len(kt.read_contours("in")) == 2 * CONTOUR_COUNT


def test_palate_alignment_keeps_predictions_marked(cli, contours):
    cli("tongue", "predict", "t.ktm", "in", "-o", "p.csv")
    palate = kt.TongueModel.reference(n_points=40).sample(1)[:, 12:] + [0, 8]
    kt.write_table(kt.Contours(palate).to_frame(), "old.csv")
    kt.write_table(kt.Contours(palate + 3).to_frame(), "new.csv")
    palates = "--palate", "new.csv", "--to-palate", "old.csv"
    cli("tongue", "align", "p.csv", "--to", "in", *palates, "-o", "in/aligned.csv")
    filled = kt.read_contours("in/aligned.csv").filled
    assert filled[CONTOUR_COUNT:].all()
    assert not filled[:CONTOUR_COUNT].any()
    assert len(kt.read_contours("in")) == CONTOUR_COUNT


def test_filled_table_without_its_original_keeps_its_measurements(cli, contours):
    cli("tongue", "fill", "t.ktm", "in", "-o", "in/a.csv")
    kt.write_table(kt.Contours(contours.points + 2, tip="last", y_up=True).to_frame(), "in/c.csv")
    measured = kt.read_contours("in").measured().points
    np.testing.assert_allclose(measured, np.concatenate([contours.points, contours.points + 2]))


def test_named_copy_is_rejected_except_by_convert(cli, contours):
    cli("tongue", "fill", "t.ktm", "in", "-o", "a.csv")
    assert "repeats 40" in cli.get_error("tongue", "fit", "a.csv", "in/c.csv", "-o", "second.ktm")
    cli("convert", "a.csv", "in/c.csv", "-o", "both.csv")
    assert len(kt.read_contours("both.csv")) == 2 * CONTOUR_COUNT
    for paths in ("both.csv", ["a.csv", "in/c.csv"]):
        with pytest.raises(kt.InputError, match="count twice"):
            kt.TongueModel(3).fit(kt.read_contours(paths))


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "p.csv", "-o", "out.ktm"],
        ["adapt", "t.ktm", "p.csv", "-o", "out.ktm"],
        ["predict", "t.ktm", "p.csv", "-o", "out.csv"],
        ["fill", "t.ktm", "p.csv", "-o", "out.csv"],
        ["align", "p.csv", "--to", "in", "-o", "out.csv"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_commands_reject_predicted_contours(cli, contours, arguments):
    cli("tongue", "predict", "t.ktm", "in", "-o", "p.csv")
    assert "p.csv: every point is a model's prediction" in cli.get_error("tongue", *arguments)


@pytest.mark.parametrize("dropped_columns", [[], ["filled"]])
def test_predicted_dataframe_is_rejected(contours, dropped_columns):
    table = pd.concat(kt.tongue.reconstruct(kt.load("t.ktm"), contours).tables())
    table = table.drop(columns=dropped_columns)
    with pytest.raises(kt.InputError, match="prediction"):
        kt.TongueModel(3).fit(table)
    kt.write_table(table, "p.csv")
    assert kt.read_contours("p.csv").filled.all()
    with pytest.raises(kt.InputError):
        kt.read_sensors("p.csv")


def test_contours_predicted_from_sensors_are_not_measurements(cli, sensors):
    arguments = (
        "tongue",
        "predict",
        "reference",
        "ema",
        "--axes=front,up",
        "--sensors=TT,TB,TD",
        "-o",
    )
    cli(*arguments, "ema/p.csv")
    cli(*arguments, "second.csv")
    assert Path("second.csv").read_text() == Path("ema/p.csv").read_text()
    assert not kt.io.group_files_by_kind("ema").contours
    assert "prediction" in cli.get_error("tongue", "fit", "ema/p.csv", "-o", "t.ktm")


def test_map_predictions_add_no_rows_or_sensors(cli, sensors):
    inputs = "--inputs", "TT_x,TT_y", "--outputs", "F1"
    cli("learn", "ema", *inputs, "--learner", "linear", "-o", "m.ktm")
    cli("predict", "m.ktm", "ema", "--jacobian", "-o", "ema/p.csv")
    assert len(kt.read_table("ema")) == len(kt.read_sensors("ema")) == len(sensors)
    assert kt.read_sensors("ema/p.csv").names == sensors.names


def test_simulation_is_not_a_recording(cli, sensors):
    Path("runs").mkdir()
    cli("simulate", "--phones", "b aa", "-o", "runs/run.csv")
    shutil.copy("runs/run.csv", "ema")
    assert len(kt.read_table("ema")) == len(kt.read_sensors("ema")) == len(sensors)
    assert "LA" in kt.read_table("runs")
    with pytest.raises(kt.InputError):
        kt.read_sensors("runs/run.csv")


def test_predictions_named_with_their_inputs_are_rejected(cli, sensors):
    inputs = "--inputs", "TT_x,TT_y", "--outputs", "F1", "--learner", "linear"
    cli("learn", "ema", *inputs, "-o", "m.ktm")
    cli("predict", "m.ktm", "ema", "-o", "p.csv")
    error = cli.get_error("learn", "ema/s.csv", "p.csv", *inputs, "-o", "m.ktm")
    assert "p.csv: is the output of a model" in error


@pytest.mark.parametrize("name", ["s.parquet", "copy.csv"])
@pytest.mark.parametrize(
    "command", [["convert", "--low-pass=20"], ["measure", "--per=frame"], ["measure"]]
)
def test_derived_sensor_table_adds_no_frames(cli, sensors, command, name):
    Path("ema/s.lab").write_text("0.1 0.2 a\n0.2 0.3 t\n0.3 0.4 a\n")
    cli(*command, "ema", "--axes=front,up", "-o", f"ema/{name}")
    actual = kt.read_sensors("ema")
    np.testing.assert_array_equal(actual.points, sensors.points)
    assert set(actual.groups) == {"s"}
    with pytest.raises(kt.InputError, match="count twice"):
        kt.read_sensors(["ema/s.csv", f"ema/{name}"])


def test_table_of_other_recordings_is_kept(cli, sensors):
    kt.write_table(sensors[:30].to_frame(), "ema/other_speaker.csv")
    assert len(kt.read_sensors("ema")) == len(sensors) + 30


def test_directory_of_recordings_skips_its_gesture_table(cli, sensors):
    Path("ema/s.lab").write_text("0.1 0.2 a\n0.2 0.3 t\n0.3 0.4 a\n")
    cli("gestures", "ema", "--axes=front,up", "-o", "ema/gestures.csv")
    assert len(kt.read_sensors("ema")) == len(sensors)


def test_contour_statistics_are_not_sensors(cli, contours):
    cli("tongue", "measure", "in", "-o", "in/measures.csv")
    conditions = np.arange(CONTOUR_COUNT) // 4 % 2
    kt.write_table(kt.tongue.compare_contours(contours, conditions), "in/comparison.csv")
    assert not kt.io.group_files_by_kind("in").sensors
    for name in ("measures", "comparison"):
        with pytest.raises(kt.InputError):
            kt.read_sensors(f"in/{name}.csv")
