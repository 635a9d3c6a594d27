from pathlib import Path

import numpy as np
import pandas as pd
import pytest

LEARN = "learn {input} --inputs x --outputs y --learner linear -o {output}/map.ktm"
PREDICT = "kinetract predict {output}/map.ktm new.csv -o {output}/new.csv"


@pytest.fixture
def speakers(cli):
    x = np.linspace(0, 1, 30)
    for name, slope in (("ann", 2), ("b o", 3)):
        pd.DataFrame({"x": x, "y": slope * x}).to_csv(f"{name}.csv", index=False)
    pd.DataFrame({"x": [1]}).to_csv("new.csv", index=False)
    return ["ann.csv", "b o.csv"]


def test_steps_rerun_when_shared_input_changes(cli, speakers):
    command = ("batch", *speakers, "--run", LEARN, "--run", PREDICT, "-o", "study", "--jobs", "1")
    cli(*command)
    assert pd.read_csv("study/b o/new.csv")["y_predicted"][0] == pytest.approx(3)
    assert pd.read_csv("study/summary.csv")["r2"].dropna().tolist() == pytest.approx([1, 1])
    assert "Learned from 30 rows" in Path("study/ann/log.txt").read_text()
    assert cli(*command).count("done earlier") == 2
    pd.DataFrame({"x": [0.5]}).to_csv("new.csv", index=False)
    assert "done earlier" not in cli(*command)


def test_tables_are_stacked_without_stale_rows_or_replacing_user_files(cli, speakers):
    from kinetract.cli.app import main

    command = ["batch", *speakers, "--run", LEARN, "--run", PREDICT, "-o", "study", "--jobs", "1"]
    Path("study").mkdir()
    Path("study/new.csv").write_text("user data")
    cli(*command)
    table = pd.read_csv("study/all-new.csv")
    assert table["speaker"].tolist() == ["ann", "b o"]
    assert table["y_predicted"].tolist() == pytest.approx([2, 3])
    Path("ann.csv").write_text("x,z\n1,2\n")
    assert main(command) == 1
    assert pd.read_csv("study/all-new.csv")["speaker"].tolist() == ["b o"]
    Path("b o.csv").write_text("x,z\n1,2\n")
    assert main(command) == 1
    assert not Path("study/all-new.csv").exists()
    assert Path("study/new.csv").read_text() == "user data"


def test_invalid_input_fails_only_its_speaker(cli, speakers, capsys):
    from kinetract.cli.app import main

    Path("cy.csv").write_text("x,z\n1,2\n")
    assert main(["batch", *speakers, "cy.csv", "--run", LEARN, "-o", "study", "--jobs", "2"]) == 1
    assert "1 of 3 failed (cy)" in capsys.readouterr().err
    summary = pd.read_csv("study/summary.csv")
    assert summary["status"].tolist() == ["done", "done", "failed"]
    assert "no column 'y'" in summary["failure"][2]


def test_output_outside_speaker_directory_is_rejected(cli, speakers):
    from kinetract.cli.app import main

    shared_output = LEARN.replace("{output}/", "")
    assert main(["batch", *speakers, "--run", shared_output, "-o", "study", "--jobs", "1"]) == 1
    assert "{output}/map.ktm" in pd.read_csv("study/summary.csv")["failure"][0]
    assert not Path("map.ktm").exists()


@pytest.mark.parametrize("line", ["", "tongue", "lern {input}", "learn --help"])
def test_step_without_command_is_rejected(cli, speakers, line):
    assert "runs no command" in cli.get_error("batch", *speakers, "--run", line, "-o", "study")


def test_new_or_changed_labels_invalidate_the_result(cli, shared):
    case = shared / "cases/commands/batch-stale-labels"
    Path("s1.csv").write_bytes((case / "s1.csv").read_bytes())
    Path("s1.lab").write_bytes((case / "s1.lab").read_bytes())
    step = "measure {input} --axes front,up --no-formants -o {output}/t.csv"
    command = ("batch", "s1.csv", "-o", "study", "--jobs", "1", "--run", step)
    cli(*command)
    Path("s2.lab").write_text("0 1 a")
    assert "done earlier" in cli(*command)
    Path("s1.lab").write_bytes((case / "s1.lab.new").read_bytes())
    cli(*command)
    assert pd.read_csv("study/s1/t.csv")["label"].tolist() == ["AA1", "IY1"]
    Path("s1.wav").write_text("unused")
    assert "done earlier" not in cli(*command)


@pytest.mark.parametrize("directory", ["{output}", "k=4"])
def test_changed_model_invalidates_the_result(cli, speakers, directory):
    step = PREDICT.replace("{output}", directory, 1)
    model = f"{directory.format(output='study/ann')}/map.ktm"
    command = ("batch", "ann.csv", "--run", step, "-o", "study", "--jobs", "1")
    for source, expected in zip(speakers, (2, 3), strict=True):
        cli("learn", source, *LEARN.split()[2:-1], model)
        cli(*command)
        assert pd.read_csv("study/ann/new.csv")["y_predicted"][0] == pytest.approx(expected)
        assert "done earlier" in cli(*command)


@pytest.mark.parametrize(
    ("steps", "expected"), [(["--run", LEARN], ["notes.txt"]), ([], ["map.ktm", "notes.txt"])]
)
def test_failure_removes_outputs_and_keeps_inputs(cli, speakers, steps, expected):
    from kinetract.cli.app import main

    command = ("batch", "ann.csv", "-o", "study", "--jobs", "1")
    cli(*command, "--run", LEARN, "--run", PREDICT)
    Path("study/ann/notes.txt").write_text("user data")
    assert main([*command, *steps, "--run", f"{PREDICT} --jacobain"]) == 1
    assert sorted(path.name for path in Path("study/ann").iterdir()) == expected
