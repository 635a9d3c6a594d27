import numpy as np
import pytest

import kinetract as kt
from kinetract.control import Gesture, Score, plan_score

GESTURES = (
    "10 0 5\n% a comment\n'LA' 'lips' -2 8 1 JA=8,UH=5,LH=1 100 0.01\n'TBCD' 'a/b' 11 4 1 *\n##\n"
)
GRAPH = (
    "'a/b' 2 1 4 1 NaN/ 10 200 210\n'lips' 2 1 4 1 0 / 5 55 60\n/coupling/\n'a/b' 'lips' 1 1 180\n"
)


def write_files(directory, gestures=GESTURES, graph=GRAPH):
    (directory / "TVab.O").write_text(gestures, newline="\r\n")
    (directory / "PHab.o").write_text(graph, newline="\r\n")
    return directory / "TVab.O"


@pytest.mark.parametrize("name", ["spin", "banana", "bad_boy", "ratio"])
def test_planner_files_give_tadas_scores(shared, name):
    directory = shared / "vocal-tract/reference/planner"
    actual, expected = (
        kt.read_score(directory / file)
        .to_frame()
        .sort_values(["task", "target", "start"], ignore_index=True)
        for file in (f"PH{name}.O", f"TV{name}.G")
    )
    times = ["start", "end"]
    assert actual.drop(columns=times).equals(expected.drop(columns=times))
    np.testing.assert_allclose(actual[times], expected[times], atol=0.02 + 1e-9, rtol=0)


def test_pair_of_planner_files_is_one_score(tmp_path):
    paths = [write_files(tmp_path), tmp_path / "PHab.o"]
    (score,) = kt.io.read_scores(paths, speech_rate=0.5)
    assert [(g.task, g.start) for g in score.gestures] == [("TBCD", 0), ("LA", 0.5)]


@pytest.mark.parametrize(
    ("old", "new", "pattern"),
    [
        ("'LA' 'lips'", "'LA' 'lip'", "TVab.O: line 3, field 'oscillator'"),
        ("'LA'", "'LAA'", "line 3, field 'task'"),
        ("100 0.01", "100", "line 3: expected 8 fields"),
        ("'lips' 1 1", "'jaw' 1 1", "PHab.o: line 4, field 'second'"),
        ("5 55 60", "5 55 50", "PHab.o: line 2.*non-decreasing"),
        ("1 1 180", "0 0 180", "relative phase"),
    ],
)
def test_invalid_planner_file_is_rejected(tmp_path, old, new, pattern):
    path = write_files(tmp_path, GESTURES.replace(old, new), GRAPH.replace(old, new))
    with pytest.raises(kt.InputError, match=pattern):
        kt.read_score(path)


def test_missing_partner_file_is_named(tmp_path):
    (tmp_path / "TVab.O").write_text(GESTURES)
    with pytest.raises(kt.InputError, match=r"no PHab\.O"):
        kt.read_score(tmp_path / "TVab.O")


def test_written_scores_round_trip(tmp_path):
    speaker_gestures = [
        Gesture("lip distance", 0.005, 0.1, 1 / 3, frequency=6.25, damping=0.8),
        Gesture("LA", 0.1, 0.2, -1e-7, weights={"UL_y": 2.5, "LL_y": 1}, alpha=3, beta=2),
    ]
    for score in (plan_score("we rule"), Score(speaker_gestures, duration=0.5)):
        kt.write_score(score, tmp_path / "TVx.G")
        loaded = kt.read_score(tmp_path / "TVx.G")
        assert loaded.gestures == score.gestures
        assert loaded.duration == score.duration


def test_written_score_uses_tadas_names(tmp_path):
    kt.write_score(plan_score("awe"), tmp_path / "TVawe.G")
    lines = (tmp_path / "TVawe.G").read_text().splitlines()
    assert lines[0] == "10 0"
    assert "'TBCD' 0 0 30 0 11 4 1 JA=1,CL=1,CA=1 1 1" in lines
    kt.write_score(plan_score("saw"), tmp_path / "TVsaw.G")
    assert "'LP' 0 0 30 0 12 4 1 LX=1 1 1" in (tmp_path / "TVsaw.G").read_text()


@pytest.mark.parametrize(
    "gesture",
    [Gesture("a%b", 0, 1, 0), Gesture("it's", 0, 1, 0), Gesture("x", 0, 1, 0, weights={"a b": 1})],
)
def test_unrepresentable_name_writes_no_file(tmp_path, gesture):
    with pytest.raises(kt.InputError, match="cannot hold"):
        kt.write_score(Score([gesture]), tmp_path / "TVx.G")
    assert not list(tmp_path.iterdir())
