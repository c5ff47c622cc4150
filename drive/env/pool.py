"""The maps that an env draws from: scenes in memory, a pack, or generated towns."""

import functools
import hashlib
import itertools
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from drive._core import Map, Rules
from drive.config.env import EnvConfig
from drive.config.fields import unknown
from drive.errors import ConfigError, SceneError
from drive.scenes.load import iter_scenes, scene_files
from drive.scenes.maps import build_map
from drive.scenes.pack import Pack, is_pack
from drive.scenes.scene import Scene
from drive.scenes.towns import generate_town, town_id

DEFAULT_TOWNS = 64
KEPT_POOLS = 4  # envs of one process, and workers forked from it, share their maps


class Pool(ABC):
    """Maps by index. Scenes that share an id are told apart as "id", "id#2" and so on."""

    opens_on_demand = False  # whether opening a map ahead of its draw is worth while

    def __init__(self, name: str, ids: Iterable[str]) -> None:
        self.name = name
        self._indices: dict[str, int] = {}
        repeats: dict[str, int] = {}
        for id in ids:
            unique = id
            while unique in self._indices:
                repeats[id] = repeats.get(id, 1) + 1
                unique = f"{id}#{repeats[id]}"
            self._indices[unique] = len(self._indices)
        self.ids = list(self._indices)

    def __len__(self) -> int:
        return len(self.ids)

    def index(self, id: str) -> int:
        if not isinstance(id, str) or id not in self._indices:
            raise unknown("scene", id, self.ids[:1000])
        return self._indices[id]

    @abstractmethod
    def map(self, index: int) -> Map: ...

    @abstractmethod
    def scene(self, index: int) -> Scene: ...

    @abstractmethod
    def fingerprint(self) -> str:
        """Equal for pools that hold the same maps in the same order."""


def _digest(checksums: Sequence[int] | np.ndarray) -> str:
    return hashlib.sha256(np.asarray(checksums, "<u4").tobytes()).hexdigest()


class BuiltPool(Pool):
    """Maps built up front. Of a file's scenes only the place is kept, as they are large."""

    def __init__(self, name: str, scenes: Iterable[tuple[Scene, tuple[Path, int] | None]]) -> None:
        self._maps, self._checksums, ids = [], [], []
        self._origins: list[Scene | tuple[Path, int]] = []
        for scene, place in scenes:
            if not isinstance(scene, Scene):
                raise ConfigError(f"map_dir must list Scene objects, not {type(scene).__name__}")
            data = build_map(scene, str(place[0]) if place else None)
            self._maps.append(Map(data))
            self._checksums.append(zlib.crc32(data))
            self._origins.append(place or scene)
            ids.append(scene.id)
        super().__init__(name, ids)

    def map(self, index: int) -> Map:
        return self._maps[index]

    def scene(self, index: int) -> Scene:
        origin = self._origins[index]
        if isinstance(origin, Scene):
            return origin
        return next(itertools.islice(iter_scenes(origin[0]), origin[1], None))

    def fingerprint(self) -> str:
        return _digest(self._checksums)


class PackPool(Pool):
    opens_on_demand = True

    def __init__(self, name: str, pack: Pack, count: int | None) -> None:
        super().__init__(name, pack.ids[:count])
        self._pack = pack

    def map(self, index: int) -> Map:
        data = self._pack.map_bytes(index)
        try:
            return Map(data)
        except ValueError as error:
            raise SceneError(f"{self.name}: scene {self.ids[index]!r}: {error}") from None

    def scene(self, index: int) -> Scene:
        return self._pack[index]

    def fingerprint(self) -> str:
        return _digest(self._pack.map_checksums[: len(self)])


class TownPool(Pool):
    def __init__(self, map_seed: int, count: int, size: int) -> None:
        super().__init__("the generated towns", (town_id(map_seed, i) for i in range(count)))
        self._seed, self._size = map_seed, size
        self._maps: dict[int, Map] = {}

    def map(self, index: int) -> Map:
        if index not in self._maps:
            self._maps[index] = Map(build_map(self.scene(index)))
        return self._maps[index]

    def scene(self, index: int) -> Scene:
        return generate_town(self._seed, index, self._size)

    def fingerprint(self) -> str:
        return f"towns {self._seed} {len(self)} {self._size}"


_town_pool = functools.lru_cache(KEPT_POOLS)(TownPool)


@functools.lru_cache(KEPT_POOLS)
def _path_pool(path: Path, stamps: tuple[tuple[Path, int, int], ...], count: int | None) -> Pool:
    """`stamps` holds each file with its size and time, so that a changed one is read again."""
    files = [file for file, _, _ in stamps]
    if len(files) == 1 and is_pack(files[0]):
        return PackPool(str(files[0]), Pack(files[0]), count)
    scenes = ((s, (file, k)) for file in files for k, s in enumerate(iter_scenes(file)))
    return BuiltPool(str(path), itertools.islice(scenes, count))


def open_pool(config: EnvConfig) -> Pool:
    source, count = config.map_dir, config.num_maps
    pool: Pool
    if source is None:
        return _town_pool(config.map_seed, count or DEFAULT_TOWNS, config.town_size)
    if isinstance(source, str):
        stats = ((file, file.stat()) for file in scene_files(Path(source)))
        stamps = tuple((file, stat.st_size, stat.st_ctime_ns) for file, stat in stats)
        pool = _path_pool(Path(source), stamps, count)
    elif isinstance(source, Pack):
        pool = PackPool("map_dir", source, count)
    else:
        pool = BuiltPool("map_dir", ((s, None) for s in itertools.islice(source, count)))
    if not len(pool):
        raise SceneError(f"{pool.name} holds no scenes")
    if count is not None and count > len(pool):
        raise ConfigError(f"num_maps is {count}, but {pool.name} holds only {len(pool)} scenes")
    return pool


def count_drivers(map: Map, config: EnvConfig) -> int:
    """The rows that a scene fills when it is picked whole; 0 if it is skipped."""
    return Rules(config).count_drivers(map, 0, True)


def why_no_drivers(map: Map, config: EnvConfig) -> str:
    """Why a scene with no drivers is skipped."""
    return Rules(config).why_no_drivers(map)
