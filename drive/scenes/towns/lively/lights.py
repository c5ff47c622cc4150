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
GREEN_STEPS = 50  # at least; wide roads get more
YELLOW_STEPS = 30
CHANGE_STEPS = YELLOW_STEPS + 15  # from one phase's green to the next one's
STAGGER_STEPS = 40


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
    greens: list[tuple[int, int, list[Connector]]] = []  # start, length, and for whom
    cycle = 0
    for road in _roads(arms):
        mine = [each for each in connectors if each.arm in road]
        arrows = [each for each in mine if each.way is Way.LEFT and each.arm in protected]
        others = [each for each in mine if each not in arrows]
        if arrows:
            greens.append((cycle, ARROW_STEPS + draws.below(20), arrows))
            cycle += greens[-1][1] + CHANGE_STEPS
        green = GREEN_STEPS + 30 * (max(arm.lanes_in for arm in road) - 1) + draws.below(50)
        # Whoever must turn across a steady stream gets a chance before it starts or after it ends.
        turning = {each.arm for each in others if each.way is Way.LEFT}
        for k, arm in enumerate(sorted(road, key=lambda arm: arm not in turning)):
            start = cycle + (STAGGER_STEPS if k and turning else 0)
            length = green + (STAGGER_STEPS if len(road) > 1 and arm in turning else 0)
            greens.append((start, length, [each for each in others if each.arm is arm]))
        cycle = max(start + length for start, length, _ in greens) + CHANGE_STEPS
    signals, offset = [], draws.below(cycle)
    for start, length, members in greens:
        states = np.full(cycle, Light.RED, np.uint8)
        states[:length] = Light.GREEN
        states[length : length + YELLOW_STEPS] = Light.YELLOW
        states = np.roll(states, start + offset)
        signals += [
            Signal(m.lane.points[0].copy(), states.copy(), m.lane.id, True) for m in members
        ]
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
