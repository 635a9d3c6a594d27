"""Batched evaluation and differentiation of feed-forward networks of one shape."""

from collections.abc import Sequence

import numpy as np

from ..data.archive import Stored
from ..data.arrays import Array
from .bases import iterate_row_blocks

ACTIVATIONS = ("tanh", "sigmoid")


class NetworkLayers(Stored):
    """The weights of one or more networks with linear outputs.

    Parameters
    ----------
    layers : sequence of ndarray of shape (n_networks, n_layer_inputs + 1, n_units)
        Weights of each layer, with the biases in the last row.
    activation : {"tanh", "sigmoid"}
        Activation function of the hidden units.
    """

    def __init__(self, layers: Sequence[Array], activation: str) -> None:
        self.layers, self.activation = list(layers), activation

    @classmethod
    def concatenate(cls, networks: Sequence[NetworkLayers]) -> NetworkLayers:
        """Combine networks into one batch.

        Parameters
        ----------
        networks : sequence of NetworkLayers
            Networks with the same shape and activation.

        Returns
        -------
        NetworkLayers
            All networks, in order.
        """
        layers_by_depth = zip(*(part.layers for part in networks), strict=True)
        return cls([np.concatenate(layers) for layers in layers_by_depth], networks[0].activation)

    @property
    def hidden(self) -> tuple[int, ...]:
        """Number of units in each hidden layer."""
        return tuple(layer.shape[2] for layer in self.layers[:-1])

    def rescale(
        self, input_mean: Array, standardization: Array, output_mean: Array, output_scale: Array
    ) -> NetworkLayers:
        """Absorb the standardization of inputs and outputs into the weights.

        Parameters
        ----------
        input_mean : ndarray of shape (n_inputs,)
            Subtracted from the inputs.
        standardization : ndarray of shape (n_inputs, n_standardized)
            Applied to the centered inputs.
        output_mean : ndarray of shape (n_outputs,)
            Added to the scaled outputs.
        output_scale : ndarray of shape (n_outputs,)
            Multiplies the outputs.

        Returns
        -------
        NetworkLayers
            ``output_mean + output_scale * f((x - input_mean) @ standardization)`` for each network
            f.
        """
        first, *middle, last = self.layers
        weights = standardization @ first[:, :-1]
        first = np.concatenate([weights, first[:, -1:] - input_mean[None] @ weights], axis=1)
        last = last * output_scale
        last[:, -1] += output_mean
        return NetworkLayers([first, *middle, last], self.activation)

    def predict(self, X: Array) -> Array:
        """Compute the outputs of each network.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs.

        Returns
        -------
        ndarray of shape (n_networks, n_samples, n_outputs)
            The outputs.
        """
        return np.concatenate(
            [self._propagate_forward(block)[0] for block in self._split_rows(X)], axis=1
        )

    def compute_jacobians(self, X: Array) -> Array:
        """Compute ``W3 Δ2 W2 Δ1 W1``, equation 6 of Lammert et al. (2010).

        W are the layers' weights and Δ the diagonal matrices of activation derivatives.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_inputs)
            Inputs.

        Returns
        -------
        ndarray of shape (n_networks, n_samples, n_outputs, n_inputs)
            The Jacobian of each network.
        """
        return np.concatenate(
            [self._propagate_backward(block) for block in self._split_rows(X)], axis=1
        )

    def _split_rows(self, X: Array) -> list[Array]:
        """Split `X` into blocks whose activations fit in the CPU cache."""
        width = len(self.layers[0]) * max(self.hidden)
        return [X[rows] for rows in iterate_row_blocks(len(X), width)]

    def _propagate_forward(self, values: Array) -> tuple[Array, list[Array]]:
        """Return the outputs and the activations of each hidden layer."""
        hidden = []
        for layer in self.layers[:-1]:
            values = _apply_activation(values @ layer[:, :-1] + layer[:, -1:], self.activation)
            hidden.append(values)
        return values @ self.layers[-1][:, :-1] + self.layers[-1][:, -1:], hidden

    def _propagate_backward(self, X: Array) -> Array:
        """Return the Jacobians of one block of rows by the chain rule."""
        product = self.layers[-1][:, None, :-1].mT
        for layer, values in zip(
            self.layers[-2::-1], self._propagate_forward(X)[1][::-1], strict=True
        ):
            scaled = product * _differentiate_activation(values, self.activation)[:, :, None]
            flat = scaled.reshape(len(layer), -1, layer.shape[2]) @ layer[:, :-1].mT
            product = flat.reshape(*scaled.shape[:3], -1)
        return product


def _apply_activation(preactivations: Array, activation: str) -> Array:
    return (
        np.tanh(preactivations)
        if activation == "tanh"
        else 0.5 + 0.5 * np.tanh(0.5 * preactivations)
    )


def _differentiate_activation(values: Array, activation: str) -> Array:
    """Return the derivative of the activation function, from its `values`."""
    return 1 - values * values if activation == "tanh" else values * (1 - values)
