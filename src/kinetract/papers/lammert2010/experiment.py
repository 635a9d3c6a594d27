"""The experiment of Lammert, Goldstein and Iskarous (2010), extended with `learn`."""

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...maps import LocalRegression, NeuralNetwork, learn
from ...maps.domain import Domain
from ...maps.network_training import TrainingConfig, TrainingData, ignore_convergence_warnings
from ...maps.threads import map_in_parallel
from ...tract import VocalTract
from . import results as paper

PRECISIONS = range(100, 701, 100)
UNIT_COUNTS = range(5, 66, 10)
TEST_POSE_COUNT = 300


def paper_regression(
    *, precision: float = paper.PRECISION, intercept: bool = False
) -> LocalRegression:
    """Create the paper's locally weighted regression.

    Parameters
    ----------
    precision : float
        Kernel precision h, for inputs in decimetres and radians.
    intercept : bool
        Whether each local fit has an intercept. The paper's has none.

    Returns
    -------
    LocalRegression
        The unfitted learner.
    """
    return LocalRegression(precision=precision, degree=1, intercept=intercept)


def paper_network(*, standardise: bool = True, seed: int = 0) -> NeuralNetwork:
    """Create the paper's network: two layers of 25 sigmoid units, trained by backpropagation.

    Parameters
    ----------
    standardise : bool
        Whether to standardize the data. The paper mentions no scaling, but without it the network
        learns almost nothing.
    seed : int
        Seed of the initial weights.

    Returns
    -------
    NeuralNetwork
        The unfitted learner.
    """
    return NeuralNetwork(
        hidden=(paper.UNIT_COUNT, paper.UNIT_COUNT),
        activation="sigmoid",
        rate=paper.LEARNING_RATE,
        passes=paper.PASS_COUNT,
        standardise=standardise,
        seed=seed,
    )


def sample_benchmark_tract(n: int, *, seed: int) -> tuple[Array, Array, Array]:
    """Draw simulated poses from the tract's benchmark domain, in decimetres and radians.

    Parameters
    ----------
    n : int
        Number of rows.
    seed : int
        Random seed.

    Returns
    -------
    poses : ndarray of shape (n, 8)
        Articulator values.
    tasks : ndarray of shape (n, 6)
        Task variables.
    jacobians : ndarray of shape (n, 6, 8)
        The true Jacobians.
    """
    tract = VocalTract()
    poses = tract.sample(n, seed=seed, domain="benchmark")
    return (
        poses * tract.input_factors,
        tract.predict(poses) * tract.output_factors,
        tract.jacobian(poses) * tract.output_factors[:, None] / tract.input_factors,
    )


def compute_row_angles(first: Array, second: Array) -> Array:
    """Compute the angle between corresponding rows of two sets of Jacobians.

    Parameters
    ----------
    first : ndarray of shape (..., n_inputs)
        Non-zero rows.
    second : ndarray of shape (..., n_inputs)
        Non-zero rows, broadcastable with `first`.

    Returns
    -------
    ndarray
        Angles in degrees, without the last axis.
    """
    a, b = (rows / np.linalg.norm(rows, axis=-1, keepdims=True) for rows in (first, second))
    # An arc cosine would lose the small angles to rounding.
    half_angles = np.arctan2(np.linalg.norm(a - b, axis=-1), np.linalg.norm(a + b, axis=-1))
    return np.degrees(2 * half_angles)


def reproduce_lammert2010(*, samples: int = paper.SAMPLE_COUNT, seed: int = 0) -> paper.Lammert2010:
    """Learn the tract's Jacobian with the paper's two methods and with `learn`.

    Parameters
    ----------
    samples : int
        Number of simulated training poses.
    seed : int
        Seed of the poses and the initial network weights.

    Returns
    -------
    Lammert2010
        Scores at 300 test poses.

    Examples
    --------
    >>> angles = reproduce_lammert2010(samples=200).angles().set_index("method")["mean"]
    >>> bool(angles["kinetract learn"] < angles["local regression"] / 10)
    True
    """
    poses, tasks, jacobians = sample_benchmark_tract(TEST_POSE_COUNT + max(samples, 0), seed=seed)
    X, Y = poses[TEST_POSE_COUNT:], tasks[TEST_POSE_COUNT:]
    queries, true_jacobians = poses[:TEST_POSE_COUNT], jacobians[:TEST_POSE_COUNT]
    learned = learn(X, Y)

    def estimate_network_jacobians(job: tuple[str, int]) -> Array:
        """Train `paper_network`, omitting the five networks that measure held-out error."""
        method, unit_count = job
        training_data = TrainingData(X, Y, Domain(X), standardize=method == paper.NETWORK)
        config = TrainingConfig(
            (unit_count, unit_count), "sigmoid", 0.0, paper.PASS_COUNT, paper.LEARNING_RATE
        )
        return training_data.train_network(config, seed=seed).compute_jacobians(queries)[0]

    jobs = [
        (paper.UNSCALED, paper.UNIT_COUNT),
        *((paper.NETWORK, unit_count) for unit_count in UNIT_COUNTS),
    ]
    with ignore_convergence_warnings():
        estimates = dict(zip(jobs, map_in_parallel(estimate_network_jacobians, jobs), strict=True))
    for method in (paper.REGRESSION, paper.INTERCEPT):
        for precision in PRECISIONS:
            local = paper_regression(precision=precision, intercept=method == paper.INTERCEPT)
            estimates[method, precision] = local.fit(X, Y).jacobian(queries)
    estimates[paper.LEARN, 0] = learned.jacobian(queries)

    scores = pd.concat(
        _score_jacobians(estimate, true_jacobians).assign(method=method, setting=setting)
        for (method, setting), estimate in estimates.items()
    )
    sweep_scores = scores[~scores["method"].isin([paper.UNSCALED, paper.LEARN])]
    table_scores = scores[scores["setting"].isin([paper.UNIT_COUNT, paper.PRECISION, 0])]
    return paper.Lammert2010(
        table_scores.drop(columns="setting").set_index("method").reset_index(),
        sweep_scores.groupby(["method", "setting"], as_index=False)[["r", "angle"]].mean(),
        dict(zip(VocalTract.output_names, learned.summary()["method"], strict=True)),
        samples,
        seed,
    )


def _score_jacobians(estimate: Array, true_jacobians: Array) -> pd.DataFrame:
    """Tabulate the angle, its cosine and both row norms for each pose and task."""
    angles = compute_row_angles(estimate, true_jacobians).ravel()
    names = VocalTract.output_names
    return pd.DataFrame(
        {
            "pose": np.arange(len(true_jacobians)).repeat(len(names)),
            "task": names * len(true_jacobians),
            "r": np.cos(np.radians(angles)),
            "angle": angles,
            "true_norm": np.linalg.norm(true_jacobians, axis=-1).ravel(),
            "norm": np.linalg.norm(estimate, axis=-1).ravel(),
        }
    )
