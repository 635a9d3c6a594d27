import pytest

import kinetract as kt
from kinetract.control import Gesture

LINE = "'LA' 0 0 9 0 -2 8 1 JA=8,UH=5,LH=1.5 100 0.01"
SCORE = f"% a closure\n10 20 5\n\n/b/\n{LINE}\n'LP' 'round' 0 2 12.5 0 12 4 1 LX=1\n"


@pytest.fixture
def read_score_text(tmp_path):
    def read_score_text(text, **options):
        (tmp_path / "TVb.G").write_bytes(text.encode())
        return kt.read_score(tmp_path / "TVb.G", **options)

    return read_score_text


@pytest.mark.parametrize(
    "transform",
    [
        str,
        str.lower,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t").replace("\n", "\t\t\n"),
        lambda text: text.replace(" ", "\xa0 "),
        lambda text: text.replace("'LA'", "‘LA’").replace("'LP'", "“LP”").replace("-", "−"),
        lambda text: text.replace("'LA'", "LA").replace("0.01", "0.01 % lips"),
        lambda text: text.replace(",", ", ").replace("=", " = "),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(".", ","),
    ],
)
def test_typographic_variants_give_the_same_score(read_score_text, transform):
    score = read_score_text(transform(SCORE))
    weights = {"JA": 8, "UY": 5, "LY": 1.5}
    assert score.duration == 0.2
    assert score.gestures == (
        Gesture("LA", 0, 0.09, -2, weights=weights, alpha=100, beta=0.01),
        Gesture("PRO", 0.02, 0.125, 12, frequency=4, weights={"LX": 1}),
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("'LA'", "'TTCR'", "line 5, field 'task': the task TTCR is not supported"),
        (LINE, "'F0' 0 0 9 0 110 8 1 F0a=1", "line 5, field 'task': the task F0"),
        ("'LA'", "'LAA'", "line 5, field 'task': the task LAA"),
        (" -2 ", " two ", "line 5, field 'target': 'two'"),
        (" -2 ", " nan ", "line 5, field 'target'"),
        (" -2 ", " 1,200 ", "line 5, field 'target'"),
        (" -2 ", " ", "line 5, field 'weights': it follows 6 numbers"),
        (" 0 9 ", " 9 3 ", "line 5, field 'end'"),
        (" 0 9 ", " 0.3 9 ", "line 5, field 'start': 3 ms"),
        (" 0 9 ", " 0 9e9 ", "line 5, field 'end'"),
        (" 8 1 ", " -8 1 ", "line 5, field 'frequency'"),
        (",UH=5", "", "line 5, field 'weights': LA needs"),
        ("UH=5", "UX=5", "line 5, field 'weights'"),
        ("UH=5", "UH=0", "line 5, field 'weights': UY=0"),
        ("UH=5", "UH=5,UY=5", "line 5, field 'weights': .*twice"),
        (" 0.01", "", "line 5, field 'beta': it is missing"),
        ("10 20 5\n", "", "line 4, field 'tick length'"),
        ("10 20 5", "0 20", "line 2, field 'tick length'"),
    ],
)
def test_error_names_line_and_field(read_score_text, old, new, message):
    with pytest.raises(kt.InputError, match=f"TVb.G: {message}"):
        read_score_text(SCORE.replace(old, new))


def test_unknown_tasks_are_validated_at_simulation(read_score_text):
    score = read_score_text("10 0\n'lips' 0 0 9 0 1 8 1 *\n'f2' 0 0 9 0 1200 4 1 CL=1,CA=2\n")
    assert [gesture.task for gesture in score.gestures] == ["lips", "F2"]
    assert read_score_text("10 0\n'height' 0 0 9 0 1 8 1 JA=1", tasks=["height"]).duration == 0.09
    with pytest.raises(kt.InputError, match="line 2, field 'task': the task lips"):
        kt.simulate(score)


@pytest.mark.parametrize("text", ["", "% nothing\n", "10 0\n"])
def test_score_without_gestures_is_rejected(read_score_text, text):
    with pytest.raises(kt.InputError, match=r"TVb\.G"):
        read_score_text(text)


def test_blending_file_supplies_omitted_alpha_and_beta(tmp_path):
    gesture = "'LA' 0 {} 9 0 -2 8 1 JA=8,UH=5,LH=1"
    (tmp_path / "TVx.G").write_text(f"10 0\n{gesture.format(0)}\n{gesture.format(2)} 10 0.1\n")
    blending_path = tmp_path / "TVTVx.G"
    blending_path.write_text("10 0\n'LA' 0 2 9 0 -2 3 3\n'LA' 0 0 9 0 -2 1 1\n")
    (score,) = kt.io.read_scores(tmp_path)
    assert [gesture.blending for gesture in score.gestures] == [(1, 1), (10, 0.1)]
    with pytest.raises(kt.InputError, match=r"pass its score, TVx\.G"):
        kt.read_score(blending_path)
    blending_path.write_text("10 0\n'LA' 0 2 9 0 -2 3 3\n")
    with pytest.raises(kt.InputError, match=r"TVx\.G: line 2.*TVTVx\.G has no line"):
        kt.read_score(tmp_path / "TVx.G")
