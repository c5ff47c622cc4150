"""Writing so that a crash or a full disk leaves the old file."""

import contextlib
import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from drive.files.drafts import draft_for
from drive.files.paths import PathLike, descriptor_at, names_folder, real_path, user_path


@contextlib.contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A seekable file with a name of its own, whose content reaches `path` once it is complete."""
    if names_folder(path):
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
