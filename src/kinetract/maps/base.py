"""The base class of learned maps: validation, names, cross-validation and uncertainty."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from ..data.archive import Stored, hash_arrays
from ..data.arrays import Array
from ..data.errors import InputError
from ..data.numerics import compute_matrix_sqrt
from .contract import validate_inputs
from .diagnostics import FitDiagnostics
from .domain import Domain
from .input_noise import (
    estimate_calibration_covariance,
    estimate_noise_sensitivity,
    has_sensor_scale,
    validate_input_noise,
)
from .model_uncertainty import compute_excess_covariance, compute_mean_outer_product
from .outliers import drop_extreme_inputs
from .pilot import PILOT_BASIS_COUNT
from .preparation import PreparedData, prepare_data
from .ridge import cross_validate_linear
from .robust_fit import MAX_SCORED_ROWS
from .row_noise import RowNoise
from .scoring import HeldOutScores, estimate_jacobian_inflation
from .training import (
    FOLD_COUNT,
    ValidatedData,
    assign_clusters,
    sample_indices,
    validate_training_data,
)

_STD_BLOCK_ROWS = 256
_PROBE_COUNT = 50


class Learner(RegressorMixin, BaseEstimator, Stored):
    """A forward map learned from data, and a scikit-learn regressor.

    A subclass implements `_fit`, `_predict`, `_compute_jacobian`, `_compute_variance`,
    `_compute_jacobian_covariance` and optionally `_describe_methods`. They receive finite,
    C-contiguous float64 rows in the original units, and `Y` is always 2-D. Unless
    `_get_pilot_size` returns None, `_fit` receives no duplicates, outliers or autocorrelated noise.

    Attributes
    ----------
    n_samples_ : int
        Number of complete training rows, including duplicates and outlying outputs.
    n_dropped_ : int
        Number of rows dropped for a missing value or an extreme input.
    held_out_ : HeldOutScores
        Cross-validated errors; `summary` tabulates them.
    diagnostics_ : FitDiagnostics or None
        Duplicates, outliers and noise statistics. None for a model from a format-1 file.
    domain_ : Domain
        The region covered by the training inputs.
    """

    def _get_pilot_size(self) -> int | None:
        """Return the basis count of the fit that screens the rows, or None to use them all."""
        return PILOT_BASIS_COUNT

    def _fit_prepared(self, data: PreparedData) -> Array:
        """Call `_fit` on the cleaned rows, and return the cross-validated predictions."""
        pilot = data.pilot
        if pilot is None:
            return self._fit(data)
        predicted = self._fit(replace(data, Y=pilot.clean_outputs(data.X, data.Y)))
        if pilot.is_autocorrelated.any():
            # These outputs were cleaned by a fit to all folds, whose held-out error must be added.
            predicted += pilot.is_autocorrelated * (
                pilot.predicted - pilot.expansion.predict(data.X)
            )
        return predicted

    def _estimate_model_covariance(self, data: PreparedData) -> Array | None:
        """Return the Jacobian covariance that `_compute_jacobian_covariance` omits, such as bias.

        Under the pilot's posterior, this map's error is its distance from the pilot plus the
        pilot's own error.
        """
        if data.pilot is None:
            return None
        pilot, probes = data.pilot.expansion, _select_probes(data)
        deviations = self._compute_jacobian(probes) - pilot.compute_jacobian(probes)
        required = compute_mean_outer_product(deviations) + data.pilot.model_covariance
        required += pilot.compute_jacobian_covariance(probes).mean(axis=0)
        present = self._compute_jacobian_covariance(probes).mean(axis=0)
        return compute_excess_covariance(required, present, data.domain.whitening)

    def _fit(self, data: PreparedData) -> Array:
        """Fit to all rows, with `domain_` set, and return the cross-validated predictions.

        Rows may be left NaN where predicting all of them would be slow.
        """
        raise NotImplementedError

    def _predict(self, X: Array) -> Array:
        """Return the outputs, shape (n, n_outputs)."""
        raise NotImplementedError

    def _compute_jacobian(self, X: Array) -> Array:
        """Return the Jacobians, shape (n, n_outputs, n_inputs)."""
        raise NotImplementedError

    def _compute_variance(self, X: Array) -> Array:
        """Return the predictive variance including noise, shape (n, n_outputs)."""
        raise NotImplementedError

    def _compute_jacobian_covariance(self, X: Array) -> Array:
        """Return each Jacobian row's covariance, shape (n, n_outputs, n_inputs, n_inputs).

        Assumes independent residuals. Values along directions without input variance are ignored,
        but must be finite.
        """
        raise NotImplementedError

    def _describe_methods(self) -> list[str]:
        """Return a short description of the model of each output."""
        return [type(self).__name__] * self.n_outputs_

    def fit(
        self,
        X: ArrayLike,
        Y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        input_noise: ArrayLike | None = None,
    ) -> Self:
        """Fit the map and measure its cross-validated error.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_inputs)
            Inputs. Rows with a missing input or output are dropped.
        Y : array-like of shape (n_samples, n_outputs) or (n_samples,)
            Outputs.
        groups : array-like of shape (n_samples,), optional
            Group label of each row. The rows of a group are held out together.
        input_noise : float or array-like of shape (n_inputs,), optional
            Standard deviation of the inputs' measurement noise, in their units. The map and its
            Jacobian are then those between the true values.

        Returns
        -------
        Learner
            This estimator, fitted.
        """
        data = validate_training_data(X, Y, groups)
        extreme_cells = np.empty((0, 2), int)
        if self._get_pilot_size() is not None:
            data, extreme_cells = drop_extreme_inputs(data, data.X)
        n = len(data.X)
        domain = Domain(data.X) if n >= FOLD_COUNT else None
        if domain is None or n < min(domain.rank + 2, data.X.shape[1] + 1):
            dropped_note = f" ({data.n_dropped} more have missing values)" if data.n_dropped else ""
            raise InputError(
                f"too few rows: got {n} sample{'s' * (n != 1)}{dropped_note}, but a map with "
                f"{data.X.shape[1]} inputs needs at least {max(FOLD_COUNT, data.X.shape[1] + 1)}",
                parameter="X",
                value=n,
            )
        if not domain.rank:
            raise InputError(
                "`X` has zero variance in every column; at least one input must vary", parameter="X"
            )
        noise_std = validate_input_noise(input_noise, data.X, data.input_names)
        prepared = prepare_data(data, noise_std, self._get_pilot_size())
        self.domain_ = prepared.domain
        self._store_metadata(data)
        predicted = self._fit_prepared(prepared)
        self._score_predictions(prepared, predicted)
        self._store_uncertainty(prepared, domain, noise_std)
        sensitivity = np.full(self.n_outputs_, np.nan)
        if input_noise is None and has_sensor_scale(self.domain_):
            jacobians = self._compute_jacobian(_select_probes(prepared))
            sensitivity = estimate_noise_sensitivity(jacobians, self.domain_)
        self.diagnostics_ = FitDiagnostics(
            prepared, prepared.Y - predicted, n - len(prepared.X), noise_std, sensitivity
        )
        self.diagnostics_.add_faults(n - len(prepared.X), extreme_cells)
        return self

    def _store_uncertainty(
        self, data: PreparedData, measured_domain: Domain, noise_std: Array
    ) -> None:
        """Store the noise profiles, and the covariance that model choice and calibration add."""
        profiles = [fit.profile for fit in data.pilot.output_fits] if data.pilot else []
        self.noise_profiles_ = profiles if any(profiles) else None
        covariance = self._estimate_model_covariance(data)
        if noise_std.any():
            jacobians = self._compute_jacobian(_select_probes(data))
            added = estimate_calibration_covariance(jacobians, measured_domain, noise_std)
            covariance = added if covariance is None else covariance + added
        self.model_covariance_ = covariance

    def _score_predictions(self, data: PreparedData, predicted: Array) -> None:
        """Store the held-out scores, and the parts of the uncertainty that all learners share."""
        n, pilot = len(data.X), data.pilot
        rows = sample_indices(n, MAX_SCORED_ROWS) if pilot else np.arange(n)
        rows = rows[np.isfinite(predicted[rows]).all(axis=1)]
        whitened, cluster_labels = data.domain.whiten(data.X), assign_clusters(n, data.groups)
        is_outlier = pilot.is_outlier if pilot else np.zeros(data.Y.shape, dtype=bool)
        self.held_out_ = HeldOutScores(
            data.row_indices[rows],
            data.Y[rows],
            predicted[rows],
            cross_validate_linear(whitened, data.Y, data.folds)[rows],
            cluster_labels[rows],
            is_outlier[rows],
        )
        inflations = []
        for output, errors in enumerate((data.Y - predicted).T):
            inliers = rows[~is_outlier[rows, output]]
            noise = (
                pilot.output_fits[output].noise if pilot else RowNoise.create_white(n)
            ).select_rows(inliers)
            inflations.append(
                estimate_jacobian_inflation(
                    noise.whiten(whitened[inliers]),
                    noise.whiten(errors[inliers, None]),
                    cluster_labels[inliers],
                )[0]
            )
        self.jacobian_inflation_ = np.array(inflations)

    def _store_metadata(self, data: ValidatedData) -> None:
        """Store the sizes, names and fingerprint of the training data."""
        self.n_samples_, self.n_features_in_ = data.X.shape
        self.n_outputs_, self.is_output_1d_ = data.Y.shape[1], data.is_output_1d
        self.n_dropped_ = data.n_dropped
        self.input_names_, self.output_names_ = data.input_names, data.output_names
        self.fingerprint_ = hash_arrays(data.X, data.Y)

    @property
    def input_names(self) -> tuple[str, ...] | None:
        """Names of the input columns, or None if fitted on a plain array."""
        return self.input_names_

    @property
    def output_names(self) -> tuple[str, ...] | None:
        """Names of the output columns, or None if fitted on a plain array."""
        return self.output_names_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """`input_names` as an array, for scikit-learn; absent if fitted on a plain array."""
        if self.input_names_ is None:
            raise AttributeError("this map was fitted without column names")
        return np.array(self.input_names_, dtype=object)

    @property
    def explains_(self) -> np.ndarray:
        """For each output, whether its held-out R² is credibly above 0."""
        return self.held_out_.explains

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Predict the outputs.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_inputs)
            Query rows. The columns of a table are matched by name.
        return_std : bool
            Whether to return the standard deviation too.

        Returns
        -------
        predicted : ndarray of shape (n_queries, n_outputs)
            The outputs; of shape (n_queries,) if `Y` was a vector.
        std : ndarray
            With `return_std`, the standard deviation of a new observation, including noise.
        """
        queries = self._validate_queries(X)
        value = _evaluate_finite_rows(self._predict, queries, self.domain_.mean)
        if not return_std:
            return value[:, 0] if self.is_output_1d_ else value
        std = self._evaluate_in_blocks(self._compute_prediction_std, queries)
        return (value[:, 0], std[:, 0]) if self.is_output_1d_ else (value, std)

    def jacobian(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Compute the derivative of each output with respect to each input.

        For a constant or collinear input, the derivative is the minimum-norm solution and its `std`
        is infinite.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_inputs)
            Query rows. The columns of a table are matched by name.
        return_std : bool
            Whether to return the standard deviation too.

        Returns
        -------
        jacobian : ndarray of shape (n_queries, n_outputs, n_inputs)
            Jacobians, in output units per input unit.
        std : ndarray
            With `return_std`, the standard error of each entry.
        """
        queries = self._validate_queries(X)
        value = _evaluate_finite_rows(self._compute_jacobian, queries, self.domain_.mean)
        return (
            (value, self._evaluate_in_blocks(self._compute_jacobian_std, queries))
            if return_std
            else value
        )

    def sample_jacobians(self, X: ArrayLike, *, draws: int, seed: int = 0) -> Array:
        """Draw Jacobians from the distribution of their estimation error.

        Entries are correlated as their errors are. Each draw uses the same random numbers at every
        row, and keeps the minimum-norm derivative in directions without input variance.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_inputs)
            Query rows. The columns of a table are matched by name.
        draws : int
            Number of draws.
        seed : int
            Random seed.

        Returns
        -------
        ndarray of shape (draws, n_queries, n_outputs, n_inputs)
            Jacobians, in output units per input unit.
        """
        queries = self._validate_queries(X)
        shape = (draws, self.n_outputs_, self.domain_.rank)
        noise = self.held_out_.compute_error_correlation_sqrt() @ np.random.default_rng(
            seed
        ).standard_normal(shape)
        factors = self._evaluate_in_blocks(self._compute_covariance_factors, queries)
        return self.jacobian(queries) + np.moveaxis(factors @ noise.transpose(1, 2, 0), -1, 0)

    def outside(self, X: ArrayLike) -> np.ndarray:
        """Flag queries beyond the training data, or in a gap within them.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_inputs)
            Query rows. The columns of a table are matched by name.

        Returns
        -------
        ndarray of bool, shape (n_queries,)
            True for a row that is outside or contains NaN.
        """
        queries = self._validate_queries(X)
        is_outside = np.asarray(~np.isfinite(queries).all(axis=1))
        is_outside[~is_outside] = self.domain_.outside(queries[~is_outside])
        return is_outside

    def summary(self) -> pd.DataFrame:
        """Tabulate the cross-validated error of this map, and what the fit found in its table.

        Returns
        -------
        DataFrame
            One row per output, with columns `output`, `method`, `rmse`, `r2`, `linear_rmse`,
            `linear_r2` and `explains`. RMS errors are in output units, and include outliers.
            The columns `outliers`, `duplicates`, `effective_rows`, `autocorrelation`,
            `noise_ratio` and `input_noise_bias` follow, except for a model from a format-1 file.
        """
        self._check_fitted()
        score_names = ("rmse", "r2", "linear_rmse", "linear_r2", "explains")
        return pd.DataFrame(
            {
                "output": self.output_names_ or [f"y{i}" for i in range(self.n_outputs_)],
                "method": self._describe_methods(),
                **{name: getattr(self.held_out_, name) for name in score_names},
                **(self.diagnostics_.build_columns() if self.diagnostics_ else {}),
            }
        )

    def _check_fitted(self) -> None:
        """Raise NotFittedError unless `fit` has completed."""
        if "held_out_" not in self.__dict__:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")

    def _validate_queries(self, X: Any) -> Array:
        """Convert queries to a float64 matrix with the training column order."""
        self._check_fitted()
        if not hasattr(X, "keys"):
            X = np.asarray(X)
            if X.ndim != 2:
                raise InputError(
                    f"`X` must have one row per query, got shape {X.shape}. "
                    "Reshape your data: one query is X.reshape(1, -1)",
                    parameter="X",
                    value=X.shape,
                )
            if X.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input",
                    parameter="X",
                    value=X.shape,
                )
        return validate_inputs(X, self.input_names_, self.n_features_in_)

    def _evaluate_in_blocks(self, function: Callable[[Array], Array], X: Array) -> Array:
        """Evaluate `function` on blocks of rows, to bound memory."""
        blocks = np.array_split(X, len(X) // _STD_BLOCK_ROWS + 1)
        return np.concatenate(
            [_evaluate_finite_rows(function, block, self.domain_.mean) for block in blocks]
        )

    def _compute_prediction_std(self, X: Array) -> Array:
        """Return the predictive standard deviation; infinite off the span of the inputs."""
        variance = self._compute_variance(X)
        if self.noise_profiles_ is not None:
            Z, predicted = self.domain_.standardize(X), self._predict(X)
            for output, profile in enumerate(self.noise_profiles_):
                if profile is not None:
                    variance[:, output] *= profile.compute_variance_ratio(Z, predicted[:, output])
        return np.where(self.domain_.is_off_span(X)[:, None], np.inf, np.sqrt(variance))

    def _compute_jacobian_std(self, X: Array) -> Array:
        """Return the standard error of each Jacobian entry; infinite if unidentifiable."""
        std = np.linalg.norm(self._compute_covariance_factors(X), axis=-1)
        return np.where(self.domain_.is_unidentifiable, np.inf, std)

    def _compute_model_covariance(self, X: Array) -> Array:
        """Return `model_covariance_`, which is a mean over the training inputs, at the rows `X`."""
        assert self.model_covariance_ is not None
        return self.model_covariance_

    def _compute_covariance_factors(self, X: Array) -> Array:
        """Return cluster-robust covariance square roots, shape (n, n_outputs, n_inputs, rank)."""
        domain = self.domain_
        coloring = domain.coloring
        covariance = self._compute_jacobian_covariance(X)
        if self.model_covariance_ is not None:
            covariance = covariance + self._compute_model_covariance(X)
        whitened_covariance = coloring.T @ covariance @ coloring
        return (
            domain.whitening
            @ compute_matrix_sqrt(whitened_covariance)
            @ compute_matrix_sqrt(self.jacobian_inflation_)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags


def _evaluate_finite_rows(
    function: Callable[[Array], Array], X: Array, placeholder_row: Array
) -> Array:
    """Evaluate `function`, with NaN for the rows of `X` that are not finite."""
    is_finite = np.isfinite(X)
    if not len(X):
        return function(placeholder_row[None])[:0]
    if is_finite.all():
        return function(X)
    is_complete = np.asarray(is_finite.all(axis=1))
    result = function(np.where(is_complete[:, None], X, placeholder_row))
    result[~is_complete] = np.nan
    return result


def _select_probes(data: PreparedData) -> Array:
    """Return a few typical training inputs."""
    return data.X[sample_indices(len(data.X), _PROBE_COUNT)]
