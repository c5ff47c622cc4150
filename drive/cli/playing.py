"""What `drive eval` and `drive render` have in common."""

import argparse
import sys

from drive.cli.options import add_common_arguments, given_settings
from drive.config.env import EnvConfig
from drive.policies.load import BUILT_IN
from drive.policies.playback import BATCHING, Player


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
