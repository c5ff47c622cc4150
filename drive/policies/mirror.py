"""Left and right exchanged: a second set of scenes at no cost to the simulator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive._core import MIRRORED_RAYS
from drive.config.env import EnvConfig
from drive.env.actions import continuous_grid, controls
from drive.env.layout import PICTURE, Block, observation_layout


class Mirror:
    """Column `i` of a mirrored observation is column `sources[i]` times `signs[i]`.

    A raster's bytes also gain `shifts[i]`, and wrap around at 256.
    """

    def __init__(self, config: EnvConfig) -> None:
        parts = zip(*map(_mirrored, observation_layout(config).values()), strict=True)
        self.sources, signs, shifts = (np.concatenate(part, axis=None) for part in parts)
        is_raster = config.observation == "raster"
        self.signs: NDArray[Any] = signs.astype(np.uint8 if is_raster else np.float32)
        self.shifts = shifts.astype(np.uint8) if is_raster else None
        self._sign_bits = (self.signs < 0).astype(np.uint16) << 15
        self._action_signs = np.array([c.mirror_sign for c in controls(config)], np.float32)
        grid = continuous_grid(config)
        self._mirrored_choices = (
            (grid[:, None] * self._action_signs == grid).all(axis=2).argmax(axis=1)
        )

    def observations(self, observations: NDArray[Any]) -> NDArray[Any]:
        taken = observations.take(self.sources, 1)
        if taken.dtype == np.float16:  # NumPy is slow to multiply those
            return (taken.view(np.uint16) ^ self._sign_bits).view(taken.dtype)
        return taken * self.signs if self.shifts is None else taken * self.signs + self.shifts

    def actions(self, actions: NDArray[Any]) -> NDArray[Any]:
        """Discrete actions are `[rows]`, and continuous ones `[rows, 2]`."""
        return (
            self._mirrored_choices[actions] if actions.ndim == 1 else actions * self._action_signs
        )


def _mirrored(block: Block) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The sources, signs and shifts of its columns."""
    columns = np.arange(block.slice.start, block.slice.stop)
    signs, shifts = np.resize(block.mirror_signs, block.shape), np.zeros_like(columns)
    if block.name == PICTURE:  # The negative of a byte lies as far on the other side of 128.
        signs = np.repeat(block.mirror_signs, columns.size // len(block.features))
        return columns.reshape(block.shape)[..., ::-1], signs, shifts
    if block.packed:  # Adding 128 to the highest byte of a float flips its sign bit.
        flips = np.copysign(0, signs).astype(np.float32)
        return columns, np.ones_like(columns), flips.view(np.uint8)
    columns = columns.reshape(block.shape)
    return columns[list(MIRRORED_RAYS)] if block.by_ray else columns, signs, shifts
