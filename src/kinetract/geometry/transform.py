"""Affine transforms of points, and their least-squares estimation."""

from dataclasses import dataclass, replace
from typing import Literal, get_args, overload

import numpy as np
from numpy.typing import ArrayLike

from ..data.archive import Stored
from ..data.arrays import Array
from ..data.contours import Contours
from ..data.errors import InputError
from ..data.long_table import convert_long_table, is_long_table

TransformKind = Literal["rigid", "similarity", "affine"]
TRANSFORM_KINDS: tuple[TransformKind, ...] = get_args(TransformKind)

# Relative variance below which the points are considered not to span a direction.
_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Transform(Stored):
    """The affine transform ``p -> matrix @ p + offset``, in 2D or 3D.

    Call it on points or contours to apply it. ``second @ first`` is the composition of two
    transforms. Leading axes define a stack of transforms, which applies to points of shape (...,
    n_points, n_dims) with one transform per point set.

    Parameters
    ----------
    matrix : array-like of shape (..., n_dims, n_dims)
        Linear part.
    offset : array-like of shape (..., n_dims)
        Translation, in the unit of the transformed points.

    Examples
    --------
    >>> transform = Transform.rigid(90, [10, 0])
    >>> transform([[1.0, 0.0]]).round(6)
    array([[10.,  1.]])
    >>> (transform.inverse() @ transform)([2.0, 3.0]).round(6)
    array([2., 3.])
    """

    matrix: Array
    offset: Array

    def __post_init__(self) -> None:
        for name in ("matrix", "offset"):
            value = np.array(getattr(self, name), dtype=np.float64)
            value.flags.writeable = False
            object.__setattr__(self, name, value)
        shape = self.offset.shape
        if shape[-1:] not in ((2,), (3,)) or self.matrix.shape != shape + shape[-1:]:
            raise InputError(
                "`matrix` and `offset` must have shapes (..., D, D) and (..., D) with D = 2 or 3, "
                f"got {self.matrix.shape} and {shape}",
                parameter="matrix",
                value=self.matrix.shape,
            )

    def check_state(self) -> None:
        """Validate the shapes of `matrix` and `offset` after loading from a model file."""
        self.__post_init__()

    @staticmethod
    def identity(dimensions: int = 2) -> Transform:
        """Create the identity transform.

        Parameters
        ----------
        dimensions : {2, 3}, default 2
            Number of coordinates per point.

        Returns
        -------
        Transform
            The transform that leaves points unchanged.
        """
        return Transform(np.eye(dimensions), np.zeros(dimensions))

    @staticmethod
    def rigid(angle: float, offset: ArrayLike = (0.0, 0.0)) -> Transform:
        """Create a 2D rotation about (0, 0), followed by a translation.

        Parameters
        ----------
        angle : float
            Rotation in degrees, from x toward y.
        offset : array-like of shape (2,), default (0, 0)
            Translation.

        Returns
        -------
        Transform
            The rigid transform.
        """
        cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
        return Transform(np.array([[cos, -sin], [sin, cos]]), np.asarray(offset))

    @property
    def angle(self) -> Array:
        """Rotation about the z axis, in degrees from x toward y, after any reflection of y."""
        matrix, sign = self.matrix, np.sign(np.linalg.det(self.matrix))
        return np.degrees(
            np.arctan2(
                matrix[..., 1, 0] - sign * matrix[..., 0, 1],
                matrix[..., 0, 0] + sign * matrix[..., 1, 1],
            )
        )

    @property
    def scale(self) -> Array:
        """Scale factor of lengths: the geometric mean of the singular values of `matrix`."""
        return np.abs(np.linalg.det(self.matrix)) ** (1 / self.offset.shape[-1])

    @property
    def mirrored(self) -> bool:
        """Whether a single transform includes a reflection, as for a reversed probe."""
        return bool(np.linalg.det(self.matrix) < 0)

    def inverse(self) -> Transform:
        """Compute the inverse transform.

        Returns
        -------
        Transform
            The transform that maps transformed points back to the original points.
        """
        matrix = np.asarray(np.linalg.inv(self.matrix), dtype=np.float64)
        return Transform(matrix, -_apply_matrix(matrix, self.offset))

    def __matmul__(self, first: Transform) -> Transform:
        """Compose two transforms: apply `first`, and then this transform."""
        return Transform(
            self.matrix @ first.matrix, _apply_matrix(self.matrix, first.offset) + self.offset
        )

    @overload
    def __call__(self, points: Contours) -> Contours: ...
    @overload
    def __call__(self, points: ArrayLike) -> Array: ...
    def __call__(self, points: Contours | ArrayLike) -> Contours | Array:
        """Apply the transform.

        Parameters
        ----------
        points : array-like of shape (..., n_dims), Contours or long table
            Points to transform. The other parts of contours are transformed too.

        Returns
        -------
        ndarray or Contours
            An array of the same shape for an array, and otherwise `Contours`.
        """
        if isinstance(points, Contours):
            parts = {name: self(part) for name, part in points.parts.items()}
            return replace(points, points=self(points.points), parts=parts)
        dimensions = self.offset.shape[-1]
        if is_long_table(points):
            return self(convert_long_table(points))
        array = np.asarray(points, dtype=np.float64)
        if array.shape[-1:] != (dimensions,):
            raise InputError(
                f"`points` must have shape (..., {dimensions}) for a {dimensions}D transform, got "
                f"{array.shape}",
                parameter="points",
                value=array.shape,
            )
        if self.offset.ndim > 1:
            return array @ np.swapaxes(self.matrix, -1, -2) + self.offset[..., None, :]
        return (array.reshape(-1, dimensions) @ self.matrix.T + self.offset).reshape(array.shape)


def fit_transform(
    source: ArrayLike,
    target: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    kind: TransformKind = "rigid",
    reflect: bool = False,
) -> Transform:
    """Fit the transform from `source` to `target` by weighted least squares.

    Minimizes ``sum_i weights[i] * |matrix @ source[i] + offset - target[i]|**2``.

    Parameters
    ----------
    source, target : array-like of shape (..., n_points, n_dims)
        Corresponding points. Pairs that contain NaN are ignored. Leading axes are broadcast and
        give a stack of transforms.
    weights : array-like of shape (..., n_points), optional
        Weight of each pair. The default is equal weights.
    kind : {"rigid", "similarity", "affine"}, default "rigid"
        Family of transforms.
    reflect : bool, default False
        Whether a rigid or similarity transform may include a reflection. An affine one always may.

    Returns
    -------
    Transform
        The fitted transform; NaN where the remaining pairs do not determine it.

    Examples
    --------
    >>> points = np.array([[0.0, 0.0], [4.0, 1.0], [np.nan, np.nan], [1.0, 3.0]])
    >>> float(fit_transform(points, Transform.rigid(30, [5, 2])(points)).angle.round(6))
    30.0
    """
    validate_transform_kind(kind)
    source, target = np.asarray(source, dtype=np.float64), np.asarray(target, dtype=np.float64)
    dimensions = source.shape[-1]
    weight = np.ones(1) if weights is None else np.asarray(weights, dtype=np.float64)
    weight = np.where(np.isfinite((source + target) @ np.ones(dimensions) + weight), weight, 0.0)
    source, source_mean = _center_points(source, weight)
    target, target_mean = _center_points(target, weight)
    cross_covariance = np.swapaxes(target * weight[..., None], -1, -2) @ source
    if kind == "affine":
        scatter = np.swapaxes(source * weight[..., None], -1, -2) @ source
        variances = np.linalg.eigvalsh(scatter)
        is_determined = variances[..., 0] > _RANK_TOLERANCE * variances[..., -1]
        matrix = cross_covariance @ np.linalg.inv(
            np.where(is_determined[..., None, None], scatter, np.eye(dimensions))
        )
    else:
        left, singular_values, right = np.linalg.svd(cross_covariance)
        is_determined = singular_values[..., -2] > _RANK_TOLERANCE * singular_values[..., 0]
        # Collinear (2D) or coplanar (3D) points fit their reflection equally well.
        is_degenerate = singular_values[..., -1] <= _RANK_TOLERANCE * singular_values[..., 0]
        sign = np.where(is_degenerate | (not reflect), np.sign(np.linalg.det(left @ right)), 1.0)
        left[..., -1] *= sign[..., None]
        singular_values[..., -1] *= sign
        matrix = left @ right
        if kind == "similarity":
            source_sum_of_squares = np.einsum("...p,...pd,...pd->...", weight, source, source)
            matrix *= (
                singular_values.sum(-1) / np.where(is_determined, source_sum_of_squares, 1.0)
            )[..., None, None]
    matrix = np.where(is_determined[..., None, None], matrix, np.nan)
    return Transform(matrix, target_mean - _apply_matrix(matrix, source_mean))


def validate_transform_kind(kind: str) -> None:
    """Raise `InputError` unless `kind` names a family of transforms.

    Parameters
    ----------
    kind : str
        Expected to be one of `TRANSFORM_KINDS`.
    """
    if kind not in TRANSFORM_KINDS:
        raise InputError(
            f"`kind` must be one of {', '.join(TRANSFORM_KINDS)}, got {kind!r}",
            parameter="kind",
            value=kind,
        )


def _center_points(points: Array, weight: Array) -> tuple[Array, Array]:
    """Return the centered points (zero where `weight` is zero) and their weighted mean."""
    has_weight = weight[..., None] > 0
    points = np.where(has_weight, points, 0.0)
    total_weight = weight.sum(-1, keepdims=True)
    # Dividing first makes the mean of a single point exact, and its variance exactly zero.
    normalized_weight = weight / np.where(total_weight > 0, total_weight, 1.0)
    mean = normalized_weight[..., None, :] @ points
    return np.where(has_weight, points - mean, 0.0), mean[..., 0, :]


def _apply_matrix(matrix: Array, vector: Array) -> Array:
    """Multiply matrices (..., D, D) by vectors (..., D)."""
    return (matrix @ vector[..., None])[..., 0]
