"""Light cycles as cities run them: opposite arms go together, after their left arrows if any."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from drive.scenes.scene import Light, Road, Signal
from drive.scenes.towns.draws import Draws
from drive.scenes.towns.lively.turns import Way, exits
from drive.scenes.towns.plan import Arm

# In steps of 0.1 s.
ARROW_STEPS = 50
GREEN_STEPS = 60  # at least; wide roads get more
YELLOW_STEPS = 30
ALL_RED_STEPS = 15


class Connector(NamedTuple):
    arm: Arm
    way: Way
    lane: Road


def draw_protected(draws: Draws, arms: list[Arm]) -> list[Arm]:
    """The arms whose left turn has an arrow. The others turn on green, through gaps."""
    protected = []
    for road in _roads(arms):
        if draws.chance(0.75):
            protected += [arm for arm in road if arm.left_pocket]
    return protected


def light_up(
    draws: Draws, arms: list[Arm], connectors: list[Connector], protected: list[Arm]
) -> list[Signal]:
    phases: list[tuple[int, list[Connector]]] = []
    for road in _roads(arms):
        mine = [each for each in connectors if each.arm in road]
        arrows = [each for each in mine if each.way is Way.LEFT and each.arm in protected]
        if arrows:
            phases.append((ARROW_STEPS + draws.below(20), arrows))
        green = GREEN_STEPS + 40 * (max(arm.lanes_in for arm in road) - 1) + draws.below(50)
        phases.append((green, [each for each in mine if each not in arrows]))
    cycle = sum(green + YELLOW_STEPS + ALL_RED_STEPS for green, _ in phases)
    signals, start = [], draws.below(cycle)
    for green, members in phases:
        states = np.full(cycle, Light.RED, np.uint8)
        states[:green] = Light.GREEN
        states[green : green + YELLOW_STEPS] = Light.YELLOW
        states = np.roll(states, start)
        signals += [
            Signal(m.lane.points[0].copy(), states.copy(), m.lane.id, True) for m in members
        ]
        start += green + YELLOW_STEPS + ALL_RED_STEPS
    return signals


def _roads(arms: list[Arm]) -> list[list[Arm]]:
    """The arms that cars come in by, each with the one opposite."""
    roads: list[list[Arm]] = []
    for arm in arms:
        if arm.lanes_in and not any(arm in road for road in roads):
            opposite = exits(arm, arms).get(Way.STRAIGHT)
            mutual = opposite and exits(opposite, arms).get(Way.STRAIGHT) is arm
            roads.append([arm, opposite] if opposite and mutual else [arm])
    return roads
