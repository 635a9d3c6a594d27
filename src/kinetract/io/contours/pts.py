"""Real-time MRI outlines: one `.pts` file per frame, with points stored as (row, column)."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data.contours import Contours
from ...data.errors import InputError
from ..files import File, make_distinct_names
from ..format_detection import Format
from ..text.numbers import parse_numbers
from .common import build_label_table, check_size

# The USC template: the exclusive stop index of each part.
_PART_STOP_INDICES = {
    "epiglottis": 10,
    "tongue": 30,
    "jaw": 40,
    "lower_lip": 50,
    "chin": 65,
    "neck": 75,
    "pharynx": 105,
    "border": 125,
    "palate": 135,
    "velum": 150,
    "nasal_cavity": 160,
    "nose": 170,
    "upper_lip": 180,
}
_POINT_COUNT = 180
_COUNT_PATTERN = re.compile(r"n_points:\s*([0-9]{1,18})\s*\{", re.I)


def _matches_format(file: File) -> bool:
    """Test for the "n_points:" header."""
    return file.is_text and b"n_points:" in file.signature_bytes[:200].lower()


def _read_files(files: list[File]) -> Iterator[Contours]:
    """Yield one set of contours for all `files`, with one recording per directory."""
    check_size(files[0], len(files), _POINT_COUNT)
    outlines = np.concatenate(
        [_read_outlines(files[i : i + 2000]) for i in range(0, len(files), 2000)]
    )
    parts = dict(
        zip(
            _PART_STOP_INDICES,
            np.split(outlines, list(_PART_STOP_INDICES.values())[:-1], axis=1),
            strict=True,
        )
    )
    parents = [file.path.parent for file in files]
    directories = list(dict.fromkeys(parents))
    names = make_distinct_names(
        [
            directory.resolve() / ".." / f"{directory.resolve().name}.pts"
            for directory in directories
        ]
    )
    recordings = dict(zip(directories, names, strict=True))
    frame_matches = [re.search(r"[0-9]{1,9}$", file.path.stem) for file in files]
    labels = {
        "recording": [recordings[parent] for parent in parents],
        "frame": [int(match[0]) if match else np.nan for match in frame_matches],
    }
    source = str(files[0] if len(files) == 1 else directories[0])
    yield Contours(
        parts.pop("tongue").copy(),
        build_label_table(len(files), labels),
        unit="px",
        tip="last",
        is_row_column=True,
        parts=parts,
        source=source + (f" and {len(directories) - 1} more" if len(directories) > 1 else ""),
    )


def _read_outlines(files: list[File]) -> np.ndarray:
    """Parse the points of `files` into an array of shape (n_files, 180, 2)."""
    coordinate_texts = pa.array([_extract_coordinate_text(file) for file in files], pa.string())
    tokens = pc.ascii_split_whitespace(coordinate_texts)
    counts = pc.list_value_length(tokens).to_numpy()
    if (invalid_indices := np.flatnonzero(counts != 2 * _POINT_COUNT)).size:
        raise InputError(
            f"{files[invalid_indices[0]]}: expected {2 * _POINT_COUNT} numbers between the "
            f"braces, got {counts[invalid_indices[0]]}; export the file again"
        )

    def format_location(index: int) -> str:
        """Name the file and point of a flat coordinate index."""
        frame, number = divmod(index, 2 * _POINT_COUNT)
        return f"{files[frame]}: point {number // 2}"

    return parse_numbers(pa.chunked_array([tokens.flatten()]), format_location).reshape(
        -1, _POINT_COUNT, 2
    )


def _extract_coordinate_text(file: File) -> str:
    """Validate the header and return the text between the braces."""
    text = file.text
    if not (count := _COUNT_PATTERN.search(text, 0, 1000)):
        raise InputError(f"{file}: does not start with 'n_points:' and '{{'; export it again")
    if int(count[1]) != _POINT_COUNT:
        raise InputError(
            f"{file}: declares {int(count[1]):,} points, but only the USC template of "
            f"{_POINT_COUNT} points is supported; save the tongue as a long table"
        )
    body, closing_brace, _ = text[count.end() :].partition("}")
    if not closing_brace:
        line = len(text.splitlines())
        raise InputError(f"{file}: is truncated at line {line}, before '}}'; copy it again")
    return body.strip()


FORMAT: Format[Iterable[Contours]] = Format(
    "pts", "real-time MRI outlines (.pts)", (".pts",), _matches_format, _read_files
)
