from pathlib import Path

import pandas as pd
from numpy.testing import assert_allclose

import kinetract as kt


def test_command_matches_invert_table(cli):
    Path("in").mkdir()
    Path("in/targets.csv").write_text("word,la,TBCD\na,12,10\nb,300,10\nc,,\n")
    stdout = cli("invert", "tract", "in", "--initial", "ja=73", "--null-space", "-o", "in/out.csv")
    assert "1 of 2 rows converged, and 1 are unreachable" in stdout
    assert "Rows without a target, left empty: 1" in stdout
    tract, table = kt.VocalTract(), kt.read_table("in")
    kt.write_table(
        kt.workflows.invert_table(tract, table, initial={"JA": 73}, null_space=True), "expected.csv"
    )
    assert Path("in/out.csv").read_text() == Path("expected.csv").read_text()
    result = pd.read_csv("in/out.csv")
    pose = result.loc[0, [f"{name}_estimated" for name in tract.input_names]].to_numpy(float)
    assert_allclose(tract.predict(pose)[0, [1, 3]], [12, 10], atol=0.01)
    assert result["unreachable"][:2].tolist() == [False, True]


def test_invalid_options_name_their_flags(cli):
    Path("targets.csv").write_text("LA\n12\n")
    command = "invert", "tract", "targets.csv", "-o", "out.csv"
    assert "--initial" in cli.get_error(*command, "--initial", "JAW=3")
    assert "--outputs" in cli.get_error(*command, "--outputs", "F1")
    assert "--group" in cli.get_error(*command, "--no-trajectory", "--group", "LA")


def test_output_does_not_replace_parquet_file_with_input_columns(cli):
    for name in ("a", "b"):
        pd.DataFrame({"LA": [12.0]}).to_parquet(f"{name}.parquet")
    expected = Path("a.parquet").read_bytes()
    # The shell's expansion of `-o *.parquet`.
    assert "same header" in cli.get_error("invert", "tract", "-o", "a.parquet", "b.parquet")
    assert Path("a.parquet").read_bytes() == expected
    for _ in range(2):
        cli("invert", "tract", "b.parquet", "-o", "out.parquet")
    assert pd.read_parquet("out.parquet")["converged"].tolist() == [True]
