"""All that changes while an env runs: the core's worlds, the draws and the resample tick."""

import os
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive._core import REWARD_TERMS, SIMD_CHOICES, Rules, Simulation
from drive.config.env import EnvConfig
from drive.config.traffic import Traffic, same_traffic
from drive.env.identity import identify, same_scenes
from drive.env.opponents import Opponents
from drive.env.pool import Pool
from drive.env.sampler import (
    Odds,
    Sampler,
    Screening,
    World,
    group_rows,
    resample_ticks,
)
from drive.env.stagger import stagger_tick, staggers_at_reset
from drive.env.timing import timing_of
from drive.errors import ConfigError, FormatError, SceneError
from drive.storage import snapshot_v1
from drive.storage.released_settings import RELEASED_DEFAULTS
from drive.storage.snapshot import Snapshot, stored_settings

_DRIVER_COUNT_SETTINGS = ("random_spawn", "min_agents_per_world", "max_agents_per_world")
_STORED_BUFFERS = ("rewards", "terminals", "truncations", "reward_terms")


def simd_choice() -> int:
    choice = os.environ.get("DRIVE_SIMD") or "auto"
    if choice not in SIMD_CHOICES:
        raise ConfigError(f"DRIVE_SIMD must be one of {', '.join(SIMD_CHOICES)}, not {choice!r}")
    return SIMD_CHOICES[choice]


class Engine:
    """Each method either succeeds or leaves everything as it was."""

    def __init__(
        self,
        config: EnvConfig,
        pool: Pool,
        buffers: Mapping[str, NDArray[Any]],
        seed: int,
        stream: int,
    ) -> None:
        self.config, self.pool, self._buffers = config, pool, buffers
        self.timing = timing_of(config, pool)
        self.sampler = Sampler(Odds(Screening(self.pool, config), config), seed, stream)
        self.core = Simulation(Rules(config, self.timing), buffers, simd_choice())
        self._opponents = Opponents("idm", [], config.dt)  # as the core begins
        self._set_traffic(config.traffic)
        self._sizes = group_rows(config)
        self._due = resample_ticks(self.timing.resample_frequency, config.resample_groups)
        self.groups: list[list[World]] = [[] for _ in self._sizes]
        self.resample_count = self._staggers = 0
        self.started = False

    def _odds_for(self, config: EnvConfig) -> Odds:
        """The present odds, unless `config` changes what a draw gives."""
        odds, old = self.sampler.odds, self.config
        if (config.random_spawn > 0) != (old.random_spawn > 0):  # it gives more scenes drivers
            return Odds(Screening(self.pool, config), config)
        same = config.scene_weights is old.scene_weights and all(
            getattr(config, name) == getattr(old, name) for name in _DRIVER_COUNT_SETTINGS
        )
        return odds if same else Odds(odds.screening, config)

    def _set_traffic(self, traffic: Traffic) -> None:
        """It also lets go of the retired opponents whose last car has left."""
        opponents, successors = self._opponents.followed_by(traffic, self.core.opponents_in_use())
        self.core.set_pool(opponents.table, successors)
        self._opponents = opponents

    def _release_opponents(self) -> None:
        if self._opponents.any_retired:
            self._set_traffic(self.config.traffic)

    def configure(self, config: EnvConfig) -> None:
        odds, sampler = self._odds_for(config), self.sampler
        if not same_traffic(config.traffic, self.config.traffic):
            self._set_traffic(config.traffic)
        self.core.configure(Rules(config))
        if odds is not sampler.odds:  # what was drawn ahead is drawn again
            self.sampler = Sampler(odds, sampler.seed, sampler.stream, sampler.position)
        self.config = config

    def reset(self, seed: int | None, stagger: bool | None, scenes: Sequence[str] | None) -> None:
        sampler, staggers, tick = self.sampler, self._staggers, 0
        if seed is not None:
            sampler, staggers = Sampler(sampler.odds, seed, sampler.stream), 0
        frequency = self.timing.resample_frequency
        if staggers_at_reset(self.config.stagger, frequency, not self.started, stagger):
            tick = stagger_tick(sampler.seed, sampler.stream, staggers, frequency)
            staggers += 1
        sizes = self._sizes
        groups, draws = sampler.plan(sizes) if scenes is None else sampler.pick(scenes, sizes)
        self.core.reset(groups, tick)
        sampler.commit(draws)
        self.sampler, self._staggers, self.groups = sampler, staggers, groups
        self.resample_count, self.started = 0, True
        self._release_opponents()

    def reset_to(self, worlds: list[World], seed: int) -> None:
        """Begin these very worlds, in an env with one resample group. Nothing is drawn."""
        for world in worlds:
            self.sampler.odds.screening.has_drivers(world.scene, world.map)  # for its warnings
        self.core.reset([worlds], 0)
        self.sampler, self.groups = Sampler(self.sampler.odds, seed, self.sampler.stream), [worlds]
        self.resample_count, self.started = 0, True

    def step(
        self, actions: NDArray[Any], kinds: NDArray[np.void] | None = None
    ) -> list[dict[str, float]]:
        before, frequency = self.core.tick, self.timing.resample_frequency
        tick = before + self.config.action_repeat
        group = None
        for passed in range(before + 1, tick + 1):  # The settings let one group fall due at most.
            group = self._due.get(passed, group)
        if group is None:
            if frequency and self.pool.opens_on_demand:
                period = -(-frequency // len(self._sizes))
                steps_left = self.config.steps_for(-tick % period)
                self.sampler.open_ahead(self._sizes[-1], max(steps_left - 1, 1))
            infos = self.core.step(actions, tick, -1, (), kinds)
        else:
            [worlds], draws = self.sampler.plan([self._sizes[group]])
            infos = self.core.step(actions, tick, group, worlds, kinds)
            self.sampler.commit(draws)
            self.groups[group] = worlds
            self._release_opponents()
            if tick >= frequency:
                self.core.tick -= frequency
                self.resample_count += 1
        return infos

    def set_state(self, changes: NDArray[np.void]) -> None:
        try:
            self.core.set_state(changes)
        except ValueError as error:
            raise ConfigError(f"set_state: {error}") from None

    def snapshot(self, chosen: Set[str]) -> bytes:
        buffers = {name: self._buffers[name].tobytes() for name in _STORED_BUFFERS}
        if "final_observations" in self._buffers:
            final = self._buffers["final_observations"][self._buffers["truncations"]]
            buffers["final_observations"] = final.tobytes()
        return Snapshot(
            scenes=identify(self.pool, {world.scene for group in self.groups for world in group}),
            settings=stored_settings(self.config),
            seed=str(self.sampler.seed),
            stream=str(self.sampler.stream),
            draws=self.sampler.position,
            staggers=self._staggers,
            tick=self.core.tick,
            resample_count=self.resample_count,
            started=self.started,
            worlds=[[(w.scene, w.seed, w.rows, w.whole) for w in group] for group in self.groups],
            actor_counts=self.core.actor_counts(),
            columns=self.core.save(),
            buffers=buffers,
            reward_terms=list(REWARD_TERMS),
            opponents=self._opponents.stored(),
            defaulted=[name for name in RELEASED_DEFAULTS if name not in chosen],
        ).encode()

    def restored(self, data: bytes, chosen: Set[str]) -> "Engine":
        """This engine in a snapshot's state, or a new one if the snapshot has other defaults."""
        stored = Snapshot.decode(data)
        try:
            opponents = self._opponents.restored(stored.traffic(), stored.opponents)
        except FormatError:
            raise
        except ValueError as error:
            raise FormatError(f"the snapshot is damaged, or of a later release: {error}") from None
        config, engine = stored.config_for(self.config, chosen, opponents.traffic), self
        if any(getattr(config, name) != getattr(self.config, name) for name in RELEASED_DEFAULTS):
            pool = self.pool.with_town_version(config.town_version)
            engine = Engine(config, pool, self._buffers, 0, 0)
            engine.core.driven_ticks = self.core.driven_ticks
        engine._load(stored, config, opponents)
        return engine

    def _load(self, stored: Snapshot, config: EnvConfig, opponents: Opponents) -> None:
        try:
            if stored.tick >= (self.timing.resample_frequency or 2**62):
                raise ValueError("its tick is out of range")
            if not same_scenes(stored, self.pool):
                raise FormatError("the snapshot was taken on other maps")
            odds = self._odds_for(config)
            sampler = Sampler(odds, int(stored.seed), int(stored.stream), stored.draws)
            buffers = self._decode_buffers(stored)
            groups = [
                [World(index, self.pool.map(index), *rest) for index, *rest in group]  # type: ignore[arg-type]
                for group in stored.worlds
            ]
            frames = (odds.rules.start_frame(w.map, w.seed) for group in groups for w in group)
            snapshot_v1.add_start_frames(stored.columns, frames)
            self.core.load(
                groups, stored.actor_counts, stored.columns, Rules(config), opponents.table
            )
        except (FormatError, SceneError):
            raise
        except (ValueError, IndexError, OverflowError) as error:
            raise FormatError(f"the snapshot is damaged: {error}") from None
        for name, values in buffers.items():
            rows = buffers["truncations"] if name == "final_observations" else slice(None)
            self._buffers[name][rows] = values
        self.config, self.sampler, self.groups = config, sampler, groups
        self._opponents = opponents
        self.core.tick, self.resample_count = stored.tick, stored.resample_count
        self._staggers, self.started = stored.staggers, stored.started

    def _decode_buffers(self, stored: Snapshot) -> dict[str, NDArray[Any]]:
        def decode(name: str, rows: int, *shape: int) -> NDArray[Any]:
            like = self._buffers[name]
            values = np.frombuffer(stored.buffers.get(name, b""), like.dtype)
            values = values.view(np.uint8) != 0 if like.dtype == bool else values
            return values.reshape(rows, *(shape or like.shape[1:]))

        rows = self.config.num_agents
        buffers = {name: decode(name, rows) for name in ("rewards", "terminals", "truncations")}
        buffers["reward_terms"] = np.zeros_like(self._buffers["reward_terms"])
        terms = [REWARD_TERMS.index(name) for name in stored.reward_terms]
        buffers["reward_terms"][:, terms] = decode("reward_terms", rows, len(terms))
        if "final_observations" in self._buffers:
            buffers["final_observations"] = decode(
                "final_observations", buffers["truncations"].sum()
            )
        return buffers
