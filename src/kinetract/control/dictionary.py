"""English text to ARPAbet, through the CMU Pronouncing Dictionary."""

import bisect
import functools
import gzip
import re
import unicodedata
from pathlib import Path

from ..data.errors import InputError

_DICTIONARY_PATH = Path(__file__).with_name("cmudict") / "cmudict.dict.gz"
_APOSTROPHES = str.maketrans(dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'"))
# Symbols that are read aloud count as letters, so that they are reported and not skipped.
_LETTERS = r"(?:[^\W_]|[&%@+=$€£°])+"
_WORD = rf"{_LETTERS}(?:'{_LETTERS})*"
_COMPOUND = re.compile(rf"{_WORD}(?:[-.]{_WORD})*")


def transcribe_text(text: str) -> list[list[str]]:
    """Look up the first pronunciation of each word.

    Parameters
    ----------
    text : str
        English text. Letter case, accents and punctuation are ignored.

    Returns
    -------
    list of list of str
        The ARPAbet phones of each word, with stress digits.
    """
    decomposed = unicodedata.normalize("NFKD", text.translate(_APOSTROPHES)).casefold()
    # Mn is combining accents, and Cf is invisible formatting such as soft hyphens.
    plain_text = "".join(
        character for character in decomposed if unicodedata.category(character) not in ("Mn", "Cf")
    )
    words = [word for token in _COMPOUND.findall(plain_text) for word in _transcribe_token(token)]
    if not words:
        raise InputError(
            f"`text` must contain a word, got {text[:40]!r}", parameter="text", value=text
        )
    return words


def _transcribe_token(token: str) -> list[list[str]]:
    """Transcribe a word, or words joined by hyphens or periods."""
    parts = re.split("[-.]", token)
    words = [_find_pronunciation(part) for part in parts]
    # A compound is one word only if it sounds different from its parts, as "a.m." does.
    compound = _find_pronunciation(token) if len(parts) > 1 else []
    if compound and _remove_stress([compound]) != _remove_stress(words):
        return [compound]
    for part, phones in zip(parts, words, strict=True):
        if not phones:
            raise InputError(
                f"{part[:40]!r} is not in the pronouncing dictionary; correct it, spell out "
                "numbers and symbols, or replace `text` by ARPAbet with # between words, as in "
                '`phones="DH AH # K AE T"` for "the cat"',
                parameter="text",
                value=part,
            )
    return words


def _remove_stress(words: list[list[str]]) -> list[str]:
    """Concatenate the phones of `words`, without stress digits."""
    return [phone.rstrip("012") for word in words for phone in word]


def _find_pronunciation(word: str) -> list[str]:
    """Return the phones of `word`, which may lack an apostrophe or a final period; else []."""
    lines = _load_lines()
    insertions = (f"{word[:index]}'{word[index:]}" for index in range(min(len(word), 40) + 1))
    for spelling in (word, f"{word}.", *insertions):
        prefix = f"{spelling} ".encode()
        index = bisect.bisect_left(lines, prefix)
        if index < len(lines) and lines[index].startswith(prefix):
            return lines[index].partition(b"#")[0].decode().split()[1:]
    return []


@functools.cache
def _load_lines() -> list[bytes]:
    """Load the sorted lines. Binary search avoids the cost of parsing them into a hash table."""
    return sorted(gzip.decompress(_DICTIONARY_PATH.read_bytes()).splitlines())
