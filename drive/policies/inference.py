"""Driving with a network that NumPy cannot run: a set encoder or an LSTM."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.config.run import PolicyConfig
from drive.env import Drive
from drive.policies.action_head import Forward
from drive.policies.network import Network
from drive.storage.checkpoint import Checkpoint

# Matrix kernels round by the size of the batch, so every call has this many rows.
CHUNK = 64


def attach_network(checkpoint: Checkpoint, config: EnvConfig) -> Callable[[Drive], Forward]:
    with torch.random.fork_rng([]):
        network = Network(config, PolicyConfig.from_mapping(checkpoint.meta.policy))
    network.load_arrays(checkpoint.weights)

    def attach(env: Drive) -> Forward:
        memory = network.blank_memory(env.num_agents)

        @torch.no_grad()
        def forward(seen: NDArray[np.float32], rows: NDArray[np.intp]) -> NDArray[np.floating]:
            memory[torch.from_numpy(env.terminals | env.truncations)] = 0
            outputs = np.empty((len(rows), network.head.out_features), np.float32)
            for start in range(0, len(rows), CHUNK):
                part = rows[start : start + CHUNK]
                padded = start + np.arange(CHUNK) % len(part)
                hidden = network.encode(torch.from_numpy(seen[padded]))
                hidden, after = network.remember(hidden, memory[rows[padded]])
                memory[part] = after[: len(part)]
                outputs[start : start + CHUNK] = network.head(hidden)[: len(part)].numpy()
            return outputs

        return forward

    return attach
