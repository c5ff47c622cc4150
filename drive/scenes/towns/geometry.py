"""Poses, and paths of straights and circular arcs, whose parallels are exact."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from math import ceil, inf, sqrt
from typing import NamedTuple

from drive.scenes.towns.trig import atan2, sin_cos

Point = tuple[float, float]
Point3 = tuple[float, float, float]
Span = tuple[float, float]  # from one distance along something to another

CHORD_ERROR = 0.03
SHORTEST_SEGMENT = 0.25
TURNING = 0.7  # radians; a smaller change of heading counts as going straight on

_new = tuple.__new__  # makes a named tuple in half the time that calling its class takes


def distance(a: Sequence[float], b: Sequence[float]) -> float:
    """The distance in plan between two points or poses."""
    dx, dy = b[0] - a[0], b[1] - a[1]
    return sqrt(dx * dx + dy * dy)


class Pose(NamedTuple):
    """A position and a unit direction."""

    x: float
    y: float
    dx: float
    dy: float

    @classmethod
    def towards(cls, start: Point, target: Point) -> Pose:
        length = distance(start, target)
        dx, dy = (target[0] - start[0]) / length, (target[1] - start[1]) / length
        return _new(cls, (*start, dx, dy))

    @property
    def point(self) -> Point:
        return self.x, self.y

    @property
    def heading(self) -> float:
        return atan2(self.dy, self.dx)

    def ahead(self, length: float) -> Pose:
        x, y, dx, dy = self
        return _new(Pose, (x + length * dx, y + length * dy, dx, dy))

    def right(self, offset: float) -> Pose:
        x, y, dx, dy = self
        return _new(Pose, (x + offset * dy, y - offset * dx, dx, dy))

    def beside(self, offset: float, z: float = 0.0) -> Point3:
        """The point `offset` to the right."""
        x, y, dx, dy = self
        return x + offset * dy, y - offset * dx, z

    def rectangle(self, behind: float, ahead: float, left: float, right: float) -> list[Point3]:
        """The corners, counter-clockwise, of what lies within these distances."""
        back, front = self.ahead(-behind), self.ahead(ahead)
        return [back.beside(-left), back.beside(right), front.beside(right), front.beside(-left)]

    def facing_right(self) -> Pose:
        return _new(Pose, (self.x, self.y, self.dy, -self.dx))

    def reversed(self) -> Pose:
        return _new(Pose, (self.x, self.y, -self.dx, -self.dy))

    def turned(self, angle: float) -> Pose:
        x, y, dx, dy = self
        sin, cos = sin_cos(angle)
        return _new(Pose, (x, y, dx * cos - dy * sin, dx * sin + dy * cos))

    def turn_to(self, other: Pose) -> float:
        """The counter-clockwise angle to another pose's direction, in [-pi, pi]."""
        sin = self.dx * other.dy - self.dy * other.dx
        return atan2(sin, self.dx * other.dx + self.dy * other.dy)

    def locate(self, point: Point) -> tuple[float, float]:
        """How far ahead and how far to the right a point lies."""
        x, y = point[0] - self.x, point[1] - self.y
        return x * self.dx + y * self.dy, x * self.dy - y * self.dx

    def reach(self, other: Pose) -> float:
        """How far ahead this pose's line meets another's."""
        return other.locate(self.point)[1] / (other.dx * self.dy - other.dy * self.dx)


class Arc(NamedTuple):
    """A piece of a path. It turns left by `turn` radians, and is a straight if that is 0."""

    start: Pose
    length: float
    turn: float = 0.0

    @property
    def end(self) -> Pose:
        return self.at(self.length)

    def at(self, station: float) -> Pose:
        half = self.turn * station / self.length / 2
        if not half:
            return self.start.ahead(station)
        sin, cos = sin_cos(half)
        x, y, dx, dy = self.start
        dx, dy = dx * cos - dy * sin, dx * sin + dy * cos  # along the chord
        chord = station * sin / half
        return _new(
            Pose, (x + chord * dx, y + chord * dy, dx * cos - dy * sin, dx * sin + dy * cos)
        )

    def points(self, offset: float) -> list[Point3]:
        """The parallel `offset` to the right, without its first point."""
        if not self.turn:
            return [self.start.ahead(self.length).beside(offset)]
        length = self.length + offset * self.turn
        steps = ceil(sqrt(abs(self.turn) * length / (8 * CHORD_ERROR)))
        half = self.turn / steps / 2
        half_sin, half_cos = sin_cos(half)
        sin, cos = 2 * half_sin * half_cos, 1 - 2 * half_sin * half_sin
        chord = length / steps * half_sin / half
        x, y, dx, dy = self.start.right(offset)
        dx, dy = chord * (dx * half_cos - dy * half_sin), chord * (dx * half_sin + dy * half_cos)
        points = []
        for _ in range(steps):
            x, y = x + dx, y + dy
            dx, dy = dx * cos - dy * sin, dx * sin + dy * cos
            points.append((x, y, 0.0))
        return points


class Path:
    """Arcs that follow each other without a kink. A station is a distance from the start."""

    def __init__(self, arcs: Sequence[Arc]) -> None:
        self.arcs = arcs
        self.stations = []
        self.length = 0.0
        for arc in arcs:
            self.stations.append(self.length)
            self.length += arc.length

    @classmethod
    def rounding(cls, corners: Sequence[Point], max_radius: float = inf) -> Path:
        """A polyline with each corner rounded as widely as the room and `max_radius` allow."""
        legs = [Arc(Pose.towards(a, b), distance(a, b)) for a, b in pairwise(corners)]
        turns = [a.start.turn_to(b.start) for a, b in pairwise(legs)]
        turns = [0.0, *(turn if abs(turn) > 1e-9 else 0.0 for turn in turns), 0.0]
        room = [
            leg.length / 2 if before and after else leg.length
            for leg, (before, after) in zip(legs, pairwise(turns), strict=True)
        ]
        arcs: list[Arc] = []
        used = 0.0  # of this leg, by the corner before it
        for k, (leg, turn) in enumerate(zip(legs, turns[1:], strict=True)):
            sin, cos = sin_cos(abs(turn) / 2)
            cut = min(room[k], room[k + 1], max_radius * sin / cos) if turn else 0.0
            straight = Arc(leg.start.ahead(used), leg.length - used - cut)
            if arcs and not arcs[-1].turn:
                arcs[-1] = Arc(arcs[-1].start, arcs[-1].length + straight.length)
            elif straight.length > 1e-10:
                arcs.append(straight)
            if turn:
                arcs.append(
                    Arc(leg.start.ahead(leg.length - cut), cut * cos / sin * abs(turn), turn)
                )
            used = cut
        return cls(arcs)

    @classmethod
    def between(
        cls, start: Pose, end: Pose, via: Sequence[Point] = (), max_radius: float = inf
    ) -> Path:
        """A path from pose to pose that passes near the points `via`."""
        lead_in = start.ahead(distance(start, via[0] if via else end) / 4)
        lead_out = end.ahead(-distance(end, via[-1] if via else start) / 4)
        corners = [start.point, lead_in.point, *via, lead_out.point, end.point]
        return cls.rounding(corners, max_radius)

    @classmethod
    def turning(cls, start: Pose, end: Pose, max_radius: float) -> Path:
        """One turn from pose to pose, or an easy swerve if they head much the same way."""
        if abs(start.turn_to(end)) < TURNING:
            return cls.between(start, end)
        corner = start.ahead(start.reach(end))
        return cls.rounding([start.point, corner.point, end.point], max_radius)

    @property
    def min_radius(self) -> float:
        return min((arc.length / abs(arc.turn) for arc in self.arcs if arc.turn), default=inf)

    def at(self, station: float) -> Pose:
        k = bisect_right(self.stations, station, 1) - 1
        return self.arcs[k].at(station - self.stations[k])

    def cut(self, start: float, end: float) -> Path:
        arcs = []
        for station, arc in zip(self.stations, self.arcs, strict=True):
            low, high = max(start - station, 0.0), min(end - station, arc.length)
            if high > low:
                arcs.append(Arc(arc.at(low), high - low, arc.turn * (high - low) / arc.length))
        return Path(arcs)

    def reversed(self) -> Path:
        return Path([Arc(arc.end.reversed(), arc.length, -arc.turn) for arc in self.arcs[::-1]])

    def parallel(self, offset: float) -> Path:
        """The path `offset` to the right."""
        return Path(
            [Arc(a.start.right(offset), a.length + offset * a.turn, a.turn) for a in self.arcs]
        )

    def points(self, offset: float = 0.0) -> list[Point3]:
        """The parallel `offset` to the right, as a polyline on the ground."""
        points = [self.arcs[0].start.beside(offset)]
        for arc in self.arcs:
            more = arc.points(offset)
            if len(more) > 1 or distance(points[-1], more[0]) >= SHORTEST_SEGMENT:
                points += more
            elif arc is self.arcs[-1]:
                points[-1] = more[0]
        return points
