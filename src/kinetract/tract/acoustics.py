"""Formants of an area function, modeled as equal-length lossless tubes closed at the glottis."""

import math

import numpy as np

from ..data.arrays import Array
from ..data.kernels import compile_kernel
from .area import MAX_GRID_LINES, compute_area_function
from .outline import LOWER_VERTEX_COUNT, UPPER_VERTEX_COUNT, trace_outline

MIN_AREA = 0.1  # mm²; the area assigned to a closure
MAX_TUBES = 64
TUBE_LENGTH = 8.75  # mm
SOUND_SPEED = 350_000.0  # mm/s


@compile_kernel
def resample_tubes(positions: Array, areas: Array, section_count: int, tubes: Array) -> int:
    """Smooth an area function into equal-length tubes, followed by a horn at the lips.

    The log area is integrated twice by the trapezoid rule and then differenced twice.

    Parameters
    ----------
    positions, areas : ndarray
        Distance from the glottis (mm) and area (mm²) of each section.
    section_count : int
        Number of valid sections.
    tubes : ndarray of shape (MAX_TUBES,)
        Output buffer for the tube areas, in mm².

    Returns
    -------
    int
        Number of tubes written, including the horn; 0 if the tract is too long for the buffer.
    """
    if not positions[section_count - 1] < (MAX_TUBES - 3) * TUBE_LENGTH:
        return 0
    tube_count = int(positions[section_count - 1] / TUBE_LENGTH) + 2
    lip_area = max(areas[section_count - 1], MIN_AREA)
    flare = 1 + (tube_count * TUBE_LENGTH - positions[section_count - 1]) / math.sqrt(
        lip_area / math.pi
    )
    horn_area = MIN_AREA + (lip_area - MIN_AREA) * flare**2

    position, log_area = positions[0], math.log(max(areas[0], MIN_AREA) / 100)
    increments = np.zeros(tube_count + 2)
    increments[0] = -log_area / 2
    integral, tube_index = 0.0, 1
    for k in range(1, section_count + 1):
        end = positions[k] if k < section_count else tube_count * TUBE_LENGTH
        end_log_area = math.log(max(areas[k] if k < section_count else horn_area, MIN_AREA) / 100)
        slope = (end_log_area - log_area) / (end - position)
        while position < end:
            stop = min(end, tube_index * TUBE_LENGTH)
            step, log_change = (stop - position) / TUBE_LENGTH, slope * (stop - position)
            integral_step = step * (log_area + log_change / 2)
            increments[tube_index] += step * (integral + integral_step / 2)
            position, log_area, integral = stop, log_area + log_change, integral + integral_step
            if stop == tube_index * TUBE_LENGTH:
                tube_index += 1
        log_area = end_log_area
    increments[tube_count + 1] = math.log(lip_area / 100) / 2 + integral

    for k in range(tube_count):
        tubes[k] = max(MIN_AREA, 100 * math.exp((increments[k + 2] - increments[k]) / 2))
    tubes[tube_count] = horn_area
    return tube_count + 1


@compile_kernel
def compute_resonances(tubes: Array, tube_count: int, formants: Array) -> None:
    """Compute the lowest resonance frequencies of concatenated tubes.

    The pressure at the open end is a polynomial in x = cos(ωh/c), for angular frequency ω, tube
    length h and speed of sound c. All its roots are real, so Laguerre's method, started above them,
    converges to the largest root that has not been deflated.

    Parameters
    ----------
    tubes : ndarray
        Tube areas from glottis to lips, in mm².
    tube_count : int
        Number of valid tubes.
    formants : ndarray of shape (n_formants,)
        Output buffer for the frequencies, in Hz.
    """
    for root_index in range(len(formants)):
        x, degree = 1.01, tube_count - root_index
        for _ in range(60):
            p0, p, dp0, dp, ddp0, ddp = 1.0, x, 0.0, 1.0, 0.0, 0.0
            for k in range(1, tube_count):
                ratio = tubes[k - 1] / tubes[k]
                ddp0, ddp = ddp, (1 + ratio) * (x * ddp + 2 * dp) - ratio * ddp0
                dp0, dp = dp, (1 + ratio) * (x * dp + p) - ratio * dp0
                p0, p = p, (1 + ratio) * x * p - ratio * p0
            if p == 0:
                break
            log_derivative = dp / p
            log_curvature = log_derivative**2 - ddp / p
            for k in range(root_index):
                log_derivative -= 1 / (x - formants[k])
                log_curvature -= 1 / (x - formants[k]) ** 2
            discriminant_sqrt = math.sqrt(
                max(0.0, (degree - 1) * (degree * log_curvature - log_derivative**2))
            )
            step = degree / (log_derivative + math.copysign(discriminant_sqrt, log_derivative))
            x -= step
            if abs(step) < 1e-10:
                break
        formants[root_index] = x
    for k in range(len(formants)):
        formants[k] = math.acos(formants[k]) * SOUND_SPEED / (2 * math.pi * TUBE_LENGTH)


@compile_kernel(nogil=True)
def _analyze_batch(
    poses: Array, velum: Array, formants: Array, positions: Array, areas: Array
) -> None:
    """Write one output row per pose. Entries that cannot be computed are left unchanged."""
    upper, lower = (
        np.empty(UPPER_VERTEX_COUNT, np.complex128),
        np.empty(LOWER_VERTEX_COUNT, np.complex128),
    )
    tubes = np.empty(MAX_TUBES)
    for row in range(len(poses)):
        trace_outline(poses[row], velum[row], upper, lower)
        section_count = compute_area_function(upper, lower, positions[row], areas[row])
        tube_count = (
            resample_tubes(positions[row], areas[row], section_count, tubes) if section_count else 0
        )
        if tube_count > 2 * formants.shape[1]:
            compute_resonances(tubes, tube_count, formants[row])


def analyze_poses(poses: Array, velum: Array, formant_count: int) -> tuple[Array, Array, Array]:
    """Compute the formants and the area function of each pose.

    Parameters
    ----------
    poses : ndarray of shape (n_poses, 8)
        Articulator values in decimeters and radians.
    velum : ndarray of shape (n_poses,)
        Velum opening NA.
    formant_count : int
        Number of formants to compute.

    Returns
    -------
    formants : ndarray of shape (n_poses, formant_count)
        Frequencies in Hz; NaN where undefined.
    positions, areas : ndarray of shape (n_poses, MAX_GRID_LINES)
        Distance from the glottis (mm) and area (mm²) of each section, padded with NaN.
    """
    formants = np.full((len(poses), formant_count), np.nan)
    positions, areas = np.full((2, len(poses), MAX_GRID_LINES), np.nan)
    _analyze_batch(poses, velum, formants, positions, areas)
    return formants, positions, areas
