"""Left and right exchanged: a second set of scenes at no cost to the simulator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive._core import RAY_ANGLES
from drive.config.env import EnvConfig
from drive.env.layout import observation_layout
from drive.policies.action_head import action_choices


def _points_left(feature: str) -> bool:
    return feature.rpartition("_")[2] in ("y", "sin", "offset") or feature.startswith("lateral_")


class Mirror:
    def __init__(self, config: EnvConfig) -> None:
        directions = np.exp(1j * np.array(RAY_ANGLES))
        opposite = np.abs(directions[:, None] - directions.conj()).argmin(1)
        sources, signs = [], []
        for block in observation_layout(config).values():
            columns = np.arange(block.slice.start, block.slice.stop)
            sources.append(columns[opposite] if block.name.endswith("_rays") else columns)
            flips = [-1 if _points_left(feature) else 1 for feature in block.features]
            signs.append(np.resize(flips, len(columns)))
        self.sources = np.concatenate(sources)
        self.signs = np.concatenate(signs).astype(np.float32)
        self._choices = action_choices(config)

    def observations(self, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        return observations.take(self.sources, 1) * self.signs

    def actions(self, actions: NDArray[Any]) -> NDArray[Any]:
        if self._choices is None:
            return actions * np.array([1, -1], np.float32)
        width = self._choices[1]
        return actions + width - 1 - 2 * (actions % width)
