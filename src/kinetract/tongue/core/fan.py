"""Contours on the fixed rays of an ultrasound fan, where each point has only a radius."""

from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from .estimation import get_observed_mask, select_evenly_spaced_indices
from .gaussian import Gaussian

_MAX_SAMPLE_COUNT, _MAX_PAIR_COUNT, _MIN_RAY_COUNT = 200, 9, 6
# Tolerated RMS distance from the rays, as a fraction of the distance between adjacent rays. It
# admits rounded coordinates. One or two contours are weaker evidence, and need a closer fit.
_TOLERANCE, _STRICT_TOLERANCE = 0.05, 0.005
# Radii must vary this many times more than points deviate from their rays.
_MIN_ANISOTROPY = 10.0
_MAX_TANGENTIAL_RATIO = 3 / _MIN_ANISOTROPY
_MAX_PRETEST_POINTS = 16
_MIN_INLIER_FRACTION = 0.4
# Fractions of the contours in which a ray is observed: for the tongue's body, and for its ends.
_MIN_BODY_FRACTION, _MIN_END_FRACTION = 0.1, 0.05


class Fan(NamedTuple):
    """The rays of an ultrasound fan.

    Attributes
    ----------
    origin : ndarray of shape (2,)
        Intersection of the rays.
    directions : ndarray of shape (n_points, 2)
        Unit vector of each ray.
    """

    origin: Array
    directions: Array

    @property
    def angular_step(self) -> float:
        """The median angle between adjacent rays, in radians."""
        return float(np.median(np.linalg.norm(np.diff(self.directions, axis=0), axis=1)))

    def compute_radii(self, points: Array) -> Array:
        """Convert points to distances from the origin.

        Parameters
        ----------
        points : ndarray of shape (..., n_points, 2)
            Contours; NaN marks a missing point.

        Returns
        -------
        ndarray of shape (..., n_points, 1)
            The radii, as one-dimensional contours.
        """
        return np.asarray(np.linalg.norm(points - self.origin, axis=-1, keepdims=True))

    def project_gaussian(self, gaussian: Gaussian) -> Gaussian:
        """Compute the distribution of the radii.

        Parameters
        ----------
        gaussian : Gaussian
            Distribution of 2D contours.

        Returns
        -------
        Gaussian
            Distribution of the one-dimensional contours that `compute_radii` returns.
        """
        n_points = len(self.directions)
        blocks = gaussian.covariance.reshape(n_points, 2, n_points, 2)
        covariance = np.einsum("pi,piqj,qj->pq", self.directions, blocks, self.directions)
        return Gaussian(self.compute_radii(gaussian.mean), covariance)

    def compute_offsets(self, points: Array) -> Array:
        """Compute each contour's RMS distance from the rays, in units of the ray spacing.

        Parameters
        ----------
        points : ndarray of shape (n_contours, n_points, 2)
            Contours; NaN marks a missing point.

        Returns
        -------
        ndarray of shape (n_contours,)
            The distances; 0 for an empty contour.
        """
        angles = np.angle(_convert_to_complex(points - self.origin) / (self.directions @ [1, 1j]))
        counts = np.maximum(np.isfinite(angles).sum(axis=1), 1)
        return np.asarray(np.sqrt(np.nansum(angles**2, axis=1) / counts) / self.angular_step)

    def flag_off_rays(self, points: Array) -> np.ndarray:
        """Flag contours that do not lie on the rays, such as those of a corrupt recording.

        Parameters
        ----------
        points : ndarray of shape (n_contours, n_points, 2)
            Contours; NaN marks a missing point.

        Returns
        -------
        ndarray of bool, shape (n_contours,)
            True for contours in another coordinate frame.
        """
        return self.compute_offsets(points) > 3 * _TOLERANCE


def detect_fan(points: Array) -> Fan | None:
    """Detect whether each point index is confined to one ray from a common origin.

    A single contour is on a fan if its points are at equal angular steps from some origin.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point. A minority may be off the rays.

    Returns
    -------
    Fan or None
        The rays, in the frame of `points`. Those of unobserved points are interpolated.
    """
    points = points[get_observed_mask(points).sum(axis=1) >= _MIN_RAY_COUNT]
    if points.shape[2] != 2 or not len(points):
        return None
    sample = points[select_evenly_spaced_indices(len(points), _MAX_SAMPLE_COUNT)]
    if len(sample) == 1:
        fan = _fit_directions(sample, _fit_equiangular_origin(sample[0]), equiangular=True)
        return fan if fan and fan.compute_offsets(sample)[0] < _STRICT_TOLERANCE else None
    # Any two contours determine the origin, so some pair is free of corrupt ones.
    first_rows = select_evenly_spaced_indices(len(sample), _MAX_PAIR_COUNT)
    pairs = sample[np.column_stack([first_rows, (first_rows + len(sample) // 3 + 1) % len(sample)])]
    # With many points, the full test is a small part of any analysis, and is never skipped.
    if points.shape[1] <= _MAX_PRETEST_POINTS and not _has_radial_motion(sample, pairs):
        return None
    candidates = [fan for pair in pairs if (fan := _fit_directions(sample, _intersect_rays(pair)))]
    if not candidates:
        return None
    offsets = min((fan.compute_offsets(sample) for fan in candidates), key=np.median)
    inliers = sample[offsets <= 3 * max(np.quantile(offsets, _MIN_INLIER_FRACTION), _TOLERANCE)]
    if (fan := _fit_directions(inliers, _intersect_rays(inliers))) is None:
        return None
    log_radii = np.log(fan.compute_radii(inliers)[:, get_observed_mask(inliers).any(axis=0), 0])
    radial_variation = np.sqrt(np.nanmean((log_radii - np.nanmean(log_radii, axis=0)) ** 2))
    tolerance = min(
        _TOLERANCE if len(inliers) > 2 else _STRICT_TOLERANCE,
        radial_variation / fan.angular_step / _MIN_ANISOTROPY,
    )
    return fan if np.sqrt(np.mean(fan.compute_offsets(inliers) ** 2)) < tolerance else None


def find_tongue_rays(observed_fractions: Array) -> np.ndarray:
    """Find the range of rays that intersect the tongue.

    The range spans the long runs of frequently observed rays. A short run beyond a gap is another
    structure, such as the edge of the jaw's shadow.

    Parameters
    ----------
    observed_fractions : ndarray of shape (n_points,)
        Fraction of the contours in which each ray has a point.

    Returns
    -------
    ndarray of bool, shape (n_points,)
        True from the first ray of the tongue to the last.
    """
    fractions = observed_fractions / observed_fractions.max()
    indices = np.flatnonzero(fractions >= _MIN_BODY_FRACTION)
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)
    longest_run = max(runs, key=len)
    body = np.concatenate([run for run in runs if len(run) >= len(longest_run) / 3])
    is_end = (fractions >= _MIN_END_FRACTION) & (fractions < _MIN_BODY_FRACTION)
    start = body[0] - np.cumprod(is_end[: body[0]][::-1]).sum()
    stop = body[-1] + 1 + np.cumprod(is_end[body[-1] + 1 :]).sum()
    return np.isin(np.arange(len(fractions)), np.arange(start, stop))


def _convert_to_complex(points: Array) -> np.ndarray:
    return np.ascontiguousarray(points, dtype=np.float64).view(np.complex128)[..., 0]


def _has_radial_motion(points: Array, pairs: Array) -> bool:
    """Test quickly whether points move mostly radially about the origin of some pair.

    This rejects most flesh-point data at a small fraction of the cost of fitting rays.
    """
    first, second = _convert_to_complex(pairs).swapaxes(0, 1)
    is_observed = np.isfinite(second - first)
    first_observed, steps = np.where(is_observed, [first, second - first], 0)
    # The least-squares intersection o of the steps' lines solves a o - b conj(o) = 2 c.
    a, b = np.vecdot(steps, steps), (steps * steps).sum(axis=1)
    c = 1j * np.vecdot((steps.conj() * first_observed).imag, steps)
    with np.errstate(invalid="ignore", divide="ignore"):
        origins = (2 * (a * c + b * c.conj()) / (a * a - b * b.conj()))[:, None, None]
        ratios = (_convert_to_complex(points) - origins) / (first[:, None] - origins)
        squares = np.square([np.angle(ratios), np.log(np.abs(ratios))])
    tangential, radial = np.fmax(squares, 0).sum(axis=-1)
    is_radial = tangential <= _MAX_TANGENTIAL_RATIO**2 * radial
    return bool(is_radial.sum(axis=1).max() / len(points) >= _MIN_INLIER_FRACTION)


def _intersect_rays(points: Array) -> Array:
    """Return the least-squares intersection of the principal axes of each point's positions."""
    points = points[:, get_observed_mask(points).sum(axis=0) > 1]
    if points.shape[1] < _MIN_RAY_COUNT:
        return np.full(2, np.nan)
    centers = np.nanmean(points, axis=0)
    deviations = np.nan_to_num(points - centers)
    variances, axes = np.linalg.eigh(np.einsum("npi,npj->pij", deviations, deviations))
    normals = axes[..., 0] * np.sqrt(variances[:, 1:])
    origin, _, rank, _ = np.linalg.lstsq(normals, np.sum(normals * centers, axis=1), rcond=1e-3)
    return origin if rank == 2 else np.full(2, np.nan)


def _fit_equiangular_origin(contour: Array) -> Array:
    """Return the origin from which the points of one contour are nearest to equal angular steps."""
    from scipy.optimize import least_squares

    (indices,) = get_observed_mask(contour).nonzero()
    positions = _convert_to_complex(contour[indices])

    def compute_residuals(origin: Array) -> Array:
        angles = np.unwrap(np.angle(positions - complex(*origin)))
        step, intercept = np.polyfit(indices, angles, 1)
        return np.asarray((angles - intercept) / step - indices)

    chord = positions[-1] - positions[0]
    starts = positions.mean() + np.array([0.7j, -0.7j]) * chord
    fits = [least_squares(compute_residuals, [z.real, z.imag], max_nfev=30) for z in starts]
    return np.asarray(min(fits, key=lambda fit: fit.cost).x)


def _fit_directions(points: Array, origin: Array, *, equiangular: bool = False) -> Fan | None:
    """Return the rays through the median angles, or None unless these are in order."""
    if not np.isfinite(origin).all():
        return None
    (indices,) = get_observed_mask(points).any(axis=0).nonzero()
    offsets = _convert_to_complex(points[:, indices] - origin)
    axis_angle = np.angle(np.nansum(offsets))
    angles = np.nanmedian(np.angle(offsets * np.exp(-1j * axis_angle)), axis=0) + axis_angle
    steps = np.diff(angles) / np.diff(indices)
    step, all_indices = np.median(steps), np.arange(points.shape[1])
    # A rarely observed ray may have only corrupt points, which break the order.
    deviations = angles - step * indices
    is_regular = np.abs(deviations - np.median(deviations)) < abs(step) * max(len(indices) / 10, 1)
    if np.mean(steps * step > 0) < 0.9 or not is_regular.any():
        return None
    angles = (
        np.polyval(np.polyfit(indices, angles, 1), all_indices)
        if equiangular
        else step * all_indices
        + np.interp(all_indices, indices[is_regular], deviations[is_regular])
    )
    return Fan(origin, np.column_stack([np.cos(angles), np.sin(angles)]))
