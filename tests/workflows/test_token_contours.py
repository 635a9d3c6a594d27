"""Selection of one contour per token."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt

TIMES = np.arange(150) / 100


@pytest.fixture
def frames(tmp_path, monkeypatch):
    """An arc whose radius rises from 0.5 s (GONS 0.516 s), with a label file that outlasts it."""
    monkeypatch.chdir(tmp_path)
    Path("ata.lab").write_text("0.5 0.7 a\n0.7 0.78 t\n2.0 2.2 a\n")
    angles = np.radians(np.linspace(160, 30, 11))
    radii = 40 - 3 * np.cos(4 * np.pi * TIMES)
    points = radii[:, None, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    labels = pd.DataFrame({"recording": "ata", "label": "say ata", "time": TIMES})
    return kt.Contours(points, labels, source="ata")


def test_fractions_select_measured_frames(frames):
    tokens = kt.workflows.extract_token_contours(frames[::-1], at=[0, 0.5], companions=["ata.lab"])
    np.testing.assert_array_equal(tokens.points[:4], frames.points[[50, 60, 70, 74]])
    assert tokens.labels.loc[3, ["label", "previous", "prompt"]].tolist() == ["t", "a", "say ata"]
    assert np.isnan(tokens.points[4:]).all()
    assert tokens.labels["problem"].tolist() == [""] * 4 + ["no frame at this time"] * 2


def test_landmark_follows_named_point(frames, raises_input_error):
    options = {"at": "gons", "only": ["t"], "companions": ["ata.lab"]}
    tokens = kt.workflows.extract_token_contours(frames, point=8, **options)
    np.testing.assert_array_equal(tokens.points, frames.points[[52]])
    with raises_input_error("point"):
        kt.workflows.extract_token_contours(frames, **options)


def test_repeated_annotation_gives_separate_tokens(frames):
    Path("ata.lab").unlink()
    annotated = replace(frames, labels=frames.labels.assign(annotation="a"))[np.r_[10:15, 60:71]]
    tokens = kt.workflows.extract_token_contours(annotated)
    assert tokens.labels["time"].tolist() == [0.12, 0.65]


@pytest.mark.parametrize("names", [("TT", "TB", "TD"), ("Ch1", "Ch2", "Ch3")])
def test_sensor_tokens_pass_through_sensors_and_are_marked(frames, names):
    positions = kt.TongueModel.reference().sample(50).mean(axis=0)[[8, 6, 5]]
    points = positions - np.cos(4 * np.pi * TIMES)[:, None, None] * [0, 2]
    sensors = kt.Sensors(points, names, rate=100, axes=("front", "up"), source="ata")
    tokens = kt.workflows.predict_token_contours(
        sensors, names=names, at="GONS", companions=["ata.lab"]
    )
    assert tokens.labels[["label", "time"]].to_numpy().tolist() == [["t", 0.52]]
    distances = np.linalg.norm(tokens.points[0, :, None] - points[52], axis=2)
    assert np.nanmin(distances, axis=0).max() < 0.5
    assert tokens.filled[0, 0] and np.isnan(tokens.points[0, -1]).all()
    sensors.points[52, 2, 1] -= 20
    tokens = kt.workflows.predict_token_contours(
        sensors, names=names, at="GONS", companions=["ata.lab"]
    )
    assert tokens.labels["problem"].tolist() == [f"{names[2]} mistracked"]
    assert np.isnan(tokens.points).all()
