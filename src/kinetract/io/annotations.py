"""Readers of time-aligned annotations: TextGrids, `.lab` and `.trans` files, MVIEW recordings."""

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from ..data.errors import InputError
from .files import File, PathLike
from .matlab import is_matlab
from .sensors import read_sensors
from .textgrid import Interval, read_textgrid

type _Lines = list[tuple[int, str]]

_COLUMNS = ["start", "end", "label"]
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
# Only tabs delimit a label that has spaces; after spaces, HTK's further fields are scores.
_INTERVAL_PATTERNS = (
    re.compile(rf" *({_NUMBER}) *\t *({_NUMBER}) *\t+([^\t]*).*"),
    re.compile(rf"\s*({_NUMBER})\s+({_NUMBER})(?:\s+(\S+).*)?"),
)
_MVIEW_PATTERNS = (
    re.compile(rf"([^\t]*)\t+ *({_NUMBER}) *(?:\t.*)?"),
    re.compile(r"(?:(.*?)\s)?(\d+[.,]\d+)(?:\s.*)?"),
    re.compile(rf"(?:(.*?)\s)?({_NUMBER})(?:\s.*)?"),
)
_ESPS_PATTERN = re.compile(rf"\s*({_NUMBER})\s+(-?\d+)(?:\s+(.*))?")
_TRANS_PATTERNS = tuple(
    re.compile(
        rf" *({number}) *{separator} *({number}) *{separator}([^{separator}]*)"
        rf"(?:{separator}([^{separator}]*)(?:{separator}(.*?)(?:{separator} *(\d*))?)?)?"
    )
    for separator, number in (
        (",", _NUMBER.replace("[.,]", "[.]")),
        (";", _NUMBER),
        ("\t", _NUMBER),
    )
)
# HTK times are in units of 100 ns. No recording lasts `_MIN_HTK_TIME` seconds.
_MIN_HTK_TIME, _HTK_TICKS_PER_SECOND = 100_000, 1e7
# Integer durations in this range are too long for seconds, and too short (5 ms) for HTK's unit.
_AMBIGUOUS_DURATIONS = 20, 50_000


def read_tiers(path: PathLike) -> dict[str, pd.DataFrame]:
    """Read the annotation tiers of a file.

    Parameters
    ----------
    path : path-like
        A TextGrid in a text format, an MVIEW recording, a USC-TIMIT `.trans` file or a `.lab`
        file. A `.lab` file has a start, an end and a label on each line, is in the ESPS format,
        or is MVIEW's export with the header ``LABEL OFFSET``.

    Returns
    -------
    dict of str to DataFrame
        Tiers by name, with columns `start` (s), `end` (s) and `label`, in time order. A point
        annotation has equal start and end.

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("sa.lab").write_text("0.75 0.92 s\\n0.92 1.23 a\\n")
    >>> read_tiers("sa.lab")["labels"]
       start   end label
    0   0.75  0.92     s
    1   0.92  1.23     a
    """
    file = File(path)
    if is_matlab(file):
        return read_sensors(file).tiers
    read_entries = {".lab": _read_lab, ".trans": _read_trans}.get(file.suffix, read_textgrid)
    return {
        name: pd.DataFrame(sorted(entries, key=lambda entry: entry[0]), columns=_COLUMNS)
        for name, entries in read_entries(file).items()
    }


def _list_lines(file: File) -> _Lines:
    """Return the one-based number and the text of each line that is not blank."""
    lines = enumerate(file.text.split("\n"), 1)
    return [(number, line.rstrip()) for number, line in lines if line.strip(" \t,;")]


def _match_line(
    file: File, line: tuple[int, str], patterns: tuple[re.Pattern[str], ...], expected: str
) -> tuple[str, ...]:
    """Return the groups of the first pattern that matches a whole line."""
    for pattern in patterns:
        if match := pattern.fullmatch(line[1]):
            return tuple(group.strip() for group in match.groups(""))
    raise InputError(
        f"{file}: line {line[0]} is not {expected}: {line[1].strip()[:40]!r}; "
        "correct it, or use a TextGrid of the same name"
    )


def _parse_interval(file: File, line_number: int, start: str, end: str, label: str) -> Interval:
    """Convert the times of one line to numbers, and check their order."""
    start_time, end_time = (float(time.replace(",", ".")) for time in (start, end))
    if not -np.inf < start_time <= end_time < np.inf:
        raise InputError(f"{file}: line {line_number} ends before it starts; correct its times")
    return start_time, end_time, label


def _read_lab(file: File) -> dict[str, list[Interval]]:
    """Read a `.lab` file as one tier, converting HTK and MVIEW times to seconds."""
    lines = _list_lines(file)
    header = lines[0][1].upper().split()[:2] if lines else []
    entries = []
    if header == ["LABEL", "OFFSET"]:
        for line in lines[1:]:
            label, offset = _match_line(file, line, _MVIEW_PATTERNS, "a label and its offset in ms")
            time = _parse_interval(file, line[0], offset, offset, label)[0] / 1000
            entries.append((time, time, label))
    elif (header_length := _find_esps_header_length(lines)) is not None:
        entries = _parse_esps_lines(file, lines[:header_length], lines[header_length:])
    else:
        for line in lines[header == ["START", "END"] :]:
            fields = _match_line(file, line, _INTERVAL_PATTERNS, "a start, an end and a label")
            entries.append(_parse_interval(file, line[0], *fields))
        _reject_unknown_time_unit(file, entries)
        if any(end >= _MIN_HTK_TIME for _, end, _ in entries):
            entries = [
                (start / _HTK_TICKS_PER_SECOND, end / _HTK_TICKS_PER_SECOND, label)
                for start, end, label in entries
            ]
    return {"labels": entries}


def _reject_unknown_time_unit(file: File, entries: list[Interval]) -> None:
    """Reject integer times whose intervals have the length of samples or milliseconds."""
    durations = [end - start for start, end, _ in entries if end > start]
    if len(durations) < 3 or not all(end.is_integer() for _, end, _ in entries):
        return
    if _AMBIGUOUS_DURATIONS[0] <= (duration := np.median(durations)) < _AMBIGUOUS_DURATIONS[1]:
        raise InputError(
            f"{file}: the median interval lasts {duration:g}, so the times are neither seconds nor "
            "HTK's units of 100 ns; convert samples or milliseconds to seconds"
        )


def _find_esps_header_length(lines: _Lines) -> int | None:
    """Return the number of header lines of an ESPS file; None for another format."""
    for index, (_, line) in enumerate(lines):
        if line.strip() == "#":
            return index + 1
    # Without a header, the colour code is the same on every line, unlike an end time.
    colors = {match and match[2] for match in (_ESPS_PATTERN.fullmatch(line) for _, line in lines)}
    return 0 if len(lines) > 1 and len(colors) == 1 and None not in colors else None


def _parse_esps_lines(file: File, header: _Lines, lines: _Lines) -> list[Interval]:
    """Parse lines of an end time, a colour code and fields, of which the first is the label."""
    settings = {words[0]: words[1] for _, line in header if len(words := line.split()) > 1}
    entries, start = [], "0"
    for line in lines:
        end, _, fields = _match_line(file, line, (_ESPS_PATTERN,), "a time, a colour and a label")
        label = fields.split(settings.get("separator", ";"))[0].strip()
        entries.append(_parse_interval(file, line[0], start, end, label))
        start = end
    return entries


def _read_trans(file: File) -> dict[str, list[Interval]]:
    """Read USC-TIMIT's lines of a start, an end, a phone, a word and a sentence."""
    phones, word_keys, sentence_keys = [], [], []
    for line in _list_lines(file):
        start, end, phone, word, sentence, sentence_number = _match_line(
            file, line, _TRANS_PATTERNS, "a start, an end, a phone, a word and a sentence"
        )
        phones.append(_parse_interval(file, line[0], start, end, phone))
        word_keys.append((word, sentence, sentence_number))
        sentence_keys.append((sentence, sentence_number))
    return {
        "phones": phones,
        "words": _merge_intervals(phones, word_keys),
        "sentences": _merge_intervals(phones, sentence_keys),
    }


def _merge_intervals(intervals: list[Interval], keys: Sequence[tuple[str, ...]]) -> list[Interval]:
    """Merge consecutive intervals that have the same key, whose first item is the new label."""
    merged = []
    for key, pairs in groupby(zip(keys, intervals, strict=True), key=lambda pair: pair[0]):
        run = [interval for _, interval in pairs]
        merged.append((run[0][0], run[-1][1], key[0]))
    return merged
