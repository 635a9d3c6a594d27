"""The CASY vocal tract as a map from articulators to constrictions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..data.archive import Stored
from ..data.arrays import Array
from ..data.errors import InputError
from ..maps.contract import validate_inputs
from .domain import DOMAINS
from .kinematics import (
    ARTICULATOR_FACTORS,
    ARTICULATORS,
    NEUTRAL,
    TASK_FACTORS,
    TASKS,
    evaluate_kinematics,
)


class Outline(NamedTuple):
    """The midsagittal outline of the tract.

    Attributes
    ----------
    upper, lower : ndarray of shape (..., n_vertices, 2)
        The walls from glottis to lips, in mm, with x anterior and y superior.
    """

    upper: Array
    lower: Array

    @property
    def tongue(self) -> Array:
        """The 35 vertices of the lower wall from the hyoid to the tongue tip."""
        return self.lower[..., 3:38, :]


class VocalTract(Stored):
    """Forward map from eight articulators to six constriction tasks, by the CASY model.

    The inputs are LX, JA, UY, LY, CL, CA, TL and TA, and the outputs are PRO, LA, TBCL, TBCD, TTCL
    and TTCD, in millimeters and degrees. A negative LA, TBCD or TTCD is a closure compressed beyond
    contact. TBCL and TTCL lie in (-90, 270].

    Attributes
    ----------
    input_factors, output_factors : ndarray of shapes (8,) and (6,)
        Multiply poses and tasks by these to obtain the published units: decimeters and radians.

    Examples
    --------
    >>> import kinetract as kt
    >>> tract = kt.VocalTract()
    >>> tract.predict(tract.neutral).round(1).tolist()
    [[9.1, 7.8, 121.7, 8.7, 26.2, 16.3]]
    >>> tract.jacobian(tract.sample(5)).shape
    (5, 6, 8)
    """

    exact = True
    input_names = ARTICULATORS
    output_names = TASKS
    input_factors = ARTICULATOR_FACTORS
    output_factors = TASK_FACTORS

    @property
    def neutral(self) -> Array:
        """The neutral pose, of shape (8,), in millimeters and degrees."""
        return NEUTRAL / ARTICULATOR_FACTORS

    def predict(self, X: ArrayLike) -> Array:
        """Compute the constriction tasks.

        Parameters
        ----------
        X : array-like of shape (n_poses, 8)
            Poses in millimeters and degrees.

        Returns
        -------
        ndarray of shape (n_poses, 6)
            Task values in millimeters and degrees.
        """
        return evaluate_kinematics(to_model_units(X))[0] / TASK_FACTORS

    def jacobian(self, X: ArrayLike) -> Array:
        """Compute the analytic Jacobian.

        Parameters
        ----------
        X : array-like of shape (n_poses, 8)
            Poses in millimeters and degrees.

        Returns
        -------
        ndarray of shape (n_poses, 6, 8)
            Derivative of each task with respect to each articulator.
        """
        jacobians = evaluate_kinematics(to_model_units(X))[1]
        jacobians *= ARTICULATOR_FACTORS / TASK_FACTORS[:, None]
        return jacobians

    def outside(self, X: ArrayLike) -> np.ndarray:
        """Flag poses outside the range of speech, which is the widest domain, "planned".

        Parameters
        ----------
        X : array-like of shape (n_poses, 8)
            Poses in millimeters and degrees.

        Returns
        -------
        ndarray of bool, shape (n_poses,)
            True outside the domain.
        """
        return ~DOMAINS["planned"].contains(to_model_units(X))

    def sample(self, n: int, *, seed: int | None = 0, domain: str = "speech") -> Array:
        """Draw random poses, uniformly distributed over a domain.

        Parameters
        ----------
        n : int
            Number of poses.
        seed : int or None, default 0
            Random seed.
        domain : {"speech", "planned", "benchmark"}, default "speech"
            "speech" covers vowels and stops. "planned" is wider, and covers the sentences of
            `plan_score`, with their /r/. "benchmark" is the narrowest.

        Returns
        -------
        ndarray of shape (n, 8)
            Poses in millimeters and degrees.
        """
        if domain not in DOMAINS:
            raise InputError(
                f"`domain` must be one of {', '.join(DOMAINS)}, got {domain!r}",
                parameter="domain",
                value=domain,
            )
        if n < 0:
            raise InputError(f"`n` must be non-negative, got {n}", parameter="n", value=n)
        return DOMAINS[domain].sample(n, np.random.default_rng(seed)) / ARTICULATOR_FACTORS

    def outline(self, pose: ArrayLike, *, velum: ArrayLike | None = None) -> Outline:
        """Compute the midsagittal outline.

        Parameters
        ----------
        pose : array-like of shape (8,) or (n_poses, 8)
            Poses in millimeters and degrees.
        velum : float or array-like of shape (n_poses,), optional
            Velum opening NA. Defaults to the NA column of `pose` if there is one, otherwise to 0.

        Returns
        -------
        Outline
            For one pose, `upper` has shape (57, 2) and `lower` (59 or 60, 2). For several, they
            have shapes (n_poses, 57, 2) and (n_poses, 60, 2): where the tongue hides the base of
            the lower teeth, the preceding vertex is repeated.
        """
        from .outline import compute_outlines  # Numba is slow to import

        poses = to_model_units(pose)
        upper, lower = compute_outlines(poses, get_velum_openings(pose, velum, len(poses)))
        if np.ndim(pose) == 2 or len(poses) != 1:
            return Outline(upper, lower)
        has_repeated_vertex = np.array_equal(lower[0, 54], lower[0, 55])
        return Outline(upper[0], np.delete(lower[0], [55] if has_repeated_vertex else [], axis=0))

    def __repr__(self) -> str:
        return "VocalTract()"


def to_model_units(X: ArrayLike) -> Array:
    """Validate poses and convert them to the units of the model's equations.

    Parameters
    ----------
    X : array-like of shape (n_poses, 8)
        Poses in millimeters and degrees.

    Returns
    -------
    ndarray of shape (n_poses, 8)
        Poses in decimeters and radians.
    """
    return validate_inputs(X, ARTICULATORS, len(ARTICULATORS)) * ARTICULATOR_FACTORS


def get_velum_openings(X: ArrayLike, velum: ArrayLike | None, pose_count: int) -> Array:
    """Return the velum opening NA of each pose.

    Parameters
    ----------
    X : array-like
        Poses. A table's NA column is used if `velum` is None.
    velum : float, array-like or None
        Explicit openings.
    pose_count : int
        Number of poses.

    Returns
    -------
    ndarray of shape (pose_count,)
        The openings; 0 if neither source has them.
    """
    if velum is None:
        velum = X.get("NA", 0.0) if hasattr(X, "get") else 0.0
    if np.size(velum) not in (1, pose_count):
        raise InputError(
            f"`velum` must have 1 value or one per pose ({pose_count}), got {np.size(velum)}",
            parameter="velum",
            value=np.size(velum),
        )
    return np.full(pose_count, np.ravel(velum), dtype=np.float64)
