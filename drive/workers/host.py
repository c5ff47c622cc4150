"""What lives in a worker of either kind, and the form in which work reaches it."""

import pickle
from collections.abc import Callable
from typing import Any

from drive.errors import ConfigError
from drive.workers.outcome import Dumps

CLOSE_SECONDS = 1.0  # for a worker to close its object, before it is killed
_ADVICE = (
    "define classes and functions at the top level of a module that workers can import, "
    "or name them as file.py:attribute"
)


def pack(work: Any, dumps: Dumps) -> bytes:
    try:
        return dumps(work)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise ConfigError(f"this cannot be sent to a worker ({error}): {_ADVICE}") from error


def unpack(data: bytes) -> Any:
    try:
        return pickle.loads(data)
    except (ImportError, AttributeError) as error:
        raise ConfigError(f"a worker cannot load what it was sent ({error}): {_ADVICE}") from error


class Host:
    """Holds the object `build(*arguments)`, where `build` may come packed.

    The first request builds it, and requests come packed, so every failure has a request to answer.
    """

    def __init__(self, build: Callable[..., Any] | bytes, *arguments: Any) -> None:
        self._build, self._arguments = build, arguments
        self._held: Any = None

    def perform(self, request: bytes) -> Any:
        """Call a method of the object. `request` is its name and its arguments."""
        if self._held is None:
            build = unpack(self._build) if isinstance(self._build, bytes) else self._build
            self._held = build(*self._arguments)
        method, arguments = unpack(request)
        return getattr(self._held, method)(*arguments)

    def close(self) -> None:
        if hasattr(self._held, "close"):
            self._held.close()
