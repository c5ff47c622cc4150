"""The back end whose workers are Ray actors. With no shared memory, rows travel as messages."""

import functools
import pickle
from collections import deque
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.vector.base import Vector, describe
from drive.vector.puffer_classes import PufferRay
from drive.vector.recipe import Buffers, Recipe
from drive.vector.shard import Shard
from drive.workers.actors import Team, attempt_on_ray, dumps_for_ray
from drive.workers.outcome import Outcome, Reply, unwrap
from drive.workers.ray_runtime import cluster_cpus, connect

Patches = dict[str, tuple[Any, NDArray[Any]]]  # by array: which rows, and their new values
_REWRITING = ("reset", "step", "restore", "set_state")


class _RemoteShard:
    """A shard with buffers of its own. Each outcome comes with the rows that have changed."""

    def __init__(self, recipe: Recipe, ids: range) -> None:
        self._recipe, self._first = recipe, ids.start
        self._buffers = recipe.allocate(len(ids))
        self._shard = Shard(recipe, ids, self._buffers)

    def step(self, ids: range, actions: NDArray[Any]) -> tuple[Outcome, Patches]:
        rows = self._recipe.view(self._buffers, ids, self._first)
        rows.pop("actions")[:] = actions
        truncated_before = rows["truncations"].copy()
        outcome = attempt_on_ray(lambda ids: dumps_for_ray(self._shard.step(ids)), ids)
        which: dict[str, Any] = dict.fromkeys(rows, slice(None))
        if "final_observations" in rows:  # large, and zero in all but truncated rows
            which["final_observations"] = truncated_before | rows["truncations"]
        return outcome, {name: (which[name], rows[name][which[name]]) for name in rows}

    def each(self, ids: list[int], method: str, *args: Any) -> tuple[Outcome, Patches]:
        span = _span(ids)
        rows = {} if method == "read" else self._recipe.view(self._buffers, span, self._first)
        before = {name: array.copy() for name, array in rows.items()}
        work = functools.partial(self._shard.each, ids, method, *args)
        outcome = attempt_on_ray(lambda work: dumps_for_ray(work()), work)
        # The caller may have changed its rows in place, so those that are rewritten always go.
        rewrites = outcome[1] is None and (args[0] if method == "call" else method) in _REWRITING
        patches: Patches = {}
        for name, array in rows.items():
            which = _differing_rows(before[name], array)
            if rewrites and name != "actions":
                which |= np.isin(span, ids).repeat(len(array) // len(span))
            patches[name] = which, array[which]
        return outcome, patches

    def close(self) -> None:
        self._shard.close()


def _span(ids: Any) -> range:
    return range(min(ids, default=0), max(ids, default=-1) + 1)


def _differing_rows(old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
    bits = f"u{old.itemsize}"  # so that -0.0 differs from 0.0
    return np.any(old.view(bits) != new.view(bits), axis=tuple(range(1, old.ndim)))


class Ray(Vector, PufferRay):
    """`envs` lists the actors. They live on the Ray that `connect` finds or starts."""

    def _worker_count(self, wanted: int | None, resources: ExitStack) -> int:
        self.ray = resources.enter_context(connect())
        return int(wanted or min(self.num_environments, cluster_cpus(self.ray)))

    def _start(self, resources: ExitStack) -> Buffers:
        team = Team(self.ray)
        resources.callback(team.close)
        self._workers = [
            team.start(describe(ids), functools.partial(_RemoteShard, self._recipe, ids))
            for ids in self._shards
        ]
        self.envs = [worker.actor for worker in self._workers]
        self._under_way: list[deque[Reply]] = [deque() for _ in self._workers]
        return self._recipe.allocate(self.num_environments)

    def _submit(self, worker: int, method: str, ids: Any, *args: Any) -> Reply:
        rows = self._recipe.view(self._buffers, _span(ids))
        if method == "step":
            args = (rows["actions"],)
        message = self._workers[worker].submit(method, ids, *args)
        under_way = self._under_way[worker]

        @functools.cache
        def arrive() -> Outcome:
            try:
                outcome, patches = message()
            except Exception as error:  # for the reply that it belongs to, not for a later one
                return None, error
            for name, (which, values) in patches.items():
                rows[name][which] = values
            return outcome

        def reply() -> Any:
            while arrive in under_way:  # in order, or a step in flight would undo a later call
                under_way[0]()
                under_way.popleft()
            return pickle.loads(unwrap(arrive()))

        under_way.append(arrive)
        return reply
