"""MVIEW's MATLAB files: a struct for each signal, with `NAME`, `SRATE` and `SIGNAL`."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ...data.errors import InputError
from ...data.sensors import MIDSAGITTAL, Audio, Sensors
from ...measure.anatomy import find_vertical_axis, is_plausible_in_mm
from .. import limits
from ..files import File
from ..format_detection import Format
from ..matlab import get_struct_records, is_matlab, read_matlab
from .columns import mask_incomplete_points
from .traces import get_matlab_trace

_REQUIRED_FIELDS = {"NAME", "SRATE", "SIGNAL"}
# In Hz: above the rate of any articulograph, and below that of any audio signal.
_MIN_AUDIO_RATE = 4000
_BLOCK_FRAME_COUNT = 4096
# Haskins files store the vertical axis last, and USC-TIMIT files second. Neither declares it.
_AXES_BY_VERTICAL_INDEX = {1: ("front", "up", "right"), 2: ("front", "left", "up"), None: None}
_SPEECH_NAME = re.compile(r"audio|speech|sound|mic|wav")
_OTHER_SIGNAL_NAME = re.compile(r"egg|lx|laryn|acc|emg|sync|trig|flow|press")


def _find_signal_variables(file: File) -> dict[str, list[dict[str, Any]]]:
    """Return the records of each MATLAB variable that has the required fields."""
    records = {name: get_struct_records(value) for name, value in read_matlab(file).items()}
    return {
        name: signals
        for name, signals in records.items()
        if signals and signals[0].keys() >= _REQUIRED_FIELDS
    }


def _matches_format(file: File) -> bool:
    """Test for a MATLAB file with an MVIEW variable."""
    return is_matlab(file) and bool(_find_signal_variables(file))


def _read_file(file: File) -> Sensors:
    """Read the sensors, audio, traces and annotations of one recording."""
    variables = _find_signal_variables(file)
    if len(variables) != 1 and file.path.stem not in variables:
        raise InputError(
            f"{file}: holds {len(variables)} variables with the fields NAME, SRATE and SIGNAL; "
            "save one recording in each file"
        )
    elements = variables.get(file.path.stem) or next(iter(variables.values()))
    tracks, audio_signals, rates = [], {}, set()
    for element in elements:
        name, rate, signal = _parse_signal(element, file)
        if rate >= _MIN_AUDIO_RATE and signal.ndim:
            channels = signal if signal.ndim == 2 else None
            samples = signal if channels is None else channels[:, 0]
            audio_signals[name.lower()] = Audio(samples, rate, channels)
        elif signal.ndim == 2 and signal.size and (axis_count := _count_axes(element, signal)) > 1:
            tracks.append((name, signal[:, :axis_count]))
            rates.add(round(rate, 9))
    if not tracks:
        raise InputError(f"{file}: no SIGNAL has two or more columns, so it holds no sensors")
    axis_counts = {signal.shape[1] for _, signal in tracks}
    if len(rates) > 1 or len(axis_counts) > 1:
        raise InputError(
            f"{file}: its sensors differ in SRATE or in their number of axes; "
            "save all sensors with the same rate and axes"
        )
    shape = max(len(signal) for _, signal in tracks), len(tracks), axis_counts.pop()
    limits.check_limit(file, np.prod(shape, dtype=float), limits.MAX_VALUES, "values")
    points = np.empty(shape)
    # MATLAB arrays are column-major; transposing in blocks keeps the data in the CPU cache.
    with np.errstate(invalid="ignore"):
        for sensor, (_, signal) in enumerate(tracks):
            points[len(signal) :, sensor] = np.nan
        for start in range(0, len(points), _BLOCK_FRAME_COUNT):
            for sensor, (_, signal) in enumerate(tracks):
                block = signal[start : start + _BLOCK_FRAME_COUNT]
                for axis in range(shape[2]):
                    points[start : start + len(block), sensor, axis] = block[:, axis]
    mask_incomplete_points(points)
    names = tuple(name for name, _ in tracks)
    return Sensors(
        points,
        names,
        rate=rates.pop(),
        unit="mm" if is_plausible_in_mm(points, names) else None,
        palate=get_matlab_trace(file, "pal"),
        pharynx=get_matlab_trace(file, "pha"),
        source=str(file),
        axes=MIDSAGITTAL
        if shape[2] == 2
        else _AXES_BY_VERTICAL_INDEX[find_vertical_axis(points, names)],
        audio=_select_speech(audio_signals, str(elements[0]["NAME"]).strip().lower()),
        tiers=_parse_tiers(elements[0], file),
    )


def _count_axes(element: dict[str, Any], signal: np.ndarray) -> int:
    """Return the number of spatial columns. Those beyond NCOMPS hold tilt or derived signals."""
    declared_count = np.ravel(element.get("NCOMPS", ()))
    is_declared = declared_count.size == 1 and declared_count.dtype.kind in "fiu"
    return min(
        signal.shape[1], int(declared_count[0]) if is_declared and 0 < declared_count[0] < 3 else 3
    )


def _select_speech(signals: dict[str, Audio], first_name: str) -> Audio | None:
    """Return the signal named as speech, or else the first element unless it is another kind."""
    names = sorted(filter(_SPEECH_NAME.match, signals), key=lambda name: name != "audio")
    if names:
        return signals[names[0]]
    return None if _OTHER_SIGNAL_NAME.match(first_name) else signals.get(first_name)


def _parse_signal(element: dict[str, Any], file: File) -> tuple[str, float, np.ndarray]:
    """Return the name, sample rate in Hz and samples of one struct element."""
    name = str(element.get("NAME")).strip()
    try:
        rate, signal = float(element["SRATE"]), np.asarray(element["SIGNAL"])
        if signal.dtype.kind in "fiu" and 0 < rate < np.inf:
            return name, rate, signal
    except KeyError, TypeError, ValueError:
        pass
    raise InputError(
        f"{file}: {name[:40]} lacks a numeric SIGNAL or a positive SRATE; save the file again"
    )


def _parse_tiers(audio_record: dict[str, Any], file: File) -> dict[str, pd.DataFrame]:
    """Return the PHONES and WORDS tiers, or else the LABELS, as tables of start, end and label."""
    tiers = {}
    try:
        for field in ("PHONES", "WORDS"):
            tiers[field.lower()] = [
                (*map(float, item["OFFS"]), _parse_text(item["LABEL"]))
                for item in get_struct_records(audio_record.get(field))
            ]
        if not any(tiers.values()):
            tiers["labels"] = [
                _parse_marker(item) for item in get_struct_records(audio_record.get("LABELS"))
            ]
        columns = ["start", "end", "label"]
        return {name: pd.DataFrame(rows, columns=columns) for name, rows in tiers.items() if rows}
    except KeyError, TypeError, ValueError:
        raise InputError(
            f"{file}: a label in PHONES, WORDS or LABELS lacks its text or times; correct the label"
        ) from None


def _parse_marker(item: dict[str, Any]) -> tuple[float, float, str]:
    """Convert an MVIEW label (offset and optional duration in ms) to start, end in s, and text."""
    start, value = float(item["OFFSET"]), item.get("VALUE")
    duration = value if isinstance(value, int | float) and value > 0 else 0
    return start / 1000, (start + duration) / 1000, _parse_text(item["NAME"])


def _parse_text(value: object) -> str:
    """Return a stripped string. MATLAB's empty string loads as an empty array."""
    return value.strip() if isinstance(value, str) else ""


FORMAT = Format("mview", "MVIEW recording", (".mat",), _matches_format, _read_file)
