"""The check that an output never replaces a file of another kind."""

import re
from pathlib import Path
from typing import Literal

from .errors import InputError

type OutputKind = Literal["model", "report", "figure", "table", "score", "audio"]

_SUFFIXES = {
    "model": (".ktm",),
    "report": (".html", ".htm"),
    "figure": (".svg", ".pdf", ".png", ".eps", ".ps", ".jpg", ".jpeg", ".tif", ".tiff"),
    "table": (".csv", ".tsv", ".txt", ".parquet"),
    "score": (".g",),
    "audio": (".wav",),
}
# Matched in order against the first bytes of a file. None is a kind that is never written.
_SIGNATURES = (
    (rb"PK\x03\x04.{26}model\.json", "model"),
    (rb"\s*<(?i:!doctype html|html)", "report"),
    (rb"%PDF|%!PS|\x89PNG|\xff\xd8\xff|II\*\0|(<\?xml.{0,300})?<svg", "figure"),
    (rb"PAR1", "table"),
    # Only audio whose software tag names this package, so that a recording is never replaced.
    (rb"RIFF.{4}WAVE.{0,200}ISFT.{4}kinetract", "audio"),
    (rb"[^\0]*\0|(\xef\xbb\xbf)?(File type = |<\?xml|\{\s*\")", None),
)
_SIGNATURE_BYTES = 4096


def check_file_kind(path: str | Path, kind: OutputKind) -> None:
    """Check that writing an output to `path` would not replace a file of another kind.

    The kind of an existing file is given by its signature or, if it has none, by its suffix.

    Parameters
    ----------
    path : str or Path
        The output file. A missing or empty file always passes.
    kind : {"model", "report", "figure", "table", "score", "audio"}
        The kind of the output.

    Raises
    ------
    InputError
        If `path` is an existing file of another kind.
    """
    if not Path(path).is_file():
        return
    with Path(path).open("rb") as stream:
        start = stream.read(_SIGNATURE_BYTES)
    suffix = Path(path).resolve().suffix.lower()
    suffix_kind = kind if suffix in _SUFFIXES[kind] else None
    matches = (name for pattern, name in _SIGNATURES if re.match(pattern, start, re.DOTALL))
    if start and next(matches, suffix_kind) != kind:
        description = "synthesized audio" if kind == "audio" else f"a {kind}"
        suffix_text = {"figure": "", "score": ".G "}.get(kind, f"{_SUFFIXES[kind][0]} ")
        raise InputError(
            f"{path}: the existing file is not {description} and would be overwritten; "
            f"write to a new {suffix_text}file, "
            "or delete this one first",
            parameter="path",
            value=path,
        )
