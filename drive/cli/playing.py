"""What the commands that play a policy have in common."""

import argparse
import itertools
from collections.abc import Iterable
from typing import Any

from drive.cli.options import add_common_arguments, config_files, given_settings
from drive.config.env import EnvConfig
from drive.policies.inputs import input_files
from drive.policies.load import BUILT_IN
from drive.policies.playback import BATCHING
from drive.system.console import tell
from drive.system.files import PathLike, check_outputs


def add_player_arguments(parser: argparse.ArgumentParser) -> None:
    add_common_arguments(parser)
    names = ", ".join(BUILT_IN)
    parser.add_argument(
        "--policy", default="pretrained", help=f"a run's folder, pretrained (default), {names}"
    )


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
    *others: str | None,
) -> None:
    """Refuse outputs that would replace the config, a scene, the policy or one of the `others`."""
    played = input_files([args.policy, *others], settings.get("map_dir"))
    check_outputs(outputs, itertools.chain(config_files(args), played))
