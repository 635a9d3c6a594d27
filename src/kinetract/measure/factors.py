"""Guided principal component analysis of articulator coordinates."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..data.archive import Stored, hash_arrays
from ..data.arrays import Array
from ..data.errors import InputError
from ..maps.contract import validate_inputs

_PART_PATTERNS = {
    "jaw": r"jaw.*|mandible.*|mn[im]|l[im]|chin|lower[ _.-]?(?:incisor|teeth)s?",
    "tongue": r"tongue.*|t[tbdmr\d]",
    "lips": r"[ul]l|.*lip.*",
}
_AXIS_PATTERN = r"[ _.-]?[xyz]"
_RANK_TOLERANCE = 1e-10


class ArticulatorFactors(TransformerMixin, BaseEstimator, Stored):
    """Guided principal component analysis: jaw factors first, then those of each other part.

    The jaw's contribution is removed from the other parts by linear regression. The model is ``X ≈
    mean_ + factors @ components_``. Rows with NaN are excluded from the fit, and transform to NaN.

    Parameters
    ----------
    parts : mapping of str to sequence of str or int, optional
        The columns of each part, by name or index. The part named "jaw" is regressed out of the
        others. By default, columns named like MNIx, T1y or UL_z are assigned to "jaw", "tongue" and
        "lips". If no column has such a name, all form one part, which gives ordinary principal
        components.
    counts : mapping of str to int, optional
        Number of factors for each part. By default the jaw has one, and `variance` determines the
        others.
    variance : float, default 0.9
        Fraction of a part's residual variance, after removing the jaw, that its factors retain.

    Attributes
    ----------
    components_ : ndarray of shape (n_factors, n_coordinates)
        Displacement of all coordinates per unit of each factor. Rows have unit norm, so the factors
        are in the unit of the coordinates.
    explained_variance_ratio_ : ndarray of shape (n_factors,)
        Fraction of the total variance that each factor explains.

    Examples
    --------
    >>> import numpy as np, pandas as pd, kinetract as kt
    >>> jaw, tongue = np.random.default_rng(0).normal(size=(2, 100))
    >>> sensors = pd.DataFrame({"JAWy": jaw, "TTy": jaw + tongue, "TBy": jaw / 2 + tongue})
    >>> factors = kt.measure.ArticulatorFactors().fit(sensors)
    >>> factors.get_feature_names_out().tolist()
    ['jaw0', 'tongue0']
    >>> factors.components_[1].round(2).tolist()
    [0.0, 0.71, 0.71]
    """

    def __init__(
        self,
        *,
        parts: Mapping[str, Sequence[str | int]] | None = None,
        counts: Mapping[str, int] | None = None,
        variance: float = 0.9,
    ) -> None:
        self.parts = parts
        self.counts = counts
        self.variance = variance

    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the factors.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_coordinates)
            Articulator coordinates.
        y : None
            Ignored.

        Returns
        -------
        ArticulatorFactors
            The fitted estimator.
        """
        if not 0 < self.variance <= 1:
            raise InputError(
                f"`variance` must be greater than 0 and at most 1, got {self.variance}",
                parameter="variance",
                value=self.variance,
            )
        if np.ndim(X) != 2:
            raise InputError(
                f"`X` must have shape (n_samples, n_coordinates), got {np.shape(X)}",
                parameter="X",
                value=np.shape(X),
            )
        names, parts = _resolve_columns(X, self.parts)
        if unknown_parts := set(self.counts or ()) - set(parts):
            raise InputError(
                f"`counts` has the unknown part {min(unknown_parts)!r}; the parts are "
                f"{', '.join(parts)}",
                parameter="counts",
                value=self.counts,
            )
        values = validate_inputs(X, names, len(names) if names else np.shape(X)[1])
        values = values[np.isfinite(values).all(axis=1)]
        if len(values) < 2:
            raise InputError(
                f"`X` must have at least 2 complete samples, got {len(values)} sample(s)",
                parameter="X",
                value=values.shape,
            )
        mean = values.mean(axis=0)
        covariance = np.atleast_2d(np.cov(values, rowvar=False))
        # Maps centered coordinates to their residuals after regression on the jaw factors.
        jaw_removal = np.eye(len(mean))
        weights, components, labels = [], [], []
        for part, columns in sorted(parts.items(), key=lambda item: item[0].casefold() != "jaw"):
            is_jaw = part.casefold() == "jaw"
            residual_projection = jaw_removal[:, columns]
            total_variance = np.trace(covariance[np.ix_(columns, columns)])
            variances, axes = self._compute_principal_axes(
                part,
                residual_projection.T @ covariance @ residual_projection,
                total_variance,
                is_jaw=is_jaw,
            )
            weight = residual_projection @ axes
            if is_jaw:
                loadings = (covariance @ weight / variances).T
                jaw_removal = jaw_removal - weight @ loadings
            else:
                loadings = np.zeros((len(variances), len(mean)))
                loadings[:, columns] = axes.T
            norms = np.linalg.norm(loadings, axis=1)
            weights.append(weight * norms)
            components.append(loadings / norms[:, None])
            labels += [f"{part}{number}" for number in range(len(variances))]
        self.input_names_, self.factor_names_ = names, tuple(labels)
        self.n_features_in_, self.n_samples_ = len(mean), len(values)
        self.mean_ = mean
        self.weights_ = np.hstack(weights)
        self.components_ = np.vstack(components)
        factor_variances = np.einsum("df,df->f", self.weights_, covariance @ self.weights_)
        self.explained_variance_ratio_ = factor_variances / np.trace(covariance)
        self.fingerprint_ = hash_arrays(values)
        return self

    def _compute_principal_axes(
        self, part: str, covariance: Array, total_variance: float, *, is_jaw: bool
    ) -> tuple[Array, Array]:
        """Return a part's leading variances and axes; each axis has a positive largest element."""
        variances, axes = np.linalg.eigh(covariance)
        variances, axes = variances[::-1], axes[:, ::-1]
        rank = np.count_nonzero(variances > _RANK_TOLERANCE * total_variance)
        required_count = (
            np.searchsorted(variances[:rank].cumsum(), self.variance * variances.sum()) + 1
        )
        count = (self.counts or {}).get(part, 1 if is_jaw else min(required_count, rank))
        if not int(is_jaw) <= count <= rank or total_variance == 0:
            raise InputError(
                f"part {part!r} has rank {rank}, so it cannot have "
                f"{max(count, int(total_variance == 0))} factors; change `counts`, or omit the "
                "part",
                parameter="counts",
                value=self.counts,
            )
        largest_elements = axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))]
        return variances[:count], (axes * np.sign(largest_elements))[:, :count]

    def transform(self, X: Any) -> Array:
        """Convert coordinates to factor scores.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_coordinates)
            Articulator coordinates.

        Returns
        -------
        ndarray of shape (n_samples, n_factors)
            Factor scores, in the unit of `X`.
        """
        check_is_fitted(self)
        return (
            validate_inputs(X, self.input_names_, self.n_features_in_) - self.mean_
        ) @ self.weights_

    def inverse_transform(self, X: Any) -> Array:
        """Reconstruct coordinates from factor scores.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_factors)
            Factor scores.

        Returns
        -------
        ndarray of shape (n_samples, n_coordinates)
            Coordinates, in the order of `input_names_`.
        """
        check_is_fitted(self)
        factors = validate_inputs(X, self.factor_names_, len(self.factor_names_))
        return self.mean_ + factors @ self.components_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the factor names.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of str, shape (n_factors,)
            The part and the index within it: jaw0, tongue0, tongue1 and so on.
        """
        check_is_fitted(self)
        return np.array(self.factor_names_, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _resolve_columns(
    X: Any, requested_parts: Mapping[str, Sequence[str | int]] | None
) -> tuple[tuple[str, ...] | None, dict[str, list[int]]]:
    """Return the names of the selected columns (None if unnamed), and each part's indices."""
    column_count = np.shape(X)[1]
    has_names = isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)
    names = list(X.columns) if has_names else []
    parts = {
        part: [_get_column_index(column, names, column_count, part) for column in columns]
        for part, columns in (
            requested_parts or _infer_parts(names) or {"factor": range(column_count)}
        ).items()
    }
    used_indices = sorted(index for columns in parts.values() for index in columns)
    if len(set(used_indices)) < len(used_indices) or not all(parts.values()):
        raise InputError(
            "`parts` must assign at least one column to each part, and no column to two parts",
            parameter="parts",
            value=requested_parts,
        )
    if not has_names:
        return None, parts
    return tuple(names[index] for index in used_indices), {
        part: np.searchsorted(used_indices, columns).tolist() for part, columns in parts.items()
    }


def _get_column_index(column: str | int, names: list[str], column_count: int, part: str) -> int:
    """Convert a column name or index of `part` to a validated index."""
    if column in names:
        return names.index(str(column))
    if isinstance(column, str) or not 0 <= column < column_count:
        raise InputError(
            f"`parts` lists the column {column!r} for {part!r}, but `X` has no such column",
            parameter="parts",
            value=column,
        )
    return int(column)


def _infer_parts(names: list[str]) -> dict[str, list[str]]:
    """Group column names by articulator; reject coordinates of an unrecognized sensor."""
    parts: dict[str, list[str]] = {part: [] for part in _PART_PATTERNS}
    unknown_sensors = []
    for name in names:
        matches = (
            candidate
            for candidate, pattern in _PART_PATTERNS.items()
            if re.fullmatch(f"(?i:(?:{pattern}){_AXIS_PATTERN})", name)
        )
        part = next(matches, None)
        if part is not None:
            parts[part].append(name)
        elif name[-1:] in "xX" and {name[:-1] + axis for axis in "yzYZ"} & set(names):
            unknown_sensors.append(name)
    parts = {part: columns for part, columns in parts.items() if columns}
    if parts and unknown_sensors:
        raise InputError(
            f"cannot infer the articulator of column {unknown_sensors[0]!r}; pass `parts`",
            parameter="parts",
        )
    return parts
