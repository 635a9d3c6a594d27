"""Parsing phones, and dividing them into syllables."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..data.errors import InputError
from .inventory import Inventory

_PHONE = re.compile(r"[^\s,/]+")
_SYLLABLE = re.compile(r"\(([^()_-]*)-([^()_-]*)_([^()_-]*)\)")


class Syllable(NamedTuple):
    """The segments of one syllable.

    Attributes
    ----------
    onset, coda : tuple of str
        The consonants.
    nucleus : str or None
        The vowel; None in a word without one, such as "shh".
    """

    onset: tuple[str, ...]
    nucleus: str | None
    coda: tuple[str, ...]


def parse_phones(phones: str, inventory: Inventory) -> list[list[Syllable]]:
    """Parse typed phones.

    Parameters
    ----------
    phones : str
        Words separated by ``#``. Each is a list of phones, such as ``S P IH1 N``, or of bracketed
        syllables, such as ``(S P-IH1_N)``.
    inventory : Inventory
        The segments and syllable rules.

    Returns
    -------
    list of list of Syllable
        The syllables of each word.
    """
    words = [
        _parse_bracketed_word(word, inventory)
        if set(word) & set("()")
        else syllabify_word(_PHONE.findall(word), inventory)
        for word in phones.split("#")
        if _PHONE.search(word)
    ]
    if not words:
        raise InputError(
            "`phones` is empty; pass ARPAbet symbols, such as 'b aa b'",
            parameter="phones",
            value=phones,
        )
    return words


def syllabify_word(
    phones: Iterable[str], inventory: Inventory, *, add_glides: bool = False
) -> list[Syllable]:
    """Divide a word into syllables with maximal legal onsets.

    Parameters
    ----------
    phones : iterable of str
        The phones of one word.
    inventory : Inventory
        The segments and syllable rules.
    add_glides : bool, default False
        Also expand the diphthongs that are segments themselves, such as IY to IY Y. Those that are
        not, such as AY, are always expanded.

    Returns
    -------
    list of Syllable
        One syllable per vowel, and at least one.
    """
    symbols = tuple(resolve_symbol(phone, inventory) for phone in phones)
    nuclei = [index for index, symbol in enumerate(symbols) if inventory.is_vowel(symbol)]
    if not nuclei:
        return [Syllable(symbols, None, ())]
    starts = [
        next((i for i in range(left + 1, right) if symbols[i:right] in inventory.onsets), right)
        for left, right in itertools.pairwise(nuclei)
    ]
    syllables = []
    for start, index, stop in zip([0, *starts], nuclei, [*starts, len(symbols)], strict=True):
        nucleus, coda = symbols[index], symbols[index + 1 : stop]
        if add_glides or nucleus not in inventory.segments:
            nucleus, coda = _expand_diphthong(nucleus, coda, inventory)
        syllables.append(Syllable(symbols[start:index], nucleus, coda))
    return syllables


def resolve_symbol(phone: str, inventory: Inventory) -> str:
    """Find a phone in an inventory, ignoring a stress digit and, if unambiguous, letter case.

    Parameters
    ----------
    phone : str
        The phone as typed.
    inventory : Inventory
        The segments.

    Returns
    -------
    str
        A key of the inventory's `segments` or `diphthongs`.
    """
    symbols = list(dict.fromkeys([*inventory.segments, *inventory.diphthongs, *inventory.aliases]))
    for spelling in (phone, phone.rstrip("012")):
        if spelling in symbols:
            return inventory.aliases.get(spelling, spelling)
    matches = [symbol for symbol in symbols if symbol.casefold() == spelling.casefold()]
    if len(matches) != 1:
        raise InputError(
            f"unsupported phone {phone[:40]!r}; separate phones with spaces, and choose from "
            f"{' '.join(sorted(symbols))}",
            parameter="phones",
            value=phone,
        )
    return inventory.aliases.get(matches[0], matches[0])


def _expand_diphthong(
    vowel: str, coda: Sequence[str], inventory: Inventory
) -> tuple[str, tuple[str, ...]]:
    """Return the nucleus, and the coda with the vowel's glide first."""
    nucleus, *glide = inventory.diphthongs.get(vowel, (vowel,))
    return nucleus, tuple(coda) if list(coda[:1]) == glide else (*glide, *coda)


def _parse_bracketed_word(word: str, inventory: Inventory) -> list[Syllable]:
    """Parse syllables written as ``(onset-nucleus_coda)``."""
    error = InputError(
        f"cannot read {word.strip()[:60]!r} in `phones`; write each syllable as "
        "(consonants-vowel_consonants), such as (S P-IH1_N) or (-AH0_)",
        parameter="phones",
        value=word,
    )
    if _PHONE.search(_SYLLABLE.sub("", word)):
        raise error
    syllables = []
    for parts in _SYLLABLE.findall(word):
        onset, vowels, coda = (
            tuple(resolve_symbol(phone, inventory) for phone in _PHONE.findall(part))
            for part in parts
        )
        is_vowel = list(map(inventory.is_vowel, (*vowels, *onset, *coda)))
        if len(vowels) != 1 or not is_vowel[0] or any(is_vowel[1:]):
            raise error
        nucleus = vowels[0]
        if nucleus not in inventory.segments:  # such as AY, which exists only as a diphthong
            nucleus, coda = _expand_diphthong(nucleus, coda, inventory)
        syllables.append(Syllable(onset, nucleus, coda))
    return syllables
