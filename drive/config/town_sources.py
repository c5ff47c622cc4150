"""The names that stand for generated towns among the paths of `map_dir`."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple, TypeGuard

from drive.errors import ConfigError

MOST_SCENES = 10**7
_PREFIX = "towns:"
_NAME = re.compile(r"towns(?::(?P<style>plain|lively|cramped))?(?::(?P<count>[0-9]{1,9})?)?")


class TownSource(NamedTuple):
    """What a name leaves out is None, and follows `town_style` or `num_maps`."""

    style: str | None
    towns: int | None


def names_towns(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and source.startswith(_PREFIX)


def spelt_out(source: object, folder: str | os.PathLike[str] = ".") -> object:
    """A bare "towns" gets its colon, unless `folder` holds something of that name.

    With the colon it means the same from every folder, and in every process.
    """
    bare = isinstance(source, str) and source == "towns"
    return _PREFIX if bare and not os.path.lexists(os.path.join(folder, "towns")) else source  # noqa: PTH118


def town_source(name: str) -> TownSource:
    match = _NAME.fullmatch(name)
    if not match or not 1 <= int(match["count"] or 1) <= MOST_SCENES:
        raise ConfigError(
            f"map_dir: {name!r} names no towns. Write towns, perhaps a style, and "
            f"perhaps a count from 1 to {MOST_SCENES:,}, as in towns:lively:200. For a path, "
            f"write ./{name}"
        )
    return TownSource(match["style"], int(match["count"]) if match["count"] else None)


def paths_of(map_dir: str | Iterable[str], command: str) -> list[str]:
    """The sources of `map_dir`, for a command that reads files and generates nothing."""
    paths = [map_dir] if isinstance(map_dir, str) else list(map_dir)
    if any(map(names_towns, paths)):
        raise ConfigError(f"drive {command} reads files: leave the generated towns out of map_dir")
    return paths
