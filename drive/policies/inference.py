"""Driving with a network that NumPy cannot run: a set encoder, an LSTM or the user's."""

import numpy as np
import torch
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.config.run import PolicyConfig
from drive.policies.network import Network
from drive.policies.torch_threads import torch_threads
from drive.storage.checkpoint import Arrays

# Matrix kernels round by the size of the batch, so every call has this many rows.
CHUNK = 64


class TorchForward:
    def __init__(
        self, weights: Arrays, env: EnvConfig, config: PolicyConfig, body_class: type | None
    ) -> None:
        with torch.random.fork_rng([]):
            self._network = Network(env, config, body_class)
        self._network.load_arrays(weights)
        self.memory_size = self._network.memory_size

    @torch.no_grad()
    # A chunk is too small to share, and on a busy machine threads spend their time waiting.
    @torch_threads(1)
    def __call__(
        self, seen: NDArray[np.float32], memory: NDArray[np.float32]
    ) -> NDArray[np.floating]:
        """The head's outputs for each row. Its `memory` is moved on by a step, in place."""
        network = self._network
        outputs = np.empty((len(seen), network.head.out_features), np.float32)
        for start in range(0, len(seen), CHUNK):
            count = min(CHUNK, len(seen) - start)
            padded = start + np.arange(CHUNK) % count
            hidden = network.encode(torch.from_numpy(seen[padded]))
            hidden, after = network.remember(hidden, torch.from_numpy(memory[padded]))
            memory[start : start + count] = after[:count].numpy()
            outputs[start : start + count] = network.head(hidden)[:count].numpy()
        return outputs
