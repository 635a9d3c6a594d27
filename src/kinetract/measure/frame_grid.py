"""Equally spaced frames for recordings that start late, skip frames or have timing jitter."""

import numpy as np

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.sensors import Sensors


class FrameGrid:
    """Equally spaced frames of one recording, with missing frames where its times skip.

    Parameters
    ----------
    recording : Sensors
        A recording with increasing frame times.

    Attributes
    ----------
    rate : float
        Frame rate in Hz.
    times : ndarray of shape (n_grid_frames,)
        The recording's time of each frame of the grid, in seconds.
    """

    def __init__(self, recording: Sensors) -> None:
        times = recording.times
        time_steps = np.diff(times)
        if not (time_steps > 0).all():
            raise InputError(
                f"{recording.source}: frame times do not increase; store one recording per file, "
                "or identify the recordings in a column named 'recording'"
            )
        self.rate = recording.rate or 1 / float(np.median(time_steps if len(times) > 1 else 1))
        # One second of missing frames separates two segments as well as a longer gap.
        index_steps = np.rint(time_steps * self.rate).clip(1, self.rate + 2).astype(int)
        self._indices = np.r_[0, np.cumsum(index_steps)]
        self.times = np.interp(np.arange(self._indices[-1] + 1), self._indices, times)
        self._grid_times = np.arange(len(self.times)) / self.rate
        self._is_uniform = np.allclose(self.times - times[0], self._grid_times, rtol=0, atol=1e-6)

    def expand_frames(self, values: Array) -> Array:
        """Insert NaN for skipped frames.

        Parameters
        ----------
        values : ndarray of shape (n_frames, ...)
            Values at the recording's frames.

        Returns
        -------
        ndarray of shape (n_grid_frames, ...)
            Values at the grid's frames.
        """
        expanded = np.full((len(self.times), *values.shape[1:]), np.nan)
        expanded[self._indices] = values
        return expanded

    def to_grid_times(self, times: Array) -> Array:
        """Convert times from the recording's axis to the grid's.

        Parameters
        ----------
        times : ndarray
            Times of the recording in seconds, of any shape.

        Returns
        -------
        ndarray
            Grid frame index / `rate`, in seconds.
        """
        return self._convert_times(times, self.times, self._grid_times)

    def to_recording_times(self, times: Array) -> Array:
        """Invert `to_grid_times`.

        Parameters
        ----------
        times : ndarray
            Grid frame index / `rate`, in seconds, of any shape.

        Returns
        -------
        ndarray
            Times of the recording in seconds.
        """
        return self._convert_times(times, self._grid_times, self.times)

    def _convert_times(self, times: Array, source: Array, target: Array) -> Array:
        """Map `times` from one time axis to the other, with unit slope beyond their ends."""
        if self._is_uniform:  # Interpolation would round a time on a frame to either side of it.
            return times + (target[0] - source[0])
        return times + np.interp(times, source, target - source)
