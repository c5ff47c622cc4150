"""Playing one scene once and whole. `eval` and `render` share this, so they show the same run."""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.config.fields import check_number
from drive.env import Drive
from drive.env.pool import Pool, count_drivers, open_pool, why_no_drivers
from drive.errors import SceneError
from drive.policies.inputs import input_files
from drive.policies.load import BUILT_IN, Act, Policy, load_policy
from drive.system.files import user_path

# A built-in's name or a run's folder, a `Policy`, or a function from observations to actions.
PolicyLike = str | Path | Policy | Callable[[NDArray[np.float32]], NDArray[Any]]
Table = dict[str, NDArray[Any]]  # columns of equal length

# How training fills and refills its rows has no bearing on a scene that is played alone.
BATCHING = {
    "num_agents": 1,
    "resample_frequency": 0,
    "resample_groups": 1,
    "stagger": False,
    "scene_weights": {},
}
NO_ROOM = "no driver found room to start"
POSE = ("x", "y", "z", "heading", "speed")
_FEWEST_ROWS = 8


def concatenate(tables: Sequence[Table]) -> Table:
    return {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}


class Run:
    """A world from its reset until it would restart. `episodes` gathers those that ended."""

    def __init__(self, env: Drive, act: Act, drivers: int) -> None:
        self.env, self.act, self.drivers = env, act, drivers
        self.episodes: list[Table] = []
        self._finished = np.zeros(drivers, bool)
        self._steps_left = env.episode_length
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

    def step(self, actions: NDArray[Any]) -> Table | None:
        """Returns the statistics of the episodes that this step ended, with `row` and `id`."""
        _, _, terminals, truncations, _ = self.env.step(actions)
        self._steps_left -= 1
        rows = np.flatnonzero(terminals | truncations)
        if not len(rows):
            return None
        stats = self.env.episode_stats().items()
        ended = {key: values[rows] for key, values in stats if key != "scene"}
        self._finished[rows] = np.any([ended[key] for key in self._final], axis=0)
        self.episodes.append(ended | {"row": rows, "id": self.env.agent_state()["id"][rows]})
        return self.episodes[-1]

    def totals(self) -> dict[str, float]:
        """Each statistic, summed over the episodes so far."""
        if not self.episodes:
            raise SceneError(f"scene {self.env.scene_ids[0]!r}: {NO_ROOM}")
        keys = (key for key in self.episodes[0] if key not in ("world", "row", "id"))
        columns = {key: np.concatenate([ended[key] for ended in self.episodes]) for key in keys}
        return {key: math.fsum(values.tolist()) for key, values in columns.items()}


class Player:
    """A policy, a seed and settings. How a scene plays depends on these and on nothing else.

    It can be sent to another process, which loads the policy for itself. The scenes are opened
    once: every env and worker uses that pool, whatever becomes of the path.
    """

    def __init__(
        self, policy: PolicyLike, seed: int, settings: Mapping[str, Any], pool: Pool | None = None
    ) -> None:
        self.seed = check_number("seed", seed, int, 0)
        self.policy = _as_policy(policy)
        self.policy_source = _from_anywhere(policy)
        self.config = EnvConfig.from_mapping({**self.policy.env_settings, **settings, **BATCHING})
        self.settings = {key: getattr(self.config, key) for key in settings if key not in BATCHING}
        self.pool = open_pool(self.config) if pool is None else pool
        self._envs: dict[int, Drive] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Player, (self.policy_source, self.seed, self.settings, self.pool)

    def input_files(self) -> Iterator[Path]:
        return input_files([self.policy_source], self.config.map_dir)

    def why_skipped(self, scene: str) -> str | None:
        """None if the scene has a driver, and has not come up before."""
        if self.pool.copy_of(self.pool.index(scene)) is not None:
            return "it is a copy of an earlier scene"
        map = self.pool.map(self.pool.index(scene))
        return None if count_drivers(map, self.config) else why_no_drivers(map, self.config)

    def first_scene(self) -> str:
        """The first that has a driver; failing that, one whose `start` says why it has none."""
        return next((id for id in self.pool.ids if not self.why_skipped(id)), self.pool.ids[0])

    def start(self, scene: str, repeat: int = 0) -> Run:
        """Begin a scene, which ends the run before. Each `repeat` has other random draws."""
        index = self.pool.index(scene)
        most = count_drivers(self.pool.map(index), self.config)
        if not most:
            why = why_no_drivers(self.pool.map(index), self.config)
            raise SceneError(f"scene {scene!r} has no controllable agent: {why}")
        if self.config.random_init_steps or self.config.random_spawn:  # the draw decides who drives
            most = max(self.config.max_agents_per_world, len(self.pool.scene(index).tracks))
        # A network's rounding can depend on its batch size, so the scene alone decides that.
        rows = max(_FEWEST_ROWS, 1 << (most - 1).bit_length())
        if rows not in self._envs:
            config = self.config.replace(num_agents=rows, map_dir=self.pool)
            self._envs[rows] = Drive(**config.to_dict())
        env = self._envs[rows]
        seed = self.scene_seed(scene, repeat)
        env.reset(seed=seed, options={"scenes": [scene]})
        drivers = int((env.episode_stats()["world"] == 0).sum())
        return Run(env, self.policy.start(env, seed), drivers)

    def scene_seed(self, scene: str, repeat: int = 0) -> int:
        key = zlib.crc32(scene.encode(errors="replace")), repeat
        return int(np.random.SeedSequence(self.seed, spawn_key=key).generate_state(1)[0])


def _as_policy(policy: PolicyLike) -> Policy:
    if isinstance(policy, Policy):
        return policy
    if isinstance(policy, str | Path):
        return load_policy(str(policy))
    name = getattr(policy, "__name__", type(policy).__name__)
    return Policy(name, lambda env, seed: lambda: policy(env.observations))


def _from_anywhere(policy: PolicyLike) -> PolicyLike:
    """A run's folder as an absolute path, since workers and readers of a report are elsewhere."""
    if not isinstance(policy, str | Path) or policy in (*BUILT_IN, "pretrained"):
        return policy
    return str(user_path(policy).absolute())
