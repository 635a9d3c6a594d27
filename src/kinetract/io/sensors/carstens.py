"""Carstens AG500 and AG501 position files, binary and as text.

A frame has seven values per channel: x, y, z, two angles, the RMS error and a spare value.
"""

import re

import numpy as np

from ...data.errors import InputError
from ...data.names import normalize_name
from ...data.sensors import Sensors
from .. import limits
from ..files import File
from ..format_detection import Format
from ..text.reading import read_text_table
from .columns import find_sensor_columns, mask_incomplete_points, read_named_points

_VALUES_PER_CHANNEL = 7
_ANGLE_NAMES = ("phi", "theta")
_MAGIC = b"AG50xDATA"
_CHANNEL_COUNTS = (12, 8, 16, 24)
_MAX_COORDINATE_MM = 10_000
_BLOCK_BYTES = 1 << 22


def _matches_binary_format(file: File) -> bool:
    """Test for the AG501 signature or a binary `.pos` file, excluding amplitude files."""
    return file.suffix != ".amp" and (
        file.leading_bytes.startswith(_MAGIC)
        or (file.suffix == ".pos" and not _is_ascii_text(file))
    )


def _is_ascii_text(file: File) -> bool:
    """Test whether the start of `file` is ASCII text after any byte-order mark."""
    return file.is_text and file.leading_bytes[3:].isascii()


def _read_binary(file: File) -> Sensors:
    """Read the positions of a binary AG500 or AG501 file."""
    offset, n_channels, rate = (
        _parse_header(file)
        if file.leading_bytes.startswith(_MAGIC)
        else _infer_headerless_layout(file)
    )
    n_frames, remainder = divmod(file.size - offset, 4 * _VALUES_PER_CHANNEL * n_channels)
    if remainder or not n_frames:
        raise InputError(
            f"{file}: ends inside frame {n_frames} ({n_channels} channels); it is truncated "
            "or not a Carstens position file, so copy it again"
        )
    points, frame_bytes = np.empty((n_frames, n_channels, 3)), 4 * _VALUES_PER_CHANNEL * n_channels
    block_frame_count = 1 + _BLOCK_BYTES // frame_bytes
    # Mapped pages count as resident memory, so one block is mapped at a time.
    for start in range(0, n_frames, block_frame_count):
        block = points[start : start + block_frame_count]
        shape = (len(block), n_channels, _VALUES_PER_CHANNEL)
        values = np.asarray(np.memmap(file.path, "<f4", "r", offset + start * frame_bytes, shape))
        _decode_positions(values, block, file, start)
    return Sensors(points, _make_channel_names(n_channels), rate=rate, source=str(file))


def _decode_positions(values: np.ndarray, points: np.ndarray, file: File, first_frame: int) -> None:
    """Validate the positions in the stored `values`, and write them to `points`."""
    # Copying each position as one 12-byte item is several times faster than as three numbers.
    positions = values[:, :, :3].view("V12").copy().view("<f4")
    with np.errstate(invalid="ignore"):
        points[:] = positions
    if not -_MAX_COORDINATE_MM < positions.min() <= positions.max() < _MAX_COORDINATE_MM:
        mask_incomplete_points(points)
        if (np.abs(points) > _MAX_COORDINATE_MM).any():
            frame, channel, _ = np.argwhere(np.abs(points) > _MAX_COORDINATE_MM)[0]
            raise InputError(
                f"{file}: frame {first_frame + frame}: Ch{channel + 1} is over 10 m from the "
                "origin; the file is corrupt or not a Carstens position file, so copy it again"
            )
    _mask_unused_channels(points, values[:, :, 3:6])


def _parse_header(file: File) -> tuple[int, int, float]:
    """Return an AG501 header's length in bytes, channel count and frame rate in Hz."""
    length_match = re.match(rb"AG50xDATA_V\d+\s+(\d{1,12})\s", file.leading_bytes)
    offset = int(length_match[1]) if length_match else 0
    channels_match = re.search(
        rb"NumberOfChannels *= *([1-9]\d{0,17})\s", file.leading_bytes[:offset]
    )
    rate_match = re.search(
        rb"SamplingFrequencyHz *= *(\d{1,9}(?:\.\d+)?)[\s\0]", file.leading_bytes[:offset]
    )
    if not channels_match or not rate_match or offset > file.size:
        raise InputError(
            f"{file}: the header lacks its length, NumberOfChannels or SamplingFrequencyHz, or is "
            "truncated; copy the file again"
        )
    limits.check_limit(file, int(channels_match[1]), limits.MAX_POINTS, "channels")
    return offset, int(channels_match[1]), float(rate_match[1])


def _infer_headerless_layout(file: File) -> tuple[int, int, None]:
    """Return the offset (0), channel count and rate (None) of a file without a header.

    An AG500 file has 12 channels. Another count is used if it gives frame-to-frame steps that are
    ten times smaller.
    """
    if _is_ascii_text(file):
        raise InputError(
            f"{file}: is text, not a binary position file; check `format`",
            parameter="format",
            value="carstens-pos",
        )
    x_values = np.frombuffer(file.leading_bytes, "<f4", len(file.leading_bytes) // 4)[
        ::_VALUES_PER_CHANNEL
    ]
    with np.errstate(all="ignore"):
        mean_steps = {
            count: np.nan_to_num(np.abs(x_values[count:] - x_values[:-count])).mean()
            for count in _CHANNEL_COUNTS
            if len(x_values) >= 2 * max(_CHANNEL_COUNTS)
        }
        return (
            0,
            next((count for count in mean_steps if mean_steps[count] < mean_steps[12] / 10), 12),
            None,
        )


def _mask_unused_channels(points: np.ndarray, auxiliary_values: np.ndarray) -> None:
    """Set all-zero channels to NaN, in place. A sensor at the origin has nonzero angles."""
    is_zero = points[:, :, 0] == 0
    for channel in np.flatnonzero(is_zero.any(axis=0)):
        is_unused = is_zero[:, channel].copy()
        for values in (*points[:, channel, 1:].T, *auxiliary_values[:, channel].T):
            is_unused &= values == 0
        points[slice(None) if is_unused.all() else is_unused, channel] = np.nan


def _make_channel_names(n_channels: int) -> tuple[str, ...]:
    """Return the names Ch1, Ch2, ..."""
    return tuple(f"Ch{channel + 1}" for channel in range(n_channels))


def _matches_text_format(file: File) -> bool:
    """Test for a header of channel columns only, or for seven values per channel."""
    layout = file.layout
    if layout.header:
        # With any other column, such as a time or a label, it is a plain table.
        has_only_channels = all(
            re.match(r"ch\d|$", column_name, re.I) for column_name in layout.header
        )
        return has_only_channels and bool(find_sensor_columns(layout.header))
    # Without a header, only the zero spare values distinguish this from a contour table.
    rows = [row for row in layout.data_rows[:5] if any(row)]
    cells = [[cell for cell in row if cell] for row in rows]
    return bool(cells) and all(
        len(row) / _VALUES_PER_CHANNEL in _CHANNEL_COUNTS
        and all(
            re.fullmatch(r"-?0([.,]0*)?", cell)
            for cell in row[_VALUES_PER_CHANNEL - 1 :: _VALUES_PER_CHANNEL]
        )
        for row in cells
    )


def _read_text(file: File) -> Sensors:
    """Read the positions of a text export, with or without a header."""
    table = read_text_table(file, assume_numeric=True)
    if table.header and find_sensor_columns(table.header):
        points, names, _ = read_named_points(table.header, table.get_numbers, str(file))
        names = tuple(name.capitalize() for name in names)
        keys = [normalize_name(column_name) for column_name in table.header]
        angle_keys = [[normalize_name(name + angle) for angle in _ANGLE_NAMES] for name in names]
        angle_columns = [[keys.index(key) for key in pair if key in keys] for pair in angle_keys]
    elif table.column_count % _VALUES_PER_CHANNEL:
        raise InputError(
            f"{file}: line {table.line_numbers[0]}: expected {_VALUES_PER_CHANNEL} fields per "
            f"channel, got {table.column_count} in total; export the file again, or check `format`",
            parameter="format",
            value="carstens-txt",
        )
    else:
        x_columns, names = (
            list(range(0, table.column_count, _VALUES_PER_CHANNEL)),
            _make_channel_names(table.column_count // _VALUES_PER_CHANNEL),
        )
        points = table.get_numbers(column + axis for column in x_columns for axis in range(3))
        points = mask_incomplete_points(points.reshape(len(table), -1, 3))
        angle_columns = [[column + 3, column + 4] for column in x_columns]
    angles = np.zeros((len(table), len(names), 2))
    for channel in np.flatnonzero((points[:, :, 0] == 0).any(axis=0)):
        if angle_columns[channel]:
            angles[:, channel] = table.get_numbers(angle_columns[channel])
    _mask_unused_channels(points, angles)
    return Sensors(points, names, source=str(file))


BINARY_FORMAT = Format(
    "carstens-pos", "Carstens positions", (".pos",), _matches_binary_format, _read_binary
)
TEXT_FORMAT = Format(
    "carstens-txt", "Carstens positions as text", (".txt",), _matches_text_format, _read_text
)
