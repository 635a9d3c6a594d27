"""Each command writes the same result as its documented Python call."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kinetract as kt
from kinetract.cli.app import run_command_line
from tests.io.contours import contour_files


def assert_same_table(path, expected):
    kt.write_table(expected, "expected.csv")
    assert len(expected)
    assert Path(path).read_text() == Path("expected.csv").read_text()


@pytest.fixture
def session_directory(cli):
    """Write two simulated recordings with labels, and a palate trace."""
    rng = np.random.default_rng(0)
    Path("ema").mkdir()
    Path("palate.csv").write_text("x,y\n5,10\n-70,10\n")
    for index in range(2):
        positions = rng.normal([-10, 3, -35, 4], 0.5, size=(100, 4))
        positions[50, 0] += 30  # A tracking failure, which must be removed before the filter.
        table = pd.DataFrame(positions, columns=["Ch1_x", "Ch1_y", "Ch2_x", "Ch2_y"])
        table.assign(time=np.arange(100) / 100).to_csv(f"ema/{index}.csv", index=False)
        Path(f"ema/{index}.lab").write_text("0.1 0.4 a\n0.4 0.64 i\n")


@pytest.fixture
def token_table(cli):
    """Write simulated tokens of two speakers, in recordings of four tokens."""
    tract = kt.VocalTract()
    poses = tract.sample(160)
    table = pd.DataFrame(poses, columns=tract.input_names).assign(
        LA=tract.predict(poses)[:, tract.output_names.index("LA")],
        speaker=np.repeat(["s1", "s2"], 80),
        Recording=np.arange(160) // 4,
        vowel=np.tile(["a", "i"], 80),
    )
    table.to_csv("tokens.csv", index=False)


def test_info_matches_read_files(session_directory):
    contour_path, points = contour_files.write_example(Path(), "aaa.tsv")
    summary = run_command_line(["info", str(contour_path), "ema"])
    datasets = kt.workflows.read_files([contour_path, "ema"]).datasets
    assert [row["frames"] for row in summary] == [len(points), 100, 100]
    assert [(row["source"], row["frames"], row["unit"]) for row in summary] == [
        (dataset.source, len(dataset), dataset.unit) for dataset in datasets
    ]


def test_convert_sensors_matches_read_files(cli, session_directory):
    cli(*shlex.split("convert ema --names TT,TB --axes front,up --low-pass 20 -o out.csv"))
    contents = kt.workflows.read_files("ema", names=["TT", "TB"], axes=["front", "up"], low_pass=20)
    assert_same_table("out.csv", contents.concatenate().to_frame())


def test_convert_contours_matches_read_contours(cli):
    path, _ = contour_files.write_example(Path(), "edgetrak.con")
    cli("convert", path, "--scale", 0.5, "--polar", "--origin", "1,2", "-o", "out.csv")
    assert_same_table("out.csv", kt.polar_table(kt.read_contours(path, scale=0.5), origin=[1, 2]))


def test_measure_matches_measure_recordings(cli, session_directory):
    options = "--names TT,TB --axes front,up --palate palate.csv --low-pass 20"
    cli(*shlex.split(f"measure ema {options} --contour reference -o out.csv"))
    recordings = kt.workflows.read_measurement_inputs(
        "ema", names=["TT", "TB"], axes=["front", "up"], palate="palate.csv"
    )
    contour = kt.tongue.FleshModel(kt.TongueModel.reference(), n_points=41)
    measurement = kt.workflows.measure_recordings(recordings, low_pass=20, contour=contour)
    assert_same_table("out.csv", measurement.round_table())


@pytest.mark.parametrize("learner", [None, "linear"])
def test_learn_matches_learn_from_table(cli, token_table, learner):
    options = f"--learner {learner}" if learner else ""
    columns = "--inputs ja,uy --outputs LA"
    cli(*shlex.split(f"learn tokens.csv --where speaker=s2 {columns} {options} -o map.ktm"))
    table = kt.read_table("tokens.csv", where={"speaker": "s2"})
    expected = kt.workflows.learn_from_table(
        table, inputs=["ja", "uy"], outputs="LA", learner=kt.Linear() if learner else None
    )
    saved = kt.load("map.ktm")
    assert saved.n_samples_ == 80
    assert_allclose(saved.predict(table), expected.predict(table))
    pd.testing.assert_frame_equal(saved.summary(), expected.summary())


def test_predict_matches_prediction_table(cli, token_table):
    cli(*shlex.split("predict tract tokens.csv --where recording=1,2.0 --jacobian -o out.csv"))
    table = kt.read_table("tokens.csv", where={"recording": [1, 2]})
    assert table.index.tolist() == list(range(4, 12))
    assert_same_table(
        "out.csv", kt.io.build_prediction_table(kt.VocalTract(), table, jacobian=True)
    )


def test_ucm_matches_uncontrolled_manifold_with_default_groups(cli, token_table):
    cli(*shlex.split("ucm tract tokens.csv --where speaker=s1 --condition vowel -o out.csv"))
    table = kt.read_table("tokens.csv", where={"speaker": "s1"})
    expected = kt.uncontrolled_manifold({"tract": kt.VocalTract()}, table, "vowel")
    assert expected["recordings"].tolist() == [20, 20]
    assert_same_table("out.csv", expected)


def test_simulate_phones_matches_simulate(cli):
    cli(*shlex.split("simulate --phones 'b aa' --hold JA=72 --ramp 0.04 -o out.csv"))
    expected = kt.simulate("b aa", perturb=kt.control.Hold("JA", at=72), ramp=0.04)
    assert_same_table("out.csv", expected)


def test_simulate_directory_matches_simulate_scores(cli):
    Path("scores").mkdir()
    for target in (2, 5):
        Path(f"scores/TV{target}.G").write_text(f"10 0\n'LA' 0 0 9 0 {target} 8 1 JA=8,UH=5,LH=1")
    cli("simulate", "scores", "-o", "out.csv")
    expected = kt.workflows.simulate_scores(kt.io.read_scores("scores")).table
    assert expected["score"].nunique() == 2
    assert_same_table("out.csv", expected)


def test_reproduce_lammert2010_matches_its_workflow(cli):
    cli(*shlex.split("reproduce lammert2010 --samples 50 --seed 1 -o out"))
    expected = kt.workflows.reproduce_lammert2010(samples=50, seed=1)
    assert_same_table("out/scores.csv", expected.scores)


def test_reproduce_qin2009_matches_its_workflow(cli):
    cli(*shlex.split("reproduce qin2009 --draws 1 --seed 1 -o out"))
    assert_same_table("out/draws.csv", kt.workflows.reproduce_qin2009(draws=1, seed=1).draws)


def test_demo_matches_its_workflow(cli):
    summary = run_command_line(["demo", "--seed", "1", "-o", "out"])
    pd.testing.assert_frame_equal(pd.DataFrame(summary), kt.workflows.demo(seed=1).maps.errors)
