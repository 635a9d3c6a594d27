import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kinetract as kt
from benchmarks import tract_peer
from kinetract.tract.acoustics import compute_resonances
from kinetract.tract.jacobian_fit import DISPLACEMENTS, fit_jacobian

TRACT, FORMANTS = kt.VocalTract(), kt.Formants()
CLOSED_LIPS_POSE = TRACT.neutral + np.array([0, 0, -2, 8, 0, 0, 0, 0])


def test_formants_and_areas_match_tada(shared):
    lines = (shared / "vocal-tract/reference/acoustics.jsonl").read_text().splitlines()
    for case in map(json.loads, lines):
        pose = case["q"] / TRACT.input_factors
        positions, areas = FORMANTS.area_function(pose)
        assert kt.Formants(count=5).predict(pose)[0] == pytest.approx(case["formants_hz"], abs=1e-6)
        assert positions[0] == pytest.approx(case["section_position_mm"], abs=1e-8)
        assert areas[0] == pytest.approx(case["section_area_mm2"], abs=1e-8)


def test_formants_match_numpy_implementation_including_closures():
    poses = TRACT.sample(300, seed=1)
    assert FORMANTS.closed(poses).sum() > 30
    expected = [tract_peer.compute_formants(pose) for pose in poses]
    np.testing.assert_allclose(
        kt.Formants(through_closure=True).predict(poses), expected, atol=1e-4
    )


def test_uniform_tube_has_quarter_wave_resonances():
    formants = np.empty(5)
    compute_resonances(np.full(20, 300.0), 20, formants)
    assert formants == pytest.approx([500, 1500, 2500, 3500, 4500])


def test_closed_tract_is_flagged_and_returns_nan():
    poses = [TRACT.neutral, CLOSED_LIPS_POSE]
    assert FORMANTS.closed(poses).tolist() == FORMANTS.outside(poses).tolist() == [False, True]
    assert np.isnan(FORMANTS.predict(poses)).all(axis=1).tolist() == [False, True]
    assert np.isnan(FORMANTS.jacobian(poses)).all(axis=(1, 2)).tolist() == [False, True]


@given(st.lists(st.floats(-500, 500) | st.floats(), min_size=8, max_size=8))
def test_formants_are_ascending_or_nan(pose):
    formants = kt.Formants(through_closure=True).predict(pose)[0]
    assert np.isnan(formants).all() or 0 < formants[0] <= formants[1] <= formants[2]


def test_batch_result_matches_single_pose_results():
    poses = TRACT.sample(40, seed=2)
    for method in (FORMANTS.predict, FORMANTS.jacobian):
        np.testing.assert_allclose(method(poses), [method(pose)[0] for pose in poses], atol=1e-6)


def test_jacobian_fit_is_robust_to_curvature_and_discontinuity():
    gradient = np.arange(8.0) * 10
    changes = (
        DISPLACEMENTS @ gradient + 20 * DISPLACEMENTS[:, 0] ** 2 + 130 * (DISPLACEMENTS[:, 3] > 0.6)
    )
    assert fit_jacobian(changes) == pytest.approx(gradient, abs=4)


def test_jacobian_predicts_unit_displacements_better_than_finite_differences():
    poses = TRACT.sample(500, seed=3)
    poses = poses[(TRACT.predict(poses)[:, 1::2].min(axis=1) > 3) & ~FORMANTS.closed(poses)]
    displacements = np.random.default_rng(0).normal(size=(10, *poses.shape))
    displacements /= np.linalg.norm(displacements, axis=-1, keepdims=True)
    predict_formants = kt.Formants(through_closure=True).predict
    changes = np.stack(
        [predict_formants(poses + displacement) for displacement in displacements]
    ) - predict_formants(poses)

    def compute_mean_error(jacobian):
        return np.abs(np.einsum("noi,kni->kno", jacobian, displacements) - changes).mean()

    for step in (0.001, 0.1, 0.5, 1, 2):
        differences = [
            predict_formants(poses + displacement) - predict_formants(poses - displacement)
            for displacement in np.eye(8) * step
        ]
        assert compute_mean_error(FORMANTS.jacobian(poses)) < compute_mean_error(
            np.stack(differences, axis=-1) / (2 * step)
        )


def test_jacobian_is_bounded_at_discontinuity():
    path = TRACT.neutral + np.outer(np.linspace(-1, 4, 200), np.eye(8)[0])
    assert np.abs(np.diff(FORMANTS.predict(path), axis=0)).max() > 15  # in 0.025 mm
    assert np.abs(FORMANTS.jacobian(path)[:, :, 0]).max() < 80


def test_save_and_load_preserve_parameters(tmp_path):
    formants = kt.Formants(count=4, through_closure=True)
    kt.save(formants, tmp_path / "formants.ktm")
    loaded = kt.load(tmp_path / "formants.ktm")
    np.testing.assert_array_equal(
        loaded.predict(CLOSED_LIPS_POSE), formants.predict(CLOSED_LIPS_POSE)
    )


def test_invalid_count_is_rejected(raises_input_error):
    with raises_input_error("count", 40):
        kt.Formants(count=40)
