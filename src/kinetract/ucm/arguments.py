"""Validation of the maps and options of an uncontrolled-manifold analysis."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..data.errors import InputError
from .tokens import Condition
from .variance import MAX_ROTATION_COUNT, MIN_ROTATION_COUNT

DECOYS_KEY = "the decoys"
_MAX_LISTED_LABELS = 40


def check_options(level: float, min_effect: float | None, target_effect: float) -> None:
    """Raise `InputError` for a numeric option outside its range.

    Parameters
    ----------
    level, min_effect, target_effect : float
        As for `uncontrolled_manifold`.
    """
    for name, value, is_valid, expected in (
        ("level", level, 0.001 <= level <= 0.5, "between 0.001 and 0.5"),
        ("min_effect", min_effect, min_effect is None or 1 <= min_effect < np.inf, "at least 1"),
        ("target_effect", target_effect, 1 < target_effect < np.inf, "above 1"),
    ):
        if not is_valid:
            raise InputError(
                f"`{name}` must be {expected}, got {value}", parameter=name, value=value
            )


def check_uncertainty_is_declared(maps: Mapping[str, Any]) -> None:
    """Raise `InputError` for a map that is neither exact nor able to sample its Jacobian.

    Parameters
    ----------
    maps : mapping of str to ForwardMap
        The task sets.
    """
    for task, forward in maps.items():
        if not (hasattr(forward, "sample_jacobians") or getattr(forward, "exact", False)):
            raise InputError(
                f"{task}: the uncertainty of this {type(forward).__name__}'s Jacobian is unknown, "
                "and ignoring it gives false positives; set the attribute exact = True if the map "
                "is a formula, or add sample_jacobians(X, draws=, seed=) if it was fitted to data",
                parameter="forward",
                value=forward,
            )


def match_labels(baseline: Any, conditions: Sequence[Condition]) -> list[Any]:
    """Find the baseline among the condition labels.

    Parameters
    ----------
    baseline : label or iterable of labels
        Labels, or their text. A label of several columns is a tuple or is written "t / fast".
    conditions : sequence of Condition
        All conditions.

    Returns
    -------
    list
        The labels as the conditions have them, in sorted order.
    """
    labels = list(dict.fromkeys(condition.label for condition in conditions))
    is_single_label = isinstance(baseline, str) or not isinstance(baseline, Iterable)
    matches = []
    for requested in [baseline] if is_single_label else baseline:
        label_matches = [label for label in labels if _is_same_label(label, requested)]
        if not label_matches:
            raise InputError(
                f"`baseline` {requested!r} is not a value of `conditions`, which are "
                + ", ".join(map(str, labels[:_MAX_LISTED_LABELS]))
                + ", ..." * (len(labels) > _MAX_LISTED_LABELS),
                parameter="baseline",
                value=requested,
            )
        matches += label_matches
    if not 0 < len(set(matches)) < len(labels):
        raise InputError(
            f"`baseline` must name at least one condition and leave one to test, got "
            f"{len(set(matches))} of {len(labels)}",
            parameter="baseline",
            value=baseline,
        )
    return [label for label in labels if label in matches]


def _is_same_label(label: Any, requested: Any) -> bool:
    """Compare a label with a requested one, which the command line supplies as text."""
    if isinstance(requested, tuple | list):
        requested = " / ".join(map(str, requested))
    if isinstance(label, bool | np.bool_):
        return str(label).lower() == str(requested).lower()
    if isinstance(label, Real):
        try:
            return float(requested) == label
        except TypeError, ValueError:
            return False
    return str(label) == str(requested)


def choose_rotation_count(test_count: int, level: float) -> int:
    """Return enough rotations that the smallest adjusted p-value is well below `level`.

    Parameters
    ----------
    test_count : int
        Number of tests.
    level : float
        Significance level.

    Returns
    -------
    int
        The number of random rotations per test.
    """
    if test_count > level * MAX_ROTATION_COUNT:
        raise InputError(
            f"{test_count} tests exceed the limit of {int(level * MAX_ROTATION_COUNT)} at "
            f"significance level {level}; reduce the number of distinct values in `conditions`",
            parameter="conditions",
            value=test_count,
        )
    return int(np.clip(5 * test_count / level, MIN_ROTATION_COUNT, MAX_ROTATION_COUNT))


def get_common_input_names(maps: Mapping[str, Any]) -> tuple[str, ...] | None:
    """Return the input names, on which all maps that have names must agree.

    Parameters
    ----------
    maps : mapping of str to ForwardMap
        The task sets and decoys.

    Returns
    -------
    tuple of str or None
        None if no map has names.
    """
    names_by_task = {}
    for task, forward in maps.items():
        if not callable(getattr(forward, "jacobian", None)):
            raise InputError(
                f"{task}: a {type(forward).__name__} has no Jacobian; pass a forward map, "
                "such as a fitted learner",
                parameter="decoys" if task == DECOYS_KEY else "forward",
                value=forward,
            )
        if getattr(forward, "input_names", None) is not None:
            names_by_task[task] = tuple(forward.input_names)
    first_task = next(iter(names_by_task), None)
    for task, names in names_by_task.items():
        if first_task is not None and (
            mismatched_names := sorted(set(names) ^ set(names_by_task[first_task]))
        ):
            raise InputError(
                f"{first_task} and {task} differ in the inputs {', '.join(mismatched_names)}; "
                "fit every map on the same inputs",
                parameter="forward",
                value=mismatched_names,
            )
    return None if first_task is None else names_by_task[first_task]
