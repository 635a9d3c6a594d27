"""Measures of contours whose values are known from geometry."""

import numpy as np
import pytest

from kinetract.tongue import measure_contours, normalize_speakers

ANGLES = np.radians(np.linspace(200, 20, 25))
ARC = 30 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


@pytest.mark.parametrize("mirror", [(1, 1), (-1, 1), (1, -1)])
@pytest.mark.parametrize("tip", ["first", "last"])
def test_semicircle_measures_in_any_frame(mirror, tip):
    contour = ARC[:: 1 if tip == "last" else -1] * mirror
    contour[7] = np.nan
    options = {"tip": tip, "y_axis": "up" if mirror[1] > 0 else "down"}
    palate = np.array([[-20, 34], [20, 34]]) * mirror
    row = measure_contours([contour], palate=palate, **options).iloc[0]
    expected = {"length": 30 * np.pi, "highest_y": 30 * mirror[1], "root_x": -30 * mirror[0]}
    expected |= {"dorsum_excursion": 0.5, "mci": np.pi, "ninfl": 1, "palate_distance": 4}
    assert dict(row[list(expected)]) == pytest.approx(expected, rel=0.015)
    assert not row["root_at_end"]
    crossed = measure_contours([contour], palate=palate[::-1] * [1, 28 / 34], **options)
    assert crossed["palate_distance"][0] == pytest.approx(-2, abs=0.02)


@pytest.mark.parametrize(("half_periods", "expected"), [(0, 0), (1, 1), (2, 2), (3, 3)])
def test_inflection_count_and_curvature_of_sine(half_periods, expected):
    x = np.linspace(0, 60, 40)
    contour = np.column_stack([x, 10 * np.sin(np.pi * half_periods * x / 60)])
    row = measure_contours([contour], tip="last", y_axis="up").iloc[0]
    total_turn = 2 * half_periods * np.arctan(10 * np.pi * half_periods / 60)
    assert row["ninfl"] == expected
    assert row["mci"] == pytest.approx(total_turn, rel=0.04, abs=1e-6)


def test_jitter_and_detached_points_are_not_shape():
    contour = ARC * np.random.default_rng(0).normal(1, 0.005, (25, 1))
    padded = np.r_[[[-35, -25]], np.full((4, 2), np.nan), contour]
    row = measure_contours([padded], tip="last", y_axis="up").iloc[0]
    assert (row["ninfl"], row["length"]) == (1, pytest.approx(30 * np.pi, rel=0.01))


def test_unmeasurable_contours_keep_their_rows():
    contours = np.array([ARC] * 4)
    contours[1], contours[2, 3:], contours[3, 5:20] = np.nan, np.nan, np.nan
    table = measure_contours(contours, tip="last", y_axis="up")
    assert table["mci"].isna().tolist() == (table["problem"] != "").tolist() == [False] + [True] * 3


def test_orientation_is_never_assumed(raises_input_error):
    with raises_input_error("tip"):
        measure_contours([ARC], y_axis="up")
    with raises_input_error("y_axis"):
        measure_contours([ARC], tip="last")


def test_normalization_removes_frame_and_size_of_fans():
    fans = ARC * np.random.default_rng(0).normal(1, 0.02, (12, 25, 1))
    other = 1.5 * fans @ np.array([[-0.8, 0.6], [0.6, 0.8]]) + 40
    pooled = normalize_speakers(np.r_[fans, other], ["a"] * 12 + ["b"] * 12)
    np.testing.assert_allclose(pooled.points[:12], pooled.points[12:], atol=1e-8)
    assert np.ptp(pooled.points[0, :, 0]) == pytest.approx(1.25 * np.ptp(fans[0, :, 0]))
    assert not pooled.corresponding
