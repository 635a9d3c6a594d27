import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.control import Gesture, Hold, Score, SimulationWarning

TRACT = kt.VocalTract()
ARTICULATORS, CONSTRICTION_DEGREES = list(TRACT.input_names), ["LA", "TBCD", "TTCD"]


class OffsetTract:
    """A custom map without variable names: the model tract with an offset on its tasks."""

    def __init__(self, offset=0):
        self.offset = offset

    def predict(self, X):
        return TRACT.predict(X) + self.offset

    def jacobian(self, X):
        return TRACT.jacobian(X)


@pytest.fixture(scope="module")
def speaker():
    """Three correlated sensors with different scales, and a map to two tasks."""
    mixing = np.array([[1, 0.8, 0], [0, 0.6, 0.3], [0, 0, 1]]) * [1, 10, 0.1]
    values = np.random.default_rng(0).normal(size=(800, 3)) @ mixing + [5, -20, 1]
    poses = pd.DataFrame(values, columns=["jaw", "lip", "tip"])
    tasks = pd.DataFrame({"gap": poses.jaw + 0.1 * poses.lip + 3, "ridge": 10 * poses.tip})
    return poses, kt.Linear().fit(poses, tasks)


def test_custom_exact_map_matches_analytic_simulation():
    expected, actual = kt.simulate("t ae g").loc[:, :"GLO"], kt.simulate("t ae g", OffsetTract())
    pd.testing.assert_frame_equal(actual[expected.columns], expected, atol=0.01, rtol=0)


def test_controller_uses_predicted_rather_than_true_task():
    final_frame = kt.simulate([Gesture("LA", 0, 0.5, 6)], OffsetTract([0, 2, 0, 0, 0, 0])).iloc[-1]
    assert (final_frame["LA"], final_frame["true_LA"]) == pytest.approx((6, 4), abs=0.1)


def test_learned_control_error_is_below_tenth_of_millimeter():
    poses = TRACT.sample(4000)
    learned = kt.learn(poses, TRACT.predict(poses))
    for word in ("b aa b", "t eh n", "k aa g", "m uw s", "s p iy d"):
        true_degrees = TRACT.predict(kt.simulate(word, learned))[:, 1::2]
        assert (
            np.sqrt(((true_degrees - kt.simulate(word)[CONSTRICTION_DEGREES]) ** 2).mean()).max()
            < 0.1
        )


def test_partial_map_is_matched_by_name_and_warns_on_extrapolation():
    poses = pd.DataFrame(TRACT.sample(2000), columns=ARTICULATORS).query("LY < 5")
    aperture = pd.DataFrame({"LA": TRACT.predict(poses)[:, 1]})
    lips = kt.Linear().fit(poses[["LY", "JA", "UY"]], aperture)
    with pytest.warns(SimulationWarning, match="outside the map's data"):
        run = kt.simulate("b aa b", lips)
    np.testing.assert_allclose(
        run[CONSTRICTION_DEGREES], kt.simulate("b aa b")[CONSTRICTION_DEGREES], atol=0.1
    )
    assert run["outside"][[0, 18]].tolist() == [False, True]


def test_unnamed_formant_map_accepts_acoustic_targets(raises_input_error):
    poses = TRACT.neutral + np.random.default_rng(0).normal(size=(500, 8)) * 1.5
    learned = kt.Linear().fit(poses, kt.Formants().predict(poses))
    final_frame = kt.simulate([Gesture("F2", 0, 0.4, 1780)], learned).iloc[-1]
    assert final_frame["F2"] == pytest.approx(1780, abs=1)
    assert final_frame["true_F2"] == pytest.approx(1780, abs=50)
    with raises_input_error("forward", 3):
        kt.simulate("aa", learned)


def test_speaker_starts_at_mean_pose_and_follows_data_covariance(speaker):
    poses, forward = speaker
    run = kt.simulate([Gesture("GAP", 0, 0.4, 3)], forward, data=poses)
    assert list(run) == ["time", "jaw", "lip", "tip", "gap", "ridge", "outside"]
    assert run[poses.columns].iloc[0].tolist() == pytest.approx(poses.mean().tolist())
    assert run["gap"].iloc[-1] == pytest.approx(3, abs=0.01)
    expected_direction = poses.cov() @ forward.jacobian(poses[:1])[0, 0]
    displacement = run[poses.columns].iloc[-1] - poses.mean()
    assert (displacement / expected_direction).std() < 1e-6
    default_data_run = kt.simulate([Gesture("gap", 0, 0.4, 3)], forward)
    pd.testing.assert_frame_equal(default_data_run, run, atol=1e-4)


def test_speaker_compensates_for_hold_and_uses_only_weighted_articulators(speaker):
    _, forward = speaker
    held_run = kt.simulate([Gesture("gap", 0, 0.6, 4.5)], forward, perturb=Hold("jaw"))
    weighted_run = kt.simulate([Gesture("gap", 0, 0.6, 4.5, weights={"lip": 1})], forward)
    for run in (held_run, weighted_run):
        assert np.ptp(run["jaw"]) == 0
        assert run["gap"].iloc[-1] == pytest.approx(4.5, abs=0.01)


@pytest.mark.filterwarnings("ignore:.*lie outside")
def test_unreachable_target_is_clipped_with_warning(speaker, raises_input_error):
    poses, forward = speaker
    with pytest.warns(SimulationWarning, match="in place of -50"):
        run = kt.simulate([Gesture("gap", 0, 0.4, -50)], forward)
    assert run["gap"].iloc[-1] == pytest.approx(
        np.quantile(forward.predict(poses)[:, 0], 0.005), abs=0.01
    )
    with raises_input_error("task", "LA", match="gap, ridge"):
        kt.simulate(Score([Gesture("LA", 0, 0.1, 1)]), forward)


def test_map_in_decimeters_and_radians_is_rejected(raises_input_error):
    tract = kt.VocalTract()
    poses = tract.sample(50)
    forward = kt.Linear().fit(poses * tract.input_factors, tract.predict(poses))
    with raises_input_error("forward", match=r"JA near 1\.2"):
        kt.simulate("b aa b", forward)


def test_unused_map_emits_warning():
    poses = kt.VocalTract().sample(200)
    forward = kt.Linear().fit(poses, {"lip_gap": kt.VocalTract().predict(poses)[:, 1]})
    with pytest.warns(kt.control.SimulationWarning) as recorded_warnings:
        kt.simulate("b aa b", forward)
    assert any(
        "no gesture sets any of lip_gap" in str(warning.message) for warning in recorded_warnings
    )
