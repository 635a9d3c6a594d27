"""Vowel classes and word tiers of tokens."""

import pandas as pd
import pytest

from kinetract.measure.tokens import build_token_rows, match_requested_labels


@pytest.mark.parametrize(
    ("vowels", "other_labels"),
    [
        ("AA1 IY0 ER2 OY1 AH0_B", "V Y W DH NG sp"),
        ("aa ih ax axr er oy ax-h", "y v q el en epi hh easy sil"),
        ("@ @@ a ii iy eir i@ oi ou uh", "y w dh jh ng breath sil"),
        ("@ { V Q I E U A: 3: aI @U I@ o^", "j w T D N l! r\\ # <p:>"),
        ('y: Y 2: 9 6 OY a~ "a: E:6', "Q ? C x Error"),
        ("y ø ˈaː ə ɛ̃ aɪ ã", "j ʃ ŋ tʰ"),
    ],
    ids=["ARPAbet", "TIMIT", "MOCHA", "English SAMPA", "German SAMPA", "IPA"],
)
def test_vowels_of_each_alphabet(vowels, other_labels):
    labels = pd.Series(f"{vowels} {other_labels}".split())
    assert labels[match_requested_labels(labels, ["vowels"])].tolist() == vowels.split()


@pytest.mark.parametrize(
    ("word_tiers", "expected"),
    [(["S1 - words", "S2 - words"], "S2 - words"), (["S1 - words"], None), (["words"], "words")],
)
def test_word_comes_from_the_same_speaker(word_tiers, expected):
    tiers = {
        name: pd.DataFrame({"start": [0.0], "end": [1.0], "label": [name]})
        for name in ["S1 - phones", "S2 - phones", *word_tiers]
    }
    rows = build_token_rows(tiers, "S2 - phones", fractions=[0.5], only=[])
    assert rows.iloc[0].get("word") == expected
