"""Decoys: uncontrolled tasks that anatomy keeps stable, namely distances between neighbors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..data.coordinate_names import group_coordinate_columns
from ..tract.kinematics import ARTICULATORS
from .jackknife import JackknifeCovariance
from .row_space import JacobianRowSpace
from .variance import partition_variance

# The upper lip is not coupled to the jaw or lower lip, and its distance from them is a real task.
_UPPER_LIP = re.compile(r"ul(ip)?|upper[ _.-]?lip|lip[ _.-]?upper", re.IGNORECASE)
# The correlation above which neighboring points count as coupled.
_MIN_NEIGHBOR_CORRELATION = 0.4
# The tolerance allows for a distance that was learned over all conditions and is inexact in each.
_SHARED_DIRECTION_COSINE = np.cos(np.radians(25))


@dataclass(frozen=True)
class FleshPoints:
    """Forward map from flesh-point coordinates to the distances between neighboring points.

    Attributes
    ----------
    names : tuple of str
        Point names.
    columns : ndarray of int, shape (n_points, 2 or 3)
        Input column of each coordinate.
    pairs : ndarray of int, shape (n_pairs, 2)
        Indices of neighboring points.
    """

    exact = True

    names: tuple[str, ...]
    columns: np.ndarray
    pairs: np.ndarray

    @classmethod
    def from_positions(cls, names: Sequence[str], columns: np.ndarray, mean: Array) -> FleshPoints:
        """Connect the points by their Gabriel graph, excluding the upper lip.

        Two points are neighbors if no third lies in the circle that has them as its diameter.

        Parameters
        ----------
        names : sequence of str
            Point names.
        columns : ndarray of int, shape (n_points, 2 or 3)
            Input column of each coordinate.
        mean : ndarray of shape (n_inputs,)
            Mean pose.

        Returns
        -------
        FleshPoints
            The points and their neighbor pairs.
        """
        positions = mean[columns]
        squared_distances = ((positions[:, None] - positions) ** 2).sum(axis=-1)
        is_eligible = np.array([not _UPPER_LIP.fullmatch(name) for name in names])
        min_indirect_distances = (squared_distances[:, None] + squared_distances)[
            ..., is_eligible
        ].min(axis=-1, initial=np.inf)
        is_neighbor = (
            (squared_distances <= min_indirect_distances)
            & (squared_distances > 0)
            & np.outer(is_eligible, is_eligible)
        )
        return cls(tuple(names), columns, np.argwhere(np.triu(is_neighbor)))

    @property
    def output_names(self) -> tuple[str, ...]:
        """The name of each distance."""
        return tuple(f"{self.names[a]}-{self.names[b]}" for a, b in self.pairs)

    def predict(self, X: ArrayLike) -> Array:
        """Compute the distances between neighbors.

        Parameters
        ----------
        X : array-like of shape (n_poses, n_inputs)
            Poses.

        Returns
        -------
        ndarray of shape (n_poses, n_pairs)
            Distances, in the unit of `X`.
        """
        return np.linalg.norm(self._compute_offsets(X), axis=-1)

    def jacobian(self, X: ArrayLike) -> Array:
        """Compute the derivatives of the distances.

        Parameters
        ----------
        X : array-like of shape (n_poses, n_inputs)
            Poses.

        Returns
        -------
        ndarray of shape (n_poses, n_pairs, n_inputs)
            The Jacobians.
        """
        directions = self._compute_offsets(X) / self.predict(X)[..., None]
        jacobian = np.zeros((*directions.shape[:2], np.shape(X)[1]))
        pair_indices = np.arange(len(self.pairs))[:, None]
        jacobian[:, pair_indices, self.columns[self.pairs[:, 0]]] = directions
        jacobian[:, pair_indices, self.columns[self.pairs[:, 1]]] = -directions
        return jacobian

    def _compute_offsets(self, X: ArrayLike) -> Array:
        """Return the vector between each pair, of shape (n_poses, n_pairs, 2 or 3)."""
        endpoints = np.asarray(X, dtype=np.float64)[:, self.columns[self.pairs]]
        return endpoints[:, :, 0] - endpoints[:, :, 1]


def find_named_points(poses: Array, names: Sequence[str] | None) -> FleshPoints | None:
    """Identify flesh points by column names such as T1x and T1y.

    Parameters
    ----------
    poses : ndarray of shape (n_poses, n_inputs)
        Poses; incomplete rows are ignored.
    names : sequence of str or None
        Column names.

    Returns
    -------
    FleshPoints or None
        None unless at least two points share at least two axes.
    """
    complete_poses = poses[np.isfinite(poses).all(axis=1)]
    if not len(complete_poses):
        return None
    points = {
        name: {column.axis: column.column_index for column in columns}
        for name, columns in group_coordinate_columns(names or (), allow_compact=True).items()
    }
    common_axes = [axis for axis in "xyz" if all(axis in axes for axes in points.values())]
    if len(points) < 2 or len(common_axes) < 2:
        return None
    indices = np.array([[axes[axis] for axis in common_axes] for axes in points.values()])
    return FleshPoints.from_positions(list(points), indices, complete_poses.mean(axis=0))


def infer_flesh_points(poses: Array, names: Sequence[str] | None) -> list[FleshPoints]:
    """Find the column layouts (x y x y or x x y y, in 2-D or 3-D) that behave like flesh points.

    All plausible layouts are returned: a wrong one only adds decoys, whereas a missed one could let
    an anatomical constraint be reported as control.

    Parameters
    ----------
    poses : ndarray of shape (n_poses, n_inputs)
        Poses; incomplete rows are ignored.
    names : sequence of str or None
        Column names. The model tract's articulators are never points.

    Returns
    -------
    list of FleshPoints
        One item per plausible layout.
    """
    poses = poses[np.isfinite(poses).all(axis=1)]
    if len(poses) < 3 or (names and set(names) <= set(ARTICULATORS)):
        return []
    input_indices = np.arange(poses.shape[1])
    layouts = [
        FleshPoints.from_positions(
            [str(point) for point in columns.tolist()], columns, poses.mean(axis=0)
        )
        for axis_count in (2, 3)
        if len(input_indices) % axis_count == 0 and len(input_indices) > axis_count
        for columns in (
            input_indices.reshape(-1, axis_count),
            input_indices.reshape(axis_count, -1).T,
        )
    ]
    return [layout for layout in layouts if _has_tissue_coupling(layout, poses)]


def _has_tissue_coupling(layout: FleshPoints, poses: Array) -> bool:
    """Test whether some neighbors are well separated, yet correlated along two axes."""
    is_separated = layout.predict(poses.mean(axis=0)[None])[0] > 4 * layout.predict(poses).std(
        axis=0
    )
    first_deviations, second_deviations = np.moveaxis(
        (poses - poses.mean(axis=0))[:, layout.columns[layout.pairs]], 2, 0
    )
    norm_products = np.linalg.norm(first_deviations, axis=0) * np.linalg.norm(
        second_deviations, axis=0
    )
    is_correlated = (first_deviations * second_deviations).sum(
        axis=0
    ) > _MIN_NEIGHBOR_CORRELATION * norm_products
    return bool((is_separated & (is_correlated.sum(axis=1) >= 2)).any())


def compare_with_decoys(
    jackknife: JackknifeCovariance, row_space: JacobianRowSpace, decoys: Array
) -> tuple[np.ndarray, float, float]:
    """Test whether the task varies less than the same number of the most stable decoys.

    Directions that the task shares with stable decoys are excluded from the comparison.

    Parameters
    ----------
    jackknife : JackknifeCovariance
        Covariance of the tokens.
    row_space : JacobianRowSpace
        Row space of the task's Jacobian.
    decoys : ndarray of shape (n_decoys, n_inputs)
        Gradient of each decoy.

    Returns
    -------
    decoy_indices : ndarray of int
        The decoys that were compared.
    variance : float
        Their variance per dimension.
    p_value : float
        One-sided; 1 if the task shares all its directions with the decoys.
    """
    decoy_variances = partition_variance(jackknife.covariance, decoys[:, None])[1]
    stable_decoys = decoys[decoy_variances < np.diag(jackknife.covariance).mean()]
    principal_vectors, cosines, _ = np.linalg.svd(
        row_space.rows @ JacobianRowSpace.from_jacobian(stable_decoys).rows.T
    )
    unshared_directions = principal_vectors.T[
        np.count_nonzero(cosines > _SHARED_DIRECTION_COSINE) :
    ]
    decoy_indices = np.sort(
        np.argsort(decoy_variances)[: len(unshared_directions) or len(row_space.rows)]
    )
    decoy_basis = JacobianRowSpace.from_jacobian(decoys[decoy_indices]).rows
    variance = float(partition_variance(jackknife.covariance, decoy_basis)[1])
    if not len(unshared_directions):
        return decoy_indices, variance, 1.0

    def compute_log_variance_ratio(covariance: Array, rows: Array) -> Array:
        return np.log(
            partition_variance(covariance, decoy_basis)[1]
            / partition_variance(covariance, unshared_directions @ rows)[1]
        )

    return (
        decoy_indices,
        variance,
        jackknife.estimate_statistic(compute_log_variance_ratio, row_space).one_sided_p_value,
    )
