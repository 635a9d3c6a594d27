"""The stored types of `kinetract.tract`."""

from .stored_type import StoredType

TYPES = {
    "tract.VocalTract": StoredType(
        "kinetract.tract.vocal_tract:VocalTract",
        fields="",
    ),
    "tract.Formants": StoredType(
        "kinetract.tract.formants:Formants",
        fields="count through_closure",
    ),
}
