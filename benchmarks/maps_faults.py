"""Simulated tables with the faults of real recordings, and known Jacobians."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.io import loadmat
from scipy.signal import lfilter

from .common import SETS
from .maps_problems import QUERY_COUNT, Problem, differentiate_function, evaluate_arm

type Function = Callable[[np.ndarray], np.ndarray]

# Each function has one output, and takes this many inputs of standard deviation 0.58.
FUNCTIONS: dict[str, tuple[Function, int]] = {
    "sine and product": (lambda X: np.sin(2 * X[:, 0] + X[:, 1]) + X[:, 2] * X[:, 3] + X[:, 3], 4),
    "arm's height": (lambda X: evaluate_arm(X)[:, 1], 5),
    "tanh and square, 2 idle inputs": (
        lambda X: np.tanh(1.5 * X[:, 0] - X[:, 1]) + X[:, 2] ** 2 / 2 + X[:, 3] / 2,
        6,
    ),
    "distance": (lambda X: np.sqrt(((X - [1.5, -1, 0.8]) ** 2).sum(axis=1)), 3),
}


def build_problem(name: str, seed: int, row_count: int, noise: float = 0.05) -> Problem:
    """Uniform inputs, and Gaussian noise of `noise` times the output's standard deviation."""
    function, input_count = FUNCTIONS[name]
    rng = np.random.default_rng([seed, row_count])
    X, queries = np.split(rng.uniform(-1, 1, (row_count + QUERY_COUNT, input_count)), [row_count])
    return _sample_function(function, X, queries, noise * rng.normal(size=row_count))


def add_outliers(problem: Problem, seed: int) -> Problem:
    """Raise 5% of the outputs by 2 to 4 standard deviations."""
    rng, Y = np.random.default_rng([seed, 2]), problem.Y.copy()
    rows = rng.choice(len(Y), len(Y) // 20, replace=False)
    Y[rows] += rng.uniform(2, 4, (len(rows), 1)) * Y.std()
    return replace(problem, Y=Y)


def repeat_rows(problem: Problem, seed: int, jitter: float = 0.0) -> Problem:
    """Triple and shuffle the rows, and add `jitter` standard deviations of noise to each copy."""
    rng = np.random.default_rng([seed, 3])
    rows = rng.permutation(np.arange(len(problem.X)).repeat(3))
    X, Y = (
        values + jitter * values.std(axis=0) * rng.normal(size=values.shape)
        for values in (problem.X[rows], problem.Y[rows])
    )
    return replace(problem, X=X, Y=Y)


def build_varying_noise_problem(name: str, seed: int, row_count: int = 800) -> Problem:
    """Noise that rises from 1.5% to 17% along the first input."""
    problem, rng = build_problem(name, seed, row_count), np.random.default_rng([seed, 4])
    noise = 0.05 * np.exp(1.2 * problem.X[:, 0]) * rng.normal(size=row_count)
    return _sample_function(FUNCTIONS[name][0], problem.X, problem.queries, noise)


def build_frame_problem(name: str, seed: int) -> tuple[Problem, np.ndarray]:
    """Ten recordings of 80 frames: AR(1) inputs at 0.95, and 10% of AR(1) noise at 0.9."""
    function, input_count = FUNCTIONS[name]
    rng = np.random.default_rng([seed, 5])
    X = 0.58 * _simulate_autoregression(rng, 0.95, input_count)
    queries = 0.58 * rng.normal(size=(QUERY_COUNT, input_count))
    noise = 0.1 * _simulate_autoregression(rng, 0.9, 1)[:, 0]
    return _sample_function(function, X, queries, noise), np.arange(10).repeat(80)


def build_sensor_problem(sensor: int, seed: int) -> Problem:
    """The distance from one tongue pellet to a fixed point, with 0.5 mm of noise in the inputs."""
    rng = np.random.default_rng([seed, sensor])
    pellets = loadmat(SETS / "xrmb-jw11-frames" / "jw11.mat")["xrmb"][:, 4:12].astype(float)
    X, queries = np.split(rng.choice(pellets, 1500 + QUERY_COUNT, replace=False), [1500])
    columns = slice(2 * sensor, 2 * sensor + 2)
    target = X[:, columns].mean(axis=0) + np.array([5, 20])
    problem = _sample_function(
        lambda X: np.sqrt(((X[:, columns] - target) ** 2).sum(axis=1)),
        X,
        queries,
        0.02 * rng.normal(size=len(X)),
    )
    return replace(problem, X=X + 0.5 * rng.normal(size=X.shape))


def compute_coverage(model, problem: Problem) -> float:
    """The fraction of true Jacobian entries within 1.96 standard errors of the model's."""
    jacobians, std = model.jacobian(problem.queries, return_std=True)
    return float(np.mean(np.abs(jacobians - problem.jacobians) <= 1.96 * std))


def compute_mean_angle(model, problem: Problem) -> float:
    """The mean angle in degrees between the true Jacobian rows and the model's."""
    return float(problem.compute_angles(model.jacobian(problem.queries)).mean())


def _sample_function(
    function: Function, X: np.ndarray, queries: np.ndarray, noise: np.ndarray
) -> Problem:
    y = function(X)
    jacobians = differentiate_function(function, queries)[:, None]
    return Problem(X, (y + y.std() * noise)[:, None], queries, jacobians)


def _simulate_autoregression(rng, coefficient: float, column_count: int) -> np.ndarray:
    """Ten stationary series of 80 frames and unit variance, concatenated."""
    innovations = rng.normal(size=(10, 80, column_count))
    innovations[:, 1:] *= np.sqrt(1 - coefficient**2)
    return lfilter([1], [1, -coefficient], innovations, axis=1).reshape(-1, column_count)
