"""Local regression with one Gaussian kernel of fixed precision, on the raw inputs."""

import numpy as np

from ..data.archive import Stored
from ..data.arrays import Array
from .bases import compute_squared_distances, iterate_row_blocks
from .domain import Domain
from .local_moments import QUERY_BLOCK_SIZE, fit_local_linear, sort_spatially
from .local_polynomials import (
    LocalFit,
    build_weighted_design,
    clip_to_range,
    concatenate_fits,
    iterate_nonlinear_monomials,
    solve_normal_equations,
)
from .ridge import solve_ridge
from .threads import map_in_parallel

# The kernel is widened until twice as many samples as terms have weight exp(-_MAX_EXPONENT).
_MAX_EXPONENT = 20.0


class FixedKernel(Stored):
    """The weights ``exp(-precision * |x - query|² / 2)``, shared by all outputs.

    Parameters
    ----------
    precision : float
        Inverse squared kernel width, in input units.
    degree : int
        Degree of the local polynomial.
    intercept : bool
        False forces each local linear fit through the origin, as in Lammert et al. (2010).
    """

    def __init__(self, precision: float, degree: int, intercept: bool) -> None:
        self.precision, self.degree, self.intercept = precision, degree, intercept

    def describe_method(self) -> str:
        """Describe the kernel for `Learner.summary`.

        Returns
        -------
        str
            The degree and precision.
        """
        intercept_note = "" if self.intercept else ", no intercept"
        return f"local, degree {self.degree}, precision {self.precision:.4g}{intercept_note}"

    def build_smoother(self, X: Array, Y: Array, domain: Domain) -> FixedSmoother:
        """Bind the kernel to training samples.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs, in their original units.
        Y : ndarray of shape (n_samples, n_outputs)
            Outputs, in their original units.
        domain : Domain
            Domain of the training inputs.

        Returns
        -------
        FixedSmoother
            The object that answers queries.
        """
        return FixedSmoother(self, X, Y, domain)


class FixedSmoother:
    """A fixed kernel with its samples.

    It fits the residuals of a global linear fit, and adds that fit back. This leaves
    well-determined fits unchanged, and gives the global derivative along a direction in which a
    neighborhood has no variance.

    Parameters
    ----------
    kernel : FixedKernel
        The kernel.
    X : ndarray of shape (n_samples, n_inputs)
        Inputs, in their original units.
    Y : ndarray of shape (n_samples, n_outputs)
        Outputs, in their original units.
    domain : Domain
        Domain of the training inputs.
    """

    def __init__(self, kernel: FixedKernel, X: Array, Y: Array, domain: Domain) -> None:
        self.kernel, self.domain = kernel, domain
        self.origin, self.whitening = domain.mean, domain.whitening
        if not kernel.intercept:
            self.origin, self.whitening = np.zeros(X.shape[1]), _compute_uncentered_whitening(X)
        self.monomials = list(iterate_nonlinear_monomials(self.whitening.shape[1], kernel.degree))
        self.positions = self._scale_positions(X).T.copy()
        self.coordinates = ((X - self.origin) @ self.whitening).T.copy()
        design = np.vstack([np.full(len(X), float(kernel.intercept)), self.coordinates])
        self.global_coefficients = solve_ridge(design @ design.T, design @ Y, 1e-13 * len(X))
        self.residuals = Y.T - self.global_coefficients.T @ design

    def fit(self, queries: Array, *, return_covariance: bool = False) -> LocalFit:
        """Fit a local polynomial at each query.

        Parameters
        ----------
        queries : ndarray of shape (n_queries, n_inputs)
            Query rows, in their original units.
        return_covariance : bool
            Whether to compute the covariance of the coefficients too.

        Returns
        -------
        LocalFit
            Values and gradients.
        """
        if len(queries) <= QUERY_BLOCK_SIZE:
            return self._fit_nearby(queries, return_covariance)
        order = sort_spatially(queries, QUERY_BLOCK_SIZE)
        blocks = np.split(order, range(4 * QUERY_BLOCK_SIZE, len(order), 4 * QUERY_BLOCK_SIZE))
        fit = concatenate_fits(
            map_in_parallel(lambda rows: self._fit_nearby(queries[rows], return_covariance), blocks)
        )
        inverse_order = np.argsort(order)
        return LocalFit(*(None if part is None else part[inverse_order] for part in fit))  # type: ignore[arg-type]

    def _fit_nearby(self, queries: Array, return_covariance: bool) -> LocalFit:
        """Fit spatially sorted queries, in single precision where that is accurate."""
        query_coordinates = (queries - self.origin) @ self.whitening
        if self.kernel.intercept and self.kernel.degree == 1 and not return_covariance:
            coefficients, is_accurate = fit_local_linear(
                self.positions,
                self.coordinates,
                self.residuals,
                self._scale_positions(queries),
                query_coordinates,
            )
            if not is_accurate.all():
                coefficients[~is_accurate] = self._fit_double_precision(
                    queries[~is_accurate], return_covariance
                ).coefficients
            fit = LocalFit(coefficients)
        else:
            fit = self._fit_double_precision(queries, return_covariance)
        fit.coefficients[:, 0] += query_coordinates @ self.global_coefficients[1:]
        fit.coefficients[:] += self.global_coefficients
        return fit.convert_to_inputs(self.whitening)

    def _fit_double_precision(self, queries: Array, return_covariance: bool) -> LocalFit:
        """Fit the residuals in double precision, in blocks that bound memory."""
        blocks = iterate_row_blocks(len(queries), self.coordinates.size // 2)
        return concatenate_fits(
            self._fit_block(queries[rows], return_covariance) for rows in blocks
        )

    def _fit_block(self, queries: Array, return_covariance: bool) -> LocalFit:
        """Solve the weighted least-squares problem of each query over all samples."""
        output_term_count = 1 + len(self.coordinates)
        exponents = compute_squared_distances(self._scale_positions(queries), self.positions.T) / 2
        partition_index = min(2 * (output_term_count + len(self.monomials)), exponents.shape[1]) - 1
        farthest = np.partition(exponents, partition_index, axis=1)[:, partition_index, None]
        exponents *= _MAX_EXPONENT / np.maximum(farthest, _MAX_EXPONENT)
        exponents -= exponents.min(axis=1, keepdims=True)
        sqrt_weights = np.exp(-np.minimum(exponents / 2, 100))
        anchors = (
            (clip_to_range(queries, self.domain) - self.origin)
            @ self.whitening
            * self.kernel.intercept
        )
        design = build_weighted_design(
            self.coordinates[:, None] - anchors.T[:, :, None], sqrt_weights, self.monomials
        )
        gram, moments = design @ design.mT, (design * sqrt_weights[:, None]) @ self.residuals.T
        penalties = np.zeros(gram.shape[-1])
        penalties[0] = 0 if self.kernel.intercept else 1e100
        fit = solve_normal_equations(
            gram,
            moments,
            penalties,
            output_term_count=output_term_count,
            return_covariance=return_covariance,
        )
        return fit.extrapolate((queries - self.origin) @ self.whitening - anchors)

    def _scale_positions(self, X: Array) -> Array:
        """Transform inputs to coordinates in which the kernel has unit precision."""
        return (X - self.domain.mean) * np.sqrt(self.kernel.precision)


def _compute_uncentered_whitening(X: Array) -> Array:
    """Return a matrix that whitens the second moments of `X` about the origin."""
    scale = np.sqrt(np.mean(X**2, axis=0))
    scale[scale == 0] = 1
    moments, axes = np.linalg.eigh((X / scale).T @ (X / scale) / len(X))
    is_nonzero = moments > 1e-12
    return axes[:, is_nonzero] / np.sqrt(moments[is_nonzero]) / scale[:, None]
