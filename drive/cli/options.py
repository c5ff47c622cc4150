"""The flags that all commands share, and the settings that they add up to."""

import argparse
import difflib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from drive.config.env import EnvConfig
from drive.config.fields import Settings, check_number
from drive.config.toml import SECTIONS, Tables, presets, read_config
from drive.errors import ConfigError
from drive.files import descriptor_at
from drive.terminal.console import show, tell

Override = tuple[str, str, str]  # table, setting, text


class _Once(argparse.Action):
    """For a flag that users may repeat in the belief that its values add up."""

    def __call__(self, parser: Any, args: Any, value: Any, flag: str | None = None) -> None:
        if (earlier := getattr(args, self.dest)) not in (None, value):
            raise ConfigError(f"{flag} takes one file, and was given {earlier} and {value}")
        setattr(args, self.dest, value)


def add_common_arguments(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(presets())
    add = parser.add_argument
    add("--config", action=_Once, metavar="FILE", help=f"a TOML file, or a preset: {names}")
    add(
        "--map-dir",
        action="append",
        metavar="PATH",
        help="a scene file, folder or pack; may repeat",
    )
    add("--task", metavar="TASK", help="goal or route; short for --env.task")
    add("--seed", type=count, default=0, help="default 0")
    add("--json", action="store_true", help="print the result as one JSON object")
    parser.epilog = "Set any env setting with --env.KEY VALUE; docs/settings.md lists them."


def add_env_class_argument(parser: argparse.ArgumentParser) -> None:
    about = "your subclass of Drive, or drive:Drive to use a run without the one that it had"
    parser.add_argument("--env-class", metavar="MODULE:CLASS", help=about)


def count(text: str, low: int = 0) -> int:
    """An argparse type: a whole number, also when written as 1e6."""
    try:
        value: Any = int(text) if text.isdigit() else float(text)
        return int(check_number("it", int(value) if value % 1 == 0 else value, int, low))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number of {low} or more") from None


def positive(text: str) -> int:
    return count(text, 1)


def split_overrides(argv: list[str]) -> tuple[list[str], list[Override]]:
    """Take out every `--TABLE.KEY VALUE`; argparse would read a negative value as a flag."""
    rest, overrides = [], []
    words = iter(argv)
    for word in words:
        flag, equals, text = word.partition("=")
        table, dot, key = flag.removeprefix("--").partition(".")
        if not (flag.startswith("--") and dot and table in SECTIONS):
            rest.append(word)
            continue
        value = text if equals else next(words, None)
        if value is None or (not equals and value.startswith("--")):
            raise ConfigError(f"{flag} needs a value")
        overrides.append((table, key.replace("-", "_"), value))
    return rest, overrides


def unknown_arguments(command: str, words: list[str], flags: list[str]) -> ConfigError:
    """The error for what no parser took, with the flag that was probably meant."""
    flag = words[0].partition("=")[0]
    settings = [f"--env.{name.replace('_', '-')}" for name in EnvConfig.fields()]
    spelt = flag.replace("_", "-")
    meant = [known for known in (*flags, *settings) if known.replace("env.", "") == spelt]
    meant = meant or difflib.get_close_matches(spelt, [*flags, *settings], n=1, cutoff=0.8)
    hint = f"; did you mean {meant[0]}?" if meant else ""
    return ConfigError(
        f"unrecognized arguments: {' '.join(words)}{hint} (see drive {command} --help)"
    )


def given_settings(
    args: argparse.Namespace, groups: Mapping[str, type[Settings]] | None = None
) -> Tables:
    """What the user set in each of `groups` (default: env): the config file, then the flags."""
    groups = groups or {"env": EnvConfig}
    stored = read_config(args.config) if args.config else {}
    tables = {name: dict(stored.get(name, {})) for name in groups}
    for name, group in groups.items():
        try:
            group.check_each(tables[name])
        except ConfigError as error:
            raise ConfigError(f"{args.config}: [{name}] {error}") from None
    if any(each[:2] == ("env", "resample_episodes") for each in args.overrides):
        tables.get("env", {}).pop("resample_frequency", None)  # The file's would overrule the flag.
    sources = list(args.map_dir or ())
    task = [] if args.task is None else [("env", "task", args.task)]
    for name, key, text in [*task, *args.overrides]:
        if name not in groups:
            raise ConfigError(f"--{name}.{key} has no effect on drive {args.command}")
        tables[name][key] = groups[name].parse(key, text)
        if (name, key) == ("env", "map_dir"):
            sources.append(tables[name][key])
    if sources:
        tables["env"]["map_dir"] = sources[0] if len(sources) == 1 else _joined(sources)
    return tables


def _joined(sources: list[Any]) -> list[Any]:
    """The paths of several flags, each of which gave one or a list of them."""
    if not all(isinstance(each, str | list) for each in sources):
        raise ConfigError("--env.map_dir with weights, or none, cannot go with another --map-dir")
    return [path for each in sources for path in ([each] if isinstance(each, str) else each)]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def config_files(args: argparse.Namespace) -> list[str]:
    """What `--config` may have read, as inputs for `check_outputs`."""
    return [args.config, str(presets().get(args.config, args.config))] if args.config else []


def print_result(
    args: argparse.Namespace, result: Mapping[str, Any], text: str, outputs: Iterable[str] = ()
) -> None:
    """Call it once all is saved. It keeps out of standard output if one of `outputs` is that."""
    write = tell if 1 in map(descriptor_at, outputs) else show
    write(json.dumps(result, allow_nan=False) if args.json else text)
