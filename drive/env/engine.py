"""All that changes while an env runs: the core's worlds, the draws and the resample tick."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive._core import Rules, Simulation
from drive.config.env import EnvConfig
from drive.env.pool import open_pool
from drive.env.sampler import Sampler, World, check_pool, group_rows, resample_ticks, stagger_tick
from drive.errors import ConfigError, FormatError
from drive.storage.snapshot import Snapshot, stored_settings

_STORED_BUFFERS = ("rewards", "terminals", "truncations", "reward_terms")


def _baseline_forced() -> bool:
    choice = os.environ.get("DRIVE_SIMD") or "auto"
    if choice not in ("auto", "baseline"):
        raise ConfigError(f"DRIVE_SIMD must be 'auto' or 'baseline', not {choice!r}")
    return choice == "baseline"


class Engine:
    """Each method either succeeds or leaves everything as it was."""

    def __init__(
        self, config: EnvConfig, buffers: Mapping[str, NDArray[Any]], seed: int, stream: int
    ) -> None:
        self.config, self._buffers = config, buffers
        self.pool = open_pool(config)
        self._rules = Rules(config)
        self.skipped: dict[str, str] = {}
        if config.map_dir is not None:
            check_pool(self.pool, self._rules, self.skipped)
        elif config.control_mode == "control_tracks_to_predict":
            raise ConfigError("control_mode: generated towns have no tracks to predict")
        self.core = Simulation(self._rules, buffers, _baseline_forced())
        self.sampler = self._sampler(seed, stream)
        self._sizes, self._due = group_rows(config), resample_ticks(config)
        self.groups: list[list[World]] = [[] for _ in self._sizes]
        self.tick = self.resample_count = self._staggers = 0
        self.started = False

    def _sampler(self, seed: int, stream: int, position: int = 0) -> Sampler:
        return Sampler(self.pool, self._rules, self.skipped, seed, stream, position)

    def configure(self, config: EnvConfig) -> None:
        self.core.configure(Rules(config))
        self.config = config

    def reset(self, seed: int | None, stagger: bool | None, scenes: Sequence[str] | None) -> None:
        sampler, staggers, tick = self.sampler, self._staggers, 0
        if seed is not None:
            sampler, staggers = self._sampler(seed, sampler.stream), 0
        frequency = self.config.resample_frequency
        if self.config.stagger and frequency and (not self.started if stagger is None else stagger):
            tick = stagger_tick(sampler.seed, sampler.stream, staggers, frequency)
            staggers += 1
        sizes = self._sizes
        groups, draws = sampler.plan(sizes) if scenes is None else sampler.pick(scenes, sizes)
        self.core.reset(groups, tick)
        sampler.commit(draws)
        self.sampler, self._staggers, self.groups = sampler, staggers, groups
        self.tick, self.resample_count, self.started = tick, 0, True

    def step(self, actions: NDArray[Any]) -> list[dict[str, float]]:
        tick, frequency = self.tick + 1, self.config.resample_frequency
        group = self._due.get(tick)
        if group is None:
            infos = self.core.step(actions, tick)
            if frequency and self.pool.opens_on_demand:
                self.sampler.open_ahead(self._sizes[-1], frequency // len(self._sizes))
        else:
            [worlds], draws = self.sampler.plan([self._sizes[group]])
            infos = self.core.step(actions, tick, group, worlds)
            self.sampler.commit(draws)
            self.groups[group] = worlds
            if tick == frequency:
                tick = 0
                self.resample_count += 1
        self.tick = tick
        return infos

    def snapshot(self) -> bytes:
        buffers = {name: self._buffers[name].tobytes() for name in _STORED_BUFFERS}
        if "final_observations" in self._buffers:
            final = self._buffers["final_observations"][self._buffers["truncations"]]
            buffers["final_observations"] = final.tobytes()
        return Snapshot(
            maps=self.pool.fingerprint(),
            settings=stored_settings(self.config),
            seed=str(self.sampler.seed),
            stream=str(self.sampler.stream),
            draws=self.sampler.position,
            staggers=self._staggers,
            tick=self.tick,
            resample_count=self.resample_count,
            started=self.started,
            worlds=[[(w.scene, w.seed, w.rows, w.whole) for w in group] for group in self.groups],
            core=self.core.save(),
            buffers=buffers,
        ).encode()

    def restore(self, data: bytes) -> None:
        stored = Snapshot.decode(data)
        config = stored.config_for(self.config, self.pool.fingerprint())
        sampler = self._sampler(int(stored.seed), int(stored.stream), stored.draws)
        try:
            if stored.tick >= (config.resample_frequency or 2**62):
                raise ValueError("its tick is out of range")
            if any(index >= len(self.pool) for group in stored.worlds for index, *_ in group):
                raise ValueError("a scene is out of range")
            buffers = self._decode_buffers(stored.buffers)
            groups = [
                [World(index, self.pool.map(index), *rest) for index, *rest in group]  # type: ignore[arg-type]
                for group in stored.worlds
            ]
            self.core.load(groups, stored.core, Rules(config))
        except (ValueError, OverflowError) as error:
            raise FormatError(f"the snapshot is damaged: {error}") from None
        for name, values in buffers.items():
            rows = buffers["truncations"] if name == "final_observations" else slice(None)
            self._buffers[name][rows] = values
        self.config, self.sampler, self.groups = config, sampler, groups
        self.tick, self.resample_count = stored.tick, stored.resample_count
        self._staggers, self.started = stored.staggers, stored.started

    def _decode_buffers(self, stored: Mapping[str, bytes]) -> dict[str, NDArray[Any]]:
        buffers: dict[str, NDArray[Any]] = {}
        for name in (*_STORED_BUFFERS, "final_observations"):
            if name in self._buffers:
                like = self._buffers[name]
                rows = len(like) if name in _STORED_BUFFERS else buffers["truncations"].sum()
                values = np.frombuffer(stored.get(name, b""), like.dtype)
                values = values.view(np.uint8) != 0 if like.dtype == bool else values
                buffers[name] = values.reshape(rows, *like.shape[1:])
        return buffers
