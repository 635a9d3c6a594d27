"""Benchmark problems for the learned maps: functions with known Jacobians, and real tables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kinetract.papers.lammert2010.experiment import compute_row_angles, sample_benchmark_tract

from .common import SETS

QUERY_COUNT = 300


@dataclass(frozen=True)
class Problem:
    X: np.ndarray
    Y: np.ndarray
    queries: np.ndarray
    jacobians: np.ndarray
    # With collinear inputs, only derivatives within their span can be learned or scored.
    span: np.ndarray | None = None

    def compute_angles(self, jacobians: np.ndarray) -> np.ndarray:
        """The mean angle in degrees between true and estimated rows, for each output."""
        span = np.eye(self.X.shape[1]) if self.span is None else self.span
        return compute_row_angles(jacobians @ span, self.jacobians @ span).mean(axis=0)


def build_tract_problem(seed: int, noise: float, n: int = 2000) -> Problem:
    X, Y, jacobians = sample_benchmark_tract(n + QUERY_COUNT, seed=seed)
    return Problem(
        X[QUERY_COUNT:],
        _add_noise(Y[QUERY_COUNT:], noise, seed),
        X[:QUERY_COUNT],
        jacobians[:QUERY_COUNT],
    )


def evaluate_arm(X: np.ndarray) -> np.ndarray:
    joints = np.cumsum(X, axis=1)
    lengths = np.linspace(1, 0.5, X.shape[1])
    return np.column_stack([np.cos(joints) @ lengths, np.sin(joints) @ lengths])


def _evaluate_friedman(X: np.ndarray) -> np.ndarray:
    a, b, c, d, e = (X[:, :5].T + 1) / 2
    return (10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e)[:, None]


def _evaluate_ridges(X: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(1)
    return np.tanh(X @ rng.normal(0, 0.45, (16, 12)) + rng.normal(0, 0.5, 12)) @ rng.normal(
        size=(12, 2)
    )


def _evaluate_waves(X: np.ndarray) -> np.ndarray:
    a, b, c, d = X.T
    peak = 1 / (1 + 3 * (X**2).sum(axis=1))
    return np.column_stack([np.sin(3 * a) * np.cos(2 * b) + c * np.exp(d), peak + a / 4])


def _evaluate_chain(X: np.ndarray) -> np.ndarray:
    return (np.sin(1.5 * X).sum(axis=1) + (X[:, 1:] * X[:, :-1]).sum(axis=1) / 2)[:, None]


# Each function with its number of inputs, uniform on [-1, 1], and how many of the last are linear
# combinations of the others.
FUNCTIONS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], int, int]] = {
    "waves and a peak, 4 inputs": (_evaluate_waves, 4, 0),
    "five-joint arm": (evaluate_arm, 5, 0),
    "arm, 2 of 7 joints collinear": (evaluate_arm, 7, 2),
    "Friedman's, 5 of 10 inputs irrelevant": (_evaluate_friedman, 10, 0),
    "chained terms, 12 inputs": (_evaluate_chain, 12, 0),
    "12 tanh ridges, 16 inputs": (_evaluate_ridges, 16, 0),
}


def build_function_problem(name: str, seed: int, noise: float, n: int = 2000) -> Problem:
    function, input_count, collinear_count = FUNCTIONS[name]
    independent_count = input_count - collinear_count
    mixing = np.hstack(
        [
            np.eye(independent_count),
            np.random.default_rng(0).normal(0, 0.4, (independent_count, collinear_count)),
        ]
    )
    X = np.random.default_rng(seed).uniform(-1, 1, (n + QUERY_COUNT, independent_count)) @ mixing
    queries, X = X[:QUERY_COUNT], X[QUERY_COUNT:]
    span = np.linalg.qr(mixing.T)[0] if collinear_count else None
    return Problem(
        X,
        _add_noise(function(X), noise, seed),
        queries,
        differentiate_function(function, queries),
        span,
    )


def differentiate_function(function: Callable, X: np.ndarray) -> np.ndarray:
    """Differentiate to machine precision by a complex step. The inputs are the last axis."""
    steps = np.eye(X.shape[1])
    return np.stack([function(X + 1e-30j * step).imag * 1e30 for step in steps], axis=-1)


def _add_noise(Y: np.ndarray, noise: float, seed: int) -> np.ndarray:
    return Y + noise * Y.std(axis=0) * np.random.default_rng([seed, 1]).normal(size=Y.shape)


@dataclass(frozen=True)
class Table:
    """A real table, with a mask for each set of rows that is held out in turn."""

    name: str
    X: np.ndarray
    Y: pd.DataFrame
    groups: np.ndarray | None
    test_masks: list[np.ndarray]


def load_real_tables() -> Iterator[Table]:
    formants = ["F1", "F2", "F3"]
    for speaker, rows in pd.read_csv(SETS / "hprc-vowels" / "tokens.csv").groupby("speaker"):
        factors = rows[["JAW", "LIPS", "vTNG", "hTNG"]].to_numpy()
        is_test = np.random.default_rng(1).random(len(rows)) < 0.25
        yield Table(f"Haskins {speaker}", factors, rows[formants], None, [is_test])

    rows = pd.read_csv(SETS / "xrmb-jw12-vowels" / "tokens.csv")
    recordings = pd.factorize(rows["FName"])[0]
    test_masks = [recordings % 4 == fold for fold in range(4)]
    yield Table(
        "JW12", rows.loc[:, "T1x":"MNIy"].to_numpy(), rows[formants], recordings, test_masks
    )

    directory = SETS / "usc-timit-rtmri"
    rows = pd.read_csv(directory / "F5_constrictions.csv")
    recordings, names = pd.factorize(rows["recording"])
    outlines = np.concatenate(
        [np.load(directory / "F5" / f"{name}.npz")["points"] for name in names]
    )
    articulator_points = (
        outlines[:, np.r_[10:50, 135:150, 170:180]].reshape(len(rows), -1).astype(float)
    )
    is_test = recordings % 5 == 0
    articulator_points -= articulator_points[~is_test].mean(axis=0)
    components = np.linalg.eigh(articulator_points[~is_test].T @ articulator_points[~is_test])[1][
        :, -16:
    ]
    yield Table("MRI", articulator_points @ components, rows.iloc[:, -6:], recordings, [is_test])
