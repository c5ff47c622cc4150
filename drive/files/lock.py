"""The lock by which one writer at a time has a file."""

import contextlib
import fcntl
from collections.abc import Iterator
from typing import IO, Any


@contextlib.contextmanager
def locked(file: IO[Any], if_taken: Exception | None = None) -> Iterator[bool]:
    """Hold an open file until the block or the process ends. Gives whether it could be locked.

    If another holds it, this raises `if_taken`, or else `BlockingIOError`.
    """
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        held = True
    except BlockingIOError as error:
        raise if_taken or error from None
    except OSError:  # Some network file systems have no locks.
        held = False
    try:
        yield held
    finally:
        if held:  # Closing would not be enough while a forked worker has the file open.
            fcntl.flock(file, fcntl.LOCK_UN)
