"""Prediction of one speaker's tongue contours from flesh-point sensors."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from ...data.archive import Stored, hash_arrays
from ...data.arrays import Array
from ...data.contours import Contours, Tip
from ...data.errors import InputError
from ...data.sensors import MIDSAGITTAL, Sensors
from ...geometry.resampling import group_rows_by_mask
from ...geometry.transform import fit_transform
from ..core.estimation import get_observed_mask
from ..core.gaussian import Gaussian
from ..model import TongueModel
from .layout import SensorLayout, build_contour_grid, estimate_layout
from .prior import FleshPrior, rotate_90_degrees
from .walls import Wall

# The first value makes the contour interpolate the sensors. The second, the measurement noise, is
# added to the predictive variance afterwards.
_INTERPOLATION_NOISE_MM, _SENSOR_NOISE_MM = 0.01, 0.3
MAX_FIT_FRAMES = 40_000
_BATCH_SIZE = 8192
# Weight of the prior sensor covariance, in frames (about two seconds).
_PRIOR_FRAME_COUNT = 300
# Geometric mean of recorded over prior sensor variance: a few sentences reach this value.
_VARIED_SPEECH_VARIANCE_RATIO = 0.45
# Threshold on a frame's squared Mahalanobis distance: a term per coordinate, plus a margin.
_OUTSIDE_PER_COORDINATE, _OUTSIDE_MARGIN = 3.0, 20.0


class FleshContours(NamedTuple):
    """Contours predicted from sensors, in mm. Frames without any sensor are NaN.

    Attributes
    ----------
    points : ndarray of shape (n_frames, n_points, 2)
        Predicted contours, tip first.
    std : ndarray of shape (n_frames, n_points, 2)
        Standard deviation of each coordinate. It includes the uncertainty of the sensor placement,
        which acts along the contour.
    std_across : ndarray of shape (n_frames, n_points)
        Standard deviation normal to the contour.
    extrapolated : ndarray of bool, shape (n_frames, n_points)
        True for points posterior to the last observed sensor of the frame.
    outside : ndarray of bool, shape (n_frames,)
        True where the sensor positions are outliers under both the model and the recording.
    n_sensors : ndarray of int, shape (n_frames,)
        Number of observed sensors.
    """

    points: Array
    std: Array
    std_across: Array
    extrapolated: np.ndarray
    outside: np.ndarray
    n_sensors: np.ndarray


class FleshModel(Stored):
    """Predictor of one speaker's tongue contour from sensors on the tongue's midline.

    Sensor input is a midsagittal `Sensors`, or an array of shape (n_frames, n_sensors, 2) in mm
    with y up, tip first and x toward the lips. With `distances`, an array may have either sensor
    order and either x direction.

    Parameters
    ----------
    model : TongueModel, optional
        A tongue model in any coordinate frame. The default is the reference model.
    names : sequence of str, optional
        The tongue sensors to select from a `Sensors`. The default is all sensors.
    distances : array-like of shape (n_sensors,), optional
        Distance of each sensor from the tip, in mm. If omitted, the customary placement of the
        anterior sensor is assumed, and the uncertainty is larger.
    n_points : int, default=21
        Number of points per contour. Every sensor is one of these points.
    walls : bool, default=True
        Constrain contours by the recording's palate and pharynx traces. The pharynx trace also sets
        the size of the reference model.
    tip : {"first", "last"}, optional
        The tip end of the model's contours, if the model does not record it.
    tip_offset : float, optional
        Distance in mm from the tip to the start of the model's contours, if they omit the tip.

    Attributes
    ----------
    from_tip_ : ndarray of shape (n_points,)
        Distance of each contour point from the tip, in mm.
    names_ : list of str
        The sensors that contain data, tip first.
    sensor_points_ : ndarray of int
        Index of the contour point of each sensor in `names_`.

    Examples
    --------
    >>> frames = TongueModel.reference().sample(200)[:, [8, 6, 5]]
    >>> flesh = FleshModel(distances=[11, 22, 34]).fit(frames)
    >>> flesh.predict(frames).shape
    (200, 21, 2)
    >>> flesh.from_tip_[flesh.sensor_points_].tolist()
    [11.0, 22.0, 34.0]
    """

    gaussian_: Gaussian

    def __init__(
        self,
        model: TongueModel | None = None,
        *,
        names: Sequence[str] | None = None,
        distances: ArrayLike | None = None,
        n_points: int = 21,
        walls: bool = True,
        tip: Tip | None = None,
        tip_offset: float | None = None,
    ) -> None:
        self.model, self.n_points, self.walls = model, n_points, walls
        self.names = None if names is None else list(names)
        self.distances = None if distances is None else np.asarray(distances, dtype=np.float64)
        self.tip, self.tip_offset = tip, tip_offset

    def fit(
        self,
        sensors: Sensors | ArrayLike,
        *,
        palate: ArrayLike | None = None,
        pharynx: ArrayLike | None = None,
    ) -> FleshModel:
        """Estimate the speaker's coordinate frame and mean contour.

        Parameters
        ----------
        sensors : Sensors or array-like of shape (n_frames, n_sensors, 2)
            All frames of one session, in mm. Missing positions are NaN.
        palate, pharynx : array-like of shape (n_trace_points, 2), optional
            Traces in the sensors' coordinates. The defaults are those of `sensors`.

        Returns
        -------
        FleshModel
            The fitted model.
        """
        recording = self._validate_sensors(sensors)
        if self.names is None and isinstance(sensors, Sensors):
            self.names = list(sensors.names)
        points = recording.points[:: 1 + len(recording) // MAX_FIT_FRAMES]
        prior = FleshPrior.from_tongue_model(self.model, tip=self.tip, tip_offset=self.tip_offset)
        estimate_for_prior = partial(
            estimate_layout,
            points,
            recording.names,
            self.distances,
            x_is_anterior=isinstance(sensors, Sensors),
            source=recording.source,
        )
        layout = estimate_for_prior(prior)
        points = points[:, layout.sensor_indices]
        self.n_sensors_in_, self.columns_ = len(recording.names), layout.sensor_indices
        self.names_ = [recording.names[column] for column in layout.sensor_indices]
        self.placement_std_, self.fingerprint_ = layout.distance_std, hash_arrays(points)
        self._fit_mean_contour(prior, layout)
        posture_weight = self._estimate_posture_weight(points)
        self._fit_mean_contour(prior, layout, posture_weight)

        traces = {
            "palate": recording.palate if palate is None else palate,
            "pharynx": recording.pharynx if pharynx is None else pharynx,
        }
        self.walls_ = [
            Wall.from_trace(name, np.asarray(trace), anterior_sign=layout.anterior_sign)
            for name, trace in traces.items()
            if self.walls and trace is not None
        ]
        for wall in self.walls_:
            wall.check_sensors(points, recording.source)
            if wall.name == "pharynx" and prior.is_unseen_speaker:
                # The sensors barely constrain the tongue's size; the pharynx position does.
                prior = prior.rescale_length(wall.estimate_size_factor(self.gaussian_.mean))
                self._fit_mean_contour(prior, estimate_for_prior(prior), posture_weight)
        self.gaussian_ = self._fit_sensor_covariance(points)
        return self

    @overload
    def predict(
        self, sensors: Sensors | ArrayLike, *, return_std: Literal[False] = False
    ) -> Array: ...
    @overload
    def predict(
        self, sensors: Sensors | ArrayLike, *, return_std: Literal[True]
    ) -> tuple[Array, Array]: ...
    def predict(
        self, sensors: Sensors | ArrayLike, *, return_std: bool = False
    ) -> Array | tuple[Array, Array]:
        """Predict the contour in each frame.

        Parameters
        ----------
        sensors : Sensors or array-like of shape (n_frames, n_sensors, 2)
            Positions of the sensors that were passed to `fit`, in mm.
        return_std : bool, default=False
            Also return standard deviations.

        Returns
        -------
        contours : ndarray of shape (n_frames, n_points, 2)
            Contours in mm, tip first.
        std : ndarray of shape (n_frames, n_points, 2)
            Standard deviation of each coordinate, in mm. Only if `return_std` is True.
        """
        points = self.sensor_positions(sensors)
        contours = np.empty((len(points), self.n_points, 2))
        std = np.empty_like(contours) if return_std else None
        for start in range(0, len(points), _BATCH_SIZE):
            rows = slice(start, start + _BATCH_SIZE)
            batch = self._predict_batch(points[rows])
            contours[rows] = batch.points
            if std is not None:
                std[rows] = batch.std
        return contours if std is None else (contours, std)

    def outside(self, sensors: Sensors | ArrayLike) -> np.ndarray:
        """Flag frames whose sensors are outliers under both the model and the recording.

        Parameters
        ----------
        sensors : Sensors or array-like of shape (n_frames, n_sensors, 2)
            As in `predict`.

        Returns
        -------
        ndarray of bool, shape (n_frames,)
            True for outlier frames.
        """
        return self._compute_outlier_scores(self.sensor_positions(sensors)) > 1

    def details(self, sensors: Sensors | ArrayLike) -> FleshContours:
        """Predict contours with all their uncertainties and flags.

        Parameters
        ----------
        sensors : Sensors or array-like of shape (n_frames, n_sensors, 2)
            As in `predict`.

        Returns
        -------
        FleshContours
            A named tuple of `points`, `std`, `std_across`, `extrapolated`, `outside` and
            `n_sensors`.
        """
        return self._predict_batch(self.sensor_positions(sensors))

    def sensor_positions(self, sensors: Sensors | ArrayLike) -> Array:
        """Extract the positions of the sensors in `names_`.

        Parameters
        ----------
        sensors : Sensors or array-like of shape (n_frames, n_sensors, 2)
            As in `predict`.

        Returns
        -------
        ndarray of shape (n_frames, n_sensors, 2)
            Positions in mm, tip first.
        """
        recording = self._validate_sensors(sensors)
        if not hasattr(self, "gaussian_"):
            raise InputError("this FleshModel is not fitted; call fit(sensors) first")
        if len(recording.names) != self.n_sensors_in_:
            raise InputError(
                f"{recording.source}: expected {self.n_sensors_in_} sensors, got "
                f"{len(recording.names)}; pass the sensors that the model was fitted to",
                parameter="sensors",
                value=len(recording.names),
            )
        is_identity = np.array_equal(self.columns_, np.arange(self.n_sensors_in_))
        return recording.points if is_identity else recording.points[:, self.columns_]

    def _validate_sensors(self, sensors: Sensors | ArrayLike) -> Sensors:
        """Convert the input to midsagittal `Sensors` in mm, restricted to `names`."""
        if not isinstance(sensors, Sensors):
            points = np.asarray(sensors, dtype=np.float64)
            if points.ndim != 3 or points.shape[2] != 2:
                raise InputError(
                    f"`sensors` must have shape (n_frames, n_sensors, 2), got {points.shape}; "
                    "project 3D data onto the midsagittal plane first",
                    parameter="sensors",
                    value=points.shape,
                )
            has_names = self.names is not None and len(self.names) == points.shape[1]
            names = (
                self.names if has_names else [f"sensor {index}" for index in range(points.shape[1])]
            )
            sensors = Sensors(points, tuple(names or ()))
        elif sensors.axes != MIDSAGITTAL:
            raise InputError(
                f"{sensors.source}: the axes are not known to be x anterior and y up; apply "
                "measure.midsagittal first",
                parameter="sensors",
                value=sensors.axes,
            )
        elif sensors.unit != "mm":
            raise InputError(
                f"{sensors.source}: the unit is not known to be mm; set `scale` when reading",
                parameter="sensors",
                value=sensors.unit,
            )
        elif self.names is not None:
            sensors = sensors.select(self.names)
        if np.isinf(sensors.points).any():
            raise InputError(
                f"{sensors.source}: contains infinite positions; replace them with NaN",
                parameter="sensors",
            )
        return sensors

    def _fit_mean_contour(
        self, prior: FleshPrior, layout: SensorLayout, posture_weight: float = 0.0
    ) -> None:
        """Transform the prior to the speaker's frame; condition its mean on the sensor means."""
        grid, self.from_tip_, self.sensor_points_ = build_contour_grid(
            layout, prior.length, self.n_points
        )
        distribution, sensor_indices = (
            prior.evaluate_at_distances(
                grid, distance_std=layout.distance_std, posture_weight=posture_weight
            ),
            self.sensor_points_,
        )
        reflection = np.diag([layout.anterior_sign, 1.0])
        transform = fit_transform(distribution.mean[sensor_indices] @ reflection, layout.mean)
        matrix = transform.matrix @ reflection
        mean_prior = Gaussian(
            distribution.mean, distribution.between_covariance + distribution.pose_covariance
        ).apply_transform(matrix, transform.offset)
        mean_posterior = mean_prior.compute_posterior(
            layout.mean[None], sensor_indices, noise_std=_INTERPOLATION_NOISE_MM
        )
        frame_prior = Gaussian(
            distribution.mean, distribution.within_covariance + distribution.stretch_covariance
        ).apply_transform(matrix)
        self.gaussian_ = Gaussian(mean_posterior.mean[0], frame_prior.covariance)
        self.between_covariance_ = mean_posterior.scatter

    def _compute_sensor_covariance(self, points: Array) -> tuple[Array, int]:
        """Return the sensor covariance of the complete inlier frames, and their count."""
        inliers = points[
            np.isfinite(points).all(axis=(1, 2)) & (self._compute_outlier_scores(points) < 2)
        ]
        mean = self.gaussian_.mean[self.sensor_points_]
        deviations = (inliers - mean).reshape(-1, mean.size)
        return deviations.T @ deviations / max(len(inliers), 1), len(inliers)

    def _estimate_posture_weight(self, points: Array) -> float:
        """Return 0 for varied speech, and up to 1 if the sensors vary in few directions.

        The ratio of determinants is small for a repeated syllable, however large its movement.
        """
        covariance, _ = self._compute_sensor_covariance(points)
        prior_covariance = self.gaussian_.marginalize(self.sensor_points_).covariance
        determinant_ratio = abs(np.linalg.det(np.linalg.solve(prior_covariance, covariance)))
        variance_ratio = float(determinant_ratio ** (1 / len(covariance)))
        return max(1 - variance_ratio / _VARIED_SPEECH_VARIANCE_RATIO, 0.0)

    def _fit_sensor_covariance(self, points: Array) -> Gaussian:
        """Return the Gaussian with its sensor covariance shifted toward that of `points`.

        Complete frames are unaffected; a missing sensor is imputed better from the others.
        """
        sensor_indices, mean = self.sensor_points_, self.gaussian_.mean
        covariance, frame_count = self._compute_sensor_covariance(points)
        prior_covariance = self.gaussian_.marginalize(sensor_indices).covariance
        # Consecutive frames are strongly correlated, so the prior keeps at least 10% of the weight.
        data_weight = 0.9 * frame_count / (frame_count + _PRIOR_FRAME_COUNT)
        covariance_update = data_weight * (covariance - prior_covariance)
        gain, _ = self.gaussian_.compute_regression(
            sensor_indices, noise_std=_INTERPOLATION_NOISE_MM
        )
        return Gaussian(mean, self.gaussian_.covariance + gain @ covariance_update @ gain.T)

    def _compute_outlier_scores(self, points: Array) -> Array:
        """Return each frame's squared Mahalanobis distance, divided by the outlier threshold."""
        marginal, scores = self.gaussian_.marginalize(self.sensor_points_), np.empty(len(points))
        for start in range(0, len(points), _BATCH_SIZE):
            rows = slice(start, start + _BATCH_SIZE)
            posterior = marginal.compute_posterior(points[rows], noise_std=_SENSOR_NOISE_MM)
            scores[rows] = posterior.squared_mahalanobis / (
                _OUTSIDE_PER_COORDINATE * posterior.n_observed_coordinates + _OUTSIDE_MARGIN
            )
        return scores

    def _predict_batch(self, points: Array) -> FleshContours:
        """Condition on sensor positions (n_frames, n_sensors, 2), and apply the walls."""
        frame_count, mean = len(points), self.gaussian_.mean
        contours, variance = np.full((2, frame_count, *mean.shape), np.nan)
        normal_variance, last_indices = (
            np.full((frame_count, len(mean)), np.nan),
            np.full(frame_count, -1),
        )
        tangents = np.gradient(mean, axis=0)
        tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
        normals, is_observed = rotate_90_degrees(tangents), get_observed_mask(points)
        for pattern, rows in group_rows_by_mask(is_observed):
            if not pattern.any():
                continue
            sensor_indices, observed = self.sensor_points_[pattern], points[rows][:, pattern]
            gain, covariance = self.gaussian_.compute_regression(
                sensor_indices, noise_std=_INTERPOLATION_NOISE_MM
            )
            covariance += self.between_covariance_
            deviations = (observed - mean[sensor_indices]).reshape(len(rows), -1) @ gain.T
            predicted = mean + deviations.reshape(-1, *mean.shape)
            for wall in self.walls_:
                # Where a sensor penetrates the trace, the sensor takes precedence.
                weights = [
                    np.interp(np.arange(len(mean)), sensor_indices, indicator)
                    for indicator in np.eye(len(sensor_indices))
                ]
                wall.constrain_contours(
                    predicted,
                    covariance,
                    wall.compute_penetration(observed).clip(0) @ np.array(weights),
                )
            blocks = np.einsum("pipj->pij", covariance.reshape(mean.shape * 2))
            contours[rows], last_indices[rows] = predicted, sensor_indices[-1]
            variance[rows] = np.einsum("pii->pi", blocks) + (self.placement_std_ * tangents) ** 2
            normal_variance[rows] = np.einsum("pi,pij,pj->p", normals, blocks, normals)
        outlier_scores = self._compute_outlier_scores(points)
        # Prediction error grows with the outlier score, so the variance is inflated to match.
        variance_scale = np.maximum(2 * outlier_scores, 1)[:, None]
        return FleshContours(
            points=contours,
            std=np.sqrt(variance * variance_scale[..., None] + _SENSOR_NOISE_MM**2),
            std_across=np.sqrt(normal_variance * variance_scale + _SENSOR_NOISE_MM**2),
            extrapolated=np.arange(len(mean)) > last_indices[:, None],
            outside=outlier_scores > 1,
            n_sensors=is_observed.sum(axis=1),
        )


def contours_from_sensors(
    sensors: Sensors | ArrayLike,
    *,
    names: Sequence[str] | None = None,
    distances: ArrayLike | None = None,
    model: TongueModel | None = None,
    n_points: int = 21,
) -> Contours:
    """Predict the whole tongue contour in each frame of one speaker's sensor data.

    Use `FleshModel` to obtain uncertainties and flags as well.

    Parameters
    ----------
    sensors : Sensors or array-like of shape (n_frames, n_sensors, 2)
        Midsagittal positions in mm.
    names, distances, model, n_points
        See `FleshModel`.

    Returns
    -------
    Contours
        One contour per frame, tip first, in the sensors' coordinates.

    Examples
    --------
    >>> frames = TongueModel.reference().sample(200)[:, [8, 6, 5]]
    >>> contours_from_sensors(frames).points.shape
    (200, 21, 2)
    """
    flesh_model = FleshModel(model, names=names, distances=distances, n_points=n_points).fit(
        sensors
    )
    metadata = (
        {"labels": sensors.labels, "source": sensors.source} if isinstance(sensors, Sensors) else {}
    )
    return Contours(flesh_model.predict(sensors), tip="first", y_up=True, **metadata)
