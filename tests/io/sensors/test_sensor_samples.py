"""The real samples, checked against their recorded metadata."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinetract as kt

SAMPLES = {
    "carstens-pos": ["0023.pos", "0025.pos", "synthetic/ag500.pos", "synthetic/ag501.pos"],
    "carstens-txt": ["sf2_0005.txt", "sf2_palate.txt"],
    "est-ema": ["synthetic/esttrack.bin", "synthetic/esttrack.txt"],
    "mview-mat": ["F01_B01_S01_R01_N.mat", "JW11_TP007.mat", "JW12_TP007.mat", "JW14_TP007.mat"],
    "ndi-wave-tsv": ["Example3.tsv", *(f"sub003_{n}.tsv" for n in ("biteplate", "oe", "oe_BPC"))],
    "xrmb-txy": ["jw11_tp005.txy"],
}
NAMES = [f"formats/{directory}/{name}" for directory, names in SAMPLES.items() for name in names]


@pytest.fixture(scope="module")
def data_directory(shared):
    return shared / "data" / "articulatory"


@pytest.fixture(scope="module")
def expected(data_directory):
    return json.loads((data_directory / "expected.json").read_text())


def test_every_sample_is_covered(expected):
    assert {name for name, metadata in expected.items() if "first_valid" in metadata} == set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_sample_matches_recorded_metadata(data_directory, expected, name):
    metadata, sensors = expected[name], kt.read_sensors(data_directory / name)
    assert (len(sensors), sensors.unit) == (metadata["frames"], "mm")
    assert sensors.rate == (metadata["rate_hz"] and pytest.approx(metadata["rate_hz"], rel=1e-9))
    assert list(sensors.names) == metadata.get("sensors", [f"Ch{n}" for n in range(1, 13)])
    unused = dict.fromkeys(metadata.get("all_zero_sensors", ()), len(sensors))
    missing = sensors.missing
    assert missing[missing > 0].to_dict() == (metadata["missing_frames"] or {}) | unused
    first = metadata["first_valid"]
    track = sensors.points[:, sensors.index(first["sensor"])]
    assert np.isnan(track[: first["frame"]]).all()
    assert_allclose(track[first["frame"]] * (1000 if "txy" in name else 1), first["stored"])
    if "first_time_s" in metadata:
        assert sensors.times[0] == pytest.approx(metadata["first_time_s"])
    if "audio_samples" in metadata:
        assert len(sensors.audio.samples) == metadata["audio_samples"]
        assert sensors.audio.rate == metadata["audio_rate_hz"]
        assert (0 if sensors.palate is None else len(sensors.palate)) == metadata["palate_points"]


def test_same_data_in_other_formats_gives_the_same_points(data_directory):
    names = ["est-ema/synthetic/esttrack.bin", "est-ema/synthetic/esttrack.txt"]
    first, *others = (
        kt.read_sensors(data_directory / "formats" / name)
        for name in (*names, "carstens-pos/synthetic/ag500.pos")
    )
    for other in others:
        assert_array_equal(other.points, first.points)


@pytest.mark.parametrize("name", [NAMES[0], NAMES[9], NAMES[12], NAMES[-1]])
@pytest.mark.parametrize("output", ["long.csv", "long.parquet"])
def test_converted_table_round_trip(data_directory, cli, name, output):
    cli("convert", data_directory / name, "-o", output)
    original, restored = kt.read_sensors(data_directory / name), kt.read_sensors(output)
    assert (restored.names, restored.unit) == (original.names, "mm")
    assert restored.rate == pytest.approx(original.rate)
    assert_allclose(restored.points, original.points, atol=1e-6)
    assert_allclose(restored.times, original.times, atol=1e-9)


def test_microbeam_traces_are_found_and_match_the_matlab_copy(data_directory, expected):
    text = kt.read_sensors(data_directory / "formats/xrmb-txy")
    matlab = kt.read_sensors(data_directory / "formats/mview-mat/JW11_TP007.mat")
    for part, name in (("palate", "pal"), ("pharynx", "pha")):
        metadata, trace = expected[f"formats/xrmb-txy/jw11_{name}.dat"], getattr(text, part)
        assert len(trace) == metadata["points"]
        assert_allclose(trace[0] * 1000, metadata["first_stored"])
        assert_allclose(trace, getattr(matlab, part), atol=1e-3)


def test_haskins_recording_keeps_tiers_and_selects_speaker_palate(data_directory):
    path, palates = data_directory / NAMES[8], data_directory / "sets/hprc-vowels/palate.csv"
    sensors = kt.read_sensors(path)
    assert sensors.points.shape[2] == 3
    assert "BIRCH" in set(sensors.tiers["words"]["label"])
    expected_trace = pd.read_csv(palates).query("Speaker == 'F01'")[["X", "Z"]]
    assert_allclose(kt.io.read_trace(palates, recording=path.name), expected_trace)
    with pytest.raises(kt.InputError, match="traces of F01"):
        kt.io.read_trace(palates, recording="F010_B01")


def test_skipped_frame_keeps_its_time(data_directory):
    sensors = kt.read_sensors(data_directory / "formats/ndi-wave-tsv/Example3.tsv")
    (skip,) = np.flatnonzero(sensors.breaks[1:])
    assert np.diff(sensors.times)[skip] == pytest.approx(0.02, abs=0.002)


def test_table_of_tokens_keeps_labels_and_groups(data_directory):
    path = data_directory / "sets/xrmb-jw12-vowels/tokens.csv"
    sensors, table = kt.read_sensors(path), pd.read_csv(path)
    assert (len(set(sensors.groups)), sensors.unit, sensors.rate) == (51, "mm", None)
    assert_allclose(sensors.select(["T3"]).points[:, 0], table[["T3x", "T3y"]])
    assert list(sensors.labels["label"]) == list(table["Label"])


@pytest.mark.parametrize(
    "name",
    [
        "formats/carstens-pos/0023.wav",
        "formats/mview-mat/JW11_TP007.TextGrid",
        "formats/span-track-mat/cs_aba_track.mat",
        "formats/xrmb-txy/jw11_pal.dat",
        "formats/xrmb-txy/jw11_tp005.lab",
        "sets/garsy-rtmri/bide_real_params.txt",
        "sets/hprc-vowels/tokens.csv",
    ],
)
def test_non_sensor_file_is_rejected(data_directory, name):
    with pytest.raises(kt.InputError, match=f"{name}: .*no sensor recording"):
        kt.read_sensors(data_directory / name)
