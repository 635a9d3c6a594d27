import pytest

from kinetract.measure.phone_articulators import BODY, DORSUM, LIPS, TIP, classify_phones


@pytest.mark.parametrize(
    ("lips", "tip", "body", "dorsum", "other"),
    [
        ("P V W M_B", "N DH CH R L T_E", "Y", "K NG", "AA1 ER0 HH Q spn"),
        ("p w pcl", "n dh jh dx", "y", "g ng kcl", "aa @ @@ ii i@ h q breath"),
        ("p_h B pf", "tS T D n= t`", "j J C", "N x R", "a: V Y y @ { ?"),
        ("pʰ mː β", "t̪ t͡ʃ ɾ ˈd tt", "ɲ ç", "ɡ kʷ ŋ q", "aɪ y ə h ʔ ã"),
    ],
    ids=["ARPAbet", "MOCHA and TIMIT", "SAMPA", "IPA"],
)
def test_labels_map_to_primary_articulator(lips, tip, body, dorsum, other):
    groups = {LIPS: lips, TIP: tip, BODY: body, DORSUM: dorsum}
    expected = {label: name for name, labels in groups.items() for label in labels.split()}
    assert classify_phones([*expected, *other.split()]) == expected


def test_aligner_noise_labels_are_not_consonants():
    assert classify_phones(["AA1", "T", "ns", "ls"]) == {"T": TIP}


def test_geminate_affricates_have_articulator():
    assert classify_phones(["a", "ttS", "ddz", "sil"]) == {"ttS": TIP, "ddz": TIP}
