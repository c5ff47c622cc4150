"""Paths as users give them, and writing so that a crash or a full disk leaves the old file."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from drive.errors import ConfigError


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on disk."""
    path = user_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:100]}.{os.getpid()}.partial")
    try:
        with partial.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)) and error.errno:
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def check_writable(target: str, folder: bool = False) -> None:
    """Refuse an output path before the work that would be lost with it."""
    if not target:
        raise ConfigError("the output path is empty")
    path = user_path(target).absolute()
    if not folder and path.is_dir():
        raise ConfigError(f"{target}: is a folder; give the name of a file")
    nearest = next(p for p in ((path, *path.parents) if folder else path.parents) if p.exists())
    if not nearest.is_dir():
        raise ConfigError(f"{target}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise ConfigError(f"{target}: {nearest} cannot be written to")


def user_path(path: str | os.PathLike[str]) -> Path:
    """A path with `~` expanded. `Path.expanduser` would raise for a user that does not exist."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
