"""From text to sound in one call: plan, simulate and synthesize."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from numpy.typing import ArrayLike

from ..control.inventory import Inventory
from ..control.planner import plan_score
from ..control.simulation import simulate
from ..data.sensors import Audio
from ..tract.synthesis import synthesize_audio

AUDIO_INVENTORY = "fitted"  # the most intelligible built-in inventory


def synthesize_text(
    text: str | None = None,
    phones: str | Iterable[str] | None = None,
    *,
    word_coupling: Literal["consonant", "vowel"] = "consonant",
    speech_rate: float = 1.0,
    inventory: str | Path | Inventory = AUDIO_INVENTORY,
    f0: ArrayLike | None = None,
    seed: int | None = 0,
) -> Audio:
    """Synthesize an utterance with the model tract, as ``kinetract simulate --audio`` does.

    This is `control.plan_score`, `simulate` and `synthesize_audio` in sequence. Call those to keep
    the run, to perturb it or to control it by a learned map.

    Parameters
    ----------
    text, phones, word_coupling, speech_rate
        As for `control.plan_score`.
    inventory : str, Path or Inventory, default "fitted"
        The gesture inventory. The default is more intelligible than that of `plan_score`, "tada".
    f0, seed
        As for `synthesize_audio`.

    Returns
    -------
    Audio
        The samples, at 24,000 Hz.

    Examples
    --------
    >>> import kinetract as kt
    >>> kt.write_audio(kt.synthesize_text("hello world"), "hello.wav")
    """
    score = plan_score(
        text, phones, word_coupling=word_coupling, speech_rate=speech_rate, inventory=inventory
    )
    return synthesize_audio(simulate(score), f0=f0, seed=seed)
