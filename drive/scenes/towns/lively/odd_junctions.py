"""Takes junctions out of the grid's order: a small street comes in askew, or out of line."""

from __future__ import annotations

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import distance
from drive.scenes.towns.plan import Arm, Control, Junction, Plan

MIN_STREET = 105.0  # metres between two junctions, in which the street can swing back
MIN_ANGLE = 0.85  # radians between two arms
MIN_WIDE_ANGLE = 1.05  # where one of them has several lanes each way
MAX_KINK = 0.6  # radians by which the way straight over a crossroads turns


def upset_junctions(plan: Plan, draws: Draws, share: float) -> None:
    """Only streets of the grid are moved, and each at one end at most."""
    movable = {
        arm: street
        for street in plan.streets
        if street.on_grid and street.start.lanes_out == 1 and not street.start.median
        for arm in (street.start, street.end)
        if distance(arm.axis, street.nearest_corner(arm)) >= MIN_STREET
    }
    for junction in plan.junctions:
        arms = [arm for arm in junction.arms if arm in movable and not movable[arm].strays]
        if arms and junction.control is not Control.ROUNDABOUT and draws.perhaps(share):
            arm, hand = draws.pick(arms), draws.pick((-1, 1))
            if len(junction.arms) == 4 and draws.chance(0.35):
                arm.shift = hand * draws.uniform(1.5, 4.0)
                arm.axis = arm.axis.right(arm.shift)
            else:
                angle = hand * draws.uniform(0.3, 0.7)
                movable[arm].strays = any(
                    _skew(junction, arm, each) for each in (angle, -angle, angle / 2)
                )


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
