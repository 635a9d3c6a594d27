"""Edinburgh Speech Tools (EST) tracks, including MOCHA-TIMIT's with or without a header.

A frame consists of a time, a flag that is 0 at a break if the header has `BreaksPresent`, and the
channel values. In a text track, the values of auxiliary channels follow.
"""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from ...data.arrays import Array
from ...data.errors import InputError
from ...data.sensors import Sensors
from .. import limits
from ..files import File
from ..format_detection import Format
from ..text.reading import read_text_table
from .columns import parse_times, read_named_points

# A spreadsheet may insert its delimiter between and after the header tokens.
_HEADER_START = re.compile(rb"EST_File[ \t,;]+Track", re.I)
_HEADER_END = re.compile(rb'EST_Header_End[ \t,;"]*(?:\r\n|\r|\n)', re.I)
_MAX_HEADER_BYTES = 1 << 20
_MOCHA_COILS = (("UI", "LI", "UL", "LL", "TT"), ("TB", "TD", "V", "unused", "BN"))
_MOCHA_CHANNELS = [f"{coil}_{axis}" for coils in _MOCHA_COILS for axis in "xy" for coil in coils]


def _matches_track_format(file: File) -> bool:
    """Test for the "EST_File Track" signature."""
    return bool(_HEADER_START.search(file.leading_bytes))


def _read_track(file: File) -> Sensors:
    """Read a binary or text track that has a header."""
    header_bytes = file.leading_bytes
    if not _HEADER_END.search(header_bytes[:-1]):
        with file.path.open("rb") as stream:
            header_bytes = stream.read(_MAX_HEADER_BYTES)
    header_end = _HEADER_END.search(header_bytes)
    if not header_end:
        raise InputError(f"{file}: the header has no line EST_Header_End; copy the file again")
    lines = header_bytes[: header_end.end()].decode(errors="replace").encode().splitlines()
    rows = (re.findall(r'[^\s,;"]+', line.decode()) for line in lines)
    header = {tokens[0].lower(): " ".join(tokens[1:]) for tokens in rows if tokens}
    n_frames, n_channels = (_parse_count(header, key, file) for key in ("NumFrames", "NumChannels"))
    limits.check_limit(file, n_channels, limits.MAX_COLUMNS, "channels")
    limits.check_limit(file, n_frames * n_channels, limits.MAX_VALUES, "values")
    has_break_flag = header.get("breakspresent", "false").lower() != "false"
    column_count = 1 + has_break_flag + n_channels
    if header.get("datatype", "").lower() == "binary":
        dtype = {"01": "<f4", "10": ">f4"}.get(header.get("byteorder", "01"))
        if dtype is None:
            raise InputError(f"{file}: ByteOrder is neither 01 nor 10; write the track again")
        if file.size - header_end.end() != 4 * n_frames * column_count:
            raise InputError(
                f"{file}: contains {(file.size - header_end.end()) / 4 / column_count:g} frames "
                f"but NumFrames is {n_frames}; it is truncated or corrupt, so copy it again"
            )
        values = np.fromfile(file.path, dtype, offset=header_end.end()).reshape(
            n_frames, column_count
        )
        read_columns: Callable[[list[int]], Array] = partial(_read_binary_columns, values)
    else:
        column_count += sum(key.startswith("aux_channel_") for key in header)
        read_columns = _open_text_frames(file, len(lines), column_count, n_frames)
    names = [header.get(f"channel_{channel}", "") for channel in range(n_channels)]
    return _build_sensors(file, read_columns, names, has_break_flag=has_break_flag)


def _parse_count(header: dict[str, str], key: str, file: File) -> int:
    """Return the positive integer in the header field `key`."""
    if not re.fullmatch("0*[1-9][0-9]{0,17}", header.get(key.lower(), "")):
        raise InputError(
            f"{file}: the header field {key} must be a positive integer; write the track again"
        )
    return int(header[key.lower()])


def _read_binary_columns(values: np.ndarray, columns: list[int]) -> Array:
    """Return `columns` of the stored float32 `values` as float64."""
    is_contiguous = columns == list(range(columns[0], columns[-1] + 1))
    selected_values = (
        values[:, columns[0] : columns[-1] + 1] if is_contiguous else values.take(columns, axis=1)
    )
    with np.errstate(invalid="ignore"):
        return selected_values.astype(np.float64)


def _open_text_frames(
    file: File, skip_lines: int, column_count: int, n_frames: int | None = None
) -> Callable[[list[int]], Array]:
    """Validate the shape of a text track, and return a function that reads its columns."""
    table = read_text_table(
        file, skip_lines=skip_lines, split_on_whitespace=True, assume_numeric=True
    )
    if table.column_count != column_count:
        raise InputError(
            f"{file}: line {table.line_numbers[0]}: expected {column_count} fields, got "
            f"{table.column_count}; write the track again, or check `format`",
            parameter="format",
        )
    if n_frames not in (None, len(table)):
        raise InputError(
            f"{file}: ends at line {table.line_numbers[-1]} after {len(table)} frames but "
            f"NumFrames is {n_frames}; it is truncated or corrupt, so copy it again"
        )
    return table.get_numbers


def _build_sensors(
    file: File,
    read_columns: Callable[[list[int]], Array],
    channel_names: list[str],
    *,
    has_break_flag: bool = True,
) -> Sensors:
    """Build a recording from a track's columns, converting MOCHA-TIMIT's 0.01 mm units to mm."""
    is_mocha = len(channel_names) == len(_MOCHA_CHANNELS) and all(
        expected_name.startswith("unused") or expected_name.lower() == name.lower()
        for expected_name, name in zip(_MOCHA_CHANNELS, channel_names, strict=True)
    )
    header = [""] * (1 + has_break_flag) + (_MOCHA_CHANNELS if is_mocha else channel_names)
    points, names, _ = read_named_points(header, read_columns, str(file))
    if has_break_flag:
        points[np.flatnonzero(read_columns([1]) == 0)] = np.nan
    labels, rate = parse_times(read_columns([0])[:, 0], lambda row: f"{file}: frame {row}")
    if is_mocha:
        points /= 100
        return Sensors(points, names, labels, rate, source=str(file), axes=("back", "up"))
    # A track does not store its unit, but Carstens channel names imply mm.
    unit = "mm" if all(re.fullmatch(r"ch\d+", name, re.I) for name in names) else None
    return Sensors(points, names, labels, rate, unit, source=str(file))


def _matches_mocha_format(file: File) -> bool:
    """Test for rows of a time in 2 ms steps, a break flag and 20 channels."""
    rows = [" ".join(row).replace(",", ".").split() for row in file.layout.data_rows[:3]]
    if len(rows) < 2 or any(len(row) != 2 + len(_MOCHA_CHANNELS) for row in rows):
        return False
    try:
        times, flags = np.array([row[:2] for row in rows], dtype=np.float64).T
    except ValueError:
        return False
    return bool(np.allclose(np.diff(times), 0.002, atol=1e-5) and np.isin(flags, (0, 1)).all())


def _read_mocha(file: File) -> Sensors:
    """Read MOCHA-TIMIT text without a header."""
    return _build_sensors(
        file, _open_text_frames(file, 0, 2 + len(_MOCHA_CHANNELS)), _MOCHA_CHANNELS
    )


TRACK_FORMAT = Format(
    "est", "EST track", (".ema", ".est", ".bin", ".txt"), _matches_track_format, _read_track
)
MOCHA_FORMAT = Format(
    "mocha", "MOCHA-TIMIT text", (".ema", ".txt"), _matches_mocha_format, _read_mocha
)
