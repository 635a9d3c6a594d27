"""Mapping the descriptive columns of an AAA export to standard label names."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ...data.names import normalize_name
from ..text.table import TextTable
from .common import DATE_PATTERN, build_label_table, join_text_columns, make_unique_name

_ROLE_PATTERNS = {
    "speaker": r"client(family|sur)name.*|speaker",
    "date": r"date(and)?timeofrecording|recdate",
    "time": r"timeofsampleinrecording|seconds|times?",
    "label": r"prompt|label",
    "annotation": r"annotation(title|label)?",
    "recording": r"recording",
}


def read_labels(table: TextTable, names: dict[int, str | None], file_name: str) -> pd.DataFrame:
    """Read the labels of each contour, with the same names whether or not there is a header.

    Parameters
    ----------
    table : TextTable
        The export.
    names : dict of int to str or None
        The header of each descriptive column by index; None if it has none.
    file_name : str
        Used in `recording` if the export has no date.

    Returns
    -------
    DataFrame
        One row per contour. `time` is in s.
    """
    values = {column: table.get_typed_values(column) for column in names}
    roles = (
        _infer_roles_from_header(names)
        if any(names.values())
        else _infer_roles_from_values(table, values)
    )
    columns: dict[str, Any] = {
        role: table.get_numbers([column])[:, 0] if role == "time" else table.get_text(column)
        for role, column in roles.items()
    }
    if "recording" not in columns:
        # Without a date, repetitions of a prompt are indistinguishable and form one recording.
        keys = ("speaker", "date") if "date" in columns else ("speaker", "label")
        key_columns = [columns[key] for key in keys if key in columns]
        prefix = [] if "date" in columns else [file_name]
        columns["recording"] = (
            join_text_columns(prefix + key_columns, " ") if key_columns else file_name
        )
    for column, name in names.items():
        if column not in roles.values():
            columns[make_unique_name(name or f"column_{column}", columns)] = values[column]
    return build_label_table(len(table), columns)


def _infer_roles_from_header(names: dict[int, str | None]) -> dict[str, int]:
    """Map each standard label name to the first column whose header matches it."""
    roles: dict[str, int] = {}
    for role, pattern in _ROLE_PATTERNS.items():
        for column, name in names.items():
            if re.fullmatch(pattern, normalize_name(name)):
                roles.setdefault(role, column)
    return roles


def _infer_roles_from_values(table: TextTable, values: dict[int, Any]) -> dict[str, int]:
    """Map standard label names to columns by the type, order and variation of their values."""
    roles: dict[str, int] = {}
    text_columns = [
        column
        for column, column_values in values.items()
        if not isinstance(column_values, np.ndarray)
    ]
    date_columns = [
        column for column in text_columns if re.match(DATE_PATTERN, str(values[column][0]))
    ]
    if date_columns:
        roles["date"] = date_columns[0]
    last_text_column = max(text_columns, default=-1)
    text_columns = [column for column in text_columns if column not in date_columns]
    for column, column_values in values.items():
        precedes_analysis_values = column <= last_text_column + (last_text_column in date_columns)
        if (
            precedes_analysis_values
            and column_values.dtype == np.float64
            and np.fmin.reduce(column_values) >= 0
        ):
            roles["time"] = column
            break
    if date_columns and 0 in values and values[0].dtype == np.int64:
        roles["speaker"] = 0
    elif text_columns[:1] == [0]:
        unique_counts = [len(table.columns[column].unique()) for column in text_columns]
        if unique_counts[0] <= max(unique_counts[1:], default=1):
            roles["speaker"] = text_columns.pop(0)
    if date_columns and len(text_columns) > 1:
        # The prompt is constant within a recording, whereas the annotation may vary.
        recordings = pd.factorize(values[date_columns[0]])[0]
        is_same_recording = recordings[1:] == recordings[:-1]
        text_columns.sort(
            key=lambda column: bool(
                (np.diff(pd.factorize(values[column])[0]) != 0)[is_same_recording].any()
            )
        )
    return roles | dict(zip(("label", "annotation"), text_columns, strict=False))
