"""Tracks of the USC SPAN segmentation: vocal-tract outlines in a MATLAB file."""

import numpy as np

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ..files import File
from ..format_detection import Format
from ..matlab import get_struct_records, is_matlab, read_matlab
from .common import build_label_table, make_batch_reader, split_and_pad

# The parts of each segment, in the order of their numbers.
_SEGMENT_PARTS = (
    ("epiglottis", "tongue", "jaw", "lower_lip", "chin", "neck"),
    ("pharynx",),
    ("palate", "velum", "nasal_cavity", "nose", "upper_lip"),
)


def _matches_format(file: File) -> bool:
    """Test for a MATLAB file with the variable `trackdata`."""
    return is_matlab(file) and "trackdata" in read_matlab(file)


def _read_file(file: File) -> Contours:
    """Split the three segments of each frame into their named parts."""
    frames = get_struct_records(read_matlab(file).get("trackdata"))
    outlines: list[list[Array]] = [[] for _ in _SEGMENT_PARTS]
    segment_part_numbers: list[list[Array]] = [[] for _ in _SEGMENT_PARTS]
    frame_numbers = []
    for index, frame in enumerate(frames or [{}]):
        try:
            frame_numbers.append(int(frame.get("frameNo", index)))
            if not (
                records := get_struct_records(frame["contours"])
            ):  # The tracker skipped this frame.
                for points, part_numbers in zip(outlines, segment_part_numbers, strict=True):
                    points.append(np.empty((0, 2)))
                    part_numbers.append(np.empty(0))
                continue
            segments = get_struct_records(records[0]["segment"])
            for segment, points, part_numbers in zip(
                segments[:3], outlines, segment_part_numbers, strict=True
            ):
                part_numbers.append(np.asarray(segment["i"], np.float64).ravel())
                points.append(
                    np.asarray(segment["v"], np.float64).reshape(len(part_numbers[-1]), 2)
                )
        except LookupError, TypeError, ValueError, OverflowError:
            raise InputError(
                f"{file}: trackdata{{{index + 1}}} lacks three contours.segment with v and i; "
                "pass the tracker's unmodified output"
            ) from None
    parts = {}
    for names, points, part_numbers in zip(
        _SEGMENT_PARTS, outlines, segment_part_numbers, strict=True
    ):
        frame_indices = np.repeat(np.arange(len(frames)), list(map(len, part_numbers)))
        flat_points, flat_part_numbers = np.concatenate(points), np.concatenate(part_numbers)
        for number, name in enumerate(names, 1):
            lengths = np.bincount(frame_indices[flat_part_numbers == number], minlength=len(frames))
            parts[name] = split_and_pad(flat_points[flat_part_numbers == number], lengths, file)
    if not parts["tongue"].size:
        raise InputError(f"{file}: no frame of trackdata has a tongue; track the video again")
    labels = build_label_table(len(frames), {"recording": file.name, "frame": frame_numbers})
    tongue = parts.pop("tongue")
    return Contours(tongue, labels, "px", "last", y_up=True, parts=parts, source=str(file))


FORMAT = Format("span", "USC SPAN track", (".mat",), _matches_format, make_batch_reader(_read_file))
