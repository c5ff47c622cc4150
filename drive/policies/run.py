"""One run of some scenes, under one policy or two."""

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
from drive.policies.stage import SceneStage, StageLens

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
    """Worlds with so many `drivers` each, from their reset until each would restart.

    The rows of the first controller are scored: `episodes` gathers theirs as they end.
    """

    def __init__(
        self,
        env: Drive,
        controllers: Sequence[Controller],
        drivers: Sequence[int],
        stage: SceneStage | None = None,
    ) -> None:
        """`stage` plays `env`, if that is of the user's class."""
        self.stage, [first, *others] = stage, controllers
        self._joint = bool(others or (stage and not isinstance(first.lens, StageLens)))
        # The env's, with the kind of action that `act` gives.
        self.config = env._config.replace(action_type="continuous") if self._joint else env._config
        self.env, self.controllers, self.drivers = env, controllers, sum(drivers)
        self.scored: Flags = controllers[0].lens.rows.copy()
        self.episodes: list[Table] = []
        self.over = False  # Once it is, the env already shows the start of the next run.
        self._steps, self._lengths = 0, np.array([*map(env._config.steps_for, env.episode_lengths)])
        self._time_limits = set(self._lengths.tolist())
        self._first_rows = np.cumsum([0, *drivers[:-1]])
        self._world_of_row = np.repeat(np.arange(len(drivers)), drivers)
        self._finished = np.zeros(self.drivers, bool)
        self._playing = np.arange(env.num_agents) < self.drivers  # the rows of unfinished worlds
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

    def act(self) -> NDArray[Any]:
        """Every row's action."""
        if not self._joint:
            return self.controllers[0].act()
        return joint_actions([(each.lens, each.act()) for each in self.controllers])

    def move(self, actions: NDArray[Any]) -> None:
        """Step the env, and gather nothing."""
        if not self._joint:
            (self.stage or self.env).step(actions)
        elif self.stage:
            self.stage.step_together([each.lens for each in self.controllers], actions)
        else:
            step_together(self.env, [each.lens for each in self.controllers], actions)

    def step(self, actions: NDArray[Any]) -> Table | None:
        """Returns the statistics of all episodes that this step ended, with `row`, `id`, `type`."""
        env = self.env
        self.move(actions)
        self._steps += 1
        [rows] = ((env.terminals | env.truncations) & self._playing).nonzero()
        ended = self._gather(rows) if len(rows) else None
        if ended or self._steps in self._time_limits:
            self._leave_finished_worlds()
        return ended

    def _gather(self, rows: NDArray[np.intp]) -> Table:
        env = self.env
        ended = {key: values[rows] for key, values in env.episode_stats().items() if key != "scene"}
        self._finished[rows] = sum(ended[key] for key in self._final)
        agents = env.agent_state()
        ended |= {"row": rows, "id": agents["id"][rows], "type": agents["type"][rows]}
        if (scored := self.scored[rows]).all():
            self.episodes.append(ended)
        elif scored.any():
            self.episodes.append({key: values[scored] for key, values in ended.items()})
        return ended

    def _leave_finished_worlds(self) -> None:
        """The env restarts them, but they count no more and the policies are spared their rows."""
        done = np.logical_and.reduceat(self._finished, self._first_rows)
        done |= self._lengths <= self._steps
        self.over = bool(done.all())
        if not self.over and done.any():
            self._playing[: self.drivers] = ~done[self._world_of_row]
            for controller in self.controllers:
                controller.lens.rows &= self._playing

    def episodes_by_world(self) -> list[Table | None]:
        """The scored episodes of each world, or None if it had none."""
        if not self.episodes:
            return [None] * len(self._lengths)
        table = concatenate(self.episodes)
        worlds = self._world_of_row[table["row"]]
        places = (np.flatnonzero(worlds == world) for world in range(len(self._lengths)))
        return [{key: table[key][own] for key in table} if len(own) else None for own in places]

    def totals(self) -> dict[str, float]:
        """Each statistic, summed over the scored episodes so far."""
        if not self.episodes:
            raise SceneError(f"scene {self.env.scene_ids[0]!r}: {NO_ROOM}")
        return totals_of(concatenate(self.episodes))
