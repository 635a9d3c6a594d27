"""Extraction of a palate trace from a recording in which a sensor sweeps the palate."""

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.sensors import Sensors

_BIN_WIDTH_MM = 1.5
_MIN_SWEEP_MM = 15.0


def find_sweep_sensor(sweep: Sensors) -> str:
    """Find the only sensor whose range of motion exceeds 15 mm.

    Parameters
    ----------
    sweep : Sensors
        Head-corrected recording of a palate sweep.

    Returns
    -------
    str
        The sensor name.
    """
    maxima, minima = np.fmax.reduce(sweep.points, axis=0), np.fmin.reduce(sweep.points, axis=0)
    moving_indices = np.flatnonzero(np.linalg.norm(maxima - minima, axis=1) > _MIN_SWEEP_MM)
    if len(moving_indices) != 1:
        raise InputError(
            f"{sweep.source}: {len(moving_indices)} sensors move over {_MIN_SWEEP_MM:g} mm, "
            "expected 1; name the one that sweeps the palate in `palate_sensor`",
            parameter="palate_sensor",
        )
    return sweep.names[moving_indices[0]]


def extract_palate_trace(trajectory: Array, sweep: Sensors) -> Array:
    """Extract the upper envelope of a probe trajectory.

    The probe cannot rise above the palate, but passes below it on entry and return, so the highest
    point in each 1.5 mm bin of x is kept.

    Parameters
    ----------
    trajectory : ndarray of shape (n_frames, 2)
        Midsagittal probe positions, in mm.
    sweep : Sensors
        The source recording, for error messages.

    Returns
    -------
    ndarray of shape (n_points, 2)
        The palate trace, from front to back.
    """
    points = pd.DataFrame(trajectory, columns=["x", "y"]).dropna()
    # The median filter prevents one or two mistracked frames from being the maximum of a bin.
    points = points.rolling(5, center=True, min_periods=1).median()
    peak_indices = points.groupby(-points["x"] // _BIN_WIDTH_MM)["y"].idxmax()
    if len(peak_indices) * _BIN_WIDTH_MM < _MIN_SWEEP_MM / 2:
        raise InputError(
            f"{sweep.source}: the sweep covers less than {_MIN_SWEEP_MM / 2:g} mm from front to "
            "back; check `palate_sensor` and `axes`",
            parameter="palate_sensor",
        )
    return points.loc[peak_indices].to_numpy()
