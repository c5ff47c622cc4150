"""A py123d map, whole or cropped, as roads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.check import check_count
from drive.scenes.readers.argoverse_map import LINE_CODES
from drive.scenes.readers.neighbors import (
    NO_LINE,
    SOLID_LINES,
    Side,
    distances,
    points_at,
    run_together,
    shares_along,
)
from drive.scenes.readers.py123d.crop import between, runs_inside
from drive.scenes.readers.py123d.tables import Table, decode, needed, opened
from drive.scenes.readers.reading import WAYMO_CODES
from drive.scenes.scene import Floats, Neighbor, Road, RoadKind, Signal
from drive.scenes.signal_cycles import junction_signals

WAYMO = "wod-"  # how the names of Waymo's data sets begin


class _Layer(IntEnum):
    LANE, LANE_GROUP, JUNCTION, CROSSWALK, WALKWAY, CAR_PARK = range(6)
    DRIVABLE, STOP_ZONE, EDGE, LINE, BUMP = range(6, 11)


_PAVED = (_Layer.LANE, _Layer.LANE_GROUP, _Layer.JUNCTION, _Layer.CAR_PARK, _Layer.DRIVABLE)
_AREAS: dict[int, RoadKind] = {
    _Layer.CROSSWALK: "crosswalk",
    _Layer.CAR_PARK: "driveway",
    _Layer.BUMP: "speed_bump",
}
_LIGHT, _STOP, _YIELD = 1, 2, 3  # the types of stop zones
_SURFACE_STREET = 2
_UNPAINTED = "NONE"
_MARKS = (  # by `road_line_type`
    *(_UNPAINTED, "UNKNOWN", "DASH_SOLID_YELLOW", "DASH_SOLID_WHITE", "DASHED_WHITE"),
    *("DASHED_YELLOW", "DOUBLE_SOLID_YELLOW", "DOUBLE_SOLID_WHITE", "DOUBLE_DASH_YELLOW"),
    *("DOUBLE_DASH_WHITE", "SOLID_YELLOW", "SOLID_WHITE", "SOLID_DASH_WHITE", "SOLID_DASH_YELLOW"),
)
_PROBES = 9  # of an edge, and of a lane's width
_MOST_CELLS = 200  # along a lane
_MOST_LIT_LANES = 256  # in one junction
# In metres.
_BESIDE_EDGE = 0.3  # where the pavement is looked for
_ON_BOUNDARY = 0.5  # A line this near to a lane's boundary is painted on it.
_CELL = 4.0  # the stretch of a boundary in which one line is looked for


class _Features(Struct):
    """Those of all layers. An array is a table of `dtype`, `shape` and `data`."""

    centerline: dict[Any, Any] | None = None
    left_boundary: dict[Any, Any] | None = None
    right_boundary: dict[Any, Any] | None = None
    outline: dict[Any, Any] | None = None
    lane_type: int = 0
    lane_group_id: int | None = None
    left_lane_id: int | None = None
    right_lane_id: int | None = None
    successor_ids: list[int | None] | None = None
    speed_limit_mps: float | None = None
    intersection_id: int | None = None
    stop_zone_type: int = 0
    lane_ids: list[int | None] | None = None
    road_edge_type: int = 0
    road_line_type: int = 1


class MapFacts(Struct):
    dataset: str = ""
    map_has_z: bool = True


class _Element(NamedTuple):
    id: int
    features: _Features
    shape: Any  # shapely's


class RoadMap:
    """The part of a map that lies in `box`, or all of it."""

    def __init__(self, path: Path, box: Floats | None) -> None:
        self._box = box
        self._layers: dict[int, list[_Element]] = defaultdict(list)
        self.lanes: dict[int, Road] = {}
        self.entries: dict[int, Floats] = {}  # the first point of each lane that has kept it
        with opened(path) as table:
            self.facts = table.metadata(MapFacts)
            self._select(table)
            lines = self._lines()
            self._read_lanes(lines)
            roads = [*self.lanes.values(), *lines, *self._edges(), *self._areas()]
            roads += self._zones(_STOP)
        self.roads = sorted(roads, key=lambda road: road.id)

    def signal_cycles(self) -> list[Signal]:
        """Lights for a map without a log, which says where they are but not when."""
        groups: dict[int | None, int | None] = {
            id: features.intersection_id for id, features, _ in self._layers[_Layer.LANE_GROUP]
        }
        junction_of = {id: groups.get(f.lane_group_id) for id, f, _ in self._layers[_Layer.LANE]}
        junctions: dict[object, list[list[Road]]] = defaultdict(list)
        lit: set[int] = set()
        for zone in self._zones(_LIGHT):
            if lanes := [lane for lane in self._lanes_beyond(zone) if lane.id not in lit]:
                lit.update(lane.id for lane in lanes)
                junction = junction_of[lanes[0].id]
                junctions[("alone", zone.id) if junction is None else junction].append(lanes)
        for approaches in junctions.values():
            check_count(sum(map(len, approaches)), _MOST_LIT_LANES, "lit lanes in one junction")
        return [signal for each in junctions.values() for signal in junction_signals(each)]

    def _select(self, table: Table) -> None:
        bounds, layers = _bounds(table), table.column("map_layer").integers()
        wanted = layers != _Layer.WALKWAY
        if self._box is not None:
            wanted &= ((bounds[:, :2] <= self._box[1]) & (bounds[:, 2:] >= self._box[0])).all(1)
        rows = np.flatnonzero(wanted)
        check_count(int((layers[rows] != _Layer.LANE_GROUP).sum()), limits.MAX_ROADS, "roads")
        ids = table.column("object_id", rows).integers().tolist()
        blobs, shapes = table.column("features", rows).blobs(), _shapes(table, rows)
        for id, layer, blob, shape in zip(ids, layers[rows].tolist(), blobs, shapes, strict=True):
            features = decode(blob, _Features, f"map object {id}")
            self._layers[layer].append(_Element(id, features, shape))

    def _points(self, id: int, features: _Features, name: str) -> Floats:
        array = {
            key.decode("latin-1") if isinstance(key, bytes) else key: value
            for key, value in (getattr(features, name) or {}).items()
        }
        try:
            points = np.frombuffer(array["data"], array["dtype"]).reshape(array["shape"])
            points = points.astype(float, casting="same_kind")
        except (KeyError, TypeError, ValueError, SyntaxError):
            raise SceneError(f"the {name} of map object {id} is missing or damaged") from None
        return self._checked(id, points)

    def _checked(self, id: int, points: Floats) -> Floats:
        if points.ndim != 2 or points.shape[1] not in (2, 3) or not len(points):
            raise SceneError(f"map object {id} has points of the shape {list(points.shape)}")
        z = points[:, 2] if points.shape[1] == 3 and self.facts.map_has_z else 0 * points[:, 0]
        points = np.column_stack([points[:, :2], np.where(np.isnan(z), 0, z)])
        if not np.abs(points).max() <= limits.MAX_COORDINATE:
            raise SceneError(f"map object {id} has a coordinate that is not finite, or too large")
        return points

    def _polylines(self, layer: _Layer) -> Iterable[tuple[int, _Features, Floats]]:
        for id, features, shape in self._layers[layer]:
            points = self._checked(id, needed("shapely").get_coordinates(shape, include_z=True))
            for run in runs_inside(points, self._box):
                yield id, features, between(points, *run)

    def _lines(self) -> list[Road]:
        marks, unknown = dict(enumerate(_MARKS)), WAYMO_CODES["road_line"].start
        return [
            Road("road_line", points, id, LINE_CODES.get(mark, unknown))
            for id, features, points in self._polylines(_Layer.LINE)
            if (mark := marks.get(features.road_line_type, "")) != _UNPAINTED
        ]

    def _edges(self) -> list[Road]:
        codes = dict(enumerate(WAYMO_CODES["road_edge"]))
        edges = [
            Road("road_edge", points, id, codes.get(features.road_edge_type, codes[0]))
            for id, features, points in self._polylines(_Layer.EDGE)
        ]
        if not self.facts.dataset.startswith(WAYMO):
            _turn_edges(edges, [each.shape for layer in _PAVED for each in self._layers[layer]])
        return edges

    def _areas(self) -> Iterable[Road]:
        for layer, kind in _AREAS.items():
            for id, features, _ in self._layers[layer]:
                yield Road(kind, self._outline(id, features), id, WAYMO_CODES[kind].start)

    def _outline(self, id: int, features: _Features) -> Floats:
        points = self._points(id, features, "outline")
        return points[:-1] if len(points) > 3 and (points[0] == points[-1]).all() else points

    def _read_lanes(self, lines: list[Road]) -> None:
        whole_ends, sides = set(), {}
        for id, features, _ in self._layers[_Layer.LANE]:
            centre = self._points(id, features, "centerline")
            if not (runs := runs_inside(centre, self._box)):
                continue
            kept = runs[0][0], runs[-1][1]
            if kept[0] == 0:
                self.entries[id] = centre[0]
            if kept[1] == len(centre) - 1:
                whole_ends.add(id)
            first, last = np.interp(kept, np.arange(len(centre)), shares_along(centre))
            centre = between(centre, *kept)
            cells = min(int(distances(centre)[-1] / _CELL) + 1, _MOST_CELLS)
            shares = first + (np.arange(cells) + 0.5) / cells * (last - first)
            left, right = sides[id] = [
                points_at(self._points(id, features, name), shares)[:, :2]
                for name in ("left_boundary", "right_boundary")
            ]
            is_known = features.lane_type in WAYMO_CODES["lane"]
            self.lanes[id] = lane = Road("lane", centre, id, links=())
            lane.subtype = features.lane_type if is_known else _SURFACE_STREET
            lane.speed_limit = float(np.nan_to_num(features.speed_limit_mps or 0.0))
            if not self.facts.dataset.startswith(WAYMO):  # py123d only guesses Waymo's boundaries.
                lane.width = float(np.median(np.hypot(*(left - right).T)))
        paint = _Paint(lines)
        for id, features, _ in self._layers[_Layer.LANE]:
            if id in self.lanes:
                ahead = features.successor_ids or () if id in whole_ends else ()
                self.lanes[id].links = tuple(each for each in ahead if each in self.entries)
                others: dict[Side, Any] = {
                    "left": features.left_lane_id,
                    "right": features.right_lane_id,
                }
                self.lanes[id].neighbors = tuple(
                    neighbor
                    for (side, other), boundary in zip(others.items(), sides[id], strict=True)
                    if other in self.lanes
                    for neighbor in paint.stretches(
                        self.lanes[id], self.lanes[other], side, boundary
                    )
                )
        if not any(lane.neighbors for lane in self.lanes.values()):  # Some data sets name none.
            for lane in self.lanes.values():
                lane.neighbors = None
        for zone in self._zones(_YIELD):
            for lane in self._lanes_beyond(zone):
                lane.yields = True

    def _zones(self, kind: int) -> list[Road]:
        """Each as a sign in its middle, with the lanes that it names."""
        zones = []
        for id, features, _ in self._layers[_Layer.STOP_ZONE]:
            if features.stop_zone_type == kind:
                middle = self._outline(id, features).mean(axis=0, keepdims=True)
                named = [lane for lane in features.lane_ids or () if lane is not None]
                links = tuple(lane for lane in named if lane in self.lanes) if named else None
                zones.append(
                    Road("stop_sign", middle, id, WAYMO_CODES["stop_sign"].start, links=links)
                )
        return zones

    def _lanes_beyond(self, zone: Road) -> list[Road]:
        """Data sets name either the lanes that begin at a zone, or those that end there."""
        found: list[int] = []
        for id in zone.links or ():
            to_start, to_end = np.linalg.norm(self.lanes[id].points[[0, -1]] - zone.points, axis=1)
            found += [id] if to_start <= to_end else self.lanes[id].links or ()
        return [self.lanes[id] for id in dict.fromkeys(found)]


class _Paint:
    """The lines of a map, which does not say which lanes they part."""

    def __init__(self, lines: list[Road]) -> None:
        self._shapely = shapely = needed("shapely")
        lines = [line for line in lines if len(line.points) > 1]
        self._tree = shapely.STRtree([shapely.linestrings(line.points[:, :2]) for line in lines])
        self._codes = np.array([line.subtype for line in lines], int)

    def stretches(self, lane: Road, other: Road, side: Side, boundary: Floats) -> list[Neighbor]:
        """`boundary` has a point for each of the lane's equal cells."""
        if not run_together(lane.points, other.points):
            return []
        codes = np.full(len(boundary), NO_LINE)
        cells, lines = self._tree.query_nearest(self._shapely.points(boundary), _ON_BOUNDARY)
        codes[cells] = self._codes[lines]
        cell, start, found = float(distances(lane.points)[-1]) / len(boundary), 0.0, []
        for code, run in groupby(codes.tolist()):
            end = start + cell * len(list(run))
            found.append(Neighbor(other.id, side, start, end, code, code not in SOLID_LINES))
            start = end
        return found


def extent(path: Path) -> float:
    """The longer side of a whole map, in metres."""
    with opened(path) as table:
        bounds = _bounds(table)
    sides = np.fmax.reduce(bounds[:, 2:], initial=-np.inf) - np.fmin.reduce(
        bounds[:, :2], initial=np.inf
    )
    return float(sides.max())


@lru_cache(maxsize=4)
def _bounds(table: Table) -> Floats:
    """[rows, 4]. Only this is worked out for a whole city, and only once."""
    return np.asarray(needed("shapely").bounds(_shapes(table, None)))


def _shapes(table: Table, rows: Any) -> Any:
    shapely = needed("shapely")
    try:
        return shapely.from_wkb(np.array(table.column("wkb", rows).blobs(), object))
    except (shapely.errors.ShapelyError, NotImplementedError) as error:
        raise SceneError(f"a shape is damaged: {error}") from None


def _turn_edges(edges: list[Road], paved: list[Any]) -> None:
    """Put the pavement on the left of each edge. One that is in doubt turns as most others do."""
    shapely = needed("shapely")
    tree = shapely.STRtree(paved)
    votes = []
    for edge in edges:
        shares = (np.arange(_PROBES) + 0.5) / _PROBES
        here, ahead = (
            points_at(edge.points, at)[:, :2] @ [1, 1j] for at in (shares, shares + 1e-4)
        )
        aside = 1j * _BESIDE_EDGE * np.exp(1j * np.angle(ahead - here))
        left, right = (
            len(set(tree.query(shapely.points(at.real, at.imag), "intersects")[0]))
            for at in (here + aside, here - aside)
        )
        votes.append(np.sign(left - right))
    usual = sum(votes)
    for edge, vote in zip(edges, votes, strict=True):
        if (vote or usual) < 0:
            edge.points = edge.points[::-1].copy()
