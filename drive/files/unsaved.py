"""A result that outlives the failure to write a file of it."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def keeping(result: object) -> Iterator[None]:
    """Around the writing that follows some work. An OSError from it gets the work's `result`."""
    try:
        yield
    except OSError as error:
        vars(error)["result"] = result
        error.add_note("The work is not lost: it is this error's attribute `result`.")
        raise
