"""Evaluation of the Gaussian processes of several outputs together."""

from functools import cached_property

import numpy as np

from ..data.archive import Stored
from ..data.arrays import Array
from .bases import iterate_row_blocks
from .gaussian_process import GaussianProcess


class RadialExpansion(Stored):
    """The Gaussian processes of all outputs, evaluated together in the original units.

    Parameters
    ----------
    processes : list of GaussianProcess
        Processes of ``(X - input_mean) @ standardization``, in output order.
    input_mean : ndarray of shape (n_inputs,)
        Subtracted from the inputs.
    standardization : ndarray of shape (n_inputs, n_inputs)
        Applied to the centered inputs.
    output_mean : ndarray of shape (n_outputs,)
        Added to the scaled outputs.
    output_scale : ndarray of shape (n_outputs,)
        Multiplies the outputs.
    """

    def __init__(
        self,
        processes: list[GaussianProcess],
        input_mean: Array,
        standardization: Array,
        output_mean: Array,
        output_scale: Array,
    ) -> None:
        self.processes = processes
        self.input_mean = input_mean
        self.standardization = standardization
        self.output_mean, self.output_scale = output_mean, output_scale

    def predict(self, X: Array) -> Array:
        """Compute the posterior mean.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs, in their original units.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
            The outputs.
        """
        stack, centered = self._stack, X - self.input_mean
        result = centered @ stack.linear_coef + stack.intercept
        for rows in iterate_row_blocks(len(X), stack.basis_count) if stack.basis_count else ():
            result[rows, stack.output_indices] += stack.predict(centered[rows])
        return result

    def compute_jacobian(self, X: Array) -> Array:
        """Compute the derivative of the posterior mean.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs, in their original units.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs, n_inputs)
            The Jacobians.
        """
        stack, centered = self._stack, X - self.input_mean
        result = stack.linear_coef.T[None].repeat(len(X), axis=0)
        for rows in iterate_row_blocks(len(X), stack.basis_count) if stack.basis_count else ():
            result[rows, stack.output_indices] += stack.compute_jacobian(centered[rows])
        return result

    def compute_variance(self, X: Array) -> Array:
        """Compute the predictive variance, including noise.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs, in their original units.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
            Variances, in squared output units.
        """
        Z = (X - self.input_mean) @ self.standardization
        return (
            np.hstack([process.compute_variance(Z) for process in self.processes])
            * self.output_scale**2
        )

    def compute_jacobian_covariance(self, X: Array) -> Array:
        """Compute the posterior covariance of each Jacobian row.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs, in their original units.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs, n_inputs, n_inputs)
            The covariances.
        """
        Z = (X - self.input_mean) @ self.standardization
        covariance = np.concatenate(
            [process.compute_jacobian_covariance(Z) for process in self.processes], axis=1
        )
        return (
            self.standardization
            @ covariance
            @ self.standardization.T
            * self.output_scale[:, None, None] ** 2
        )

    @cached_property
    def _stack(self) -> _StackedExpansion:
        return _StackedExpansion(self)


class _StackedExpansion:
    """The bases of all processes, padded to one shape so that a query takes few NumPy calls."""

    def __init__(self, expansion: RadialExpansion) -> None:
        processes, standardization = expansion.processes, expansion.standardization
        self.linear_coef = (
            standardization
            @ np.hstack([process.linear_coef for process in processes])
            * expansion.output_scale
        )
        intercept = np.concatenate([process.intercept for process in processes])
        self.intercept = expansion.output_mean + intercept * expansion.output_scale
        nonlinear_indices = np.flatnonzero([len(process.whitening) for process in processes])
        count = max(len(process.whitening) for process in processes)
        rank = max(process.bases.projection.shape[1] for process in processes)
        outputs = np.arange(len(intercept)).reshape(len(processes), -1)[nonlinear_indices]
        self.output_indices, self.basis_count = outputs.ravel(), len(nonlinear_indices) * count
        self.projections = np.zeros((len(nonlinear_indices), len(standardization), rank))
        self.weights = np.zeros((len(nonlinear_indices), count, outputs.shape[1]))
        self.powers = np.zeros((len(nonlinear_indices), 1, 1))
        centers = np.zeros((len(nonlinear_indices), count, rank))
        for stack_index, index in enumerate(nonlinear_indices):
            bases = processes[index].bases
            (rows, columns), sqrt_tail = bases.centers.shape, np.sqrt(bases.tail)
            self.projections[stack_index, :, :columns] = (
                standardization @ bases.projection * sqrt_tail
            )
            centers[stack_index, :rows, :columns] = bases.centers * sqrt_tail
            self.weights[stack_index, :rows] = (
                bases.weights * expansion.output_scale[outputs[stack_index]]
            )
            self.powers[stack_index] = -0.5 / bases.tail
        # One product with a point's coordinates and their squares gives the squared distances.
        self.distance_factors = np.concatenate(
            [-2 * centers, np.ones_like(centers)], axis=2
        ).mT.copy()
        self.norms = 1 + (centers**2).sum(axis=2)[:, None]
        homogeneous_centers = np.concatenate(
            [centers, np.ones((len(nonlinear_indices), count, 1))], axis=2
        )
        moments = (2 * self.powers * self.weights)[..., None] * homogeneous_centers[:, :, None]
        self.moments = moments.reshape(len(nonlinear_indices), count, outputs.shape[1] * (rank + 1))
        self.derivative_powers = self.powers - 1

    def predict(self, centered: Array) -> Array:
        """Return the nonlinear part of the outputs at `output_indices`."""
        sums = self._evaluate_bases(centered @ self.projections, self.powers) @ self.weights
        return sums.transpose(1, 0, 2).reshape(len(centered), -1)

    def compute_jacobian(self, centered: Array) -> Array:
        """Return the Jacobian of the nonlinear part."""
        points = centered @ self.projections
        set_count, n, rank = points.shape
        sums = (self._evaluate_bases(points, self.derivative_powers) @ self.moments).reshape(
            set_count, n, -1, rank + 1
        )
        projected_gradients = sums[..., -1:] * points[:, :, None] - sums[..., :-1]
        jacobian = (projected_gradients.reshape(set_count, -1, rank) @ self.projections.mT).reshape(
            *projected_gradients.shape[:3], -1
        )
        return jacobian.transpose(1, 0, 2, 3).reshape(n, len(self.output_indices), -1)

    def _evaluate_bases(self, points: Array, powers: Array) -> Array:
        """Return ``(1 + t r²) ** powers`` for each process, point and center."""
        values = np.concatenate([points, points * points], axis=2) @ self.distance_factors
        values += self.norms
        np.log(values, out=values)
        values *= powers
        return np.exp(values, out=values)
