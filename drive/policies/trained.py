"""A checkpoint as a driver."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.env import Drive
from drive.env.layout import observation_layout
from drive.errors import FormatError, require
from drive.policies.action_head import Forward, best_actions, output_size
from drive.policies.mirror import Mirror
from drive.policies.mlp import Mlp
from drive.storage.checkpoint import Checkpoint, check_view


class TrainedPolicy:
    """Draws nothing at random. An MLP needs only NumPy; other networks need torch."""

    def __init__(self, name: str, path: Path) -> None:
        checkpoint = Checkpoint.read(path)
        self._name, self._view = name, checkpoint.meta.env
        self._config = config = EnvConfig.from_mapping(self._view)
        self._mirror = Mirror(config) if checkpoint.meta.mirror else None
        self._attach: Callable[[Drive], Forward]
        table = checkpoint.meta.policy
        try:
            if table.get("network") == "mlp" and not table.get("lstm"):
                inputs = max(block.slice.stop for block in observation_layout(config).values())
                mlp = Mlp(checkpoint.weights, inputs, output_size(config))
                self._attach = lambda env: lambda observations, rows: mlp(observations)
            else:
                require("torch", "train", f"{name}, which is no plain MLP,")
                from drive.policies.inference import attach_network

                self._attach = attach_network(checkpoint, config)
        except ValueError as error:
            raise FormatError(f"{path}: damaged: {error}") from None

    def env_settings(self) -> dict[str, Any]:
        """A conditioned vehicle limit is held at its default, as scores depend on it."""
        held = {
            key: min(max(getattr(self._config, key), low), high)
            for key, (low, high) in self._config.conditioning.items()
            if not key.startswith("reward_")
        }
        return self._view | ({"fixed_conditioning": held} if held else {})

    def start(self, env: Drive, seed: int) -> Callable[[], NDArray[Any]]:
        check_view(self._view, env, self._name)
        forward, forward_mirrored = self._attach(env), self._attach(env)  # a memory each

        def act() -> NDArray[Any]:
            rows = np.flatnonzero(env.masks)
            seen, mirrored = env.observations[rows], None
            if self._mirror:
                mirrored = forward_mirrored(self._mirror.observations(seen), rows)
            best = best_actions(self._config, forward(seen, rows), mirrored)
            actions = np.zeros_like(env.actions)
            actions.reshape(-1, *best.shape[1:])[rows] = best
            return actions

        return act
