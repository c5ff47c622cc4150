"""Road edges: the outline of the paved surface, traced storey by storey so that bridges work."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.errors import require
from drive.scenes.readers.opendrive.lanes import SectionLanes
from drive.scenes.readers.opendrive.pavement import CRACK, Patch, islands, link_patches, patches
from drive.scenes.readers.opendrive.sections import Section
from drive.scenes.readers.opendrive.storeys import OPEN_GROUND, SAME_LEVEL, span_storeys
from drive.scenes.readers.opendrive.strips import CHORD_ERROR, Strip, thin
from drive.scenes.scene import Floats, Road

_BOUNDARY = 15
_SEAM = 0.05  # how far the outlines of two storeys may miss each other
_SLIVER = 0.4  # as are narrower holes
_JUNCTION_HOLE = 8.0  # and these in a junction, unless the file puts an island there
_SURROUNDINGS = 100.0  # how far a storey looks beyond its own patches


def road_edges(strips: dict[Section, Strip], lanes: SectionLanes) -> list[Road]:
    shapely = require("shapely", "opendrive", "Reading OpenDRIVE")
    paved: list[Patch] = []
    for strip, storeys in span_storeys(shapely, list(strips.values())).items():
        paved += patches(strip, lanes[strip.section], storeys)
        paved += [patch for lane in lanes[strip.section] for patch in link_patches(lane, storeys)]
    if not paved:
        return []
    surface = _Surface(shapely, paved, [ring for s in strips.values() for ring in islands(s)])
    chains = [chain for level in np.unique(surface.storeys) for chain in surface.outline(level)]
    lines = (line[thin(line[:, None], CHORD_ERROR / 2)] for line in _stitch(shapely, chains))
    return [
        Road("road_edge", line, subtype=_BOUNDARY)
        for line in lines
        if np.ptp(line[:, :2], axis=0).max() > CRACK
    ]


class _Surface:
    def __init__(self, shapely: ModuleType, patches: list[Patch], islands: list[Floats]) -> None:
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
        near &= self._low < self._high[own].max() + SAME_LEVEL
        near &= self._high > self._low[own].min() - SAME_LEVEL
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
        filler = paved.buffer(CRACK / 2, quad_segs=2).buffer(-CRACK / 2 - 0.01, quad_segs=2)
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
        pairs = self._tree.query(probes, "dwithin", CRACK)
        probe, patch = pairs[:, chosen[pairs[1]]]
        # A steep hole is kept because some storeys do not see all of its rim.
        is_steep = self._low[patch].max() - self._high[patch].min() >= SAME_LEVEL
        is_steep &= (self.storeys[patch] != OPEN_GROUND).any()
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
        if gap < SAME_LEVEL and before not in following and after not in continuations:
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
