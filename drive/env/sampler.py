"""Which scenes fill the rows, and when: the seeded draws and the resample schedule."""

import contextlib
import warnings
import zlib
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from drive._core import Map, Rules
from drive.config.env import EnvConfig
from drive.env.pool import Pool
from drive.errors import ConfigError, SceneError

SCENES, STAGGER = 0, 1  # children of an env's seed sequence
WORDS_PER_DRAW = 2
# The live settings that decide what a draw gives.
DRAW_SETTINGS = ("scene_weights", "random_spawn", "min_agents_per_world", "max_agents_per_world")


class World(NamedTuple):
    """A drawn scene. Its seed decides all that is random inside it."""

    scene: int
    map: Map
    seed: int
    rows: int
    whole: bool  # picked by name, so that it spawns its most drivers


def _generator(seed: int, stream: int, child: int, position: int) -> np.random.PCG64:
    # Only raw words are used: NumPy keeps those, unlike its distributions, the same for good.
    generator = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(stream, child)))
    generator.advance(position)
    return generator


def _below(word: int, bound: int) -> int:
    return word * bound >> 64


def stagger_tick(seed: int, stream: int, draw: int, frequency: int) -> int:
    """An env's `draw`-th stagger since it was seeded: uniform in [0, frequency)."""
    return _below(int(_generator(seed, stream, STAGGER, draw).random_raw()), frequency)


def group_rows(config: EnvConfig) -> list[int]:
    rows, groups = config.num_agents, config.resample_groups
    return [(g + 1) * rows // groups - g * rows // groups for g in range(groups)]


def resample_ticks(config: EnvConfig) -> dict[int, int]:
    """The group that resamples at each tick where one does."""
    frequency, groups = config.resample_frequency, config.resample_groups
    return {(g + 1) * frequency // groups: g for g in range(groups)} if frequency else {}


class Odds:
    """How a random word becomes a scene, under one config. It is checked that a draw can end."""

    def __init__(self, pool: Pool, config: EnvConfig) -> None:
        self.pool, self.rules = pool, Rules(config)
        self.skipped: dict[str, str] = {}  # scenes without drivers, and why
        chances = pool.chances(config.scene_weights)
        # Whole numbers, so that the same word gives the same scene on every machine.
        scaled = None if chances is None else np.ceil(chances / chances.max() * 2**32)
        self._ends = None if scaled is None else scaled.astype(np.int64).cumsum()
        if not pool.generated:
            self._check_drivers(range(len(pool)) if scaled is None else np.flatnonzero(scaled))
        elif config.control_mode == "control_tracks_to_predict":
            raise ConfigError("control_mode: generated towns have no tracks to predict")

    def scene_for(self, word: int) -> int:
        if self._ends is None:
            return _below(word, len(self.pool))
        return int(self._ends.searchsorted(_below(word, int(self._ends[-1])), "right"))

    def _check_drivers(self, drawable: Any) -> None:
        """Of packs, it looks only as far as the first scene with drivers."""
        pool, rules = self.pool, self.rules
        for index in drawable:
            map = pool.map(index)
            if not rules.count_drivers(map, 0, True):
                self.skipped[pool.ids[index]] = rules.why_no_drivers(map)
                continue
            if (object := rules.find_vanishing(map)) >= 0:
                warnings.warn(
                    f"scene {pool.ids[index]!r}: object {object} has no driver and no log beyond "
                    "its start, so it vanishes after the first step: build it with "
                    "Tracks.from_paths to make it move",
                    stacklevel=1,
                )
            if pool.opens_on_demand:
                return
        if len(self.skipped) == len(drawable):
            counts = Counter(self.skipped.values()).most_common()
            weighted = "" if len(drawable) == len(pool) else " with a weight above 0"
            raise SceneError(
                f"no scene in {pool.name}{weighted} has a controllable agent: "
                + "; ".join(f"{n} x {why}" for why, n in counts)
            )


class Sampler:
    """The endless sequence of draws of one seed and stream, from `position` on.

    Planning only looks ahead. Nothing is used up before `commit`, so a failed step or reset
    leaves the sequence as it was.
    """

    def __init__(self, odds: Odds, seed: int, stream: int, at: int = 0) -> None:
        self.odds, self.seed, self.stream, self.position = odds, seed, stream, at
        self._pool, self._rules = odds.pool, odds.rules
        self._generator = _generator(seed, stream, SCENES, at * WORDS_PER_DRAW)
        self._words: deque[int] = deque()
        self._ahead: list[World] = []
        self._rows_ahead = 0

    def plan(self, sizes: Sequence[int]) -> tuple[list[list[World]], int]:
        """Worlds that fill groups of these sizes, and the number of draws that takes."""
        groups: list[list[World]] = []
        draws = 0
        for free in sizes:
            groups.append([])
            while free:
                if draws == len(self._ahead):
                    self._draw()
                world = self._ahead[draws]
                draws += 1
                if world.rows:
                    groups[-1].append(world if world.rows <= free else world._replace(rows=free))
                    free -= min(free, world.rows)
        return groups, draws

    def pick(self, ids: Sequence[str], sizes: Sequence[int]) -> tuple[list[list[World]], int]:
        """Like `plan`, for named scenes. Each plays the same whatever is picked with it."""
        ids = ids.tolist() if isinstance(ids, np.ndarray) else ids
        if isinstance(ids, str) or not isinstance(ids, Sequence) or not ids:
            raise ConfigError(f"options['scenes'] must be a list of scene ids, not {ids!r}")
        at = self.position * WORDS_PER_DRAW
        key = int(_generator(self.seed, self.stream, SCENES, at).random_raw())
        groups: list[list[World]] = [[] for _ in sizes]
        free, group = list(sizes), 0
        repeats: Counter[str] = Counter()
        for id in ids:
            index = self._pool.index(id)
            map = self._pool.map(index)
            seed = key ^ (zlib.crc32(id.encode(errors="replace")) << 32 | repeats[id])
            repeats[id] += 1
            rows = self._rules.count_drivers(map, seed, True)
            if not rows:
                why = self._rules.why_no_drivers(map)
                raise SceneError(f"scene {id!r} has no controllable agent: {why}")
            while group < len(sizes) and free[group] < rows:
                group += 1
            if group == len(sizes):
                raise ConfigError(
                    f"scene {id!r} has {rows} drivers, and num_agents ({sum(sizes)}) leaves no "
                    "room for them beside the scenes before it, within one resample group"
                )
            free[group] -= rows
            groups[group].append(World(index, map, seed, rows, True))
        if not self._ahead:
            self._draw()
        return groups, 1

    def commit(self, draws: int) -> None:
        self._rows_ahead -= sum(world.rows for world in self._ahead[:draws])
        del self._ahead[:draws]
        self.position += draws

    def open_ahead(self, rows: int, steps: int) -> None:
        """Open a share of the maps for the next `rows`, so that `steps` calls open them all."""
        if self._rows_ahead < rows:
            wanted = self._rows_ahead + (rows - self._rows_ahead) / steps
            with contextlib.suppress(SceneError):  # raised again when its turn comes
                while self._rows_ahead < wanted:
                    self._draw()

    def _draw(self) -> None:
        if not self._words:
            self._words.extend(self._generator.random_raw(64 * WORDS_PER_DRAW).tolist())
        index, seed = self.odds.scene_for(self._words[0]), self._words[1]
        map = self._pool.map(index)
        rows = self._rules.count_drivers(map, seed, False)
        if not rows:
            self.odds.skipped[self._pool.ids[index]] = self._rules.why_no_drivers(map)
        self._words.popleft()
        self._words.popleft()
        self._ahead.append(World(index, map, seed, rows, False))
        self._rows_ahead += rows
