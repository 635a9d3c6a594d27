"""The sound sources: airflow through the glottis and the constriction, voicing and turbulence."""

import math
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.kernels import compile_kernel
from .airway import CLOSED_AREA, TIP, Airway
from .transmission import AIR_DENSITY, FREQUENCIES, MM2, SAMPLE_RATE

FRAME_RATE = 200  # Hz; that of `simulate`
FRAME_SIZE = SAMPLE_RATE // FRAME_RATE
LUNG_PRESSURE = 800.0  # Pa
_MODAL_GLOTTAL_AREA = 4.0  # mm², the mean over a cycle
_GLOTTAL_AREA_GAIN = 55.0  # mm² per unit of GLO
_WALL_COMPLIANCE = 8e-9  # m³/Pa
_PHONATION_THRESHOLD = 200.0  # Pa across the glottis
_VOICELESS_GLOTTIS = 0.26  # the value of GLO at which the folds stop vibrating
_OPEN_QUOTIENT = 0.57
_RETURN_TIME, _LAX_RETURN_TIME = 8e-5, 1e-3  # s
_PEAK_FLOW = 4e-4  # m³/s
_ASPIRATION_GAIN = 2e-6  # m³/s
_FRICATION_GAIN = 6.0  # Pa
_LATEST_ONSET = 0.08  # s; an 8 Hz gesture has then covered 90% of its distance
_CLOSING_TIME = 0.05  # s; the onset waits this long for a narrower constriction
_FRICATIVE_AREA, _STOP_AREA = 25.0, 1.0  # mm²
_FINAL_DECLINE, _DECLINE_TIME = 0.4, 0.3  # fraction of the pressure, and s
_RISE_TIME, _FALL_TIME = 0.02, 0.075  # s


def _compute_low_pass(cutoff: float, order: int = 1) -> np.ndarray:
    """Return the response of `order` one-pole filters with this cutoff in Hz."""
    return np.asarray((1 + 1j * FREQUENCIES / cutoff) ** -order)


ASPIRATION_SPECTRUM = 2.2 * (1 - _compute_low_pass(500)) * _compute_low_pass(1500, 2)
_INCISOR_SPECTRUM = _compute_low_pass(3000)
# The noise of a jet along the lips, the teeth or the palate, indexed by LIPS, TIP and BODY.
_WALL_SPECTRA = np.array(
    [1.8 * _compute_low_pass(1500), 0.6 * _compute_low_pass(3000), 10 * _compute_low_pass(900, 2)]
)


class Sources(NamedTuple):
    """The source signals, and the aerodynamic state that damps the tract.

    Attributes
    ----------
    voicing, aspiration : ndarray of shape (n_samples,)
        Periodic and turbulent flow at the glottis, in m³/s.
    frication : ndarray of shape (n_samples,)
        Turbulent pressure downstream of the constriction, in Pa.
    glottal_area, oral_flow : ndarray of shape (n_frames,)
        Mean glottal area (mm²), and flow through the constriction (m³/s).
    """

    voicing: Array
    aspiration: Array
    frication: Array
    glottal_area: Array
    oral_flow: Array


def compute_frication_spectra(airway: Airway, frames: np.ndarray) -> np.ndarray:
    """Compute the spectral shape of the frication source, which depends on what the jet strikes.

    Parameters
    ----------
    airway : Airway
        The airway of all frames.
    frames : ndarray of int, shape (n,)
        The frames to compute.

    Returns
    -------
    ndarray of complex, shape (n, len(FREQUENCIES))
        Dimensionless gains.
    """
    articulator = airway.articulator[frames]
    # A jet from the tongue tip strikes the incisors only if it starts behind them.
    exposure = np.clip((airway.cavity_length[frames, None] - 4.5) / 3.5, 0, 1)
    exposure[articulator != TIP] = 0
    return np.asarray((1 - exposure) * _WALL_SPECTRA[articulator] + exposure * _INCISOR_SPECTRUM)


def compute_lung_pressure(airway: Airway, glottis: Array) -> Array:
    """Compute the subglottal pressure of one utterance.

    A run starts from the neutral pose, which would sound as a schwa. The pressure therefore rises
    only once the first constriction or glottal opening has formed, and falls at the end of the run.

    Parameters
    ----------
    airway : Airway
        The airway of all frames.
    glottis : ndarray of shape (n_frames,)
        Glottal opening GLO.

    Returns
    -------
    ndarray of shape (n_frames,)
        Pressure in Pa.
    """
    time = np.arange(len(glottis)) / FRAME_RATE
    onset = time[glottis > _VOICELESS_GLOTTIS].min(initial=min(_LATEST_ONSET, time[-1] / 3))
    for max_area in (_FRICATIVE_AREA, _STOP_AREA):
        is_formed = (airway.constriction_area < max_area) & (time <= onset + _CLOSING_TIME)
        if is_formed.any():
            onset = time[is_formed][0]
    envelope = np.minimum((time - onset) / _RISE_TIME, (time[-1] - time) / _FALL_TIME)
    decline = 1 - _FINAL_DECLINE * np.clip(1 - (time[-1] - time) / _DECLINE_TIME, 0, 1)
    return np.asarray(LUNG_PRESSURE * decline * np.sin(np.pi / 2 * envelope.clip(0, 1)) ** 2)


def compute_sources(
    airway: Airway, glottis: Array, lung_pressure: Array, f0: Array, rng: np.random.Generator
) -> Sources:
    """Compute the source signals.

    Parameters
    ----------
    airway : Airway
        The airway of all frames.
    glottis, lung_pressure, f0 : ndarray of shape (n_frames,)
        Glottal opening GLO, subglottal pressure (Pa) and fundamental frequency (Hz).
    rng : numpy.random.Generator
        Source of the turbulence noise.

    Returns
    -------
    Sources
        Signals of `FRAME_SIZE` samples per frame.
    """
    sample_count = len(glottis) * FRAME_SIZE
    sources = Sources(
        voicing=np.zeros(sample_count),
        aspiration=rng.standard_normal(sample_count),
        frication=rng.standard_normal(sample_count),
        glottal_area=np.maximum(_MODAL_GLOTTAL_AREA + _GLOTTAL_AREA_GAIN * glottis, CLOSED_AREA),
        oral_flow=np.zeros(len(glottis)),
    )
    _integrate_airflow(airway, glottis, lung_pressure, f0, sources)
    return sources


@compile_kernel(inline="always")
def _interpolate(values: Array, frame: int, fraction: float) -> float:
    """Return the value at `fraction` of the way from `frame` to the next, holding the last."""
    return float(
        values[frame] + fraction * (values[min(frame + 1, len(values) - 1)] - values[frame])
    )


@compile_kernel(inline="always")
def _compute_jet_velocity(pressure: float) -> float:
    """Return Bernoulli's signed velocity (m/s) for a pressure drop, made linear below 1 Pa."""
    return pressure * math.sqrt(2 / AIR_DENSITY / (abs(pressure) + 1))


@compile_kernel(fastmath=True)
def _integrate_airflow(
    airway: Airway,
    glottis: Array,
    lung_pressure: Array,
    f0: Array,
    sources: Sources,
) -> None:
    """Integrate the oral pressure, write the voicing, and scale the noise in `sources`."""
    time_step = 1 / SAMPLE_RATE
    oral_pressure = amplitude = phase = smoothed_pulse = 0.0
    for frame in range(len(glottis)):
        for offset in range(FRAME_SIZE):
            sample, fraction = frame * FRAME_SIZE + offset, offset / FRAME_SIZE
            opening = _interpolate(glottis, frame, fraction)
            glottal_area = _interpolate(sources.glottal_area, frame, fraction)
            area = _interpolate(airway.constriction_area, frame, fraction)
            outlet_area = area + _interpolate(airway.port_area, frame, fraction)
            glottal_drop = _interpolate(lung_pressure, frame, fraction) - oral_pressure

            # The outflow is implicit, since an open tract empties within one sample.
            inflow = glottal_area * MM2 * _compute_jet_velocity(glottal_drop)
            conductance = outlet_area * MM2 * math.sqrt(2 / AIR_DENSITY / (abs(oral_pressure) + 1))
            oral_pressure = (_WALL_COMPLIANCE * oral_pressure + time_step * inflow) / (
                _WALL_COMPLIANCE + time_step * conductance
            )

            abduction = min(max(opening / _VOICELESS_GLOTTIS, 0.0), 1.0)
            drive = max(glottal_drop - _PHONATION_THRESHOLD, 0.0) / (
                LUNG_PRESSURE - _PHONATION_THRESHOLD
            )
            target = drive * (1 - abduction**2) * min(glottal_area / _MODAL_GLOTTAL_AREA, 1.0)
            amplitude += (target - amplitude) * time_step / 0.005
            phase = (phase + _interpolate(f0, frame, fraction) * time_step) % 1.0
            # Abduction lengthens the open phase; it and a weak drive make the closure gradual.
            open_phase = phase / (_OPEN_QUOTIENT + (0.9 - _OPEN_QUOTIENT) * abduction)
            pulse = 6.75 * open_phase**2 * (1 - open_phase) if open_phase < 1 else 0.0
            return_time = _RETURN_TIME + _LAX_RETURN_TIME * max(abduction, 1 - min(drive, 1.0)) ** 2
            smoothed_pulse += (pulse - smoothed_pulse) * time_step / (time_step + return_time)
            sources.voicing[sample] = _PEAK_FLOW * amplitude * smoothed_pulse

            modulation = 1 + amplitude * (pulse - 0.5)
            sources.aspiration[sample] *= (
                _ASPIRATION_GAIN
                * modulation
                * max(glottal_drop, 0.0)
                / LUNG_PRESSURE
                * min(glottal_area / 16, 1.0) ** 2
            )
            sources.frication[sample] *= (
                _FRICATION_GAIN
                * modulation
                * max(oral_pressure - 40, 0.0)
                / LUNG_PRESSURE
                * math.sqrt(max(area - CLOSED_AREA, 0.0) / 10)
            )
            if offset == 0:
                sources.oral_flow[frame] = area * MM2 * _compute_jet_velocity(oral_pressure)
