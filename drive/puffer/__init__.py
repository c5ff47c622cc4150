"""PufferLib's native protocol, with or without PufferLib."""

import contextlib
import importlib
import io
import os
import signal
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING

from drive.errors import MissingExtraError


@contextlib.contextmanager
def _without_side_effects() -> Iterator[None]:
    """Importing PufferLib links `resources` into the current folder and prints Gym's notice.

    Its trainer also takes over Ctrl-C, to exit at once as if all had gone well.
    """
    symlink, on_ctrl_c = os.symlink, signal.getsignal(signal.SIGINT)
    os.symlink = lambda *args, **kwargs: None
    try:
        with (
            warnings.catch_warnings(),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            yield
    finally:
        os.symlink = symlink
        if signal.getsignal(signal.SIGINT) is not on_ctrl_c:
            signal.signal(signal.SIGINT, on_ctrl_c)


def import_pufferlib(module: str = "pufferlib") -> ModuleType:
    """Import PufferLib or one of its modules quietly, or say how to get it."""
    try:
        with _without_side_effects():
            imported = importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs PufferLib 3.0.0 ({error}): run drive install-training"
        ) from error
    if module == "pufferlib.pufferl":
        # It takes nvcc on PATH as proof of a GPU kernel, which a build without a GPU lacks.
        has_kernel = imported.torch._C._dispatch_has_kernel_for_dispatch_key
        vars(imported)["ADVANTAGE_CUDA"] = has_kernel("pufferlib::compute_puff_advantage", "CUDA")
    return imported


def _env_base() -> type:
    try:
        return getattr(import_pufferlib(), "PufferEnv", object)  # version 4 has none
    except MissingExtraError:
        return object


if TYPE_CHECKING:
    EnvBase = object
else:
    EnvBase = _env_base()
