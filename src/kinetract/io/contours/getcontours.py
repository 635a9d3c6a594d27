"""GetContours, DeepEdge and SLURP: MATLAB structs with the contour `XY` of each frame."""

from typing import Any

import numpy as np

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ..files import File
from ..format_detection import Format
from ..matlab import get_struct_records, is_matlab, read_matlab
from .common import build_label_table, make_batch_reader, pad_outlines


def _find_contour_variables(file: File) -> dict[str, list[dict[str, Any]]]:
    """Return the frames of each MATLAB variable that has the field XY."""
    records = {name: get_struct_records(value) for name, value in read_matlab(file).items()}
    return {
        name: _split_stacked_frames(frames)
        for name, frames in records.items()
        if frames and "XY" in frames[0]
    }


def _split_stacked_frames(frames: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Split SLURP's single struct, whose XY has shape (n_points, 2, n_frames), into frames."""
    stack = frames[0]["XY"]
    if len(frames) > 1 or not isinstance(stack, np.ndarray) or stack.ndim != 3:
        return frames
    return [
        {"XY": stack[..., index], "FRAME": index + 1} for index in range(stack.shape[2])
    ] or frames


def _read_file(file: File) -> Contours:
    """Read the contours of every such variable, with their notes, times and frame numbers."""
    variables = _find_contour_variables(file)
    if not variables:
        raise InputError(
            f"{file}: contains no struct with the field XY; check `format`",
            parameter="format",
            value="getcontours",
        )
    frames = [frame for variable_frames in variables.values() for frame in variable_frames]
    outlines = [_parse_outline(frame, f"{file}: element {i + 1}") for i, frame in enumerate(frames)]
    points = pad_outlines(outlines, file)
    if not points.shape[1]:
        raise InputError(f"{file}: no frame has been traced; save it again after tracing")
    names = [
        f"{file.name}/{name}"
        for name, variable_frames in variables.items()
        for _ in variable_frames
    ]
    labels: dict[str, Any] = {"recording": names if len(variables) > 1 else file.name}
    notes = [note if isinstance(note := frame.get("NOTE"), str) else "" for frame in frames]
    if any(notes):
        labels["label"] = notes
    for name in ("time", "frame"):
        values = [frame.get(name.upper()) for frame in frames]
        numbers = [value if isinstance(value, int | float) else np.nan for value in values]
        if not np.isnan(numbers).all():
            labels[name] = np.array(numbers, np.float64 if name == "time" else None)
    return Contours(
        points,
        build_label_table(len(frames), labels),
        unit="px",
        y_up=False,
        corresponding=False,
        source=str(file),
    )


def _parse_outline(frame: dict[str, Any], location: str) -> Array:
    """Return a frame's XY with shape (n_points, 2). `location` prefixes the error message."""
    stored_points = frame.get("XY")
    points = np.asarray([] if stored_points is None else stored_points)
    if points.size and (
        points.dtype.kind not in "fiu" or points.shape[-1:] != (2,) or points.ndim > 2
    ):
        raise InputError(f"{location}: XY must have two numeric columns; save the file again")
    return points.reshape(-1, 2).astype(np.float64, copy=False)


FORMAT = Format(
    "getcontours",
    "GetContours MATLAB file",
    (".mat",),
    lambda file: is_matlab(file) and bool(_find_contour_variables(file)),
    make_batch_reader(_read_file),
)
