"""DeepLabCut: one frame per row, with x, y and an optional likelihood per body part."""

import itertools
import operator
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ...data.names import normalize_name
from ..files import File
from ..format_detection import Format
from ..hdf5 import is_hdf5
from ..text.reading import read_text_table
from .body_parts import COORDINATES, build_tracked_contours
from .common import join_text_columns, make_batch_reader, make_unique_name

_NETWORK_PATTERN = re.compile(r"DLC_|DeepCut_")
_FLAT_COLUMN_PATTERN = re.compile(r"(.+?)[ ._]+(x|y|z|likelihood)", re.I)
# Merging the header rows names the frame column after their first cells.
_FLAT_LABEL_NAMES = {
    **dict.fromkeys(("frame", "coords", "bodypartscoords", "scorerbodypartscoords"), "frame"),
    **dict.fromkeys(("recording", "video", "file", "filename"), "recording"),
    "label": "label",
    "time": "time",
}


def _find_header_rows(file: File) -> list[list[str]]:
    """Return the rows from "scorer" to "coords", or an empty list if they are absent."""
    rows = [list(itertools.dropwhile(operator.not_, row)) for row in file.layout.rows[:12]]
    first_cells = [row[0].casefold() for row in rows]
    if "bodyparts" not in first_cells or "coords" not in first_cells:
        return []
    first_row = first_cells.index("scorer" if "scorer" in first_cells else "bodyparts")
    return rows[first_row : first_cells.index("coords") + 1]


def _matches_format(file: File) -> bool:
    """Test for an HDF5 file, or for DeepLabCut's header in several rows or merged into one."""
    return is_hdf5(file) or len(_find_header_rows(file)) > 1 or _has_flat_header(file)


def _has_flat_header(file: File) -> bool:
    """Test for two or more columns such as ``tongueTip_likelihood``."""
    header = file.layout.header or ()
    names = [name for name in header if name.casefold().endswith("likelihood")]
    return sum(bool(_FLAT_COLUMN_PATTERN.fullmatch(name)) for name in names) > 1


def _read_flat_table(file: File) -> Contours:
    """Read a table whose header rows were merged. Its other columns become labels."""
    table = read_text_table(file)
    names: dict[int, tuple[str, str]] = {}
    labels: dict[str, Any] = {}
    for column, name in enumerate(table.header or ()):
        if match := _FLAT_COLUMN_PATTERN.fullmatch(name):
            names[column] = match[1], match[2]
            continue
        key = _FLAT_LABEL_NAMES.get(normalize_name(name), name or f"column_{column}")
        read_column = table.get_text if key in ("recording", "label") else table.get_typed_values
        labels[make_unique_name(key, labels)] = read_column(column)
    return build_tracked_contours(
        file, list(names.values()), table.get_numbers(names), {"recording": file.name} | labels
    )


def _read_file(file: File, part: str | None = None) -> Contours:
    """Read one table; `part` selects a scorer or an individual if several have a tongue."""
    if is_hdf5(file):
        from .pandas_store import read_pandas_store

        names, index, values = read_pandas_store(file)
    elif _has_flat_header(file):
        return _read_flat_table(file)
    else:
        names, index, values = _read_text(file)
    labels = _build_labels(file, index)
    for label, level in (("scorer", 0), ("individual", 1)):
        if len(names[0]) > level + 2 and len({name[level] for name in names}) > 1:
            labels[label], columns = _select_owner(file, names, values, level, part)
            names, values = [names[column] for column in columns], values[:, columns]
    return build_tracked_contours(file, [(name[-2], name[-1]) for name in names], values, labels)


def _select_owner(
    file: File, names: list[tuple[str, ...]], values: Array, level: int, part: str | None
) -> tuple[str, list[int]]:
    """Return the scorer (`level` 0) or individual (1) to read, and the columns to keep."""
    has_data = ~np.isnan(values).all(axis=0)
    owners = list(
        dict.fromkeys(
            name[level]
            for name, is_observed in zip(names, has_data, strict=True)
            if is_observed and name[-1].casefold() == "x"
        )
    ) or [names[0][level]]
    # A person's labels supersede a network's. "single" holds the parts that no individual owns.
    preferred_owners = [
        owner
        for owner in owners
        if (owner != "single" if level else not _NETWORK_PATTERN.match(owner))
    ] or owners
    if part not in owners and len(preferred_owners) > 1:
        raise InputError(
            f"{file}: has several {'individuals' if level else 'scorers'}; "
            f"set `part` to one of {', '.join(preferred_owners)}",
            parameter="part",
            value=part,
        )
    owner = part if part is not None and part in owners else preferred_owners[0]
    return owner, [column for column, name in enumerate(names) if name[level] in (owner, "single")]


def _read_text(file: File) -> tuple[list[tuple[str, ...]], list[Any], Array]:
    """Return the column names, index levels and values of a CSV, as `read_pandas_store` does."""
    header = _find_header_rows(file)
    if len(header) < 2:
        raise InputError(
            f"{file}: lacks the header rows 'bodyparts' and 'coords'; check `format`",
            parameter="format",
            value="deeplabcut",
        )
    table = read_text_table(file, header_rows=len(header))
    names = list(zip(*(row[: table.column_count] for row in header), strict=False))
    columns = [i for i, name in enumerate(names) if i and name[-1]]
    if not columns or len(names) < table.column_count:
        raise InputError(
            f"{file}: the header rows do not name every data column; export the file again"
        )
    index = [table.get_typed_values(column) for column in range(columns[0])]
    columns = [column for column in columns if names[column][-1].casefold() in COORDINATES]
    return [names[column] for column in columns], index, table.get_numbers(columns)


def _build_labels(file: File, index: list[Any]) -> dict[str, Any]:
    """Derive `recording` and `frame` from an index of frame numbers or image paths."""
    if len(index) == 1 and isinstance(index[0], np.ndarray):
        return {"recording": re.sub(r"(?<=.)(DLC|DeepCut)_.*", "", file.name), "frame": index[0]}
    images = [image.replace("\\", "/") for image in join_text_columns(index, "/")]
    image_paths = [image.split("/") for image in images]
    frame_matches = [re.search(r"([0-9]{1,9})\.\w+$", image) for image in images]
    return {
        "recording": [path[-2] if len(path) > 1 else file.name for path in image_paths],
        "frame": [int(match[1]) if match else np.nan for match in frame_matches],
        "image": [path[-1] for path in image_paths],
    }


FORMAT: Format[Iterable[Contours]] = Format(
    "deeplabcut",
    "DeepLabCut table",
    (".csv", ".h5"),
    _matches_format,
    make_batch_reader(_read_file),
    read_options=("part",),
    # The raw and the corrected tables of one video share a directory.
    directory_scoped_names=True,
)
