"""The two controls in an action, as the core describes them. Discrete actions index their grid."""

import math
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import NDArray

from drive._core import Rules
from drive.config.env import EnvConfig


class Control(NamedTuple):
    name: str
    unit: str
    levels: NDArray[np.float64]  # the discrete choices, in that unit
    shares: NDArray[np.float32]  # the same as continuous actions
    mirror_sign: int  # -1 if it changes sign in a mirrored world


def controls(config: EnvConfig) -> list[Control]:
    """The one along the car, and the one across it."""
    found = []
    for name, unit, lowest, highest, sign, choices in Rules(config).action_axes():
        shares = np.array(choices, np.float32)
        levels = shares * np.where(shares < 0, -lowest, highest)
        found.append(Control(name, unit, levels.astype(np.float64).round(6), shares, sign))
    return found


def grid_shape(config: EnvConfig) -> tuple[int, ...]:
    return tuple(len(control.levels) for control in controls(config))


def continuous_grid(config: EnvConfig) -> NDArray[np.float32]:
    """For each discrete action, the continuous one that does exactly the same."""
    axes = np.meshgrid(*(control.shares for control in controls(config)), indexing="ij")
    return np.stack(axes, axis=-1).reshape(-1, len(axes))


def idle_action(config: EnvConfig) -> int:
    """The discrete action that neither accelerates nor steers."""
    return int(np.abs(continuous_grid(config)).sum(axis=1).argmin())


def action_space(config: EnvConfig) -> gymnasium.Space[Any]:
    """That of one row."""
    shape = grid_shape(config)
    if config.action_type == "discrete":
        return gymnasium.spaces.Discrete(math.prod(shape))
    return gymnasium.spaces.Box(-1, 1, (len(shape),), np.float32)
