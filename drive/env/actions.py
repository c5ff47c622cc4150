"""What the two controls in an action are. A discrete action is an index into their grid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig


class Control(NamedTuple):
    name: str
    unit: str
    levels: NDArray[np.float64]  # the discrete choices


_CONTROLS = {
    "classic": (
        Control("acceleration", "m/s²", np.linspace(-4, 4, 7)),
        Control("steering", "of lock", np.arange(-6, 7) * np.abs(np.arange(-6, 7)) / 36),
    ),
    "jerk": (
        Control("forward jerk", "m/s³", np.array([-15.0, -4, 0, 4])),
        Control("lateral jerk", "m/s³", np.array([-4.0, 0, 4])),
    ),
}


def controls(config: EnvConfig) -> tuple[Control, Control]:
    return _CONTROLS[config.dynamics_model]


def idle_action(config: EnvConfig) -> int:
    """The discrete action that neither accelerates nor steers."""
    zeros = [list(control.levels).index(0) for control in controls(config)]
    return int(np.ravel_multi_index(zeros, grid_shape(config)))


def grid_shape(config: EnvConfig) -> tuple[int, ...]:
    return tuple(len(control.levels) for control in controls(config))
