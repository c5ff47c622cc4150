"""The layers of a trained MLP, from the weights of its checkpoint."""

import itertools

import numpy as np
from numpy.typing import NDArray

from drive.storage.checkpoint import Arrays

# Weights and activations are rounded to multiples of 1 / GRID. Their products and sums are then
# exact in float64 (up to 2^17), so no BLAS, thread count or batch size changes a row's result.
GRID = 2.0**18
Layer = tuple[NDArray[np.float64], NDArray[np.float64]]  # weights [inputs, outputs], and biases


def on_grid(values: NDArray[np.floating]) -> NDArray[np.float64]:
    scaled = np.multiply(values, GRID, dtype=np.float64)
    np.rint(scaled, out=scaled)
    scaled /= GRID
    return scaled


def mlp_layers(weights: Arrays, inputs: int, outputs: int) -> list[Layer]:
    """The head comes last. Raises ValueError for the weights of another network."""
    hidden = (f"layers.{index}" for index in itertools.count())
    names = [*itertools.takewhile(lambda name: f"{name}.weight" in weights, hidden), "head"]
    gains = _shaped(weights, "gains", (inputs,))
    layers = []
    for name in names:
        size = outputs if name == "head" else weights[f"{name}.weight"].size // max(inputs, 1)
        matrix = _shaped(weights, f"{name}.weight", (size, inputs)) * gains
        bias = _shaped(weights, f"{name}.bias", (size,))
        layers.append((on_grid(matrix.T), on_grid(bias)))
        inputs, gains = size, np.ones(size, np.float32)
    return layers


def _shaped(weights: Arrays, name: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
    if name not in weights or weights[name].shape != shape:
        raise ValueError(f"it has no {name} of shape {shape}")
    return weights[name]
