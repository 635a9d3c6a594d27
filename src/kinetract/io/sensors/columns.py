"""Utilities shared by the sensor readers: coordinate columns, units and frame rates."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.coordinate_names import AXIS_FIRST, AXIS_LAST, AXIS_ONLY, group_coordinate_columns
from ...data.errors import InputError
from ...data.estimates import list_predicted_outputs
from ...data.sensors import make_time_labels
from .. import limits
from ..text.layout import Layout

MAX_COORDINATE_MM = 1000
# NDI's software writes -3.697314e28 for a missing number, and other programs the largest float.
OVERFLOW_THRESHOLD = 1e20
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001, "µm": 0.001, "μm": 0.001}
_MASK_BLOCK_SIZE = 32_768


def find_sensor_columns(header: Sequence[str]) -> dict[str, dict[str, tuple[int, float]]]:
    """Find the coordinate columns of each sensor, from names such as `T1x`, `TT_Z` or `x.UL`.

    Only sensors with two or three axes are included. Purely numeric names denote contour points and
    are excluded.

    Parameters
    ----------
    header : sequence of str
        Column names.

    Returns
    -------
    dict
        Sensor name to axis name to (column index, mm per stored unit).
    """
    return _parse_sensor_columns(tuple(header))


# Detection and reading parse the same header, and the files of a session share it.
@lru_cache(maxsize=8)
def _parse_sensor_columns(header: tuple[str, ...]) -> dict[str, dict[str, tuple[int, float]]]:
    """Return the result of `find_sensor_columns`, which callers must not modify."""
    sensors: dict[str, dict[str, tuple[int, float]]] = {}
    # The Jacobian columns of `predict`, such as `dF1_dTT_x`, also end in an axis.
    jacobian_prefixes = tuple(f"d{output}_d" for output in list_predicted_outputs(list(header)))
    column_names = [
        "" if column_name.startswith(jacobian_prefixes) else column_name for column_name in header
    ]
    for name, columns in group_coordinate_columns(column_names).items():
        axes: dict[str, tuple[int, float]] = {}
        for column, axis, unit in columns:
            # A duplicate axis gets a doubled key, which `read_named_points` rejects.
            axes[axis * (1 + (axis in axes))] = column, MM_PER_UNIT[unit or "mm"]
        sensors[name] = dict(sorted(axes.items()))
    return sensors


def find_axis_columns(header: Sequence[str]) -> list[tuple[int, float]]:
    """Find the columns named x, y and z, with an optional unit.

    Parameters
    ----------
    header : sequence of str
        Column names.

    Returns
    -------
    list of (int, float)
        Column index and mm per stored unit, in axis order. Empty if an axis is duplicated.
    """
    matches = [
        (AXIS_ONLY.fullmatch(column_name), column) for column, column_name in enumerate(header)
    ]
    axis_columns = sorted(
        (match["axis"].lower(), column, match["unit"] or "mm") for match, column in matches if match
    )
    if len({axis for axis, _, _ in axis_columns}) < len(axis_columns):
        return []
    return [(column, MM_PER_UNIT[unit.lower()]) for _, column, unit in axis_columns]


def has_unit_suffix(column_name: str) -> bool:
    """Test whether the name of a coordinate column ends in a unit.

    Parameters
    ----------
    column_name : str
        A name such as `TT_x_cm`.

    Returns
    -------
    bool
        True if it specifies a length unit.
    """
    matches = (pattern.fullmatch(column_name) for pattern in (AXIS_ONLY, AXIS_LAST, AXIS_FIRST))
    return bool(next((match["unit"] for match in matches if match), None))


def append_header_units(header: Sequence[str], layout: Layout) -> list[str]:
    """Append the units in the row below the header to the column names.

    Parameters
    ----------
    header : sequence of str
        Column names.
    layout : Layout
        The detected layout of the text file.

    Returns
    -------
    list of str
        Names such as `TT_x (cm)`; unchanged where no unit is specified.
    """
    if not layout.header or not layout.first_data_index:
        return list(header)
    row = layout.rows[layout.first_data_index - 1]
    units = dict(zip(layout.header, (cell.strip("[]() ").lower() for cell in row), strict=False))
    return [
        f"{column_name} ({units[column_name]})"
        if units.get(column_name) in (*MM_PER_UNIT, "ms")
        else column_name
        for column_name in header
    ]


def read_named_points(
    header: Sequence[str], read_columns: Callable[[list[int]], Array], source: str
) -> tuple[Array, tuple[str, ...], list[int]]:
    """Read sensor positions from a table with one column per coordinate.

    Parameters
    ----------
    header : sequence of str
        Column names.
    read_columns : callable
        Maps column indices to an array of shape (n_frames, n_columns).
    source : str
        File name for error messages.

    Returns
    -------
    points : ndarray of shape (n_frames, n_sensors, 2 or 3)
        In mm where the names specify a unit. NaN where missing.
    names : tuple of str
        Sensor names.
    columns : list of int
        Indices of the columns that were read.
    """
    sensors = find_sensor_columns(header)
    if not sensors:
        raise InputError(f"{source}: no columns name a sensor's axes; name them like TT_x, TT_y")
    limits.check_limit(source, len(sensors), limits.MAX_POINTS, "sensors")
    expected_axes = max(map(list, sensors.values()), key=len)
    for name, axes in sensors.items():
        if max(map(len, axes)) > 1:
            raise InputError(f"{source}: two columns name the same axis of {name}; rename one")
        if list(axes) != expected_axes:
            raise InputError(
                f"{source}: {name} has columns for {', '.join(axes)}, but others for "
                f"{', '.join(expected_axes)}; every sensor must have the same axes"
            )
    columns, scales = zip(
        *(column_and_scale for axes in sensors.values() for column_and_scale in axes.values()),
        strict=True,
    )
    points = convert_to_mm(read_columns(list(columns)), scales).reshape(
        -1, len(sensors), len(expected_axes)
    )
    return mask_incomplete_points(points), tuple(sensors), list(columns)


def convert_to_mm(values: Array, scales: Sequence[float]) -> Array:
    """Scale each column to millimetres.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_columns)
        Stored coordinates.
    scales : sequence of float
        Millimetres per stored unit of each column.

    Returns
    -------
    ndarray of shape (n_rows, n_columns)
        `values` itself if every scale is 1.
    """
    return values if set(scales) == {1.0} else values * scales


def mask_incomplete_points(points: Array) -> Array:
    """Set each position that has a non-finite coordinate to NaN, in place.

    Parameters
    ----------
    points : ndarray of shape (..., n_axes)
        Positions.

    Returns
    -------
    ndarray
        `points`.
    """
    for start in range(0, len(points), _MASK_BLOCK_SIZE):
        block = points[start : start + _MASK_BLOCK_SIZE]
        is_finite = np.isfinite(block)
        if not is_finite.all():
            incomplete_indices = np.flatnonzero(~is_finite) // points.shape[-1]
            block[np.unravel_index(incomplete_indices, block.shape[:-1])] = np.nan
    return points


def parse_times(
    times: Array, format_location: Callable[[int], str]
) -> tuple[pd.DataFrame, float | None]:
    """Validate the timestamps of one recording and derive its frame rate.

    Parameters
    ----------
    times : ndarray of shape (n_frames,)
        Times in s, which must be finite and strictly increasing.
    format_location : callable
        Maps a frame index to its location, for the error message.

    Returns
    -------
    labels : DataFrame
        The column `time`.
    rate : float or None
        The result of `estimate_rate`.
    """
    is_invalid = ~np.isfinite(times)
    is_invalid[1:] |= times[1:] <= times[:-1]
    if is_invalid.any():
        raise InputError(
            f"{format_location(int(is_invalid.argmax()))}: the time is missing or not increasing; "
            "export the file again, unsorted and with all its decimals"
        )
    return make_time_labels(times), estimate_rate(np.diff(times))


def estimate_rate(steps: Array) -> float | None:
    """Estimate the frame rate from time steps that may be rounded or skip frames.

    Parameters
    ----------
    steps : ndarray of shape (n_steps,)
        Differences between consecutive times, in s.

    Returns
    -------
    float or None
        Rate in Hz, rounded if it is within clock drift of an integer. None if a step is not
        positive, or if fewer than 80% of the steps span one frame.
    """
    if not len(steps) or not (steps > 0).all():
        return None
    first_steps = np.sort(steps[:1000])
    median_step = (
        first_steps[len(first_steps) // 2] + first_steps[(len(first_steps) - 1) // 2]
    ) / 2
    single_frame_steps = steps[np.abs(steps - median_step) < 0.51 * median_step]
    if len(single_frame_steps) < 0.8 * len(steps):
        return None
    rate = float(1 / single_frame_steps.mean())
    # Sound card timestamps drift from the nominal rate by less than 0.1%.
    for nominal_rate, tolerance in ((round(rate, -1), 1.5e-3), (round(rate, 0), 1e-4)):
        if abs(nominal_rate / rate - 1) < tolerance:
            return nominal_rate
    return rate
