"""A Gaussian process fitted together with its outliers and the covariance of its noise."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.arrays import Array
from .domain import compute_mean_and_scale, quantize
from .gaussian_process import GaussianProcess, HeldOutPredictions, fit_process
from .hyperparameters import Metric
from .metric import learn_metric
from .noise_profile import NoiseProfile, fit_noise_profile
from .outliers import detect_outliers, estimate_robust_std
from .row_noise import RowNoise, estimate_autocorrelation
from .training import sample_indices

MAX_SCORED_ROWS = 10_000
_MIN_SCREENED_ROWS, _MAX_TRIMMING_ROUNDS = 20, 5
# The metric is learned again if the outliers changed the mean squared error by this factor.
_RETUNING_ERROR_RATIO = 1.25
_MIN_SUSPECT_ERROR = 1.0
_MIN_AUTOCORRELATION = 0.3
# Below this standardized mean squared error, the errors are those of the model and not noise.
_NOISE_FREE_ERROR = 1e-5


@dataclass(frozen=True)
class RobustFit:
    """The fit of one output, or of several that share a metric, in standardized units.

    Attributes
    ----------
    process : GaussianProcess
        The fit to the rows that are not outliers.
    metric : Metric
        Its kernel hyperparameters.
    mean, scale : ndarray of shape (n_outputs,)
        Standardization of the outputs, from those rows. The scale of a constant output is 0.
    is_outlier : ndarray of bool, shape (n_samples,)
        The rows that were excluded.
    noise : RowNoise
        The noise covariance that the fit assumes, for all rows.
    profile : NoiseProfile or None
        The noise variance as a function of the inputs, if it varies.
    predicted : ndarray of shape (n_samples, n_outputs)
        Held-out predictions, in the original units. An outlier, or a row beyond the 10,000 that
        are cross-validated, has the prediction of `process`.
    error_std : ndarray of shape (n_samples,)
        Predicted standard deviation of each held-out error, relative to the RMS noise.
    """

    process: GaussianProcess
    metric: Metric
    mean: Array
    scale: Array
    is_outlier: np.ndarray
    noise: RowNoise
    profile: NoiseProfile | None
    predicted: Array
    error_std: Array

    def standardize(self, Y: Array) -> Array:
        """Standardize outputs as this fit does.

        Parameters
        ----------
        Y : ndarray of shape (n_samples, n_outputs)
            Outputs, in their original units.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
            Standardized outputs; 0 for a constant output.
        """
        return _standardize(Y, self.mean, self.scale)


@dataclass(frozen=True)
class RegressionProblem:
    """The rows to which one process is fitted.

    Attributes
    ----------
    Z : ndarray of shape (n_samples, n_inputs)
        Standardized inputs.
    Y : ndarray of shape (n_samples, n_outputs)
        Outputs that share a metric, in their original units.
    folds : ndarray of int, shape (n_samples,)
        Cross-validation fold of each row.
    times : ndarray of int, shape (n_samples,), or None
        Frame index of each row, or None if the noise of the rows is taken as independent.
    max_bases : int
        Maximum number of basis functions.
    """

    Z: Array
    Y: Array
    folds: np.ndarray
    times: np.ndarray | None
    max_bases: int

    def solve(self) -> RobustFit:
        """Fit a process, then exclude outliers, model the noise covariance and fit it again.

        Returns
        -------
        RobustFit
            The fit. For independent Gaussian noise of constant variance, it is the first one.
        """
        n = len(self.Z)
        noise = RowNoise(np.ones(n), np.arange(n) if self.times is None else self.times)
        fit = self.fit_rows(np.zeros(n, dtype=bool), noise)
        if n >= _MIN_SCREENED_ROWS and fit.scale.any():
            fit = self._model_autocorrelation(self._model_variance(self._trim_outliers(fit)))
        return fit

    def fit_rows(
        self,
        is_outlier: np.ndarray,
        noise: RowNoise,
        metric: Metric | None = None,
        profile: NoiseProfile | None = None,
    ) -> RobustFit:
        """Fit a process to the rows that are not outliers.

        Parameters
        ----------
        is_outlier : ndarray of bool, shape (n_samples,)
            The rows to exclude.
        noise : RowNoise
            Noise covariance of all rows.
        metric : Metric, optional
            Kernel hyperparameters; by default they are learned.
        profile : NoiseProfile, optional
            Stored in the result.

        Returns
        -------
        RobustFit
            The fit.
        """
        rows = np.flatnonzero(~is_outlier)
        mean, scale, is_varying = compute_mean_and_scale(self.Y[rows])
        scale = scale * is_varying
        Z, targets = self.Z[rows], _standardize(self.Y[rows], mean, scale)
        inlier_noise = noise.select_rows(rows)
        metric = metric or learn_metric(Z, targets, inlier_noise)
        scored = np.flatnonzero(np.isin(rows, sample_indices(len(self.Z), MAX_SCORED_ROWS)))
        process, held_out = fit_process(
            Z, targets, self.folds[rows], scored, metric, self.max_bases, inlier_noise
        )
        predicted, variance = self._complete_predictions(
            process, held_out, rows[scored], is_outlier
        )
        error_std = np.sqrt(noise.std**2 + variance)
        return RobustFit(
            process,
            metric,
            mean,
            scale,
            is_outlier,
            noise,
            profile,
            mean + scale * predicted,
            error_std,
        )

    def _complete_predictions(
        self,
        process: GaussianProcess,
        held_out: HeldOutPredictions,
        scored_rows: np.ndarray,
        is_outlier: np.ndarray,
    ) -> tuple[Array, Array]:
        """Return a prediction for every row, and its variance relative to the noise."""
        predicted, variance = np.empty_like(self.Y), np.zeros(len(self.Y))
        predicted[scored_rows], variance[scored_rows] = held_out.predicted, held_out.variance_ratio
        other_rows = np.setdiff1d(np.arange(len(self.Y)), scored_rows, assume_unique=True)
        predicted[other_rows] = process.predict(self.Z[other_rows])
        if len(self.Y) <= MAX_SCORED_ROWS:
            variance[is_outlier] = process.compute_variance_ratio(self.Z[is_outlier])
        return predicted, variance

    def compute_errors(self, fit: RobustFit) -> Array:
        """Compute the held-out errors of a fit.

        Parameters
        ----------
        fit : RobustFit
            A fit to these rows.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
            Standardized errors.
        """
        return fit.standardize(self.Y) - fit.standardize(fit.predicted)

    def compare_errors(self, fit: RobustFit, baseline: RobustFit) -> float:
        """Compare the held-out errors of two fits, on the rows that `fit` retains.

        Parameters
        ----------
        fit, baseline : RobustFit
            Fits to these rows.

        Returns
        -------
        float
            The mean squared error of `fit` over that of `baseline`.
        """
        errors = (
            self.compute_errors(fit),
            fit.standardize(self.Y) - fit.standardize(baseline.predicted),
        )
        error, baseline_error = (np.mean(values[~fit.is_outlier] ** 2) for values in errors)
        return float(error / max(baseline_error, 1e-300))

    def _fit_profile(self, fit: RobustFit, errors: Array) -> NoiseProfile | None:
        """Model the variance of one output's errors; None for outputs that share a metric."""
        if self.Y.shape[1] > 1:
            return None
        rows = np.flatnonzero(~fit.is_outlier)
        rows = rows[sample_indices(len(rows), MAX_SCORED_ROWS)]
        # Dividing by `error_std` removes the part of the error that is due to sparse data.
        noise_errors = (errors * (fit.noise.std / fit.error_std)[:, None])[rows]
        autocorrelation = self._estimate_autocorrelation(noise_errors, rows)
        predicted = fit.predicted[rows, 0]
        return fit_noise_profile(self.Z[rows], predicted, noise_errors[:, 0], autocorrelation)

    def _compute_noise_std(self, fit: RobustFit, profile: NoiseProfile | None) -> Array:
        """Return the relative noise standard deviation of each row."""
        if profile is None:
            return np.ones(len(self.Z))
        return quantize(
            np.sqrt(profile.compute_variance_ratio(self.Z, fit.predicted[:, 0])),
            2.0**10,
        )

    def _estimate_autocorrelation(self, errors: Array, rows: np.ndarray) -> float:
        """Return the autocorrelation of the errors of `rows`; 0 unless they are frames."""
        return 0.0 if self.times is None else estimate_autocorrelation(errors, self.times[rows])

    def _trim_outliers(self, fit: RobustFit) -> RobustFit:
        """Alternate between flagging outliers and fitting the other rows."""
        was_excluded = fit.is_outlier.copy()
        for _ in range(_MAX_TRIMMING_ROUNDS):
            errors = self.compute_errors(fit)
            std = fit.error_std * self._compute_noise_std(fit, self._fit_profile(fit, errors))
            points = self.Z @ fit.metric.projection if fit.metric.rank else self.Z
            magnitudes = np.abs(errors).max(axis=1)
            # The metric can isolate an outlier, which then seems too uncertain to be tested. Such
            # a row is excluded for one round, and returns if it agrees with the new fit.
            is_suspect = ~was_excluded & (magnitudes > _MIN_SUSPECT_ERROR)
            std[is_suspect] = np.minimum(std[is_suspect], np.median(std))
            is_outlier = detect_outliers(points, magnitudes, std, self.folds)
            if not self._can_exclude(is_outlier) or (is_outlier == fit.is_outlier).all():
                break
            was_excluded |= is_outlier
            old_error, new_error = (
                np.mean(errors[~mask] ** 2) for mask in (fit.is_outlier, is_outlier)
            )
            should_retune = old_error > _RETUNING_ERROR_RATIO * new_error
            trial = self.fit_rows(is_outlier, fit.noise, None if should_retune else fit.metric)
            if self.compare_errors(trial, fit) > _RETUNING_ERROR_RATIO:
                break
            fit = trial
            if not should_retune:
                break
        return fit

    def _can_exclude(self, is_outlier: np.ndarray) -> bool:
        """Test that enough rows and folds remain, and that every varying output still varies."""
        remaining = ~is_outlier
        return bool(
            remaining.sum() > self.Z.shape[1] + 2
            and np.ptp(self.folds[remaining]) > 0
            and ((np.ptp(self.Y[remaining], axis=0) > 0) == (np.ptp(self.Y, axis=0) > 0)).all()
        )

    def _model_variance(self, fit: RobustFit) -> RobustFit:
        """Weight the rows by the inverse of their noise variance, if that varies."""
        errors = self.compute_errors(fit)
        profile = self._fit_profile(fit, errors)
        if profile is None or estimate_robust_std(errors) ** 2 < _NOISE_FREE_ERROR:
            return replace(fit, profile=profile)
        noise = replace(fit.noise, std=self._compute_noise_std(fit, profile))
        trial = self.fit_rows(fit.is_outlier, noise, fit.metric, profile)
        return trial if self.compare_errors(trial, fit) < 1 else replace(fit, profile=profile)

    def _model_autocorrelation(self, fit: RobustFit) -> RobustFit:
        """Fit frames by generalized least squares, if that lowers the held-out error."""
        rows = np.flatnonzero(~fit.is_outlier)
        errors = (self.compute_errors(fit) / fit.error_std[:, None])[rows]
        autocorrelation = self._estimate_autocorrelation(errors, rows)
        if (
            autocorrelation < _MIN_AUTOCORRELATION
            or estimate_robust_std(errors) ** 2 < _NOISE_FREE_ERROR / 100
        ):
            return fit
        noise = replace(fit.noise, autocorrelation=autocorrelation)
        trial = self.fit_rows(fit.is_outlier, noise, None, fit.profile)
        return trial if self.compare_errors(trial, fit) < 1 else fit


def _standardize(Y: Array, mean: Array, scale: Array) -> Array:
    """Standardize and quantize outputs; a scale of 0 gives 0."""
    return quantize((Y - mean) / np.where(scale > 0, scale, np.inf))
