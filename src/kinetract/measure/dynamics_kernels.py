"""Least-squares fit of a second-order model to one movement, compiled with Numba.

Positions are normalized so that the movement runs from 0 to 1.
"""

import numpy as np

from ..data.arrays import Array
from ..data.kernels import compile_kernel

# Indices into a parameter vector. The velocity is in units of the angular frequency.
POSITION, VELOCITY, TARGET, LOG_FREQUENCY, DAMPING, RAMP, CUBIC = range(7)
_MAX_STEP_SECONDS = 0.0025
_MAX_ITERATIONS, _DIFFERENCE_STEP, _COST_TOLERANCE = 100, 1e-7, 1e-7


@compile_kernel
def integrate_movement(parameters: Array, delay: float, period: float, count: int) -> Array:
    """Integrate x'' = r(t) (-k e - b x' + d e³) by the fourth-order Runge-Kutta method.

    Parameters
    ----------
    parameters : ndarray of shape (7,)
        The initial state and the model.
    delay : float
        Time from the start of the ramp to the first frame, in seconds.
    period : float
        Frame period in seconds.
    count : int
        Number of frames.

    Returns
    -------
    ndarray of shape (count,)
        Position at each frame.
    """
    omega = 2 * np.pi * np.exp(parameters[LOG_FREQUENCY])
    error, velocity = parameters[POSITION] - parameters[TARGET], omega * parameters[VELOCITY]
    k, b = omega**2, 2 * parameters[DAMPING] * omega
    d = parameters[CUBIC] * k / max(error**2, 1e-12)
    step_count = int(np.ceil(period / _MAX_STEP_SECONDS))
    step, ramp = period / step_count, parameters[RAMP]
    positions = np.empty(count)
    positions[0] = parameters[POSITION]
    for frame in range(1, count):
        for substep in range(step_count):
            time = delay + (frame - 1) * period + substep * step
            # The activation is constant within a step, at its value in the middle.
            gain = min(1.0, (time + step / 2) / ramp) if ramp > 0 else 1.0
            velocity_sum = acceleration_sum = 0.0
            stage_error, stage_velocity = error, velocity
            for weight, fraction in ((1.0, 0.5), (2.0, 0.5), (2.0, 1.0), (1.0, 0.0)):
                acceleration = gain * ((d * stage_error**2 - k) * stage_error - b * stage_velocity)
                velocity_sum += weight * stage_velocity
                acceleration_sum += weight * acceleration
                stage_error = error + fraction * step * stage_velocity
                stage_velocity = velocity + fraction * step * acceleration
            error += step * velocity_sum / 6
            velocity += step * acceleration_sum / 6
        positions[frame] = error + parameters[TARGET]
    return positions


@compile_kernel
def refine_parameters(
    parameters: Array, lower: Array, upper: Array, positions: Array, delay: float, period: float
) -> float:
    """Minimize the squared position error by Levenberg-Marquardt steps within bounds.

    Parameters
    ----------
    parameters : ndarray of shape (7,)
        The initial guess, overwritten with the result.
    lower, upper : ndarray of shape (7,)
        Bounds. A parameter with equal bounds is fixed.
    positions : ndarray of shape (n_frames,)
        The observed movement.
    delay, period : float
        As in `integrate_movement`.

    Returns
    -------
    float
        The sum of squared errors.
    """
    size, count = len(parameters), len(positions)
    predicted = integrate_movement(parameters, delay, period, count)
    cost, regularization = _sum_squared_errors(predicted, positions), 1e-2
    jacobian, gradient, trial = np.zeros((size, count)), np.zeros(size), parameters.copy()
    for _ in range(_MAX_ITERATIONS):
        for row in range(size):
            gradient[row] = 0.0
            if lower[row] == upper[row]:
                continue
            shifted = parameters.copy()
            shifted[row] += _DIFFERENCE_STEP
            shifted_prediction = integrate_movement(shifted, delay, period, count)
            for frame in range(count):
                derivative = (shifted_prediction[frame] - predicted[frame]) / _DIFFERENCE_STEP
                jacobian[row, frame] = derivative
                gradient[row] += derivative * (predicted[frame] - positions[frame])
            if (gradient[row] > 0 and parameters[row] <= lower[row]) or (
                gradient[row] < 0 and parameters[row] >= upper[row]
            ):
                gradient[row], jacobian[row] = 0.0, 0.0
        while True:
            update = _solve_normal_equations(jacobian, gradient, regularization)
            for row in range(size):
                trial[row] = min(max(parameters[row] - update[row], lower[row]), upper[row])
            predicted = integrate_movement(trial, delay, period, count)
            trial_cost = _sum_squared_errors(predicted, positions)
            if trial_cost < cost:
                break
            regularization *= 5
            if regularization > 1e8:
                return cost
        for row in range(size):
            parameters[row] = trial[row]
        if cost - trial_cost < _COST_TOLERANCE * cost:
            return trial_cost
        cost, regularization = trial_cost, max(regularization / 5, 1e-10)
    return cost


@compile_kernel
def _sum_squared_errors(predicted: Array, positions: Array) -> float:
    """Return the sum of squared differences; infinite if the integration diverged."""
    total = 0.0
    for frame in range(len(positions)):
        total += (predicted[frame] - positions[frame]) ** 2
    return total if np.isfinite(total) else np.inf


@compile_kernel
def _solve_normal_equations(jacobian: Array, gradient: Array, regularization: float) -> Array:
    """Solve (J Jᵀ + λ diag(J Jᵀ)) x = gradient by Gauss-Jordan elimination.

    Numba's `np.linalg.solve` would add several seconds of compilation for this 7 by 7 system.
    """
    size = len(gradient)
    matrix, solution = np.zeros((size, size)), gradient.copy()
    for row in range(size):
        for column in range(size):
            for frame in range(jacobian.shape[1]):
                matrix[row, column] += jacobian[row, frame] * jacobian[column, frame]
        matrix[row, row] = matrix[row, row] * (1 + regularization) + 1e-12
    for pivot in range(size):
        for row in range(size):
            if row != pivot:
                factor = matrix[row, pivot] / matrix[pivot, pivot]
                solution[row] -= factor * solution[pivot]
                for column in range(size):
                    matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(size):
        solution[row] /= matrix[row, row]
    return solution
