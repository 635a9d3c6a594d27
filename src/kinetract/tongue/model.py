"""The tongue model, which predicts whole contours from a few landmarks."""

from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from ..data.archive import Stored, hash_arrays
from ..data.arrays import Array
from ..data.contours import Contours, Tip
from ..data.errors import InputError
from ..data.speakers import split_contours_by_speaker
from ..geometry.ordering import find_point_order, reorder_points
from ..geometry.transform import Transform
from ..maps.bases import iterate_row_blocks
from ..maps.neighborhoods import NEIGHBORHOOD_SIZE
from .adaptation.frame import realign_predictor
from .adaptation.landmark_frames import update_landmark_distribution
from .adaptation.matching import detect_tip
from .adaptation.priors import SPEAKER_PRIOR_WEIGHT, Freedom, resample_population
from .adaptation.sample import detect_landmark_order, prepare_sample
from .adaptation.selection import AdaptationSelector
from .core import inputs
from .core.cross_validation import compute_squared_errors
from .core.estimation import estimate_effective_sample_size, get_observed_mask
from .core.filling import fill_gaps
from .core.gaussian import Gaussian
from .core.imputation import compute_median_mahalanobis
from .core.imputer_tuning import ImputationTrials
from .core.landmarks import search_landmarks
from .core.population import Population, load_reference_population
from .core.predictor import Predictor
from .core.temporal import add_temporal_correction, fit_temporal_correction
from .core.training import Mapping, train_predictor

# Above this value of `compute_median_mahalanobis`, contours are in another coordinate frame.
_MAX_SAME_FRAME_DISTANCE = 25.0
# From this contour count, the adapted model does not depend on which end is the tip.
_MIN_ORDER_INDEPENDENT_COUNT = 30


class TongueModel(Stored):
    """Predict a whole tongue contour from a few of its points, the landmarks.

        y = m_y + C_yx C_xx⁻¹ (x - m_x) + r(x)

    where x holds the landmarks, y is the contour, m and C are their mean and covariance, and r
    is an optional radial basis correction.

    Parameters
    ----------
    landmarks : int or array-like of int, default=3
        Number of landmarks to select automatically, or their point indices.
    mapping : {"best", "linear", "rbf"}, default="best"
        "rbf" adds radial bases to the linear map; "best" selects by grouped cross-validation.

    Attributes
    ----------
    held_out_error_ : float or None
        Cross-validated RMS distance over points other than landmarks, in `unit_`. None after
        `adapt`; use `score_adaptation`.
    origin_ : {"fitted", "adapted", "reference"}
        How the model was created.
    unit_ : {"mm", "px"} or None
        Unit of the training contours, if known.
    tip_ : {"first", "last"} or None
        The end that is the tip; None if it was neither declared nor detectable.
    set_aside_ : ndarray of int
        Input rows excluded as outliers (mistracked contours).
    empty_ : ndarray of int
        Input rows with fewer than two points.
    n_used_ : int
        Number of training contours.
    seen_ : ndarray of int, shape (n_points,)
        Number of training contours in which each point was observed.
    resampled_ : bool
        Whether the input was freehand traces, resampled by arc length.
    freedom_ : {"affine", "pointwise", "speaker"} or None
        Type of adaptation that `adapt` selected.
    transform_ : Transform or None
        Affine part of that adaptation, from the original frame to the new one.
    reversed_ : bool
        Whether the point order is the reverse of the original model's.

    Examples
    --------
    >>> contours = TongueModel.reference().sample(300)
    >>> model = TongueModel(landmarks=[2, 5, 9]).fit(contours)
    >>> predicted, std = model.predict(contours[:4, model.landmarks_], return_std=True)
    >>> predicted.shape, std.shape
    ((4, 11, 2), (4, 11, 2))
    """

    predictor_: Predictor
    origin_: Literal["fitted", "adapted", "reference"]
    unit_: str | None
    tip_: Tip | None
    seen_: np.ndarray
    settings_: dict[str, Any]
    n_used_: int = 0
    resampled_: bool = False
    held_out_error_: float | None = None
    population_: Population | None = None
    freedom_: Freedom | None = None
    transform_: Transform | None = None
    reversed_: bool = False
    set_aside_ = empty_ = contour_hashes_ = np.arange(0)
    observed_fractions_: Array | None = None
    _held_out: tuple[np.ndarray, Array] | None = None
    _imputation_trials: ImputationTrials | None = None

    def __init__(self, landmarks: int | ArrayLike = 3, *, mapping: Mapping = "best") -> None:
        inputs.check_choice("mapping", mapping, get_args(Mapping))
        self.landmarks, self.mapping = np.asarray(landmarks).tolist(), mapping

    def __repr__(self) -> str:
        landmarks = self.landmarks_.tolist() if "predictor_" in vars(self) else self.landmarks
        return f"TongueModel(landmarks={landmarks}, mapping={self.mapping!r})"

    @classmethod
    def reference(
        cls,
        *,
        n_points: int = 11,
        landmarks: int | ArrayLike = 3,
        population: Population | None = None,
    ) -> TongueModel:
        """Create a multi-speaker model, intended as the starting point of `adapt`.

        The model is in mm, ordered from root to tip, with y up and the tip toward +x.

        Parameters
        ----------
        n_points : int, default=11
            Points per contour. The 11 default points are DeepLabCut's, from the vallecula to the
            tip; other counts interpolate between them.
        landmarks : int or array-like of int, default=3
            Number of landmarks to select automatically, or their point indices.
        population : Population, optional
            Replaces the built-in population.

        Returns
        -------
        TongueModel
            The reference model.

        Examples
        --------
        >>> TongueModel.reference(n_points=24, landmarks=[4, 12, 21]).sample(5).shape
        (5, 24, 2)
        """
        if not (isinstance(n_points, int | np.integer) and 3 <= n_points <= inputs.MAX_POINTS):
            raise InputError(
                f"`n_points` must be an integer between 3 and {inputs.MAX_POINTS}, "
                f"got {n_points!r}",
                parameter="n_points",
                value=n_points,
            )
        speakers = resample_population(population or load_reference_population(), n_points)
        gaussian = Gaussian(speakers.mean, speakers.within_covariance)
        validated_landmarks = inputs.validate_landmarks(landmarks, n_points)
        if isinstance(validated_landmarks, int):
            validated_landmarks = search_landmarks(gaussian, validated_landmarks)
        model = cls(landmarks)
        model.predictor_ = Predictor(
            gaussian, speakers.between_covariance, SPEAKER_PRIOR_WEIGHT, validated_landmarks
        )
        model.origin_, model.unit_, model.tip_ = "reference", "mm", "last"
        model.population_, model.seen_ = speakers, np.ones(n_points, dtype=np.int64)
        return model

    def fit(
        self, contours: Any, groups: ArrayLike | None = None, *, tip: Tip | None = None
    ) -> TongueModel:
        """Fit the model to the contours of one speaker.

        Parameters
        ----------
        contours : Contours, DataFrame or array-like of shape (n_contours, n_points, n_dims)
            Contours; NaN marks a missing point. A DataFrame is a long table with one row per point.
        groups : array-like of shape (n_contours,) or None
            Recording label of each contour, for grouped cross-validation. None uses the labels of
            `Contours`, or else contiguous blocks of rows.
        tip : {"first", "last"}, optional
            The end of the contours that is the tongue tip.

        Returns
        -------
        TongueModel
            This model, fitted.
        """
        input_contours = inputs.convert_to_contours(contours, tip)
        resampled = inputs.resample_to_common_points(input_contours)
        screened = inputs.screen_contours(resampled, groups, min_count=2, operation="fitting")
        landmarks = inputs.validate_landmarks(self.landmarks, screened.points.shape[1])
        inputs.check_learnable(screened.points, landmarks, input_contours.source)
        predictor, rows, held_out, trials = train_predictor(
            screened.points, screened.groups, landmarks, self.mapping
        )
        predictor = fit_temporal_correction(predictor, resampled, screened.rows, screened.groups)
        self.__dict__ = {"landmarks": self.landmarks, "mapping": self.mapping}
        self._set_fitted_attributes(predictor, input_contours, screened)
        squared_errors = compute_squared_errors(
            held_out, screened.points[rows], predictor.landmarks
        )
        self.origin_, self.held_out_error_ = "fitted", float(np.sqrt(np.nanmean(squared_errors)))
        self.tip_ = input_contours.tip or detect_tip(
            screened.points, estimate_effective_sample_size(screened.points)
        )
        self._held_out, self._imputation_trials = (rows, held_out), trials
        return self

    def adapt(
        self,
        contours: Any,
        groups: ArrayLike | None = None,
        *,
        tip: Tip | None = None,
        n_contours: int | None = None,
        landmarks: int | ArrayLike | None = None,
        freedom: Freedom = "auto",
        mapping: Mapping | None = None,
    ) -> TongueModel:
        """Adapt the model to the speaker, frame, unit and point order of new contours.

        Parameters
        ----------
        contours : Contours, DataFrame or array-like of shape (n_contours, n_points, n_dims)
            New contours; NaN marks a missing point. The number of points may differ from the
            model's. If it equals the number of landmarks, the points are the landmarks. Among whole
            contours, frames with only landmarks update just the distribution of the landmarks.
        groups : array-like of shape (n_contours,) or None
            Recording label of each contour, for grouped cross-validation. None uses the labels of
            `Contours`, or else contiguous blocks of rows.
        tip : {"first", "last"}, optional
            The end of the contours that is the tip. Plain arrays are assumed to be in the model's
            order, unless this or conclusive evidence contradicts it.
        n_contours : int, optional
            Use only this many representative contours.
        landmarks : int or array-like of int, optional
            New landmarks, as a count or as indices into `contours`. For landmark-only input, their
            indices in the model.
        freedom : {"auto", "affine", "pointwise", "speaker"}, default="auto"
            What may change: one affine transform, also each point's position and range, or the
            speaker's whole distribution. "auto" selects from the data.
        mapping : {"best", "linear", "rbf"}, optional
            "linear" removes the model's radial bases and fits none. Defaults to this model's
            setting.

        Returns
        -------
        TongueModel
            A new model; this one is unchanged.

        Examples
        --------
        >>> reference = TongueModel.reference(landmarks=[2, 5, 9])
        >>> mirrored_and_reversed = reference.sample(10)[:, ::-1] * [-1, 1]
        >>> reference.adapt(mirrored_and_reversed).landmarks_.tolist()
        [1, 5, 8]
        """
        inputs.check_choice("freedom", freedom, get_args(Freedom))
        predictor = self._predictor
        input_contours = self._convert_contours(contours, tip, check_unit=False)
        is_array = inputs.is_plain_array(contours)
        require_tip = not is_array and self.tip_ is not None
        is_reversed = self.runs_against(input_contours.tip)
        resampled, screened, landmark_rows, new_landmarks = prepare_sample(
            predictor,
            input_contours,
            groups,
            landmarks=landmarks,
            n_contours=n_contours,
            n_trace_points=self.n_points if self.resampled_ else None,
            is_population=self.population_ is not None,
            is_reversed=is_reversed,
            require_tip=require_tip,
        )
        model = TongueModel(self.landmarks, mapping=mapping or self.mapping)
        result = AdaptationSelector(
            replace(predictor, residuals=()) if model.mapping == "linear" else predictor,
            self.population_,
            screened.points,
            screened.groups,
            reverse=is_reversed
            if input_contours.tip and self.tip_
            else detect_landmark_order(predictor, screened.points),
            require_tip=require_tip,
            landmarks=new_landmarks,
            freedom=freedom,
            allow_bases=model.mapping != "linear",
            source=input_contours.source,
        ).fit_best_candidate()
        predictor = update_landmark_distribution(result.predictor, resampled.points[landmark_rows])
        predictor = fit_temporal_correction(predictor, resampled, screened.rows, screened.groups)
        model._set_fitted_attributes(predictor, input_contours, screened)
        # Landmark-only input is expanded to the model's points, whatever its `corresponding`.
        model.resampled_ &= input_contours.points.shape[1] != len(predictor.landmarks)
        inherited_tip = inputs.OPPOSITE_END[self.tip_] if result.reverse else self.tip_
        model.tip_ = input_contours.tip or (
            inherited_tip if result.is_order_certain or is_array else None
        )
        model.origin_, model.freedom_ = "adapted", result.freedom
        model.transform_, model.reversed_ = result.transform, result.reverse
        model.landmarks, model._held_out = model.landmarks_.tolist(), result.held_out
        model._imputation_trials = result.trials
        model.settings_ = {"freedom": freedom, "n_contours": n_contours and int(n_contours)}
        model.contour_hashes_ = np.concatenate(
            [self.contour_hashes_.astype(np.uint64), model.contour_hashes_]
        )
        if model.n_points == self.n_points:
            previous_counts = self.seen_[::-1] if result.reverse else self.seen_
            model.seen_ = model.seen_ + previous_counts * (1 if result.has_same_points else 0)
            if result.freedom == "affine" and result.has_same_points:
                model.observed_fractions_ = np.maximum(
                    model._get_observed_fractions(), self._get_observed_fractions(result.reverse)
                )
        return model

    def predict(self, points: Any, *, return_std: bool = False, tip: Tip | None = None) -> Any:
        """Predict contours from landmarks.

        A model that was fitted or adapted to a time series also uses the landmarks of neighboring
        frames, if `points` has a `time` label.

        Parameters
        ----------
        points : Contours, DataFrame or array-like of shape (n_contours, n_landmarks, n_dims)
            Landmarks in the order of `landmarks_`. A missing landmark (NaN) increases the
            uncertainty. `Contours` and tables may also hold whole contours.
        return_std : bool, default=False
            Whether to return standard deviations too.
        tip : {"first", "last"}, optional
            If this is the opposite of `tip_`, both the landmarks and the result are in reverse
            order.

        Returns
        -------
        mean : ndarray of shape (n_contours, n_points, n_dims)
            Predicted contours, in `unit_`.
        std : ndarray of shape (n_contours, n_points, n_dims)
            Standard deviation of each coordinate, if `return_std` is set. The ellipse with
            semi-axes ``2.45 * std`` (2.80 in 3D) is the 95% region of a point.
        """
        predictor, landmark_points = self._extract_landmark_points(points, tip)
        mean = np.empty((len(landmark_points), *predictor.gaussian.mean.shape))
        std = np.empty_like(mean) if return_std else None
        for rows in iterate_row_blocks(len(landmark_points), predictor.gaussian.mean.size // 2):
            mean[rows], block_std = predictor.predict_contours(landmark_points[rows])
            if std is not None:
                std[rows] = block_std
        if not inputs.is_plain_array(points):
            add_temporal_correction(
                predictor, inputs.convert_to_contours(points), landmark_points, mean
            )
        return mean if std is None else (mean, std)

    def outside(self, points: Any, *, tip: Tip | None = None) -> np.ndarray:
        """Flag frames whose landmarks are outside the model's distribution.

        Parameters
        ----------
        points : Contours, DataFrame or array-like of shape (n_contours, n_landmarks, n_dims)
            Landmarks, as for `predict`.
        tip : {"first", "last"}, optional
            The end of the contours that is the tongue tip.

        Returns
        -------
        ndarray of bool, shape (n_contours,)
            True for out-of-distribution frames, and for frames without any landmark.
        """
        predictor, landmark_points = self._extract_landmark_points(points, tip)
        is_outside = np.empty(len(landmark_points), dtype=bool)
        for rows in iterate_row_blocks(len(landmark_points), 4):
            is_outside[rows] = predictor.flag_outside(landmark_points[rows])
        return is_outside

    def fill(
        self, contours: Any, *, return_std: bool = False, tip: Tip | None = None, adapt: bool = True
    ) -> Any:
        """Impute the missing points of each contour from all its observed points.

        Measured points and empty contours are unchanged. On the rays of an ultrasound fan, only the
        radii are imputed, and rays beyond the ends of the tongue stay NaN.

        Parameters
        ----------
        contours : Contours, DataFrame or array-like of shape (n_contours, n_points, n_dims)
            Contours; NaN marks a missing point. A DataFrame is a long table with one row per point.
        return_std : bool, default=False
            Whether to return standard deviations too.
        tip : {"first", "last"}, optional
            The end of the contours that is the tongue tip.
        adapt : bool, default=True
            First adapt the model if necessary, to each labelled speaker separately; see
            `suited_to`. Pass False only if this model is the result of ``suited_to(contours)``.

        Returns
        -------
        filled : Contours or ndarray of shape (n_contours, n_points, n_dims)
            An array for array input; otherwise `Contours`, with imputed points marked in `filled`.
        std : ndarray of shape (n_contours, n_points, n_dims)
            Standard deviations as for `predict`, and 0 where measured, if `return_std` is set.

        Examples
        --------
        >>> model = TongueModel(3).fit(contours := TongueModel.reference().sample(300))
        >>> contours[:, :3] = np.nan
        >>> bool(np.isfinite(model.fill(contours)).all())
        True
        """
        stored_contours = inputs.convert_to_contours(contours, tip, keep_stored_order=True)
        if adapt and len(speakers := split_contours_by_speaker(stored_contours)) > 1:
            points = stored_contours.points.copy()
            std, is_imputed = points * 0, np.zeros(points.shape[:2], dtype=bool)
            for rows, speaker in speakers:
                if speaker.present.any():
                    part, std[rows] = self.fill(speaker, return_std=True)
                    points[rows], is_imputed[rows] = part.points, part.filled
            combined = replace(stored_contours, points=points, filled=is_imputed)
            return (combined, std) if return_std else combined
        order = find_point_order(stored_contours)
        input_contours = reorder_points(stored_contours, order)
        model = self.suited_to(contours, tip=tip) if adapt else self
        predictor = realign_predictor(
            model._get_oriented_predictor(input_contours.tip),
            inputs.resample_to_common_points(input_contours, model.n_points).points,
        )
        if input_contours.corresponding:
            fractions = model._get_observed_fractions(model.runs_against(input_contours.tip))
            filled, std = fill_gaps(predictor, input_contours.points, fractions)
        else:
            filled, std = predictor.imputer.impute_traces(predictor.mixture, input_contours.points)
        stored_index = np.arange(len(order))[:, None], order.argsort(axis=1)
        filled, std = filled[stored_index], std[stored_index]
        is_imputed = get_observed_mask(filled) & ~get_observed_mask(stored_contours.points)
        is_array = inputs.is_plain_array(contours)
        result = filled if is_array else replace(stored_contours, points=filled, filled=is_imputed)
        return (result, std) if return_std else result

    def suited_to(self, contours: Any, *, tip: Tip | None = None) -> TongueModel:
        """Return a model that matches the points and coordinate frame of the contours.

        Parameters
        ----------
        contours : Contours, DataFrame or array-like of shape (n_contours, n_points, n_dims)
            Contours; NaN marks a missing point. A DataFrame is a long table with one row per point.
        tip : {"first", "last"}, optional
            The end of the contours that is the tongue tip.

        Returns
        -------
        TongueModel
            This model if it already matches, otherwise its adaptation to `contours`.
        """
        input_contours = self._convert_contours(
            contours, tip, check_unit=self.origin_ != "reference"
        )
        if input_contours.points.shape[1] == len(self.landmarks_):
            raise InputError(
                f"{input_contours.source}: "
                f"contains only the {len(self.landmarks_)} landmarks, so there are "
                "no gaps to fill; for whole contours, use predict (kinetract tongue predict)",
                parameter="contours",
                value=input_contours.points.shape,
            )
        is_freehand = not input_contours.corresponding
        if is_freehand == self.resampled_ and (
            is_freehand or input_contours.points.shape[1] == self.n_points
        ):
            points = inputs.resample_to_common_points(input_contours, self.n_points).points
            max_distance = 3.0 if self.origin_ == "reference" else _MAX_SAME_FRAME_DISTANCE
            if (
                compute_median_mahalanobis(
                    self._get_oriented_predictor(input_contours.tip).predictive_distribution, points
                )
                < max_distance
            ):
                return self
        is_order_irrelevant = (
            input_contours.tip is None
            and input_contours.corresponding
            and len(input_contours) >= _MIN_ORDER_INDEPENDENT_COUNT
        )
        if not is_order_irrelevant or inputs.is_plain_array(contours):
            return self.adapt(contours, tip=tip)
        model = self.adapt(input_contours.points, input_contours.groups)
        model.unit_, model.tip_ = input_contours.unit, None
        return model

    def sample(self, n: int, *, seed: int = 0, new_speaker: bool = False) -> Array:
        """Draw simulated contours.

        Parameters
        ----------
        n : int
            Number of contours.
        seed : int, default=0
            Random seed.
        new_speaker : bool, default=False
            First draw a speaker mean from the between-speaker covariance.

        Returns
        -------
        ndarray of shape (n, n_points, n_dims)
            Simulated contours, in `unit_`.
        """
        rng, gaussian = np.random.default_rng(seed), self.gaussian_
        if new_speaker:
            (mean,) = Gaussian(gaussian.mean, self.between_).sample(1, rng)
            gaussian = Gaussian(mean, gaussian.covariance)
        return gaussian.sample(n, rng)

    def match(self, contours: Any) -> Contours:
        """Validate contours against the model, and resample freehand traces to its points.

        Parameters
        ----------
        contours : Contours, DataFrame or array-like of shape (n_contours, n_points, n_dims)
            Contours; NaN marks a missing point. A DataFrame is a long table with one row per point.

        Returns
        -------
        Contours
            Contours with the model's unit, dimensions and number of points.
        """
        input_contours = self._convert_contours(contours)
        input_contours = inputs.resample_to_common_points(input_contours, self.n_points)
        if input_contours.points.shape[1] != self.n_points:
            raise InputError(
                f"{input_contours.source}: "
                f"has {input_contours.points.shape[1]} points per contour, and the model "
                f"has {self.n_points}; adapt the model to these contours first "
                "(kinetract tongue adapt)",
                parameter="contours",
                value=input_contours.points.shape,
            )
        return input_contours

    def runs_against(self, tip: Tip | None) -> bool:
        """Test whether contours are known to be in the reverse of the model's point order.

        Parameters
        ----------
        tip : {"first", "last"}, optional
            The end of the contours that is the tongue tip.

        Returns
        -------
        bool
            False if either `tip` or `tip_` is None.
        """
        return tip is not None and tip == inputs.OPPOSITE_END[self.tip_]

    def cross_validated(self, points: Array) -> tuple[np.ndarray, Array] | None:
        """Look up the cross-validated predictions cached by `fit` or `adapt`.

        Parameters
        ----------
        points : ndarray of shape (n_contours, n_points, n_dims)
            The training contours, after screening.

        Returns
        -------
        tuple of ndarray or None
            Row indices and their held-out predictions. None for other contours, or if none are
            cached, as in a loaded model.
        """
        return self._held_out if hash_arrays(points) == vars(self).get("fingerprint_") else None

    @property
    def landmarks_(self) -> np.ndarray:
        """The indices of the points that `predict` takes, ascending."""
        return self._predictor.landmarks

    @property
    def contains_training_data(self) -> bool:
        """Whether a saved file would reveal measured contours, as a mean of one or two does."""
        return 0 < self.n_used_ < NEIGHBORHOOD_SIZE or super().contains_training_data

    @property
    def n_points(self) -> int:
        """The number of points in a contour."""
        return len(self.gaussian_.mean)

    @property
    def mapping_(self) -> Literal["linear", "rbf"]:
        """The mapping in use."""
        return "rbf" if self._predictor.residuals else "linear"

    @property
    def gaussian_(self) -> Gaussian:
        """The mean and covariance of the speaker's contours, in their frame and point order."""
        return self._predictor.gaussian

    @property
    def between_(self) -> Array:
        """The covariance of the mean: between speakers for the reference, and small otherwise."""
        return self._predictor.between_covariance

    @property
    def _predictor(self) -> Predictor:
        if "predictor_" not in vars(self):
            raise InputError(
                "this TongueModel is not fitted; call fit, or use TongueModel.reference"
            )
        return self.predictor_

    def _get_imputation_trials(self, points: Array) -> ImputationTrials | None:
        """Return the imputations cached by `fit` or `adapt`, if `points` are its contours."""
        is_training_set = hash_arrays(points) == vars(self).get("fingerprint_")
        return self._imputation_trials if is_training_set else None

    def _get_observed_fractions(self, reverse: bool = False) -> Array:
        """Return the fraction of this speaker's training contours that have each point."""
        fractions = self.observed_fractions_
        if fractions is None:
            fractions = self.seen_ / self.seen_.max() * (self.origin_ != "reference")
        return fractions[::-1] if reverse else fractions

    def _get_oriented_predictor(self, tip: Tip | None) -> Predictor:
        """Return the predictor in the point order that `tip` implies."""
        return self._predictor.reverse_points() if self.runs_against(tip) else self._predictor

    def _convert_contours(
        self, contours: Any, tip: Tip | None = None, *, check_unit: bool = True
    ) -> Contours:
        """Convert the input to `Contours`, and check its unit and number of dimensions."""
        input_contours = inputs.convert_to_contours(contours, tip)
        inputs.check_unit(input_contours, self.unit_ if check_unit else None)
        inputs.check_dimensions(input_contours, self.gaussian_.mean.shape[1])
        return input_contours

    def _extract_landmark_points(self, points: Any, tip: Tip | None) -> tuple[Predictor, Array]:
        """Return the oriented predictor and the validated landmark coordinates."""
        n_landmarks = len(self.landmarks_)
        input_contours = self._convert_contours(points, tip)
        predictor = self._get_oriented_predictor(input_contours.tip)
        if input_contours.points.shape[1] == n_landmarks:
            return predictor, input_contours.points
        if not inputs.is_plain_array(points):
            return predictor, self.match(input_contours).points[:, predictor.landmarks]
        raise InputError(
            f"this model takes {n_landmarks} landmarks per frame, "
            f"got {input_contours.points.shape[1]}; "
            "for whole contours, pass contours[:, model.landmarks_]",
            parameter="points",
            value=input_contours.points.shape,
        )

    def _set_fitted_attributes(
        self, predictor: Predictor, input_contours: Contours, screened: inputs.ScreenedContours
    ) -> None:
        """Set the attributes that `fit` and `adapt` have in common."""
        self.predictor_, self.unit_ = predictor, input_contours.unit
        self.resampled_, self.n_used_ = not input_contours.corresponding, len(screened.points)
        self.seen_ = get_observed_mask(screened.points).sum(axis=0)
        self.observed_fractions_ = self.seen_ / self.seen_.max()
        self.set_aside_, self.empty_ = screened.outlier_rows, screened.empty_rows
        self.contour_hashes_ = inputs.hash_contours(screened.points)
        self.fingerprint_ = hash_arrays(screened.points)
