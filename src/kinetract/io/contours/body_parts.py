"""Building contours from the named body parts of a pose tracker."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...data.contours import DEFAULT_MIN_CONFIDENCE, Contours, Tip
from ...data.errors import InputError
from ...geometry.ordering import find_point_order
from ..files import File, make_natural_sort_key
from .aaa_columns import compute_column_medians
from .common import build_label_table

_TONGUE_PATTERN = re.compile(
    r"tongue|vallecul|^(root|back|rear|body|dorsum|mid|middle|front|blade|tip|apex|t[trbdmf]?)"
    r"[\W_]*\d*$",
    re.I,
)
NON_TONGUE_PATTERN = re.compile(
    r"hyoid|mandib|tendon|lip|jaw|palat|teeth|thyroid|epiglot|velum|under|ventral|sublingual", re.I
)
_TIP_PATTERN = re.compile(r"tip|apex|blade|^tt$", re.I)
_ROOT_PATTERN = re.compile(r"vallecul|root|^tr$", re.I)
_MIN_SERIES_LENGTH, _SAMPLE_FRAME_COUNT = 3, 200
COORDINATES = ("x", "y", "z", "likelihood")
# The regions of the 11-point ultrasound model of Wrench and Balch-Tomes, from root to tip.
_REGIONS = ("vallecula", "tongueroot", "tonguebody", "tonguedorsum", "tongueblade", "tonguetip")


def build_tracked_contours(
    file: File,
    names: Sequence[tuple[str, str]],
    values: Array,
    labels: dict[str, Any],
    min_confidence: float = DEFAULT_MIN_CONFIDENCE,
) -> Contours:
    """Build the contours of one individual.

    Parameters
    ----------
    file : File
        The tracker's table.
    names : sequence of (str, str)
        The body part and the coordinate (x, y, z or likelihood) of each column.
    values : ndarray of shape (n_frames, n_columns)
        The table's values, in pixels.
    labels : dict of str to array-like or scalar
        The labels of the frames.
    min_confidence : float, default=0.6
        The tracker's confidence threshold.

    Returns
    -------
    Contours
        The tongue's points, with the other body parts in `parts`.
    """
    part_columns: dict[str, dict[str, int]] = {}
    for column, (part, axis) in enumerate(names):
        if part_columns.setdefault(part, {}).setdefault(axis.casefold(), column) != column:
            raise InputError(f"{file}: {part!r} has two columns {axis!r}; delete one")
    part_columns = {
        part: axis_columns
        for part, axis_columns in part_columns.items()
        if axis_columns.keys() & COORDINATES
    }
    for part, axis_columns in part_columns.items():
        if not {"x", "y"} <= axis_columns.keys():
            raise InputError(f"{file}: {part!r} lacks its x or y column; export the file again")
    axes = "xyz" if all("z" in axis_columns for axis_columns in part_columns.values()) else "xy"
    tongue_parts = _select_tongue_parts(list(part_columns))
    if len(tongue_parts) < 2:
        raise InputError(
            f"{file}: none of its body parts ({', '.join(list(part_columns)[:20])}) form a tongue; "
            "put 'tongue' in the names of those that do"
        )

    def build_contours(parts: list[str]) -> Contours:
        """Build the contours whose points are `parts`, in that order."""
        likelihood_columns = [part_columns[part].get("likelihood") for part in parts]
        has_confidence = None not in likelihood_columns
        return Contours(
            values.take([[part_columns[part][axis] for axis in axes] for part in parts], axis=1),
            build_label_table(len(values), labels),
            unit="px",
            tip=_infer_tip(parts),
            y_up=False,
            confidence=values[:, np.array(likelihood_columns)] if has_confidence else None,
            parts={
                part: values[:, [[axis_columns[axis] for axis in axes]]]
                for part, axis_columns in part_columns.items()
                if part not in parts
            },
            source=str(file),
            min_confidence=min_confidence,
        )

    return build_contours(
        _sort_by_name(tongue_parts) or _sort_by_position(tongue_parts, build_contours(tongue_parts))
    )


def _select_tongue_parts(parts: list[str]) -> list[str]:
    """Return the parts with tongue names, and a numbered series unless they describe the tongue."""
    candidates = [part for part in parts if not NON_TONGUE_PATTERN.search(part)]
    tongue_parts = [part for part in candidates if _TONGUE_PATTERN.search(part)]
    stem_counts = Counter(map(_get_stem, candidates))
    if len(stem_counts) == 1:
        return candidates
    series_stems = [stem for stem, count in stem_counts.items() if count >= _MIN_SERIES_LENGTH]
    has_only_ends = len(tongue_parts) <= 2 and all(
        _TIP_PATTERN.search(part) or _ROOT_PATTERN.search(part) for part in tongue_parts
    )
    if has_only_ends and len(series_stems) == 1:
        return [p for p in candidates if p in tongue_parts or _get_stem(p) == series_stems[0]]
    # The other parts may lie between the two ends, which would then be no contour.
    return [] if has_only_ends and len(candidates) > len(tongue_parts) else tongue_parts


def _get_stem(part: str) -> str:
    """Return the letters of a part's name, in lower case."""
    return re.sub(r"[\W\d_]", "", part).casefold()


def _infer_tip(parts: list[str]) -> Tip | None:
    """Infer which end is the tip from the names of the first and last part."""
    if _TIP_PATTERN.search(parts[-1]) or _ROOT_PATTERN.search(parts[0]):
        return "last"
    return "first" if _TIP_PATTERN.search(parts[0]) or _ROOT_PATTERN.search(parts[-1]) else None


def _sort_by_name(parts: list[str]) -> list[str] | None:
    """Return the parts in the order that their names define; None if they define none."""
    regions = {part: _get_stem(part) for part in parts}
    is_series = len(set(regions.values())) == 1
    if not is_series and set(regions.values()) != set(_REGIONS):
        return None
    ordered_parts = sorted(parts, key=make_natural_sort_key)
    if not is_series:
        ordered_parts.sort(key=lambda part: _REGIONS.index(regions[part]))
        if [regions[part] for part in parts] == [regions[part] for part in ordered_parts[::-1]]:
            return parts
    return parts if parts == ordered_parts[::-1] else ordered_parts


def _sort_by_position(parts: list[str], contours: Contours) -> list[str]:
    """Return the parts in their order along the median contour, from the root if they moved.

    SLEAP's CSV export sorts the nodes alphabetically, and a project may list them in any order.
    """
    sample = contours[:: 1 + len(contours) // _SAMPLE_FRAME_COUNT]
    measured_points = sample.measured().points
    if np.isnan(measured_points).all(axis=0).any():
        if parts != sorted(parts):
            return parts
        measured_points = sample.points
    medians = compute_column_medians(measured_points.reshape(len(sample), -1))
    order = find_point_order(Contours(medians.reshape(1, len(parts), -1), corresponding=False))[0]
    ordered_parts = [parts[index] for index in order]
    if parts in (ordered_parts, ordered_parts[::-1]):
        return parts
    tip = _infer_tip(ordered_parts)
    is_reversed = tip == "first" if tip else ordered_parts[0] > ordered_parts[-1]
    return ordered_parts[::-1] if is_reversed else ordered_parts
