"""Which scenes fill the rows, and when: the seeded draws and the resample schedule."""

import contextlib
import zlib
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drive._core import Map, Rules
from drive.config.env import EnvConfig
from drive.env.pool import Pool
from drive.errors import ConfigError, SceneError

SCENES, STAGGER = 0, 1  # children of an env's seed sequence
WORDS_PER_DRAW = 2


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


def check_pool(pool: Pool, rules: Rules, skipped: dict[str, str]) -> None:
    """Note scenes without drivers in `skipped`, and raise if there are no others."""
    for index, id in enumerate(pool.ids):
        map = pool.map(index)
        if not rules.count_drivers(map, 0, True):
            skipped[id] = rules.why_no_drivers(map)
        elif pool.opens_on_demand:
            return
    if len(skipped) == len(pool):
        reasons = "; ".join(f"{n} x {why}" for why, n in Counter(skipped.values()).most_common())
        raise SceneError(f"no scene in {pool.name} has a controllable agent: {reasons}")


class Sampler:
    """The endless sequence of draws of one seed and stream, from `position` on.

    Planning only looks ahead. Nothing is used up before `commit`, so a failed step or reset
    leaves the sequence as it was.
    """

    def __init__(
        self, pool: Pool, rules: Rules, skipped: dict[str, str], seed: int, stream: int, at: int = 0
    ) -> None:
        self.seed, self.stream, self.position = seed, stream, at
        self._pool, self._rules, self._skipped = pool, rules, skipped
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
            with contextlib.suppress(SceneError):  # raised again when its turn comes
                for _ in range(-(-rows // steps)):
                    if self._rows_ahead < rows:
                        self._draw()

    def _draw(self) -> None:
        if not self._words:
            self._words.extend(self._generator.random_raw(64 * WORDS_PER_DRAW).tolist())
        index, seed = _below(self._words[0], len(self._pool)), self._words[1]
        map = self._pool.map(index)
        rows = self._rules.count_drivers(map, seed, False)
        if not rows:
            self._skipped[self._pool.ids[index]] = self._rules.why_no_drivers(map)
        self._words.popleft()
        self._words.popleft()
        self._ahead.append(World(index, map, seed, rows, False))
        self._rows_ahead += rows
