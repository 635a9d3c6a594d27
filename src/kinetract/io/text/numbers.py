"""Conversion of text to numbers. An ambiguous decimal mark is an error, never a guess."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrays import Array
from ...data.errors import InputError

type Cells = pa.ChunkedArray

MISSING_MARKERS = frozenset(
    ["", "*", "NA", "na", "Na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "Nan", "NULL", "null"]
) | {"--undefined--"}  # Praat's marker.
_MISSING_ARRAY = pa.array(sorted(MISSING_MARKERS))
_NULL = pa.scalar(None, pa.string())
_NUMBER_PATTERN = r"[-+−]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
_THOUSANDS_PATTERN = r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_match_number = re.compile(_NUMBER_PATTERN).fullmatch
_match_numbers = re.compile(f"(?:(?>{_NUMBER_PATTERN})\0)*+").fullmatch


def is_number(cell: str) -> bool:
    """Test whether text is a number, with a decimal point or a decimal comma.

    Parameters
    ----------
    cell : str
        Trimmed text.

    Returns
    -------
    bool
        False for missing-value markers and infinities.
    """
    return len(cell) < 100 and _match_number(cell) is not None


def are_numbers(cells: list[str]) -> bool:
    """Test whether every cell is a number, in one pass over a row of thousands.

    Parameters
    ----------
    cells : list of str
        Trimmed text.

    Returns
    -------
    bool
        True if all match the pattern of `is_number`.
    """
    return _match_numbers("\0".join(cells) + "\0") is not None


def parse_sample_rows(rows: list[list[str]]) -> Array:
    """Convert a few rows to numbers for format detection, without validation.

    Parameters
    ----------
    rows : list of list of str
        Trimmed cells.

    Returns
    -------
    ndarray of shape (n_rows, n_columns)
        The rows that contain only numbers and are as long as the first.
    """
    rows = [row for row in rows if len(row) == len(rows[0]) and are_numbers(row)]
    lines = (" ".join(row).replace(",", ".").replace("−", "-") for row in rows)
    return np.array([list(map(float, line.split())) for line in lines])


def is_text(cells: Cells) -> bool:
    """Test whether a column contains text.

    Parameters
    ----------
    cells : ChunkedArray
        A table column.

    Returns
    -------
    bool
        True for Arrow's string type.
    """
    return bool(cells.type == pa.string())


def has_decimal_comma(cell: str) -> bool:
    """Test whether text is a number whose comma cannot be a thousands separator.

    Parameters
    ----------
    cell : str
        Trimmed text.

    Returns
    -------
    bool
        True for ``1,5``; False for ``1,500``.
    """
    return "," in cell and is_number(cell) and not re.fullmatch(_THOUSANDS_PATTERN, cell)


def parse_numbers(
    cells: Cells, format_location: Callable[[int], str], *, decimal_commas: bool = False
) -> Array:
    """Convert text to finite numbers.

    Parameters
    ----------
    cells : ChunkedArray of str
        The text of n cells.
    format_location : callable
        Takes an index into `cells` and returns its file, line and column, for error messages.
    decimal_commas : bool, default False
        Whether other cells of the same table are known to have decimal commas.

    Returns
    -------
    ndarray of shape (n,)
        The numbers; NaN for a missing-value marker.

    Raises
    ------
    InputError
        If a cell is not a finite number, or its decimal mark is ambiguous.
    """
    numbers = None if decimal_commas else _cast_to_float(_mask_missing(cells), probe_first=True)
    if numbers is None:
        cells = _mask_missing(pc.utf8_trim_whitespace(cells))
        numbers = _cast_to_float(_normalize_decimal_marks(cells, format_location, decimal_commas))
    if numbers is None:
        is_valid = pc.match_substring_regex(cells, f"^{_NUMBER_PATTERN}$")
        index = max(pc.index(is_valid, False).as_py(), 0)
    elif np.isinf(numbers).any():
        index = int(np.isinf(numbers).argmax())
    else:
        return numbers
    raise InputError(
        f"{format_location(index)}: {cells[index].as_py()[:40]!r} is not a number; "
        "write a plain number, or leave the cell empty"
    )


def _mask_missing(cells: Cells) -> Cells:
    """Replace missing-value markers by nulls."""
    is_missing = pc.is_in(cells, _MISSING_ARRAY)
    return pc.if_else(is_missing, _NULL, cells) if pc.any(is_missing).as_py() else cells


def _cast_to_float(cells: Cells, *, probe_first: bool = False) -> Array | None:
    """Convert `cells` to float64, or return None if any is invalid."""
    try:
        if probe_first:  # Fail early: a cast that fails on every cell is slow.
            cells[:64].cast(pa.float64())
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _normalize_decimal_marks(
    cells: Cells, format_location: Callable[[int], str], decimal_commas: bool
) -> Cells:
    """Convert decimal commas and Unicode minus signs to ASCII form; reject ambiguous marks."""
    has_comma, has_point = (pc.match_substring(cells, mark) for mark in ",.")
    comma_count, point_count = (pc.sum(mask).as_py() or 0 for mask in (has_comma, has_point))

    def reject_first_match(is_suspect: Cells, cause: str) -> None:
        index = pc.index(is_suspect, True).as_py()
        if is_number(cell := cells[index].as_py()):
            raise InputError(
                f"{format_location(index)}: {cell!r} {cause}; "
                "save the numbers with one decimal mark, preferably a point, "
                "and no thousands separator"
            )

    if comma_count and point_count:
        reject_first_match(
            has_comma if comma_count <= point_count else has_point, "has a different decimal mark"
        )
    elif point_count if decimal_commas else comma_count:
        is_suspect = has_point if decimal_commas else has_comma
        if pc.all(
            pc.match_substring_regex(cells.filter(is_suspect), f"^{_THOUSANDS_PATTERN}$")
        ).as_py():
            reject_first_match(is_suspect, "has an ambiguous decimal or thousands separator")
    if comma_count:
        cells = pc.replace_substring(cells, ",", ".")
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.replace_substring(cells, "−", "-")
    return cells
