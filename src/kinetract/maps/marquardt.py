"""Levenberg-Marquardt training of a small tanh network for one output.

The weight decay of each first-layer unit is re-estimated during training from the marginal
likelihood (MacKay's rule). This prunes redundant units, so neither size nor decay needs tuning.
"""

from itertools import accumulate, pairwise

import numpy as np

from ..data.arrays import Array
from .cholesky import compute_cholesky, compute_inverse_cholesky, solve_cholesky
from .layers import NetworkLayers
from .row_noise import RowNoise

_DECAY_UPDATE_INTERVAL = 5
_MAX_STEPS, _RELATIVE_TOLERANCE = 80, 0.012
# With this fraction of the variance left after this many steps, further steps mostly fit noise.
_HIGH_RESIDUAL_FRACTION, _HIGH_RESIDUAL_MAX_STEPS = 0.04, 25
_HIGH_RESIDUAL_TOLERANCE = 0.006
# The marginal likelihood of a network is approximate, and overfits without this factor.
_NOISE_INFLATION = 3.0
# A prior worth half a weight shrinks each decay toward that of small weights, which bounds it.
_PRIOR_WEIGHT_COUNT, _PRIOR_VARIANCE_RATIO = 0.5, 0.1


def train_network(
    Z: Array, y: Array, noise: RowNoise, hidden: tuple[int, ...], *, seed: int
) -> NetworkLayers:
    """Train a tanh network on one standardized output.

    Parameters
    ----------
    Z : ndarray of shape (n_samples, n_inputs)
        Standardized inputs.
    y : ndarray of shape (n_samples,)
        Standardized output.
    noise : RowNoise
        Noise covariance of the rows.
    hidden : tuple of int
        Units in each hidden layer.
    seed : int
        Seed of the initial weights.

    Returns
    -------
    NetworkLayers
        The trained network.
    """
    problem = _LeastSquaresProblem(Z, y, noise, hidden)
    weights = problem.initialize_weights(np.random.default_rng(seed))
    activations, residuals = problem.compute_residuals(weights)
    decay_groups = problem.assign_decay_groups()
    decay, damping, previous_error = np.ones(len(weights)), 0.05 * len(y), np.inf
    min_damping = 0.0
    for step in range(1, _MAX_STEPS + 1):
        jacobian = problem.compute_jacobian(weights, activations)
        # The decay update inverts `gram` without damping. In single precision, rounding gives
        # it negative eigenvalues that exceed the small decays of a nearly noise-free output.
        needs_double = step % _DECAY_UPDATE_INTERVAL == 0 and decay.min() < 30 * min_damping
        factors = jacobian.astype(np.float64) if needs_double else jacobian
        gram = factors @ factors.T
        # Single precision leaves this much error in the products.
        min_damping = 1e-7 * float(gram.diagonal().max())
        squared_error = float(residuals @ residuals)
        has_high_residual = squared_error > _HIGH_RESIDUAL_FRACTION * len(y)
        if step % _DECAY_UPDATE_INTERVAL == 0:
            bounded_decay = np.maximum(decay, 10 * min_damping)
            tolerance = _HIGH_RESIDUAL_TOLERANCE if has_high_residual else _RELATIVE_TOLERANCE
            has_converged = abs(squared_error - previous_error) < tolerance * squared_error
            if has_converged or (has_high_residual and step >= _HIGH_RESIDUAL_MAX_STEPS):
                break
            previous_error = squared_error
            inverse_factor = compute_inverse_cholesky(_add_diagonal(gram, bounded_decay))
            posterior_variance = (inverse_factor**2).sum(axis=0)
            effective_counts = np.bincount(
                decay_groups, 1 - bounded_decay * posterior_variance
            ).clip(0)
            squares = np.bincount(decay_groups, weights**2)
            noise_variance = (
                _NOISE_INFLATION
                * squared_error
                / max(len(y) - effective_counts.sum(), 0.2 * len(y))
            )
            mean_square_weight = squares.sum() / max(effective_counts.sum(), 1)
            decay = (
                noise_variance
                * (effective_counts + _PRIOR_WEIGHT_COUNT)
                / (squares + _PRIOR_WEIGHT_COUNT * _PRIOR_VARIANCE_RATIO * mean_square_weight)
            )[decay_groups]
        gradient = jacobian @ residuals + decay * weights
        cost = squared_error + decay @ weights**2
        for _ in range(8):
            try:
                lower = compute_cholesky(_add_diagonal(gram, decay + damping + min_damping))
            except np.linalg.LinAlgError:
                damping = 4 * (damping + min_damping)
                continue
            velocity = -solve_cholesky(lower, gradient)
            # Geodesic acceleration: a finite difference gives the curvature along the step.
            probe_residuals = problem.compute_residuals(weights + 0.2 * velocity)[1]
            second_derivative = (
                probe_residuals - residuals - 0.2 * velocity.astype(np.float32) @ jacobian
            ) / 0.2**2
            trial = weights + velocity - solve_cholesky(lower, jacobian @ second_derivative)
            trial_activations, trial_residuals = problem.compute_residuals(trial)
            if trial_residuals @ trial_residuals + decay @ trial**2 < cost:
                weights = trial
                activations = trial_activations
                residuals = trial_residuals
                # The valley of a precise fit is narrow, and less damping is often rejected.
                damping /= 3 if has_high_residual else 2
                break
            damping = 3 * damping + decay.min() + min_damping
        else:
            break
    return NetworkLayers([layer[None] for layer in problem.split_layers(weights)], "tanh")


def _add_diagonal(matrix: Array, diagonal: Array) -> Array:
    """Return ``matrix + np.diag(diagonal)`` in double precision, without a second matrix."""
    result = matrix.astype(np.float64, order="C")
    result.ravel()[:: len(result) + 1] += diagonal
    return result


class _LeastSquaresProblem:
    """The samples, as single-precision columns, and the layout of the flat weight vector."""

    def __init__(self, Z: Array, y: Array, noise: RowNoise, hidden: tuple[int, ...]) -> None:
        self.noise = noise
        self.inputs, self.y = np.ascontiguousarray(Z.T, np.float32), y.astype(np.float32)
        self.shapes = [(fan_in + 1, units) for fan_in, units in pairwise((Z.shape[1], *hidden, 1))]
        self.ends = list(accumulate(rows * columns for rows, columns in self.shapes))

    def initialize_weights(self, rng: np.random.Generator) -> Array:
        """Draw a random initial weight vector."""
        layers = [rng.normal(0, 0.7 / np.sqrt(shape[0]), shape) for shape in self.shapes]
        layers[0][-1] = rng.normal(0, 0.7, self.shapes[0][1])
        layers[-1] *= 0.3
        return np.concatenate([layer.ravel() for layer in layers])

    def assign_decay_groups(self) -> np.ndarray:
        """Label the weights that share a decay. Each first-layer unit has its own label."""
        labels = np.zeros(self.ends[-1], np.intp)
        first, second, *_ = self.split_layers(labels)
        first[:-1] = np.arange(first.shape[1]) + 2
        second[:-1] = 1
        return labels

    def split_layers(self, weights: np.ndarray) -> list[np.ndarray]:
        """Return a view of `weights` for each layer."""
        return [
            weights[end - rows * columns : end].reshape(rows, columns, *weights.shape[1:])
            for end, (rows, columns) in zip(self.ends, self.shapes, strict=True)
        ]

    def compute_residuals(self, weights: Array) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the input of each layer, and the whitened residuals."""
        *hidden, last = self.split_layers(weights.astype(np.float32))
        activations = [self.inputs]
        for layer in hidden:
            values = layer[:-1].T @ activations[-1]
            values += layer[-1][:, None]
            activations.append(np.tanh(values, out=values))
        return activations, self.noise.whiten(last[:-1, 0] @ activations[-1] + last[-1] - self.y)

    def compute_jacobian(self, weights: Array, activations: list[np.ndarray]) -> np.ndarray:
        """Return the residuals' derivative by each weight, shape (n_weights, n_samples)."""
        layers = self.split_layers(weights.astype(np.float32))
        jacobian = np.empty((len(weights), len(self.y)), np.float32)
        backpropagated = np.ones((1, len(self.y)), np.float32)
        for depth, block in reversed(list(enumerate(self.split_layers(jacobian)))):
            np.multiply(activations[depth][:, None], backpropagated, out=block[:-1])
            block[-1] = backpropagated
            if depth:
                backpropagated = np.dot(layers[depth][:-1], backpropagated) * (
                    1 - activations[depth] ** 2
                )
                # Denormal numbers would slow every product.
                backpropagated[np.abs(backpropagated) < 1e-9] = 0
        return self.noise.whiten(jacobian.T).T
