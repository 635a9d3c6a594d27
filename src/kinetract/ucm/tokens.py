"""Validation of tokens, their division into conditions, and removal of context effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.errors import InputError
from ..data.estimates import mask_filled_values
from ..data.formatting import format_list
from ..data.grouping import find_recording_columns
from ..data.names import find_column_index
from ..data.speakers import find_speaker_column
from ..maps.contract import validate_inputs
from .context import is_continuous, regress_out
from .outliers import MAX_OUTLIER_FRACTION, detect_outliers

MAX_INPUTS = 100
MAX_INSTANTS = 201
_MAX_OUTLIER_PASSES = 5
# The column of normalized time that `measure` writes.
_TIME_COLUMN = "at"


@dataclass(frozen=True)
class Condition:
    """The complete tokens of one condition.

    Attributes
    ----------
    label : object
        The condition's label.
    mean : ndarray of shape (n_inputs,)
        Mean pose.
    deviations : ndarray of shape (n_tokens, n_inputs)
        Residuals after subtracting the mean and the context effects.
    token_indices : ndarray of int, shape (n_tokens,)
        Index of each token in the input table.
    recordings : ndarray of int, shape (n_tokens,), or None
        Recording index of each token.
    degrees_of_freedom : int
        Residual degrees of freedom.
    incomplete_count : int
        Number of tokens dropped for missing values.
    context_variance_fraction : float
        Adjusted R² of the context; NaN if there is none.
    time : object
        The instant at which the tokens were measured; None without a time column.
    outlier_indices : tuple of int
        Index in the input table of each token that was excluded as an outlier.
    """

    label: Any
    mean: Array
    deviations: Array
    token_indices: np.ndarray
    recordings: np.ndarray | None
    degrees_of_freedom: int
    incomplete_count: int
    context_variance_fraction: float
    time: Any = None
    outlier_indices: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        """The label, with the instant if there is one."""
        return str(self.label) if self.time is None else f"{self.label} at {self.time}"

    @property
    def recording_count(self) -> float:
        """The number of recordings; NaN if the tokens are not grouped."""
        return np.nan if self.recordings is None else len(np.unique(self.recordings))


@dataclass(frozen=True)
class Tokens:
    """Poses with their labels.

    Attributes
    ----------
    poses : ndarray of shape (n_tokens, n_inputs)
        One pose per token.
    names : tuple of str or None
        Input names.
    conditions, groups, within, time : DataFrame
        Label columns; empty if not specified.
    row_labels : pandas.Index
        Index of the input table.
    """

    poses: Array
    names: tuple[str, ...] | None
    conditions: pd.DataFrame
    groups: pd.DataFrame
    within: pd.DataFrame
    time: pd.DataFrame
    row_labels: pd.Index

    @classmethod
    def from_input(
        cls,
        X: Any,
        names: tuple[str, ...] | None,
        *,
        conditions: Any,
        groups: Any,
        within: Any,
        time: Any,
    ) -> Tokens:
        """Validate the arguments of `uncontrolled_manifold`.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_tokens, n_inputs)
            The tokens.
        names : tuple of str or None
            The input columns. If None, all columns that are not labels are used.
        conditions, groups, within, time : str, list of str, array-like or None
            Column names of `X`, or a label per token.

        Returns
        -------
        Tokens
            The poses and labels.
        """
        if groups is None and isinstance(X, pd.DataFrame):
            groups = find_recording_columns(X)
        label_arguments = {
            "conditions": conditions,
            "groups": groups,
            "within": within,
            "time": time,
        }
        if not isinstance(X, pd.DataFrame):
            X = _convert_to_matrix(X)
        labels = {
            parameter: _get_label_table(X, value, parameter)
            for parameter, value in label_arguments.items()
        }
        if time is None and _has_unused_instants(X, labels, names):
            labels["time"] = _get_label_table(X, _TIME_COLUMN, "time")
        _check_instants(labels["time"])
        if (speaker_index := find_speaker_column(labels["within"])) is not None:
            name = labels["within"].columns[speaker_index]
            labels["within"] = labels["within"].astype({name: "str"})
        if isinstance(X, pd.DataFrame):
            _check_speakers_are_separated(X, labels)
        if names is None and isinstance(X, pd.DataFrame):
            label_columns = [name for table in labels.values() for name in table.columns]
            X = X.drop(
                columns=[name for name in label_columns if isinstance(name, str) and name in X]
            )
            names = tuple(X.columns) if all(isinstance(name, str) for name in X) else None
        poses = validate_inputs(X, names, len(names) if names else X.shape[1])
        if names and isinstance(X, pd.DataFrame) and all(name in X for name in names):
            poses = np.column_stack(
                [mask_filled_values(X, *column) for column in zip(names, poses.T, strict=True)]
            )
        if not poses.size:
            raise InputError(
                "`X` has no tokens; it needs one row per token", parameter="X", value=poses.shape
            )
        if poses.shape[1] > MAX_INPUTS:
            raise InputError(
                f"{poses.shape[1]} inputs exceed the limit of {MAX_INPUTS}; reduce them with "
                "ArticulatorFactors and fit the map on the factors",
                parameter="X",
                value=poses.shape,
            )
        return cls(poses, names, **labels, row_labels=pd.DataFrame(X).index)

    @cached_property
    def recordings(self) -> np.ndarray | None:
        """The recording index of each token; None if the tokens are not grouped."""
        if self.groups.empty:
            return None
        return self.groups.groupby(list(self.groups.columns), dropna=False).ngroup().to_numpy()

    def iter_conditions(self, *, robust: bool) -> Iterator[Condition]:
        """Split the tokens by condition and instant.

        Parameters
        ----------
        robust : bool
            Whether to exclude outlying tokens.

        Returns
        -------
        iterator of Condition
            Sorted by label and instant. Tokens that lack either are skipped.
        """
        keys = pd.concat([self.conditions, self.time], axis=1, ignore_index=True)
        if keys.empty:
            keys = pd.DataFrame({0: np.zeros(len(self.poses))})
        groups = keys.groupby(list(keys.columns))
        if not groups.ngroups:
            raise InputError(
                "`conditions` is missing for every token; check that column", parameter="conditions"
            )
        for key, members in groups:
            parts = key[: self.conditions.shape[1]] or ("all",)
            label = parts[0] if len(parts) == 1 else " / ".join(map(str, parts))
            condition = self._build_condition(label, members.index.to_numpy())
            if robust:
                condition = self._exclude_outliers(condition)
            yield condition if self.time.empty else replace(condition, time=key[-1])

    def _exclude_outliers(self, condition: Condition) -> Condition:
        """Refit the mean and context effects without the outlying tokens."""
        max_count = int(MAX_OUTLIER_FRACTION * len(condition.token_indices))
        # An outlier distorts its context's effect and so masks others, which a refit reveals.
        for _ in range(1 if self.within.empty else _MAX_OUTLIER_PASSES):
            is_outlier = detect_outliers(
                condition.deviations,
                condition.degrees_of_freedom,
                max_count=max_count - len(condition.outlier_indices),
            )
            if not is_outlier.any():
                break
            condition = replace(
                self._build_condition(condition.label, condition.token_indices[~is_outlier]),
                incomplete_count=condition.incomplete_count,
                outlier_indices=(*condition.outlier_indices, *condition.token_indices[is_outlier]),
            )
        return condition

    def _build_condition(self, label: Any, member_indices: np.ndarray) -> Condition:
        """Drop incomplete tokens, and remove the mean and context effects from the rest."""
        is_complete = np.isfinite(self.poses[member_indices]).all(axis=1)
        for _, column in self.within.items():
            if is_continuous(column):
                is_complete &= np.isfinite(
                    column.iloc[member_indices].to_numpy(float, na_value=np.nan)
                )
        rows = member_indices[is_complete]
        poses = self.poses[rows]
        mean = poses.mean(axis=0) if len(rows) else np.full(poses.shape[1], np.nan)
        # Rounding in the mean must not give a fixed articulator a variance.
        centered = np.where((poses != poses[:1]).any(axis=0), poses - mean, 0.0)
        deviations, degrees_of_freedom, context_fraction = centered, max(len(rows) - 1, 0), np.nan
        if not self.within.empty and centered.any():
            deviations, context_rank = regress_out(self.within.iloc[rows], centered)
            degrees_of_freedom -= context_rank
            if degrees_of_freedom:
                context_fraction = (
                    1
                    - (deviations**2).sum()
                    / degrees_of_freedom
                    / centered.var(axis=0, ddof=1).sum()
                )
        recordings = None if self.recordings is None else self.recordings[rows]
        incomplete_count = len(member_indices) - len(rows)
        return Condition(
            label,
            mean,
            deviations,
            rows,
            recordings,
            degrees_of_freedom,
            incomplete_count,
            context_fraction,
        )


def _convert_to_matrix(X: Any) -> Array:
    """Convert `X` to shape (n_tokens, n_inputs), flattening point coordinates."""
    try:
        poses = np.asarray(X, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"`X` must be a table or an array of numbers: {error}", parameter="X"
        ) from error
    if poses.ndim not in (2, 3):
        raise InputError(
            f"`X` must have shape (n_tokens, n_inputs), got {poses.shape}",
            parameter="X",
            value=poses.shape,
        )
    return poses.reshape(len(poses), int(np.prod(poses.shape[1:])))


def _get_label_table(X: pd.DataFrame | Array, labels: Any, parameter: str) -> pd.DataFrame:
    """Return label columns, from column names of `X` or from the labels themselves."""
    if labels is None or (isinstance(labels, Sequence) and not labels):
        return pd.DataFrame()
    names = [labels] if isinstance(labels, str) else labels
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        columns = list(getattr(X, "columns", ()))
        if len(names) != len(X) or all(name in columns for name in names):
            labels = pd.DataFrame(X)[
                list(dict.fromkeys(_find_label_column(X, name, parameter) for name in names))
            ]
    elif isinstance(labels, list | tuple) and len(labels) != len(X) and np.ndim(labels[0]) == 1:
        labels = {index: pd.Series(column).array for index, column in enumerate(labels)}
    table = pd.DataFrame(labels).reset_index(drop=True).infer_objects()
    if len(table) != len(X):
        raise InputError(
            f"`{parameter}` has {len(table)} labels for {len(X)} tokens; pass one label per token",
            parameter=parameter,
            value=len(table),
        )
    return table


def _find_label_column(X: pd.DataFrame | Array, name: str, parameter: str) -> Any:
    """Return the table's spelling of a column name."""
    if not isinstance(X, pd.DataFrame):
        raise InputError(
            f"`{parameter}`: the tokens have no column {name!r}; pass a DataFrame, or a label for "
            f"each of the {len(X)} tokens",
            parameter=parameter,
            value=name,
        )
    try:
        return X.columns[find_column_index(list(X.columns), name, X.attrs.get("source", "`X`"))]
    except InputError as error:
        raise InputError(str(error), parameter=parameter, value=name) from error


def _has_unused_instants(X: Any, labels: dict[str, pd.DataFrame], names: Any) -> bool:
    """Test whether the table has several instants per token that no other argument accounts for."""
    used_names = [*(names or ()), *(name for table in labels.values() for name in table.columns)]
    return (
        _TIME_COLUMN in getattr(X, "columns", ())
        and _TIME_COLUMN not in used_names
        and 1 < X[_TIME_COLUMN].nunique() <= MAX_INSTANTS
    )


def _check_speakers_are_separated(X: pd.DataFrame, labels: dict[str, pd.DataFrame]) -> None:
    """Reject a condition whose variance would include the differences between speakers."""
    if (speaker_index := find_speaker_column(X.columns)) is None:
        return
    speakers = X.iloc[:, speaker_index].reset_index(drop=True)
    if speakers.nunique() < 2:
        return
    conditions = [column for _, column in labels["conditions"].items()]
    contexts = [[column] for _, column in labels["within"].items() if not is_continuous(column)]
    for keys in ([*conditions, *context] for context in [[], *contexts]):
        if keys and not (speakers.groupby(keys).nunique() > 1).any():
            return
    raise InputError(
        f"{X.attrs.get('source', '`X`')}: has {speakers.nunique()} speakers "
        f"({format_list(speakers.dropna().unique())}), whose differences would count as variance; "
        f"test each separately (`by={speakers.name}`), or pool them without their mean poses "
        f"(`within={speakers.name}`)",
        parameter="X",
        value=speakers.nunique(),
    )


def _check_instants(time: pd.DataFrame) -> None:
    """Reject a time argument that is not one column of instants which the tokens share."""
    instant_count = len(time.dropna().drop_duplicates())
    if time.shape[1] > 1 or (time.shape[1] and not 1 <= instant_count <= MAX_INSTANTS):
        raise InputError(
            f"`time` must be one column with 1 to {MAX_INSTANTS} distinct instants, got "
            f"{time.shape[1]} with {instant_count}; use normalized time, such as the column "
            f"{_TIME_COLUMN!r} that measure writes",
            parameter="time",
            value=instant_count,
        )
