"""The palate and the pharynx wall as constraints on predicted contours."""

from dataclasses import dataclass

import numpy as np

from ...data.archive import Stored
from ...data.arrays import Array
from ...data.errors import InputError
from ..core.estimation import get_observed_mask
from .anatomy import load_reference_anatomy

# Rows: the wall's longitudinal direction, and the direction from the tongue into the wall.
_AXES = {"palate": [[1.0, 0.0], [0.0, 1.0]], "pharynx": [[0.0, 1.0], [-1.0, 0.0]]}
_BIN_WIDTH_MM = 1.0
_MAX_ITERATIONS = 8
_CONTACT_TOLERANCE_MM = 0.02
# A trace is rejected if sensors penetrate it this deeply in more than this fraction of frames.
_MAX_PENETRATION_MM, _MAX_PENETRATING_FRACTION = 3.0, 0.1
_SIZE_FACTOR_RANGE = (0.9, 1.25)


@dataclass(frozen=True, eq=False)
class Wall(Stored):
    """A traced boundary, stored as a height function. It has no effect beyond its ends.

    Attributes
    ----------
    name : {"palate", "pharynx"}
        The traced structure.
    axes : ndarray of shape (2, 2)
        Rows: the longitudinal direction, and the direction from the tongue into the wall.
    positions, heights : ndarray of shape (n_trace_points,)
        Coordinates of the trace on these two axes, in mm, by increasing position.
    """

    name: str
    axes: Array
    positions: Array
    heights: Array

    @classmethod
    def from_trace(cls, name: str, trace: Array, *, anterior_sign: float = 1.0) -> Wall:
        """Build a wall from a trace.

        Parameters
        ----------
        name : {"palate", "pharynx"}
            The traced structure.
        trace : ndarray of shape (n_trace_points, 2)
            Points in mm. Non-finite points are ignored.
        anterior_sign : float, default=1.0
            Sign of x toward the lips.

        Returns
        -------
        Wall
            The trace, reduced to at most one point per mm.
        """
        trace = np.asarray(trace, dtype=np.float64)
        if trace.ndim != 2 or trace.shape[1] != 2:
            raise InputError(
                f"`{name}` must have shape (n_points, 2), got {trace.shape}",
                parameter=name,
                value=trace.shape,
            )
        axes = np.array(_AXES[name]) * [anterior_sign, 1]
        positions, heights = axes @ trace[np.isfinite(trace).all(axis=1)].T
        # Where a trace has several heights at one position, keep the outermost.
        height_order = np.argsort(-heights, kind="stable")
        kept_indices = height_order[
            np.unique(positions[height_order] // _BIN_WIDTH_MM, return_index=True)[1]
        ]
        if len(kept_indices) < 2:
            raise InputError(
                f"`{name}` must have at least 2 distinct points, got {len(kept_indices)}; check "
                "the trace",
                parameter=name,
                value=len(kept_indices),
            )
        return cls(name, axes, positions[kept_indices], heights[kept_indices])

    @property
    def contains_training_data(self) -> bool:
        """Always True: a wall is the speaker's measured trace."""
        return True

    def compute_penetration(self, points: Array) -> Array:
        """Compute how deeply points penetrate the wall.

        Parameters
        ----------
        points : ndarray of shape (..., 2)
            Positions in mm.

        Returns
        -------
        ndarray of shape (...)
            Depth in mm: negative on the tongue's side, and -inf for points that are missing or
            beyond the ends of the wall.
        """
        positions, heights = (points.reshape(-1, 2) @ self.axes.T).T
        depths = heights - np.interp(
            positions, self.positions, self.heights, left=np.inf, right=np.inf
        )
        return np.fmax(depths, -np.inf).reshape(points.shape[:-1])

    def estimate_size_factor(self, mean: Array) -> float:
        """Estimate an unseen speaker's tongue size from this pharynx wall.

        Parameters
        ----------
        mean : ndarray of shape (n_points, 2)
            Mean contour in mm, tip first.

        Returns
        -------
        float
            The scale factor that puts the root at the reference speakers' mean distance from the
            wall, clipped to [0.9, 1.25].
        """
        positions, heights = self.axes @ mean.T
        posterior_index = heights.argmax()
        depth = (
            np.interp(positions[posterior_index], self.positions, self.heights)
            - load_reference_anatomy().pharynx_width
            - heights[0]
        )
        return float(np.clip(depth / (heights[posterior_index] - heights[0]), *_SIZE_FACTOR_RANGE))

    def check_sensors(self, sensors: Array, source: str) -> None:
        """Reject a trace that the sensors often penetrate.

        Parameters
        ----------
        sensors : ndarray of shape (n_frames, n_sensors, 2)
            Positions in mm.
        source : str
            Name of the recording, for the error message.

        Raises
        ------
        InputError
            If a sensor is more than 3 mm beyond the trace in over 10% of frames.
        """
        has_data = get_observed_mask(sensors).any(axis=1)
        fraction = np.mean(
            self.compute_penetration(sensors[has_data]).max(axis=1) > _MAX_PENETRATION_MM
        )
        if fraction > _MAX_PENETRATING_FRACTION:
            raise InputError(
                f"{source}: sensors penetrate the {self.name} by more than "
                f"{_MAX_PENETRATION_MM:g} mm in {fraction:.0%} of frames; check that the trace "
                "belongs to this speaker and has the recording's axes, or set `walls=False`",
                parameter="walls",
                value=True,
            )

    def constrain_contours(self, contours: Array, covariance: Array, tolerance: Array) -> None:
        """Deform contours in place so that they do not penetrate the wall.

        Each iteration conditions the contour on its deepest point lying on the wall. Any
        penetration that remains after the last iteration is clipped.

        Parameters
        ----------
        contours : ndarray of shape (n_frames, n_points, 2)
            Contours in mm, modified in place.
        covariance : ndarray of shape (2 * n_points, 2 * n_points)
            Their predictive covariance.
        tolerance : ndarray of shape (n_frames, n_points)
            Permitted penetration in mm, which allows for errors in the trace.
        """
        point_count = contours.shape[1]
        point_covariances = covariance.reshape(point_count, 2, point_count * 2)
        slopes = np.diff(self.heights) / np.diff(self.positions)
        rows = np.flatnonzero(
            (self.compute_penetration(contours) - tolerance > _CONTACT_TOLERANCE_MM).any(axis=1)
        )
        for _ in range(_MAX_ITERATIONS):
            depths = self.compute_penetration(contours[rows]) - tolerance[rows]
            is_penetrating = depths.max(axis=1) > _CONTACT_TOLERANCE_MM
            rows, depths = rows[is_penetrating], depths[is_penetrating]
            row_indices, deepest = np.arange(len(rows)), depths.argmax(axis=1)
            segment_indices = np.searchsorted(
                self.positions[1:-1], contours[rows, deepest] @ self.axes[0]
            )
            normals = self.axes[1] - slopes[segment_indices, None] * self.axes[0]
            directions = np.einsum("nd,ndq->nq", normals, point_covariances[deepest]).reshape(
                -1, point_count, 2
            )
            normal_variance = np.einsum("nd,nd->n", directions[row_indices, deepest], normals)
            contours[rows] -= (
                directions * (depths[row_indices, deepest] / normal_variance)[:, None, None]
            )
        remaining_depths = (self.compute_penetration(contours[rows]) - tolerance[rows]).clip(0)
        contours[rows] -= remaining_depths[..., None] * self.axes[1]
