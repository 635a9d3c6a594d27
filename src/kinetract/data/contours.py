"""The container of tongue contours and their labels."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .arrays import Array
from .errors import InputError
from .formatting import format_count, format_list

Tip = Literal["first", "last"]

# Reserved column names of a long table, which labels must not use.
TABLE_COLUMNS = ("contour", "point", "x", "y", "z", "confidence", "unit", "tip", "y_axis")
# DeepLabCut's default likelihood cutoff. On AAA's scale of 0 to 100 it excludes only 0.
DEFAULT_MIN_CONFIDENCE = 0.6
UNIT_NAMES = {"px": "pixels", "image": "fractions of the image", None: "unit not stated"}


@dataclass(frozen=True, eq=False)
class Contours:
    """Tongue contours, in their stored axes and point order.

    Attributes
    ----------
    points : ndarray of shape (n_contours, n_points, 2 or 3)
        Coordinates in `unit`. NaN marks missing points, and pads shorter contours.
    labels : DataFrame
        One row per contour. The columns `recording`, `label` and `time` (s) have fixed names.
    unit : {"mm", "px", "image"} or None
        "image" means fractions of the image's width and height. None if the file does not state it.
    tip : {"first", "last"} or None
        Which point is the tongue tip; None if the file does not state it.
    y_up : bool or None
        Whether y increases upward; None if the file does not state it.
    corresponding : bool
        Whether a point index has the same meaning in every contour (a fan ray or a tracked point).
        Freehand traces have no correspondence, and must be resampled by arc length.
    confidence : ndarray of shape (n_contours, n_points) or None
        Tracking confidence, on the file's own scale.
    parts : dict of str to ndarray of shape (n_contours, n_part_points, 2 or 3)
        Outlines other than the tongue, by name.
    source : str
        Origin of the contours, for messages.
    format : str or None
        Name of the detected file format.
    filled : ndarray of bool, shape (n_contours, n_points), or None
        True for points that a model imputed. None if all were measured.
    is_row_column : bool
        Whether a point is an image's (row, column), so that x increases downward.
    min_confidence : float
        Points whose `confidence` is below this stay in `points`, but no analysis uses them.
    """

    points: Array
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    unit: str | None = "mm"
    tip: Tip | None = None
    y_up: bool | None = None
    corresponding: bool = True
    confidence: Array | None = None
    parts: dict[str, Array] = field(default_factory=dict)
    source: str = "contours"
    format: str | None = None
    filled: np.ndarray | None = None
    is_row_column: bool = False
    min_confidence: float = DEFAULT_MIN_CONFIDENCE

    def __post_init__(self) -> None:
        points = np.asarray(self.points, dtype=np.float64)
        if points.ndim != 3 or points.shape[2] not in (2, 3):
            raise InputError(
                f"{self.source}: points must have shape (n_contours, n_points, 2 or 3), "
                f"got {points.shape}",
                parameter="points",
                value=points.shape,
            )
        labels = (
            self.labels.reset_index(drop=True)
            if self.labels.shape[1]
            else pd.DataFrame(np.empty((len(points), 0)))
        )
        if len(labels) != len(points):
            raise InputError(
                f"{self.source}: got {len(labels)} labels for {len(points)} contours",
                parameter="labels",
                value=len(labels),
            )
        object.__setattr__(self, "points", points)
        object.__setattr__(self, "labels", labels)

    def __len__(self) -> int:
        return len(self.points)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> Array:
        return np.array(self.points, dtype=dtype, copy=copy)

    def __getitem__(self, rows: ArrayLike | slice) -> Contours:
        """Select contours by an index, indices, a slice or a boolean mask."""
        indices = np.atleast_1d(
            np.arange(len(self))[rows if isinstance(rows, slice) else np.asarray(rows)]
        )
        return replace(
            self,
            points=self.points[indices],
            labels=self.labels.iloc[indices],
            confidence=None if self.confidence is None else self.confidence[indices],
            parts={name: part[indices] for name, part in self.parts.items()},
            filled=None if self.filled is None else self.filled[indices],
        )

    def measured(self) -> Contours:
        """Remove the points that a model imputed, and those that the tracker did not find.

        Returns
        -------
        Contours
            These contours, with NaN where `filled` or `has_low_confidence` is True.
        """
        is_excluded, confidence = self.has_low_confidence, self.confidence
        if confidence is not None and is_excluded.any():
            confidence = np.where(is_excluded, np.nan, confidence)
        elif self.filled is None:
            return self
        is_excluded = is_excluded if self.filled is None else is_excluded | self.filled
        points = np.where(is_excluded[..., None], np.nan, self.points)
        return replace(self, points=points, confidence=confidence, filled=None)

    @property
    def has_low_confidence(self) -> np.ndarray:
        """Whether each stored point is below `min_confidence`, shape (n_contours, n_points)."""
        if self.confidence is None:
            return np.zeros(self.points.shape[:2], bool)
        return np.asarray((self.confidence < self.min_confidence) & self.present)

    @property
    def groups(self) -> np.ndarray | None:
        """The recording of each contour, shape (n_contours,); None without that label."""
        return self.labels["recording"].to_numpy() if "recording" in self.labels else None

    @property
    def present(self) -> np.ndarray:
        """Whether each point has all its coordinates, shape (n_contours, n_points)."""
        return np.asarray(~np.isnan(self.points).any(axis=2))

    def describe(self) -> str:
        """Summarize the contours in one line.

        Returns
        -------
        str
            The source, format, counts, unit and percentage of missing points.
        """
        contour_count, point_count, _ = self.points.shape
        is_observed = self.present
        has_variable_length = not self.corresponding and not is_observed.all()
        prefix = "up to " if has_variable_length else ""
        phrases = [f"{format_count(contour_count, 'contour')} of {prefix}{point_count} points"]
        if self.groups is not None:
            phrases[0] += f" in {format_count(self.labels['recording'].nunique(), 'recording')}"
        phrases.append(UNIT_NAMES.get(self.unit, str(self.unit)))
        if empty_count := int((~is_observed.any(axis=1)).sum()):
            phrases.append(f"{empty_count:,} empty")
        if self.corresponding and not is_observed.all():
            phrases.append(f"{100 * (1 - is_observed.mean()):.2g}% of points missing")
        if low_count := int(self.has_low_confidence.sum()):
            phrases.append(
                f"{format_count(low_count, 'point')} with confidence below "
                f"{self.min_confidence:g} excluded from analyses"
            )
        if self.filled is not None and self.filled.any():
            percent = float(f"{100 * self.filled.mean():.2g}")
            phrases.append(f"{percent:g}% of points filled in")
        return f"{self.source}{f' ({self.format})' if self.format else ''}: {', '.join(phrases)}"

    def facts(self) -> dict[str, str]:
        """List the properties that `describe` omits.

        Returns
        -------
        dict of str to str
            Descriptions of the unit, tip, axes, extent and labels. For a property that the file
            does not state, the description names the reading option that sets it.
        """
        format_unstated = "not stated; set it with {}".format
        unit = "not stated" if self.unit is None else UNIT_NAMES.get(self.unit, self.unit)
        parameter = "`image_size`" if self.unit == "image" else "`scale`"
        facts = {
            "unit": "mm" if self.unit == "mm" else f"{unit}; {parameter} converts it to mm",
            "tip": f"the {self.tip} point" if self.tip else format_unstated("`tip`"),
            "y axis": {True: "up", False: "down", None: format_unstated("`y_axis`")}[self.y_up],
            "points": "the same in every contour" if self.corresponding else "traced freely",
        }
        if self.is_row_column:
            facts["y axis"] = "backward, and x downward: a point is an image's row, then column"
        if (points := self.points[self.present]).size:
            ranges = zip("xyz", points.min(axis=0), points.max(axis=0), strict=False)
            facts["extent"] = ", ".join(
                f"{axis} {low:.4g} to {high:.4g}" for axis, low, high in ranges
            )
        if "label" in self.labels:
            labels = self.labels["label"].unique()
            facts["labels"] = f"{len(labels):,}: {format_list(labels, 4)}"
        facts["columns"] = format_list(self.labels.columns, 10)
        if self.confidence is not None:
            facts["confidence"] = (
                "for each point, on the file's own scale; "
                f"analyses need at least {self.min_confidence:g} (`min_confidence`)"
            )
        if self.parts:
            facts["not tongue"] = format_list(list(self.parts), 14)
        return facts

    def to_frame(self, **columns: ArrayLike) -> pd.DataFrame:
        """Convert to a long table, with one row per point of each contour.

        Parameters
        ----------
        **columns : array-like of shape (n_contours, n_points) or (n_contours,)
            Additional columns, with a value per point or per contour.

        Returns
        -------
        DataFrame
            ``n_contours * n_points`` rows, in order. The last columns record the unit, tip and
            axes, where known, so that `read_contours` restores them.
        """
        contour_count, point_count, dimension_count = self.points.shape
        contour_indices = np.repeat(np.arange(contour_count), point_count)
        data_columns: dict[str, Any] = {"point": np.tile(np.arange(point_count), contour_count)}
        data_columns |= dict(zip("xyz", self.points.reshape(-1, dimension_count).T, strict=False))
        if self.confidence is not None:
            data_columns["confidence"] = self.confidence.ravel()
            if self.min_confidence != DEFAULT_MIN_CONFIDENCE:
                data_columns["min_confidence"] = np.full(len(contour_indices), self.min_confidence)
        if self.filled is not None:
            data_columns["filled"] = self.filled.ravel()
        for name, values in columns.items():
            values = np.asarray(values)
            data_columns[name] = values[contour_indices] if values.ndim == 1 else values.ravel()
        y_axis = {True: "up", False: "down", None: None}[self.y_up]
        for name, value in (("unit", self.unit), ("tip", self.tip), ("y_axis", y_axis)):
            if value is not None:
                data_columns[name] = pd.Categorical.from_codes(
                    np.zeros(contour_count * point_count, np.int8), [value]
                )
        data_columns["corresponding"] = np.full(contour_count * point_count, self.corresponding)
        reserved_names = {*TABLE_COLUMNS, *data_columns}
        renamed_labels = {
            name: f"{name}_label" for name in self.labels if str(name).lower() in reserved_names
        }
        labels = (
            self.labels.rename(columns=renamed_labels).take(contour_indices).reset_index(drop=True)
        )
        return pd.DataFrame({"contour": contour_indices, **labels, **data_columns}, copy=False)
