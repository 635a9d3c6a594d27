"""The reader of TADA gestural score files, `TV<name>.G`."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..control.score import FRAME_PERIOD, MAX_DURATION, Gesture, Score
from ..data.errors import InputError
from ..data.unused_options import reject_unused_options
from .coupling_graphs import find_planner_files, read_coupling_graph
from .files import File, Paths, list_files
from .pairing import find_existing_file
from .score_fields import check_task, parse_number, parse_task, parse_weights, split_fields
from .text.numbers import is_number

_FIELDS = (
    *("task", "unused", "start", "end", "unused", "target", "frequency", "damping", "weights"),
    *("alpha", "beta"),
)
_BLENDING_FIELDS = (*_FIELDS[:6], "alpha", "beta")
_HEADER_FIELDS = ("tick length", "last tick", "start of phonation", "end of phonation")


def read_scores(
    paths: Paths, *, tasks: Iterable[str] = (), speech_rate: float | None = None
) -> list[Score]:
    """Read several TADA scores.

    Parameters
    ----------
    paths : path or list of paths
        Score files, or directories to search for `*.G` files. Blending files (`TVTV<name>.G`)
        are read with their scores. Planner files (`*.O`) must be named explicitly.
    tasks, speech_rate
        As for `read_score`.

    Returns
    -------
    list of Score
        One score per score file or pair of planner files.
    """
    tasks = tuple(tasks)
    files = list_files(paths, [".g"])
    blending_paths = {find_blending_file(file.path) for file in files}
    score_paths = dict.fromkeys(
        find_planner_files(file.path)[0] if file.suffix == ".o" else file.path
        for file in files
        if file.path not in blending_paths
    )
    return [read_score(path, tasks=tasks, speech_rate=speech_rate) for path in score_paths]


def read_score(
    path: str | Path, *, tasks: Iterable[str] = (), speech_rate: float | None = None
) -> Score:
    """Read a TADA gestural score.

    Besides TADA's tasks, gestures may set formants or a speaker's tasks. A gesture whose weights
    are ``*`` gets the default weights. A gesture without alpha and beta takes them from
    `TVTV<name>.G`, if that file is next to `TV<name>.G`.

    Parameters
    ----------
    path : str or Path
        The score file, or either of the planner files `TV<name>.O` and `PH<name>.O`, whose
        coupling graph is then solved.
    tasks : iterable of str, optional
        Additional task names, such as a map's outputs. Any other unknown task that has weights for
        the model tract's articulators is rejected as a misspelling.
    speech_rate : float, optional
        For planner files only; see `CouplingGraph.to_score`.

    Returns
    -------
    Score
        The gestures, with times in seconds.

    Examples
    --------
    >>> import kinetract as kt, pathlib
    >>> _ = pathlib.Path("TVb.G").write_text("10 0\\n'LA' 0 0 9 0 -2 8 1 JA=8,UH=5,LH=1 100 0.01")
    >>> kt.read_score("TVb.G")
    Score(1 gesture over 0.09 s)
    """
    if Path(path).suffix.lower() == ".o":
        graph = read_coupling_graph(path, tasks=tasks)
        return graph.to_score(speech_rate=1.0 if speech_rate is None else speech_rate)
    reject_unused_options({"speech_rate": speech_rate}, f"on {path}, whose times are fixed")
    lines = _read_lines(path)
    if not lines:
        raise InputError(
            f"{path}: contains no header and no gestures; expected a TADA score (TV*.G)"
        )
    tick_ms, duration = _parse_header(*lines[0])
    if Path(path).name[:4].upper() == "TVTV" and all(
        len(fields) == len(_BLENDING_FIELDS) for _, fields in lines[1:]
    ):
        raise InputError(
            f"{path}: contains only blending parameters; pass its score, {Path(path).name[2:]}"
        )
    extra_tasks = list(tasks)
    gestures = [
        _parse_gesture(location, fields, tick_ms, extra_tasks) for location, fields in lines[1:]
    ]
    if not gestures:
        raise InputError(f"{path}: contains no gestures after its header; add a line for each")
    if blending_path := find_blending_file(Path(path)):
        gestures = _apply_blending_file(gestures, blending_path)
    return Score(gestures, duration=duration or None, name=str(path))


def _read_lines(path: str | Path) -> list[tuple[str, list[str]]]:
    """Return the location and the fields of each non-empty line."""
    return [
        (f"{path}: line {line_number}", fields)
        for line_number, line in enumerate(File(path).text.split("\n"), 1)
        if (fields := split_fields(line))
    ]


def find_blending_file(path: Path) -> Path | None:
    """Find the blending file of a score.

    Parameters
    ----------
    path : Path
        The score, `TV<name>.G`.

    Returns
    -------
    Path or None
        `TVTV<name>.G` in the same directory, if it exists.
    """
    if path.name[:2].upper() != "TV":
        return None
    prefixes = ("TVTV", "TVtv", "tvtv")
    return find_existing_file(path.parent, (prefix + path.name[2:] for prefix in prefixes))


def _apply_blending_file(gestures: list[Gesture], path: Path) -> list[Gesture]:
    """Set the omitted alpha and beta of each gesture from its line in a blending file."""
    if all(gesture.alpha is not None for gesture in gestures):
        return gestures
    lines = _read_lines(path)
    tick_ms = _parse_header(*lines[0])[0] if lines else 0
    entries: dict[tuple[str, float, float, float], list[Gesture]] = {}
    for location, fields in lines[1:]:
        if len(fields) != len(_BLENDING_FIELDS):
            raise InputError(
                f"{location}: expected {len(_BLENDING_FIELDS)} fields, got {len(fields)}; write "
                "'TASK' 0 start end 0 target alpha beta"
            )
        numbers = _parse_numbers(location, fields, _BLENDING_FIELDS, tick_ms)
        entry = Gesture(
            fields[0].strip("' "), **numbers, frequency=1, weights=None, source=location
        )
        entries.setdefault(_get_gesture_key(entry), []).append(entry)
    blended_gestures = []
    for gesture in gestures:
        matches = entries.get(_get_gesture_key(gesture))
        match = matches.pop(0) if matches else None
        if gesture.alpha is not None:
            blended_gestures.append(gesture)
        elif match:
            blended_gestures.append(replace(gesture, alpha=match.alpha, beta=match.beta))
        else:
            raise InputError(
                f"{gesture.source}: {path} has no line with this task, start, end and target; "
                "add that line, or append alpha and beta to this one"
            )
    return blended_gestures


def _get_gesture_key(gesture: Gesture) -> tuple[str, float, float, float]:
    """Return the fields that a score and its blending file have in common."""
    return gesture.task, round(gesture.start, 6), round(gesture.end, 6), gesture.target


def _convert_ticks(ticks: float, tick_ms: float, location: str, field: str) -> float:
    """Convert `ticks` to seconds, checking the range and the alignment to the frame period."""
    seconds = ticks * tick_ms / 1000
    if not 0 <= seconds <= MAX_DURATION:
        raise InputError(
            f"{location}, field '{field}': {seconds:g} s is outside [0, {MAX_DURATION:g}] s"
        )
    if abs(math.remainder(seconds, FRAME_PERIOD)) > 1e-9:
        raise InputError(
            f"{location}, field '{field}': {seconds * 1000:g} ms is not a multiple of 5 ms"
        )
    return seconds


def _parse_header(location: str, fields: list[str]) -> tuple[float, float]:
    """Return the tick length (ms) and the duration (s)."""
    if not 2 <= len(fields) <= len(_HEADER_FIELDS) or not is_number(fields[0]):
        raise InputError(
            f"{location}, field 'tick length': a score starts with a header such as '10 0', "
            "the tick length in ms and the last tick; put % before a title or comment"
        )
    tick_ms, last_tick, *_ = (
        parse_number(text, location, name)
        for text, name in zip(fields, _HEADER_FIELDS, strict=False)
    )
    if tick_ms <= 0:
        raise InputError(
            f"{location}, field 'tick length': must be positive (usually 10 ms), got {tick_ms:g}"
        )
    return tick_ms, _convert_ticks(last_tick, tick_ms, location, "last tick")


def _parse_gesture(
    location: str, fields: list[str], tick_ms: float, extra_tasks: list[str]
) -> Gesture:
    """Parse the fields of one gesture line."""
    task = parse_task(fields[0], location, extra_tasks)
    if fields[1:] and fields[1].startswith("'"):
        fields = [task, *fields[2:]]
    if len(fields) not in (9, 11):
        weight_indices = [index for index, text in enumerate(fields) if "=" in text or text == "*"]
        if weight_indices and weight_indices[0] != 8:
            cause = f"'weights': it follows {weight_indices[0] - 1} numbers, not 7"
        elif len(fields) > 11:
            cause = f"'beta': it is followed by {fields[11][:40]!r}"
        else:
            cause = f"'{_FIELDS[len(fields)]}': it is missing"
        raise InputError(
            f"{location}, field {cause}; write 'TASK' 0 start end 0 target frequency damping "
            "weights, then both alpha and beta or neither"
        )
    numbers = _parse_numbers(location, fields, _FIELDS, tick_ms)
    gesture = Gesture(task, **numbers, weights=parse_weights(fields[8], location), source=location)
    check_task(task, gesture, extra_tasks)
    return gesture


def _parse_numbers(
    location: str, fields: list[str], field_names: Iterable[str], tick_ms: float
) -> dict[str, float]:
    """Return the numeric fields of a gesture line by name, with times in seconds."""
    numbers = {
        name: parse_number(text, location, name)
        for text, name in zip(fields, field_names, strict=False)
        if name not in ("task", "weights")
    }
    del numbers["unused"]
    for name in ("start", "end"):
        numbers[name] = _convert_ticks(numbers[name], tick_ms, location, name)
    return numbers
