"""Concatenating the contours of several files."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...data.contours import UNIT_NAMES, Contours
from ...data.errors import InputError
from ..files import make_distinct_names, strip_common_parent
from ..tables import stack_frames
from .common import DATE_PATTERN, check_size
from .formats import FORMATS


def join_contours(pieces: list[Contours]) -> Contours:
    """Concatenate sets of contours that agree in unit, tip and axes.

    Parameters
    ----------
    pieces : list of Contours
        The contours of each file.

    Returns
    -------
    Contours
        All contours, padded with NaN to the longest. With several pieces, the label `file`
        identifies each contour's source.
    """
    first = pieces[0]
    if len(pieces) == 1:
        return first
    for piece in pieces:
        if piece.unit != first.unit:
            units = [UNIT_NAMES.get(unit, unit) for unit in (piece.unit, first.unit)]
            raise InputError(
                f"{piece.source} ({units[0]}) and {first.source} ({units[1]}) differ in their "
                "unit; set `scale`, or read them separately",
                parameter="scale",
            )
        if piece.points.shape[2] != first.points.shape[2]:
            raise InputError(
                f"{piece.source} and {first.source} mix 2D and 3D points; read them separately"
            )
    source = f"{first.source} and {len(pieces) - 1} more"
    contour_counts = [len(piece) for piece in pieces]
    names = dict.fromkeys(name for piece in pieces for name in piece.parts)
    points = _stack_padded([piece.points for piece in pieces], contour_counts, source)
    confidences = [piece.confidence for piece in pieces]
    filled_masks = [piece.filled for piece in pieces]
    return Contours(
        points,
        _join_labels(pieces),
        unit=first.unit,
        tip=_get_common_value(pieces, "tip", "which end is the tip"),
        y_up=_get_common_value(pieces, "y_up", "the direction of the y axis"),
        corresponding=all(
            piece.corresponding and piece.points.shape[1] == points.shape[1] for piece in pieces
        ),
        confidence=_stack_padded(confidences, contour_counts, source, points.shape[1])
        if any(confidence is not None for confidence in confidences)
        else None,
        parts={
            name: _stack_padded([piece.parts.get(name) for piece in pieces], contour_counts, source)
            for name in names
        },
        source=source,
        format=", ".join(dict.fromkeys(str(piece.format) for piece in pieces)),
        filled=_stack_padded(filled_masks, contour_counts, source, points.shape[1]) == 1
        if any(mask is not None for mask in filled_masks)
        else None,
        min_confidence=_get_common_value(
            [piece for piece in pieces if piece.confidence is not None] or [first],
            "min_confidence",
            "`min_confidence`",
        ),
        is_row_column=all(piece.is_row_column for piece in pieces),
    )


def _get_common_value(pieces: list[Contours], attribute: str, description: str) -> Any:
    """Return the `attribute` that all pieces share, or None if any leaves it unspecified."""
    sources = {getattr(piece, attribute): piece.source for piece in pieces}
    specifying_sources = [source for value, source in sources.items() if value is not None]
    if len(specifying_sources) > 1:
        raise InputError(
            f"{specifying_sources[0]} and {specifying_sources[1]} differ in {description}; "
            "read them separately"
        )
    return None if None in sources else next(iter(sources))


def _stack_padded(
    arrays: list[Any], contour_counts: list[int], source: str, n_points: int = 0
) -> np.ndarray:
    """Concatenate `arrays`, padding axis 1 with NaN to at least `n_points`. None gives NaN rows."""
    present_arrays = [array for array in arrays if array is not None]
    n_points = max(n_points, *(array.shape[1] for array in present_arrays))
    check_size(source, sum(contour_counts), n_points)
    stacked = np.full((sum(contour_counts), n_points, *present_arrays[0].shape[2:]), np.nan)
    for array, end, contour_count in zip(
        arrays, np.cumsum(contour_counts), contour_counts, strict=True
    ):
        if array is not None:
            stacked[end - contour_count : end, : array.shape[1]] = array
    return stacked


def _join_labels(pieces: list[Contours]) -> pd.DataFrame:
    """Concatenate the labels, add `file`, and prefix recording names that several files use."""
    labels = stack_frames([piece.labels for piece in pieces])
    paths = [Path(os.path.normpath(Path(piece.source).absolute())) for piece in pieces]
    names, contour_counts = make_distinct_names(paths), [len(piece) for piece in pieces]
    files = pd.Series(np.repeat(names, contour_counts), dtype="str")
    # A date names the same utterance in every export. A name such as "1" or "take2" does not.
    directory_scoped = {format.name for format in FORMATS if format.directory_scoped_names}
    scopes = [
        path.parent.as_posix() if piece.format in directory_scoped else name
        for piece, path, name in zip(pieces, strip_common_parent(paths), names, strict=True)
    ]
    row_scopes = pd.Series(np.repeat(scopes, contour_counts), dtype="str")
    scope_counts = row_scopes.groupby(labels["recording"]).nunique()
    ambiguous_names = [
        name for name in scope_counts.index[scope_counts > 1] if not re.search(DATE_PATTERN, name)
    ]
    if ambiguous_names:
        is_ambiguous = labels["recording"].isin(ambiguous_names)
        labels["recording"] = labels["recording"].mask(
            is_ambiguous, row_scopes + "/" + labels["recording"]
        )
    labels["file"] = labels["file"].fillna(files) if "file" in labels else files
    return labels
