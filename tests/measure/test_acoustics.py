import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import kinetract as kt
from kinetract.data.sensors import Audio
from kinetract.measure.acoustics import FORMANTS, detect_formant_outliers

parselmouth = pytest.importorskip("parselmouth")

VOWELS = np.array([[280, 2250, 2900], [680, 1650, 2400], [730, 1100, 2450], [320, 900, 2250]])
TIMES = 0.125 + 0.3 * np.arange(len(VOWELS))


def synthesize_vowels(scale, f0, rate=22050):
    """Filter a pulse train with resonances at `scale` times VOWELS; a pause follows each vowel."""
    segments = []
    for vowel in VOWELS:
        phase = 2 * np.pi * np.cumsum(f0 * np.linspace(1.1, 0.9, rate // 4)) / rate
        harmonics = np.arange(1, int(rate / 2.2 / f0))
        signal = lfilter([1], [1, -0.97], np.cos(np.outer(phase, harmonics)).sum(axis=1))
        resonances = scale * np.r_[vowel, 3500:12000:1000]
        for frequency in resonances[resonances < rate / 2]:
            radius = np.exp(-np.pi * (50 + 0.03 * frequency) / rate)
            poles = [1, -2 * radius * np.cos(2 * np.pi * frequency / rate), radius**2]
            signal = lfilter([sum(poles)], poles, signal)
        segments += [0.1 * signal / signal.std(), np.zeros(rate // 20)]
    samples = np.concatenate(segments)
    return Audio(samples + np.random.default_rng(0).normal(0, 3e-4, len(samples)), rate)


@pytest.mark.parametrize(
    ("scale", "f0", "rate"), [(0.9, 95, 16000), (1.17, 200, 44100), (1.35, 240, 22050)]
)
def test_fitted_ceiling_scales_with_the_speaker_and_recovers_formants(scale, f0, rate):
    audio = synthesize_vowels(scale, f0, rate)
    ceiling = kt.measure.ceiling_costs([audio]).idxmin()
    assert ceiling == pytest.approx(5000 * scale, rel=0.06)
    table = kt.measure.formants(audio, TIMES, ceiling=ceiling)
    np.testing.assert_allclose(table["F0"], f0, rtol=0.02)
    # The F1 estimate is biased toward the nearest harmonic.
    np.testing.assert_allclose(table[FORMANTS], scale * VOWELS, rtol=0.02, atol=f0 / 4)


def test_chunked_analysis_matches_praat_on_the_whole_file():
    short_audio = synthesize_vowels(1, 110)
    audio = Audio(np.tile(short_audio.samples, 10), short_audio.rate)
    times = (TIMES + 1.2 * np.array([[9], [0], [8]])).ravel()
    praat_formants = parselmouth.Sound(audio.samples, audio.rate).to_formant_burg(0.005, 5, 5000)
    expected = [[praat_formants.get_value_at_time(n, time) for n in (1, 2, 3)] for time in times]
    table = kt.measure.formants(audio, times, ceiling=5000)
    np.testing.assert_allclose(table[FORMANTS], expected, rtol=0.02)


def test_low_sample_rate_reduces_the_formant_count():
    table = kt.measure.formants(synthesize_vowels(1, 110, 8000), TIMES, ceiling=5000)
    np.testing.assert_allclose(table[FORMANTS], VOWELS, rtol=0.06)


def test_noise_and_out_of_range_times_give_nan():
    noise = Audio(np.random.default_rng(0).normal(size=16000), 16000)
    table = kt.measure.formants(noise, [0.5, -1, 1.5], ceiling=5000)
    assert table["problem"].tolist() == ["unvoiced", "no sound", "no sound"]
    assert table[FORMANTS].isna().all(axis=None)
    assert kt.measure.ceiling_costs([noise, Audio(np.zeros(9000), 16000)]).empty


def test_resonant_noise_is_unvoiced_and_high_pitch_is_voiced():
    low_pitch, high_pitch = synthesize_vowels(1, 110), synthesize_vowels(1, 240)
    radius = np.exp(-np.pi * 80 / low_pitch.rate)
    poles = [1, -2 * radius * np.cos(2 * np.pi * 520 / low_pitch.rate), radius**2]
    burst = lfilter([1], poles, np.random.default_rng(0).normal(size=low_pitch.rate // 5))
    sounds = [np.tile(low_pitch.samples, 3), high_pitch.samples / 2, 0.02 * burst / burst.std()]
    audio = Audio(np.concatenate(sounds), low_pitch.rate)
    high_pitch_table = kt.measure.formants(audio, 3.6 + TIMES, ceiling=5000)
    np.testing.assert_allclose(high_pitch_table["F0"], 240, rtol=0.02)
    burst_table = kt.measure.formants(audio, np.linspace(4.85, 4.95, 5), ceiling=5000)
    assert (burst_table["problem"] == "unvoiced").all()


def test_invalid_ceiling_and_sample_rate_are_rejected(raises_input_error):
    with raises_input_error("ceiling", 5):
        kt.measure.formants(Audio(np.zeros(16000), 16000), [0.5], ceiling=5)
    with raises_input_error("audio", 2000):
        kt.measure.formants(Audio(np.zeros(2000), 2000), [0.5], ceiling=5000)


def test_merged_formant_is_an_outlier_within_its_label():
    values = pd.DataFrame(np.outer(np.linspace(0.85, 1.15, 12), VOWELS[3]), columns=FORMANTS)
    values.loc[4] = [330, 2250, 3400]
    is_outlier = detect_formant_outliers(values, pd.Series(["u"] * 12))
    assert np.argwhere(is_outlier).tolist() == [[4, 1], [4, 2]]
