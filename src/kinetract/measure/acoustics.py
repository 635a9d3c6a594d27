"""Formant and pitch analysis with Praat, and selection of a speaker's formant ceiling."""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.optional import import_optional
from ..data.sensors import Audio

FORMANTS = ["F1", "F2", "F3"]
CEILINGS = np.arange(4000.0, 7501.0, 250.0)
UNVOICED, NO_AUDIO = "unvoiced", "no sound"

_FORMANT_COUNT = 5
_FORMANT_STEP_SECONDS = 0.005
_PITCH_STEP_SECONDS = 0.01
_PITCH_RANGE_HZ = (60.0, 600.0)
_MIN_SAMPLE_RATE, _MIN_DURATION_SECONDS = 8000, 0.1
# Audio is analyzed in chunks, so that the cost is linear in the duration.
_CHUNK_SECONDS, _MARGIN_SECONDS = 10.0, 0.1
# A formant whose log ratio to its 50 ms running median exceeds this is a tracking error.
_MAX_LOG_DEVIATION, _WINDOW_OFFSETS = 0.2, np.linspace(-0.025, 0.025, 11)
_MAX_BANDWIDTH_HZ = 700.0
# Noise in a single resonance is detected as pitch, but is much higher than the speaker's F0 and
# less periodic.
_MAX_PITCH_RATIO, _MIN_HIGH_PITCH_STRENGTH, _PITCH_SAMPLE_SECONDS = 1.7, 0.9, 3.0
_SPACING_WEIGHT = 3.0


def has_praat() -> bool:
    """Check for the optional Praat interface.

    Returns
    -------
    bool
        True if parselmouth is installed.
    """
    return find_spec("parselmouth") is not None


def import_parselmouth() -> Any:
    """Import the optional Praat interface.

    Returns
    -------
    module
        The parselmouth module. If it is missing, the error names the package to install.
    """
    return import_optional("parselmouth", "formant analysis", distribution="praat-parselmouth")


def formants(audio: Audio, times: ArrayLike, *, ceiling: float) -> pd.DataFrame:
    """Measure F0 and the first three formants with Praat's Burg method.

    Parameters
    ----------
    audio : Audio
        Mono audio, sampled at 8000 Hz or more.
    times : array-like of shape (n_times,)
        Measurement times in seconds.
    ceiling : float
        Formant ceiling in Hz, from 2000 to 12000. Five formants are estimated below it.

    Returns
    -------
    DataFrame
        One row per time: `F0` to `F3` in Hz, and `problem`, the reason for any NaN. Values are NaN
        outside the audio, in unvoiced frames, and where a formant deviates from its track or has a
        bandwidth over 700 Hz.

    Examples
    --------
    >>> formants(Audio(np.zeros(16000), 16000), [0.5, 2.0], ceiling=5000)["problem"].tolist()
    ['unvoiced', 'no sound']
    """
    if not 2000 <= ceiling <= 12000:
        raise InputError(
            f"`ceiling` must be between 2000 and 12000 Hz, got {ceiling:g}",
            parameter="ceiling",
            value=ceiling,
        )
    query_times = np.asarray(times, dtype=np.float64)
    values = np.full((len(query_times), 4), np.nan)
    problems = np.full(len(query_times), NO_AUDIO, dtype=object)
    duration = len(audio.samples) / audio.rate
    valid_indices = np.flatnonzero(
        (query_times >= 0) & (query_times <= duration) & (duration > _MIN_DURATION_SECONDS)
    )
    peak = _compute_peak_amplitude(audio.samples)
    max_f0 = (
        _MAX_PITCH_RATIO * _estimate_median_pitch(audio, peak) if len(valid_indices) else np.inf
    )
    for rows in (
        pd.Series(valid_indices).groupby(query_times[valid_indices] // _CHUNK_SECONDS).unique()
    ):
        chunk_times = query_times[rows]
        sound = _extract_segment(
            audio, chunk_times.min() - _MARGIN_SECONDS, chunk_times.max() + _MARGIN_SECONDS
        )
        f0 = _estimate_pitch(sound, chunk_times, peak, max_f0=max_f0)
        analysis = _run_burg_analysis(sound, ceiling, _FORMANT_STEP_SECONDS)
        window_formants = _interpolate_formants(analysis, chunk_times[:, None] + _WINDOW_OFFSETS)
        bandwidths = np.array(
            [[analysis.get_bandwidth_at_time(n, t) for n in (1, 2, 3)] for t in chunk_times]
        )
        frequencies = window_formants[:, len(_WINDOW_OFFSETS) // 2]
        window_medians = np.ma.median(np.ma.masked_invalid(window_formants), axis=1).filled(np.nan)
        is_stable = (np.abs(np.log(frequencies / window_medians)) < _MAX_LOG_DEVIATION) & (
            bandwidths < _MAX_BANDWIDTH_HZ
        )
        is_stable[:, 0] &= frequencies[:, 0] < ceiling / 4  # Otherwise frication or F2.
        # A missed or spurious formant shifts the indices of all higher formants.
        is_valid = np.logical_and.accumulate(is_stable, axis=1) & (f0 > 0)[:, None]
        values[rows] = np.where(
            is_valid[:, [0, 0, 1, 2]], np.column_stack([f0, frequencies]), np.nan
        )
        problems[rows] = np.where(f0 > 0, format_formant_problems(~is_valid), UNVOICED)
    return pd.DataFrame(values, columns=["F0", *FORMANTS]).assign(problem=problems)


def ceiling_costs(sounds: Iterable[Audio], *, seconds: float = 20.0) -> pd.Series:
    """Score candidate formant ceilings for one speaker, without using labels.

    The cost of ceiling ``c`` is ``log(r + 0.001) + 3 * abs(m - log(c / 2))``, where ``r`` is the
    mean absolute second difference of the log formant tracks and ``m`` is the mean of log F3. Costs
    are then smoothed across neighboring ceilings.

    Parameters
    ----------
    sounds : iterable of Audio
        The speaker's recordings.
    seconds : float, default 20.0
        Duration of the segment that is analyzed in each recording; the loudest is used.

    Returns
    -------
    Series
        Cost relative to the minimum, indexed by ceiling in Hz; ``idxmin()`` gives the best ceiling.
        Empty if no audio is voiced.

    Examples
    --------
    >>> ceiling_costs([Audio(np.zeros(16000), 16000)]).empty
    True
    """
    second_differences, log_f3_tracks = [], []
    for audio in sounds:
        if len(audio.samples) <= _MIN_DURATION_SECONDS * audio.rate:
            continue
        # Downsample once, because Praat resamples again for every ceiling.
        sound = _extract_loudest_segment(audio, seconds)
        sound = sound.resample(min(audio.rate, 2 * CEILINGS[-1] + 1000))
        times = np.arange(sound.xmin, sound.xmax, _PITCH_STEP_SECONDS)
        power = _compute_power(sound.values[0], sound.sampling_frequency, 0.025)
        power = np.interp(times, sound.xs(), power)
        is_voiced = _estimate_pitch(sound, times, _compute_peak_amplitude(sound.values[0])) > 0
        if is_voiced.any():
            is_voiced &= power >= np.median(power[is_voiced])
            tracks = np.log(
                [
                    _interpolate_formants(
                        _run_burg_analysis(sound, ceiling, _PITCH_STEP_SECONDS), times
                    )
                    for ceiling in CEILINGS
                ]
            )
            is_voiced_triplet = is_voiced[2:] & is_voiced[1:-1] & is_voiced[:-2]
            second_differences.append(np.abs(np.diff(tracks, 2, axis=1))[:, is_voiced_triplet])
            log_f3_tracks.append(tracks[:, is_voiced, 2])
    if not sum(differences.shape[1] for differences in second_differences):
        return pd.Series(dtype=np.float64)
    roughness = np.nan_to_num(np.concatenate(second_differences, axis=1), nan=1.0).mean(axis=(1, 2))
    mean_log_f3 = (
        pd.DataFrame(np.concatenate(log_f3_tracks, axis=1)).mean(axis=1).fillna(0).to_numpy()
    )
    # In a uniform tube, F3 is 2.5 formant spacings, which is half the ceiling.
    costs = np.log(roughness + 1e-3) + _SPACING_WEIGHT * np.abs(mean_log_f3 - np.log(CEILINGS / 2))
    costs = np.convolve(np.pad(costs, 1, mode="edge"), [0.25, 0.5, 0.25], "valid")
    return pd.Series(costs - costs.min(), index=CEILINGS)


def detect_formant_outliers(values: pd.DataFrame, labels: pd.Series) -> np.ndarray:
    """Flag formants that are outliers among the rows with the same label.

    An outlier differs from the median of at least 8 values by more than 5 robust standard
    deviations and by more than a factor of 1.5, which indicates a misnumbered formant.

    Parameters
    ----------
    values : DataFrame
        Columns `F1` to `F3`, in Hz.
    labels : Series
        Label of each row.

    Returns
    -------
    ndarray of bool, shape (n_rows, 3)
        True for each outlier and for all higher formants in its row.
    """
    log_frequencies = np.log(values[FORMANTS])
    deviations = (log_frequencies - log_frequencies.groupby(labels).transform("median")).abs()
    robust_std = 1.4826 * deviations.groupby(labels).transform("median")
    is_outlier = (
        (deviations > 5 * robust_std)
        & (deviations > np.log(1.5))
        & (deviations.groupby(labels).transform("count") >= 8)
    )
    return np.logical_or.accumulate(is_outlier.to_numpy(), axis=1)


def format_formant_problems(is_rejected: np.ndarray) -> np.ndarray:
    """Name the lowest rejected formant of each row.

    Parameters
    ----------
    is_rejected : ndarray of bool, shape (n_rows, 3)
        Rejection mask for F1 to F3.

    Returns
    -------
    ndarray of str, shape (n_rows,)
        A `problem` value such as "F2 lost", or "".
    """
    names = np.array([f"{name} lost" for name in FORMANTS])
    return np.where(is_rejected.any(axis=1), names[is_rejected.argmax(axis=1)], "")


def _compute_peak_amplitude(samples: np.ndarray) -> float:
    """Return half the peak-to-peak amplitude, or 0 for empty audio."""
    return (float(np.nanmax(samples)) - float(np.nanmin(samples))) / 2 if len(samples) else 0.0


def _compute_power(samples: np.ndarray, rate: float, seconds: float) -> Array:
    """Return the moving average of the signal power, over a window of `seconds`."""
    from scipy.ndimage import uniform_filter1d

    return uniform_filter1d(np.square(samples - samples.mean()), round(seconds * rate))


def _extract_loudest_segment(audio: Audio, seconds: float) -> Any:
    """Return the loudest segment of duration `seconds`, as a Praat Sound."""
    block_size = round(_MIN_DURATION_SECONDS * audio.rate)
    blocks = audio.samples[: len(audio.samples) // block_size * block_size].reshape(-1, block_size)
    block_count = min(round(seconds / _MIN_DURATION_SECONDS), len(blocks))
    loudness = np.nan_to_num([block.std() for block in blocks])
    start = np.convolve(loudness, np.ones(block_count), "valid").argmax() * block_size / audio.rate
    return _extract_segment(audio, start, start + seconds)


def _extract_segment(audio: Audio, start: float, end: float) -> Any:
    """Return the audio from `start` to `end` seconds, as a Praat Sound."""
    if audio.rate < _MIN_SAMPLE_RATE:
        raise InputError(
            f"audio sample rate {audio.rate:g} Hz is too low for formant analysis (minimum "
            f"{_MIN_SAMPLE_RATE} Hz); set `formants=False`",
            parameter="audio",
            value=audio.rate,
        )
    start_index = max(round(start * audio.rate), 0)
    samples = np.nan_to_num(
        audio.samples[start_index : round(end * audio.rate) + 1].astype(np.float64)
    )
    return import_parselmouth().Sound(samples, audio.rate, start_index / audio.rate)


def _estimate_median_pitch(audio: Audio, peak: float) -> float:
    """Return the median F0 in Hz of the loudest segment, or infinity if it is unvoiced."""
    sound = _extract_loudest_segment(audio, _PITCH_SAMPLE_SECONDS)
    f0 = _estimate_pitch(sound, np.arange(sound.xmin, sound.xmax, _PITCH_STEP_SECONDS), peak)
    return float(np.nanmedian(f0)) if (f0 > 0).any() else np.inf


def _estimate_pitch(sound: Any, times: Array, peak: float, *, max_f0: float = np.inf) -> Array:
    """Return the F0 in Hz of the frame nearest to each time, or NaN if it is unvoiced.

    Above `max_f0`, only strongly periodic frames are voiced. The silence threshold is relative to
    `peak`, the peak amplitude of the whole recording.
    """
    if not (segment_peak := _compute_peak_amplitude(sound.values[0])):
        return np.full(len(times), np.nan)
    pitch = sound.to_pitch_ac(
        _PITCH_STEP_SECONDS,
        _PITCH_RANGE_HZ[0],
        pitch_ceiling=_PITCH_RANGE_HZ[1],
        silence_threshold=0.03 * peak / segment_peak,
        voicing_threshold=0.3,  # Below Praat's 0.45, to keep creaky vowels.
    )
    frame_indices = np.rint((times - pitch.x1) / pitch.dx).astype(int).clip(-1, pitch.nx)
    frames = pitch.selected_array
    f0, strength = (
        np.append(frames[name], 0.0)[frame_indices] for name in ("frequency", "strength")
    )
    return np.where((f0 > 0) & ((f0 <= max_f0) | (strength > _MIN_HIGH_PITCH_STRENGTH)), f0, np.nan)


def _run_burg_analysis(sound: Any, ceiling: float, step: float) -> Any:
    """Run Burg's method, with fewer formants if `ceiling` exceeds the Nyquist frequency."""
    max_frequency = min(ceiling, sound.sampling_frequency / 2)
    return sound.to_formant_burg(
        step, max(round(2 * _FORMANT_COUNT * max_frequency / ceiling) / 2, 3), max_frequency
    )


def _interpolate_formants(analysis: Any, times: Array) -> Array:
    """Interpolate F1 to F3 linearly at `times`; the shape is ``(*times.shape, 3)``."""
    tracks = (
        import_parselmouth().praat.call(analysis, "To Matrix", number).values[0]
        for number in (1, 2, 3)
    )
    return np.stack(
        [
            np.interp(times, analysis.xs(), np.where(track > 0, track, np.nan), np.nan, np.nan)
            for track in tracks
        ],
        axis=-1,
    )
