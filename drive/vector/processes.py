"""The back end whose workers are local processes that write into shared memory."""

import ctypes
import functools
import math
from contextlib import ExitStack
from multiprocessing.sharedctypes import RawArray
from typing import Any

import numpy as np

from drive.env.buffers import CACHE_LINE
from drive.vector.base import Vector, describe
from drive.vector.puffer_classes import PufferMultiprocessing
from drive.vector.recipe import ArrayTypes, Buffers, Recipe
from drive.vector.shard import Shard
from drive.workers.outcome import Reply
from drive.workers.processes import Team


class _SharedBuffers:
    """A vector's buffers, in a form that can be handed to a process as it starts."""

    def __init__(self, types: ArrayTypes) -> None:
        self._types = types
        self._blocks = {
            name: RawArray(ctypes.c_uint8, math.prod(shape) * dtype.itemsize + CACHE_LINE)
            for name, (shape, dtype) in types.items()
        }

    def arrays(self) -> Buffers:
        arrays: Buffers = {}
        for name, (shape, dtype) in self._types.items():
            # Mappings start on a page, so every process finds the same offset.
            offset = -ctypes.addressof(self._blocks[name]) % CACHE_LINE
            memory = memoryview(self._blocks[name])
            arrays[name] = np.frombuffer(memory, dtype, math.prod(shape), offset).reshape(shape)
        return arrays


def _build_shard(recipe: Recipe, ids: range, shared: _SharedBuffers) -> Shard:
    return Shard(recipe, ids, recipe.view(shared.arrays(), ids))


class Multiprocessing(Vector, PufferMultiprocessing):
    """`processes` lists the workers. They start by `multiprocessing`'s current start method."""

    def _start(self, resources: ExitStack) -> Buffers:
        shared = _SharedBuffers(self._recipe.array_types(self.num_environments))
        team = Team()
        resources.callback(team.close)
        self._workers = [
            team.start(describe(ids), functools.partial(_build_shard, self._recipe, ids), shared)
            for ids in self._shards
        ]
        self.processes = [worker.process for worker in self._workers]
        return shared.arrays()

    def _submit(self, worker: int, method: str, ids: Any, *args: Any) -> Reply:
        return self._workers[worker].submit(method, ids, *args, small=method == "step")
