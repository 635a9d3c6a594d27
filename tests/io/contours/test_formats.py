"""Generated files of each format."""

import pickle

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinetract as kt
from tests.io.contours import contour_files


@pytest.mark.parametrize("name", contour_files.WRITERS)
def test_round_trip_preserves_points(tmp_path, name):
    path, points = contour_files.write_example(tmp_path, name)
    contours = kt.read_contours(path)
    assert_array_equal(contours.points, points)
    explicit_format = kt.read_contours(path, format=contours.format)
    assert_array_equal(explicit_format.points, points)


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("extra", [0, 1, 4, 9])
@pytest.mark.parametrize(("n", "size"), [(1, 42), (7, 42), (7, 30), (7, 64), (40, 20), (7, 100)])
def test_aaa_reads_any_column_and_point_count(tmp_path, header, extra, n, size):
    points = contour_files.simulate_contours(n, size)
    points[::2, :2] = points[1::3, -3] = points[4:5] = np.nan
    contours = kt.read_contours(
        contour_files.write_aaa(tmp_path / "a.txt", points, header=header, extra=extra)
    )
    assert_array_equal(contours.points, points)
    expected = [contour_files.make_aaa_labels(row) for row in range(n)]
    assert contours.labels[["speaker", "date", "time", "label"]].values.tolist() == expected
    assert len(set(contours.groups)) == (n + 2) // 3


@pytest.mark.parametrize("up", [0, np.pi])
@pytest.mark.parametrize(("header", "extra"), [(True, 0), (False, 0), (False, 5)])
@pytest.mark.parametrize("size", [42, 30, 64])
def test_aaa_polar_reads_both_angle_conventions(tmp_path, up, header, extra, size):
    radius, angle = contour_files.simulate_fan(7, size)
    points = contour_files.simulate_contours(7, size)
    radius[::2, :3] = angle[::2, :3] = points[::2, :3] = np.nan
    path = contour_files.write_aaa_polar(
        tmp_path / "a.csv", radius, angle + up, header=header, extra=extra
    )
    contours = kt.read_contours(path)
    assert_allclose(contours.points, points, atol=1e-4)
    assert contours.unit == ("mm" if header else None)


@pytest.mark.parametrize("size", [11, 38, 40, 41, 43, 44])
def test_headerless_aaa_is_read_correctly_or_rejected(tmp_path, size):
    success_count = 0
    for extra in range(10):
        points = contour_files.simulate_contours(12, size, seed=extra)
        try:
            contours = kt.read_contours(
                contour_files.write_aaa(tmp_path / "a.tsv", points, extra=extra)
            )
        except kt.InputError as error:
            assert "with a header" in str(error)
        else:
            assert_array_equal(contours.points, points)
            success_count += 1
    assert success_count >= 5


def test_headerless_aaa_with_two_splines_is_rejected(tmp_path):
    combined_points = np.hstack(
        [
            contour_files.simulate_contours(),
            contour_files.simulate_contours(seed=1) + np.array([0, 15]),
        ]
    ).round(4)
    with pytest.raises(kt.InputError, match=r"a\.tsv: line 1.*with a header"):
        kt.read_contours(contour_files.write_aaa(tmp_path / "a.tsv", combined_points))


@pytest.mark.parametrize("name", ["dlc.csv", "dlc-table.h5", "dlc-fixed.h5"])
def test_deeplabcut_separates_non_tongue_parts(tmp_path, name):
    contours = kt.read_contours(contour_files.write_example(tmp_path, name)[0], rate=50)
    assert (contours.tip, contours.unit, contours.y_up) == ("last", "px", False)
    assert contours.parts["hyoid"].tolist() == [[[1, 2]]] * 5
    assert (contours.confidence == 0.75).all()
    assert contours.labels["time"].tolist() == [0, 0.02, 0.04, 0.06, 0.08]


def test_deeplabcut_reads_three_column_image_index(tmp_path):
    path, points = contour_files.write_example(tmp_path, "dlc.csv")
    rows = [line.split(",") for line in path.read_text().splitlines()]
    header_rows = [[row[0], "", "", *row[1:], "Remarks"] for row in rows[:3]]
    data = [["labeled-data", "007", f"img{row[0]}.png", *row[1:], "fine"] for row in rows[3:]]
    contours = kt.read_contours(contour_files.write_rows(path, header_rows + data, ","))
    assert_array_equal(contours.points, points)
    assert contours.labels.loc[4].tolist() == ["007", 4, "img4.png"]


def test_deeplabcut_without_tongue_parts_is_rejected(tmp_path):
    path = contour_files.write_deeplabcut(
        tmp_path / "a.csv", contour_files.simulate_contours(3, 3), ["lip1", "lip2", "nose"]
    )
    with pytest.raises(kt.InputError, match=r"a\.csv.*lip1, lip2, nose"):
        kt.read_contours(path)


def test_pickled_code_is_never_executed(tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    pickled = pickle.dumps([Marker()], 0)
    store = contour_files.write_deeplabcut_store(
        tmp_path / "a.h5", contour_files.simulate_contours(2, 6), pickled=pickled
    )
    (tmp_path / "a.pickle").write_bytes(pickle.dumps(Marker()))
    for path in (store, tmp_path / "a.pickle"):
        with pytest.raises(kt.InputError, match="pickle"):
            kt.read_contours(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_store_reads_column_names_in_every_pickle_protocol(tmp_path, protocol):
    points = contour_files.simulate_contours(2, 6)
    names = [
        ("net", part, axis) for part in contour_files.PARTS for axis in ("x", "y", "likelihood")
    ]
    path = contour_files.write_deeplabcut_store(tmp_path / "a.h5", points)
    with h5py.File(path, "r+") as store:
        attributes = store["df_with_missing/table"].attrs
        attributes["values_block_0_kind"] = np.void(pickle.dumps(names, protocol))
    assert_array_equal(kt.read_contours(path).points, points)


def test_store_with_oversized_pickle_memo_index_is_rejected(tmp_path):
    points = contour_files.simulate_contours(2, 6)
    path = contour_files.write_deeplabcut_store(tmp_path / "a.h5", points, pickled=b"(lp1000000\n.")
    with pytest.raises(kt.InputError, match=r"a\.h5.*memo index 1000000"):
        kt.read_contours(path)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("tip", "left"),
        ("y_axis", "left"),
        ("rate", -1),
        ("scale", 0),
        ("image_size", (1,)),
        ("part", "nose"),
        ("scale", 2),
        ("rate", 60),
        ("image_size", (120, 90)),
    ],
)
def test_invalid_or_unused_option_names_parameter(tmp_path, raises_input_error, parameter, value):
    path, _ = contour_files.write_example(tmp_path, "aaa.tsv")
    with raises_input_error(parameter, value):
        kt.read_contours(path, **{parameter: value})


def test_getcontours_of_version_7_3_with_an_untraced_frame(tmp_path):
    points = contour_files.simulate_contours(3, 12)
    path = contour_files.write_getcontours_hdf5(
        tmp_path / "a.mat", [points[0], np.empty((0, 0)), points[2]]
    )
    contours = kt.read_contours(path)
    points[1] = np.nan
    assert_array_equal(contours.points, points)
    assert contours.labels["frame"].tolist() == [10, 11, 12]


def test_getcontours_with_untraced_and_short_frames(tmp_path):
    points = contour_files.simulate_contours(3, 12)
    path = contour_files.write_getcontours(
        tmp_path / "a.mat", [points[0], np.empty((0, 0)), points[2, :5]]
    )
    contours = kt.read_contours(path)
    points[1] = points[2, 5:] = np.nan
    assert_array_equal(contours.points, points)
    assert contours.labels.loc[2, ["label", "time", "frame"]].tolist() == ["ʃa", 2 / 60, 12]


@pytest.mark.parametrize(
    "name", ["getcontours.mat", "getcontours-v73.mat", "span.mat", "wide.csv", "long.csv"]
)
def test_single_contour_file(tmp_path, name):
    points = contour_files.simulate_contours(1, 20)
    assert_array_equal(
        kt.read_contours(contour_files.WRITERS[name][2](tmp_path / name, points)).points, points
    )


def test_autotrace_directory_with_missing_points(tmp_path):
    points = contour_files.simulate_contours(3, 16)
    points[0, :2] = points[1, 7] = np.nan
    for outline, frame in zip(points, (2, 10, 11), strict=True):
        contour_files.write_autotrace(tmp_path / f"ann_{frame}.jpg.jb.traced.txt", outline)
    contours = kt.read_contours(tmp_path)
    assert_array_equal(contours.points, points)
    assert contours.labels[["recording", "frame"]].values.tolist() == [
        ["ann", k] for k in (2, 10, 11)
    ]


def test_pts_directories_are_recordings_in_numeric_order(tmp_path):
    points = contour_files.simulate_contours(4, 20)
    for tongue, name in zip(points, ("a.1/9", "a.1/10", "a.2/2", "a.2/100"), strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        contour_files.write_pts(tmp_path / f"{name}.pts", tongue)
    contours = kt.read_contours(tmp_path, scale=0.5)
    assert_array_equal(contours.points, points / 2)
    assert contours.groups.tolist() == ["a.1", "a.1", "a.2", "a.2"]
    assert (kt.read_contours(tmp_path, part="Velum").points == 1).all()


def test_ultratrace_part_selects_its_traced_frames(tmp_path):
    path, points = contour_files.write_example(tmp_path, "ultratrace.json")
    palate = kt.read_contours(path, part="Palate")
    assert_array_equal(palate.points, points[:1, :2])
    assert palate.labels["frame"].tolist() == [2]


def test_deeplabcut_video_is_one_recording_per_directory(tmp_path):
    for name in ("ann/v1DLC_net", "ann/v1DLC_net_filtered", "bob/v1DLC_big"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        contour_files.write_deeplabcut(
            tmp_path / f"{name}.csv", contour_files.simulate_contours(1, 6)
        )
    assert kt.read_contours(tmp_path).groups.tolist() == ["ann/v1", "bob/v1"]


def test_ultratrace_requires_scale_per_axis(tmp_path, raises_input_error):
    path, points = contour_files.write_example(tmp_path, "ultratrace.json")
    assert_array_equal(kt.read_contours(path, scale=(3, 2)).points, points * [3, 2])
    with raises_input_error("image_size"):
        kt.read_contours(path, scale=3)


@pytest.mark.parametrize("header", [False, True])
def test_wide_table_with_one_contour_per_row(tmp_path, header):
    points = contour_files.simulate_contours(30, 12)
    names = [[f"{axis}{i}" for i in range(1, 13) for axis in "xy"]] * header
    path = contour_files.write_rows(
        tmp_path / "w.csv", names + points.reshape(30, -1).tolist(), ","
    )
    assert_array_equal(kt.read_contours(path).points, points)


def test_multiple_files_are_padded_with_distinct_recordings(tmp_path):
    for directory, size in (("ann", 10), ("bob", 12)):
        (tmp_path / directory).mkdir()
        contour_files.write_long(
            tmp_path / directory / "t.csv", contour_files.simulate_contours(2, size)
        )
    (tmp_path / "README.txt").write_text('"Two" speakers, "ann\n')
    (tmp_path / "settings.json").write_text('{"rate": 60}')
    contours = kt.read_contours(tmp_path)
    assert contours.present.sum(axis=1).tolist() == [10, 10, 12, 12]
    assert contours.labels["file"].tolist() == ["ann/t", "ann/t", "bob/t", "bob/t"]
    assert len(set(contours.groups)) == 4


def test_mixed_units_require_scale(tmp_path, raises_input_error):
    (mm, points), (px, pixels) = (
        contour_files.write_example(tmp_path, n) for n in ("aaa.tsv", "wide.csv")
    )
    with raises_input_error("scale"):
        kt.read_contours([mm, px])
    combined_points = kt.read_contours([mm, px], scale=0.25, y_axis="up")
    assert_array_equal(combined_points.points[:6], points)
    assert_array_equal(combined_points.points[6:, :15], pixels / 4)
