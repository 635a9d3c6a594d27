"""Articulatory synthesis: the formants of its audio, and its CPU time."""

import importlib.util
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth

import kinetract as kt
from kinetract.control import Gesture, load_inventory

from .common import Result

TITLE = "Articulatory synthesis"
SENTENCE = "the quick brown fox jumps over the lazy dog"
# "bad boy" in VocalTractLab's SAMPA, with durations in seconds.
PEER_PHONES = (("b", 0.11), ("E", 0.2), ("d", 0.1), ("b", 0.11), ("OY", 0.3))


def run_benchmarks() -> Iterator[Result]:
    yield measure_formant_errors()
    yield measure_speed()


def measure_formant_errors() -> Result:
    rows = []
    for name in ("tada", "fitted"):
        errors = {}
        for symbol, kinds in load_inventory(name).segments.items():
            if "v" in kinds:
                gestures = [item.make_gesture(0, 1.2) for items in kinds.values() for item in items]
                errors[symbol] = compute_formant_errors(gestures)
        table = pd.DataFrame(errors, index=["F1", "F2", "F3"]).T
        rows += [
            {
                "inventory": name,
                "formant": formant,
                "vowels": len(table),
                "median error (%)": table[formant].median(),
                "largest error (%)": table[formant].max(),
                "in vowel": table[formant].idxmax(),
                "target (%)": 5,
            }
            for formant in table
        ]
    return Result(
        "Formants of sustained vowels",
        "Each vowel is held for 1.2 s with the default F0 contour. Praat's Burg analysis (five "
        "formants below 5000 Hz, 25 ms windows) gives the median from 0.5 to 1 s, which is "
        "compared with `Formants()` of the same frames.",
        pd.DataFrame(rows),
    )


def compute_formant_errors(gestures: list[Gesture]) -> np.ndarray:
    run = kt.simulate(gestures)
    audio = kt.synthesize_audio(run)
    tracks = parselmouth.Sound(audio.samples, audio.rate).to_formant_burg(maximum_formant=5000)
    frames = run[run["time"].between(0.5, 1.0)]
    measured = [[tracks.get_value_at_time(k, t) for k in (1, 2, 3)] for t in frames["time"]]
    expected = np.median(kt.Formants().predict(frames), axis=0)
    return 100 * np.abs(np.nanmedian(measured, axis=0) / expected - 1)


def measure_cost(synthesize: Callable[[], float], repeats: int) -> tuple[float, float]:
    """Return the duration that `synthesize` reports, and its least CPU time per second of it."""
    cpu_times = []
    for _ in range(repeats):
        start = time.process_time()
        duration = synthesize()
        cpu_times.append(time.process_time() - start)
    return duration, min(cpu_times) / duration


def synthesize_own(text: str) -> float:
    audio = kt.synthesize_text(text)
    return len(audio.samples) / audio.rate


def synthesize_peer() -> float:
    import vocaltractlab_cython as peer

    with tempfile.TemporaryDirectory() as directory:
        phone_path, score_path = Path(directory, "word.seg"), Path(directory, "word.ges")
        phone_path.write_text(
            "".join(f"name = {name}; duration_s = {length};\n" for name, length in PEER_PHONES)
        )
        peer.phoneme_file_to_gesture_file(str(phone_path), str(score_path))
        samples = peer.gesture_file_to_audio(str(score_path))
    return len(samples) / peer.get_constants()["sr_audio"]


def measure_speed() -> Result:
    rows, peer_cost = [], np.nan
    if importlib.util.find_spec("vocaltractlab_cython"):
        duration, peer_cost = measure_cost(synthesize_peer, 2)
        rows.append(("VocalTractLab", "bad boy", duration, peer_cost, np.nan, ""))
    for label, text in (
        ("bad", "bad"),
        ("bad boy", "bad boy"),
        ("9 words", SENTENCE),
        ("90 words", " ".join([SENTENCE] * 10)),
    ):
        duration, cost = measure_cost(lambda text=text: synthesize_own(text), 3)
        rows.append(("kinetract", label, duration, cost, peer_cost / cost, "20"))
    columns = ["synthesizer", "text", "audio (s)", "CPU s per second", "times as fast", "target"]
    return Result(
        "CPU time from text to audio",
        "`synthesize_text` plans, simulates and synthesizes. VocalTractLab "
        "(`vocaltractlab-cython`) starts from phones with durations, and writes 44.1 kHz where "
        "kinetract writes 24 kHz. Times are the best of repeated calls in one process, without "
        "imports or compilation.",
        pd.DataFrame(rows, columns=columns),
    )
