"""Checks made in the caller, so that a refused call reaches no env."""

from typing import Any

import numpy as np

from drive.config.fields import check_number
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
