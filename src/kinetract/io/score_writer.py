"""The writer of TADA gestural score files, `TV<name>.G`."""

from pathlib import Path

from ..control.score import FRAME_PERIOD, Gesture, Score, to_frame_index
from ..data.atomic import write_atomically
from ..data.errors import InputError
from .score_fields import parse_weights, split_fields
from .scores import find_blending_file
from .text.numbers import is_number

_TADA_NAMES = {"PRO": "LP", "UY": "UH", "LY": "LH"}


def write_score(score: Score, path: str | Path) -> None:
    """Write a gestural score in TADA's format, which `read_score` reads.

    Times are rounded to 5 ms, as `simulate` rounds them. Default weights are written as ``*``,
    which TADA itself does not read; planned scores have explicit weights.

    Parameters
    ----------
    score : Score
        The score. Its tasks may be those of a speaker.
    path : str or Path
        The output file, by convention `TV<name>.G`. An existing score is replaced.

    Examples
    --------
    >>> import kinetract as kt
    >>> kt.write_score(kt.control.plan_score("spin"), "TVspin.G")
    >>> kt.read_score("TVspin.G")
    Score(18 gestures over 0.41 s)
    """
    if not score.gestures:
        raise InputError(f"{score.name}: contains no gestures to write", parameter="score")
    if Path(path).suffix.lower() != ".g":
        raise InputError(
            f"{path}: the name of a score must end in .G, as in TVword.G",
            parameter="path",
            value=path,
        )
    frames = [(to_frame_index(item.start), to_frame_index(item.end)) for item in score.gestures]
    has_odd_frame = score.frames % 2 or any(start % 2 or end % 2 for start, end in frames)
    frames_per_tick = 1 if has_odd_frame else 2
    # A last tick of 0 follows the gestures when the file is edited.
    last_frame = 0 if score.frames == max(end for _, end in frames) else score.frames
    lines = [f"{frames_per_tick * FRAME_PERIOD * 1000:g} {last_frame // frames_per_tick}"]
    # A blending file would supply any alpha and beta that are omitted.
    force_blending = find_blending_file(Path(path)) is not None
    for gesture, (start, end) in zip(score.gestures, frames, strict=True):
        ticks = f"{start // frames_per_tick} {end // frames_per_tick}"
        lines.append(_format_gesture(gesture, ticks, force_blending=force_blending))
    with write_atomically(path, kind="score") as temporary_path:
        temporary_path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _format_number(value: float) -> str:
    """Format the shortest text that is parsed as exactly `value`."""
    return repr(float(value)).removesuffix(".0")


def _format_gesture(gesture: Gesture, ticks: str, *, force_blending: bool) -> str:
    """Format one line, and reject names that the format cannot represent."""
    task = f"'{_TADA_NAMES.get(gesture.task, gesture.task)}'"
    is_valid_name = gesture.task.isprintable() and "'" not in gesture.task
    is_valid_name &= gesture.task == gesture.task.strip() != ""
    if not is_valid_name or split_fields(f"{task} 0") != [task, "0"] or is_number(gesture.task):
        raise gesture.error("task", "a score file cannot hold this name; rename the task")
    weights = {
        _TADA_NAMES.get(name, name): value for name, value in (gesture.weights or {}).items()
    }
    text = ",".join(f"{name}={_format_number(value)}" for name, value in weights.items()) or "*"
    if split_fields(text) != [text] or (parse_weights(text, "the score") or {}) != weights:
        raise gesture.error("weights", "a score file cannot hold these names; rename them")
    spring = map(_format_number, (gesture.target, gesture.frequency, gesture.damping))
    has_blending = force_blending or (gesture.alpha, gesture.beta) != (None, None)
    blending = map(_format_number, gesture.blending if has_blending else ())
    return " ".join([task, "0", ticks, "0", *spring, text, *blending])
