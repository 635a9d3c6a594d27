import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from kinetract.cli.flags import render_flags, use_flags

LEARN = ["learn", "t.csv", "--inputs", "JAW", "--outputs", "F1", "--learner", "linear", "-o"]
MAIN = [sys.executable, "-c", "import sys, kinetract.cli.app as app; sys.exit(app.main())"]


@pytest.fixture(autouse=True)
def input_files(cli):
    jaw = np.random.default_rng(0).normal(size=40)
    for name in ("t.csv", "u.csv"):
        pd.DataFrame({"JAW": jaw, "F1": 2 * jaw + np.sin(9 * jaw)}).to_csv(name, index=False)
    rows = "".join(f"{index // 9},{index % 9},{index % 9}.5,{index}.5\n" for index in range(27))
    for name in ("a.csv", "b.csv"):
        Path(name).write_text("contour,point,x_mm,y_mm\n" + rows)


@pytest.mark.parametrize(
    "line",
    [
        "info --report a.csv b.csv",
        "info --figures a.csv b.csv",
        "tongue fit -o a.csv b.csv",
        "convert -o a.csv b.csv",
        "simulate --phones aa -o a.csv",
        "predict tract -o u.csv t.csv",
        "demo -o a.csv",
    ],
)
def test_commands_do_not_replace_source_data(cli, line):
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    assert cli.get_error(*line.split()).startswith(("kinetract: a.csv: ", "kinetract: u.csv: "))
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents


def test_wildcard_output_does_not_replace_a_converted_table(cli):
    points = np.array(kt.TongueModel.reference().sample(6))
    for name, rows in (("s1.csv", points[:3]), ("s2.csv", points[3:])):
        kt.write_table(kt.Contours(rows).to_frame(), name)
    expected = Path("s1.csv").read_bytes()
    assert "same header" in cli.get_error("convert", "-o", "s1.csv", "s2.csv")
    assert Path("s1.csv").read_bytes() == expected


def test_converted_table_can_be_converted_repeatedly(cli):
    table = kt.Contours(np.array(kt.TongueModel.reference().sample(30))).to_frame()
    for _ in range(2):
        kt.write_table(table.assign(recording="r1"), "s1.csv")
        cli("convert", "s1.csv", "-o", "s2.csv")
        cli("convert", "s2.csv", "-o", "s3.csv")
        cli("convert", "s2.csv", "-o", "s3.csv")
    assert len(kt.read_contours("s3.csv")) == 30


def test_python_calls_replace_only_their_own_kind(raises_input_error):
    writers = {
        "model.csv": lambda path: kt.save(kt.VocalTract(), path),
        "report.csv": kt.report.Report("Title", []).write,
        "table.csv": lambda path: kt.write_table(pd.DataFrame({"F1": [1.5]}), path),
    }
    for name, write in [*writers.items()] * 2:
        write(name)
    for name, write in writers.items():
        for path in {"a.csv", *writers} - {name}:
            with raises_input_error("path", path):
                write(path)


def test_wildcards_expand_without_a_shell(cli):
    Path("a2.csv").write_bytes(Path("a.csv").read_bytes())
    output = cli("info", "a*.csv")
    assert "a.csv" in output and "a2.csv" in output


def test_closed_pipe_does_not_lose_the_output():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    subprocess.run([*MAIN, *LEARN, "m.ktm"], stdout=write_descriptor, check=True)
    os.close(write_descriptor)
    assert kt.load("m.ktm").output_names == ("F1",)


def test_ipa_is_escaped_on_a_cp1252_console():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    output = subprocess.check_output([*MAIN, "convert", "a.csv", "-o", "ʃ.csv"], env=environment)
    assert rb"\u0283.csv" in output
    assert len(pd.read_csv("ʃ.csv")) == 27


def test_repeated_predictions_have_unique_columns(cli):
    cli(*LEARN, "m.ktm")
    for source, target in (("t.csv", "1.csv"), ("1.csv", "2.csv"), ("2.csv", "3.csv")):
        cli(
            "predict",
            "m.ktm",
            source,
            "-o",
            target,
            *["--where", "outside=FALSE"] * (source != "t.csv"),
        )
    columns = kt.read_table("3.csv").columns
    assert columns.is_unique
    assert {"F1_predicted", "F1_predicted_given", "F1_predicted_given_2"} <= set(columns)


@pytest.mark.parametrize("dtype", ["boolean", object, "category"])
def test_booleans_are_written_for_r_and_read_back(dtype):
    flags = pd.Series([True, False, None], dtype=dtype)
    table = pd.DataFrame({"label": ["true", 'a",false', "us"], "flag": flags})
    kt.write_table(table, "out.csv")
    lines = Path("out.csv").read_text().splitlines()
    assert lines[1:] == ['"true",TRUE', '"a"",false",FALSE', '"us",']
    assert kt.read_table("out.csv")["flag"].tolist() == [True, False, pd.NA]


def test_input_error_survives_pickling():
    error = pickle.loads(pickle.dumps(kt.InputError("message", parameter="cutoff", value=2)))
    assert (str(error), error.parameter, error.value) == ("message", "cutoff", 2)


def test_parameters_are_rendered_as_flags_but_user_text_is_not():
    flags = {"cutoff": "--low-pass", "no_formants": "--no-formants", "axes": "--axes"}
    with use_flags(flags, ["my `axes` file.csv"]):
        message = "`cutoff`: set `formants=False`, or `axes=['front', 'up']`."
        assert render_flags(message) == "--low-pass: set --no-formants, or --axes front,up."
        user_text = "my `axes` file.csv: t`axes` and 'a `cutoff` b' in `outside`"
        assert render_flags(user_text) == user_text


def test_command_errors_name_the_flag(cli):
    assert "--inputs" in cli.get_error(
        "predict", "tract", "t.csv", "--inputs", "JAW", "-o", "p.csv"
    )
