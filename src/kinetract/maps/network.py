"""The feed-forward network learner, with its analytic Jacobian."""

from dataclasses import replace
from functools import cache
from numbers import Integral, Real

import numpy as np

from ..data.arrays import Array
from ..data.errors import InputError
from .base import Learner
from .domain import compute_mean_and_scale
from .layers import ACTIVATIONS, NetworkLayers
from .network_training import (
    TrainingConfig,
    TrainingData,
    ignore_convergence_warnings,
    select_penalty,
)
from .preparation import PreparedData
from .threads import map_in_parallel
from .training import sample_indices

_TUNING_ROWS = 400
_PROBE_COUNT = 300
# The remaining variance between networks comes from the initial weights, and averages out.
_SAMPLING_VARIANCE_FRACTION = 2 / 3


class NeuralNetwork(Learner):
    """The mean of five networks, each trained without one fold of the rows.

    The Jacobian is the product of the layers' weights and activation derivatives, equation 6 of
    Lammert et al. (2010). Held-out errors are those of the single networks, and the variance
    between networks gives the Jacobian's uncertainty. Each network trains on at most 30,000 rows.

    Parameters
    ----------
    hidden : tuple of int, optional
        Units in each hidden layer. The default is two layers, sized to the data.
    activation : {"tanh", "sigmoid"}
        Activation function of the hidden units.
    penalty : float, optional
        L2 penalty on the weights. By default it is chosen by cross-validation.
    rate : float, optional
        Learning rate per row. If set, one network is trained on all rows by plain backpropagation,
        as in that paper, with no penalty unless one is set. The default optimizer is L-BFGS.
    passes : int, optional
        Maximum number of passes over the rows.
    standardise : bool
        Whether to standardize the inputs and outputs for training.
    seed : int
        Seed of the initial weights.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-2, 2, (200, 2))
    >>> network = NeuralNetwork(hidden=(8,)).fit(X, np.sin(X[:, 0] + X[:, 1]))
    >>> network.jacobian([[0.5, -0.5]]).round(1)
    array([[[1., 1.]]])
    """

    def __init__(
        self,
        *,
        hidden: tuple[int, ...] | None = None,
        activation: str = "tanh",
        penalty: float | None = None,
        rate: float | None = None,
        passes: int | None = None,
        standardise: bool = True,
        seed: int = 0,
    ) -> None:
        self.hidden, self.activation, self.penalty = hidden, activation, penalty
        self.rate, self.passes, self.standardise, self.seed = rate, passes, standardise, seed

    def _get_pilot_size(self) -> int | None:
        return super()._get_pilot_size() if self.rate is None else None

    def _fit(self, data: PreparedData) -> Array:
        X, Y, folds = data.X, data.Y, data.folds
        config = self._build_config(len(X))
        training_data = TrainingData(X, Y, self.domain_, standardize=self.standardise)
        _, scale, is_varying = compute_mean_and_scale(Y)
        test_masks = [folds == fold for fold in np.unique(folds)]

        @cache
        def train_fold(fold: int, penalty: float) -> NetworkLayers:
            fold_config = replace(config, penalty=penalty)
            return training_data.train_network(
                fold_config, seed=self.seed + 1 + fold, excluded_rows=test_masks[fold]
            )

        def predict_folds(fold_count: int, penalty: float) -> Array:
            predicted = np.full_like(Y, np.nan)
            for fold, member in enumerate(
                map_in_parallel(lambda fold: train_fold(fold, penalty), range(fold_count))
            ):
                predicted[test_masks[fold]] = member.predict(X[test_masks[fold]])[0]
            return predicted

        def compute_error(penalty: float) -> float:
            has_tuning_rows = np.cumsum([mask.sum() for mask in test_masks[:-1]]) >= _TUNING_ROWS
            errors = (predict_folds(1 + int(np.sum(~has_tuning_rows)), penalty) - Y) / scale
            squares = np.nanmean(errors**2, axis=0)[is_varying]
            return float(np.exp(np.log(squares + 1e-12).mean())) if len(squares) else 0.0

        with ignore_convergence_warnings():
            should_tune = self.penalty is None and self.rate is None
            self.penalty_ = select_penalty(compute_error) if should_tune else config.penalty
            predicted = predict_folds(len(test_masks), self.penalty_)
            self.members_ = NetworkLayers.concatenate(
                [train_fold(fold, self.penalty_) for fold in range(len(test_masks))]
            )
            is_single_network = self.rate is not None
            self.layers_ = (
                training_data.train_network(config, seed=self.seed)
                if is_single_network
                else self.members_
            )
        self.mean_jacobian_covariance_ = self._compute_member_covariance(
            X[sample_indices(len(X), _PROBE_COUNT)]
        ).mean(axis=0)
        return predicted

    def _build_config(self, row_count: int) -> TrainingConfig:
        """Validate the hyperparameters and fill in their defaults."""
        width = int(np.clip(2 * row_count ** (1 / 3), 8, 40))
        hidden = (width, width) if self.hidden is None else tuple(np.ravel(self.hidden).tolist())
        checks = {
            "hidden": (hidden and all(map(_is_count, hidden)), "unit counts such as (25, 25)"),
            "activation": (self.activation in ACTIVATIONS, " or ".join(ACTIVATIONS)),
            "penalty": (not self.penalty or _is_positive(self.penalty), "non-negative"),
            "rate": (self.rate is None or _is_positive(self.rate), "positive"),
            "passes": (self.passes is None or _is_count(self.passes), "a positive integer"),
            "seed": (self.seed == 0 or _is_count(self.seed), "a non-negative integer"),
        }
        for name, (is_valid, expected) in checks.items():
            if not is_valid:
                value = getattr(self, name)
                raise InputError(
                    f"`{name}` must be {expected}, got {value!r}", parameter=name, value=value
                )
        return TrainingConfig(hidden, self.activation, self.penalty or 0.0, self.passes, self.rate)

    def _predict(self, X: Array) -> Array:
        return self.layers_.predict(X).mean(axis=0)

    def _compute_jacobian(self, X: Array) -> Array:
        return self.layers_.compute_jacobians(X).mean(axis=0)

    def _compute_variance(self, X: Array) -> Array:
        return self.held_out_.inlier_rmse**2 + self.members_.predict(X).var(axis=0, ddof=1)

    def _compute_jacobian_covariance(self, X: Array) -> Array:
        # Five networks estimate a covariance poorly, so it is pooled with its mean over inputs.
        # They may also agree where there are no data, so a linear fit's covariance is added as a
        # lower bound.
        whitening, noise = self.domain_.whitening, self.held_out_.inlier_rmse[:, None, None] ** 2
        linear_covariance = noise * (whitening @ whitening.T) / self.n_samples_
        return (
            self._compute_member_covariance(X) + self.mean_jacobian_covariance_
        ) / 2 + linear_covariance

    def _compute_member_covariance(self, X: Array) -> Array:
        """Return the jackknife covariance of the Jacobian rows over the folds."""
        jacobians = self.members_.compute_jacobians(X)
        deviations = np.moveaxis(jacobians - jacobians.mean(axis=0), 0, -1)
        return deviations @ deviations.mT * (1 - 1 / len(jacobians)) * _SAMPLING_VARIANCE_FRACTION

    def _describe_methods(self) -> list[str]:
        size = " x ".join(map(str, self.layers_.hidden))
        return [f"network, {size} {self.activation} units"] * self.n_outputs_


def _is_positive(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < np.inf


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and _is_positive(value)
