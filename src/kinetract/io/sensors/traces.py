"""Traces of the palate and the pharynx wall."""

import re
from itertools import product
from pathlib import Path

import numpy as np

from ...data.arrays import Array
from ...data.errors import InputError
from ...data.estimates import TRUE_TEXTS, has_predicted_contours
from ...data.names import normalize_name
from ...data.speakers import SPEAKER_COLUMN_NAMES, find_speaker_column
from .. import limits
from ..files import File, PathLike
from ..matlab import is_matlab, read_matlab
from ..pairing import find_existing_file
from ..text.reading import TextTable, read_text_table
from .columns import MAX_COORDINATE_MM, append_header_units, find_axis_columns, has_unit_suffix

_VARIABLE_PATTERNS = {"pal": r"pal(ate.*|[_\d].*)?", "pha": r"pha(r.*|[_\d].*)?"}
# A palate or pharynx wall is 30 to 80 mm long.
_MIN_EXTENT_MM, _MIN_CHECKED_POINTS = 10, 8


def is_trace(file: File) -> bool:
    """Test whether a file is a trace of the palate or pharynx wall.

    Parameters
    ----------
    file : File
        The candidate file.

    Returns
    -------
    bool
        True for a table of only coordinates (and optionally speaker, point and filled), or a
        MATLAB file with a trace variable.
    """
    if is_matlab(file):
        return any(get_matlab_trace(file, part) is not None for part in _VARIABLE_PATTERNS)
    layout = file.layout
    if not layout.header:
        return (
            len(layout.numeric_columns) in (2, 3)
            and len(layout.numeric_columns) == layout.column_count
        )
    ignored_keys = ("", "point", "filled", *SPEAKER_COLUMN_NAMES)
    data_columns = [name for name in layout.header if normalize_name(name) not in ignored_keys]
    return len(find_axis_columns(layout.header)) == len(data_columns) > 1


def read_trace(
    path: PathLike, *, recording: str | None = None, scale: float | None = None, part: str = "pal"
) -> Array:
    """Read a trace of the palate or pharynx wall.

    Parameters
    ----------
    path : path
        A table of x, y and optionally z, a Microbeam `.dat` file in micrometres, or a MATLAB file.
    recording : str, optional
        Recording name. From a table of several speakers, selects the one whose name it contains.
    scale : float, optional
        Millimetres per stored unit, for a file that specifies no unit. Otherwise it is rejected.
    part : {"pal", "pha"}, default="pal"
        The variable to read from a MATLAB file.

    Returns
    -------
    ndarray of shape (n_points, 2 or 3)
        Measured points in mm, in the stored axes. Rows marked as `filled` are omitted.

    Examples
    --------
    >>> _ = Path("jw_pal.dat").write_text("-4000 4433\\n-5500 5467\\n")
    >>> read_trace("jw_pal.dat").tolist()
    [[-4.0, 4.433], [-5.5, 5.467]]
    """
    points, has_unit = read_stored_trace(File(path), recording, part)
    if has_unit and scale is not None:
        raise InputError(
            f"{path}: specifies its own unit; omit `scale`", parameter="scale", value=scale
        )
    return convert_trace_to_mm(points, None if has_unit else scale, str(path))


def convert_trace_to_mm(points: Array, scale: float | None, source: str) -> Array:
    """Scale a trace, and check that its size is plausible in mm.

    Parameters
    ----------
    points : ndarray of shape (n_points, 2 or 3)
        Stored points.
    scale : float or None
        Millimetres per stored unit; None for 1.
    source : str
        File name for error messages.

    Returns
    -------
    ndarray of shape (n_points, 2 or 3)
        Points in mm.
    """
    if scale is not None and not 0 < scale < np.inf:
        raise InputError(
            f"`scale` must be a positive length in mm, got {scale:g}",
            parameter="scale",
            value=scale,
        )
    points = points * (scale or 1)
    extent, max_coordinate = np.ptp(points, axis=0).max(), np.abs(points).max()
    is_too_small = len(points) >= _MIN_CHECKED_POINTS and extent < _MIN_EXTENT_MM
    if is_too_small or max_coordinate > MAX_COORDINATE_MM:
        size = f"an extent of {extent:g}" if is_too_small else f"a coordinate of {max_coordinate:g}"
        raise InputError(
            f"{source}: has {size}, which is not in mm; convert it, or name the unit in the "
            f"header, as in {'x_cm' if is_too_small else 'x_um'}"
        )
    return points


def read_stored_trace(file: File, recording: str | None, part: str) -> tuple[Array, bool]:
    """Read a trace, without applying a scale of the caller.

    Parameters
    ----------
    file : File
        The trace file.
    recording, part
        As for `read_trace`.

    Returns
    -------
    points : ndarray of shape (n_points, 2 or 3)
        The measured points.
    has_unit : bool
        Whether the file determines the unit, in which case `points` is in mm.
    """
    if is_matlab(file):
        if (trace := get_matlab_trace(file, part)) is None:
            raise InputError(f"{file}: holds no variable {part} with a row for each point")
        return trace, bool(np.ptp(trace, axis=0).max() >= _MIN_EXTENT_MM)
    table = read_text_table(file)
    header = append_header_units(table.header or (), file.layout)
    columns = (
        find_axis_columns(header)
        if header
        else [(column, 1.0) for column in range(table.column_count)]
    )
    if len(columns) not in (2, 3):
        raise InputError(
            f"{file}: line {table.line_numbers[0]} is not a trace point; expected the columns x, y "
            "and optionally z"
        )
    column_indices, scales = zip(*columns, strict=True)
    points = table.get_numbers(column_indices) * scales
    rows = _select_speaker_rows(table, recording)
    points[_flag_estimated_rows(table)] = np.nan
    _reject_several_contours(table, rows)
    points = points[rows][np.isfinite(points[rows]).all(axis=1)]
    limits.check_limit(file, len(points), limits.MAX_POINTS, "points")
    if len(points) < 2:
        raise InputError(f"{file}: a trace needs two or more measured points; export it again")
    if header and any(has_unit_suffix(header[column]) for column in column_indices):
        return points, True
    is_in_micrometers = file.suffix == ".dat" and np.abs(points).max() > MAX_COORDINATE_MM
    return (points / 1000, True) if is_in_micrometers else (points, False)


def _flag_estimated_rows(table: TextTable) -> np.ndarray:
    """Flag the rows that are marked as `filled`, and reject a table of predictions."""
    keys = [normalize_name(name) for name in table.header or ()]
    if has_predicted_contours(table.header or ()):
        raise InputError(f"{table.source}: holds predicted tongue contours; pass a measured trace")
    if "filled" not in keys:
        return np.zeros(len(table), dtype=bool)
    return np.isin([mark.lower() for mark in table.get_text(keys.index("filled"))], TRUE_TEXTS)


def _reject_several_contours(table: TextTable, rows: np.ndarray | slice) -> None:
    """Reject a table whose selected `rows` belong to more than one contour."""
    keys = [normalize_name(name) for name in table.header or ()]
    if "contour" in keys and (count := len(set(table.get_text(keys.index("contour"))[rows]))) > 1:
        raise InputError(f"{table.source}: holds {count} contours; keep the rows of one trace")


def get_matlab_trace(file: File, part: str) -> Array | None:
    """Get a trace from a MATLAB file.

    Parameters
    ----------
    file : File
        A MATLAB file.
    part : {"pal", "pha"}
        Prefix of the variable name.

    Returns
    -------
    ndarray of shape (n_points, 2 or 3) or None
        The finite points, or None if there is no such variable with at least two.
    """
    for name, value in read_matlab(file).items():
        has_trace_shape = isinstance(value, np.ndarray) and value.shape[1:] in ((2,), (3,))
        if (
            re.fullmatch(_VARIABLE_PATTERNS[part], name, re.I)
            and has_trace_shape
            and value.dtype.kind in "fiu"
        ):
            points = value[np.isfinite(value).all(axis=1)].astype(np.float64)
            return points if len(points) > 1 else None
    return None


def find_sidecar_trace(directory: Path, speaker: str, part: str) -> Array | None:
    """Read the Microbeam trace of a speaker.

    Parameters
    ----------
    directory : Path
        The directory of the recordings.
    speaker : str
        A name such as "jw11", whose palate is `jw11_pal.dat`, or else `PAL.DAT`.
    part : {"pal", "pha"}
        Palate or pharynx wall.

    Returns
    -------
    ndarray of shape (n_points, 2 or 3) or None
        Points in mm, or None if there is no such file.
    """
    spellings = (speaker, speaker.lower(), speaker.upper())
    prefixes = [name + separator for separator in ("_", "") for name in spellings]
    names = product(
        [*dict.fromkeys(prefixes), ""], (part, part.upper(), part.title()), (".dat", ".DAT")
    )
    trace_path = find_existing_file(directory, map("".join, names))
    return read_trace(trace_path) if trace_path else None


def _select_speaker_rows(table: TextTable, recording: str | None) -> np.ndarray | slice:
    """Return the row selector of the speaker named in `recording`; all rows for one speaker."""
    column = find_speaker_column(table.header or ())
    if column is None:
        return slice(None)
    speakers = np.asarray(table.get_text(column), dtype=object)
    names = list(dict.fromkeys(speakers))
    if len(names) > 1:
        matching_names = [
            name
            for name in names
            if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", recording or "", re.I)
        ]
        if len(matching_names) != 1:
            raise InputError(
                f"{table.source}: holds traces of {', '.join(names[:20])}, and the name of the "
                f"recording {recording or ''} does not match exactly one; keep one speaker's rows"
            )
        names = matching_names
    return speakers == names[0]
