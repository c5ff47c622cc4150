"""The range of actions, checked before they reach an env."""

from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike, NDArray

from drive.env.buffers import as_actions


def checked_actions(actions: ArrayLike, rows: int, space: Space[Any]) -> NDArray[Any]:
    """Actions that every env will accept, if `space` is that of one row."""
    choices = getattr(space, "n", None)
    array = as_actions(actions, rows, choices is not None)
    if choices is None:
        bad, rule = ~(np.abs(array) <= 1), "from -1 to 1"
    else:
        bad, rule = (array < 0) | (array >= choices), f"from 0 to {choices - 1}"
    if bad.any():
        row = np.argwhere(bad)[0, 0]
        raise ValueError(f"actions must be {rule}, but row {row} has {array[row]}")
    return array
