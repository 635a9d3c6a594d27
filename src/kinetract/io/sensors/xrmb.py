"""X-ray Microbeam `.txy` files: microseconds, then x and y of eight pellets in micrometres."""

import numpy as np

from ...data.errors import InputError
from ...data.sensors import MIDSAGITTAL, Sensors
from ..files import File
from ..format_detection import Format
from ..text.numbers import is_number
from ..text.reading import read_text_table
from .columns import find_sensor_columns, mask_incomplete_points, parse_times

_PELLETS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")
_COLUMN_COUNT = 1 + 2 * len(_PELLETS)
_MISTRACKED_SENTINEL = 1_000_000
_STEP_MICROSECONDS = 6866


def _matches_format(file: File) -> bool:
    """Test for a numeric `.txy` file, or for 17 columns with the Microbeam time step."""
    rows = [[cell for cell in row if cell] for row in file.layout.data_rows[:2]]
    sensor_names = tuple(name.upper() for name in find_sensor_columns(file.layout.header or ()))
    if sensor_names not in ((), _PELLETS):
        return False
    if file.suffix == ".txy":
        return bool(rows) and all(map(is_number, rows[-1]))
    if len(rows) < 2 or any(len(row) != _COLUMN_COUNT or not row[0].isdecimal() for row in rows):
        return False
    return float(rows[1][0]) - float(rows[0][0]) == _STEP_MICROSECONDS


def _read_file(file: File) -> Sensors:
    """Read the pellets in mm, with NaN for mistracks."""
    table = read_text_table(file, assume_numeric=True)
    if table.column_count != _COLUMN_COUNT:
        raise InputError(
            f"{file}: line {table.line_numbers[0]}: expected {_COLUMN_COUNT} fields (a time, and x "
            f"and y of {len(_PELLETS)} pellets), got {table.column_count}; copy the file again, or "
            "check `format`",
            parameter="format",
        )
    values = table.get_numbers()
    points = values[:, 1:] / 1000
    points[np.abs(points) >= _MISTRACKED_SENTINEL / 1000] = np.nan
    if 0 < np.fmax.reduce(np.abs(points[:: 1 + len(points) // 1000]), axis=None) < 1:
        raise InputError(
            f"{file}: all coordinates are below 1000, so they are not in micrometres; add "
            "column names such as time, T1x and T1y, and set `format='table'`",
            parameter="format",
        )
    labels, rate = parse_times(values[:, 0] / 1e6, lambda row: table.format_location(row, 0))
    return Sensors(
        mask_incomplete_points(points.reshape(len(table), -1, 2)),
        _PELLETS,
        labels,
        rate,
        source=str(file),
        axes=MIDSAGITTAL,
    )


FORMAT = Format("xrmb-txy", "X-ray Microbeam pellets", (".txy",), _matches_format, _read_file)
