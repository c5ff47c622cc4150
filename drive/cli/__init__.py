"""The `drive` command."""

import argparse
import importlib
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from drive.cli.commands import COMMANDS
from drive.errors import ConfigError, DriveError
from drive.terminal.console import standard_streams, tell
from drive.terminal.signals import Stopped, stopping_on_signals
from drive.user_code import UserCodeError
from drive.version import __version__


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    with standard_streams():
        try:
            with stopping_on_signals():
                return _run(argv)
        except (DriveError, OSError, MemoryError) as error:
            trace = error.user_traceback() if isinstance(error, UserCodeError) else ""
            tell(f"{trace}drive: error: {str(error) or 'out of memory'}")
            return 2 if isinstance(error, ConfigError) else 1
        except Stopped as stop:
            tell(f"drive: stopped by {stop.signal.name}")
            return 128 + stop.signal
        except KeyboardInterrupt:
            tell("drive: interrupted")
            return 130


def _run(argv: list[str]) -> int:
    from drive.cli.options import split_overrides, unknown_arguments

    parser = _Parser(prog="drive", description="A multi-agent driving simulator.")
    parser.add_argument("--version", action="version", version=f"drive {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv[:1] == [name]:  # the others' imports would only cost time
            module = importlib.import_module(f"drive.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    argv, overrides = split_overrides(argv)
    args, rest = parser.parse_known_args(argv)
    if argv[0] != args.command:
        raise ConfigError(f"the command comes first: drive {args.command} {argv[0]} ...")
    if rest:
        flags = re.findall(r"--[\w-]+", commands.choices[args.command].format_usage())
        raise unknown_arguments(args.command, rest, flags)
    args.overrides = overrides
    return int(args.run(args) or 0)
