"""The errors that this package raises, and the import of optional dependencies."""

import importlib
import importlib.util
import shlex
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
    """Import an optional dependency, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module}, which comes with the '{extra}' extra: "
            f"run {_install_command(extra)}"
        ) from error


def _install_command(extra: str) -> str:
    """Names the extra's packages, as drive is on no index and the user may have no clone."""
    from importlib import metadata  # slow to import

    packages = [
        line.partition(";")[0].strip()
        for installed in metadata.distributions(name="drive-sim")
        for line in installed.requires or []
        if line.endswith(f'extra == "{extra}"')
    ]
    pip = "pip" if importlib.util.find_spec("pip") else "uv pip"
    # Only a clone that was never installed has no record of its extras.
    return f"{pip} install {shlex.join(dict.fromkeys(packages or [f'.[{extra}]']))}"
