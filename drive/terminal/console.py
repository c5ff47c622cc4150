"""Standard output and standard error. No work is lost because a line cannot be shown."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TextIO

from tqdm import tqdm


def show(text: str) -> None:
    """Write a result to standard output. A reader that has left, as `head` does, is no error."""
    try:
        print(_encodable(text, sys.stdout), flush=True)
    except BrokenPipeError:
        _discard(sys.stdout)
    except OSError as error:
        raise OSError(error.errno, error.strerror, "standard output") from None


def tell(line: str) -> None:
    """Write a line to standard error, above any progress bar."""
    with unless_closed():
        if sys.stderr is not None:
            tqdm.write(_encodable(line, sys.stderr), file=sys.stderr)
            sys.stderr.flush()


def warn(message: str) -> None:
    tell(f"drive: warning: {message}")


@contextlib.contextmanager
def unless_closed() -> Iterator[None]:
    """Carry on if standard error cannot be written."""
    with contextlib.suppress(OSError, ValueError):  # the second is a closed file's
        try:
            yield
        except BrokenPipeError:
            _discard(sys.stderr)


@contextlib.contextmanager
def standard_streams() -> Iterator[None]:
    """Around a whole command, so that streams which are closed or broken do it no harm."""
    # After `2>&-` the next file opened would get number 2, and with it any library's warnings.
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(number, True)
    os.close(number)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
    try:
        yield
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except (OSError, ValueError):
                _discard(stream)


def _encodable(text: str, stream: TextIO) -> str:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _discard(stream: TextIO) -> None:
    """Or Python would try the unwritten text again as it exits, and make the status 120."""
    with contextlib.suppress(OSError, ValueError), open(os.devnull, "wb") as null:  # noqa: PTH123
        os.dup2(null.fileno(), stream.fileno())
