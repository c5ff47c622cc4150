"""Driving lanes as a directed graph of centre lines."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np

from drive.scenes.readers.opendrive.network import END, START, Lane, Network, Section
from drive.scenes.readers.opendrive.strips import Strip, along
from drive.scenes.scene import Floats, Road

_FREEWAY, _SURFACE_STREET = 1, 2
_LINK_GAP = 1.0  # a link of the file is dropped if its ends are farther apart
_TOUCH_GAP = 0.2  # ends this close are linked even where the file says nothing
_CLOSED_WIDTH = 1.0  # a lane that gets this narrow is a taper
_OPEN_WIDTH = 2.75  # and the taper is over where it is this wide
_SHORTEST = 0.01  # shorter lanes are drawn out to this, so that they have a direction

_SectionEnd = tuple[Section, int]


@dataclass(eq=False)
class DrivingLane:
    strip: Strip
    column: int
    t: Floats  # of the centre line, in order of `s`
    id: int = -1
    successors: list[DrivingLane] = field(default_factory=list)
    predecessors: list[DrivingLane] = field(default_factory=list)

    @property
    def source(self) -> Lane:
        return self.strip.section.lanes[self.column]

    @property
    def entry(self) -> int:
        return START if self.source.forward else END

    @property
    def exit(self) -> int:
        return END if self.source.forward else START

    @property
    def length(self) -> float:
        return self.strip.section.end - self.strip.section.start

    @property
    def width(self) -> Floats:
        return self.strip.width(self.column)

    @property
    def points(self) -> Floats:
        """The centre line in driving direction."""
        sign = 1 if self.source.forward else -1
        points = self.strip.line(self.t)[::sign].copy()
        if self.length < _SHORTEST:
            return points[0] + np.outer([0, sign * _SHORTEST], along(self.strip.across[self.entry]))
        return points

    def point(self, end: int) -> Floats:
        return self.strip.origin[end] + self.strip.across[end] * self.t[end]

    def neighbours(self, end: int) -> list[DrivingLane]:
        return self.successors if end == self.exit else self.predecessors


SectionLanes = dict[Section, dict[int, DrivingLane]]  # by the lane ids of the file


def build_lanes(network: Network, strips: dict[Section, Strip]) -> SectionLanes:
    lanes = {
        section: {
            lane.id: DrivingLane(strip, column, strip.middle(column))
            for column, lane in enumerate(section.lanes)
            if lane.is_driving and strip.width(column).max() > 1e-3
        }
        for section, strip in strips.items()
    }
    joints = list(_joints(network))
    for (first, first_end), (second, second_end), pairs in joints:
        for first_id, second_id in pairs:
            if first_id in lanes[first] and second_id in lanes[second]:
                _join(lanes[first][first_id], first_end, lanes[second][second_id], second_end)
    hosts = _bend_tapers(lanes)
    for lane in each_lane(lanes):
        for successor in list(lane.successors):
            if math.dist(lane.point(lane.exit), successor.point(successor.entry)) > _LINK_GAP:
                _unlink(lane, successor)
    for first_side, second_side in dict.fromkeys(joint[:2] for joint in joints):
        _join_loose_ends(lanes, first_side, second_side)
        _join_loose_ends(lanes, second_side, first_side)
    for lane, end, host in hosts:
        for other in list(host.neighbours(end)):
            _link(lane, other) if end == lane.exit else _link(other, lane)
    for index, lane in enumerate(each_lane(lanes)):
        lane.id = index
    return lanes


def each_lane(lanes: SectionLanes) -> Iterator[DrivingLane]:
    for section_lanes in lanes.values():
        yield from section_lanes.values()


def lane_roads(lanes: SectionLanes) -> list[Road]:
    limits = _speed_limits(lanes)
    return [
        Road(
            "lane",
            lane.points,
            id=lane.id,
            subtype=_FREEWAY if lane.strip.road.is_motorway else _SURFACE_STREET,
            speed_limit=limits[lane],
            width=_usable_width(lane),
            links=tuple(sorted(successor.id for successor in lane.successors)),
        )
        for lane in each_lane(lanes)
    ]


def _joints(network: Network) -> Iterator[tuple[_SectionEnd, _SectionEnd, list[tuple[int, int]]]]:
    """Section ends that the file joins, with the pairs of lane ids that it links there."""

    def declared(section: Section, end: int) -> list[tuple[int, int]]:
        return [(lane.id, other) for lane in section.lanes for other in lane.links[end]]

    for road in network.roads.values():
        for before, after in pairwise(road.sections):
            backwards = [(other, own) for own, other in declared(after, START)]
            yield (before, END), (after, START), declared(before, END) + backwards
        for end, link in road.links.items():
            if not link.to_junction and link.id in network.roads:
                own = road.sections[end]
                for contact in link.contacts:
                    other = network.roads[link.id].sections[contact]
                    yield (own, end), (other, contact), declared(own, end)
    for connection in network.connections:
        incoming = network.roads.get(connection.incoming)
        connecting = network.roads.get(connection.connecting)
        if incoming and connecting:
            ends = [
                end
                for end, link in incoming.links.items()
                if link.to_junction and link.id == connection.junction
            ]
            for end, contact in product(ends or (START, END), connection.contacts):
                sides = (incoming.sections[end], end), (connecting.sections[contact], contact)
                yield *sides, connection.lane_pairs


def _join(a: DrivingLane, a_end: int, b: DrivingLane, b_end: int) -> None:
    """Link two lanes that touch, if traffic flows from one into the other."""
    if a_end == a.exit and b_end == b.entry:
        _link(a, b)
    elif a_end == a.entry and b_end == b.exit:
        _link(b, a)


def _join_loose_ends(lanes: SectionLanes, own: _SectionEnd, other: _SectionEnd) -> None:
    """Where two sections meet, link the lanes that the file leaves unlinked to those they touch."""
    (section, end), (other_section, other_end) = own, other
    loose = [lane for lane in lanes[section].values() if not lane.neighbours(end)]
    candidates = list(lanes[other_section].values())
    if loose and candidates:
        points = np.array([candidate.point(other_end) for candidate in candidates])
        for lane in loose:
            gaps = np.linalg.norm(points - lane.point(end), axis=1)
            for index in np.flatnonzero(gaps < _TOUCH_GAP):
                _join(lane, end, candidates[index], other_end)


def _link(lane: DrivingLane, successor: DrivingLane) -> None:
    if successor not in lane.successors:
        lane.successors.append(successor)
        successor.predecessors.append(lane)


def _unlink(lane: DrivingLane, successor: DrivingLane) -> None:
    lane.successors.remove(successor)
    successor.predecessors.remove(lane)


def _bend_tapers(lanes: SectionLanes) -> list[tuple[DrivingLane, int, DrivingLane]]:
    """Move the centre of each closing lane onto a lane beside it, its host, as the width shrinks.

    Cars change lanes only along links, and the true middle of a taper runs into the kerb.
    Returns the closed ends, each with its host.
    """
    closed_ends = []
    seen: set[DrivingLane] = set()
    for narrowest in each_lane(lanes):
        if narrowest in seen or narrowest.width.min() > _CLOSED_WIDTH:
            continue
        taper, open_width = _follow_taper(narrowest)
        members = set(taper)
        seen |= members
        for lane in taper:
            host = _host(lane, lanes[lane.strip.section])
            if host is None:
                continue
            width = np.minimum(lane.width, open_width)
            closed = [end for end in (START, END) if width[end] <= _CLOSED_WIDTH]
            closed = [end for end in closed if members.isdisjoint(lane.neighbours(end))]
            openness = width / open_width
            for end in closed:  # some tapers stop short of zero
                openness[end] = 0.0
            host_t = lane.strip.middle(host.column)
            apart = np.abs(lane.t - host_t) + (open_width - width) / 2
            lane.t = host_t + np.sign(lane.column - host.column) * openness * apart
            closed_ends += [(lane, end, host) for end in closed]
    return closed_ends


def _follow_taper(first: DrivingLane) -> tuple[list[DrivingLane], float]:
    """The lanes over which a taper stretches, and its width when fully open."""
    taper, members, open_widths = [first], {first}, []
    for lane in taper:
        for end in (START, END):
            if lane.width[end] >= _OPEN_WIDTH:
                open_widths.append(float(lane.width[end]))
                continue
            for other in lane.neighbours(end):
                other_end = other.entry if end == lane.exit else other.exit
                if other not in members and abs(other.width[other_end] - lane.width[end]) < 0.5:
                    taper.append(other)
                    members.add(other)
    return taper, min(open_widths, default=_OPEN_WIDTH)


def _host(lane: DrivingLane, section_lanes: dict[int, DrivingLane]) -> DrivingLane | None:
    """The open lane of the same direction that lies beside this one where it is narrowest."""
    at = int(lane.width.argmin())
    strip = lane.strip

    def is_beside(other: DrivingLane) -> bool:
        low, high = sorted((lane.column, other.column))
        between = strip.right[at, high] - strip.left[at, low]
        return between < _CLOSED_WIDTH or all(
            source.is_driving and strip.width(column)[at] < _OPEN_WIDTH
            for column, source in enumerate(strip.section.lanes[low + 1 : high], low + 1)
        )

    candidates = [
        other
        for other in section_lanes.values()
        if other.source.forward == lane.source.forward
        and other.width[at] > max(lane.width[at], _CLOSED_WIDTH)
        and is_beside(other)
    ]
    return min(
        candidates,
        key=lambda other: (other.width[at] < _OPEN_WIDTH, abs(other.source.id)),
        default=None,
    )


def _usable_width(lane: DrivingLane) -> float:
    """The mean width; for a taper, whose centre line keeps clear of the kerb, at least a lane's."""
    width = lane.width
    if lane.length < _SHORTEST or not np.array_equal(lane.t, lane.strip.middle(lane.column)):
        return max(float(width.max()), _OPEN_WIDTH)
    return float(np.average((width[1:] + width[:-1]) / 2, weights=np.diff(lane.strip.s)))


def _speed_limits(lanes: SectionLanes) -> dict[DrivingLane, float]:
    """The limit at each lane's middle. Junctions seldom state one, so they keep the one before."""
    limits = {}
    for lane in each_lane(lanes):
        middle = lane.strip.section.start + lane.length / 2
        records = lane.strip.road.speeds + lane.source.speeds  # the lane's own come last and win
        limits[lane] = next((speed for s, speed in reversed(records) if s <= middle), 0.0)
    known = sorted((lane for lane in limits if limits[lane]), key=limits.__getitem__, reverse=True)
    while known:
        lane = known.pop()
        for successor in lane.successors:
            if successor.strip.road.junction is not None and not limits[successor]:
                limits[successor] = limits[lane]
                known.append(successor)
    return limits
