"""Simulated contours in each table layout, with rows and columns in any order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinetract as kt
from tests.io.contours import contour_files
from tests.io.workbooks import write_frame

LONG_LAYOUTS = {
    "contour numbers": ["contour", "speaker", "point"],
    "numbers shared by speakers": ["speaker", "trial", "knot"],
    "labels only": ["speaker", "word", "time", "point"],
    "unknown point column": ["speaker", "trial", "vertex"],
    "per-point flag": ["speaker", "trial", "point", "quality"],
}


def build_long_table(points, rng):
    contour, point = np.indices(points.shape[:2]).reshape(2, -1)
    columns = {"contour": contour, "speaker": [f"S{i // 6}" for i in contour], "trial": contour % 6}
    columns |= {"word": np.where(contour % 6 < 3, "pa", "ta"), "time": contour % 3 / 8}
    columns |= {"point": point + 1, "knot": point, "vertex": point + 1}
    columns |= {"quality": rng.choice(["good", "poor"], len(point))}
    return pd.DataFrame(columns | {"x": points[..., 0].ravel(), "y": points[..., 1].ravel()})


def shuffle_columns(table, rng):
    return table[rng.permutation(table.columns)]


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".parquet", ".xlsx", ".rds"])
@pytest.mark.parametrize("layout", LONG_LAYOUTS)
def test_long_table_is_independent_of_row_and_column_order(tmp_path, layout, suffix):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        points = contour_files.simulate_contours(12, 11, seed).copy()
        points[rng.random(points.shape[:2]) < 0.04 * seed] = np.nan
        table = build_long_table(points, rng)[[*LONG_LAYOUTS[layout], "x", "y"]].dropna()
        path = tmp_path / f"t{suffix}"
        ordered = kt.read_contours(write_frame(path, table))
        table = shuffle_columns(table.sample(frac=1, random_state=seed), rng)
        shuffled = kt.read_contours(write_frame(path, table))
        assert_allclose(shuffled.points, points)
        assert_array_equal(shuffled.points, ordered.points)
        assert shuffled.corresponding == ordered.corresponding == ("vertex" not in table)
        # The derived name of a recording lists its labels in the order of their columns.
        assert_array_equal(pd.factorize(shuffled.groups)[0], pd.factorize(ordered.groups)[0])
        for name in ordered.labels.columns.drop("recording"):
            assert shuffled.labels[name].equals(ordered.labels[name])


@pytest.mark.parametrize(
    "pattern",
    ["{axis}{number}", "{axis}{index} Tongue", "Raw.R{number}.{axis}", "p{number}.{axis}"],
)
@pytest.mark.parametrize("seed", range(3))
def test_wide_table_is_independent_of_row_and_column_order(tmp_path, pattern, seed):
    rng = np.random.default_rng(seed)
    points = contour_files.simulate_contours(12, 11, seed)
    names = [pattern.format(axis=a, index=i, number=i + 1) for i in range(11) for a in "xy"]
    table = pd.DataFrame(points.reshape(12, -1), columns=names).assign(frame_idx=range(12))
    is_sleap, rows = pattern.startswith("p"), rng.permutation(12)
    table = table if is_sleap else table.rename(columns={"frame_idx": "token"})
    path = write_frame(tmp_path / "t.csv", shuffle_columns(table.iloc[rows], rng))
    assert_allclose(kt.read_contours(path).points, points if is_sleap else points[rows])


def test_freehand_traces_of_unequal_length_do_not_correspond(tmp_path):
    tables = [
        pd.DataFrame(contour_files.simulate_contours(1, size)[0], columns=["x", "y"]).assign(
            contour=index, point=range(size)
        )
        for index, size in enumerate([20, 20, 20, 14, 17])
    ]
    assert not kt.read_contours(write_frame(tmp_path / "t.csv", pd.concat(tables))).corresponding


def test_missing_time_does_not_split_a_contour(tmp_path):
    table = build_long_table(contour_files.simulate_contours(3, 11), np.random.default_rng(0))
    table.loc[0, "time"] = np.nan
    path = write_frame(tmp_path / "t.csv", table[["trial", "time", "point", "x", "y"]])
    with pytest.raises(kt.InputError, match=r"line [23]: 'time'"):
        kt.read_contours(path)


def test_converted_copy_is_not_counted_twice(tmp_path, cli):
    points = contour_files.simulate_contours()
    contour_files.write_aaa(tmp_path / "splines.txt", points, header=True)
    cli("convert", "splines.txt", "-o", "copy.csv")
    assert_allclose(kt.read_contours(tmp_path).points, points)


def test_edgetrak_with_y_before_x_is_rejected(tmp_path, raises_input_error):
    points = contour_files.simulate_contours()[..., ::-1]
    contour_files.write_edgetrak(tmp_path / "t.con", points)
    with raises_input_error("format"):
        kt.read_contours(tmp_path / "t.con")
    assert_allclose(kt.read_contours(tmp_path / "t.con", format="edgetrak").points, points)


def test_getcontours_wide_export_has_millimetres(tmp_path):
    points = contour_files.simulate_contours(3, 10)
    names = [f"mm{axis}{number:03}" for number in range(1, 11) for axis in "XY"]
    table = pd.DataFrame(points.reshape(3, -1), columns=names)
    table = table.assign(FRAME=[1, 2, 3], TIME=[0, 0.1, 0.2], NOTE="a")
    contours = kt.read_contours(write_frame(tmp_path / "clip_wide_mm.csv", table))
    assert_allclose(contours.points, points)
    assert (contours.unit, contours.y_up, contours.corresponding) == ("mm", True, False)


def test_sleap_track_is_selected_and_keeps_its_threshold(tmp_path, raises_input_error):
    h5py = pytest.importorskip("h5py")
    points, path = contour_files.simulate_contours(4, 6), tmp_path / "v.analysis.h5"
    scores = np.full((2, 6, 4), 0.4)
    scores[1, 2, 3] = 0.1
    with h5py.File(path, "w") as store:
        store["tracks"], store["point_scores"] = np.stack([points.T + 9, points.T]), scores
        store["node_names"] = np.array([f"tongue{i}" for i in range(6)], "S")
        store["track_names"] = np.array(["left", "right"], "S")
    with raises_input_error("part"):
        kt.read_contours(path)
    contours = kt.read_contours(path, part="right")
    assert_array_equal(contours.points, points)
    kt.write_table(contours.to_frame(), tmp_path / "t.csv")
    assert np.argwhere(~kt.read_contours(tmp_path / "t.csv").measured().present).tolist() == [
        [3, 2]
    ]
    assert kt.read_contours(tmp_path / "t.csv", min_confidence=0).measured().present.all()


def test_deeplabcut_individual_is_selected(tmp_path, raises_input_error):
    points = contour_files.simulate_contours(4, 6)
    columns = pd.MultiIndex.from_product(
        [["net"], ["a", "b"], [f"tongue{i}" for i in range(6)], ["x", "y"]],
        names=["scorer", "individuals", "bodyparts", "coords"],
    )
    values = np.stack([points + 9, points], axis=1).reshape(4, -1)
    pd.DataFrame(values, columns=columns).to_csv(tmp_path / "t.csv")
    with raises_input_error("part"):
        kt.read_contours(tmp_path / "t.csv")
    assert_allclose(kt.read_contours(tmp_path / "t.csv", part="b").points, points)


def test_directory_with_two_networks_for_one_video_is_rejected(tmp_path):
    for snapshot in (100, 200):
        path = tmp_path / f"v1DLC_resnet50_demoshuffle1_{snapshot}.csv"
        contour_files.write_deeplabcut(path, contour_files.simulate_contours(2, 6))
    with pytest.raises(kt.InputError, match="same video"):
        kt.read_contours(tmp_path)


@pytest.mark.parametrize(
    ("suffix", "unit", "scale"),
    [("_px", "px", 1), (" (cm)", "mm", 10), ("_mm", "mm", 1), ("_mean", None, 1)],
)
def test_wide_table_has_only_the_unit_that_it_names(tmp_path, suffix, unit, scale):
    points = contour_files.simulate_contours(4, 8)
    names = [f"{axis}{number}{suffix}" for number in range(8) for axis in "xy"]
    table = pd.DataFrame(points.reshape(4, -1), columns=names)
    contours = kt.read_contours(write_frame(tmp_path / "t.csv", table))
    assert_allclose(contours.points, points * scale)
    assert (contours.unit, contours.y_up) == (unit, None)


def test_confidence_columns_of_a_wide_table_exclude_points(tmp_path):
    names = [f"{axis}{number}" for number in range(11) for axis in "xy"]
    table = pd.DataFrame(contour_files.simulate_contours(4, 11).reshape(4, -1), columns=names)
    table[[f"conf{number}" for number in range(11)]] = [100] * 10 + [0]
    path = write_frame(tmp_path / "t.csv", table.sort_index(axis=1))
    assert_array_equal(kt.read_contours(path).measured().present.sum(axis=0), [4] * 10 + [0])


@pytest.mark.parametrize("first_column", [np.arange(9), np.arange(9) / 60 + 0.5, np.full(9, 3)])
def test_unnamed_label_columns_are_not_a_point(tmp_path, raises_input_error, first_column):
    values = np.c_[
        first_column, np.arange(9) + 4, contour_files.simulate_contours(9, 11).reshape(9, -1)
    ]
    with raises_input_error("format"):
        kt.read_contours(contour_files.write_rows(tmp_path / "t.txt", values.round(4).tolist()))


def test_stacked_contours_without_labels_are_rejected(tmp_path):
    points = contour_files.simulate_contours(2, 20)
    path = contour_files.write_rows(tmp_path / "t.txt", points.reshape(-1, 2).tolist())
    with pytest.raises(kt.InputError, match="line 21: a new contour"):
        kt.read_contours(path)
    contour_files.write_rows(path, points[0].tolist())
    assert_allclose(kt.read_contours(path).points, points[:1])


def test_aaa_spline_relative_to_a_fiducial_is_a_separate_part(tmp_path):
    points, name = contour_files.simulate_contours(), 'X,Y values of spline "Tongue"'
    rows = [["Prompt", name, f'{name} relative to "bite plane"']]
    rows += [
        ["pa", *outline.ravel().tolist(), *(outline + 9).ravel().tolist()] for outline in points
    ]
    contours = kt.read_contours(contour_files.write_rows(tmp_path / "t.txt", rows))
    assert_allclose(contours.points, points)
    assert_allclose(contours.parts["Tongue relative to bite plane"], points + 9)


@pytest.mark.parametrize(("suffix", "scale"), [("", 1), ("_cm", 10)])
@pytest.mark.parametrize("marker", [0, -1, -999, 9999])
def test_markers_are_missing_but_a_point_at_the_origin_is_not(tmp_path, marker, suffix, scale):
    points = contour_files.simulate_contours(4, 20) + 100
    points[0] -= points[0, -1]
    points[1, 0] = points[2, 7] = points[3, -3:] = np.nan
    table = pd.DataFrame(points.reshape(-1, 2), columns=[f"x{suffix}", f"y{suffix}"]).fillna(marker)
    table = table.assign(contour=np.repeat(range(4), 20), point=np.tile(range(20), 4))
    assert_allclose(kt.read_contours(write_frame(tmp_path / "t.csv", table)).points, points * scale)


def test_negative_radius_is_missing(tmp_path):
    table = pd.DataFrame({"angle": np.linspace(1, 2, 8), "radius": [-1] + [60] * 7})
    contours = kt.read_contours(write_frame(tmp_path / "t.csv", table))
    assert contours.present.tolist() == [[False] + [True] * 7]


def test_prefixed_point_numbers_are_contours_unless_they_are_few(tmp_path):
    points = contour_files.simulate_contours(4, 12)
    names = [f"pt{number}_{axis}" for number in range(12) for axis in "xy"]
    table = pd.DataFrame(points.reshape(4, -1), columns=names)
    assert_allclose(kt.read_contours(write_frame(tmp_path / "t.csv", table)).points, points)
    with pytest.raises(kt.InputError, match="sensor recording"):
        kt.read_contours(write_frame(tmp_path / "t.csv", table[names[:8]]))
