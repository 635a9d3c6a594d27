"""Utilities shared by the contour readers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrays import Array
from ...data.contours import Contours
from ...data.errors import InputError
from ...data.names import normalize_name
from .. import limits
from ..files import File
from ..format_detection import detect_format
from ..text.conversion import CONVERTED_SUFFIXES

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", *CONVERTED_SUFFIXES)
# The columns that start every row of GetContours' text exports.
GETCONTOURS_COLUMNS = frozenset(["FRAME", "TIME", "NOTE"])
_UNIT_SUFFIXES = {"mm": ("mm", 1), "cm": ("mm", 10), "px": ("px", 1), "pixels": ("px", 1)}
_PLACEHOLDERS = (0, -1, 999, -999, 9999, -9999, 99999, -99999)
_MAX_STEP_RATIO, _BLOCK_CONTOUR_COUNT = 3, 1000
DATE_PATTERN = r"\d{1,4}[-/.] ?\w{1,9}[-/.] ?\d{1,4}\.?,?[ T]+\d{1,2}[:.]\d\d"


def make_batch_reader(read_file: Callable[..., Contours]) -> Callable[..., Iterable[Contours]]:
    """Convert a reader of one file to a reader of a list of files.

    Parameters
    ----------
    read_file : callable
        Takes a `File` and keyword options, and returns `Contours`.

    Returns
    -------
    callable
        Yields the contours of each file, and releases its cached text afterwards.
    """

    def read_files(files: list[File], **options: Any) -> Iterator[Contours]:
        """Yield the contours of each file."""
        for file in files:
            yield read_file(file, **options)
            file.clear_text_cache()

    return read_files


def is_sensor_file(file: File) -> bool:
    """Test whether a table whose shape resembles contours is a sensor recording.

    Parameters
    ----------
    file : File
        The candidate file.

    Returns
    -------
    bool
        True if any sensor format matches.
    """
    from ..sensors import FORMATS

    return detect_format(file, FORMATS) is not None


def find_unit(column_names: Sequence[str], source: object) -> tuple[str | None, int]:
    """Find the unit in which the names of the coordinate columns end.

    Parameters
    ----------
    column_names : sequence of str
        Names such as `x_cm`.
    source : object
        File name for the error message.

    Returns
    -------
    unit : {"mm", "px"} or None
        None if the names state no unit.
    scale : int
        The factor that converts the stored values to `unit`.
    """
    names_by_suffix = {
        next(filter(normalize_name(name).endswith, _UNIT_SUFFIXES), ""): name
        for name in column_names
    }
    if len(names_by_suffix) > 1:
        names = ", ".join(names_by_suffix.values())
        raise InputError(f"{source}: the columns {names} name different units; use one for all")
    return _UNIT_SUFFIXES.get(next(iter(names_by_suffix), ""), (None, 1))


def check_size(source: object, n_contours: int, n_points: int) -> None:
    """Raise `InputError` if a contour array would exceed the limits, before allocating it.

    Parameters
    ----------
    source : object
        File name for the error message.
    n_contours, n_points : int
        Number of contours, and of points per contour.
    """
    limits.check_limit(str(source), n_points, limits.MAX_POINTS, "points in a contour")
    limits.check_limit(str(source), 2 * n_contours * n_points, limits.MAX_VALUES, "coordinates")


def pad_outlines(outlines: Sequence[Array], source: object) -> Array:
    """Stack outlines of different lengths.

    Parameters
    ----------
    outlines : sequence of ndarray of shape (n_points, 2)
        The outlines.
    source : object
        File name for error messages.

    Returns
    -------
    ndarray of shape (n_outlines, max_n_points, 2)
        Padded with NaN. Infinite coordinates become NaN.
    """
    return split_and_pad(np.concatenate(outlines), np.array(list(map(len, outlines))), source)


def split_and_pad(flat_points: Array, lengths: np.ndarray, source: object) -> Array:
    """Split concatenated outlines and stack them.

    Parameters
    ----------
    flat_points : ndarray of shape (sum(lengths), 2)
        The points of all outlines, in order.
    lengths : ndarray of int, shape (n_outlines,)
        Number of points in each outline.
    source : object
        File name for error messages.

    Returns
    -------
    ndarray of shape (n_outlines, max(lengths), 2)
        Padded with NaN. Infinite coordinates become NaN.
    """
    check_size(source, len(lengths), lengths.max())
    flat_points = np.where(np.isinf(flat_points), np.nan, flat_points)
    if lengths.min() == lengths.max():
        return flat_points.reshape(len(lengths), lengths[0], 2)
    points = np.full((len(lengths), lengths.max(), 2), np.nan)
    points[np.arange(lengths.max()) < lengths[:, None]] = flat_points
    return points


def mask_placeholders(points: Array) -> Array:
    """Replace markers such as (0, 0), (-1, -1) or (-999, -999), which fill untraced points.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, 2 or 3)
        Stored points.

    Returns
    -------
    ndarray of the same shape
        NaN where a marker repeats or is far from its contour; `points` itself if there are none.
    """
    is_marker = points[..., 0] == points[..., 1]
    if is_marker.any():
        is_marker[is_marker] = np.isin(points[..., 0][is_marker], _PLACEHOLDERS)
    if not is_marker.any():
        return points
    is_run = is_marker[:, 1:] & (points[:, 1:] == points[:, :-1]).all(axis=2)
    is_missing = np.pad(is_run, ((0, 0), (1, 0))) | np.pad(is_run, ((0, 0), (0, 1)))
    # A single (0, 0) can be a position, as on a contour that was translated to one of its points.
    rows, columns = np.nonzero(is_marker & ~is_missing)
    for start in range(0, len(rows) if points.shape[1] > 2 else 0, _BLOCK_CONTOUR_COUNT):
        block = rows[start:][:_BLOCK_CONTOUR_COUNT], columns[start:][:_BLOCK_CONTOUR_COUNT]
        others = np.where(is_marker[block[0], :, None], np.nan, points[block[0]])
        distances = np.fmin.reduce(np.linalg.norm(others - points[block][:, None], axis=2), axis=1)
        steps = np.fmax.reduce(np.linalg.norm(np.diff(others, axis=1), axis=2), axis=1)
        is_missing[block] = distances > _MAX_STEP_RATIO * steps
    return np.where(is_missing[..., None], np.nan, points) if is_missing.any() else points


def split_tongue(outlines: dict[str, Array]) -> tuple[str | None, Array, dict[str, Array]]:
    """Separate the tongue from the other outlines by name.

    Parameters
    ----------
    outlines : dict of str to ndarray of shape (n_contours, n_points, 2)
        The named outlines.

    Returns
    -------
    name : str or None
        Name of the tongue outline, or None if it is ambiguous.
    points : ndarray of shape (n_contours, n_points, 2)
        Its points; `n_points` is 0 if it is ambiguous.
    parts : dict of str to ndarray
        The remaining outlines.
    """
    exact_matches = [name for name in outlines if name.casefold() == "tongue"]
    names = (
        exact_matches
        or [name for name in outlines if "tongue" in name.casefold()]
        or list(outlines)
    )
    if len(names) > 1:
        return None, outlines[names[0]][:, :0], outlines
    other_outlines = dict(outlines)
    return names[0], other_outlines.pop(names[0]), other_outlines


def join_text_columns(columns: Iterable[Any], separator: str) -> pd.api.extensions.ExtensionArray:
    """Concatenate columns as text, row by row.

    Parameters
    ----------
    columns : iterable of array-like or str
        Columns of equal length. A string is repeated in every row.
    separator : str
        Text between consecutive values.

    Returns
    -------
    ExtensionArray of str, shape (n_rows,)
        The joined text. Missing values count as empty.
    """
    texts = [
        pa.scalar(column, pa.large_string())
        if isinstance(column, str)
        else pa.array(column).cast(pa.large_string()).fill_null("")
        for column in columns
    ]
    joined = pc.binary_join_element_wise(*texts, pa.scalar(separator, pa.large_string()))
    return pd.array(joined, dtype="str")


def build_label_table(row_count: int, columns: dict[str, Any]) -> pd.DataFrame:
    """Build the label table of a set of contours.

    Parameters
    ----------
    row_count : int
        Number of contours.
    columns : dict of str to array-like or scalar
        The labels.

    Returns
    -------
    DataFrame
        `recording`, `label` and `time` first, where present, then the other columns.
    """
    standard_columns = {
        name: columns[name] for name in ("recording", "label", "time") if name in columns
    }
    return pd.DataFrame(standard_columns | columns, index=pd.RangeIndex(row_count), copy=False)


def make_unique_name(name: str, existing_names: Iterable[str]) -> str:
    """Append a numeric suffix to a name that is already in use.

    Parameters
    ----------
    name : str
        The preferred name.
    existing_names : iterable of str
        Names in use.

    Returns
    -------
    str
        `name`, or the first unused one of `name_2`, `name_3`, ...
    """
    existing_names, unique_name, suffix = set(existing_names), name, 1
    while unique_name in existing_names:
        suffix += 1
        unique_name = f"{name}_{suffix}"
    return unique_name
