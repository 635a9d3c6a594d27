from pathlib import Path

import numpy as np
import pytest
import soundfile

import kinetract as kt
from kinetract.data.sensors import Audio

CLOSURE = "10 20\n'LA' 0 0 9 0 -2 8 1 JA=8,UH=5,LH=1\n"


def assert_file_contains(path, expected):
    audio = kt.io.read_audio(path)
    assert audio.rate == expected.rate
    np.testing.assert_allclose(audio.samples, expected.samples, atol=2**-14)


def test_text_uses_the_fitted_inventory_unless_another_is_named(cli):
    arguments = ["simulate", "--text", "bad boy", "--audio", "out.wav", "-o", "out.csv"]
    assert "inventory fitted" in cli(*arguments)
    assert_file_contains("out.wav", kt.synthesize_text("bad boy"))
    assert "inventory fitted" not in cli(*arguments, "--inventory", "tada", "--f0", "90")
    run = kt.simulate(kt.control.plan_score("bad boy"))
    assert_file_contains("out.wav", kt.synthesize_audio(run, f0=90))


def test_perturbed_score_file_is_synthesized(cli):
    Path("TVa.G").write_text(CLOSURE)
    cli("simulate", "TVa.G", "--hold", "UY", "--audio", "out.wav", "-o", "out.csv")
    run = kt.simulate(kt.read_score("TVa.G"), perturb=kt.control.Hold("UY"))
    assert_file_contains("out.wav", kt.synthesize_audio(run))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["TVa.G", "TVb.G", "--audio", "out.wav"], "got 2"),
        (["TVa.G", "--f0", "100"], "--f0"),
        (["TVa.G", "--f0", "5", "--audio", "out.wav"], "--f0"),
        (["TVa.G", "--audio", "out.mp3"], ".wav"),
    ],
)
def test_invalid_audio_options_write_nothing(cli, arguments, message):
    for name in ("TVa.G", "TVb.G"):
        Path(name).write_text(CLOSURE)
    assert message in cli.get_error("simulate", *arguments, "-o", "out.csv")
    assert not list(Path().glob("out.*"))


def test_recording_is_never_replaced(cli, raises_input_error):
    soundfile.write("recording.wav", np.zeros(800), 16_000)
    content = Path("recording.wav").read_bytes()
    error = cli.get_error("simulate", "--text", "hi", "--audio", "recording.wav", "-o", "out.csv")
    assert "not synthesized audio" in error
    with raises_input_error("path"):
        kt.write_audio(kt.synthesize_text("hi"), "recording.wav")
    assert Path("recording.wav").read_bytes() == content


@pytest.mark.parametrize(
    "audio",
    [np.zeros(8), Audio(np.full(8, 2.0), 8e3), Audio(np.full(8, np.nan), 8e3), Audio([0.0], 0.5)],
)
def test_writer_rejects_audio_that_wav_cannot_hold(audio, tmp_path, raises_input_error):
    with raises_input_error("audio"):
        kt.write_audio(audio, tmp_path / "out.wav")
    assert not list(tmp_path.iterdir())
