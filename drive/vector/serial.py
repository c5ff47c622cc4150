"""The back end that steps every env in the caller's process."""

import copy
from contextlib import ExitStack
from typing import Any

from drive.vector.base import Vector
from drive.vector.puffer_classes import PufferSerial
from drive.vector.recipe import Buffers
from drive.vector.shard import Shard
from drive.workers.outcome import Reply


class Serial(Vector, PufferSerial):
    """`envs` lists the envs themselves, and `driver_env` is the first."""

    def _worker_count(self, wanted: int | None, resources: ExitStack) -> int:
        return 1

    def _start(self, resources: ExitStack) -> Buffers:
        self._close_twin()
        buffers = self._recipe.allocate(self.num_environments)
        self._shard = Shard(self._recipe, self._shards[0], buffers)
        resources.callback(self._shard.close)
        self.envs = self._shard.envs
        self.driver_env = self.envs[0]
        return buffers

    def _submit(self, worker: int, method: str, ids: Any, *args: Any) -> Reply:
        result = getattr(self._shard, method)(ids, *args)
        if method != "step":
            result = [copy.deepcopy(each) for each in result]  # as from a worker
        return lambda: result
