"""One run of a scene, under one policy or two."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drive._core import STATS_BY_TASK
from drive.env import Drive, Flags
from drive.env.lens import Lens, joint_actions, step_together
from drive.errors import SceneError
from drive.policies.policy import Act

Table = dict[str, NDArray[Any]]  # columns of equal length
NO_ROOM = "no driver found room to start"
POSE = ("x", "y", "z", "heading", "speed")


def concatenate(tables: Sequence[Table]) -> Table:
    return {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}


def totals_of(episodes: Table) -> dict[str, float]:
    """Each statistic, summed over these episodes."""
    keys = [key for key in STATS_BY_TASK["route"] if key in episodes]
    return {key: math.fsum(episodes[key].tolist()) for key in keys}


class Controller(NamedTuple):
    """A policy that has been started."""

    name: str
    lens: Lens  # what it observes, the kind of its actions, and the rows that it drives
    act: Act


class Run:
    """A world from its reset until it would restart.

    The rows of the first controller are scored: `episodes` gathers theirs as they end.
    """

    def __init__(self, env: Drive, controllers: Sequence[Controller], drivers: int) -> None:
        self.env, self.controllers, self.drivers = env, controllers, drivers
        self.scored: Flags = controllers[0].lens.rows
        self.episodes: list[Table] = []
        self._finished = np.zeros(drivers, bool)
        self._steps_left = env._config.steps_for(*env.episode_lengths)
        # What ends a row's part in the run. After any other end it starts a new life.
        self._final = [
            key
            for key, final in (
                ("n", env.goal_behavior in ("remove", "stop")),
                ("collision_rate", env.collision_behavior != "ignore"),
                ("offroad_rate", env.offroad_behavior != "ignore"),
            )
            if final
        ]

    @property
    def over(self) -> bool:
        """Once it is, the env already shows the start of the next run."""
        return not self._steps_left or bool(self._finished.all())

    def act(self) -> NDArray[Any]:
        """Every row's action, of the env's kind."""
        if len(self.controllers) == 1:
            return self.controllers[0].act()
        return joint_actions([(each.lens, each.act()) for each in self.controllers])

    def step(self, actions: NDArray[Any]) -> Table | None:
        """Returns the statistics of all episodes that this step ended, with `row`, `id`, `type`."""
        env = self.env
        if len(self.controllers) == 1:
            env.step(actions)
        else:
            step_together(env, [each.lens for each in self.controllers], actions)
        self._steps_left -= 1
        rows = np.flatnonzero(env.terminals | env.truncations)
        if not len(rows):
            return None
        ended = {key: values[rows] for key, values in env.episode_stats().items() if key != "scene"}
        self._finished[rows] = np.any([ended[key] for key in self._final], axis=0)
        agents = env.agent_state()
        ended |= {"row": rows, "id": agents["id"][rows], "type": agents["type"][rows]}
        if (scored := self.scored[rows]).any():
            self.episodes.append({key: values[scored] for key, values in ended.items()})
        return ended

    def totals(self) -> dict[str, float]:
        """Each statistic, summed over the scored episodes so far."""
        if not self.episodes:
            raise SceneError(f"scene {self.env.scene_ids[0]!r}: {NO_ROOM}")
        return totals_of(concatenate(self.episodes))
