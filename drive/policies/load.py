"""What drives the rows in `rollout`, `eval` and `render`: a built-in, or a training run."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.env import Drive
from drive.env.actions import idle_action
from drive.errors import ConfigError
from drive.policies.trained import TrainedPolicy
from drive.storage.checkpoint import CHECKPOINT_FILE, POLICY_FILE
from drive.system.files import user_path

Act = Callable[[], NDArray[Any]]
PRETRAINED = Path(__file__).with_name("pretrained.npz")  # from `drive train --config pretrained`


@dataclass(frozen=True)
class Policy:
    """`start(env, seed)`, called after a reset, gives the function that picks each step's actions.

    `env_settings` are what the policy needs to see and act; the user's settings go on top.
    """

    name: str
    start: Callable[[Drive, int], Act]
    env_settings: Mapping[str, Any] = field(default_factory=dict)


def _random(env: Drive, seed: int) -> Act:
    generator = np.random.PCG64(seed)  # raw words are the same in every NumPy
    if env.action_type == "discrete":
        choices = np.uint64(env.single_action_space.n)  # type: ignore[attr-defined]
        return lambda: (generator.random_raw(env.num_agents) % choices).astype(np.int32)
    shape = (env.num_agents, 2)
    return lambda: (generator.random_raw(shape) >> np.uint64(40)).astype(np.float32) / 2**23 - 1


def _coast(env: Drive, seed: int) -> Act:
    actions = np.zeros_like(env.actions)
    if env.action_type == "discrete":
        actions[:] = idle_action(env._config)
    return lambda: actions


_CONTINUOUS = {"action_type": "continuous"}
BUILT_IN = {
    "random": Policy("random", _random),
    "coast": Policy("coast", _coast),
    "replay": Policy("replay", lambda env, seed: env.expert_actions, _CONTINUOUS),
    "idm": Policy("idm", lambda env, seed: env.idm_actions, _CONTINUOUS),
}


def load_policy(name: str | os.PathLike[str]) -> Policy:
    """A built-in, "pretrained", a run's folder or one of its `.npz` files.

    Names win over folders: write `./random` for a run of that name.
    """
    if isinstance(name, str) and name in BUILT_IN:
        return BUILT_IN[name]
    path = PRETRAINED if name == "pretrained" else user_path(name)
    name = os.fspath(name)
    if not (name and path.exists()):
        names = ", ".join(["pretrained", *BUILT_IN])
        raise ConfigError(f"policy {name!r} is neither a run's folder nor one of {names}")
    if path.is_dir():
        files = [path / file for file in (CHECKPOINT_FILE, POLICY_FILE) if (path / file).exists()]
        if not files:
            raise ConfigError(f"{path}: not a run's folder, as it holds no {CHECKPOINT_FILE}")
        path = files[0]
    trained = TrainedPolicy(name, path)
    return Policy(name, trained.start, trained.env_settings())
