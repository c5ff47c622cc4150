"""What the outputs of a trained network mean.

They are a logit for each longitudinal choice and one for each lateral choice, or the two means
of a continuous action. The value comes last.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config import EnvConfig


def action_choices(config: EnvConfig) -> tuple[int, int] | None:
    """The longitudinal and lateral choices that a discrete action is made of."""
    if config.action_type == "continuous":
        return None
    return (7, 13) if config.dynamics_model == "classic" else (4, 3)


def output_size(config: EnvConfig) -> int:
    return sum(action_choices(config) or (2,)) + 1


def best_actions(outputs: NDArray[np.floating], config: EnvConfig) -> NDArray[Any]:
    choices = action_choices(config)
    if choices is None:
        return outputs[:, :2].clip(-1, 1)
    along, across = choices
    return across * outputs[:, :along].argmax(1) + outputs[:, along:-1].argmax(1)
