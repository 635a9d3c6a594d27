import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kinetract as kt
from kinetract.control import CouplingGraph, Gesture, load_inventory, plan_score, score_from_phones

SYMBOLS = sorted(load_inventory().segments)


def sort_gestures(gestures):
    rows = sorted(
        (
            (g.task, g.target, g.frequency, g.damping, g.blending, sorted(g.weights.items())),
            g.start,
            g.end,
        )
        for g in gestures
    )
    return [row[0] for row in rows], np.array([row[1:] for row in rows])


def get_edges(score):
    return {(edge.first, edge.second): edge.phase for edge in score.graph.couplings}


def test_scores_match_tada_within_20_ms(shared):
    for utterance in json.loads((shared / "vocal-tract/reference/planner/scores.json").read_text()):
        score = plan_score(phones=utterance["phones"], word_coupling="vowel")
        if utterance["text"]:
            assert plan_score(utterance["text"], word_coupling="vowel").gestures == score.gestures
        parameters, times = sort_gestures(score.gestures)
        expected_parameters, expected_times = sort_gestures(
            Gesture(**{key.removesuffix("_s").removesuffix("_hz"): item[key] for key in item})
            for item in utterance["gestures"]
        )
        assert parameters == expected_parameters
        np.testing.assert_allclose(times, expected_times, atol=0.02 + 1e-9, rtol=0)


def test_activation_intervals_of_spin():
    intervals = {(round(100 * g.start), round(100 * g.end)) for g in plan_score("spin").gestures}
    onset = {(0, 9), (3, 12), (9, 13), (9, 18), (18, 21)}
    assert intervals == onset | {(4, 34), (23, 36), (29, 38), (38, 41)}


@pytest.mark.parametrize(
    ("text", "phones"),
    [
        ("“Don’t,” SHE said...", "D OW W N T # SH IY Y # S EH D"),
        ("dont", "(D-OW1_W N T)"),
        ("well-known café", "w eh l # n ow w n ## k ah f ey y"),
        ("a.m.", "(-EY_Y)(-EH_M)"),
        ("extra", "(-EH1_K)(S T R-AH0_)"),
        ("singer", "(S-IH_NG)(-ER_)"),
        ("my boy", "M AY # (B-OY_)"),
    ],
)
def test_text_and_typed_phones_give_the_same_gestures(text, phones):
    assert plan_score(text).gestures == plan_score(phones=phones).gestures


def test_score_from_phones_uses_the_planner():
    assert score_from_phones(["b", "aa1", "b"]).gestures == plan_score("Bob").gestures


@pytest.mark.parametrize(
    ("text", "edge", "phase"),
    [
        ("bad boy", ("cod1_rel1", "ons1_clo2"), 45),
        ("my toe", ("cod1_nar1", "ons1_clo2"), 45),
        ("the cat", ("v1", "ons1_clo2"), 180),
        ("sit in", ("cod1_clo1", "v2"), 0),
        ("the hat", ("v1", "v2"), 180),
    ],
)
def test_word_coupling_selects_the_boundary_edge(text, edge, phase):
    assert get_edges(plan_score(text))[edge] == phase
    assert get_edges(plan_score(text, word_coupling="vowel"))["v1", "v2"] == 180


def test_long_utterance_repeats_its_timing_exactly():
    times = plan_score("the street " * 400).graph.solve_start_times()
    vowel_starts = [times[f"v{number}"] for number in range(1, 801, 2)]
    assert np.ptp(np.diff(vowel_starts)) < 1e-10


@pytest.mark.parametrize("text", ["huge", "awe", "shh", "rather aggressive reorganization"])
def test_difficult_words_stay_in_the_range_of_speech(text):
    assert kt.simulate(plan_score(text)).attrs["notes"] == ()


@given(st.lists(st.sampled_from(SYMBOLS), min_size=1, max_size=8), st.floats(0.2, 5))
def test_speech_rate_scales_any_phone_sequence(phones, speech_rate):
    normal, scaled = plan_score(phones=phones), plan_score(phones=phones, speech_rate=speech_rate)
    parameters = [(g.task, g.target, g.frequency) for g in normal.gestures]
    assert [(g.task, g.target, g.frequency) for g in scaled.gestures] == parameters
    expected = [g.start / speech_rate for g in normal.gestures]
    tolerance = 0.008 * (1 + 1 / speech_rate)
    assert [g.start for g in scaled.gestures] == pytest.approx(expected, abs=tolerance)
    assert scaled.graph.to_score().gestures == scaled.gestures


def test_graph_edits_return_new_graphs_with_expected_times():
    graph = plan_score("spin").graph
    sequential = graph.drop_coupling("v1", "ons1_crt1")
    assert sequential.solve_start_times()["v1"] == pytest.approx(0.5 * 90 / 360)
    assert graph.solve_start_times()["v1"] == pytest.approx(0.5 * 30 / 360)
    # The 90° conflict is divided among three edges in inverse proportion to their strengths.
    weighted = graph.replace_coupling("ons1_crt1", "v1", 0, strengths=(2, 2))
    assert weighted.solve_start_times()["v1"] == pytest.approx(0.5 * 18 / 360)
    names = {"ons1_crt1", "ons2_clo1", "v1"}
    triangle = CouplingGraph(
        [node for node in graph.oscillators if node.name in names],
        [edge for edge in graph.couplings if {edge.first, edge.second} <= names],
    )
    # Equal error sums, b - 90 = (90 - b) + (v - b) = (b - v) - v, give b = 75° and v = 45°.
    one_way = triangle.replace_coupling("ons1_crt1", "v1", 0, strengths=(0, 1))
    assert one_way.solve_start_times()["v1"] == pytest.approx(0.5 * 45 / 360)
    assert graph.replace_oscillator("v1", activation=(0, 360, 360)).to_score().duration == 0.55


def test_inventory_file_defines_another_language(tmp_path):
    path = tmp_path / "language.toml"
    path.write_text(
        "[coupling]\nvowel_coda = 90\n[segments]\n"
        'a = [{ kind = "v", task = "F1", target = 700 }]\n'
        'A = [{ kind = "clo", task = "LA", target = -1 }]\n',
        encoding="utf-8-sig",
    )
    gestures = plan_score(phones="a A", inventory=path).gestures
    assert [(g.task, g.start, g.end) for g in gestures] == [("F1", 0, 0.3), ("LA", 0.13, 0.21)]


def test_inventory_base_keeps_the_other_segments(tmp_path):
    path = tmp_path / "open.toml"
    path.write_text('base = "tada"\n[segments]\nAA = [{ kind = "v", task = "LA", target = 14 }]')
    assert plan_score("pit", inventory=path).gestures == plan_score("pit").gestures
    assert [g.target for g in plan_score("ah", inventory=path).gestures] == [14]


@pytest.mark.parametrize(
    ("content", "pattern"),
    [
        ("[segments", "not valid TOML"),
        ("[segment]", "unknown key 'segment'"),
        ("", "no segments"),
        ("[coupling]\nonset_H = 3", "unknown key 'onset_H'"),
        ('[segments]\nA = [{ kind = "v", task = "LA" }]', r"A\[0\].*'target'"),
        ('[segments]\nA = [{ kind = "v", task = "LA", target = "1,5" }]', "finite number"),
        ('[segments]\nA = [{ kind = "stop", task = "LA", target = 1 }]', "kinds"),
        ('base = "tada"\nonsets = ["P X"]', "'P X'"),
        ('base = "tada"\n[activation]\nrel = [5, 2, 9]', "non-decreasing"),
    ],
)
def test_invalid_inventory_is_rejected(tmp_path, content, pattern):
    (tmp_path / "bad.toml").write_text(content)
    with pytest.raises(kt.InputError, match=f"bad.toml.*{pattern}"):
        load_inventory(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("arguments", "parameter", "value", "pattern"),
    [
        ({"text": "the Blorpx"}, "text", "blorpx", "DH AH # K AE T"),
        ({"text": "salt & 2"}, "text", "&", "spell out"),
        ({"text": "?!"}, "text", "?!", None),
        ({"text": "a", "phones": "AH"}, "text", "a", "either"),
        ({"text": "a " * 30_000}, "text", 60_000, None),
        ({"text": "a " * 3000}, None, None, "600 s"),
        ({"phones": "(B-AA_B"}, "phones", "(B-AA_B", None),
        ({"phones": "(AA-B_)"}, "phones", "(AA-B_)", None),
        ({"text": "a", "speech_rate": 0}, "speech_rate", 0, None),
        ({"text": "a", "word_coupling": "tada"}, "word_coupling", "tada", None),
        ({"text": "a", "inventory": "french"}, "inventory", "french", "tada"),
    ],
)
def test_invalid_input_is_rejected(raises_input_error, arguments, parameter, value, pattern):
    with raises_input_error(parameter, value, match=pattern):
        plan_score(**arguments)


def test_disconnected_graph_is_rejected():
    with pytest.raises(kt.InputError, match=r"relative phase of .*cod1_"):
        plan_score("pat").graph.drop_coupling("v1", "cod1_clo1").to_score()
