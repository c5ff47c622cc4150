"""The errors that this package raises, and the import of optional dependencies."""

import importlib
from types import ModuleType


class DriveError(Exception):
    """Base of the errors that the command line prints as one line."""


class ConfigError(DriveError, ValueError):
    """A setting is unknown, out of range, or at odds with another."""


class SceneError(DriveError, ValueError):
    """A scene, or the file or folder meant to hold scenes, cannot be used."""


class FormatError(DriveError, ValueError):
    """A snapshot or checkpoint is damaged, too new, or made for something else."""


class MissingExtraError(DriveError, ImportError):
    """A feature needs a package that is not installed."""


class WorkerError(DriveError, RuntimeError):
    """A worker process ended before it had finished its work."""


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module}, which comes with the '{extra}' extra: "
            f"run pip install '.[{extra}]' in a clone of drive"
        ) from error
