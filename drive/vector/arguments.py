"""Checks made in the caller, so that a refused call reaches no env."""

import inspect
from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike, NDArray

from drive.config.env import LIVE_SETTINGS, EnvConfig
from drive.config.fields import check_number, unknown
from drive.env import Drive
from drive.env.buffers import as_actions
from drive.errors import ConfigError


class EnvAttributeError(ConfigError, AttributeError):
    """An env has no such attribute, or it cannot be assigned."""


def env_ids(id: Any, count: int) -> list[int]:
    if id is None:
        return list(range(count))
    ids = id.tolist() if isinstance(id, np.ndarray) else id
    ids = ids if isinstance(ids, list | tuple | range) else [ids]
    return [check_number("id", each, int, 0, count - 1) for each in ids]


def readable_keys(env: Drive) -> frozenset[str]:
    """An env's settings and its public attributes, without its methods."""
    public = (name for name in dir(env) if not name.startswith("_"))
    data = (name for name in public if not inspect.isroutine(getattr(type(env), name, None)))
    return frozenset((*EnvConfig.fields(), *data)) - {"driver_env", "agent_per_batch"}


def check_readable(key: Any, readable: frozenset[str]) -> None:
    if isinstance(key, str) and inspect.isroutine(getattr(Drive, key, None)):
        raise EnvAttributeError(f"{key} is a method, and only data can be read or assigned")
    if not isinstance(key, str) or key not in readable:
        raise EnvAttributeError(str(unknown("env attribute", key, sorted(readable))))


def assignable_value(config: EnvConfig, key: str, value: Any) -> Any:
    """`value` as envs will hold it. Its limits are structural, so they are the same in all."""
    if key not in EnvConfig.fields():
        raise EnvAttributeError(f"{key} is read-only; assignable are {', '.join(LIVE_SETTINGS)}")
    return getattr(config.assign(key, value), key)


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
