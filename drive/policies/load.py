"""What drives the rows in `rollout`, `eval` and `render`: a built-in, a run or the user's own."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from drive.config.bundled import BUNDLED, is_bundled, refuse_withdrawn
from drive.config.run import NETWORKS, PolicyConfig
from drive.env.actions import idle_action
from drive.errors import ConfigError, DriveError, FormatError
from drive.files import user_path
from drive.policies.blind import start_blind
from drive.policies.env_view import lens_of
from drive.policies.policy import Act, Env, Function, Policy
from drive.policies.trained import TrainedPolicy
from drive.policies.user import UserPolicy
from drive.storage.checkpoint import (
    KEPT_FOLDER,
    RUN_FILES,
    Checkpoint,
    checkpoint_file,
)
from drive.user_code import UserCode, from_anywhere, is_reference

# What `load_policy` takes, a `Policy`, or a function from observations to actions.
PolicyLike = str | os.PathLike[str] | Policy | Function
Networks = type | str | Sequence[type | str] | None  # classes of your own, or `module:Class`
PRETRAINED = BUNDLED["pretrained"]


@dataclass(frozen=True)
class LoadedPolicy(Policy):
    """One that was loaded by name, with what it takes to load it again from any folder."""

    reference: str = ""  # for --policy
    network: str | None = None  # for --policy.network
    import_folders: tuple[str, ...] = ()  # that hold its packages, which are not installed
    files: tuple[Path, ...] = ()  # it was read from these, or they belong to its run


def _random(env: Env, seed: int) -> Act:
    generator = np.random.PCG64(seed)  # raw words are the same in every NumPy
    if env.action_type == "discrete":
        choices = np.uint64(env.single_action_space.n)  # type: ignore[attr-defined]
        return lambda: (generator.random_raw(env.num_agents) % choices).astype(np.int32)
    shape = (env.num_agents, 2)
    return lambda: (generator.random_raw(shape) >> np.uint64(40)).astype(np.float32) / 2**23 - 1


def _coast(env: Env, seed: int) -> Act:
    actions = np.zeros_like(env.actions)
    if env.action_type == "discrete":
        actions[:] = idle_action(env._config)
    return lambda: actions


def _replay(env: Env, seed: int) -> Act:
    return env.expert_actions


def _idm(env: Env, seed: int) -> Act:
    return env.idm_actions


def _pdm(env: Env, seed: int) -> Act:
    lens = lens_of(env)
    lens.plans = lambda: lens.env._running().core.planner_poses()
    return env.pdm_actions


_CONTINUOUS = {"action_type": "continuous"}
PLANNER_SETTINGS = _CONTINUOUS | {"task": "route"}
BUILT_IN: dict[str, Policy] = {
    "random": LoadedPolicy("random", _random, reference="random"),
    "coast": LoadedPolicy("coast", _coast, reference="coast"),
    "blind": LoadedPolicy("blind", start_blind, _CONTINUOUS, reference="blind"),
    "replay": LoadedPolicy("replay", _replay, _CONTINUOUS, reference="replay"),
    "idm": LoadedPolicy("idm", _idm, _CONTINUOUS, reference="idm"),
    "pdm": LoadedPolicy("pdm", _pdm, PLANNER_SETTINGS, reference="pdm"),
}


def load_policy(name: str | os.PathLike[str], *, network: type | str | None = None) -> Policy:
    """A built-in, "pretrained", a run's folder, one of its `.npz` files, or `module:attribute`.

    Names win over folders: write `./random` for a run of that name. A run that trained a
    network of your own needs its class again, or `module:Class`, as `network`.
    """
    text = os.fspath(name)
    if _is_built_in(name) or _is_own(name):
        if network is not None:
            raise ConfigError(f"policy {text} is no training run, so it takes no network")
        if _is_built_in(name):
            return BUILT_IN[text]
        code = UserCode(text, "policy")
        policy = UserPolicy(text, code).policy()
        reference, folders, files = locate(text, code.file)
        return LoadedPolicy(
            **vars(policy), reference=reference, import_folders=folders, files=files
        )
    path = checkpoint_path(name)
    try:
        trained = TrainedPolicy(text, Checkpoint.read(path), network)
    except DriveError:
        raise
    except ValueError as error:
        raise FormatError(f"{path}: damaged: {error}") from None
    own, folders, files = locate(trained.own_network) if trained.own_network else (None, (), ())
    return LoadedPolicy(
        **vars(trained.policy()),
        reference=text if is_bundled(name) else str(user_path(name).absolute()),
        network=own,
        import_folders=folders,
        files=(*run_files(name), *files),
    )


def load_policies(
    policy: PolicyLike,
    others: PolicyLike | None = None,
    baseline: PolicyLike | None = None,
    *,
    network: Networks = None,
) -> tuple[Policy, Policy | None, Policy | None]:
    """Each run that was trained with a class of the user's gets the closest one in `network`."""
    given = [network] if isinstance(network, type | str) else network or []
    classes = {PolicyConfig.from_mapping({"network": each}).network: each for each in given}
    unused = set(classes)

    def load(name: PolicyLike) -> Policy:
        if not (classes and isinstance(name, str | os.PathLike) and is_trained(name)):
            return as_policy(name)
        trained = Checkpoint.read(checkpoint_path(name)).meta.policy.get("network", "auto")
        if trained in NETWORKS:
            unused.discard(trained)
            return as_policy(name)
        class_name = trained.rpartition(":")[2]  # which stays when its file is moved
        closest = max(classes, key=lambda each: (each == trained, each.endswith(f":{class_name}")))
        unused.discard(closest)
        return load_policy(name, network=classes[closest])

    first = load(policy)
    second, third = (None if each is None else load(each) for each in (others, baseline))
    if unused:
        raise ConfigError(
            f"network {min(unused)} is not used: it is for a run that was trained with that class"
        )
    return first, second, third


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


def trained_behind(policy: Policy) -> TrainedPolicy | None:
    owner = getattr(policy.start, "__self__", None)
    return owner if isinstance(owner, TrainedPolicy) else None


def had_env_class(policy: Policy) -> bool:
    """Whether it was trained on a subclass of `Drive`."""
    trained = trained_behind(policy)
    return bool(trained and trained.meta.env_class)


def trained_view(policy: Policy) -> Mapping[str, Any]:
    """The settings by which a trained policy sees and acts on any env. Others have none."""
    trained = trained_behind(policy)
    return trained.view if trained else {}


def drives_rows_apart(policy: Policy) -> bool:
    """Whether a row's action is sure to be the same whatever other worlds share its env."""
    if trained := trained_behind(policy):
        return trained.is_mlp
    return policy in BUILT_IN.values() and policy.start is not _random


def is_trained(name: str | os.PathLike[str]) -> bool:
    """Whether `name` stands for a checkpoint, be that sound or not."""
    exists = is_bundled(name) or (os.fspath(name) and user_path(name).exists())
    return bool(exists) and not _is_built_in(name)


def run_files(name: str | os.PathLike[str]) -> list[Path]:
    """The file behind a trained policy's name, and all that training wrote in a folder so named."""
    path = checkpoint_path(name).absolute()
    if is_bundled(name) or not user_path(name).is_dir():
        return [path]
    patterns = (*RUN_FILES, f"{KEPT_FOLDER}/*.npz")
    return [file for pattern in patterns for file in path.parent.glob(pattern)]


def checkpoint_path(name: str | os.PathLike[str]) -> Path:
    """The file behind a bundled policy, a run's folder or one of its `.npz` files."""
    path = BUNDLED[os.fspath(name)] if is_bundled(name) else user_path(name)
    if not (os.fspath(name) and path.exists()):
        refuse_withdrawn(path)
        names = ", ".join([*BUNDLED, *BUILT_IN])
        raise ConfigError(
            f"policy {os.fspath(name)!r} is neither a run's folder nor one of {names}; "
            "name your own as package.module:attribute or file.py:attribute"
        )
    if path.suffix == ".py" and path.is_file():
        raise ConfigError(f"policy {path} is code: name what drives, as {path}:attribute")
    return checkpoint_file(path)


def _is_built_in(name: str | os.PathLike[str]) -> bool:
    return isinstance(name, str) and name in BUILT_IN


def _is_own(name: str | os.PathLike[str]) -> bool:
    return is_reference(os.fspath(name)) and not user_path(name).exists()


def locate(
    reference: str, file: str | None = None
) -> tuple[str, tuple[str, ...], tuple[Path, ...]]:
    """Of imported code: a reference for any folder, what that needs on the path, and the file."""
    module, _, attribute = from_anywhere(reference).rpartition(":")
    file = file or getattr(sys.modules.get(module), "__file__", None)
    file = module if module.endswith(".py") else file
    if not file:
        return reference, (), ()
    path, here = Path(file).absolute(), Path.cwd()
    if file == module or path == here / f"{module}.py":
        return f"{path}:{attribute}", (), (path,)
    in_a_package_here = path.is_relative_to(here / module.partition(".")[0])
    return reference, (str(here),) if in_a_package_here else (), (path,)
