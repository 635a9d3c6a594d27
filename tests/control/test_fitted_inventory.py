import runpy
from pathlib import Path

import numpy as np
import pytest

import kinetract as kt
from kinetract.control import load_inventory, plan_score

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "fit_vowel_targets.py"))


@pytest.mark.parametrize("vowel", SCRIPT["SEARCH_RANGES"])
def test_simulated_vowel_reaches_the_published_formants(vowel):
    gestures = [item.make_gesture(0, 0.4) for item in load_inventory("fitted").segments[vowel]["v"]]
    formants = kt.simulate(gestures)[["F1", "F2"]].iloc[-1]
    np.testing.assert_allclose(formants, SCRIPT["get_published_formants"](vowel)[:2], rtol=0.08)


def test_closed_form_poses_invert_the_kinematics():
    tasks = np.mean(list(SCRIPT["SEARCH_RANGES"].values()), axis=2)
    poses = SCRIPT["compute_poses"](tasks)
    np.testing.assert_allclose(kt.VocalTract().predict(poses), tasks[:, :6], atol=1e-9)


@pytest.mark.parametrize(
    "text",
    ["the quick brown fox jumps over the lazy dog", "she thought huge rural choirs sang awful joy"],
)
def test_sentence_stays_in_the_range_of_speech(text):
    assert not kt.simulate(plan_score(text, inventory="fitted"))["outside"].any()


def test_voiceless_coda_shortens_vowels_and_diphthongs():
    for words in (("bad", "bat"), ("bide", "bite")):
        voiced, voiceless = (
            max(g.start for g in plan_score(word, inventory="fitted").gestures if g.target == -2)
            for word in words
        )
        assert voiced - voiceless == pytest.approx(30 / 720, abs=0.011)


def test_stop_between_a_fricative_and_an_approximant_closes():
    run = kt.simulate(plan_score("stray", inventory="fitted"))
    assert (run["TTCD"] < 0).sum() >= 8
