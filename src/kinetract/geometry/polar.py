"""Conversion of polar coordinates to Cartesian ones."""

import numpy as np

from ..data.arrays import Array


def convert_polar_to_cartesian(angle: Array, radius: Array, origin: Array) -> Array:
    """Invert `polar_table`: compute ``origin + radius * (cos(angle), sin(angle))``.

    Parameters
    ----------
    angle : ndarray of shape (...)
        Angles in degrees, from x toward y.
    radius : ndarray of shape (...)
        Distances from `origin`.
    origin : ndarray of shape (..., 2)
        Origin, broadcast against the result.

    Returns
    -------
    ndarray of shape (..., 2)
        Points in the unit of `radius`.
    """
    radians = np.radians(angle)
    return origin + radius[..., None] * np.stack([np.cos(radians), np.sin(radians)], axis=-1)


def convert_fan_to_cartesian(radius: Array, angle: Array) -> Array:
    """Convert ultrasound fan coordinates to points with y up and the probe at the origin.

    The angle convention is inferred from the tongue lying above the probe. Angles increase
    clockwise if 0 or pi is up, as in AAA, and counterclockwise if a right angle is up.

    Parameters
    ----------
    radius : ndarray of shape (n_contours, n_points)
        Distances from the probe.
    angle : ndarray of shape (n_contours, n_points)
        Angles of the fan lines, in radians.

    Returns
    -------
    ndarray of shape (n_contours, n_points, 2)
        Points in the unit of `radius`.
    """
    ray_angles = angle[:1] if (angle == angle[:1]).all() else angle
    sine, cosine = np.sin(ray_angles), np.cos(ray_angles)
    sine_sum, cosine_sum = np.nansum(sine), np.nansum(cosine)
    horizontal, vertical, vertical_sum = (
        (sine, cosine, cosine_sum) if abs(cosine_sum) >= abs(sine_sum) else (cosine, sine, sine_sum)
    )
    radius = radius if vertical_sum >= 0 else -radius
    return np.stack([radius * horizontal, radius * vertical], axis=-1)
