"""The back end that steps every env in the caller's process."""

from contextlib import ExitStack
from typing import Any

from drive.vector.base import Reply, Vector, puffer_vector
from drive.vector.shard import Buffers, Shard


class Serial(Vector, puffer_vector.Serial):  # type: ignore[name-defined]
    """`envs` lists the envs themselves, and `driver_env` is the first."""

    def _worker_count(self, wanted: int | None, resources: ExitStack) -> int:
        return 1

    def _start(self, resources: ExitStack) -> Buffers:
        buffers = self._recipe.allocate(self.num_environments)
        self._shard = Shard(self._recipe, self._shards[0], buffers)
        resources.callback(self._shard.close)
        self.envs = list(self._shard.envs.values())
        self.driver_env.close()
        self.driver_env = self.envs[0]
        return buffers

    def _submit(self, worker: int, method: str, ids: Any, *args: Any) -> Reply:
        result = getattr(self._shard, method)(ids, *args)
        return lambda: result
