"""Which rows of a long table form a contour, and what its columns mean."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinetract as kt
from tests.io.contours import contour_files

POINTS = contour_files.simulate_contours(6, 12)


def make_long_table():
    rows = np.repeat(np.arange(6), 12)
    x, y = POINTS.reshape(-1, 2).T
    words = np.array(["pã", "ʃi"])[rows // 3]
    point = np.tile(np.arange(1, 13), 6)
    return pd.DataFrame({"word": words, "rep": rows % 3, "point": point, "X": x, "Y": y})


def round_trip(table, directory, name="t.csv"):
    kt.write_table(table, directory / name)
    return kt.read_contours(directory / name)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(
    "transform",
    [
        lambda table: table,
        lambda table: table.drop(columns="point"),
        lambda table: table.drop(columns="rep"),
        lambda table: table[table.columns[::-1]],
        lambda table: table.sort_values("point", kind="stable"),
        lambda table: table.sort_values("point", kind="stable").drop(columns="point"),
        lambda table: table.sort_values(["word", "rep", "point"], ascending=[True, True, False]),
        lambda table: table.assign(speed=np.arange(72) / 7),
        lambda table: table.assign(speed=np.arange(72) / 7).drop(columns="point"),
        lambda table: table.assign(half=np.where(table["point"] > 6, "back", "front")),
        lambda table: table.assign(row=np.arange(72)),
        lambda table: table.drop(columns="point").reset_index(),
        lambda table: table.assign(contour=np.arange(72) // 12, point=np.arange(72)),
        lambda table: table.assign(contour=1).drop(columns="point"),
        lambda table: table.rename(columns={"rep": "contour"}).sort_values("point", kind="stable"),
    ],
)
def test_equivalent_layouts_give_same_contours(tmp_path, name, transform):
    contours = round_trip(transform(make_long_table()), tmp_path, name)
    assert_array_equal(contours.points, POINTS)
    assert contours.labels["label"].tolist() == ["pã"] * 3 + ["ʃi"] * 3


def test_headerless_integer_labels_are_detected_as_long_table(tmp_path):
    table = make_long_table().assign(word=np.arange(72) // 36 + 1).drop(columns="point")
    table.to_csv(tmp_path / "t.csv", header=False, index=False)
    assert_array_equal(kt.read_contours(tmp_path / "t.csv").points, POINTS)


def test_shuffled_rows_keep_their_contours(tmp_path):
    for seed in range(20):
        contours = round_trip(make_long_table().sample(frac=1, random_state=seed), tmp_path)
        order = contours.labels.sort_values(["label", "rep"]).index
        assert_array_equal(contours.points[order], POINTS)


def test_dropped_rows_become_missing_points(tmp_path):
    expected = POINTS.copy()
    expected.reshape(-1, 2)[[0, 1, 17, 35]] = np.nan
    assert_array_equal(
        round_trip(make_long_table().drop([0, 1, 17, 35]), tmp_path).points, expected
    )


@pytest.mark.parametrize("spelling", [" pã ", "pa\N{COMBINING TILDE}"])
def test_labels_are_normalized_before_grouping(tmp_path, spelling):
    table = make_long_table().drop(columns="point")
    table.loc[5, "word"] = spelling
    assert_array_equal(round_trip(table, tmp_path).points, POINTS)


@pytest.mark.parametrize("row", [0, 5, 11, 71])
def test_mistyped_label_is_rejected(tmp_path, row):
    table = make_long_table().drop(columns="point")
    table.loc[row, "word"] = "Pa"
    with pytest.raises(kt.InputError, match=f"line {row + 2}: 'word' is 'Pa'"):
        round_trip(table, tmp_path)


def test_unnumbered_repetitions_are_rejected(tmp_path):
    with pytest.raises(kt.InputError, match=r"line (14|26): a new contour.*'contour'"):
        round_trip(make_long_table().drop(columns=["point", "rep"]), tmp_path)


@pytest.mark.parametrize(
    "convert", [lambda a: a, np.degrees, lambda a: np.pi / 2 - a, lambda a: a + np.pi]
)
def test_polar_table_angle_conventions(tmp_path, convert):
    radius, angle = contour_files.simulate_fan(6, 12)
    table = (
        make_long_table()
        .drop(columns=["X", "Y"])
        .assign(theta=convert(angle.ravel()), r=radius.ravel())
    )
    assert_allclose(round_trip(table, tmp_path).points, POINTS, atol=1e-4)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.parquet"])
@pytest.mark.parametrize("dimensions", [2, 3])
def test_exported_table_round_trip(tmp_path, name, dimensions):
    points = np.dstack([POINTS, POINTS[..., :1] / 3])[..., :dimensions]
    points[1] = points[2, :3] = np.nan
    labels = {
        "recording": ["001", "001", "NA", "=x", "b", "b"],
        "label": ['"a', "-a", "a,b", "", "@", "1"],
    }
    labels |= {"time": [0, 0.1, np.nan, 0.3, 1, 2]}
    original = kt.Contours(
        points, pd.DataFrame(labels), "px", "first", False, confidence=POINTS[..., 0]
    )
    restored = round_trip(original.to_frame(), tmp_path, name)
    assert_array_equal(restored.points, points)
    assert_array_equal(restored.confidence, original.confidence)
    pd.testing.assert_frame_equal(restored.labels, original.labels)
    assert (restored.unit, restored.tip, restored.y_up, restored.corresponding) == (
        "px",
        "first",
        False,
        True,
    )


def test_exported_polar_table_round_trip_without_x_and_y(tmp_path):
    table = kt.polar_table(kt.Contours(POINTS), origin=(3, -4)).drop(columns=["x", "y"])
    assert_allclose(round_trip(table, tmp_path).points, POINTS, atol=1e-9)


def test_mixed_splines_are_rejected(tmp_path):
    with pytest.raises(kt.InputError, match="DLC_Tongue, DLC_Hyoid; keep"):
        round_trip(
            make_long_table().assign(spline=np.repeat(["DLC_Tongue", "DLC_Hyoid"], 36)), tmp_path
        )


def test_exported_table_round_trip_in_r_notation(tmp_path):
    points = POINTS.copy()
    points[:, 0] = points[2, 5] = np.nan
    table = kt.Contours(points).to_frame().assign(corresponding="TRUE")
    for saved_table in (table, table.dropna()):
        saved_table.to_csv(tmp_path / "t.csv", na_rep="NA")
        restored = kt.read_contours(tmp_path / "t.csv")
        assert_array_equal(restored.points, points)
        assert (restored.unit, restored.corresponding) == ("mm", True)


def test_mixed_units_are_rejected(tmp_path):
    table = pd.concat([kt.Contours(POINTS, unit=unit).to_frame() for unit in ("mm", "px")])
    with pytest.raises(kt.InputError, match="mixes 'mm' and 'px'"):
        round_trip(table, tmp_path)
