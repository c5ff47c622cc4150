"""Telling whether a snapshot was taken on an env's scenes, however their maps are built now."""

import hashlib
import weakref
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from drive._core import Map
from drive.env.pool import Pool
from drive.env.stores import PackStore
from drive.scenes.scene import Scene
from drive.storage.snapshot import SceneIdentity, Snapshot

_GOAL_TOLERANCE = 0.3  # metres
_hashes: weakref.WeakKeyDictionary[Pool, tuple[str, str | None]] = weakref.WeakKeyDictionary()


def identify(pool: Pool, playing: Iterable[int]) -> SceneIdentity:
    if pool not in _hashes:
        shares = [source.share for source in pool.sources]
        digests = [store.digests() for store in pool.stores]
        known = [digest for each in digests for digest in each or ()]
        contents = _hash(known, shares) if len(known) == len(pool) else None
        _hashes[pool] = _hash(pool.ids, shares), contents
    return SceneIdentity(*_hashes[pool], {index: pool.digest(index) for index in sorted(playing)})


def same_scenes(stored: Snapshot, pool: Pool) -> bool:
    playing = stored.playing()
    if any(index >= len(pool) for index in playing):
        return False
    if isinstance(stored.scenes, str):
        return _fits_version_1(stored, pool)
    theirs, ours = stored.scenes, identify(pool, playing)
    if theirs.contents and ours.contents:
        return theirs.contents == ours.contents
    return (theirs.ids, theirs.playing) == (ours.ids, ours.playing)


def _hash(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def _fits_version_1(stored: Snapshot, pool: Pool) -> bool:
    """Version 1 holds the settings of its towns, or a hash of its maps as 0.1.0 built them."""
    store, *others = pool.stores
    if isinstance(store, PackStore) and not others and store.pack.header.map_version == 1:
        checksums = store.pack.map_checksums[: len(pool)].astype("<u4")
        if hashlib.sha256(checksums.tobytes()).hexdigest() == stored.scenes:
            return True
        if store.pack.header.version == 1 and not stored.started:  # no car can show otherwise
            return False
    if pool.generated:
        settings = pool.settings()
        if stored.scenes != f"towns {settings['map_seed']} {len(pool)} {settings['town_size']}":
            return False
    elif not stored.started:
        return not str(stored.scenes).startswith("towns")
    # Those maps can no longer be built, so the cars have to show that they belong here.
    ends = np.cumsum(stored.actor_counts)[:-1]
    cars = zip(
        np.split(stored.column("actor.object", "<i4"), ends),
        np.split(stored.column("actor.length", "<f4"), ends),
        np.split(stored.column("actor.goal", "<f4").reshape(-1, 2), ends),
        strict=True,
    )
    scenes = {index: pool.scene(index) for index in stored.playing()}
    worlds = (index for group in stored.worlds for index, *_ in group)
    new_goals = stored.settings.get("goal_behavior") == "new_goal"
    return all(
        _cars_belong(scenes[index], pool.map(index), new_goals, *columns)
        for index, columns in zip(worlds, cars, strict=False)
    )


def _cars_belong(
    scene: Scene,
    map: Map,
    new_goals: bool,
    objects: NDArray[np.int32],
    lengths: NDArray[np.float32],
    goals: NDArray[np.float32],
) -> bool:
    """A logged car has its track's length, and a goal is a track's own or lies on a lane."""
    tracks, started = scene.tracks, goals.any(axis=1)
    if objects.max() >= len(tracks):
        return False
    objects, lengths, places = objects[started], lengths[started], goals[started] + map.origin[:2]
    logged = objects >= 0
    own_lengths = tracks.length[objects[logged]].astype(np.float32)
    if ((own_lengths > 0) & (own_lengths != lengths[logged])).any():
        return False
    misses = np.full(len(places), np.inf)
    misses[logged] = np.hypot(*(tracks.goal[objects[logged], :2] - places[logged]).T)
    if not new_goals and (misses[logged] > _GOAL_TOLERANCE).any():
        return False
    for points, *_ in map.lanes():
        starts, steps = points[:-1, :2], np.diff(points[:, :2], axis=0)
        offsets = places[:, None] - starts
        shares = ((offsets * steps).sum(axis=2) / (steps * steps).sum(axis=1)).clip(0, 1)
        away = np.linalg.norm(offsets - shares[..., None] * steps, axis=2)
        misses = np.minimum(misses, away.min(axis=1))
    # Not all, since a corrected reader may have moved some lanes.
    return bool(2 * (misses < _GOAL_TOLERANCE).sum() >= len(misses))
