"""Whether a snapshot of an earlier release was taken on some scenes, where no digest can tell.

One of version 1 holds the settings of its towns, or a hash of its maps as release 0.1.0 built them.
One of version 2 holds digests of its scenes, as the readers of release 0.2.0 gave them.
"""

import hashlib
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from drive._core import Map
from drive.scenes.pack import Pack
from drive.scenes.scene import Scene
from drive.storage.snapshot import Snapshot

_GOAL_TOLERANCE = 0.3  # metres


class Scenes(Protocol):
    """An env's pool."""

    generated: bool

    def __len__(self) -> int: ...
    def settings(self) -> dict[str, Any]: ...
    def scene(self, index: int) -> Scene: ...
    def map(self, index: int) -> Map: ...


def fits_version_1(stored: Snapshot, pool: Scenes, pack: Pack | None) -> bool:
    """`pack` is the one that holds all of `pool`, if any does."""
    if pack is not None and pack.header.map_version == 1:
        checksums = pack.map_checksums[: len(pool)].astype("<u4")
        if hashlib.sha256(checksums.tobytes()).hexdigest() == stored.scenes:
            return True
        if pack.header.version == 1 and not stored.started:  # no car can show otherwise
            return False
    if pool.generated:
        settings = pool.settings()
        if stored.scenes != f"towns {settings['map_seed']} {len(pool)} {settings['town_size']}":
            return False
    elif not stored.started:
        return not str(stored.scenes).startswith("towns")
    return cars_belong(stored, pool)


def cars_belong(stored: Snapshot, pool: Scenes) -> bool:
    """Where the old maps can no longer be built, the cars have to show that they belong here."""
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
        _belong_in_scene(scenes[index], pool.map(index), new_goals, *columns)
        for index, columns in zip(worlds, cars, strict=False)
    )


def _belong_in_scene(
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
