from pathlib import Path

import pandas as pd
import pytest

import kinetract as kt
from kinetract.papers.qin2009 import experiment

REPRODUCE = "reproduce", "qin2009", "-o", "out"


@pytest.fixture(autouse=True)
def reduce_experiment_size(monkeypatch):
    monkeypatch.setattr(experiment, "_SIMULATED_CONTOURS", 300)
    monkeypatch.setattr(experiment, "CONTOUR_COUNTS", (1, 10))
    monkeypatch.setattr(experiment, "LANDMARK_COUNTS", (3, 4))


def assert_published_findings():
    errors = pd.read_csv("out/error-by-contours.csv").set_index(["task", "contours", "method"])
    for task in (1, 2):
        one, ten = (errors["error"].sort_index()[task, count] for count in (1, 10))
        assert one["paper's adaptation, RBF"] < 0.7 * one["retraining"]
        assert ten["paper's adaptation, RBF"] < ten["no adaptation"]
        assert ten["kinetract adapt"] < 1.2 * ten["ground truth"]
    by_count = pd.read_csv("out/error-by-landmarks.csv").pivot(
        index=["task", "method"], columns="landmarks", values="error"
    )
    assert (by_count[4] < by_count[3]).xs("ground truth", level="method").all()


def test_default_input_is_declared_as_simulated(cli):
    assert "The contours are simulated" in cli(*REPRODUCE, "--draws", 2)
    assert "on simulated contours" in Path("out/index.html").read_text()
    assert pd.read_csv("out/draws.csv")["draw"].nunique() == 2
    assert Path("out/figures/task2.svg").is_file()
    transforms = pd.read_csv("out/recovered-transform.csv").filter(like="A")
    assert transforms.iloc[0].tolist() == [0.26, 1.82, -0.36, 0.26]
    assert transforms.iloc[-1].tolist() == pytest.approx(transforms.iloc[0].tolist(), abs=0.15)
    assert (pd.read_csv("out/timings.csv")["seconds"] > 0).all()
    assert_published_findings()


def test_two_real_sessions(cli, shared):
    directory = shared / "data/ultrasound/formats/aaa_cartesian"
    files = directory / "it11-tongue-cart.tsv", directory / "it11-vowel-series.tsv"
    assert "simulated" not in cli(*REPRODUCE, *files, "--draws", 2)
    assert_published_findings()


def test_task_two_excludes_training_recordings_from_test_set():
    labels = pd.DataFrame({"recording": [row // 5 for row in range(200)]})
    session = kt.Contours(kt.TongueModel.reference().sample(200), labels)
    test_rows = experiment._select_test_contours(session, training=session[:100])
    assert set(session[test_rows].groups) == set(range(20, 40))


def test_invalid_contour_or_session_count_is_rejected(cli):
    kt.write_table(kt.Contours(kt.TongueModel.reference().sample(50)).to_frame(), "few.csv")
    assert "few.csv: has 50 usable contours" in cli.get_error(*REPRODUCE, "few.csv")
    assert "at most two" in cli.get_error(*REPRODUCE, *["few.csv"] * 3)
