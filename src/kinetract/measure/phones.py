"""Classification of phone labels in ARPAbet, MOCHA-TIMIT's alphabet, SAMPA and IPA."""

import re
import unicodedata
from collections.abc import Sequence

# Labels that occur only in the alphabets that spell phones with two letters.
_DIGRAPH_EVIDENCE = re.compile(
    r"(?:[AEIOU][A-Z][0-2]|A[AEHOWXY]|E[HRY]|I[HXY]|OW|U[HWX]|[DHJZ]H|NG|[CST]H"
    r"|a[hwxy]|e[hy]|i[hxy]|u[hwx]|[dhjz]h|breath)(?:_[BEIS])?"
)
_MOCHA_DIGRAPHS = {"aa", "ii", "oo", "uu", "@@", "ch", "sh", "th", "ng"}
_DIGRAPH_VOWEL = r"(?i:[aeiou@]{1,2}[hwxy]?r?|ax-h)[0-2]?(?:_[BEIS])?"
_NON_ASCII_IPA_VOWELS = "æøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏᵻᵿ"
_SAMPA_VOWELS = "aeiouyAEIOUYQV@{}&1236789"
_SAMPA_VOWEL = rf"[{_SAMPA_VOWELS}](?:[:~`\\^=]|_.|[{_SAMPA_VOWELS}0])*[rjw]?(?:_[BEIS])?"
_STRESS_MARKS = "ˈˌ\"%'"


def flag_vowels(labels: Sequence[str]) -> list[bool]:
    """Test which labels of one transcription are vowels.

    The alphabet is inferred from all the labels, because they overlap: `y`, `Y`, `V` and `Q` are
    vowels in SAMPA, and consonants in ARPAbet and MOCHA-TIMIT.

    Parameters
    ----------
    labels : sequence of str
        The labels of a tier.

    Returns
    -------
    list of bool
        True for each vowel or diphthong.

    Examples
    --------
    >>> flag_vowels(["V", "AH1"]), flag_vowels(["V", "t"])
    ([False, True], [True, False])
    """
    inventory = set(labels)
    is_mocha = "@" in inventory and not inventory.isdisjoint(_MOCHA_DIGRAPHS)
    if is_mocha or any(map(_DIGRAPH_EVIDENCE.fullmatch, inventory)):
        pattern = re.compile(f"{_DIGRAPH_VOWEL}$|[{_NON_ASCII_IPA_VOWELS}]|[aeiou]+[^ -~]")
    else:
        # German SAMPA, as older MAUS versions write it, has Q for the glottal stop.
        is_german = inventory & {"6", "C", "OY", "2:"} and not inventory & {"{", "V", "D", "T"}
        exclusion = "(?!Q$)" if is_german else ""
        pattern = re.compile(f"{exclusion}(?:{_SAMPA_VOWEL}$|[aeiouy{_NON_ASCII_IPA_VOWELS}])")
    return [
        bool(pattern.match(unicodedata.normalize("NFD", label).lstrip(_STRESS_MARKS)))
        for label in labels
    ]
