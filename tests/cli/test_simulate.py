from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.cli.app import main
from kinetract.control import Hold, Push

CLOSURE = "10 20\n'LA' 0 0 9 0 -2 8 1 JA=8,UH=5,LH=1\n"


def test_phones_produce_table_report_and_figures(cli):
    perturb = ["--hold", "UY@0.1:0.2", "--push", "JA=-1@0.02:0.06"]
    page = ["--report", "bob.html", "--figures", "figures"]
    stdout = cli("simulate", "--phones", "b aa b", *perturb, *page, "-o", "bob.csv")
    assert "8 gestures over 0.37 s" in stdout
    perturbations = [Hold("UY", start=0.1, end=0.2), Push("JA", by=-1, start=0.02, end=0.06)]
    expected = kt.simulate("b aa b", perturb=perturbations)
    pd.testing.assert_frame_equal(pd.read_csv("bob.csv"), expected, check_dtype=False)
    text = Path("bob.html").read_text(encoding="utf-8")
    assert 'class="viewer"' in text
    assert "Comparison with the unperturbed run" in text
    assert len(list(Path("figures").glob("*.svg"))) == 5


def test_text_matches_plan_score_and_writes_the_score(cli):
    options = ["--speech-rate", "1.5", "--word-coupling", "vowel", "--inventory", "tada"]
    cli("simulate", "--text", "Bad boy!", *options, "--score", "TVbad.G", "-o", "out.csv")
    score = kt.control.plan_score("bad boy", speech_rate=1.5, word_coupling="vowel")
    assert kt.read_score("TVbad.G").gestures == score.gestures
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), kt.simulate(score), check_dtype=False)


def test_score_directory_produces_one_table(cli):
    Path("scores").mkdir()
    for name in ("TVa.G", "TVb.G"):
        Path("scores", name).write_text(CLOSURE)
    cli("simulate", "scores", "-o", "all.csv")
    assert pd.read_csv("all.csv").groupby("score").size().tolist() == [40, 40]


def test_simulate_uses_learned_map_and_speaker_data(cli, capsys):
    poses = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    kt.save(kt.Linear().fit(poses, pd.DataFrame({"<b>": poses.a + poses.b})), "map.ktm")
    (poses + 0.25).to_csv("poses.csv", index=False)
    Path("TVs.G").write_text("10 0\n'<b>' 0 0 30 0 -20 8 1 *\n")
    arguments = "simulate TVs.G --map map.ktm --data poses.csv --report s.html -o s.csv"
    assert main(arguments.split()) == 0
    assert "in place of -20" in capsys.readouterr().err
    assert pd.read_csv("s.csv")["a"][0] == pytest.approx(poses.a.mean() + 0.25)
    page = Path("s.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--text and --phones"),
        ("TVb.G --phones aa", "--text and --phones"),
        ("--text blorpx --score TVnew.G", "--phones 'DH AH # K AE T'"),
        ("TVb.G --speech-rate 2", "--speech-rate has no effect"),
        ("TVb.G --word-coupling vowel", "--word-coupling has no effect"),
        ("TVb.G --score TVb.G", "also an input"),
        ("TVb.G TVwild.G --score TVnew.G", "one score"),
        ("TVwild.G --score TVnew.G", "diverges"),
        ("TVbad.G", "line 2, field 'target'"),
        ("TVwild.G", "diverges"),
        ("TVb.G --hold JA=low", "--hold JA=low"),
        ("TVb.G --push JA=1", "--push JA=1"),
        ("TVb.G --map TVb.G", "not a kinetract model"),
        ("TVb.G --data TVb.G", "needs a --map"),
    ],
)
def test_invalid_input_is_rejected(cli, arguments, message):
    for name, target in [("b", "-2"), ("bad", "shut"), ("wild", "900")]:
        Path(f"TV{name}.G").write_text(CLOSURE.replace("-2", target))
    assert message in cli.get_error("simulate", *arguments.split(), "-o", "out.csv")
    assert not Path("TVnew.G").exists()
