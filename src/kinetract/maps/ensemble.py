"""Ensembles of small networks, one per output and fold, which `learn` blends with radial bases."""

from collections.abc import Sequence

import numpy as np

from ..data.archive import Stored
from ..data.arrays import Array
from .domain import quantize
from .layers import NetworkLayers
from .marquardt import train_network
from .row_noise import RowNoise

_MAX_TRAINING_ROWS = 6000
_MAX_WEIGHTS = 700
_MAX_ERROR_RATIO = 3.0
# Training is sensitive to the last digit of its data, so rounding error is quantized away.
_QUANTIZATION_STEPS = 2.0**13


def choose_hidden_sizes(row_count: int, input_count: int) -> tuple[int, int] | None:
    """Choose the sizes of the two hidden layers.

    Parameters
    ----------
    row_count : int
        Number of training rows.
    input_count : int
        Number of inputs.

    Returns
    -------
    tuple of int or None
        The sizes, or None if there are too few rows for this many inputs.
    """
    second_size = 4 if input_count < 6 else 6
    max_first_size = min(row_count // 2, _MAX_WEIGHTS) // (input_count + 1 + second_size)
    first_size = min(max(8, int(2.5 * input_count)), 28, max_first_size)
    return (first_size, second_size) if first_size >= 8 and input_count else None


def train_members(
    Z: Array, y: Array, noise: RowNoise, folds: np.ndarray, is_active: np.ndarray, baseline: Array
) -> tuple[NetworkLayers, Array] | None:
    """Train one network per fold, each without that fold's rows.

    Parameters
    ----------
    Z : ndarray of shape (n_samples, n_inputs)
        Standardized inputs.
    y : ndarray of shape (n_samples,)
        Standardized output.
    noise : RowNoise
        Noise covariance of the rows.
    folds : ndarray of int, shape (n_samples,)
        Cross-validation fold of each row.
    is_active : ndarray of bool, shape (n_inputs,)
        Inputs that the networks use.
    baseline : ndarray of shape (n_samples,)
        Cross-validated predictions of another map; NaN in rows that are not scored.

    Returns
    -------
    tuple of (NetworkLayers, ndarray of shape (n_samples,)) or None
        The networks and their cross-validated predictions. None if there are too few rows, or as
        soon as their squared error exceeds three times the baseline's.
    """
    hidden = choose_hidden_sizes(len(Z), int(is_active.sum()))
    if hidden is None:
        return None
    inputs = quantize(Z[:, is_active], _QUANTIZATION_STEPS)
    targets = quantize(y, _QUANTIZATION_STEPS)
    members, predicted = [], np.full_like(y, np.nan)
    for seed, fold in enumerate(np.unique(folds)):
        rows = np.flatnonzero(folds != fold)
        if len(rows) > _MAX_TRAINING_ROWS:
            rows = np.sort(
                np.random.default_rng(seed).choice(rows, _MAX_TRAINING_ROWS, replace=False)
            )
        member = train_network(
            inputs[rows], targets[rows], noise.select_rows(rows), hidden, seed=seed
        )
        members.append(member)
        is_test = (folds == fold) & np.isfinite(baseline)
        if is_test.any():
            predicted[is_test] = member.predict(inputs[is_test])[0, :, 0]
        is_scored = np.isfinite(predicted)
        network_error, baseline_error = (
            np.sum((estimate[is_scored] - y[is_scored]) ** 2) for estimate in (predicted, baseline)
        )
        if network_error > _MAX_ERROR_RATIO * baseline_error:
            return None
    identity_scaling = np.zeros(1), np.ones(1)
    selection = np.eye(len(is_active))[:, is_active]
    return NetworkLayers.concatenate(members).rescale(
        np.zeros(len(is_active)), selection, *identity_scaling
    ), predicted


class NetworkEnsemble(Stored):
    """The networks of several outputs, padded to one shape so that a query takes few calls.

    Parameters
    ----------
    outputs : sequence of NetworkLayers
        The members of each output.
    probes : ndarray of shape (n_probes, n_inputs)
        Typical inputs, over which the members' Jacobian covariance is averaged.

    Attributes
    ----------
    layers : NetworkLayers
        The `member_count` members of each output in turn.
    """

    def __init__(self, outputs: Sequence[NetworkLayers], probes: Array) -> None:
        first_size, second_size = np.max([members.hidden for members in outputs], axis=0)
        self.layers = NetworkLayers.concatenate(
            [_pad_layers(members, first_size, second_size) for members in outputs]
        )
        self.member_count = len(outputs[0].layers[0])
        self.mean_jacobian_covariance = self._compute_member_covariance(probes).mean(axis=0)

    def predict_members(self, X: Array) -> Array:
        """Compute each member's prediction.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs, n_members)
            The predictions.
        """
        return self.layers.predict(X).reshape(-1, self.member_count, len(X)).transpose(2, 0, 1)

    def compute_member_jacobians(self, X: Array) -> Array:
        """Compute each member's Jacobian.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs, n_inputs, n_members)
            The Jacobians.
        """
        return (
            self.layers.compute_jacobians(X)
            .reshape(-1, self.member_count, *X.shape)
            .transpose(2, 0, 3, 1)
        )

    def compute_jacobian_covariance(self, X: Array) -> Array:
        """Estimate the covariance of the ensemble mean's Jacobian.

        So few members estimate a covariance poorly, so it is pooled with its mean over the probes.
        They share most rows, so the error of their mean exceeds their variance. The jackknife
        factor of 3.2 is too large, because variance from the initial weights averages out.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs, n_inputs, n_inputs)
            Covariance of each Jacobian row.
        """
        return 1.5 * self._compute_member_covariance(X) + 0.8 * self.mean_jacobian_covariance

    def _compute_member_covariance(self, X: Array) -> Array:
        """Return the sample covariance of the members' Jacobian rows."""
        jacobians = self.compute_member_jacobians(X)
        deviations = jacobians - jacobians.mean(axis=-1, keepdims=True)
        return deviations @ deviations.mT / (jacobians.shape[-1] - 1)


def _pad_layers(members: NetworkLayers, first_size: int, second_size: int) -> NetworkLayers:
    """Prepend zero-weight units to the hidden layers, so that the biases stay last."""
    padding = [0, first_size - members.hidden[0], second_size - members.hidden[1], 0]
    layers = [
        np.pad(layer, ((0, 0), (padding[depth], 0), (padding[depth + 1], 0)))
        for depth, layer in enumerate(members.layers)
    ]
    return NetworkLayers(layers, members.activation)
