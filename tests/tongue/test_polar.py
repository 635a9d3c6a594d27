import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kinetract as kt
from kinetract.tongue.polar import estimate_polar_origin
from tests.io.contours import contour_files


def apply_rigid_transform(points, degrees, offset):
    complex_points = points @ [1, 1j] * np.exp(1j * np.radians(degrees)) + offset
    return np.stack([complex_points.real, complex_points.imag], axis=-1)


@pytest.mark.parametrize("degrees", [0, 18, 90, 180, -100])
def test_estimated_fan_origin_equals_probe_position(degrees):
    radius, _ = contour_files.simulate_fan(20)
    table = kt.polar_table(
        kt.Contours(apply_rigid_transform(contour_files.simulate_contours(20), degrees, 14 - 65j))
    )
    assert_allclose(table[["origin_x", "origin_y"]], [[14, -65]] * len(table), atol=0.01)
    assert_allclose(table["radius"], radius.ravel(), atol=0.01)


@pytest.mark.parametrize("degrees", [0, 90, 180, -100])
def test_freehand_contours_have_monotonic_angles(degrees):
    points = apply_rigid_transform(contour_files.simulate_contours(20), degrees, 300 + 200j)
    points[3, :5] = np.nan
    table = kt.polar_table(kt.Contours(points, corresponding=False))
    angle_steps = np.diff(table["angle"].to_numpy().reshape(20, -1))
    assert 0 < np.nanmin(angle_steps) < np.nanmax(angle_steps) < 10
    radians = np.radians(table["angle"])
    assert_allclose(table["origin_x"] + table["radius"] * np.cos(radians), points[..., 0].ravel())
    assert_allclose(table["origin_y"] + table["radius"] * np.sin(radians), points[..., 1].ravel())


@pytest.mark.parametrize(
    ("contours", "parameter"),
    [
        (kt.Contours(np.ones((2, 5, 3))), "contours"),
        (kt.Contours(contour_files.simulate_contours(), unit="image"), "image_size"),
        (kt.Contours(np.full((2, 5, 2), np.nan)), "origin"),
    ],
)
def test_contours_without_polar_coordinates_are_rejected(contours, parameter, raises_input_error):
    with raises_input_error(parameter):
        kt.polar_table(contours)


def test_probe_position_is_recovered_from_aaa_export(shared):
    path = shared / "data/ultrasound/formats/aaa_cartesian/it01-tongue-cart.tsv"
    assert_allclose(estimate_polar_origin(kt.read_contours(path)), [14.390, -65.231], atol=0.01)


@pytest.mark.parametrize("is_fan", [True, False])
@pytest.mark.parametrize(("scale", "shift"), [(0.05, 0), (10, 0), (1, 80)])
def test_corrupt_recording_does_not_affect_origin(is_fan, scale, shift):
    points = contour_files.simulate_contours(40) + np.array([14, -65])
    corrupt_points = np.r_[points[:12] * scale + shift, points]
    expected, actual = (
        estimate_polar_origin(kt.Contours(values, corresponding=is_fan))
        for values in (points, corrupt_points)
    )
    assert_allclose(actual, expected, atol=0.01)


def test_each_speaker_has_own_origin():
    radius, _ = contour_files.simulate_fan(20)
    points = contour_files.simulate_contours(20)
    origins = np.tile([[14.0, -65.0], [-30.0, 8.0]], (10, 1))
    labels = pd.DataFrame({"Subject": ["a", "b"] * 10})
    table = kt.polar_table(kt.Contours(points + origins[:, None], labels))
    assert_allclose(table.groupby("contour")[["origin_x", "origin_y"]].first(), origins, atol=0.01)
    assert_allclose(table["radius"], radius.ravel(), atol=0.01)


def test_real_corrupt_recording_does_not_affect_origin(shared):
    data = np.load(shared / "data/ultrasound/tidy/fan42.npz")
    is_speaker = data["speaker"] == "pl04"
    points, is_suspect = data["points"][is_speaker], data["suspect"][is_speaker]
    assert_allclose(
        estimate_polar_origin(kt.Contours(points)),
        estimate_polar_origin(kt.Contours(points[~is_suspect])),
        atol=0.01,
    )
