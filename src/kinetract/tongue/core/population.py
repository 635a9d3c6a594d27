"""Between-speaker and within-speaker variation, and the built-in reference population."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...data.archive import Stored, read_archive
from ...data.arrays import Array
from ...geometry.resampling import compute_spline_weights
from .gaussian import Gaussian

REFERENCE_FILE = Path(__file__).with_name("reference") / "population.ktm"


@dataclass(frozen=True, eq=False)
class Population(Stored):
    """The distribution of contours across speakers, after similarity registration.

    Contours are in mm, ordered from root to tip, with y up and the tip toward +x.

    Attributes
    ----------
    mean : ndarray of shape (n_points, n_dims)
        Mean contour.
    within_covariance : ndarray of shape (n_points * n_dims, n_points * n_dims)
        Covariance of one speaker's contours about that speaker's mean.
    between_covariance : ndarray of shape (n_points * n_dims, n_points * n_dims)
        Covariance of the speaker means.
    log_size_std : float
        Standard deviation of the logarithm of speaker size.
    fan : Population or None
        The distribution for contours on the fixed rays of an ultrasound fan, which cover less of
        the tongue and are not flesh points.
    """

    mean: Array
    within_covariance: Array
    between_covariance: Array
    log_size_std: float
    fan: Population | None = None

    def interpolate_points(self, positions: Array) -> Population:
        """Interpolate the population at other positions along the contour.

        Parameters
        ----------
        positions : ndarray of shape (n_positions,)
            From 0 at the first point to 1 at the last.

        Returns
        -------
        Population
            The population with one point per position.
        """
        weights = compute_spline_weights(np.linspace(0, 1, len(self.mean)), positions)
        within, between = (
            Gaussian(self.mean, covariance).marginalize(weights)
            for covariance in (self.within_covariance, self.between_covariance)
        )
        return replace(
            self,
            mean=within.mean,
            within_covariance=within.covariance,
            between_covariance=between.covariance,
        )


@functools.cache
def load_reference_population() -> Population:
    """Load the built-in population.

    Returns
    -------
    Population
        The cached 11-point population.
    """
    population = read_archive(REFERENCE_FILE)
    assert isinstance(population, Population)
    return population
