from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt

LEARN = ("learn", "t.csv", "--inputs", "a,b", "--outputs", "u", "-o", "m.ktm")


@pytest.fixture
def table(cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-1, 1, (120, 2)), columns=["a", "b"])
    table["u"] = np.sin(table["a"]) + 2 * table["b"]
    table["who"] = ["ann", "=cy"] * 60
    table.to_csv("t.csv", index=False)
    return table


def test_predict_appends_outputs_and_jacobian(cli, table):
    assert "R²" in cli(*LEARN, "--report", "r.html", "--figures", "f", "--figure-format", "pdf")
    cli("predict", "m.ktm", "t.csv", "--jacobian", "--std", "-o", "p.csv")
    result = kt.read_table("p.csv")
    pd.testing.assert_frame_equal(result[list(table)], table)
    np.testing.assert_allclose(result["u_predicted"], table["u"], atol=1e-3)
    np.testing.assert_allclose(result["du_da"], np.cos(table["a"]), atol=1e-2)
    np.testing.assert_allclose(result["du_db"], 2, atol=1e-2)
    assert (result[["u_std", "du_da_std"]] < 0.05).all(axis=None)
    assert Path("f/jacobian.pdf").read_bytes().startswith(b"%PDF")


def test_incomplete_and_outside_rows_are_counted(cli, table):
    table.loc[0, "a"] = np.nan
    table.to_csv("t.csv", index=False)
    assert "1 dropped" in cli(*LEARN, "--learner", "linear")
    pd.DataFrame({"B": [0, 0, 0], "A": [0, None, 50]}).to_csv("q.csv", index=False)
    stdout = cli("predict", "m.ktm", "q.csv", "-o", "p.csv")
    assert "no prediction: 1" in stdout and "`outside`: 1" in stdout
    assert pd.read_csv("p.csv")["u_predicted"].isna().tolist() == [False, True, False]


def test_unidentifiable_derivative_has_infinite_std(cli, table):
    table.assign(b=table["a"]).to_csv("t.csv", index=False)
    assert "a, b are unknown" in cli(*LEARN, "--learner", "linear")
    cli("predict", "m.ktm", "t.csv", "--jacobian", "-o", "p.csv")
    assert np.isinf(pd.read_csv("p.csv")["du_da_std"]).all()


def test_where_filters_rows_and_folds_default_to_recordings(cli, table):
    table.assign(Recording=np.arange(120) // 10).to_csv("t.csv", index=False)
    stdout = cli(*LEARN, "--learner", "linear", "--where", "who=ann", "--where", "recording=0,1,2")
    assert "Learned from 15 rows, holding out whole groups (3 by Recording)" in stdout
    assert "one of ann, =cy" in cli.get_error(*LEARN, "--where", "who=bo")


def test_built_in_tract_matches_reference_value(cli):
    tract = kt.VocalTract()
    pd.DataFrame([tract.neutral], columns=tract.input_names).to_csv("q.csv", index=False)
    cli("predict", "tract", "q.csv", "-o", "p.csv")
    assert pd.read_csv("p.csv")["TBCD_predicted"][0] == pytest.approx(8.654, abs=1e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv"),
        ("a,b,u\n1,2,3\n4,5", "line 3"),
        ("a,b,u\n1,2,3\n4,five,6\n7,8,9\n", "line 3"),
        ("a,b,u\n1,2,3\n4,5,7\n", "too few rows"),
        ("a,bb,u\n1,2,3\n", "did you mean 'bb'"),
    ],
)
def test_invalid_table_is_rejected(cli, content, message):
    Path("t.csv").write_text(content)
    assert message in cli.get_error(*LEARN)


def test_invalid_files_and_options_are_rejected(cli, table):
    assert "not a kinetract model" in cli.get_error("predict", "t.csv", "t.csv", "-o", "p.csv")
    assert "gone.ktm" in cli.get_error("predict", "gone.ktm", "t.csv", "-o", "p.csv")
    assert "also an input" in cli.get_error(*LEARN[:-1], "t.csv")
    assert "named twice" in cli.get_error(*LEARN[:5], "A", *LEARN[6:])
    assert "--inputs" in cli.get_error("learn", "t.csv")
    assert "cannot write" in cli.get_error(*LEARN, "--report", "t.csv/r.html")


def test_learn_predicts_f2_from_microbeam_pellets(cli, shared):
    tokens = shared / "data/articulatory/sets/xrmb-jw12-vowels/tokens.csv"
    pellets = ",".join(f"{p}{a}" for p in ("T1", "T2", "T3", "T4", "UL", "LL", "MNI") for a in "xy")
    cli("learn", tokens, "--inputs", pellets, "--outputs", "F2", "--group", "FName", "-o", "m.ktm")
    assert kt.load("m.ktm").summary()["r2"][0] > 0.89


def test_input_noise_and_outliers_match_the_library_and_are_reported(cli, table):
    table.loc[7, "u"] += 9
    table.rename(columns={"u": "u_mm"}).to_csv("t.csv", index=False)
    stdout = cli(*LEARN[:5], "u_mm", *LEARN[6:], "--input-noise", "0.1,0", "--report", "r.html")
    assert "Outliers given no weight: u_mm (1)" in stdout and "deviation 0.1, 0." in stdout
    expected = kt.learn(table[["a", "b"]], table["u"], input_noise=[0.1, 0])
    np.testing.assert_allclose(kt.load("m.ktm").jacobian(table), expected.jacobian(table))
    assert "mm per unit of a" in Path("r.html").read_text()
    assert "--input-noise" in cli.get_error(
        *LEARN[:5], "u_mm", *LEARN[6:], "--input-noise", "1,2,3"
    )
