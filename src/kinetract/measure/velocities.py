"""The velocity columns of a measurement table."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.sensors import Sensors
from .frame_grid import FrameGrid
from .tracking import interpolate_session

VELOCITY_SUFFIXES = ("_velocity", "_speed")
# A constriction's location can jump along the wall, so it has no velocity.
_DIFFERENTIABLE_TASKS = ("LA", "PRO", "TTCD", "TBCD")


def measure_velocities(
    recordings: Sequence[Sensors],
    times: Sequence[Array],
    all_frames: Sensors,
    table: pd.DataFrame,
    compute_tasks: Callable[[Array], pd.DataFrame],
) -> tuple[pd.DataFrame, np.ndarray]:
    """Differentiate positions and tasks by central differences, one frame to either side.

    Parameters
    ----------
    recordings : sequence of Sensors
        One speaker's cleaned midsagittal recordings.
    times : sequence of ndarray
        Measurement times of each recording, in seconds.
    all_frames : Sensors
        The concatenated recordings, which define the sensor order.
    table : DataFrame
        The positions and tasks at `times`. Where one is missing, so is its velocity.
    compute_tasks : callable
        Computes the task columns from positions of shape (n_rows, n_sensors, 2).

    Returns
    -------
    velocities : DataFrame
        `<column>_velocity` for each coordinate and task, and `<sensor>_speed`, in mm/s.
    frames : ndarray of int, shape (4, n_rows)
        The indices into `all_frames` on which each row's velocities depend.
    """
    periods = [1 / FrameGrid(recording).rate for recording in recordings]
    time_spans = 2 * np.repeat(periods, list(map(len, times)))
    points, frames = [], []
    for sign in (-1, 1):
        shifted_times = [item + sign * period for item, period in zip(times, periods, strict=True)]
        side_points, side_frames, _ = interpolate_session(recordings, shifted_times, all_frames)
        points.append(side_points)
        frames.append(side_frames)
    columns: dict[str, Array | pd.Series] = {}
    for name, change in zip(all_frames.names, (points[1] - points[0]).swapaxes(0, 1), strict=True):
        if f"{name}x" in table:
            x, y = np.where(table[f"{name}x"].notna(), change.T / time_spans, np.nan)
            columns |= {
                f"{name}x_velocity": x,
                f"{name}y_velocity": y,
                f"{name}_speed": np.hypot(x, y),
            }
    before, after = map(compute_tasks, points)
    for task in _DIFFERENTIABLE_TASKS:
        if task in table:
            velocity = (after[task] - before[task]) / time_spans
            columns[f"{task}_velocity"] = velocity.where(table[task].notna())
    return pd.DataFrame(columns, index=table.index), np.concatenate(frames)
