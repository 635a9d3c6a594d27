"""`tongue tokens`, `tongue compare` and `tongue measure` give the results of their calls."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt


@pytest.fixture
def study(cli):
    """Two simulated speakers, whose word "$b$" is 3 mm further out at point 2, or at point 8."""
    labels = pd.MultiIndex.from_product(
        [["s1", "s2"], range(16), [0.0, 0.02, 0.04]], names=["speaker", "recording", "time"]
    ).to_frame(index=False)
    labels["label"] = np.where(labels["recording"] % 2, "$b$", "$a$")
    radii = np.random.default_rng(0).normal(40, 0.3, (len(labels), 11))
    radii[np.arange(len(labels)), np.where(labels["speaker"] == "s1", 2, 8)] += 3 * (
        labels["recording"] % 2
    )
    angles = np.radians(np.linspace(160, 30, 11))
    points = radii[..., None] * np.column_stack([np.cos(angles), np.sin(angles)])
    contours = kt.Contours(points, labels.assign(annotation="V"), tip="last", y_up=True)
    Path("data").mkdir()
    kt.write_table(contours.to_frame(), "data/study.csv")
    return kt.read_contours("data/study.csv")


def test_by_speaker_stacks_each_speakers_comparison(cli, study):
    line = "tongue compare data --condition Label --by speaker --alpha 0.005 -o out.csv"
    cli(*line.split(), "--report", "out.html")
    table = pd.read_csv("out.csv")
    assert table[table["significant"]][["speaker", "point"]].to_numpy().tolist() == [
        ["s1", 2],
        ["s2", 8],
    ]
    expected = kt.tongue.compare_contours(
        study[study.labels["speaker"] == "s2"], "label", alpha=0.005
    )
    np.testing.assert_allclose(table["low"][11:], expected["low"])
    figure = kt.report.plot_contour_comparison(table)
    assert [len(ax.collections[0].get_paths()) for ax in figure.axes] == [1, 1]
    assert [text.get_text() for text in figure.legends[0].texts][:2] == ["label: $a$", "label: $b$"]


def test_speakers_are_not_pooled_by_default(cli, study):
    error = cli.get_error("tongue", "compare", "data", "--condition", "label", "-o", "out.csv")
    assert "--by speaker" in error and "--normalize" in error


def test_tokens_are_compared_by_design_factor(cli, study):
    Path("design.csv").write_text("Prompt;voicing\n$a$;voiceless\n$b$;voiced\n")
    cli("tongue", "tokens", "data", "-o", "tokens.csv")
    np.testing.assert_allclose(kt.read_contours("tokens.csv").points, study.points[1::3])
    line = "tongue compare tokens.csv --design design.csv --where speaker=s1 --condition voicing"
    cli(*line.split(), "-o", "out.csv")
    row = pd.read_csv("out.csv").iloc[2]
    assert (row["second"], row["difference"]) == ("voiceless", pytest.approx(-3, abs=0.5))


def test_results_in_input_directory_are_not_read_as_contours(cli, study):
    cli("tongue", "measure", "data", "-o", "data/measures.csv")
    cli("tongue", "tokens", "data", "-o", "data/tokens.csv")
    cli("tongue", "compare", "data", "--condition", "label", "--by", "speaker", "-o", "data/o.csv")
    assert len(kt.read_contours("data")) == len(study)


def test_measure_equals_library_call(cli, study):
    Path("palate.txt").write_text("-20 50\n0 50\n20 50\n")
    line = "tongue measure data --where speaker=s1 --palate palate.txt -o out.csv"
    cli(*line.split())
    expected = kt.tongue.measure_contours(study[:48], palate=[[-20, 50], [20, 50]])
    columns = ["mci", "root_x", "palate_distance"]
    np.testing.assert_allclose(pd.read_csv("out.csv")[columns], expected[columns], atol=1e-5)
