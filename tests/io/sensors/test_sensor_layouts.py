"""Properties of sensor readers: layouts, row order, recordings, axes, units and traces."""

import os

import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import kinetract as kt

from .sensor_files import write_ag500, write_wavefront, write_xrmb

# Front, left and up, in mm.
POSTURE = {"UL": (12, 1, 8), "LL": (10, 0, -16), "TT": (-16, 0, -3), "TD": (-52, 1, 2)}
COLUMN_PATTERNS = ["{sensor}_{axis}", "{sensor}{axis}", "{axis}.{sensor}", "{sensor} {axis} (cm)"]


def simulate_speech(frame_count=30, seed=0):
    noise = np.random.default_rng(seed).normal(0, (2, 0.3, 2), (frame_count, len(POSTURE), 3))
    return (np.array(list(POSTURE.values())) + noise).round(2)


def build_wide_table(points, pattern=COLUMN_PATTERNS[0], names=POSTURE):
    axes = "xyz"[: points.shape[2]]
    columns = [pattern.format(sensor=name, axis=axis) for name in names for axis in axes]
    values = points.reshape(len(points), -1) / (10 if "cm" in pattern else 1)
    return pd.DataFrame(values, columns=columns)


def save_mview(path, points, names=POSTURE, component_count=()):
    rows = [(name, 100.0, points[:, index], component_count) for index, name in enumerate(names)]
    fields = [(name, object) for name in ("NAME", "SRATE", "SIGNAL", "NCOMPS")]
    scipy.io.savemat(path, {"data": np.array(rows, dtype=fields)})
    return path


@pytest.mark.parametrize("layout", [*COLUMN_PATTERNS, "long"])
@pytest.mark.parametrize("seed", range(6))
def test_shuffled_rows_and_columns_give_the_same_recordings(tmp_path, layout, seed):
    rng = np.random.default_rng(seed)
    points = simulate_speech(32, seed)[..., :: 1 + seed % 2]
    points[rng.integers(32, size=3), rng.integers(4, size=3)] = np.nan
    clock_name, step = [("time", 0.01), ("frame", 1), ("time_ms", 10)][seed % 3]
    labels = pd.DataFrame(
        {
            "speaker": np.repeat(["P1", "P2"], 16),
            "trial": np.tile(np.repeat([7, 8], 8), 2),
            clock_name: np.tile(np.arange(8) * step, 4),
            "word": rng.choice(["ʃu", "pa", "1.10"], 32),
        }
    )
    if layout == "long":
        table = kt.Sensors(points, tuple(POSTURE), labels).to_frame().dropna()
        table = table if clock_name == "frame" else table.drop(columns="frame")
    else:
        table = labels.join(build_wide_table(points, layout))
    table = table.iloc[rng.permutation(len(table)), rng.permutation(table.shape[1])]
    path = tmp_path / ("table.parquet" if seed == 5 else "table.csv")
    (table.to_parquet if seed == 5 else table.to_csv)(path, index=False)
    sensors = kt.read_sensors(path, rate=100).select(list(POSTURE))
    assert len(list(sensors.recordings())) == 4
    sensors = sensors[np.argsort(sensors.groups, kind="stable")]
    assert_allclose(sensors.points, points)
    assert_allclose(sensors.times, np.tile(np.arange(8) / 100, 4))
    assert list(sensors.groups[::8]) == ["P1/7", "P1/8", "P2/7", "P2/8"]
    assert sensors.labels["word"].tolist() == labels["word"].tolist()


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"block": [1, 1, 2, 2], "trial": 7}, ["1/7", "2/7"]),
        ({"file": "a", "rep": [1, 1, 2, 2], "time": [0, 0.01, 0, 0.01]}, ["a/1", "a/2"]),
        ({"file": "a", "trial": [1, 1, 2, 2], "time": [0, 0.01, 0.02, 0.03]}, ["a"]),
        ({"subject": ["x", "x", "y", "y"], "file": ["a", "a", "b", "b"]}, ["a", "b"]),
    ],
)
def test_recordings_are_split_only_where_their_names_repeat(tmp_path, labels, expected):
    build_wide_table(simulate_speech(4)).assign(**labels).to_csv(tmp_path / "a.csv", index=False)
    assert list(dict.fromkeys(kt.read_sensors(tmp_path / "a.csv").groups)) == expected


def test_restarting_clock_is_not_interleaved(tmp_path):
    points = simulate_speech(6)
    table = build_wide_table(points).assign(time=[0, 0.01, 0.02, 0.001, 0.011, 0.021])
    table.to_csv(tmp_path / "a.csv", index=False)
    assert_allclose(kt.read_sensors(tmp_path / "a.csv").points, points)


def test_label_that_differs_within_one_frame_is_reported(tmp_path):
    table = kt.Sensors(simulate_speech(), tuple(POSTURE), rate=100).to_frame().assign(word="pa")
    table.loc[5, "word"] = "pq"
    table.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(kt.InputError, match="line 7: 'word' is 'pq'"):
        kt.read_sensors(tmp_path / "a.csv")


@pytest.mark.parametrize("marker", [-3.697314e28, 3.4e38, -1, 0, 9999])
def test_missing_value_markers_are_not_positions(tmp_path, marker):
    points = simulate_speech()
    points[4:7, 3] = marker
    build_wide_table(points).to_csv(tmp_path / "a.csv", index=False)
    points[4:7, 3] = np.nan
    assert_allclose(kt.read_sensors(tmp_path / "a.csv").points, points)


@pytest.mark.parametrize(
    "header",
    [
        "contour,point,x_cm,y_cm",
        "FRAME,POINT,X,Y,mmX,mmY",
        "point,x,y,rotated_x,rotated_y",
        ",".join(f"Raw.R{index}.{axis}" for index in range(32) for axis in "XY"),
    ],
)
def test_contour_columns_are_not_sensors(tmp_path, header):
    row = ",".join(map(str, range(header.count(",") + 1)))
    (tmp_path / "a.csv").write_text(f"{header}\n{row}\n{row}\n")
    with pytest.raises(kt.InputError, match="no sensor recording"):
        kt.read_sensors(tmp_path / "a.csv")


def test_velocity_columns_are_not_sensors(tmp_path):
    (tmp_path / "a.csv").write_text("TT_x,TT_y,TT_vel_x,TT_vel_y,VEL_x,VEL_y\n1,2,3,4,-60,20\n")
    assert kt.read_sensors(tmp_path / "a.csv").names == ("TT", "VEL")


@pytest.mark.parametrize("names", [[*POSTURE, "NOSE", "EAR"], list("ABCDEF")])
def test_head_sensors_do_not_hide_centimeters(tmp_path, names):
    head = np.broadcast_to([[40, 0, 70], [-100, 70, 10]], (30, 2, 3))
    points = np.concatenate([simulate_speech(), head], axis=1)
    for scale, unit in ((1, "mm"), (10, None)):
        build_wide_table(points / scale, names=names).to_csv(tmp_path / "a.csv", index=False)
        assert kt.read_sensors(tmp_path / "a.csv").unit == unit


@pytest.mark.parametrize("order", [[0, 1, 2], [0, 2, 1]])
@pytest.mark.parametrize("names", [POSTURE, "ABCD"])
def test_vertical_axis_of_mview_is_inferred(tmp_path, order, names):
    points = simulate_speech()
    sensors = kt.read_sensors(save_mview(tmp_path / "a.mat", points[..., order], names))
    assert_allclose(kt.measure.midsagittal(sensors).points, points[..., ::2])


def test_mview_asks_for_undetermined_axes_and_unit(tmp_path, raises_input_error):
    points = simulate_speech()
    with raises_input_error("axes"):
        kt.workflows.read_session(save_mview(tmp_path / "a.mat", points[..., [0, 2, 2]], "ABCD"))
    path = save_mview(tmp_path / "a.mat", points / 10)
    with raises_input_error("scale"):
        kt.workflows.read_session(path)
    assert_allclose(kt.workflows.read_session(path, scale=10)[0].points, points[..., ::2])


def test_mview_columns_beyond_ncomps_are_not_positions(tmp_path):
    points = simulate_speech()[..., [0, 2, 1]]
    path = save_mview(tmp_path / "a.mat", points, component_count=2)
    assert_allclose(kt.read_sensors(path).points, points[..., :2])


@pytest.mark.parametrize(
    ("names", "axes", "scale", "parameter"),
    [
        (["UL", "LL"], ["front", "up", "left"], 1, "axes"),
        (["TT", "TD"], ["back", "left", "up"], 1, "axes"),
        (["TT", "TD"], ["up", "left", "front"], 1, "axes"),
        (list(POSTURE), ["front", "left", "up"], 0.1, "scale"),
    ],
)
def test_anatomy_contradicts_axes_or_scale(raises_input_error, names, axes, scale, parameter):
    sensors = kt.Sensors(simulate_speech() * scale, tuple(POSTURE)).select(names)
    with raises_input_error(parameter):
        kt.measure.midsagittal(sensors, axes=axes)


def test_wavefront_reference_on_any_port_corrects_head_movement(tmp_path):
    still = np.tile([*POSTURE.values(), (40, 0, 70)], (30, 1, 1)).astype(float)
    rotations = Rotation.from_euler("z", np.arange(30)[:, None], degrees=True)
    points = still @ rotations.as_matrix().mT + np.arange(30)[:, None, None]
    path = write_wavefront(tmp_path, points=points, head=rotations.as_quat(scalar_first=True)).path
    (sensors,) = kt.workflows.read_session(path, axes=["front", "left", "up"])
    assert_allclose(sensors.points, still[:, :4, ::2], atol=1e-9)


def test_wavefront_fields_without_a_port_are_rejected(tmp_path):
    path = write_wavefront(tmp_path).path
    pd.read_csv(path, sep="\t").iloc[:, ::-1].to_csv(path, sep="\t", index=False)
    with pytest.raises(kt.InputError, match="must name each port"):
        kt.read_sensors(path)


def test_microbeam_traces_are_found_without_listing_the_directory(tmp_path, monkeypatch):
    path = write_xrmb(tmp_path).path
    (tmp_path / "JW99_PAL.DAT").write_text("-4000 4500\n-20500 18000\n")
    for name in ("scandir", "listdir"):
        monkeypatch.delattr(os, name)
    palate = kt.read_sensors(path).palate
    monkeypatch.undo()
    assert_allclose(palate, [[-4, 4.5], [-20.5, 18]])


def test_named_trace_is_used_or_reported(tmp_path):
    paths = [tmp_path / name for name in ("jw99_tp001.txy", "jw99_pal.dat", "other.dat")]
    pellets = [12, 8, 10, -16, -15, 0, -30, 8, -45, 9, -58, 5, -2, -8, -40, -5]
    np.savetxt(paths[0], [[6866 * frame, *np.multiply(pellets, 1000)] for frame in range(3)], "%d")
    paths[1].write_text("-4000 4500\n-20500 18000\n")
    paths[2].write_text("-4000 5500\n-20500 19000\n")
    assert kt.workflows.read_files(paths[:2]).concatenate().palate is not None
    contents = kt.workflows.read_files(paths)
    assert [trace.source for trace in contents.traces] == [str(paths[2])]
    with pytest.raises(kt.InputError, match=r"other\.dat.*no recording uses"):
        contents.concatenate()
    with pytest.raises(kt.InputError, match=r"other\.dat.*no recording uses"):
        kt.workflows.read_measurement_inputs(paths)


def test_estimated_rows_are_not_measurements(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x,y,filled\n0,10,FALSE\n-9,15,TRUE\n-20,18,FALSE\n")
    assert kt.io.read_trace(path).tolist() == [[0, 10], [-20, 18]]
    path.write_text("x,y,std_x,std_across,extrapolated\n0,10,1,1,FALSE\n-9,15,1,1,FALSE\n")
    with pytest.raises(kt.InputError, match="predicted"):
        kt.io.read_trace(path)
    path.write_text("sensor,x,y,filled\nTT,0,10,FALSE\nTT,-9,15,TRUE\n")
    assert_allclose(kt.read_sensors(path).points[:, 0], [[0, 10], [np.nan, np.nan]])


def test_rate_applies_to_the_kind_of_file_that_needs_it(tmp_path, raises_input_error):
    rows = [(frame, point, 10 * point, point**2) for frame in (0, 2) for point in range(5)]
    contours = pd.DataFrame(rows, columns=["frame", "point", "x", "y"])
    contours.to_csv(tmp_path / "numbered.csv", index=False)
    contours.assign(time=contours["frame"] / 50).to_csv(tmp_path / "timed.csv", index=False)
    untimed_path, timed_path = write_ag500(tmp_path).path, write_xrmb(tmp_path).path
    contents = kt.workflows.read_files([tmp_path / "timed.csv", untimed_path], rate=200)
    assert contents.sensors[0].rate == 200
    contents = kt.workflows.read_files([tmp_path / "numbered.csv", timed_path], rate=200)
    assert contents.contours[0].labels["time"].tolist() == [0, 0.01]
    with raises_input_error("rate", 200):
        kt.workflows.read_files([tmp_path / "timed.csv", timed_path], rate=200)
