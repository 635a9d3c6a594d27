"""A permutation test of two conditions at many points, with groups as the units."""

from collections.abc import Iterator
from itertools import combinations, product
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from ...data.arrays import Array

MIN_GROUP_COUNT = 2
_PERMUTATION_COUNT = 4999
_BLOCK_ELEMENT_COUNT = 200_000
_TIE_TOLERANCE = 1e-7


class DifferenceTest(NamedTuple):
    """The result of `compute_difference_test`.

    Attributes
    ----------
    difference, margin, p_adjusted : ndarray of shape (n_points,)
        The second mean minus the first, the half-width of its simultaneous band, and the p-value
        adjusted for all points. NaN where a condition has fewer than two groups.
    method : {"permutation", "t"}
        "t" if there are too few permutations to reach `alpha`.
    """

    difference: Array
    margin: Array
    p_adjusted: Array
    method: str


def compute_difference_test(first: Array, second: Array, alpha: float, seed: int) -> DifferenceTest:
    """Test the difference of two conditions' means, with familywise error `alpha` over points.

    A group with both conditions swaps them or not; the other groups exchange their labels. The
    statistic is the maximum over points of Welch's or the paired t, as a normal deviate.

    Parameters
    ----------
    first, second : ndarray of shape (n_groups, n_points)
        Each group's mean in each condition; NaN where it has none.
    alpha : float
        The familywise error rate.
    seed : int
        Seed of the permutations, if there are too many to enumerate.

    Returns
    -------
    DifferenceTest
        The band excludes 0 exactly where ``p_adjusted <= alpha``.
    """
    has_first, has_second = (np.isfinite(values).any(axis=1) for values in (first, second))
    is_paired = has_first & has_second
    blocks = [first[is_paired], second[is_paired]]
    blocks += [first[has_first & ~is_paired], second[has_second & ~is_paired]]
    # Groups and conditions are ordered by their values, so that the sampled permutations depend
    # neither on their labels nor on the order of the rows.
    keys = [np.nansum(block**2, axis=1) for block in blocks]
    keys[0] = keys[1] = keys[0] + keys[1]
    blocks = [block[np.argsort(key)] for block, key in zip(blocks, keys, strict=True)]
    sign = 1 if _get_sort_key(first) <= _get_sort_key(second) else -1
    blocks = blocks[:2][::sign] + blocks[2:][::sign]
    pair_count, _, first_count, second_count = counts = [len(block) for block in blocks]
    values, is_second = np.concatenate(blocks), np.repeat([0.0, 1.0, 0.0, 1.0], counts)
    difference, error, dof = (
        row[0] for row in _Cells(values, pair_count).compute_statistics(is_second[None])
    )
    total_count = 2**pair_count * comb(first_count + second_count, second_count)
    # In a balanced design, each permutation ties with its mirror image.
    if total_count < (2 if first_count == second_count else 1) / alpha:
        point_count = max(1, int(np.isfinite(difference).sum()))
        p_values = np.minimum(1, 2 * point_count * stdtr(dof, -np.abs(difference) / error))
        margin = error * stdtrit(dof, 1 - alpha / 2 / point_count)
        return DifferenceTest(sign * difference, margin, p_values, "t")

    # Permuting the data gives an exact test. But a large true difference then correlates the
    # points and narrows the band, so the residuals are permuted too, and the larger maximum counts.
    residuals = values - is_second[:, None] * np.nan_to_num(difference)
    cell_sets = [_Cells(values, pair_count), _Cells(residuals, pair_count)]
    sample_count = max(_PERMUTATION_COUNT, int(np.ceil(20 / alpha)))
    block_size = 1 + _BLOCK_ELEMENT_COUNT // max(values.shape)
    maxima = [
        [
            np.nan_to_num(_convert_to_deviates(*cells.compute_statistics(assignments))).max(axis=1)
            for cells in cell_sets
        ]
        for assignments in _generate_assignments(
            is_second, pair_count, total_count, sample_count, block_size, seed
        )
    ]
    null = np.sort(np.concatenate(maxima, axis=1), axis=1).max(axis=0) * (1 + _TIE_TOLERANCE)
    deviates = _convert_to_deviates(difference, error, dof)
    p_values = (len(null) - np.searchsorted(null, deviates)) / len(null)
    critical = null[-1 - int(alpha * len(null))]
    margin = error * np.sqrt(dof * np.expm1(critical**2 / (dof - 0.5)))
    p_values = np.where(np.isnan(deviates), np.nan, p_values)
    return DifferenceTest(sign * difference, margin, p_values, "permutation")


def _get_sort_key(values: Array) -> tuple[int, float]:
    """Return a key of one condition that reflecting or reordering its values does not change."""
    return int(np.isfinite(values).sum()), float(np.nansum(values**2))


class _Cells:
    """Group means, of which rows i and i + `pair_count` belong to one group if i < `pair_count`."""

    def __init__(self, values: Array, pair_count: int) -> None:
        mask = np.isfinite(values)
        values = np.where(mask, values, 0.0)
        values = mask * (values - values.sum(axis=0) / np.maximum(mask.sum(axis=0), 1))
        halves = slice(pair_count), slice(pair_count, 2 * pair_count)
        is_complete = mask[halves[0]] & mask[halves[1]]
        paired_values = np.zeros_like(values)
        paired_values[: 2 * pair_count] = values[: 2 * pair_count] * np.tile(is_complete, (2, 1))
        self.terms = np.stack([mask, values, values**2, paired_values])
        self.totals = self.terms.sum(axis=1, keepdims=True)
        self.pair_counts = is_complete.sum(axis=0)
        self.pair_products = (values[halves[0]] * values[halves[1]]).sum(axis=0)
        self.group_counts = mask.sum(axis=0) - self.pair_counts
        # Keeps rounding errors from becoming significant where the data do not vary.
        self.min_variance = 1e-14 * (values**2).max(initial=0) + 1e-20

    def compute_statistics(self, is_second: Array) -> tuple[Array, Array, Array]:
        """Return the difference, standard error and degrees of freedom of each assignment."""
        second = is_second @ self.terms
        counts, sums, squares, paired_sums = np.stack([self.totals - second, second], axis=1)
        counts = np.where(counts >= MIN_GROUP_COUNT, counts, np.nan)
        means, divisors = sums / counts, counts * (counts - 1)
        variances = np.maximum((squares - sums * means) / divisors, self.min_variance)
        products = (
            self.pair_products
            - means[0] * paired_sums[1]
            - means[1] * (paired_sums[0] - self.pair_counts * means[0])
        )
        total = variances[0] + variances[1]
        variance = total - 2 * products / np.sqrt(divisors[0] * divisors[1])
        dof = total**2 / (variances**2 / (counts - 1)).sum(axis=0)
        return (
            means[1] - means[0],
            np.sqrt(np.maximum(variance, self.min_variance)),
            np.minimum(dof, self.group_counts - 1),
        )


def _convert_to_deviates(difference: Array, error: Array, dof: Array) -> Array:
    """Approximate the normal deviate of |t|, so that sparse points do not dominate the maximum."""
    return np.asarray(np.sqrt((dof - 0.5) * np.log1p((difference / error) ** 2 / dof)))


def _generate_assignments(
    observed: Array, pair_count: int, total_count: int, sample_count: int, size: int, seed: int
) -> Iterator[Array]:
    """Yield all assignments to the second condition, or the observed one and a random sample."""
    unpaired = observed[2 * pair_count :]
    if total_count <= sample_count:
        subsets = list(combinations(range(len(unpaired)), int(unpaired.sum())))
        labels = np.zeros((len(subsets), len(unpaired)))
        labels[np.arange(len(subsets))[:, None], np.array(subsets, dtype=int)] = 1
        flips = np.array(list(product((0, 1), repeat=pair_count))).repeat(len(labels), axis=0)
        yield np.hstack([flips, 1 - flips, np.tile(labels, (2**pair_count, 1))])
        return
    yield observed[None]
    generator = np.random.default_rng(seed)
    for start in range(0, sample_count, size):
        count = min(size, sample_count - start)
        flips = generator.integers(2, size=(count, pair_count))
        labels = generator.permuted(np.tile(unpaired, (count, 1)), axis=1)
        yield np.hstack([flips, 1 - flips, labels])
