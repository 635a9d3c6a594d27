"""The zero-phase Butterworth low-pass filter of trajectories and contour profiles.

It uses LAPACK directly, because importing `scipy.signal` costs more time and memory than filtering
a whole session.
"""

from math import pi, sin, tan
from typing import Literal

import numpy as np

from ..data.arrays import Array


def filter_low_pass(
    values: Array,
    cutoff: float,
    *,
    order: int,
    padding: int,
    reflection: Literal["odd", "even"] = "odd",
) -> Array:
    """Apply a Butterworth low-pass filter forward and backward, as `sosfiltfilt` does.

    Parameters
    ----------
    values : ndarray of shape (n_samples,) or (n_samples, n_signals)
        Equally spaced samples, without gaps.
    cutoff : float
        Cutoff frequency in cycles per sample, between 0 and 0.5.
    order : int
        Filter order of each pass.
    padding : int
        Number of samples to reflect at each end; limited to ``n_samples - 1``.
    reflection : {"odd", "even"}, default "odd"
        Whether the padding continues the slope at each end, or mirrors it.

    Returns
    -------
    ndarray
        The filtered samples, in the shape and unit of `values`.
    """
    from scipy.linalg.lapack import dtbtrs

    if not values.size:
        return values.copy()
    padding = min(padding, len(values) - 1)
    before, after = values[padding:0:-1], values[-2 : -padding - 2 : -1]
    if reflection == "odd":
        before, after = 2 * values[0] - before, 2 * values[-1] - after
    signals = np.concatenate([before, values, after])
    sections = _design_sections(cutoff, order)
    for _ in range(2):
        # Relative to the first sample, the filter's steady state is zero.
        offset = signals[0]
        signals = np.subtract(signals, offset, order="F")
        for gain, denominator in sections:
            for _ in denominator[1:]:  # Each pole has a zero at the Nyquist frequency.
                signals[1:] += signals[:-1]
            signals *= gain
            # The recursion is a lower triangular banded system.
            band = np.array(denominator)[None].repeat(len(signals), axis=0).T
            signals = dtbtrs(band, signals, uplo="L", diag="U", overwrite_b=True)[0]
        signals = (signals + offset)[::-1]
    return signals[padding : padding + len(values)]


def _design_sections(cutoff: float, order: int) -> list[tuple[float, list[float]]]:
    """Return the gain and the denominator of each section, from the bilinear transform."""
    frequency = tan(pi * cutoff)
    sections = [(frequency, [frequency + 1, frequency - 1])] * (order % 2)
    for index in range(order // 2):
        square, damping = frequency**2, 2 * frequency * sin(pi * (index + 0.5) / order)
        sections.append((square, [square + damping + 1, 2 * (square - 1), square - damping + 1]))
    return [(gain / terms[0], [term / terms[0] for term in terms]) for gain, terms in sections]
