"""The CASY vocal tract as a map from articulators to formants."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..data.archive import Stored
from ..data.arrays import Array
from ..data.errors import InputError
from .acoustics import MIN_AREA, analyze_poses
from .jacobian_fit import DISPLACEMENTS, fit_jacobian
from .kinematics import ARTICULATOR_FACTORS, ARTICULATORS
from .vocal_tract import VocalTract, get_velum_openings, to_model_units

MAX_FORMANTS = 6
_BATCH_SIZE = 2048


class AreaFunction(NamedTuple):
    """The cross-sectional area along the tract.

    Attributes
    ----------
    positions, areas : ndarray of shape (n_poses, n_sections)
        Distance from the glottis (mm) and area (mm²) of each section, padded with NaN.
    """

    positions: Array
    areas: Array


class Formants(Stored):
    """Forward map from the articulators of `VocalTract` to formant frequencies in Hz.

    The inputs are LX, JA, UY, LY, CL, CA, TL and TA, in millimeters and degrees. If the input table
    has an NA column, it lowers the velum into the oral tract; there is no nasal branch.

    Parameters
    ----------
    count : int, default 3
        Number of formants, from 1 to 6.
    through_closure : bool, default False
        If False, a closed tract gives NaN. If True, it gives TADA's values, which assume an opening
        of 0.1 mm².

    Examples
    --------
    >>> import kinetract as kt
    >>> kt.Formants().predict(kt.VocalTract().neutral).round().tolist()
    [[518.0, 1706.0, 2564.0]]
    """

    exact = True
    input_names = ARTICULATORS

    def __init__(self, *, count: int = 3, through_closure: bool = False) -> None:
        self.count = count
        self.through_closure = through_closure
        self.check_state()

    def check_state(self) -> None:
        """Raise `InputError` if `count` is invalid."""
        if not isinstance(self.count, int | np.integer) or not 1 <= self.count <= MAX_FORMANTS:
            raise InputError(
                f"`count` must be an integer from 1 to {MAX_FORMANTS}, got {self.count!r}",
                parameter="count",
                value=self.count,
            )

    @property
    def output_names(self) -> tuple[str, ...]:
        """The formant names: F1, F2 and so on."""
        return tuple(f"F{index + 1}" for index in range(self.count))

    @property
    def neutral(self) -> Array:
        """The neutral pose of `VocalTract`, of shape (8,), in millimeters and degrees."""
        return VocalTract().neutral

    def sample(self, n: int, *, seed: int | None = 0) -> Array:
        """Draw random poses from the speech domain of `VocalTract`. Some of them are closed.

        Parameters
        ----------
        n : int
            Number of poses.
        seed : int or None, default 0
            Random seed.

        Returns
        -------
        ndarray of shape (n, 8)
            Poses in millimeters and degrees.
        """
        return VocalTract().sample(n, seed=seed)

    def predict(self, X: ArrayLike) -> Array:
        """Compute the formants.

        Parameters
        ----------
        X : array-like of shape (n_poses, 8)
            Poses in millimeters and degrees.

        Returns
        -------
        ndarray of shape (n_poses, count)
            Frequencies in Hz; NaN for a closed tract, unless `through_closure` is set.
        """
        return self._mask_closures(*self.sound(X))

    def jacobian(self, X: ArrayLike) -> Array:
        """Estimate the Jacobian from displacements of 1 mm or degree around each pose.

        The formants are discontinuous wherever a section or tube is added. The exact derivative
        would omit these steps, and a small finite difference would be very large at them.

        Parameters
        ----------
        X : array-like of shape (n_poses, 8)
            Poses in millimeters and degrees.

        Returns
        -------
        ndarray of shape (n_poses, count, 8)
            Hz per millimeter or degree; NaN where `predict` is NaN.
        """
        poses, velum = _prepare_inputs(X)
        center_formants = self._mask_closures(*self._compute_formants(poses, velum))
        jacobians = np.full((len(poses), self.count, len(ARTICULATORS)), np.nan)
        valid_rows = np.flatnonzero(np.isfinite(center_formants[:, 0]))
        batch_size = _BATCH_SIZE // len(DISPLACEMENTS)
        for start in range(0, len(valid_rows), batch_size):
            rows = valid_rows[start : start + batch_size]
            displaced_poses = (poses[rows, None] + DISPLACEMENTS * ARTICULATOR_FACTORS).reshape(
                -1, DISPLACEMENTS.shape[1]
            )
            formants, _ = self._compute_formants(
                displaced_poses, velum[rows].repeat(len(DISPLACEMENTS))
            )
            changes = (
                formants.reshape(len(rows), len(DISPLACEMENTS), -1) - center_formants[rows, None]
            )
            jacobians[rows] = fit_jacobian(changes.transpose(0, 2, 1))
        return jacobians

    def closed(self, X: ArrayLike) -> np.ndarray:
        """Detect closures.

        Parameters
        ----------
        X : array-like of shape (n_poses, 8)
            Poses in millimeters and degrees.

        Returns
        -------
        ndarray of bool, shape (n_poses,)
            True if any section has an area of 0.1 mm² or less.
        """
        return self.sound(X)[1]

    def outside(self, X: ArrayLike) -> np.ndarray:
        """Flag poses outside the domain of the map.

        Parameters
        ----------
        X : array-like of shape (n_poses, 8)
            Poses in millimeters and degrees.

        Returns
        -------
        ndarray of bool, shape (n_poses,)
            True if the pose has no formants or is outside the speech domain.
        """
        return np.asarray(np.isnan(self.predict_inside(X)).any(axis=1))

    def predict_inside(self, X: ArrayLike) -> Array:
        """Compute `predict` and `outside` in a single pass.

        Parameters
        ----------
        X : array-like of shape (n_poses, 8)
            Poses in millimeters and degrees.

        Returns
        -------
        ndarray of shape (n_poses, count)
            Frequencies in Hz; NaN for a pose that is `outside`.
        """
        formants = self.predict(X)
        formants[VocalTract().outside(X) | np.isnan(formants).any(axis=1)] = np.nan
        return formants

    def area_function(self, X: ArrayLike) -> AreaFunction:
        """Compute the area function.

        Parameters
        ----------
        X : array-like of shape (n_poses, 8)
            Poses in millimeters and degrees.

        Returns
        -------
        AreaFunction
            `positions` (mm) and `areas` (mm²), each of shape (n_poses, n_sections).
        """
        _, positions, areas = analyze_poses(*_prepare_inputs(X), 0)
        is_used = np.isfinite(areas).any(axis=0)
        return AreaFunction(positions[:, is_used], areas[:, is_used])

    def sound(self, X: Any) -> tuple[Array, np.ndarray]:
        """Compute TADA's formants and detect closures in a single pass.

        Parameters
        ----------
        X : array-like of shape (n_poses, 8)
            Poses in millimeters and degrees.

        Returns
        -------
        formants : ndarray of shape (n_poses, count)
            Frequencies in Hz, also for a closed tract.
        closed : ndarray of bool, shape (n_poses,)
            True for a closed tract.
        """
        return self._compute_formants(*_prepare_inputs(X))

    def _mask_closures(self, formants: Array, closed: np.ndarray) -> Array:
        """Replace the formants of closed poses by NaN, unless `through_closure` is set."""
        return formants if self.through_closure else np.where(closed[:, None], np.nan, formants)

    def _compute_formants(self, poses: Array, velum: Array) -> tuple[Array, np.ndarray]:
        """Return the formants and closure flags of poses in decimeters and radians."""
        formants, closed = np.empty((len(poses), self.count)), np.empty(len(poses), dtype=bool)
        for start in range(0, len(poses), _BATCH_SIZE):
            rows = slice(start, start + _BATCH_SIZE)
            formants[rows], _, areas = analyze_poses(poses[rows], velum[rows], self.count)
            closed[rows] = (areas <= MIN_AREA).any(axis=1)
        return formants, closed

    def __repr__(self) -> str:
        return f"Formants(count={self.count}, through_closure={self.through_closure})"


def _prepare_inputs(X: ArrayLike) -> tuple[Array, Array]:
    """Return the poses in decimeters and radians, and their velum openings."""
    poses = to_model_units(X)
    return poses, get_velum_openings(X, None, len(poses))
