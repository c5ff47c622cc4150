"""Paths as users give them."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]


def user_path(path: PathLike) -> Path:
    """A path with `~` expanded. `Path.expanduser` would raise for a user that does not exist."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def real_path(path: PathLike) -> Path:
    """Where a user's path leads. `Path.resolve` would raise for a loop of links."""
    return Path(os.path.realpath(user_path(path)))


def descriptor_at(path: PathLike) -> int | None:
    """The open file of this process that a path stands for: 1 for /dev/stdout."""
    link = user_path(path)
    while link.exists():
        if link.name.isdecimal() and real_path(link.parent) == real_path("/dev/fd"):
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


def names_folder(path: PathLike) -> bool:
    return os.fspath(path).rpartition("/")[2] in ("", ".", "..") or user_path(path).is_dir()
