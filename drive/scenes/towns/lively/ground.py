"""Knows which land is taken, so that what is built beside a street overlaps nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise, product
from math import ceil, floor
from typing import NamedTuple

from drive.scenes.towns.geometry import Point3, Pose, distance
from drive.scenes.towns.lively.sides import Side
from drive.scenes.towns.plan import Junction

CELL = 40.0
STREET_PIECE = 14.0
VERGE = 4.0  # kept free on both sides of the kerbs of highways and roundabouts


class Plot(NamedTuple):
    centre: Pose
    half_length: float
    half_width: float

    def apart_from(self, other: Plot) -> bool:
        """Whether one of this rectangle's own two axes separates it from the other."""
        ahead, aside = self.centre.locate(other.centre.point)
        a, b = self.centre, other.centre
        cos, sin = abs(a.dx * b.dx + a.dy * b.dy), abs(a.dx * b.dy - a.dy * b.dx)
        return (
            abs(ahead) > self.half_length + other.half_length * cos + other.half_width * sin
            or abs(aside) > self.half_width + other.half_length * sin + other.half_width * cos
        )

    def cells(self) -> Iterator[tuple[int, int]]:
        x, y, dx, dy = self.centre
        reach_x = self.half_length * abs(dx) + self.half_width * abs(dy)
        reach_y = self.half_length * abs(dy) + self.half_width * abs(dx)
        return product(
            range(floor((x - reach_x) / CELL), floor((x + reach_x) / CELL) + 1),
            range(floor((y - reach_y) / CELL), floor((y + reach_y) / CELL) + 1),
        )


class Ground:
    def __init__(
        self, kerbs: Iterable[list[Point3]], streets: list[Side], junctions: list[Junction]
    ) -> None:
        self._plots: dict[tuple[int, int], list[Plot]] = defaultdict(list)
        for kerb in kerbs:
            corners = [*kerb[:-1:3], kerb[-1]] if len(kerb) > 20 else kerb
            for a, b in pairwise(corners):
                self._add_strip(a, b, VERGE)
        for side in streets:
            pieces = ceil(side.length / STREET_PIECE)
            axis = [side.path.at(side.length * k / pieces).beside(0.0) for k in range(pieces + 1)]
            for a, b in pairwise(axis):
                self._add_strip(a, b, side.kerb)
        for arm in (arm for junction in junctions for arm in junction.arms):
            # A pocket or a slip road makes the street wider near its junction.
            length = arm.setback + max(arm.right_pocket, arm.slip_in, arm.slip_out)
            spread = 12.0 if arm.slip_in or arm.slip_out else 2.0
            half_width = max(arm.kerb_in, arm.kerb_out) + spread
            self._add(Plot(arm.axis.ahead(length / 2), length / 2, half_width))

    def claim(self, plot: Plot) -> bool:
        """Take a plot if it is free."""
        for cell in plot.cells():
            for other in self._plots[cell]:
                if not (plot.apart_from(other) or other.apart_from(plot)):
                    return False
        self._add(plot)
        return True

    def _add_strip(self, a: Point3, b: Point3, half_width: float) -> None:
        half = distance(a, b) / 2
        self._add(Plot(Pose.towards(a[:2], b[:2]).ahead(half), half + 1.0, half_width))

    def _add(self, plot: Plot) -> None:
        for cell in plot.cells():
            self._plots[cell].append(plot)
