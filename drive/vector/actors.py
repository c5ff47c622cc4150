"""The back end whose workers are Ray actors, which may live on other machines."""

import weakref
from contextlib import ExitStack
from types import ModuleType
from typing import Any

from drive.errors import WorkerError
from drive.vector.base import Reply, Vector, puffer_vector
from drive.vector.shard import Buffers, Recipe, Shard
from drive.workers.outcome import attempt, unwrap
from drive.workers.ray_runtime import connect


class _Actor:
    """A shard with buffers of its own. Actions come, and results go, as messages."""

    def perform(self, method: str, *args: Any) -> Any:
        return attempt(lambda args: getattr(self, f"_{method}")(*args), args)

    def _build(self, ids: range, recipe: Recipe) -> None:
        self._recipe, self._first = recipe, ids.start
        self._buffers = recipe.allocate(len(ids))
        self._shard = Shard(recipe, ids, self._buffers)
        self._read, self._assign = self._shard.read, self._shard.assign

    def _reset(self, ids: range, seed: int | None, options: Any) -> tuple[None, Buffers]:
        self._shard.reset(ids, seed, options)
        return None, _packed(self._rows(ids))

    def _step(self, ids: range, actions: Any) -> tuple[Any, Buffers]:
        rows = self._rows(ids)
        rows["actions"][:] = actions
        return self._shard.step(ids), _packed(rows)

    def _rows(self, ids: range) -> Buffers:
        return self._recipe.view(self._buffers, ids, self._first)


def _packed(rows: Buffers) -> Buffers:
    """What is worth sending. Final observations are large, and zero in all but truncated rows."""
    packed = {name: array for name, array in rows.items() if name != "actions"}
    if "final_observations" in rows:
        packed["final_observations"] = rows["final_observations"][rows["truncations"]]
    return packed


def _unpack(packed: Buffers, rows: Buffers) -> None:
    for name, values in packed.items():
        if name == "final_observations":
            rows[name][:] = 0
            rows[name][packed["truncations"]] = values
        else:
            rows[name][:] = values


def _kill(ray: ModuleType, actors: list[Any], job: str | None) -> None:
    if _job(ray) == job:
        for actor in actors:
            ray.kill(actor)


def _job(ray: ModuleType) -> str | None:
    """Which connection to Ray is open. Without one, most calls would start a new cluster."""
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return f"{context.gcs_address} {context.get_job_id()}"


class Ray(Vector, puffer_vector.Ray):  # type: ignore[name-defined]
    """`envs` lists the actors. They live on the Ray that `connect` finds or starts."""

    def _worker_count(self, wanted: int | None, resources: ExitStack) -> int:
        self.ray = resources.enter_context(connect())
        cpus = max(1, int(self.ray.cluster_resources().get("CPU", 1)))
        return int(wanted or min(self.num_environments, cpus))

    def _start(self, resources: ExitStack) -> Buffers:
        # No CPU is reserved: otherwise more workers than CPUs would wait for ever.
        actor = self.ray.remote(num_cpus=0, scheduling_strategy="SPREAD")(_Actor)
        self.envs = [actor.remote() for _ in self._shards]
        self._job = _job(self.ray)
        resources.callback(_kill, self.ray, self.envs, self._job)
        for reply in [
            self._submit(worker, "build", ids, self._recipe)
            for worker, ids in enumerate(self._shards)
        ]:
            reply()
        return self._recipe.allocate(self.num_environments)

    def _submit(self, worker: int, method: str, ids: Any, *args: Any) -> Reply:
        self._check_connected()
        rows = self._recipe.view(self._buffers, ids) if method in ("reset", "step") else None
        if rows and method == "step":
            args = (rows["actions"],)
        reference = self.envs[worker].perform.remote(method, ids, *args)
        vector = weakref.proxy(self)  # a queued reply must not keep a dropped vector alive

        def reply() -> Any:
            result = unwrap(vector._fetch(worker, reference))
            if rows is None:
                return result
            _unpack(result[1], rows)
            return result[0]

        return reply

    def _fetch(self, worker: int, reference: Any) -> Any:
        self._check_connected()
        try:
            return self.ray.get(reference)
        except self.ray.exceptions.RayError as error:
            ids = self._shards[worker]
            raise WorkerError(
                f"the Ray worker for envs {ids[0]} to {ids[-1]} died, so the vector is closed"
            ) from error

    def _check_connected(self) -> None:
        if _job(self.ray) != self._job:
            raise WorkerError("Ray was shut down, so the vector is closed")
