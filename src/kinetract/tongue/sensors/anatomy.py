"""The reference model for sensors: tongue shape from MRI, and tongue motion from ultrasound."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...data.arrays import Array
from ...geometry.resampling import compute_arc_length, compute_spline_weights
from ...geometry.transform import fit_transform
from ..core.gaussian import Gaussian

ANATOMY_FILE = Path(__file__).parents[1] / "core/reference/tongues.npz"
# The ultrasound population is tracked at this many points, each with independent jitter.
_TRACKED_POINT_COUNT = 11
# The tongue is incompressible, but its midsagittal area varies by about 2% through grooving.
_AREA_STD_MM2 = 50.0
# The tracked mean contour has corners, so its direction is smoothed over this length.
_TANGENT_SMOOTHING_MM = 10.0


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Mean tongues of many speakers, in mm, tip first, with x anterior and y up.

    Attributes
    ----------
    surface : Gaussian
        Distribution of the speakers' mean surfaces after similarity registration, at equal steps
        from the tip to the root.
    attachments : ndarray of shape (3, 2)
        Mean attachment points on the hyoid bone and the mandible, which close the outline.
    pharynx_width : float
        Mean horizontal distance from the most posterior tongue point to the pharynx wall.
    """

    surface: Gaussian
    attachments: Array
    pharynx_width: float

    @classmethod
    def from_speakers(cls, surfaces: Array, attachments: Array, pharynx_widths: Array) -> Anatomy:
        """Register and pool the speakers' mean tongues.

        Parameters
        ----------
        surfaces : ndarray of shape (n_speakers, n_points, 2)
            Surfaces in mm, at equal steps from the tip to the root.
        attachments : ndarray of shape (n_speakers, 3, 2)
            Attachment points in mm.
        pharynx_widths : ndarray of shape (n_speakers,)
            Pharynx widths in mm.

        Returns
        -------
        Anatomy
            The pooled anatomy.
        """
        target = surfaces.mean(axis=0)
        registered = np.array(
            [
                fit_transform(target, surface, kind="similarity").inverse()(np.r_[surface, points])
                for surface, points in zip(surfaces, attachments, strict=True)
            ]
        )
        surfaces, attachments = np.split(registered, [len(target)], axis=1)
        surface = Gaussian(surfaces.mean(axis=0), np.cov(surfaces.reshape(len(surfaces), -1).T))
        return cls(surface, attachments.mean(axis=0), float(pharynx_widths.mean()))


@functools.cache
def load_reference_anatomy() -> Anatomy:
    """Load the built-in anatomy.

    Returns
    -------
    Anatomy
        The cached anatomy of 41 speakers.
    """
    with np.load(ANATOMY_FILE) as arrays:
        return Anatomy.from_speakers(**{name: arrays[name].astype(np.float64) for name in arrays})


def transfer_to_anatomy(
    tracked: Gaussian, between_covariance: Array, knot_count: int
) -> tuple[Gaussian, Array]:
    """Apply the variation of an ultrasound population to the built-in anatomy.

    Ultrasound shows motion, but hides the tip and places the root too far anterior. Points
    correspond by their fraction of the arc length.

    Parameters
    ----------
    tracked : Gaussian
        One speaker's ultrasound contours in mm, from root to tip, with the tip toward +x and y up.
    between_covariance : ndarray of shape (2 * n_points, 2 * n_points)
        Covariance of the speaker's mean ultrasound contour.
    knot_count : int
        Number of equally spaced points in the result.

    Returns
    -------
    shape : Gaussian
        One speaker's contours in mm, tip first, in the axes of `Anatomy`.
    between_covariance : ndarray of shape (2 * knot_count, 2 * knot_count)
        Covariance of the speaker's mean contour.
    """
    anatomy, fractions = load_reference_anatomy(), np.linspace(0, 1, knot_count)
    surface = _resample_by_index(anatomy.surface, fractions)
    within, between = (
        _resample_by_index(
            Gaussian(tracked.mean, covariance), np.linspace(1, 0, _TRACKED_POINT_COUNT)
        )
        for covariance in (tracked.covariance, between_covariance)
    )
    arc_length = compute_arc_length(within.mean)
    weights = compute_spline_weights(arc_length / arc_length[-1], fractions)
    rotations = _compute_tangent_rotations(weights @ within.mean, surface.mean)
    within, between = (
        gaussian.marginalize(weights).apply_transform(rotations)
        for gaussian in (_remove_tracking_jitter(within), between)
    )
    shape = _conserve_area(Gaussian(surface.mean, within.covariance), anatomy.attachments)
    # Sustained MRI postures do not show how a speaker's mean varies in running speech.
    return shape, surface.covariance + between.covariance


def _resample_by_index(gaussian: Gaussian, fractions: Array) -> Gaussian:
    """Interpolate at `fractions` of the index range, from 0 (first point) to 1 (last point)."""
    return gaussian.marginalize(
        compute_spline_weights(np.linspace(0, 1, len(gaussian.mean)), fractions)
    )


def _remove_tracking_jitter(gaussian: Gaussian) -> Gaussian:
    """Subtract white noise, whose variance is estimated by the median eigenvalue."""
    variances, directions = np.linalg.eigh(gaussian.covariance)
    variances = (variances - np.median(variances)).clip(0)
    return Gaussian(gaussian.mean, (directions * variances) @ directions.T)


def _compute_tangent_rotations(source: Array, target: Array) -> Array:
    """Return the rotations (n_points, 2, 2) from the tangents of `source` to those of `target`."""
    arc_length = compute_arc_length(source)
    kernel = np.exp(-0.5 * ((arc_length[:, None] - arc_length) / _TANGENT_SMOOTHING_MM) ** 2)
    source_tangents, target_tangents = (np.gradient(curve @ [1, 1j]) for curve in (source, target))
    angles = np.angle(target_tangents / (kernel @ source_tangents))
    cosines, sines = np.cos(angles), np.sin(angles)
    return np.array([[cosines, -sines], [sines, cosines]]).transpose(2, 0, 1)


def _conserve_area(gaussian: Gaussian, attachments: Array) -> Gaussian:
    """Condition on a nearly constant area of the outline that fixed `attachments` close."""
    outline = np.r_[gaussian.mean, attachments]
    chords = (np.roll(outline, -1, axis=0) - np.roll(outline, 1, axis=0))[: len(gaussian.mean)]
    area_gradient = (0.5 * chords[:, ::-1] * [1, -1]).ravel()
    cross_covariance = gaussian.covariance @ area_gradient
    area_variance = area_gradient @ cross_covariance + _AREA_STD_MM2**2
    return gaussian.add_covariance(-np.outer(cross_covariance, cross_covariance) / area_variance)
