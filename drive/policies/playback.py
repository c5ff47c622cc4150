"""Playing scenes once and whole. `eval` and `render` share this, so they show the same run."""

import contextlib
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
from drive.env.timing import MOST_TICKS
from drive.env.traffic import on_plain_drive, with_traffic_read
from drive.errors import ConfigError, SceneError
from drive.policies.env_class import EnvClassLike, load_env_class, subclass_of
from drive.policies.env_view import EnvView
from drive.policies.inputs import input_files
from drive.policies.load import (
    BUILT_IN,
    PolicyLike,
    as_policy,
    drives_rows_apart,
    had_env_class,
    trained_behind,
    trained_view,
)
from drive.policies.policy import Policy, settings_with
from drive.policies.run import Controller, Run
from drive.policies.stage import SceneStage, StageLens
from drive.storage.checkpoint import policy_view
from drive.terminal.console import warn

# How training fills and refills its rows has no bearing on a scene that is played alone.
BATCHING = {
    "num_agents": 1,
    "resample_frequency": 0,
    "resample_episodes": 1,
    "resample_groups": 1,
    "stagger": False,
    "scene_weights": {},
    "incident_retries": 0,
}
# Each policy has these to itself. All other settings are rules, `conditioning` among them: it draws
# the world's rewards and vehicle limits, though a policy observes those in ranges of its own.
_OWN = (
    *(name for name in VIEW_SETTINGS if name != "conditioning"),
    *("observation_dtype", "keep_final_observations", "num_threads", "render_mode"),
)
_ACTING = ("dynamics_model", "action_type")
_NO_RULES = (*_OWN, *BATCHING, "report_interval", "map_dir")
# An env that two policies share takes any action, and spends nothing on an observation of its own.
_SHARED: dict[str, Any] = {
    "action_type": "continuous",
    "observation": "vector",
    "observe_route": False,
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
        env_class: EnvClassLike = None,
        watcher: Mapping[str, Any] | None = None,
    ) -> None:
        """`watcher` is the view of a caller that observes the policy's rows for itself."""
        self._watcher = watcher or {}
        self.env_class = load_env_class(env_class)
        self.subclass = subclass_of(self.env_class)
        if self.env_class and not self.subclass:
            settings = on_plain_drive(settings)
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
        self._stage: SceneStage | None = None
        self._asked = self.config  # of the user's class, which may change some of it
        self._others_view = self._view_of_others_on_class()
        self._meet_env_class()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_envs": {}, "_stage": None}

    def _view_of_others_on_class(self) -> dict[str, Any] | None:
        """None unless they were trained on a class, or are the user's code with the policy's view.

        The rest see and act as on plain `Drive`, like the traffic.
        """
        if not (self.subclass and self.others) or self.others in BUILT_IN.values():
            return None
        view = policy_view(EnvConfig.from_mapping(_view_settings(self.others, self.settings)))
        if trained := trained_behind(self.others):
            return view if trained.meta.env_class else None
        return view if view == policy_view(self.config) else None

    def _meet_env_class(self) -> None:
        """Refuse at once what cannot be played on it, and take on the settings that it changes."""
        for policy in filter(None, (self.policy, self.others)):
            if trained := trained_behind(policy):
                trained.check_class_named(self.env_class is not None)
        if not self.subclass:
            return
        own = policy_view(self._stage_config())
        for key, theirs in (self._others_view or {}).items():
            if theirs != own[key]:
                raise ConfigError(
                    f"{self.subclass.label} shows all its rows alike, but the others have "
                    f"{key} = {theirs!r} and policy {self.policy.name} has {own[key]!r}"
                )
        with contextlib.closing(self._new_stage([], _FEWEST_ROWS, self.seed)) as stage:
            asked, made = vars(self._stage_config()), vars(stage.env._config)
            changed = {key: made[key] for key in rules_of(self._asked) if made[key] != asked[key]}
            self.config = self._asked.replace(**changed)
            for (policy, _), lens in zip(self._seats(), self._lenses(stage, None), strict=True):
                if trained_behind(policy) and isinstance(lens, StageLens):  # It checks the view.
                    policy.start(EnvView(lens, policy.name, True), self.seed)

    def stand_in(self, policy: PolicyLike, past_class: bool = False) -> "Player":
        """Another policy in this one's place and under its rules. It sees and acts its own way.

        With `past_class`, the user's class has no say in what it sees and does.
        """
        player = copy.copy(self)
        player.policy = as_policy(policy)
        own = EnvConfig.from_mapping(
            {
                key: value
                for key, value in {**player.policy.env_settings, **self.settings}.items()
                if key in (*_OWN, "conditioning")
            }
        )
        taken: tuple[str, ...] = _OWN
        if self.subclass and player.policy in BUILT_IN.values():
            taken = _ACTING  # It reads no observation, and the class may know only the policy's.
        if self.subclass and past_class:
            player._watcher = policy_view(self._stage_config())
        player.config = self._asked.replace(**{key: getattr(own, key) for key in taken})
        player._asked, player._conditioning = player.config, own.conditioning
        player._meet_env_class()
        _warn_of_unmet_wishes(player.policy, self.config, self.settings)
        return player

    def input_files(self) -> Iterator[Path]:
        return input_files([self.policy, self.others], vars(self.config), self.env_class)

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
        policies = filter(None, (self.policy, self.others))
        return not self.subclass and all(map(drives_rows_apart, policies))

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
        seats, seed = self._seats(), worlds[0].seed
        if self.subclass:  # A new env, so that it remembers nothing of another scene.
            if self._stage:
                self._stage.close()
            self._stage = self._new_stage(worlds, rows, seed)
            self._stage.reset()
            env = self._stage.env
        else:
            if rows not in self._envs:
                self._envs[rows] = self._make_env(rows, seats)
            env = self._envs[rows]
            env._open().reset_to(worlds, seed)
        egos = self._ego_rows(env, worlds) if self.others else None
        controllers = []
        for (policy, _), lens in zip(seats, self._lenses(self._stage or env, egos), strict=True):
            act = policy.start(EnvView(lens, policy.name, self.env_class is not None), seed)
            controllers.append(
                Controller(policy.name, lens.with_settings(trained_view(policy)), act)
            )
        return Run(env, controllers, drivers, self._stage)

    def _lenses(self, played: Drive | SceneStage, egos: Flags | None) -> list[Lens]:
        """One for each seat. The user's class stands between the world and some of them."""
        shares = [None, None] if egos is None else [egos, ~egos]
        on_class = [had_env_class(self.policy) or not self._hosted_view(), bool(self._others_view)]
        lenses = []
        for seat, (_, settings) in enumerate(self._seats()):
            if isinstance(played, Drive):
                lenses.append(Lens(played, settings, shares[seat]))
            elif on_class[seat]:
                lenses.append(StageLens(played, vars(self._stage_config()), shares[seat]))
            else:
                lenses.append(Lens(played.env, settings, shares[seat]))
        return lenses

    def _hosted_view(self) -> Mapping[str, Any]:
        """The view that the user's class is made with, if that is not the policy's."""
        gives_way = self.policy in BUILT_IN.values() and self._others_view != policy_view(
            self._asked
        )
        return (gives_way and self._others_view) or self._watcher

    def _stage_config(self) -> EnvConfig:
        return self._asked.replace(**self._hosted_view())

    def _new_stage(self, worlds: list[World], rows: int, seed: int) -> SceneStage:
        assert self.subclass
        frames = max((world.map.log_frames for world in worlds), default=0)
        ticks = self.config.steps_for(Rules(self.config).episode_length(frames))
        # A class may divide by the frequency. The resample itself is never reached.
        frequency = min(2 * ticks * self.config.action_repeat, MOST_TICKS)
        own = {"num_agents": rows, "map_dir": self.pool, "resample_frequency": frequency}
        return SceneStage(self.subclass, self._stage_config().to_dict() | own, seed, worlds)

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
        views = [self._watcher, *(own | dict(trained_view(policy)) for policy, own in seats)]
        settings = self.config.to_dict() | (_SHARED if self.others else {})
        settings["observe_lanes"] = any(view.get("observe_lanes") for view in views)
        if any(map(_shows_way, views)) and not _shows_way(settings):
            settings["observe_lanes"] = True
        settings.update(num_agents=rows, map_dir=self.pool)
        return Drive(**settings)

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


def _shows_way(view: Mapping[str, Any]) -> bool:
    """An env with such a view tracks its agents' lanes."""
    has_block = view.get("observe_lanes") or view.get("observe_route")
    return bool(has_block) or view.get("observation") == "raster"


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
