"""Collects what is paved and joins it up: lanes into a graph, kerbs into closed outlines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import IntEnum
from itertools import accumulate, pairwise
from math import inf
from typing import NamedTuple

from drive._core import Joints, length_in_plan, points_array
from drive.scenes.scene import Neighbor, ObjectType, Road, RoadKind, Scene, Signal, Tracks
from drive.scenes.towns.geometry import Point3, Pose, Span
from drive.scenes.towns.plan import LANE_WIDTH


class Code(IntEnum):
    """Waymo's map element codes."""

    FREEWAY = 1
    SURFACE_STREET = 2
    BIKE_LANE = 3
    BROKEN_WHITE = 6
    SOLID_WHITE = 7
    BROKEN_YELLOW = 9
    SOLID_YELLOW = 11
    DOUBLE_YELLOW = 12
    BOUNDARY = 15
    MEDIAN = 16
    STOP_SIGN = 17
    CROSSWALK = 18
    SPEED_BUMP = 19
    DRIVEWAY = 20


class Parked(NamedTuple):
    pose: Pose
    length: float
    width: float
    height: float
    type: ObjectType = ObjectType.VEHICLE


class Network:
    """Parts are added in any order. Whatever starts where something else ends follows it.

    Only a `detailed` network tells its lanes' neighbours and who gives way. Plain towns do not.
    """

    def __init__(self, detailed: bool = False, widest_lane: float = inf) -> None:
        self._detailed, self._widest_lane = detailed, widest_lane
        self.signals: list[Signal] = []
        self.parked: list[Parked] = []
        self._roads: list[Road] = []
        self._joints = Joints()
        self._lanes: list[tuple[Road, Point3, Point3]] = []
        self._starting: dict[Point3, list[int]] = defaultdict(list)
        self._ending: dict[Point3, list[int]] = defaultdict(list)
        self._kerbs: dict[Point3, tuple[list[Point3], Code]] = {}
        self._stop_signs: list[tuple[Road, list[Point3]]] = []

    @property
    def lane_count(self) -> int:
        return len(self._lanes)

    def has_lanes_of(self, length: float) -> bool:
        """Whether the lanes add up to so many metres."""
        totals = accumulate(length_of(lane) for lane, _, _ in self._lanes)
        return any(total >= length for total in totals)

    def lane(
        self,
        points: list[Point3],
        speed_limit: float,
        code: Code = Code.SURFACE_STREET,
        *,
        width: float = LANE_WIDTH,
        yields: bool = False,
    ) -> Road:
        points = self._joints.welded(points)
        lane = self._add("lane", points, code)
        lane.speed_limit, lane.width = speed_limit, min(width, self._widest_lane)
        if self._detailed:
            lane.neighbors, lane.yields = (), yields
        self._lanes.append((lane, points[0], points[-1]))
        self._starting[points[0]].append(lane.id)
        self._ending[points[-1]].append(lane.id)
        return lane

    def bike_lane(self, points: list[Point3], speed_limit: float, width: float) -> None:
        """It stands alone, outside the graph of the cars' lanes."""
        lane = self._add("lane", points, Code.BIKE_LANE)
        lane.speed_limit, lane.width, lane.links, lane.neighbors = speed_limit, width, (), ()

    def abreast(self, lanes: Sequence[Road]) -> None:
        """Make neighbours of lanes that run side by side from end to end, given from the left."""
        if self._detailed:
            for left, right in pairwise(lanes):
                self.beside(left, right, (0.0, length_of(left)), (0.0, length_of(right)), True)

    def beside(
        self, left: Road, right: Road, along_left: Span, along_right: Span, may_cross: bool
    ) -> None:
        """Make two lanes neighbours over a stretch, which is given in metres along each."""
        line = int(Code.BROKEN_WHITE if may_cross else Code.SOLID_WHITE)
        to_right = Neighbor(right.id, "right", *along_left, line, may_cross)
        to_left = Neighbor(left.id, "left", *along_right, line, may_cross)
        left.neighbors = (*(left.neighbors or ()), to_right)
        right.neighbors = (*(right.neighbors or ()), to_left)

    def kerb(self, points: list[Point3], code: Code = Code.BOUNDARY) -> None:
        """A piece of road edge, with the road on its left."""
        points = self._joints.welded(points)
        self._kerbs[points[0]] = points, code

    def kerbs(self) -> list[list[Point3]]:
        return [points for points, _ in self._kerbs.values()]

    def line(self, points: list[Point3], code: Code) -> None:
        self._add("road_line", points, code)

    def crosswalk(self, corners: list[Point3]) -> None:
        self._add("crosswalk", corners, Code.CROSSWALK)

    def speed_bump(self, corners: list[Point3]) -> None:
        self._add("speed_bump", corners, Code.SPEED_BUMP)

    def driveway(self, corners: list[Point3]) -> None:
        self._add("driveway", corners, Code.DRIVEWAY)

    def stop_sign(self, point: Point3, lane_ends: list[Point3]) -> None:
        sign = self._add("stop_sign", [point], Code.STOP_SIGN)
        self._stop_signs.append((sign, [self._joints.at(end) for end in lane_ends]))

    def strongly_connected(self, without: Collection[int] = ()) -> bool:
        """Whether every lane can be reached from every other, with some ids left out."""
        successors = {lane.id: self._starting[end] for lane, _, end in self._lanes}
        predecessors = {lane.id: self._ending[start] for lane, start, _ in self._lanes}
        return _reaches_all(successors, without) and _reaches_all(predecessors, without)

    def cut_off_by(self, closed: Collection[int]) -> set[int]:
        """The `closed` lanes, and those that lead only to them or are reached only from them."""
        ends = {lane.id: (start, end) for lane, start, end in self._lanes}
        lost, pending = set(closed), list(closed)
        while pending:
            for joint in ends[pending.pop()]:
                before, after = self._ending[joint], self._starting[joint]
                if lost.issuperset(before) or lost.issuperset(after):
                    pending += [lane for lane in before + after if lane not in lost]
                    lost.update(before, after)
        return lost

    def finish(self, scene_id: str) -> Scene:
        for lane, _, end in self._lanes:
            lane.links = tuple(self._starting[end])
        for sign, ends in self._stop_signs:
            sign.links = tuple(lane for end in ends for lane in self._ending[end])
        while self._kerbs:
            outline, code = self._kerbs.popitem()[1]
            while outline[-1] != outline[0]:
                outline += self._kerbs.pop(outline[-1])[0][1:]
            self._add("road_edge", outline, code)
        tracks = Tracks.from_poses(
            x=[car.pose.x for car in self.parked],
            y=[car.pose.y for car in self.parked],
            heading=[car.pose.heading for car in self.parked],
            z=[car.height / 2 for car in self.parked],
            length=[car.length for car in self.parked],
            width=[car.width for car in self.parked],
            height=[car.height for car in self.parked],
            type=[car.type for car in self.parked],
        )
        return Scene(scene_id, self._roads, tracks, self.signals, spawn_drivers=True)

    def _add(self, kind: RoadKind, points: list[Point3], code: Code) -> Road:
        road = Road(kind, points_array(points), len(self._roads), int(code))
        self._roads.append(road)
        return road


def length_of(lane: Road) -> float:
    return length_in_plan(lane.points)


def _reaches_all(graph: dict[int, list[int]], without: Collection[int]) -> bool:
    pending = [lane for lane in graph if lane not in without][:1]
    seen = {*pending, *without}
    while pending:
        for lane in graph[pending.pop()]:
            if lane not in seen:
                seen.add(lane)
                pending.append(lane)
    return len(seen) == len(graph)
