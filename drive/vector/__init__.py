"""Many envs behind PufferLib's vector protocol: in this process, in workers, or on Ray."""

import importlib
from typing import TYPE_CHECKING, Any, Literal

from drive.env import Drive
from drive.errors import ConfigError

if TYPE_CHECKING:
    from drive.vector.base import Vector

__all__ = ["make_vec"]

# Imported on demand, as they import more of PufferLib where it is installed.
_BACKENDS = {
    "serial": ("drive.vector.serial", "Serial"),
    "multiprocessing": ("drive.vector.processes", "Multiprocessing"),
    "ray": ("drive.vector.actors", "Ray"),
}


def make_vec(
    num_envs: int,
    backend: Literal["serial", "multiprocessing", "ray"] = "serial",
    num_workers: int | None = None,
    batch_size: int | None = None,
    seed: int | None = 0,
    first_stream: int = 0,
    *,
    env_class: type[Drive] | str = Drive,
    **env_kwargs: Any,
) -> "Vector":
    """Env `i` is `env_class(seed=seed, stream=first_stream + i, **env_kwargs)` on every back end.

    `env_class` is `Drive` or a subclass, which may be named as `module:Class` or `file.py:Class`.
    `num_workers` defaults to one per core, and at most one per env. With a `batch_size` (in
    envs) below `num_envs`, batches take turns, and the others step while the caller holds one.
    """
    if not isinstance(backend, str) or backend not in _BACKENDS:
        choices = ", ".join(map(repr, _BACKENDS))
        raise ConfigError(f"backend must be one of {choices}, not {backend!r}")
    if "stream" in env_kwargs:
        raise ConfigError("a vector gives each env its own stream: pass first_stream, not stream")
    if "env_kwargs" in env_kwargs:  # as PufferLib's own `make` takes them
        raise ConfigError("pass the env's settings as keywords: make_vec(..., **env_kwargs)")
    module, name = _BACKENDS[backend]
    vector = getattr(importlib.import_module(module), name)
    return vector(num_envs, num_workers, batch_size, seed, first_stream, env_class, env_kwargs)
