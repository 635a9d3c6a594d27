"""NDI Wave and Vox tables: a time, then an id, a status, a position and a quaternion per sensor."""

import re

import numpy as np

from ...data.errors import InputError
from ...data.sensors import Sensors
from ..files import File
from ..format_detection import Format
from ..text.reading import read_text_table
from .columns import OVERFLOW_THRESHOLD, mask_incomplete_points, parse_times

_STATUS_PATTERN = re.compile(r"sensor[ _.]*(\d+)[ _.]*status", re.I)
# pandas and R append a number to duplicate column names.
_POSITION_PATTERN = re.compile(r"t?([xyz])(?![a-z]).*", re.I)


def _matches_format(file: File) -> bool:
    """Test for a "Sensor N Status" column."""
    return any(map(_STATUS_PATTERN.fullmatch, file.layout.header or ()))


def _read_file(file: File) -> Sensors:
    """Read the positions, and the quaternion of a six-degree-of-freedom reference if present."""
    table = read_text_table(file, assume_numeric=True)
    header = [column_name.lower() for column_name in table.header or ()]
    sensor_numbers = {
        column + 1: match[1]
        for column, name in enumerate(header)
        if (match := _STATUS_PATTERN.match(name))
    }
    time_column = next(
        (column for column, column_name in enumerate(header) if "time" in column_name), None
    )
    if not sensor_numbers or time_column is None:
        raise InputError(
            f"{file}: line 1 does not name a time and 'Sensor N Status' for all "
            f"{table.column_count} columns; export the file again with its header"
        )
    for x_column, number in sensor_numbers.items():
        axes = [
            match and match[1]
            for match in map(_POSITION_PATTERN.fullmatch, header[x_column : x_column + 3])
        ]
        if axes != ["x", "y", "z"]:
            raise InputError(
                f"{file}: X, Y and Z do not follow 'Sensor {number} Status'; export the file again"
            )
    points = table.get_numbers(x_column + axis for x_column in sensor_numbers for axis in range(3))
    points[points < -OVERFLOW_THRESHOLD] = np.nan
    names = tuple(f"Sensor {number}" for number in sensor_numbers.values())
    labels, rate = parse_times(
        table.get_numbers([time_column])[:, 0], lambda row: table.format_location(row, time_column)
    )
    # A reference with six degrees of freedom takes two ports, so no Sensor 2 follows it.
    head_rotation, quaternion_columns = (
        None,
        range(min(sensor_numbers) + 3, min(sensor_numbers) + 7),
    )
    has_quaternion = [
        column_name[:1]
        for column_name in header[quaternion_columns.start : quaternion_columns.stop]
    ] == ["q"] * 4
    if names[0] == "Sensor 1" and "Sensor 2" not in names and len(names) > 1 and has_quaternion:
        head_rotation = table.get_numbers(quaternion_columns)
        head_rotation[head_rotation < -OVERFLOW_THRESHOLD] = np.nan
    points = mask_incomplete_points(points.reshape(len(table), -1, 3))
    return Sensors(points, names, labels, rate, source=str(file), head=head_rotation)


FORMAT = Format("ndi-wave", "NDI Wave table", (".tsv",), _matches_format, _read_file)
