"""Slip roads: right turns that pass behind an island, clear of the junction's lights."""

from __future__ import annotations

from math import sqrt
from typing import NamedTuple

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Arc, Path, atan2, distance, sin_cos
from drive.scenes.towns.lively.turns import Way, exits
from drive.scenes.towns.network import Code, Network
from drive.scenes.towns.plan import Arm, Control, Junction

RADII = (26.0, 30.0, 34.0, 38.0, 42.0, 46.0)
ISLAND_GAP = 2.8  # from the slip road's centre line
ISLAND_RADIUS = 3.0  # of its corner at the junction
MIN_ISLAND_TURN = 0.35  # radians of the slip road that run beside the island
MIN_REACH = 12.0  # from a mouth to the fork or the merge
STREET_LEFT = 60.0  # of each street, beyond its slip roads
SPEED_LIMIT = 11.0
WIDTH = 4.4


class Slip(NamedTuple):
    arm: Arm
    target: Arm
    path: Arc
    island: Arc  # the part of the path that runs beside it

    def pave(self, network: Network) -> None:
        arm, target = self.arm, self.target
        speed_limit = min(SPEED_LIMIT, arm.speed_limit)
        network.lane(Path([self.path]).points(), speed_limit, width=WIDTH, yields=True)
        kerb_in, kerb_out = arm.inbound(arm.kerb_in), target.outbound(target.kerb_out)
        outer = Path.turning(
            kerb_in.ahead(-arm.slip_in), kerb_out.ahead(target.slip_out), RADII[-1]
        ).points()
        network.kerb(outer)
        back = Path([self.island]).points(-ISLAND_GAP)
        corner = kerb_in.ahead(kerb_in.reach(kerb_out)).point
        front = Path.rounding([back[0][:2], corner, back[-1][:2]], ISLAND_RADIUS).points()
        network.kerb(front + back[-2::-1], Code.MEDIAN)
        middle = self.island.at(self.island.length / 2)
        to_kerb = min(distance(middle, point) for point in outer)
        network.crosswalk(middle.rectangle(1.5, 1.5, ISLAND_GAP, to_kerb))


def plan_slips(draws: Draws, junction: Junction, far_ends: dict[Arm, Arm]) -> list[Slip]:
    """Give some corners of a large junction a slip road, and note it on their arms."""
    slips = []
    corners = junction.corners()
    for arm, target, _ in corners if junction.control is Control.SIGNALS else ():
        ways = exits(arm, [each for each, _, _ in corners])
        if (
            ways.get(Way.RIGHT) is target
            and Way.STRAIGHT in ways
            and arm.lanes_in + target.lanes_out > 2
            and arm.lanes_in <= ways[Way.STRAIGHT].lanes_out
            and not arm.right_pocket
            and {arm, target} <= far_ends.keys()
            and draws.chance(0.35)
            and (slip := _fit(arm, target, far_ends))
        ):
            slips.append(slip)
    return slips


def _fit(arm: Arm, target: Arm, far_ends: dict[Arm, Arm]) -> Slip | None:
    """The tightest slip road whose island reaches both mouths, so that crosswalks end on it."""
    offset_in = arm.lane_offset(arm.lanes_in - 1)
    offset_out = target.lane_offset(target.lanes_out - 1)
    start, end = arm.inbound(offset_in), target.outbound(offset_out)
    turn = -start.turn_to(end)
    sin, cos = sin_cos(turn / 2)
    for radius in RADII:
        reach_in = radius * sin / cos - start.reach(end)
        reach_out = radius * sin / cos + end.reach(start)
        tip_in, angle_in = _tip(radius, arm.kerb_in - offset_in)
        tip_out, angle_out = _tip(radius, target.kerb_out - offset_out)
        beside = turn - angle_in - angle_out
        if (
            beside < MIN_ISLAND_TURN
            or reach_in < max(tip_in - 1.0, MIN_REACH)
            or reach_out < max(tip_out - 1.0, MIN_REACH)
        ):
            continue
        if reach_in > _room(arm, far_ends[arm]) or reach_out > _room(target, far_ends[target]):
            return None
        arm.slip_in, target.slip_out = reach_in, reach_out
        path = Arc(start.ahead(-reach_in), radius * turn, -turn)
        return Slip(arm, target, path, Arc(path.at(radius * angle_in), radius * beside, -beside))
    return None


def _tip(radius: float, kerb: float) -> tuple[float, float]:
    """How far along the street from the fork the island begins, and after how much of the turn."""
    outer, inner = radius + ISLAND_GAP, radius - kerb
    along = sqrt(outer * outer - inner * inner)
    return along, atan2(along, inner)


def _room(arm: Arm, far_end: Arm) -> float:
    taken = max(far_end.slip_in, far_end.slip_out, far_end.right_pocket)
    return distance(arm.mouth, far_end.mouth) - taken - STREET_LEFT
