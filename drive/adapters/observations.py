"""Rows of observations as Gymnasium and PettingZoo show them.

A raster's row mixes pixels with the bytes of floats, which other libraries could not tell apart. So
it becomes a dict of its blocks, in which all but the picture are flat.
"""

import math
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from drive.env import Drive
from drive.env.layout import PICTURE, Block, box_of

Observation = Any  # an array, or a dict of arrays


def shown_space(drive: Drive) -> gymnasium.Space[Any]:
    """That of one row."""
    if PICTURE not in drive.observation_layout:
        return drive.single_observation_space
    return gymnasium.spaces.Dict(
        {
            name: box_of(_shape(block), np.float32 if block.packed else np.uint8)
            for name, block in drive.observation_layout.items()
        }
    )


def shown(rows: NDArray[Any], layout: dict[str, Block], copy: bool = True) -> Observation:
    """One row, or a batch of them."""
    if PICTURE not in layout:
        return rows.copy() if copy else rows
    parts = {
        name: block.read(rows).reshape(*rows.shape[:-1], *_shape(block))
        for name, block in layout.items()
    }
    return {name: part.copy() for name, part in parts.items()} if copy else parts


def _shape(block: Block) -> tuple[int, ...]:
    return block.shape if block.name == PICTURE else (math.prod(block.shape),)
