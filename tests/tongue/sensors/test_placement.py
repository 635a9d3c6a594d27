import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kinetract as kt
from kinetract.geometry.resampling import compute_arc_length
from kinetract.tongue import place_sensors, try_placement
from kinetract.tongue.sensors.placement import compute_expected_error
from kinetract.tongue.sensors.prior import FleshPrior


@pytest.fixture(scope="module")
def true_contours():
    return kt.TongueModel.reference().sample(300, seed=2)


@pytest.fixture(scope="module")
def fan_contours(true_contours):
    """Contours on fixed rays, tip first, whose two front rays mostly miss the tongue."""
    complex_points = (true_contours - [0, -30]) @ [1, 1j]
    angles = np.radians(np.linspace(55, 160, 24))
    radii = [
        np.interp(angles, np.unwrap(np.angle(contour[::-1])), abs(contour[::-1]))
        for contour in complex_points
    ]
    points = np.array(radii)[..., None] * np.c_[np.cos(angles), np.sin(angles)]
    points[40:, :2] = np.nan
    return points


@settings(max_examples=6)
@given(count=st.integers(2, 5), first=st.integers(0, 15), spacing=st.floats(3, 9))
def test_placement_satisfies_constraints_and_outperforms_equal_spacing(count, first, spacing):
    placement = place_sensors(sensors=count, reach=(first, first + 40.5), spacing=spacing)
    assert len(placement.distances) == count
    assert first <= placement.distances[0] < placement.distances[-1] <= first + 40.5
    assert np.diff(placement.distances).min() >= spacing
    # Equally spaced positions are not restricted to whole millimeters.
    assert (placement.by_count["error_mm"] < placement.by_count["even_error_mm"] + 0.01).all()


def test_search_matches_exhaustive_search():
    placement = place_sensors(sensors=3, reach=(20, 47), noise=1.0)
    prior = FleshPrior.from_tongue_model(None)
    candidates = [
        np.array(distances, float)
        for distances in itertools.combinations(range(20, 48), 3)
        if np.diff(distances).min() >= 10
    ]
    min_error = min(compute_expected_error(prior, distances, 1.0) for distances in candidates)
    assert placement.error == pytest.approx(min_error, rel=1e-6)


def test_error_decreases_with_sensor_count_and_increases_with_noise_and_bias():
    placement = place_sensors(sensors=3, misplacement=8)
    assert placement.by_count["error_mm"][:4].is_monotonic_decreasing
    assert place_sensors(sensors=3, noise=3).error > placement.error
    shifted_errors = placement.misplacement.query("moved == 'all'")
    assert shifted_errors["unnoticed_mm"].mean() > shifted_errors["measured_mm"].mean()
    unshifted_errors = place_sensors(sensors=3, misplacement=0).misplacement
    np.testing.assert_allclose(unshifted_errors[["measured_mm", "unnoticed_mm"]], placement.error)


def test_expected_error_matches_held_out_error(true_contours):
    model = kt.TongueModel().fit(kt.Contours(true_contours[:150], tip="last"))
    placement = place_sensors(model, sensors=4)
    errors = try_placement(placement, true_contours[150:]).summary()
    assert 0.6 < errors["placed"] / placement.error < 1.2
    assert errors["placed"] < 0.5 * errors["spline"]


def test_placement_is_invariant_to_model_frame(true_contours):
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3)))[0][:2]
    expected = place_sensors(kt.TongueModel().fit(true_contours), tip="last")
    rotated = place_sensors(
        kt.TongueModel().fit(true_contours[:, ::-1] @ rotation + 40), tip="first"
    )
    np.testing.assert_allclose(rotated.distances, expected.distances, atol=2)
    assert rotated.error == pytest.approx(expected.error, rel=0.03)


def test_fan_grid_model_requires_and_applies_tip_offset(raises_input_error, fan_contours):
    model = kt.TongueModel().fit(fan_contours)
    with raises_input_error("tip", None, match="`tip_offset`"):
        place_sensors(model)
    small_offset, large_offset = (
        place_sensors(model, tip="first", tip_offset=offset, reach=(offset, offset + 40))
        for offset in (10, 20)
    )
    np.testing.assert_allclose(large_offset.distances, small_offset.distances + 10, atol=2)
    assert place_sensors(model, tip="first", tip_offset=18).reach[0] == 18
    observed_length = compute_arc_length(fan_contours[:, 2:].mean(axis=0))[-1]
    assert FleshPrior.from_tongue_model(model, tip="first", tip_offset=0).length == pytest.approx(
        observed_length, abs=0.5
    )


@pytest.mark.parametrize(
    ("options", "parameter", "value"),
    [
        ({"sensors": 1}, "sensors", 1),
        ({"sensors": 7}, "reach", (10, 60)),
        ({"reach": (200, 300)}, "reach", (200, 300)),
        ({"reach": (50, 20)}, "reach", (50, 20)),
        ({"noise": -1}, "noise", -1),
        ({"spacing": float("nan")}, "spacing", np.nan),
    ],
)
def test_invalid_options_are_rejected(raises_input_error, options, parameter, value):
    with raises_input_error(parameter, value):
        place_sensors(**options)


def test_model_in_pixels_is_rejected(raises_input_error, true_contours):
    with raises_input_error("model", "px", match="`scale`"):
        place_sensors(kt.TongueModel().fit(kt.Contours(true_contours, unit="px", tip="last")))
