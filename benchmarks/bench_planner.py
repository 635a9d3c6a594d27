"""The planner against TADA's scores, its range on ordinary words, and its CPU time."""

import json
import time
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt
from kinetract.control import Gesture, plan_score
from kinetract.control.inventory import list_inventories

from .common import SETS, SHARED, Result

TITLE = "The planner"
SENTENCE = "the quick brown fox jumps over the lazy dog "


def run_benchmarks() -> Iterator[Result]:
    yield benchmark_tada_agreement()
    yield benchmark_speech_range()
    yield benchmark_speed()


def sort_gestures(gestures):
    rows = sorted(
        (
            (g.task, g.target, g.frequency, g.damping, g.blending, sorted(g.weights.items())),
            g.start,
            g.end,
        )
        for g in gestures
    )
    return [row[0] for row in rows], np.array([row[1:] for row in rows])


def benchmark_tada_agreement():
    utterances = json.loads((SHARED / "vocal-tract/reference/planner/scores.json").read_text())
    errors_ms = []
    for utterance in utterances:
        source = "text" if utterance["text"] else "phones"
        score = plan_score(**{source: utterance[source]}, word_coupling="vowel")
        parameters, times = sort_gestures(score.gestures)
        expected_parameters, expected_times = sort_gestures(
            Gesture(**{key.removesuffix("_s").removesuffix("_hz"): item[key] for key in item})
            for item in utterance["gestures"]
        )
        if parameters == expected_parameters:
            errors_ms.append(round(1000 * np.abs(times - expected_times).max()))
    row = {
        "utterances": len(utterances),
        "same gestures": len(errors_ms),
        "within 10 ms": sum(error <= 10 for error in errors_ms),
        "largest difference (ms)": max(errors_ms),
        "target (ms)": 20,
    }
    return Result(
        "Agreement with TADA",
        "Utterances of one to four syllables that cover all 38 segments, planned with "
        '`word_coupling="vowel"`, against one run each of TADA 0.9785. Differences are over all '
        "starts and ends. Two runs of TADA differ by up to 20 ms, because it starts its "
        "oscillators at random phases.",
        pd.DataFrame([row]),
    )


def benchmark_speech_range():
    session = np.load(SETS / "usc-timit-ema/F5.npz")
    words = pd.DataFrame({key: session[key] for key in ("sentence", "word")})
    words = words[words["word"] != words["word"].shift()]
    texts = []
    for text in words.groupby("sentence")["word"].agg(" ".join)[::8]:
        try:
            plan_score(text)
        except kt.InputError:
            continue
        texts.append(text)
    rows = []
    for inventory in list_inventories():
        for word_coupling in ("consonant", "vowel"):
            options = {"inventory": inventory, "word_coupling": word_coupling}
            with warnings.catch_warnings(action="ignore", category=kt.control.SimulationWarning):
                notes = [kt.simulate(plan_score(text, **options)).attrs["notes"] for text in texts]
            counts = {"sentences": len(notes), "with a warning": sum(map(bool, notes)), "target": 0}
            rows.append(options | counts)
    return Result(
        "Ordinary sentences",
        "Every eighth sentence of USC-TIMIT whose words are all in the dictionary, planned and "
        "simulated on the model tract.",
        pd.DataFrame(rows),
    )


def benchmark_speed():
    rows = []
    for repeat_count in (1, 10, 100):
        start = time.process_time()
        score = plan_score(SENTENCE * repeat_count)
        elapsed_ms = 1000 * (time.process_time() - start)
        rows.append(
            {"words": 9 * repeat_count, "speech (s)": score.duration, "CPU time (ms)": elapsed_ms}
        )
    return Result(
        "Speed", "`plan_score` from text, with the dictionary loaded.", pd.DataFrame(rows)
    )
