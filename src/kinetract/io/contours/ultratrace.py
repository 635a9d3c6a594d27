"""UltraTrace: JSON with the points of each trace and frame, as fractions of the image."""

import json
from operator import itemgetter

import numpy as np

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ..files import File
from ..format_detection import Format
from .common import build_label_table, make_batch_reader, pad_outlines, split_tongue

# Points of shape (n_points, 2) by recording and frame number.
type FrameOutlines = dict[tuple[str, int], Array]


def _matches_format(file: File) -> bool:
    """Test for a JSON object that contains "traces"."""
    is_json = file.is_text and file.signature_bytes.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    return is_json and '"traces"' in file.text


def _read_file(file: File, part: str | None = None) -> Contours:
    """Read the frames in which `part` (by default the tongue) is traced; parts differ in frames."""
    traces = _parse_traces(file)
    if not traces:
        raise InputError(f"{file}: no frame has been traced; save it again after tracing")
    tongue = split_tongue({name: np.empty((0, 0, 2)) for name in traces})[0]
    selected_name = next(
        (name for name in traces if name.casefold() == str(part).casefold()), tongue
    )
    frame_keys = (
        traces[selected_name]
        if selected_name is not None
        else [key for frames in traces.values() for key in frames]
    )
    recording_order = {
        name: index for index, name in enumerate(dict.fromkeys(key[0] for key in frame_keys))
    }
    keys = sorted(set(frame_keys), key=lambda key: (recording_order[key[0]], key[1]))
    empty_outline = np.empty((0, 2))
    _, points, parts = split_tongue(
        {
            name: pad_outlines([frames.get(key, empty_outline) for key in keys], file)
            for name, frames in traces.items()
        }
    )
    labels = {"recording": [key[0] for key in keys], "frame": [key[1] for key in keys]}
    return Contours(
        points,
        build_label_table(len(keys), labels),
        unit="image",
        y_up=False,
        corresponding=False,
        parts=parts,
        source=str(file),
    )


def _parse_traces(file: File) -> dict[str, FrameOutlines]:
    """Return the traced frames of each non-empty trace, by trace name."""
    try:
        document = json.loads(text := file.text)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", text.count("\n") + 1)
        raise InputError(
            f"{file}: line {line}: the JSON is corrupt or truncated; copy the file again"
        ) from None
    traces: dict[str, FrameOutlines] = {}
    location, get_coordinates = "traces", itemgetter("x", "y")
    try:
        for name, trace in document["traces"].items():
            location = f"trace {name!r}"
            for recording, frames in trace["files"].items():
                for frame, points in frames.items():
                    if points:
                        location = f"trace {name!r}, recording {recording!r}, frame {frame!r}"
                        outline = np.array(list(map(get_coordinates, points)), np.float64).reshape(
                            -1, 2
                        )
                        traces.setdefault(name, {})[recording, int(frame)] = outline
    except AttributeError, LookupError, TypeError, ValueError, OverflowError:
        raise InputError(
            f"{file}: {location}: is not a list of points with x and y; "
            "pass the unmodified UltraTrace file"
        ) from None
    return traces


FORMAT = Format(
    "ultratrace",
    "UltraTrace metadata",
    (".json",),
    _matches_format,
    make_batch_reader(_read_file),
    read_options=("part",),
)
