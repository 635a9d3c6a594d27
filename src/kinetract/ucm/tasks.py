"""Tasks that are defined by a formula, and therefore need no learned map."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.coordinate_names import AXIS_FIRST, AXIS_LAST, group_coordinate_columns
from ..data.errors import InputError
from ..data.names import find_column_index, normalize_name
from ..maps.contract import validate_inputs

_TERM = re.compile(r"(?P<sign>[+-]?)\s*(?:(?P<weight>[\d.]+(?:e[+-]?\d+)?)\s*\*)?(?P<name>.*)")


class WeightedSum:
    """The task y = Σ wᵢ xᵢ, such as a total force or a vertical aperture.

    Parameters
    ----------
    weights : mapping of str to float, or sequence of str
        The weight of each column. In a sequence, each term is a column name with an optional sign
        and factor, such as ``["ULy", "-LLy", "0.5*JAWy"]``.
    inputs : sequence of str, optional
        All input columns; those without a weight lie in the null space. By default, the columns of
        `weights`.

    Examples
    --------
    >>> WeightedSum(["ULy", "-LLy"], inputs=["JAWy", "ULy", "LLy"]).predict([[-14, 8, -9]])
    array([[17.]])
    """

    exact = True
    output_names = ("sum",)

    def __init__(
        self, weights: Mapping[str, float] | Sequence[str], *, inputs: Sequence[str] | None = None
    ) -> None:
        if isinstance(weights, str):
            weights = weights.split(",")
        terms = [*weights.items()] if isinstance(weights, Mapping) else [*map(_parse_term, weights)]
        names = dict.fromkeys(name for name, _ in terms) if inputs is None else inputs
        self.input_names = tuple(names)
        self.weights = np.zeros(len(self.input_names))
        for name, weight in terms:
            self.weights[find_column_index(self.input_names, name, "`inputs`")] += weight
        if not (self.weights.any() and np.isfinite(self.weights).all()):
            raise InputError(
                f"`weights` must be finite and not all zero, got {weights!r}",
                parameter="weights",
                value=weights,
            )

    def predict(self, X: ArrayLike) -> Array:
        """Compute the sum.

        Parameters
        ----------
        X : array-like of shape (n_poses, n_inputs)
            Poses. The columns of a table are matched by name.

        Returns
        -------
        ndarray of shape (n_poses, 1)
            The sums.
        """
        return validate_inputs(X, self.input_names, len(self.weights)) @ self.weights[:, None]

    def jacobian(self, X: ArrayLike) -> Array:
        """Compute the derivatives of the sum, which are its weights.

        Parameters
        ----------
        X : array-like of shape (n_poses, n_inputs)
            Poses. The columns of a table are matched by name.

        Returns
        -------
        ndarray of shape (n_poses, 1, n_inputs)
            The Jacobians.
        """
        return np.tile(self.weights, (len(self.predict(X)), 1, 1))


class SensorDistance:
    """The Euclidean distance between two sensors, such as the lip aperture.

    Parameters
    ----------
    first, second : str
        Sensor names, such as "UL" and "LL".
    inputs : sequence of str
        All input columns, with names such as ``ULx`` or ``UL_y``. The distance is measured along
        the one, two or three axes that they give for these sensors.

    Examples
    --------
    >>> SensorDistance("UL", "LL", inputs=["ULx", "ULy", "LLx", "LLy"]).predict([[3, 4, 0, 0]])
    array([[5.]])
    """

    exact = True

    def __init__(self, first: str, second: str, *, inputs: Sequence[str]) -> None:
        self.input_names, self.output_names = tuple(inputs), (f"{first}-{second}",)
        first_columns, second_columns = (
            find_sensor_columns(self.input_names, sensor) for sensor in (first, second)
        )
        if first_columns.keys() != second_columns.keys() or first_columns == second_columns:
            columns = [*first_columns.values(), *second_columns.values()]
            raise InputError(
                f"a distance needs two different sensors with the same axes in `inputs`, got "
                f"{', '.join(columns)}",
                parameter="inputs",
                value=columns,
            )
        identity = dict(zip(self.input_names, np.eye(len(self.input_names)), strict=True))
        self._difference_matrix = np.array(
            [
                identity[name] - identity[second_columns[axis]]
                for axis, name in first_columns.items()
            ]
        )

    def predict(self, X: ArrayLike) -> Array:
        """Compute the distance.

        Parameters
        ----------
        X : array-like of shape (n_poses, n_inputs)
            Poses. The columns of a table are matched by name.

        Returns
        -------
        ndarray of shape (n_poses, 1)
            Distances, in the unit of `X`.
        """
        return np.linalg.norm(self._compute_offsets(X), axis=1, keepdims=True)

    def jacobian(self, X: ArrayLike) -> Array:
        """Compute the derivatives of the distance.

        Parameters
        ----------
        X : array-like of shape (n_poses, n_inputs)
            Poses. The columns of a table are matched by name.

        Returns
        -------
        ndarray of shape (n_poses, 1, n_inputs)
            The Jacobians; NaN where the sensors coincide.
        """
        with np.errstate(invalid="ignore"):
            return (self._compute_offsets(X) / self.predict(X) @ self._difference_matrix)[:, None]

    def _compute_offsets(self, X: ArrayLike) -> Array:
        """Return the vector from the second sensor to the first, of shape (n_poses, n_axes)."""
        poses = validate_inputs(X, self.input_names, len(self.input_names))
        return poses @ self._difference_matrix.T


def find_sensor_columns(column_names: Iterable[str], sensor: str) -> dict[str, str]:
    """Find the coordinate columns of one sensor.

    Parameters
    ----------
    column_names : iterable of str
        Candidate columns.
    sensor : str
        The sensor's name, in any letter case.

    Returns
    -------
    dict of str to str
        The column for each axis ("x", "y" or "z").
    """
    names, key = [*map(str, column_names)], normalize_name(sensor)
    for point, columns in group_coordinate_columns(names, allow_compact=True).items():
        if normalize_name(point) == key:
            return {column.axis: names[column.column_index] for column in columns}
    # A sensor with a single axis does not form a group.
    for name in names:
        for match in (AXIS_LAST.fullmatch(name), AXIS_FIRST.fullmatch(name)):
            if match and normalize_name(match["point"]) == key:
                return {match["axis"].lower(): name}
    raise InputError(
        f"sensor {sensor!r} has no coordinate column such as {sensor + 'y'!r} among "
        f"{', '.join(names)}",
        parameter="inputs",
        value=sensor,
    )


def _parse_term(term: str) -> tuple[str, float]:
    """Split a term such as "-0.5*JAWy" into its column name and weight."""
    match = _TERM.fullmatch(term.strip())
    try:
        if match and match["name"].strip():
            return match["name"].strip(), float(match["sign"] + (match["weight"] or "1"))
    except ValueError:
        pass
    raise InputError(
        f"`weights` needs terms such as ULy, -LLy or 0.5*JAWy, got {term!r}",
        parameter="weights",
        value=term,
    )
