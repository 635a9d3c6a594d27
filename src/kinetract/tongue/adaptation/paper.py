"""The tongue model of Qin and Carreira-Perpiñán (2009), and its affine adaptation.

The model is a map f from landmarks x to the whole contour y. Adaptation finds the transform g(p)
= A p + b from the new frame to the model's by minimizing one of

    F = sum |g(y) - f(g(x))|²        E = sum |y - g⁻¹(f(g(x)))|²
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ...data.arrays import Array
from ...data.errors import InputError
from ...geometry.transform import Transform
from ...maps.contract import ForwardMap
from .paper_maps import fit_paper_maps


@dataclass(frozen=True, eq=False)
class PaperModel:
    """The model of Qin and Carreira-Perpiñán (2009).

        y = g⁻¹(f(g(x)))

    where x holds the landmarks, y is the contour, and g applies to each point.

    Attributes
    ----------
    landmarks : ndarray of int, shape (n_landmarks,)
        Point indices of the landmarks.
    mapping : ForwardMap
        The map f, on flattened points.
    linear : ForwardMap
        The linear f, whose closed-form solution initializes every adaptation.
    transform : Transform
        The transform g, from the input frame to that of the training contours.

    Examples
    --------
    >>> contours = np.random.default_rng(0).normal(size=(60, 1, 2)) + [[0, 0], [5, 4], [9, 1]]
    >>> model = PaperModel.fit(contours, [0, 2], mapping="linear")
    >>> model.predict([[[1.0, 1.0], [10.0, 2.0]]]).round(3)[0, 1]
    array([6., 5.])
    """

    landmarks: np.ndarray
    mapping: ForwardMap
    linear: ForwardMap
    transform: Transform

    @classmethod
    def fit(
        cls,
        contours: ArrayLike,
        landmarks: Sequence[int] | np.ndarray,
        *,
        groups: ArrayLike | None = None,
        mapping: Literal["best", "linear", "rbf"] = "best",
    ) -> PaperModel:
        """Fit the model to the complete contours, tuning it by grouped cross-validation.

        Parameters
        ----------
        contours : array-like of shape (n_contours, n_points, n_dims)
            Training contours. Those with a missing point are excluded.
        landmarks : ndarray of int, shape (n_landmarks,)
            Point indices of the landmarks.
        groups : array-like of shape (n_contours,), optional
            Recording label of each contour. By default, folds are contiguous blocks of rows.
        mapping : {"best", "linear", "rbf"}, default="best"
            Type of f; "best" selects the one with the lower held-out error.

        Returns
        -------
        PaperModel
            The fitted model, with the identity transform.
        """
        points = np.asarray(contours, dtype=np.float64)
        is_complete = np.isfinite(points).all(axis=(1, 2))
        if not is_complete.any():
            raise InputError(
                "the 2009 model requires complete contours, but every contour has a missing point",
                parameter="contours",
                value=points.shape,
            )
        points, landmark_indices = points[is_complete], np.asarray(landmarks)
        maps = fit_paper_maps(
            _flatten_points(points[:, landmark_indices]),
            _flatten_points(points),
            None if groups is None else np.asarray(groups)[is_complete],
            with_bases=mapping != "linear",
        )
        name = next(iter(maps)) if mapping == "best" else mapping
        return cls(
            landmark_indices, maps[name], maps["linear"], Transform.identity(points.shape[2])
        )

    def predict(self, points: ArrayLike) -> Array:
        """Predict contours from landmarks.

        Parameters
        ----------
        points : array-like of shape (n_contours, n_landmarks, n_dims)
            Landmark coordinates.

        Returns
        -------
        ndarray of shape (n_contours, n_points, n_dims)
            Predicted contours.
        """
        transformed = self.transform(np.asarray(points))
        contours = self.mapping.predict(_flatten_points(transformed)).reshape(
            len(transformed), -1, transformed.shape[2]
        )
        return self.transform.inverse()(contours)

    def error(self, contours: ArrayLike) -> float:
        """Compute the paper's error measure.

        Parameters
        ----------
        contours : array-like of shape (n_contours, n_points, n_dims)
            Test contours.

        Returns
        -------
        float
            RMS distance over observed points other than landmarks, in contour units.
        """
        points = np.asarray(contours, dtype=np.float64)
        return compute_contour_error(
            self.predict(points[:, self.landmarks]), points, self.landmarks
        )

    def adapt(self, contours: ArrayLike, *, finish: bool = False) -> PaperModel:
        """Adapt the model by minimizing F: in closed form, then by BFGS if f is nonlinear.

        ``F = sum |g(y) - f(g(x))|²`` and ``E = sum |y - g⁻¹(f(g(x)))|²``.

        Parameters
        ----------
        contours : array-like of shape (n_contours, n_points, n_dims)
            New contours. Those with a missing landmark are excluded; other missing points are
            ignored.
        finish : bool, default=False
            Continue from the minimum of F, which rewards shrinking the tongue, to the minimum of E.

        Returns
        -------
        PaperModel
            A copy with the estimated transform.
        """
        points = np.asarray(contours, dtype=np.float64)
        points = points[np.isfinite(points[:, self.landmarks]).all(axis=(1, 2))]
        if not len(points):
            raise InputError(
                "the 2009 adaptation requires at least one contour with every landmark observed",
                parameter="contours",
                value=np.shape(contours),
            )
        # BFGS converges in far fewer steps on standardized points.
        center = np.nanmean(points, axis=(0, 1))
        scale = np.sqrt(np.nanmean((points - center) ** 2))
        standardization = Transform(np.eye(len(center)) / scale, -center / scale)
        objective = AdaptationObjective(standardization(points), self.landmarks, scale)
        parameters = objective.solve_closed_form(self.linear)
        if self.mapping is not self.linear:
            parameters = objective.minimize_error(self.mapping, parameters, in_new_frame=False)
        if finish:
            parameters = objective.minimize_error(self.mapping, parameters, in_new_frame=True)
        return replace(
            self, transform=Transform(parameters[:, :-1], parameters[:, -1]) @ standardization
        )

    def with_transform(self, transform: Transform) -> PaperModel:
        """Replace the transform.

        Parameters
        ----------
        transform : Transform
            From the frame of the new contours to that of the training contours.

        Returns
        -------
        PaperModel
            A copy with this transform.
        """
        return replace(self, transform=transform)


class AdaptationObjective:
    """The objectives F and E per observed point, as functions of the matrix [A b].

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    landmarks : ndarray of int, shape (n_landmarks,)
        Point indices of the landmarks.
    scale : float, default=1
        Length of one unit of `points`, in the unit in which E is measured.
    """

    def __init__(self, points: Array, landmarks: np.ndarray, scale: float = 1.0) -> None:
        self.is_observed = np.isfinite(points).all(axis=2, keepdims=True)
        self.y = np.where(self.is_observed, np.dstack([points, np.ones(points.shape[:2])]), 0.0)
        self.x = self.y[:, landmarks]
        self.scale = scale

    def solve_closed_form(self, linear: ForwardMap) -> Array:
        """Minimize F for a linear map, whose residuals are linear in [A b].

        Parameters
        ----------
        linear : ForwardMap
            The linear map f.

        Returns
        -------
        ndarray of shape (n_dims, n_dims + 1)
            The optimal [A b].
        """
        n_dims = self.y.shape[2] - 1
        constant_term = self._compute_residuals(linear, np.zeros((n_dims, n_dims + 1)))
        unit_matrices = np.eye(n_dims * (n_dims + 1)).reshape(-1, n_dims, n_dims + 1)
        design = np.column_stack(
            [
                (self._compute_residuals(linear, unit) - constant_term).ravel()
                for unit in unit_matrices
            ]
        )
        solution = np.linalg.lstsq(design, -constant_term.ravel())[0]
        return np.asarray(solution, dtype=np.float64).reshape(n_dims, -1)

    def minimize_error(self, f: ForwardMap, start: Array, *, in_new_frame: bool) -> Array:
        """Minimize F or E by BFGS.

        Parameters
        ----------
        f : ForwardMap
            Map from flattened landmarks to flattened contours.
        start : ndarray of shape (n_dims, n_dims + 1)
            Initial [A b].
        in_new_frame : bool
            Use E, the error in the frame of the new contours, instead of F.

        Returns
        -------
        ndarray of shape (n_dims, n_dims + 1)
            The optimal [A b].
        """
        from scipy.optimize import minimize

        def evaluate_flat(parameters: Array) -> tuple[float, Array]:
            value, gradient = self.evaluate(
                f, parameters.reshape(start.shape), in_new_frame=in_new_frame
            )
            return value, gradient.ravel()

        return minimize(evaluate_flat, start.ravel(), jac=True, method="BFGS").x.reshape(
            start.shape
        )

    def evaluate(
        self, f: ForwardMap, transform: Array, *, in_new_frame: bool
    ) -> tuple[float, Array]:
        """Evaluate F or E and its gradient.

        Parameters
        ----------
        f : ForwardMap
            Map from flattened landmarks to flattened contours.
        transform : ndarray of shape (n_dims, n_dims + 1)
            The matrix [A b].
        in_new_frame : bool
            Use E, the error in the frame of the new contours, instead of F.

        Returns
        -------
        value : float
            Mean squared error per observed point.
        gradient : ndarray of shape (n_dims, n_dims + 1)
            Its derivative with respect to [A b].
        """
        errors = self._compute_residuals(f, transform)
        residual_gradient, y = errors, self.y
        if in_new_frame:
            inverse_matrix = np.linalg.inv(transform[:, :-1]) * self.scale
            errors = errors @ inverse_matrix.T
            residual_gradient = errors @ inverse_matrix
            y = y - np.pad(errors / self.scale, [(0, 0), (0, 0), (0, 1)])
        input_gradient = _flatten_points(residual_gradient)[:, None] @ f.jacobian(
            _flatten_points(self.x @ transform.T)
        )
        gradient = np.einsum("npi,npj->ij", residual_gradient, y)
        gradient -= np.einsum(
            "nki,nkj->ij", input_gradient.reshape(len(y), -1, len(transform)), self.x
        )
        n_observed = self.is_observed.sum()
        return float((errors**2).sum() / n_observed), 2 * gradient / n_observed

    def _compute_residuals(self, f: ForwardMap, transform: Array) -> Array:
        """Return g(y) - f(g(x)), with 0 at missing points."""
        transformed = self.y @ transform.T
        return (
            transformed
            - f.predict(_flatten_points(self.x @ transform.T)).reshape(transformed.shape)
        ) * self.is_observed


def fit_pca_alignment(contours: ArrayLike, *, to: ArrayLike) -> Transform:
    """Match the centroid, principal axes and variances of two point sets (the paper's baseline).

    The sign of each axis is chosen to maximize the agreement of the mean contours.

    Parameters
    ----------
    contours, to : array-like of shape (n_contours, n_points, n_dims)
        Source and target contours; their counts may differ.

    Returns
    -------
    Transform
        From the source frame to the target frame.
    """
    point_sets = [np.asarray(values, dtype=np.float64) for values in (contours, to)]
    frames, means = [], []
    for points in point_sets:
        is_observed = np.isfinite(points).all(axis=2)
        variances, axes = np.linalg.eigh(np.cov(points[is_observed].T, bias=True))
        frames.append(Transform(axes * np.sqrt(variances), points[is_observed].mean(axis=0)))
        counts = is_observed.sum(axis=0)[:, None]
        means.append(np.nansum(frames[-1].inverse()(points), axis=0) / np.maximum(counts, 1))
    signs = np.where((means[0] * means[1]).sum(axis=0) < 0, -1.0, 1.0)
    return frames[1] @ Transform(np.diag(signs), 0 * signs) @ frames[0].inverse()


def compute_contour_error(predicted: ArrayLike, truth: ArrayLike, landmarks: ArrayLike) -> float:
    """Compute the RMS distance over observed points other than landmarks.

    Parameters
    ----------
    predicted : ndarray of shape (n_contours, n_points, n_dims)
        Predicted contours.
    truth : array-like of shape (n_contours, n_points, n_dims)
        Measured contours; NaN marks a missing point.
    landmarks : ndarray of int, shape (n_landmarks,)
        Point indices of the landmarks.

    Returns
    -------
    float
        The error, in contour units.
    """
    squared_errors = ((np.asarray(predicted) - np.asarray(truth)) ** 2).sum(axis=2)
    return float(np.sqrt(np.nanmean(np.delete(squared_errors, np.asarray(landmarks), axis=1))))


def _flatten_points(points: Array) -> Array:
    return points.reshape(len(points), -1)
