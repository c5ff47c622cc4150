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
    # Read without a sign, a negative choice is too large.
    good = np.abs(array) <= 1 if choices is None else array.view(np.uint64) < int(choices)
    if np.count_nonzero(good) < good.size:
        row = np.argwhere(~good)[0, 0]
        rule = "from -1 to 1" if choices is None else f"from 0 to {choices - 1}"
        raise ValueError(f"actions must be {rule}, but row {row} has {array[row]}")
    return array
