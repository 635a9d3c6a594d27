"""The scikit-learn baselines for the learned maps."""

import warnings

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPRegressor


class Peer:
    """A regressor on standardized inputs and outputs, differentiated by central differences."""

    def fit(self, X: np.ndarray, Y: np.ndarray) -> Peer:
        self.x_mean, self.x_scale = X.mean(axis=0), X.std(axis=0)
        self.y_mean, self.y_scale = Y.mean(axis=0), Y.std(axis=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.models = self.fit_models(
                (X - self.x_mean) / self.x_scale, (Y - self.y_mean) / self.y_scale
            )
        return self

    def fit_models(self, Z: np.ndarray, T: np.ndarray) -> list:
        raise NotImplementedError

    def predict(self, X: np.ndarray) -> np.ndarray:
        Z = (X - self.x_mean) / self.x_scale
        return np.column_stack([m.predict(Z) for m in self.models]) * self.y_scale + self.y_mean

    def jacobian(self, X: np.ndarray) -> np.ndarray:
        steps = np.diag(1e-3 * self.x_scale)
        probes = X[:, None, None] + np.stack([steps, -steps])
        values = self.predict(probes.reshape(-1, X.shape[1])).reshape(*probes.shape[:3], -1)
        return (values[:, 0] - values[:, 1]).mT / (2 * steps.diagonal())


class GaussianProcess(Peer):
    """Per output: a length scale per input from 400 rows, then conditioned on all."""

    def fit_models(self, Z, T):
        kernel = ConstantKernel(1.0, (1e-3, 1e4)) * RBF(np.full(Z.shape[1], 3.0), (0.1, 1e4))
        kernel += WhiteKernel(1e-3, (1e-8, 1))
        tuned = [GaussianProcessRegressor(kernel).fit(Z[:400], t[:400]).kernel_ for t in T.T]
        return [
            GaussianProcessRegressor(kernel, optimizer=None).fit(Z, t)
            for kernel, t in zip(tuned, T.T, strict=True)
        ]


class SmallNetwork(Peer):
    """25 x 25 tanh units, 3,000 iterations of L-BFGS."""

    def fit_models(self, Z, T):
        network = MLPRegressor(
            hidden_layer_sizes=(25, 25),
            activation="tanh",
            solver="lbfgs",
            max_iter=3000,
            tol=1e-9,
            random_state=0,
        )
        return [network.fit(Z, T.squeeze())]


class WideNetwork(Peer):
    """128 x 128 rectified units, stopped early."""

    def fit_models(self, Z, T):
        network = MLPRegressor(
            hidden_layer_sizes=(128, 128), early_stopping=True, max_iter=500, random_state=0
        )
        return [network.fit(Z, T.squeeze())]


class Boosting(Peer):
    """Histogram gradient boosting, stopped early."""

    def fit_models(self, Z, T):
        trees = HistGradientBoostingRegressor(max_iter=300, early_stopping=True, random_state=0)
        return [MultiOutputRegressor(trees).fit(Z, T)]
