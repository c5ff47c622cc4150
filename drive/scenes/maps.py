"""From a `Scene` to a map: the indexed, read-only block of bytes that worlds step on."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive import _core
from drive.errors import SceneError
from drive.scenes.check import check_scene
from drive.scenes.heights import on_the_road
from drive.scenes.rounding import rounded, rounded_points
from drive.scenes.scene import BIKE_LANE, Floats, Scene


def build_map(scene: Scene, source: str | None = None) -> bytes:
    """Check a scene and index it. Equal scenes give equal bytes."""
    check_scene(scene, source)
    try:
        return _core.build_map(core_arrays(scene))
    except ValueError as error:
        raise SceneError(f"{source or f'scene {scene.id!r}'}: {error}") from None


def build_town_map(town: Scene) -> bytes:
    """The same for a town straight from the generator, which is sound and stands on its roads."""
    return _core.build_map(_track_arrays(town) | _road_arrays(town, rounded_points(town)))


def core_arrays(scene: Scene) -> dict[str, Any]:
    """What the core builds the map of a checked scene from."""
    scene = on_the_road(rounded(scene))
    points = np.concatenate([np.empty((0, 3)), *(road.points for road in scene.roads)])
    return _track_arrays(scene) | _road_arrays(scene, points)


def _starts(counts: Iterable[int]) -> NDArray[Any]:
    return np.fromiter(accumulate(counts, initial=0), np.int64)


def _track_arrays(scene: Scene) -> dict[str, Any]:
    tracks = scene.tracks
    names = ("x", "y", "z", "heading", "vx", "vy", "valid", "type", "length", "width", "height")
    to_predict = np.zeros(len(tracks), bool)
    to_predict[list(scene.tracks_to_predict)] = True
    return {name: getattr(tracks, name) for name in names} | {
        "goal": tracks.goal,
        "expert": tracks.expert,
        "scripted": tracks._scripted(),
        "to_predict": to_predict,
        "ego": -1 if scene.ego_index is None else scene.ego_index,
        "spawn_drivers": scene.spawn_drivers or not len(tracks),
    }


def _road_arrays(scene: Scene, points: Floats) -> dict[str, Any]:
    roads, signals = scene.roads, scene.signals
    lanes = {r.id: index for index, r in enumerate(roads) if r.kind == "lane" and r.id != -1}
    # Maps are crops, so links to lanes that are not there are normal.
    links = [[lanes[id] for id in r.links if id in lanes] if r.links else [] for r in roads]
    beside = [[n for n in r.neighbors if n.lane_id in lanes] if r.neighbors else [] for r in roads]
    neighbors = [neighbor for each in beside for neighbor in each]
    return {
        "points": points,
        "point_starts": _starts(len(road.points) for road in roads),
        "kind": [_core.road_code(road.kind) for road in roads],
        "bike_lane": [road.subtype == BIKE_LANE for road in roads],
        "speed_limit": [road.speed_limit for road in roads],
        "infer_links": [road.links is None for road in roads],
        "links": [index for targets in links for index in targets],
        "link_starts": _starts(map(len, links)),
        "lane_width": [road.width for road in roads],
        "yields": [road.yields for road in roads],
        "infer_neighbors": [road.neighbors is None for road in roads],
        "neighbor_starts": _starts(map(len, beside)),
        "neighbor_lane": [lanes[n.lane_id] for n in neighbors],
        "neighbor_span": [(n.start, n.end) for n in neighbors],
        "neighbor_is_left": [n.side == "left" for n in neighbors],
        "neighbor_may_cross": [n.may_cross for n in neighbors],
        "stop_point": [signal.stop_point for signal in signals],
        "signal_lane": [lanes.get(signal.lane_id, -1) for signal in signals],
        "cyclic": [signal.cyclic for signal in signals],
        "states": np.concatenate([np.empty(0, np.uint8), *(s.states for s in signals)]),
        "state_starts": _starts(len(signal.states) for signal in signals),
    }
