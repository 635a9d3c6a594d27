"""Sensor tables: wide (one column per coordinate) or long (one row per sensor and frame)."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.errors import InputError
from ...data.estimates import (
    DRIFT_CORRECTED_COLUMN,
    TRUE_TEXTS,
    has_analysis_results,
    has_simulated_frames,
    mask_filled_values,
)
from ...data.names import normalize_name
from ...data.sensors import Sensors
from ..files import File
from ..format_detection import Format
from ..parquet import is_parquet, read_parquet_names
from ..table_selection import get_numeric_columns
from ..tables import TABLE_SUFFIXES, read_frame
from .columns import (
    OVERFLOW_THRESHOLD,
    append_header_units,
    convert_to_mm,
    estimate_rate,
    find_axis_columns,
    find_sensor_columns,
    has_unit_suffix,
    read_named_points,
)
from .large_table import read_large_table
from .long_rows import pivot_sensor_rows
from .recording_keys import find_frame_order, qualify_recordings

_BLOCK_FRAME_COUNT, _MAX_RANGE_FRAMES = 16_384, 100_000
_SECOND_NAMES = ("time", "times", "timesec", "timeseconds", "audiotime", "audiotimes", "t")
_MILLISECOND_NAMES = ("timems", "timemsec", "tms", "msec")
_ROLE_ALIASES = {
    "sensor": ("sensor", "pellet", "coil", "channel", "chn"),
    "recording": ("recording", "file", "filename", "fname", "sweep", "trial"),
    "frame": ("frame", "sample"),
    "time": (*_SECOND_NAMES, "seconds", *_MILLISECOND_NAMES),
    "label": ("label",),
}
# 1000 and 1000000 mark a mistracked Microbeam pellet in millimetres and micrometres.
_MISSING_SENTINELS = (999, 1000, 9999, 99999, 1_000_000)
# These can also be positions, so they count as missing only far from a sensor's other positions.
_PLACEHOLDERS, _MIN_REFERENCE_FRAMES = (0, -1), 10
_CHANNEL_STEM = re.compile(r"(ch|chn|channel|sensor|s|coil|marker|m|pellet)?", re.I)
_MIN_CONTOUR_POINTS = 12
# Times in ms at the highest rate of any articulograph, 1250 Hz, would give 1.25 Hz.
_MIN_RATE_HZ = 1.3


def _find_role_column(header: Sequence[str], role: str) -> str | None:
    """Return the name of the column that has `role` or one of its aliases, or None."""
    if role in header:
        return role
    keys = {normalize_name(column_name): column_name for column_name in header}
    return next((keys[key] for key in _ROLE_ALIASES[role] if key in keys), None)


def _is_long_table(header: Sequence[str]) -> bool:
    """Test for a sensor column and at least two axis columns."""
    return _find_role_column(header, "sensor") is not None and len(find_axis_columns(header)) > 1


def _matches_format(file: File) -> bool:
    """Test for a wide or long table of measured sensor positions."""
    header = read_parquet_names(file) if is_parquet(file) else file.layout.header or []
    if _describe_estimates(header):
        return False
    if _is_long_table(header):
        return True
    sensors = find_sensor_columns(header)
    return bool(sensors) and not _has_contour_columns(header, list(sensors))


def _has_contour_columns(header: Sequence[str], sensor_names: Sequence[str]) -> bool:
    """Test for columns that a wide sensor table does not explain, but a contour table does."""
    stem_counts = Counter(
        match[1]
        for name in sensor_names
        if (match := re.fullmatch(r"(.*?)\d+", normalize_name(name)))
    )
    keys = set(map(normalize_name, header))
    # A pose tracker's positions are in pixels, and valid only where their likelihood is high.
    is_tracked = all(normalize_name(f"{name}likelihood") in keys for name in sensor_names)
    has_numbered_points = any(
        count >= _MIN_CONTOUR_POINTS and not _CHANNEL_STEM.fullmatch(stem)
        for stem, count in stem_counts.items()
    )
    return len(find_axis_columns(header)) > 1 or is_tracked or has_numbered_points


def _describe_estimates(header: list[str]) -> str | None:
    """Name the kind of table whose columns only resemble sensors, as `std_x` and `LX` do."""
    if has_simulated_frames(header):
        return "a simulation"
    if set(header) >= {"contour", "point", "std_x", "std_y"}:
        return "estimated tongue contours"
    if has_analysis_results(header) and not {"contour", "p_adjusted"}.isdisjoint(header):
        return "statistics of tongue contours"
    if DRIFT_CORRECTED_COLUMN in header:
        return "drift-corrected positions"
    return None


def _read_file(file: File) -> Sensors:
    """Read a wide or long table, and estimate its frame rate from its times."""
    table, stored_points = read_large_table(file) or (read_frame(file), None)
    header = table.columns.tolist()
    if description := _describe_estimates(header):
        raise InputError(f"{file}: holds {description}, not measured sensors; pass the recordings")
    if (
        not is_parquet(file)
        and (header_with_units := append_header_units(header, file.layout)) != header
    ):
        header = table.columns = header_with_units

    def read_columns(columns: Sequence[int]) -> Array:
        """Return `columns` as an array of shape (n_rows, n_columns)."""
        arrays = [_read_float_column(table, header[column]) for column in columns]
        if stored_points is not None and all(
            np.may_share_memory(array, stored_points) for array in arrays
        ):
            return stored_points.reshape(len(table), -1)
        return np.stack(arrays, axis=1)

    if len(set(header)) < len(header):
        duplicate_name = table.columns[table.columns.duplicated()][0]
        raise InputError(f"{file}: two columns are named {duplicate_name!r}; rename one")
    if _is_long_table(header):
        coordinate_indices, scales = map(list, zip(*find_axis_columns(header), strict=True))
        positions = convert_to_mm(read_columns(coordinate_indices), scales)
        labels = _read_labels(table, coordinate_indices)
        if "filled" in labels:
            positions[labels["filled"].astype("str").str.lower().isin(TRUE_TEXTS)] = np.nan
            del labels["filled"]
        points, names, labels = pivot_sensor_rows(table, positions, labels)
    else:
        points, names, coordinate_indices = read_named_points(header, read_columns, str(file))
        if stored_points is not None and points.base is stored_points:
            points = np.asarray(stored_points)  # Unlike a view, it can be projected in place.
        scales = [scale for _, scale in find_sensor_columns(header)[names[0]].values()]
        labels = _read_labels(table, coordinate_indices)
        if (order := find_frame_order(labels)) is not None:
            points, labels = points[order], labels.take(order)
    has_unit = [has_unit_suffix(header[column]) for column in coordinate_indices]
    if any(has_unit) and not all(has_unit):
        raise InputError(
            f"{file}: {header[coordinate_indices[has_unit.index(True)]]!r} names a unit and "
            f"{header[coordinate_indices[has_unit.index(False)]]!r} does not; "
            "specify a unit for all or for none"
        )
    _mask_sentinels(points, scales[0])
    _mask_placeholders(points)
    for sensor, name in enumerate(names):
        # A table made from a Carstens file still has zeros for its unused channels.
        if name.lower().startswith("ch") and not points[:, sensor].any():
            points[:, sensor] = np.nan
    rate = None
    if "time" in labels:
        steps = np.diff(labels["time"])
        if "recording" in labels:
            steps = steps[np.diff(labels["recording"].factorize()[0]) == 0]
        rate = estimate_rate(steps)
    if rate is not None and rate <= _MIN_RATE_HZ and len(labels) > 2:
        raise InputError(
            f"{file}: its times step by {1 / rate:g}, so they are not seconds; "
            "name the column time_ms or frame, or convert it"
        )
    return Sensors(points, names, labels, rate, "mm" if all(has_unit) else None, source=str(file))


def _mask_sentinels(points: Array, scale: float) -> None:
    """Set positions that overflow, or whose coordinates all equal one sentinel, to NaN in place."""
    min_sentinel = min(_MISSING_SENTINELS)
    if (
        np.fmax.reduce(points, axis=None) >= min_sentinel
        or np.fmin.reduce(points, axis=None) <= -min_sentinel
    ):
        points[(np.abs(points) > OVERFLOW_THRESHOLD).any(axis=2)] = np.nan
        is_candidate = np.abs(points[..., 0]) >= min_sentinel
        candidates = points[is_candidate]
        # `points` was already multiplied by `scale`, the mm per stored unit.
        sentinels = np.outer(_MISSING_SENTINELS, [1, scale])
        candidates[
            np.isin(np.abs(candidates[:, 0]), sentinels) & (np.ptp(candidates, axis=1) == 0)
        ] = np.nan
        points[is_candidate] = candidates


def _mask_placeholders(points: Array) -> None:
    """Set all-zero and all-minus-one positions outside a sensor's range to NaN, in place."""
    candidate_sensors: set[int] = set()
    for start in range(0, len(points), _BLOCK_FRAME_COUNT):
        block = points[start : start + _BLOCK_FRAME_COUNT]
        x_values = block[..., 0].ravel()
        indices = np.flatnonzero((x_values == _PLACEHOLDERS[0]) | (x_values == _PLACEHOLDERS[1]))
        frames, sensors = np.divmod(indices, points.shape[1])
        candidate_sensors.update(np.unique(sensors[block[frames, sensors, 1] == x_values[indices]]))
    for sensor in candidate_sensors:
        track = points[:, sensor]
        matches = {value: (track == value).all(axis=1) for value in _PLACEHOLDERS}
        is_measured = np.isfinite(track[:, 0]) & ~np.logical_or.reduce(list(matches.values()))
        measured = track[np.flatnonzero(is_measured)[:: 1 + is_measured.sum() // _MAX_RANGE_FRAMES]]
        if len(measured) >= _MIN_REFERENCE_FRAMES:
            low, high = np.percentile(measured, [1, 99], axis=0)
            margin = max((high - low).max() / 4, 1.0)
            for value, is_match in matches.items():
                if ((value < low - margin) | (value > high + margin)).any():
                    track[is_match] = np.nan
        elif not len(measured):
            track[matches[-1]] = np.nan


def _read_labels(table: pd.DataFrame, coordinates: Sequence[int]) -> pd.DataFrame:
    """Return the non-coordinate columns, with standard names for known roles and times in s."""
    coordinate_indices = set(coordinates)
    column_names = [
        column_name
        for column, column_name in enumerate(table.columns)
        if column not in coordinate_indices
    ]
    roles = {
        column_name: role
        for role in _ROLE_ALIASES
        if (column_name := _find_role_column(column_names, role))
    }
    labels = {
        roles.get(column_name, column_name): table[column_name].array
        for column_name in column_names
    }
    if time_column := _find_role_column(column_names, "time"):
        labels["time"] = _read_float_column(table, time_column) / (
            1000 if normalize_name(time_column) in _MILLISECOND_NAMES else 1
        )
    frame = pd.DataFrame(labels, index=table.index, copy=False)
    qualify_recordings(table, frame, _find_role_column(column_names, "recording"))
    return frame


def _read_float_column(table: pd.DataFrame, column_name: str) -> Array:
    """Return a column as float64, reporting the location of an invalid value."""
    column = table[column_name]
    if column.dtype == np.float64 and not np.isinf(values := column.to_numpy()).any():
        return mask_filled_values(table, column_name, values)
    return get_numeric_columns(table, [column_name]).to_numpy()[:, 0]


FORMAT = Format(
    "table",
    "table of sensors",
    TABLE_SUFFIXES,
    _matches_format,
    _read_file,
)
