"""Every option either changes the result or is rejected, for each kind of input."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

import kinetract as kt
from tests.io.contours import contour_files
from tests.io.sensors import sensor_files

CONTOUR_OPTIONS = ["--image-size 80,60", "--tip first", "--y-axis up", "--part palate"]
SENSOR_OPTIONS = [
    "--names TT,TB",
    "--axes front,up",
    "--reference none",
    "--bite-plate ema.csv",
    "--bite-sensors front=TT,back=TB",
    "--low-pass 20",
    "--palate palate.csv",
    "--palate-sensor TT",
    "--pharynx palate.csv",
]
FORMANT_OPTIONS = ["--ceiling 5000", "--channel 0", "--channel 1", "--audio audio"]
MEASURE = "measure ema.csv --axes front,up -o out.csv"
LEARN = "learn poses.csv --inputs JA,CL --outputs TA --learner linear -o out.ktm"
SIMULATE = "simulate --phones aa -o out.csv"
UCM = "ucm tract poses.csv -o out.csv"

UNUSED_OPTIONS = {
    "info ema.csv": [*CONTOUR_OPTIONS, "--palate-sensor TT", "--rate nan", "--figure-format svg"],
    "info aaa.tsv": SENSOR_OPTIONS,
    "info pal.dat": [*CONTOUR_OPTIONS, *SENSOR_OPTIONS, "--scale 2", "--rate 100"],
    "convert ema.csv -o out.csv": [*CONTOUR_OPTIONS, *SENSOR_OPTIONS[-3:], "--origin 1,2"],
    "convert aaa.tsv -o out.csv": SENSOR_OPTIONS,
    "convert pal.dat -o out.csv": [*CONTOUR_OPTIONS, *SENSOR_OPTIONS, "--scale 2", "--rate 100"],
    "measure 3.pts -o out.csv": [
        *SENSOR_OPTIONS,
        "--low-pass 0",
        "--sensors TT,TB",
        "--lips UL,LL",
        "--contour reference",
    ],
    "measure S1_take.mat -o out.csv": ["--channel 1"],
    MEASURE: [
        *FORMANT_OPTIONS[:3],
        "--at 0.5",
        "--tier phones",
        "--only a",
        "--labels empty",
        "--audio empty",
        "--sensors TT,TB",
        "--contour reference",
        "--distances 10,30",
        "--pharynx palate.csv",
        "--palate-sensor TT",
        "--bite-sensors front=TT,back=TB",
    ],
    f"{MEASURE} --no-formants": FORMANT_OPTIONS,
    f"{MEASURE} --labels labels --per frame": ["--at 0.25"],
    f"{MEASURE} --palate palate.csv --names A,B": ["--contour reference"],
    LEARN: ["--precision 3", "--degree 2", "--group speaker", "--inputs CA", "--figure-format pdf"],
    "predict tract poses.csv -o out.csv": ["--std"],
    UCM: ["--palate palate.csv", "--pharynx palate.csv"],
    f"{UCM} --report out.html": ["--palate palate.csv"],
    f"{UCM} --condition speaker": ["--condition speaker"],
    SIMULATE: ["--ramp-shape cosine", "--ramp-shape linear", "--where a=b", "--data poses.csv"],
    f"{SIMULATE} --hold JA=71@0.1:0.2": ["--hold JA=72"],
    "reproduce qin2009 -o out": [*CONTOUR_OPTIONS, "--format aaa", "--scale 2", "--rate 100"],
}


@pytest.fixture
def input_files(cli):
    """Write one simulated file of each kind into the working directory."""
    rng, tract = np.random.default_rng(0), kt.VocalTract()
    positions = rng.normal([-10, 3, -35, 4], 0.5, size=(100, 4))
    sensors = pd.DataFrame(positions, columns=["TTx", "TTy", "TBx", "TBy"])
    sensors.assign(time=np.arange(100) / 100).to_csv("ema.csv", index=False)
    poses = pd.DataFrame(tract.sample(30), columns=tract.input_names)
    poses.assign(speaker="s1").to_csv("poses.csv", index=False)
    Path("palate.csv").write_text("x,y\n5,10\n-70,10\n")
    Path("pal.dat").write_text("-4000 4433\n-5500 5467\n")
    for directory in ("empty", "labels", "audio"):
        Path(directory).mkdir()
    Path("labels/ema.lab").write_text("0.1 0.5 a\n")
    wavfile.write("audio/ema.wav", 16000, np.zeros((16000, 2), np.int16))
    contour_files.write_example(Path(), "aaa.tsv")
    contour_files.write_example(Path(), "3.pts")
    sensor_files.write_mview(Path())


@pytest.mark.parametrize(
    ("command", "option"),
    [(command, option) for command, options in UNUSED_OPTIONS.items() for option in options],
)
def test_unused_option_is_rejected(cli, input_files, command, option):
    assert option.split()[0] in cli.get_error(*shlex.split(f"{command} {option}"))


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("convert ema.csv -o out.csv", "--names A,B"),
        ("convert ema.csv -o out.csv", "--axes front,down"),
        ("convert ema.csv -o out.csv", "--low-pass 10"),
        ("convert ema.csv -o out.csv", "--scale 2"),
        (MEASURE, "--labels labels"),
        (MEASURE, "--low-pass 10"),
        (MEASURE, "--palate palate.csv"),
        (f"{MEASURE} --labels labels", "--at 0.25"),
        (f"{MEASURE} --labels labels", "--per frame"),
        (f"{MEASURE} --palate palate.csv --names A,B", "--sensors A,B"),
        ("predict tract poses.csv -o out.csv", "--jacobian"),
        (UCM, "--seed 1"),
        (UCM, "--level 0.01"),
        (SIMULATE, "--ramp 0.04"),
        (f"{SIMULATE} --ramp 0.04", "--ramp-shape linear"),
        (f"{SIMULATE} --hold JA=71", "--push JA=-1@0.1:0.2"),
    ],
)
def test_applicable_option_changes_the_output(cli, input_files, command, option):
    cli(*shlex.split(command))
    default_output = Path("out.csv").read_text()
    cli(*shlex.split(f"{command} {option}"))
    assert Path("out.csv").read_text() != default_output
