"""What the commands that play a policy have in common."""

import argparse
import itertools
from collections.abc import Iterable
from typing import Any

from drive.cli.options import (
    add_common_arguments,
    add_env_class_argument,
    config_files,
    given_settings,
)
from drive.config.bundled import BUNDLED
from drive.config.env import EnvConfig
from drive.config.toml import read_config
from drive.files import PathLike, check_outputs
from drive.policies.env_class import EnvClass, load_env_class
from drive.policies.inputs import input_files
from drive.policies.load import BUILT_IN, load_policies
from drive.policies.playback import BATCHING
from drive.policies.policy import Policy
from drive.terminal.console import tell

_NETWORK = ("policy", "network")


def add_policy_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    add_common_arguments(parser)
    add_env_class_argument(parser)
    names = f"a run's folder, {', '.join([*BUNDLED, *BUILT_IN])}"
    own = "your own as package.module:attribute or file.py:attribute"
    parser.add_argument("--policy", default=default, help=f"{names}, or {own}; default {default}")
    parser.add_argument(  # for the help alone, as `split_overrides` takes it out
        "--policy.network",
        metavar="MODULE:CLASS",
        help="the class of your own that a run was trained with; repeat it for several",
    )


def add_player_arguments(parser: argparse.ArgumentParser) -> None:
    add_policy_arguments(parser, "pretrained")
    parser.add_argument(
        "--others",
        metavar="POLICY",
        help="drives all drivers but the ego car, which --policy drives and which alone is scored",
    )


def given_policies(args: argparse.Namespace) -> tuple[Policy, Policy | None, Policy | None]:
    """`--policy`, `--others` and `--baseline`, loaded. It takes their networks out of `args`."""
    networks = [each[2] for each in args.overrides if each[:2] == _NETWORK]
    args.overrides = [each for each in args.overrides if each[:2] != _NETWORK]
    others, baseline = (getattr(args, name, None) for name in ("others", "baseline"))
    return load_policies(args.policy, others, baseline, network=networks)


def given_env_class(args: argparse.Namespace) -> EnvClass | None:
    """That of `--env-class`, or else of the config."""
    if args.env_class is None and args.config:
        return load_env_class(read_config(args.config)["vec"].get("env_class"))
    return load_env_class(args.env_class)


def player_settings(args: argparse.Namespace) -> dict[str, Any]:
    settings = given_settings(args)["env"]
    EnvConfig.from_mapping({key: settings[key] for key in BATCHING if key in settings})
    for _, key, _ in args.overrides:
        if key in BATCHING:
            tell(f"drive: --env.{key} is not used: scenes play one at a time")
    return settings


def spare_inputs(
    args: argparse.Namespace,
    outputs: Iterable[PathLike],
    settings: dict[str, Any],
    env_class: EnvClass | None,
    *policies: Policy | None,
) -> None:
    """Refuse outputs that would replace the config, a scene, the env class or a policy."""
    played = input_files(policies, settings, env_class)
    check_outputs(outputs, itertools.chain(config_files(args), played))
