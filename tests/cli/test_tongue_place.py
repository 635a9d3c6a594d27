from pathlib import Path

import pandas as pd
import pytest

import kinetract as kt
from kinetract.cli.app import run_command_line


@pytest.fixture(scope="module")
def tongues():
    return kt.TongueModel.reference().sample(200, seed=4)


def write_contours(points, path):
    kt.write_table(kt.Contours(points).to_frame(), path)


def test_place_writes_table_and_report(cli):
    limits = ("--sensors", 4, "--reach", "8,55", "--spacing", 12, "--noise", 1)
    stdout = cli("tongue", "place", "reference", *limits, "-o", "at.csv", "--report", "page.html")
    expected = kt.tongue.place_sensors(sensors=4, reach=(8, 55), spacing=12, noise=1)
    assert pd.read_csv("at.csv")["from_tip_mm"].tolist() == expected.distances.tolist()
    for text in (stdout, Path("page.html").read_text()):
        assert f"{expected.error:.2f} mm RMS" in text
        assert "unnoticed slip of 3 mm" in text
    assert "simulated" in Path("page.html").read_text()


def test_tip_option_does_not_reverse_model(cli, tongues):
    write_contours(tongues, "last.csv")
    write_contours(tongues[:, ::-1], "first.csv")
    last, first = (
        cli("tongue", "place", "reference", f"{tip}.csv", "--tip", tip).splitlines()[1:]
        for tip in ("last", "first")
    )
    assert first == last


def test_training_contours_are_excluded_from_trial(cli, tongues):
    kt.save(kt.TongueModel(mapping="linear").fit(tongues[:150], tip="last"), "own.ktm")
    write_contours(tongues, "all.csv")
    write_contours(tongues[:150], "used.csv")
    assert "On 50 contours: " in cli("tongue", "place", "own.ktm", "all.csv")
    assert "that the model was made from" in cli("tongue", "place", "own.ktm", "used.csv")


def test_misplacement_onto_neighbor_has_finite_error(cli):
    options = ("--reach", "20,26", "--spacing", 3, "--noise", 0)
    assert "nan" not in cli("tongue", "place", "reference", *options).lower()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--tip", "first"), "tip at the last point"),
        (("--tip-offset", 10), "--tip-offset"),
        (("--reach", "10"), "--reach"),
        (("--reach", "near,far"), "--reach"),
        (("--sensors", 7), "do not fit"),
        (("-o", "places.xlsx"), ".csv"),
    ],
)
def test_invalid_arguments_are_rejected(cli, options, message):
    assert message in cli.get_error("tongue", "place", "reference", *options)


def test_fan_model_requires_tip_offset_and_outperforms_spline(cli, shared):
    directory = shared / "data/ultrasound/formats/aaa_cartesian"
    fan = kt.read_contours(directory / "it11-tongue-cart.tsv")
    kt.save(kt.TongueModel(mapping="linear").fit(fan), "fan.ktm")
    assert "--tip-offset" in cli.get_error("tongue", "place", "fan.ktm", "--tip", "first")
    options = ("--tip", "first", "--tip-offset", "15")
    actual = run_command_line(
        ["tongue", "place", "fan.ktm", str(directory / "it11-vowel-series.tsv"), *options]
    )
    assert actual["sensor_0_mm"] >= 15
    assert actual["placed_mm"] < actual["spline_mm"]
