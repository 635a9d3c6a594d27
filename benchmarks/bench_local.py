"""Speed and accuracy of fixed-kernel local regression, against optimized NumPy and statsmodels."""

import tracemalloc
from collections.abc import Iterator

import numpy as np
import pandas as pd

import kinetract as kt
from kinetract.papers.lammert2010.experiment import compute_row_angles, sample_benchmark_tract

from .common import Result, measure_wall_time

TITLE = "Local regression with a fixed kernel"
PRECISION = 300


def compute_numpy_jacobians(X, Y, queries):
    """Compute exact local Jacobians by two matrix products and a batched solve per block."""
    queries, X = queries - X.mean(axis=0), X - X.mean(axis=0)
    design = np.column_stack([np.ones(len(X)), X])
    size = design.shape[1]
    left, right = np.triu_indices(size)
    crossed = (design[:, :, None] * Y[:, None]).reshape(len(X), -1)
    products = np.hstack([design[:, left] * design[:, right], crossed])
    sample_factors = PRECISION * np.column_stack([X, -0.5 * (X**2).sum(axis=1), np.ones(len(X))])
    query_factors = np.column_stack(
        [queries, np.ones(len(queries)), -0.5 * (queries**2).sum(axis=1)]
    )
    jacobians = []
    for start in range(0, len(queries), 256):
        weights = query_factors[start : start + 256] @ sample_factors.T
        moments = np.exp(weights, out=weights) @ products
        gram = np.empty((len(moments), size, size))
        gram[:, left, right] = gram[:, right, left] = moments[:, : len(left)]
        fits = np.linalg.solve(gram, moments[:, len(left) :].reshape(len(moments), size, -1))
        jacobians.append(fits[:, 1:].mT)
    return np.concatenate(jacobians)


def compute_statsmodels_jacobians(X, Y, queries):
    from statsmodels.nonparametric.kernel_regression import KernelReg

    widths = np.full(X.shape[1], PRECISION**-0.5)
    fits = [KernelReg(y, X, "c" * X.shape[1], "ll", bw=widths).fit(queries)[1] for y in Y.T]
    return np.stack(fits, axis=1)


def measure_fixed_kernel(sample_count: int, query_count: int) -> dict:
    X, Y, _ = sample_benchmark_tract(sample_count, seed=0)
    queries = sample_benchmark_tract(query_count, seed=1)[0]
    model = kt.LocalRegression(precision=PRECISION, degree=1).fit(X, Y)
    kinetract_time = measure_wall_time(lambda: model.jacobian(queries), repeats=5) / query_count
    numpy_time = (
        measure_wall_time(lambda: compute_numpy_jacobians(X, Y, queries), repeats=5) / query_count
    )
    statsmodels_time = (
        measure_wall_time(lambda: compute_statsmodels_jacobians(X, Y, queries[:50]), repeats=2) / 50
    )
    tracemalloc.start()
    jacobians = model.jacobian(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "samples": sample_count,
        "queries": query_count,
        "kinetract, µs per query": kinetract_time * 1e6,
        "speedup over NumPy (target 2)": numpy_time / kinetract_time,
        "speedup over statsmodels (target 200)": statsmodels_time / kinetract_time,
        "largest angle to exact, ° (target 0.01)": compute_row_angles(
            jacobians, compute_numpy_jacobians(X, Y, queries)
        ).max(),
        "peak MB": peak / 1e6,
    }


def run_benchmarks() -> Iterator[Result]:
    sizes = [(2000, 10_000), (20_000, 10_000), (2000, 100_000)]
    yield Result(
        "Fixed-kernel local regression",
        "Jacobians of `LocalRegression(precision=300, degree=1)` on the simulated tract (8 inputs, "
        "6 outputs), on all cores, best of five runs. NumPy takes 256 queries at a time through "
        "two matrix products and a batched solve, and is the exact solution. statsmodels is "
        "`KernelReg`, one for each output, timed on 50 queries. Targets are for the first row.",
        pd.DataFrame([measure_fixed_kernel(*size) for size in sizes]),
    )
