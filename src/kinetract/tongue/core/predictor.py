"""The parameters of a tongue model in one frame and point order, and its predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from ...data.archive import Stored
from ...data.arrays import Array
from ...geometry.transform import Transform
from .estimation import get_observed_mask
from .gaussian import Gaussian, get_coordinate_indices
from .imputation import Imputer
from .residual import MAX_BASES, ResidualMap, fit_residuals

# Without `degrees_of_freedom`, the variance grows in proportion to the squared Mahalanobis distance
# per coordinate above this value.
_MAX_TYPICAL_DISTANCE = 2.0


@dataclass(frozen=True, eq=False)
class Predictor(Stored):
    """A Gaussian contour model with nonlinear corrections to its predictions.

    Attributes
    ----------
    gaussian : Gaussian
        Distribution of the speaker's contours.
    between_covariance : ndarray of shape (n_points * n_dims, n_points * n_dims)
        Covariance of the mean: the remaining uncertainty about the speaker.
    effective_sample_size : float
        Strength of the covariance estimate, as an equivalent number of contours.
    landmarks : ndarray of int, shape (n_landmarks,)
        Ascending point indices.
    residuals : tuple of ResidualMap
        Additive nonlinear corrections.
    std_scale : float or ndarray of shape (n_points,)
        Calibration factor of each point's standard deviation.
    outside_threshold : float
        Squared Mahalanobis distance per coordinate at which landmarks are out of distribution.
    imputer : Imputer
        Settings for the imputation of gaps.
    components : tuple of Gaussian
        Local distributions that refine the imputation of gaps.
    temporal_coef : ndarray of shape (n_lags, n_landmarks * n_dims, n_points * n_dims) or None
        Correction of a contour per unit displacement of the landmarks in neighboring frames.
    degrees_of_freedom : float or None
        Of the Student t distribution by which the landmarks' distance scales the variance. None in
        models saved in format 1.
    """

    gaussian: Gaussian
    between_covariance: Array
    effective_sample_size: float
    landmarks: np.ndarray
    residuals: tuple[ResidualMap, ...] = ()
    std_scale: Array | float = 1.15
    outside_threshold: float = 5.0
    imputer: Imputer = field(default_factory=Imputer)
    components: tuple[Gaussian, ...] = ()
    temporal_coef: Array | None = None
    degrees_of_freedom: float | None = 3.0

    def check_state(self) -> None:
        """Raise an error if the arrays of a loaded predictor are inconsistent."""
        if self.between_covariance.shape != self.gaussian.covariance.shape:
            raise ValueError("between_covariance and the contour covariance differ in shape")
        if any(component.mean.shape != self.gaussian.mean.shape for component in self.components):
            raise ValueError("a component and the mean contour differ in shape")
        self.predict_contours(self.gaussian.mean[None, self.landmarks])

    @property
    def predictive_distribution(self) -> Gaussian:
        """The distribution of a new contour, including the uncertainty of the mean."""
        return self.gaussian.add_covariance(self.between_covariance)

    @property
    def mixture(self) -> tuple[Gaussian, ...]:
        """The components of the equal mixture that imputes gaps."""
        return self.predictive_distribution, *self.components

    def predict_contours(self, landmark_points: Array) -> tuple[Array, Array]:
        """Predict contours and their uncertainty from landmarks.

        Parameters
        ----------
        landmark_points : ndarray of shape (n_contours, n_landmarks, n_dims)
            Landmark coordinates; NaN marks a missing landmark.

        Returns
        -------
        mean, std : ndarray of shape (n_contours, n_points, n_dims)
            Predicted coordinates and their standard deviations.
        """
        posterior = self.predictive_distribution.compute_posterior(landmark_points, self.landmarks)
        is_observed = get_observed_mask(landmark_points)
        mean = posterior.mean + self.predict_corrections(landmark_points)
        mean[:, self.landmarks] = np.where(
            is_observed[..., None], landmark_points, mean[:, self.landmarks]
        )
        distances, counts = posterior.squared_mahalanobis, posterior.n_observed_coordinates
        if self.degrees_of_freedom is None:
            factors = np.maximum(distances / np.maximum(counts, 1) / _MAX_TYPICAL_DISTANCE, 1)
        else:
            factors = (self.degrees_of_freedom + distances) / (self.degrees_of_freedom + counts)
        std = np.sqrt(posterior.variance * factors[:, None, None])
        return mean, std * np.reshape(self.std_scale, (-1, 1))

    def predict_corrections(self, landmark_points: Array) -> Array:
        """Sum the nonlinear corrections.

        Parameters
        ----------
        landmark_points : ndarray of shape (n_contours, n_landmarks, n_dims)
            Landmark coordinates; NaN marks a missing landmark.

        Returns
        -------
        ndarray of shape (n_contours, n_points, n_dims)
            Corrections; 0 at the landmarks, and for contours with a missing landmark.
        """
        corrections = np.zeros((len(landmark_points), self.gaussian.mean.size))
        is_complete = get_observed_mask(landmark_points).all(axis=1)
        for residual in self.residuals:
            corrections[is_complete] += residual.predict(
                landmark_points[is_complete].reshape(-1, landmark_points[0].size)
            )
        corrections = corrections.reshape(len(landmark_points), *self.gaussian.mean.shape)
        corrections[:, self.landmarks] = 0.0
        return corrections

    def flag_outside(self, landmark_points: Array) -> np.ndarray:
        """Flag landmark sets that are out of distribution.

        Parameters
        ----------
        landmark_points : ndarray of shape (n_contours, n_landmarks, n_dims)
            Landmark coordinates; NaN marks a missing landmark.

        Returns
        -------
        ndarray of bool, shape (n_contours,)
            True where the distance reaches `outside_threshold`, or all landmarks are missing.
        """
        posterior = self.predictive_distribution.marginalize(self.landmarks).compute_posterior(
            landmark_points
        )
        return (
            posterior.squared_mahalanobis
            >= self.outside_threshold * posterior.n_observed_coordinates
        )

    def predict(self, X: ArrayLike) -> Array:
        """Evaluate the model as a forward map on flattened points.

        Parameters
        ----------
        X : ndarray of shape (n_contours, n_landmarks * n_dims)
            Flattened landmark coordinates.

        Returns
        -------
        ndarray of shape (n_contours, n_points * n_dims)
            Flattened contours.
        """
        X = np.asarray(X)
        return self.predict_contours(X.reshape(len(X), len(self.landmarks), -1))[0].reshape(
            len(X), -1
        )

    def jacobian(self, X: ArrayLike) -> Array:
        """Compute the Jacobian of `predict`.

        Parameters
        ----------
        X : ndarray of shape (n_contours, n_landmarks * n_dims)
            Flattened landmark coordinates.

        Returns
        -------
        ndarray of shape (n_contours, n_points * n_dims, n_landmarks * n_dims)
            Derivatives of the contour with respect to the landmarks.
        """
        X = np.asarray(X)
        jacobian = np.tile(
            self.predictive_distribution.compute_regression(self.landmarks)[0], (len(X), 1, 1)
        )
        jacobian += sum(residual.jacobian(X) for residual in self.residuals)
        jacobian[:, get_coordinate_indices(self.landmarks, self.gaussian.mean.shape[1])] = np.eye(
            X.shape[1]
        )
        return jacobian

    def apply_transform(self, transform: Transform) -> Predictor:
        """Express the model in another coordinate frame.

        Parameters
        ----------
        transform : Transform
            Affine transform of the points.

        Returns
        -------
        Predictor
            The equivalent model for transformed contours.
        """
        n_points, n_landmarks = len(self.gaussian.mean), len(self.landmarks)
        input_matrix = _repeat_block_diagonal(np.linalg.inv(transform.matrix).T, n_landmarks)
        output_matrix, shift = (
            _repeat_block_diagonal(transform.matrix.T, n_points),
            np.concatenate([transform.offset] * n_landmarks),
        )
        gaussians = self.gaussian, *self.components
        means = np.array([g.mean for g in gaussians]) @ transform.matrix.T + transform.offset
        covariances = np.array([self.between_covariance, *(g.covariance for g in gaussians)])
        covariances = output_matrix.T @ covariances @ output_matrix
        return replace(
            self,
            gaussian=Gaussian(means[0], covariances[1]),
            temporal_coef=self._map_temporal_coef(input_matrix, output_matrix),
            between_covariance=covariances[0],
            components=tuple(map(Gaussian, means[1:], covariances[2:], strict=True)),
            residuals=tuple(
                residual.reparameterize(input_matrix, shift, output_matrix)
                for residual in self.residuals
            ),
        )

    def reverse_points(self) -> Predictor:
        """Reverse the point order.

        Returns
        -------
        Predictor
            The equivalent model for reversed contours.
        """
        (n_points, n_dims), n_landmarks = self.gaussian.mean.shape, len(self.landmarks)
        reversed_indices = np.arange(n_points)[::-1]
        input_matrix = np.eye(n_landmarks * n_dims)[
            get_coordinate_indices(np.arange(n_landmarks)[::-1], n_dims)
        ]
        output_matrix = np.eye(n_points * n_dims)[get_coordinate_indices(reversed_indices, n_dims)]
        return replace(
            self,
            gaussian=self.gaussian.marginalize(reversed_indices),
            temporal_coef=self._map_temporal_coef(input_matrix, output_matrix),
            between_covariance=output_matrix @ self.between_covariance @ output_matrix,
            components=tuple(
                component.marginalize(reversed_indices) for component in self.components
            ),
            landmarks=reversed_indices[self.landmarks][::-1],
            residuals=tuple(
                residual.reparameterize(input_matrix, 0 * input_matrix[0], output_matrix)
                for residual in self.residuals
            ),
            std_scale=np.broadcast_to(self.std_scale, n_points)[::-1],
        )

    def _map_temporal_coef(self, input_matrix: Array, output_matrix: Array) -> Array | None:
        if self.temporal_coef is None:
            return None
        return input_matrix @ self.temporal_coef @ output_matrix

    def fit_corrections(
        self,
        points: Array,
        *,
        prior_weight: float,
        widths: Sequence[float],
        penalties: Sequence[float],
        max_bases: int = MAX_BASES,
    ) -> Iterator[Predictor]:
        """Fit one additional nonlinear correction for each width and penalty.

        Parameters
        ----------
        points : ndarray of shape (n_contours, n_points, n_dims)
            Contours; NaN marks a missing point.
        prior_weight : float
            Strength of the prior, as an equivalent number of contours.
        widths : sequence of float
            Basis widths, in units of the standard deviation of the landmarks.
        penalties : sequence of float
            Ridge penalties.
        max_bases : int, optional
            Maximum number of radial bases.

        Returns
        -------
        iterator of Predictor
            One model per combination, with the penalty varying fastest. The model is unchanged if
            fewer than two contours have all landmarks.
        """
        points = points[get_observed_mask(points[:, self.landmarks]).all(axis=1)]
        if len(points) < 2:
            yield from [self] * (len(widths) * len(penalties))
            return
        landmark_points = points[:, self.landmarks]
        # Impute the error at missing points by its expectation given the observed errors.
        errors = points - self.predict_contours(landmark_points)[0] + self.gaussian.mean
        errors = self.predictive_distribution.compute_posterior(errors).mean - self.gaussian.mean
        for residual in fit_residuals(
            landmark_points.reshape(len(landmark_points), -1),
            errors.reshape(len(landmark_points), -1),
            self.gaussian.marginalize(self.landmarks).covariance,
            prior_weight=prior_weight,
            widths=widths,
            penalties=penalties,
            max_bases=max_bases,
        ):
            yield replace(self, residuals=(*self.residuals, residual))


def _repeat_block_diagonal(matrix: Array, n_points: int) -> Array:
    """Return the block-diagonal matrix that applies `matrix` to each flattened point."""
    blocks, indices = np.zeros((n_points, len(matrix)) * 2), np.arange(n_points)
    blocks[indices, :, indices] = matrix
    return blocks.reshape(n_points * len(matrix), -1)
