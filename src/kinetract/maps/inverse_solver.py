"""Levenberg-Marquardt iteration for many inverse problems at once, within a map's domain."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..data.arrays import Array
from ..data.errors import InputError
from .inverse_domain import SearchDomain

_MAX_ITERATIONS = 40
_RESTART_COUNT = 8
_BLOCK_ROWS = 2048
# Iteration continues far below the tolerance, so that solutions vary smoothly with the target.
_FINAL_ERROR_FRACTION = 1e-2
_MIN_TOLERANCE_FRACTION, _ZERO_TARGET_FRACTION = 1e-10, 1e-4
_MIN_DAMPING, _INITIAL_DAMPING, _MAX_DAMPING = 1e-10, 1e-2, 1e3
_MAX_STALLED_ITERATIONS = 5
_RELAXATION_FRACTIONS = (0.7, 0.5, 0.3, 0.15)
_ESCAPE_FRACTIONS = (0.03, 0.06, 0.1)
_SMOOTHING_STDS = (8, 4, 2)
_SPIKE_PASS_COUNT = 3
# Mahalanobis distances.
_MIN_SPIKE_DISTANCE, _MIN_JUMP_DISTANCE, _MAX_STEP_LENGTH = 0.1, 0.4, 2.0


class InverseSolver:
    """Searches for inputs whose outputs match the targets.

    Errors are Euclidean norms of the residual, with each output divided by `output_scale`.

    Parameters
    ----------
    forward : ForwardMap
        The map.
    domain : SearchDomain
        The admissible inputs.
    tolerance : float
        The error below which a target counts as reached.

    Attributes
    ----------
    output_scale : ndarray of shape (n_outputs,)
        Standard deviation of each output over the domain.
    """

    def __init__(self, forward: Any, domain: SearchDomain, tolerance: float) -> None:
        self.forward, self.domain, self.tolerance = forward, domain, tolerance
        outputs = self._predict_inside(domain.starts)
        is_valid = np.isfinite(outputs).all(axis=1)
        if not is_valid.any():
            raise InputError(
                "no input within `bounds` is in the map's domain; widen them", parameter="bounds"
            )
        self._starts, self._start_outputs = domain.starts[is_valid], outputs[is_valid]
        std = self._start_outputs.std(axis=0)
        self.output_scale = np.where(std > 0, std, 1.0)
        self._precision = np.linalg.pinv(domain.covariance, hermitian=True)

    def limit_tolerance(self, targets: Array) -> None:
        """Make the tolerance relative to the targets where they are smaller than `output_scale`.

        Over an assumed domain, the outputs can vary by far more than the targets' magnitude.

        Parameters
        ----------
        targets : ndarray of shape (n_targets, n_outputs)
            Requested outputs; NaN leaves an output free.
        """
        magnitudes = np.abs(np.nan_to_num(targets)).max(axis=0, initial=0)
        # A target such as sin(pi) is zero apart from rounding error, and sets no scale.
        fractions = (magnitudes / self.output_scale)[magnitudes > 1e-12 * magnitudes.max()]
        fraction = fractions.min() if len(fractions) else _ZERO_TARGET_FRACTION
        self.tolerance *= float(np.clip(fraction, _MIN_TOLERANCE_FRACTION, 1))

    def solve(self, initial: Array, targets: Array) -> tuple[Array, Array]:
        """Solve each row independently, with restarts where the search from `initial` fails.

        Parameters
        ----------
        initial : ndarray of shape (n_targets, n_inputs)
            The preferred inputs.
        targets : ndarray of shape (n_targets, n_outputs)
            Requested outputs; NaN leaves an output free.

        Returns
        -------
        inputs : ndarray of shape (n_targets, n_inputs)
            The solutions.
        errors : ndarray of shape (n_targets,)
            Their errors.
        """
        inputs, errors = self._minimize(initial, targets)
        restarted_rows = rows = np.flatnonzero(errors > self.tolerance)
        start_indices = self._find_nearest_starts(targets[rows])
        for rank in range(start_indices.shape[1]):
            candidates, new_errors = self._minimize(
                self._starts[start_indices[:, rank]], targets[rows]
            )
            is_better = new_errors < errors[rows]
            inputs[rows[is_better]], errors[rows[is_better]] = (
                candidates[is_better],
                new_errors[is_better],
            )
            is_unsolved = errors[rows] > self.tolerance
            rows, start_indices = rows[is_unsolved], start_indices[is_unsolved]
        # A restart ends anywhere on the solution set; move along it toward the preferred inputs.
        rows = np.setdiff1d(restarted_rows, rows)
        for fraction in _RELAXATION_FRACTIONS:
            anchors = inputs[rows] + fraction * (initial[rows] - inputs[rows])
            self._move_toward(anchors, initial[rows], rows, inputs, errors, targets)
        return inputs, errors

    def smooth_trajectories(
        self, inputs: Array, errors: Array, targets: Array, segments: list[np.ndarray]
    ) -> None:
        """Replace solutions, in place, by equally accurate ones nearer to their neighbors in time.

        Parameters
        ----------
        inputs, errors : ndarray
            The results of `solve`.
        targets : ndarray of shape (n_targets, n_outputs)
            Requested outputs.
        segments : list of ndarray of int
            The row indices of each trajectory, in time order.
        """
        rows = np.concatenate(segments)
        self._follow_branches(segments, inputs, errors, targets)
        for std in _SMOOTHING_STDS:
            anchors = np.concatenate(
                [
                    gaussian_filter1d(inputs[segment], std, axis=0, mode="nearest")
                    for segment in segments
                ]
            )
            self._move_toward(anchors, anchors, rows, inputs, errors, targets)
        # Where the map is discontinuous, a spike remains until it is solved from a neighbor.
        neighbors = np.concatenate(
            [np.stack([segment[:-2], segment[1:-1], segment[2:]], axis=1) for segment in segments]
        )
        for side in (0, 2) * _SPIKE_PASS_COUNT:
            midpoints = inputs[neighbors[:, ::2]].mean(axis=1)
            squared_distances = self._compute_squared_lengths(inputs[neighbors[:, 1]] - midpoints)
            is_spike = squared_distances > _MIN_SPIKE_DISTANCE**2
            spikes = neighbors[is_spike]
            self._move_toward(
                inputs[spikes[:, side]], midpoints[is_spike], spikes[:, 1], inputs, errors, targets
            )

    def _follow_branches(
        self, segments: list[np.ndarray], inputs: Array, errors: Array, targets: Array
    ) -> None:
        """Remove jumps between solution branches by continuing each row's predecessor."""
        has_predecessor = np.zeros(len(inputs) + 1, dtype=bool)
        has_predecessor[np.concatenate([segment[1:] for segment in segments])] = True
        rows = np.flatnonzero(has_predecessor)
        while len(rows):
            squared_steps = self._compute_squared_lengths(inputs[rows] - inputs[rows - 1])
            rows = rows[squared_steps > _MIN_JUMP_DISTANCE**2]
            previous = inputs[rows - 1]
            rows = self._move_toward(previous, previous, rows, inputs, errors, targets) + 1
            rows = rows[has_predecessor[rows]]

    def _move_toward(
        self,
        starts: Array,
        anchors: Array,
        rows: np.ndarray,
        inputs: Array,
        errors: Array,
        targets: Array,
    ) -> np.ndarray:
        """Solve `rows` from `starts`; keep solutions nearer to `anchors`, and return their rows."""
        candidates, new_errors = self._minimize(starts, targets[rows])
        new_distances = self._compute_squared_lengths(candidates - anchors)
        distances = self._compute_squared_lengths(inputs[rows] - anchors)
        is_accepted = (new_errors <= np.maximum(errors[rows], self.tolerance)) & (
            new_distances < distances
        )
        inputs[rows[is_accepted]], errors[rows[is_accepted]] = (
            candidates[is_accepted],
            new_errors[is_accepted],
        )
        return rows[is_accepted]

    def _compute_squared_lengths(self, steps: Array) -> Array:
        """Return the squared Mahalanobis length of each row."""
        return np.maximum(np.vecdot(steps @ self._precision, steps), 1e-300)

    def _find_nearest_starts(self, targets: Array) -> np.ndarray:
        """Return the indices of the starts whose outputs are nearest to each target, in order."""
        indices = np.empty((len(targets), min(_RESTART_COUNT, len(self._starts))), dtype=np.intp)
        for index, target in enumerate(targets):
            distances = np.nansum(((self._start_outputs - target) / self.output_scale) ** 2, axis=1)
            indices[index] = np.argsort(distances)[: indices.shape[1]]
        return indices

    def _minimize(self, starts: Array, targets: Array) -> tuple[Array, Array]:
        """Minimize each row's error from `starts`, in blocks of rows to bound memory."""
        inputs, errors = starts.copy(), np.empty(len(starts))
        for start in range(0, len(starts), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            errors[block] = self._iterate(inputs[block], targets[block])
            if not self.domain.has_known_scale:
                errors[block] = self._iterate(inputs[block], targets[block], is_scale_free=True)
        # A short move escapes a discontinuity or the domain's boundary without changing branch.
        for fraction, point in zip(_ESCAPE_FRACTIONS, self._starts, strict=False):
            rows = np.flatnonzero(errors > self.tolerance)
            if not len(rows):
                break
            candidates = inputs[rows] + fraction * (point - inputs[rows])
            new_errors = self._iterate(candidates, targets[rows])
            is_better = new_errors < errors[rows]
            inputs[rows[is_better]] = candidates[is_better]
            errors[rows[is_better]] = new_errors[is_better]
        return inputs, errors

    def _iterate(self, inputs: Array, targets: Array, *, is_scale_free: bool = False) -> Array:
        """Update `inputs` in place by steps that lower the error and stay in the domain.

        With `is_scale_free`, the damping is relative to the Jacobian, steps have no length limit,
        and iteration continues until it stalls.
        """
        final_error = 0.0 if is_scale_free else self.tolerance * _FINAL_ERROR_FRACTION
        max_step_length = np.inf if is_scale_free else _MAX_STEP_LENGTH
        residuals, errors = self._evaluate(inputs, targets)
        jacobians = np.zeros((*targets.shape, inputs.shape[1]))
        damping = np.full(len(inputs), _INITIAL_DAMPING)
        stall_counts = np.zeros(len(inputs), dtype=int)
        is_stale, has_moved = np.ones(len(inputs), dtype=bool), np.zeros(len(inputs), dtype=bool)
        for _ in range(_MAX_ITERATIONS):
            is_active = np.isfinite(errors) & (errors > final_error)
            is_active &= (damping < _MAX_DAMPING) & (stall_counts < _MAX_STALLED_ITERATIONS)
            if not is_active.any():
                break
            if (is_requested := is_active & is_stale).any():
                has_moved[is_requested] = False
                jacobians[is_requested] = self._compute_jacobians(
                    inputs[is_requested], targets[is_requested]
                )
            rows = np.flatnonzero(is_active)
            ridge = damping[rows, None]
            if is_scale_free:
                variances = np.vecdot(jacobians[rows] @ self.domain.covariance, jacobians[rows])
                ridge = ridge * np.where(variances > 0, variances, 1.0)
            candidates = self._take_step(
                inputs[rows], jacobians[rows], residuals[rows], ridge, max_step_length
            )
            new_residuals, new_errors = self._evaluate(candidates, targets[rows])
            is_better = new_errors < errors[rows]
            stall_counts[rows] = np.where(
                new_errors < 0.98 * errors[rows], 0, stall_counts[rows] + 1
            )
            # A Broyden update is much cheaper than a Jacobian, and suffices while the error halves.
            has_moved[rows] |= is_better
            is_stale[rows] = has_moved[rows] & ~(new_errors < 0.5 * errors[rows])
            damping[rows] = np.where(
                is_better,
                np.maximum(damping[rows] / 10, _MIN_DAMPING),
                np.maximum(damping[rows] * 10, _INITIAL_DAMPING),
            )
            accepted = rows[is_better]
            steps = candidates[is_better] - inputs[accepted]
            mismatch = (
                residuals[accepted]
                - new_residuals[is_better]
                - np.matvec(jacobians[accepted], steps)
            )
            directions = steps @ self._precision / self._compute_squared_lengths(steps)[:, None]
            jacobians[accepted] += mismatch[:, :, None] * directions[:, None, :]
            inputs[accepted], errors[accepted] = candidates[is_better], new_errors[is_better]
            residuals[accepted] = new_residuals[is_better]
        return errors

    def _take_step(
        self, inputs: Array, jacobians: Array, residuals: Array, damping: Array, max_length: float
    ) -> Array:
        """Return ``x + C Jᵀ (J C Jᵀ + λI)⁻¹ r``, pinning each input that would cross a limit."""
        lower, upper = self.domain.lower, self.domain.upper
        covariances = np.tile(self.domain.covariance, (len(inputs), 1, 1))
        min_variances = 1e-9 * np.diag(self.domain.covariance)
        offsets = np.zeros_like(inputs)
        ridge = damping[:, :, None] * np.eye(residuals.shape[1])
        result, rows = inputs.copy(), np.arange(len(inputs))
        for _ in range(inputs.shape[1] + 1):
            gain = covariances[rows] @ jacobians[rows].mT
            remainder = residuals[rows] - np.matvec(jacobians[rows], offsets[rows])
            weights = np.linalg.solve(jacobians[rows] @ gain + ridge[rows], remainder[..., None])
            result[rows] = inputs[rows] + offsets[rows] + (gain @ weights)[..., 0]
            variances = np.diagonal(covariances[rows], axis1=1, axis2=2)
            excess = np.abs(result[rows] - result[rows].clip(lower, upper))
            excess = np.divide(
                excess**2, variances, out=np.zeros_like(excess), where=variances > min_variances
            )
            is_violated = excess.any(axis=1)
            rows, columns = rows[is_violated], excess[is_violated].argmax(axis=1)
            if not len(rows):
                break
            # Condition the step on the worst input being at its limit.
            limits = result[rows, columns].clip(lower[columns], upper[columns])
            cross_covariance = covariances[rows, columns]
            regression = cross_covariance / covariances[rows, columns, columns][:, None]
            offsets[rows] += (
                regression * (limits - inputs[rows, columns] - offsets[rows, columns])[:, None]
            )
            covariances[rows] -= regression[:, :, None] * cross_covariance[:, None, :]
        steps = result.clip(lower, upper) - inputs
        # Near a singularity, a full step would land on a distant branch.
        fractions = np.minimum(max_length / np.sqrt(self._compute_squared_lengths(steps)), 1)
        return inputs + fractions[:, None] * steps

    def _compute_jacobians(self, inputs: Array, targets: Array) -> Array:
        """Return the scaled Jacobians, with zero rows for the free outputs."""
        jacobians = np.reshape(self.forward.jacobian(inputs), (*targets.shape, -1))
        is_used = np.isfinite(jacobians) & np.isfinite(targets)[..., None]
        return np.where(is_used, jacobians / self.output_scale[:, None], 0.0)

    def _evaluate(self, inputs: Array, targets: Array) -> tuple[Array, Array]:
        """Return the scaled residuals and their norms, which are infinite outside the domain."""
        residuals = (targets - self._predict_inside(inputs)) / self.output_scale
        residuals[np.isnan(targets)] = 0
        errors = np.linalg.norm(residuals, axis=1)
        return residuals, np.where(np.isnan(errors), np.inf, errors)

    def _predict_inside(self, inputs: Array) -> Array:
        """Return the outputs, with NaN for inputs outside the map's domain."""
        if hasattr(self.forward, "predict_inside"):
            return self.forward.predict_inside(inputs)
        outputs = np.array(self.forward.predict(inputs), dtype=np.float64).reshape(len(inputs), -1)
        if hasattr(self.forward, "outside"):
            outputs[self.forward.outside(inputs)] = np.nan
        return outputs
