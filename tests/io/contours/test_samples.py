"""The real files in ../shared, checked against their recorded metadata."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinetract as kt

UNITS = {"mm": "mm", "pixels": "px", "fraction of image": "image", "mm, radians": "mm"}
DIRECTORIES = [
    "aaa_cartesian",
    "aaa_dlc",
    "aaa_polar",
    "autotrace",
    "deeplabcut",
    "edgetrak",
    "getcontours",
    "long",
    "long_polar",
    "ultratrace",
    "wide_csv",
]


@pytest.fixture(scope="module")
def ultrasound_directory(shared):
    return shared / "data/ultrasound/formats"


@pytest.fixture(scope="module")
def mri_directory(shared):
    return shared / "data/articulatory/formats"


def list_samples(ultrasound_directory, directory):
    expected = json.loads((ultrasound_directory.parent / "expected.json").read_text())
    assert {name.split("/")[1] for name in expected} == set(DIRECTORIES)
    return {
        ultrasound_directory.parent / name: metadata
        for name, metadata in expected.items()
        if f"/{directory}/" in name
    }


def convert_to_cartesian(point, coordinates):
    if coordinates == "x, y":
        return point
    radius, angle = point if coordinates == "radius, angle" else point[::-1]
    return np.sign(np.cos(angle)) * radius * np.array([np.sin(angle), np.cos(angle)])


@pytest.mark.parametrize("directory", DIRECTORIES)
def test_sample_matches_recorded_metadata(ultrasound_directory, directory):
    for path, metadata in list_samples(ultrasound_directory, directory).items():
        contours = kt.read_contours(path)
        present, sizes = contours.present, metadata["points_per_contour"]
        assert present.shape == (metadata["contours"], np.max(sizes)), path
        assert (~present.any(axis=1)).sum() == metadata["empty_contours"]
        if isinstance(sizes, list):
            assert present.sum(axis=1).tolist() == sizes
        else:
            assert (~present).sum() == metadata["missing_points"]
        first = metadata["first_valid_contour"]
        endpoints = [metadata[f"{end}_valid_point"] for end in ("first", "last")]
        endpoints = [convert_to_cartesian(point, metadata["coordinates"]) for point in endpoints]
        assert_allclose(contours.points[first][present[first]][[0, -1]], endpoints, rtol=1e-12)
        # Plain tables and headerless polar exports do not specify a unit.
        is_unit_unspecified = directory in ("long", "wide_csv") or "-pol-" in path.name
        assert contours.unit == (None if is_unit_unspecified else UNITS.get(metadata["units"]))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("directory", DIRECTORIES)
def test_sample_round_trip_through_exported_table(
    ultrasound_directory, directory, suffix, tmp_path
):
    for path in list_samples(ultrasound_directory, directory):
        contours = kt.read_contours(path)
        kt.write_table(contours.to_frame(), tmp_path / f"out{suffix}")
        restored = kt.read_contours(tmp_path / f"out{suffix}")
        assert_array_equal(restored.points, contours.points)
        assert_array_equal(restored.confidence, contours.confidence)
        pd.testing.assert_frame_equal(restored.labels, contours.labels, check_dtype=False)
        for attribute in ("unit", "tip", "y_up", "corresponding"):
            assert getattr(restored, attribute) == getattr(contours, attribute)


@pytest.mark.parametrize(
    ("csv", "store"),
    [
        ("05TD1M001_machinelabels.csv", "05TD1M001_machinelabels-iter0.h5"),
        (
            "ArticulateAnonymized_01_CollectedData_AW.csv",
            "ArticulateAnonymized_01_CollectedData_AW.h5",
        ),
    ],
)
def test_deeplabcut_csv_and_hdf5_agree(ultrasound_directory, csv, store):
    text, stored = (
        kt.read_contours(ultrasound_directory / "deeplabcut" / name) for name in (csv, store)
    )
    text = text[np.argsort(text.labels["image"])]
    is_equal = np.isclose(stored.points, text.points, atol=1e-3).all(axis=(1, 2))
    assert (~is_equal).sum() == (11 if "machine" in csv else 0)  # These frames differ in the files.
    assert list(stored.parts) == list(text.parts) == ["hyoid", "mandible", "shortTendon"]
    assert (stored.confidence is not None) == ("machine" in csv)
    pd.testing.assert_frame_equal(stored.labels, text.labels)


def test_deeplabcut_csv_and_hdf5_are_deduplicated(ultrasound_directory):
    paths = sorted(ultrasound_directory.glob("deeplabcut/Articulate*"))
    assert (len(paths), len(kt.read_contours(paths))) == (2, 20)


def test_aaa_header_does_not_change_result(ultrasound_directory):
    with_header = kt.read_contours(ultrasound_directory / "aaa_cartesian/it01-with-header.tsv")
    without_header = kt.read_contours(ultrasound_directory / "aaa_cartesian/it01-tongue-cart.tsv")[
        :10
    ]
    assert_array_equal(with_header.points, without_header.points)
    columns = ["recording", "label", "time", "speaker", "date", "annotation"]
    pd.testing.assert_frame_equal(with_header.labels[columns], without_header.labels[columns])


def test_polar_export_is_rigid_transform_of_cartesian_export(ultrasound_directory):
    polar = kt.read_contours(ultrasound_directory / "aaa_polar/it01-tongue-pol-mm-head.tsv")
    cartesian = kt.read_contours(ultrasound_directory / "aaa_cartesian/it01-tongue-cart.tsv")
    transformed = polar.points @ [1, 1j] * np.exp(1j * np.radians(18.122)) + complex(
        14.390, -65.231
    )
    keys = list(zip(cartesian.groups, cartesian.labels["time"], strict=True))
    rows = [keys.index(key) for key in zip(polar.groups, polar.labels["time"], strict=True)]
    distances = np.abs(transformed - cartesian.points[rows] @ [1, 1j])
    assert np.isfinite(distances).sum() > 150
    assert np.nanmax(distances) < 0.01


def test_autotrace_files_are_the_first_two_edgetrak_contours(ultrasound_directory):
    coarse, fine = (
        kt.read_contours(ultrasound_directory / name) for name in ("autotrace", "edgetrak")
    )
    distances = np.linalg.norm(coarse.points[:, :, None] - fine.points[:2, None], axis=3).min(
        axis=2
    )
    assert distances.max() < 0.7
    assert coarse.labels["frame"].tolist() == [209, 211]
    assert len(set(coarse.groups)) == 1


def test_two_exports_of_a_speaker_share_their_recordings(ultrasound_directory):
    names = [
        ultrasound_directory / f"aaa_cartesian/it11-{end}.tsv"
        for end in ("tongue-cart", "vowel-series")
    ]
    assert len(set(kt.read_contours(names).groups)) == 72


def test_labels_confidences_and_other_splines_are_kept(ultrasound_directory):
    basque = kt.read_contours(ultrasound_directory / "aaa_dlc/x-head.tsv")
    assert basque.labels.loc[0, ["speaker", "annotation", "time"]].tolist() == ["eu01", "ʃ", 1.195]
    assert basque.parts["DLC_HyoidMandible"][0].tolist() == [
        [9.6953, -56.4545],
        [42.9175, -33.5241],
    ]
    assert basque.tip == "last"
    polar = kt.read_contours(ultrasound_directory / "aaa_polar/File003_splines.csv")
    assert (polar.confidence.shape, polar.confidence.max()) == ((283, 42), 255)
    traced = kt.read_contours(ultrasound_directory / "ultratrace/metadata.json")
    assert list(traced.parts) == ["genioglossus"]
    assert traced.labels["frame"].is_monotonic_increasing


def test_pts_directory_matches_npz_recording(mri_directory):
    contours = kt.read_contours(mri_directory / "rtmri-pts/F5_326_330")
    packed = np.load(mri_directory.parent / "sets/usc-timit-rtmri/F5/326_330.npz")
    assert_array_equal(contours.labels["frame"], packed["frame"])
    assert_allclose(contours.points, packed["points"][:, 10:30] / 10, atol=0.051)
    assert_allclose(contours.parts["palate"], packed["points"][:, 125:135] / 10, atol=0.051)
    assert contours.parts["epiglottis"][0, 0].tolist() == [174, 176]
    assert (len(contours), contours.unit, contours.tip) == (169, "px", "last")


def test_span_track_matches_recorded_metadata(mri_directory):
    name = "span-track-mat/cs_aba_track.mat"
    metadata = json.loads((mri_directory.parent / "expected.json").read_text())[f"formats/{name}"]
    contours = kt.read_contours(mri_directory / name)
    assert contours.points.shape == (metadata["frames"], metadata["points_per_part"][0][1], 2)
    assert contours.points[0, 0].tolist() == metadata["first_tongue_point_stored"]
    assert contours.labels["frame"].iloc[[0, -1]].tolist() == [1540, 1656]
    assert kt.read_contours(mri_directory / name, part="velum").points.shape[1] == 15


def test_no_sensor_file_is_read_as_contours(mri_directory):
    directories = [
        path for path in mri_directory.iterdir() if path.name not in ("rtmri-pts", "span-track-mat")
    ]
    files = [
        path
        for directory in directories
        for path in directory.rglob("*.*")
        if path.suffix != ".dat"
    ]
    assert len(files) > 20
    for path in files:
        with pytest.raises(kt.InputError, match=path.name):
            kt.read_contours(path)
