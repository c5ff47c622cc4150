"""Which scenes fill the rows, and when: the seeded draws and the resample schedule."""

import contextlib
import warnings
import zlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drive._core import Map, Rules
from drive.config.env import EnvConfig
from drive.env.pool import Pool
from drive.env.streams import SCENES, below, generator
from drive.errors import ConfigError, SceneError

WORDS_PER_DRAW = 2


class World(NamedTuple):
    """A drawn scene. Its seed decides all that is random inside it."""

    scene: int
    map: Map
    seed: int
    rows: int
    whole: bool  # picked by name, so that it spawns its most drivers


def group_rows(config: EnvConfig) -> list[int]:
    rows, groups = config.num_agents, config.resample_groups
    return [(g + 1) * rows // groups - g * rows // groups for g in range(groups)]


def resample_ticks(frequency: int, groups: int) -> dict[int, int]:
    """The group that resamples at each tick where one does."""
    return {(g + 1) * frequency // groups: g for g in range(groups)} if frequency else {}


class Screening:
    """Which scenes have drivers, under one config. A pack's are opened as they are met."""

    def __init__(self, pool: Pool, config: EnvConfig) -> None:
        self.pool, self._rules = pool, Rules(config)
        self.skipped: dict[str, str] = {}  # scenes without drivers, and why
        self._passed: set[int] = set()
        if pool.generated and config.control_mode == "control_tracks_to_predict":
            raise ConfigError("control_mode: generated towns have no tracks to predict")
        if not pool.generated and not pool.opens_on_demand:
            for index in range(len(pool)):
                self.has_drivers(index)

    def has_drivers(self, index: int, map: Map | None = None) -> bool:
        """Pass the scene's map if it is open already."""
        if index in self._passed or self.pool.generated:
            return True
        id, rules = self.pool.ids[index], self._rules
        if id in self.skipped:
            return False
        map = map or self.pool.map(index)
        if not rules.count_drivers(map, 0, True):
            self.skipped[id] = rules.why_no_drivers(map)
            return False
        if (object := rules.find_vanishing(map)) >= 0:
            warnings.warn(
                f"scene {id!r}: object {object} has no driver and no log beyond its start, so it "
                "vanishes after the first step: build it with Tracks.from_paths to make it move",
                stacklevel=1,
            )
        self._passed.add(index)
        return True

    def first_with_drivers(self, candidates: Iterable[int]) -> int:
        reasons: Counter[str] = Counter()
        for index in candidates:
            if self.has_drivers(index):
                return index
            reasons[self.skipped[self.pool.ids[index]]] += 1
        weighted = "" if reasons.total() == len(self.pool) else " with a weight above 0"
        raise SceneError(
            f"no scene in {self.pool.name}{weighted} has a controllable agent: "
            + "; ".join(f"{n} x {why}" for why, n in reasons.most_common())
        )


class Odds:
    """How a random word becomes a scene, under one config. It is checked that a draw can end."""

    def __init__(self, screening: Screening, config: EnvConfig) -> None:
        self.screening, self.pool, self.rules = screening, screening.pool, Rules(config)
        self._ends = None
        chances = self.pool.chances(config.checked_scene_weights)
        if chances is None:
            screening.first_with_drivers(range(len(self.pool)))
            return
        # Any likelier scene has no drivers. Left in, it could take nearly every draw.
        top = chances[screening.first_with_drivers(_likeliest_first(chances))]
        chances[chances > top] = 0
        # Whole numbers, so that the same word gives the same scene on every machine.
        self._ends = np.ceil(chances / top * 2**32).astype(np.int64).cumsum()

    def scene_for(self, word: int) -> int:
        if self._ends is None:
            return below(word, len(self.pool))
        return int(self._ends.searchsorted(below(word, int(self._ends[-1])), "right"))


def _likeliest_first(chances: NDArray[np.float64]) -> Iterator[int]:
    """Those above 0. Mostly one or two are asked for, so they are not sorted."""
    left = chances.copy()
    while left[index := int(left.argmax())]:
        yield index
        left[index] = 0


class Sampler:
    """The endless sequence of draws of one seed and stream, from `position` on.

    Planning only looks ahead. Nothing is used up before `commit`, so a failed step or reset
    leaves the sequence as it was.
    """

    def __init__(self, odds: Odds, seed: int, stream: int, at: int = 0) -> None:
        self.odds, self.seed, self.stream, self.position = odds, seed, stream, at
        self._pool, self._rules = odds.pool, odds.rules
        self._generator = generator(seed, stream, SCENES, at * WORDS_PER_DRAW)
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
        key = int(generator(self.seed, self.stream, SCENES, at).random_raw())
        groups: list[list[World]] = [[] for _ in sizes]
        free, group = list(sizes), 0
        repeats: Counter[str] = Counter()
        for id in ids:
            index = self._pool.index(id)
            id, map = self._pool.ids[index], self._pool.map(index)
            seed = key ^ (zlib.crc32(id.encode(errors="replace")) << 32 | repeats[id])
            repeats[id] += 1
            if not self.odds.screening.has_drivers(index, map):
                why = self._rules.why_no_drivers(map)
                raise SceneError(f"scene {id!r} has no controllable agent: {why}")
            rows = self._rules.count_drivers(map, seed, True)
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
        playable = self.odds.screening.has_drivers(index, map)
        rows = self._rules.count_drivers(map, seed, False) if playable else 0
        self._words.popleft()
        self._words.popleft()
        self._ahead.append(World(index, map, seed, rows, False))
        self._rows_ahead += rows
