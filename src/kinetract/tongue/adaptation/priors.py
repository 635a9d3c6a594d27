"""Priors for new contours, and the adaptation candidates that update them."""

from dataclasses import replace
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from ...data.arrays import Array
from ...geometry.resampling import compute_arc_length
from ...geometry.transform import Transform
from ..core.estimation import (
    MAX_SPARSE_POINTS,
    compute_mean_contour,
    compute_scarcity,
    estimate_point_noise_variance,
    get_observed_mask,
    has_non_landmark,
    inflate_variance,
)
from ..core.gaussian import Gaussian, compute_smooth_covariance
from ..core.imputation import Imputer
from ..core.population import Population
from ..core.predictor import Predictor
from .matching import PopulationMatch
from .updating import transform_pointwise, update_predictor

Freedom = Literal["auto", "affine", "pointwise", "speaker"]

# Strength of a covariance, in contours, as a prior for another speaker or another session.
SPEAKER_PRIOR_WEIGHT, SESSION_PRIOR_WEIGHT = 30.0, 100.0
# Error of a transform fitted to few contours: in radians, and relative to the tongue's RMS radius.
_REGISTRATION_STD = 0.15
# `std_scale` before calibration. Speakers differ in the size of their errors, and more so if their
# points do not correspond to the population's.
_SAME_POINTS_STD_SCALE, _OTHER_POINTS_STD_SCALE = 1.25, 1.8


class AdaptationCandidate(NamedTuple):
    """A prior and the settings with which it is updated.

    Attributes
    ----------
    freedom : {"affine", "pointwise", "speaker"}
        Type of adaptation.
    prior : Predictor
        The model in the new frame.
    transform : Transform
        From the original frame to the new frame.
    pointwise_prior_weight : float or None
        Regularization, in contours, of the per-point matrices; None omits them.
    penalty : float or None
        Ridge penalty of the radial bases; None omits them.
    """

    freedom: Freedom
    prior: Predictor
    transform: Transform
    pointwise_prior_weight: float | None = None
    penalty: float | None = None

    def fit(self, points: Array, sample_weight: float) -> Predictor:
        """Update the prior with contours.

        Parameters
        ----------
        points : ndarray of shape (n_contours, n_points, n_dims)
            Contours; NaN marks a missing point.
        sample_weight : float
            Weight of each contour, from 0 to 1, relative to an independent contour.

        Returns
        -------
        Predictor
            The adapted model.
        """
        return self._add_bases(self._fit_linear(points, sample_weight), points, sample_weight)

    def _fit_linear(self, points: Array, sample_weight: float) -> Predictor:
        prior = self.prior
        if self.freedom == "affine":
            return prior
        if self.pointwise_prior_weight is not None:
            pointwise_gaussian = transform_pointwise(
                prior.gaussian, points, prior_weight=self.pointwise_prior_weight
            )
            prior = replace(
                prior, gaussian=pointwise_gaussian.add_covariance(0.02 * prior.gaussian.covariance)
            )
        return update_predictor(prior, points, sample_weight=sample_weight)

    def _add_bases(self, model: Predictor, points: Array, sample_weight: float) -> Predictor:
        # Landmark-only contours have no residuals to fit.
        if self.penalty is not None and has_non_landmark(points, model.landmarks).any():
            (model,) = model.fit_corrections(
                points,
                # The bases count every contour fully, so the linear map's prior is scaled to match.
                prior_weight=self.prior.effective_sample_size / sample_weight,
                widths=[1.0],
                penalties=[self.penalty],
            )
        return model


def fit_candidates(
    candidates: list[AdaptationCandidate], points: Array, sample_weight: float
) -> list[Predictor]:
    """Fit several candidates; those that differ only in `penalty` share one Gaussian update.

    Parameters
    ----------
    candidates : list of AdaptationCandidate
        Candidates to fit.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.
    sample_weight : float
        Weight of each contour, from 0 to 1, relative to an independent contour.

    Returns
    -------
    list of Predictor
        One adapted model per candidate.
    """
    linear_models, models = {}, []
    for candidate in candidates:
        key = candidate.freedom == "affine", candidate.prior, candidate.pointwise_prior_weight
        if key not in linear_models:
            linear_models[key] = candidate._fit_linear(points, sample_weight)
        models.append(candidate._add_bases(linear_models[key], points, sample_weight))
    return models


def compute_shape_covariance(
    mean: Array, *, broad_std: float = 0.0, fine_std: float = 0.0
) -> Array:
    """Compute the covariance of smooth shape variation at two length scales.

    Parameters
    ----------
    mean : ndarray of shape (n_points, n_dims)
        Mean contour.
    broad_std, fine_std : float, default=0
        Standard deviations at length scales 0.5 and 0.1, as fractions of the contour length.

    Returns
    -------
    ndarray of shape (n_points * n_dims, n_points * n_dims)
        Covariance, in squared contour units.
    """
    positions, length = np.linspace(0, 1, len(mean)), compute_arc_length(mean)[-1]
    broad_covariance, fine_covariance = (
        compute_smooth_covariance(positions, mean.shape[1], length_scale=reach)
        for reach in (0.5, 0.1)
    )
    return length**2 * (broad_std**2 * broad_covariance + fine_std**2 * fine_covariance)


def resample_population(population: Population, n_points: int) -> Population:
    """Resample a population at equal steps of its point index.

    Parameters
    ----------
    population : Population
        Distribution of contours across speakers.
    n_points : int
        Number of points per contour.

    Returns
    -------
    Population
        The population with `n_points` points.
    """
    speakers = population.interpolate_points(np.linspace(0, 1, n_points))
    if n_points <= len(population.mean):
        return speakers
    # Interpolated points would otherwise be exact functions of the others.
    return replace(
        speakers,
        within_covariance=speakers.within_covariance
        + compute_shape_covariance(speakers.mean, fine_std=0.001),
    )


def estimate_between_covariance(gaussian: Gaussian) -> Array:
    """Approximate the between-speaker covariance from the distribution of one speaker.

    Parameters
    ----------
    gaussian : Gaussian
        Distribution of the contours.

    Returns
    -------
    ndarray of shape (n_points * n_dims, n_points * n_dims)
        Covariance of another speaker's mean about `gaussian.mean`.
    """
    return gaussian.covariance / 2 + compute_shape_covariance(
        gaussian.mean, broad_std=0.02, fine_std=0.008
    )


def build_speaker_prior(match: PopulationMatch, points: Array) -> Predictor:
    """Build the prior for another speaker or device, in the points and frame of its contours.

    Parameters
    ----------
    match : PopulationMatch
        Correspondence between the population and `points`.
    points : ndarray of shape (n_contours, n_points, n_dims)
        Contours; NaN marks a missing point.

    Returns
    -------
    Predictor
        The prior, without landmarks.
    """
    population = match.population
    components = [
        Gaussian(population.mean, component)
        for component in (population.within_covariance, population.between_covariance)
    ]
    if match.weights is not None:
        components = [component.marginalize(match.weights) for component in components]
    within, between_speakers = (
        component.apply_transform(match.transform.matrix, match.transform.offset)
        for component in components
    )
    added_covariance = compute_shape_covariance(within.mean, broad_std=0.014, fine_std=0.003)
    # With corresponding points, the transform has absorbed part of the speaker differences.
    between_covariance = between_speakers.covariance * (0.8 if match.weights is None else 1.0)
    between_covariance += compute_shape_covariance(within.mean, broad_std=0.01)
    between_covariance += _compute_registration_covariance(within.mean)
    observed_counts = get_observed_mask(points).sum(axis=0)
    if len(observed_counts) > MAX_SPARSE_POINTS or match.weights is not None:
        # These points have detail and noise that the population does not describe.
        mean_contour, identity = compute_mean_contour(points), np.eye(within.mean.size)
        mean_residual = np.where(observed_counts[:, None] > 0, mean_contour - within.mean, np.nan)[
            None
        ]
        added_covariance += (
            estimate_point_noise_variance(
                points - mean_contour if len(points) > 1 else mean_residual
            )
            * identity
        )
        residual_std = (
            np.sqrt(0.3 * np.nanmean(mean_residual**2)) / compute_arc_length(within.mean)[-1]
        )
        between_covariance += (
            compute_shape_covariance(within.mean, fine_std=residual_std)
            + estimate_point_noise_variance(mean_residual) * identity
        )
    if match.weights is not None and compute_scarcity(observed_counts, len(points)).any():
        # The position of a ray that was never observed is unknown, and may be off the tongue.
        between_covariance = inflate_variance(
            Gaussian(within.mean, between_covariance), observed_counts, len(points)
        ).covariance
    # Before tuning, assume that the covariance of closely spaced points is unreliable.
    imputer = (
        Imputer(smooth_variance_ratio=5.0, spline_weight=0.5)
        if len(observed_counts) > MAX_SPARSE_POINTS
        else Imputer()
    )
    return Predictor(
        within.add_covariance(added_covariance),
        between_covariance,
        SPEAKER_PRIOR_WEIGHT,
        np.arange(0),
        std_scale=_SAME_POINTS_STD_SCALE if match.weights is None else _OTHER_POINTS_STD_SCALE,
        imputer=imputer,
    )


def _compute_registration_covariance(mean: Array) -> Array:
    """Return the covariance of a mean contour under small translations, scalings and rotations.

    A transform that is fitted to a few contours mistakes part of their articulation for the frame.
    """
    centered, axes = mean - mean.mean(axis=0), np.eye(mean.shape[1])
    radius = np.linalg.norm(centered) / np.sqrt(len(mean))
    modes = [centered, *(np.tile(radius * axis, (len(mean), 1)) for axis in axes)]
    modes += [centered @ (np.outer(a, b) - np.outer(b, a)) for a, b in combinations(axes, 2)]
    factor = _REGISTRATION_STD * np.reshape(modes, (len(modes), -1))
    return factor.T @ factor
