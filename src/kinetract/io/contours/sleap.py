"""SLEAP's analysis exports: a CSV with one instance per row, or the same arrays in HDF5."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ...data.names import normalize_name
from ..files import File
from ..format_detection import Format
from ..hdf5 import is_hdf5, open_hdf5
from ..text.reading import read_text_table
from .body_parts import build_tracked_contours
from .common import make_batch_reader

# SLEAP's default peak threshold. Its scores are peak heights, lower than DeepLabCut's likelihoods.
_MIN_SCORE = 0.2
_COLUMN_PATTERN = re.compile(r"(.+)\.(x|y|score)", re.I)

# The node and coordinate of each column, the values, and the frame and track of each row.
type _Instances = tuple[list[tuple[str, str]], Array, np.ndarray, np.ndarray]


def _matches_format(file: File) -> bool:
    """Test for SLEAP's column names or datasets."""
    if not is_hdf5(file):
        header = file.layout.header or ()
        return any(name.casefold() == "frame_idx" for name in header) and any(
            map(_COLUMN_PATTERN.fullmatch, header)
        )
    if b"pandas_type" in file.leading_bytes:
        return False
    with open_hdf5(file) as store:
        return "tracks" in store and "node_names" in store


def _read_file(file: File, part: str | None = None) -> Contours:
    """Read the instances of one video; `part` selects a track if several share a frame."""
    names, values, frames, tracks = (_read_hdf5 if is_hdf5(file) else _read_text)(file)
    rows = np.argsort(frames, kind="stable")
    is_track = part is not None and part in tracks
    rows = rows[tracks[rows] == part] if is_track else rows
    if (is_repeated := np.diff(frames[rows]) == 0).any():
        choices = ", ".join(filter(None, pd.unique(tracks)))
        remedy = f"set `part` to one of {choices}" if choices else "keep one instance per frame"
        raise InputError(
            f"{file}: frame {frames[rows][is_repeated.argmax()]} has several instances; {remedy}",
            parameter="part",
            value=part,
        )
    labels: dict[str, object] = {
        "recording": file.name.removesuffix(".analysis"),
        "frame": frames[rows],
    }
    labels |= {"individual": part} if is_track else {}
    return build_tracked_contours(file, names, values[rows], labels, _MIN_SCORE)


def _read_text(file: File) -> _Instances:
    """Read the columns ``track``, ``frame_idx``, ``instance.score`` and those of each node."""
    table = read_text_table(file)
    keys = [normalize_name(name) for name in table.header or ()]
    if "frameidx" not in keys:
        raise InputError(
            f"{file}: lacks the column frame_idx; check `format`", parameter="format", value="sleap"
        )
    columns = {
        column: (match[1], "likelihood" if match[2].lower() == "score" else match[2])
        for column, name in enumerate(table.header or ())
        if (match := _COLUMN_PATTERN.fullmatch(name)) and keys[column] != "instancescore"
    }
    frames = table.get_numbers([keys.index("frameidx")])[:, 0]
    if np.isnan(frames).any():
        location = table.format_location(int(np.isnan(frames).argmax()), keys.index("frameidx"))
        raise InputError(f"{location}: the frame number is missing; export the file again")
    tracks = table.get_text(keys.index("track")) if "track" in keys else [""] * len(table)
    return (
        list(columns.values()),
        table.get_numbers(columns),
        frames.astype(np.int64),
        np.asarray(tracks, object),
    )


def _read_hdf5(file: File) -> _Instances:
    """Read ``tracks``, of shape (n_tracks, 2, n_nodes, n_frames), for the occupied frames."""
    with open_hdf5(file) as store:
        nodes = list(store["node_names"].asstr("utf-8")[()])
        positions = _read_dataset(store["tracks"], ("track", "xy", "node", "frame"))
        if positions.ndim != 4 or positions.shape[1:3] != (2, len(nodes)):
            raise InputError(
                f"{file}: expected tracks of shape (n_tracks, 2, {len(nodes)}, n_frames), got "
                f"{positions.shape}; export the analysis again, or as CSV"
            )
        track_names = [str(index) for index in range(len(positions))]
        if len(store.get("track_names", ())) == len(positions):
            track_names = list(store["track_names"].asstr("utf-8")[()])
        if "point_scores" in store:
            scores = _read_dataset(store["point_scores"], ("track", "node", "frame"))
            positions = np.concatenate([positions, scores[:, None]], axis=1)
    track_indices, frames = np.nonzero(np.isfinite(positions[:, 0]).any(axis=1))
    if not len(frames):
        raise InputError(f"{file}: contains no instance; export the analysis again")
    axes = ("x", "y", "likelihood")[: positions.shape[1]]
    values = positions[track_indices, :, :, frames].reshape(len(frames), -1)
    values[np.isinf(values)] = np.nan
    names = [(node, axis) for axis in axes for node in nodes]
    return names, values, frames, np.array(track_names, object)[track_indices]


def _read_dataset(dataset: Any, axis_names: tuple[str, ...]) -> Array:
    """Read a dataset with its axes in the order `axis_names`, which is the default one."""
    values = np.asarray(dataset, np.float64)
    if "dims" not in dataset.attrs:
        return values
    return values.transpose([json.loads(dataset.attrs["dims"]).index(name) for name in axis_names])


FORMAT = Format(
    "sleap",
    "SLEAP analysis export",
    (".csv", ".h5"),
    _matches_format,
    make_batch_reader(_read_file),
    read_options=("part",),
)
