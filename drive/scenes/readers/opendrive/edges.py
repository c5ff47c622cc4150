"""Road edges: the outline of the paved surface, traced storey by storey so that bridges work."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.errors import require
from drive.scenes.readers.opendrive.lanes import SectionLanes
from drive.scenes.readers.opendrive.network import END, START, Lane, Section
from drive.scenes.readers.opendrive.strips import CHORD_ERROR, Strip, along, storey, thin
from drive.scenes.scene import Floats, Road

_BOUNDARY = 15
_CARRIAGEWAY_TYPES = frozenset(("bidirectional", "bus", "taxi", "hov"))  # paved even on their own
_PAVED_TYPES = _CARRIAGEWAY_TYPES.union(
    ("shoulder", "parking", "stop", "biking", "restricted", "roadworks", "shared", "tram")
)
_GUTTER_WIDTH = 1.0  # a wider lane of type "border" is a verge
_FLUSH_HEIGHT = 0.05
_OVERLAP = 0.01  # patches are this much longer at each end, so that rounding opens no seam
_SEAM = 0.05  # how far the outlines of two storeys may miss each other
_CRACK = 0.2  # narrower gaps between roads are paved over
_SLIVER = 0.4  # as are narrower holes
_JUNCTION_HOLE = 8.0  # and these in a junction, unless the file puts an island there
_SAME_LEVEL = 1.0  # patches that come this close in height belong to one surface
_SURROUNDINGS = 100.0  # how far a storey looks beyond its own patches


@dataclass
class _Patch:
    """Adjoining paved lanes of one strip, within one storey."""

    ring: Floats  # up the right side and down the left, closed
    open_sides: NDArray[np.bool_]  # per side of the ring: the road just stops there
    storey: float
    is_driven: bool
    in_junction: bool


def road_edges(strips: dict[Section, Strip], lanes: SectionLanes) -> list[Road]:
    shapely = require("shapely", "opendrive", "Reading OpenDRIVE")
    patches = [patch for strip in strips.values() for patch in _patches(strip, lanes)]
    if not patches:
        return []
    islands = [ring for strip in strips.values() for ring in _islands(strip)]
    surface = _Surface(shapely, patches, islands)
    chains = [chain for level in np.unique(surface.storeys) for chain in surface.outline(level)]
    lines = (line[thin(line[:, None], CHORD_ERROR / 2)] for line in _stitch(shapely, chains))
    return [
        Road("road_edge", line, subtype=_BOUNDARY)
        for line in lines
        if np.ptp(line[:, :2], axis=0).max() > _CRACK
    ]


def _paved_runs(strip: Strip) -> Iterator[tuple[int, int, bool]]:
    """First and last columns of the stretches across a strip that a car can roll over."""
    lanes = strip.section.lanes
    widths = (strip.left - strip.right).max(axis=0)
    runs: list[list[int]] = [[]]
    for column, lane in enumerate(lanes):
        is_gutter = lane.type == "border" and widths[column] <= _GUTTER_WIDTH
        is_flush = (lane.type in _PAVED_TYPES or is_gutter) and lane.height < _FLUSH_HEIGHT
        has_kerb = _has_kerb(lane, strip.section)
        if has_kerb and lane.id <= 0:
            runs.append([])
        if widths[column] > 1e-3:
            if lane.is_driving or is_flush:
                runs[-1].append(column)
            else:
                runs.append([])
        if has_kerb and lane.id > 0:
            runs.append([])
    # Exporters draw a junction's corner as a road of its own, with only shoulder and pavement.
    is_corner = strip.road.junction is not None and not any(lane.is_driving for lane in lanes)
    for run in filter(None, runs):
        is_driven = any(lanes[c].is_driving or lanes[c].type in _CARRIAGEWAY_TYPES for c in run)
        if is_driven or is_corner:
            yield run[0], run[-1], is_driven


def _has_kerb(lane: Lane, section: Section) -> bool:
    """Whether a kerb runs along the lane's outer border, halfway along the section."""
    middle = (section.start + section.end) / 2
    pattern = next((mark.pattern for mark in reversed(lane.marks) if mark.s <= middle), "none")
    return pattern in ("curb", "grass")


def _patches(strip: Strip, lanes: SectionLanes) -> Iterator[_Patch]:
    storeys = storey(strip.origin[:, 2])
    last = len(storeys) - 1
    cuts = sorted({0, last, *(np.flatnonzero(np.diff(storeys)) + 1).tolist()})
    for first_column, last_column, is_driven in _paved_runs(strip):
        driven = [
            lane
            for lane in lanes[strip.section].values()
            if first_column <= lane.column <= last_column
        ]
        stops = {
            end: is_driven and not any(lane.neighbours(end) for lane in driven)
            for end in (START, END)
        }
        if all(stops.values()) and strip.section.end - strip.section.start < _CRACK:
            continue  # an exporter's leftover, which would only breach the edge beside it
        right, left = (
            strip.line(strip.right[:, first_column]),
            strip.line(strip.left[:, last_column]),
        )
        for begin, end in pairwise(cuts):
            sides = np.stack([right[begin : end + 1], left[begin : end + 1]])
            for index, row, sign in ((START, begin, -1), (END, end, 1)):
                sides[:, index] += sign * _OVERLAP * along(strip.across[row])
            ring = _ring(*sides)
            open_sides = np.zeros(len(ring) - 1, bool)
            open_sides[-1] = stops[START] and begin == 0
            open_sides[end - begin] = stops[END] and end == last
            level = float(storey((ring[:, 2].min() + ring[:, 2].max()) / 2))
            yield _Patch(ring, open_sides, level, is_driven, strip.road.junction is not None)


def _islands(strip: Strip) -> Iterator[Floats]:
    for column, lane in enumerate(strip.section.lanes):
        is_kerbed = lane.type == "none" and _has_kerb(lane, strip.section)
        if is_kerbed or lane.type in ("sidewalk", "walking", "median", "curb"):
            yield _ring(strip.line(strip.right[:, column]), strip.line(strip.left[:, column]))


def _ring(right: Floats, left: Floats) -> Floats:
    return np.concatenate([right, left[::-1], right[:1]])


class _Surface:
    def __init__(self, shapely: ModuleType, patches: list[_Patch], islands: list[Floats]) -> None:
        self._shapely = shapely
        self._polygons = np.array([self._polygon(patch.ring) for patch in patches], object)
        self._tree = shapely.STRtree(self._polygons)
        self._islands = shapely.STRtree([self._polygon(ring) for ring in islands])
        self.storeys = np.array([patch.storey for patch in patches])
        self._low = np.array([patch.ring[:, 2].min() for patch in patches])
        self._high = np.array([patch.ring[:, 2].max() for patch in patches])
        self._is_driven = np.array([patch.is_driven for patch in patches])
        self._in_junction = np.array([patch.in_junction for patch in patches])
        self._sides = np.concatenate([np.stack([p.ring[:-1], p.ring[1:]], 1) for p in patches])
        self._side_lines = shapely.linestrings(self._sides[:, :, :2])
        self._side_is_open = np.concatenate([patch.open_sides for patch in patches])
        self._side_patch = np.repeat(range(len(patches)), [len(p.open_sides) for p in patches])

    def outline(self, level: float) -> Iterator[Floats]:
        """The parts of the outline that the patches of one storey own, road on the left."""
        shapely = self._shapely
        own = self.storeys == level
        bounds = shapely.bounds(self._polygons[own]) + _SURROUNDINGS * np.array([-1, -1, 1, 1])
        near = np.zeros(len(own), bool)
        near[self._tree.query(shapely.box(*bounds.T))[1]] = True
        near &= self._low < self._high[own].max() + _SAME_LEVEL
        near &= self._high > self._low[own].min() - _SAME_LEVEL
        sides = np.flatnonzero(near[self._side_patch])
        tree = shapely.STRtree(self._side_lines[sides])

        def nearest_sides(points: Floats) -> NDArray[np.intp]:
            # Ties go to the lowest index, so that every storey agrees on the owner.
            asked, found = tree.query_nearest(shapely.points(points))
            nearest = np.full(len(points), len(self._sides))
            np.minimum.at(nearest, asked, sides[found])
            return nearest

        for ring in self._rings(near):
            side = nearest_sides((ring[1:] + ring[:-1]) / 2)
            kept = own[self._side_patch[side]] & ~self._side_is_open[side]
            if not kept.any():
                continue
            points = np.column_stack([ring, _heights(ring, self._sides[nearest_sides(ring)])])
            begin = 0
            for is_kept, run in groupby(kept):
                end = begin + len(list(run))
                if is_kept:
                    yield points[begin : end + 1]
                begin = end

    def _rings(self, chosen: NDArray[np.bool_]) -> Iterator[Floats]:
        shapely = self._shapely
        paved = shapely.union_all(self._polygons[chosen])
        # The filler stays inside the outline, whose vertices must be the same for every storey.
        filler = paved.buffer(_CRACK / 2, quad_segs=2).buffer(-_CRACK / 2 - 0.01, quad_segs=2)
        for part in shapely.get_parts(shapely.union(paved, filler)):
            touched = self._tree.query(part, "intersects")
            if part.geom_type != "Polygon" or not (self._is_driven & chosen)[touched].any():
                continue
            part = shapely.geometry.polygon.orient(part)
            holes = [ring for ring in part.interiors if self._is_real_hole(ring, chosen)]
            yield from map(shapely.get_coordinates, (part.exterior, *holes))

    def _is_real_hole(self, ring: Any, chosen: NDArray[np.bool_]) -> bool:
        """Tell an island or a block from what the lanes through a junction merely leave out."""
        hole = self._shapely.Polygon(ring)
        core = hole.buffer(-_SLIVER / 2)
        if core.is_empty:
            return False
        is_large = ring.length > 2 * _SURROUNDINGS or not hole.buffer(-_JUNCTION_HOLE / 2).is_empty
        if is_large or len(self._islands.query(core, "intersects")):
            return True
        probes = self._shapely.line_interpolate_point(ring, np.arange(32) / 32, normalized=True)
        pairs = self._tree.query(probes, "dwithin", _CRACK)
        probe, patch = pairs[:, chosen[pairs[1]]]
        # A steep hole is kept because some storeys do not see all of its rim.
        is_steep = self._low[patch].max() - self._high[patch].min() >= _SAME_LEVEL
        return is_steep or len(set(probe[self._in_junction[patch]])) < len(probes) / 4

    def _polygon(self, ring: Floats) -> Any:
        shapely = self._shapely
        polygon = shapely.polygons(ring[:, :2])
        if polygon.is_valid:
            return polygon
        # It folds over in a tight bend or pinches to nothing: cover it quad by quad.
        half = len(ring) // 2
        right, left = ring[:half, :2], ring[half:-1, :2][::-1]
        quads = np.stack([right[:-1], right[1:], left[1:], left[:-1]], axis=1)
        hulls = shapely.convex_hull(shapely.multipoints(quads))
        solid = hulls[shapely.area(hulls) > 0]
        return shapely.union_all(solid) if len(solid) else polygon.envelope.centroid.buffer(1e-3)


def _heights(points: Floats, sides: Floats) -> Floats:
    """The height of each point's foot on its side."""
    start, span = sides[:, 0], sides[:, 1] - sides[:, 0]
    share = ((points - start[:, :2]) * span[:, :2]).sum(1) / ((span[:, :2] ** 2).sum(1) + 1e-18)
    return start[:, 2] + share.clip(0, 1) * span[:, 2]


def _stitch(shapely: ModuleType, chains: list[Floats]) -> Iterator[Floats]:
    """Join chains end to start: first those with a loose start, then the loops."""
    starts, ends = (np.reshape([chain[i] for chain in chains], (-1, 3)) for i in (0, -1))
    pairs = shapely.STRtree(shapely.points(starts)).query(shapely.points(ends), "dwithin", _SEAM)
    gaps = np.linalg.norm(ends[pairs[0]] - starts[pairs[1]], axis=1)
    following: dict[int, int] = {}
    continuations: set[int] = set()
    for gap, before, after in sorted(zip(gaps, *pairs.tolist(), strict=True)):
        if gap < _SAME_LEVEL and before not in following and after not in continuations:
            following[before] = after
            continuations.add(after)
    unused = set(range(len(chains)))
    for first in sorted(unused, key=lambda index: (index in continuations, index)):
        parts, index = [], first
        while index in unused:
            unused.remove(index)
            parts.append(chains[index])
            index = following.get(index, -1)
        if parts:
            yield np.concatenate([*parts, chains[first][:1]] if index == first else parts)
