"""The arrays that the core writes into, and the actions that it reads."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drive._core import REWARD_TERMS
from drive.config.env import EnvConfig
from drive.errors import ConfigError

CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector store straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def make_buffers(
    config: EnvConfig, observation_size: int, given: Mapping[str, Any] | None
) -> dict[str, NDArray[Any]]:
    """All buffers of an env: the caller's if `given` (PufferLib's `buf`), else new ones."""
    rows = config.num_agents
    discrete = config.action_type == "discrete"
    shared: dict[str, tuple[tuple[int, ...], Any]] = {
        "observations": ((rows, observation_size), config.row_dtype),
        "rewards": ((rows,), np.float32),
        "terminals": ((rows,), np.bool_),
        "truncations": ((rows,), np.bool_),
        "masks": ((rows,), np.bool_),
        "actions": ((rows,), np.int32) if discrete else ((rows, 2), np.float32),
    }
    wanted = shared | {"reward_terms": ((rows, len(REWARD_TERMS)), np.float32)}
    if config.keep_final_observations:
        wanted["final_observations"] = shared["observations"]
    if given is not None and not isinstance(given, Mapping):
        raise ConfigError(f"buf must be a dict of arrays, not {type(given).__name__}")

    buffers: dict[str, NDArray[Any]] = {}
    for name, (shape, dtype) in wanted.items():
        if given is None or (name not in shared and name not in given):
            buffers[name] = aligned_zeros(shape, dtype)
            continue
        array = _checked(name, given.get(name), shape, np.dtype(dtype))
        for other, earlier in buffers.items():
            if np.may_share_memory(array, earlier):
                raise ConfigError(f"buf[{name!r}] overlaps buf[{other!r}]")
        buffers[name] = array
    return buffers


def _checked(name: str, array: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    if not isinstance(array, np.ndarray):
        raise ConfigError(f"buf[{name!r}] must be a NumPy array, not {type(array).__name__}")
    if name == "actions" and array.size == np.prod(shape):
        return array  # only ever handed back to `step`, which checks it
    if array.shape != shape or array.dtype != dtype:
        raise ConfigError(
            f"buf[{name!r}] must be {dtype} of shape {shape}, not {array.dtype} of {array.shape}"
        )
    if not (array.flags.c_contiguous and array.flags.aligned and array.flags.writeable):
        raise ConfigError(f"buf[{name!r}] must be contiguous, aligned and writable")
    return array


def as_actions(actions: ArrayLike, rows: int, discrete: bool) -> NDArray[Any]:
    """Actions as the core takes them: int64 [rows] or float32 [rows, 2]. It checks their range."""
    try:
        array = np.asarray(actions)
    except ValueError as error:
        raise ValueError(f"actions must form an array: {error}") from None
    if discrete:
        if array.shape != (rows,) and array.shape != (rows, 1):
            raise ValueError(f"actions must have shape ({rows},) or ({rows}, 1), not {array.shape}")
        if array.dtype.kind not in "iu":
            floats = array if array.dtype.kind == "f" else np.empty(0)
            odd = np.flatnonzero(np.isinf(floats) | (floats != np.floor(floats)))
            where = f" (row {odd[0]} has {array.flat[odd[0]]})" if len(odd) else ""
            raise ValueError(f"discrete actions must be integers, not {array.dtype}{where}")
        return np.ascontiguousarray(array, np.int64).reshape(rows)
    if array.shape != (rows, 2):
        raise ValueError(f"actions must have shape ({rows}, 2), not {array.shape}")
    if array.dtype.kind not in "fiu":
        raise ValueError(f"continuous actions must be numbers, not {array.dtype}")
    if array.dtype == np.float32:
        return np.ascontiguousarray(array)
    with np.errstate(over="ignore"):  # the core names the row
        return np.ascontiguousarray(array, np.float32)
