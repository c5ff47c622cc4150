"""`drive install-training`"""

import argparse

from drive.errors import ConfigError
from drive.system.console import show
from drive.system.installer import install_training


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
