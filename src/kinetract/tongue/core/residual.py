"""The nonlinear part of a tongue model: radial basis regression of the linear residuals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...data.archive import Stored
from ...data.arrays import Array
from ...maps.bases import RadialBasisFunctions, iterate_row_blocks, select_centers
from ...maps.neighborhoods import average_neighborhoods
from .estimation import select_evenly_spaced_indices

MAX_BASES = 300
# Bases decay as 1 / (1 + r²), which fits noisy tongue data better than a Gaussian.
_TAIL = 0.5
# Student t weights reduce the influence of contours with large residuals.
_DEGREES_OF_FREEDOM = 12.0


@dataclass(frozen=True, eq=False)
class ResidualMap(Stored):
    """A correction to flattened contours, as a function of flattened landmarks X.

        r(X) = bases(X) + X @ linear_coef + offset

    Attributes
    ----------
    bases : BasisExpansion
        Weighted radial bases.
    linear_coef : ndarray of shape (n_landmarks * n_dims, n_points * n_dims)
        Linear coefficients.
    offset : ndarray of shape (n_points * n_dims,)
        Intercept.
    """

    bases: RadialBasisFunctions
    linear_coef: Array
    offset: Array

    def predict(self, X: Array) -> Array:
        """Evaluate the correction.

        Parameters
        ----------
        X : ndarray of shape (n_contours, n_landmarks * n_dims)
            Flattened landmark coordinates.

        Returns
        -------
        ndarray of shape (n_contours, n_points * n_dims)
            Corrections, in contour units.
        """
        return self.bases.predict(X) + X @ self.linear_coef + self.offset

    def jacobian(self, X: Array) -> Array:
        """Compute the Jacobian of `predict`.

        Parameters
        ----------
        X : ndarray of shape (n_contours, n_landmarks * n_dims)
            Flattened landmark coordinates.

        Returns
        -------
        ndarray of shape (n_contours, n_points * n_dims, n_landmarks * n_dims)
            Derivatives of the correction with respect to the landmarks.
        """
        derivatives = (
            self.bases.projection @ self.bases.compute_gradients(X) @ self.bases.weights
            + self.linear_coef
        )
        return derivatives.transpose(0, 2, 1)

    def reparameterize(
        self, input_matrix: Array, shift: Array, output_matrix: Array
    ) -> ResidualMap:
        """Compose the correction with linear maps of its input and output.

            r_new(X) = r((X - shift) @ input_matrix) @ output_matrix

        Parameters
        ----------
        input_matrix : ndarray of shape (n_inputs, n_inputs)
            Linear map of the flattened landmarks.
        shift : ndarray of shape (n_inputs,)
            Offset of the flattened landmarks.
        output_matrix : ndarray of shape (n_outputs, n_outputs)
            Linear map of the flattened contours.

        Returns
        -------
        ResidualMap
            The composed correction.
        """
        projection, linear_coef = (
            input_matrix @ self.bases.projection,
            input_matrix @ self.linear_coef @ output_matrix,
        )
        centers = self.bases.centers + shift @ projection
        bases = RadialBasisFunctions(
            projection,
            centers,
            self.bases.weights @ output_matrix,
            tail=self.bases.tail,
            centers_are_samples=self.bases.centers_are_samples,
        )
        return ResidualMap(bases, linear_coef, self.offset @ output_matrix - shift @ linear_coef)


def fit_residuals(
    X: Array,
    errors: Array,
    covariance: Array,
    *,
    prior_weight: float,
    widths: Sequence[float],
    penalties: Sequence[float],
    max_bases: int,
) -> Iterator[ResidualMap]:
    """Fit a kernel ridge regression of a linear map's residuals for each width and penalty.

    The linear coefficients are refitted jointly with the bases, under the linear map's original
    prior.

    Parameters
    ----------
    X : ndarray of shape (n_contours, n_landmarks * n_dims)
        Flattened landmark coordinates.
    errors : ndarray of shape (n_contours, n_points * n_dims)
        Residuals of the linear map.
    covariance : ndarray of shape (n_landmarks * n_dims, n_landmarks * n_dims)
        Covariance of `X`.
    prior_weight : float
        Strength of the prior, as an equivalent number of contours.
    widths : sequence of float
        Basis widths, in units of the standard deviation of the landmarks.
    penalties : sequence of float
        Ridge penalties.
    max_bases : int
        Maximum number of radial bases.

    Returns
    -------
    iterator of ResidualMap
        One correction per combination, with the penalty varying fastest.
    """
    variances, axes = np.linalg.eigh(covariance)
    # Partial whitening emphasizes low-variance directions without amplifying noise.
    variances = np.maximum(variances, 1e-4 * variances[-1])
    metric = axes * variances**-0.25 / np.sqrt(np.sqrt(variances).sum())
    # The mean residual results from the prior's shrinkage, which the bases must not cancel.
    errors = errors - errors.mean(axis=0)
    input_mean, squared_norms = X.mean(axis=0), np.sum(errors**2, axis=1)
    weights = 1 / (_DEGREES_OF_FREEDOM + squared_norms / (np.median(squared_norms) or 1.0))
    weights /= weights.mean()
    linear_design = np.column_stack([(X - input_mean) @ axes / np.sqrt(variances), np.ones(len(X))])
    candidates = X[select_evenly_spaced_indices(len(X), 5 * max_bases)] @ metric * np.sqrt(2)
    seed_indices = select_centers(candidates, max_bases, tail=_TAIL, tolerance=1e-5)
    centers = average_neighborhoods(candidates, seed_indices)
    n_bases = len(centers)
    for width in widths:
        bases = RadialBasisFunctions(
            metric * np.sqrt(2) / width, centers / width, np.empty(0), tail=_TAIL
        )
        gram = np.zeros((n_bases + linear_design.shape[1],) * 2)
        moments = np.zeros((len(gram), errors.shape[1]))
        for rows in iterate_row_blocks(len(X), n_bases // 8):
            sqrt_weights = np.sqrt(weights[rows, None])
            design = sqrt_weights * np.column_stack(
                [bases.build_design_matrix(X[rows]), linear_design[rows]]
            )
            gram += design.T @ design
            moments += design.T @ (sqrt_weights * errors[rows])
        # The penalty applies to the total deviation from the prior's coefficients, so account for
        # the deviation of the linear map.
        moments[n_bases:] -= linear_design.T @ errors
        gram[n_bases:, n_bases:] += np.diag([*[prior_weight] * X.shape[1], 0.3])
        kernel = RadialBasisFunctions(np.eye(X.shape[1]), bases.centers, np.empty(0), tail=_TAIL)
        roughness = kernel.build_design_matrix(bases.centers) + 1e-8 * np.eye(n_bases)
        for penalty in penalties:
            system = gram.copy()
            system[:n_bases, :n_bases] += penalty * roughness
            coefficients = np.linalg.solve(system, moments)
            linear_coef = axes / np.sqrt(variances) @ coefficients[n_bases:-1]
            fitted_bases = RadialBasisFunctions(
                bases.projection, bases.centers, coefficients[:n_bases], tail=_TAIL
            )
            yield ResidualMap(
                fitted_bases, linear_coef, coefficients[-1] - input_mean @ linear_coef
            )
