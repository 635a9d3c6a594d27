import numpy as np
import pytest

import kinetract as kt
from kinetract.tongue.core.fan import detect_fan, find_tongue_rays

REFERENCE = kt.TongueModel.reference()
ORIGIN, ANGLES = np.array([5.0, -60.0]), np.radians(np.linspace(135, 45, 30))
DIRECTIONS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


def simulate_fan(n, seed=0):
    position = np.linspace(0, np.pi, 30)
    modes = np.array([4 / (k + 1) * np.cos(k * position) for k in range(5)])
    radii = 55 + 12 * np.sin(position**2 / np.pi)
    radii = radii + np.random.default_rng(seed).normal(size=(n, 5)) @ modes
    return ORIGIN + radii[..., None] * DIRECTIONS


def compute_turn_angles(points):
    steps = np.diff(points[..., 0] + 1j * points[..., 1], axis=1)
    return np.degrees(np.abs(np.angle(steps[:, 1:] * steps[:, :-1].conj())))


@pytest.mark.parametrize("count", [1, 2, 5, 300])
def test_rays_are_recovered_including_unobserved_ones(count):
    points = simulate_fan(count).round(4)
    points[:, :3] = points[:, 12:15] = np.nan
    fan = detect_fan(points)
    np.testing.assert_allclose(fan.origin, ORIGIN, atol=0.05)
    np.testing.assert_allclose(fan.directions, DIRECTIONS, atol=1e-3)


@pytest.mark.parametrize("count", [1, 2, 5, 300])
def test_flesh_points_are_not_a_fan(count):
    assert detect_fan(REFERENCE.sample(count)) is None
    assert detect_fan(kt.TongueModel.reference(n_points=40).sample(count)) is None


def test_contours_off_the_rays_are_diagnosed_and_not_filled():
    points = simulate_fan(40)
    points[:6] += [4.0, 0.0]
    points[::2, 10:13] = np.nan
    np.testing.assert_allclose(detect_fan(points).origin, ORIGIN, atol=1e-6)
    assert (
        kt.tongue.diagnose_contours(points).tolist() == ["off the rays of the fan"] * 6 + [""] * 34
    )
    filled = REFERENCE.fill(points, tip="last")
    np.testing.assert_array_equal(filled[:6], points[:6])
    assert np.isfinite(filled[6:]).all()


def test_tongue_rays_span_shadows_and_exclude_islands():
    fractions = np.r_[0.6, 0.6, 0, 0.02, 0.07, [1.0] * 10, 0, 0, [0.9] * 8, 0]
    assert np.flatnonzero(find_tongue_rays(fractions)).tolist() == list(range(4, 25))


def test_filled_points_are_on_their_rays_and_stop_at_the_tongue():
    true = simulate_fan(60)
    points = true.copy()
    points[:, :3] = points[::3, 3:8] = points[1::3, 13:18] = points[2::3, 25:] = np.nan
    filled, std = REFERENCE.fill(points, return_std=True, tip="last")
    assert np.isnan(filled[:, :3]).all() and np.isnan(std[:, :3]).all()
    offsets = (filled - ORIGIN)[:, 3:]
    np.testing.assert_allclose(
        offsets / np.linalg.norm(offsets, axis=2, keepdims=True) - DIRECTIONS[3:], 0, atol=1e-6
    )
    assert np.sqrt(np.mean((filled - true)[:, 3:][np.isnan(points[:, 3:])] ** 2)) < 0.5


def test_model_extends_the_range_to_its_training_rays():
    model, points = kt.TongueModel(3, mapping="linear").fit(simulate_fan(60)), simulate_fan(9, 1)
    points[:, 24:] = np.nan
    assert np.isfinite(model.fill(points)).all()


def test_real_export_is_filled_smoothly_without_its_island(shared):
    contours = kt.read_contours(
        shared / "data/ultrasound/formats/aaa_cartesian/it01-tongue-cart.tsv"
    )[::5]
    filled = REFERENCE.fill(contours)
    # Ray 0 hits another structure, and rays 1 and 2 nothing.
    assert not filled.filled[:, :3].any() and filled.filled.sum() > 100
    before, after = compute_turn_angles(contours.points), compute_turn_angles(filled.points)
    assert np.nanquantile(after[np.isnan(before)], 0.95) < np.nanquantile(before, 0.95)
