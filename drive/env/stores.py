"""Where an env's scenes are held: built in memory, mapped from a pack, or generated on demand.

A store keeps what it opened. Files and `Scene` objects may change afterwards without effect.
"""

import contextlib
import functools
import gc
import itertools
import multiprocessing
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from drive._core import Map
from drive.errors import SceneError
from drive.scenes.load import iter_sources, naming, scene_files
from drive.scenes.maps import build_map, build_town_map
from drive.scenes.pack import Pack, is_pack
from drive.scenes.pack.codec import content_digest, decode_scene, encode_scene
from drive.scenes.scene import Scene
from drive.scenes.towns import generate_town, town_id
from drive.terminal.console import warn

KEPT_PATHS = 4  # envs of one process, and workers forked from it, share their maps
KEPT_REBUILT_MAPS = 512  # of a pack with an older layout
RECENT_TOWNS = 96  # stay built for the next env, or the next draw
MOST_TOWNS_HELD = 1024  # a larger pool would grow without end, so it holds none itself

Stamp = tuple[int, int, int] | None


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """A scene is made of so many small objects that searching them for cycles takes 5% longer."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Store(ABC):
    """Scenes by index."""

    ids: Sequence[str]
    generated = False

    @abstractmethod
    def map(self, index: int) -> Map: ...

    @abstractmethod
    def scene(self, index: int) -> Scene:
        """A copy that the caller may edit."""

    def log(self, index: int) -> Scene:
        """A scene for its objects alone: it may lack its roads."""
        return self.scene(index)

    @abstractmethod
    def digest(self, index: int) -> int:
        """The scene's `content_digest`."""

    @abstractmethod
    def log_frames(self) -> set[int]:
        """The lengths that its logs have, in frames. A scene without a log has 0 or 1."""

    def digests(self) -> Sequence[int] | None:
        """Those of all scenes, or None if that would mean reading or generating them."""
        return None

    def revision(self) -> object:
        """Equal for two stores that were opened from the same place and hold the same."""
        return self.digests()


class BuiltStore(Store):
    """Maps built up front, from scenes that each come with the name of their source."""

    def __init__(self, scenes: Iterable[tuple[Scene, str | None]]) -> None:
        self.ids: list[str] = []
        self._maps, self._scenes, self._digests = [], [], []
        for scene, source in scenes:
            self._maps.append(Map(build_map(scene, source)))  # first, because it checks the scene
            self._scenes.append(encode_scene(scene))
            self._digests.append(content_digest(scene))
            self.ids.append(scene.id)

    def map(self, index: int) -> Map:
        return self._maps[index]

    def scene(self, index: int) -> Scene:
        return decode_scene(self._scenes[index])

    def log(self, index: int) -> Scene:
        return decode_scene(self._scenes[index], roads=False)

    def digest(self, index: int) -> int:
        return self._digests[index]

    def log_frames(self) -> set[int]:
        return {map.log_frames for map in self._maps}

    def digests(self) -> Sequence[int]:
        return self._digests


class FileStore(BuiltStore):
    def __init__(self, files: Sequence[Path], count: int | None) -> None:
        self._stamps: dict[Path, Stamp] = {}
        super().__init__(itertools.islice(self._read(files), count))

    def is_current(self) -> bool:
        """Whether all is as it was read, including side files such as an Argoverse map."""
        return all(_stamp(file) == stamp for file, stamp in self._stamps.items())

    def _read(self, files: Sequence[Path]) -> Iterator[tuple[Scene, str]]:
        for source in (source for file in files for source in iter_sources(file)):
            self._stamps |= {file: _stamp(file) for file in source.files()}
            with naming(source), _collector_paused():
                scene = source.parse()  # It is checked when its map is built.
            yield scene, str(source)


class PackStore(Store):
    """The first `count` scenes of a pack, with the edits that were made to them so far."""

    def __init__(self, pack: Pack, count: int | None) -> None:
        self.pack, self.ids = pack, pack.ids[:count]
        edits = {index: scene for index, scene in pack.edits().items() if index < len(self.ids)}
        self._edited = {index: BuiltStore([(scene, None)]) for index, scene in edits.items()}
        for index, scene in edits.items():
            self.ids[index] = scene.id
        self._rebuilt: dict[int, Map] = {}
        self._digests: dict[int, int] = {}

    def map(self, index: int) -> Map:
        if index in self._edited:
            return self._edited[index].map(0)
        if not self.pack.has_current_maps:
            return self._rebuilt_map(index)
        data = self.pack.map_bytes(index)
        try:
            return Map(data)
        except ValueError as error:
            raise SceneError(f"{self.pack.path}: scene {self.ids[index]!r}: {error}") from None

    def scene(self, index: int) -> Scene:
        return self._edited[index].scene(0) if index in self._edited else self.pack.read(index)

    def log(self, index: int) -> Scene:
        return self.scene(index) if index in self._edited else self.pack.read(index, roads=False)

    def digest(self, index: int) -> int:
        if index in self._edited:
            return self._edited[index].digest(0)
        if self.pack.digests is not None:
            return int(self.pack.digests[index])
        if index not in self._digests:
            self._digests[index] = content_digest(self.pack.read(index))
        return self._digests[index]

    def digests(self) -> Sequence[int] | None:
        if self.pack.digests is None:
            return None
        return [self.digest(index) for index in range(len(self.ids))]

    def log_frames(self) -> set[int]:
        frames = self.pack.log_frames(len(self.ids))
        for index, store in self._edited.items():
            frames[index] = store.map(0).log_frames
        return set(frames)

    def revision(self) -> object:
        return self.pack.header, {index: store.digest(0) for index, store in self._edited.items()}

    def _rebuilt_map(self, index: int) -> Map:
        _note_old_layout(self.pack.path)
        if index not in self._rebuilt:
            if len(self._rebuilt) == KEPT_REBUILT_MAPS:
                del self._rebuilt[next(iter(self._rebuilt))]
            self._rebuilt[index] = Map(bytes(self.pack.map_bytes(index)))
        return self._rebuilt[index]


@functools.cache
def _note_old_layout(path: Path) -> None:
    if multiprocessing.parent_process() is None:  # or every worker would say it too
        warn(
            f"{path} holds the maps of another release, so they are built again as they are "
            "drawn; drive convert OLD --out NEW makes it fast again"
        )


class Towns(NamedTuple):
    """With an index, all that decides a generated town."""

    map_seed: int
    size: int
    style: str
    version: int

    def id(self, index: int) -> str:
        return town_id(self.map_seed, index, self.size, self.style, self.version)

    def generate(self, index: int) -> Scene:
        return generate_town(self.map_seed, index, self.size, self.style, self.version)


class TownStore(Store):
    generated = True

    def __init__(self, towns: Towns, count: int) -> None:
        self.towns, self.ids = towns, list(map(towns.id, range(count)))
        self.id_suffix = towns.id(0).removeprefix(town_id(towns.map_seed, 0))
        self._maps: dict[int, Map] = {}
        self._digests: dict[int, int] = {}

    def map(self, index: int) -> Map:
        if index in self._maps:
            return self._maps[index]
        map, self._digests[index] = _built_town(self.towns, index)
        if len(self.ids) <= MOST_TOWNS_HELD:
            self._maps[index] = map
        return map

    def scene(self, index: int) -> Scene:
        return self.towns.generate(index)

    def digest(self, index: int) -> int:
        if index not in self._digests:
            self.map(index)
        return self._digests[index]

    def log_frames(self) -> set[int]:
        return {0}


_town_stores: weakref.WeakValueDictionary[tuple[Towns, int], TownStore]
_town_stores = weakref.WeakValueDictionary()


def open_towns(towns: Towns, count: int) -> TownStore:
    """Envs that are open together share their towns, which go with the last of them."""
    if (store := _town_stores.get((towns, count))) is None:
        store = _town_stores[towns, count] = TownStore(towns, count)
    return store


@functools.lru_cache(RECENT_TOWNS)
@_collector_paused()
def _built_town(towns: Towns, index: int) -> tuple[Map, int]:
    town = towns.generate(index)
    return Map(build_town_map(town)), content_digest(town)


def open_path(path: str, count: int | None) -> list[Store]:
    """The first `count` scenes of a file or folder. Each pack in it stays memory-mapped."""
    files = tuple((file, _stamp(file)) for file in scene_files(Path(path)))
    stores = _open_files(files, count)
    if not all(store.is_current() for store in stores if isinstance(store, FileStore)):
        _open_files.cache_clear()
        stores = _open_files(files, count)
    return stores


@functools.lru_cache(KEPT_PATHS)
def _open_files(files: tuple[tuple[Path, Stamp], ...], count: int | None) -> list[Store]:
    """The stamps are part of the key, so that a changed file is read again."""
    stores: list[Store] = []
    for packed, group in itertools.groupby((file for file, _ in files), is_pack):
        for run in ([file] for file in group) if packed else [list(group)]:
            left = scenes_left(count, stores)
            if left != 0:
                stores.append(PackStore(Pack(run[0]), left) if packed else FileStore(run, left))
    return stores


def scenes_left(count: int | None, stores: Iterable[Store]) -> int | None:
    return None if count is None else count - sum(len(store.ids) for store in stores)


def _stamp(file: Path) -> Stamp:
    try:
        status = file.stat()
    except OSError:  # reported when the file is read
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
