"""Playing scenes once and whole. `eval` and `render` share this, so they show the same run."""

import copy
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drive._core import Rules
from drive.config.env import EnvConfig
from drive.config.fields import check_number
from drive.config.traffic import as_named
from drive.env import Drive, Flags
from drive.env.lens import VIEW_SETTINGS, Lens
from drive.env.pool import Pool, count_drivers, open_pool, why_no_drivers
from drive.env.sampler import World
from drive.env.traffic import with_traffic_read
from drive.errors import SceneError
from drive.policies.env_view import EnvView
from drive.policies.inputs import input_files
from drive.policies.load import BUILT_IN, PolicyLike, as_policy, drives_rows_apart, trained_view
from drive.policies.policy import Policy, settings_with
from drive.policies.run import Controller, Run
from drive.terminal.console import warn

# How training fills and refills its rows has no bearing on a scene that is played alone.
BATCHING = {
    "num_agents": 1,
    "resample_frequency": 0,
    "resample_episodes": 1,
    "resample_groups": 1,
    "stagger": False,
    "scene_weights": {},
}
# Each policy has these to itself. All other settings are rules, `conditioning` among them: it draws
# the world's rewards and vehicle limits, though a policy observes those in ranges of its own.
_OWN = (
    *(name for name in VIEW_SETTINGS if name != "conditioning"),
    *("observation_dtype", "keep_final_observations", "num_threads", "render_mode"),
)
_NO_RULES = (*_OWN, *BATCHING, "report_interval", "map_dir")
# An env that two policies share takes any action, and spends nothing on an observation of its own.
_SHARED: dict[str, Any] = {
    "action_type": "continuous",
    "observation": "vector",
    **dict.fromkeys(("max_partners", "max_roads", "max_controls"), 0),
}
_FEWEST_ROWS = 8


class Player:
    """A policy, a seed and settings. How a scene plays depends on these and on nothing else.

    With `others`, the policy drives the ego car alone, in the world that it would have had anyway.
    Policies and scenes are opened once: every env and worker uses those, whatever becomes of
    their paths.
    """

    def __init__(
        self,
        policy: PolicyLike,
        seed: int,
        settings: Mapping[str, Any],
        pool: Pool | None = None,
        others: PolicyLike | None = None,
        track_lanes: bool = False,
    ) -> None:
        """`track_lanes` is for a caller that observes lanes through a lens of its own."""
        self._track_lanes = track_lanes
        self.seed = check_number("seed", seed, int, 0)
        self.policy = as_policy(policy)
        self.others = None if others is None else as_policy(others)
        self.config = EnvConfig.from_mapping(settings_with(self.policy, settings) | BATCHING)
        self.settings = {key: getattr(self.config, key) for key in settings if key not in BATCHING}
        self.config = with_traffic_read(self.config)
        if self.others:
            _warn_of_unmet_wishes(self.others, self.config, settings)
        self._conditioning = self.config.conditioning  # the ranges that the policy observes in
        self.pool = open_pool(self.config) if pool is None else pool
        self._envs: dict[int, Drive] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_envs": {}}

    def stand_in(self, policy: PolicyLike) -> "Player":
        """Another policy in this one's place and under its rules. It sees and acts its own way."""
        player = copy.copy(self)
        player.policy = as_policy(policy)
        own = EnvConfig.from_mapping(
            {
                key: value
                for key, value in {**player.policy.env_settings, **self.settings}.items()
                if key in (*_OWN, "conditioning")
            }
        )
        player.config = self.config.replace(**{key: getattr(own, key) for key in _OWN})
        player._conditioning = own.conditioning
        _warn_of_unmet_wishes(player.policy, self.config, self.settings)
        return player

    def input_files(self) -> Iterator[Path]:
        return input_files([self.policy, self.others], vars(self.config))

    def why_skipped(self, scene: str) -> str | None:
        """None if the scene has a driver, and has not come up before."""
        world = self.world_or_why_skipped(scene)
        return world if isinstance(world, str) else None

    def world_or_why_skipped(self, scene: str) -> World | str:
        if self.pool.copy_of(self.pool.index(scene)) is not None:
            return "it is a copy of an earlier scene"
        world = self._world(scene, 0)
        return world if world.rows else why_no_drivers(world.map, self.config)

    def count_unrouted(self, scene: str) -> int:
        """The objects that would be drivers if their logs gave a route."""
        if self.config.task != "route":
            return 0
        map = self.pool.map(self.pool.index(scene))
        logged = self.config.replace(random_init_steps=0, random_spawn=0.0)
        with_goals = logged.replace(task="goal", init_steps=Rules(logged).start_frame(map, 0))
        return count_drivers(map, with_goals) - count_drivers(map, logged)

    def first_scene(self) -> str:
        """The first that has a driver; failing that, one whose `start` says why it has none."""
        return next((id for id in self.pool.ids if not self.why_skipped(id)), self.pool.ids[0])

    def time_limit(self, scene: str) -> int:
        """The most steps that a run of the scene can take."""
        frames = self.pool.scene(self.pool.index(scene)).tracks.steps
        return self.config.steps_for(Rules(self.config).episode_length(frames))

    @property
    def plays_together(self) -> bool:
        """Whether `start_worlds` may be given several, which then go just as each does alone."""
        return all(map(drives_rows_apart, filter(None, (self.policy, self.others))))

    def start(self, scene: str, repeat: int = 0) -> Run:
        """Begin a scene, which ends the run before. Each `repeat` has other random draws."""
        world = self._world(scene, repeat)
        if not world.rows:
            why = why_no_drivers(world.map, self.config)
            raise SceneError(f"scene {scene!r} has no controllable agent: {why}")
        return self.start_worlds([world])

    def start_worlds(self, worlds: list[World]) -> Run:
        drivers = [world.rows for world in worlds]
        rows = max(_FEWEST_ROWS, 1 << (sum(drivers) - 1).bit_length())  # so that few envs serve all
        seats = self._seats()
        if rows not in self._envs:
            self._envs[rows] = self._make_env(rows, seats)
        env, seed = self._envs[rows], worlds[0].seed
        env._open().reset_to(worlds, seed)
        shares = [np.ones(rows, bool)]
        if self.others:
            egos = self._ego_rows(env, worlds)
            shares = [egos, ~egos]
        controllers = []
        for (policy, settings), own_rows in zip(seats, shares, strict=True):
            lens = Lens(env, settings, own_rows)
            act = policy.start(EnvView(lens, policy.name), seed)
            controllers.append(
                Controller(policy.name, lens.with_settings(trained_view(policy)), act)
            )
        return Run(env, controllers, drivers)

    def _world(self, scene: str, repeat: int) -> World:
        """It has no rows if the scene has no driver."""
        index = self.pool.index(scene)
        map, seed = self.pool.map(index), self.scene_seed(self.pool.ids[index], repeat)
        return World(index, map, seed, Rules(self.config).count_drivers(map, seed, False), False)

    def _ego_rows(self, env: Drive, worlds: Sequence[World]) -> Flags:
        """In a world where no driver is the ego car, the first row stands in."""
        ids, egos, first = env.agent_state()["id"], np.zeros(env.num_agents, bool), 0
        for world in worlds:
            is_ego = ids[first : first + world.rows] == self.pool.scene(world.scene).ego_index
            egos[first + is_ego.argmax()] = True
            first += world.rows
        return egos

    def _seats(self) -> list[tuple[Policy, dict[str, Any]]]:
        """Each policy, with the settings by which it sees and acts."""
        if not self.others:
            return [(self.policy, vars(self.config) | {"conditioning": self._conditioning})]
        return [(each, _view_settings(each, self.settings)) for each in (self.policy, self.others)]

    def _make_env(self, rows: int, seats: list[tuple[Policy, dict[str, Any]]]) -> Drive:
        """It tracks lanes if anyone observes them, so that each sees what it would see alone."""
        views = (settings | dict(trained_view(policy)) for policy, settings in seats)
        lanes = self._track_lanes or any(view["observe_lanes"] for view in views)
        config = self.config.replace(num_agents=rows, map_dir=self.pool, observe_lanes=lanes)
        return Drive(**config.to_dict() | (_SHARED if self.others else {}))

    def scene_seed(self, scene: str, repeat: int = 0) -> int:
        key = zlib.crc32(scene.encode(errors="replace")), repeat
        return int(np.random.SeedSequence(self.seed, spawn_key=key).generate_state(1)[0])


def rules_of(config: EnvConfig) -> dict[str, Any]:
    """The settings that a score depends on, besides the policy's own and the path of the scenes."""
    rules = {key: value for key, value in vars(config).items() if key not in _NO_RULES}
    return copy.deepcopy(rules | {"traffic": as_named(config.traffic)})


def describe_rules(rules: Mapping[str, Any]) -> str:
    usual = rules_of(EnvConfig())
    changed = [f"{key} = {value!r}" for key, value in rules.items() if value != usual.get(key)]
    return "the default settings" + (f" except {', '.join(changed)}" if changed else "")


def _view_settings(policy: Policy, settings: Mapping[str, Any]) -> dict[str, Any]:
    """How a policy sees and acts beside another. The user's settings fill in what it leaves open.

    Built-ins can do with any, so there the user's go on top.
    """
    needed = {} if policy in BUILT_IN.values() else policy.env_settings
    return EnvConfig().to_dict() | {**policy.env_settings, **settings, **needed}


def _warn_of_unmet_wishes(guest: Policy, world: EnvConfig, settings: Mapping[str, Any]) -> None:
    """A world has one set of rules, in which the others and a baseline have no say."""
    for key, wish in guest.env_settings.items():
        if key in (*_OWN, *BATCHING, "conditioning", *settings):
            continue
        if (theirs := EnvConfig.check_value(key, wish)) != (ours := getattr(world, key)):
            warn(f"policy {guest.name} asks for {key} = {theirs!r}, but the world has {ours!r}")
