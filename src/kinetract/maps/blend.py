"""The default learner: a per-output blend of radial basis functions and network ensembles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from .base import Learner
from .ensemble import NetworkEnsemble, train_members
from .layers import NetworkLayers
from .preparation import PreparedData
from .radial import RadialBasis
from .robust_fit import MAX_SCORED_ROWS
from .row_noise import RowNoise
from .scoring import sum_by_cluster
from .threads import map_in_parallel
from .training import assign_clusters, sample_indices

# Single-precision networks improve little on a standardized median error below this.
_ERROR_TOLERANCE = 1e-3
_RETRAIN_ERROR_RATIO = 0.7
_MIN_WEIGHT = 0.1
_PROBE_COUNT = 300


def learn(
    X: ArrayLike,
    Y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    input_noise: ArrayLike | None = None,
) -> Learner:
    """Fit the map with the lowest cross-validated error.

    Each output gets a linear map, radial basis functions, small networks or a blend; `summary()`
    reports which. The fit is robust to outliers, repeated rows, and noise that is autocorrelated
    or varies over the inputs. Row order matters only for frames in time, which must stay in order.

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
        The fitted map.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-2, 2, (200, 2))
    >>> forward = learn(X, np.column_stack([X @ [2, -1], np.sin(X.sum(axis=1))]))
    >>> forward.summary()["method"].tolist()
    ['linear', 'radial bases']
    >>> forward.jacobian([[0.5, -0.5]]).round(2)
    array([[[ 2., -1.],
            [ 1.,  1.]]])
    """
    return Blend().fit(X, Y, groups, input_noise=input_noise)


@dataclass(frozen=True)
class _NetworkCandidate:
    """One output's networks, their cross-validated predictions and their weight in the blend."""

    members: NetworkLayers
    predicted: Array
    weight: float


class Blend(RadialBasis):
    """The estimator that `learn` fits: ``(1 - w) * radial + w * mean(networks)`` per output.

    Attributes
    ----------
    ensemble_weights_ : ndarray of shape (n_outputs,)
        The weight w of the networks in each output.
    covariance_power_ : float
        Power of the weights in the Jacobian covariance. It is 1, because both parts fit the same
        rows and share their errors; a model of format 1 keeps its 1.5.
    """

    def _fit_prepared(self, data: PreparedData) -> Array:
        assert data.pilot is not None
        cv_predicted, domain, fits = super()._fit_prepared(data), self.domain_, data.pilot.fits
        self.ensemble_weights_, self.covariance_power_ = np.zeros(self.n_outputs_), 1.0
        self.ensemble_: NetworkEnsemble | None = None
        self.__dict__.pop("_blend_weights", None)
        if len(fits) < self.n_outputs_:
            return cv_predicted
        Z = domain.standardize(data.X)
        is_scored = np.isin(np.arange(len(Z)), sample_indices(len(Z), MAX_SCORED_ROWS))

        def fit_output(output: int) -> _NetworkCandidate | None:
            fit = fits[output]
            if not fit.scale.any():
                return None
            rows = ~fit.is_outlier
            y, radial = (fit.standardize(Y[rows, output]) for Y in (data.Y, cv_predicted))
            radial[~is_scored[rows]] = np.nan
            noise = fit.noise.select_rows(rows)
            return self._fit_candidate(Z[rows], y, noise, data.folds[rows], radial, output)

        members = []
        costs = [int(fit.metric.trend.sum()) for fit in fits]
        for output, candidate in enumerate(map_in_parallel(fit_output, range(len(fits)), costs)):
            if candidate is not None:
                fit, rows = fits[output], ~fits[output].is_outlier
                self.ensemble_weights_[output] = candidate.weight
                difference = fit.mean + fit.scale * candidate.predicted - cv_predicted[rows, output]
                cv_predicted[rows, output] += candidate.weight * difference
                members.append(
                    candidate.members.rescale(
                        domain.mean, domain.standardization, fit.mean, fit.scale
                    )
                )
        if members:
            self.ensemble_ = NetworkEnsemble(members, data.X[sample_indices(len(Z), _PROBE_COUNT)])
        return cv_predicted

    def _fit_candidate(
        self, Z: Array, y: Array, noise: RowNoise, folds: np.ndarray, radial: Array, output: int
    ) -> _NetworkCandidate | None:
        """Train networks for one standardized output; None unless they improve on `radial`."""
        process, rows = self.expansion_.processes[output], np.isfinite(radial)
        errors = y[rows] - radial[rows]
        if np.median(np.abs(errors)) < _ERROR_TOLERANCE:
            return None
        is_active = (process.linear_coef[:, 0] != 0) | process.bases.projection.any(axis=1)
        trained = train_members(Z, y, noise, folds, is_active, radial)
        if trained is None:
            return None
        members, predicted = trained
        is_varying = self.domain_.is_varying
        mse = _compute_mse(predicted, y)
        # A radial fit this poor may also have dropped a relevant input.
        if mse < _RETRAIN_ERROR_RATIO * _compute_mse(radial, y) and (is_active != is_varying).any():
            retrained = train_members(Z, y, noise, folds, is_varying, predicted)
            if retrained is not None and _compute_mse(retrained[1], y) < mse:
                members, predicted = retrained
        member_variance = (
            members.predict(Z[sample_indices(len(Z), _PROBE_COUNT)]).var(axis=0, ddof=1).mean()
        )
        weight = _estimate_ensemble_weight(
            errors, predicted[rows] - radial[rows], member_variance, bool(len(process.whitening))
        )
        return _NetworkCandidate(members, predicted, weight) if weight else None

    def _estimate_model_covariance(self, data: PreparedData) -> Array:
        radial_weights = 1 - self.ensemble_weights_[:, None, None]
        return radial_weights * super()._estimate_model_covariance(data)

    def _predict(self, X: Array) -> Array:
        values = super()._predict(X)
        if self.ensemble_ is None:
            return values
        return self._blend_values(values, self.ensemble_.layers.predict(X))

    def _compute_jacobian(self, X: Array) -> Array:
        jacobian = super()._compute_jacobian(X)
        if self.ensemble_ is None:
            return jacobian
        return self._blend_values(jacobian, self.ensemble_.layers.compute_jacobians(X))

    def _compute_variance(self, X: Array) -> Array:
        variance = super()._compute_variance(X)
        if self.ensemble_ is None:
            return variance
        mse = self.held_out_.inlier_rmse[self.ensemble_weights_ > 0] ** 2
        return self._blend_variances(
            variance, mse + self.ensemble_.predict_members(X).var(axis=-1, ddof=1)
        )

    def _compute_jacobian_covariance(self, X: Array) -> Array:
        covariance = super()._compute_jacobian_covariance(X)
        if self.ensemble_ is None:
            return covariance
        return self._blend_variances(
            covariance, self.ensemble_.compute_jacobian_covariance(X), self.covariance_power_
        )

    def _blend_values(self, radial: Array, members: Array) -> Array:
        """Blend `radial` with `members`, shape (n_members, n, 1, ...).

        Uses few NumPy calls, because a controller queries one row at a time.
        """
        radial_weights, weights = self._blend_weights
        n, outputs = radial.shape[:2]
        blend = weights @ members.reshape(len(members), n, -1).transpose(1, 0, 2)
        blend += radial_weights * radial.reshape(n, outputs, -1)
        return blend.reshape(radial.shape)

    @cached_property
    def _blend_weights(self) -> tuple[Array, Array]:
        """The weight of each output on its radial basis functions, and on every network."""
        assert self.ensemble_ is not None
        size = self.ensemble_.member_count
        weights = np.diag(self.ensemble_weights_)[:, self.ensemble_weights_ > 0]
        return 1 - self.ensemble_weights_[:, None], weights.repeat(size, axis=1) / size

    def _blend_variances(self, radial: Array, networks: Array, power: float = 1) -> Array:
        """Combine variances in place, with the blend weights raised to `power`."""
        outputs = self.ensemble_weights_.nonzero()[0]
        weights = self.ensemble_weights_[outputs].reshape(-1, *[1] * (radial.ndim - 2))
        radial[:, outputs] = (1 - weights) ** power * radial[:, outputs] + weights**power * networks
        return radial

    def _describe_methods(self) -> list[str]:
        return [
            {0.0: radial_method, 1.0: "networks"}.get(
                weight, f"{1 - weight:.0%} {radial_method}, {weight:.0%} networks"
            )
            for radial_method, weight in zip(
                super()._describe_methods(), self.ensemble_weights_.tolist(), strict=True
            )
        ]


def _compute_mse(predicted: Array, y: Array) -> float:
    """Return the mean squared error over the rows that are not NaN."""
    return float(np.nanmean((predicted - y) ** 2))


def _estimate_ensemble_weight(
    errors: Array, difference: Array, member_variance: float, is_nonlinear: bool
) -> float:
    """Estimate the networks' weight by regressing the radial `errors` on `difference`.

    `difference` is the network prediction minus the radial one. Each row was predicted by one
    network, whereas their mean is used later, which removes part of `member_variance`. The weight
    is shrunk toward 0.5 by its uncertainty; a linear map is kept unless the networks improve on it
    significantly.
    """
    # Downweight the largest differences, so that a few rows cannot dominate the estimate.
    squares = difference**2 + 1e-30
    row_weights = np.minimum(np.quantile(squares, 0.9) / squares, 1)
    mean_square_difference = np.mean(row_weights * squares)
    products = row_weights * errors * difference
    cluster_sums = sum_by_cluster(
        (products - products.mean())[:, None], assign_clusters(len(products), None)
    )
    product_mean_variance = max(
        np.sum(cluster_sums**2) / len(products) ** 2, products.var() / len(products)
    )
    if not is_nonlinear and products.mean() < 3 * np.sqrt(product_mean_variance):
        return 0.0
    mean_square_difference = max(
        mean_square_difference - member_variance / 2, mean_square_difference / 2
    )
    least_squares_weight = products.mean() / mean_square_difference
    reliability = mean_square_difference**2 / (
        mean_square_difference**2 + product_mean_variance / 0.25**2
    )
    weight = round(float(reliability * least_squares_weight + (1 - reliability) / 2), 2)
    return 0.0 if weight < _MIN_WEIGHT else 1.0 if weight > 1 - _MIN_WEIGHT else weight
