"""Intelligibility of synthesized words to a speech recognizer. This takes several minutes."""

import runpy
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import kinetract as kt

from .common import SHARED, Result

TITLE = "Intelligibility of synthesized speech"
PEER = "eSpeak NG"
# Never use these words to adjust the synthesizer or an inventory.
HELD_OUT_SETS = (
    ("pie", "buy", "tie", "die", "guy"),
    ("fat", "that", "chat", "rat", "cat"),
    ("seal", "zeal", "feel", "meal", "wheel"),
    ("shot", "not", "lot", "yacht", "got"),
    ("deed", "did", "dead", "dad", "died"),
    ("pool", "pull", "pole", "pearl", "peel"),
    ("ten", "tan", "ton", "turn", "town"),
    ("cab", "cash", "catch", "calf", "cam"),
    ("page", "pain", "pace", "paid", "pave"),
    ("head", "hem", "hedge", "heck", "hell"),
)


def run_benchmarks() -> Iterator[Result]:
    recognizer = runpy.run_path(str(SHARED / "intelligibility.py"))
    peers = [PEER] if shutil.which("espeak-ng") else []
    rows = []
    for set_name, word_sets, synthesizers in (
        ("standard", recognizer["WORD_SETS"], ["fitted", "tada", *peers]),
        ("held-out", HELD_OUT_SETS, ["fitted"]),
    ):
        for synthesizer in synthesizers:
            with tempfile.TemporaryDirectory() as directory:
                for word in (word for words in word_sets for word in words):
                    write_word(synthesizer, word, Path(directory, f"{word}.wav"))
                score = recognizer["score_directory"](directory, word_sets)
            errors = [
                f"{trial.expected_word} → {trial.chosen_word}"
                for trial in score.trials
                if trial.chosen_word != trial.expected_word
            ]
            rows.append(
                {
                    "words": set_name,
                    "synthesizer": PEER if synthesizer == PEER else f"kinetract, `{synthesizer}`",
                    "correct (%)": round(100 * score.accuracy),
                    "target (%)": "80" if synthesizer == "fitted" else "",
                    "errors": ", ".join(errors) if synthesizer != "tada" else "",
                }
            )
    yield build_result(rows)


def build_result(rows: list[dict[str, object]]) -> Result:
    return Result(
        "Words recognized",
        "`../shared/intelligibility.py` has `openai/whisper-base` choose among five words that "
        "differ in onset, vowel or coda. Each row has 50 words: chance is 20%, and the standard "
        "error about 6 points. The standard words are the script's. The settings were adjusted "
        "with the same recognizer on 28 other sets of five, which share the words fan and met with "
        "the standard sets and none with the held-out sets. Listeners may score differently. "
        "eSpeak NG is a formant synthesizer, with the voice en-us. VocalTractLab is not measured "
        "here; `../shared/vocal-tract/PLANNER.md` reports 74% for its German speaker on the "
        "standard words.",
        pd.DataFrame(rows),
    )


def write_word(synthesizer: str, word: str, path: Path) -> None:
    if synthesizer == PEER:
        subprocess.run(["espeak-ng", "-v", "en-us", "-w", path, word], check=True)
    else:
        kt.write_audio(kt.synthesize_text(word, inventory=synthesizer), path)
