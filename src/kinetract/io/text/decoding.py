"""Decoding of text files."""

import re

import numpy as np
import pyarrow as pa

from ...data.errors import InputError

# A table has too few words to separate similar code pages: with more candidates, most Western
# European labels are assigned to another one.
_LEGACY_ENCODINGS = ["utf_16", "cp1252", "cp1251"]
_NON_ASCII_WORD = re.compile(rb"[\x80-\xff]{3,}")


def convert_to_utf8(data: bytes, source: object, encodings: list[str] | None = None) -> bytes:
    """Convert the bytes of a text file to UTF-8.

    Parameters
    ----------
    data : bytes
        Text in UTF-8, UTF-16, Windows-1252 (which includes Latin-1) or Windows-1251.
    source : object
        File name, for the error message.
    encodings : list of str, optional
        The candidates besides UTF-8, if the file format restricts them.

    Returns
    -------
    bytes
        The text in UTF-8; `data` itself if it is valid UTF-8.
    """
    # Valid UTF-8 needs no conversion, and charset-normalizer would score some IPA as a code page.
    if data.isascii() or _is_utf8(data):
        return data
    import charset_normalizer

    # Numbers and headers would dilute the evidence, and a vowel label such as "æ" is also a
    # Cyrillic letter. The words are repeated because the library does not score short texts.
    words = [*dict.fromkeys(_NON_ASCII_WORD.findall(data)), b""]
    sample = data if b"\0" in data else b" ".join(words * 8)
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=encodings or _LEGACY_ENCODINGS, threshold=10.0, language_threshold=1.0
    )
    scores = {name: match.chaos for match in matches for name in match.could_be_from_charset}
    try:
        # In a tie, the earlier of the candidates is chosen.
        encoding = min(filter(scores.__contains__, _LEGACY_ENCODINGS), key=scores.__getitem__)
        return data.decode(encoding).encode()
    except ValueError:
        raise InputError(
            f"{source}: the text encoding is unknown; save the file with the UTF-8 encoding "
            '(in a spreadsheet, as "CSV UTF-8")'
        ) from None


def _is_utf8(data: bytes) -> bool:
    """Validate UTF-8 without copying it."""
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    text = pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)])
    try:
        text.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
