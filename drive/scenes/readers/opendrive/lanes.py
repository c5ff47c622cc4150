"""The lanes that cars drive on, with their centre lines."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from drive.scenes.readers.opendrive.folds import unfold
from drive.scenes.readers.opendrive.notes import Notes
from drive.scenes.readers.opendrive.sections import END, START, Lane, Section
from drive.scenes.readers.opendrive.strips import Strip, along
from drive.scenes.scene import Floats, Neighbor, Road

NO_WIDTH = 1e-3
OPEN_WIDTH = 2.75  # a taper is over where it is this wide
_FREEWAY, _SURFACE_STREET = 1, 2
SHORTEST = 0.01  # shorter lanes are drawn out to this, so that they have a direction


@dataclass(eq=False)
class DrivingLane:
    strip: Strip
    column: int
    forward: bool  # traffic runs towards larger `s`
    t: Floats  # of the centre line, in order of `s`
    id: int = -1
    successors: list[DrivingLane] = field(default_factory=list)
    predecessors: list[DrivingLane] = field(default_factory=list)

    @property
    def source(self) -> Lane:
        return self.strip.section.lanes[self.column]

    @property
    def entry(self) -> int:
        return START if self.forward else END

    @property
    def exit(self) -> int:
        return END if self.forward else START

    @property
    def length(self) -> float:
        return self.strip.section.end - self.strip.section.start

    @property
    def width(self) -> Floats:
        return self.strip.width(self.column)

    @property
    def is_two_way(self) -> bool:
        """Whether another `DrivingLane` runs the other way on the same ground."""
        return len(self.source.directions) == 2

    @cached_property
    def points(self) -> Floats:
        """The centre line in driving direction. Tapers must be bent before it is first read."""
        sign = 1 if self.forward else -1
        if self.length < SHORTEST:
            ahead = along(self.strip.across[self.entry])
            return self.point(self.entry) + np.outer([0, sign * SHORTEST], ahead)
        return unfold(self.strip.line(self.t), self.strip.ahead)[::sign].copy()

    def point(self, end: int) -> Floats:
        return self.strip.line(self.t)[end]

    def heading(self, end: int) -> Floats:
        """The level unit vector along the road, in driving direction."""
        return self.strip.ahead[end] if self.forward else -self.strip.ahead[end]

    def linked(self, end: int) -> list[DrivingLane]:
        return self.successors if end == self.exit else self.predecessors


SectionLanes = dict[Section, list[DrivingLane]]  # from right to left


def driving_lanes(strips: dict[Section, Strip], notes: Notes) -> SectionLanes:
    """The lanes that cars may use, one for each direction, and not yet linked."""
    lanes: SectionLanes = {section: [] for section in strips}
    for section, strip in strips.items():
        for column, lane in enumerate(section.lanes):
            if not lane.is_driving or strip.width(column).max() <= NO_WIDTH:
                continue
            if lane.is_closed:
                notes.add("lanes closed to cars by access rules or road works", strip.road.name)
                continue
            for forward in lane.directions:
                lanes[section].append(DrivingLane(strip, column, forward, strip.middle(column)))
    return lanes


def each_lane(lanes: SectionLanes) -> Iterator[DrivingLane]:
    for section_lanes in lanes.values():
        yield from section_lanes


def lane_roads(
    lanes: SectionLanes,
    neighbors: Mapping[DrivingLane, Sequence[Neighbor]],
    yielding: set[DrivingLane],
) -> list[Road]:
    limits = _speed_limits(lanes)
    return [
        Road(
            "lane",
            np.ascontiguousarray(lane.points),
            id=lane.id,
            subtype=_FREEWAY if lane.strip.road.is_motorway else _SURFACE_STREET,
            speed_limit=limits[lane],
            width=_usable_width(lane),
            links=tuple(sorted(successor.id for successor in lane.successors)),
            neighbors=tuple(neighbors.get(lane, ())),
            yields=lane in yielding,
        )
        for lane in each_lane(lanes)
    ]


def _usable_width(lane: DrivingLane) -> float:
    """The mean width; for a taper, whose centre line keeps clear of the kerb, at least a lane's."""
    width = lane.width
    if lane.length < SHORTEST or not np.array_equal(lane.t, lane.strip.middle(lane.column)):
        return max(float(width.max()), OPEN_WIDTH)
    return float(np.average((width[1:] + width[:-1]) / 2, weights=np.diff(lane.strip.s)))


def _speed_limits(lanes: SectionLanes) -> dict[DrivingLane, float]:
    """Junctions seldom state a limit, so they keep the one before."""
    limits = {lane: lane.source.speed_limit for lane in each_lane(lanes)}
    known = sorted((lane for lane in limits if limits[lane]), key=limits.__getitem__, reverse=True)
    while known:
        lane = known.pop()
        for successor in lane.successors:
            if successor.strip.road.junction is not None and not limits[successor]:
                limits[successor] = limits[lane]
                known.append(successor)
    return limits
