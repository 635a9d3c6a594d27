from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.papers.lammert2010 import experiment
from kinetract.papers.lammert2010 import results as paper
from kinetract.papers.lammert2010.experiment import compute_row_angles, sample_benchmark_tract

SAMPLES, SEED = 200, 3


@pytest.fixture(scope="module")
def result():
    return kt.workflows.reproduce_lammert2010(samples=SAMPLES, seed=SEED)


def test_row_angles_are_accurate_near_zero():
    angles = np.array([1e-9, 30, 90, 180])
    rows = 3 * np.column_stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))])
    np.testing.assert_allclose(compute_row_angles(rows, np.array([2.0, 0])), angles)


def test_printed_tables_match_the_paper(shared):
    lines = (shared / "papers" / "lammert-2010.txt").read_text().splitlines()
    rows = [line.split("\t")[1:] for line in lines if line.startswith("J_{")]
    np.testing.assert_array_equal(paper.PUBLISHED_SCORES.iloc[:, 2:], np.array(rows, float))


def test_printed_r_is_the_cosine_of_the_angle():
    cosines = np.cos(np.radians(paper.PUBLISHED_SCORES["angle"]))
    np.testing.assert_allclose(paper.PUBLISHED_SCORES["r"], cosines, atol=0.02)


def test_paper_regression_matches_equation_13_and_the_printed_angle():
    X, Y, J = sample_benchmark_tract(2100, seed=0)
    jacobians = kt.workflows.paper_regression().fit(X[100:], Y[100:]).jacobian(X[:100])
    for query, jacobian in zip(X[:5], jacobians, strict=False):
        weighted = X[100:].T * np.exp(-0.5 * 300 * ((X[100:] - query) ** 2).sum(axis=1))
        exact = np.linalg.solve(weighted @ X[100:], weighted @ Y[100:]).T
        assert compute_row_angles(jacobian, exact).max() < 0.1
    assert compute_row_angles(jacobians, J[:100]).mean() == pytest.approx(34.2, abs=5)


@pytest.mark.parametrize(
    ("method", "learner"),
    [
        (paper.NETWORK, experiment.paper_network(seed=SEED)),
        (paper.UNSCALED, experiment.paper_network(standardise=False, seed=SEED)),
        (paper.REGRESSION, experiment.paper_regression()),
        (paper.INTERCEPT, experiment.paper_regression(intercept=True)),
    ],
)
def test_tables_score_the_public_learners_on_unseen_poses(result, method, learner):
    X, Y, J = sample_benchmark_tract(300 + SAMPLES, seed=SEED)
    angles = compute_row_angles(learner.fit(X[300:], Y[300:]).jacobian(X[:300]), J[:300]).mean(
        axis=0
    )
    means = result.compute_task_means(method).loc[list(kt.VocalTract.output_names)]
    np.testing.assert_allclose(means["angle"], angles, atol=1e-6)


def test_sweeps_cover_the_published_settings_and_agree_with_the_tables(result):
    sweeps = result.sweeps.set_index(["method", "setting"])["r"]
    assert list(sweeps[paper.REGRESSION].index) == [100, 200, 300, 400, 500, 600, 700]
    assert list(sweeps[paper.NETWORK].index) == [5, 15, 25, 35, 45, 55, 65]
    assert sweeps[paper.NETWORK, 25] == pytest.approx(result.table(1)["r"].mean())
    assert sweeps[paper.REGRESSION, 300] == pytest.approx(result.table(2)["r"].mean())


def test_learn_and_an_intercept_reduce_the_regression_error(result):
    angles = result.angles().set_index("method")["mean"]
    assert 10 * angles[paper.LEARN] < angles[paper.INTERCEPT] < angles[paper.REGRESSION]
    assert angles["network, as printed"] == pytest.approx(55.5)
    assert angles["local regression, as printed"] == pytest.approx(34.2)


def test_departures_list_the_tasks_that_differ(result):
    angles = result.scores["task"].map(paper.get_published_table(paper.NETWORK)["angle"])
    scores = result.scores.assign(angle=angles + 5 * (result.scores["task"] == "LA"))
    assert replace(result, scores=scores).find_differing_tasks(paper.NETWORK) == ["LA"]


def test_command_writes_tables_figures_and_page(cli, result, monkeypatch):
    runs = {(SAMPLES, SEED): result}
    monkeypatch.setattr(
        kt.workflows, "reproduce_lammert2010", lambda samples, seed: runs[samples, seed]
    )
    stdout = cli("reproduce", "lammert2010", "--samples", SAMPLES, "--seed", SEED, "-o", "out")
    assert "local regression, as printed" in stdout
    pd.testing.assert_frame_equal(pd.read_csv("out/table2.csv"), result.table(2), check_dtype=False)
    figures = {path.stem for path in Path("out/figures").iterdir()}
    assert figures == {"angles", "figure1", "figure2"}
    page = Path("out/index.html").read_text(encoding="utf-8")
    assert f"{result.table(2)['angle'].mean():.1f}°" in page
    assert "34.2°" in page


def test_too_few_samples_are_rejected(cli, raises_input_error):
    assert "samples" in cli.get_error("reproduce", "lammert2010", "--samples", 3, "-o", "out")
    with raises_input_error("X", 3):
        kt.workflows.reproduce_lammert2010(samples=3)
