"""Knows which land is taken, so that what is built beside a street overlaps nothing."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from math import ceil

from drive.scenes.towns.geometry import Plot, Point3, Pose, distance
from drive.scenes.towns.lively.sides import Side
from drive.scenes.towns.plan import Junction, NoRoomError

STREET_PIECE = 14.0
VERGE = 4.0  # kept free on both sides of the kerbs of highways and roundabouts


class Ground:
    def __init__(self, kerbs: Iterable[list[Point3]]) -> None:
        self._plots: list[Plot] = []
        for kerb in kerbs:
            corners = [*kerb[:-1:3], kerb[-1]] if len(kerb) > 20 else kerb
            for a, b in pairwise(corners):
                self._plots.append(_strip(a, b, VERGE))

    def add_street(self, side: Side, strays: bool) -> None:
        """One that `strays` must miss what is there already, but for its two ends."""
        pieces = ceil(side.length / STREET_PIECE)
        axis = [side.path.at(side.length * k / pieces) for k in range(pieces + 1)]
        strips = [_strip(a, b, side.kerb) for a, b in pairwise(axis)]
        if strays and not all(strip.misses_all(self._plots) for strip in strips[1:-1]):
            raise NoRoomError
        self._plots += strips

    def add_junctions(self, junctions: list[Junction]) -> None:
        for arm in (arm for junction in junctions for arm in junction.arms):
            # A pocket or a slip road makes the street wider near its junction.
            length = arm.setback + max(arm.right_pocket, arm.slip_in, arm.slip_out)
            spread = 12.0 if arm.slip_in or arm.slip_out else 2.0
            half_width = max(arm.kerb_in, arm.kerb_out) + spread
            self._plots.append(Plot(arm.axis.ahead(length / 2), length / 2, half_width))

    def claim(self, plot: Plot) -> bool:
        """Take a plot if it is free."""
        if free := plot.misses_all(self._plots):
            self._plots.append(plot)
        return free


def _strip(a: Point3 | Pose, b: Point3 | Pose, half_width: float) -> Plot:
    half = distance(a, b) / 2
    return Plot(Pose.towards(a, b).ahead(half), half + 1.0, half_width)
