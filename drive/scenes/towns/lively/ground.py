"""Knows which land is taken, so that what is built beside a street overlaps nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from math import ceil, floor
from typing import NamedTuple

from drive.scenes.towns.geometry import Point3, Pose, distance
from drive.scenes.towns.lively.sides import Side
from drive.scenes.towns.plan import Junction, NoRoomError

CELL = 40.0
STREET_PIECE = 14.0
VERGE = 4.0  # kept free on both sides of the kerbs of highways and roundabouts


class Plot(NamedTuple):
    centre: Pose
    half_length: float
    half_width: float

    def misses(self, other: Plot) -> bool:
        """Whether one of the four axes of the two rectangles separates them."""
        (ax, ay, adx, ady), a_length, a_width = self
        (bx, by, bdx, bdy), b_length, b_width = other
        x, y = bx - ax, by - ay
        cos, sin = abs(adx * bdx + ady * bdy), abs(adx * bdy - ady * bdx)
        return (
            abs(x * adx + y * ady) > a_length + b_length * cos + b_width * sin
            or abs(x * ady - y * adx) > a_width + b_length * sin + b_width * cos
            or abs(x * bdx + y * bdy) > b_length + a_length * cos + a_width * sin
            or abs(x * bdy - y * bdx) > b_width + a_length * sin + a_width * cos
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
    def __init__(self, kerbs: Iterable[list[Point3]]) -> None:
        self._plots: dict[tuple[int, int], list[Plot]] = defaultdict(list)
        for kerb in kerbs:
            corners = [*kerb[:-1:3], kerb[-1]] if len(kerb) > 20 else kerb
            for a, b in pairwise(corners):
                self._add(_strip(a, b, VERGE))

    def add_street(self, side: Side, strays: bool) -> None:
        """One that `strays` must miss what is there already, but for its two ends."""
        pieces = ceil(side.length / STREET_PIECE)
        axis = [side.path.at(side.length * k / pieces) for k in range(pieces + 1)]
        strips = [_strip(a, b, side.kerb) for a, b in pairwise(axis)]
        if strays and not all(map(self._is_free, strips[1:-1])):
            raise NoRoomError
        for strip in strips:
            self._add(strip)

    def add_junctions(self, junctions: list[Junction]) -> None:
        for arm in (arm for junction in junctions for arm in junction.arms):
            # A pocket or a slip road makes the street wider near its junction.
            length = arm.setback + max(arm.right_pocket, arm.slip_in, arm.slip_out)
            spread = 12.0 if arm.slip_in or arm.slip_out else 2.0
            half_width = max(arm.kerb_in, arm.kerb_out) + spread
            self._add(Plot(arm.axis.ahead(length / 2), length / 2, half_width))

    def claim(self, plot: Plot) -> bool:
        """Take a plot if it is free."""
        if free := self._is_free(plot):
            self._add(plot)
        return free

    def _is_free(self, plot: Plot) -> bool:
        return all(plot.misses(other) for cell in plot.cells() for other in self._plots[cell])

    def _add(self, plot: Plot) -> None:
        for cell in plot.cells():
            self._plots[cell].append(plot)


def _strip(a: Sequence[float], b: Sequence[float], half_width: float) -> Plot:
    length = distance(a, b)
    half, dx, dy = length / 2, (b[0] - a[0]) / length, (b[1] - a[1]) / length
    return Plot(Pose(a[0] + half * dx, a[1] + half * dy, dx, dy), half + 1.0, half_width)
