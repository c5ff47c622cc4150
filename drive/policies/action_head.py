"""What the outputs of a trained network mean.

They are a logit for each longitudinal choice and one for each lateral choice, or the two means
of a continuous action. The value comes last.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.env.actions import controls, grid_shape

# The head's outputs for the observations of some rows of an env. Called once a step.
Forward = Callable[[NDArray[np.float32], NDArray[np.intp]], NDArray[np.floating]]


def action_choices(config: EnvConfig) -> tuple[int, int] | None:
    """The longitudinal and lateral choices that a discrete action is made of."""
    if config.action_type == "continuous":
        return None
    along, across = grid_shape(config)
    return along, across


def output_size(config: EnvConfig) -> int:
    return sum(action_choices(config) or (2,)) + 1


def best_actions(
    config: EnvConfig, outputs: NDArray[np.floating], mirrored: NDArray[np.floating] | None = None
) -> NDArray[Any]:
    """The middle of the distribution, pooled with the one for the `mirrored` observations.

    Choices are ordered, and their median scores better than the likeliest one.
    """
    choices, signs = _controls_of(config.dynamics_model, config.action_type)
    if choices is None:
        means = outputs[:, :2]
        return (means if mirrored is None else (means + mirrored[:, :2] * signs) / 2).clip(-1, 1)
    first, width = choices
    along, across = _chances(outputs[:, :first]), _chances(outputs[:, first:-1])
    if mirrored is not None:
        along = (along + _chances(mirrored[:, :first])[:, :: signs[0]]) / 2
        across = (across + _chances(mirrored[:, first:-1])[:, :: signs[1]]) / 2
    return width * _median(along) + _median(across)


@functools.cache
def _controls_of(
    dynamics_model: Any, action_type: Any
) -> tuple[tuple[int, int] | None, tuple[int, ...]]:
    """The choices and mirror signs. Asking the core would take as long as a small network does."""
    config = EnvConfig(dynamics_model=dynamics_model, action_type=action_type)
    return action_choices(config), tuple(control.mirror_sign for control in controls(config))


def _chances(logits: NDArray[np.floating]) -> NDArray[np.floating]:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def _median(chances: NDArray[np.floating]) -> NDArray[np.intp]:
    return (chances.cumsum(1) < 0.5).sum(1)
