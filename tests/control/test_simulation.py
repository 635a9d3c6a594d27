import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kinetract as kt
from kinetract.control import Gesture, Hold, Push, Score, SimulationWarning, score_from_phones
from kinetract.control.variables import get_variable_unit

VOWELS = ["iy", "ih", "eh", "ae", "aa", "ao", "ah", "ow", "uh", "uw", "ax"]
STOPS = ["b", "p", "m", "d", "t", "n", "g", "k", "ng"]


@pytest.mark.parametrize("name", ["bob", "ten", "cog", "moose", "speed", "options", "ten_ramp8"])
def test_trajectories_match_tada(shared, name):
    reference_directory = shared / "vocal-tract/reference"
    score = kt.read_score(reference_directory / f"scores/TV{name.split('_')[0]}.G")
    run = kt.simulate(score, ramp=0.04 if "ramp" in name else 0)
    expected = pd.read_csv(reference_directory / f"trajectories/{name}.csv").loc[:, :"GLO"]
    expected *= [
        {"mm": 100, "°": 180 / np.pi, "": 1}[get_variable_unit(column)] for column in expected
    ]
    np.testing.assert_allclose(run[expected.columns], expected, atol=1e-9, rtol=0)


def test_score_from_phones_matches_reference_score(shared):
    score = kt.read_score(shared / "vocal-tract/reference/scores/TVbob.G")
    pd.testing.assert_frame_equal(kt.simulate("B AA1 B"), kt.simulate(score))


@pytest.mark.parametrize(
    ("vowel", "formants"), [("iy", (352, 2197)), ("aa", (699, 1435)), ("uw", (389, 1173))]
)
def test_sustained_vowel_formants_match_tada(vowel, formants):
    final_frame = kt.simulate(f"{vowel} {vowel}").iloc[-1]
    assert (final_frame["F1"], final_frame["F2"]) == pytest.approx(formants, rel=0.02)


@given(st.sampled_from(STOPS), st.sampled_from(VOWELS), st.sampled_from(STOPS))
def test_cvc_word_has_two_closures_and_stays_in_speech_domain(onset, vowel, coda):
    run = kt.simulate(f"{onset} {vowel} {coda}")
    assert run["closed"][[18, 40, 68]].tolist() == [True, False, True]
    assert run["F1"].isna().equals(run["closed"])
    assert not run["outside"].any()


def test_clusters_have_no_glottal_summation_and_stay_closed():
    assert kt.simulate("s p iy d")["GLO"].max() < 0.41
    assert kt.simulate("aa m b aa").query("0.33 < time < 0.41")["closed"].all()


@given(st.permutations(score_from_phones("s p iy d").gestures))
def test_simulation_is_invariant_to_gesture_order(gestures):
    pd.testing.assert_frame_equal(kt.simulate(gestures), kt.simulate("s p iy d"), atol=1e-7)


def test_blending_averages_equal_gestures_and_favors_closures():
    def simulate_final_aperture(*targets):
        return kt.simulate([Gesture("LA", 0, 0.6, target) for target in targets])["LA"].iloc[-1]

    assert simulate_final_aperture(4, 10) == pytest.approx(simulate_final_aperture(7), abs=0.001)
    assert simulate_final_aperture(-2, 10) == pytest.approx(
        simulate_final_aperture(-2 / 1.01 + 10 / 101), abs=0.01
    )


def test_displacement_is_inverse_to_weight_and_decays_to_neutral():
    gesture = Gesture("la", 0, 0.3, 5, weights={"JA": 8, "UH": 1, "LH": 4})
    run = kt.simulate(Score([gesture], duration=1.5))
    displacement = run[["UY", "LY"]] - run[["UY", "LY"]].iloc[0]
    assert displacement["UY"][59] == pytest.approx(-4 * displacement["LY"][59])
    assert displacement.iloc[-1].abs().max() < 1e-3


def test_lips_compensate_for_bite_block():
    baseline, blocked = kt.simulate("b aa b"), kt.simulate("b aa b", perturb=Hold("JA", at=72.5))
    assert blocked["JA"].to_numpy() == pytest.approx(72.5)
    assert blocked["closed"][18]
    assert blocked["LY"][18] > baseline["LY"][18] + 1.5
    assert blocked["UY"][18] < baseline["UY"][18] - 0.3


def test_jaw_perturbation_compensation_is_task_specific():
    push = Push("JA", by=-1.5, start=0.02, end=0.06)
    for gesture, lips_respond in [
        (Gesture("LA", 0, 0.2, 0), True),
        (Gesture("TTCD", 0, 0.2, 2), False),
    ]:
        baseline, perturbed = kt.simulate([gesture]), kt.simulate([gesture], perturb=push)
        assert perturbed["JA"][12] == pytest.approx(baseline["JA"][4] - 1.5)
        assert perturbed[gesture.task].iloc[-1] == pytest.approx(
            baseline[gesture.task].iloc[-1], abs=0.1
        )
        assert ((perturbed["UY"] - baseline["UY"]).abs().max() > 0.1) == lips_respond


def test_hold_without_value_fixes_current_position_until_end():
    body_distance = kt.simulate("g aa", perturb=Hold("cl", start=0.05, end=0.1))["CL"]
    assert body_distance[10:21].to_numpy() == pytest.approx(kt.simulate("g aa")["CL"][10])
    assert abs(body_distance[40] - body_distance[20]) > 0.5


def test_formant_targets_are_reached():
    run = kt.simulate(
        [Gesture("F1", 0, 0.4, 400, frequency=4), Gesture("F2", 0, 0.4, 1100, frequency=4)]
    )
    assert run[["F1", "F2"]].iloc[-1].tolist() == pytest.approx([400, 1100], abs=15)


def test_out_of_domain_frames_and_unused_gestures_emit_warnings():
    with pytest.warns(SimulationWarning, match="outside the range of speech"):
        assert kt.simulate([Gesture("LA", 0, 0.3, 40)])["outside"].iloc[-1]
    with pytest.warns(SimulationWarning, match="has no effect"):
        kt.simulate(Score([Gesture("LA", 0.3, 0.4, 4)], duration=0.2))


@pytest.mark.parametrize(
    ("call", "parameter", "value", "pattern"),
    [
        (lambda: kt.simulate([Gesture("LA", 0, 0.3, 900)]), None, None, "diverges at .* LY"),
        (lambda: kt.simulate([Gesture("TTCR", 0, 0.3, 9)]), "task", "TTCR", "TTCR"),
        (
            lambda: kt.simulate([Gesture("LA", 0, 1, 9, weights={"JA": 1})]),
            "weights",
            {"JA": 1},
            "JA, UY, LY",
        ),
        (
            lambda: kt.simulate([Gesture("F1", 0, 1, 500, weights={"X": 1})]),
            "weights",
            {"X": 1},
            r"\bX\b",
        ),
        (lambda: kt.simulate("b aa x"), "phones", "x", "'x'"),
        (lambda: kt.simulate("TVbob.G"), "score", "TVbob.G", "read_score"),
        (lambda: kt.simulate("aa", ramp=8), "ramp", 8, None),
        (lambda: kt.simulate("aa", perturb=Hold("chin")), "perturb", Hold("chin"), "chin"),
        (
            lambda: kt.simulate("aa", perturb=Hold("JA", start=50)),
            "perturb",
            Hold("JA", start=50),
            "seconds",
        ),
        (lambda: Push("JA", by=1, start=0.2, end=0.1), "start", 0.2, "5 ms"),
        (lambda: Push("JA", by=np.inf, start=0, end=0.1), "by", np.inf, None),
        (lambda: Gesture("LA", 0, 0.1, 2, frequency=40), "frequency", 40, "31.8 Hz"),
        (lambda: Gesture("LA", 0, 0.1, np.nan), "target", np.nan, None),
        (lambda: Score([]), "gestures", (), None),
    ],
)
def test_invalid_input_is_rejected(raises_input_error, call, parameter, value, pattern):
    with raises_input_error(parameter, value, match=pattern):
        call()
