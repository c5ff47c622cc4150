"""What the vectors inherit from PufferLib for its `isinstance` checks, where it is installed."""

from typing import Any

from drive.errors import MissingExtraError
from drive.puffer import import_pufferlib


def _pufferlibs(module: str, name: str, otherwise: type) -> Any:
    try:
        return getattr(import_pufferlib(module), name, otherwise)
    except MissingExtraError:
        return otherwise


APIUsageError: Any = _pufferlibs("pufferlib", "APIUsageError", RuntimeError)
PufferSerial: Any = _pufferlibs("pufferlib.vector", "Serial", object)
PufferMultiprocessing: Any = _pufferlibs("pufferlib.vector", "Multiprocessing", object)
PufferRay: Any = _pufferlibs("pufferlib.vector", "Ray", object)
