from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinetract as kt

AXES = ("--axes", "front,up", "--palate", "palate.csv")


@pytest.fixture
def study(cli):
    """Simulated recordings 0 to 7; 7 has no labels, and the labels of 8 have no recording."""
    rng = np.random.default_rng(0)
    Path("ema").mkdir()
    Path("grids").mkdir()
    Path("palate.csv").write_text("x,y\n5,10\n-70,10\n")
    columns = [name + axis for name in ("TT", "TB", "UL", "LL") for axis in "xy"]
    for number in range(8):
        poses = rng.normal([-10, 3, -35, 4, 12, 10, 10, -10], 0.7, size=(200, 8))
        table = pd.DataFrame(poses, columns=columns).assign(time=np.arange(200) / 100)
        table.to_csv(f"ema/{number}.csv", index=False)
    labels = "".join(f"{n / 10} {(n + 1) / 10} {['a', 'i', '<b>=t'][n % 3]}\n" for n in range(18))
    for number in (*range(7), 8):
        Path(f"grids/{number}.lab").write_text(labels)


def test_measure_output_is_valid_input_for_learn_and_ucm(cli, study):
    stdout = cli("measure", "ema", "--labels", "grids", *AXES, "--only", "vowels", "-o", "t.csv")
    assert "No labels for 1 of 8 recordings, so left out: 7" in stdout
    assert "No recording for 1 files: grids/8.lab" in stdout
    table = kt.read_table("t.csv")
    assert len(table) == 7 * 12
    np.testing.assert_allclose(table["TTCD"], 10 - table["TTy"], atol=0.002)
    inputs = ("--inputs", "TTx,TTy,TBx,TBy,ULy,LLy", "--outputs", "TTCD,LA")
    assert "7 by recording" in cli("learn", "t.csv", *inputs, "--learner", "linear", "-o", "m.ktm")
    cli("ucm", "m.ktm", "t.csv", "--condition", "label", "--within", "previous", "-o", "u.csv")
    assert kt.read_table("u.csv")["tokens"].tolist() == [42, 42]


def test_explicit_files_match_directory_and_labels_are_escaped(cli, study):
    cli("measure", "ema", "grids/0.lab", *AXES, "-o", "a.csv")
    cli("measure", "ema/0.csv", "grids/0.lab", *AXES, "-o", "b.csv", "--report", "b.html")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    page = Path("b.html").read_text()
    assert "&lt;b&gt;=t" in page
    assert "<b>=t" not in page


def test_labels_option_overrides_sidecar_files(cli, study):
    for number in (0, 7):
        Path(f"ema/{number}.lab").write_text("0 1 old")
    cli("measure", "ema", "--labels", "grids", *AXES, "-o", "t.csv")
    assert "old" not in set(kt.read_table("t.csv")["label"])


def test_measure_output_in_the_input_directory_is_skipped(cli, study):
    cli("measure", "ema", "grids", *AXES, "-o", "ema/earlier.csv")
    cli("measure", "ema", "grids", *AXES, "-o", "t.csv")
    assert Path("t.csv").read_text() == Path("ema/earlier.csv").read_text()


def test_missing_parselmouth_skips_only_formants(cli, study, monkeypatch):
    monkeypatch.setattr("kinetract.measure.acoustics.has_praat", lambda: False)
    Path("ema/0.wav").write_bytes(b"RIFF")
    assert "praat-parselmouth" in cli("measure", "ema", "grids", *AXES, "-o", "t.csv")
    assert "TTCD" in kt.read_table("t.csv")


def test_frames_are_the_default_without_labels(cli, study):
    stdout = cli("measure", "ema", "--axes", "front,up", "-o", "f.parquet", "--report", "f.html")
    assert "No tongue constrictions: give --palate" in stdout
    assert len(kt.read_table("f.parquet")) == 1600


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("ema", "-o", "t.csv"), "--axes"),
        (("ema", *AXES, "--labels", "nowhere", "-o", "t.csv"), "nowhere: no such"),
        (("ema", *AXES, "--distances", "10,30", "-o", "t.csv"), "--contour"),
        (("ema", *AXES, "--lips", "UL", "-o", "t.csv"), "--lips"),
        (("ema", *AXES, "-o", "ema/0.csv"), "also an input"),
        (("grids/0.lab", "-o", "t.csv"), "name the recordings"),
    ],
)
def test_invalid_arguments_are_rejected(cli, study, arguments, message):
    assert message in cli.get_error("measure", *arguments)


def test_microbeam_files_are_paired_with_sidecars(cli, shared):
    pytest.importorskip("parselmouth")
    directory = shared / "data/articulatory/formats/xrmb-txy"
    cli("measure", directory, "--contour", "reference", "-o", "sa.csv", "--report", "sa.html")
    medians = kt.read_table("sa.csv").groupby("label")[["TTCD", "F1", "F2"]].median()
    assert medians["TTCD"]["s"] < 5 < 8 < medians["TTCD"]["a"]
    assert 600 < medians["F1"]["a"] < 850 < 1000 < medians["F2"]["a"] < 1400


def test_mri_outlines_by_token(cli, shared):
    directory = shared / "data/articulatory/formats/rtmri-pts"
    Path("F5_326_330.lab").write_text("2.9 3.1 a\n12 15 i\n")
    options = (directory, "F5_326_330.lab", "--scale", 200 / 272)
    assert "--rate" in cli.get_error("measure", *options, "-o", "t.csv")
    cli("measure", *options, "--rate", 10, "-o", "t.csv", "--report", "t.html")
    cli("measure", directory, "--scale", 200 / 272, "-o", "f.csv")
    tokens, frames = kt.read_table("t.csv"), kt.read_table("f.csv").set_index("frame")
    assert tokens.loc[0, "jaw0":"velum"].tolist() == frames.loc[30, "jaw0":"velum"].tolist()
    assert tokens["problem"][1] == "outside the recording"
