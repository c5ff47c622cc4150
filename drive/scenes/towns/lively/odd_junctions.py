"""Takes junctions out of the grid's order: a small street comes in askew, or out of line."""

from __future__ import annotations

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import distance
from drive.scenes.towns.plan import Arm, Control, Junction, Plan

MIN_STREET = 105.0  # metres between two junctions, in which the street can swing back
MIN_LANE_WIDTH = 3.2  # metres, for the bend in which it does so
MIN_ANGLE = 0.85  # radians between two arms
MIN_WIDE_ANGLE = 1.05  # where one of them has several lanes each way
MAX_KINK = 0.6  # radians by which the way straight over a crossroads turns


def upset_junctions(plan: Plan, draws: Draws, share: float) -> None:
    """Only streets of the grid are moved, none at a roundabout, and none is skewed twice."""
    circling = {a for j in plan.junctions if j.control is Control.ROUNDABOUT for a in j.arms}
    movable = {
        arm: street
        for street in plan.streets
        if street.on_grid and street.start.lanes_out == 1 and not street.start.median
        if circling.isdisjoint((street.start, street.end))
        for arm in (street.start, street.end)
        if distance(arm.axis, street.nearest_corner(arm)) >= MIN_STREET
    }
    for junction in plan.junctions:
        arms = [arm for arm in junction.arms if arm in movable and not movable[arm].strays]
        if arms and draws.perhaps(share):
            arm, hand = draws.pick(arms), draws.pick((-1, 1))
            if len(junction.arms) == 4 and draws.chance(0.35):
                arm.shift = hand * draws.uniform(1.5, 4.0)
                arm.axis = arm.axis.right(arm.shift)
                continue
            street, angle = movable[arm], hand * draws.uniform(0.3, 0.7)
            if any(_skew(junction, arm, each) for each in (angle, -angle, angle / 2)):
                street.strays = True
                for end in (street.start, street.end):
                    end.lane_width = max(end.lane_width, MIN_LANE_WIDTH)


def _skew(junction: Junction, arm: Arm, angle: float) -> bool:
    """Turn an arm, if that leaves a junction which can be paved."""
    axis = arm.axis.turned(angle)
    others = [other for other in junction.arms if other is not arm]
    angles = [abs(axis.turn_to(other.axis)) for other in others]
    if any(
        between < (MIN_WIDE_ANGLE if other.lanes_in > 1 else MIN_ANGLE)
        for other, between in zip(others, angles, strict=True)
    ):
        return False
    if len(others) == 3 and all(abs(axis.reversed().turn_to(o.axis)) > MAX_KINK for o in others):
        return False
    arm.axis = axis
    return True
