from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kinetract as kt

PALATE = np.array([[0.0, 10.0], [-70.0, 10.0]])
PHONES = [(0, 0.1, "sil"), (0.1, 0.31, "t"), (0.31, 0.6, "a"), (0.7, 0.9, "e\u0301")]


def make_tier(rows):
    return pd.DataFrame(rows, columns=["start", "end", "label"])


def make_recording(**overrides):
    """Simulate 1 s in which the tip descends at 10 mm/s and the lower lip at 4 mm/s."""
    time = np.arange(100) / 100
    points = np.tile([[-10.0, 10], [-35, 4], [12, 10], [10, -10]], (100, 1, 1))
    points[:, 0, 1] -= 10 * time
    points[:, 3, 1] -= 4 * time
    tiers = {"phones": make_tier(PHONES), "words": make_tier([(0.1, 0.6, "ta")])}
    defaults = {"rate": 100, "axes": ("front", "up"), "palate": PALATE, "tiers": tiers}
    return kt.Sensors(points, ("TT", "TB", "UL", "LL"), **defaults | overrides)


def run_measurement(recordings, **options):
    return kt.workflows.measure_recordings(recordings, **options)


def test_tokens_have_context_labels_and_expected_values():
    table = run_measurement(make_recording()).table
    assert table[["label", "previous", "next", "word"]].to_numpy().tolist() == [
        ["t", "sil", "a", "ta"],
        ["a", "t", "#", "ta"],
        ["é", "#", "#", "#"],
    ]
    times = np.array([0.205, 0.455, 0.8])
    expected = {"time": times, "TTCD": 10 * times, "TTCL": 10, "TBCD": 6, "TBCL": 35, "PRO": 11}
    for column, values in (expected | {"LA": np.hypot(2, 20 + 4 * times)}).items():
        np.testing.assert_allclose(table[column], values)
    assert set(table["problem"]) == {""}


@pytest.mark.parametrize(
    ("only", "labels"), [("vowels", "aé"), (["t", "é"], "té"), ("*", "taé"), ("sil", "sil")]
)
def test_only_filters_labels(only, labels):
    assert "".join(run_measurement(make_recording(), only=only).table["label"]) == labels


def test_frame_rows_and_multiple_measurement_points():
    frames = run_measurement(make_recording(), per="frame").table
    assert frames["label"][[0, 10, 30, 31, 65, 99]].tolist() == ["sil", "t", "t", "a", "#", "#"]
    np.testing.assert_allclose(frames["TTCD"], np.arange(100) / 10, atol=1e-12)
    tokens = run_measurement(make_recording(), only="a", at=[0, 0.25, 1]).table
    np.testing.assert_allclose(tokens["TTCD"], [3.1, 3.825, 6])


@pytest.mark.parametrize("low_pass", [None, 20])
def test_dropouts_and_spikes_are_reported_and_not_interpolated(low_pass):
    corrupted = make_recording()
    corrupted.points[21, 0] = np.nan
    corrupted.points[44:48, 1, 1] -= 25
    result = run_measurement(corrupted, low_pass=low_pass)
    assert result.table["problem"].tolist() == ["TT missing", "TB mistracked", ""]
    assert result.table["TTCD"].isna().tolist() == [True, False, False]
    np.testing.assert_allclose(result.table["TBCD"], [6, np.nan, 6])
    assert "Dropouts in 100 frames: TT 1" in result.describe()
    assert "Tracking failures removed in 100 frames: TB 6" in result.describe()
    frames = run_measurement(corrupted, low_pass=low_pass, per="frame").table
    np.testing.assert_allclose(frames["TBy"].dropna(), 4)


def test_times_in_skipped_frames_or_past_the_end_give_nan():
    result = run_measurement(make_recording()[np.r_[:21, 22:79]])
    assert result.problems().to_dict() == {"outside the recording": 2}
    assert result.table["TTCD"].notna().tolist() == [False, True, False]


@pytest.mark.parametrize(("shift", "threshold"), [(-12, "4 mm"), (60, "30 mm")])
def test_palate_in_another_coordinate_system_is_rejected(shift, threshold, raises_input_error):
    with raises_input_error("palate", match=threshold):
        run_measurement(make_recording(palate=PALATE + np.array([0, shift])))


def test_speakers_use_separate_palates_and_unlabelled_files_are_reported():
    higher_palate = make_recording(source="ben", palate=PALATE + np.array([0, 2]))
    result = run_measurement(
        [make_recording(source="anna"), higher_palate, make_recording(source="rest", tiers={})]
    )
    assert result.table.groupby("session")["TBCD"].mean().to_dict() == {
        "anna": 6,
        "ben": 8,
    }
    assert "No labels for 1 of 3 recordings, so left out: rest" in result.describe()
    assert result.table["token"].dtype == np.int64


def test_without_a_tip_sensor_there_is_no_tip_constriction():
    table = run_measurement(make_recording().rename({"TT": "TM"})).table
    assert "TTCD" not in table
    np.testing.assert_allclose(table["TBCD"], [2.05, 4.55, 6])


def test_sensor_without_data_is_excluded():
    recording = make_recording()
    recording.points[:, [0, 2]] = np.nan
    result = run_measurement(recording)
    assert list(result.table)[-7:] == [
        "TBx",
        "TBy",
        "LLx",
        "LLy",
        "TBCD",
        "TBCL",
        "problem",
    ]
    assert "Excluded TT, UL: no data" in result.describe()


def test_contour_passes_through_sensors_without_imputing_missing_ones():
    corrupted = make_recording(palate=np.array([[10.0, 10.0], [-90.0, 10.0]]))
    corrupted.points[21, 0] = np.nan
    sensor_table = run_measurement(corrupted).table
    table = run_measurement(corrupted, contour=kt.tongue.FleshModel(distances=[10, 36])).table
    assert table.loc[0, ["TTCD", "TBCD"]].isna().all()
    assert table["problem"][0] == "TT missing"
    assert (table[["TTCD", "TBCD"]][1:] <= sensor_table[["TTCD", "TBCD"]][1:] + 0.01).all(axis=None)


def test_speakers_are_grouped_by_directory_without_palates():
    names = ("anna/1", "ben/2", "anna/3")
    result = run_measurement([make_recording(source=name, palate=None) for name in names])
    assert result.table.groupby("session")["recording"].nunique().to_dict() == {
        "1": 2,
        "2": 1,
    }


def test_labels_longer_than_the_recording_give_a_warning():
    result = run_measurement(
        make_recording(tiers={"phones": make_tier([(0, 0.4, "a"), (0.4, 3, "b")])})
    )
    assert "ends at 1.0 s, and its labels at 3.0 s" in result.warnings[0]


@pytest.mark.parametrize(
    ("overrides", "options", "parameter", "value"),
    [
        ({}, {"only": "x"}, "only", ["x"]),
        ({}, {"at": [50]}, "at", [50]),
        ({}, {"tier": "syllable"}, "tier", "syllable"),
        ({}, {"tongue": ["TB", "TT"]}, "tongue", ["TB", "TT"]),
        ({}, {"lips": ["UL"]}, "lips", ["UL"]),
        ({}, {"per": "word"}, "per", "word"),
        ({"tiers": {"a": make_tier(PHONES), "b": make_tier(PHONES)}}, {}, "tier", None),
        ({"tiers": {}}, {"per": "token"}, "labels", None),
        ({"axes": None}, {}, "recordings", None),
    ],
)
def test_invalid_options_are_rejected(overrides, options, parameter, value, raises_input_error):
    with raises_input_error(parameter, value):
        run_measurement(make_recording(**overrides), **options)


def test_jw12_agrees_with_its_published_tokens(shared, tmp_path):
    pytest.importorskip("parselmouth")
    data = shared / "data/articulatory"
    expected = pd.read_csv(data / "sets/xrmb-jw12-vowels/tokens.csv")
    expected = expected[expected["FName"] == "JW12_TP007"].sort_values("segStart")
    (raw,) = kt.workflows.read_session(data / "formats/mview-mat/JW12_TP007.mat")
    # The TextGrid next to the recording has a different alignment from the published table.
    tiers = {"phone": make_tier(expected[["segStart", "segEnd", "Label"]].to_numpy().tolist())}
    table = run_measurement(replace(raw, tiers=tiers, source=str(tmp_path / "JW12"))).table
    pellets = expected.loc[:, "T1x":"MNIy"]
    differences = np.abs(table[pellets.columns].to_numpy() - pellets.to_numpy())
    assert np.median(differences) < 0.1
    assert differences.max() < 1
    ratios = table[["F1", "F2", "F3"]].to_numpy() / expected[["F1", "F2", "F3"]].to_numpy()
    assert np.abs(ratios[:, :2] - 1).max() < 0.08
    # The published table itself mistracks the low F3 before R.
    assert np.nanmedian(np.abs(ratios[:, 2] - 1)) < 0.03


def test_haskins_tokens_lie_near_the_speakers_published_targets(shared):
    data = shared / "data/articulatory"
    recordings = kt.workflows.read_session(
        data / "formats/mview-mat/F01_B01_S01_R01_N.mat",
        palate=data / "sets/hprc-vowels/palate.csv",
    )
    table = run_measurement(recordings, only=["UW1", "IH1", "AE1"]).table
    targets = pd.read_csv(data / "sets/hprc-vowels/vowel_targets.csv")
    targets = targets.query("Speaker == 'F01' and TimeAt == 0.5").set_index("Vowel")
    targets = targets.loc[table["label"], "TRx":"LLz"].rename(columns=lambda n: n.replace("z", "y"))
    assert np.abs(table[targets.columns].to_numpy() - targets.to_numpy()).mean() < 2.5
    assert table["TBCD"][table["label"] == "UW1"].between(0, 8).all()
