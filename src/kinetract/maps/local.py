"""Locally weighted regression, which fits a low-degree polynomial around each query."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..data.archive import hash_arrays
from ..data.arrays import Array
from ..data.errors import InputError
from .base import Learner
from .contract import validate_inputs
from .domain import Domain, compute_mean_and_scale
from .local_fixed import FixedKernel
from .local_learned import LearnedKernel
from .local_screening import find_distinct_rows, has_noise_increased, replace_outliers
from .local_training_set import TrainingSet
from .outliers import drop_extreme_inputs
from .pilot import PILOT_BASIS_COUNT, fit_pilot
from .preparation import PreparedData
from .threads import map_in_parallel
from .training import ValidatedData, sample_indices, validate_training_data

_MAX_DEGREE = 5
_MAX_FIXED_TERMS = 1000
_MAX_SCORED_ROWS = 500
_PROBE_COUNT = 48
_RETUNE_GROWTH_FACTOR = 10


class LocalRegression(Learner):
    """Weighted least squares around each query. The Jacobian is the local fit's gradient.

    By default, each output learns its own metric, neighborhood size and degree.

    Parameters
    ----------
    precision : float, optional
        The precision h of one fixed kernel ``exp(-h * |x - query|² / 2)`` on the raw inputs. The
        kernel is widened for a query with almost no samples nearby.
    degree : int, optional
        Degree of the local polynomial, from 1 to 5.
    intercept : bool
        False forces each local linear fit through the origin, as in Lammert et al. (2010).

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-2, 2, (300, 2))
    >>> local = LocalRegression().fit(X[:200], np.sin(X[:200].sum(axis=1)))
    >>> local.partial_fit(X[200:], np.sin(X[200:].sum(axis=1))).jacobian([[0.5, -0.5]]).round(2)
    array([[[1., 1.]]])
    """

    training_set_: TrainingSet
    n_tuning_samples_: int

    def __init__(
        self, *, precision: float | None = None, degree: int | None = None, intercept: bool = True
    ) -> None:
        self.precision, self.degree, self.intercept = precision, degree, intercept

    def partial_fit(self, X: ArrayLike, Y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Add samples without retuning the kernels or updating the held-out errors.

        Both are recomputed only when the sample count has grown tenfold, the inputs vary in a new
        direction, or the new rows are much noisier. The self-tuned learner drops duplicates and
        replaces outliers, as in `fit`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_inputs)
            New inputs. The columns of a table are matched by name.
        Y : array-like of shape (n_samples, n_outputs) or (n_samples,)
            New outputs.
        groups : array-like of shape (n_samples,), optional
            Group label of each row. The rows of a group are held out together.

        Returns
        -------
        LocalRegression
            This estimator.
        """
        if not hasattr(self, "training_set_"):
            return self.fit(X, Y, groups)
        if self.diagnostics_ is not None and self.diagnostics_.input_noise.any():
            raise InputError(
                "partial_fit cannot extend a map that was fitted with `input_noise`; "
                "call fit with all rows",
                parameter="input_noise",
            )
        if self.output_names_ and hasattr(Y, "columns"):
            Y = validate_inputs(Y, self.output_names_, self.n_outputs_)
        new_data = validate_training_data(self._validate_queries(X), Y, groups)
        if new_data.Y.shape[1] != self.n_outputs_:
            raise InputError(
                f"`Y` must have {self.n_outputs_} columns, got {new_data.Y.shape[1]}",
                parameter="Y",
                value=new_data.Y.shape,
            )
        names = self.input_names_, self.output_names_, self.is_output_1d_
        extreme_cells = np.empty((0, 2), int)
        if self._get_pilot_size() is not None:
            all_inputs = np.vstack([self.training_set_.X, new_data.X])
            new_data, extreme_cells = drop_extreme_inputs(new_data, all_inputs)
            extreme_cells[:, 0] += self.n_samples_ + self.n_dropped_
        dropped_count = self.n_dropped_ + new_data.n_dropped
        sample_count = self.n_samples_ + len(new_data.X)
        outlier_cells = np.vstack([extreme_cells, self._add_rows(new_data)])
        if self.diagnostics_ is not None:
            self.diagnostics_.add_faults(sample_count - len(self.training_set_.X), outlier_cells)
        self.input_names_, self.output_names_, self.is_output_1d_ = names
        self.n_samples_, self.n_dropped_ = sample_count, dropped_count
        return self

    def _add_rows(self, data: ValidatedData) -> np.ndarray:
        """Extend the training set, or fit again. Return the new outliers' rows and outputs."""
        old, old_count = self.training_set_, len(self.training_set_.X)
        X, Y = np.vstack([old.X, data.X]), np.vstack([old.Y, data.Y])
        labels = np.zeros(len(data.X), int) if data.groups is None else data.groups
        labels = np.append(old.cluster_labels, old.cluster_labels.max() + 1 + labels)
        table_rows = self.n_samples_ + self.n_dropped_ + data.row_indices
        is_screened, noise_std = self._get_pilot_size() is not None, self.held_out_.inlier_rmse
        outlier_cells, is_noisier = np.empty((0, 2), int), False
        if is_screened:
            rows = find_distinct_rows(X, Y, old_count, self._predict, noise_std)
            if len(rows) == old_count:
                return outlier_cells
            X, Y, labels = X[rows], Y[rows], labels[rows]
            table_rows = table_rows[rows[old_count:] - old_count]
            predicted, is_outside = self._predict(X[old_count:]), self.outside(X[old_count:])
            errors = (Y[old_count:] - predicted)[~is_outside]
            is_noisier = has_noise_increased(errors, noise_std, compute_mean_and_scale(old.Y)[1])
        domain = Domain(X, labels)
        has_grown = len(X) >= _RETUNE_GROWTH_FACTOR * self.n_tuning_samples_
        if has_grown or is_noisier or domain.rank > self.domain_.rank:
            self.fit(X, Y, labels)
            return outlier_cells
        self.domain_, self.fingerprint_ = domain, hash_arrays(X, Y)
        if is_screened:
            samples = TrainingSet(X, Y, labels, old.kernels, domain)
            Y, is_outlier = replace_outliers(samples, predicted, is_outside, noise_std)
            rows, outputs = is_outlier.nonzero()
            outlier_cells = np.column_stack([table_rows[rows], outputs])
        self.training_set_ = TrainingSet(X, Y, labels, old.kernels, domain)
        return outlier_cells

    def _get_pilot_size(self) -> int | None:
        return super()._get_pilot_size() if self.precision is None and self.intercept else None

    def _fit(self, data: PreparedData) -> Array:
        X, Y, folds, degrees = data.X, data.Y, data.folds, self._list_degrees()
        scored_rows = sample_indices(len(X), _MAX_SCORED_ROWS)
        kernel_candidates: list[Sequence[FixedKernel | LearnedKernel]]
        if data.pilot is not None:
            kernel_candidates = [self._learn_kernels(data, degrees)]
        else:
            kernel_candidates = [[kernel] for kernel in self._build_fixed_kernels(X, degrees)]
        training_sets = [
            TrainingSet(X, Y, folds, kernels, self.domain_) for kernels in kernel_candidates
        ]
        predictions = [training_set.cross_validate(scored_rows) for training_set in training_sets]
        scale = compute_mean_and_scale(Y)[1]
        best_index = np.argmin(
            [np.nanmean(((predicted - Y) / scale) ** 2) for predicted in predictions]
        )
        self.training_set_, self.n_tuning_samples_ = training_sets[best_index], len(X)
        self.training_set_.fit_all_anchors()
        return predictions[best_index]

    def _list_degrees(self) -> list[int]:
        """Validate `degree` and return the candidate degrees."""
        if self.degree is None:
            return list(range(1, 1 + (_MAX_DEGREE if self.intercept else 1)))
        if self.degree not in range(1, _MAX_DEGREE + 1):
            raise InputError(
                f"`degree` must be between 1 and {_MAX_DEGREE}, got {self.degree!r}",
                parameter="degree",
                value=self.degree,
            )
        if self.degree > 1 and not self.intercept:
            raise InputError(
                f"`degree` must be 1 with `intercept=False`, got {self.degree}",
                parameter="degree",
                value=self.degree,
            )
        return [int(self.degree)]

    def _build_fixed_kernels(self, X: Array, degrees: list[int]) -> list[FixedKernel]:
        """Validate `precision` and return the candidate fixed kernels."""
        if self.precision is None:
            precisions = 3.0 ** np.arange(-1, 7) / X.var(axis=0).sum()
        elif 0 < self.precision < np.inf:
            precisions = np.array([self.precision])
        else:
            raise InputError(
                f"`precision` must be positive and finite, got {self.precision!r}",
                parameter="precision",
                value=self.precision,
            )
        term_counts = [math.comb(self.domain_.rank + degree, degree) for degree in degrees[:2]]
        if term_counts[0] > _MAX_FIXED_TERMS:
            raise InputError(
                f"`degree={degrees[0]}` gives {term_counts[0]} terms for {self.domain_.rank} "
                f"inputs, above the limit of {_MAX_FIXED_TERMS}; lower it, or omit `precision`",
                parameter="degree",
                value=degrees[0],
            )
        degrees = degrees[: 1 + (term_counts[-1] <= min(len(X) / 3, 200))]
        return [
            FixedKernel(float(h), degree, self.intercept) for h in precisions for degree in degrees
        ]

    def _learn_kernels(self, data: PreparedData, degrees: list[int]) -> list[LearnedKernel]:
        """Tune each output's kernel to match the gradients of the pilot, in the pilot's metric."""
        X, domain, shared_pilot = data.X, self.domain_, data.pilot
        assert shared_pilot is not None
        probes = X[sample_indices(len(X), _PROBE_COUNT)]

        def learn_kernel(output: int) -> LearnedKernel:
            y, pilot, index = data.Y[:, [output]], shared_pilot, output
            if len(pilot.fits) < self.n_outputs_:
                # A metric that many outputs share gives each of them too wide a polynomial.
                pilot, index = fit_pilot(X, y, data.folds, None, domain, PILOT_BASIS_COUNT), 0
            fit = pilot.fits[index]
            # Autocorrelated noise was replaced by its innovations, which have less variance.
            penalty = fit.metric.penalty * (1 - fit.noise.autocorrelation**2)
            kernel = LearnedKernel(replace(fit.metric, penalty=penalty), domain, degrees[-1])
            gradients = pilot.expansion.compute_jacobian(probes)[:, index]
            kernel.tune(X, y, domain, probes, gradients, degrees)
            return kernel

        costs = [fit.metric.rank for fit in shared_pilot.output_fits]
        return map_in_parallel(learn_kernel, range(self.n_outputs_), costs)

    def _predict(self, X: Array) -> Array:
        return np.hstack([fit.coefficients[:, 0] for fit in self.training_set_.fit_queries(X)])

    def _compute_jacobian(self, X: Array) -> Array:
        return np.concatenate(
            [fit.coefficients[:, 1:].mT for fit in self.training_set_.fit_queries(X)], axis=1
        )

    def _compute_variance(self, X: Array) -> Array:
        return self.held_out_.inlier_rmse**2 + self._compute_fit_covariance(X)[:, :, 0, 0]

    def _compute_jacobian_covariance(self, X: Array) -> Array:
        return self._compute_fit_covariance(X)[:, :, 1:, 1:]

    def _compute_fit_covariance(self, X: Array) -> Array:
        """Return the covariance of each fit's value and gradient, scaled by the held-out error."""
        covariances = [
            np.asarray(fit.covariance)
            for fit in self.training_set_.fit_queries(X, return_covariance=True)
        ]
        return np.stack(covariances, axis=1) * self.held_out_.inlier_rmse[:, None, None] ** 2

    def _describe_methods(self) -> list[str]:
        descriptions = [kernel.describe_method() for kernel in self.training_set_.kernels]
        return descriptions * (self.n_outputs_ // len(descriptions))
