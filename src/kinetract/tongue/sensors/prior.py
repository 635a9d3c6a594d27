"""A tongue model reparameterized by arc length from the tip, as a prior on flesh points."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...data.contours import Tip
from ...data.errors import InputError
from ...geometry.resampling import compute_arc_length, compute_spline_weights
from ..core.gaussian import Gaussian, compute_smooth_covariance
from ..model import TongueModel
from .anatomy import transfer_to_anatomy

_RELATIVE_SIZE_STD = 0.07
# Standard deviation of tissue stretch over 1 mm; it grows with the square root of the length.
_STRETCH_STD_MM = 0.35
# Extra variation that the training data lacks: other words, and another instrument.
_BENDING_STD_MM, _RIGID_STD_MM, _MEAN_BENDING_STD_MM = 0.5, 3.0, 0.5
_BENDING_LENGTH_SCALE_MM = 15.0
# Deviation of a single posture from a session's mean: a multiple of the within-speaker covariance,
# and a bending term for the local shapes that ultrasound tracking smooths out.
_POSTURE_VARIANCE_RATIO, _POSTURE_BENDING_STD_MM = 3.0, 8.0
_KNOWN_SPEAKER_STD_SCALE = 0.5
# Tangential tissue motion, which a fan grid does not measure.
_FAN_SLIDING_STD_MM = 4.0
_POSE_STD_MM = 100.0
_MIN_FULL_LENGTH_MM = 70.0
_KNOT_COUNT = 60


class FleshPointDistribution(NamedTuple):
    """Prior distribution of flesh points, in mm.

    Covariances have shape (2 * n_points, 2 * n_points), in the order x0, y0, x1, ...

    Attributes
    ----------
    mean : ndarray of shape (n_points, 2)
        Mean positions.
    tangents : ndarray of shape (n_points, 2)
        Unit tangents, directed toward the root.
    within_covariance : ndarray
        Frame-to-frame variation of the surface.
    stretch_covariance : ndarray
        Frame-to-frame tissue motion along the surface.
    between_covariance : ndarray
        Uncertainty of the speaker's mean shape.
    pose_covariance : ndarray
        Uninformative prior on the position and orientation of that shape.
    """

    mean: Array
    tangents: Array
    within_covariance: Array
    stretch_covariance: Array
    between_covariance: Array
    pose_covariance: Array


@dataclass(frozen=True, eq=False)
class FleshPrior:
    """A model's Gaussian by arc length: tip first, with the tip toward +x and the surface up.

    Attributes
    ----------
    from_tip : ndarray of shape (n_knots,)
        Distance of each knot from the tip, in mm.
    shape : Gaussian
        Distribution of one speaker's contours at the knots.
    between_covariance : ndarray of shape (2 * n_knots, 2 * n_knots)
        Covariance of the speaker's mean contour.
    is_unseen_speaker : bool
        True if the model was not fitted or adapted to the speaker.
    is_fan_grid : bool
        True if the model's points lie on fan lines, and so are not flesh points.
    """

    from_tip: Array
    shape: Gaussian
    between_covariance: Array
    is_unseen_speaker: bool
    is_fan_grid: bool

    @classmethod
    def from_tongue_model(
        cls, model: TongueModel | None, *, tip: Tip | None = None, tip_offset: float | None = None
    ) -> FleshPrior:
        """Build the prior from a tongue model.

        Parameters
        ----------
        model : TongueModel or None
            A model in mm. None selects the reference model, whose mean shape is replaced by
            that of the built-in anatomy.
        tip, tip_offset
            See `FleshModel`.

        Returns
        -------
        FleshPrior
            The prior at 60 equally spaced knots.
        """
        model = model or TongueModel.reference()
        is_unseen_speaker, is_fan_grid = (
            model.origin_ == "reference",
            _detect_fan_grid(model.gaussian_),
        )
        _validate_model(model, tip or model.tip_, tip_offset, is_fan_grid)
        if is_unseen_speaker:
            shape, between_covariance = transfer_to_anatomy(
                model.gaussian_, model.between_, _KNOT_COUNT
            )
        else:
            shape, between_covariance = _resample_model(model, tip)
        from_tip = (tip_offset or 0.0) + compute_arc_length(shape.mean)
        return cls(from_tip, shape, between_covariance, is_unseen_speaker, is_fan_grid)

    @property
    def length(self) -> float:
        """Distance from the tip to the model's last point, in mm."""
        return float(self.from_tip[-1])

    def rescale_length(self, factor: float) -> FleshPrior:
        """Scale the mean contour, leaving the covariances unchanged.

        Parameters
        ----------
        factor : float
            Ratio of the new length to the current length.

        Returns
        -------
        FleshPrior
            The scaled prior.
        """
        shape = Gaussian(factor * self.shape.mean, self.shape.covariance)
        return replace(self, from_tip=factor * self.from_tip, shape=shape)

    def sample_speaker(self, n_contours: int, rng: np.random.Generator) -> Array:
        """Simulate the contours of one speaker, whose mean contour is also random.

        Parameters
        ----------
        n_contours : int
            Number of contours.
        rng : numpy.random.Generator
            Random number generator.

        Returns
        -------
        ndarray of shape (n_contours, n_knots, 2)
            Contours in mm, tip first.
        """
        mean = Gaussian(self.shape.mean, self.between_covariance).sample(1, rng)[0]
        return Gaussian(mean, self.shape.covariance).sample(n_contours, rng)

    def evaluate_at_distances(
        self, distances: Array, *, distance_std: float = 0.0, posture_weight: float = 0.0
    ) -> FleshPointDistribution:
        """Evaluate the prior at distances from the tip.

        Parameters
        ----------
        distances : ndarray of shape (n_points,)
            Arc lengths from the tip, in mm.
        distance_std : float, default=0.0
            Standard deviation of an error common to all `distances`, in mm.
        posture_weight : float, default=0.0
            From 0 for a recording of varied speech to 1 for a recording of a single posture, whose
            mean is less predictable.

        Returns
        -------
        FleshPointDistribution
            Mean and covariance components of these points.
        """
        weights = compute_spline_weights(self.from_tip, distances)
        marginal = self.shape.marginalize(weights)
        between_covariance = (
            Gaussian(self.shape.mean, self.between_covariance).marginalize(weights).covariance
        )
        anterior_weights, posterior_weights = (
            compute_spline_weights(self.from_tip, distances + step) for step in (-2, 2)
        )
        tangents = (posterior_weights - anterior_weights) @ self.shape.mean
        tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
        tangential = _compute_outer_product(tangents)
        shared_length = np.minimum.outer(distances, distances).clip(0)
        stretch_covariance = (
            _STRETCH_STD_MM**2 * tangential * np.kron(shared_length, np.ones((2, 2)))
        )
        within_covariance = marginal.covariance
        if self.is_fan_grid:
            normal_projectors = np.eye(2) - tangents[:, :, None] * tangents[:, None, :]
            within_covariance = marginal.apply_transform(normal_projectors).covariance
        # The rotation center is 30 mm from the tip, near the sensors. One unit of rotation
        # displaces a point at a radius of 30 mm by 1 mm.
        radii = marginal.mean - compute_spline_weights(self.from_tip, [30.0]) @ self.shape.mean
        rigid_covariance = _compute_outer_product(rotate_90_degrees(radii) / 30) + np.kron(
            np.ones((len(radii),) * 2), np.eye(2)
        )
        std_scale = 1.0 if self.is_unseen_speaker else _KNOWN_SPEAKER_STD_SCALE
        # Other speech material shifts the mean, in proportion to the within-speaker covariance.
        between_covariance = (
            between_covariance
            + std_scale**2 * (0.5 + _POSTURE_VARIANCE_RATIO * posture_weight) * within_covariance
            + stretch_covariance
            + distance_std**2 * tangential
        )
        between_covariance += (
            std_scale**2
            * (_MEAN_BENDING_STD_MM**2 + posture_weight * _POSTURE_BENDING_STD_MM**2)
            * _compute_bending_covariance(distances, 2 * _BENDING_LENGTH_SCALE_MM)
        )
        if self.is_unseen_speaker:
            between_covariance += _RELATIVE_SIZE_STD**2 * _compute_outer_product(
                radii - tangents * (distances - 30)[:, None]
            )
        within_covariance = within_covariance + std_scale**2 * (
            _BENDING_STD_MM**2 * _compute_bending_covariance(distances, _BENDING_LENGTH_SCALE_MM)
            + _RIGID_STD_MM**2 * rigid_covariance
        )
        if self.is_fan_grid:
            stretch_covariance = stretch_covariance + _FAN_SLIDING_STD_MM**2 * tangential
        return FleshPointDistribution(
            marginal.mean,
            tangents,
            within_covariance,
            stretch_covariance,
            between_covariance,
            _POSE_STD_MM**2 * rigid_covariance,
        )


def select_observed_indices(model: TongueModel, tip: Tip | None) -> np.ndarray:
    """Select the longest run of points observed in at least half of the model's contours.

    Outside this run, fan lines detect the tongue only intermittently, or detect other structures.

    Parameters
    ----------
    model : TongueModel
        A fitted model.
    tip : {"first", "last"} or None
        The tip end of its contours. None uses the model's.

    Returns
    -------
    ndarray of int
        Point indices, tip first.
    """
    counts = model.seen_
    frequent_indices = np.flatnonzero(counts >= counts.max() / 2)
    indices = max(
        np.split(frequent_indices, np.flatnonzero(np.diff(frequent_indices) > 1) + 1), key=len
    )
    return indices if (tip or model.tip_) == "first" else indices[::-1]


def rotate_90_degrees(vectors: Array) -> Array:
    """Rotate vectors by 90 degrees, from x toward y.

    Parameters
    ----------
    vectors : ndarray of shape (..., 2)
        Input vectors.

    Returns
    -------
    ndarray of shape (..., 2)
        Rotated vectors.
    """
    return vectors[..., ::-1] * [-1, 1]


def _resample_model(model: TongueModel, tip: Tip | None) -> tuple[Gaussian, Array]:
    """Return a model's Gaussian and between-speaker covariance at upright, equally spaced knots."""
    weights = np.eye(len(model.gaussian_.mean))[select_observed_indices(model, tip)]
    arc_length = compute_arc_length(weights @ model.gaussian_.mean)
    is_distinct = np.r_[True, np.diff(arc_length) > 1e-6]
    knots = np.linspace(0, arc_length[-1], _KNOT_COUNT)
    weights = compute_spline_weights(arc_length[is_distinct], knots) @ weights[is_distinct]
    axes = estimate_upright_axes(weights @ model.gaussian_.mean)
    projection = np.kron(weights, axes)
    within_covariance, between_covariance = (
        projection @ covariance @ projection.T
        for covariance in (model.gaussian_.covariance, model.between_)
    )
    return Gaussian(weights @ model.gaussian_.mean @ axes.T, within_covariance), between_covariance


def _compute_outer_product(displacements: Array) -> Array:
    """Return the rank-one covariance of a displacement field of shape (n_points, 2)."""
    return np.outer(displacements, displacements)


def _compute_bending_covariance(distances: Array, length_scale: float) -> Array:
    """Return the unit-variance covariance of smooth deformations along the arc."""
    return compute_smooth_covariance(distances, 2, length_scale=length_scale)


def _detect_fan_grid(gaussian: Gaussian) -> bool:
    """Return whether most points vary along a single line, as on a fan grid."""
    point_count, dimensions = gaussian.mean.shape
    blocks = np.einsum("pipj->pij", gaussian.covariance.reshape((point_count, dimensions) * 2))
    variances = np.linalg.eigvalsh(blocks)
    return bool(np.median(variances[:, -2] / variances[:, -1]) < 0.03)


def _validate_model(
    model: TongueModel, tip: Tip | None, tip_offset: float | None, is_fan_grid: bool
) -> None:
    """Reject a model that is not in mm, or whose tip position is unknown or contradicted."""
    if model.tip_ and tip != model.tip_:
        raise InputError(
            f"the model has its tip at the {model.tip_} point; omit `tip`, or refit the model "
            f"with `tip={tip!r}`",
            parameter="tip",
            value=tip,
        )
    if model.origin_ == "reference" and tip_offset:
        raise InputError(
            "the reference model includes the tip; omit `tip_offset`",
            parameter="tip_offset",
            value=tip_offset,
        )
    if model.unit_ not in ("mm", None):
        raise InputError(
            f"the model must be in mm, got {model.unit_}; read its contours with `scale` and "
            "refit it",
            parameter="model",
            value=model.unit_,
        )
    length = compute_arc_length(model.gaussian_.mean[select_observed_indices(model, tip)])[-1]
    if not 20 < length < 200:
        raise InputError(
            f"the model's mean contour length must be between 20 and 200 mm, got {length:.3g}; "
            "read its contours with `scale` and refit it",
            parameter="model",
            value=length,
        )
    if tip_offset is not None and not 0 <= tip_offset <= 50:
        raise InputError(
            f"`tip_offset` must be between 0 and 50 mm, got {tip_offset:g}",
            parameter="tip_offset",
            value=tip_offset,
        )
    missing = []
    if tip not in ("first", "last"):
        missing.append('which end of its contours is the tip (set `tip="first"` or `tip="last"`)')
    if tip_offset is None and (is_fan_grid or length < _MIN_FULL_LENGTH_MM):
        missing.append(
            f"how far the tip lies beyond its {length:.0f} mm "
            f"{'fan-grid contours, which rarely include it' if is_fan_grid else 'contours'} "
            "(set `tip_offset` in mm, or 0 if the tip is visible)"
        )
    if missing:
        raise InputError(
            f"the model does not record {', nor '.join(missing)}",
            parameter="tip_offset" if tip in ("first", "last") else "tip",
            value=tip_offset if tip in ("first", "last") else tip,
        )


def estimate_upright_axes(mean: Array) -> Array:
    """Estimate the anterior and superior directions of a contour.

    Parameters
    ----------
    mean : ndarray of shape (n_points, n_dimensions)
        Mean contour in mm, tip first.

    Returns
    -------
    ndarray of shape (2, n_dimensions)
        Orthonormal rows: from root to tip, and toward the convex side of the arch.
    """
    anterior = mean[0] - mean[-1]
    anterior = anterior / np.linalg.norm(anterior)
    superior = (mean - mean[-1]).mean(axis=0)
    superior -= (superior @ anterior) * anterior
    if np.linalg.norm(superior) < 0.5:
        raise InputError(
            "the model's mean contour is straight, so its upper side is undefined; fit it to "
            "longer contours, or use the reference model",
            parameter="model",
        )
    return np.array([anterior, superior / np.linalg.norm(superior)])
