"""The inverse of a forward map: inputs that produce requested outputs."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.names import normalize_name
from ..data.unused_options import reject_unused_options
from .contract import ForwardMap, validate_inputs
from .inverse_domain import build_search_domain
from .inverse_solver import InverseSolver

_UNREACHABLE_TOLERANCES = 10
_MIN_TRAJECTORY_ROWS = 5
# Independent targets have a mean squared step of twice their variance.
_MAX_TRAJECTORY_STEP_RATIO = 0.5


@dataclass(frozen=True)
class InverseSolution:
    """The solutions of `solve_inverse`, with their diagnostics.

    A row without any target has NaN values, and is neither converged nor unreachable.

    Attributes
    ----------
    forward : ForwardMap
        The inverted map.
    inputs : ndarray of shape (n_targets, n_inputs)
        The solutions, in the map's input units.
    targets : ndarray of shape (n_targets, n_outputs)
        The requested outputs; NaN where an output was left free.
    predicted : ndarray of shape (n_targets, n_outputs)
        The map's outputs at `inputs`.
    converged : ndarray of bool, shape (n_targets,)
        True where the error is within the tolerance.
    unreachable : ndarray of bool, shape (n_targets,)
        True where the error still exceeds ten tolerances after all restarts. `inputs` is then the
        best approximation that was found in the domain.
    is_trajectory : bool
        Whether the rows were smoothed as frames in time.
    """

    forward: Any
    inputs: Array
    targets: Array
    predicted: Array
    converged: np.ndarray
    unreachable: np.ndarray
    is_trajectory: bool

    @property
    def residuals(self) -> Array:
        """``predicted - targets``, of shape (n_targets, n_outputs), in the outputs' units."""
        return self.predicted - self.targets

    def compute_null_spaces(self) -> list[Array]:
        """Compute, at each solution, the input directions that leave the targeted outputs fixed.

        Returns
        -------
        list of ndarray of shape (n_inputs, n_inputs - rank)
            For each row, orthonormal columns ``N`` with ``J N = 0``, in the inputs' units. A row
            without a solution has no columns.
        """
        from scipy.linalg import null_space

        bases = [np.empty((self.inputs.shape[1], 0))] * len(self.inputs)
        rows = np.flatnonzero(np.isfinite(self.inputs).all(axis=1))
        jacobians = self.forward.jacobian(self.inputs[rows]) if len(rows) else ()
        for row, jacobian in zip(rows, jacobians, strict=True):
            bases[row] = null_space(np.atleast_2d(jacobian)[np.isfinite(self.targets[row])])
        return bases


def solve_inverse(
    forward: ForwardMap,
    targets: ArrayLike,
    *,
    initial: ArrayLike | None = None,
    bounds: ArrayLike | None = None,
    trajectory: bool | None = None,
    groups: ArrayLike | None = None,
    tolerance: float = 0.01,
    return_solution: bool = False,
) -> Any:
    """Find inputs at which a map produces the requested outputs.

    From `initial`, the solver takes damped steps ``Δx = C Jᵀ (J C Jᵀ + λI)⁻¹ (target - f(x))``,
    where ``J`` is the Jacobian, ``C`` the covariance of the inputs and ``λ`` the damping. Of the
    many solutions of a redundant map, this finds one near `initial` in Mahalanobis distance. No
    step leaves the map's training data or domain.

    Parameters
    ----------
    forward : ForwardMap
        A learned or analytic map.
    targets : array-like of shape (n_targets, n_outputs)
        Requested outputs, in the map's units. A table's columns are matched by name. NaN, or an
        absent column, leaves that output free.
    initial : array-like of shape (n_inputs,) or (n_targets, n_inputs), optional
        The preferred inputs. By default, the map's neutral pose or the mean of its training data.
    bounds : array-like of shape (n_inputs, 2), optional
        Additional lower and upper limits of each input. Equal limits fix an input.
    trajectory : bool, optional
        Whether the rows are frames in time, whose solutions are then smoothed within the null
        space. By default, True if consecutive targets are close and `initial` is a single pose.
    groups : array-like of shape (n_targets,), optional
        Recording of each row. Smoothing does not cross a change of label.
    tolerance : float, default 0.01
        Largest accepted norm of the residual, in standard deviations of the outputs. For a map
        without training data or a `sample` method, also relative to the targets' magnitude.
    return_solution : bool, default False
        Whether to return an `InverseSolution`, with residuals, flags and null spaces.

    Returns
    -------
    ndarray of shape (n_targets, n_inputs) or InverseSolution
        The inputs. An unreachable target gets the best approximation within the domain, and a
        warning unless `return_solution` is set.

    Examples
    --------
    >>> import kinetract as kt
    >>> pose = kt.solve_inverse(kt.Formants(), {"F1": [600], "F2": [1400]})
    >>> kt.Formants().predict(pose)[:, :2].round(-1).tolist()
    [[600.0, 1400.0]]
    """
    if not all(callable(getattr(forward, name, None)) for name in ("predict", "jacobian")):
        raise InputError(
            "`forward` must have the methods `predict` and `jacobian`, got a "
            f"{type(forward).__name__}",
            parameter="forward",
            value=forward,
        )
    if not tolerance > 0:
        raise InputError(
            f"`tolerance` must be positive, got {tolerance}", parameter="tolerance", value=tolerance
        )
    if trajectory is False:
        reject_unused_options({"groups": groups}, "with `trajectory=False`")
    domain = build_search_domain(forward, initial, bounds)
    solver = InverseSolver(forward, domain, tolerance)
    values = _validate_targets(
        targets, getattr(forward, "output_names", None), len(solver.output_scale)
    )
    if len(domain.initial) not in (1, len(values)):
        raise InputError(
            f"`initial` must have 1 row or one per target ({len(values)}), got "
            f"{len(domain.initial)}",
            parameter="initial",
            value=len(domain.initial),
        )
    if not domain.has_known_scale:
        solver.limit_tolerance(values)
    has_target = np.isfinite(values).any(axis=1)
    segments = _split_segments(has_target, groups)
    preferred = np.broadcast_to(domain.initial, (len(values), domain.initial.shape[1]))
    inputs, errors = np.full(preferred.shape, np.nan), np.full(len(values), np.nan)
    inputs[has_target], errors[has_target] = solver.solve(preferred[has_target], values[has_target])
    if trajectory is None:
        trajectory = len(domain.initial) == 1 and _is_trajectory(
            values / solver.output_scale, segments
        )
    if trajectory and segments:
        solver.smooth_trajectories(inputs, errors, values, segments)

    is_unreachable = errors > _UNREACHABLE_TOLERANCES * solver.tolerance
    if not return_solution:
        if is_unreachable.any():
            warnings.warn(
                f"{is_unreachable.sum()} of {len(values)} targets are unreachable within the map's "
                f"domain (the first is row {is_unreachable.argmax()}), and got an approximation; "
                "set `return_solution=True` for the residuals",
                stacklevel=2,
            )
        return inputs
    predicted = np.full(values.shape, np.nan)
    if has_target.any():
        predicted[has_target] = np.reshape(
            forward.predict(inputs[has_target]), (has_target.sum(), -1)
        )
    return InverseSolution(
        forward, inputs, values, predicted, errors <= solver.tolerance, is_unreachable, trajectory
    )


def select_output_names(table: Any, output_names: tuple[str, ...]) -> list[str]:
    """Select the outputs for which a table has a column.

    Parameters
    ----------
    table : DataFrame or dict
        Targets, by name.
    output_names : tuple of str
        The map's outputs.

    Returns
    -------
    list of str
        At least one of `output_names`.
    """
    column_keys = {normalize_name(str(column)) for column in table.keys()}  # noqa: SIM118
    names = [name for name in output_names if normalize_name(name) in column_keys]
    if not names:
        source = getattr(table, "attrs", {}).get("source", "`targets`")
        raise InputError(
            f"{source}: has no column for any output of the map; add one of "
            f"{', '.join(output_names)}",
            parameter="targets",
        )
    return names


def _validate_targets(targets: Any, names: tuple[str, ...] | None, output_count: int) -> Array:
    """Convert targets to a matrix with one column per output, and NaN for the free outputs."""
    used_names, columns = None, list(range(output_count))
    if names and hasattr(targets, "keys"):
        used_names = tuple(select_output_names(targets, names))
        columns = [names.index(name) for name in used_names]
    elif output_count == 1 and np.ndim(targets) < 2:
        targets = np.reshape(targets, (-1, 1))
    try:
        used_values = validate_inputs(targets, used_names, len(columns))
    except InputError as error:
        raise InputError(
            str(error).replace("`X`", "`targets`"), parameter="targets", value=error.value
        ) from error
    if np.isinf(used_values).any():
        row = int(np.isinf(used_values).any(axis=1).argmax())
        raise InputError(
            f"`targets` row {row} is infinite; use NaN to leave an output free", parameter="targets"
        )
    values = np.full((len(used_values), output_count), np.nan)
    values[:, columns] = used_values
    return values


def _split_segments(has_target: np.ndarray, groups: Any) -> list[np.ndarray]:
    """Return the indices of each run of consecutive rows that have a target and one label."""
    labels = np.zeros(len(has_target)) if groups is None else np.asarray(groups).astype(str)
    if labels.shape != has_target.shape:
        raise InputError(
            f"`groups` must have one label per target ({len(has_target)}), got shape "
            f"{labels.shape}",
            parameter="groups",
            value=labels.shape,
        )
    rows = np.flatnonzero(has_target)
    is_boundary = (np.diff(rows) > 1) | (labels[rows][1:] != labels[rows][:-1])
    return np.split(rows, np.flatnonzero(is_boundary) + 1) if len(rows) else []


def _is_trajectory(targets: Array, segments: list[np.ndarray]) -> bool:
    """Test whether consecutive targets are much closer than targets in random order would be."""
    segments = [segment for segment in segments if len(segment) >= _MIN_TRAJECTORY_ROWS]
    squared_steps = sum(np.nansum(np.diff(targets[segment], axis=0) ** 2) for segment in segments)
    squared_deviations = sum(
        np.ma.masked_invalid(targets[segment]).var(axis=0).sum() * len(segment)
        for segment in segments
    )
    return bool(squared_steps < _MAX_TRAJECTORY_STEP_RATIO * squared_deviations)
