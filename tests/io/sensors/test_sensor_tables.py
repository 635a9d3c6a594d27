"""Sensor tables and traces in the layouts that users write."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kinetract as kt
from kinetract.io.sensors.columns import estimate_rate


@pytest.fixture
def write_text(tmp_path):
    def write_file(text, name="table.csv"):
        (tmp_path / name).write_text(text.replace("|", "\n") + "\n", encoding="utf-8")
        return tmp_path / name

    return write_file


@pytest.mark.parametrize(
    "text",
    [
        "TTx,TTy,ULx,ULy|-15,2,10,5|-14,3,11,6",
        "UL_Z,TT_Z,TT_X,UL_X|5,2,-15,10|6,3,-14,11",
        "x.TT,y.TT,x.UL,y.UL|-15,2,10,5|-14,3,11,6",
        "TT x (cm),TT y (cm),UL x (cm),UL y (cm)|-1.5,.2,1,.5|-1.4,.3,1.1,.6",
        "TT_x,TT_y,UL_x,UL_y|cm,cm,[cm],(cm)|-1.5,.2,1,.5|-1.4,.3,1.1,.6",
        '"","TT.x","TT.y","UL.x","UL.y"|"1",-15,2,10,5|"2",-14,3,11,6',
        "Pellet,X,Y|TT,-15,2|TT,-14,3|UL,10,5|UL,11,6",
        "frame,coil,y_m,x_m|2,UL,.006,.011|1,TT,.002,-.015|1,UL,.005,.01|2,TT,.003,-.014",
    ],
)
def test_layouts_and_units(write_text, text):
    sensors = kt.read_sensors(write_text(text)).select(["TT", "UL"])
    assert sensors.unit == "mm"
    assert_allclose(sensors.points, [[[-15, 2], [10, 5]], [[-14, 3], [11, 6]]])


@pytest.mark.parametrize(
    "missing_fields", [",", "NA,NA", "NaN,4", "1000000,1000000", "1000,1000", "-9999,-9999"]
)
def test_missing_values_and_sentinels_become_nan(write_text, missing_fields):
    sensors = kt.read_sensors(
        write_text(f"ULx,ULy,TTx,TTy|10,5,-15,2|10,5,{missing_fields}|10,5,-14,3")
    )
    assert_allclose(sensors.points[:, 1], [[-15, 2], [np.nan, np.nan], [-14, 3]])


@pytest.mark.parametrize("scale", [1000, 10, 0.001])
def test_implausible_millimeter_range_requires_scale(write_text, raises_input_error, scale):
    millimetres = np.array([12, 8, -15, 2, -50, 10])
    path = write_text("ULx,ULy,TTx,TTy,TDx,TDy|" + ",".join(map(str, millimetres / scale)))
    with raises_input_error("scale"):
        kt.measure.midsagittal(kt.read_sensors(path), axes=["front", "up"])
    assert_allclose(kt.read_sensors(path, scale=scale).points.ravel(), millimetres)


@pytest.mark.parametrize(("scale", "unit"), [(1, "mm"), (10, None), (1000, None)])
def test_unit_plausibility_is_checked_with_two_sensors(write_text, scale, unit):
    lips = np.array([12, 8, 10, -18]) / scale
    assert kt.read_sensors(write_text("ULx,ULy,LLx,LLy|" + ",".join(map(str, lips)))).unit == unit


def test_explicit_unit_is_not_rescaled(write_text, raises_input_error):
    with raises_input_error("scale", 10):
        kt.read_sensors(write_text("TTx_cm,TTy_cm|1,2"), scale=10)
    path = write_text("x_cm,y_cm|0,1|-1,2")
    assert_allclose(kt.io.read_trace(path), [[0, 10], [-10, 20]])
    with raises_input_error("scale", 10):
        kt.io.read_trace(path, scale=10)


@pytest.mark.parametrize("header", ["Time (ms),TTx,TTy", "time,TTx,TTy|ms,mm,mm"])
def test_millisecond_times_are_converted(write_text, header):
    sensors = kt.read_sensors(write_text(f"{header}|0,1,2|4,1,2|8,1,2"))
    assert sensors.rate == 250
    assert_allclose(sensors.times, [0, 0.004, 0.008])


@pytest.mark.parametrize(
    ("frames", "times"), [((1, 2, 5), (0, 1, 4)), ((0, 1, 4), (0, 1, 4)), ((7, 8, 11), (7, 8, 11))]
)
def test_times_follow_the_frame_numbers(write_text, frames, times):
    sensors = kt.read_sensors(
        write_text("frame,TTx,TTy|{},1,2|{},1,2|{},1,2".format(*frames)), rate=100
    )
    assert_allclose(sensors.times * 100, times)
    assert list(sensors.breaks) == [True, False, True]


def test_equal_trial_names_in_two_files_are_disambiguated(write_text):
    paths = [write_text("trial,TTx,TTy|1,1,2|1,1,2", name) for name in ("ann.csv", "bo.csv")]
    assert list(kt.read_sensors(paths).groups) == ["ann/1", "ann/1", "bo/1", "bo/1"]


def test_carstens_columns_with_labels_are_read_as_table(write_text):
    sensors = kt.read_sensors(write_text("word,Ch1_X,Ch1_Z,Ch2_X,Ch2_Z|ʃu,1,2,0,0|ʃi,3,4,0,0"))
    assert list(sensors.labels["word"]) == ["ʃu", "ʃi"]
    assert sensors.missing.to_dict() == {"Ch1": 0, "Ch2": 2}


@pytest.mark.parametrize(("rate", "decimals"), [(400, 3), (480, 3), (1000 / 3, 6), (145.645, 6)])
def test_rate_is_estimated_from_rounded_times(rate, decimals):
    times = np.delete(np.arange(3000) / rate, 77).round(decimals)
    assert estimate_rate(np.diff(times)) == pytest.approx(rate, rel=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("TTx,TTy|1,2|3,4|1,oops|5,6", "line 4, column 'TTy'"),
        ("TTx,TTy|1,2|3,inf|5,6", "line 3, column 'TTy'"),
        ("TTx,TTy,TTz,ULx,ULy|1,2,3,4,5", "same axes"),
        ("TTx,TTy,tt_x|1,2,3", "same axis of TT"),
        ("TTx_cm,TTy|1,2", "for all or for none"),
        ("time,TTx,TTy|0,1,2|4,1,2|8,1,2", "not seconds"),
        ("time,sensor,x,y|0,TT,1,2|0,TT,3,4", "line 3: TT occurs twice"),
        ("time,sensor,x,y|0,TT,1,2|0,,3,4", "line 3: the sensor"),
        ("time,sensor,x,y|0,TT,1,2|,UL,3,4|0.1,TT,1,2", "line 3: the time"),
        ("file,time,sensor,x,y|ab,0,TT,1,2|Ab,0,UL,3,4", "line 3: the recording 'Ab' is also"),
        ("TTx,TTy", "no data"),
    ],
)
def test_invalid_table_error_names_cause(write_text, text, message):
    with pytest.raises(kt.InputError, match=f"table.csv.*{message}"):
        kt.read_sensors(write_text(text))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("PAL.DAT", "  -4000   4500| -20500  18000"),
        ("pal.dat", "-4 4.5|-20.5 18"),
        ("palate.csv", "Palate of S1||X;Z|-4;4,5|;|-20,5;18"),
        ("palate.csv", "y,x|cm,cm|.45,-.4|1.8,-2.05"),
    ],
)
def test_trace_layouts_and_units(write_text, name, text):
    assert_allclose(kt.io.read_trace(write_text(text, name)), [[-4, 4.5], [-20.5, 18]])


@pytest.mark.parametrize(
    ("text", "message"),
    [("x,y|1,2", "two or more"), ("x,y|-4000,4500|-9000,9000", "not in mm"), ("a,b|1,2", "x, y")],
)
def test_invalid_trace_is_rejected(write_text, text, message):
    with pytest.raises(kt.InputError, match=message):
        kt.io.read_trace(write_text(text))


@pytest.mark.parametrize("seed", range(5))
def test_long_table_with_shuffled_and_missing_rows(tmp_path, seed):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-50, 50, (12, 4, 3))
    labels = pd.DataFrame({"recording": np.repeat(["b", "a"], 6), "word": ["ʃu", None, "i"] * 4})
    table = kt.Sensors(points, tuple("ABCD"), labels, rate=50).to_frame()
    table["phi"] = rng.normal(size=len(table))
    table["side"] = table["sensor"] == "A"
    table = table.drop(index=9).sample(frac=1, random_state=seed)
    (table.sort_values("sensor") if seed % 2 else table).to_csv(tmp_path / "long.csv", index=False)
    sensors = kt.read_sensors(tmp_path / "long.csv").select(list("ABCD"))
    sensors = sensors[np.argsort(sensors.groups == "a", kind="stable")]
    points[2, 1] = np.nan
    assert_allclose(sensors.points, points)
    assert set(sensors.labels) == {"recording", "word", "time", "frame"}
    assert list(sensors.labels["word"].fillna("")) == ["ʃu", "", "i"] * 4


@pytest.mark.parametrize(("name", "step"), [("msec", 4), ("time_msec", 4), ("AudioTime[s]", 0.004)])
def test_time_column_aliases_give_the_rate(write_text, name, step):
    rows = "".join(f"{index * step:g},-10.5,3.5\n" for index in range(9))
    assert kt.read_sensors(write_text(f"{name},TT_x,TT_y\n{rows}")).rate == 250


def test_milliseconds_at_1250_hz_are_not_read_as_seconds(write_text):
    rows = "".join(f"{index * 0.8:g},-10.5,3.5\n" for index in range(9))
    with pytest.raises(kt.InputError, match="not seconds"):
        kt.read_sensors(write_text(f"time,TT_x,TT_y\n{rows}"))


@pytest.mark.parametrize("name", ["vTT", "vel_TT", "TT_angle"])
def test_derived_columns_are_not_sensors(write_text, name):
    text = f"TT_x,TT_y,{name}_x,{name}_y\n" + "-10.5,3.5,80.5,2.5\n" * 3
    assert kt.read_sensors(write_text(text)).names == ("TT",)


def test_carstens_text_with_sorted_columns_masks_only_unused_channels(write_text):
    fields = ["X", "Y", "Z", "phi", "theta", "RMS", "Extra"]
    names = [f"Ch{channel}_{field}" for channel in (1, 2, 3) for field in fields]
    row = [0.0] * 7 + [5.5, 6.5, 7.5, 30, 40, 2, 0] + [0, 0, 0, 30, 40, 2, 0]
    table = pd.DataFrame([row] * 4, columns=names).sort_index(axis=1, key=lambda i: i.str.lower())
    sensors = kt.read_sensors(write_text(table.to_csv(index=False, sep="\t"), "sweep.txt"))
    assert_allclose(sensors.points[0], [[np.nan] * 3, [5.5, 6.5, 7.5], [0, 0, 0]])


def test_carstens_text_with_nonzero_spare_values_is_not_contours(write_text):
    values = np.random.default_rng(0).normal([-20, 5, 60, 150, -80, 9, 0.5], 2, (6, 12, 7))
    text = pd.DataFrame(values.reshape(6, -1)).to_csv(index=False, header=False, sep="\t")
    path = write_text(text, "sweep.txt")
    with pytest.raises(kt.InputError, match="carstens-txt"):
        kt.read_contours(path)
    assert_allclose(kt.read_sensors(path, format="carstens-txt").points, values[..., :3])
