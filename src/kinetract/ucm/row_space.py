"""The row space of a task's Jacobian at one pose, and its uncertainty."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.errors import InputError
from ..maps.base import Learner

Names = tuple[str, ...] | None

JACOBIAN_SAMPLE_COUNT = 400
# Above the error of a finite-difference Jacobian, so that a repeated task counts once.
_RANK_TOLERANCE = 1e-6


class UntestableConditionError(Exception):
    """A condition cannot be tested. The message becomes its `note`."""


@dataclass(frozen=True)
class JacobianRowSpace:
    """An orthonormal basis of the row space of a Jacobian.

    Attributes
    ----------
    rows : ndarray of shape (rank, n_inputs)
        The basis vectors.
    samples : ndarray of shape (n_samples, rank, n_inputs) or None
        The same linear combinations of sampled Jacobians; None for an exact map.
    """

    rows: Array
    samples: Array | None = None

    @classmethod
    def from_jacobian(cls, jacobian: Array, samples: Array | None = None) -> JacobianRowSpace:
        """Compute the row space, with a rank that is independent of input and output units.

        Parameters
        ----------
        jacobian : ndarray of shape (n_outputs, n_inputs)
            The Jacobian.
        samples : ndarray of shape (n_samples, n_outputs, n_inputs), optional
            Samples from its uncertainty distribution.

        Returns
        -------
        JacobianRowSpace
            The basis.
        """
        mixing = np.diag(1 / _compute_norms(jacobian, axis=1))
        balanced = mixing @ jacobian
        is_negligible = np.abs(balanced).max(axis=0, initial=0) < 1e-9
        balanced = np.where(is_negligible, 0.0, balanced / _compute_norms(balanced, axis=0))
        left_vectors, singular_values, _ = np.linalg.svd(balanced, full_matrices=False)
        mixing = (
            left_vectors[:, singular_values > _RANK_TOLERANCE * singular_values.max(initial=0)].T
            @ mixing
        )
        left_vectors, singular_values, rows = np.linalg.svd(mixing @ jacobian, full_matrices=False)
        return cls(
            rows, None if samples is None else (left_vectors / singular_values).T @ mixing @ samples
        )

    def rescale_inputs(self, scales: Array) -> JacobianRowSpace:
        """Express the row space in other input units.

        Parameters
        ----------
        scales : ndarray of shape (n_inputs,)
            The new unit of each input. Inputs with a scale of 0 are dropped.

        Returns
        -------
        JacobianRowSpace
            The basis for the rescaled inputs.
        """
        is_kept = scales > 0
        samples = None if self.samples is None else (self.samples * scales)[..., is_kept]
        return JacobianRowSpace.from_jacobian((self.rows * scales)[:, is_kept], samples)


def compute_row_space(
    forward: Any, pose: Array, input_names: Names, *, is_varying: np.ndarray, seed: int
) -> tuple[JacobianRowSpace, list[str]]:
    """Compute the row space of a map's Jacobian, using only the outputs that the map explains.

    Parameters
    ----------
    forward : ForwardMap
        The map.
    pose : ndarray of shape (n_inputs,)
        Point of linearization.
    input_names : tuple of str or None
        Names of the elements of `pose`.
    is_varying : ndarray of bool, shape (n_inputs,)
        The non-constant inputs, whose derivatives must be identifiable.
    seed : int
        Seed of the Jacobian samples.

    Returns
    -------
    row_space : JacobianRowSpace
        The basis. If it is unusable, `UntestableConditionError` is raised instead.
    notes : list of str
        Descriptions of omitted or linearly dependent outputs.
    """
    jacobian = evaluate_jacobian(forward, pose, input_names)
    names = getattr(forward, "output_names", None) or [f"output {i}" for i in range(len(jacobian))]
    is_explained = np.asarray(getattr(forward, "explains_", [True] * len(jacobian)), dtype=bool)
    if not is_explained.any():
        raise UntestableConditionError(
            "the map explains nothing: it predicts new tokens no better than a mean"
        )
    notes = []
    if not is_explained.all():
        unexplained = ", ".join(np.asarray(names)[~is_explained])
        notes.append(f"tested without {unexplained}, which the map does not explain")
    jacobian, jacobian_samples = jacobian[is_explained], None
    if not np.isfinite(jacobian).all():
        raise UntestableConditionError(
            "the map has no slope at the mean pose, as formants have none at a closure"
        )
    if hasattr(forward, "sample_jacobians"):
        order = _get_input_order(forward, input_names, len(pose))
        if isinstance(forward, Learner):
            _check_identifiability(forward, pose[order], is_varying[order])
        jacobian_samples = np.asarray(
            forward.sample_jacobians(pose[None, order], draws=JACOBIAN_SAMPLE_COUNT, seed=seed)
        )
        expected_shape = (JACOBIAN_SAMPLE_COUNT, 1, len(is_explained), len(pose))
        if jacobian_samples.shape != expected_shape:
            raise InputError(
                f"sample_jacobians of `forward` returned shape {jacobian_samples.shape}, expected "
                f"(draws, n_queries, n_outputs, n_inputs) = {expected_shape}",
                parameter="forward",
                value=jacobian_samples.shape,
            )
        jacobian_samples = jacobian_samples[:, 0, is_explained][..., np.argsort(order)]
    row_space = JacobianRowSpace.from_jacobian(jacobian, jacobian_samples)
    rank = len(row_space.rows)
    if rank == 0:
        raise UntestableConditionError("the task does not change with any input at the mean pose")
    if rank == len(pose):
        raise UntestableConditionError(
            f"no null space: {rank} independent tasks fix all {rank} inputs"
        )
    if rank < len(jacobian):
        notes.append(f"the {len(jacobian)} tasks change in only {rank} independent directions")
    return row_space, notes


def _check_identifiability(learner: Any, pose: Array, is_varying: np.ndarray) -> None:
    """Reject a pose outside the training data, or a varying input with unknown derivatives."""
    standard_errors = learner.jacobian(pose[None], return_std=True)[1][0]
    if unknown_indices := np.flatnonzero(
        is_varying & ~np.isfinite(standard_errors).all(axis=0)
    ).tolist():
        names = learner.input_names or [f"input {i}" for i in range(len(pose))]
        raise UntestableConditionError(
            f"the slopes of {', '.join(names[i] for i in unknown_indices)} are unknown, "
            "since in the map's data they are fixed or follow from other inputs; "
            "learn it from fewer inputs"
        )
    if learner.outside(pose[None]).any():
        raise UntestableConditionError(
            "the mean pose lies outside the data that the map was learned from"
        )


def evaluate_jacobian(forward: Any, pose: Array, input_names: Names) -> Array:
    """Evaluate a map's Jacobian at one pose, matching inputs by name.

    Parameters
    ----------
    forward : ForwardMap
        The map.
    pose : ndarray of shape (n_inputs,)
        The pose.
    input_names : tuple of str or None
        Names of the elements of `pose`.

    Returns
    -------
    ndarray of shape (n_outputs, n_inputs)
        The Jacobian, with columns in the order of `pose`.
    """
    order = _get_input_order(forward, input_names, len(pose))
    jacobian = np.asarray(forward.jacobian(pose[None, order]), dtype=np.float64)
    if jacobian.ndim != 3 or (len(jacobian), jacobian.shape[2]) != (1, len(pose)):
        raise InputError(
            f"the Jacobian of `forward` at one token has shape {jacobian.shape}, expected (1, "
            f"n_outputs, {len(pose)}); the tokens must have the same columns as the map's "
            "inputs",
            parameter="X",
            value=len(pose),
        )
    return jacobian[0][:, np.argsort(order)]


def _get_input_order(forward: Any, input_names: Names, input_count: int) -> list[int]:
    """Return the index in `input_names` of each input of `forward`."""
    map_input_names = getattr(forward, "input_names", None)
    return (
        list(range(input_count))
        if map_input_names is None or input_names is None
        else [*map(input_names.index, map_input_names)]
    )


def orthonormalize_rows(rows: Array) -> Array:
    """Orthonormalize the rows of each matrix in a stack.

    Vectorized Gram-Schmidt is several times faster than a QR decomposition of each small matrix.

    Parameters
    ----------
    rows : ndarray of shape (..., n_rows, n_inputs)
        The matrices.

    Returns
    -------
    ndarray of shape (..., n_rows, n_inputs)
        Orthonormal rows with the same span.
    """
    basis = np.array(rows, dtype=np.float64)
    for index in range(basis.shape[-2]):
        row, remaining_rows = basis[..., index, :], basis[..., index + 1 :, :]
        row /= _compute_norms(row, axis=-1)[..., None]
        remaining_rows -= (
            np.einsum("...kd,...d->...k", remaining_rows, row)[..., None] * row[..., None, :]
        )
    return basis


def _compute_norms(array: Array, *, axis: int) -> Array:
    """Return Euclidean norms along `axis`, with zeros replaced by 1 for safe division."""
    lengths = np.linalg.norm(array, axis=axis)
    return np.where(lengths > 0, lengths, 1.0)
