"""Refusing an output before the work that would be lost with it."""

import os
from collections.abc import Iterable
from pathlib import Path

from drive.errors import ConfigError
from drive.files.paths import PathLike, descriptor_at, names_folder, real_path, user_path


def check_outputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work, files that cannot be written or would destroy another.

    No output may be one of the files in `inputs`, or another output, by any spelling or link.
    `inputs` is only gone through if an output exists, so it may be a slow generator.
    """
    named: dict[Path, PathLike] = {}
    existing: dict[tuple[int, int], PathLike] = {}
    for output in outputs:
        check_writable(output)
        if user_path(output).exists() and not user_path(output).is_file():
            continue  # a pipe or a device holds nothing to lose
        real = real_path(output)
        identity = _identity(real)
        clashes = [named[p] for p in named if p.is_relative_to(real) or real.is_relative_to(p)]
        clashes += [existing[identity]] if identity in existing else []
        if clashes:
            raise ConfigError(f"{clashes[0]} and {output}: two outputs cannot share a path")
        named[real] = output
        if identity:
            existing[identity] = output
    for source in inputs if existing else ():
        if (identity := _identity(source)) in existing:
            raise ConfigError(
                f"{existing[identity]}: is the input {source}, and inputs are never written: "
                "choose another output"
            )


def check_writable(target: PathLike, folder: bool = False) -> None:
    """Refuse an output path before the work that would be lost with it."""
    if not os.fspath(target):
        raise ConfigError("the output path is empty")
    if not folder and names_folder(target):
        raise ConfigError(f"{target}: is a folder; give the name of a file")
    if why := why_unwritable(target, folder):
        raise ConfigError(f"{target}: {why}")


def why_unwritable(target: PathLike, folder: bool = False) -> str | None:
    """What in the file system stands in the way of a file or folder at `target`, if anything."""
    real = real_path(target)
    if real.is_symlink():
        return "cannot be written: its links form a loop"
    nearest = next(p for p in (user_path(target), real, *real.parents) if p.exists())
    if not nearest.is_dir() and (folder or nearest in real.parents):
        return f"cannot be written: {nearest} is not a folder"
    if descriptor_at(nearest) is None and not os.access(nearest, os.W_OK):
        return f"{nearest} cannot be written to"
    return None


def _identity(path: PathLike) -> tuple[int, int] | None:
    """The same for every name of a file, and None if there is none."""
    try:
        status = user_path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
