"""A trained MLP, run by the core."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive._core import Network, Rules
from drive.config.env import EnvConfig
from drive.env import Flags, Floats
from drive.env.engine import simd_choice
from drive.policies.action_head import output_size
from drive.storage.checkpoint import Checkpoint
from drive.storage.layers import mlp_layers


class Mlp:
    """A row's action depends on nothing but its observation. Other weights raise ValueError."""

    memory_size = 0

    def __init__(self, checkpoint: Checkpoint, config: EnvConfig, inputs: int) -> None:
        layers = mlp_layers(checkpoint.weights, inputs, output_size(config))
        self._network = Network(Rules(config), layers, checkpoint.meta.mirror)
        self._simd = simd_choice()

    def choose(self, seen: Floats, rows: Flags | None, memory: object) -> NDArray[Any]:
        """The actions of these `rows`, or of all. The others get zeros."""
        return self._network.act(np.ascontiguousarray(seen, np.float32), rows, self._simd)
