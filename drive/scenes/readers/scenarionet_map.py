"""The map features of a ScenarioNet scene."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from itertools import groupby
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.check import check_count
from drive.scenes.readers.neighbors import Side, metres_at, run_together, stretches
from drive.scenes.readers.reading import MPH, left_out, number_names, numbers
from drive.scenes.scene import Floats, Neighbor, Road, RoadKind

_LINES = {
    "ROAD_LINE_BROKEN_SINGLE_WHITE": 6,
    "ROAD_LINE_SOLID_SINGLE_WHITE": 7,
    "ROAD_LINE_SOLID_DOUBLE_WHITE": 8,
    "ROAD_LINE_BROKEN_SINGLE_YELLOW": 9,
    "ROAD_LINE_BROKEN_DOUBLE_YELLOW": 10,
    "ROAD_LINE_SOLID_SINGLE_YELLOW": 11,
    "ROAD_LINE_SOLID_DOUBLE_YELLOW": 12,
    "ROAD_LINE_PASSING_DOUBLE_YELLOW": 13,
}
# Each type's kind and Waymo's code for it.
_TYPES: dict[str, tuple[RoadKind, int]] = {
    "LANE_UNKNOWN": ("lane", 0),
    "LANE_FREEWAY": ("lane", 1),
    "LANE_SURFACE_STREET": ("lane", 2),
    "LANE_SURFACE_UNSTRUCTURE": ("lane", 2),
    "LANE_BIKE_LANE": ("lane", 3),
    "UNKNOWN_LINE": ("road_line", 5),
    "ROAD_LINE_UNKNOWN": ("road_line", 5),
    **{name: ("road_line", code) for name, code in _LINES.items()},
    "ROAD_EDGE_UNKNOWN": ("road_edge", 14),
    "ROAD_EDGE_BOUNDARY": ("road_edge", 15),
    "ROAD_EDGE_MEDIAN": ("road_edge", 16),
    "GUARDRAIL": ("road_edge", 15),
    "STOP_SIGN": ("stop_sign", 17),
    "CROSSWALK": ("crosswalk", 18),
    "CROSS_WALK": ("crosswalk", 18),
    "SPEED_BUMP": ("speed_bump", 19),
    "DRIVEWAY": ("driveway", 20),
}
_POLYLINES = ("lane", "road_line", "road_edge")
_WAYMO_SPACING = 0.5  # metres between the points of a lane
_NO_LIMIT_KMH = 1000  # what MetaDrive writes for a lane without a speed limit
# These data sets have no speed limits, so what their converters write is a placeholder.
_WITHOUT_LIMITS = ("nuscenes", "av", "argoverse")
_JOINED = 1.5  # metres from the end of a lane to the start of one that continues it
_Index = Annotated[int, Meta(ge=-limits.MAX_POINTS, le=limits.MAX_POINTS)]


class _Boundary(Struct):
    lane_start_index: _Index
    lane_end_index: _Index
    boundary_type: str = ""


class _Beside(Struct):
    feature_id: int | str
    self_start_index: _Index
    self_end_index: _Index
    boundaries: tuple[_Boundary, ...] = ()


class Feature(Struct):
    type: str = "UNKNOWN"
    polyline: Any = None
    polygon: Any = None
    position: Any = None
    lane: Any = None  # the keys of those that a stop sign governs
    exit_lanes: Any = None
    left_neighbor: list[_Beside | int | str | None] | None = None
    right_neighbor: list[_Beside | int | str | None] | None = None
    speed_limit_mph: float | None = None
    speed_limit_kmh: float | None = None
    speed_limit_mps: float | None = None


def read_roads(
    features: dict[str, Feature], notes: list[str], dataset: str, is_resampled: bool, is_flat: bool
) -> tuple[list[Road], dict[str, Road], bool]:
    """The roads, the lanes by their keys, and whether the scene lacks heights, as it may anyway."""
    check_count(len(features), limits.MAX_ROADS, "roads")
    roads: dict[str, Road] = {}
    unused: Counter[str] = Counter()
    is_flat |= dataset == "nuscenes"  # the third column of its lanes is a heading
    for (key, feature), id in zip(features.items(), number_names(list(features)), strict=True):
        name = _type_name(key, feature)
        if name not in _TYPES:
            unused[name] += 1
        elif len(points := _points(key, feature)):
            kind, code = _TYPES[name]
            is_flat |= kind in _POLYLINES and points.shape[1] == 2
            roads[key] = Road(kind, points, int(id), code)
    notes += left_out(unused)
    if not any(road.kind == "road_edge" for road in roads.values()):
        notes.append("the map has no road edges, so no car touches one")
    if is_flat:
        for road in roads.values():
            road.points[:, 2] = 0
    outlines = {key: road for key, road in roads.items() if _is_outline(key, features[key])}
    for key in _join_outlines(outlines):
        del roads[key], outlines[key]
    _turn_outlines(list(outlines.values()))

    lanes = {key: road for key, road in roads.items() if road.kind == "lane"}
    for key, road in roads.items():
        feature = features[key]
        links = feature.exit_lanes if road.kind == "lane" else feature.lane
        if links is not None:
            linked = _lanes_named(links, lanes)
            if road.kind == "lane" and dataset == "metadrive":  # it names the whole next road
                end = road.points[-1]
                linked = [lane for lane in linked if math.dist(end, lane.points[0]) < _JOINED]
            road.links = tuple(lane.id for lane in linked)
        if road.kind == "lane":
            road.speed_limit = 0.0 if dataset in _WITHOUT_LIMITS else _speed_limit(feature)
            road.neighbors = _neighbors(road, feature, lanes, is_resampled)
    if not any(lane.neighbors for lane in lanes.values()):  # some converters write empty lists
        for lane in lanes.values():
            lane.neighbors = None
    return list(roads.values()), lanes, is_flat


def _lanes_named(keys: Any, lanes: dict[str, Road]) -> list[Road]:
    """Maps are crops, so some of them may be absent."""
    if isinstance(keys, np.ndarray):
        keys = keys.ravel().tolist()
    if not isinstance(keys, list | tuple):
        raise SceneError(f"map_features names lanes with a {type(keys).__name__}, not with a list")
    return [lanes[str(key)] for key in keys if type(key) in (int, str) and str(key) in lanes]


def _speed_limit(lane: Feature) -> float:
    if lane.speed_limit_mph:
        return lane.speed_limit_mph * MPH
    if lane.speed_limit_mps:
        return lane.speed_limit_mps
    kmh = lane.speed_limit_kmh or 0.0
    return 0.0 if kmh == _NO_LIMIT_KMH else kmh / 3.6


def _is_outline(key: str, feature: Feature) -> bool:
    """nuScenes, nuPlan and Argoverse have no edges, but the outline of the road as a line."""
    return key.startswith("boundary_") and feature.type == "ROAD_LINE_SOLID_SINGLE_WHITE"


def _type_name(key: str, feature: Feature) -> str:
    if _is_outline(key, feature):
        return "ROAD_EDGE_BOUNDARY"
    if feature.type == "UNKNOWN" and feature.exit_lanes is not None:
        return "LANE_UNKNOWN"
    return feature.type


def _points(key: str, feature: Feature) -> Floats:
    name = f"map_features[{key!r:.40}]"
    shapes = (feature.polyline, feature.polygon, feature.position)
    points = numbers(name, next((shape for shape in shapes if shape is not None), ()))
    if not points.size:
        return np.empty((0, 3))
    points = np.atleast_2d(points)
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise SceneError(f"{name} has points of the shape {list(points.shape)}, not [n, 2 or 3]")
    is_closed = feature.polyline is None and len(points) > 3 and (points[0] == points[-1]).all()
    return points[:-1] if is_closed else points  # our polygons are left open


def _join_outlines(outlines: dict[str, Road]) -> list[str]:
    """Give the first piece of a ring the points of the others, and return the keys of those.

    Argoverse's rings come in pieces that share no point. A key ends in the ring's number and the
    index of the piece's first point, so ring 12 overwrites ring 1 at 20. That stays a gap.
    """
    rings = {key: _pieces_of_ring(key, outlines) for key in outlines if key.endswith("0")}
    joined: dict[str, Floats] = {}
    for first, pieces in rings.items():
        for is_foreign, run in groupby(pieces, lambda key: key != first and bool(rings.get(key))):  # noqa: B023
            if not is_foreign:
                keys = list(run)
                joined[keys[0]] = np.concatenate([outlines[key].points for key in keys])
    for key, points in joined.items():
        outlines[key].points = points
    return list({key for pieces in rings.values() for key in pieces} - joined.keys())


def _pieces_of_ring(first: str, outlines: dict[str, Road]) -> list[str]:
    """The keys in order, or none if they do not lead back to the start."""
    keys: list[str] = []
    key, count = first, 0
    while key in outlines:
        keys.append(key)
        count += len(outlines[key].points)
        if count > 1 and (outlines[key].points[-1] == outlines[first].points[0]).all():
            return keys
        key = f"{first[:-1]}{count}"
    return []


def _turn_outlines(rings: list[Road]) -> None:
    """Put the road on the left of each ring.

    They bound one union of polygons, so all have the road on the same side. The largest is an
    outer ring, and must run counter-clockwise.
    """

    def area(ring: Road) -> float:
        x, y, _ = (ring.points - ring.points[0]).T
        return float(x[:-1] @ y[1:] - x[1:] @ y[:-1])

    if max(map(area, rings), key=abs, default=0) < 0:
        for ring in rings:
            ring.points = ring.points[::-1].copy()


def _neighbors(
    lane: Road, feature: Feature, lanes: dict[str, Road], is_resampled: bool
) -> tuple[Neighbor, ...]:
    if not feature.left_neighbor and not feature.right_neighbor:
        return ()
    metres = metres_at(lane.points)
    length = metres(len(lane.points))
    if is_resampled:
        metres = _waymo_metres(length)
    sides: dict[Side, Any] = {"left": feature.left_neighbor, "right": feature.right_neighbor}
    found = []
    for side, entries in sides.items():
        # nuPlan and MetaDrive give keys alone, and of all the lanes on that side of the road.
        named = _lanes_named(entries or [], lanes)
        if beside := [other for other in named if run_together(lane.points, other.points)]:
            nearest = min(beside, key=lambda other: math.dist(other.points[0], lane.points[0]))
            found.append(Neighbor(nearest.id, side, 0.0, length))
        for entry in entries or ():
            if isinstance(entry, _Beside) and (other := lanes.get(str(entry.feature_id))):
                found += stretches(other.id, side, entry, _LINES, metres)
    return tuple(found)


def _waymo_metres(length: float) -> Callable[[int], float]:
    """MetaDrive thins a lane's points, but leaves the indices that counted Waymo's."""
    return lambda index: min(max(index, 0) * _WAYMO_SPACING, length)
