"""Simulated tokens for the uncontrolled-manifold test, and the conventional bootstrap test."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space, orth

import kinetract as kt

TOKEN_COUNT, INPUT_COUNT = 60, 8


@dataclass
class KnownTask:
    """A linear task whose Jacobian is exact."""

    exact = True

    matrix: np.ndarray

    def predict(self, X):
        return np.asarray(X) @ self.matrix.T

    def jacobian(self, X):
        return np.repeat(self.matrix[None], len(X), axis=0)


def sample_anisotropic_tokens(rng, *, n=TOKEN_COUNT, std_ratio=20):
    """Sample tokens whose standard deviations span `std_ratio`, along random directions."""
    rotation = np.linalg.qr(rng.normal(size=(INPUT_COUNT, INPUT_COUNT)))[0]
    return (
        rng.normal(size=(n, INPUT_COUNT)) * np.geomspace(1, 1 / std_ratio, INPUT_COUNT) @ rotation
    )


def sample_synergy_tokens(rng, matrix, *, n=TOKEN_COUNT, orthogonal_scale=0.4):
    """Sample tokens with standard deviation `orthogonal_scale` in the row space of `matrix`.

    The standard deviation in its null space is 1.
    """
    tokens = rng.normal(size=(n, matrix.shape[1]))
    basis = orth(matrix.T)
    return tokens - (1 - orthogonal_scale) * tokens @ basis @ basis.T


def add_noise(rng, outputs, r2):
    """Add Gaussian noise such that an exact map has the coefficient of determination `r2`."""
    return outputs + rng.normal(size=outputs.shape) * outputs.std(axis=0) * np.sqrt(1 / r2 - 1)


def sample_open_poses(pose_count, *, seed=0):
    """Sample poses of the model tract with more than 2 mm at every constriction."""
    tract = kt.VocalTract()
    poses = tract.sample(6 * pose_count + 20, seed=seed)
    is_open = (tract.predict(poses)[:, [1, 3, 5]] > 2).all(axis=1) & ~kt.Formants().outside(poses)
    return poses[is_open][:pose_count]


def sample_tract_tokens(rng, task, pose, input_stds, *, n=TOKEN_COUNT):
    """Sample a synergy for `task` around `pose`; uncontrolled inputs vary by `input_stds`."""
    return pose + input_stds * sample_synergy_tokens(
        rng, task.jacobian(pose[None])[0] * input_stds, n=n
    )


def run_bootstrap_test(forward, X, rng, *, resample_count=500):
    """Return the conventional index and its one-sided p-value from a bootstrap of the tokens."""
    null_basis = null_space(forward.jacobian(X.mean(axis=0)[None])[0])
    deviations = X - X.mean(axis=0)
    total_squares = (deviations**2).sum(axis=1)
    ucm_squares = ((deviations @ null_basis) ** 2).sum(axis=1)
    variance_differences = ucm_squares / null_basis.shape[1] - (total_squares - ucm_squares) / (
        len(null_basis) - null_basis.shape[1]
    )
    bootstrap_means = variance_differences[
        rng.integers(len(X), size=(resample_count, len(X)))
    ].mean(axis=1)
    return variance_differences.mean() * len(null_basis) / total_squares.mean(), np.mean(
        bootstrap_means <= 0
    )


def simulate_contrast(
    rng,
    *,
    task_count=1,
    task_scale=1.0,
    r2=None,
    tail_df=None,
    recording_count=None,
    outlier_size=0,
    token_counts=(TOKEN_COUNT, 200),
    **options,
):
    """Test a condition against a baseline that has the same covariance up to a random factor.

    In the tested condition, the task's standard deviation is also multiplied by `task_scale`.
    """
    forward, tested_count = KnownTask(rng.normal(size=(task_count, INPUT_COUNT))), token_counts[0]
    token_count, groups = sum(token_counts), None
    X = sample_anisotropic_tokens(rng, n=token_count + (recording_count or 0))
    X, recording_effects = X[:token_count], X[token_count:]
    if recording_count:
        groups = np.arange(token_count) % recording_count
        X += recording_effects[groups]
    if tail_df:
        X /= np.sqrt(rng.chisquare(tail_df, (token_count, 1)) / tail_df)
    basis = orth(forward.matrix.T)
    X[:tested_count] -= (1 - task_scale) * X[:tested_count] @ basis @ basis.T
    X[0] += outlier_size * (X[tested_count:] @ basis[:, 0]).std() * basis[:, 0]
    X[:tested_count] *= 2 ** rng.uniform(-1, 1)
    if r2:
        forward = kt.Linear().fit(X, add_noise(rng, forward.predict(X), r2))
    labels = np.repeat(["tested", "baseline"], token_counts)
    return kt.uncontrolled_manifold(forward, X, labels, groups, baseline=["baseline"], **options)
