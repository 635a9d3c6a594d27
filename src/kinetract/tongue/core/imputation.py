"""Imputation of missing contour points, such as those in an acoustic shadow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...data.archive import Stored
from ...data.arrays import Array
from ...geometry.resampling import compute_arc_length, interpolate_missing_points
from ...maps.bases import iterate_row_blocks
from .estimation import get_observed_mask, select_evenly_spaced_indices
from .fan import Fan
from .gaussian import Gaussian, add_jitter
from .inputs import resample_traces
from .mixture import condition_mixture
from .posterior import invert_covariance

# Prior standard deviation of the radii's differences, in units of the ray spacing, by order.
_DIFFERENCE_STDS = {2: 0.6, 3: 0.3}
# Standard deviation across a ray, relative to that along it. It keeps the regions two-dimensional.
_LATERAL_STD_RATIO = 0.05


@dataclass(frozen=True)
class Imputer(Stored):
    """Imputation by Gaussian conditioning, with corrections for overconfidence.

    A covariance estimated from few or dense contours underestimates the error in gaps.

    Attributes
    ----------
    smooth_variance_ratio : float
        Smooth variance to add, as a multiple of the median coordinate variance.
    spline_weight : float
        Weight of a cubic spline in gaps that have observed points on both sides.
    std_scale : float
        Calibration factor of the standard deviations.
    """

    smooth_variance_ratio: float = 0.0
    spline_weight: float = 0.0
    std_scale: float = 1.2

    def impute_points(
        self, components: Sequence[Gaussian], points: Array, fan: Fan | None = None
    ) -> tuple[Array, Array]:
        """Impute the missing points of contours with point correspondence.

        Parameters
        ----------
        components : sequence of Gaussian
            Distribution of the contours, as an equal mixture.
        points : ndarray of shape (n_contours, n_points, n_dims)
            Contours; NaN marks a missing point.
        fan : Fan, optional
            Rays on which the points lie. Only the radii are then imputed.

        Returns
        -------
        filled : ndarray of shape (n_contours, n_points, n_dims)
            Completed contours. Empty contours stay NaN.
        std : ndarray of shape (n_contours, n_points, n_dims)
            Standard deviation of each coordinate; 0 where observed.
        """
        if fan is not None:
            components = [fan.project_gaussian(component) for component in components]
        components = [
            component.add_smooth_covariance(self.smooth_variance_ratio) for component in components
        ]
        if fan is None:
            return self._impute(components, points)
        components = [_penalize_roughness(component, fan.angular_step) for component in components]
        radii, radial_std = self._impute(components, fan.compute_radii(points))
        is_observed = get_observed_mask(points)[..., None]
        return (
            np.where(is_observed, points, fan.origin + radii * fan.directions),
            radial_std * np.hypot(fan.directions, _LATERAL_STD_RATIO),
        )

    def _impute(self, components: Sequence[Gaussian], points: Array) -> tuple[Array, Array]:
        is_observed = get_observed_mask(points)
        filled, std = points.copy(), np.where(is_observed[..., None], 0.0, points * np.nan)
        (incomplete_rows,) = np.nonzero(is_observed.any(axis=1) & ~is_observed.all(axis=1))
        for block in iterate_row_blocks(
            len(incomplete_rows), components[0].mean.size * len(components) // 16
        ):
            rows = incomplete_rows[block]
            mean, variance = condition_mixture(components, points[rows])
            if self.spline_weight:
                mean += self.spline_weight * compute_spline_offset(points[rows], mean)
            posterior_std = self.std_scale * np.sqrt(variance)
            filled[rows] = np.where(is_observed[rows, :, None], points[rows], mean)
            std[rows] = np.where(is_observed[rows, :, None], 0.0, posterior_std)
        return filled, std

    def impute_traces(self, components: Sequence[Gaussian], points: Array) -> tuple[Array, Array]:
        """Impute the interior gaps of freehand traces, whose missing ends have unknown length.

        Parameters
        ----------
        components : sequence of Gaussian
            Distribution of the contours, as an equal mixture.
        points : ndarray of shape (n_contours, max_length, n_dims)
            Ordered traces; NaN marks a missing point or padding.

        Returns
        -------
        filled, std : ndarray of shape (n_contours, max_length, n_dims)
            Completed traces, and their standard deviations (0 where observed).
        """
        is_observed = get_observed_mask(points)
        filled, std = points.copy(), np.where(is_observed[..., None], 0.0, points * np.nan)
        resampled, is_reversed = resample_traces(points, len(components[0].mean))
        grid = np.linspace(0, 1, resampled.shape[1])
        trace_results = zip(
            compute_arc_length(points), *self.impute_points(components, resampled), strict=True
        )
        for row, (arc_length, imputed, imputed_std) in enumerate(trace_results):
            if np.isfinite(imputed).all():
                (observed_indices,) = is_observed[row].nonzero()
                missing_indices = np.setdiff1d(
                    np.arange(observed_indices[0], observed_indices[-1]), observed_indices
                )
                arc_fractions = np.interp(
                    missing_indices,
                    observed_indices,
                    arc_length[observed_indices] / arc_length[observed_indices[-1]],
                )
                arc_fractions = 1 - arc_fractions if is_reversed[row] else arc_fractions
                for target, values in ((filled, imputed), (std, imputed_std)):
                    target[row, missing_indices] = np.transpose(
                        [np.interp(arc_fractions, grid, coordinates) for coordinates in values.T]
                    )
        return filled, std


def mask_quarters(points: Array, quarter_indices: np.ndarray | None = None) -> Array:
    """Replace a contiguous quarter of each contour's observed points with NaN.

    Parameters
    ----------
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    quarter_indices : ndarray of int, shape (n_contours,), optional
        0, 1 or 2 for the first, middle or last quarter. Cycles through them by default.

    Returns
    -------
    ndarray of shape (n_contours, n_points, n_dims)
        A masked copy.
    """
    quarter_indices = np.arange(len(points)) % 3 if quarter_indices is None else quarter_indices
    is_observed = get_observed_mask(points)
    n_observed = is_observed.sum(axis=1, keepdims=True)
    n_masked = np.round(n_observed / 4)
    start = (n_observed - n_masked) * quarter_indices[:, None] // 2
    rank = is_observed.cumsum(axis=1) - 1
    return np.where(((rank >= start) & (rank < start + n_masked))[..., None], np.nan, points)


def compute_median_mahalanobis(gaussian: Gaussian, points: Array) -> float:
    """Compute the median squared Mahalanobis distance per observed coordinate.

    Parameters
    ----------
    gaussian : Gaussian
        Distribution of the contours.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    float
        About 1 for contours drawn from `gaussian`. At most 100 contours are evaluated.
    """
    points = points[get_observed_mask(points).any(axis=1)]
    if not len(points):
        return 0.0
    posterior = gaussian.compute_posterior(points[select_evenly_spaced_indices(len(points), 100)])
    return float(np.median(posterior.squared_mahalanobis / posterior.n_observed_coordinates))


def compute_spline_offset(observed: Array, filled: Array) -> Array:
    """Compute the difference between a cubic spline and imputed points.

    Parameters
    ----------
    observed, filled : ndarray of shape (n_contours, n_points, n_dims)
        Contours before and after imputation.

    Returns
    -------
    ndarray of shape (n_contours, n_points, n_dims)
        Spline minus `filled` in interior gaps of at most a third of the points, and 0 elsewhere.
    """
    is_observed, index = get_observed_mask(observed), np.arange(observed.shape[1], dtype=float)
    previous_index = np.maximum.accumulate(np.where(is_observed, index, -np.inf), axis=1)
    next_index = np.minimum.accumulate(np.where(is_observed, index, np.inf)[:, ::-1], axis=1)[
        :, ::-1
    ]
    is_short_gap = ~is_observed & (next_index - previous_index - 1 <= len(index) / 3)
    offset, rows = np.zeros_like(filled), is_short_gap.any(axis=1)
    offset[rows] = interpolate_missing_points(observed[rows]) - filled[rows]
    return np.where(is_short_gap[..., None], offset, 0.0)


def _penalize_roughness(radii: Gaussian, angular_step: float) -> Gaussian:
    """Multiply the distribution of the radii by a prior on their differences.

    Rarely observed rays have noisy means and covariances, which would make contours zigzag.
    """
    precision = invert_covariance(add_jitter(radii.covariance))
    information, spacing = precision @ radii.mean, angular_step * np.median(radii.mean)
    for order, std in _DIFFERENCE_STDS.items():
        differences = np.diff(np.eye(len(precision)), order, axis=0) / (std * spacing)
        precision += differences.T @ differences
    covariance = invert_covariance(precision)
    return Gaussian(covariance @ information, covariance)
