"""The area function of a midsagittal outline, by CASY's grid and area rules. Lengths are in mm."""

import cmath
import math

import numpy as np

from ..data.arrays import Array
from ..data.kernels import compile_kernel
from .outline import ALVEOLAR_RIDGE, CASY_UNIT_MM, HARD_PALATE, HYOID, SOFT_PALATE

MAX_GRID_LINES = 96
_SPACING = 2.5
_GRID_CENTER = (990 + 1189j) * CASY_UNIT_MM
_HORIZONTAL_COUNT, _RADIAL_COUNT = 24, 19
_VERTICAL_START = _HORIZONTAL_COUNT + _RADIAL_COUNT

# Each grid line passes through a point, and runs from the lower outline to the upper.
_POINTS = np.concatenate(
    [
        _GRID_CENTER.real + 1j * (530 * CASY_UNIT_MM + _SPACING * np.arange(_HORIZONTAL_COUNT)),
        np.full(_RADIAL_COUNT, _GRID_CENTER),
        _GRID_CENTER + _SPACING * np.arange(1, MAX_GRID_LINES - _VERTICAL_START + 1),
    ]
)
_DIRECTIONS = np.concatenate(
    [
        np.full(_HORIZONTAL_COUNT, -1.0),
        np.exp(1j * np.linspace(np.pi, np.pi / 2, _RADIAL_COUNT)),
        np.full(MAX_GRID_LINES - _VERTICAL_START, 1j),
    ]
)


@compile_kernel
def _compute_length(z: complex) -> float:
    """Return the modulus of `z`."""
    return math.sqrt(z.real * z.real + z.imag * z.imag)  # several times as fast as abs


@compile_kernel
def _compute_lip_end(upper_lip: complex, lower_lip: complex) -> float:
    """Return the x coordinate at which the tube between two lip points ends."""
    corner = (upper_lip.real + lower_lip.real - upper_lip.imag + lower_lip.imag) / 2
    return min(min(upper_lip.real, lower_lip.real), corner)


@compile_kernel
def _intersect_grid(outline: np.ndarray, line_count: int, crossings: np.ndarray) -> bool:
    """Write each grid line's intersection with `outline`; return False if one has none."""
    segment = 0
    for line in range(line_count):
        point, rotation = _POINTS[line], _DIRECTIONS[line].conjugate()
        while not ((outline[segment + 1] - point) * rotation).imag < 0:
            segment += 1
            if segment == len(outline) - 1:
                return False
        start, step = outline[segment], outline[segment + 1] - outline[segment]
        crossings[line] = start - step * (
            ((start - point) * rotation).imag / (step * rotation).imag
        )
        offset = crossings[line] - _GRID_CENTER
        if _HORIZONTAL_COUNT <= line < _VERTICAL_START and not offset.imag > offset.real:
            return False
    return True


@compile_kernel
def _halve_angle(step: complex) -> complex:
    """Return the unit vector at half the angle of `step`."""
    length = _compute_length(step)
    return cmath.sqrt(step * (1 / length)) if length > 0 else 1 + 0j


@compile_kernel
def _measure_section(
    upper_start: complex,
    upper_end: complex,
    lower_start: complex,
    lower_end: complex,
    direction: complex,
) -> tuple[float, complex]:
    """Return the width and midpoint of the section between two consecutive grid lines."""
    gap = max(0.0, ((upper_end - lower_end) * direction.conjugate()).real)
    upper_half, lower_half = (
        _halve_angle(upper_end - upper_start).conjugate(),
        _halve_angle(lower_end - lower_start).conjugate(),
    )
    upper_sine, lower_sine = (
        (direction * upper_half * upper_half).imag,
        (direction * lower_half * lower_half).imag,
    )
    half_flare = upper_half.conjugate() * lower_half
    to_midline = gap * lower_sine / (upper_sine + lower_sine)
    width = 2 * to_midline * upper_sine / half_flare.real
    if not width > 0:
        return 0.0, (upper_start + lower_end) * 0.5
    midpoint = (upper_start + upper_end + lower_start + lower_end) * 0.25
    axial_offset = abs(
        ((upper_end - to_midline * direction - midpoint) * upper_half * lower_half).real
    )
    return max(0.0, width - half_flare.imag / half_flare.real * axial_offset), midpoint


@compile_kernel
def compute_area_function(
    upper: np.ndarray, lower: np.ndarray, positions: Array, areas: Array
) -> int:
    """Compute the position and cross-sectional area of each section of one outline.

    Parameters
    ----------
    upper, lower : ndarray of complex
        Vertices from `trace_outline`, in mm.
    positions, areas : ndarray of shape (MAX_GRID_LINES,)
        Output buffers for the distance from the glottis (mm) and the area (mm²).

    Returns
    -------
    int
        Number of sections written; 0 if the grid does not intersect the outline.
    """
    lip_end = _compute_lip_end(upper[56], lower[59])
    vertical_count = (
        max(_compute_lip_end(upper[54], lower[57]), lip_end) - _GRID_CENTER.real
    ) / _SPACING
    if not 0 <= vertical_count < MAX_GRID_LINES - _VERTICAL_START:
        return 0
    line_count = _VERTICAL_START + int(vertical_count)
    upper_points, lower_points = (
        np.empty(line_count, np.complex128),
        np.empty(line_count, np.complex128),
    )
    if not (
        _intersect_grid(upper, line_count, upper_points)
        and _intersect_grid(lower, line_count, lower_points)
    ):
        return 0

    low_pharynx = 0.75 * lower[4].imag + 0.25 * HYOID.imag
    lip_opening = max(0.1, (upper[56] - lower[59]).imag)
    lip_width = max(10.0, 2 + 1.5 * (lip_opening - (lower_points[line_count - 1] - lower[57]).real))
    previous_midpoint, position = (upper_points[0] + lower_points[0]) * 0.5, 0.0
    for k in range(1, line_count):
        width, midpoint = _measure_section(
            upper_points[k - 1],
            upper_points[k],
            lower_points[k - 1],
            lower_points[k],
            _DIRECTIONS[k],
        )
        position += _compute_length(midpoint - previous_midpoint)
        previous_midpoint = midpoint
        ellipse = math.pi / 4 * width * min(width, 10.0)
        if upper_points[k].imag < 703 * CASY_UNIT_MM:
            area = 1.5 * ellipse
        elif lower_points[k].imag < HYOID.imag:
            area = 2 * ellipse
        elif lower_points[k].imag < low_pharynx:
            area = 2.5 * ellipse
        elif upper_points[k - 1].imag < SOFT_PALATE.imag:  # as in TADA, includes the teeth and lips
            area = 3 * ellipse
        elif upper_points[k].real < ALVEOLAR_RIDGE.real:
            area = math.pi / 4 * width * math.sqrt(10 * width)
            area *= 2.66667 if upper_points[k].real < HARD_PALATE.real else 2.0
        elif upper_points[k].real <= min(lower[57].real, lip_end):
            area = (
                15 * width
                if width <= 5
                else 300 + 7.5 * (width - 5)
                if width <= 20
                else 525 + 50 * (width - 20)
            )
        else:
            area = math.pi / 4 * width * lip_width
        positions[k - 1], areas[k - 1] = position, area
    return line_count - 1


@compile_kernel
def find_section_index(point: complex, section_count: int) -> int:
    """Find the section of the area function that contains a point.

    Parameters
    ----------
    point : complex
        A point between the outlines, in mm.
    section_count : int
        Number of sections, from `compute_area_function`.

    Returns
    -------
    int
        Index of the section, clipped to the valid range.
    """
    offset = point - _GRID_CENTER
    if offset.real >= 0:
        line = _VERTICAL_START - 1 + offset.real / _SPACING
    elif offset.imag > 0:
        line = _HORIZONTAL_COUNT + (_RADIAL_COUNT - 1) * (2 - 2 * cmath.phase(offset) / math.pi)
    else:
        line = (point.imag - _POINTS[0].imag) / _SPACING
    return min(max(int(line), 0), section_count - 1)
