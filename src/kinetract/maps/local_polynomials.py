"""Batched weighted least-squares polynomial fits, one per neighborhood."""

from collections.abc import Iterable, Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from .domain import Domain

# Prevents a singular system when a neighborhood has no variance in some direction.
_JITTER = 1e-12

# A monomial is the ascending tuple of the axes that it multiplies: (0, 0, 2) is x0 * x0 * x2.
Monomial = tuple[int, ...]


class LocalFit(NamedTuple):
    """The value and gradient of a local fit at each query.

    Attributes
    ----------
    coefficients : ndarray of shape (n_queries, 1 + n_axes, n_outputs)
        The value, then the derivative along each axis.
    covariance : ndarray of shape (n_queries, 1 + n_axes, 1 + n_axes), or None
        Their covariance at unit noise variance, if requested.
    """

    coefficients: Array
    covariance: Array | None = None

    def transform(self, linear_map: Array) -> LocalFit:
        """Apply a linear map to the coefficients and their covariance.

        Parameters
        ----------
        linear_map : ndarray of shape (n_terms, 1 + n_axes) or (n_queries, n_terms, 1 + n_axes)
            One matrix, or one per query.

        Returns
        -------
        LocalFit
            The transformed fit.
        """
        if self.covariance is None:
            return LocalFit(linear_map @ self.coefficients)
        return LocalFit(
            linear_map @ self.coefficients, linear_map @ self.covariance @ linear_map.mT
        )

    def extrapolate(self, offsets: Array) -> LocalFit:
        """Extrapolate each value along its gradient.

        Parameters
        ----------
        offsets : ndarray of shape (n_queries, n_axes)
            Displacement from the point of each fit.

        Returns
        -------
        LocalFit
            The fit at the displaced points.
        """
        extrapolation = np.tile(np.eye(1 + offsets.shape[1]), (len(offsets), 1, 1))
        extrapolation[:, 0, 1:] = offsets
        return self.transform(extrapolation)

    def convert_to_inputs(self, projection: Array) -> LocalFit:
        """Convert derivatives along the axes to derivatives with respect to the inputs.

        Parameters
        ----------
        projection : ndarray of shape (n_inputs, n_axes)
            The axes are ``x @ projection``.

        Returns
        -------
        LocalFit
            The fit with `n_inputs` axes.
        """
        chain_rule = np.zeros(np.add(projection.shape, 1))
        chain_rule[0, 0], chain_rule[1:, 1:] = 1, projection
        return self.transform(chain_rule)


def concatenate_fits(fits: Iterable[LocalFit]) -> LocalFit:
    """Concatenate the fits of consecutive blocks of queries.

    Parameters
    ----------
    fits : iterable of LocalFit
        The fit of each block.

    Returns
    -------
    LocalFit
        The fit of all queries.
    """
    coefficients, covariances = zip(*fits, strict=True)
    has_covariance = covariances[0] is not None
    return LocalFit(
        np.concatenate(coefficients), np.concatenate(covariances) if has_covariance else None
    )


def clip_to_range(queries: Array, domain: Domain) -> Array:
    """Clip queries to the training range plus 5%, because polynomials diverge beyond it.

    Parameters
    ----------
    queries : ndarray of shape (n_queries, n_inputs)
        Query rows, in their original units.
    domain : Domain
        Domain of the training inputs.

    Returns
    -------
    ndarray of shape (n_queries, n_inputs)
        Points to fit at, from which the fit is extrapolated linearly.
    """
    margin = 0.05 * (domain.maximum - domain.minimum)
    return np.clip(queries, domain.minimum - margin, domain.maximum + margin)


def iterate_nonlinear_monomials(axis_count: int, degree: int) -> Iterator[Monomial]:
    """Enumerate the monomials of degree 2 or more, by ascending degree.

    Parameters
    ----------
    axis_count : int
        Number of variables.
    degree : int
        Highest degree.

    Yields
    ------
    tuple of int
        The axes that the monomial multiplies.
    """
    for order in range(2, degree + 1):
        yield from combinations_with_replacement(range(axis_count), order)


def build_weighted_design(offsets: Array, sqrt_weights: Array, monomials: list[Monomial]) -> Array:
    """Build each query's design matrix, scaled by the square roots of the weights.

    Parameters
    ----------
    offsets : ndarray of shape (n_axes, n_queries, n_samples)
        Displacement of each sample from each query.
    sqrt_weights : ndarray of shape (n_queries, n_samples)
        Square roots of the kernel weights.
    monomials : list of tuple of int
        Nonlinear terms. Each must come after its own prefix.

    Returns
    -------
    ndarray of shape (n_queries, n_terms, n_samples)
        The constant, each axis and each monomial.
    """
    row_by_monomial: dict[Monomial, int] = {(axis,): 1 + axis for axis in range(len(offsets))}
    design = np.empty((1 + len(offsets) + len(monomials), *sqrt_weights.shape))
    design[0] = sqrt_weights
    np.multiply(offsets, sqrt_weights, out=design[1 : 1 + len(offsets)])
    for row, monomial in enumerate(monomials, 1 + len(offsets)):
        np.multiply(design[row_by_monomial[monomial[:-1]]], offsets[monomial[-1]], out=design[row])
        row_by_monomial[monomial] = row
    return design.transpose(1, 0, 2)


def solve_normal_equations(
    gram: Array,
    moments: Array,
    penalties: Array | float,
    *,
    output_term_count: int,
    return_covariance: bool,
) -> LocalFit:
    """Solve the penalized normal equations of each neighborhood.

    The covariance takes a sample's noise variance to be the inverse of its weight, which allows for
    the polynomial's approximation error away from the query.

    Parameters
    ----------
    gram : ndarray of shape (n_queries, n_terms, n_terms)
        Weighted products of the terms.
    moments : ndarray of shape (n_queries, n_terms, n_outputs)
        Weighted products of the terms and the outputs.
    penalties : float or ndarray of shape (n_terms,)
        L2 penalty on each term.
    output_term_count : int
        Number of leading coefficients to return.
    return_covariance : bool
        Whether to compute the covariance of the coefficients too.

    Returns
    -------
    LocalFit
        The leading coefficients.
    """
    term_count = gram.shape[-1]
    system = gram.copy()
    diagonal = np.einsum("qii->qi", system)
    diagonal += penalties + _JITTER * (diagonal + 1e-3 * diagonal[:, :1])
    if not return_covariance:
        return LocalFit(np.asarray(np.linalg.solve(system, moments))[:, :output_term_count])
    inverse_rows = np.asarray(
        np.linalg.solve(system, np.eye(term_count, output_term_count)[None])
    ).mT
    return LocalFit(inverse_rows @ moments, inverse_rows[:, :, :output_term_count])
