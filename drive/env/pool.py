"""The scenes that an env draws from, and how often each is drawn."""

import bisect
import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from drive._core import Map, Rules
from drive.config.env import MAP_SETTINGS, EnvConfig, SceneWeights
from drive.config.fields import unknown
from drive.config.town_sources import TownSource, names_towns, town_source
from drive.env.stores import (
    BuiltStore,
    FileStore,
    PackStore,
    Store,
    Towns,
    TownStore,
    open_path,
    open_towns,
    scenes_left,
)
from drive.errors import ConfigError, SceneError
from drive.scenes.pack import Pack
from drive.scenes.scene import Scene

DEFAULT_TOWNS = 64


class Source(NamedTuple):
    """Stores that together get a share of the draws."""

    stores: list[Store]
    share: float = 1.0


class Pool(Sequence[Scene]):
    """Scenes and their maps by index. Those that share an id are called "id", "id#2" and so on.

    A town also answers to its seed and index alone, as in "town-0-1", unless several would.
    As a `map_dir`, a pool gives an env these very scenes, with nothing opened again.
    """

    def __init__(self, name: str, sources: Sequence[Source], settings: Mapping[str, Any]) -> None:
        self.name, self.sources, self._settings = name, sources, settings
        self.stores = [store for source in sources for store in source.stores]
        self.generated = all(store.generated for store in self.stores)
        self.opens_on_demand = not self.generated and any(
            isinstance(store, PackStore | TownStore) for store in self.stores
        )
        self._id_suffixes = {s.id_suffix for s in self.stores if isinstance(s, TownStore)}
        self._starts = [0, *itertools.accumulate(len(store.ids) for store in self.stores)]
        self._indices: dict[str, int] = {}
        self._repeated: dict[str, list[int]] = {}  # the scenes that came with the same id
        for index, id in enumerate(id for store in self.stores for id in store.ids):
            unique = id
            if id in self._indices:
                self._repeated.setdefault(id, [self._indices[id]]).append(index)
                numbers = itertools.count(len(self._repeated[id]))
                unique = next(new for n in numbers if (new := f"{id}#{n}") not in self._indices)
            self._indices[unique] = index
        self.ids = list(self._indices)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return list(map(self.scene, chosen)) if isinstance(chosen, range) else self.scene(chosen)

    def index(self, id: Any) -> int:  # type: ignore[override]
        return self._find(id, "scene")

    def _find(self, id: Any, kind: str) -> int:
        if isinstance(id, str):
            if id in self._indices:
                return self._indices[id]
            towns = sorted(id + end for end in self._id_suffixes if id + end in self._indices)
            if len(towns) == 1:
                return self._indices[towns[0]]
            if towns:
                raise ConfigError(f"{kind} {id!r} could be {' or '.join(map(repr, towns))}")
        raise unknown(kind, id, self.ids[:1000])

    def locate(self, index: int) -> tuple[Store, int]:
        """A scene's store, and its index in that."""
        which = bisect.bisect_right(self._starts, index) - 1
        return self.stores[which], index - self._starts[which]

    def map(self, index: int) -> Map:
        store, index = self.locate(index)
        return store.map(index)

    def scene(self, index: int) -> Scene:
        store, index = self.locate(index)
        return store.scene(index)

    def digest(self, index: int) -> int:
        store, index = self.locate(index)
        return store.digest(index)

    @functools.cached_property
    def log_frames(self) -> set[int]:
        return {frames for store in self.stores for frames in store.log_frames()}

    def copy_of(self, index: int) -> str | None:
        """The earlier scene that this one repeats, as one in a pack beside its source does."""
        store, place = self.locate(index)
        if isinstance(store, FileStore | PackStore):
            for earlier in self._repeated.get(store.ids[place], ()):
                if earlier < index and self.digest(earlier) == self.digest(index):
                    return self.ids[earlier]
        return None

    def chances(self, weights: SceneWeights) -> NDArray[np.float64] | None:
        """Each scene's relative chance of being drawn, or None if all have the same."""
        if not weights and len(self.sources) == 1:
            return None
        chances = np.ones(len(self))
        chances[self._positions(weights.ids)] = weights.array
        if len(self.sources) > 1:
            self._apply_shares(chances)
        if not chances.any():
            raise ConfigError("scene_weights are all 0, so no scene could be drawn")
        return chances

    def _positions(self, ids: list[str]) -> slice | NDArray[np.intp]:
        if ids == self.ids:  # as a curriculum gives them, and far quicker than looking each up
            return slice(None)
        try:
            return np.fromiter(map(self._indices.__getitem__, ids), np.intp, len(ids))
        except KeyError:
            pass
        return np.array([self._find(str(id), "scene in scene_weights:") for id in ids], np.intp)

    def _apply_shares(self, chances: NDArray[np.float64]) -> None:
        sizes = (sum(len(store.ids) for store in source.stores) for source in self.sources)
        parts = np.split(chances, list(itertools.accumulate(sizes))[:-1])
        for source, part in zip(self.sources, parts, strict=True):
            if part.any():
                part /= part.max()  # or tiny weights would overflow below
                part *= source.share / part.cumsum()[-1]  # unlike sum, the same on every machine

    def settings(self) -> dict[str, Any]:
        """Those that open these scenes again. Scenes that were given in memory are as they were."""
        map_dir = self._settings["map_dir"]
        if isinstance(map_dir, tuple):
            held = (item for entry in map_dir for item in _as_given(entry))
            return {**self._settings, "map_dir": tuple(held)}
        return dict(self._settings)

    def with_town_version(self, version: int) -> "Pool":
        """This pool with its towns of another version. No file is read again."""

        def renewed(store: Store) -> Store:
            if isinstance(store, TownStore):
                return open_towns(store.towns._replace(version=version), len(store.ids))
            return store

        sources = [Source(list(map(renewed, stores)), share) for stores, share in self.sources]
        return Pool(self.name, sources, {**self._settings, "town_version": version})

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.settings(), [store.revision() for store in self.stores])

    def __deepcopy__(self, memo: object) -> Self:
        return self


def _as_given(entry: Any) -> Iterable[Any]:
    return map(entry.scene, range(len(entry.ids))) if isinstance(entry, Store) else [entry]


def _reopen(settings: Mapping[str, Any], revisions: list[object]) -> Pool:
    pool = open_pool(EnvConfig(**settings))
    if [store.revision() for store in pool.stores] != revisions:
        raise SceneError(f"{pool.name} was changed or replaced while it was in use")
    return pool


def open_pool(config: EnvConfig) -> Pool:
    given: Any = config.map_dir
    if isinstance(given, Pool):
        return given
    settings = {name: getattr(config, name) for name in MAP_SETTINGS}
    if given is None:
        store = _open_towns(TownSource(None, None), config.num_maps, config)
        return Pool("the generated towns", [Source([store])], settings)
    name = given if isinstance(given, str) else "map_dir"
    if isinstance(given, Mapping):
        sources = [
            Source(_open_all([path], config, path)[0], share) for path, share in given.items()
        ]
    elif isinstance(given, str | Pack):
        sources = [Source(_open_all([given], config, name)[0])]
    else:
        stores, settings["map_dir"] = _open_all(given, config, name)
        sources = [Source(stores)]
    return Pool(name, sources, settings)


def _open_all(
    entries: Iterable[Any], config: EnvConfig, name: str
) -> tuple[list[Store], tuple[Any, ...]]:
    """The stores of the first `num_maps` scenes, and the entries with stores in place of scenes."""
    count = config.num_maps
    stores: list[Store] = []
    used: list[Any] = []
    for in_memory, group in itertools.groupby(entries, lambda entry: isinstance(entry, Scene)):
        for entry in [group] if in_memory else group:
            left = scenes_left(count, stores)
            if left == 0:
                return stores, tuple(used)
            if in_memory:
                entry = BuiltStore((scene, None) for scene in itertools.islice(entry, left))
            stores += _open_entry(entry, left, config)
            used.append(entry)
    held = sum(len(store.ids) for store in stores)
    if not held:
        raise SceneError(f"{name} holds no scenes")
    if count is not None and count > held:
        raise ConfigError(f"num_maps is {count}, but {name} holds only {held} scenes")
    return stores, tuple(used)


def _open_entry(entry: object, count: int | None, config: EnvConfig) -> list[Store]:
    if names_towns(entry):
        return [_open_towns(town_source(entry), count, config)]
    if isinstance(entry, str):
        return open_path(entry, count)
    if isinstance(entry, Pack):
        return [PackStore(entry, count)]
    if isinstance(entry, Store):
        return [entry]
    raise ConfigError(f"map_dir must list paths or Scene objects, not {type(entry).__name__}")


def _open_towns(source: TownSource, count: int | None, config: EnvConfig) -> Store:
    style = source.style or config.town_style
    towns = Towns(config.map_seed, config.town_size, style, config.town_version)
    return open_towns(towns, min(filter(None, (source.towns, count)), default=DEFAULT_TOWNS))


def count_drivers(map: Map, config: EnvConfig) -> int:
    """The rows that a scene fills when it is picked whole; 0 if it is skipped."""
    return Rules(config).count_drivers(map, 0, True)


def why_no_drivers(map: Map, config: EnvConfig) -> str:
    """Why a scene with no drivers is skipped."""
    return Rules(config).why_no_drivers(map)
