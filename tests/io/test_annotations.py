from pathlib import Path

import numpy as np
import pytest
from praatio import textgrid
from scipy.io import wavfile

import kinetract as kt
from kinetract.io.pairing import LABEL_SUFFIXES, pair_files

PHONES = [[0.0, 0.1, ""], [0.1, 0.25, "ʃ"], [0.25, 0.5, 'a "b"']]


def write_textgrid(path, format="long_textgrid"):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("phone", PHONES[1:], 0, 0.5))
    grid.addTier(textgrid.PointTier("peak", [(0.3, "H*")], 0, 0.5))
    grid.save(str(path), format, True)
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize("format", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_textgrid_formats_encodings_and_line_endings(tmp_path, format, encoding, newline):
    path = tmp_path / "a.TextGrid"
    path.write_text(write_textgrid(path, format), encoding=encoding, newline=newline)
    tiers = kt.io.read_tiers(path)
    assert tiers["phone"].to_numpy().tolist() == PHONES
    assert tiers["peak"].to_numpy().tolist() == [[0.3, 0.3, "H*"]]


@pytest.mark.parametrize("format", ["long_textgrid", "short_textgrid"])
def test_truncated_textgrid_is_rejected(tmp_path, format):
    path = tmp_path / "a.TextGrid"
    lines = write_textgrid(path, format).splitlines(keepends=True)
    for line_count in range(1, len(lines)):
        path.write_text("".join(lines[:line_count]), encoding="utf-8")
        with pytest.raises(kt.InputError, match=r"a\.TextGrid"):
            kt.io.read_tiers(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("xmin = 0.25", "xmin = 0.2", "overlap"), ("size = 3", "size = 2", r"line \d+: expected")],
)
def test_overlapping_and_undeclared_intervals_are_rejected(tmp_path, old, new, message):
    path = tmp_path / "a.TextGrid"
    path.write_text(write_textgrid(path).replace(old, new), encoding="utf-8")
    with pytest.raises(kt.InputError, match=message):
        kt.io.read_tiers(path)


@pytest.mark.parametrize(
    "text",
    [
        "0.1 0.25 s\n0.25 0.5 a\n",
        "start\tend\tlabel\n0,1\t0,25\ts\n\n0,25\t0,5\ta",
        "0.1\t0.25\ts\n0.25\t0.5\ta\t-3\n",
        "1000000 2500000 s -31.5\n2500000 5000000 a -12\n",
    ],
)
def test_lab_times_are_converted_to_seconds(tmp_path, text):
    (tmp_path / "a.lab").write_text(text)
    tier = kt.io.read_tiers(tmp_path / "a.lab")["labels"]
    assert tier.to_numpy().tolist() == [[0.1, 0.25, "s"], [0.25, 0.5, "a"]]


def test_mview_labels_are_read_and_invalid_line_is_reported(tmp_path):
    path = tmp_path / "a.lab"
    path.write_text("LABEL\tOFFSET\tNOTE\nTT max\t250.0\t\n")
    assert kt.io.read_tiers(path)["labels"].to_numpy().tolist() == [[0.25, 0.25, "TT max"]]
    path.write_text("0 0.1 s\n0.1 x a\n")
    with pytest.raises(kt.InputError, match="line 2"):
        kt.io.read_tiers(path)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.lab",
            "signal a\nnfields 1\n#\n\t0.2\t125\tsil\n\t0.45\t125\tm\n",
            [[0, 0.2, "sil"], [0.2, 0.45, "m"]],
        ),
        (
            "a.lab",
            "separator ;\n#\n\t0.3 26 \t#\n\t0.5 26 \tp ; stress 1\n",
            [[0, 0.3, "#"], [0.3, 0.5, "p"]],
        ),
        ("a.lab", "0.2 125 sil\n0.45 125 m\n", [[0, 0.2, "sil"], [0.2, 0.45, "m"]]),
        ("a.lab", "0\t0.2\tthe cat\n", [[0, 0.2, "the cat"]]),
        (
            "a.lab",
            "LABEL\tOFFSET\tNOTE\n\t250.0\t\nrep 2\t750.0\t3 s\n",
            [[0.25, 0.25, ""], [0.75, 0.75, "rep 2"]],
        ),
        ("a.lab", "LABEL OFFSET\nrep 1 250.0\n", [[0.25, 0.25, "rep 1"]]),
        (
            "a.TextGrid",
            'File type = "ooTextFile short"\n"TextGrid"\n-0.1 1 <exists> 1 '
            '"IntervalTier" "a" -0.1 1 2\n-0.1 2e-05 "" ! 7 "x"\n2e-05 1 "5 !\nb"',
            [[-0.1, 2e-5, ""], [2e-5, 1, "5 !\nb"]],
        ),
        (
            "a.TextGrid",
            '"ooTextFile" "TextGrid" 0 1 <exists> 1 "TextTier" "a" 0 1 1 '
            'points [1]: time=0.5 mark="x"',
            [[0.5, 0.5, "x"]],
        ),
        (
            "a.TextGrid",
            '"Praat chronological TextGrid text file"\n0 1 2\n"IntervalTier" "a" 0 1\n'
            '"TextTier" "b" 0 1\n1 0 0.3 "p"\n2 0.2 "H"\n1 0.3 1 "a"',
            [[0, 0.3, "p"], [0.3, 1, "a"]],
        ),
    ],
)
def test_label_file_dialects(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    assert next(iter(kt.io.read_tiers(tmp_path / name).values())).to_numpy().tolist() == expected


def test_trans_file_has_phone_word_and_sentence_tiers(tmp_path):
    path = tmp_path / "a.trans"
    path.write_text("0,1,sil,,,\n1,1.5,n,no,NO, I,1\n1.5,2,ow,no,NO, I,1\n2,3,ay,i,NO, I,1\n")
    tiers = kt.io.read_tiers(path)
    assert tiers["phones"]["label"].tolist() == ["sil", "n", "ow", "ay"]
    assert tiers["words"].to_numpy().tolist() == [[0, 1, ""], [1, 2, "no"], [2, 3, "i"]]
    assert tiers["sentences"].to_numpy().tolist() == [[0, 1, ""], [1, 3, "NO, I"]]


def test_audio_channel_is_required_only_for_different_signals(tmp_path, raises_input_error):
    speech, egg = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 800)).astype(np.float32)
    path = tmp_path / "a.wav"
    for channels in ((speech, speech / 2), (0 * speech, speech)):
        wavfile.write(path, 16000, np.stack(channels, axis=1))
        np.testing.assert_array_equal(kt.io.read_audio(path).samples, speech)
    wavfile.write(path, 16000, np.stack([egg, speech], axis=1))
    with raises_input_error("channel"):
        kt.io.read_audio(path)


def test_embedded_mview_tiers_are_read(shared):
    tiers = kt.io.read_tiers(shared / "data/articulatory/formats/mview-mat/F01_B01_S01_R01_N.mat")
    assert tiers["words"]["label"].tolist()[1:4] == ["THE", "BIRCH", "CANOE"]


def test_audio_channel_selection_and_truncation(tmp_path, raises_input_error):
    path = tmp_path / "a.wav"
    wavfile.write(path, 16000, np.tile(np.array([8192, -16384], np.int16), (800, 1)))
    assert set(kt.io.read_audio(path, channel=1).samples) == {-0.5}
    with raises_input_error("channel", 2):
        kt.io.read_audio(path, channel=2)
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(kt.InputError, match=r"a\.wav.*bytes of samples"):
        kt.io.read_audio(path)


def pair_test_files(root, recordings, annotation_names):
    for name in [*recordings, *annotation_names]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("0 1 a")
    paired_files, unmatched_files = pair_files(
        [root / name for name in recordings], [root], LABEL_SUFFIXES
    )
    return [[path and Path(path).relative_to(root).as_posix() for path in paths]
            for paths in (paired_files, unmatched_files)]  # fmt: skip


def test_pairing_is_case_insensitive(tmp_path):
    annotation_names = ["grids/a.TEXTGRID", "A.lab", "grids/c.TextGrid", "grids/._b.TextGrid"]
    paired_files, unmatched_files = pair_test_files(tmp_path, ["A.pos", "b.pos"], annotation_names)
    assert (paired_files, unmatched_files) == (["grids/a.TEXTGRID", None], ["grids/c.TextGrid"])


def test_pairing_stays_within_speaker_directory(tmp_path):
    recordings = ["anna/pos/1.pos", "anna/pos/2.pos", "ben/pos/1.pos"]
    annotation_names = ["grids/anna/1.TextGrid", "grids/ben/1.TextGrid", "grids/ben/2.TextGrid"]
    assert pair_test_files(tmp_path, recordings, annotation_names) == [
        [annotation_names[0], None, annotation_names[1]],
        annotation_names[2:],
    ]


@pytest.mark.parametrize(
    ("recordings", "annotation_names"),
    [(["a/1.pos", "b/1.pos"], ["1.TextGrid"]), (["1.pos"], ["old/1.TextGrid", "new/1.TextGrid"])],
)
def test_ambiguous_pairing_is_rejected(tmp_path, recordings, annotation_names):
    with pytest.raises(kt.InputError, match="could"):
        pair_test_files(tmp_path, recordings, annotation_names)


@pytest.mark.parametrize("ticks_per_second", [1000, 16_000, 44_100, 10**7])
def test_integer_lab_times_must_be_in_htk_units(tmp_path, ticks_per_second):
    ticks = np.arange(0, 80) * ticks_per_second // 10
    path = tmp_path / "a.lab"
    path.write_text("".join(f"{start} {start + ticks[1]} a\n" for start in ticks))
    if ticks_per_second == 10**7:
        assert kt.io.read_tiers(path)["labels"]["end"].iloc[-1] == 8
    else:
        with pytest.raises(kt.InputError, match="samples or milliseconds"):
            kt.io.read_tiers(path)
