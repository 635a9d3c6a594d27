"""Commands on sensor, label and audio files in other laboratories' conventions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kinetract as kt

AXES = "--axes front,up"
LIPS = {"LA": [24.083], "ULy": [8], "LLy": [-16]}


@pytest.fixture
def cases(shared):
    return shared / "cases/files"


@pytest.fixture
def formats(shared):
    return shared / "data/articulatory/formats"


@pytest.fixture
def measure_file(cli):
    def run_measure(path, options=""):
        cli("measure", path, *options.split(), "-o", "out.csv")
        return pd.read_csv("out.csv")

    return run_measure


@pytest.mark.parametrize(
    ("path", "options", "expected"),
    [
        ("only-vowels/r1.csv", f"{AXES} --only vowels", {"label": ["@", "@@", "ii", "@"]}),
        ("esps-lab/r1.csv", AXES, {"label": ["m", "a"], "start": [0.2, 0.45], "end": [0.45, 0.9]}),
        ("textgrid-exponent/r1.csv", AXES, {"label": ["m", "a"], "end": [0.4, 1]}),
        ("textgrid-praat-forms/r1.csv", AXES, {"label": ["p", "a", "t"], "end": [0.3, 0.6, 1]}),
        ("textgrid-time-key/a.csv", AXES, {"label": ["x"], "time": [0.5]}),
        ("textgrid-latin1/a.csv", AXES, {"label": ["é"], "time": [0.5]}),
        ("textgrid-negative/a.csv", AXES, {"label": ["a"], "time": [0.5]}),
        ("mview-y-up/usc.mat", "--no-formants", LIPS | {"TTy": [-3]}),
        ("mview-ncomps/emma.mat", "--no-formants", LIPS),
        ("mview-lab/take.mat", "--no-formants", {"label": ["rep 1", "rep 2"], "LLy": [-14, -18]}),
        ("mview-lab-unnamed/take.mat", "--no-formants", {"label": ["TTMAX"], "time": [0.75]}),
        (
            "mngu0-lab/s1_0001.ema",
            "--scale 10 --axes left,back,up",
            {"label": ["p", "A"], "start": [0.3, 0.5], "end": [0.5, 0.9]},
        ),
    ],
)
def test_tokens_have_expected_values(measure_file, cases, path, options, expected):
    table = measure_file(cases / path, options)
    for name, values in expected.items():
        assert table[name].tolist() == pytest.approx(values, abs=1e-3)


def test_word_is_from_the_selected_speaker(cli, cases):
    path = cases / "textgrid-two-speakers/r1.csv"
    cli("measure", path, *AXES.split(), "--tier", "S2 - phones", "-o", "out.csv")
    assert pd.read_csv("out.csv")[["label", "word"]].sum().tolist() == ["no", "nono"]


@pytest.mark.parametrize(
    ("path", "options", "expected"),
    [
        ("wav-egg-first/a.csv", AXES, [711, 1201, 2597]),
        ("mview-channel/take.mat", "--ceiling 5000", [700, 1200, 2600]),
    ],
)
def test_speech_channel_must_be_selected(cli, measure_file, cases, path, options, expected):
    pytest.importorskip("parselmouth")
    arguments = "measure", cases / path, *options.split(), "-o", "out.csv"
    assert "--channel" in cli.get_error(*arguments)
    assert "between 0 and 1" in cli.get_error(*arguments, "--channel", 7)
    table = measure_file(cases / path, f"{options} --channel 1")
    assert_allclose(table[["F1", "F2", "F3"]].median(), expected, atol=20)


def test_centimeters_require_scale(cli, measure_file, cases):
    path = cases / "cm-read-as-mm/cm.csv"
    assert "--scale" in cli.get_error("measure", path, *AXES.split(), "-o", "out.csv")
    assert measure_file(path, f"{AXES} --scale 10")["LA"][0] == pytest.approx(24.54, abs=0.01)


def test_ndi_missing_value_in_a_plain_table(cases):
    sensors = kt.read_sensors(cases / "ndi-missing-mark/take.csv")
    assert (sensors.points.shape, sensors.rate) == ((60, 5, 3), 100)
    assert sensors.missing[sensors.missing > 0].to_dict() == {"TT": 3}
    assert np.nanmax(np.abs(sensors.points)) < 100


def test_wavefront_table(cases):
    sensors = kt.read_sensors(cases / "ndi-wavefront/take_001.tsv")
    assert (sensors.rate, sensors.times[0], list(sensors.missing)) == (200, 0.005, [0, 3, 0, 40])
    assert sensors.points[0, 0].tolist() == [-72, 140.5, -153]


def test_trials_shared_by_speakers(cases):
    sensors = kt.read_sensors(cases / "trial-shared-by-speakers/ema.csv", rate=250)
    assert (len(sensors), len(set(sensors.groups)), sensors.times.max()) == (120, 4, 0.116)


def test_est_track_without_break_flags(cases):
    sensors = kt.read_sensors(cases / "est-no-breaks/a.ema", scale=1)
    assert (len(sensors), sensors.rate, sensors.points[0].tolist()) == (200, 200, [[-15, 3]])


def test_usc_timit_recording(measure_file, formats):
    path = formats / "mview-mat-usc/usctimit_ema_f5_001_005.mat"
    table = measure_file(path, "--no-formants --only vowels")
    assert table[["label", "word"]][:2].to_numpy().tolist() == [["ih", "this"], ["ah", "was"]]
    assert 20 < table["LA"].median() < 28
    assert 18 < (table["ULy"] - table["LLy"]).median() < 28


def test_mocha_recording(measure_file, formats):
    table = measure_file(formats / "est-ema/mocha/fsew0_002.ema", "--no-formants --only vowels")
    assert table["label"].tolist()[:3] == ["i", "i", "ii"]
    assert 15 < table["LA"].median() < 40


def test_wavefront_recordings(formats):
    plate = kt.read_sensors(formats / "ndi-wavefront-tsv/knight_occlusal_001.tsv")
    assert (plate.points.shape, plate.rate, plate.head) == ((400, 16, 3), 200, None)
    assert plate.missing.value_counts().to_dict() == {0: 11, 400: 5}
    speech = kt.read_sensors(formats / "ndi-wavefront-tsv/human_test_with_6dref_000-head.tsv")
    assert speech.names[speech.head_index] == "B5-03858-P03-CH0"
    assert speech.missing.value_counts().to_dict() == {0: 5, 400: 10}
