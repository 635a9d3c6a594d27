import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.tongue import Transform

REFERENCE = kt.TongueModel.reference(landmarks=[2, 5, 9])
TRANSFORM = Transform.rigid(30, [40, -30])


def write_contours(name, points, **metadata):
    labels = pd.DataFrame({"recording": [f"take {row // 5}" for row in range(len(points))]})
    kt.write_table(kt.Contours(points, labels, **metadata).to_frame(), name)


def parse_reported_error(stdout):
    return float(re.search(r"Error on .*: ([\d.]+) \w+ RMS", stdout)[1])


def compute_test_error(name, points):
    model = kt.load(name)
    squared_errors = ((model.predict(points[:, model.landmarks_]) - points) ** 2).sum(axis=2)
    return np.sqrt(np.delete(squared_errors, model.landmarks_, axis=1).mean())


@pytest.fixture
def files(cli):
    write_contours("old.csv", REFERENCE.sample(200, seed=1), tip="last")
    write_contours("new.csv", TRANSFORM(REFERENCE.sample(150, seed=2)), tip="last")
    kt.save(REFERENCE, "model.ktm")


def test_reported_error_matches_test_error(cli, files):
    stdout = cli("tongue", "fit", "old.csv", "--landmarks", "2,5,9", "-o", "own.ktm")
    assert "200 contours of 11 points in 40 recordings" in stdout
    assert "Landmarks: 2, 5, 9" in stdout
    test_error = compute_test_error("own.ktm", REFERENCE.sample(2000, seed=3))
    assert parse_reported_error(stdout) == pytest.approx(test_error, rel=0.12)


def test_fit_reports_excluded_contours(cli):
    points = REFERENCE.sample(120)
    points[[7, 50], 4] += 80
    points[9] = np.nan
    write_contours("rough.csv", points)
    stdout = cli("tongue", "fit", "rough.csv", "-o", "own.ktm", "--report", "page.html")
    assert "117 contours; excluded 2 as outliers and 1 as empty" in stdout
    assert "are 7, 50." in Path("page.html").read_text()


def test_directory_and_file_list_give_same_model(cli):
    for name, seed in (("a", 1), ("b", 2)):
        write_contours(f"speaker/{name}.csv", REFERENCE.sample(40, seed=seed))
    cli("tongue", "fit", "speaker", "-o", "folder.ktm")
    cli("tongue", "fit", "speaker/a.csv", "speaker/b.csv", "-o", "files.ktm")
    test_contours = REFERENCE.sample(20, seed=3)
    assert kt.load("folder.ktm").n_used_ == 80
    assert compute_test_error("folder.ktm", test_contours) == compute_test_error(
        "files.ktm", test_contours
    )


def test_adapt_uses_ten_contours_and_scores_other_recordings(cli, files):
    stdout = cli("tongue", "adapt", "model.ktm", "new.csv", "--contours", 10, "-o", "new.ktm")
    assert "Adapted to 10 contours" in stdout
    assert "of recordings that it did not use" in stdout
    test_error = compute_test_error("new.ktm", TRANSFORM(REFERENCE.sample(2000, seed=3)))
    assert parse_reported_error(stdout) == pytest.approx(test_error, rel=0.15)
    assert test_error < 1.25 * compute_test_error("model.ktm", REFERENCE.sample(2000, seed=3))


@pytest.mark.parametrize(("tip", "order"), [("last", 1), ("first", -1)])
@pytest.mark.parametrize("model", [["model.ktm"], ["reference", "--landmarks", "2,5,9"]])
def test_adapt_accepts_landmark_only_input(cli, files, model, tip, order):
    write_contours("three.csv", TRANSFORM(REFERENCE.sample(100, seed=4))[:, [2, 5, 9][::order]])
    arguments = "tongue", "adapt", model[0], "three.csv", *model[1:], "-o", "new.ktm"
    assert "--tip" in cli.get_error(*arguments)
    assert "cannot be measured" in cli(*arguments, "--tip", tip, "--report", "page.html")
    test_contours = REFERENCE.sample(300, seed=5)
    assert compute_test_error(
        "new.ktm", TRANSFORM(test_contours)[:, ::order]
    ) < 1.5 * compute_test_error("model.ktm", test_contours)


@pytest.mark.parametrize("transform", [Transform.identity(), TRANSFORM])
def test_adaptation_to_ten_contours_predicts_real_session(cli, shared, transform):
    directory = shared / "data/ultrasound/formats/aaa_cartesian"
    session = directory / "it11-vowel-series.tsv"
    contours = transform(kt.read_contours(session))
    if transform is TRANSFORM:
        kt.write_table(replace(contours, tip=None).to_frame(), session := "moved.csv")
    cli("tongue", "fit", directory / "it11-tongue-cart.tsv", "--landmarks", 4, "-o", "old.ktm")
    cli("tongue", "adapt", "old.ktm", session, "--contours", 10, "-o", "new.ktm")
    cli("tongue", "predict", "new.ktm", session, "-o", "out.csv")
    predicted = pd.read_csv("out.csv")[["x", "y"]].to_numpy().reshape(contours.points.shape)
    squared_errors = ((predicted - contours.points) ** 2).sum(axis=2)[contours.present]
    assert np.sqrt(squared_errors.mean()) < 1.5


@pytest.mark.parametrize(
    "name",
    [
        "aaa_dlc/x-head.tsv",
        "autotrace",
        "deeplabcut/video10_CollectedData_AW.csv",
        "edgetrak/foo.con",
        "long/ssanova_ready_balach.txt",
    ],
)
def test_fit_and_adapt_accept_each_format(cli, shared, name):
    path = shared / "data/ultrasound/formats" / name
    assert "adapt reference" in cli("tongue", "fit", path, "-o", "own.ktm")
    cli("tongue", "adapt", "reference", path, "--tip", "last", "-o", "new.ktm")
    assert kt.load("new.ktm").n_points == kt.load("own.ktm").n_points


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit missing.csv", "missing.csv"),
        ("fit empty.csv", "empty.csv"),
        ("fit words.csv", "words.csv"),
        ("fit model.ktm", "model.ktm"),
        ("fit old.csv --landmarks four", "--landmarks must"),
        ("fit old.csv --landmarks 2.5", "--landmarks must"),
        ("fit old.csv --landmarks 11", "1 to 10 landmarks"),
        ("fit old.csv --landmarks 2,5,11", "from 0 to 10"),
        ("adapt old.csv new.csv", "old.csv"),
        ("adapt cut.ktm new.csv", "cut.ktm"),
        ("adapt tract.ktm new.csv", "not a tongue model"),
        ("adapt model.ktm new.csv --contours 0", "--contours"),
    ],
)
def test_invalid_input_is_rejected(cli, files, arguments, message):
    Path("empty.csv").touch()
    Path("words.csv").write_text("word,vowel\npata,a\n")
    Path("cut.ktm").write_bytes(Path("model.ktm").read_bytes()[:500])
    kt.save(kt.VocalTract(), "tract.ktm")
    assert message in cli.get_error("tongue", *arguments.split(), "-o", "out.ktm")


def test_adapt_does_not_overwrite_its_model(cli, files):
    assert "also an input" in cli.get_error(
        "tongue", "adapt", "model.ktm", "new.csv", "-o", "model.ktm"
    )


def test_adapt_reports_missing_landmark(cli):
    points = kt.TongueModel.reference().sample(20)
    points[:, 2] = np.nan
    kt.write_table(kt.Contours(points, tip="last").to_frame(), "short.csv")
    arguments = ("tongue", "adapt", "reference", "short.csv", "-o", "new.ktm")
    assert "lack landmark 2; set --landmarks 3" in cli(*arguments)
    assert "lack" not in cli(*arguments, "--landmarks", 3)
