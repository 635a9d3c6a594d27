"""Tests of whether two registered recordings have tongue shapes in common."""

import numpy as np

from ...data.contours import Contours
from ...data.speakers import find_speaker_column
from ...maps.bases import compute_squared_distances
from ...maps.cross_validation import assign_folds
from .matching import MatchState, find_nearest_neighbors
from .representations import CurveRepresentation, PointRepresentation
from .search import SearchResult, draw_row_indices

# The block of each moved shape, and of each fixed one.
FoldLabels = tuple[np.ndarray, np.ndarray]

_BLOCK_COUNT = 16
MIN_RECORDINGS = 6
# An overlap that needs no further test.
_SUFFICIENT_OVERLAP = 0.55
# Pairs of a maximum neighbor distance ratio and the minimum overlap accepted at that ratio. Curves
# match by chance more easily than tracked points, so their thresholds are stricter.
_PARTIAL_OVERLAP_THRESHOLDS = {
    PointRepresentation: ((1.06, 0.46), (0.93, 0.3)),
    CurveRepresentation: ((0.98, 0.37), (0.9, 0.35)),
}
# The same for recordings whose labels name one speaker and the same items.
_SAME_ITEM_THRESHOLDS, _MIN_SAME_ITEM_SHAPES = (1.2, 0.3), 30
# Nearest-neighbor statistics are unreliable with fewer shapes, and do not improve with more.
_MIN_OVERLAP_SHAPES, _MAX_OVERLAP_SHAPES = 8, 700
# Mismatches in contour lengths: below tracing error, acceptable for single traces, and the maximum
# accepted.
_NEGLIGIBLE_MISMATCH, _SINGLE_TRACE_MISMATCH, MAX_MISMATCH = 0.004, 0.02, 0.06


def assign_blocks(n: int, groups: np.ndarray | None) -> np.ndarray:
    """Partition rows into up to 16 approximately independent blocks.

    Parameters
    ----------
    n : int
        Number of rows.
    groups : ndarray of shape (n,) or None
        Recording of each row. With fewer than `MIN_RECORDINGS`, consecutive rows form the blocks.

    Returns
    -------
    ndarray of int, shape (n,)
        Block of each row.
    """
    if groups is not None and len(set(groups)) < MIN_RECORDINGS:
        groups = None
    return assign_folds(n, groups, fold_count=_BLOCK_COUNT)


def have_common_shapes(
    result: SearchResult, fold_labels: FoldLabels, overlap: float, moved: Contours, fixed: Contours
) -> bool:
    """Test whether two registered sets have shapes in common.

    Any two shape distributions can be transformed until their boundaries touch, so the transform is
    identified only if they overlap. A smaller overlap suffices if part of one set lies within the
    other, unless their labels are disjoint.

    Parameters
    ----------
    result : SearchResult
        The registered sets.
    fold_labels : FoldLabels
        Block of each moved and each fixed shape.
    overlap : float
        The result of `compute_overlap`.
    moved, fixed : Contours
        The two recordings, which supply the labels.

    Returns
    -------
    bool
        True if the common shapes identify the transform.
    """
    match, mismatch = result.match, result.mismatch
    if np.isnan(overlap):
        return (
            mismatch <= _SINGLE_TRACE_MISMATCH
            or compute_neighbor_distance_ratio(match, fold_labels) <= 1
        )
    # A free offset lets the curves of different sounds overlap, so the ratio must confirm it.
    has_curve_offset = match.free_stations and isinstance(match.representation, CurveRepresentation)
    if not has_curve_offset and (
        mismatch <= _NEGLIGIBLE_MISMATCH or overlap >= _SUFFICIENT_OVERLAP
    ):
        return True
    if overlap < _SUFFICIENT_OVERLAP and _have_disjoint_labels(moved, fixed):
        return False
    thresholds = list(_PARTIAL_OVERLAP_THRESHOLDS[type(match.representation)])
    shape_count = min(len(match.moved), len(match.fixed))
    if shape_count >= _MIN_SAME_ITEM_SHAPES and _have_same_items(moved, fixed):
        thresholds.append(_SAME_ITEM_THRESHOLDS)
    ratio = compute_neighbor_distance_ratio(match, fold_labels)
    return any(
        ratio <= max_ratio and overlap >= min_overlap for max_ratio, min_overlap in thresholds
    )


def compute_overlap(match: MatchState) -> float:
    """Compute the fraction of nearest neighbors from the other set, relative to chance.

    Parameters
    ----------
    match : MatchState
        The registered sets.

    Returns
    -------
    float
        About 1 for identical distributions and 0 for separated ones. NaN if a set has fewer than 8
        shapes.
    """
    smaller_count = min(len(match.moved), len(match.fixed))
    if smaller_count < _MIN_OVERLAP_SHAPES:
        return np.nan
    # Balance the sizes: a small set has most of its neighbors in a large one, wherever it lies.
    sample_size = min(2 * smaller_count, _MAX_OVERLAP_SHAPES)
    match = match.select_rows(
        *(draw_row_indices(len(shapes), sample_size) for shapes in (match.moved, match.fixed))
    )
    whitened = np.concatenate(match.whiten_shapes(match.whitener))
    squared_distances = compute_squared_distances(whitened, whitened, np.float32)
    np.fill_diagonal(squared_distances, np.inf)
    # The neighbor count must exceed the number of a frame's near duplicates in its own recording.
    neighbor_count = max(3, len(whitened) // 50)
    radii = np.partition(squared_distances, neighbor_count - 1, axis=1)[:, [neighbor_count - 1]]
    is_neighbor, moved_count = squared_distances <= radii, len(match.moved)
    cross_count = np.count_nonzero(is_neighbor[:moved_count, moved_count:]) + np.count_nonzero(
        is_neighbor[moved_count:, :moved_count]
    )
    chance_fraction = 2 * moved_count * len(match.fixed) / (len(whitened) * (len(whitened) - 1))
    return float(cross_count / np.count_nonzero(is_neighbor) / chance_fraction)


def compute_neighbor_distance_ratio(match: MatchState, fold_labels: FoldLabels) -> float:
    """Compute the distance of the smaller set from the larger, relative to the latter's spacing.

    The spacing is the distance from a shape to its nearest neighbor in another block.

    Parameters
    ----------
    match : MatchState
        The registered sets.
    fold_labels : FoldLabels
        Block of each moved and each fixed shape.

    Returns
    -------
    float
        The 20th percentile of the ratio. It is about 1 if the sets have a region in common, however
        small a part of the larger set that is. Infinite if the larger set has too few blocks.
    """
    labeled_sets = zip(match.whiten_shapes(np.eye(len(match.whitener))), fold_labels, strict=True)
    (smaller, _), (larger, block_labels) = sorted(labeled_sets, key=lambda item: len(item[0]))
    if len(set(block_labels)) < MIN_RECORDINGS:
        return np.inf
    within_distances = np.where(
        block_labels[:, None] == block_labels,
        np.inf,
        compute_squared_distances(larger, larger, np.float32),
    ).min(axis=1)
    cross_distances = compute_squared_distances(smaller, larger, np.float32)
    local_spacing = within_distances[find_nearest_neighbors(smaller, larger, 5)].mean(axis=1)
    ratios = cross_distances.min(axis=1).clip(0) / local_spacing.clip(np.finfo(float).eps)
    return float(np.sqrt(np.quantile(ratios, 0.2)))


def _have_disjoint_labels(moved: Contours, fixed: Contours) -> bool:
    """Return whether both recordings have repeated labels, and no label occurs in both."""
    if "label" not in moved.labels or "label" not in fixed.labels:
        return False
    labels = [item.labels["label"].dropna() for item in (moved, fixed)]
    return all(item.duplicated().any() for item in labels) and not labels[0].isin(labels[1]).any()


def _have_same_items(moved: Contours, fixed: Contours) -> bool:
    """Return whether both name one speaker, and the larger has 90% of the smaller's items."""
    smaller, larger = (recording.labels for recording in sorted((moved, fixed), key=len))
    speakers = set()
    for labels in (smaller, larger):
        column = find_speaker_column(labels)
        if column is None or "label" not in labels:
            return False
        speakers |= set(labels.iloc[:, column])
    shared_fraction = float(smaller["label"].isin(larger["label"].dropna()).mean())
    return len(speakers) == 1 and shared_fraction >= 0.9
