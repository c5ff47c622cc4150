"""What `drive eval` and `drive render` have in common."""

import argparse
import os
import sys
from pathlib import Path

from drive.cli.options import add_common_arguments, given_settings
from drive.config import EnvConfig
from drive.errors import ConfigError
from drive.playback import BATCHING, Player
from drive.policies import BUILT_IN


def add_player_arguments(parser: argparse.ArgumentParser) -> None:
    add_common_arguments(parser)
    names = ", ".join(BUILT_IN)
    parser.add_argument(
        "--policy", default="pretrained", help=f"a run's folder, pretrained (default), {names}"
    )


def make_player(args: argparse.Namespace) -> Player:
    settings = given_settings(args)["env"]
    EnvConfig.from_mapping({key: settings[key] for key in BATCHING if key in settings})
    for _, key, _ in args.overrides:
        if key in BATCHING:
            print(f"drive: --env.{key} is not used: scenes play one at a time", file=sys.stderr)
    return Player(args.policy, args.seed, settings)


def check_writable(target: str, folder: bool = False) -> None:
    """Refuse an output path before the work that would be lost with it."""
    if not target:
        raise ConfigError("the output path is empty")
    path = Path(target).absolute()
    if not folder and path.is_dir():
        raise ConfigError(f"{target}: is a folder; give the name of a file")
    nearest = next(p for p in ((path, *path.parents) if folder else path.parents) if p.exists())
    if not nearest.is_dir():
        raise ConfigError(f"{target}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise ConfigError(f"{target}: {nearest} cannot be written to")
