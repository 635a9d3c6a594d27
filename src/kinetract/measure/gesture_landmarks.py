"""Landmarks and kinematic measures of the constriction gestures in one signal."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.unused_options import reject_unused_options
from .gesture_signals import (
    KINEMATICS_CUTOFF_HZ,
    LANDMARKS,
    filter_segments,
    validate_intervals,
    validate_signal,
)
from .measurement import OUTSIDE_RECORDING
from .mview_landmarks import compute_speed, find_mview_landmarks
from .signed_landmarks import find_signed_landmarks

DURATIONS = {
    "gesture_duration": ("GONS", "GOFFS"),
    "closing_duration": ("GONS", "NONS"),
    "plateau_duration": ("NONS", "NOFFS"),
    "opening_duration": ("NOFFS", "GOFFS"),
}
PHASES = {"closing": ("GONS", "PVEL", "MAXC"), "opening": ("MAXC", "PVEL2", "GOFFS")}
_PHASE_MEASURES = ("peak_velocity", "displacement", "path_length", "stiffness")
MEASURE_COLUMNS = (
    *LANDMARKS,
    *DURATIONS,
    *(f"{phase}_{measure}" for phase in PHASES for measure in _PHASE_MEASURES),
)
_DURATION_INDICES, _PHASE_INDICES = (
    np.array([list(map(LANDMARKS.index, names)) for names in groups.values()])
    for groups in (DURATIONS, PHASES)
)
_SLOPE_OFFSETS = np.arange(-2, 4)
# Maps the values at these offsets to the polynomial's coefficients of degrees 1 to 5.
_SLOPE_COEFFICIENTS = np.linalg.inv(np.vander(_SLOPE_OFFSETS, increasing=True))[1:]
DEFAULT_CUTOFF_HZ, DEFAULT_MIN_AMPLITUDE_MM = 10.0, 0.5

type Method = Literal["signed", "mview"]


def find_gestures(
    signal: ArrayLike,
    intervals: ArrayLike,
    *,
    rate: float,
    method: Method = "signed",
    threshold: float = 0.2,
    cutoff: float | None = None,
    min_amplitude: float | None = None,
) -> pd.DataFrame:
    """Find the landmarks and kinematics of the constriction gesture in each interval.

    Parameters
    ----------
    signal : array-like of shape (n_frames,) or (n_frames, 2 or 3)
        A distance that decreases toward the constriction, such as lip aperture, or one sensor's
        positions with the last axis up. In mm, with NaN where missing. Frame 0 is at time 0.
    intervals : array-like of shape (n_intervals, 2)
        Start and end of each labelled phone, in seconds.
    rate : float
        Frame rate in Hz.
    method : {"signed", "mview"}, default "signed"
        "signed" uses the velocity of the filtered distance or height, and interpolates between
        frames. "mview" is MVIEW's algorithm on tangential speed, seeded at the interval's midpoint.
    threshold : float, default 0.2
        Fraction of the peak velocity at which a movement starts and ends.
    cutoff : float, optional
        For "signed", the low-pass cutoff for the landmarks, in Hz; by default 10.
    min_amplitude : float, optional
        For "signed", the smallest reversal that counts as a movement, in mm; by default 0.5.

    Returns
    -------
    DataFrame
        One row per interval. A failure has NaN values, and its reason in `problem`. If the
        signal ends during one of the two movements, only that movement is NaN.

        - `GONS`, `PVEL`, `NONS`: onset, peak velocity and end of the closing movement, in s.
        - `MAXC`: maximum constriction, in s.
        - `NOFFS`, `PVEL2`, `GOFFS`: onset, peak velocity and end of the opening movement, in s.
        - `gesture_duration`, `closing_duration`, `plateau_duration`, `opening_duration`, in s.
        - For `closing_` (GONS to MAXC) and `opening_` (MAXC to GOFFS): `peak_velocity` in mm/s,
          `displacement` and `path_length` in mm, and `stiffness` = peak velocity / path length,
          in 1/s. "signed" measures them on the distance or height, filtered at 20 Hz, and "mview"
          on all unfiltered coordinates.

    Examples
    --------
    >>> aperture = 10 + 5 * np.cos(2 * np.pi * 2 * np.arange(150) / 100)
    >>> gestures = find_gestures(aperture, [[0.7, 0.8]], rate=100)
    >>> gestures[["GONS", "PVEL", "MAXC", "GOFFS", "plateau_duration"]].round(3)
        GONS   PVEL  MAXC  GOFFS  plateau_duration
    0  0.516  0.625  0.75  0.984             0.032
    """
    values, problems = measure_gesture_arrays(
        validate_signal(signal, rate),
        validate_intervals(intervals),
        rate=rate,
        method=method,
        threshold=threshold,
        cutoff=cutoff,
        min_amplitude=min_amplitude,
    )
    index = intervals.index if isinstance(intervals, pd.DataFrame) else None
    table = pd.DataFrame(values, columns=list(MEASURE_COLUMNS), index=index)
    table["problem"] = pd.array(problems, dtype="str")
    return table


def measure_gesture_arrays(
    positions: Array,
    intervals: Array,
    *,
    rate: float,
    method: Method,
    threshold: float,
    cutoff: float | None,
    min_amplitude: float | None,
) -> tuple[Array, np.ndarray]:
    """Compute the result of `find_gestures` as arrays, which avoids a table per recording.

    Parameters
    ----------
    positions : ndarray of shape (n_frames, n_dimensions)
        The result of `validate_signal`.
    intervals : ndarray of shape (n_intervals, 2)
        Start and end in seconds.
    rate, method, threshold, cutoff, min_amplitude
        As in `find_gestures`.

    Returns
    -------
    values : ndarray of shape (n_intervals, n_columns)
        The `MEASURE_COLUMNS`.
    problems : ndarray of object, shape (n_intervals,)
        The reason for each failure, or "".
    """
    _validate_options(method, threshold, cutoff, min_amplitude)
    if cutoff is not None and cutoff >= rate / 2:
        raise InputError(
            f"`cutoff` must be below the Nyquist frequency ({rate / 2:g} Hz), got {cutoff:g}",
            parameter="cutoff",
            value=cutoff,
        )
    values = np.full((len(intervals), len(MEASURE_COLUMNS)), np.nan)
    problems = np.where(np.isnan(intervals).any(axis=1), "no interval", OUTSIDE_RECORDING)
    problems = problems.astype(object)
    seeds = np.floor(intervals.mean(axis=1) * rate)
    rows = np.flatnonzero((seeds >= 0) & (seeds < len(positions)))
    if not len(rows):
        return values, problems
    if method == "mview":
        speed = compute_speed(positions)
        landmarks, problems[rows] = find_mview_landmarks(speed, seeds[rows], threshold)
        peak_frames = landmarks[:, _PHASE_INDICES[:, 1]]
        peak_speeds = np.where(peak_frames >= 0, speed[np.fmax(peak_frames, 0).astype(int)], np.nan)
    else:
        degree = positions[:, 0] if positions.shape[1] == 1 else -positions[:, -1]
        cutoff = cutoff or DEFAULT_CUTOFF_HZ
        landmarks, problems[rows] = find_signed_landmarks(
            filter_segments(degree, rate, cutoff),
            intervals[rows] * rate,
            rate,
            threshold=threshold,
            min_amplitude=min_amplitude or DEFAULT_MIN_AMPLITUDE_MM,
        )
        # The narrower filter of the landmarks would attenuate the peak velocity of fast movements.
        positions = filter_segments(degree, rate, max(cutoff, KINEMATICS_CUTOFF_HZ))[:, None]
        peak_speeds = np.abs(
            _interpolate_slopes(positions[:, 0], landmarks[:, _PHASE_INDICES[:, 1]])
        )
    values[rows] = _compute_measures(landmarks, positions, peak_speeds * rate, rate)
    return values, problems


def _validate_options(
    method: str, threshold: float, cutoff: float | None, min_amplitude: float | None
) -> None:
    """Raise `InputError` for an invalid or unused option of `find_gestures`."""
    if method not in ("signed", "mview"):
        raise InputError(
            f"`method` must be 'signed' or 'mview', got {method!r}",
            parameter="method",
            value=method,
        )
    if not 0 < threshold < 1:
        raise InputError(
            f"`threshold` must be a fraction between 0 and 1, such as 0.2, got {threshold:g}",
            parameter="threshold",
            value=threshold,
        )
    signed_options = {"cutoff": cutoff, "min_amplitude": min_amplitude}
    if method == "mview":
        reject_unused_options(signed_options, 'with `method="mview"`')
    for name, value in signed_options.items():
        if value is not None and not value > 0:
            raise InputError(
                f"`{name}` must be positive, got {value:g}", parameter=name, value=value
            )


def _interpolate_slopes(values: Array, frames: Array) -> Array:
    """Differentiate the polynomial through the six values around each fractional frame.

    A central difference would lose a tenth of the peak velocity at 50 Hz. Next to a gap or an end
    of the signal, the two adjacent values are used.
    """
    lower = np.fmax(frames, 0).astype(int)
    padded = np.pad(values, 3, constant_values=np.nan)
    windows, powers = padded[lower[..., None] + _SLOPE_OFFSETS + 3], np.arange(5)
    coefficients = windows @ _SLOPE_COEFFICIENTS.T
    slopes = np.vecdot(coefficients, (powers + 1) * (frames - lower)[..., None] ** powers)
    return np.where(np.isnan(slopes) & (frames >= 0), windows[..., 3] - windows[..., 2], slopes)


def _compute_measures(
    landmarks: Array, positions: Array, peak_velocity: Array, rate: float
) -> Array:
    """Return the `MEASURE_COLUMNS` for `landmarks`, given as fractional frame indices."""
    # Each column is interpolated at the landmarks: position, arc length and gap count.
    tracks = np.zeros((len(positions), positions.shape[1] + 2))
    steps = positions[1:] - positions[:-1]
    step_lengths = np.sqrt(np.vecdot(steps, steps))
    tracks[:, :-2] = positions
    tracks[1:, -2] = np.fmax(step_lengths, 0).cumsum()
    tracks[1:, -1] = np.isnan(step_lengths).cumsum()
    frames = landmarks[:, _PHASE_INDICES]
    known_frames = np.fmax(frames, 0)
    lower, upper = known_frames.astype(int), np.ceil(known_frames).astype(int)
    samples = tracks[lower] + (frames - lower)[..., None] * (tracks[upper] - tracks[lower])
    change = samples[:, :, 2] - samples[:, :, 0]
    displacement = np.sqrt(np.vecdot(change[..., :-2], change[..., :-2]))
    path_length = np.where(change[..., -1] == 0, change[..., -2], np.nan)
    stiffness = peak_velocity / np.where(path_length > 0, path_length, np.nan)
    kinematics = np.stack([peak_velocity, displacement, path_length, stiffness], axis=2)
    durations = landmarks[:, _DURATION_INDICES[:, 1]] - landmarks[:, _DURATION_INDICES[:, 0]]
    return np.hstack([landmarks / rate, durations / rate, kinematics.reshape(len(landmarks), -1)])
