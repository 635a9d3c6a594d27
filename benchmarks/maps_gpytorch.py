"""The GPyTorch baseline for the learned maps."""

import gpytorch
import numpy as np
import torch
from gpytorch.constraints import Interval

_TUNING_ROWS = 400


class _ExactProcess(gpytorch.models.ExactGP):
    """A squared exponential kernel. Unbounded hyperparameters lead the line search to NaN."""

    def __init__(self, Z: torch.Tensor, y: torch.Tensor) -> None:
        likelihood = gpytorch.likelihoods.GaussianLikelihood(noise_constraint=Interval(1e-7, 1.0))
        super().__init__(Z, y, likelihood)
        self.mean = gpytorch.means.ZeroMean()
        self.kernel = gpytorch.kernels.ScaleKernel(
            gpytorch.kernels.RBFKernel(
                ard_num_dims=Z.shape[1], lengthscale_constraint=Interval(0.1, 1e3)
            ),
            outputscale_constraint=Interval(1e-3, 1e4),
        )
        self.double()
        self.kernel.base_kernel.lengthscale = 3.0
        self.kernel.outputscale, self.likelihood.noise = 1.0, 1e-3

    def forward(self, Z: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(self.mean(Z), self.kernel(Z))


class TorchProcess:
    """Per output: an exact process, with length scales from 400 rows by L-BFGS."""

    def fit(self, X: np.ndarray, Y: np.ndarray) -> TorchProcess:
        self.x_mean, self.x_scale, self.y_scale = X.mean(axis=0), X.std(axis=0), Y.std(axis=0)
        Z = torch.from_numpy((X - self.x_mean) / self.x_scale)
        targets = torch.from_numpy(((Y - Y.mean(axis=0)) / self.y_scale).T.copy())
        with gpytorch.settings.max_cholesky_size(len(X) + 1):
            self.models = [self._fit_output(Z, y) for y in targets]
            self.jacobian(X[:1])  # Factorizes the kernel matrices, which later queries reuse.
        return self

    def jacobian(self, X: np.ndarray) -> np.ndarray:
        Z = torch.from_numpy((X - self.x_mean) / self.x_scale).requires_grad_()
        with gpytorch.settings.skip_posterior_variances(), gpytorch.settings.debug(False):
            rows = [torch.autograd.grad(model(Z).mean.sum(), Z)[0] for model in self.models]
        return torch.stack(rows, dim=1).numpy() * self.y_scale[:, None] / self.x_scale

    def _fit_output(self, Z: torch.Tensor, y: torch.Tensor) -> _ExactProcess:
        tuning_inputs, tuning_outputs = Z[:_TUNING_ROWS], y[:_TUNING_ROWS]
        model = _ExactProcess(tuning_inputs, tuning_outputs)
        likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
        optimizer = torch.optim.LBFGS(
            model.parameters(), max_iter=60, tolerance_change=1e-6, line_search_fn="strong_wolfe"
        )

        def compute_loss() -> torch.Tensor:
            optimizer.zero_grad()
            loss = -likelihood(model(tuning_inputs), tuning_outputs)
            loss.backward()
            return loss

        optimizer.step(compute_loss)
        model.set_train_data(Z, y, strict=False)
        return model.eval().requires_grad_(False)
