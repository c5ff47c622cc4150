"""Which lights share a plan.

No car can wait between two lights that stand close together, and with a cycle each, they might
never be green at once. So junctions that close count as one, with lights only where it is entered.
"""

from __future__ import annotations

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from drive.scenes.check import check_count
from drive.scenes.readers.opendrive.governed import way_through
from drive.scenes.readers.opendrive.lanes import DrivingLane, SectionLanes, each_lane
from drive.scenes.readers.opendrive.network import naming
from drive.scenes.readers.opendrive.strips import thin
from drive.scenes.scene import Road

MAX_JUNCTION_POINTS = 3000  # phases are found by comparing all segments with all
_CONFLICT_ACCURACY = 0.1
_ROOM_TO_WAIT = 15.0  # metres of road, which hold a bus that is clear of the junction behind it
# A plan keeps cars apart in so many junctions after their light. More would make long cycles.
_JUNCTIONS_ON_A_WAY = 2

Plan = list[list[Road]]  # for each approach, the whole ways through, each with its first lane's id


class LitJunctions:
    def __init__(self, lanes: SectionLanes, junctions: set[str]) -> None:
        self._junctions = junctions
        self._connectors = [lane for lane in each_lane(lanes) if _junction(lane) in junctions]
        # The lanes that begin soon after such a junction: which one, and how many metres after it.
        self._after: dict[DrivingLane, tuple[str | None, float]] = {}
        exits = [
            (next_, _junction(lane))
            for lane in self._connectors
            for next_ in lane.successors
            if _junction(next_) != _junction(lane)
        ]
        for lane, junction, metres in _walk(exits, self._room_on, _ROOM_TO_WAIT):
            self._after[lane] = junction, metres

    def is_just_before(self, lane: DrivingLane, s: float) -> bool:
        """Whether one of them leaves no room to wait at a light at `s`."""
        _, metres = self._after.get(lane, (None, _ROOM_TO_WAIT))
        return bool(metres + abs(s - lane.strip.s[lane.entry]) < _ROOM_TO_WAIT)

    def plans(self) -> Iterator[Plan]:
        groups, entries = self._groups(), defaultdict(list)
        for lane in self._connectors:
            if _incoming(lane) and lane not in self._after:
                entries[groups[_junction(lane)]].append(lane)
        for group in entries.values():
            if len(set(map(_junction, group))) > 1:
                plan, size = _plan(group, self._way_through_all)
                if size <= MAX_JUNCTION_POINTS:
                    yield plan
                    continue
            # One junction, or too many to compare. Inside those, the drivers give way as usual.
            by_junction = defaultdict(list)
            for lane in group:
                by_junction[_junction(lane)].append(lane)
            for junction, own in by_junction.items():
                plan, size = _plan(own, way_through)
                with naming(f"junction {junction!s:.40}"):
                    check_count(size, MAX_JUNCTION_POINTS, "points of lanes with lights")
                yield plan

    def _room_on(self, lane: DrivingLane) -> float:
        """The metres of a lane where cars may wait. The next lights end the search."""
        junction = _junction(lane)
        return np.inf if junction in self._junctions else 0.0 if junction else lane.length

    def _groups(self) -> dict[str | None, str | None]:
        """For each junction, one that stands for all those that are joined to it."""
        close = defaultdict(list)
        for lane in self._connectors:
            if lane in self._after:
                close[_junction(lane)].append(self._after[lane][0])
                close[self._after[lane][0]].append(_junction(lane))
        groups: dict[str | None, str | None] = {}
        for first in map(_junction, self._connectors):
            found = [first]
            for junction in found:
                if junction not in groups:
                    groups[junction] = first
                    found += close[junction]
        return groups

    def _way_through_all(self, first: DrivingLane) -> Iterator[DrivingLane]:
        def junctions_left(lane: DrivingLane) -> float:
            leaves = any(_junction(next_) != _junction(lane) for next_ in lane.successors)
            return (leaves and _junction(lane) in self._junctions) if is_inside(lane) else np.inf

        def is_inside(lane: DrivingLane) -> bool:
            goes_on = lane in self._after and any(o in self._after for o in lane.successors)
            return goes_on or _junction(lane) in self._junctions

        ahead = _walk([(first, None)], junctions_left, _JUNCTIONS_ON_A_WAY)
        return (lane for lane, *_ in ahead if is_inside(lane))


def _junction(lane: DrivingLane) -> str | None:
    return lane.strip.road.junction


def _incoming(connector: DrivingLane) -> list[DrivingLane]:
    return [lane for lane in connector.predecessors if _junction(lane) != _junction(connector)]


def _walk(
    starts: Iterable[tuple[DrivingLane, str | None]],
    length: Callable[[DrivingLane], float],
    most: float,
) -> Iterator[tuple[DrivingLane, str | None, float]]:
    """Each lane that begins within `most`, by `length`, with its start's label and how far."""
    order, seen = itertools.count(), set()
    ahead = [(0.0, next(order), lane, label) for lane, label in starts]
    while ahead:
        far, _, lane, label = heapq.heappop(ahead)
        if far < most and lane not in seen:
            seen.add(lane)
            yield lane, label, far
            for next_ in lane.successors:
                heapq.heappush(ahead, (far + length(lane), next(order), next_, label))


def _plan(
    entries: list[DrivingLane], way: Callable[[DrivingLane], Iterable[DrivingLane]]
) -> tuple[Plan, int]:
    """With the number of its points. It is left unfinished once those are too many."""
    arms, size = defaultdict(list), 0
    for lane in entries:
        points = np.concatenate([part.points for part in way(lane)])
        points = points[thin(points[:, None], _CONFLICT_ACCURACY)]
        size += len(points)
        if size > MAX_JUNCTION_POINTS:
            break
        before = _incoming(lane)[0]
        arms[before.strip, before.exit].append(Road("lane", points, id=lane.id))
    return list(arms.values()), size
