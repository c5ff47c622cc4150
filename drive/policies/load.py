"""What drives the rows in `rollout`, `eval` and `render`: a built-in, a run or the user's own."""

import os
from pathlib import Path

import numpy as np

from drive.env import Drive
from drive.env.actions import idle_action
from drive.errors import ConfigError, DriveError, FormatError
from drive.policies.policy import Act, Function, Policy
from drive.policies.trained import TrainedPolicy
from drive.policies.user import UserPolicy
from drive.storage.checkpoint import CHECKPOINT_FILE, POLICY_FILE, Checkpoint
from drive.system.files import user_path
from drive.system.user_code import is_reference

# What `load_policy` takes, a `Policy`, or a function from observations to actions.
PolicyLike = str | os.PathLike[str] | Policy | Function
PRETRAINED = Path(__file__).with_name("pretrained.npz")  # from `drive train --config pretrained`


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


def _replay(env: Drive, seed: int) -> Act:
    return env.expert_actions


def _idm(env: Drive, seed: int) -> Act:
    return env.idm_actions


_CONTINUOUS = {"action_type": "continuous"}
BUILT_IN = {
    "random": Policy("random", _random),
    "coast": Policy("coast", _coast),
    "replay": Policy("replay", _replay, _CONTINUOUS),
    "idm": Policy("idm", _idm, _CONTINUOUS),
}


def load_policy(name: str | os.PathLike[str], *, network: type | str | None = None) -> Policy:
    """A built-in, "pretrained", a run's folder, one of its `.npz` files, or `module:attribute`.

    Names win over folders: write `./random` for a run of that name. A run that trained a
    network of your own needs its class again, or `module:Class`, as `network`.
    """
    text = os.fspath(name)
    built_in = isinstance(name, str) and name in BUILT_IN
    if built_in or (is_reference(text) and not user_path(name).exists()):
        if network is not None:
            raise ConfigError(f"policy {text} is no training run, so it takes no network")
        return BUILT_IN[text] if built_in else UserPolicy(text, text).policy()
    path = checkpoint_path(name)
    try:
        return TrainedPolicy(text, Checkpoint.read(path), network).policy()
    except DriveError:
        raise
    except ValueError as error:
        raise FormatError(f"{path}: damaged: {error}") from None


def as_policy(policy: PolicyLike) -> Policy:
    """A `Policy` from anything that stands for one. The user's code is run under its name."""
    if isinstance(policy, str | os.PathLike):
        return load_policy(os.fspath(policy))
    if not isinstance(policy, Policy):
        return UserPolicy(getattr(policy, "__name__", type(policy).__name__), policy).policy()
    loaded = isinstance(getattr(policy.start, "__self__", None), TrainedPolicy | UserPolicy)
    if loaded or policy in BUILT_IN.values():
        return policy
    return UserPolicy(policy.name, policy).policy()


def checkpoint_path(name: str | os.PathLike[str]) -> Path:
    """The file behind "pretrained", a run's folder or one of its `.npz` files."""
    path = PRETRAINED if name == "pretrained" else user_path(name)
    if not (os.fspath(name) and path.exists()):
        names = ", ".join(["pretrained", *BUILT_IN])
        raise ConfigError(
            f"policy {os.fspath(name)!r} is neither a run's folder nor one of {names}; "
            "name your own as package.module:attribute or file.py:attribute"
        )
    if not path.is_dir():
        return path
    for file in (CHECKPOINT_FILE, POLICY_FILE):
        if (path / file).exists():
            return path / file
    raise ConfigError(f"{path}: not a run's folder, as it holds no {CHECKPOINT_FILE}")
