"""The layers of a trained MLP, from the weights of its checkpoint."""

import itertools

import numpy as np
from numpy.typing import NDArray

from drive.storage.checkpoint import Arrays

# Weights are rounded to multiples of 1 / _GRID, so that none is subnormal and slow to multiply.
# Snapshots know a network by a digest of the rounded weights.
_GRID = 2.0**18
Layer = tuple[NDArray[np.float32], NDArray[np.float32]]  # weights [inputs, outputs], and biases


def _on_grid(values: NDArray[np.floating]) -> NDArray[np.float32]:
    whole = np.rint(np.multiply(values, _GRID, dtype=np.float64))
    return np.ascontiguousarray(whole / _GRID, np.float32)


def mlp_layers(weights: Arrays, inputs: int, outputs: int) -> list[Layer]:
    """The head comes last. Raises ValueError for the weights of another network."""
    hidden = (f"layers.{index}" for index in itertools.count())
    names = [*itertools.takewhile(lambda name: f"{name}.weight" in weights, hidden), "head"]
    gains = _shaped(weights, "gains", (inputs,))
    layers = []
    for name in names:
        size = outputs if name == "head" else weights[f"{name}.weight"].size // max(inputs, 1)
        if not size:
            raise ValueError("one of its layers is empty")
        matrix = _shaped(weights, f"{name}.weight", (size, inputs)) * gains
        bias = _shaped(weights, f"{name}.bias", (size,))
        layers.append((_on_grid(matrix.T), _on_grid(bias)))
        inputs, gains = size, np.ones(size, np.float32)
    return layers


def _shaped(weights: Arrays, name: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
    if name not in weights or weights[name].shape != shape:
        raise ValueError(f"it has no {name} of shape {shape}")
    return weights[name]
