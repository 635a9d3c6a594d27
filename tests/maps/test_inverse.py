"""`solve_inverse` reaches feasible targets within the domain, and marks the others."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import kinetract as kt

TRACT = kt.VocalTract()


class PlanarArm:
    """A user's map without a domain: three joint angles to the position of the end point."""

    def predict(self, X):
        angles = np.cumsum(X, axis=1)
        return np.column_stack([np.cos(angles).sum(axis=1), np.sin(angles).sum(axis=1)])

    def jacobian(self, X):
        angles = np.cumsum(X, axis=1)
        terms = np.stack([-np.sin(angles), np.cos(angles)], axis=1)
        return np.cumsum(terms[..., ::-1], axis=2)[..., ::-1]


@pytest.fixture(scope="module")
def linear_map():
    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (400, 3)), columns=["a", "b", "c"])
    return kt.Linear().fit(X, pd.DataFrame({"sum": X["a"] + 2 * X["b"]}))


@given(st.integers(1, 10_000))
def test_tract_solutions_reach_targets_inside_domain(seed):
    targets = TRACT.predict(TRACT.sample(4, seed=seed))
    solution = kt.solve_inverse(TRACT, targets, return_solution=True)
    assert solution.converged.all() and not TRACT.outside(solution.inputs).any()
    assert_allclose(TRACT.predict(solution.inputs), targets, atol=0.4)
    for basis, jacobian in zip(
        solution.compute_null_spaces(), TRACT.jacobian(solution.inputs), strict=True
    ):
        assert basis.shape == (8, 2)
        assert_allclose(jacobian @ basis, 0, atol=1e-9)


def test_linear_solution_has_minimum_mahalanobis_distance(linear_map):
    covariance = np.cov(linear_map.domain_.compute_representative_inputs(), rowvar=False)
    gradient, mean = np.array([1, 2, 0]), linear_map.domain_.mean
    step = covariance @ gradient * (0.5 - gradient @ mean) / (gradient @ covariance @ gradient)
    assert_allclose(kt.solve_inverse(linear_map, [0.5])[0], mean + step, atol=1e-3)


def test_initial_and_bounds_select_the_solution(linear_map):
    assert_allclose(
        kt.solve_inverse(linear_map, [0.5], initial=[0.1, 0.2, -0.7]), [[0.1, 0.2, -0.7]], atol=1e-6
    )
    bounds = [[0.3, 0.3], [-1, 1], [-1, 1]]
    assert_allclose(
        kt.solve_inverse(linear_map, [0.5], bounds=bounds)[0, :2], [0.3, 0.1], atol=1e-3
    )


def test_unreachable_target_is_marked_and_stays_within_data(linear_map):
    solution = kt.solve_inverse(linear_map, [1.0, 9.0, np.nan], return_solution=True)
    assert solution.converged.tolist() == [True, False, False]
    assert solution.unreachable.tolist() == [False, True, False]
    assert np.abs(solution.inputs[1]).max() <= 1 and np.isnan(solution.inputs[2]).all()
    assert solution.residuals[1, 0] == pytest.approx(-6, abs=0.5)
    with pytest.warns(UserWarning, match="row 1"):
        kt.solve_inverse(linear_map, [1.0, 9.0])


def test_row_order_does_not_change_independent_solutions():
    targets = TRACT.predict(TRACT.sample(30, seed=1))
    assert_allclose(
        kt.solve_inverse(TRACT, targets[::-1])[::-1], kt.solve_inverse(TRACT, targets), atol=1e-6
    )


def test_user_map_is_inverted_from_singular_pose_along_smooth_trajectory():
    angles = np.linspace(0, 2, 60)
    targets = 2 * np.column_stack([np.cos(angles), np.sin(angles)])
    inputs = kt.solve_inverse(PlanarArm(), targets, initial=np.zeros(3))
    assert_allclose(PlanarArm().predict(inputs), targets, atol=0.02)
    assert np.linalg.norm(np.diff(inputs, axis=0), axis=1).max() < 0.15


def test_formant_error_is_below_two_hertz():
    targets = [[400, 2000, 2600], [650, 1300, 2500]]
    assert_allclose(
        kt.Formants().predict(kt.solve_inverse(kt.Formants(), targets)), targets, atol=2
    )


@pytest.mark.parametrize(
    ("parameter", "options"),
    [
        ("targets", {"targets": [[1, 2]]}),
        ("targets", {"targets": {"other": [1]}}),
        ("targets", {"targets": [np.inf]}),
        ("initial", {"initial": [1, 2]}),
        ("initial", {"initial": np.zeros((2, 3))}),
        ("bounds", {"bounds": [[5, 6]] * 3}),
        ("groups", {"groups": [0, 1]}),
        ("tolerance", {"tolerance": 0}),
    ],
)
def test_invalid_argument_is_rejected(linear_map, raises_input_error, parameter, options):
    with raises_input_error(parameter):
        kt.solve_inverse(linear_map, **{"targets": [0.5]} | options)


class CubicMap:
    """A user's map without a domain, whose inputs are measured in multiples of `unit`."""

    def __init__(self, unit=1.0):
        self.unit = unit

    def predict(self, X):
        a, b, c = np.transpose(X) / self.unit
        return np.column_stack([a + b**3, a * c])

    def jacobian(self, X):
        a, b, c = np.transpose(X) / self.unit
        return np.transpose([[a**0, 3 * b**2, 0 * a], [c, 0 * a, a]], (2, 0, 1)) / self.unit


@pytest.mark.parametrize(
    ("unit", "options"),
    [
        (1e-3, {"initial": [5e-4] * 3}),
        (1e3, {"initial": [500] * 3}),
        (1, {"bounds": [[-100, 100]] * 3}),
        (1, {"bounds": [[0, 1000]] * 3}),
    ],
)
@pytest.mark.parametrize("target", [[2, 1], [0, 0]])
def test_user_map_reaches_target_at_any_input_scale(unit, options, target):
    solution = kt.solve_inverse(CubicMap(unit), [target], return_solution=True, **options)
    assert solution.converged.all()
    assert_allclose(solution.predicted, [target], atol=0.01)


def test_wide_bounds_do_not_hide_unreachable_target():
    bounds = [[0, 1000]] * 3
    solution = kt.solve_inverse(CubicMap(), [[2, -1]], bounds=bounds, return_solution=True)
    assert solution.unreachable.all() and not solution.converged.any()


def test_function_and_non_numeric_bounds_raise_input_error():
    with pytest.raises(kt.InputError, match="`predict` and `jacobian`"):
        kt.solve_inverse(np.sin, [[0.5]], initial=[1])
    with pytest.raises(kt.InputError, match="`bounds` must be numbers"):
        kt.solve_inverse(TRACT, {"LA": [10]}, bounds={"JA": (70, 72)})


def test_formants_predict_inside_masks_closed_and_outside_poses():
    formants, poses = kt.Formants(), TRACT.sample(200)
    poses[0, 1] = 40
    is_outside = TRACT.outside(poses) | formants.closed(poses)
    assert is_outside[0] and 1 < is_outside.sum() < 200
    expected = np.where(is_outside[:, None], np.nan, formants.predict(poses))
    assert_allclose(formants.predict_inside(poses), expected)


def test_stacked_simulations_are_smoothed_per_score():
    scores = [kt.control.plan_score(word) for word in ("bee", "saw")]
    table = kt.workflows.simulate_scores(scores).table
    result = kt.workflows.invert_table(TRACT, table, outputs=["LA", "TBCD", "la"])
    expected = kt.workflows.invert_table(TRACT, table, outputs=["LA", "TBCD"], groups=["score"])
    pd.testing.assert_frame_equal(result, expected)
