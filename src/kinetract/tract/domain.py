"""Domains of valid poses, defined by limits on the articulators and on the tasks."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Array
from .kinematics import evaluate_kinematics


@dataclass(frozen=True)
class Domain:
    """A set of valid poses.

    Attributes
    ----------
    articulators, tasks : tuple of (float, float)
        Lower and upper limit of each variable, in decimeters and radians.
    """

    articulators: tuple[tuple[float, float], ...]
    tasks: tuple[tuple[float, float], ...]

    def contains(self, poses: Array) -> np.ndarray:
        """Test which poses satisfy all limits.

        Parameters
        ----------
        poses : ndarray of shape (n_poses, 8)
            Articulator values in decimeters and radians.

        Returns
        -------
        ndarray of bool, shape (n_poses,)
            True inside the domain.
        """
        return _is_within_limits(poses, self.articulators) & _is_within_limits(
            evaluate_kinematics(poses)[0], self.tasks
        )

    def sample(self, pose_count: int, rng: np.random.Generator) -> Array:
        """Draw uniformly distributed poses by rejection sampling.

        Parameters
        ----------
        pose_count : int
            Number of poses.
        rng : numpy.random.Generator
            Source of randomness.

        Returns
        -------
        ndarray of shape (pose_count, 8)
            Articulator values in decimeters and radians.
        """
        low, high = np.transpose(self.articulators)
        poses = np.empty((0, len(low)))
        while len(poses) < pose_count:
            candidates = rng.uniform(low, high, (2 * (pose_count - len(poses)) + 16, len(low)))
            poses = np.concatenate([poses, candidates[self.contains(candidates)]])
        return poses[:pose_count]


def _is_within_limits(values: Array, limits: tuple[tuple[float, float], ...]) -> np.ndarray:
    """Flag the rows of `values` in which every column is within its limits."""
    low, high = np.transpose(limits)
    return np.asarray(np.all((values >= low) & (values <= high), axis=1))


_UNBOUNDED = (-np.inf, np.inf)

DOMAINS = {
    # The upper limits on TBCD and TTCD exclude the singularities of TBCL and TTCL.
    "speech": Domain(
        articulators=(
            (0.08, 0.14),
            (1.22, 1.34),
            (-0.04, 0.02),
            (-0.04, 0.12),
            (0.65, 0.85),
            (-0.36, -0.02),
            (0.18, 0.42),
            (-0.5, 1.15),
        ),
        tasks=(_UNBOUNDED, (-0.03, np.inf), (0.0, 3.5), (-0.03, 0.18), (-0.35, 2.3), (-0.03, 0.36)),
    ),
    # Planned /r/ shortens the blade and raises the tip, and overlapping words widen other ranges.
    "planned": Domain(
        articulators=(
            (0.08, 0.14),
            (1.22, 1.34),
            (-0.05, 0.02),
            (-0.09, 0.16),
            (0.63, 0.91),
            (-0.38, 0.0),
            (0.02, 0.48),
            (-0.55, 1.5),
        ),
        tasks=(_UNBOUNDED, (-0.05, np.inf), (0.0, 3.6), (-0.04, 0.19), (-0.5, 2.3), (-0.06, 0.38)),
    ),
    "benchmark": Domain(
        articulators=(
            (0.08, 0.14),
            (1.22, 1.34),
            (-0.04, 0.02),
            (-0.03, 0.09),
            (0.68, 0.85),
            (-0.34, -0.05),
            (0.24, 0.40),
            (-0.3, 0.7),
        ),
        tasks=(
            _UNBOUNDED,
            (-0.02, np.inf),
            (0.0, np.pi),
            (-0.02, 0.17),
            (0.0, np.pi),
            (-0.02, 0.30),
        ),
    ),
}
