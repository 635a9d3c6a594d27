from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt

LANDMARKS = ["GONS", "PVEL", "NONS", "MAXC", "NOFFS", "PVEL2", "GOFFS"]


@pytest.fixture
def directory(shared):
    return shared / "data/articulatory/formats/mview-mat"


def test_command_matches_python_call(cli, directory):
    path = directory / "JW12_TP007.mat"
    options = ["--dynamics", "ramped", "--scores", "scores", "--report", "page.html"]
    output = cli("gestures", path, "-o", "out.csv", *options)
    analysis = kt.workflows.analyze_gestures(kt.workflows.read_session(path), dynamics="ramped")
    expected = analysis.round_table().select_dtypes("float")
    np.testing.assert_allclose(pd.read_csv("out.csv")[expected.columns], expected)
    assert "Signal T3: G K" in output
    score = kt.workflows.build_gesture_scores(analysis)["JW12_TP007"]
    assert kt.read_score("scores/TVJW12_TP007.G").to_frame().equals(score.to_frame())
    assert "Medians by label" in Path("page.html").read_text(encoding="utf-8")


def test_mview_command_matches_reference(cli, directory, shared):
    reference = pd.read_csv(shared / "gestures/landmarks.csv")
    cli("gestures", directory, "--method", "mview", "--only", "P,B,M,T,D,N,K,G", "-o", "out.csv")
    table = pd.read_csv("out.csv")
    assert table["signal"].tolist() == reference["signal"].replace("UL-LL", "LA").tolist()
    np.testing.assert_allclose(table[LANDMARKS], reference[LANDMARKS], atol=1e-6)


def test_unused_option_error_names_flag(cli, directory):
    arguments = ["gestures", directory / "JW12_TP007.mat", "-o", "out.csv"]
    assert "--min-amplitude" in cli.get_error(*arguments, "--method", "mview", "--min-amplitude", 1)
    assert "--dynamics" in cli.get_error(*arguments, "--free-damping")


def test_by_speaker_stacks_directories(cli):
    times = np.arange(150) / 100
    for speaker, amplitude in (("s1", 5), ("s2", 8)):
        Path(speaker).mkdir()
        heights = -amplitude * np.cos(4 * np.pi * times)
        pd.DataFrame({"time": times, "TTx": -10, "TTy": heights}).to_csv(
            f"{speaker}/ata.csv", index=False
        )
        Path(speaker, "ata.lab").write_text("0.5 0.7 a\n0.7 0.8 t\n0.8 1.0 a\n")
    cli(
        "gestures",
        "s1",
        "s2",
        "--axes",
        "front,up",
        "--by",
        "speaker",
        "-o",
        "out.csv",
        "--report",
        "r.html",
    )
    table = pd.read_csv("out.csv")
    assert table.iloc[:, 0].tolist() == ["s1", "s2"]
    first, second = table.filter(like="displacement").iloc[:, 0]
    assert second / first == pytest.approx(8 / 5, rel=0.05)
    assert sorted(path.name for path in Path().glob("*.html")) == ["r-s1.html", "r-s2.html"]
