"""The map of an Argoverse 2 scenario, with the road edges and heights that it leaves implicit."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from drive.errors import SceneError, require
from drive.scenes import limits
from drive.scenes.check import check_count
from drive.scenes.readers.neighbors import (
    NO_LINE,
    Side,
    distances,
    points_at,
    run_together,
    shares_along,
)
from drive.scenes.readers.reading import decode_json, point_array, read_bytes
from drive.scenes.scene import BIKE_LANE, Floats, Neighbor, Road

_SURFACE_STREET, _UNKNOWN_LINE, _BOUNDARY, _CROSSWALK = 2, 5, 15, 18  # Waymo's element codes
LINE_CODES = {
    "DASHED_WHITE": 6,
    "DOUBLE_DASH_WHITE": 6,
    "SOLID_WHITE": 7,
    "DASH_SOLID_WHITE": 7,
    "SOLID_DASH_WHITE": 7,
    "DOUBLE_SOLID_WHITE": 8,
    "DASHED_YELLOW": 9,
    "DOUBLE_DASH_YELLOW": 10,
    "SOLID_YELLOW": 11,
    "DOUBLE_SOLID_YELLOW": 12,
    "DASH_SOLID_YELLOW": 13,
    "SOLID_DASH_YELLOW": 13,
}
_CENTRE_POINTS = 10  # at least, in a centre line that is made from the boundaries
_TILE = 30.0  # drivable areas are cut along a grid of this many metres in the city's frame
_WIDEST_STREET = 40.0
_SEAM = 0.05  # gaps between areas narrower than twice this are rounding, not kerbs
_OVERRUN = 1.0  # a lane that leaves the map may stop this far short of the cut


class _Point(Struct, gc=False):
    x: float
    y: float
    z: float = 0.0


class _Lane(Struct):
    id: int
    left_lane_boundary: list[_Point]
    right_lane_boundary: list[_Point]
    centerline: list[_Point] | None = None  # maps of the sensor data set have none
    left_neighbor_id: int | None = None
    right_neighbor_id: int | None = None
    lane_type: str = "VEHICLE"
    left_lane_mark_type: str = "NONE"
    right_lane_mark_type: str = "NONE"
    predecessors: tuple[int, ...] = ()
    successors: tuple[int, ...] = ()


class _Area(Struct):
    area_boundary: list[_Point]


class _Crossing(Struct):
    edge1: list[_Point]
    edge2: list[_Point]


class _Map(Struct):
    lane_segments: dict[str, _Lane]
    drivable_areas: dict[str, _Area]
    pedestrian_crossings: dict[str, _Crossing] | None = None


def _shapely() -> Any:
    return require("shapely", "argoverse", "Reading Argoverse 2")


class Ground:
    """The height of the nearest of some polylines."""

    def __init__(self, lines: list[Floats]) -> None:
        self._segments = np.concatenate([np.empty((0, 2, 3)), *map(_segments, lines)])
        self._tree = _shapely().STRtree(_shapely().linestrings(self._segments[..., :2]))

    def height(self, x: Floats, y: Floats) -> Floats:
        heights = np.zeros(len(x))
        (usable,) = np.nonzero(np.maximum(np.abs(x), np.abs(y)) <= limits.MAX_COORDINATE)
        if len(self._segments):
            points = np.column_stack([x, y])[usable]
            start, end = self._segments[self._tree.nearest(_shapely().points(points))].swapaxes(
                0, 1
            )
            along = end - start
            squared = np.maximum((along[:, :2] ** 2).sum(axis=1), 1e-12)
            share = ((points - start[:, :2]) * along[:, :2]).sum(axis=1) / squared
            heights[usable] = start[:, 2] + share.clip(0, 1) * along[:, 2]
        return heights


def read_map(path: Path) -> tuple[list[Road], Ground]:
    file = decode_json(read_bytes(path), _Map)
    segments = list(file.lane_segments.values())
    check_count(len(segments) + len(file.drivable_areas), limits.MAX_ROADS, "roads")
    sides = [(_line(s.left_lane_boundary), _line(s.right_lane_boundary)) for s in segments]
    areas = [_line(area.area_boundary, least=3) for area in file.drivable_areas.values()]
    known = {segment.id for segment in segments}

    lanes = [_lane(segment, *pair, known) for segment, pair in zip(segments, sides, strict=True)]
    by_id = {lane.id: lane for lane in lanes}
    for segment, lane in zip(segments, lanes, strict=True):
        lane.neighbors = _neighbors(segment, lane, by_id)
    paths = [
        _with_overrun(lane.points, not known.intersection(s.predecessors), not lane.links)
        for s, lane in zip(segments, lanes, strict=True)
    ]
    crosswalks = [
        Road("crosswalk", _line([*crossing.edge1, *crossing.edge2[::-1]]), subtype=_CROSSWALK)
        for crossing in (file.pedestrian_crossings or {}).values()
    ]
    roads = [*lanes, *_markings(segments, sides), *_edges(areas, paths), *crosswalks]
    # Lanes are cropped more tightly than areas, whose outlines give the height beyond them.
    return roads, Ground([*(side for pair in sides for side in pair), *areas])


def _line(points: list[_Point], least: int = 2) -> Floats:
    line = point_array(points)
    if len(line) < least:
        raise SceneError(f"a line or an area has only {len(line)} points")
    if not np.abs(line).max() <= limits.MAX_COORDINATE:
        raise SceneError(f"a coordinate is not finite or exceeds {limits.MAX_COORDINATE:g}")
    return line


def _segments(line: Floats) -> Floats:
    """[n - 1, 2, 3]"""
    return np.stack([line[:-1], line[1:]], axis=1)


def _lane(segment: _Lane, left: Floats, right: Floats, known: set[int]) -> Road:
    if segment.centerline:
        centre = _line(segment.centerline)
    else:
        shares = np.linspace(0, 1, max(len(left), len(right), _CENTRE_POINTS))
        centre = (points_at(left, shares) + points_at(right, shares)) / 2
    left, right = (points_at(side, shares_along(centre)) for side in (left, right))
    centre[:, 2] = (left[:, 2] + right[:, 2]) / 2  # the file's centre lines all lie at z = 0
    return Road(
        "lane",
        centre,
        id=segment.id,
        subtype=BIKE_LANE if segment.lane_type == "BIKE" else _SURFACE_STREET,
        width=float(np.median(np.hypot(*(left - right)[:, :2].T))),
        links=tuple(lane for lane in segment.successors if lane in known),
    )


def _neighbors(segment: _Lane, lane: Road, lanes: dict[int, Road]) -> tuple[Neighbor, ...]:
    """A neighbour in the file may be off the map, or run the other way."""
    sides: list[tuple[Side, int | None, str]] = [
        ("left", segment.left_neighbor_id, segment.left_lane_mark_type),
        ("right", segment.right_neighbor_id, segment.right_lane_mark_type),
    ]
    length = float(distances(lane.points)[-1])
    found = []
    for side, other, mark in sides:
        if other is not None and other in lanes and run_together(lane.points, lanes[other].points):
            # On either side, a double line is named from the lane outwards.
            may_cross = "SOLID" not in mark or mark.startswith("DASH_SOLID")
            line = LINE_CODES.get(mark, NO_LINE)
            found.append(Neighbor(other, side, 0.0, length, line, may_cross))
    return tuple(found)


def _markings(segments: list[_Lane], sides: list[tuple[Floats, Floats]]) -> list[Road]:
    """The painted boundaries. One that two lanes share, in either direction, is kept once."""
    lines: dict[bytes, Road] = {}
    for segment, pair in zip(segments, sides, strict=True):
        marks = (segment.left_lane_mark_type, segment.right_lane_mark_type)
        for mark, side in zip(marks, pair, strict=True):
            if mark != "NONE":
                line = Road("road_line", side, subtype=LINE_CODES.get(mark, _UNKNOWN_LINE))
                lines.setdefault(min(side.tobytes(), side[::-1].tobytes()), line)
    return list(lines.values())


def _with_overrun(centre: Floats, at_start: bool, at_end: bool) -> Floats:
    path = centre[:, :2].copy()
    for wanted, tip, inner in ((at_start, 0, 1), (at_end, -1, -2)):
        if wanted:
            outward = path[tip] - path[inner]
            path[tip] += _OVERRUN * outward / max(np.hypot(*outward), 1e-9)
    return path


def _edges(areas: list[Floats], paths: list[Floats]) -> list[Road]:
    """The outline of the drivable areas, left open where the map was cut out of the city's."""
    shapely = _shapely()
    valid = [shapely.make_valid(shapely.Polygon(area[:, :2])) for area in areas]
    grown = shapely.union_all([shape.buffer(_SEAM, join_style="mitre") for shape in valid])
    surface = grown.buffer(-_SEAM, join_style="mitre")
    lanes = shapely.STRtree([shapely.LineString(path) for path in paths])
    kerbs = Ground([np.vstack([area, area[:1]]) for area in areas])
    edges = []
    for polygon in shapely.get_parts(surface):
        if polygon.is_empty:
            continue
        for index, ring in enumerate([polygon.exterior, *polygon.interiors]):
            corners = shapely.get_coordinates(ring)
            if ring.is_ccw != (index == 0):  # the road lies to the left of an edge
                corners = corners[::-1]
            sides = _segments(corners)
            is_cut = _on_tile_border(sides)
            is_cut[lanes.query(shapely.linestrings(sides), predicate="intersects")[0]] = True
            points = np.column_stack([corners, kerbs.height(*corners.T)])
            edges += [Road("road_edge", run, subtype=_BOUNDARY) for run in _runs(points, is_cut)]
    return edges


def _on_tile_border(sides: Floats) -> NDArray[np.bool_]:
    """Which sides lie exactly on a grid line and are about as long as a street is wide."""
    off_grid = np.abs(sides - np.round(sides[:, :1] / _TILE) * _TILE)
    length = np.hypot(*(sides[:, 1] - sides[:, 0]).T)
    return (off_grid.max(axis=1).min(axis=1) < 1e-3) & (length > 1) & (length < _WIDEST_STREET)


def _runs(ring: Floats, is_cut: NDArray[np.bool_]) -> list[Floats]:
    """What is left of a closed ring without the sides marked as cut."""
    if not is_cut.any():
        return [ring]
    first = int(is_cut.argmax()) + 1
    corners, is_cut = np.roll(ring[:-1], -first, axis=0), np.roll(is_cut, -first)
    return [run for run in np.split(corners, np.flatnonzero(is_cut) + 1) if len(run) > 1]
