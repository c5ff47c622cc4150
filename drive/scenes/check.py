"""The check that every `Scene` passes before it is saved or simulated."""

from __future__ import annotations

from numbers import Real
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.scene import (
    Floats,
    Light,
    Neighbor,
    ObjectType,
    Road,
    RoadKind,
    Scene,
    Signal,
    Tracks,
)

ROAD_KINDS: tuple[RoadKind, ...] = get_args(RoadKind)
_DTYPE_KINDS = {"numbers": "fiu", "integers": "iu", "booleans": "b"}
_LOG_BOUNDS = {
    "x": limits.MAX_COORDINATE,
    "y": limits.MAX_COORDINATE,
    "z": limits.MAX_COORDINATE,
    "heading": limits.MAX_COORDINATE,
    "vx": limits.MAX_SPEED,
    "vy": limits.MAX_SPEED,
}
_ID_RANGE = (-(2**63), 2**63 - 1)


def check_scene(scene: Scene, source: str | None = None) -> None:
    """Raise `SceneError` unless the scene can be simulated. `source` names it in the message."""
    if not isinstance(scene, Scene):
        raise SceneError(f"{source or 'scene'}: expected a Scene, got {type(scene).__name__}")
    try:
        _check_id(scene.id)
        positions = _check_tracks(scene.tracks)
        points = _check_roads(scene.roads)
        _check_signals(scene.signals)
        _check_indices(scene)
        _check_flag("spawn_drivers", scene.spawn_drivers)
        _check_list("notes", scene.notes, limits.MAX_NOTES, str)
        _check_present_sizes(scene.present_sizes or {})
        _check_extent(points, positions)
    except SceneError as error:
        raise SceneError(f"{source or f'scene {scene.id!r:.80}'}: {error}") from None


def check_count(count: int, limit: int, what: str) -> None:
    """Refuse a count past its limit. Readers call this before they allocate."""
    if count > limit:
        raise SceneError(f"{count:,} {what} exceed the limit of {limit:,}")


def check_log_size(objects: int, steps: int) -> None:
    check_count(objects, limits.MAX_OBJECTS, "objects")
    check_count(steps, limits.MAX_STEPS, "steps")
    check_count(objects * steps, limits.MAX_OBJECT_STEPS, "object steps")


def _check_id(scene_id: Any) -> None:
    if not isinstance(scene_id, str) or not scene_id or not scene_id.isprintable():
        raise SceneError(f"the id must be printable text and not empty, got {scene_id!r:.80}")
    check_count(len(scene_id.encode()), limits.MAX_ID_BYTES, "bytes of id")


def _check_array(name: str, array: Any, holding: str, shape: tuple[int | str, ...]) -> None:
    """A dimension given by name may have any length."""
    if not isinstance(array, np.ndarray):
        raise SceneError(f"{name} must be a NumPy array, got {type(array).__name__}")
    if array.dtype.kind not in _DTYPE_KINDS[holding]:
        raise SceneError(f"{name} must hold {holding}, got {array.dtype}")
    if array.ndim != len(shape) or any(
        have != want for have, want in zip(array.shape, shape, strict=True) if isinstance(want, int)
    ):
        wanted = ", ".join(map(str, shape))
        raise SceneError(f"{name} must have shape [{wanted}], got {list(array.shape)}")


def _check_range(
    name: str, array: NDArray[Any], low: float, high: float, where: NDArray[np.bool_] | bool = True
) -> None:
    wrong = ~((array >= low) & (array <= high)) & where  # written so that NaN is wrong
    if wrong.any():
        index = np.unravel_index(wrong.argmax(), wrong.shape)
        value = "NaN" if np.isnan(array[index]) else array[index]
        raise SceneError(
            f"{name}{list(map(int, index))} is {value}, "
            f"but must be finite and between {low:g} and {high:g}"
        )


def _check_integer(name: str, value: Any, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise SceneError(f"{name} must be an integer, got {value!r:.40}")
    if not low <= int(value) <= high:
        raise SceneError(f"{name} is {value}, but must be between {low} and {high}")


def _check_number(name: str, value: Any, high: float) -> None:
    if not isinstance(value, float | Real) or not 0 <= float(value) <= high:
        raise SceneError(f"{name} must be a number between 0 and {high:g}, got {value!r:.40}")


def _check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise SceneError(f"{name} must be True or False, got {value!r:.40}")


def _check_list(name: str, items: Any, limit: int, item_type: type = object) -> None:
    if not isinstance(items, list | tuple):
        raise SceneError(f"{name} must be a list or tuple, got {type(items).__name__}")
    if len(items) > limit:
        raise SceneError(f"{name} has {len(items):,} entries, which exceed the limit of {limit:,}")
    for index, item in enumerate(items):
        if not isinstance(item, item_type):
            raise SceneError(
                f"{name}[{index}] must be a {item_type.__name__}, got {type(item).__name__}"
            )


def _check_present_sizes(sizes: Any) -> None:
    if not isinstance(sizes, dict):
        raise SceneError(f"present_sizes must be a dict, got {type(sizes).__name__}")
    for id, size in sizes.items():
        _check_integer("an id in present_sizes", id, *_ID_RANGE)
        if not isinstance(size, list | tuple) or len(size) != 3:
            raise SceneError(f"present_sizes[{id}] must be a length, a width and a height")
        for value in size:
            _check_number(f"each of present_sizes[{id}]", value, limits.MAX_SIZE)


def _check_tracks(tracks: Any) -> Floats:
    """Returns the valid positions, [3, n]."""
    if not isinstance(tracks, Tracks):
        raise SceneError(f"tracks must be a Tracks, got {type(tracks).__name__}")
    valid = tracks.valid
    _check_array("tracks.valid", valid, "booleans", ("objects", "steps"))
    count, steps = valid.shape
    check_log_size(count, steps)
    if count and not steps:
        raise SceneError("the objects have no steps")
    for name, bound in _LOG_BOUNDS.items():
        log = getattr(tracks, name)
        _check_array(f"tracks.{name}", log, "numbers", valid.shape)
        given = valid & ~np.isnan(log) if name == "z" else valid
        _check_range(f"the valid step tracks.{name}", log, -bound, bound, given)

    appears = np.asarray(valid.any(axis=1))
    for name in ("length", "width", "height"):
        _check_array(f"tracks.{name}", getattr(tracks, name), "numbers", (count,))
        _check_range(f"tracks.{name}", getattr(tracks, name), 0, limits.MAX_SIZE, appears)
    _check_array("tracks.goal", tracks.goal, "numbers", (count, 3))
    on_road = np.isnan(tracks.goal) & [False, False, True]
    _check_coordinates("tracks.goal", tracks.goal, appears[:, None] & ~on_road)
    _check_array("tracks.type", tracks.type, "integers", (count,))
    _check_range("tracks.type", tracks.type, 0, int(max(ObjectType)))
    _check_array("tracks.source_id", tracks.source_id, "integers", (count,))
    _check_array("tracks.scripted", tracks._scripted(), "booleans", (count,))
    if tracks.expert is not None:
        _check_array("tracks.expert", tracks.expert, "booleans", (count,))
    return np.array([tracks.x[valid], tracks.y[valid], tracks.z[valid]], np.float64)


def _check_coordinates(name: str, array: Floats, where: NDArray[np.bool_] | bool = True) -> None:
    _check_range(name, array, -limits.MAX_COORDINATE, limits.MAX_COORDINATE, where)


def _check_roads(roads: Any) -> Floats:
    """Returns all points, [3, n]."""
    _check_list("roads", roads, limits.MAX_ROADS, Road)
    for index, road in enumerate(roads):
        try:
            _check_road(road)
        except SceneError as error:
            raise SceneError(f"roads[{index}].{error}") from None
    check_count(sum(len(road.points) for road in roads), limits.MAX_POINTS, "road points")
    check_count(sum(len(road.links or ()) for road in roads), limits.MAX_LINKS, "links")
    check_count(sum(len(road.neighbors or ()) for road in roads), limits.MAX_LINKS, "neighbours")
    points = np.concatenate([np.empty((0, 3)), *(road.points for road in roads)])
    if not np.abs(points).max(initial=0) <= limits.MAX_COORDINATE:
        for index, road in enumerate(roads):
            _check_coordinates(f"roads[{index}].points", road.points)
    return np.ascontiguousarray(points.T)


def _check_road(road: Road) -> None:
    if not isinstance(road.kind, str) or road.kind not in ROAD_KINDS:
        raise SceneError(f"kind is {road.kind!r:.40}, but must be one of {', '.join(ROAD_KINDS)}")
    _check_array("points", road.points, "numbers", ("n", 3))
    if not len(road.points):
        raise SceneError("points is empty")
    _check_integer("id", road.id, *_ID_RANGE)
    _check_integer("subtype", road.subtype, -1, 127)
    _check_number("speed_limit", road.speed_limit, limits.MAX_SPEED)
    _check_number("width", road.width, limits.MAX_SIZE)
    _check_flag("yields", road.yields)
    if road.links is not None:
        _check_list("links", road.links, limits.MAX_LINKS)
        for index, link in enumerate(road.links):
            _check_integer(f"links[{index}]", link, *_ID_RANGE)
    if road.neighbors is not None:
        _check_list("neighbors", road.neighbors, limits.MAX_LINKS, Neighbor)
        for index, neighbor in enumerate(road.neighbors):
            _check_neighbor(f"neighbors[{index}]", neighbor)


def _check_neighbor(name: str, neighbor: Neighbor) -> None:
    _check_integer(f"{name}.lane_id", neighbor.lane_id, *_ID_RANGE)
    if neighbor.side not in ("left", "right"):
        raise SceneError(f"{name}.side is {neighbor.side!r:.40}, but must be left or right")
    _check_number(f"{name}.end", neighbor.end, limits.MAX_COORDINATE)
    _check_number(f"{name}.start", neighbor.start, neighbor.end)
    _check_integer(f"{name}.line", neighbor.line, -1, 127)
    _check_flag(f"{name}.may_cross", neighbor.may_cross)


def _check_signals(signals: Any) -> None:
    _check_list("signals", signals, limits.MAX_SIGNALS, Signal)
    for index, signal in enumerate(signals):
        name = f"signals[{index}]"
        _check_array(f"{name}.stop_point", signal.stop_point, "numbers", (3,))
        _check_coordinates(f"{name}.stop_point", signal.stop_point)
        _check_array(f"{name}.states", signal.states, "integers", ("steps",))
        if not len(signal.states):
            raise SceneError(f"{name}.states is empty")
        check_count(len(signal.states), limits.MAX_STEPS, f"steps of {name}")
        _check_range(f"{name}.states", signal.states, 0, int(max(Light)))
        _check_integer(f"{name}.lane_id", signal.lane_id, *_ID_RANGE)
        _check_flag(f"{name}.cyclic", signal.cyclic)
    steps = sum(len(signal.states) for signal in signals)
    check_count(steps, limits.MAX_SIGNAL_STEPS, "signal steps")


def _check_indices(scene: Scene) -> None:
    _check_list("tracks_to_predict", scene.tracks_to_predict, limits.MAX_OBJECTS)
    indices = [("an entry of tracks_to_predict", index) for index in scene.tracks_to_predict]
    if scene.ego_index is not None:
        indices.insert(0, ("ego_index", scene.ego_index))
    for name, index in indices:
        _check_integer(name, index, *_ID_RANGE)
        if not 0 <= index < len(scene.tracks):
            raise SceneError(f"{name} is {index}, but there are {len(scene.tracks)} objects")


def _check_extent(points: Floats, positions: Floats) -> None:
    everything = np.concatenate([points, positions], axis=1)
    if not everything.size:
        return
    extents = np.fmax.reduce(everything, axis=1) - np.fmin.reduce(everything, axis=1)
    for axis, extent in zip("xyz", extents, strict=True):
        if extent > limits.MAX_EXTENT:
            raise SceneError(
                f"roads and objects span {extent:,.0f} m along {axis}, "
                f"which exceeds the limit of {limits.MAX_EXTENT:,.0f} m"
            )
