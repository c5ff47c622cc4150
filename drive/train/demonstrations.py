"""Watching a policy drive: what the learner would have seen, and what the policy did."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from drive._core import Rules
from drive.config.env import EnvConfig
from drive.env import Floats
from drive.env.lens import VIEW_SETTINGS, Lens
from drive.env.pool import Pool
from drive.env.sampler import World
from drive.policies.env_class import EnvClassLike
from drive.policies.load import BUILT_IN, load_policy
from drive.policies.playback import Player
from drive.policies.stage import StageLens
from drive.storage.checkpoint import policy_view

MAX_LOG_DISPLACEMENT = 0.2  # mean metres; a car that follows a possible log stays within 0.05
# Only logged drivers, from their start and nearly to their end, and unharmed by boxes that touch.
_FOLLOWING_LOGS = {
    "random_spawn": 0.0,
    "random_init_steps": 0,
    "traffic": "replay",
    "goal_radius": 0.5,
    "goal_behavior": "remove",
    "collision_behavior": "ignore",
    "offroad_behavior": "ignore",
}
_SCENES_WITHOUT_LOGS = 200  # in a row, after which the rest of a pool is taken to have none either
_MOST_STEPS = 1000  # of one scene
_ROWS_AT_ONCE = 200
_LAPSE_EVERY, _LONGEST_LAPSE = 6.0, 2.0  # seconds
_LAPSE_THROTTLE = 0.3  # as a continuous action


class Demonstrations(NamedTuple):
    observations: Floats
    actions: Floats  # continuous ones, whatever the learner's kind


_NOTHING = Demonstrations(np.empty((0, 0), np.float32), np.empty((0, 2), np.float32))


class _Lapses:
    """Now and then a car ignores its teacher's throttle, and speeds on.

    A good driver is never in trouble, so its clone would otherwise not learn to brake hard.
    """

    def __init__(self, rows: int, dt: float, random: np.random.Generator) -> None:
        self._left, self._dt, self._random = np.zeros(rows), dt, random

    def apply(self, actions: Floats) -> Floats:
        draws = self._random.random(len(self._left)) * _LAPSE_EVERY / self._dt
        self._left = np.where(draws < 1, draws * _LONGEST_LAPSE, self._left - self._dt)
        taken = actions.copy()
        taken[self._left > 0, 0] = _LAPSE_THROTTLE
        return taken


class Teacher:
    """The policy `name` on the scenes of `pool`. `replay` stands for the logged drivers."""

    def __init__(
        self, name: str, config: EnvConfig, pool: Pool, seed: int, env_class: EnvClassLike = None
    ) -> None:
        policy = load_policy(name)
        self._follows_logs = policy is BUILT_IN["replay"]
        self._has_lapses = policy in (BUILT_IN["idm"], BUILT_IN["pdm"])  # They cope with any state.
        self._random = np.random.default_rng(seed)
        self._view = policy_view(config)
        # It sees and acts in its own way, but has the learner's car.
        own = set(VIEW_SETTINGS) - {"dynamics_model", "conditioning"}
        settings = config.to_dict() | {"keep_final_observations": False, "num_threads": 1}
        settings["action_repeat"] = 1  # The built-in drivers choose for one tick.
        settings |= {key: value for key, value in policy.env_settings.items() if key in own}
        settings |= _FOLLOWING_LOGS if self._follows_logs else {}
        self._player = Player(policy, seed, settings, pool, env_class=env_class, watcher=self._view)

    def demonstrate(
        self, scenes: Sequence[str], samples: int, dtype: DTypeLike = np.float32
    ) -> Demonstrations:
        """Play each scene once, until there are so many samples. `dtype` is the observations'."""
        shown = []
        count = in_vain = 0
        waiting = iter(() if self._follows_logs and self._player.pool.generated else scenes)
        while count < samples and in_vain < _SCENES_WITHOUT_LOGS:
            if not (worlds := self._next_worlds(waiting, samples - count)):
                break
            played = self._play(worlds, dtype)
            shown += [played] if len(played.actions) else []
            count += len(played.actions)
            in_vain = 0 if len(played.actions) else in_vain + len(worlds)
        shown = shown or [_NOTHING]
        return Demonstrations(*(np.concatenate(parts) for parts in zip(*shown, strict=True)))

    def _next_worlds(self, scenes: Iterator[str], samples: int) -> list[World]:
        """Those to play in one env. It takes no more once they could give so many samples."""
        player, worlds, rows = self._player, [], 0
        rules = Rules(player.config)
        for scene in scenes:
            if isinstance(world := player.world_or_why_skipped(scene), str):
                continue
            worlds.append(world)
            rows += world.rows
            samples -= world.rows * rules.episode_length(world.map.log_frames)
            if samples <= 0 or rows >= _ROWS_AT_ONCE or not player.plays_together:
                break
        return worlds

    def _play(self, worlds: list[World], dtype: DTypeLike) -> Demonstrations:
        """The first episode of each driver."""
        run = self._player.start_worlds(worlds)
        env = run.env
        learner = StageLens(run.stage, self._view) if run.stage else Lens(env, self._view)
        teacher = Lens(env, vars(run.config))
        driving = np.arange(env.num_agents) < run.drivers
        agents, kept = env.agent_state(), driving.copy()
        strayed = np.zeros_like(driving)  # from a log, which shows that it has one
        steps: list[tuple[NDArray[np.intp], Floats, Floats]] = []
        lapses = _Lapses(env.num_agents, env.dt, self._random) if self._has_lapses else None
        while driving.any() and len(steps) < _MOST_STEPS:
            rows = np.flatnonzero(driving & env.masks)
            seen = (
                learner.observations().reshape(env.num_agents, -1)[rows].astype(dtype, copy=False)
            )
            actions = run.act()
            steps.append((rows, seen, teacher.as_continuous(actions)[rows]))
            run.move(lapses.apply(actions) if lapses else actions)
            ended = driving & (env.terminals | env.truncations)
            if self._follows_logs and ended.any():
                # After a jump in its log, the car brakes, reverses or circles to get back on it.
                stats = env.episode_stats()
                close = stats["log_displacement"] <= MAX_LOG_DISPLACEMENT
                kept[ended] = (close & (stats["completion_rate"] > 0))[ended]
                strayed[ended] = stats["log_displacement"][ended] > 0
            driving &= ~ended
        # Reading a scene takes longer than playing it.
        for index in np.unique(agents["world"][kept & ~strayed]) if self._follows_logs else ():
            own = agents["world"] == index
            kept[own] &= self._has_log(worlds[index].scene, agents["id"][own])
        if not steps:
            return _NOTHING
        rows, seen, actions = (np.concatenate(parts) for parts in zip(*steps, strict=True))
        sound = kept[rows]
        # A smaller jump asks for more than the car can do, for a moment. Full jerk is ordinary.
        if self._follows_logs and env.dynamics_model == "classic":
            sound &= np.abs(actions).max(axis=1) < 1
        return Demonstrations(seen[sound], actions[sound])

    def _has_log(self, scene: int, ids: NDArray[np.integer]) -> NDArray[np.bool_]:
        pool, start = self._player.pool, self._player.config.init_steps
        valid = pool.scene(scene).tracks.valid
        return np.isin(ids, np.flatnonzero(valid[:, start + 1 :].any(axis=1)))
