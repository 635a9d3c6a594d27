import numpy as np
import pandas as pd
import pytest
from scipy.signal import welch

import kinetract as kt
from kinetract.control import Gesture, Hold, load_inventory, plan_score

RATE = 24_000


def simulate_held(duration=0.8, **targets):
    return kt.simulate([Gesture(task, 0, duration, value) for task, value in targets.items()])


def simulate_vowel(symbol, inventory="fitted"):
    kinds = load_inventory(inventory).segments[symbol]
    return kt.simulate([item.make_gesture(0, 1.2) for items in kinds.values() for item in items])


def get_segment(run, start=0.25, end=0.5, **options):
    return kt.synthesize_audio(run, **options).samples[round(start * RATE) : round(end * RATE)]


def compute_level(samples):
    return 10 * np.log10(np.mean(samples**2) + 1e-20)


def compute_band_level(samples, low, high):
    frequencies, power = welch(samples, RATE, nperseg=min(1024, len(samples)))
    return 10 * np.log10(power[(frequencies >= low) & (frequencies < high)].sum())


def find_spectral_peak(samples):
    frequencies, power = welch(samples, RATE, nperseg=96)
    return frequencies[power.argmax()]


def compute_periodicity(samples, f0):
    period = round(RATE / f0)
    return np.corrcoef(samples[period:], samples[:-period])[0, 1]


@pytest.mark.parametrize("inventory", ["tada", "fitted"])
@pytest.mark.parametrize("symbol", ["IY", "EH", "AA", "UW", "ER"])
def test_sustained_vowel_has_the_formants_of_the_tract(symbol, inventory):
    parselmouth = pytest.importorskip("parselmouth")
    run = simulate_vowel(symbol, inventory)
    audio = kt.synthesize_audio(run)
    tracks = parselmouth.Sound(audio.samples, audio.rate).to_formant_burg(maximum_formant=5000)
    times = np.arange(0.5, 1, 0.01)
    measured = np.median([[tracks.get_value_at_time(k, t) for k in (1, 2, 3)] for t in times], 0)
    np.testing.assert_allclose(measured, run.loc[150, ["F1", "F2", "F3"]].tolist(), rtol=0.05)


@pytest.mark.parametrize("f0", [80, 200])
def test_constant_f0_sets_the_period(f0):
    samples = get_segment(simulate_held(TBCD=9), f0=f0)
    assert compute_periodicity(samples, f0) > 0.99
    assert compute_periodicity(samples, 2 * f0) < 0.8


def test_f0_array_is_followed_and_default_contour_falls():
    run = simulate_held(TBCD=9)
    f0 = np.where(run["time"] < 0.35, 100, 150)
    assert compute_periodicity(get_segment(run, 0.2, 0.3, f0=f0), 100) > 0.99
    assert compute_periodicity(get_segment(run, 0.4, 0.5, f0=f0), 150) > 0.99
    candidates = np.arange(70, 140)
    early, late = (
        candidates[np.argmax([compute_periodicity(segment, f0) for f0 in candidates])]
        for segment in (get_segment(run, 0.15, 0.2), get_segment(run, 0.67, 0.72))
    )
    assert early > 120 > 95 > late


def test_open_glottis_replaces_voicing_by_aspiration():
    voiced, aspirated = (get_segment(simulate_held(GLO=value), f0=100) for value in (0, 0.4))
    assert abs(compute_periodicity(aspirated, 100)) < 0.2
    assert 10 < compute_level(voiced) - compute_level(aspirated) < 35


def test_closed_glottis_is_silent():
    assert compute_level(get_segment(simulate_held(GLO=-0.5))) < -80


def test_voicing_decays_in_a_closure_unless_the_velum_is_open():
    stop, nasal = (simulate_held(LA=-2, VEL=value) for value in (-0.1, 0.2))
    assert compute_level(get_segment(stop, 0.07, 0.11)) > -45
    assert compute_level(get_segment(stop)) < -80
    murmur = get_segment(nasal, f0=100)
    assert compute_level(murmur) > -30
    assert compute_periodicity(murmur, 100) > 0.99
    assert compute_band_level(murmur, 0, 500) > compute_band_level(murmur, 500, RATE) + 10


def test_frication_depends_on_the_front_cavity():
    alveolar = get_segment(simulate_held(TTCL=46, TTCD=1, GLO=0.4))
    postalveolar = get_segment(simulate_held(TTCL=63, TTCD=1, TBCL=100, TBCD=7.5, PRO=12, GLO=0.4))
    labial = get_segment(simulate_held(LA=1, GLO=0.4))
    assert 4500 <= find_spectral_peak(alveolar) <= 7500
    assert 2500 <= find_spectral_peak(postalveolar) <= 4000
    assert compute_level(alveolar) > compute_level(labial) + 10


@pytest.mark.parametrize(("word", "low", "high"), [("die", 0, 0.025), ("tie", 0.04, 0.09)])
def test_release_has_a_burst_and_an_english_voice_onset_time(word, low, high):
    run = kt.simulate(plan_score(word, inventory="fitted"))
    release = run["time"][run["TTCD"] < 0].max()
    closure, burst = (get_segment(run, release + t, release + t + 0.02) for t in (-0.025, 0))
    assert compute_band_level(burst, 3000, RATE) > compute_band_level(closure, 3000, RATE) + 30
    samples = get_segment(run, release, release + 0.15)
    levels = np.array([compute_band_level(x, 0, 900) for x in samples.reshape(-1, 120)])
    assert low <= 0.005 * np.argmax(levels > levels.max() - 15) <= high


def test_perturbation_that_prevents_a_closure_is_audible():
    gestures = [Gesture("LA", 0, 0.8, -2)]
    holds = [Hold(name) for name in ("JA", "UY", "LY")]
    perturbed = kt.simulate(gestures, perturb=holds)
    assert compute_level(get_segment(perturbed)) > -30
    assert compute_level(get_segment(kt.simulate(gestures))) < -80


def test_audio_depends_only_on_the_articulators_and_the_seed():
    run = kt.simulate("s aa")
    audio = kt.synthesize_audio(run)
    assert (audio.rate, len(audio.samples)) == (RATE, 120 * len(run))
    table = pd.DataFrame(run[["time", *kt.VocalTract.input_names, "NA", "GW"]].to_dict("list"))
    np.testing.assert_array_equal(kt.synthesize_audio(table).samples, audio.samples)
    assert not np.array_equal(kt.synthesize_audio(run, seed=1).samples, audio.samples)


@pytest.mark.parametrize("frame_count", [1, 2, 300])
def test_random_poses_give_finite_samples_within_full_scale(frame_count):
    rng = np.random.default_rng(0)
    poses = kt.VocalTract().sample(frame_count, domain="benchmark")
    run = pd.DataFrame(poses, columns=kt.VocalTract.input_names).assign(
        time=np.arange(frame_count) / 200,
        NA=rng.uniform(-0.2, 0.4, frame_count),
        GW=rng.uniform(-0.5, 1, frame_count),
    )
    samples = kt.synthesize_audio(run).samples
    assert len(samples) == 120 * frame_count
    assert np.abs(samples).max() < 1


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda run: run.drop(columns="GW"), "lacks the columns GW"),
        (lambda run: run.to_numpy(), "lacks the columns time"),
        (lambda run: run[:0], "at least one row"),
        (lambda run: run[::2], "changes by 0.01 s"),
        (lambda run: pd.concat([run, run]), "one whole run"),
        (lambda run: run.assign(JA=np.nan), "row 0 of JA"),
        (lambda run: run.assign(JA="open"), "non-numeric"),
        (lambda run: run.assign(LX=500.0), "without an area function"),
    ],
)
def test_invalid_run_is_rejected(corrupt, message, raises_input_error):
    run = corrupt(kt.simulate("b aa"))
    with raises_input_error("run", match=message):
        kt.synthesize_audio(run)


@pytest.mark.parametrize("f0", [0, np.nan, 5000, [100, 120]])
def test_invalid_f0_is_rejected(f0, raises_input_error):
    with raises_input_error("f0"):
        kt.synthesize_audio(kt.simulate("b aa"), f0=f0)
