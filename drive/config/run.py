"""The `[vec]`, `[policy]` and `[train]` tables."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from drive.config.bundled import BUNDLED, is_bundled
from drive.config.env import EnvConfig
from drive.config.fields import Settings, setting
from drive.config.toml import Tables
from drive.errors import ConfigError
from drive.files import user_path
from drive.user_code import from_anywhere, is_reference

BUDGET = ("steps", "minutes")
USUAL_NETWORKS = {"rays": "mlp", "vector": "set", "raster": "cnn"}  # for each kind of observation
NETWORKS = ("auto", *USUAL_NETWORKS.values())
NAMED_POLICIES = ("replay", "idm", "pdm", "blind", "coast", "random", *BUNDLED)


def _class_reference(name: str, value: Any, others: str = "") -> str:
    """A class as text that finds it from any folder. Nothing is imported."""
    if isinstance(value, type):
        module = value.__module__
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        run_as_file = module == "__main__" or module.startswith("_user_")
        where = file if run_as_file and file.endswith(".py") else module
        value = f"{where}:{value.__qualname__.rpartition('<locals>.')[2]}"
    if not (isinstance(value, str) and is_reference(value)):
        raise ConfigError(
            f"{name} must be {others}package.module:Class or file.py:Class, not {value!r}"
        )
    return from_anywhere(value)


def _network(name: str, value: Any) -> str:
    choices = f"one of {', '.join(map(repr, NETWORKS))}, "
    return value if value in NETWORKS else _class_reference(name, value, choices)


def _path(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ConfigError(f"{name} must be a path, not {value!r}")
    return str(user_path(value).absolute())  # a resume may be in another folder


def _trained_policy(name: str, value: Any) -> str:
    return value if is_bundled(value) else _path(name, value)


def _teacher(name: str, value: Any) -> str:
    if isinstance(value, str) and value in NAMED_POLICIES:
        return value
    if isinstance(value, str) and is_reference(value) and not user_path(value).exists():
        return from_anywhere(value)
    return _path(name, value)


@dataclass(frozen=True)
class VecConfig(Settings):
    """The keywords of `make_vec`."""

    num_envs: int = setting(4, "How many envs each rank plays", 1, 4096)
    backend: Literal["serial", "multiprocessing", "ray"] = setting(
        "serial", "Where the envs are stepped"
    )
    num_workers: int | None = setting(
        None, "How many processes or actors step them", 1, unset="one for each core"
    )
    batch_size: int | None = setting(
        None, "How many envs the network acts for at a time", 1, unset="all"
    )
    env_class: str | None = setting(
        None, "A subclass of `Drive`, as `module:Class`", unset="`Drive`", convert=_class_reference
    )


@dataclass(frozen=True)
class PolicyConfig(Settings):
    network: str = setting(
        "auto",
        "The network: `auto`, `mlp`, `set`, `cnn` or `module:Class`",
        convert=_network,
    )
    hidden_size: int = setting(128, "Width of each layer, and of the LSTM", 1, 8192)
    layers: int = setting(3, "Hidden layers", 1, 32)
    encoder_size: int = setting(
        32, "Features that `set` makes of each slot, and `cnn` of each cell", 1, 2048
    )
    lstm: bool = setting(False, "Put an LSTM before the head")

    @property
    def built_in(self) -> bool:
        return self.network in NETWORKS


@dataclass(frozen=True)
class TrainConfig(Settings):
    seed: int = setting(0, "Seeds the envs, the weights and the sampling", 0)
    steps: int | None = setting(None, "The budget in unmasked agent-steps, over all ranks", 1)
    minutes: float | None = setting(None, "The budget in minutes of training", 0.001, 1e7)
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "Where the network runs")
    ranks: int = setting(1, "Processes that train together, or 0 for one a core", 0, 256)
    threads: int = setting(1, "Torch's CPU threads in each rank", 1, 1024)
    bfloat16: bool = setting(
        False, "Let a built-in network multiply in bfloat16, on a device that is fast at it"
    )
    init: str | None = setting(
        None, "Start from the weights of this policy", convert=_trained_policy
    )

    anchor: str = setting("replay", "The policy to stay close to", convert=_teacher)
    anchor_weight: float = setting(0.0, "Weight of the divergence from the anchor", 0.0, 1e6)

    action_repeat: int = setting(
        1, "The least `action_repeat` of the envs that training plays", 1, 100
    )
    horizon: int = setting(32, "Actions that each row takes between two updates", 1, 4096)
    minibatch_size: int = setting(2048, "Samples per gradient step, per rank", 1)
    update_epochs: int = setting(1, "Passes over each batch", 1, 1000)
    sample_share: float = setting(
        0.5, "The share of a batch that a network without memory trains on", 0.01, 1.0
    )
    optimizer: Literal["muon", "adam"] = setting("muon", "The optimiser of the hidden layers")
    learning_rate: float = setting(0.005, "The learning rate at the start", 0.0, 10.0)
    anneal_lr: bool = setting(True, "Lower the learning rate linearly to 0 over the budget")
    weight_decay: float = setting(0.0, "Decoupled weight decay on the hidden layers", 0.0, 10.0)
    gamma: float = setting(0.995, "Discount per tick", 0.0, 1.0)
    gae_lambda: float = setting(0.9, "Decay of the advantage estimate, per action", 0.0, 1.0)
    clip_coef: float = setting(0.2, "PPO's clipping range", 0.0, 10.0)
    vf_coef: float = setting(2.0, "Weight of the value loss", 0.0, 1e6)
    ent_coef: float = setting(0.004, "Weight of the entropy bonus", -1.0, 1e6)
    max_grad_norm: float = setting(1.0, "Gradients are scaled down to this norm", 1e-6, 1e9)
    mirror: bool = setting(False, "Half of the rows see and act in a mirrored world")

    eval_map_dir: str | None = setting(None, "Scenes to validate on, for `best.npz`", convert=_path)
    eval_count: int = setting(10, "How many validations to spread over the budget", 1)
    checkpoint_seconds: float = setting(30.0, "Seconds between checkpoints", 0.0, 1e9)
    keep_policies: bool = setting(False, "Also keep each checkpoint's policy in `policies/`")
    tensorboard: bool = setting(False, "Log to `tensorboard/` in the run's folder")
    wandb: Literal["off", "offline", "online"] = setting("off", "Log to Weights & Biases")


GROUPS: dict[str, type[Settings]] = {
    "env": EnvConfig,
    "vec": VecConfig,
    "policy": PolicyConfig,
    "train": TrainConfig,
}


@dataclass(frozen=True)
class RunConfig:
    """Every setting of a run."""

    env: EnvConfig
    vec: VecConfig
    policy: PolicyConfig
    train: TrainConfig

    @classmethod
    def resolve(cls, *layers: Mapping[str, Mapping[str, Any]]) -> Self:
        """Later layers win.

        One that gives steps or minutes replaces both, resample_episodes replaces a frequency, and
        the env's action_repeat replaces that of training.
        """
        tables: Tables = {name: {} for name in GROUPS}
        for layer in layers:
            if any(key in layer.get("train", {}) for key in BUDGET):
                tables["train"] |= dict.fromkeys(BUDGET)
            if "resample_episodes" in layer.get("env", {}):
                tables["env"]["resample_frequency"] = None
            if "action_repeat" in layer.get("env", {}):
                tables["train"].pop("action_repeat", None)
            for name, table in tables.items():
                table |= layer.get(name, {})
            _fit_groups(tables, layer.get("env", {}))
        env = EnvConfig.from_mapping(tables["env"])
        policy = PolicyConfig.from_mapping(tables["policy"])
        train = TrainConfig.from_mapping(tables["train"])
        if policy.network == "auto":
            policy = policy.replace(network=USUAL_NETWORKS[env.observation])
        if train.steps is None and train.minutes is None:
            raise ConfigError("say how long to train, with --steps or --minutes")
        env = env.replace(keep_final_observations=True)  # to bootstrap at time limits
        config = cls(env, VecConfig.from_mapping(tables["vec"]), policy, train)
        config.played_env()  # raises if the resamples leave no room for so long a step
        return config

    def played_env(self) -> EnvConfig:
        """That of the envs which training plays. Validation follows `env` itself."""
        return self.env.replace(action_repeat=max(self.env.action_repeat, self.train.action_repeat))

    def tables(self) -> Tables:
        return {name: getattr(self, name).to_dict() for name in GROUPS}


def _fit_groups(tables: Tables, given: Mapping[str, Any]) -> None:
    """Lower a preset's `resample_groups` to fit rows or a frequency that are given on top of it."""
    env = tables["env"]
    if "resample_groups" not in given and type(env.get("resample_groups")) is int:
        steps = given.get("resample_frequency")
        repeats = [table.get("action_repeat", 1) for table in (env, tables["train"])]
        if all(type(each) is int and each > 0 for each in (steps, *repeats)):
            steps //= max(repeats)
        limits = given.get("num_agents"), steps
        fitting = [limit for limit in limits if type(limit) is int and limit > 0]
        env["resample_groups"] = min([env["resample_groups"], *fitting])
