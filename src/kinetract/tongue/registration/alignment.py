"""Registration of one recording to another, without known contour correspondences."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ...data.estimates import require_measured
from ...geometry.ordering import order_trace_points
from ...geometry.transform import Transform, TransformKind, validate_transform_kind
from ..core.estimation import get_observed_mask
from . import checks
from .identifiability import is_precise, is_transform_confirmed, register_by_rays
from .inputs import (
    check_comparable,
    convert_to_recording,
    diagnose_recording,
    get_control_mask,
    select_usable_rows,
)
from .local_effects import LocalEffectResult, separate_local_effect
from .representations import compute_median_length, has_tracked_points
from .result import Alignment, Basis, Compare
from .search import SearchResult, search_trace_transform, search_transform
from .uncertainty import TransformEstimate, compute_mean_displacement, select_estimate

# Maximum accepted standard error, in contour lengths.
_MAX_STANDARD_ERROR = 0.05
# The same, and the maximum ambiguity, if the recordings differ locally: about 1 mm.
_MAX_LOCAL_ERROR = 0.011
# Up to this many palate traces are averaged into one curve; more are paired like contours.
_MAX_AVERAGED_PALATES = 7
# Under a wrong transform, fewer shapes find chance matches in a large set, unless they are
# duplicates (mismatch in contour lengths).
_MIN_SHAPES, _DUPLICATE_MISMATCH = 6, 1e-3


def align(
    contours: Contours | ArrayLike,
    to: Contours | ArrayLike,
    *,
    kind: TransformKind = "rigid",
    controls: str | Sequence[str] | None = None,
    control_column: str | None = None,
    palates: tuple[Contours | ArrayLike, Contours | ArrayLike] | None = None,
    compare: Compare | None = None,
) -> Alignment:
    """Estimate the transform from one recording of a speaker to another's coordinate frame.

    Tongue contours alone cannot distinguish probe movement from tongue movement. The transform is
    therefore estimated from palate traces, from control items, or by default from the shapes that
    occur in both recordings. By default, a part of the tongue that is displaced in one recording
    (such as an advanced root) is detected, and does not affect the transform. If fan contours
    show no probe movement, the transform that matches their rays is returned.

    Parameters
    ----------
    contours : Contours or array-like of shape (n_contours, n_points, 2 or 3)
        The recording to transform. A list of traces of unequal length is also accepted.
    to : Contours or array-like
        The fixed recording, in the same unit.
    kind : {"rigid", "similarity", "affine"}, default="rigid"
        The family of transforms. Reflections and reversed point orders are always detected.
    controls : str or sequence of str, optional
        Items that are not expected to change: whole labels, or single words of labels.
        ``"*"`` selects all contours.
    control_column : str, optional
        The label column that contains `controls`. The default is "label".
    palates : pair of Contours or array-like, optional
        The palate traces of `contours` and of `to`.
    compare : {"points", "curves"}, optional
        By default, tracked flesh points are matched by index, and fan-grid and freehand contours
        are registered as curves.

    Returns
    -------
    Alignment
        The transform, callable on points or contours, with its standard error.

    Raises
    ------
    InputError
        If the recordings have too few shapes in common, or these do not determine the transform,
        or if a local effect cannot be told from probe movement.

    Examples
    --------
    >>> from kinetract import TongueModel
    >>> model = TongueModel.reference()
    >>> first, second = model.sample(400, seed=1), model.sample(300, seed=2)
    >>> transform = align(Transform.rigid(20, [15, -40])(second), to=first)
    >>> bool(abs(transform(Transform.rigid(20, [15, -40])(second)) - second).mean() < 0.5)
    True
    """
    validate_transform_kind(kind)
    if compare not in (None, "points", "curves"):
        raise InputError(
            f"`compare` must be 'points' or 'curves', got {compare!r}",
            parameter="compare",
            value=compare,
        )
    if control_column is not None and controls is None:
        raise InputError(
            f"`control_column={control_column!r}` has no effect without `controls`; omit it",
            parameter="control_column",
            value=control_column,
        )
    if compare == "points" and palates is not None:
        raise InputError(
            "palate traces are always compared as curves; omit `compare='points'`",
            parameter="compare",
            value=compare,
        )
    recordings = [
        convert_to_recording(contours, "contours", filled=True),
        convert_to_recording(to, "to", filled=True),
    ]
    # Palate traces determine the transform alone, so they can also move predicted contours.
    measured = [
        order_trace_points(recording)
        if palates is not None and not recording.measured().present.any()
        else order_trace_points(require_measured(recording))
        for recording in recordings
    ]
    control_items = _validate_controls(controls)
    basis: Basis = "palates" if palates is not None else "controls" if control_items else "shapes"
    registration_sets = measured if palates is None else _validate_palates(palates, control_items)
    check_comparable([*measured, *registration_sets])
    column = "label" if control_column is None else control_column
    rows = []
    for recording, registration_set in zip(recordings, registration_sets, strict=True):
        mask = np.full(len(registration_set), True)
        if basis != "palates":
            mask &= diagnose_recording(recording) == ""
        if control_items:
            mask &= get_control_mask(recording, control_items, column)
        rows.append(select_usable_rows(registration_set, mask))
    moved, fixed = (
        recording[indices] for recording, indices in zip(registration_sets, rows, strict=True)
    )
    compare = _select_comparison(moved, fixed, "curves" if basis == "palates" else compare)

    # Center and scale to unit contour length, so that the result is independent of frame and unit.
    length = compute_median_length(fixed.points)
    standardize_moved, standardize_fixed = (
        _build_standardizer(moved, length),
        _build_standardizer(fixed, length),
    )
    standardized = standardize_moved(moved.points), standardize_fixed(fixed.points)
    max_averaged = _MAX_AVERAGED_PALATES if basis == "palates" else 1
    if (compare, kind) == ("curves", "rigid") and max(len(moved), len(fixed)) <= max_averaged:
        result = search_trace_transform(*standardized)
    else:
        result = search_transform(*standardized, kind, by_points=compare == "points")
    sources = f"{moved.source} and {fixed.source}"
    if result is None:
        raise InputError(
            f"{sources}: their contours overlap too little to determine a {kind} transform; pass "
            "contours that cover the same part of the tongue"
        )
    local = (
        separate_local_effect(result, *standardized)
        if basis == "shapes"
        else LocalEffectResult(result)
    )
    result, local_region, ambiguity, _ = local
    blocks = [checks.assign_blocks(len(item), item.groups) for item in (moved, fixed)]

    def get_fold_labels(result: SearchResult) -> checks.FoldLabels:
        return blocks[0][result.moved_rows], blocks[1][result.fixed_rows]

    mismatch, overlap = result.mismatch, checks.compute_overlap(result.match)
    # Only named control items, and palates, are known to have the same shapes in both recordings.
    has_matched_items = basis != "shapes" and "*" not in control_items
    if mismatch > checks.MAX_MISMATCH or (
        not has_matched_items
        and not checks.have_common_shapes(result, get_fold_labels(result), overlap, moved, fixed)
    ):
        raise InputError(
            _format_mismatch_error(sources, basis if has_matched_items else "shapes", kind, compare)
        )
    smaller, larger = sorted((moved, fixed), key=len)
    if (
        basis == "shapes"
        and len(smaller) < min(_MIN_SHAPES, len(larger) / 2)
        and mismatch > _DUPLICATE_MISMATCH
    ):
        raise InputError(
            f"{smaller.source}: has too few contours ({len(smaller)}) to distinguish probe "
            f"movement from a different tongue shape; pass at least {_MIN_SHAPES}, palate traces "
            "or `controls`"
        )

    tongue_points = _sample_points(measured[0])
    estimate = select_estimate(
        result, get_fold_labels(result), standardize_moved(tongue_points), overlap
    )
    has_local_effect = local_region is not None or ambiguity > 0
    error = float(np.hypot(estimate.error, ambiguity / 2))
    is_identified = max(ambiguity, estimate.error if local_region else 0.0) <= _MAX_LOCAL_ERROR
    # A single trace has no distribution of shapes; it is registered like a palate.
    has_curve_sets = (basis, compare) == ("shapes", "curves") and len(larger) > 1
    if has_curve_sets and not is_precise(result, error):
        is_confirmed = is_transform_confirmed(local, error, get_fold_labels(result))
        is_identified &= is_confirmed
        if by_rays := register_by_rays(
            local, error, overlap, *standardized, is_confirmed=is_confirmed
        ):
            result, distance = by_rays
            basis, local_region, is_identified = "rays", None, True
            estimate = TransformEstimate(result.match.transform, estimate.error)
            error = float(np.hypot(estimate.error, distance / 2))
            mismatch, overlap = result.mismatch, checks.compute_overlap(result.match)
    if not estimate.error <= _MAX_STANDARD_ERROR and not has_local_effect:
        raise InputError(
            f"{sources}: their shapes do not determine the {kind} transform, because lines and "
            "circular arcs can slide along each other; pass more contours or longer traces"
            + (', or set `kind="rigid"`' if kind != "rigid" else "")
        )
    if not (is_identified and estimate.error <= _MAX_STANDARD_ERROR):
        cause = (
            "differ in part of the tongue, and the rest does not determine the transform, which "
            "could therefore remove that difference"
            if has_local_effect
            else "their curves cannot separate probe movement from a displacement of part of the "
            "tongue, which the transform could therefore remove"
        )
        raise InputError(
            f"{sources}: {cause}; set `controls` to items that are not expected to change ('*' for "
            "all), or align on palate traces",
            parameter="controls",
        )
    transform = standardize_fixed.inverse() @ estimate.transform @ standardize_moved
    return Alignment(
        transform.matrix,
        transform.offset,
        kind=kind,
        basis=basis,
        controls=control_items,
        compare=compare,
        by_means=estimate.by_means,
        reverse=result.initialization.reverse,
        displacement=compute_mean_displacement(transform, tongue_points),
        uncertainty=error * length,
        mismatch=mismatch * length,
        overlap=overlap,
        used=(rows[0][result.moved_rows], rows[1][result.fixed_rows]),
        unit=measured[1].unit or measured[0].unit,
        local_region=local_region,
        local_effect=float(
            np.linalg.norm(np.atleast_2d(result.match.offsets), axis=1).max() * length
        ),
    )


def _validate_controls(controls: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return `controls` as a tuple of strings; an empty sequence is an error."""
    if controls is None:
        return ()
    items = (controls,) if isinstance(controls, str) else tuple(map(str, controls))
    if not items:
        # Defaulting to all shapes would remove the effect that control items are meant to preserve.
        raise InputError(
            "`controls` is empty; name items that both recordings contain",
            parameter="controls",
            value=controls,
        )
    return items


def _validate_palates(
    palates: Sequence[Contours | ArrayLike], controls: Sequence[str]
) -> list[Contours]:
    """Convert the pair of palate traces to `Contours`."""
    if controls:
        raise InputError(
            "palate traces and `controls` are mutually exclusive; omit one of them",
            parameter="controls",
            value=controls,
        )
    if len(palates) != 2:
        raise InputError(
            f"`palates` must be a pair (the traces of `contours` and of `to`), got {len(palates)}",
            parameter="palates",
            value=len(palates),
        )
    return [
        convert_to_recording(palates[0], "the first palate"),
        convert_to_recording(palates[1], "the second"),
    ]


def _select_comparison(moved: Contours, fixed: Contours, requested: Compare | None) -> Compare:
    """Return the requested comparison; by default "points" if both sets are tracked alike."""
    point_counts = moved.points.shape[1], fixed.points.shape[1]
    if requested == "points" and point_counts[0] != point_counts[1]:
        raise InputError(
            f"{moved.source} has {point_counts[0]} points per contour and {fixed.source} has "
            f"{point_counts[1]}; set `compare='curves'`",
            parameter="compare",
            value=requested,
        )
    is_tracked = (
        point_counts[0] == point_counts[1]
        and has_tracked_points(moved)
        and has_tracked_points(fixed)
    )
    return requested or ("points" if is_tracked else "curves")


def _build_standardizer(contours: Contours, length: float) -> Transform:
    """Return the transform that centers `contours` at their median and divides by `length`."""
    center = np.median(contours.points[get_observed_mask(contours.points)], axis=0)
    return Transform(np.eye(len(center)) / length, -center / length)


def _sample_points(contours: Contours) -> Array:
    """Return the observed points (n_points, n_dimensions) of a sample of the contours."""
    points = contours.points[select_usable_rows(contours)]
    return points[get_observed_mask(points)]


def _format_mismatch_error(
    sources: str, basis: Basis, kind: TransformKind, compare: Compare
) -> str:
    """Build the error message for recordings that no transform of `kind` matches."""
    if basis != "shapes":
        basis_text = "palate traces" if basis == "palates" else "control items"
        return (
            f"{sources}: the {basis_text} differ in shape, so no {kind} transform matches them; "
            "check that they belong to one speaker and have the same scale"
        )
    remedies = ["align on palate traces, or set `controls` to items that both contain"]
    remedies += ['if their scales differ, set `kind="similarity"`'] * (kind == "rigid")
    remedies += ['if their points do not correspond, set `compare="curves"`'] * (
        compare == "points"
    )
    return (
        f"{sources}: have too few tongue shapes in common (other sounds, or another speaker?), so "
        f"a transform would remove their difference; {'; '.join(remedies)}"
    )
