"""The articulator that forms each consonant, for ARPAbet, MOCHA, SAMPA and IPA labels."""

import re
import unicodedata
from collections.abc import Iterable

LIPS, TIP, BODY, DORSUM = "lips", "tongue tip", "tongue body", "tongue dorsum"


def _index_symbols(symbols: dict[str, str]) -> dict[str, str]:
    """Invert a mapping from articulators to their space-separated symbols."""
    return {symbol: articulator for articulator, text in symbols.items() for symbol in text.split()}


# ARPAbet with TIMIT's additions, and MOCHA, whose consonants are a subset.
_ARPABET = _index_symbols(
    {
        LIPS: "p b m f v w em pcl bcl",
        TIP: "t d n s z l r th dh sh zh ch jh dx nx el en tcl dcl",
        BODY: "y",
        DORSUM: "k g ng eng kcl gcl",
    }
)
_IPA_AND_SAMPA = _index_symbols(
    {
        LIPS: "p b m f v w ɱ ɸ β ʋ ʍ ʙ ɓ B F P W",
        TIP: "t d n s z l r θ ð ʃ ʒ ɹ ɾ ɫ ɬ ɮ ʈ ɖ ɳ ʂ ʐ ɻ ɽ ɭ ɕ ʑ ɗ ʧ ʤ ʦ ʣ T D S Z K 4 5",
        BODY: "j c ɟ ɲ ç ʝ ʎ C J L",
        DORSUM: "k g ɡ ŋ x ɣ ɰ q ɢ ɴ χ ʁ ʀ ɠ N G X R",
    }
)
_ARPABET_EVIDENCE = re.compile(r"(?i)a[aehowxy]|e[hry]|i[hy]|ow|u[hw]|[dsz]h|jh|hh|ng")
# Word positions and X-SAMPA diacritics follow an underscore. The rest mark length and stress.
_LABEL_MARKS = re.compile(r"_.*|(?<=[A-Za-z])[0-2]$|[:=`'\"%\\]")


def classify_phones(labels: Iterable[str]) -> dict[str, str]:
    """Find the primary articulator of each consonant label.

    The notation is inferred from all labels together, because ``N`` is /n/ in ARPAbet and /ŋ/ in
    SAMPA, and ``y`` is a glide in ARPAbet and MOCHA but a vowel in SAMPA and IPA.

    Parameters
    ----------
    labels : iterable of str
        All labels of one speaker.

    Returns
    -------
    dict of str to str
        `LIPS`, `TIP`, `BODY` or `DORSUM` by label. Vowels, glottals and unknown labels are omitted.

    Examples
    --------
    >>> classify_phones(["N", "AA1"]), classify_phones(["N", "a", "pʰ"])
    ({'N': 'tongue tip'}, {'N': 'tongue dorsum', 'pʰ': 'lips'})
    """
    symbols = {label: _strip_marks(label) for label in labels}
    has_sampa_letters = any(re.fullmatch("[a-z@{]", symbol) for symbol in symbols.values())
    arpabet_symbols = [symbol for symbol in symbols.values() if _ARPABET_EVIDENCE.fullmatch(symbol)]
    has_uppercase_arpabet = any(map(str.isupper, arpabet_symbols))
    is_uppercase_arpabet = not has_sampa_letters or has_uppercase_arpabet
    articulators = {}
    for label, symbol in symbols.items():
        is_arpabet = is_uppercase_arpabet if symbol.isupper() else bool(arpabet_symbols)
        if is_arpabet and (symbol.isupper() or symbol.islower()) and symbol.lower() in _ARPABET:
            articulators[label] = _ARPABET[symbol.lower()]
        elif is_arpabet and symbol.lower() == "q":  # TIMIT's glottal stop
            continue
        elif len(symbol) > 1 and symbol in _ARPABET:
            articulators[label] = _ARPABET[symbol]
        elif has_uppercase_arpabet and symbol in ("ns", "ls"):  # P2FA's noise and lip smack
            continue
        # Affricates and geminates have two symbols, and geminate affricates have three.
        elif len(symbol) <= 2 + (symbol[:1] == symbol[1:2]):
            matches = {_IPA_AND_SAMPA.get(character) for character in symbol}
            if len(matches) == 1 and (articulator := matches.pop()):
                articulators[label] = articulator
    return articulators


def _strip_marks(label: str) -> str:
    """Remove diacritics, and marks of length, stress and word position."""
    characters = unicodedata.normalize("NFD", _LABEL_MARKS.sub("", label))
    # Decomposition splits the cedilla from /ç/, whose base letter has the same articulator.
    return "".join(
        character
        for character in characters
        if unicodedata.category(character) not in ("Mn", "Lm", "Sk")
    )
