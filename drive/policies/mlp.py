"""A trained MLP, run with NumPy alone."""

import numpy as np
from numpy.typing import NDArray

from drive.storage.checkpoint import Arrays
from drive.storage.layers import mlp_layers, on_grid


class Mlp:
    """Observations to the outputs of the network's head. Raises ValueError for other weights."""

    memory_size = 0

    def __init__(self, weights: Arrays, inputs: int, outputs: int) -> None:
        self._layers = mlp_layers(weights, inputs, outputs)

    def __call__(
        self, observations: NDArray[np.float32], memory: object = None
    ) -> NDArray[np.floating]:
        values: NDArray[np.floating] = observations
        for index, (matrix, bias) in enumerate(self._layers):
            values = on_grid(np.maximum(values, 0, out=values) if index else values) @ matrix
            values += bias
        return values
