"""Reading the trained policies that `traffic` names, for the core to drive with."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.bundled import BUNDLED, refuse_withdrawn
from drive.config.env import EnvConfig
from drive.config.run import PolicyConfig
from drive.config.traffic import (
    BUILT_IN_TRAFFIC,
    ON_PLAIN_DRIVE,
    TRAFFIC_CHOICES,
    TRAFFIC_NAMES,
    LearnedTraffic,
    check_traffic,
    with_each_policy,
)
from drive.env.actions import grid_shape
from drive.env.layout import observation_layout
from drive.errors import ConfigError, FormatError
from drive.storage.checkpoint import Checkpoint, Meta, checkpoint_file
from drive.storage.layers import mlp_layers
from drive.storage.released_settings import RELEASED_DEFAULTS


def with_traffic_read(config: EnvConfig) -> EnvConfig:
    """`config`, with the weights of the trained policies in its traffic."""
    if config.traffic in BUILT_IN_TRAFFIC:
        return config
    return config.replace(traffic=with_files_read("traffic", config.traffic))


def with_files_read(name: str, value: Any) -> Any:
    """The value to assign to a setting. Whichever envs it is passed to then get the same files."""
    if name != "traffic":
        return value
    return with_each_policy(
        check_traffic(name, value),
        lambda policy: (
            policy
            if policy in BUILT_IN_TRAFFIC or isinstance(policy, LearnedTraffic)
            else read_policy(policy)
        ),
    )


def on_plain_drive(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` for a user who asked for plain `Drive`, which holds for their traffic too."""

    def accepted(name: str) -> str:
        if name in TRAFFIC_NAMES or isinstance(name, LearnedTraffic) or not Path(name).exists():
            return name
        has_class = Checkpoint.read(checkpoint_file(Path(name))).meta.env_class
        return name + ON_PLAIN_DRIVE if has_class else name

    if "traffic" not in settings:
        return dict(settings)
    traffic = check_traffic("traffic", settings["traffic"])
    return {**settings, "traffic": with_each_policy(traffic, accepted)}


def rules_of_traffic(traffic: LearnedTraffic) -> EnvConfig:
    """A conditioned vehicle limit is held nearest to its default, and a weight at its middle."""
    config = EnvConfig.from_mapping(traffic.settings)
    held = {
        key: (low + high) / 2
        if key.startswith("reward_")
        else min(max(getattr(config, key), low), high)
        for key, (low, high) in config.conditioning.items()
    }
    return config.replace(fixed_conditioning=held)


def read_policy(name: str) -> LearnedTraffic:
    path = BUNDLED.get(name, Path(name.removesuffix(ON_PLAIN_DRIVE)))
    if not path.exists():
        refuse_withdrawn(path)
        raise ConfigError(f"traffic must be {TRAFFIC_CHOICES}, and there is no {path}")
    path = checkpoint_file(path)
    checkpoint = Checkpoint.read(path)
    _check_is_mlp(PolicyConfig.from_mapping(checkpoint.meta.policy), path)
    _check_needs_no_class(checkpoint.meta, name)
    config = EnvConfig.from_mapping(checkpoint.meta.env)
    inputs = max(block.slice.stop for block in observation_layout(config).values())
    actions = 2 if config.action_type == "continuous" else sum(grid_shape(config))
    try:
        layers = mlp_layers(checkpoint.weights, inputs, actions + 1)  # the value comes last
    except ValueError as error:
        raise FormatError(f"{path}: damaged: {error}") from None
    return learned_policy(name, checkpoint.meta.env, layers, checkpoint.meta.mirror)


def learned_policy(
    name: str,
    settings: Mapping[str, Any],
    layers: Iterable[tuple[NDArray[Any], NDArray[Any]]],
    mirror: bool,
) -> LearnedTraffic:
    EnvConfig.check_each(settings)
    traffic = LearnedTraffic(name)
    traffic.settings, traffic.mirror = settings, mirror
    traffic.layers = [
        (np.ascontiguousarray(matrix, np.float32), bias.astype(np.float32))
        for matrix, bias in layers
    ]
    traffic.digest = _digest(traffic)
    return traffic


def _check_is_mlp(policy: PolicyConfig, path: Path) -> None:
    if policy.lstm or policy.network != "mlp":
        kinds = {"mlp": "has an LSTM", "set": "is a set encoder", "cnn": "is convolutional"}
        why = kinds.get(policy.network, f"was trained with network = {policy.network!r}")
        raise ConfigError(
            f"{path} cannot drive the traffic: it {why}, and the core runs only a plain MLP. "
            "Train one with --policy.network mlp, or let this one drive rows with --others"
        )


def _check_needs_no_class(meta: Meta, name: str) -> None:
    if meta.observation or (meta.env_class and not name.endswith(ON_PLAIN_DRIVE)):
        raise ConfigError(
            f"{name} was trained with the env_class {meta.env_class}, and the traffic sees and "
            "acts as plain Drive does: let it drive rows with --others"
            + ("" if meta.observation else f", or accept that as {name}{ON_PLAIN_DRIVE}")
        )


def _digest(traffic: LearnedTraffic) -> str:
    """Settings at their default are left out, so that a later release may add more."""
    usual = {**EnvConfig().to_dict(), **RELEASED_DEFAULTS}
    settings = {key: value for key, value in traffic.settings.items() if value != usual[key]}
    shapes = [matrix.shape for matrix, _ in traffic.layers]
    digest = hashlib.sha256(json.dumps([settings, traffic.mirror, shapes], sort_keys=True).encode())
    for layer in traffic.layers:
        for array in layer:
            digest.update(array.astype("<f4").tobytes())
    return digest.hexdigest()
