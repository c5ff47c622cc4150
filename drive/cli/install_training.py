"""`drive install-training`"""

import argparse

from drive.errors import ConfigError
from drive.puffer.installer import install_training
from drive.terminal.console import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Installs into the environment that drive runs in, with pip or uv, and keeps the packages "
        "that are new enough. Run it again after changing torch. See docs/install.md."
    )


def run(args: argparse.Namespace) -> int:
    if args.overrides:
        raise ConfigError("drive install-training takes no settings")
    show(install_training())
    return 0
