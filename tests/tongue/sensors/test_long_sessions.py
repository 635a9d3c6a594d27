"""The memory-bounded code paths for long sessions give the same results as the plain ones."""

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.io.files import File
from kinetract.io.sensors import large_table
from kinetract.tongue import FleshModel, leave_out_sensors
from kinetract.tongue.sensors.prior import FleshPrior

NAMES, AXES = ("TT", "TB", "TD"), ["front", "left", "up"]


@pytest.fixture(scope="module")
def points():
    shape = FleshPrior.from_tongue_model(None).shape
    sensors = shape.sample(400, np.random.default_rng(0))[:, [6, 15, 24]]
    points = np.insert(sensors, 1, 0.5, axis=2).round(3)
    points[150:260, 1] = np.nan
    return points


@pytest.fixture
def table(points):
    columns = [f"{name}_{axis}" for name in NAMES for axis in "xyz"]
    table = pd.DataFrame(points.reshape(400, -1), columns=columns)
    table.insert(0, "time", np.arange(400) / 100)
    return table.assign(item=np.repeat(["7", "8", "007", "x"], 100))


@pytest.fixture
def enable_blocks(monkeypatch):
    def enable():
        monkeypatch.setattr(large_table, "_MIN_FILE_BYTES", 0)
        monkeypatch.setattr(large_table, "_BLOCK_BYTES", 5000)

    return enable


@pytest.mark.parametrize(
    ("modify", "options", "uses_blocks"),
    [
        (lambda t: t, {}, True),
        (lambda t: t, {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}, True),
        (lambda t: t.iloc[:, ::-1], {"sep": "\t", "na_rep": "NA"}, True),
        (lambda t: t.assign(TB_filled=t.index % 7 == 0), {}, True),
        (lambda t: t.rename(columns=lambda name: name.replace("_x", "X")), {}, True),
        (lambda t: t.assign(item="é"), {"encoding": "cp1252"}, False),
        (lambda t: t, {"lineterminator": "\r"}, False),
    ],
)
def test_block_reader_matches_plain_reader(
    table, tmp_path, enable_blocks, modify, options, uses_blocks
):
    modify(table).to_csv(path := tmp_path / "in.csv", index=False, **options)
    expected = kt.read_sensors(path)
    enable_blocks()
    assert (large_table.read_large_table(File(path)) is not None) == uses_blocks
    actual = kt.read_sensors(path)
    np.testing.assert_array_equal(actual.points, expected.points)
    pd.testing.assert_frame_equal(actual.labels, expected.labels)
    assert (actual.names, actual.rate, actual.unit) == (expected.names, 100, "mm")


def test_block_reader_reports_line_in_whole_file(table, tmp_path, enable_blocks):
    table = table.astype({"TT_x": object})
    table.loc[350, "TT_x"] = "error"
    table.to_csv(tmp_path / "in.csv", index=False)
    enable_blocks()
    with pytest.raises(kt.InputError, match=r"\b35[012]\b"):
        kt.read_sensors(tmp_path / "in.csv")


def test_binary_blocks_and_in_place_projection_preserve_positions(points, tmp_path, monkeypatch):
    channels = np.zeros((400, 8, 7), "<f4")
    channels[:, :3, :3] = points
    header = b"AG50xDATA_V002\n00000128\nNumberOfChannels=8\nSamplingFrequencyHz=250\n"
    (tmp_path / "in.pos").write_bytes(header.ljust(128, b"\0") + channels.tobytes())
    monkeypatch.setattr("kinetract.io.sensors.carstens._BLOCK_BYTES", 5000)
    monkeypatch.setattr("kinetract.measure.sagittal._BLOCK_FRAME_COUNT", 64)
    (session,) = kt.workflows.read_session(tmp_path / "in.pos", axes=AXES)
    np.testing.assert_allclose(session.points[:, :3], points[..., ::2], atol=1e-5)
    assert np.isnan(session.points[:, 3:]).all()


def test_held_out_frames_index_the_whole_session(points, monkeypatch):
    monkeypatch.setattr("kinetract.tongue.sensors.validation.MAX_FIT_FRAMES", 150)
    sensors = kt.Sensors(points[..., ::2], NAMES, axes=("front", "up"))
    score = leave_out_sensors(FleshModel().fit(sensors), sensors)[2]
    distances = np.linalg.norm(score.contours - sensors.points[score.frames, :1], axis=2)
    assert score.frames.max() > 390
    assert distances.min(axis=1).max() < 0.05
