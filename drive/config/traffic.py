"""The setting `traffic`: a built-in driver, a trained policy, or a pool of these with weights."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.bundled import BUNDLED
from drive.config.fields import check_number
from drive.errors import ConfigError
from drive.files import user_path

BUILT_IN_TRAFFIC = ("replay", "idm")
TRAFFIC_NAMES = (*BUILT_IN_TRAFFIC, *BUNDLED)
TRAFFIC_CHOICES = (
    f"one of {', '.join(map(repr, TRAFFIC_NAMES))}, the path of a trained MLP, "
    "or a pool such as {idm = 1, pretrained = 3}"
)
MAX_POOL_WEIGHT = 1e30
ON_PLAIN_DRIVE = "@Drive"  # after the path of a run that may drive without its env class

Traffic = str | Mapping[str, float]


class LearnedTraffic(str):
    """The name of a trained policy once its file has been read: the same text, with the weights.

    Copies, pickles and workers get those, whatever becomes of the file. Pickles hold this class
    and the names of its attributes.
    """

    settings: Mapping[str, Any]  # by which the policy observes and acts
    layers: Sequence[tuple[NDArray[np.float32], NDArray[np.float32]]]  # [inputs, outputs], biases
    mirror: bool
    digest: str  # of all three


def check_traffic(name: str, value: Any) -> Traffic:
    """No file is read, since a stored config may name one that is gone."""
    if not isinstance(value, Mapping):
        return _check_policy(name, value)
    pool = {
        _check_policy(name, policy): check_number(
            f"the weight of {policy} in {name}", weight, float, 0, MAX_POOL_WEIGHT
        )
        for policy, weight in value.items()
    }
    if "replay" in pool:
        raise ConfigError(f"'replay' cannot be in a pool: {name}='replay' is for all cars or none")
    if len(pool) < len(value):
        raise ConfigError(f"{name} names the same path twice")
    if not any(pool.values()):
        raise ConfigError(f"{name} needs a policy with a weight above 0")
    return pool


def _check_policy(name: str, value: Any) -> str:
    if isinstance(value, LearnedTraffic):
        return value
    if isinstance(value, str) and value in TRAFFIC_NAMES:
        return str(value)
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(path, str) or not path or "\0" in path:
        raise ConfigError(f"{name} must be {TRAFFIC_CHOICES}, not {value!r}")
    return str(user_path(path).absolute())  # the current folder may change


def as_pool(traffic: Traffic) -> Mapping[str, float]:
    """A single policy is a pool of one."""
    return {traffic: 1.0} if isinstance(traffic, str) else traffic


def with_each_policy(traffic: Traffic, change: Callable[[str], str]) -> Traffic:
    if isinstance(traffic, str):
        return change(traffic)
    return {change(policy): weight for policy, weight in traffic.items()}


def as_named(traffic: Traffic) -> Traffic:
    """The setting as users see it, without what was read from its files."""
    return with_each_policy(traffic, str)


def learned_policies(traffic: Traffic) -> list[LearnedTraffic]:
    return [policy for policy in as_pool(traffic) if isinstance(policy, LearnedTraffic)]


def same_traffic(one: Traffic, other: Traffic) -> bool:
    """Names alone do not tell, since a file may have been read again."""
    return one == other and (
        {policy: policy.digest for policy in learned_policies(one)}
        == {policy: policy.digest for policy in learned_policies(other)}
    )
