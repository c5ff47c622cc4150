"""Messages beside a command's result. No work is lost because one cannot be shown."""

import contextlib
import sys

from tqdm import tqdm


def tell(line: str) -> None:
    """Write a line to standard error, above any progress bar."""
    with contextlib.suppress(OSError, ValueError):  # a closed pipe, or a closed file
        if sys.stderr is not None:
            tqdm.write(line, file=sys.stderr)
            sys.stderr.flush()


def warn(message: str) -> None:
    tell(f"drive: warning: {message}")
