"""The setting `traffic`: the name of a built-in driver, or a trained policy."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.bundled import BUNDLED
from drive.errors import ConfigError
from drive.files import user_path

BUILT_IN_TRAFFIC = ("replay", "idm")
TRAFFIC_NAMES = (*BUILT_IN_TRAFFIC, *BUNDLED)
TRAFFIC_CHOICES = f"one of {', '.join(map(repr, TRAFFIC_NAMES))}, or the path of a trained MLP"


class LearnedTraffic(str):
    """The setting once its file has been read: the same text, with the weights.

    Copies, pickles and workers get those, whatever becomes of the file. Pickles hold this class
    and the names of its attributes.
    """

    settings: Mapping[str, Any]  # by which the policy observes and acts
    layers: Sequence[tuple[NDArray[np.float32], NDArray[np.float32]]]  # [inputs, outputs], biases
    mirror: bool
    digest: str  # of all three


def check_traffic(name: str, value: Any) -> str:
    """No file is read, since a stored config may name one that is gone."""
    if isinstance(value, LearnedTraffic):
        return value
    if isinstance(value, str) and value in TRAFFIC_NAMES:
        return str(value)
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(path, str) or not path or "\0" in path:
        raise ConfigError(f"{name} must be {TRAFFIC_CHOICES}, not {value!r}")
    return str(user_path(path).absolute())  # the current folder may change
