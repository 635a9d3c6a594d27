"""Comparison of tongue contours between conditions."""

import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from ..data.arrays import Array
from ..data.contours import Contours
from ..data.errors import InputError
from ..data.formatting import format_count, format_list
from ..data.speakers import find_speaker_column
from .shape.inputs import (
    ESTIMATED_COLUMN,
    NORMALIZED_COLUMN,
    diagnose_by_speaker,
    exclude_detached_points,
    find_label_column,
    get_labels,
    get_speakers,
    prepare_contours,
)
from .shape.normals import compute_mean, compute_outward_normals, match_points
from .shape.permutation import MIN_GROUP_COUNT, compute_difference_test

MAX_CONDITION_COUNT = 8
# Ungrouped rows are frames in time if their lag-1 autocorrelation exceeds this value, and also
# this many standard errors.
_MIN_AUTOCORRELATION, _MIN_STANDARD_ERRORS = 0.5, 4.0


def compare_contours(
    contours: Any,
    conditions: ArrayLike | str,
    groups: ArrayLike | str | Sequence[str] | None = None,
    *,
    alpha: float = 0.05,
    estimates: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """Find where the tongue differs between conditions.

    Each group is reduced to its mean contour in each condition, and groups have equal weight. At
    point ``p``, ``difference = (second_mean[p] - first_mean[p]) @ normal[p]``. The test permutes
    whole groups, and swaps the conditions within a group that has both. Low-confidence points and
    mistracked contours are excluded.

    Parameters
    ----------
    contours : Contours, DataFrame or array-like of shape (n_contours, n_points, 2)
        Flesh points, fans or traces; NaN marks a missing point. Traces are `Contours` with
        ``corresponding=False``, or a list of arrays of unequal length. Several speakers must come
        from `normalize_speakers`.
    conditions : array-like of shape (n_contours,) or str
        The condition of each contour, or the name of a label column. With three to eight
        conditions, all pairs are compared. Contours without a condition are excluded.
    groups : array-like of shape (n_contours,), str or list of str, optional
        The independent units, or the label columns that identify them. By default the recordings,
        or the speakers if there are several. Without either, each row is a unit; rows that resemble
        consecutive frames form blocks.
    alpha : float, default 0.05
        The probability of any false positive, over all points and pairs.
    estimates : bool, default False
        Also use filled and predicted points, and mark the result as `estimated`.
    seed : int, default 0
        Seed of the permutations.

    Returns
    -------
    DataFrame
        One row per `point` and pair of labels (`first`, `second`, in sorted order), in the unit of
        `contours`: `difference`, positive outward; its simultaneous band `low` to `high`;
        `p_adjusted`; and `significant`. These are NaN or False where a condition has fewer than
        two groups. The manual lists the other columns. ``attrs["notes"]`` describes the exclusions.

    Examples
    --------
    >>> import kinetract as kt
    >>> contours = kt.TongueModel.reference().sample(400)
    >>> contours[200:, 5, 1] += 4
    >>> table = compare_contours(contours, ["low"] * 200 + ["raised"] * 200)
    >>> table["point"][table["significant"]].tolist()
    [5]
    """
    if not 0.001 <= alpha <= 0.5:
        raise InputError(
            f"`alpha` must be between 0.001 and 0.5, got {alpha}", parameter="alpha", value=alpha
        )
    data = prepare_contours(contours, estimates=estimates)
    codes, names = pd.factorize(get_labels(data, conditions, "conditions"), sort=True)
    if not 2 <= len(names) <= MAX_CONDITION_COUNT:
        raise InputError(
            f"{data.source}: `conditions` must have 2 to {MAX_CONDITION_COUNT} values, got "
            f"{len(names)} ({format_list(map(repr, names))}); select the contours to compare",
            parameter="conditions",
            value=len(names),
        )
    group_codes, group_noun = _resolve_groups(data, groups)
    problems = np.full(len(data), "no condition", dtype=object)
    problems[codes >= 0] = diagnose_by_speaker(data[codes >= 0], codes[codes >= 0])
    is_valid = problems == ""
    _check_group_counts(data, names, codes[is_valid], np.flatnonzero(is_valid), "usable contour")
    detached_count = int(data.present[is_valid].sum())
    data, codes = exclude_detached_points(data[is_valid]), codes[is_valid]
    detached_count -= int(data.present.sum())

    points = match_points(data)
    if group_codes is None:
        group_codes, group_noun = _group_ordered_rows(points, codes)
    else:
        group_codes = group_codes[is_valid]
    _check_group_counts(data, names, codes, group_codes, group_noun)
    group_means = _compute_group_means(points, codes, group_codes)
    means = np.array([compute_mean(values) for values in group_means])
    normals = compute_outward_normals(np.concatenate(group_means), data)
    table = _compare_pairs(group_means, means, normals, list(names), alpha, seed)

    y_axis = {True: "up", False: "down", None: None}[data.y_up]
    table = table.assign(
        alpha=alpha, grouping=group_noun, unit=data.unit, tip=data.tip, y_axis=y_axis
    )
    for column in (ESTIMATED_COLUMN, NORMALIZED_COLUMN):
        if _has_flag(data, column):
            table[column] = True
    notes = [
        f"{name}: {format_count(int((codes == code).sum()), 'contour')} in "
        f"{format_count(len(set(group_codes[codes == code])), group_noun)}"
        for code, name in enumerate(names)
    ]
    notes += [
        f"Excluded {format_count(int(count), 'contour')}: {reason}"
        for reason, count in zip(*np.unique(problems[~is_valid], return_counts=True), strict=True)
    ]
    if detached_count:
        notes.append(f"Excluded {format_count(detached_count, 'point')}: detached from the contour")
    if (table["test"] == "t").any():
        notes.append(
            f"Too few {group_noun}s for a permutation test at this level, so used t-tests with "
            "Bonferroni's correction, which assume normal errors"
        )
    table.attrs["notes"] = notes
    return table


def _compare_pairs(
    group_means: Array, means: Array, normals: Array, names: list[Any], alpha: float, seed: int
) -> pd.DataFrame:
    """Test each pair of conditions, with Bonferroni's correction over the pairs."""
    center = compute_mean(means)
    offsets = ((group_means - center) * normals).sum(axis=-1)
    counts = np.isfinite(offsets).sum(axis=1)
    dof = np.where(counts >= MIN_GROUP_COUNT, counts - 1, np.nan)
    variances = np.array([compute_mean((item - compute_mean(item)) ** 2) for item in offsets])
    margins = stdtrit(dof, 1 - alpha / 2) * np.sqrt(variances / dof)
    pairs, tables = list(combinations(range(len(names)), 2)), []
    for first, second in pairs:
        test = compute_difference_test(offsets[first], offsets[second], alpha / len(pairs), seed)
        columns = {
            "first": names[first],
            "second": names[second],
            "point": np.arange(len(center)),
            "difference": test.difference,
            "low": test.difference - test.margin,
            "high": test.difference + test.margin,
            "p_adjusted": np.minimum(1, test.p_adjusted * len(pairs)),
            "significant": test.p_adjusted <= alpha / len(pairs),
        }
        for prefix, index in (("first", first), ("second", second)):
            columns |= {f"{prefix}_x": means[index, :, 0], f"{prefix}_y": means[index, :, 1]}
            columns |= {f"{prefix}_margin": margins[index], f"{prefix}_count": counts[index]}
        columns |= {"mean_x": center[:, 0], "mean_y": center[:, 1]}
        columns |= {"normal_x": normals[:, 0], "normal_y": normals[:, 1], "test": test.method}
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables, ignore_index=True)
    if table["difference"].isna().all():
        raise InputError(
            f"no point is observed in {MIN_GROUP_COUNT} or more groups of two conditions; "
            "add contours, or check that they share a coordinate frame",
            parameter="contours",
        )
    return table


def _has_flag(contours: Contours, column: str) -> bool:
    """Test whether a Boolean label is true for any contour, also if it was read as text."""
    labels = contours.labels
    return column in labels and bool(labels[column].astype("str").str.lower().eq("true").any())


def _resolve_groups(contours: Contours, groups: Any) -> tuple[np.ndarray | None, str]:
    """Return the group index of each contour, if it has one, and the noun for a group."""
    speakers, noun = get_speakers(contours), "group"
    if speakers.nunique() > 1 and not _has_flag(contours, NORMALIZED_COLUMN):
        raise InputError(
            f"{contours.source}: has {speakers.nunique()} speakers "
            f"({format_list(speakers.unique())}), each in their own coordinate frame; compare them "
            "separately (`by=speaker`), or pool them after normalize_speakers (`normalize=True`)",
            parameter="contours",
            value=speakers.nunique(),
        )
    if groups is None:
        has_speakers = speakers.nunique() > 1
        groups, noun = (speakers, "speaker") if has_speakers else (contours.groups, "recording")
    if groups is None:
        return None, noun
    if isinstance(groups, str) or (isinstance(groups, list) and len(groups) != len(contours)):
        groups = _combine_label_columns(contours, [groups] if isinstance(groups, str) else groups)
    codes = pd.factorize(get_labels(contours, groups, "groups"), sort=True)[0]
    if (codes < 0).any():
        raise InputError(
            f"{contours.source}: contour {codes.argmin()} has no {noun}; fill it in, or set "
            "`groups` to another column",
            parameter="groups",
        )
    return codes, noun


def _combine_label_columns(contours: Contours, names: list[Any]) -> Any:
    """Return one code per combination of label columns, or NaN where a label is missing."""
    if not names or not all(isinstance(name, str) for name in names):
        return names
    labels = contours.labels
    columns = [find_label_column(contours, name, "groups") for name in names]
    # `tongue tokens` restarts `token` in each recording, and speakers may share recording names.
    if "token" in columns and {"recording", "target_time"} <= set(labels):
        columns.append("recording")
    if "recording" in columns and (speaker_index := find_speaker_column(labels)) is not None:
        columns.append(labels.columns[speaker_index])
    keys = [get_labels(contours, name, "groups") for name in columns]
    return labels.groupby(keys).ngroup()


def _group_ordered_rows(points: Array, codes: np.ndarray) -> tuple[np.ndarray, str]:
    """Make each row a group or, if neighboring rows are correlated, each block of rows."""
    residuals = points.reshape(len(points), -1).copy()
    for code in np.unique(codes):
        residuals[codes == code] -= compute_mean(residuals[codes == code])
    variance = np.nanmean(residuals**2) + 1e-20
    step_variance = np.nan_to_num(compute_mean(np.diff(residuals, axis=0).ravel() ** 2))
    correlation = float(1 - step_variance / (2 * variance))
    threshold = max(_MIN_AUTOCORRELATION, _MIN_STANDARD_ERRORS / np.sqrt(len(points)))
    if variance < 1e-18 or correlation < threshold:
        return np.arange(len(points)), "contour"
    # Twice the integrated autocorrelation time of a first-order autoregression.
    block_size = int(np.ceil(2 * (1 + correlation) / max(1 - correlation, 1e-6)))
    warnings.warn(
        f"consecutive contours are correlated (r = {correlation:.2f}), so blocks of {block_size} "
        "rows were treated as independent; pass the recording of each contour as `groups`",
        stacklevel=3,
    )
    return np.arange(len(points)) // block_size, "block"


def _check_group_counts(
    contours: Contours, names: Any, codes: np.ndarray, groups: np.ndarray, noun: str
) -> None:
    """Raise InputError unless every condition occurs in at least two groups."""
    for code, name in enumerate(names):
        if (count := len(np.unique(groups[codes == code]))) < MIN_GROUP_COUNT:
            raise InputError(
                f"{contours.source}: condition {name!r} has {format_count(count, noun)}, and a "
                f"test needs {MIN_GROUP_COUNT}; exclude that condition, add data, or set `groups` "
                "to the labels of independent repetitions",
                parameter="groups",
                value=count,
            )


def _compute_group_means(points: Array, codes: np.ndarray, groups: np.ndarray) -> Array:
    """Return mean contours of shape (n_conditions, n_groups, n_points, 2), NaN where absent."""
    groups = np.unique(groups, return_inverse=True)[1]
    shape = (codes.max() + 1, groups.max() + 1)
    cells = pd.DataFrame(points.reshape(len(points), -1)).groupby(codes * shape[1] + groups).mean()
    return cells.reindex(range(shape[0] * shape[1])).to_numpy().reshape(*shape, -1, 2)
