"""Which missing points of contours are filled, and which lie beyond the tongue."""

import numpy as np

from ...data.arrays import Array
from .estimation import get_observed_mask
from .fan import detect_fan, find_tongue_rays
from .predictor import Predictor

# An end stops at a step along a ray of this many ray spacings, where the ray grazes the tongue.
_MAX_RADIAL_STEP = 3.0


def fill_gaps(predictor: Predictor, points: Array, model_fractions: Array) -> tuple[Array, Array]:
    """Impute missing points; on a fan, only those on rays that intersect the tongue.

    Parameters
    ----------
    predictor : Predictor
        Model in the frame and point order of `points`.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours with point correspondence; NaN marks a missing point.
    model_fractions : ndarray of shape (n_points,)
        Fraction of the model's training contours in which each point is observed.

    Returns
    -------
    filled, std : ndarray of shape (n_contours, n_points, n_dims)
        The contours, and their standard deviations: 0 where observed, and NaN where not filled.
    """
    if (fan := detect_fan(points)) is None:
        return predictor.imputer.impute_points(predictor.mixture, points)
    is_observed, is_on_fan = get_observed_mask(points), ~fan.flag_off_rays(points)
    counts = is_observed[is_on_fan].sum(axis=0)
    is_tongue = find_tongue_rays(np.maximum(counts / counts.max(), model_fractions))
    is_used = is_observed & is_tongue & is_on_fan[:, None]
    filled, std = predictor.imputer.impute_points(
        predictor.mixture, np.where(is_used[..., None], points, np.nan), fan
    )
    radii = fan.compute_radii(filled)[..., 0]
    is_steep = np.abs(np.diff(radii)) > _MAX_RADIAL_STEP * fan.angular_step * radii[:, 1:]
    is_beyond = ~is_tongue | _flag_beyond_end(is_used, is_steep)
    is_beyond |= _flag_beyond_end(is_used[:, ::-1], is_steep[:, ::-1])[:, ::-1]
    filled[is_beyond] = std[is_beyond] = np.nan
    filled[is_observed], std[is_observed] = points[is_observed], 0.0
    return filled, std


def _flag_beyond_end(is_observed: np.ndarray, is_steep: np.ndarray) -> np.ndarray:
    """Flag the trailing points that are reached by or after a steep step, even a measured one."""
    is_trailing = ~np.logical_or.accumulate(is_observed[:, ::-1], axis=1)[:, ::-1]
    is_stop = np.pad(is_steep, ((0, 0), (1, 0))) | np.pad(is_steep[:, :-1], ((0, 0), (2, 0)))
    return np.logical_or.accumulate(is_trailing & is_stop, axis=1)
