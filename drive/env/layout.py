"""Where everything lies in an observation, as the core describes it."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from drive._core import Rules
from drive.config.env import EnvConfig


@dataclass(frozen=True)
class Block:
    """`obs[:, block.slice].reshape(-1, *block.shape)` has `features` along its last axis.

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


def observation_layout(config: EnvConfig) -> dict[str, Block]:
    """The blocks by name, in order. One without slots is left out."""
    blocks, start = {}, 0
    for (name, slots, by_ray), group in itertools.groupby(Rules(config).features(), lambda f: f[0]):
        features, scales, signs = zip(*(feature for _, feature in group), strict=True)
        shape = (slots, len(features)) if slots else (len(features),)
        stop = start + math.prod(shape)
        blocks[name] = Block(name, slice(start, stop), shape, features, scales, signs, by_ray)
        start = stop
    return blocks


def observation_space(layout: dict[str, Block], dtype: Any = np.float32) -> gymnasium.Space[Any]:
    """That of one row."""
    size = max(block.slice.stop for block in layout.values())
    return gymnasium.spaces.Box(-1, 1, (size,), dtype)
