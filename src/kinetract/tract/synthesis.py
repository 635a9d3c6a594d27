"""Articulatory synthesis: the sound of a run of the model tract."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.sensors import Audio
from .airway import Airway, compute_airway
from .kinematics import ARTICULATOR_FACTORS, ARTICULATORS
from .sources import (
    ASPIRATION_SPECTRUM,
    FRAME_RATE,
    FRAME_SIZE,
    Sources,
    compute_frication_spectra,
    compute_lung_pressure,
    compute_sources,
)
from .transmission import (
    FFT_SIZE,
    FREQUENCIES,
    SAMPLE_RATE,
    compute_frication_transfer,
    compute_glottal_transfer,
)

DEFAULT_F0 = 115.0
_DECLINATION, _FINAL_FALL = 2.0, 6.0  # semitones
_ABDUCTION_RISE = 4.0  # semitones per unit of GLO
_F0_RANGE = (40.0, 600.0)
_COLUMNS = ("time", *ARTICULATORS, "NA", "GW")
_BLOCK_FRAMES = 128
_OUTPUT_GAIN = 4000.0  # full scale per m³/s at 1 kHz
_MAX_PEAK = 0.99
_WINDOW = np.sin(np.pi * np.arange(2 * FRAME_SIZE) / (2 * FRAME_SIZE)) ** 2
# Losses without dispersion make an impulse response start slightly early, so each frame is delayed.
_DELAY = FRAME_SIZE // 2
# Radiated pressure is the derivative of the flow.
_RADIATION = (
    _OUTPUT_GAIN
    * (1j * FREQUENCIES / 1000)
    / (1 + (FREQUENCIES / 10_000) ** 16)
    * np.exp(-2j * np.pi * FREQUENCIES * _DELAY / SAMPLE_RATE)
)


def synthesize_audio(run: Any, *, f0: ArrayLike | None = None, seed: int | None = 0) -> Audio:
    """Synthesize the sound of a run of the model tract, from its articulators alone.

    Airflow through the glottis and the narrowest constriction drives voicing, aspiration and
    frication. These are filtered by the lossy tract of each frame, with a nasal branch.

    Parameters
    ----------
    run : DataFrame
        One run from `simulate`, or any table with one row per 5 ms and the columns `time` (s),
        LX, JA, UY, LY, CL, CA, TL, TA (mm and degrees), NA and GW.
    f0 : float or array-like of shape (n_frames,), optional
        Fundamental frequency in Hz, from 40 to 600: a constant, or one value per frame. The default
        is the falling contour of a statement, around 115 Hz.
    seed : int or None, default 0
        Random seed of the turbulence noise.

    Returns
    -------
    Audio
        120 samples per frame at 24,000 Hz; sample 0 is the first frame. The gain is fixed, so that
        runs are comparable, unless the peak would exceed the full scale of 1.

    Examples
    --------
    >>> import kinetract as kt
    >>> run = kt.simulate("b aa b")
    >>> audio = kt.synthesize_audio(run)
    >>> audio.rate, len(audio.samples) == 120 * len(run)
    (24000.0, True)
    """
    columns = _validate_run(run)
    time, velum, glottis = (np.ascontiguousarray(columns[:, index]) for index in (0, -2, -1))
    frame_f0 = _compute_f0_contour(glottis) if f0 is None else _validate_f0(f0, len(time))
    airway = compute_airway(np.ascontiguousarray(columns[:, 1:-2] * ARTICULATOR_FACTORS), velum)
    if not airway.tube_counts.all():
        raise InputError(
            f"`run` has a pose without an area function at {time[airway.tube_counts.argmin()]:g} "
            "s, far outside the range of speech; check the targets, perturbations and units",
            parameter="run",
        )
    lung_pressure = compute_lung_pressure(airway, glottis)
    sources = compute_sources(airway, glottis, lung_pressure, frame_f0, np.random.default_rng(seed))
    samples = _filter_sources(airway, sources)
    samples /= max(1.0, np.abs(samples).max() / _MAX_PEAK)
    return Audio(samples, float(SAMPLE_RATE))


def _validate_run(run: Any) -> Array:
    """Return the values of `_COLUMNS`, of shape (n_frames, 11)."""
    if missing_names := [name for name in _COLUMNS if name not in getattr(run, "columns", ())]:
        raise InputError(
            f"`run` must be a table from a simulation of the model tract, but lacks the columns "
            f"{', '.join(missing_names)}; a real speaker's map has no area function to synthesize",
            parameter="run",
            value=missing_names,
        )
    try:
        columns = np.asarray(run[list(_COLUMNS)], dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"`run` has a non-numeric value ({error})", parameter="run") from None
    if not len(columns):
        raise InputError("`run` must have at least one row, got 0", parameter="run", value=0)
    if not np.isfinite(columns).all():
        row, column = np.argwhere(~np.isfinite(columns))[0]
        raise InputError(
            f"`run` must be finite, got {columns[row, column]} in row {row} of {_COLUMNS[column]}",
            parameter="run",
            value=columns[row, column],
        )
    steps = np.diff(columns[:, 0])
    if len(irregular_rows := np.flatnonzero(np.abs(steps * FRAME_RATE - 1) > 0.01)):
        row = irregular_rows[0]
        raise InputError(
            f"`run` must have one row per 5 ms, but time changes by {steps[row]:g} s at row "
            f"{row + 1}; pass one whole run at a time",
            parameter="run",
            value=steps[row],
        )
    return columns


def _validate_f0(f0: ArrayLike, frame_count: int) -> Array:
    """Return `f0` as one value per frame."""
    values = np.asarray(f0, dtype=np.float64)
    if values.shape not in ((), (frame_count,)):
        raise InputError(
            f"`f0` must be a number or one value per frame ({frame_count}), got shape "
            f"{values.shape}",
            parameter="f0",
            value=values.shape,
        )
    low, high = _F0_RANGE
    if (invalid_values := values[~((values >= low) & (values <= high))]).size:
        raise InputError(
            f"`f0` must be between {low:g} and {high:g} Hz, got {invalid_values[0]:g}",
            parameter="f0",
            value=invalid_values[0],
        )
    return np.full(frame_count, values)


def _compute_f0_contour(glottis: Array) -> Array:
    """Return a declining F0 (Hz) with a final fall, raised next to a glottal opening."""
    time = np.arange(len(glottis)) / FRAME_RATE
    duration = len(glottis) / FRAME_RATE
    final_fall = np.clip((time - duration) / min(0.4, duration) + 1, 0, 1)
    semitones = (
        _DECLINATION * (1 - time / duration) - _FINAL_FALL * np.sin(np.pi / 2 * final_fall) ** 2
    )
    return np.asarray(
        DEFAULT_F0 * 2 ** ((semitones + _ABDUCTION_RISE * glottis.clip(0, 0.25)) / 12)
    )


def _filter_sources(airway: Airway, sources: Sources) -> Array:
    """Filter windowed source frames by their transfer functions, and overlap-add the results."""
    frame_count = len(airway.tube_counts)
    voicing, aspiration, frication = (
        sliding_window_view(np.pad(signal, (FRAME_SIZE, 0)), len(_WINDOW))[::FRAME_SIZE]
        for signal in (sources.voicing, sources.aspiration, sources.frication)
    )

    def compute_spectra(segments: Array) -> np.ndarray:
        """Return the spectra of the windowed segments."""
        return np.fft.rfft(segments * _WINDOW, FFT_SIZE)

    output = np.zeros(frame_count * FRAME_SIZE + FFT_SIZE)
    for start in range(0, frame_count, _BLOCK_FRAMES):
        frames = np.arange(start, min(start + _BLOCK_FRAMES, frame_count))
        spectra = compute_spectra(voicing[frames])
        spectra += compute_spectra(aspiration[frames]) * ASPIRATION_SPECTRUM
        spectra *= compute_glottal_transfer(airway, frames, sources.glottal_area, sources.oral_flow)
        noisy_frames = frames[frication[frames].any(axis=1)]
        spectra[noisy_frames - start] += (
            compute_spectra(frication[noisy_frames])
            * compute_frication_spectra(airway, noisy_frames)
            * compute_frication_transfer(airway, noisy_frames)
        )
        for frame, segment in zip(frames, np.fft.irfft(spectra * _RADIATION), strict=True):
            output[frame * FRAME_SIZE : frame * FRAME_SIZE + FFT_SIZE] += segment
    return output[FRAME_SIZE + _DELAY :][: frame_count * FRAME_SIZE]
