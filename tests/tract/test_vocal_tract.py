import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kinetract as kt
from kinetract.tract.kinematics import evaluate_kinematics

TRACT = kt.VocalTract()
INPUTS, OUTPUTS = list(TRACT.input_names), list(TRACT.output_names)


@pytest.fixture
def reference_directory(shared):
    return shared / "vocal-tract" / "reference"


def test_tasks_jacobian_and_drift_match_tada(reference_directory):
    table = pd.read_csv(reference_directory / "poses.csv")
    poses = table[INPUTS] / TRACT.input_factors
    jacobian = TRACT.jacobian(poses) * TRACT.output_factors[:, None] / TRACT.input_factors
    expected = table[[f"J_{task}_{name}" for task in OUTPUTS for name in INPUTS]]
    drift = evaluate_kinematics(table[INPUTS].to_numpy(), table.filter(regex="^v_").to_numpy())[2]
    np.testing.assert_allclose(
        TRACT.predict(poses) * TRACT.output_factors, table[OUTPUTS], atol=1e-12
    )
    np.testing.assert_allclose(jacobian.reshape(len(table), -1), expected, atol=1e-10)
    np.testing.assert_allclose(drift, table.filter(like="Jdotv_"), atol=1e-9)


def test_outlines_match_tada(reference_directory):
    for line in (reference_directory / "outlines.jsonl").read_text().splitlines():
        case = json.loads(line)
        outline = TRACT.outline(np.array(case["q"]) / TRACT.input_factors)
        np.testing.assert_allclose(outline.upper, case["upper_mm"], atol=1e-9, rtol=0)
        np.testing.assert_allclose(outline.lower, case["lower_mm"], atol=1e-9, rtol=0)


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 2**32 - 1))
def test_jacobian_matches_finite_differences(seed):
    poses = TRACT.sample(20, seed=seed)
    differences = [
        TRACT.predict(poses + step) - TRACT.predict(poses - step) for step in np.eye(8) * 1e-5
    ]
    np.testing.assert_allclose(TRACT.jacobian(poses), np.stack(differences, -1) / 2e-5, atol=1e-6)


def test_constriction_locations_extend_beyond_0_to_180_degrees():
    pose = TRACT.neutral + np.array([0, -3, 0, 0, 3, -7, 0, -10])
    tasks = TRACT.predict(pose)[0]
    assert tasks[2] > 180
    assert tasks[4] < 0
    numeric_jacobian = (TRACT.predict(pose + np.eye(8) * 1e-6) - tasks).T / 1e-6
    np.testing.assert_allclose(TRACT.jacobian(pose)[0], numeric_jacobian, atol=1e-4)


def test_samples_are_reproducible_and_within_speech_domain():
    poses = TRACT.sample(500, seed=3)
    assert poses.shape == (500, 8)
    np.testing.assert_array_equal(poses, TRACT.sample(500, seed=3))
    assert not np.array_equal(poses, TRACT.sample(500, seed=4))
    assert not TRACT.outside(poses).any()
    assert TRACT.outside(TRACT.sample(2000, domain="benchmark")).mean() < 0.01
    assert TRACT.outside([TRACT.neutral * 2, np.full(8, np.nan)]).all()


def test_speech_domain_contains_reference_trajectories(reference_directory):
    for path in (reference_directory / "trajectories").iterdir():
        assert not TRACT.outside(pd.read_csv(path)[INPUTS] / TRACT.input_factors).any(), path.name


def test_batch_result_matches_single_pose_results():
    poses = TRACT.sample(12)
    batch = TRACT.outline(poses)
    for row, pose in enumerate(poses):
        np.testing.assert_allclose(TRACT.predict(pose)[0], TRACT.predict(poses)[row], atol=1e-12)
        np.testing.assert_array_equal(TRACT.outline(pose).tongue, batch.tongue[row])


def test_columns_are_matched_by_name_and_na_lowers_the_velum():
    table = pd.DataFrame(TRACT.sample(3), columns=INPUTS)
    np.testing.assert_array_equal(TRACT.predict(table[INPUTS[::-1]]), TRACT.predict(table.values))
    velum_offset = TRACT.outline(table.assign(NA=0.4)).upper - TRACT.outline(table).upper
    np.testing.assert_allclose(velum_offset[:, 4], [[5 / 2**0.5, -5 / 2**0.5]] * 3)


def test_invalid_arguments_are_rejected(raises_input_error):
    with raises_input_error("domain", "song"):
        TRACT.sample(3, domain="song")
    with raises_input_error("n", -1):
        TRACT.sample(-1)
    with raises_input_error("velum", 2):
        TRACT.outline(TRACT.sample(3), velum=[0, 1])
    with pytest.raises(kt.InputError, match=r"\b8\b"):
        TRACT.predict(np.zeros((3, 6)))
