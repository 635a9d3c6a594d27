"""CASY's kinematics: eight articulators to six constriction tasks, in decimetres and radians.

Points are complex numbers, with x towards the lips, y upwards and the origin at the jaw's hinge.
"""

from typing import Any

import numpy as np

from ..data.arrays import Array

ARTICULATORS = ("LX", "JA", "UY", "LY", "CL", "CA", "TL", "TA")
TASKS = ("PRO", "LA", "TBCL", "TBCD", "TTCL", "TTCD")
ANGLES = frozenset({"JA", "CA", "TA", "TBCL", "TTCL"})

MILLIMETER = 0.01
DEGREE = np.pi / 180
ARTICULATOR_FACTORS = np.array([DEGREE if name in ANGLES else MILLIMETER for name in ARTICULATORS])
TASK_FACTORS = np.array([DEGREE if name in ANGLES else MILLIMETER for name in TASKS])

CASY_UNIT_DM = 1 / 1120  # CASY's length unit, in decimeters
NEUTRAL = np.array(
    [
        102 * CASY_UNIT_DM,
        np.pi / 2 - 0.28,
        -11 * CASY_UNIT_DM,
        11 * CASY_UNIT_DM,
        856 * CASY_UNIT_DM,
        -0.21,
        350 * CASY_UNIT_DM,
        0.0,
    ]
)
WALL_CENTER = (822 - 511j) * CASY_UNIT_DM
WALL_RADIUS = 448 * CASY_UNIT_DM
BODY_RADIUS = 224 * CASY_UNIT_DM
JAW_LENGTH = 1264 * CASY_UNIT_DM
UPPER_TEETH = -1281 * CASY_UNIT_DM * np.cos(1.382)
# The blade rotates as the tongue body moves away from the hinge.
BLADE_ROTATION_GAIN = 4.48
BLADE_REFERENCE_LENGTH = 950 * CASY_UNIT_DM

for _constant in (ARTICULATOR_FACTORS, TASK_FACTORS, NEUTRAL):
    _constant.flags.writeable = False


def compute_kinematics(q: Any, v: Any, tasks: Array, jacobian: Array, drift: Array) -> None:
    """Compute the tasks z(q), the Jacobian J = dz/dq and the drift (dJ/dt) v.

    All arguments may have an additional last axis over poses. Units are decimeters and radians.

    Parameters
    ----------
    q, v : ndarray of shape (8,)
        Articulator positions and velocities.
    tasks, jacobian, drift : ndarray of shapes (6,), (6, 8) and (6,)
        Output buffers, which must be initialized to zero.
    """
    lx, ja, uy, ly, cl, ca, tl, ta = q
    _, v_ja, _, _, v_cl, v_ca, v_tl, v_ta = v

    tasks[0] = lx
    jacobian[0, 0] = 1.0
    tasks[1] = UPPER_TEETH + JAW_LENGTH * np.cos(ja) + uy - ly
    jacobian[1, 1] = -JAW_LENGTH * np.sin(ja)
    jacobian[1, 2] = 1.0
    jacobian[1, 3] = -1.0
    drift[1] = -JAW_LENGTH * np.cos(ja) * v_ja**2

    # The tongue is a chain of three links: hinge to body centre, to the body's rim, to the tip.
    # Each is a length, an angle from straight down, and their rates, and each has a column of
    # derivatives by JA, CL, CA, TL and TA.
    blade_angle = ja + ta + BLADE_ROTATION_GAIN * (cl - BLADE_REFERENCE_LENGTH)
    to_body = -1j * np.exp(1j * (ja + ca))
    rim = -1j * BODY_RADIUS * np.exp(1j * (ja + 0.55 * np.pi))
    to_tip = -1j * np.exp(1j * blade_angle)
    body_rate = v_ja + v_ca
    blade_rate = v_ja + v_ta + BLADE_ROTATION_GAIN * v_cl

    for is_tip in range(2):
        blade = is_tip * to_tip
        point = cl * to_body - WALL_CENTER + is_tip * rim + tl * blade
        derivatives = (
            1j * (point + WALL_CENTER),
            to_body + 1j * BLADE_ROTATION_GAIN * tl * blade,
            1j * cl * to_body,
            blade,
            1j * tl * blade,
        )
        velocity = (
            derivatives[0] * v_ja
            + derivatives[1] * v_cl
            + derivatives[2] * v_ca
            + derivatives[3] * v_tl
            + derivatives[4] * v_ta
        )
        acceleration = (
            to_body * body_rate * (2j * v_cl - cl * body_rate)
            - is_tip * rim * v_ja**2
            + blade * blade_rate * (2j * v_tl - tl * blade_rate)
        )

        location_index, degree_index = 2 + 2 * is_tip, 3 + 2 * is_tip
        radius = np.abs(point)
        # The branch cut points straight down, where no constriction lies.
        tasks[location_index] = np.pi / 2 + np.arctan2(-point.real, point.imag)
        tasks[degree_index] = WALL_RADIUS - (1 - is_tip) * BODY_RADIUS - radius
        for link, articulator in enumerate((1, 4, 5, 6, 7)):
            relative_derivative = derivatives[link] / point
            jacobian[location_index, articulator] = relative_derivative.imag
            jacobian[degree_index, articulator] = -radius * relative_derivative.real
        relative_velocity, relative_acceleration = velocity / point, acceleration / point
        drift[location_index] = (
            relative_acceleration.imag - 2 * relative_velocity.real * relative_velocity.imag
        )
        drift[degree_index] = -radius * (relative_acceleration.real + relative_velocity.imag**2)


def evaluate_kinematics(
    poses: Array, velocities: Array | None = None
) -> tuple[Array, Array, Array]:
    """Apply `compute_kinematics` to a batch of poses.

    Parameters
    ----------
    poses : ndarray of shape (n_poses, 8)
        Articulator values in decimeters and radians.
    velocities : ndarray of shape (n_poses, 8), optional
        Their rates per second; zero by default.

    Returns
    -------
    tasks : ndarray of shape (n_poses, 6)
        Task values in decimeters and radians.
    jacobians : ndarray of shape (n_poses, 6, 8)
        Derivatives of the tasks with respect to the articulators.
    drifts : ndarray of shape (n_poses, 6)
        Task accelerations at constant articulator velocity, (dJ/dt) v.
    """
    n = len(poses)
    tasks, jacobians, drifts = np.zeros((n, 6)), np.zeros((n, 6, 8)), np.zeros((n, 6))
    batch_size = 4096  # keeps the temporaries in the processor's cache
    with np.errstate(invalid="ignore", divide="ignore"):
        for start in range(0, n, batch_size):
            rows = slice(start, start + batch_size)
            v = np.zeros(8) if velocities is None else velocities[rows].T
            outputs = tasks[rows].T, jacobians[rows].transpose(1, 2, 0), drifts[rows].T
            compute_kinematics(poses[rows].T, v, *outputs)
    return tasks, jacobians, drifts
