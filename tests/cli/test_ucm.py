from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt
from benchmarks.ucm_simulations import sample_open_poses, sample_tract_tokens

NAMES = list(kt.VocalTract.input_names)


@pytest.fixture
def tokens(cli):
    rng, tract = np.random.default_rng(0), kt.VocalTract()
    poses = np.vstack([sample_tract_tokens(rng, tract, pose, 0.5) for pose in sample_open_poses(2)])
    table = pd.DataFrame(poses, columns=NAMES).assign(
        label=np.repeat(["<b>iː</b>", "=ɑ"], 60),
        recording=np.arange(120) // 3,
        previous=rng.choice(["p", "t", None], 120),
        duration=rng.uniform(0.05, 0.2, 120),
    )
    table.loc[5, "JA"] = np.nan
    table.to_csv("tokens.csv", index=False)
    kt.save(tract, "constrictions.ktm")
    return table


def test_command_matches_python_api(cli, tokens):
    options = ["--condition", "LABEL", "--within", "previous,duration", "--report", "page.html"]
    stdout = cli("ucm", "constrictions.ktm", "formants", "tokens.csv", *options, "-o", "out.csv")
    maps = {"constrictions": kt.VocalTract(), "formants": kt.Formants()}
    expected = kt.uncontrolled_manifold(
        maps, tokens, "label", "recording", within=["previous", "duration"]
    )
    written = kt.read_table("out.csv")
    for column in ("condition", "task", "verdict", "preferred"):
        assert written[column].tolist() == expected[column].tolist()
    np.testing.assert_allclose(written["index_low"], expected["index_low"])
    assert set(written["preferred"]) == {"constrictions"}
    assert "1 with missing values" in stdout and "40 recordings" in stdout
    page = Path("page.html").read_text()
    assert "&lt;b&gt;iː" in page and "<b>" not in page


def test_invalid_arguments_are_rejected(cli, tokens):
    def get_error(*arguments):
        return cli.get_error("ucm", *arguments, "-o", "out.csv")

    assert ".ktm" in get_error("tokens.csv")
    assert "did you mean 'label'" in get_error("tract", "tokens.csv", "--condition", "lable")
    assert "not both" in get_error("tract", "tokens.csv", "--decoys", "tract", "--no-decoys")
    tokens.drop(columns="CL").to_csv("short.csv")
    assert "short.csv: no column 'CL'" in get_error("tract", "short.csv")
    kt.save(kt.Linear().fit(tokens[NAMES].to_numpy(), tokens["duration"]), "unnamed.ktm")
    assert "no names" in get_error("unnamed.ktm", "tokens.csv")


def test_built_in_map_names_are_case_insensitive(cli):
    tract = kt.VocalTract()
    pd.DataFrame(tract.sample(30), columns=tract.input_names).to_csv("poses.csv", index=False)
    assert "Wrote 1 row to out.csv" in cli("ucm", "Tract", "poses.csv", "-o", "out.csv")
    assert pd.read_csv("out.csv")["dim_ort"].tolist() == [6]


@pytest.fixture
def lip_tokens(cli):
    rng = np.random.default_rng(0)
    poses = rng.normal(size=(240, 3))
    poses[::2, 1] = poses[::2, 2] + 0.3 * poses[::2, 1]
    table = pd.DataFrame(poses + np.array([-14, 8, -9]), columns=["JAWy", "ULy", "LLy"]).assign(
        phone=np.tile(["p", "t"], 120), speaker=np.repeat(["s1", "s2"], 120)
    )
    table.to_csv("lips.csv", index=False)
    return table


@pytest.mark.parametrize("task", ["--distance ul,LL", "--sum=-lly,ULy"])
def test_formula_task_by_speaker_matches_python_api(cli, lip_tokens, task):
    options = f"{task} --inputs jawy,uly,lly --condition phone --baseline t --by speaker"
    stdout = cli("ucm", "lips.csv", *options.split(), "-o", "out.csv")
    aperture = kt.control.SensorDistance("UL", "LL", inputs=["JAWy", "ULy", "LLy"])
    expected = pd.concat(
        kt.uncontrolled_manifold(aperture, rows, "phone", baseline=["t"])
        for _, rows in lip_tokens.groupby("speaker")
    )
    written = kt.read_table("out.csv")
    assert written["speaker"].tolist() == ["s1", "s2"]
    assert set(written["verdict"]) == {"controlled"} and "Add --baseline" not in stdout
    np.testing.assert_allclose(written["contrast_low"], expected["contrast_low"])


def test_command_suggests_baseline(cli, lip_tokens):
    arguments = ["lips.csv", "--distance", "UL,LL", "--by", "speaker", "-o", "out.csv"]
    assert "Add --baseline" in cli("ucm", *arguments)


def test_by_prefers_each_speakers_own_map(cli, lip_tokens):
    inputs = lip_tokens[["JAWy", "ULy", "LLy"]]
    arguments = ["ucm", "map.ktm", "lips.csv", "--by", "speaker", "-o", "out.csv"]

    def assert_task_columns(*columns):
        cli(*arguments)
        expected = [inputs[:120][columns[0]].var(), inputs[120:][columns[1]].var()]
        np.testing.assert_allclose(kt.read_table("out.csv")["v_ort"], expected, rtol=1e-4)

    kt.save(kt.Linear().fit(inputs, inputs[["JAWy"]]), "map.ktm")
    assert_task_columns("JAWy", "JAWy")
    kt.save(kt.Linear().fit(inputs, inputs[["ULy"]]), "map-s1.ktm")
    assert "speaker=s2: map-s2.ktm" in cli.get_error(*arguments)
    kt.save(kt.Linear().fit(inputs, inputs[["LLy"]]), "map-s2.ktm")
    assert_task_columns("ULy", "LLy")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--distance UL", "--distance needs two"),
        ("--distance UL,TT", "'TT'"),
        ("--sum ULy,0.5*", "--sum needs terms"),
        ("--distance UL,LL --min-effect 2", "--min-effect has no effect"),
        ("--distance UL,LL --condition phone --baseline k --by speaker", "speaker=s1: --baseline"),
        ("--distance UL,LL --condition phone --baseline t --no-decoys", "--no-decoys has no"),
        ("tract --inputs ULy", "--inputs has no effect"),
    ],
)
def test_invalid_task_options_are_rejected(cli, lip_tokens, options, expected):
    assert expected in cli.get_error("ucm", "lips.csv", *options.split(), "-o", "out.csv")
    assert not Path("out.csv").exists()
