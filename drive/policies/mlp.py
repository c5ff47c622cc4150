"""A trained MLP, run with NumPy alone."""

import itertools

import numpy as np
from numpy.typing import NDArray

from drive.storage.checkpoint import Arrays

# Weights and activations are rounded to multiples of 1 / GRID. Their products and sums are then
# exact in float64 (up to 2^17), so no BLAS, thread count or batch size changes a row's result.
GRID = 2.0**18


def _on_grid(values: NDArray[np.floating]) -> NDArray[np.float64]:
    scaled = np.multiply(values, GRID, dtype=np.float64)
    np.rint(scaled, out=scaled)
    scaled /= GRID
    return scaled


class Mlp:
    """Observations to the outputs of the network's head. Raises ValueError for other weights."""

    memory_size = 0

    def __init__(self, weights: Arrays, inputs: int, outputs: int) -> None:
        hidden = (f"layers.{index}" for index in itertools.count())
        names = [*itertools.takewhile(lambda name: f"{name}.weight" in weights, hidden), "head"]
        gains = _shaped(weights, "gains", (inputs,))
        self._layers = []
        for name in names:
            size = outputs if name == "head" else weights[f"{name}.weight"].size // max(inputs, 1)
            matrix = _shaped(weights, f"{name}.weight", (size, inputs)) * gains
            bias = _shaped(weights, f"{name}.bias", (size,))
            self._layers.append((_on_grid(matrix.T), _on_grid(bias)))
            inputs, gains = size, np.ones(size, np.float32)

    def __call__(
        self, observations: NDArray[np.float32], memory: object = None
    ) -> NDArray[np.floating]:
        values: NDArray[np.floating] = observations
        for index, (matrix, bias) in enumerate(self._layers):
            values = _on_grid(np.maximum(values, 0, out=values) if index else values) @ matrix
            values += bias
        return values


def _shaped(weights: Arrays, name: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
    if name not in weights or weights[name].shape != shape:
        raise ValueError(f"it has no {name} of shape {shape}")
    return weights[name]
