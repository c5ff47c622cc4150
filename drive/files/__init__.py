"""Paths as users give them, and writing so that a crash or a full disk leaves the old file."""

import contextlib
import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from drive.errors import ConfigError
from drive.files.drafts import draft_for

PathLike = str | os.PathLike[str]


def user_path(path: PathLike) -> Path:
    """A path with `~` expanded. `Path.expanduser` would raise for a user that does not exist."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def real_path(path: PathLike) -> Path:
    """Where a user's path leads. `Path.resolve` would raise for a loop of links."""
    return Path(os.path.realpath(user_path(path)))


@contextlib.contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A seekable file with a name of its own, whose content reaches `path` once it is complete."""
    if _names_folder(path):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
    target = real_path(path)
    try:
        if is_replaceable(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = draft_for(target, private=target.exists())
        else:
            draft = draft_for(Path(tempfile.gettempdir(), "drive-output"), private=True)
        with draft as file:
            yield file
            put_in_place(file, path)
    except OSError as error:
        if error.errno and (error.filename is None or str(error.filename).endswith(".partial")):
            raise OSError(error.errno, error.strerror, str(user_path(path))) from error
        raise


def is_replaceable(path: PathLike) -> bool:
    """False for what can only be written into: a pipe, a device, a file in a read-only folder."""
    path, folder = user_path(path), real_path(path).parent
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return True
    if not stat.S_ISREG(status.st_mode) or descriptor_at(path) is not None:
        return False
    if folder.stat().st_mode & stat.S_ISVTX and status.st_uid != os.geteuid():
        return False  # in a shared folder such as /tmp, only its owner may rename over a file
    return os.access(path, os.W_OK) and os.access(folder, os.W_OK)


def put_in_place(finished: BinaryIO, path: PathLike) -> None:
    """Make `path` hold a finished file. Links to it, its mode and its owner stay as they are."""
    finished.flush()
    if not is_replaceable(path):
        number = descriptor_at(path)  # opening it anew would empty a file that `>>` appends to
        finished.seek(0)
        with (
            user_path(path).open("wb") if number is None else os.fdopen(os.dup(number), "wb") as out
        ):
            shutil.copyfileobj(finished, out)
        return
    target = real_path(path)
    if target.exists():
        old = target.stat()
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with contextlib.suppress(OSError):  # only root may give a file away
                os.fchown(finished.fileno(), owner, group)
        with contextlib.suppress(PermissionError):  # a file system without modes
            os.fchmod(finished.fileno(), stat.S_IMODE(old.st_mode))
    os.fsync(finished.fileno())
    Path(finished.name).replace(target)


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


def reserve(file: BinaryIO, size: int) -> None:
    """Claim the disk space for a file of `size` bytes, or raise before any is written."""
    free = shutil.disk_usage(file.name).free
    try:
        if size > free:
            raise OSError(errno.ENOSPC, f"only {free / 1e6:,.1f} MB are free")
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):  # macOS has none
            os.posix_fallocate(file.fileno(), 0, size)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):  # ZFS cannot promise space
            raise OSError(error.errno, f"needs {size / 1e6:,.1f} MB: {error.strerror}") from None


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
    if not folder and _names_folder(target):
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


def _names_folder(path: PathLike) -> bool:
    return os.fspath(path).rpartition("/")[2] in ("", ".", "..") or user_path(path).is_dir()


def _identity(path: PathLike) -> tuple[int, int] | None:
    """The same for every name of a file, and None if there is none."""
    try:
        status = user_path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
