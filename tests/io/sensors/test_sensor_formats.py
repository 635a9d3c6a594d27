"""Generated files of each format, clean and as spreadsheets and Windows save them."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kinetract as kt
from tests.io.sensors import sensor_files as files


def assert_round_trip(sensor_file, **options):
    sensors = kt.read_sensors(sensor_file.path, **options)
    assert (sensors.format, sensors.unit) == (sensor_file.format, "mm")
    assert [name.lower() for name in sensors.names] == [name.lower() for name in sensor_file.names]
    assert sensors.rate == (sensor_file.rate and pytest.approx(sensor_file.rate))
    assert_allclose(sensors.points, sensor_file.points, atol=1e-5)
    return sensors


@pytest.mark.parametrize("frames", [7, 333])
@pytest.mark.parametrize("format_name", files.WRITERS)
def test_format_is_recognised_and_read(tmp_path, format_name, frames):
    sensor_file = files.WRITERS[format_name](tmp_path, frames=frames)
    assert set(assert_round_trip(sensor_file).groups) <= {sensor_file.path.stem, "take"}
    assert_round_trip(sensor_file, format=sensor_file.format)
    assert_allclose(kt.read_sensors(tmp_path).points, sensor_file.points, atol=1e-5)


@pytest.mark.parametrize("sensors", [8, 16, 24])
@pytest.mark.parametrize(
    "format_name", ["AG501", "AG500", *list(files.TEXT)[:3], "EST text", "MVIEW"]
)
def test_other_numbers_of_channels(tmp_path, format_name, sensors):
    assert_round_trip(files.WRITERS[format_name](tmp_path, sensors=sensors))


def replace_delimiter(text, separator):
    """The text with another separator, and each row as long as the longest."""
    rows = [re.split("[\t,]", line) for line in text.splitlines()]
    if " \t" in text:  # A track, whose words and channels are separated by spaces.
        rows = [line.split() for line in text.splitlines()]
    width = max(map(len, rows))
    return "".join(separator.join(row + [""] * (width - len(row))) + "\n" for row in rows)


TEXT_VARIANTS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no last line end": lambda text: text.removesuffix("\n"),
    "tabs": lambda text: replace_delimiter(text, "\t"),
    "commas": lambda text: replace_delimiter(text, ","),
    "semicolons": lambda text: replace_delimiter(text, ";"),
    "decimal commas": lambda text: re.sub(r"(?<=\d)\.(?=\d)", ",", replace_delimiter(text, ";")),
    "tabs and decimal commas": lambda text: re.sub(
        r"(?<=\d)\.(?=\d)", ",", replace_delimiter(text, "\t")
    ),
    "no trailing zeros": lambda text: re.sub(r"\.0+\b|(\.\d*[1-9])0+\b", r"\1", text),
    "upper case": str.upper,
    "lower case": str.lower,
    "empty lines": lambda text: text.replace("\n", "\n\n"),
    "empty rows": lambda text: replace_delimiter(text.replace("\n", "\n\n"), ";"),
    "title": lambda text: "Session 2, speaker ŋ\n\n" + text,
    "title row": lambda text: replace_delimiter("Session two\n" + text, ";"),
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
@pytest.mark.parametrize("format_name", files.TEXT)
def test_spreadsheet_and_windows_variants_give_same_result(tmp_path, format_name, variant):
    sensor_file = files.TEXT[format_name](tmp_path)
    sensor_file.path.write_bytes(
        TEXT_VARIANTS[variant](sensor_file.path.read_text("utf-8")).encode()
    )
    sensors = assert_round_trip(sensor_file)
    if format_name == "wide table" and variant != "upper case":
        assert list(sensors.labels["label"][:3]) == ["ʃ", "aː", "ŋ"]


def test_carstens_sensor_at_the_origin_is_not_an_unused_channel(tmp_path):
    points = files.simulate_trajectories(9, 8)
    points[:, 0], points[:, 1] = 0, np.nan
    assert_round_trip(files.write_ag501(tmp_path, points=points))


def test_ndi_reads_commented_header_and_missing_sentinel(tmp_path):
    sensor_file = files.write_ndi(tmp_path)
    text = sensor_file.path.read_text().replace("\t" * 7, "\t-3.697314E28" * 7)
    sensor_file.path.write_text(f"# {text}")
    assert assert_round_trip(sensor_file).times[0] == 0.0125


def test_microbeam_reordered_columns_are_matched_by_name(tmp_path):
    sensor_file = files.write_xrmb(tmp_path)
    names = files.PELLETS[::-1]
    header = "\t".join(["us", *(f"{name}{axis}_um" for name in names for axis in "xy")])
    sensor_file.path.write_text(f"{header}\n{sensor_file.path.read_text()}")
    sensors = kt.read_sensors(sensor_file.path)
    assert sensors.names == names
    assert_allclose(sensors.points, sensor_file.points)


def test_mocha_x_axis_points_backward(tmp_path):
    sensor_file = files.write_mocha(tmp_path)
    projected = kt.measure.midsagittal(kt.read_sensors(sensor_file.path).select(["TT", "TD"]))
    assert_allclose(projected.points, sensor_file.points[:, [4, 6]] * [-1, 1])


def test_mview_selects_traces_by_variable_name(tmp_path):
    trace = np.array([[0, 1.0], [np.nan, np.nan], [-9, 8], [-20, 12]])
    sensors = assert_round_trip(files.write_mview(tmp_path, phase=trace, palate=trace))
    assert_allclose(sensors.palate, trace[[0, 2, 3]])
    assert sensors.pharynx is None


def test_rate_is_required_if_absent_and_rejected_if_contradictory(tmp_path, raises_input_error):
    path = files.write_ag500(tmp_path).path
    with raises_input_error("rate"):
        _ = kt.read_sensors(path).times
    assert kt.read_sensors(path, rate=200).times[2] == 0.01
    with raises_input_error("rate", 200, match="1250 Hz"):
        kt.read_sensors(files.write_ag501(tmp_path).path, rate=200)


def test_times_require_rate_if_any_file_lacks_it(tmp_path, raises_input_error):
    combined = kt.read_sensors(
        [files.write_ag501(tmp_path, name="new").path, files.write_ag500(tmp_path).path]
    )
    with raises_input_error("rate", match="frame 40"):
        _ = combined.times


def test_track_requires_scale_and_axes(tmp_path, raises_input_error):
    path = tmp_path / "mngu0.ema"
    column_names = [f"T1_{part}" for part in ("px", "py", "pz", "ox", "oy", "oz")]
    rows = files.build_track_rows(np.tile([0.1, 2.5, -1, 0, 1, 0], (4, 1)), 200)
    files.write_track(path, rows, column_names, "<")
    with raises_input_error("scale"):
        kt.measure.midsagittal(kt.read_sensors(path))
    sensors = kt.read_sensors(path, scale=10)
    assert_allclose(sensors.points[0], [[1, 25, -10]], rtol=1e-6)
    with raises_input_error("axes"):
        kt.measure.midsagittal(sensors)
    with raises_input_error("scale", 10):
        kt.read_sensors(files.write_xrmb(tmp_path).path, scale=10)
