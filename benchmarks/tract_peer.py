"""CASY's formants in plain NumPy, one pose at a time: a speed baseline and a cross-check."""

import numpy as np

CASY_UNIT_MM = 1 / 11.2
_CURVE_PARAMETER = np.linspace(0, 1, 17)[1:-1]
_BEZIER = np.column_stack(
    [
        (1 - _CURVE_PARAMETER) ** 3,
        3 * _CURVE_PARAMETER * (1 - _CURVE_PARAMETER) ** 2,
        3 * _CURVE_PARAMETER**2 * (1 - _CURVE_PARAMETER),
        _CURVE_PARAMETER**3,
    ]
)
_CUBIC = np.vander(_CURVE_PARAMETER, 4) @ np.linalg.inv(np.vander(np.linspace(0, 1, 4), 4))
_GRID_CENTER, _HYOID = (990 + 1189j) * CASY_UNIT_MM, (800 + 830j) * CASY_UNIT_MM
_PALATE = np.array([704 + 1495j, 986 + 1637j, 1326 + 1512j]) * CASY_UNIT_MM
_WALL = (
    np.concatenate(
        [
            np.array([748 + 530j, 718 + 703j, 618 + 703j, 618 + 1392j, 618 + 1392j]),
            _BEZIER @ [618 + 1392j, 648 + 1380j, 667 + 1457j, 704 + 1495j],
            [704 + 1495j],
            _BEZIER @ [704 + 1495j, 760 + 1567j, 883 + 1630j, 986 + 1637j],
            [986 + 1637j],
            _BEZIER @ [986 + 1637j, 1147 + 1634j, 1257 + 1571j, 1326 + 1512j],
            [1326 + 1512j, 1438 + 1470j],
        ]
    )
    * CASY_UNIT_MM
)


def compute_formants(pose):
    """Compute F1 to F3, in Hz, of one pose in millimeters and degrees."""
    tubes = _resample_tubes(*_compute_area_function(*_trace_outline(pose)))
    polynomial = np.ones(1)
    for reflection in np.append(np.diff(tubes) / (tubes[1:] + tubes[:-1]), 1):
        polynomial = np.append(polynomial, 0)
        polynomial = polynomial + reflection * polynomial[::-1]
    angles = np.angle(np.roots(polynomial))
    return np.sort(angles[angles > 0])[:3] * 20000 / (2 * np.pi)


def _make_unit_vector(angle):
    return np.exp(1j * angle)


def _find_tangent_point(center, radius, offset):
    return center + radius * _make_unit_vector(
        np.angle(offset) - np.arccos(min(1, radius / abs(offset)))
    )


def _trace_arc(center, radius, start, end):
    sweep = np.angle((end - center) * _make_unit_vector(-np.angle(start - center)))
    inner = center + radius * _make_unit_vector(
        np.angle(start - center) + sweep * np.array([1, 2]) / 3
    )
    return np.append(_CUBIC @ [start, *inner, end], end)


def _trace_outline(pose):
    lx, ja, uy, ly, cl, ca, tl, ta = pose
    jaw, hinge, radius, tip_radius = (
        np.radians(ja - 90),
        (200 + 1700j) * CASY_UNIT_MM,
        230 * CASY_UNIT_MM,
        20 * CASY_UNIT_MM,
    )
    blade = jaw + np.radians(ta) + 4.48 * (cl / 100 - 950 / 1120)
    body = hinge + cl * _make_unit_vector(jaw + np.radians(ca))
    tip = body + radius * _make_unit_vector(jaw + 1.7279) + tl * _make_unit_vector(blade)
    hyoid_tangent = _find_tangent_point(body, radius, _HYOID - body) - _HYOID
    root = (
        _HYOID
        + hyoid_tangent / 2
        - 0.56j * hyoid_tangent / abs(hyoid_tangent) * (abs(hyoid_tangent) - 384 * CASY_UNIT_MM)
    )
    back = _find_tangent_point(body, radius, root - body)
    normal = _make_unit_vector((blade + np.pi) / 2 + 0.004 * (tl - 350 * CASY_UNIT_MM))
    front = body + radius * normal
    blade_radius = (abs(tip - front) ** 2 - tip_radius**2) / (
        2 * (((tip - front) / normal).real + tip_radius)
    )
    teeth = hinge + 1264 * CASY_UNIT_MM * _make_unit_vector(jaw)
    gum = teeth - 230 * CASY_UNIT_MM * _make_unit_vector(jaw + 1.2566)
    x = teeth.real - 25 * CASY_UNIT_MM - 0.75 * (teeth - tip).real
    on_teeth = gum + (teeth - gum) * min(1, (x - gum.real) / (teeth - gum).real)
    floor = [on_teeth] if x > gum.real else [x + 1j * gum.imag, gum]
    floor_offset = floor[0] - tip
    lips = np.array([20 * CASY_UNIT_MM, lx, lx + 70 * CASY_UNIT_MM * _make_unit_vector(np.pi / 4)])
    lower = [
        [
            (925 + 530j) * CASY_UNIT_MM,
            (750 + 756j) * CASY_UNIT_MM,
            (750 + 830j) * CASY_UNIT_MM,
            _HYOID,
            root,
            back,
        ],
        _trace_arc(body, radius, back, front),
        _trace_arc(front + blade_radius * normal, abs(blade_radius), front, tip),
        _trace_arc(
            tip,
            tip_radius,
            tip,
            _find_tangent_point(
                tip, tip_radius, abs(floor_offset.real) + 1j * abs(floor_offset.imag)
            ),
        ),
        [*floor, teeth],
        teeth + lips.conj() + 1j * ly,
    ]
    return np.append(_WALL, _WALL[-1] + lips + 1j * uy), np.concatenate(lower)


def _intersect_grid(outline, points, angles):
    side = ((outline - points[:, None]) * _make_unit_vector(-angles)[:, None]).imag
    segments, segment = [], 0
    for is_past in (side[:, 1:] < 0).tolist():
        segment = is_past.index(True, segment)
        segments.append(segment)
    line_indices, segment_indices = np.arange(len(points)), np.array(segments)
    fraction = side[line_indices, segment_indices] / (
        side[line_indices, segment_indices] - side[line_indices, segment_indices + 1]
    )
    return outline[segment_indices] + fraction * (
        outline[segment_indices + 1] - outline[segment_indices]
    )


def _compute_area_function(upper, lower):
    inner, outer = (
        min(a.real, b.real, (a.real + b.real - a.imag + b.imag) / 2)
        for a, b in ((upper[-3], lower[-3]), (upper[-1], lower[-1]))
    )
    vertical = _GRID_CENTER + 2.5 * np.arange(
        1, int((max(inner, outer) - _GRID_CENTER.real) / 2.5) + 1
    )
    horizontal = _GRID_CENTER.real + 1j * (530 * CASY_UNIT_MM + 2.5 * np.arange(24))
    points = np.concatenate([horizontal, np.full(19, _GRID_CENTER), vertical])
    angles = np.pi - (np.arange(len(points)) - 24).clip(0, 18) * np.pi / 36
    u, b = _intersect_grid(upper, points, angles), _intersect_grid(lower, points, angles)
    (u0, u), (b0, b), angles = (u[:-1], u[1:]), (b[:-1], b[1:]), angles[1:]

    roof, floor = np.angle(u - u0), np.angle(b - b0)
    sines = np.sin(angles - roof), np.sin(angles - floor)
    midline_distance = (
        ((u - b) * _make_unit_vector(-angles)).real.clip(0) * sines[1] / (sines[0] + sines[1])
    )
    width = 2 * midline_distance * sines[0] / np.cos((roof - floor) / 2)
    midpoints = np.where(width > 0, (u0 + u + b0 + b) / 4, (u0 + b) / 2)
    axial_offset = np.abs(
        (
            (u - midline_distance * _make_unit_vector(angles) - midpoints)
            * _make_unit_vector(-(roof + floor) / 2)
        ).real
    )
    d = np.where(width > 0, (width - np.tan((roof - floor) / 2) * axial_offset).clip(0), 0)

    ellipse, dome = np.pi / 4 * d * d.clip(max=10), np.pi / 4 * np.sqrt(10) * d**1.5
    ridge = np.select([d <= 5, d <= 20], [15 * d, 300 + 7.5 * (d - 5)], 525 + 50 * (d - 20))
    lip_width = 2 + 1.5 * (max(0.1, (upper[-1] - lower[-1]).imag) - (b[-1] - lower[-3]).real)
    rules = [
        (u.imag < 703 * CASY_UNIT_MM, 1.5 * ellipse),
        (b.imag < _HYOID.imag, 2 * ellipse),
        (b.imag < 0.75 * lower[4].imag + 0.25 * _HYOID.imag, 2.5 * ellipse),
        (u0.imag < _PALATE[0].imag, 3 * ellipse),
        (u.real < _PALATE[1].real, 2.66667 * dome),
        (u.real < _PALATE[2].real, 2 * dome),
        (u.real <= min(lower[-3].real, outer), ridge),
    ]
    areas = np.select(*zip(*rules, strict=True), np.pi / 4 * d * max(10, lip_width))
    return np.abs(np.diff(midpoints, prepend=(u0[0] + b0[0]) / 2)).cumsum(), areas


def _resample_tubes(positions, areas):
    ends = 8.75 * np.arange(1, int(positions[-1] / 8.75) + 3)
    lips = max(areas[-1], 0.1)
    horn = 0.1 + (lips - 0.1) * (1 + (ends[-1] - positions[-1]) / np.sqrt(lips / np.pi)) ** 2
    log_areas = np.log(np.append(areas, horn).clip(0.1) / 100)
    grid = np.union1d(positions, ends)

    def integrate_trapezoid(values):
        return np.append(0, np.cumsum(np.diff(grid) * (values[1:] + values[:-1]) / 2)) / 8.75

    first_integral = integrate_trapezoid(np.interp(grid, np.append(positions, ends[-1]), log_areas))
    steps = np.diff(np.interp(ends, grid, integrate_trapezoid(first_integral)), prepend=0)
    steps = np.concatenate([[-log_areas[0] / 2], steps, [log_areas[-2] / 2 + first_integral[-1]]])
    return np.append((100 * np.exp((steps[2:] - steps[:-2]) / 2)).clip(0.1), horn)
