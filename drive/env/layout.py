"""Where everything lies in an observation, as the core describes it."""

import itertools
import math
import sys
from dataclasses import dataclass
from typing import Any, TypeVar

import gymnasium
import numpy as np

from drive._core import Rules
from drive.config.env import EnvConfig

PICTURE = "picture"  # the block that a raster observation begins with
STILL = 128  # the shade of no motion in its layers of velocity
Array = TypeVar("Array")  # of NumPy or of torch


@dataclass(frozen=True)
class Block:
    """`block.read(obs)` has `features` along its last axis, or a picture's along its first.

    A value times its entry in `scales` is in metres, m/s, m/s^2 or radians. A `closeness`
    is 5 / (5 + distance), and 0 for nothing in range.
    """

    name: str
    slice: slice
    shape: tuple[int, ...]
    features: tuple[str, ...]
    scales: tuple[float, ...]
    mirror_signs: tuple[int, ...] = ()  # -1 for a feature that changes sign in a mirrored world
    by_ray: bool = False  # each slot belongs to a ray
    packed: bool = False  # `slice` counts bytes, of which four make a float32

    def read(self, observations: Array) -> Array:
        """A view of this block in a row or in any batch of rows, of shape `[..., *shape]`.

        It takes NumPy arrays and torch tensors.
        """
        part: Any = observations[..., self.slice]  # type: ignore[index]
        if self.packed:
            if part.itemsize != 1:
                raise ValueError(
                    f"block {self.name} can only be read from the raster's own bytes, "
                    f"and these are {part.dtype}"
                )
            library = np if isinstance(part, np.ndarray) else sys.modules["torch"]
            part = part.view(library.float32)
        return part.reshape(*part.shape[:-1], *self.shape)


def observation_layout(config: EnvConfig) -> dict[str, Block]:
    """The blocks by name, in order. One without slots is left out."""
    blocks, start = {}, 0
    for (name, slots, by_ray), group in itertools.groupby(Rules(config).features(), lambda f: f[0]):
        features, scales, signs = zip(*(feature for _, feature in group), strict=True)
        shape: tuple[int, ...] = (slots, len(features)) if slots else (len(features),)
        packed = PICTURE in blocks
        if name == PICTURE:
            shape = (len(features), slots, slots)
        columns = slice(start, start + math.prod(shape) * (4 if packed else 1))
        blocks[name] = Block(name, columns, shape, features, scales, signs, by_ray, packed)
        start = columns.stop
    return blocks


def observation_space(layout: dict[str, Block], dtype: Any = np.float32) -> gymnasium.Space[Any]:
    """That of one row."""
    size = max(block.slice.stop for block in layout.values())
    return box_of((size,), np.uint8 if PICTURE in layout else dtype)


def box_of(shape: tuple[int, ...], dtype: Any) -> gymnasium.spaces.Box:
    """The space of observations of this type."""
    low, high = (0, 255) if np.dtype(dtype) == np.uint8 else (-1, 1)
    return gymnasium.spaces.Box(low, high, shape, np.dtype(dtype).type)
