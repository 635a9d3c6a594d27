"""The reader of Praat TextGrids in the long, short and chronological text formats.

All three are sequences of numbers and quoted strings. As in Praat, any other text is a comment.
"""

import re
from itertools import pairwise

from ..data.errors import InputError
from .files import File
from .text.decoding import convert_to_utf8

type Interval = tuple[float, float, str]

_TOKEN = re.compile(
    r'(?P<text>"(?:[^"]+|"")*+")|![^\n]*'
    r"|(?<![^\s=])(?P<number>[-+]?(?:\d++(?:[.,]\d*+)?|\.\d++)(?:[eE][-+]?\d+)?)(?![^\s!])"
)
_CHRONOLOGICAL_SIGNATURE = "Praat chronological TextGrid text file"
# Besides UTF-8, Praat writes only UTF-16 and Latin-1.
_ENCODINGS = ["utf_16", "cp1252"]
_TIME_COUNTS = {"IntervalTier": 2, "TextTier": 1}
_TOLERANCE_SECONDS = 0.001
_REMEDY = "open it in Praat, and use Save as text file"


class _TokenStream:
    """The numbers and strings of a Praat text file, read in order."""

    def __init__(self, file: File) -> None:
        self.file = file
        text = convert_to_utf8(file.path.read_bytes(), file, _ENCODINGS).decode("utf-8-sig")
        text = re.sub(r"\r\n?", "\n", text)
        self._matches = (match for match in _TOKEN.finditer(text) if match.lastgroup)
        self._previous: re.Match[str] | None = None
        self.upcoming = next(self._matches, None)

    def make_error(self, expected: str, match: re.Match[str] | None) -> InputError:
        """Build the error for a token, or for the end of the file if `match` is None."""
        location, actual = "is truncated", "the end of the file"
        if match:
            line_number = match.string.count("\n", 0, match.start()) + 1
            location, actual = f"line {line_number}", repr(match[0][:40])
        return InputError(f"{self.file}: {location}: expected {expected}, got {actual}; {_REMEDY}")

    def _read_token(self, kind: str, expected: str) -> str:
        match = self.upcoming
        if match is None or match.lastgroup != kind:
            raise self.make_error(expected, match)
        self._previous, self.upcoming = match, next(self._matches, None)
        return match[0]

    def read_text(self) -> str:
        """Read a string, in which a quotation mark is doubled."""
        return self._read_token("text", "quoted text")[1:-1].replace('""', '"').strip()

    def read_time(self) -> float:
        """Read a finite number."""
        time = float(self._read_token("number", "a time").replace(",", "."))
        if abs(time) == float("inf"):
            raise self.make_error("a finite time", self._previous)
        return time

    def read_count(self, min_count: int = 0, max_count: int = 10**9) -> int:
        """Read an integer in a closed range."""
        expected = f"an integer from {min_count} to {max_count}"
        text = self._read_token("number", expected)
        if not (text.isdecimal() and len(text) < 12 and min_count <= int(text) <= max_count):
            raise self.make_error(expected, self._previous)
        return int(text)

    def read_tier_header(self) -> tuple[int, str, float]:
        """Read a tier's number of times per entry, its name and its end time."""
        if (tier_class := self.read_text()) not in _TIME_COUNTS:
            raise self.make_error(" or ".join(_TIME_COUNTS), self._previous)
        name, _, end = self.read_text(), self.read_time(), self.read_time()
        return _TIME_COUNTS[tier_class], name, end

    def read_entry(self, time_count: int) -> Interval:
        """Read an interval, or a point as an interval without duration."""
        start = self.read_time()
        end = self.read_time() if time_count == 2 else start
        if end < start:
            raise self.make_error(f"an end time of at least {start:g}", self._previous)
        return start, end, self.read_text()


def read_textgrid(file: File) -> dict[str, list[Interval]]:
    """Read the tiers of a TextGrid.

    Parameters
    ----------
    file : File
        A TextGrid in one of Praat's text formats.

    Returns
    -------
    dict of str to list of (float, float, str)
        Start (s), end (s) and label of each entry, in time order, by tier name. A repeated tier
        name gets the tier's index as a suffix.
    """
    if file.leading_bytes.startswith(b"ooBinaryFile"):
        raise InputError(f"{file}: is a binary Praat file; {_REMEDY}")
    tokens = _TokenStream(file)
    signature = tokens.read_text() if tokens.upcoming and tokens.upcoming["text"] else ""
    if signature == _CHRONOLOGICAL_SIGNATURE:
        named_tiers = _read_chronological_tiers(tokens)
    elif signature.startswith("ooTextFile") and tokens.read_text().startswith("TextGrid"):
        named_tiers = _read_sequential_tiers(tokens)
    else:
        raise InputError(f"{file}: does not start with the header of a TextGrid; {_REMEDY}")
    tiers: dict[str, list[Interval]] = {}
    for tier_index, (stored_name, entries) in enumerate(named_tiers):
        name = f"{stored_name}_{tier_index}" if stored_name in tiers else stored_name
        tiers[name] = sorted(entries, key=lambda entry: entry[:2])
        for previous, current in pairwise(tiers[name]):
            if current[0] < previous[1] - _TOLERANCE_SECONDS:
                raise InputError(
                    f"{file}: intervals of {name} overlap at {current[0]:g} s; "
                    "correct their boundaries"
                )
    return tiers


def _read_tier_count(tokens: _TokenStream) -> int:
    """Skip the time domain of the TextGrid, and read its number of tiers."""
    tokens.read_time()
    tokens.read_time()
    return tokens.read_count(1)


def _read_sequential_tiers(tokens: _TokenStream) -> list[tuple[str, list[Interval]]]:
    """Read tiers that each declare their size and are followed by their entries."""
    tiers = []
    for _ in range(_read_tier_count(tokens)):
        time_count, name, _ = tokens.read_tier_header()
        tiers.append((name, [tokens.read_entry(time_count) for _ in range(tokens.read_count())]))
    if tokens.upcoming:
        raise tokens.make_error("the end of the file after the declared sizes", tokens.upcoming)
    return tiers


def _read_chronological_tiers(tokens: _TokenStream) -> list[tuple[str, list[Interval]]]:
    """Read the tier headers, then entries that each start with a one-based tier number."""
    headers = [tokens.read_tier_header() for _ in range(_read_tier_count(tokens))]
    tiers: list[tuple[str, list[Interval]]] = [(name, []) for _, name, _ in headers]
    while tokens.upcoming:
        tier_index = tokens.read_count(1, len(tiers)) - 1
        tiers[tier_index][1].append(tokens.read_entry(headers[tier_index][0]))
    # This format declares no sizes, but intervals always cover their tier.
    for (time_count, name, end), (_, entries) in zip(headers, tiers, strict=True):
        if time_count == 2 and not any(entry[1] > end - _TOLERANCE_SECONDS for entry in entries):
            raise tokens.make_error(f"intervals of {name} up to {end:g} s", None)
    return tiers
