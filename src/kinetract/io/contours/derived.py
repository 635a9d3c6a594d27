"""Excluding contours that a command derived from the other files being read."""

import os
import re
from pathlib import Path

import numpy as np

from ...data.contours import Contours
from ...data.errors import InputError
from ...data.estimates import compute_contour_keys
from ..files import File, Paths
from ..tables import read_column_names


def exclude_derived_contours(
    pieces: list[Contours], paths: Paths, *, allow_named: bool = False
) -> list[Contours]:
    """Drop predicted contours, and converted, filled or aligned copies of the other files.

    Parameters
    ----------
    pieces : list of Contours
        The contours of each file.
    paths : path or list of paths
        The arguments from which `pieces` were read. Only files found in a directory lose contours.
    allow_named : bool, default=False
        Keep the copies in an explicitly named file, which are otherwise an error.

    Returns
    -------
    list of Contours
        The remaining pieces, in order.
    """
    arguments = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if len(pieces) == 1:
        return pieces
    files = {str(file): file for file in arguments if isinstance(file, File)}
    derived_pieces = {
        piece
        for piece in pieces
        if _is_derived(piece) or _is_converted(piece, files.get(piece.source))
    }
    if not derived_pieces:
        return pieces
    explicit_paths = {
        Path(path) for path in arguments if not isinstance(path, File) or path.is_explicit
    }
    key_sources: dict[bytes, str] = {}
    remaining = {}
    # Each kind may derive from those before it: originals, converted, filled and aligned tables.
    for piece in sorted(
        pieces, key=lambda piece: (_is_aligned(piece), _is_derived(piece), piece in derived_pieces)
    ):
        keys = compute_contour_keys(piece)
        remaining[piece] = piece
        if piece in derived_pieces:
            sources = [key_sources.get(key) for key in keys]
            if _is_aligned(piece):
                origins = _find_origins(piece, [other for other in pieces if other is not piece])
                sources = [match or origin for match, origin in zip(sources, origins, strict=True)]
            is_copy = np.array([source is not None for source in sources])
            is_measured = np.array([bool(key) for key in keys])
            if Path(piece.source) not in explicit_paths:
                if is_copy.any() or not is_measured.any():
                    remaining[piece] = piece[is_measured & ~is_copy]
            elif is_copy.any() and not allow_named:
                raise InputError(
                    f"{piece.source}: repeats {is_copy.sum():,} measured contours of "
                    f"{sources[is_copy.argmax()]}, which would count twice; pass only one of them"
                )
        key_sources |= dict.fromkeys(filter(None, keys), piece.source)
    return [remaining[piece] for piece in pieces if len(remaining[piece])] or pieces


def _is_aligned(contours: Contours) -> bool:
    """Test whether `contours` were written by `align`."""
    labels = contours.labels
    return {"role", "source"} <= set(labels) and bool((labels["role"] == "moved").any())


def _is_derived(contours: Contours) -> bool:
    """Test whether `contours` were filled, predicted or aligned."""
    return contours.filled is not None or _is_aligned(contours)


def _is_converted(contours: Contours, file: File | None) -> bool:
    """Test whether `contours` come from a table that kinetract wrote."""
    return (
        contours.format == "long"
        and file is not None
        and "corresponding" in read_column_names(file)
    )


def _find_origins(aligned: Contours, others: list[Contours]) -> list[str | None]:
    """Match each `source` label to one of `others`, as aligned coordinates cannot be matched."""
    paths = {}
    for source in aligned.labels["source"].unique():
        # `align` may have run in another working directory, so only the trailing parts compare.
        parts = Path(re.sub(r" and \d+ more$", "", str(source))).parts
        parts = tuple(part for part in parts if part != "..")
        for other in others:
            if Path(other.source).resolve().parts[-len(parts) :] == parts:
                paths[source] = other.source
    return [paths.get(source) for source in aligned.labels["source"]]
