"""Contour files and tables of other labs, against the values recorded with each case."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinetract as kt


@pytest.fixture(scope="module")
def cases(shared):
    return shared / "cases" / "files"


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("long-interleaved", "traces.csv"),
        ("aaa-radii-beside-xy", "splines.txt"),
        ("aaa-spline-and-fiducial", "splines.txt"),
        ("aaa-export-folder", "export"),
        ("aaa-windows-encoding", "SPLINES.dat"),
        ("getcontours-mm", "clip.tsv"),
        ("getcontours-reshaped", "clip_EdgeTrak.tsv"),
        ("placeholder-contour", "SEG.con"),
        ("dlc-individuals", "clip_el.csv"),
        ("dlc-two-scorers", "machinelabels-iter0.h5"),
        ("sleap-csv", "labels.analysis.csv"),
        ("r-data", "tongue.rds"),
        ("slurp-state", "session.mat"),
    ],
)
def test_case_has_expected_contours(cases, name, path):
    if path.endswith(".h5"):
        pytest.importorskip("h5py")
    records = json.loads((cases / "cases.json").read_text(encoding="utf-8"))
    expected = next(record["expected"] for record in records if record["name"] == name)
    contours = kt.workflows.read_files(cases / name / path).concatenate()
    points, labels = contours.points, contours.labels
    assert points.shape == (expected["contours"], expected["points_per_contour"], 2)
    assert_allclose(points[0, :2], [expected["first_point"], expected["second_point"]])
    assert_allclose(points[0, -1], expected["last_point_of_first_contour"])
    assert_allclose(points[contours.present][-1], expected["last_valid_point"])
    assert (~contours.present).sum() == expected.get("missing_points", 0)
    actual = {
        "unit": {"px": "pixels"}.get(contours.unit, contours.unit),
        "y_axis": "up" if contours.y_up else "down",
        "times": list(labels.get("time", ())),
        "frames": list(labels.get("frame", ())),
        "label": next(iter(labels.get("label", ())), None),
        "scorer": next(iter(labels.get("scorer", ())), None),
        "label_kept": "phase" if "phase" in labels else None,
        "other_part": {part: outline.shape[1] for part, outline in contours.parts.items()},
    }
    for key in actual.keys() & expected.keys():
        assert actual[key] == expected[key], key


def test_3d_markers_are_not_read_as_contours(cases):
    with pytest.raises(kt.InputError, match="3D markers"):
        kt.workflows.read_files(cases / "markers-as-contours/trial1.asc")


def test_filtered_twin_is_read_and_named(cases, cli):
    videos = cases / "dlc-filtered-twin/videos"
    assert len(kt.read_contours(videos)) == 12
    assert "_filtered.csv instead of" in cli("tongue", "fit", videos, "-o", "out.ktm")


@pytest.mark.parametrize(
    ("name", "raw_path", "masked_path", "options", "landmarks"),
    [
        ("aaa-zero-confidence", "raw.txt", "masked.txt", {"tip": "first"}, [2, 15, 23, 34]),
        ("dlc-low-likelihood", "raw", "masked", {"scale": 0.25}, [1, 4, 7, 9]),
    ],
)
def test_low_confidence_points_are_stored_but_not_fitted(
    cases, name, raw_path, masked_path, options, landmarks
):
    raw, masked = (kt.read_contours(cases / name / p, **options) for p in (raw_path, masked_path))
    assert raw.present.all()
    assert_array_equal(raw.measured().points, masked.points)
    assert f"{(~masked.present).sum():,} points with confidence below" in raw.describe()
    assert kt.TongueModel(4).fit(raw).landmarks_.tolist() == landmarks


def test_palatoglossatron_table_has_radial_points(cases):
    path = cases / "autotrace-palatoglossatron/Palatoglossatron_Output.txt"
    contours = kt.workflows.read_files(path).concatenate()
    assert (contours.points.shape, (~contours.present).sum()) == ((3, 32, 2), 9)
    assert contours.points[contours.present][0].tolist() == [202, 293]


def test_first_getcontours_frame_is_at_time_zero(cases):
    contours = kt.read_contours(cases / "frame-from-one/gc.mat", rate=60)
    assert_allclose(contours.labels["time"], [0, 1 / 60, 1])


def test_skipped_span_frame_is_an_empty_contour(cases):
    contours = kt.read_contours(cases / "span-empty-frame/track.mat")
    assert contours.labels["frame"][contours.present.any(axis=1)].tolist() == [1, 3]
    assert contours.points.shape[1] == 5


@pytest.mark.parametrize("name", ["by_point", "na_omit"])
def test_row_order_and_dropped_rows_change_nothing(cases, name):
    grid, other = (
        kt.read_contours(cases / f"long-table-row-order/{n}.csv") for n in ("grid", name)
    )
    assert other.corresponding
    assert_array_equal(other.points, grid.points)
    assert other.labels.equals(grid.labels)


def test_label_column_is_never_dropped(cases):
    directory = cases / "label-column-dropped"
    with pytest.raises(kt.InputError, match="line 3: 'word'"):
        kt.read_contours(directory / "typo.csv")
    clean, sparse = (kt.read_contours(directory / f"{n}.csv") for n in ("clean", "first_row_only"))
    assert sparse.labels["label"].equals(clean.labels["label"])
    assert len(set(sparse.groups)) == len(set(clean.groups)) == 3


def test_centimetres_are_converted(cases):
    contours = kt.workflows.read_files(cases / "x-cm-contours/c.csv").concatenate()
    assert (contours.points.shape, contours.unit) == ((5, 8, 2), "mm")
    assert contours.points[0, 0, 0] == pytest.approx(344.2)


def test_empty_note_is_skipped(cases):
    assert len(kt.workflows.read_files(cases / "empty-note-in-folder/in").concatenate()) == 5


def test_dotted_identifiers_stay_distinct(cases):
    path = cases / "dotted-ids-merge/t.csv"
    assert set(kt.read_table(path)["item"]) == {"1.1", "1.10"}
    assert len(kt.read_table(path, where={"item": "1.1"})) == 20


def test_praat_undefined_is_missing(cases):
    assert np.isfinite(kt.read_table(cases / "praat-undefined/t.csv")["F1"]).sum() == 39


@pytest.mark.parametrize(
    ("name", "vowel"), [("utf16.txt", "a"), ("cp1252.csv", "æ"), ("t.xlsx", "a")]
)
def test_excel_and_windows_encodings_are_read(cases, name, vowel):
    table = kt.read_table(cases / "excel-and-windows-encodings" / name)
    assert (table.shape, table["vowel"][0], table["F1"][0]) == ((40, 6), vowel, 517.2)
