"""The airway of each frame, as sound synthesis needs it: tubes, constriction and front cavity.

The tubes are those of `Formants`. The constriction areas come from LA, TTCD and TBCD, because
contact in the outline differs from a task value of 0 by up to 2 mm, which is the whole difference
between a stop and a fricative. Lengths are in mm and areas in mm².
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.kernels import compile_kernel
from .acoustics import MAX_TUBES, resample_tubes
from .area import MAX_GRID_LINES, compute_area_function, find_section_index
from .kinematics import MILLIMETER, NEUTRAL, WALL_CENTER, WALL_RADIUS, evaluate_kinematics
from .outline import HINGE, LOWER_VERTEX_COUNT, UPPER_TEETH, UPPER_VERTEX_COUNT, trace_outline

LIPS, TIP, BODY = range(3)
CLOSED_AREA = 1e-3
# Area a*d + b*d**2 of a constriction of degree d, as (a, b) for LIPS, TIP and BODY.
_AREA_COEFFICIENTS = np.array([[9.0, 2.0], [7.0, 2.5], [6.0, 1.0]])
_MIN_SECTION_AREA = 6.0  # contact in the outline alone does not close the airway
_PALATE_CENTER = HINGE + WALL_CENTER / MILLIMETER
_PALATE_RADIUS = WALL_RADIUS / MILLIMETER
# A tongue-body constriction ends where it has widened by this area, or at this distance.
_OUTLET_AREA, _MAX_CHANNEL_LENGTH = 30.0, 20.0
_NEUTRAL_PROTRUSION = NEUTRAL[0] / MILLIMETER
_PORT_AREA_GAIN = 2000.0  # 80 mm² at TADA's nasal target, VEL = 0.2


class Airway(NamedTuple):
    """The airway over time. Each field has one row per frame.

    Attributes
    ----------
    tubes, tube_counts : ndarray
        Tube areas from glottis to lips, and their number; 0 if the pose has no area function.
    articulator : ndarray of int
        `LIPS`, `TIP` or `BODY`, whichever forms the narrowest constriction.
    constriction_area, constriction_position : ndarray
        Its area, and its distance from the glottis.
    cavity_area, cavity_length : ndarray
        The cavity between the constriction and the incisors.
    lip_area, lip_length : ndarray
        The lip opening, and the protrusion beyond the neutral pose.
    port_area : ndarray
        The velopharyngeal opening.
    """

    tubes: Array
    tube_counts: np.ndarray
    articulator: np.ndarray
    constriction_area: Array
    constriction_position: Array
    cavity_area: Array
    cavity_length: Array
    lip_area: Array
    lip_length: Array
    port_area: Array


def compute_airway(poses: Array, velum: Array) -> Airway:
    """Compute the airway of each frame.

    Parameters
    ----------
    poses : ndarray of shape (n_frames, 8)
        Articulator values in decimeters and radians.
    velum : ndarray of shape (n_frames,)
        Velum opening NA.

    Returns
    -------
    Airway
        Lengths in mm and areas in mm².
    """
    frame_count = len(poses)
    protrusion, lip_degree, body_angle, body_degree, tip_angle, tip_degree = evaluate_kinematics(
        poses
    )[0].T
    degrees = np.maximum(np.column_stack([lip_degree, tip_degree, body_degree]) / MILLIMETER, 0)
    linear, quadratic = _AREA_COEFFICIENTS.T
    areas = np.maximum(degrees * (linear + quadratic * degrees), CLOSED_AREA)
    articulator = areas.argmin(axis=1)  # of two closures, the anterior one
    airway = Airway(
        tubes=np.ones((frame_count, MAX_TUBES)),
        tube_counts=np.zeros(frame_count, dtype=np.int64),
        articulator=articulator,
        constriction_area=areas.min(axis=1),
        constriction_position=np.zeros(frame_count),
        cavity_area=np.ones(frame_count),
        cavity_length=np.zeros(frame_count),
        lip_area=areas[:, LIPS].copy(),
        lip_length=np.maximum(protrusion / MILLIMETER - _NEUTRAL_PROTRUSION, 0),
        port_area=_PORT_AREA_GAIN * np.maximum(velum, 0) ** 2,
    )
    _measure_frames(poses, velum, np.where(articulator == TIP, tip_angle, body_angle), airway)
    return airway


@compile_kernel
def _measure_frames(poses: Array, velum: Array, angles: Array, airway: Airway) -> None:
    """Write the fields of `airway` that depend on the outline. `angles` are TTCL or TBCL."""
    upper = np.empty(UPPER_VERTEX_COUNT, np.complex128)
    lower = np.empty(LOWER_VERTEX_COUNT, np.complex128)
    positions, areas = np.empty(MAX_GRID_LINES), np.empty(MAX_GRID_LINES)
    for frame in range(len(poses)):
        trace_outline(poses[frame], velum[frame], upper, lower)
        section_count = compute_area_function(upper, lower, positions, areas)
        if not section_count:
            continue
        for section in range(section_count):
            areas[section] = max(areas[section], _MIN_SECTION_AREA)
        airway.tube_counts[frame] = resample_tubes(
            positions, areas, section_count, airway.tubes[frame]
        )

        if airway.articulator[frame] == LIPS:
            airway.constriction_position[frame] = positions[section_count - 1]
            airway.cavity_area[frame] = airway.lip_area[frame]
            continue
        point = _PALATE_CENTER + cmath.rect(_PALATE_RADIUS, angles[frame])
        index = find_section_index(point, section_count)
        airway.constriction_position[frame] = positions[index]
        airway.cavity_area[frame] = math.exp(np.log(areas[index:section_count]).mean())
        if airway.articulator[frame] == TIP:
            length = (UPPER_TEETH - point).real
        else:
            outlet = index
            max_area = airway.constriction_area[frame] + _OUTLET_AREA
            while outlet < section_count - 1 and areas[outlet] < max_area:
                outlet += 1
            channel_length = min(positions[outlet] - positions[index], _MAX_CHANNEL_LENGTH)
            length = abs(UPPER_TEETH - point) - channel_length
        airway.cavity_length[frame] = max(length, 0.0)
