"""The links between driving lanes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np

from drive.scenes.readers.opendrive.lanes import DrivingLane, SectionLanes, each_lane
from drive.scenes.readers.opendrive.network import Network, Place
from drive.scenes.readers.opendrive.notes import Notes
from drive.scenes.readers.opendrive.sections import END, START, Section
from drive.scenes.readers.opendrive.tapers import bend_tapers
from drive.scenes.readers.opendrive.welds import LINK_GAP, weld_lanes
from drive.scenes.scene import Floats

_TOUCH_GAP = 0.2  # ends this close are linked even where the file says nothing
_SHARPEST_TURN = math.radians(120)  # at a link; beyond it, the next lane leads back

_SectionEnd = tuple[Section, int]
_LaneEnd = tuple[DrivingLane, int]
_Joint = tuple[_SectionEnd, _SectionEnd, list[tuple[int, int]]]


def link_lanes(network: Network, lanes: SectionLanes) -> None:
    """Give the lanes their successors and ids, and make their centre lines meet."""
    joints = list(_joints(network))
    declared, barred = _follow_file(joints, lanes)
    hosts = bend_tapers(lanes)
    for lane in each_lane(lanes):
        for successor in list(lane.successors):
            if _misses(lane, lane.exit, [successor])[0] > _allowed_miss(lane, successor):
                _unlink(lane, successor)
    for first_side, second_side in dict.fromkeys(joint[:2] for joint in joints):
        _join_loose_ends(lanes, first_side, second_side)
        _join_loose_ends(lanes, second_side, first_side)
    for lane, end, host in hosts:
        for other in list(host.linked(end)):
            _link(lane, other) if end == lane.exit else _link(other, lane)
    for lane, end in declared:
        if not lane.linked(end) and not lane.is_two_way:
            kind = "lane ends left unlinked, as their links lead far away or against the traffic"
            network.notes.add(kind, lane.strip.road.name)
    _drop_connectors(barred, lanes, network.notes)
    for index, lane in enumerate(each_lane(lanes)):
        lane.id = index
    weld_lanes(lanes)


def _joints(network: Network) -> Iterator[_Joint]:
    """Section ends that the file joins, with the pairs of lane ids that it links there."""

    def declared(section: Section, end: int) -> list[tuple[int, int]]:
        return [(lane.id, other) for lane in section.lanes for other in lane.links[end]]

    for road in network.roads.values():
        for before, after in pairwise(road.sections):
            backwards = [(other, own) for own, other in declared(after, START)]
            yield (before, END), (after, START), declared(before, END) + backwards
        for end, place in road.links.items():
            own = road.sections[end]
            for other in _section_ends(network, place):
                yield (own, end), other, declared(own, end)
    for connection in network.connections:
        sides = (_section_ends(network, place) for place in connection.places)
        for first, second in product(*sides):
            yield first, second, connection.lane_pairs


def _section_ends(network: Network, place: Place) -> list[_SectionEnd]:
    if place.road not in network.roads:
        return []
    sections = network.roads[place.road].sections
    if place.s is None:
        return [(sections[end], end) for end in place.ends]
    s = place.s
    after = min(sections, key=lambda section: abs(section.start - s))
    before = min(reversed(sections), key=lambda section: abs(section.end - s))
    gaps = {(before, END): abs(before.end - s), (after, START): abs(after.start - s)}
    return [end for end, gap in gaps.items() if gap <= min(gaps.values())]


def _follow_file(
    joints: list[_Joint], lanes: SectionLanes
) -> tuple[list[_LaneEnd], list[_LaneEnd]]:
    """Make the file's links. Returns the ends that it links to lanes for cars, and to others."""
    declared: dict[_LaneEnd, None] = {}
    barred: list[_LaneEnd] = []
    for first, second, pairs in joints:
        for (section, end), (other_section, other_end), ids in (
            (first, second, pairs),
            (second, first, [pair[::-1] for pair in pairs]),
        ):
            for lane, other_id in _paired(lanes[section], ids):
                others = [other for other in lanes[other_section] if other.source.id == other_id]
                for other in others:
                    _join(lane, end, other, other_end)
                    declared[lane, end] = None
                if any(o.id == other_id and o.bars_cars for o in other_section.lanes):
                    barred.append((lane, end))
    return list(declared), barred


def _paired(lanes: list[DrivingLane], ids: list[tuple[int, int]]) -> list[tuple[DrivingLane, int]]:
    return [(lane, other) for own, other in ids for lane in lanes if lane.source.id == own]


def _join(a: DrivingLane, a_end: int, b: DrivingLane, b_end: int) -> None:
    """Link two lanes that touch, if traffic flows from one into the other."""
    if a_end == a.exit and b_end == b.entry:
        _link(a, b)
    elif a_end == a.entry and b_end == b.exit:
        _link(b, a)


def _join_loose_ends(lanes: SectionLanes, own: _SectionEnd, other: _SectionEnd) -> None:
    """Where two sections meet, link the lanes that the file leaves unlinked to those they touch."""
    (section, end), (other_section, other_end) = own, other
    for lane in [lane for lane in lanes[section] if not lane.linked(end)]:
        leaves = end == lane.exit
        candidates = [c for c in lanes[other_section] if (other_end == c.entry) == leaves]
        if candidates:
            for index in np.flatnonzero(_misses(lane, end, candidates) < _TOUCH_GAP):
                _join(lane, end, candidates[index], other_end)


def _link(lane: DrivingLane, successor: DrivingLane) -> None:
    if successor not in lane.successors:
        lane.successors.append(successor)
        successor.predecessors.append(lane)


def _unlink(lane: DrivingLane, successor: DrivingLane) -> None:
    lane.successors.remove(successor)
    successor.predecessors.remove(lane)


def _drop_connectors(barred: list[_LaneEnd], lanes: SectionLanes, notes: Notes) -> None:
    """Take out the ways through a junction that come from, or lead to, no lane for cars."""
    while barred:
        lane, end = barred.pop()
        road, beside = lane.strip.road, lanes[lane.strip.section]
        if road.junction is not None and not lane.linked(end) and lane in beside:
            notes.add("connectors left out, as cars may not use a lane that they join", road.name)
            beside.remove(lane)
            for successor in list(lane.successors):
                _unlink(lane, successor)
                barred.append((successor, successor.entry))
            for predecessor in list(lane.predecessors):
                _unlink(predecessor, lane)
                barred.append((predecessor, predecessor.exit))


def _misses(lane: DrivingLane, end: int, others: list[DrivingLane]) -> Floats:
    """How far a lane's end lies from lanes of one section and direction that could go on from it.

    What a kink in the road accounts for is left aside.
    """
    other = others[0]
    other_end = other.entry if end == lane.exit else other.exit
    if lane.heading(end) @ other.heading(other_end) < math.cos(_SHARPEST_TURN):
        return np.full(len(others), np.inf)
    own_across = lane.strip.across[end]
    unkinked = own_across if lane.forward == other.forward else -own_across
    t = np.array([each.t[other_end] for each in others])
    offsets = np.array([other.strip.across[other_end], unkinked])[:, None] * t[:, None]
    apart = other.strip.origin[other_end] - lane.strip.origin[end] - own_across * lane.t[end]
    return np.linalg.norm(apart + offsets, axis=2).min(axis=0)


def _allowed_miss(lane: DrivingLane, successor: DrivingLane) -> float:
    """Where a road narrows to one lane for both directions, cars shift by half a lane."""
    narrows = lane.is_two_way != successor.is_two_way
    return LINK_GAP + narrows * float(lane.width[lane.exit]) / 2
