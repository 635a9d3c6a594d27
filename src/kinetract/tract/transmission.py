"""Transfer functions of the airway, by chain matrices of lossy tubes.

Impedances are in SI units. Each kernel works backward from a unit flow at the mouth, and returns
radiated flow per unit of source.
"""

import math

import numpy as np

from ..data.arrays import Array
from ..data.kernels import compile_kernel
from .acoustics import SOUND_SPEED, TUBE_LENGTH
from .airway import BODY, CLOSED_AREA, LIPS, Airway

SAMPLE_RATE = 24_000
FFT_SIZE = 1024
AIR_DENSITY = 1.14  # kg/m³
MM2 = 1e-6  # m²
FREQUENCIES = np.maximum(np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE), 1.0)

_OMEGA = 2 * np.pi * FREQUENCIES
_WAVENUMBER = _OMEGA / SOUND_SPEED  # per mm
_IMPEDANCE = AIR_DENSITY * SOUND_SPEED / 1000 / MM2  # of a tube of 1 mm²
_INERTANCE = AIR_DENSITY / 1000 / MM2  # of a tube of 1 mm and 1 mm²
# The last tube is a horn, which already supplies the reactance of radiation. The full resistance at
# its mouth would raise F3 by up to 5%.
_HORN_LOAD_FRACTION = 0.5
_VELUM_TUBE = 9  # the nasal branch leaves at the glottal end of this tube
_WALL_TUBE = 4
_CONSTRICTION_LENGTH = 6.0  # mm
_NARROW_AREA = 30.0  # mm²; the smoothed tubes represent wider constrictions
_CHANNEL_LENGTHS = (10.0, 10.0, 35.0)  # mm, of a fricative channel at the LIPS, TIP and BODY
# The glottis damps the tract by its kinetic resistance at 800 Pa, given here times its area. Only
# part of the mean area counts, since the formants of modal voice ring while the folds are closed.
_GLOTTAL_RESISTANCE = 43.0  # Pa s/m
_UNCOUPLED_AREA, _MAX_COUPLED_AREA = 3.0, 8.0  # mm²
_PORT_LENGTH = 15.0  # mm
_WALL_SOURCE_DISTANCE = 20.0  # mm from a tongue-body constriction to its noise source
# The walls' mass gives a closed tract of 55 cm³ a resonance at 190 Hz, 75 Hz wide.
_WALL_ADMITTANCE = 1 / (1800 * (2 * np.pi * 75 + 1j * _OMEGA))
_WALL_RADIATION = 0.7 / (1 + 1j * FREQUENCIES / 300)


def _compute_propagation(bandwidths: Array) -> np.ndarray:
    """Return the propagation constant per mm that gives resonances these bandwidths (Hz)."""
    return np.asarray(np.pi * bandwidths / SOUND_SPEED + 1j * _WAVENUMBER)


# Viscous and thermal losses grow as the square root of frequency, and cross modes as its square.
_PROPAGATION = _compute_propagation(
    5 + 10 * np.sqrt(FREQUENCIES / 500) + 4 * (FREQUENCIES / 1000) ** 2
)
_TUBE_COSH, _TUBE_SINH = np.cosh(_PROPAGATION * TUBE_LENGTH), np.sinh(_PROPAGATION * TUBE_LENGTH)


@compile_kernel
def _compute_radiation_impedance(wavenumber: float, area: float) -> complex:
    """Return the load of a piston in a baffle, as a resistance and an inertance in parallel."""
    resistance = 128 / (9 * math.pi**2)
    reactance = 1j * 8 * wavenumber * math.sqrt(area / math.pi) / (3 * math.pi)
    return _IMPEDANCE / area * resistance * reactance / (resistance + reactance)


def _compute_nasal_input() -> tuple[np.ndarray, np.ndarray]:
    """Return the pressure and flow behind the velum for a unit flow at the nostrils."""
    areas = (50, 70, 150, 300, 400, 400, 350, 300, 250, 200)  # 10 mm each, from the nostrils
    step = 10 * _compute_propagation(40 + FREQUENCIES / 4)
    flow = np.ones(len(FREQUENCIES), dtype=complex)
    pressure = _compute_radiation_impedance.py_func(_WAVENUMBER, areas[0])  # type: ignore[attr-defined]
    for area in areas:
        impedance = _IMPEDANCE / area
        pressure, flow = (
            np.cosh(step) * pressure + np.sinh(step) * impedance * flow,
            np.cosh(step) * flow + np.sinh(step) / impedance * pressure,
        )
    return pressure, flow


_NASAL_PRESSURE, _NASAL_FLOW = _compute_nasal_input()


@compile_kernel(fastmath=True)
def compute_glottal_transfer(
    airway: Airway, frames: np.ndarray, glottal_area: Array, oral_flow: Array
) -> np.ndarray:
    """Compute the transfer from glottal flow to the flow from the lips, nostrils and walls.

    Parameters
    ----------
    airway : Airway
        The airway of all frames.
    frames : ndarray of int, shape (n,)
        The frames to compute.
    glottal_area, oral_flow : ndarray of shape (n_frames,)
        Mean glottal area (mm²) and flow through the constriction (m³/s), which damp resonances.

    Returns
    -------
    ndarray of complex, shape (n, len(FREQUENCIES))
        The dimensionless transfer functions.
    """
    bin_count = len(FREQUENCIES)
    transfer = np.empty((len(frames), bin_count), np.complex128)
    pressure, flow = np.empty(bin_count, np.complex128), np.empty(bin_count, np.complex128)
    for row, frame in enumerate(frames):
        tubes, tube_count = airway.tubes[frame], airway.tube_counts[frame]
        area, output = airway.constriction_area[frame], transfer[row]
        constriction_tube = min(
            round(airway.constriction_position[frame] / TUBE_LENGTH), tube_count - 1
        )
        for k in range(bin_count):
            load = _compute_radiation_impedance(_WAVENUMBER[k], tubes[tube_count - 1])
            pressure[k] = _HORN_LOAD_FRACTION * load.real
            flow[k] = output[k] = 1.0
        for tube in range(tube_count - 1, -1, -1):
            impedance = _IMPEDANCE / tubes[tube]
            admittance = 1 / impedance
            for k in range(bin_count):
                pressure[k], flow[k] = (
                    _TUBE_COSH[k] * pressure[k] + _TUBE_SINH[k] * flow[k] * impedance,
                    _TUBE_COSH[k] * flow[k] + _TUBE_SINH[k] * pressure[k] * admittance,
                )
            if tube == constriction_tube:
                inertance = _INERTANCE * _CONSTRICTION_LENGTH * max(1 / area - 1 / _NARROW_AREA, 0)
                resistance = AIR_DENSITY * abs(oral_flow[frame]) / (area * MM2) ** 2
                for k in range(bin_count):
                    pressure[k] += complex(resistance, _OMEGA[k] * inertance) * flow[k]
            if tube == _VELUM_TUBE and airway.port_area[frame] > CLOSED_AREA:
                inertance = _INERTANCE * _PORT_LENGTH / airway.port_area[frame]
                for k in range(bin_count):
                    port_impedance = inertance * complex(300.0, _OMEGA[k])
                    nostril_flow = pressure[k] / (
                        _NASAL_PRESSURE[k] + port_impedance * _NASAL_FLOW[k]
                    )
                    flow[k] += nostril_flow * _NASAL_FLOW[k]
                    output[k] += nostril_flow
            if tube == _WALL_TUBE:
                # `Formants` has rigid walls, so their mass is included only near a closure.
                closure = 1 / (1 + (area / 9) ** 2)
                for k in range(bin_count):
                    wall = _WALL_ADMITTANCE[k]
                    wall_flow = pressure[k] * complex(wall.real, closure * wall.imag)
                    flow[k] += wall_flow
                    output[k] += closure * _WALL_RADIATION[k] * wall_flow
        opening = min(max(glottal_area[frame] - _UNCOUPLED_AREA, 0.0), _MAX_COUPLED_AREA)
        conductance = opening * MM2 / _GLOTTAL_RESISTANCE
        for k in range(bin_count):
            output[k] /= flow[k] + pressure[k] * conductance
    return transfer


@compile_kernel(fastmath=True)
def _propagate(
    pressure: complex, flow: complex, wavenumber: float, length: float, area: float
) -> tuple[complex, complex]:
    """Return the pressure and flow at the other end of a short tube with small losses."""
    cosine, sine = math.cos(wavenumber * length), math.sin(wavenumber * length)
    loss = 0.002 * length
    cosh, sinh = complex(cosine, loss * sine), complex(loss * cosine, sine)
    impedance = _IMPEDANCE / area
    return cosh * pressure + sinh * flow * impedance, cosh * flow + sinh * pressure / impedance


@compile_kernel(fastmath=True)
def compute_frication_transfer(airway: Airway, frames: np.ndarray) -> np.ndarray:
    """Compute the transfer from a pressure source in the front cavity to the flow at the lips.

    The source is at the incisors for a tongue-tip constriction, on the palate for a tongue-body
    constriction, and at the outlet for the lips. The constriction decouples the back cavity.

    Parameters
    ----------
    airway : Airway
        The airway of all frames.
    frames : ndarray of int, shape (n,)
        The frames to compute.

    Returns
    -------
    ndarray of complex, shape (n, len(FREQUENCIES))
        The transfer functions, in m³/s per Pa.
    """
    transfer = np.empty((len(frames), len(FREQUENCIES)), np.complex128)
    for row, frame in enumerate(frames):
        area = min(max(airway.constriction_area[frame], 8.0), 20.0)
        inertance = _INERTANCE * _CHANNEL_LENGTHS[airway.articulator[frame]]
        cavity_area = min(max(airway.cavity_area[frame], 100.0), 300.0)
        cavity_length = airway.cavity_length[frame]
        lip_area = min(max(airway.lip_area[frame], 8.0), cavity_area)
        lip_length = 0.0 if airway.articulator[frame] == LIPS else airway.lip_length[frame]
        source_distance = cavity_length
        if airway.articulator[frame] == BODY:
            source_distance = min(cavity_length, _WALL_SOURCE_DISTANCE)
        for k in range(len(FREQUENCIES)):
            wavenumber = _WAVENUMBER[k]
            pressure, flow = _compute_radiation_impedance(wavenumber, lip_area), 1 + 0j
            pressure, flow = _propagate(pressure, flow, wavenumber, lip_length, lip_area)
            pressure, flow = _propagate(
                pressure, flow, wavenumber, cavity_length - source_distance, cavity_area
            )
            constriction_impedance = complex(35 / MM2, _OMEGA[k] * inertance) / area
            back_pressure, back_flow = _propagate(
                constriction_impedance, 1 + 0j, wavenumber, source_distance, cavity_area
            )
            transfer[row, k] = back_flow / (pressure * back_flow + flow * back_pressure)
    return transfer
