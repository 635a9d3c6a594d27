"""The columns that mark a table's values as estimates, and the check for measured points."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .contours import Contours
from .errors import InputError

# A true cell of the column `filled`, as Python, R or a spreadsheet writes it, in lower case.
TRUE_TEXTS = ("true", "t", "1", "1.0")
# The columns that mark filled and corrected sensor positions.
FILLED_SUFFIX, DRIFT_CORRECTED_COLUMN = "_filled", "drift_corrected"
VELOCITY_FILLED_SUFFIX = "_velocity_filled"
# The columns of `tongue predict`, from contours and from sensors.
_PREDICTED_CONTOUR_COLUMNS = (
    {"std_x", "measured_x", "landmark"},
    {"std_x", "std_across", "extrapolated"},
)
_SIMULATION_COLUMNS = {"time", "outside", "tbcl", "tbcd", "lx", "ly"}


def mask_filled_values(table: pd.DataFrame, name: str, values: np.ndarray) -> np.ndarray:
    """Remove the values of a column that `measure` marked as filled.

    Parameters
    ----------
    table : DataFrame
        A table, in which `TT_filled` marks `TTx` and `TTy`, `LA_filled` marks `LA`, and
        `TT_velocity_filled` marks `TTx_velocity`, `TTy_velocity` and `TT_speed`.
    name : str
        The column name.
    values : ndarray of shape (n_rows,)
        The column's values.

    Returns
    -------
    ndarray of shape (n_rows,)
        NaN where marked; `values` itself if the column has no marker.
    """
    stem = name.removesuffix("_velocity").removesuffix("_speed")
    is_coordinate = stem.endswith(("x", "y")) and not name.endswith("_speed")
    suffix = FILLED_SUFFIX if stem == name else VELOCITY_FILLED_SUFFIX
    marker = (stem[:-1] if is_coordinate else stem) + suffix
    if marker not in table:
        return values
    return np.where(table[marker].astype("str").str.lower().isin(TRUE_TEXTS), np.nan, values)


def has_predicted_contours(header: Iterable[object]) -> bool:
    """Test whether a table was written by `tongue predict`.

    Parameters
    ----------
    header : iterable
        Column names.

    Returns
    -------
    bool
        True if so; all its `x` and `y` values are then estimates.
    """
    names = {str(name).casefold() for name in header}
    return any(names >= columns for columns in _PREDICTED_CONTOUR_COLUMNS)


def has_simulated_frames(header: list[str]) -> bool:
    """Test whether a table was written by `simulate`.

    Parameters
    ----------
    header : list of str
        Column names.

    Returns
    -------
    bool
        True for a simulation of the model tract or of a speaker.
    """
    names = [name.casefold() for name in header]
    # A speaker's simulation has the user's own column names between `time` and `outside`.
    has_time_and_outside = names[-1:] == ["outside"] and (
        names[:1] == ["time"] or names[:2] == ["score", "time"]
    )
    return set(names) >= _SIMULATION_COLUMNS or (
        has_time_and_outside and not list_predicted_outputs(header)
    )


def has_analysis_results(header: list[str]) -> bool:
    """Test whether a table was written by `measure`, `gestures`, `tongue measure` or `compare`.

    Parameters
    ----------
    header : list of str
        Column names.

    Returns
    -------
    bool
        True if so; columns such as `TTx` or `root_x` then do not make it a recording.
    """
    names = set(header)
    return names >= {"difference", "p_adjusted"} or (
        header[-1:] == ["problem"]
        and "recording" in names
        and "point" not in names
        and not names.isdisjoint(("token", "frame", "contour"))
    )


def list_predicted_outputs(header: list[str]) -> list[str]:
    """List the map outputs for which `predict` or `invert` added a column.

    Parameters
    ----------
    header : list of str
        Column names.

    Returns
    -------
    list of str
        Output names; empty if neither command wrote the table.
    """
    return [
        name.removesuffix(suffix)
        for flag_column, suffix in (("outside", "_predicted"), ("unreachable", "_residual"))
        if flag_column in header
        for name in header
        if name.endswith(suffix)
    ]


def compute_contour_keys(contours: Contours) -> list[bytes]:
    """Compute keys that identify contours by their measured points, in any point order.

    Parameters
    ----------
    contours : Contours
        The contours.

    Returns
    -------
    list of bytes
        One key per contour; empty for a contour without measured points.
    """
    # Single precision absorbs the last digits, which a round trip through a spreadsheet loses.
    points = contours.measured().points.astype(np.float32) + np.float32(0)
    return [np.sort(row[~np.isnan(row).any(axis=1)], axis=0).tobytes() for row in points]


def require_measured(contours: Contours) -> Contours:
    """Remove the estimated and low-confidence points of contours that are used as measurements.

    Parameters
    ----------
    contours : Contours
        The contours.

    Returns
    -------
    Contours
        The contours, with NaN at those points.

    Raises
    ------
    InputError
        If no point remains, or an imputed table was concatenated with its original.
    """
    measured = contours.measured()
    if contours.filled is not None and contours.filled.any() and not measured.present.any():
        raise InputError(
            f"{contours.source}: every point is a model's prediction, not a measurement; "
            "use the measured files from which it was predicted"
        )
    if contours.has_low_confidence.any() and not measured.present.any():
        raise InputError(
            f"{contours.source}: every point has a confidence below {contours.min_confidence:g}; "
            "read the files with a lower `min_confidence`",
            parameter="min_confidence",
            value=contours.min_confidence,
        )
    if contours.filled is not None and "file" in contours.labels:
        file_by_key: dict[bytes, object] = {}
        files = contours.labels["file"].astype("str").fillna("")
        for key, file in zip(compute_contour_keys(contours), files, strict=True):
            if key and file_by_key.setdefault(key, file) != file:
                raise InputError(
                    f"{contours.source}: {file} and {file_by_key[key]} contain the same measured "
                    "contours, which would count twice; use only one of them"
                )
    return measured
