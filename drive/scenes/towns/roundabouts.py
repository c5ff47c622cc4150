"""Paves roundabouts of one lane. With a single arm, one is the end of a cul-de-sac."""

from __future__ import annotations

from math import pi, sqrt

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Arc, Path, atan2
from drive.scenes.towns.network import Code, Network
from drive.scenes.towns.plan import SHOULDER, Junction

SPEED_LIMIT = 11.0
ENTRY_RADIUS = 11.0
TURNING_CIRCLE_RADIUS = 11.0
MIN_ARM_ANGLE = 1.35  # leaves some ring between an entry and the next exit


def suits_roundabout(junction: Junction) -> bool:
    return all(
        arm.lanes_in == arm.lanes_out == 1 and angle >= MIN_ARM_ANGLE
        for arm, _, angle in junction.corners()
    )


def pave_roundabout(network: Network, draws: Draws, junction: Junction) -> None:
    radius = draws.uniform(15.0, 18.0) if len(junction.arms) > 1 else TURNING_CIRCLE_RADIUS
    width = junction.arms[0].lane_width  # all arms have the same
    kerb = width / 2 + SHOULDER
    # An entry is the arc that touches both the arm's lane and the ring. This is its centre.
    aside, away = width / 2 + ENTRY_RADIUS, radius + ENTRY_RADIUS
    along = sqrt(away * away - aside * aside)
    spread = atan2(aside, along)  # seen from the island, between an arm and where its entry joins
    swerve = pi / 2 - spread
    for arm, _, angle in junction.corners():
        arm.setback = along
        entry = Arc(arm.inbound(width / 2), ENTRY_RADIUS * swerve, -swerve)
        ring = Arc(entry.end, radius * (angle - 2 * spread), angle - 2 * spread)
        leaving = Arc(ring.end, ENTRY_RADIUS * swerve, -swerve)
        staying = Arc(ring.end, radius * 2 * spread, 2 * spread)
        for arc in (entry, ring, leaving, staying):
            network.lane(Path([arc]).points(), SPEED_LIMIT, width=width, yields=arc is entry)
        network.kerb(Path([entry, ring, leaving]).points(kerb))
    island = radius - kerb
    clockwise = Arc(junction.arms[0].axis.right(-island), 2 * pi * island, -2 * pi)
    network.kerb(Path([clockwise]).points(), Code.MEDIAN)
