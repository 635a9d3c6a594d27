"""CASY's midsagittal outline, in millimetres, as complex points from the glottis to the lips."""

import cmath
import math

import numpy as np

from ..data.arrays import Array
from ..data.kernels import compile_kernel
from .kinematics import BLADE_REFERENCE_LENGTH, BLADE_ROTATION_GAIN, MILLIMETER

CASY_UNIT_MM = 1 / 11.2  # CASY's unit of length
UPPER_VERTEX_COUNT = 57
LOWER_VERTEX_COUNT = 60

HINGE = (200 + 1700j) * CASY_UNIT_MM
HYOID = (800 + 830j) * CASY_UNIT_MM
UVULA = (618 + 1392j) * CASY_UNIT_MM
SOFT_PALATE = (704 + 1495j) * CASY_UNIT_MM
HARD_PALATE = (986 + 1637j) * CASY_UNIT_MM
ALVEOLAR_RIDGE = (1326 + 1512j) * CASY_UNIT_MM
UPPER_TEETH = (1438 + 1470j) * CASY_UNIT_MM
BODY_RADIUS = 230 * CASY_UNIT_MM
TIP_RADIUS = 20 * CASY_UNIT_MM

# Weights of four control points for the 17 vertices of a curve: for a Bézier curve, and for the
# cubic that interpolates all four.
_STEPS = np.linspace(0, 1, 17)
_BEZIER_BASIS = np.column_stack(
    [math.comb(3, k) * _STEPS**k * (1 - _STEPS) ** (3 - k) for k in range(4)]
)
_CUBIC_BASIS = np.vander(_STEPS, 4) @ np.linalg.inv(np.vander(np.linspace(0, 1, 4), 4))
_CUBIC_BASIS[[0, -1]] = np.eye(4)[[0, -1]]

_VELUM_CONTROLS = np.array(
    [UVULA, (648 + 1380j) * CASY_UNIT_MM, (667 + 1457j) * CASY_UNIT_MM, SOFT_PALATE]
)
_FIXED_UPPER = np.concatenate(
    [
        np.array([748 + 530j, 718 + 703j, 618 + 703j]) * CASY_UNIT_MM,
        [UVULA],
        _BEZIER_BASIS @ _VELUM_CONTROLS,
        _BEZIER_BASIS[1:]
        @ [SOFT_PALATE, (760 + 1567j) * CASY_UNIT_MM, (883 + 1630j) * CASY_UNIT_MM, HARD_PALATE],
        _BEZIER_BASIS[1:]
        @ [
            HARD_PALATE,
            (1147 + 1634j) * CASY_UNIT_MM,
            (1257 + 1571j) * CASY_UNIT_MM,
            ALVEOLAR_RIDGE,
        ],
        [UPPER_TEETH],
    ]
)
_LIP_FLARE = 70 * CASY_UNIT_MM * cmath.exp(0.25j * math.pi)


@compile_kernel
def _make_unit_vector(angle: float) -> complex:
    """Return exp(i * angle)."""
    return complex(math.cos(angle), math.sin(angle))


@compile_kernel
def _find_tangent_point(center: complex, radius: float, offset: complex) -> complex:
    """Return the point at which a line from `center + offset` is tangent to the circle."""
    cosine = radius / max(abs(offset), radius)
    return center + radius * _make_unit_vector(cmath.phase(offset) - math.acos(cosine))


@compile_kernel
def _trace_arc(
    lower: np.ndarray, start_index: int, center: complex, radius: float, end: complex
) -> None:
    """Write 16 vertices after `start_index` that follow the circle to `end`."""
    start = lower[start_index]
    angle = cmath.phase(start - center)
    sweep = (cmath.phase(end - center) - angle + math.pi) % (2 * math.pi) - math.pi
    second_point = center + radius * _make_unit_vector(angle + sweep / 3)
    third_point = center + radius * _make_unit_vector(angle + 2 * sweep / 3)
    for step in range(1, 17):
        a, b, c, d = (
            _CUBIC_BASIS[step, 0],
            _CUBIC_BASIS[step, 1],
            _CUBIC_BASIS[step, 2],
            _CUBIC_BASIS[step, 3],
        )
        lower[start_index + step] = a * start + b * second_point + c * third_point + d * end


@compile_kernel
def trace_outline(q: Array, velum: float, upper: np.ndarray, lower: np.ndarray) -> None:
    """Compute the upper and lower outline of one pose.

    Parameters
    ----------
    q : ndarray of shape (8,)
        Articulator values in decimeters and radians.
    velum : float
        Velum opening NA.
    upper, lower : ndarray of complex, shapes (57,) and (60,)
        Output buffers for the vertices, in mm.
    """
    lx, uy, ly = q[0] / MILLIMETER, q[2] / MILLIMETER, q[3] / MILLIMETER
    cl, tl = q[4] / MILLIMETER, q[6] / MILLIMETER
    jaw = q[1] - math.pi / 2
    blade = jaw + q[7] + BLADE_ROTATION_GAIN * (q[4] - BLADE_REFERENCE_LENGTH)

    for vertex in range(54):
        upper[vertex] = _FIXED_UPPER[vertex]
    velum_offset = 2.5 * math.sqrt(10 * max(velum, 0.0)) * _make_unit_vector(-math.pi / 4)
    for step in range(17):
        upper[4 + step] += _BEZIER_BASIS[step, 0] * velum_offset
    upper[54] = UPPER_TEETH + complex(20 * CASY_UNIT_MM, uy)
    upper[55] = UPPER_TEETH + complex(lx, uy)
    upper[56] = upper[55] + _LIP_FLARE

    body = HINGE + cl * _make_unit_vector(jaw + q[5])
    tip = body + BODY_RADIUS * _make_unit_vector(jaw + 1.7279) + tl * _make_unit_vector(blade)
    hyoid_tangent = _find_tangent_point(body, BODY_RADIUS, HYOID - body) - HYOID
    root = (
        HYOID
        + hyoid_tangent / 2
        - 0.56j * hyoid_tangent * (1 - 384 * CASY_UNIT_MM / abs(hyoid_tangent))
    )
    lower[0], lower[1], lower[2] = (
        (925 + 530j) * CASY_UNIT_MM,
        (750 + 756j) * CASY_UNIT_MM,
        (750 + 830j) * CASY_UNIT_MM,
    )
    lower[3], lower[4], lower[5] = HYOID, root, _find_tangent_point(body, BODY_RADIUS, root - body)

    normal = _make_unit_vector((blade + math.pi) / 2 + 0.004 * (tl - 350 * CASY_UNIT_MM))
    blade_start = body + BODY_RADIUS * normal
    tip_offset = (tip - blade_start) * normal.conjugate()
    blade_radius = (abs(tip_offset) ** 2 - TIP_RADIUS**2) / (2 * (tip_offset.real + TIP_RADIUS))
    _trace_arc(lower, 5, body, BODY_RADIUS, blade_start)
    _trace_arc(lower, 21, blade_start + blade_radius * normal, abs(blade_radius), tip)

    teeth = HINGE + 1264 * CASY_UNIT_MM * _make_unit_vector(jaw)
    gum = teeth - 230 * CASY_UNIT_MM * _make_unit_vector(jaw + 1.2566)
    x = teeth.real - 25 * CASY_UNIT_MM - 0.75 * (teeth - tip).real
    if x > gum.real:
        floor = gum + (teeth - gum) * min(1.0, (x - gum.real) / (teeth - gum).real)
        gum = floor  # a repeated vertex keeps the count fixed
    else:
        floor = complex(x, gum.imag)
    floor_offset = floor - tip
    under_tip = _find_tangent_point(
        tip, TIP_RADIUS, complex(abs(floor_offset.real), abs(floor_offset.imag))
    )
    _trace_arc(lower, 37, tip, TIP_RADIUS, under_tip)
    lower[54], lower[55], lower[56] = floor, gum, teeth
    lower[57] = teeth + complex(20 * CASY_UNIT_MM, ly)
    lower[58] = teeth + complex(lx, ly)
    lower[59] = lower[58] + _LIP_FLARE.conjugate()


@compile_kernel
def _trace_batch(poses: Array, velum: Array, upper: np.ndarray, lower: np.ndarray) -> None:
    """Apply `trace_outline` to each pose."""
    for row in range(len(poses)):
        trace_outline(poses[row], velum[row], upper[row], lower[row])


def compute_outlines(poses: Array, velum: Array) -> tuple[Array, Array]:
    """Compute the outlines of a batch of poses.

    Parameters
    ----------
    poses : ndarray of shape (n_poses, 8)
        Articulator values in decimeters and radians.
    velum : ndarray of shape (n_poses,)
        Velum opening NA.

    Returns
    -------
    upper, lower : ndarray of shapes (n_poses, 57, 2) and (n_poses, 60, 2)
        Vertices from glottis to lips, in mm.
    """
    upper, lower = (
        np.empty((len(poses), UPPER_VERTEX_COUNT, 2)),
        np.empty((len(poses), LOWER_VERTEX_COUNT, 2)),
    )
    _trace_batch(poses, velum, upper.view(complex)[..., 0], lower.view(complex)[..., 0])
    return upper, lower
