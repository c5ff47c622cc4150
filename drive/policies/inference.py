"""Driving with a network that the core cannot run: any but the built-in plain MLP."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.config.run import PolicyConfig
from drive.env import Flags, Floats
from drive.policies.action_head import best_actions
from drive.policies.mirror import Mirror
from drive.policies.network import Network
from drive.policies.torch_threads import torch_threads
from drive.storage.checkpoint import Checkpoint

# Matrix kernels round by the size of the batch, so every call has this many rows.
CHUNK = 64


class TorchDriver:
    def __init__(
        self, checkpoint: Checkpoint, env: EnvConfig, config: PolicyConfig, body_class: type | None
    ) -> None:
        with torch.random.fork_rng([]):
            self._network = Network(env, config, body_class, checkpoint.meta.observation)
        self._network.load_arrays(checkpoint.weights)
        self._config, self._mirror = env, Mirror(env) if checkpoint.meta.mirror else None
        self.memory_size = self._network.memory_size

    def choose(self, seen: Floats, rows: Flags | None, memory: Floats) -> NDArray[Any]:
        """The actions of these `rows`, or of all. The others get zeros.

        `memory` is [2, rows, size], for the world and for its mirror image, and is moved on.
        """
        chosen = slice(None) if rows is None else rows
        dtype = np.uint8 if self._network.takes_bytes else np.float32
        rows_seen = seen.reshape(len(seen), self._network.observation_size)
        own, kept = rows_seen[chosen].astype(dtype, copy=False), memory[:, chosen]
        mirrored = self._forward(self._mirror.observations(own), kept[1]) if self._mirror else None
        best = best_actions(self._config, self._forward(own, kept[0]), mirrored)
        memory[:, chosen] = kept
        actions = np.zeros((len(seen), *best.shape[1:]), best.dtype)
        actions[chosen] = best
        return actions

    @torch.no_grad()
    # A chunk is too small to share, and on a busy machine threads spend their time waiting.
    @torch_threads(1)
    def _forward(self, seen: NDArray[Any], memory: Floats) -> NDArray[np.floating]:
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
