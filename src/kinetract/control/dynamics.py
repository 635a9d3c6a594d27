"""The task-dynamic control law of Saltzman and Munhall (1989), for one frame."""

import math

import numpy as np

from ..data.arrays import Array
from ..data.kernels import compile_kernel
from .blending import ControlSchedule


@compile_kernel
def compute_acceleration(
    frame: int,
    schedule: ControlSchedule,
    plant_parameters: tuple[Array, Array, Array, Array],
    state: tuple[Array, Array, Array],
    q: Array,
    v: Array,
    acceleration: Array,
) -> None:
    """Compute the articulator acceleration q̈ of one frame.

    The control law is::

        q̈ = J♯(z̈ − J̇v) + (Γ − J♯J)(−2Ωv) + (I − Γ)(−Ω²(q − q₀) − 2Ωv)
          = r + J♯(z̈ − J̇v + 2JΩv),  with r = −2Ωv − (I − Γ)Ω²(q − q₀)

    where z̈ is the acceleration of the task springs, J the Jacobian of the active tasks, Γ the
    gate, Ω the rest rates and q₀ the neutral pose. The weighted pseudo-inverse J♯ is applied by
    Gram-Schmidt orthogonalization of the rows of J.

    Parameters
    ----------
    frame : int
        Frame index.
    schedule : ControlSchedule
        Blended gesture parameters.
    plant_parameters : tuple of ndarray
        The plant's `neutral`, `rest_rates`, `coupling` and `ridges`.
    state : tuple of ndarray
        Tasks, Jacobian and drift J̇v, from `Plant.update_task_state`.
    q, v : ndarray of shape (n_articulators,)
        Positions and velocities, in the plant's internal units.
    acceleration : ndarray of shape (n_articulators,)
        Output buffer.
    """
    neutral, rates, coupling, ridges = plant_parameters
    tasks, jacobian, drift = state
    task_count, n = jacobian.shape
    rows = np.zeros(
        (task_count, n + task_count)
    )  # a weighted row of J, augmented by its ridge term
    solution = np.zeros(n + task_count)
    for i in range(task_count):
        if schedule.activation[frame, i] == 0:
            continue
        row = rows[i]
        residual = -schedule.stiffness[frame, i] * (tasks[i] - schedule.target[frame, i]) - drift[i]
        articulator_count, inverse_weight_sum = 0, 0.0
        for j in range(n):
            residual -= schedule.damping[frame, i] * jacobian[i, j] * v[j]
            if schedule.usage_mask[frame, i, j]:
                residual += 2 * jacobian[i, j] * rates[j] * v[j]
                articulator_count, inverse_weight_sum = (
                    articulator_count + 1,
                    inverse_weight_sum + 1 / schedule.weight[frame, j],
                )
                for k in range(n):
                    row[k] += jacobian[i, j] / math.sqrt(schedule.weight[frame, j]) * coupling[j, k]
        row[n + i] = math.sqrt(ridges[i] * inverse_weight_sum / articulator_count)
        residual -= _compute_dot(row, solution)
        squared_norm = _compute_dot(row, row)
        for previous in range(i):
            _add_scaled(row, -_compute_dot(row, rows[previous]), rows[previous])
        length = math.sqrt(_compute_dot(row, row))
        # Skip a task that is linearly dependent on earlier ones or has a zero Jacobian row.
        inverse_length = 0.0 if length**2 <= 1e-20 * squared_norm else 1 / length
        for k in range(n + task_count):
            row[k] *= inverse_length
        _add_scaled(solution, residual * inverse_length, row)

    for j in range(n):
        gate = schedule.gate[frame, j]
        acceleration[j] = -rates[j] * (2 * v[j] + (1 - gate) * rates[j] * (q[j] - neutral[j]))
        if gate > 0:
            acceleration[j] += _compute_dot(coupling[j], solution) / math.sqrt(
                schedule.weight[frame, j]
            )


@compile_kernel
def _compute_dot(a: Array, b: Array) -> float:
    """Return the dot product of two short vectors."""
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@compile_kernel
def _add_scaled(output: Array, factor: float, values: Array) -> None:
    """Add `factor * values` to `output` in place."""
    for k in range(len(output)):
        output[k] += factor * values[k]
