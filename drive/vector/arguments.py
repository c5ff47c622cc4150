"""Checks made in the caller, so that a refused call reaches no env."""

from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike, NDArray

from drive.config.fields import check_number
from drive.env.buffers import as_actions
from drive.vector.member import EnvAttributeError


def env_ids(id: Any, count: int) -> list[int]:
    if id is None:
        return list(range(count))
    ids = id.tolist() if isinstance(id, np.ndarray) else id
    ids = ids if isinstance(ids, list | tuple | range) else [ids]
    return [check_number("id", each, int, 0, count - 1) for each in ids]


def check_name(name: Any) -> None:
    if not isinstance(name, str):
        raise EnvAttributeError(f"an env attribute is named by a string, not {name!r}")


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
