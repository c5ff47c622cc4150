"""Where each object of an evaluation went, as one table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.files import PathLike, atomic_write
from drive.policies.run import POSE, Run, Table, concatenate

VERSION = 1
_COLUMNS = ("id", *POSE, "collided", "offroad")


class Tracer:
    """Gathers the objects' states at the start of one run, and after each of its steps."""

    def __init__(self, run: Run, source_ids: NDArray[Any]) -> None:
        self._run, self._env, self._source_ids = run, run.env, source_ids
        self._steps: list[Table] = []
        self._row_ids = run.env.agent_state()["id"][: run.drivers]
        self._add(run.env.masks)

    def after_step(self) -> None:
        env = self._env
        rows = env.terminals | env.truncations
        if not self._run.over:  # or the masks are those of the next run
            rows |= env.masks
        self._add(rows)

    def _add(self, rows: NDArray[np.bool_]) -> None:
        agents = self._env.agent_state()  # which keeps the last state of an episode
        parts = [{name: agents[name][rows] for name in _COLUMNS}]
        if not self._run.over:
            objects = self._env.state()
            rest = ~np.isin(objects["id"], parts[0]["id"])
            parts.append({name: objects[name][rest] for name in _COLUMNS})
        table = concatenate(parts)
        self._steps.append(table | {"step": np.full(len(table["id"]), len(self._steps), np.int32)})

    def table(self) -> Table:
        """Object by object, in the order of time."""
        table, run = concatenate(self._steps), self._run
        table["source_id"] = source_ids_of(table["id"], self._source_ids)
        table["driver"] = np.isin(table["id"], self._row_ids)
        table["scored"] = np.isin(table["id"], self._row_ids[run.scored[: run.drivers]])
        order = np.argsort(table["id"], kind="stable")
        return {name: values[order] for name, values in table.items()}


def source_ids_of(ids: NDArray[Any], source_ids: NDArray[Any]) -> NDArray[Any]:
    """Spawned drivers are numbered on from the logged objects, and have -1."""
    return np.append(source_ids, -1).astype(np.int64)[np.minimum(ids, len(source_ids))]


def write_trajectories(path: PathLike, by_scene: Mapping[str, Table]) -> None:
    sizes = [len(table["id"]) for table in by_scene.values()]
    arrays: dict[str, Any] = concatenate(list(by_scene.values())) | {
        "version": np.array(VERSION),
        "scene_ids": np.array(list(by_scene)),
        "scene": np.repeat(np.arange(len(sizes), dtype=np.int32), sizes),
    }
    with atomic_write(path) as file:
        np.savez(file, **arrays)
