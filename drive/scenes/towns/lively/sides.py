"""One direction of a street, in which a place is a station and an offset right of the axis."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from itertools import pairwise
from math import ceil, inf, sqrt

from drive._core import beside_each
from drive.scenes.scene import Road
from drive.scenes.towns.geometry import CHORD_ERROR, Path, Point3, Pose, Span
from drive.scenes.towns.lively.layout import MEDIAN_GAP
from drive.scenes.towns.plan import Arm

Knot = tuple[float, float]  # a station and an offset

KERB_TAPER = 8.0  # metres in which a kerb comes to the place that it has at a junction
TAPER_STEP = 2.0
MIN_STEP = 0.8  # between the points of a polyline


class Side:
    """It leaves one junction by the arm `start`, and comes into the next by `end`."""

    opposite: Side
    _stations: list[float]
    _samples: list[Pose]

    def __init__(
        self, path: Path, start: Arm, end: Arm, shoulder: float, opposite: Side | None = None
    ) -> None:
        self.path, self.start, self.end = path, start, end
        self.length, self.at = path.length, path.at
        self.lanes = start.lanes_out
        self.shoulder = shoulder
        self.kerb = start.median + self.lanes * start.lane_width + self.shoulder
        self.outer_lane = start.lane_offset(self.lanes - 1)
        self.cuts: list[list[float]] = [[] for _ in range(self.lanes)]  # each lane's forks, merges
        self.outer_lanes: dict[Span, Road] = {}  # the outer lane's pieces, once they are paved
        self.kerb_gaps: list[Span] = []
        self.busy: list[Span] = []  # where cars turn, people cross, or the way is barred
        self.kept_clear: list[Span] = []  # of parked cars
        self._curves = [
            (station, station + arc.length, arc)
            for station, arc in zip(path.stations, path.arcs, strict=True)
            if arc.turn
        ]
        # The axis is sampled closely enough to draw its curves by.
        if opposite:
            self._stations = [self.length - station for station in opposite._stations[::-1]]
            self._samples = [pose.reversed() for pose in opposite._samples[::-1]]
        else:
            self._stations = _sample(path)
            self._samples = [path.at(station) for station in self._stations]
        self.opposite = opposite or Side(path.reversed(), end, start, shoulder, self)

    @property
    def raised_median(self) -> bool:
        """A median is painted if it is exactly a lane wide."""
        return self.start.median not in (0.0, self.start.lane_width / 2)

    @property
    def median_face(self) -> float:
        return self.start.median - (MEDIAN_GAP if self.raised_median else 0.0)

    @property
    def room(self) -> float:
        """From the outer lane's centre to the kerb."""
        return self.kerb - self.outer_lane

    def mirrored(self, span: Span) -> Span:
        """The same stretch in the stations of the opposite side."""
        return self.length - span[1], self.length - span[0]

    def free_stretch(self, margin: float, inner_lane: bool = False) -> Span:
        """Where the outer lane, or all, lie `margin` from the junctions' pockets and slip roads."""
        end = self.end
        left_pocket = end.left_pocket if inner_lane or self.lanes == 1 else 0.0
        taken = max(end.slip_in, end.right_pocket, left_pocket)
        return self.start.slip_out + margin, self.length - max(taken + margin / 2, margin)

    def occupy(self, span: Span) -> None:
        self.busy.append(span)
        self.opposite.busy.append(self.mirrored(span))

    def along(self, span: Span, offset: float) -> float:
        """The length of a stretch of the parallel at `offset`."""
        return span[1] - span[0] + offset * self.turn(span)

    def turn(self, span: Span) -> float:
        """By how much the axis turns left over a stretch."""
        total = 0.0
        low, high = span
        for start, end, arc in self._curves:
            if low < end and start < high:
                shared = (end if end < high else high) - (start if start > low else low)
                total += arc.turn * shared / arc.length
        return total

    def min_radius(self, span: Span) -> float:
        within = (arc for start, end, arc in self._curves if span[0] < end and start < span[1])
        return min((arc.length / abs(arc.turn) for arc in within), default=inf)

    def parallel(self, span: Span, offset: float) -> list[Point3]:
        first = bisect_right(self._stations, span[0] + MIN_STEP)
        last = bisect_left(self._stations, span[1] - MIN_STEP)
        poses = [self.at(span[0]), *self._samples[first:last], self.at(span[1])]
        return beside_each(poses, offset)

    def trace(self, knots: list[Knot]) -> list[Point3]:
        """A polyline through the knots that eases from each offset to the next."""
        points = [self.at(knots[0][0]).beside(knots[0][1])]
        for (start, before), (end, after) in pairwise(knots):
            if before == after:
                points += self.parallel((start, end), after)[1:]
                continue
            steps = ceil((end - start) / TAPER_STEP)
            for k in range(1, steps + 1):
                t = k / steps
                offset = before + (after - before) * t * t * (3 - 2 * t)
                points.append(self.at(start + (end - start) * t).beside(offset))
        return points


def _sample(path: Path) -> list[float]:
    stations = [0.0]
    for start, arc in zip(path.stations, path.arcs, strict=True):
        steps = max(ceil(sqrt(abs(arc.turn) * arc.length / (6 * CHORD_ERROR))), 1)
        for k in range(1, steps + 1):
            if (station := start + arc.length * k / steps) > stations[-1] + MIN_STEP:
                stations.append(station)
    return stations


def overlaps(span: Span, others: list[Span], margin: float = 0.0) -> bool:
    return any(span[0] - margin < end and start < span[1] + margin for start, end in others)
