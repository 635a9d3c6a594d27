"""Comparison of contours that are selected, grouped and split by their label columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ..data.contours import Contours
from ..data.errors import InputError
from ..data.formatting import format_count, format_list
from ..data.names import normalize_name
from ..io.table_selection import filter_table, find_columns
from ..tongue.comparison import compare_contours
from ..tongue.shape.inputs import ESTIMATED_COLUMN, get_speakers
from ..tongue.shape.normalization import normalize_speakers
from ..tongue.shape.summary import summarize_comparison
from .studies import apply_by, describe_subset, stack_results


@dataclass(frozen=True, eq=False)
class ContourComparison:
    """The result of `compare_conditions`.

    Attributes
    ----------
    table : DataFrame
        The tables of `tongue.compare_contours`, stacked, with the columns of `by` first.
    notes : list of str
        The counts, exclusions and assumptions.
    """

    table: pd.DataFrame
    notes: list[str]

    def summary(self) -> pd.DataFrame:
        """Summarize each contrast in one row.

        Returns
        -------
        DataFrame
            The result of `tongue.summarize_comparison`.
        """
        return summarize_comparison(self.table)


def select_contours(
    contours: Contours,
    *,
    design: pd.DataFrame | None = None,
    where: Mapping[str, Any] | None = None,
) -> Contours:
    """Add a study's factors to the labels of contours, and select contours by their labels.

    Parameters
    ----------
    contours : Contours
        Labelled contours.
    design : DataFrame, optional
        Factors, such as each prompt's vowel and voicing. It is joined on the columns that it shares
        with the labels. Contours that match no row have empty factors.
    where : mapping, optional
        A value or a list of values per label column, as in `read_table`.

    Returns
    -------
    Contours
        The contours that match `where`.
    """
    labels = _get_named_labels(contours)
    if design is not None:
        labels = _join_design(labels, design)
    rows = filter_table(labels, where).index.to_numpy()
    return replace(contours, labels=labels)[rows]


def compare_conditions(
    contours: Contours,
    condition: str,
    *,
    groups: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    normalize: bool = False,
    alpha: float = 0.05,
    estimates: bool = False,
    seed: int = 0,
) -> ContourComparison:
    """Compare the conditions in a label column, as `kinetract tongue compare` does.

    Parameters
    ----------
    contours : Contours
        Labelled contours, as from `read_contours` or `select_contours`.
    condition : str
        The label column that holds the conditions.
    groups : str or sequence of str, optional
        The label columns that identify the independent units; see `tongue.compare_contours`.
    by : str or sequence of str, optional
        Repeat the comparison for each value of these label columns, such as each speaker.
    normalize : bool, default False
        Pool speakers, after `tongue.normalize_speakers`.
    alpha, estimates, seed
        As in `tongue.compare_contours`. `alpha` applies to each subset separately.

    Returns
    -------
    ContourComparison
        The stacked `table`, and `notes`.
    """
    if normalize:
        contours, estimates = normalize_speakers(contours, estimates=estimates), False
    labels = _get_named_labels(contours)
    (column,) = find_columns(labels, condition)
    group_columns, by_columns = find_columns(labels, groups), find_columns(labels, by)
    if column in by_columns:
        raise InputError(
            f"`by` must not include the condition {column!r}", parameter="by", value=by
        )

    def compare_subset(rows: pd.DataFrame) -> pd.DataFrame:
        subset = contours[rows.index.to_numpy()]
        # `estimates` is rejected only if it has no effect on any subset.
        uses_estimates = estimates and (_has_estimates(subset) or not _has_estimates(contours))
        table = compare_contours(
            subset, column, group_columns or None, alpha=alpha, estimates=uses_estimates, seed=seed
        )
        table.attrs["notes"] += _list_pooling_notes(subset, column)
        table["condition"] = column
        return table

    tables = apply_by(compare_subset, labels, by_columns)
    notes = [
        f"{describe_subset(key)}: {note}" if key else note
        for key, table in tables.items()
        for note in table.attrs.pop("notes")
    ]
    stacked = stack_results(tables)
    if ESTIMATED_COLUMN in stacked:
        stacked[ESTIMATED_COLUMN] = stacked[ESTIMATED_COLUMN].notna()
    return ContourComparison(stacked, notes)


def _has_estimates(contours: Contours) -> bool:
    return contours.filled is not None and bool(contours.filled.any())


def _get_named_labels(contours: Contours) -> pd.DataFrame:
    """Return a copy of the labels whose errors name the contours' source."""
    labels = contours.labels.copy()
    labels.attrs["source"] = contours.source
    return labels


def _join_design(labels: pd.DataFrame, design: pd.DataFrame) -> pd.DataFrame:
    """Append the columns of `design` that `labels` lacks, matching the shared ones as text."""
    source = design.attrs.get("source", "the table")
    label_names = {normalize_name(name): name for name in labels}
    keys = [name for name in design if normalize_name(name) in label_names]
    if not keys or len(keys) == design.shape[1]:
        raise InputError(
            f"{source}: `design` needs one of the label columns ({format_list(labels, 12)}), and "
            "a new column for each factor",
            parameter="design",
        )
    design = design.dropna(subset=keys, how="all").drop_duplicates()
    design_keys, label_keys = (
        pd.MultiIndex.from_frame(table.apply(_format_keys))
        for table in (design[keys], labels[[label_names[normalize_name(key)] for key in keys]])
    )
    if design_keys.has_duplicates:
        raise InputError(
            f"{source}: `design` has several rows for "
            f"{format_list(design_keys[design_keys.duplicated()][0])}; keep one",
            parameter="design",
        )
    if not label_keys.isin(design_keys).any():
        raise InputError(
            f"{source}: no row of `design` matches a contour in {format_list(keys)}, such as "
            f"{format_list(map(repr, label_keys[0]))}; correct the values",
            parameter="design",
        )
    factors = design.drop(columns=keys).convert_dtypes().set_axis(design_keys).reindex(label_keys)
    joined = labels.join(factors.set_axis(labels.index))
    joined.attrs = labels.attrs
    return joined


def _format_keys(column: pd.Series) -> pd.Series:
    """Convert join keys to text that does not depend on the column's inferred type."""
    text = column.astype("str").str.normalize("NFC")
    if pd.api.types.is_bool_dtype(column):
        return text.str.upper()
    return text.str.removesuffix(".0") if pd.api.types.is_float_dtype(column) else text


def _list_pooling_notes(contours: Contours, condition: str) -> list[str]:
    """Describe what is averaged although the user may have meant to separate it."""
    labels, speakers, notes = contours.labels, get_speakers(contours), []
    if speakers.nunique() > 1:
        notes.append(f"Pooled {speakers.nunique()} normalized speakers")
        if (labels[condition].groupby(speakers).nunique() == 1).any():
            notes.append(
                "Some speakers have one condition only, and normalization has removed its "
                "position and size"
            )
    elif "file" in labels and labels["file"].nunique() > 1 and (speakers == "").all():
        notes.append(
            f"No speaker label, so treated {format_count(labels['file'].nunique(), 'file')} as one "
            "speaker with one probe placement; otherwise add a column 'speaker' with `design`"
        )
    if condition != "at" and "at" in labels and labels["at"].nunique() > 1:
        notes.append(
            f"Averaged over the measurement times {format_list(labels['at'].unique())}; "
            "`by=at` separates them"
        )
    return notes
