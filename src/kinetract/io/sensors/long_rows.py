"""Pivoting a long table, with one row per sensor and frame, to one row per frame."""

import re

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.errors import InputError
from .. import limits
from ..table_selection import format_row_location
from .columns import mask_incomplete_points

_SENSOR_STATE_NAME = re.compile(r"stat|flag|qual|note|problem|valid|error|comment|track", re.I)
_MAX_TYPO_FRACTION = 0.05


def pivot_sensor_rows(
    table: pd.DataFrame, positions: Array, labels: pd.DataFrame
) -> tuple[Array, tuple[str, ...], pd.DataFrame]:
    """Arrange the rows of a long table by frame and sensor.

    Parameters
    ----------
    table : DataFrame
        The table as read, for locations in error messages.
    positions : ndarray of shape (n_rows, 2 or 3)
        The position in each row.
    labels : DataFrame
        The other columns. The column `sensor` is removed in place.

    Returns
    -------
    points : ndarray of shape (n_frames, n_sensors, 2 or 3)
        NaN where a row is absent.
    names : tuple of str
        Sensor names. Numeric names get the prefix "Ch".
    labels : DataFrame
        One row per frame, with the columns that are constant within every frame.
    """
    sensor_indices, names = labels.pop("sensor").factorize()
    if sensor_indices.min() < 0:
        raise InputError(
            f"{format_row_location(table, int(sensor_indices.argmin()))}: "
            "the sensor name is missing; fill it in"
        )
    changes = {column_name: _flag_changes(labels[column_name]) for column_name in labels}
    run_starts, run_frames = _find_frame_runs(
        labels, _select_time_keys(table, labels), changes, sensor_indices
    )
    frame_indices = np.repeat(run_frames, np.diff(run_starts, append=len(sensor_indices)))
    shape = run_frames.max() + 1, len(names), positions.shape[1]
    source = table.attrs["source"]
    limits.check_limit(source, len(names), limits.MAX_POINTS, "sensors")
    limits.check_limit(source, np.prod(shape, dtype=float), limits.MAX_VALUES, "values")
    flat_indices = frame_indices * len(names) + sensor_indices
    if len(flat_indices) == shape[0] * shape[1] and (flat_indices[1:] > flat_indices[:-1]).all():
        points = positions.reshape(shape)
    elif np.bincount(flat_indices).max() > 1:
        row = int(pd.Index(flat_indices).duplicated().argmax())
        raise InputError(
            f"{format_row_location(table, row)}: {names[sensor_indices[row]]} "
            "occurs twice in one frame; "
            "distinguish the rows with a column named recording, frame or time"
        )
    else:
        _check_spelling(table, labels)
        points = np.full(shape, np.nan)
        points[frame_indices, sensor_indices] = positions
    frame_rows = np.empty(shape[0], dtype=np.intp)
    frame_rows[run_frames] = run_starts

    def is_frame_label(column_name: str) -> bool:
        """Test whether a column is constant within every frame, unlike a sensor's angle."""
        if np.count_nonzero(changes[column_name]) > np.count_nonzero(
            changes[column_name][run_starts]
        ):
            return False
        values = labels[column_name].array
        return len(run_starts) == len(frame_rows) or values[run_starts].equals(
            values[frame_rows[run_frames]]
        )

    frame_labels = {
        column_name: labels[column_name].array.take(frame_rows)
        for column_name in labels
        if is_frame_label(column_name)
    }
    for column_name in labels:
        if column_name not in frame_labels and labels[column_name].dtype == "str":
            _reject_inconsistent_label(table, labels[column_name], frame_rows[frame_indices])
    has_numeric_names = pd.api.types.is_numeric_dtype(names)
    names = tuple(f"Ch{name:g}" if has_numeric_names else str(name) for name in names)
    return mask_incomplete_points(points), names, pd.DataFrame(frame_labels, copy=False)


def _reject_inconsistent_label(
    table: pd.DataFrame, column: pd.Series, reference_rows: np.ndarray
) -> None:
    """Reject a text column that differs within so few frames that it describes frames."""
    if _SENSOR_STATE_NAME.search(str(column.name)):
        return
    codes = column.factorize()[0]
    differing_rows = np.flatnonzero(codes != codes[reference_rows])
    frame_count = len(np.unique(reference_rows))
    if (
        0
        < len(np.unique(reference_rows[differing_rows]))
        < min(frame_count, 2 + _MAX_TYPO_FRACTION * frame_count)
    ):
        row = int(differing_rows[0])
        raise InputError(
            f"{format_row_location(table, row)}: {column.name!r} is {column.iloc[row]!r}, but "
            f"{column.iloc[reference_rows[row]]!r} for another sensor of that frame; use one value"
        )


def _select_time_keys(table: pd.DataFrame, labels: pd.DataFrame) -> list[str]:
    """Return those of the columns `frame` and `time` that have no missing value."""
    missing_masks = {key: pd.isna(labels[key].array) for key in ("frame", "time") if key in labels}
    complete_keys = [key for key in missing_masks if not missing_masks[key].any()]
    if missing_masks and not complete_keys:
        key = next(iter(missing_masks))
        raise InputError(
            f"{format_row_location(table, int(missing_masks[key].argmax()))}: "
            f"the {key} is missing; fill it in"
        )
    return complete_keys


def _check_spelling(table: pd.DataFrame, labels: pd.DataFrame) -> None:
    """Reject recording names that differ only in case or final periods, and so split frames."""
    spellings: dict[str, object] = {}
    for name in labels["recording"].dropna().unique() if "recording" in labels else ():
        if (first_spelling := spellings.setdefault(str(name).casefold().rstrip("."), name)) != name:
            row = int((labels["recording"] == name).argmax())
            raise InputError(
                f"{format_row_location(table, row)}: the recording {name!r} "
                f"is also spelled {first_spelling!r}; "
                "use one spelling"
            )


def _flag_changes(column: pd.Series) -> np.ndarray:
    """Flag the rows that differ from the previous row. Two missing values count as equal."""
    values = column.to_numpy() if column.dtype.kind in "fiu" else column.array
    is_changed, is_missing = np.ones(len(values), dtype=bool), np.asarray(pd.isna(values))
    is_changed[1:] = np.asarray(values[1:] != values[:-1]) & ~(is_missing[1:] & is_missing[:-1])
    return is_changed


def _find_frame_runs(
    labels: pd.DataFrame,
    time_keys: list[str],
    changes: dict[str, np.ndarray],
    sensor_indices: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row of each run of rows from one frame, and that frame's output index.

    Recordings keep their order, and the frames of each are sorted by number or time.
    """
    recording_keys = ["recording"] if "recording" in labels else []
    run_starts = np.arange(len(sensor_indices))
    if time_keys:
        run_starts = np.flatnonzero(
            np.logical_or.reduce([changes[key] for key in recording_keys + time_keys])
        )
    keys = [labels[key].array.take(run_starts).factorize()[0] for key in recording_keys]
    if time_keys:
        keys += [_make_sort_key(labels[key].take(run_starts)) for key in time_keys]
    else:
        keys.append(
            pd.Series(sensor_indices).groupby([*keys, sensor_indices]).cumcount().to_numpy()
        )
    order = np.lexsort(keys[::-1])
    is_new_frame = np.logical_or.reduce([key[order][1:] != key[order][:-1] for key in keys])
    run_frames = np.empty(len(run_starts), dtype=np.intp)
    run_frames[order] = np.r_[0, np.cumsum(is_new_frame)]
    return run_starts, run_frames


def _make_sort_key(column: pd.Series) -> np.ndarray:
    """Return numeric values unchanged, and other values as codes in order of occurrence."""
    return column.to_numpy() if column.dtype.kind in "fiu" else column.factorize()[0]
