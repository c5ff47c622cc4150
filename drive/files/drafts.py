"""The hidden file in which an output takes shape.

Its writer holds a lock on it, which ends with the process. So a draft that can be locked was left
by a kill, and the next writer of the same output removes it.
"""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from drive.files.lock import locked

_SWEPT = 8  # drafts are numbered, so that finding them needs no listing of a large folder
_NAME_CHARACTERS = 50  # of up to 4 bytes each, where a name may have 255


@contextlib.contextmanager
def draft_for(target: Path, private: bool) -> Iterator[BinaryIO]:
    """A new file beside `target`. It is removed at the end, unless it has been renamed."""
    stem = target.name[:_NAME_CHARACTERS]
    for number in range(_SWEPT):
        _remove_if_abandoned(target.with_name(f".{stem}.{number}.partial"))

    def create(name: str, flags: int) -> int:
        return os.open(name, flags, 0o600 if private else 0o666)

    for number in itertools.count():
        path = target.with_name(f".{stem}.{number}.partial")
        with contextlib.ExitStack() as stack:
            try:
                file = stack.enter_context(open(path, "x+b", opener=create))
                stack.enter_context(locked(file))
            except (FileExistsError, BlockingIOError):
                continue
            stack.callback(_remove, file, path)
            if _is_at(file, path):  # Otherwise it was swept before it was locked.
                yield file
                return


def _remove_if_abandoned(path: Path) -> None:
    with contextlib.suppress(OSError), path.open("r+b") as file, locked(file) as held:
        if held:
            _remove(file, path)


def _remove(file: BinaryIO, path: Path) -> None:
    if _is_at(file, path):
        with contextlib.suppress(OSError):
            path.unlink()


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.lstat())
    except OSError:
        return False
