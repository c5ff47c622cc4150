"""Left and right exchanged: a second set of scenes at no cost to the simulator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive._core import MIRRORED_RAYS
from drive.config.env import EnvConfig
from drive.env.actions import continuous_grid, controls
from drive.env.layout import observation_layout


class Mirror:
    """Column `i` of a mirrored observation is column `sources[i]` times `signs[i]`."""

    def __init__(self, config: EnvConfig) -> None:
        sources, signs = [], []
        for block in observation_layout(config).values():
            columns = np.arange(block.slice.start, block.slice.stop).reshape(block.shape)
            sources.append(columns[list(MIRRORED_RAYS)] if block.by_ray else columns)
            signs.append(np.resize(block.mirror_signs, columns.size))
        self.sources = np.concatenate(sources, axis=None)
        self.signs = np.concatenate(signs).astype(np.float32)
        self._sign_bits = (self.signs < 0).astype(np.uint16) << 15
        self._action_signs = np.array([c.mirror_sign for c in controls(config)], np.float32)
        grid = continuous_grid(config)
        self._mirrored_choices = (
            (grid[:, None] * self._action_signs == grid).all(axis=2).argmax(axis=1)
        )

    def observations(self, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        taken = observations.take(self.sources, 1)
        if taken.dtype == np.float16:  # NumPy is slow to multiply those
            return (taken.view(np.uint16) ^ self._sign_bits).view(taken.dtype)
        return taken * self.signs

    def actions(self, actions: NDArray[Any]) -> NDArray[Any]:
        """Discrete actions are `[rows]`, and continuous ones `[rows, 2]`."""
        return (
            self._mirrored_choices[actions] if actions.ndim == 1 else actions * self._action_signs
        )
