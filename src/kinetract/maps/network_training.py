"""Training of one network with scikit-learn, and selection of its weight penalty."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from ..data.arrays import Array
from ..data.errors import InputError
from .domain import Domain, compute_mean_and_scale, quantize
from .layers import NetworkLayers

_MAX_TRAINING_ROWS = 30_000
_MAX_BATCH_SIZE = 200
_MAX_BATCH_RATE = 0.02
_MIN_PENALTY, _MAX_PENALTY = 1e-4, 1e3
# For standardized data, the best penalty is usually near this multiple of the squared error.
_PENALTY_PER_ERROR = 8.0
_SEARCH_FACTOR = 3.0
_DIVERGENCE_MESSAGE = "training diverged; lower or omit `rate`"


@dataclass(frozen=True)
class TrainingConfig:
    """The hyperparameters of one network; see `NeuralNetwork` for their meanings.

    The optimizer is L-BFGS, or plain backpropagation if `rate` is set.
    """

    hidden: tuple[int, ...]
    activation: str
    penalty: float
    passes: int | None = None
    rate: float | None = None

    def train_network(self, X: Array, Y: Array, seed: int) -> NetworkLayers:
        """Train one network. Call this within `ignore_convergence_warnings`.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs.
        Y : ndarray of shape (n_samples, n_outputs)
            Outputs.
        seed : int
            Seed of the initial weights.

        Returns
        -------
        NetworkLayers
            The trained network.
        """
        passes = self.passes or self._choose_pass_count(len(X))
        network = MLPRegressor(
            hidden_layer_sizes=self.hidden,
            activation="logistic" if self.activation == "sigmoid" else self.activation,
            alpha=self.penalty,
            max_iter=passes,
            random_state=seed,
            **self._build_solver_options(len(X), passes),
        )
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                network.fit(X, Y[:, 0] if Y.shape[1] == 1 else Y)
        except ValueError as error:
            raise InputError(_DIVERGENCE_MESSAGE, parameter="rate", value=self.rate) from error
        if self.rate is not None and not network.loss_ < 1e3 * (1 + np.mean(Y**2)):
            raise InputError(_DIVERGENCE_MESSAGE, parameter="rate", value=self.rate)
        if self.rate is not None and network.n_iter_ < passes:
            raise KeyboardInterrupt  # scikit-learn catches it and returns a partial fit.
        pairs = zip(network.coefs_, network.intercepts_, strict=True)
        return NetworkLayers([np.vstack(pair)[None] for pair in pairs], self.activation)

    def _choose_pass_count(self, row_count: int) -> int:
        """Return the default iteration limit."""
        if self.rate is not None:
            return 200
        # A small penalty indicates low-noise data, which benefit from more iterations.
        preferred_count = 150 / max(self.penalty, _MIN_PENALTY) ** (1 / 3)
        return int(max(150, min(preferred_count, 1200, 4e6 / row_count)))

    def _build_solver_options(self, row_count: int, passes: int) -> dict:
        """Return the optimizer's arguments for `MLPRegressor`."""
        if self.rate is None:
            return {"solver": "lbfgs", "tol": 0.3 * self.penalty / row_count, "max_fun": 3 * passes}
        # For small steps, summing a batch's gradients is equivalent to one update per row.
        batch_size = int(np.clip(_MAX_BATCH_RATE / self.rate, 1, min(_MAX_BATCH_SIZE, row_count)))
        batch_size = -(-row_count // -(-row_count // batch_size))
        return {
            "solver": "sgd",
            "batch_size": batch_size,
            "learning_rate_init": self.rate * batch_size,
            "momentum": 0.0,
            "n_iter_no_change": passes + 1,
        }


class TrainingData:
    """Training rows, optionally standardized, whose networks work in the original units.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_inputs)
        Inputs.
    Y : ndarray of shape (n_samples, n_outputs)
        Outputs.
    domain : Domain
        Domain of the training inputs.
    standardize : bool
        Whether to standardize the inputs and outputs for training.
    """

    def __init__(self, X: Array, Y: Array, domain: Domain, *, standardize: bool) -> None:
        self.X, self.Y = X, Y
        self.scaling: tuple[Array, Array, Array, Array] | None = None
        if standardize:
            mean, scale, is_varying = compute_mean_and_scale(Y)
            self.X, self.Y = domain.standardize(X), quantize((Y - mean) / scale) * is_varying
            self.scaling = domain.mean, domain.standardization, mean, scale * is_varying

    def train_network(
        self, config: TrainingConfig, *, seed: int, excluded_rows: np.ndarray | bool = False
    ) -> NetworkLayers:
        """Train one network on at most 30,000 of the rows.

        Parameters
        ----------
        config : TrainingConfig
            Hyperparameters.
        seed : int
            Seed of the initial weights.
        excluded_rows : ndarray of bool, shape (n_samples,) or False
            Rows to hold out.

        Returns
        -------
        NetworkLayers
            The network, in the original units.
        """
        rows = np.flatnonzero(np.ones(len(self.X), bool) ^ excluded_rows)
        if len(rows) > _MAX_TRAINING_ROWS:
            rows = np.random.default_rng(seed).choice(rows, _MAX_TRAINING_ROWS, replace=False)
        layers = config.train_network(self.X[rows], self.Y[rows], seed)
        return layers if self.scaling is None else layers.rescale(*self.scaling)


@contextmanager
def ignore_convergence_warnings() -> Iterator[None]:
    """Suppress the warning that training reached its iteration limit, which is expected.

    Warning filters are not thread-safe, so enter this before starting threads.
    """
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield


def select_penalty(compute_error: Callable[[float], float]) -> float:
    """Search for the penalty with the lowest cross-validated error, in few evaluations.

    Parameters
    ----------
    compute_error : callable
        Returns the standardized mean squared error for a penalty.

    Returns
    -------
    float
        The best penalty tried.
    """
    errors = {1.0: compute_error(1.0)}

    def try_penalty(penalty: float) -> bool:
        """Evaluate `penalty` unless a similar one was tried; return whether it improves by 2%."""
        penalty = float(np.clip(penalty, _MIN_PENALTY, _MAX_PENALTY))
        if any(0.5 < penalty / tried_penalty < 2 for tried_penalty in errors):
            return False
        min_error = min(errors.values())
        errors[penalty] = compute_error(penalty)
        return errors[penalty] < 0.98 * min_error

    def get_best_penalty() -> float:
        return min(errors, key=errors.__getitem__)

    while try_penalty(_PENALTY_PER_ERROR * errors[get_best_penalty()]):
        pass
    for factor in (1 / _SEARCH_FACTOR, _SEARCH_FACTOR):
        while try_penalty(get_best_penalty() * factor):
            pass
    return get_best_penalty()
