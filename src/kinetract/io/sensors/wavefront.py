"""NDI WaveFront tables: a time, then per port its name, a frame, a state and a pose."""

import re
from dataclasses import replace

import numpy as np

from ...data.errors import InputError
from ...data.sensors import Sensors
from .. import limits
from ..files import File
from ..format_detection import Format
from ..text.reading import read_text_table
from .columns import OVERFLOW_THRESHOLD, mask_incomplete_points, parse_times

# pandas and R append a number to duplicate column names.
_DUPLICATE_SUFFIX = re.compile(r"\.+\d+$")
_POSITION_NAMES, _QUATERNION_NAMES = ("tx", "ty", "tz"), ("q0", "qx", "qy", "qz")
_REQUIRED_NAMES = {"state", *_POSITION_NAMES}
_FIELD_NAMES = {"frame", "face", "error", "rx", "ry", "rz", *_REQUIRED_NAMES, *_QUATERNION_NAMES}


def _get_field_key(column_name: str) -> str:
    """Return a column name in lower case, without the suffix of a duplicate."""
    return _DUPLICATE_SUFFIX.sub("", column_name).strip().lower()


def _find_ports(header: list[str]) -> dict[int, dict[str, int]]:
    """Map the column that names each port to the column indices of its fields."""
    ports: dict[int, dict[str, int]] = {}
    name_column = None
    for column, name in enumerate(header):
        key = _get_field_key(name)
        if key not in _FIELD_NAMES:
            name_column = column
        elif name_column is not None:
            ports.setdefault(name_column, {}).setdefault(key, column)
    return ports


def _matches_format(file: File) -> bool:
    """Test for a port with the fields State, Q0 or Rx, Tx, Ty and Tz."""
    return any(
        fields.keys() >= _REQUIRED_NAMES and fields.keys() & {"q0", "rx"}
        for fields in _find_ports(file.layout.header or []).values()
    )


def _read_file(file: File) -> Sensors:
    """Read the positions whose state is OK, and the pose of a six-degree-of-freedom reference."""
    table = read_text_table(file, assume_numeric=True)
    header = table.header or []
    ports = _find_ports(header)
    time_column = next((index for index, name in enumerate(header) if "time" in name.lower()), None)
    position_count = sum(_get_field_key(name) in _POSITION_NAMES for name in header)
    if not 0 < 3 * len(ports) == position_count or not all(
        fields.keys() >= _REQUIRED_NAMES for fields in ports.values()
    ):
        raise InputError(
            f"{file}: the header must name each port, followed by its State, Tx, Ty and Tz; "
            "export the file again with its header"
        )
    limits.check_limit(file, len(ports), limits.MAX_POINTS, "sensors")
    points = table.get_numbers(
        fields[name] for fields in ports.values() for name in _POSITION_NAMES
    ).reshape(len(table), -1, 3)
    points[np.abs(points) > OVERFLOW_THRESHOLD] = np.nan
    head_rotations = {}
    for sensor, fields in enumerate(ports.values()):
        # A state such as "Bad Fit" may come with numbers that are not a position.
        is_tracked = np.asarray(table.get_text(fields["state"]).isin(["OK", "Ok", "ok"]))
        points[~is_tracked, sensor] = np.nan
        # The roll of a five-degree-of-freedom sensor is unknown, and stored as Qz = 0.
        if fields.keys() >= set(_QUATERNION_NAMES) and (
            table.get_numbers([fields["qz"]])[is_tracked].any()
        ):
            quaternions = table.get_numbers(fields[name] for name in _QUATERNION_NAMES)
            head_rotations[sensor] = np.where(is_tracked[:, None], quaternions, np.nan)
    has_reference = len(head_rotations) == 1 < len(ports)
    head_index, head = head_rotations.popitem() if has_reference else (0, None)
    sensors = Sensors(
        mask_incomplete_points(points),
        tuple(header[column].strip() for column in ports),
        source=str(file),
        head=head,
        head_index=head_index,
    )
    if time_column is None:
        return sensors
    labels, rate = parse_times(
        table.get_numbers([time_column])[:, 0], lambda row: table.format_location(row, time_column)
    )
    return replace(sensors, labels=labels, rate=rate)


FORMAT = Format("ndi-wavefront", "NDI WaveFront table", (".tsv",), _matches_format, _read_file)
