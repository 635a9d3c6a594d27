import base64
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.report.viewer import page

AXES = ("--axes", "front,up", "--scale", 1)


def read_clips(path="page.html"):
    text = Path(path).read_text(encoding="utf-8")
    return json.loads(re.search('<script type="application/json">(.*?)</script>', text)[1])


def decode_array(text, dtype="<f4"):
    return np.frombuffer(base64.b64decode(text), dtype)


def find_item(items, **properties):
    (match,) = (item for item in items if properties.items() <= item.items())
    return match


@pytest.fixture
def sensor_table(cli):
    """Write ema.csv and ema.lab: three tongue sensors that rise and fall at 2 Hz."""
    times = np.arange(200) / 100
    table = pd.DataFrame({"time": times})
    for name, x, y in (("TT", -10, 0), ("TB", -28, 8), ("TD", -45, 7)):
        table[f"{name}_x"] = x + np.sin(times)
        table[f"{name}_y"] = y - 4 * np.cos(4 * np.pi * times)
    table.to_csv("ema.csv", index=False)
    Path("ema.lab").write_text("0.5 0.7 a\n0.7 0.8 t\n0.8 1.0 a\n")
    return table


def test_command_matches_the_python_call_and_the_contour_prediction(cli, sensor_table):
    cli("view", "ema.csv", *AXES, "--distances", "10,30,47", "-o", "page.html")
    options = {"axes": ["front", "up"], "scale": 1}
    kt.workflows.build_viewer("ema.csv", distances=[10, 30, 47], **options).write("call.html")
    (clip,), (expected_clip,) = read_clips(), read_clips("call.html")
    assert clip | {"notes": []} == expected_clip | {"notes": []}

    sensors = kt.workflows.read_session("ema.csv", **options)[0]
    expected = kt.tongue.FleshModel(distances=[10, 30, 47]).fit(sensors).predict(sensors)
    contours = decode_array(find_item(clip["shapes"], kind="estimate")["values"])
    np.testing.assert_allclose(contours, expected.ravel(), atol=1e-3)
    speed = decode_array(find_item(clip["trajectories"], name="TT speed")["values"])
    assert np.nanmax(speed) == pytest.approx(16 * np.pi, rel=0.01)


def test_filtered_contours_are_those_of_tongue_predict(cli, sensor_table):
    column = next(name for name in sensor_table if name.startswith("TB"))
    sensor_table.loc[60, column] += 40  # A tracking failure, which filtering must not spread.
    kt.write_table(sensor_table, "failure.csv")
    options = *AXES, "--low-pass", 10, "--sensors", "TT,TB,TD", "--distances", "10,30,47"
    cli("view", "failure.csv", *options, "-o", "page.html")
    cli("tongue", "predict", "reference", "failure.csv", *options, "-o", "contours.csv")
    contours = decode_array(find_item(read_clips()[0]["shapes"], kind="estimate")["values"])
    expected = kt.read_table("contours.csv")[["x", "y"]].to_numpy()
    np.testing.assert_allclose(contours, expected.ravel(), atol=0.01)


def test_landmarks_are_those_of_the_gestures_command(cli, sensor_table):
    cli("gestures", "ema.csv", *AXES, "-o", "default.csv")
    cli("gestures", "ema.csv", *AXES, "--signal", "t=TD", "--threshold", 0.4, "-o", "chosen.csv")
    for path, name, options in (
        ("default.csv", "TT y", []),
        ("chosen.csv", "TD y", ["--gestures", "chosen.csv"]),
    ):
        cli("view", "ema.csv", *AXES, "--no-contour", *options, "-o", "page.html")
        (gesture,) = find_item(read_clips()[0]["trajectories"], name=name)["gestures"]
        expected = kt.read_table(path).loc[0, "GONS":"GOFFS"].to_numpy(dtype=float)
        np.testing.assert_allclose(gesture["times"], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("ema.csv --scale 1", "--axes"),
        ("untimed.csv --scale 1 --axes front,up", "--rate"),
        ("ema.csv --scale 1 --axes front,up --channel 1", "--channel has no effect"),
        ("ema.csv --scale 1 --axes front,up --tip first", "--tip has no effect"),
        ("ema.csv --scale 1 --axes front,up --no-contour --distances 1,2,3", "--distances has no"),
        ("ema.csv --scale 1 --axes front,up --gestures untimed.csv", "MAXC"),
    ],
)
def test_missing_and_unused_options_are_named(cli, sensor_table, arguments, expected):
    sensor_table.drop(columns="time").to_csv("untimed.csv", index=False)
    assert expected in cli.get_error("view", *arguments.split(), "-o", "page.html")


def test_page_never_replaces_data_or_exceeds_the_limit(cli, sensor_table, monkeypatch):
    assert "would be overwritten" in cli.get_error("view", "ema.csv", *AXES, "-o", "ema.lab")
    monkeypatch.setattr(page, "MAX_PAGE_BYTES", 10_000)
    assert "limit of 0.01 MB" in cli.get_error("view", "ema.csv", *AXES, "-o", "page.html")


def test_contours_are_split_by_recording_sorted_by_time_and_marked_if_filled(cli):
    points = np.arange(4)[:, None, None] + np.array([[0.0, 0], [20, 15], [45, 5]])
    labels = pd.DataFrame({"recording": ["b", "a", "b", "a"], "time": [0.2, 1.0, 0.1, 1.1]})
    filled = np.zeros((4, 3), bool)
    filled[2, 1] = True
    kt.write_table(kt.Contours(points, labels, filled=filled).to_frame(), "tongue.csv")
    Path("palate.dat").write_text("0 20\n20 25\n40 18\n")
    cli("view", "tongue.csv", "--palate", "palate.dat", "-o", "page.html")
    clip = find_item(read_clips(), name="b")
    assert decode_array(clip["times"], "<f8").tolist() == [0.1, 0.2]
    shapes = {shape["kind"]: decode_array(shape["values"]) for shape in clip["shapes"]}
    np.testing.assert_array_equal(shapes["estimate"], points[[2, 0]].ravel())
    assert np.flatnonzero(np.isnan(shapes["contour"])).tolist() == [2, 3]
    assert shapes["wall"].tolist() == [0, 20, 20, 25, 40, 18]


def test_single_contours_share_one_timeline(cli):
    labels = pd.DataFrame({"recording": ["r1", "r2", "r3"], "time": 0.5, "label": ["i", "i", "u"]})
    contours = kt.Contours(kt.TongueModel.reference().sample(3), labels)
    kt.workflows.build_viewer(contours).write("page.html")
    (clip,) = read_clips()
    assert not clip["hasTimes"]
    assert find_item(clip["tiers"], name="label")["tokens"] == [
        {"start": -0.5, "end": 1.5, "label": "i"},
        {"start": 1.5, "end": 2.5, "label": "u"},
    ]


def test_simulation_has_the_tract_and_its_sound(cli):
    scores = [kt.control.score_from_phones(phones) for phones in ("iy", "b aa b")]
    simulations = kt.workflows.simulate_scores(scores)
    kt.write_table(simulations.table, "runs.csv")
    cli("view", "runs.csv", "-o", "page.html")
    clip, run = read_clips()[1], simulations.runs[1][1]
    outline = decode_array(find_item(clip["shapes"], kind="contour")["values"])
    np.testing.assert_allclose(outline, kt.VocalTract().outline(run).lower.ravel(), atol=1e-3)
    samples = decode_array(clip["audio"]["samples"], "<i2")
    assert np.corrcoef(samples, kt.synthesize_audio(run).samples)[0, 1] > 0.999
    assert "--rate has no effect" in cli.get_error("view", "runs.csv", "--rate", 9, "-o", "a.html")


def test_simulation_of_a_speaker_shows_its_sensors(cli):
    run = pd.DataFrame(
        {"time": [0, 0.005], "ULx": [1, 2], "ULy": [3, 4], "LA": 9, "outside": False}
    )
    kt.workflows.build_viewer(run).write("page.html")
    (clip,) = read_clips()
    markers = find_item(clip["shapes"], names=["UL"])
    assert decode_array(markers["values"]).tolist() == [1, 3, 2, 4]
    assert clip["audio"] is None
